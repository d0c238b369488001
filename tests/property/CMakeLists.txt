sunder_test(layouts SOURCES draw.c test_layouts.c LIBRARIES test_outcome MPI::MPI_C RANKS 6)
