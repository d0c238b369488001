sunder_module(backend
    SOURCES backend.c ref/entrywise.c ref/pool.c ref/products.c ref/ref.c cpu/cpu.c
    USES graph LIBRARIES OpenMP::OpenMP_C)
