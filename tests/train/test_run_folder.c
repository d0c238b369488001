#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "train/outcome.h"

TEST(the_saved_experiment_repeats_the_run_without_its_flags) {
    const struct outcome outcome = run(LINE_MODEL LINE_READER("train", "shuffle: true"),
                                       "--num_epochs=3 --random_seed=7 --mini_batch_size=3 --out=a/b/");
    assert_contains(outcome.progress, "the run is in a/b/\n");
    assert_contains(scratch_read("a/b/experiment.prototext"), "random_seed: 7");
    run(NULL, "a/b/experiment.prototext");
    assert_int_equal(json_array_size(scratch_events("run", NULL)), 6);
    assert_near(scratch_weight("run"), scratch_weight("a/b"), 0);
}

TEST(each_default_folder_is_new) {
    sunder_context *context = NULL;
    sunder_error err;
    glob_t found;
    assert_ok(sunder_context_create(&context, &err), &err);
    for (int i = 0; i < 3; i++)
        assert_contains(run_on(context, LINE, "").progress, "the run is in runs/");
    sunder_context_free(context);
    assert_int_equal(glob("runs/*/weights.safetensors", 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 3);
    globfree(&found);
}

TEST(a_folder_that_holds_a_run_is_refused_and_left_alone) {
    run(LINE, "--out=first");
    const char *metrics = scratch_read("first/metrics.jsonl"), *experiment = scratch_read("first/experiment.prototext");
    assert_run_refused(LINE, "--out=first --num_epochs=1", SUNDER_ERR_INPUT, "'first' already holds a run");
    assert_string_equal(scratch_read("first/metrics.jsonl"), metrics);
    assert_string_equal(scratch_read("first/experiment.prototext"), experiment);

    scratch_write("experiment.prototext", "# the user's own");
    assert_run_refused(LINE, "--out=.", SUNDER_ERR_INPUT, "it has experiment.prototext");
    assert_run_refused(LINE, "--out=line.npy/run", SUNDER_ERR_IO, "Not a directory");
}

TEST(a_folder_with_other_files_is_used) {
    assert_int_equal(mkdir("run", 0777), 0);
    scratch_write("run/job.log", "queued");
    run(LINE, "");
    assert_string_equal(scratch_read("run/job.log"), "queued");
}

static struct outcome attempt_with_file_limit(rlim_t bytes, const char *arguments) {
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, before.rlim_max}), 0);
    const struct outcome outcome = attempt(LINE, arguments);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    return outcome;
}

TEST(a_full_disk_is_an_error) {
    const struct outcome early = attempt_with_file_limit(10, "--out=new/run");
    assert_refused(early.status, &early.err, SUNDER_ERR_IO, "experiment.prototext");
    assert_false(early.started || scratch_has("new"));

    const struct outcome late = attempt_with_file_limit(4096, "--num_epochs=100");
    assert_refused(late.status, &late.err, SUNDER_ERR_IO, "metrics.jsonl");
    assert_true(late.started);
}

TEST(values_that_are_not_finite_are_null) {
    run(LINE "optimizer { sgd { learn_rate: 1e30 } }", "--num_epochs=1 --mini_batch_size=5");
    assert_near(event_number(scratch_events("run", NULL), 0, "objective"), 44, 1e-5);
    assert_true(json_is_null(json_object_get(json_array_get(scratch_events("run", "testing"), 0), "objective")));
}

TEST(metric_names_stay_text_and_the_last_of_a_name_counts) {
    run(LINE "model { metric { layer_metric { name: 'a \"b\"\\n\\\\ \\303\\251' layer: 'x' } }"
             "        metric { layer_metric { name: 'size' layer: 'y' unit: 'm' } } }",
        "--out=named");
    const json_t *metrics = json_object_get(json_array_get(scratch_events("named", "testing"), 0), "metrics");
    assert_int_equal(json_object_size(metrics), 2);
    assert_near(json_number_value(json_object_get(metrics, "a \"b\"\n\\ \303\251")), 3, 1e-12);
    assert_near(json_number_value(json_object_get(metrics, "size")), 6, 1e-12);
    assert_run_refused(LINE "model { metric { layer_metric { name: '\\377' layer: 'x' } } }", "", SUNDER_ERR_INPUT,
                       "UTF-8");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(the_saved_experiment_repeats_the_run_without_its_flags),
        IN_SCRATCH(each_default_folder_is_new),
        IN_SCRATCH(a_folder_that_holds_a_run_is_refused_and_left_alone),
        IN_SCRATCH(a_folder_with_other_files_is_used),
        IN_SCRATCH(a_full_disk_is_an_error),
        IN_SCRATCH(values_that_are_not_finite_are_null),
        IN_SCRATCH(metric_names_stay_text_and_the_last_of_a_name_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
