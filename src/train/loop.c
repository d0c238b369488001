/* The course of a run: epochs, each with its validation, then the test pass. */
#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <string.h>

#include "base/clock.h"
#include "train/kfac_steps.h"
#include "train/trainer.h"
#include "train/weights_file.h"

static int score_count(const struct trainer *t) {
    return SCORE_FIRST_METRIC + t->model.network->n_metrics;
}

static sunder_status prepare_part(struct trainer *t, int64_t first, sunder_error *err) {
    const struct phase *phase = t->phase;
    struct program_key key =
        model_step_key(&t->model, phase->mode == MODE_TRAINING, phase_batch_samples(phase, phase->position), first);
    key.taps = t->tapped ? t->taps : NULL;
    t->part = (struct range){first, first + program_samples(&key)};
    return model_program(&t->model, key, &t->program, err);
}

sunder_status trainer_prepare_step(struct trainer *t, sunder_error *err) {
    if (t->tapped)
        memset(t->taps, 0, t->model.network->n_layers * sizeof *t->taps);
    t->tapped = false;
    callbacks_fire_in_step(t, HOOK_CHOOSE_TAPS);
    kfac_steps_prepare(t);
    return prepare_part(t, 0, err);
}

static void record_step(struct trainer *t) {
    struct phase *phase = t->phase;
    const int64_t samples = t->program->key.mini_batch_size;
    for (int i = 0; i < score_count(t); i++)
        phase->sums[i] += t->scores[i] * (double)samples;
    phase->samples += samples;
    phase->position++;
    phase->steps++;

    const double now = seconds_now();
    t->step = (struct record){phase->mode, t->step.step, t->step.epoch, samples, t->scores, now - t->clock};
    t->clock = now;
    if (phase->mode == MODE_TRAINING) {
        t->step.step = phase->steps;
        t->step.epoch = phase->passes;
    }
    if (t->program->outputs.finite >= 0) {
        t->step.loss_scale = program_scalar(t->program, t->program->outputs.loss_scale);
        t->step.skipped = program_scalar(t->program, t->program->outputs.finite) == 0;
        phase->skipped += t->step.skipped;
    }
}

static sunder_status run_part(struct trainer *t, sunder_error *err) {
    const struct phase *phase = t->phase;
    const struct mini_batch batch = {phase->batch_size, phase->passes, phase->position};
    struct feeds feeds;
    trainer_defer(t, model_fetch(&t->model, t->program, phase->loader, batch, t->part.lo, phase->steps, &feeds, err),
                  err);
    if (trainer_settle(t, executable_run(t->program->executable, feeds.at, err), err) != SUNDER_OK)
        return error_context(err, "%s step %" PRId64, mode_name(phase->mode), phase->steps + 1);
    for (int i = 0; i < score_count(t); i++)
        t->scores[i] = (t->part.lo ? t->scores[i] : 0) + program_scalar(t->program, i);
    callbacks_fire_in_step(t, HOOK_PART_END);
    return SUNDER_OK;
}

/* A step is recorded only once all ranks have agreed that it is sound. A failure to write it down waits for the next
 * agreement, so a step needs only one for each of its parts. */
static sunder_status take_step(struct trainer *t, sunder_error *err) {
    const struct phase *phase = t->phase;
    sunder_status st = trainer_prepare_step(t, err);
    while (st == SUNDER_OK && (st = run_part(t, err)) == SUNDER_OK && t->part.hi < t->program->key.mini_batch_size)
        st = prepare_part(t, t->part.hi, err);
    if (st != SUNDER_OK)
        return st;

    record_step(t);
    if (t->folder && phase->mode == MODE_TRAINING)
        trainer_defer(t, run_folder_add_step(t->folder, &t->step, err), err);
    callbacks_fire_in_step(t, HOOK_STEP_END);
    progress_step(t);
    return kfac_steps_report(t, err);
}

/* Yields the time at which the steps begin. */
static sunder_status begin_pass(struct trainer *t, enum mode mode, double *began, sunder_error *err) {
    struct phase *phase = t->phase = &t->phases[mode];
    phase->position = phase->samples = phase->skipped = 0;
    memset(phase->sums, 0, score_count(t) * sizeof *phase->sums);
    const sunder_status st = callbacks_fire(t, HOOK_PASS_BEGIN, err);
    *began = t->clock = seconds_now();
    return st;
}

static sunder_status end_pass(struct trainer *t, double began, sunder_error *err) {
    struct phase *phase = t->phase;
    for (int i = 0; i < score_count(t); i++)
        phase->means[i] = phase->sums[i] / (double)phase->samples;
    phase->last_pass = (struct record){phase->mode,
                                       t->step.step,
                                       t->step.epoch,
                                       phase->samples,
                                       phase->means,
                                       t->clock - began,
                                       .skipped = phase->skipped};
    phase->passes++;
    const sunder_status st =
        trainer_settle(t, t->folder ? run_folder_add_pass(t->folder, &phase->last_pass, err) : SUNDER_OK, err);
    return st == SUNDER_OK ? callbacks_fire(t, HOOK_PASS_END, err) : st;
}

static sunder_status evaluate(struct trainer *t, enum mode mode, sunder_error *err) {
    double began;
    sunder_status st = begin_pass(t, mode, &began, err);
    while (st == SUNDER_OK && t->phase->position < t->phase->steps_per_pass)
        st = take_step(t, err);
    return st == SUNDER_OK ? end_pass(t, began, err) : st;
}

static bool paused(const struct trainer *t) {
    return t->phases[MODE_TRAINING].steps >= t->pause_at;
}

/* Whether the steps or the seconds are used up. Clocks differ, so rank 0's decides. */
static sunder_status check_limits(struct trainer *t, bool *reached, sunder_error *err) {
    *reached = t->phases[MODE_TRAINING].steps >= t->settings.max_batches;
    if (*reached || isinf(t->settings.max_seconds))
        return SUNDER_OK;
    *reached = t->clock - t->training_began >= t->settings.max_seconds;
    return comm_broadcast(t->comm, reached, sizeof *reached, 0, err);
}

/* An epoch that a limit cuts short still ends, and is validated. One that is paused does not. */
static sunder_status train_epoch(struct trainer *t, bool *limit_reached, sunder_error *err) {
    double began;
    sunder_status st = begin_pass(t, MODE_TRAINING, &began, err);
    while (st == SUNDER_OK && t->phase->position < t->phase->steps_per_pass && !*limit_reached) {
        st = take_step(t, err);
        if (st != SUNDER_OK || paused(t))
            return st;
        st = check_limits(t, limit_reached, err);
    }
    if (st == SUNDER_OK)
        st = end_pass(t, began, err);
    if (st == SUNDER_OK && t->phases[MODE_VALIDATION].loader)
        st = evaluate(t, MODE_VALIDATION, err);
    if (st == SUNDER_OK)
        progress_epoch(t);
    return st;
}

static sunder_status train(struct trainer *t, sunder_error *err) {
    bool limit_reached = !settings_ask_for_training(&t->settings);
    t->phase = &t->phases[MODE_TRAINING];
    sunder_status st = callbacks_fire(t, HOOK_TRAIN_BEGIN, err);
    t->training_began = seconds_now();
    while (st == SUNDER_OK && !limit_reached && !t->stopped_early && !paused(t) &&
           t->phases[MODE_TRAINING].passes < t->settings.max_epochs)
        st = train_epoch(t, &limit_reached, err);
    return st;
}

static sunder_status save(struct trainer *t, sunder_error *err) {
    const sunder_status st = trainer_settle(t, t->folder ? run_folder_flush(t->folder, err) : SUNDER_OK, err);
    if (st != SUNDER_OK)
        return st;
    return weights_file_write(&t->model, t->folder ? run_folder_weights_path(t->folder) : NULL, err);
}

static sunder_status finish(struct trainer *t, sunder_error *err) {
    t->phase = &t->phases[MODE_TRAINING];
    sunder_status st = callbacks_fire(t, HOOK_TRAIN_END, err);
    if (st != SUNDER_OK || !t->phases[MODE_TESTING].loader)
        return st;
    st = evaluate(t, MODE_TESTING, err);
    if (st == SUNDER_OK)
        progress_test(t);
    return st;
}

/* The weights are saved before the test pass, so that a check that fails there does not cost the training. */
static sunder_status run(struct trainer *t, sunder_error *err) {
    sunder_status st = callbacks_fire(t, HOOK_SETUP_END, err);
    if (st != SUNDER_OK || t->setup_only)
        return st;
    st = train(t, err);
    if (st == SUNDER_OK)
        st = save(t, err);
    if (st == SUNDER_OK && paused(t))
        console_tell(&t->console, "paused after step %" PRId64 "\n", t->pause_at);
    else if (st == SUNDER_OK)
        st = finish(t, err);
    if (st == SUNDER_OK)
        st = callbacks_fire(t, HOOK_RUN_END, err);
    if (st == SUNDER_OK && t->folder)
        console_tell(&t->console, "the run is in %s\n", run_folder_path(t->folder));
    return st == SUNDER_OK ? trainer_settle(t, st, err) : st;
}

sunder_status trainer_run(struct trainer *t, sunder_error *err) {
    if (t->has_run)
        return error_set(err, SUNDER_ERR_INPUT, "this trainer has run already");
    t->has_run = true;
    omp_set_num_threads(t->threads);
    const sunder_status st = run(t, err);
    if (st != SUNDER_OK && t->folder) /* the steps before a failure are worth having, but its error comes first */
        run_folder_flush(t->folder, &(sunder_error){0});
    console_show_status(&t->console, "");
    return st;
}
