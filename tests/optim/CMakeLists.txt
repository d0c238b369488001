sunder_test(optim SOURCES test_optim.c USES optim runtime)
