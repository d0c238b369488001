sunder_module(data
    SOURCES data.c dataset.c loader.c mnist.c numpy.c reader.c synthetic.c table.c transform.c
    USES format
    LIBRARIES OpenMP::OpenMP_C Threads::Threads)
