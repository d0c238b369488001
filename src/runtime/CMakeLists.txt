sunder_module(runtime SOURCES bind.c listing.c measure.c replay.c runtime.c timing.c USES backend comm compile)
