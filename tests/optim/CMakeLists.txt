sunder_test(optim SOURCES test_optim.c USES optim runtime)
sunder_test(loss_scaling SOURCES test_loss_scaling.c USES optim runtime RANKS 3)
