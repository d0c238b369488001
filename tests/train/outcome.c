#include "train/outcome.h"

enum { MAX_WORDS = 32 };

static int keep(void *user, sunder_stream stream, const char *text) {
    struct outcome *outcome = user;
    const char **kept = stream == SUNDER_STREAM_LOG ? &outcome->log : &outcome->progress;
    *kept = scratch_format("%s%s", *kept, text);
    return text[strlen(text) - 1] != '\n';
}

static struct outcome carry_out(sunder_context *context, bool plan, const char *text, const char *arguments) {
    char *words[MAX_WORDS];
    int count = 0;
    for (char *word = strtok(scratch_format("%s", arguments), " "); word && count < MAX_WORDS; word = strtok(NULL, " "))
        words[count++] = word;

    struct outcome outcome = {.log = "", .progress = ""};
    sunder_experiment *experiment = NULL;
    sunder_trainer *trainer = NULL;
    sunder_context_set_writer(context, keep, &outcome);
    sunder_status st = sunder_experiment_create(context, &experiment, &outcome.err);
    for (char *rest = text ? scratch_format("%s", text) : NULL; rest && st == SUNDER_OK;)
        st = sunder_experiment_add_text(experiment, strsep(&rest, AND), &outcome.err);
    if (st == SUNDER_OK)
        st = sunder_experiment_add_arguments(experiment, count, words, &outcome.err);
    if (st == SUNDER_OK)
        st = plan ? sunder_experiment_plan(experiment, &outcome.err)
                  : sunder_trainer_create(experiment, &trainer, &outcome.err);
    sunder_experiment_free(experiment);
    outcome.started = trainer != NULL;
    outcome.status = outcome.started ? sunder_trainer_run(trainer, &outcome.err) : st;
    sunder_trainer_free(trainer);
    sunder_context_set_writer(context, NULL, NULL);
    return outcome;
}

struct outcome run_on(sunder_context *context, const char *text, const char *arguments) {
    return carry_out(context, false, text, arguments);
}

static struct outcome carry_out_alone(bool plan, const char *text, const char *arguments) {
    sunder_context *context = NULL;
    sunder_error err;
    assert_ok(sunder_context_create(&context, &err), &err);
    const struct outcome outcome = carry_out(context, plan, text, scratch_format("--out=run %s", arguments));
    sunder_context_free(context);
    return outcome;
}

struct outcome attempt(const char *text, const char *arguments) {
    return carry_out_alone(false, text, arguments);
}

struct outcome attempt_plan(const char *text, const char *arguments) {
    return carry_out_alone(true, text, arguments);
}

struct outcome run(const char *text, const char *arguments) {
    const struct outcome outcome = attempt(text, arguments);
    assert_ok(outcome.status, &outcome.err);
    return outcome;
}

void assert_run_refused(const char *text, const char *arguments, sunder_status status, const char *message) {
    const struct outcome outcome = attempt(text, arguments);
    if (outcome.started)
        FAIL("the run started, instead of failing with \"%s\"", message);
    assert_contains(outcome.err.message, message);
    assert_int_equal(outcome.status, status);
    assert_false(scratch_has("run"));
}
