/* Chooses the activations that are computed again for the backward pass, and not kept for it. It goes in rounds, from
 * the least work for a byte to the most, and within a round from the first task on. A drop stands if it lowers the peak
 * and lifts nothing above the goal. One that would make too long a chain to rebuild thus fails, and its task becomes
 * the checkpoint from which the next chain starts. */
#include <math.h>
#include <string.h>

#include "compile/repeats.h"

enum { MAX_TRIALS = 256 }; /* in a round; with more tasks than that, neighbours are dropped together */

/* The most work for each byte by which the peak falls, by round. */
static const double prices[] = {5, 20, 80, 320, INFINITY};

/* Unasked, only the first round runs, and only where it is all but free and clearly of use. */
static const double unasked_goal = 0.76, unasked_work = 0.0125, unasked_gain = 0.1, unasked_least_bytes = 1 << 29;

struct chooser {
    struct repeats repeats;
    struct footprint now, trial;
    double goal, most_work;
    int *candidates;
};

static double peak_bytes(const struct chooser *c) {
    return c->now.bytes[c->now.peak];
}

static bool trial_pays(const struct chooser *c, double price) {
    const double gain = peak_bytes(c) - c->trial.bytes[c->now.peak];
    bool pays = gain > 0 && c->trial.work - c->now.work <= price * gain && c->trial.work <= c->most_work;
    for (int time = 0; pays && time < c->repeats.t->list.count; time++)
        pays = c->trial.bytes[time] <= fmax(c->now.bytes[time], c->goal);
    return pays;
}

static void try_dropping(struct chooser *c, const int *tasks, int count, double price) {
    for (int i = 0; i < count; i++)
        c->repeats.step[tasks[i]].dropped = true;
    repeats_arrange(&c->repeats, &c->trial);
    if (trial_pays(c, price)) {
        const struct footprint old = c->now;
        c->now = c->trial;
        c->trial = old;
        return;
    }
    for (int i = 0; i < count; i++)
        c->repeats.step[tasks[i]].dropped = false;
}

static void run_round(struct chooser *c, double price) {
    const struct repeats *r = &c->repeats;
    const double least = peak_bytes(c) / (4.0 * r->turn); /* what is far below the mean is not worth a trial */
    int count = 0;
    for (int time = 0; time < r->turn; time++) {
        const struct step *s = &r->step[r->t->order[time]];
        if (s->repeatable && s->saved && !s->dropped && s->bytes >= least && s->work <= price * s->bytes)
            c->candidates[count++] = r->t->order[time];
    }
    const int together = (int)ceil_div(count, MAX_TRIALS);
    for (int i = 0; i < count && peak_bytes(c) > c->goal; i += together)
        try_dropping(c, c->candidates + i, (int)min64(together, count - i), price);
}

/* Returns whether the choice is to be used. */
static bool choose(struct chooser *c, double share) {
    repeats_arrange(&c->repeats, &c->now);
    const double whole = peak_bytes(c);
    const bool asked = share > 0;
    if (!asked && whole < unasked_least_bytes)
        return false;
    c->goal = (asked ? share : unasked_goal) * whole;
    c->most_work = asked ? INFINITY : (1 + unasked_work) * c->now.work;
    for (int round = 0; round < (asked ? COUNT(prices) : 1); round++)
        run_round(c, prices[round]);
    return peak_bytes(c) < (asked ? 1 : 1 - unasked_gain) * whole;
}

static bool adopt_choice(struct chooser *c, struct tasks *t) {
    repeats_arrange(&c->repeats, &c->now);
    int *order = mem_resize(t->order, (size_t)c->repeats.count, sizeof *order);
    if (!order)
        return false;
    t->order = memcpy(order, c->repeats.order, (size_t)c->repeats.count * sizeof *order);
    t->n_repeats = c->repeats.count - t->list.count;
    return true;
}

bool tasks_recompute(struct tasks *t) {
    struct chooser c = {0};
    bool done = repeats_init(&c.repeats, t);
    c.now.bytes = POOL_NEW(&c.repeats.pool, double, t->list.count + 1);
    c.trial.bytes = POOL_NEW(&c.repeats.pool, double, t->list.count + 1);
    c.candidates = POOL_NEW(&c.repeats.pool, int, t->list.count);
    done = done && c.now.bytes && c.trial.bytes && c.candidates;
    if (done && choose(&c, graph_memory_share(t->g)))
        done = adopt_choice(&c, t);
    repeats_free(&c.repeats);
    return done;
}
