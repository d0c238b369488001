sunder_test(base SOURCES test_base.c USES base)
