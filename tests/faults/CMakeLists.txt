sunder_test(faults_divergence SOURCES test_divergence.c LIBRARIES test_outcome MPI::MPI_C RANKS 5)
sunder_test(faults_data SOURCES test_data.c LIBRARIES test_outcome MPI::MPI_C RANKS 4)
