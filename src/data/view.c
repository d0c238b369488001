#include "data/view.h"

#include <inttypes.h>

#include "base/random.h"

static sunder_status configure_axes(struct view *view, const struct shape *sample, const struct reader_setup *setup,
                                    sunder_error *err) {
    const LbannData__Reader *config = setup->config;
    const int crops = (int)config->n_volume_crop, flips = (int)config->n_volume_flip;
    view->axes = crops ? crops : flips;
    if (flips && flips != view->axes)
        return reader_error(setup, "volume_flip", err, "'volume_flip' has %d entries, but 'volume_crop' has %d", flips,
                            crops);
    if (view->axes > sample->rank)
        return reader_error(setup, crops ? "volume_crop" : "volume_flip", err,
                            "there are entries for %d axes, but a sample has shape %s", view->axes,
                            shape_text(sample).s);
    for (int a = 0; a < view->axes; a++) {
        struct view_axis *axis = &view->axis[a];
        axis->stored = sample->dim[sample->rank - view->axes + a];
        axis->shown = crops ? config->volume_crop[a] : axis->stored;
        axis->flip_chance = flips ? config->volume_flip[a] : 0;
        if (axis->shown < 1 || axis->shown > axis->stored)
            return reader_error(setup, "volume_crop", err,
                                "'volume_crop' has %" PRId64 " where a sample of %s allows 1 to %" PRId64, axis->shown,
                                shape_text(sample).s, axis->stored);
        if (!(axis->flip_chance >= 0 && axis->flip_chance <= 1))
            return reader_error(setup, "volume_flip", err, "'volume_flip' lists chances, each from 0 to 1");
    }
    return SUNDER_OK;
}

/* A field that ends in the sample's axes is a volume, and a mere vector is left alone. Anything else, such as a
 * flattened volume, would fall out of step with the sample. */
static sunder_status classify(struct view *view, const struct reader *reader, enum data_field field,
                              const struct reader_setup *setup, sunder_error *err) {
    const struct shape *shape = &reader->shape[field];
    struct shape volume = {view->axes};
    bool fits = shape->rank >= view->axes;
    for (int a = 0; a < view->axes; a++) {
        volume.dim[a] = view->axis[a].stored;
        fits = fits && shape->dim[shape->rank - view->axes + a] == volume.dim[a];
    }
    view->is_volume[field] = fits;
    if (fits || (shape->rank == 1 && shape->dim[0] % shape_entries(&volume) != 0))
        return SUNDER_OK;
    const char *advice = field == DATA_LABELS ? "; read them as 'label_reconstruction'" : "; set 'keep_response_shape'";
    return reader_error(setup, setup->config->n_volume_crop ? "volume_crop" : "volume_flip", err,
                        "the field '%s' has shape %s, so it cannot be cropped or flipped with volumes of %s%s",
                        data_field_name(field), shape_text(shape).s, shape_text(&volume).s,
                        shape->rank == 1 && !reader_keeps_shape(setup, field) ? advice : "");
}

sunder_status view_create(const struct reader *reader, const struct reader_setup *setup, struct view *out,
                          sunder_error *err) {
    *out = (struct view){.key = setup->key};
    sunder_status st = configure_axes(out, &reader->shape[DATA_SAMPLES], setup, err);
    for (enum data_field field = 0; st == SUNDER_OK && out->axes && field < DATA_FIELDS; field++)
        if (setup->wanted[field] && !(field == DATA_LABELS && reader->one_hot))
            st = classify(out, reader, field, setup, err);
    return st;
}

struct shape view_shape(const struct view *view, const struct reader *reader, enum data_field field) {
    struct shape shape = reader->shape[field];
    for (int a = 0; view->is_volume[field] && a < view->axes; a++)
        shape.dim[shape.rank - view->axes + a] = view->axis[a].shown;
    return shape;
}

#define SWAP_RUNS(type)                                                                                                \
    for (int64_t i = 0; i < inner; i++) {                                                                              \
        const type held = ((type *)data)[low + i];                                                                     \
        ((type *)data)[low + i] = ((type *)data)[high + i];                                                            \
        ((type *)data)[high + i] = held;                                                                               \
    }

/* Reverses one axis of a dense tensor, in place. */
static void reverse(const struct shape *shape, int axis, enum dtype dtype, void *data) {
    int64_t inner = 1;
    for (int d = axis + 1; d < shape->rank; d++)
        inner *= shape->dim[d];
    const int64_t block = shape->dim[axis] * inner, entries = shape_entries(shape);
    for (int64_t first = 0; first < entries; first += block)
        for (int64_t low = first, high = first + block - inner; low < high; low += inner, high -= inner)
            if (dtype == DTYPE_F64)
                SWAP_RUNS(double)
            else
                SWAP_RUNS(float)
}

/* On each axis, shown[i] = stored[origin + i], or stored[origin + extent shown - 1 - i] if it is flipped. */
sunder_status view_read(const struct view *view, const struct reader *reader, const struct reader_request *request,
                        sunder_error *err) {
    if (!view->is_volume[request->field])
        return reader->def->read(reader, request, err);
    const uint64_t key = random_bits(view->key, (uint64_t)request->epoch, (uint64_t)request->sample);
    const int first = request->box.rank - view->axes;
    struct reader_request stored = *request;
    bool flipped[SHAPE_MAX_RANK] = {0};
    for (int a = 0; a < view->axes; a++) {
        const struct view_axis *axis = &view->axis[a];
        const uint64_t slack = (uint64_t)(axis->stored - axis->shown);
        const int64_t origin = (int64_t)(view->random ? random_bits(key, a, 0) % (slack + 1) : slack / 2);
        flipped[a] = view->random && (double)(random_bits(key, a, 1) >> 11) * 0x1p-53 < axis->flip_chance;
        struct range *range = &stored.box.range[first + a];
        const int64_t lo = origin + (flipped[a] ? axis->shown - range->hi : range->lo);
        *range = (struct range){lo, lo + range_length(*range)};
    }
    const sunder_status st = reader->def->read(reader, &stored, err);
    const struct shape shape = box_shape(&request->box);
    for (int a = 0; st == SUNDER_OK && a < view->axes; a++)
        if (flipped[a])
            reverse(&shape, first + a, request->dtype, request->out);
    return st;
}
