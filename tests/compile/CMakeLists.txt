sunder_test(programs SOURCES test_programs.c USES compile backend)
sunder_test(random_graphs SOURCES test_random_graphs.c USES runtime)
sunder_test(random_graphs_on_ranks SOURCES test_random_graphs.c USES runtime RANKS 3)
sunder_test(halos SOURCES test_halos.c USES runtime RANKS 3)
