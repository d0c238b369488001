sunder_module(optim SOURCES loss_scaling.c optimizer.c USES graph format)
