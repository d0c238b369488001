/* Layouts, precisions and micro-batches on a group of four ranks, against a fifth rank that trains alone and plainly.
 * Each rank has a working directory of its own. */
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "train/groups.h"
#include "train/outcome.h"

/* Mini-batches of 5, 5 and 1, with odd extents everywhere. */
#define IMAGES                                                                                                         \
    "trainer { mini_batch_size: 5 } optimizer { adam { learn_rate: 0.01 beta1: 0.9 beta2: 0.99 eps: 1e-3 } }"          \
    "data_reader {"                                                                                                    \
    "  reader { name: 'synthetic' role: 'train' shuffle: true num_samples: 11 synth_dimensions: '2 7 5' num_labels: "  \
    "3 }"                                                                                                              \
    "  reader { name: 'synthetic' role: 'test' num_samples: 7 synth_dimensions: '2 7 5' num_labels: 3 } }"             \
    "model { num_epochs: 2"                                                                                            \
    "  objective_function { layer_term { layer: 'loss' } l2_weight_regularization { scale_factor: 0.01 } }"            \
    "  layer { name: 'x' input { data_field: 'samples' } } layer { name: 'y' input { data_field: 'labels' } }"         \
    "  layer { name: 'conv' parents: 'x'"                                                                              \
    "    convolution { num_dims: 2 out_channels: 3 kernel_size: 4 stride: 2 padding: 1 } }"                            \
    "  layer { name: 'drop' parents: 'conv' dropout { keep_prob: 0.7 } }"                                              \
    "  layer { name: 'fc' parents: 'drop' fully_connected { num_neurons: 3 has_bias: true } }"                         \
    "  layer { name: 'p' parents: 'fc' softmax {} } layer { name: 'loss' parents: ['p', 'y'] cross_entropy {} } }" AND

enum { ALONE = 4, STEPS = 6, WEIGHTS = 3 + 96 + 3 + 54 };

static struct outcome run_here(const char *text, const char *arguments) {
    const struct outcome outcome = run_on(context, text, arguments);
    assert_ok(outcome.status, &outcome.err);
    return outcome;
}

/* The steps' objectives, the test's, and the weights. */
struct results {
    double at[STEPS + 1 + WEIGHTS];
};

static struct results results_of(const char *folder) {
    struct results results;
    const json_t *steps = scratch_events(folder, NULL);
    for (int i = 0; i < STEPS; i++)
        results.at[i] = event_number(steps, i, "objective");
    results.at[STEPS] = event_number(scratch_events(folder, "testing"), 0, "objective");
    scratch_weights(folder, WEIGHTS, results.at + STEPS + 1);
    return results;
}

static struct results results_alone(void) {
    struct results results = {0};
    if (world_rank == ALONE) {
        run_here(IMAGES, "--precision=fp64 --out=alone");
        results = results_of("alone");
    }
    MPI_Bcast(results.at, COUNT(results.at), MPI_DOUBLE, ALONE, MPI_COMM_WORLD);
    return results;
}

TEST(every_layout_and_micro_batch_gives_one_rank_s_result) {
    static const char *const cases[] = {
        "--parallel=data",
        "--parallel=auto",
        "--parallel=model",
        "--parallel=model --trainer_grid_height=4",
        "--parallel=sharded",
        "--parallel=height=4",
        "--parallel=height=2,width=2,sharded",
        "--parallel=channel=2,filter=2",
        "--parallel=data --micro_batch_size=2",
        "--parallel=height=2,sharded --micro_batch_size=3",
        "--parallel=model --micro_batch_size=1",
    };
    const struct results alone = results_alone();
    for (int c = 0; c < COUNT(cases) && world_rank != ALONE; c++)
        run_here(IMAGES, scratch_format("%s --precision=fp64 --out=%d", cases[c], c));
    for (int c = 0; c < COUNT(cases) && world_rank == 0; c++) { /* afterwards, so that a failure strands no rank */
        const struct results split = results_of(scratch_format("%d", c));
        for (int i = 0; i < COUNT(split.at); i++)
            if (!(fabs(split.at[i] - alone.at[i]) <= 1e-10))
                FAIL("%s: number %d is %.17g, not %.17g", cases[c], i, split.at[i], alone.at[i]);
    }
}

/* From a file into every layout, and from that layout's distributed checkpoint into another. */
TEST(weights_load_under_every_layout) {
    static const char *const layouts[] = {"model", "sharded", "channel=2,filter=2", "height=2,sharded", "data"};
    const struct results alone = results_alone();
    char folder[PATH_MAX];
    assert_non_null(getcwd(folder, sizeof folder));
    MPI_Bcast(folder, sizeof folder, MPI_CHAR, ALONE, MPI_COMM_WORLD);
    const char *source = scratch_format("%s/alone", folder);
    for (int c = 0; c < COUNT(layouts) && world_rank != ALONE; c++) {
        run_here(IMAGES "optimizer { no_optimizer {} }",
                 scratch_format("--parallel=%s --precision=fp64 --load_model_weights_dir=%s --out=%s/%d --max_steps=1 "
                                "--checkpoint_every=1 --checkpoint_form=distributed",
                                layouts[c], source, folder, c));
        source = scratch_format("%s/%d/checkpoints", folder, c);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int c = 0; c < COUNT(layouts) && world_rank == ALONE; c++) {
        double weights[WEIGHTS];
        scratch_weights(scratch_format("%d", c), WEIGHTS, weights);
        assert_memory_equal(weights, alone.at + STEPS + 1, sizeof weights);
    }
}

/* The recorded experiment needs no flags to run as it did. */
TEST(the_run_folder_records_the_layout_and_the_precision) {
    if (world_rank == ALONE)
        return;
    const char *first = run_here(IMAGES, "--parallel=height=2,sharded --precision=fp64 --out=first").progress;
    const char *again = run_here(NULL, "first/experiment.prototext --out=again").progress;
    if (world_rank != 0)
        return;
    assert_contains(first, "height=2");
    assert_contains(again, "height=2");
    assert_memory_equal(results_of("first").at, results_of("again").at, sizeof(struct results));
}

TEST(gradients_are_checked_under_every_layout) {
    static const char *const cases[] = {"--parallel=model --precision=fp64", "--parallel=width=2,sharded"};
    for (int c = 0; c < COUNT(cases) && world_rank != ALONE; c++) {
        const struct outcome outcome =
            run_here(IMAGES "model { callback { check_gradients { execution_modes: 'test' error_on_failure: true } } }",
                     scratch_format("%s --num_epochs=0 --out=%d", cases[c], c));
        if (world_rank == 0)
            assert_contains(outcome.log, "Gradient check: 156 entries");
    }
}

/* The gradient of w is c. Times the first scale it overflows in the last entry alone, which one rank holds. */
TEST(an_overflow_on_one_rank_makes_all_skip_the_step) {
    run_here("trainer { mini_batch_size: 4 } optimizer { sgd { learn_rate: 0.5 momentum: 0.5 } }"
             "data_reader { reader { name: 'synthetic' role: 'train' num_samples: 8 synth_dimensions: '1' } }"
             "model { num_epochs: 1 amp { enabled: true init_scale: 1e10 backoff_factor: 1e-10 }"
             "  objective_function { layer_term { layer: 'loss' } }"
             "  weights { name: 'c' optimizer {} initializer { value_initializer { values: [1, 2, 3, 1e30] } } }"
             "  weights { name: 'w' } layer { name: 'x' input { data_field: 'samples' } }"
             "  layer { name: 'c' weights: 'c' weights_layer { dims: 4 } }"
             "  layer { name: 'w' weights: 'w' weights_layer { dims: 4 } }"
             "  layer { name: 'cw' parents: ['c', 'w'] hadamard {} }"
             "  layer { name: 'loss' parents: 'cw' reduction { mode: 'sum' } } }",
             "--parallel=sharded --out=run");
    if (sunder_context_rank(context) != 0)
        return;
    const json_t *steps = scratch_events("run", NULL);
    assert_true(json_is_true(json_object_get(json_array_get(steps, 0), "skipped")));
    assert_null(json_object_get(json_array_get(steps, 1), "skipped"));
    assert_near(event_number(steps, 0, "loss_scale"), 1e10, 0);
    assert_near(event_number(steps, 1, "loss_scale"), 1, 1e-12);
    double weights[8];
    scratch_weights("run", COUNT(weights), weights);
    for (int i = 0; i < 4; i++) /* one step, from no velocity */
        assert_near(weights[4 + i], -0.5 * weights[i], 1e-6 * weights[i]);
}

/* Rank 0 may write no file beyond 64 KiB, and the weights take several pieces. */
TEST(a_failure_to_write_the_weights_reaches_every_rank) {
    if (world_rank == ALONE)
        return;
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    signal(SIGXFSZ, SIG_IGN);
    if (world_rank == 0)
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){64 << 10, before.rlim_max}), 0);
    const struct outcome outcome =
        run_on(context, LINE "model { layer { name: 'a' parents: 'x' fully_connected { num_neurons: 600000 } } }",
               "--parallel=sharded --num_epochs=0 --out=run");
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_refused(outcome.status, &outcome.err, SUNDER_ERR_IO, "weights.safetensors");
    assert_false(scratch_has("run/weights.safetensors"));
}

/* With w = 0 the signal that `error` passes to `fit` is 2 (0 - 2x) / 4 = -x. */
TEST(each_rank_dumps_its_own_box) {
    if (world_rank == ALONE)
        return;
    run_here(LINE "model { callback { dump_outputs { layers: 'x' per_rank: true } }"
                  "  callback { dump_error_signals { basename: 'd/' layers: 'error' per_rank: true format: 'csv' } } }",
             "--parallel=data --mini_batch_size=4 --max_steps=2 --out=run");
    const char *box = scratch_format("_rank%d_%d-%dx0-1.csv", world_rank, world_rank, world_rank + 1);
    assert_string_equal(scratch_read(scratch_format("trainer0/model0/sgd.training.epoch.0.step.0_x_output0%s", box)),
                        scratch_format("%d\n", world_rank + 1));
    assert_string_equal(scratch_read(scratch_format("d/model0-epoch0-step0-error-ErrorSignals0%s", box)),
                        scratch_format("%d\n", -world_rank - 1));
    assert_int_equal(
        scratch_has(scratch_format("d/model0-epoch0-step1-error-ErrorSignals0_rank%d_0-1x0-1.csv", world_rank)),
        world_rank == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(every_layout_and_micro_batch_gives_one_rank_s_result),
        IN_SCRATCH(weights_load_under_every_layout),
        IN_SCRATCH(the_run_folder_records_the_layout_and_the_precision),
        IN_SCRATCH(gradients_are_checked_under_every_layout),
        IN_SCRATCH(an_overflow_on_one_rank_makes_all_skip_the_step),
        IN_SCRATCH(a_failure_to_write_the_weights_reaches_every_rank),
        IN_SCRATCH(each_rank_dumps_its_own_box),
    };
    groups_begin();
    return groups_end(cmocka_run_group_tests(tests, NULL, NULL));
}
