/* Sunder inside a program that has split its four ranks into a group of three and a group of one. Each rank has a
 * working directory of its own, so a file that one writes is out of the others' sight. */
#include <stdio.h>

#include "train/groups.h"
#include "train/outcome.h"

/* The last mini-batch leaves two of the three ranks without a sample. */
#define RANDOM_NETWORK                                                                                                 \
    "trainer { mini_batch_size: 4 } model { num_epochs: 5"                                                             \
    "  layer { name: 'wide' parents: 'x' fully_connected { num_neurons: 8 has_bias: true } }"                          \
    "  layer { name: 'drop' parents: 'wide' dropout { keep_prob: 0.5 } }"                                              \
    "  layer { name: 'narrow' parents: 'drop' fully_connected { num_neurons: 1 } }"                                    \
    "  layer { name: 'miss' parents: ['narrow', 'y'] mean_absolute_error {} }"                                         \
    "  objective_function { layer_term { layer: 'miss' } }"                                                            \
    "  callback { print {} } callback { check_gradients { execution_modes: 'test' } }"                                 \
    "  callback { dump_outputs { layers: 'x' } } }"

enum { ALONE = 3, STEPS = 10 };

TEST(three_ranks_train_as_one_does) {
    const bool first = sunder_context_rank(context) == 0;
    if (first)
        scratch_write("random.prototext", RANDOM_NETWORK);
    const struct outcome outcome =
        run_on(context, LINE_MODEL LINE_READER("train", "shuffle: true") LINE_READER("test", ""),
               "random.prototext --out=run");
    assert_ok(outcome.status, &outcome.err);
    assert_int_equal(first, world_rank == 0 || world_rank == ALONE);
    assert_int_equal(scratch_has("run"), first);
    assert_int_equal(*outcome.log || *outcome.progress, first);

    double alone[STEPS] = {0};
    for (int i = 0; i < STEPS && world_rank == ALONE; i++)
        alone[i] = event_number(scratch_events("run", NULL), i, "objective");
    MPI_Bcast(alone, STEPS, MPI_DOUBLE, ALONE, MPI_COMM_WORLD);
    if (!first)
        return;
    for (int i = 0; i < STEPS; i++)
        assert_near(event_number(scratch_events("run", NULL), i, "objective"), alone[i], 1e-5 * alone[i]);
    assert_string_equal(scratch_read("trainer0/model0/sgd.testing.epoch.0.step.0_x_output0.csv"), "1\n2\n3\n4\n");
    assert_contains(outcome.log, "Gradient check: 25 entries");
}

TEST(a_file_that_one_rank_lacks_stops_its_group_only) {
    if (world_rank == 1)
        assert_int_equal(remove("line.npy"), 0);
    const struct outcome outcome = run_on(context, LINE, "--out=run");
    assert_int_equal(scratch_has("run"), world_rank == ALONE);
    if (world_rank == ALONE)
        assert_ok(outcome.status, &outcome.err);
    else
        assert_refused(outcome.status, &outcome.err, SUNDER_ERR_INPUT, "rank 1: ");
}

TEST(rank_0_s_environment_and_clock_decide) {
    if (world_rank == 1)
        setenv("LBANN_RANDOM_SEED", "not a number", 1);
    const struct outcome outcome = run_on(context,
                                          LINE "trainer { training_algorithm { parameters { [a/lbann_data.SGD] {"
                                               "  stopping_criteria { max_seconds: 0.05 } } } } }",
                                          "--out=run");
    unsetenv("LBANN_RANDOM_SEED");
    assert_ok(outcome.status, &outcome.err);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(three_ranks_train_as_one_does),
        IN_SCRATCH(a_file_that_one_rank_lacks_stops_its_group_only),
        IN_SCRATCH(rank_0_s_environment_and_clock_decide),
    };
    groups_begin();
    return groups_end(cmocka_run_group_tests(tests, NULL, NULL));
}
