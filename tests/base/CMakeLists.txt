sunder_test(base SOURCES test_base.c USES base)
sunder_test(dtype SOURCES test_dtype.c USES base)
