sunder_module(optim SOURCES optimizer.c USES graph format)
