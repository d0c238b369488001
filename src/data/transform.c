#include "data/transform.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "format/fields.h"

struct transform {
    const struct transform_def *def;
    int channels;
    double scale, *mean, *deviation; /* the last two for each channel */
};

struct transform_def {
    const char *name;
    sunder_status (*configure)(struct transform *t, const void *message, const struct shape *shape, struct pool *pool,
                               sunder_error *err); /* may be NULL */
    void (*apply)(const struct transform *t, double *sample, int64_t entries);
};

static void shift_and_scale(double *x, int64_t count, double origin, double factor) {
    for (int64_t i = 0; i < count; i++)
        x[i] = (x[i] - origin) * factor;
}

static sunder_status configure_scale(struct transform *t, const void *message, const struct shape *shape,
                                     struct pool *pool, sunder_error *err) {
    (void)shape, (void)pool;
    t->scale = ((const LbannData__Transform__Scale *)message)->scale;
    return isfinite(t->scale) ? SUNDER_OK : error_set(err, SUNDER_ERR_INPUT, "'scale' must be finite");
}

static void scale(const struct transform *t, double *sample, int64_t entries) {
    shift_and_scale(sample, entries, 0, t->scale);
}

static sunder_status configure_normalize(struct transform *t, const void *message, const struct shape *shape,
                                         struct pool *pool, sunder_error *err) {
    const LbannData__Transform__Normalize *config = message;
    int deviations = 0;
    sunder_status st = fields_reals(pool, config->means, &t->mean, &t->channels, err);
    if (st != SUNDER_OK || (st = fields_reals(pool, config->stddevs, &t->deviation, &deviations, err)) != SUNDER_OK)
        return st;
    if (t->channels != shape->dim[0] || deviations != shape->dim[0])
        return error_set(err, SUNDER_ERR_INPUT, "there are %d means and %d stddevs, but samples of %s need %" PRId64,
                         t->channels, deviations, shape_text(shape).s, shape->dim[0]);
    for (int c = 0; c < t->channels; c++)
        if (t->deviation[c] == 0)
            return error_set(err, SUNDER_ERR_INPUT, "'stddevs' may not be 0");
    return SUNDER_OK;
}

static void normalize(const struct transform *t, double *sample, int64_t entries) {
    const int64_t plane = entries / t->channels;
    for (int c = 0; c < t->channels; c++)
        shift_and_scale(sample + c * plane, plane, t->mean[c], 1 / t->deviation[c]);
}

static void sample_normalize(const struct transform *t, double *sample, int64_t entries) {
    (void)t;
    double sum = 0, squares = 0;
    for (int64_t i = 0; i < entries; i++)
        sum += sample[i] - sample[0]; /* so that a constant sample has exactly its own mean */
    const double mean = sample[0] + sum / (double)entries;
    for (int64_t i = 0; i < entries; i++)
        squares += (sample[i] - mean) * (sample[i] - mean);
    shift_and_scale(sample, entries, mean, squares > 0 ? sqrt((double)entries / squares) : 0);
}

static const struct transform_def defs[] = {
    {"normalize", configure_normalize, normalize},
    {"sample_normalize", NULL, sample_normalize},
    {"scale", configure_scale, scale},
};

static sunder_status create(struct transform *t, const LbannData__Transform *config, const struct shape *shape,
                            struct pool *pool, sunder_error *err) {
    const struct choice kind = schema_choice(config);
    if (!kind.name)
        return error_set(err, SUNDER_ERR_INPUT, "this transform is empty");
    for (int i = 0; i < COUNT(defs); i++)
        if (strcmp(defs[i].name, kind.name) == 0)
            t->def = &defs[i];
    if (!t->def)
        return error_set(err, SUNDER_ERR_UNSUPPORTED, "the transform '%s' is not supported", kind.name);
    if (t->def->configure && t->def->configure(t, kind.message, shape, pool, err) != SUNDER_OK)
        return error_context(err, "transform '%s'", kind.name);
    return SUNDER_OK;
}

sunder_status transforms_create(const struct reader_setup *setup, const struct shape *shape, struct transforms *out,
                                sunder_error *err) {
    const int count = (int)setup->config->n_transforms;
    *out = (struct transforms){POOL_NEW(setup->pool, struct transform, count), count};
    if (!out->at)
        return error_memory(err);
    for (int i = 0; i < count; i++)
        if (create(&out->at[i], setup->config->transforms[i], shape, setup->pool, err) != SUNDER_OK)
            return error_context(err, "%s", experiment_place(setup->experiment, setup->config->transforms[i], NULL).s);
    return SUNDER_OK;
}

void transforms_apply(const struct transforms *transforms, double *sample, int64_t entries) {
    for (int i = 0; i < transforms->count; i++)
        transforms->at[i].def->apply(&transforms->at[i], sample, entries);
}
