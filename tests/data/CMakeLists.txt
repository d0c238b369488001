sunder_test(data SOURCES test_data.c USES data)
