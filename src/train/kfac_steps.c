#include "train/kfac_steps.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "train/trainer.h"

/* NULL until the state has been declared, and while a run only plans. */
static double *scalar_state(const struct trainer *t, const char *name) {
    return runtime_state_type(t->model.runtime, name) ? runtime_state_part(t->model.runtime, name).data : NULL;
}

void kfac_steps_prepare(struct trainer *t) {
    const struct kfac *kfac = &t->model.kfac;
    const struct phase *phase = t->phase;
    if (!kfac->enabled || phase->mode != MODE_TRAINING)
        return;
    const double *refreshes = scalar_state(t, KFAC_REFRESHES_STATE);
    t->model.kfac_work = kfac_schedule(kfac, phase->steps, phase->passes, refreshes && *refreshes > 0);
    if (!refreshes)
        return;
    for (enum kfac_damping which = 0; which < DAMPING_COUNT; which++)
        *scalar_state(t, kfac_damping_states[which]) = kfac_damping(kfac, which, phase->steps);
    *scalar_state(t, KFAC_INTERVAL_STATE) = (double)kfac_update_interval(kfac, phase->steps);
}

void kfac_steps_state_is_new(struct trainer *t, const char *name) {
    if (t->model.kfac.enabled && strstr(name, KFAC_MATRIX))
        *scalar_state(t, KFAC_REFRESHES_STATE) = 0;
}

static int64_t groups_of(const struct trainer *t, const struct kfac_matrix *matrix) {
    return runtime_state_type(t->model.runtime, matrix->factor)->shape.dim[1];
}

static void tell_of_raised_damping(struct trainer *t, const struct kfac_matrix *matrix) {
    const double *raised = executable_output(t->program->executable, matrix->raised_slot);
    double most = 0;
    for (int64_t group = 0; group < groups_of(t, matrix); group++)
        most = fmax(most, raised[group]);
    if (most == 0 || t->model.kfac_raised[matrix->weights])
        return;
    t->model.kfac_raised[matrix->weights] = true;
    console_tell(&t->console,
                 "notice: K-FAC: at step %" PRId64
                 " the factor '%s' could not be inverted, so its damping was raised by "
                 "%.2g; for these weights that will be done again as needed\n",
                 t->phase->steps, matrix->factor, most);
}

enum { PRINT_ENTRIES = 1 << 12 }; /* fetched at a time from the rank that holds them */

static sunder_status print_matrix(struct trainer *t, const char *name, sunder_error *err) {
    const struct kfac *kfac = &t->model.kfac;
    const struct tensor_type *type = runtime_state_type(t->model.runtime, name);
    const int64_t n = type->shape.dim[3], entries = shape_entries(&type->shape);
    double some[PRINT_ENTRIES], sum = 0, squares = 0, least = INFINITY, most = -INFINITY;
    if (kfac->print_matrix)
        console_log(&t->console, "K-FAC: %s =\n", name);
    for (int64_t first = 0; first < entries; first += COUNT(some)) {
        const struct range part = {first, min64(first + COUNT(some), entries)};
        if (runtime_state_read(t->model.runtime, name, part, some, err) != SUNDER_OK)
            return err->status;
        for (int64_t i = part.lo; i < part.hi; i++) {
            const double entry = dtype_load(type->dtype, some, i - first);
            sum += entry;
            squares += entry * entry;
            least = fmin(least, entry);
            most = fmax(most, entry);
            if (kfac->print_matrix)
                console_log(&t->console, "%g%c", entry, (i + 1) % n ? ' ' : '\n');
        }
    }
    const double mean = sum / (double)entries;
    if (kfac->print_matrix_summary)
        console_log(
            &t->console, "K-FAC: %s: %" PRId64 " x %" PRId64 " x %" PRId64 ", mean=%g, std=%g, min=%g, max=%g\n", name,
            type->shape.dim[1], n, n, mean, sqrt(fmax(0, squares / (double)entries - mean * mean)), least, most);
    return SUNDER_OK;
}

sunder_status kfac_steps_report(struct trainer *t, sunder_error *err) {
    const struct kfac *kfac = &t->model.kfac;
    const struct kfac_matrices *matrices = &t->program->outputs.kfac;
    const bool prints = kfac->print_matrix || kfac->print_matrix_summary;
    if (kfac->print_time && t->phase->mode == MODE_TRAINING)
        console_log(&t->console, "K-FAC: step %" PRId64 " took %g s, %s a refresh\n", t->phase->steps, t->step.seconds,
                    t->program->key.kfac.refresh ? "with" : "without");
    for (int i = 0; i < matrices->count; i++) {
        const struct kfac_matrix *m = &matrices->at[i];
        if (!t->step.skipped)
            tell_of_raised_damping(t, m);
        if (prints)
            console_log(&t->console, "K-FAC: step %" PRId64 ": rank %d inverts %s\n", t->phase->steps, m->owner,
                        m->factor);
        if (prints && (print_matrix(t, m->factor, err) != SUNDER_OK || print_matrix(t, m->inverse, err) != SUNDER_OK))
            return err->status;
    }
    return SUNDER_OK;
}
