sunder_module(base SOURCES dtype.c error.c memory.c names.c notices.c ordered.c random.c shape.c LIBRARIES m)
# No fused multiply-adds: every instruction set must give the same random numbers.
set_source_files_properties(random.c PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
