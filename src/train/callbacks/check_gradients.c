/* check_gradients: on one mini-batch, compares the gradient of every trained entry with a finite difference. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "train/trainer.h"

struct check {
    struct trainer *t;
    const LbannData__Callback__CallbackCheckGradients *message;
    const struct model_program *probe;
    struct feeds feeds; /* every pass draws the random numbers of one step */
    void **gradients;   /* of each weights object; NULL where it is zero */
    double h, tolerance;

    int64_t entries, failures;
    double largest_error;
    sunder_error first_failure;
    struct pool pool;
};

static sunder_status create(struct trainer *t, struct callback *self, sunder_error *err) {
    const LbannData__Callback__CallbackCheckGradients *message = self->message;
    if (!isfinite(message->step_size))
        return callback_refuse(t, self, "step_size", err, "step_size must be finite");
    return callback_read_modes(t, self, message->execution_modes, err);
}

/* Readies a program and its feeds for the first mini-batch, or micro-batch, of the mode's next pass. */
static sunder_status prepare(struct check *c, enum program_kind kind, const struct model_program **out,
                             sunder_error *err) {
    struct trainer *t = c->t;
    const struct phase *phase = t->phase;
    const struct mini_batch batch = {min64(phase->batch_size, t->model.micro_batch_size), phase->passes, 0};
    const struct program_key key = {kind, phase->mode == MODE_TRAINING, batch.size};
    const sunder_status st = model_program(&t->model, key, out, err);
    if (st != SUNDER_OK)
        return st;
    return trainer_settle(t, model_fetch(&t->model, *out, phase->loader, batch, 0, phase->steps, &c->feeds, err), err);
}

static enum dtype weights_dtype(const struct model *model, int index) {
    return model->arrangement.storage[index].type.dtype;
}

static sunder_status keep_gradients(struct check *c, const struct model_program *program, sunder_error *err) {
    const struct model *model = &c->t->model;
    c->gradients = POOL_NEW(&c->pool, void *, model->network->n_weights);
    if (!c->gradients)
        return error_memory(err);
    for (int i = 0; i < model->network->n_weights; i++) {
        if (program->outputs.gradients[i] < 0)
            continue;
        const int64_t bytes = shape_entries(&model->network->weights[i].shape) * dtype_size(weights_dtype(model, i));
        c->gradients[i] =
            pool_copy(&c->pool, executable_output(program->executable, program->outputs.gradients[i]), (size_t)bytes);
        if (!c->gradients[i])
            return error_memory(err);
    }
    return SUNDER_OK;
}

/* The difference below errs by e f / h from rounding, and by h^4 / 18 from truncation if the fifth derivative is 1.
 * In 16 bits the step that a small f would give is lost in the rounding of the weights. */
static void choose_step(struct check *c, double objective, double epsilon) {
    const double e = pow(epsilon, 0.9);
    const double f = objective > 0 && epsilon <= FLT_EPSILON ? objective : fmax(fabs(objective), 1);
    c->h = fmax(c->message->step_size > 0 ? c->message->step_size : f * sqrt(e), DBL_EPSILON);
    c->tolerance = pow(e * f / c->h + pow(c->h, 4) / 18, 0.9);
}

static sunder_status differentiate(struct check *c, sunder_error *err) {
    const struct model_program *program = NULL;
    sunder_status st = prepare(c, PROGRAM_GRADIENTS, &program, err);
    if (st != SUNDER_OK)
        return st;
    st = executable_run(program->executable, c->feeds.at, err);
    if (st == SUNDER_OK) {
        choose_step(c, program_scalar(program, SCORE_OBJECTIVE), program->outputs.epsilon);
        st = keep_gradients(c, program, err);
    }
    return trainer_settle(c->t, st, err);
}

/* (8 (f(w + h) - f(w - h)) - (f(w + 2h) - f(w - 2h))) / 12h. The entry gets its own bits back. */
static double finite_difference(struct check *c, const char *name, enum dtype dtype, int64_t entry) {
    static const double offset[] = {1, -1, 2, -2};
    const struct model *model = &c->t->model;
    const struct range range = {entry, entry + 1};
    union {
        float fp32;
        double fp64;
    } original, moved;
    double f[COUNT(offset)];
    sunder_error err;
    trainer_defer(c->t, runtime_state_read(model->runtime, name, range, &original, &err), &err);
    for (int i = 0; i < COUNT(offset); i++) {
        dtype_store(dtype, &moved, 0, dtype_load(dtype, &original, 0) + offset[i] * c->h);
        runtime_state_write(model->runtime, name, range, &moved);
        trainer_defer(c->t, executable_run(c->probe->executable, c->feeds.at, &err), &err);
        f[i] = program_scalar(c->probe, SCORE_OBJECTIVE);
    }
    runtime_state_write(model->runtime, name, range, &original);
    return (8 * (f[0] - f[1]) - (f[2] - f[3])) / (12 * c->h);
}

#define ENTRY_FORMAT "weights '%s', entry %" PRId64 ": analytical %g, numerical %g, error %g"

static void check_entry(struct check *c, int index, int64_t entry) {
    const struct model *model = &c->t->model;
    const char *name = model->network->weights[index].name;
    const enum dtype dtype = weights_dtype(model, index);
    const double analytical = c->gradients[index] ? dtype_load(dtype, c->gradients[index], entry) : 0;
    const double numerical = finite_difference(c, name, dtype, entry), error = fabs(analytical - numerical);
    const bool failed = !isfinite(error) || error > c->tolerance;
    c->entries++;
    if (error > c->largest_error || isnan(error))
        c->largest_error = error;
    if (failed && c->failures++ == 0)
        error_write(&c->first_failure, SUNDER_ERR_CHECK, ENTRY_FORMAT " (at most %g is allowed)", name, entry,
                    analytical, numerical, error, c->tolerance);
    if (failed || c->message->verbose)
        console_log(&c->t->console, "  %s" ENTRY_FORMAT "\n", failed ? "GRADIENT ERROR: " : "", name, entry, analytical,
                    numerical, error);
}

/* There may be many thousands of passes, so the ranks settle once a weights object, not once a pass. */
static sunder_status check_all(struct check *c, sunder_error *err) {
    const struct model *model = &c->t->model;
    sunder_status st = SUNDER_OK;
    for (int i = 0; i < model->network->n_weights && st == SUNDER_OK; i++) {
        const int64_t entries = model->optimizers[i].def ? shape_entries(&model->network->weights[i].shape) : 0;
        for (int64_t entry = 0; entry < entries && c->t->fault.status != SUNDER_ERR_COMM; entry++)
            check_entry(c, i, entry);
        st = trainer_settle(c->t, SUNDER_OK, err);
    }
    return st;
}

static sunder_status run_check(struct trainer *t, struct callback *self, sunder_error *err) {
    if (!t->phase->loader)
        return SUNDER_OK;
    struct check c = {.t = t, .message = self->message};
    sunder_status st = differentiate(&c, err);
    if (st == SUNDER_OK)
        st = prepare(&c, PROGRAM_PROBE, &c.probe, err);
    if (st == SUNDER_OK)
        st = check_all(&c, err);
    pool_free(&c.pool);
    if (st != SUNDER_OK)
        return st;
    console_log(&t->console, "Gradient check: %" PRId64 " entries, largest error %g\n", c.entries, c.largest_error);
    if (c.failures == 0 || !c.message->error_on_failure)
        return SUNDER_OK;
    *err = c.first_failure;
    error_context(err, "%" PRId64 " of %" PRId64 " entries fail in %s; the first", c.failures, c.entries,
                  mode_name(t->phase->mode));
    return callback_blame(t, self, NULL, err);
}

static sunder_status after_evaluation(struct trainer *t, struct callback *self, sunder_error *err) {
    return t->phase->mode == MODE_TRAINING ? SUNDER_OK : run_check(t, self, err);
}

const struct callback_def callback_check_gradients = {
    .name = "check_gradients",
    .read = "step_size verbose error_on_failure execution_modes",
    .harmless = "",
    .create = create,
    .on = {[HOOK_PASS_END] = after_evaluation, [HOOK_TRAIN_END] = run_check},
};
