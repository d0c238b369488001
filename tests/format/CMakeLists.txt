sunder_test(experiment SOURCES test_experiment.c USES format)
sunder_test(arrays SOURCES test_arrays.c USES format)
sunder_test(safetensors SOURCES test_safetensors.c USES format)
