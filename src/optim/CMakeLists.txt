sunder_module(optim SOURCES kfac.c kfac_blocks.c kfac_factors.c kfac_schedule.c kfac_settings.c loss_scaling.c optimizer.c
    USES graph format)
