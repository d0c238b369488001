/* The body of main for a test on all ranks. The test's state is the world, and a failure on one rank ends them all. */
#ifndef SUNDER_TESTS_RANKS_H
#define SUNDER_TESTS_RANKS_H

#include "test.h"

#include "comm/comm.h"

#define RUN_ON_RANKS(test)                                                                                             \
    struct comm *world;                                                                                                \
    sunder_error err;                                                                                                  \
    if (comm_create_world(&world, &err) != SUNDER_OK)                                                                  \
        return 1;                                                                                                      \
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(test, world)};                                        \
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);                                                    \
    if (failures)                                                                                                      \
        comm_abort(world, 1);                                                                                          \
    comm_free(world);                                                                                                  \
    return failures

#endif
