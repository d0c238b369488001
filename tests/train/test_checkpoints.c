/* Stopping and resuming on one rank, against runs that never stopped. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/array.h"
#include "train/outcome.h"
#include "train/resumable.h"

static const char *const forms[] = {"shared", "distributed"};

static struct outcome go(const char *text, const char *arguments) {
    return run(text, scratch_format("--omp_num_threads=1 %s", arguments));
}

static struct outcome try(const char *text, const char *arguments) {
    return attempt(text, scratch_format("--omp_num_threads=1 %s", arguments));
}

TEST(a_run_paused_at_any_step_ends_as_the_whole_one) {
    go(RESUMABLE, "--out=whole");
    assert_contains(scratch_read("whole/metrics.jsonl"), "\"skipped\": true");
    assert_false(scratch_has("whole/checkpoints"));
    for (int k = 0; k <= RESUMABLE_STEPS; k++) {
        go(RESUMABLE, scratch_format("--out=%d --max_steps=%d --checkpoint_form=%s", k, k, forms[k % 2]));
        const struct outcome resumed = go(RESUMABLE, scratch_format("--out=%d --resume", k));
        assert_contains(resumed.progress,
                        scratch_format("resuming after step %d from %d/checkpoints/step-%d\n", k, k, k));
        assert_same_run(scratch_format("%d", k), "whole");
    }
}

/* With no time, each job takes one step: 12 of training, 3 x 2 of validation and 2 of the test. */
TEST(a_run_stopped_after_every_step_of_every_mode_ends_as_the_whole_one) {
    go(RESUMABLE, "--out=whole --micro_batch_size=3");
    for (int job = 1; job <= 20; job++) {
        const struct outcome outcome = try(RESUMABLE, "--resume --time_limit=0 --micro_batch_size=3");
        assert_int_equal(outcome.status, job < 20 ? SUNDER_STOPPED : SUNDER_OK);
    }
    assert_same_run("run", "whole");
    assert_string_equal(names_in("run/checkpoints"), "step-11 step-12 ");
}

TEST(a_finished_run_resumes_harmlessly_or_goes_further) {
    go(RESUMABLE, "--out=whole");
    go(RESUMABLE, "--resume --num_epochs=1");
    for (int again = 0; again < 2; again++) {
        go(RESUMABLE, "--resume");
        assert_same_run("run", "whole");
    }
    go(RESUMABLE, "--resume --max_steps=2");
    assert_same_run("run", "whole");
    assert_string_equal(names_in("run/checkpoints"), "step-12 step-4 ");
}

#define UP_TO(steps)                                                                                                   \
    RESUMABLE "trainer { training_algorithm { parameters { [type.googleapis.com/lbann_data.SGD] {"                     \
              "  stopping_criteria { max_batches: " #steps " } } } } }"

TEST(a_longer_run_goes_on_within_an_epoch_that_a_limit_had_cut) {
    go(UP_TO(6), "--out=six");
    go(UP_TO(11), "--out=eleven");
    for (int again = 0; again < 2; again++) {
        go(UP_TO(6), "--resume");
        assert_same_run("run", "six");
    }
    go(UP_TO(11), "--resume");
    assert_same_run("run", "eleven");
}

/* The first two steps see x = 1, 2 and x = 3, 4, whose gradients are 5 (w - 2) and 25 (w - 2). */
TEST(a_changed_learning_rate_takes_effect) {
    go(LINE, "--resume --max_steps=1");
    go(LINE "optimizer { sgd { learn_rate: 0.002 } }", "--resume --max_steps=2");
    assert_near(scratch_weight("run"), 0.1 + 0.002 * 25 * 1.9, 1e-6);
}

TEST(an_unchanged_rate_keeps_what_its_schedule_made_of_it) {
    const char *text = RESUMABLE "model { callback { drop_fixed_learning_rate { drop_epoch: 1 amt: 0.1 } } }";
    go(text, "--out=whole");
    go(text, "--resume --max_steps=6");
    go(text, "--resume");
    assert_same_run("run", "whole");
    go(RESUMABLE, "--out=undropped");
    assert_true(event_number(scratch_events("run", "testing"), 0, "objective") !=
                event_number(scratch_events("undropped", "testing"), 0, "objective"));
}

TEST(early_stopping_remembers) {
    const char *text =
        LINE LINE_READER("validate", "") "optimizer { sgd { learn_rate: 0.2 } }"
                                         "model { num_epochs: 9 callback { early_stopping { patience: 2 } } }";
    go(text, "--out=whole");
    go(text, "--resume --max_steps=7");
    go(text, "--resume");
    go(text, "--resume");
    assert_int_equal(json_array_size(scratch_events("whole", NULL)), 12);
    assert_int_equal(json_array_size(scratch_events("run", NULL)), 12);
}

TEST(as_many_are_kept_as_asked) {
    go(LINE, "--checkpoint_every=4 --checkpoint_keep=1 --out=one");
    go(LINE, "--checkpoint_every=2 --checkpoint_keep=0 --checkpoint_form=distributed --out=all");
    assert_string_equal(names_in("one/checkpoints"), "step-6 ");
    assert_string_equal(names_in("one/checkpoints/step-6"), "state.safetensors ");
    assert_string_equal(names_in("all/checkpoints"), "step-2 step-4 step-6 ");
    assert_string_equal(names_in("all/checkpoints/step-2"), "manifest.json rank-0.safetensors ");
}

/* Counts from the end if `place` is negative. */
static void flip_a_bit(const char *path, long place) {
    FILE *file = fopen(path, "r+b");
    assert_non_null(file);
    assert_int_equal(fseek(file, place, place < 0 ? SEEK_END : SEEK_SET), 0);
    const int byte = fgetc(file);
    assert_int_equal(fseek(file, -1, SEEK_CUR), 0);
    fputc(byte ^ 1, file);
    assert_int_equal(fclose(file), 0);
}

TEST(a_damaged_checkpoint_is_reported_and_the_one_before_is_used) {
    enum harm { FLIP, CUT, LOSE };
    static const struct {
        const char *file;
        int form;
        enum harm harm;
        long place;
    } cases[] = {
        {"state.safetensors", 0, FLIP, -1},  {"state.safetensors", 0, FLIP, 1},   {"state.safetensors", 0, FLIP, 300},
        {"state.safetensors", 0, CUT, 9000}, {"state.safetensors", 0, LOSE},      {"manifest.json", 1, FLIP, 200},
        {"manifest.json", 1, LOSE},          {"rank-0.safetensors", 1, FLIP, -9}, {"rank-0.safetensors", 1, CUT, 0},
    };
    go(RESUMABLE, "--out=whole");
    for (int c = 0; c < COUNT(cases); c++) {
        const char *flags = scratch_format("--out=%d --checkpoint_form=%s --resume", c, forms[cases[c].form]);
        const char *path = scratch_format("%d/checkpoints/step-9/%s", c, cases[c].file);
        go(RESUMABLE, scratch_format("%s --checkpoint_every=6 --max_steps=9", flags));
        if (cases[c].harm == FLIP)
            flip_a_bit(path, cases[c].place);
        else
            assert_int_equal(cases[c].harm == CUT ? truncate(path, cases[c].place) : unlink(path), 0);
        const struct outcome outcome = go(RESUMABLE, scratch_format("%s --max_steps=7", flags));
        assert_contains(outcome.progress, "step-9 is damaged: ");
        assert_contains(outcome.progress, "resuming after step 6 ");
        assert_string_equal(names_in(scratch_format("%d/checkpoints", c)), "step-6 step-7 ");
        go(RESUMABLE, flags);
        assert_same_run(scratch_format("%d", c), "whole");
    }
}

static void assert_resume_refused(const char *text, const char *arguments, const char *message) {
    const char *metrics = scratch_read("run/metrics.jsonl"), *experiment = scratch_read("run/experiment.prototext");
    const struct outcome outcome = try(text, scratch_format("--resume %s", arguments));
    assert_false(outcome.started);
    assert_int_equal(outcome.status, SUNDER_ERR_INPUT);
    assert_contains(outcome.err.message, message);
    assert_string_equal(scratch_read("run/metrics.jsonl"), metrics);
    assert_string_equal(scratch_read("run/experiment.prototext"), experiment);
}

TEST(a_run_whose_checkpoints_are_all_damaged_does_not_start_afresh) {
    go(LINE, "--checkpoint_every=3");
    flip_a_bit("run/checkpoints/step-3/state.safetensors", -1);
    flip_a_bit("run/checkpoints/step-6/state.safetensors", -1);
    assert_resume_refused(LINE, "", "every checkpoint in 'run/checkpoints' is damaged");
}

TEST(a_checkpoint_under_another_step_s_name_is_refused) {
    go(LINE, "--checkpoint_every=3");
    assert_int_equal(rename("run/checkpoints/step-3", "run/checkpoints/step-99"), 0);
    assert_resume_refused(LINE, "", "step-99': it is of step 3");
}

TEST(another_experiment_is_refused_with_what_differs) {
    static const char *const cases[][3] = {
        {LINE, "--mini_batch_size=3", "differs in 1 place: mini_batch_size was 2 and is 3"},
        {LINE, "--random_seed=7", "random_seed was 42 and is 7"},
        {LINE, "--absolute_sample_count=4", "the data for 'train' was 5 samples and is 4 samples"},
        {LINE, "--data_filename_train=other.npy", "the digest of the first responses for 'train' was "},
        {LINE "optimizer { adagrad { learn_rate: 0.01 } }", "",
         "weights 'w' was of shape 1x1 with sgd and is of shape 1x1 with adagrad"},
        {LINE "model { layer { name: 'more' parents: 'fit' softmax {} } }", "", "layer 'more' was absent and is { "},
    };
    const float other[] = {1, 2, 2, 4, 3, 6, 4, 8, 5, 11};
    sunder_error err;
    assert_ok(npy_write("other.npy", &(struct named_array){"", SHAPE(5, 2), DTYPE_F32, other}, &err), &err);
    go(LINE, "--resume --max_steps=1");
    for (int c = 0; c < COUNT(cases); c++)
        assert_resume_refused(cases[c][0], cases[c][1], cases[c][2]);

    assert_int_equal(rename("line.npy", "moved.npy"), 0);
    go(LINE, "--resume --max_steps=2 --precision=fp64 --data_filename_train=moved.npy --data_filename_test=moved.npy");
    double weight;
    scratch_weights("run", 1, &weight);
    assert_near(weight, 0.1 + 0.01 * 25 * 1.9, 1e-6);
}

TEST(lines_after_the_checkpoint_or_torn_are_dropped) {
    go(RESUMABLE, "--out=whole");
    go(RESUMABLE, "--resume --max_steps=4");
    scratch_write("run/metrics.jsonl", scratch_format("%s{\"event\": \"step\", \"trainer\": 0, \"step\": 1",
                                                      scratch_read("whole/metrics.jsonl")));
    go(RESUMABLE, "--resume");
    assert_same_run("run", "whole");

    go(RESUMABLE, "--out=early --max_steps=5");
    assert_contains(go(RESUMABLE, "--out=early --resume").progress, "so the run starts afresh");
    assert_same_run("early", "whole");
    assert_true(scratch_has("early/weights.safetensors.old"));
}

TEST(a_second_job_is_refused_while_the_first_lives) {
    char *words[] = {"line.prototext", "--out=run"};
    sunder_context *context;
    sunder_experiment *experiment;
    sunder_trainer *first;
    sunder_error err;
    assert_ok(sunder_context_create(&context, &err), &err);
    assert_ok(sunder_experiment_create(context, &experiment, &err), &err);
    assert_ok(sunder_experiment_add_arguments(experiment, COUNT(words), words, &err), &err);
    assert_ok(sunder_trainer_create(experiment, &first, &err), &err);
    assert_resume_refused(LINE, "", "'run' is in use by a job that is still running");
    sunder_trainer_free(first);
    sunder_experiment_free(experiment);
    sunder_context_free(context);
    go(LINE, "--resume");
}

#define CALLBACK(fields) RESUMABLE "trainer { name: 'one' callback { checkpoint { " fields " } } }"

TEST(lbann_s_callback_saves_and_resumes_by_itself) {
    const char *text = CALLBACK("checkpoint_dir: 'a' checkpoint_epochs: 2 checkpoint_steps: 3");
    go(text, "--out=whole");
    assert_string_equal(names_in("a/one"), "lock step-12 step-3 step-6 step-8 step-9 ");
    go(text, "--out=first --ckpt_dir=b --max_steps=5");
    assert_contains(go(text, "--out=second --ckpt_dir=b --max_steps=7").progress, "from b/one/step-5\n");
    assert_int_equal(event_number(scratch_events("second", NULL), 0, "step"), 6);
    go(text, "--out=first --resume --restart_dir=b --checkpoint_dir=c");
    assert_string_equal(names_in("c/one"), "lock step-12 step-8 step-9 ");
    assert_true(event_number(scratch_events("first", "testing"), 0, "objective") ==
                event_number(scratch_events("whole", "testing"), 0, "objective"));

    text = CALLBACK("checkpoint_dir: 'd' per_rank_dir: 'local' ckpt_dist_steps: 5 ckpt_dist_epochs: 1");
    go(text, "--out=third --max_steps=6");
    assert_string_equal(names_in("local/d/one"), "lock step-4 step-5 step-6 ");
    assert_true(scratch_has("local/d/one/step-4/manifest.json"));
    assert_contains(go(text, "--out=fourth").progress, "from local/d/one/step-6\n");

    go(CALLBACK("checkpoint_dir: 'e' checkpoint_secs: 1e-12"), "--out=fifth --max_steps=3");
    assert_string_equal(names_in("e/one"), "lock step-1 step-2 step-3 ");
    assert_run_refused(CALLBACK("checkpoint_steps: -1"), "", SUNDER_ERR_INPUT, "checkpoint_steps must be 0 or more");
    scratch_write("e/one/sgd.last.shared.checkpoint", "");
    assert_run_refused(CALLBACK("restart_dir: 'e'"), "", SUNDER_ERR_INPUT, "in LBANN's format");
}

/* The fixtures were written after step 6 by three ranks. Never write them anew: every version must read them. */
TEST(format_1_loads) {
    const char *text = scratch_read(FIXTURES "/experiment.prototext");
    go(text, "--out=whole");
    for (int f = 0; f < COUNT(forms); f++) {
        go(text, scratch_format("--out=%s --max_steps=6", forms[f]));
        assert_int_equal(mkdir(scratch_format("%s/checkpoints", forms[f]), 0777), 0);
        assert_int_equal(
            symlink(scratch_format(FIXTURES "/%s", forms[f]), scratch_format("%s/checkpoints/step-6", forms[f])), 0);
        assert_contains(go(text, scratch_format("--out=%s --resume", forms[f])).progress, "resuming after step 6 ");
        assert_close_run(forms[f], "whole");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(a_run_paused_at_any_step_ends_as_the_whole_one),
        IN_SCRATCH(a_run_stopped_after_every_step_of_every_mode_ends_as_the_whole_one),
        IN_SCRATCH(a_finished_run_resumes_harmlessly_or_goes_further),
        IN_SCRATCH(a_longer_run_goes_on_within_an_epoch_that_a_limit_had_cut),
        IN_SCRATCH(a_changed_learning_rate_takes_effect),
        IN_SCRATCH(an_unchanged_rate_keeps_what_its_schedule_made_of_it),
        IN_SCRATCH(early_stopping_remembers),
        IN_SCRATCH(as_many_are_kept_as_asked),
        IN_SCRATCH(a_damaged_checkpoint_is_reported_and_the_one_before_is_used),
        IN_SCRATCH(a_run_whose_checkpoints_are_all_damaged_does_not_start_afresh),
        IN_SCRATCH(a_checkpoint_under_another_step_s_name_is_refused),
        IN_SCRATCH(another_experiment_is_refused_with_what_differs),
        IN_SCRATCH(lines_after_the_checkpoint_or_torn_are_dropped),
        IN_SCRATCH(a_second_job_is_refused_while_the_first_lives),
        IN_SCRATCH(lbann_s_callback_saves_and_resumes_by_itself),
        IN_SCRATCH(format_1_loads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
