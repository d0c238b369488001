/* Fails the nth allocation, write, sync or rename of one rank, in a run that saves and resumes checkpoints of both
 * forms. All ranks must end with one clear error and leak nothing, and a resume must then finish the run as if nothing
 * had happened. SUNDER_SWEEP_STRIDE=1 tries every n. */
#include <stdio.h>
#include <unistd.h>

#include <sunder/sunder.h>

#include "comm/comm.h"
#include "faults/inject.h"
#include "train/scratch.h"

#define EXPERIMENT                                                                                                     \
    "trainer { mini_batch_size: 2 } optimizer { adam { learn_rate: 0.1 beta1: 0.9 beta2: 0.9 eps: 1e-8 } }"            \
    "data_reader { " READER("train", "shuffle: true absolute_sample_count: 4") READER(                                 \
        "test",                                                                                                        \
        "absolute_sample_count: 2") " }"                                                                               \
                                    "model { num_epochs: 2 amp { enabled: true } objective_function { layer_term { "   \
                                    "layer: 'error' } }"                                                               \
                                    "  metric { layer_metric { name: 'size' layer: 'x' } } callback { print {} }"      \
                                    "  callback { dump_outputs { layers: 'x' execution_modes: 'test' format: 'npy' "   \
                                    "directory: 'run' } }"                                                             \
                                    "  layer { name: 'x' input { data_field: 'samples' } } layer { name: 'y' input { " \
                                    "data_field: 'responses' } }"                                                      \
                                    "  layer { name: 'wide' parents: 'x' fully_connected { num_neurons: 4 } }"         \
                                    "  layer { name: 'drop' parents: 'wide' dropout { keep_prob: 0.7 } }"              \
                                    "  layer { name: 'fit' parents: 'drop' fully_connected { num_neurons: 1 } }"       \
                                    "  layer { name: 'error' parents: ['fit', 'y'] mean_squared_error {} } }"

enum { STEPS = 4, WEIGHTS = 8, USUAL_STRIDE = 397 };

/* The jobs of one run. Each saves a checkpoint at its end. */
static const struct job {
    char *form, *max_steps;
    int saved; /* the step that has a checkpoint after it */
} jobs[] = {{"shared", "1", 1}, {"distributed", "3", 3}, {"shared", "9", STEPS}};

static const struct {
    const char *name, *cause; /* the message has the cause, unless that is NULL and the run must succeed */
} faults[FAULT_COUNT] = {
    [FAULT_ALLOCATION] = {"allocation", " memory"},
    [FAULT_WRITE] = {"write", "Input/output error"},
    [FAULT_FULL_DISK] = {"write to a full disk", "No space left on device"},
    [FAULT_SHORT] = {"short write", NULL},
    [FAULT_SYNC] = {"sync", "Input/output error"},
    [FAULT_RENAME] = {"rename", "Input/output error"},
};

static struct comm *world;
static sunder_context *context;

static struct {
    int resumed_after; /* the step, in the last job that did */
    bool warned;
} heard;

static int listen(void *user, sunder_stream stream, const char *text) {
    (void)user, (void)stream;
    static const char resuming[] = "resuming after step ";
    if (strncmp(text, resuming, strlen(resuming)) == 0)
        heard.resumed_after = (int)strtol(text + strlen(resuming), NULL, 10);
    heard.warned |= strstr(text, "warning") != NULL;
    return 0;
}

static sunder_status run_job(const struct job *job, sunder_error *err) {
    char *const words[] = {"sweep.prototext",   "--out=run", "--parallel=sharded", "--resume",
                           "--checkpoint_form", job->form,   "--max_steps",        job->max_steps};
    sunder_experiment *experiment = NULL;
    sunder_trainer *trainer = NULL;
    sunder_status st = sunder_experiment_create(context, &experiment, err);
    if (st == SUNDER_OK)
        st = sunder_experiment_add_arguments(experiment, COUNT(words), words, err);
    if (st == SUNDER_OK)
        st = sunder_trainer_create(experiment, &trainer, err);
    if (st == SUNDER_OK)
        st = sunder_trainer_run(trainer, err);
    sunder_trainer_free(trainer);
    sunder_experiment_free(experiment);
    return st;
}

struct trial {
    sunder_error err;
    struct injection injection;
    int saved; /* by the jobs that succeeded */
};

static struct trial run_with_fault(enum fault fault, int nth) {
    struct trial trial = {0};
    sunder_error err;
    inject_begin(fault, nth);
    for (int i = 0; i < COUNT(jobs) && trial.err.status == SUNDER_OK; i++)
        if (run_job(&jobs[i], &err) == SUNDER_OK)
            trial.saved = jobs[i].saved;
        else
            trial.err = err;
    trial.injection = inject_end();
    return trial;
}

struct results {
    double objectives[STEPS], weights[WEIGHTS];
};

/* On rank 0. It removes the run. */
static struct results take_results(void) {
    struct results results;
    const json_t *steps = scratch_events("run", NULL);
    assert_int_equal(json_array_size(steps), STEPS);
    for (int i = 0; i < STEPS; i++)
        results.objectives[i] = event_number(steps, i, "objective");
    scratch_weights("run", WEIGHTS, results.weights);
    assert_int_equal(scratch_remove("run"), 0);
    return results;
}

static int newest_checkpoint(void) {
    int step = STEPS;
    char path[64];
    while (step > 0 && (snprintf(path, sizeof path, "run/checkpoints/step-%d", step), !scratch_has(path)))
        step--;
    return step;
}

/* What is wrong with the way in which a trial ended, or NULL. */
static const char *judge_end(const struct trial *trial, enum fault fault, int victim) {
    sunder_error first = trial->err, err;
    assert_ok(comm_broadcast(world, &first, sizeof first, 0, &err), &err);
    char rank[32];
    snprintf(rank, sizeof rank, "rank %d: ", victim);
    if (first.status != trial->err.status || strcmp(first.message, trial->err.message) != 0)
        return "the ranks disagree";
    if (trial->injection.leaked_blocks || trial->injection.leaked_descriptors)
        return "memory or a file leaks";
    if (!faults[fault].cause)
        return first.status == SUNDER_OK ? NULL : "the run failed";
    if (!strstr(first.message, faults[fault].cause))
        return "no error gives the cause";
    return comm_size(world) == 1 || strstr(first.message, rank) ? NULL : "the error lacks the rank";
}

/* And with resuming after it. */
static const char *judge_recovery(const struct trial *trial, const struct results *expected) {
    const int newest = comm_rank(world) == 0 ? newest_checkpoint() : 0;
    static sunder_error err;
    heard.resumed_after = 0;
    const sunder_status st = run_job(&jobs[COUNT(jobs) - 1], &err);
    if (comm_rank(world) != 0)
        return NULL;
    if (st != SUNDER_OK)
        return scratch_remove("run"), err.message;
    const struct results results = take_results();
    if (heard.warned || newest < trial->saved || heard.resumed_after != newest)
        return "a checkpoint was lost, or taken for damaged";
    for (int i = 0; i < STEPS + WEIGHTS; i++)
        if (i < STEPS ? results.objectives[i] != expected->objectives[i]
                      : results.weights[i - STEPS] != expected->weights[i - STEPS])
            return "the results differ";
    return NULL;
}

/* Returns how many trials went wrong on this rank. */
static int sweep(enum fault fault, int victim, int stride) {
    const bool struck = comm_rank(world) == victim;
    struct trial clean = run_with_fault(fault, 0);
    assert_ok(clean.err.status, &clean.err);
    const struct results expected = comm_rank(world) == 0 ? take_results() : (struct results){0};
    assert_ok(comm_broadcast(world, &clean.injection, sizeof clean.injection, victim, &clean.err), &clean.err);
    assert_true(clean.injection.calls > 0 || victim > 0);
    int trials = 0, wrong = 0;
    for (int nth = 1 + stride / 2; nth <= clean.injection.calls; nth += stride, trials++) {
        heard.warned = false;
        const struct trial trial = run_with_fault(fault, struck ? nth : 0);
        const char *of_end = judge_end(&trial, fault, victim), *of_recovery = judge_recovery(&trial, &expected);
        if (of_end || of_recovery)
            print_error("%s %d of rank %d: %s: \"%s\"\n", faults[fault].name, nth, victim,
                        of_end ? of_end : of_recovery, trial.err.message);
        wrong += of_end || of_recovery;
    }
    if (struck)
        print_message("rank %d, %s: %d trials of %d\n", victim, faults[fault].name, trials, clean.injection.calls);
    return wrong;
}

TEST(any_one_failure_ends_cleanly_and_loses_no_checkpoint) {
    const char *given = getenv("SUNDER_SWEEP_STRIDE");
    const int stride = given ? (int)strtol(given, NULL, 10) : USUAL_STRIDE;
    assert_true(stride > 0);
    char folder[4096] = "";
    sunder_error err;
    scratch_write("sweep.prototext", EXPERIMENT);
    assert_non_null(getcwd(folder, sizeof folder));
    assert_ok(comm_broadcast(world, folder, sizeof folder, 0, &err), &err);
    assert_int_equal(chdir(folder), 0);

    int wrong = 0;
    for (int victim = 0; victim < comm_size(world); victim++)
        for (enum fault fault = FAULT_COUNT; fault-- > 0;)
            wrong += sweep(fault, victim, fault == FAULT_ALLOCATION ? stride : (int)min64(stride, 5));
    assert_int_equal(wrong, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {IN_SCRATCH(any_one_failure_ends_cleanly_and_loses_no_checkpoint)};
    sunder_error err;
    if (comm_create_world(&world, &err) != SUNDER_OK || sunder_context_create(&context, &err) != SUNDER_OK)
        return 1;
    sunder_context_set_writer(context, listen, NULL);
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    if (failures)
        comm_abort(world, 1);
    sunder_context_free(context);
    comm_free(world);
    return failures;
}
