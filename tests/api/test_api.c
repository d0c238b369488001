#include <locale.h>
#include <omp.h>

#include "train/outcome.h"

struct session {
    sunder_context *context;
    sunder_experiment *experiment;
    sunder_trainer *trainer;
    sunder_error err;
};

static int discard(void *user, sunder_stream stream, const char *text) {
    (void)user, (void)stream, (void)text;
    return 0;
}

static struct session begin(void) {
    struct session s = {0};
    assert_ok(sunder_context_create(&s.context, &s.err), &s.err);
    sunder_context_set_writer(s.context, discard, NULL);
    assert_ok(sunder_experiment_create(s.context, &s.experiment, &s.err), &s.err);
    assert_ok(sunder_experiment_add_file(s.experiment, "line.prototext", &s.err), &s.err);
    return s;
}

static sunder_status train(struct session *s) {
    sunder_trainer_free(s->trainer);
    const sunder_status st = sunder_trainer_create(s->experiment, &s->trainer, &s->err);
    return st == SUNDER_OK ? sunder_trainer_run(s->trainer, &s->err) : st;
}

static double result(struct session *s, const char *mode, const char *metric) {
    double value = 0;
    assert_ok(sunder_trainer_result(s->trainer, mode, metric, &value, &s->err), &s->err);
    return value;
}

static void end(struct session *s) {
    sunder_trainer_free(s->trainer);
    sunder_experiment_free(s->experiment);
    sunder_context_free(s->context);
}

TEST(one_experiment_serves_several_trainers) {
    struct session s = begin();
    assert_ok(sunder_experiment_add_text(s.experiment, "model { num_epochs: 1 }", &s.err), &s.err);
    assert_ok(sunder_experiment_set(s.experiment, "mini-batch-size", "5", &s.err), &s.err);
    assert_ok(train(&s), &s.err);
    assert_near(result(&s, "training", NULL), 44, 1e-5);
    assert_near(result(&s, "testing", NULL), 1.56 * 1.56 * 11, 1e-5);
    assert_near(result(&s, "testing", "size"), 300, 1e-9);

    assert_ok(sunder_experiment_set(s.experiment, "num_epochs", "0", &s.err), &s.err);
    assert_ok(train(&s), &s.err);
    assert_near(result(&s, "testing", NULL), 44, 1e-5);
    end(&s);
}

TEST(misuse_is_an_error) {
    struct session s = begin();
    double value = 0;
    assert_refused(sunder_experiment_set(s.experiment, "num_epoch", "1", &s.err), &s.err, SUNDER_ERR_INPUT,
                   "num_epochs");
    assert_refused(sunder_experiment_set(s.experiment, "out", NULL, &s.err), &s.err, SUNDER_ERR_INPUT, "needs a value");
    assert_refused(sunder_experiment_set(s.experiment, NULL, "1", &s.err), &s.err, SUNDER_ERR_INPUT, "NULL");
    assert_refused(sunder_experiment_add_file(s.experiment, NULL, &s.err), &s.err, SUNDER_ERR_INPUT, "NULL");
    assert_ok(train(&s), &s.err); /* the refused calls changed nothing */
    assert_refused(sunder_trainer_run(s.trainer, &s.err), &s.err, SUNDER_ERR_INPUT, "has run already");
    assert_refused(sunder_trainer_result(s.trainer, "validation", NULL, &value, &s.err), &s.err, SUNDER_ERR_INPUT,
                   "no validation pass");
    assert_refused(sunder_trainer_result(s.trainer, "tests", NULL, &value, &s.err), &s.err, SUNDER_ERR_INPUT,
                   "'tests'");
    assert_refused(sunder_trainer_result(s.trainer, "testing", "sizes", &value, &s.err), &s.err, SUNDER_ERR_INPUT,
                   "'size'?");

    assert_ok(sunder_experiment_add_text(s.experiment, "\nmodle {}", &s.err), &s.err);
    assert_refused(train(&s), &s.err, SUNDER_ERR_INPUT, "text 1:2:1");
    assert_null(s.trainer);
    end(&s);
}

static int refuse(void *user, sunder_stream stream, const char *text) {
    (void)user, (void)stream, (void)text;
    return -1;
}

TEST(a_writer_that_fails_ends_the_run) {
    struct session s = begin();
    sunder_context_set_writer(s.context, refuse, NULL);
    assert_refused(train(&s), &s.err, SUNDER_ERR_IO, "writing the log");
    end(&s);
}

static int note_threads(void *user, sunder_stream stream, const char *text) {
    *(int *)user = omp_get_max_threads();
    return discard(user, stream, text);
}

TEST(the_host_keeps_its_thread_count) {
    const int before = omp_get_max_threads();
    int during = 0;
    omp_set_num_threads(7);
    struct session s = begin();
    sunder_context_set_writer(s.context, note_threads, &during);
    assert_ok(sunder_experiment_set(s.experiment, "omp_num_threads", "3", &s.err), &s.err);
    assert_ok(train(&s), &s.err);
    end(&s);
    assert_int_equal(during, 3);
    assert_int_equal(omp_get_max_threads(), 7);
    omp_set_num_threads(before);
}

/* A fresh machine has no such locale, so the test compiles its own. localedef complains of all that it lacks. */
static void use_decimal_comma(void) {
    scratch_write("map", "<code_set_name> ASCII\n<escape_char> /\nCHARMAP\n<U0000>..<U007F> /x00\nEND CHARMAP\n");
    scratch_write("source", "LC_NUMERIC\ndecimal_point \"<U002C>\"\nthousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n");
    assert_int_not_equal(system("localedef -c -f ./map -i ./source ./comma >/dev/null 2>&1"), -1);
    setenv("LOCPATH", ".", 1);
    assert_non_null(setlocale(LC_NUMERIC, "comma"));
    unsetenv("LOCPATH");
}

TEST(the_host_s_decimal_comma_is_neither_used_nor_lost) {
    use_decimal_comma();
    const struct outcome outcome =
        run(LINE "model { callback { print {} } callback { dump_outputs { layers: 'fit' } } }",
            "--data_reader_fraction=0.4");
    const char *half = scratch_format("%g", 0.5);
    setlocale(LC_NUMERIC, "C");
    assert_string_equal(half, "0,5");
    assert_contains(outcome.log, "training epoch 1 objective function : 9.025\n"); /* 1.9^2 * 2.5 */
    assert_contains(scratch_read("run/experiment.prototext"), "learn_rate: 0.01");
    assert_near(event_number(scratch_events("run", NULL), 1, "objective"), 9.025, 1e-5);
    assert_string_equal(scratch_read("trainer0/model0/sgd.training.epoch.1.step.1_fit_output0.csv"), "0.1\n0.2\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(one_experiment_serves_several_trainers),
        IN_SCRATCH(misuse_is_an_error),
        IN_SCRATCH(a_writer_that_fails_ends_the_run),
        IN_SCRATCH(the_host_keeps_its_thread_count),
        IN_SCRATCH(the_host_s_decimal_comma_is_neither_used_nor_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
