/* Schedules of the learning rate. As in LBANN they share one global rate, in single precision, and at the end of every
 * epoch each writes it to all of its optimizers. */
#include <inttypes.h>
#include <math.h>

#include "format/fields.h"
#include "train/trainer.h"

/* The first schedule keeps these for all. The leader is its first optimizer: if that one's rate is not what a schedule
 * left it at, the run is new or was resumed with another rate, and the global rate starts from there. */
enum { GLOBAL_RATE, LEADER_RATE, KEPT };

struct schedule {
    int count;
    const char **rates; /* the states of its optimizers */
};

static sunder_status add_rate(struct trainer *t, struct schedule *schedule, int weights, sunder_error *err) {
    if (!t->model.optimizers[weights].def)
        return SUNDER_OK;
    const char *name = pool_format(&t->pool, OPTIMIZER_RATE_STATE, t->model.network->weights[weights].name);
    schedule->rates[schedule->count++] = name;
    return name ? SUNDER_OK : error_memory(err);
}

/* An empty list selects all weights. */
static sunder_status select_weights(struct trainer *t, struct callback *self, const char *list, sunder_error *err) {
    struct schedule *schedule = self->state;
    const char **names;
    int count;
    self->modes = 1U << MODE_TRAINING;
    if (fields_words(&t->pool, list, &names, &count, err) != SUNDER_OK ||
        callback_keep(t, self, KEPT, err) != SUNDER_OK)
        return err->status;
    const int most = count ? count : t->model.network->n_weights;
    schedule->rates = POOL_NEW(&t->pool, const char *, most);
    sunder_status st = schedule->rates ? SUNDER_OK : error_memory(err);
    for (int i = 0, weights = 0; i < most && st == SUNDER_OK; weights = ++i) {
        if (count && network_find_weights(t->model.network, names[i], &weights, err) != SUNDER_OK)
            return callback_blame(t, self, "weights", err);
        st = add_rate(t, schedule, weights, err);
    }
    if (st == SUNDER_OK && schedule->count == 0)
        return callback_refuse(t, self, "weights", err, "none of its weights has an optimizer");
    return st;
}

static double *rate_of(const struct trainer *t, const struct callback *callback, int index) {
    return runtime_state_part(t->model.runtime, ((const struct schedule *)callback->state)->rates[index]).data;
}

static struct callback *first_schedule(const struct trainer *t) {
    struct callback *callback = t->callbacks.at;
    while (callback->def != &callback_drop_fixed_learning_rate)
        callback++;
    return callback;
}

static double global_rate(const struct trainer *t) {
    const struct callback *first = first_schedule(t);
    const double leader = *rate_of(t, first, 0);
    return leader == first->kept[LEADER_RATE] ? first->kept[GLOBAL_RATE] : (float)leader;
}

static void set_global_rate(struct trainer *t, const struct callback *self, double rate) {
    struct callback *first = first_schedule(t);
    rate = (float)rate;
    if (rate != global_rate(t))
        console_log(&t->console, "Model 0: changing global learning rate to %g at epoch %" PRId64 "\n", rate,
                    t->phase->passes);
    for (int i = 0; i < ((const struct schedule *)self->state)->count; i++)
        *rate_of(t, self, i) = rate;
    first->kept[GLOBAL_RATE] = rate;
    first->kept[LEADER_RATE] = *rate_of(t, first, 0);
}

/* ---- drop_fixed_learning_rate ---- */

static sunder_status create_drop_fixed(struct trainer *t, struct callback *self, sunder_error *err) {
    const LbannData__Callback__CallbackDropFixedLearningRate *p = self->message;
    if (!isfinite(p->amt) || p->amt < 0)
        return callback_refuse(t, self, "amt", err, "amt is %g, but must be finite and at least 0", p->amt);
    return select_weights(t, self, p->weights, err);
}

static sunder_status drop_fixed(struct trainer *t, struct callback *self, sunder_error *err) {
    (void)err;
    const LbannData__Callback__CallbackDropFixedLearningRate *p = self->message;
    bool listed = false;
    for (size_t i = 0; i < p->n_drop_epoch; i++)
        listed |= p->drop_epoch[i] == t->phase->passes;
    set_global_rate(t, self, global_rate(t) * (listed ? p->amt : 1));
    return SUNDER_OK;
}

const struct callback_def callback_drop_fixed_learning_rate = {
    .name = "drop_fixed_learning_rate",
    .read = "weights drop_epoch amt",
    .harmless = "",
    .state_size = sizeof(struct schedule),
    .create = create_drop_fixed,
    .on = {[HOOK_PASS_END] = drop_fixed},
};
