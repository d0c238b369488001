#include "layers/rig.h"

#include <stdio.h>

#include "graph/ops.h"

static const char *const field_names[RIG_FIELDS] = {"a", "b", "c"};

sunder_status rig_create(struct rig *rig, const char *format, ...) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    assert_non_null(stream);
    va_list args;
    va_start(args, format);
    fputs("optimizer { sgd {} } model { ", stream);
    vfprintf(stream, format, args);
    va_end(args);
    struct network_field fields[RIG_FIELDS];
    for (int i = 0; i < RIG_FIELDS; i++) {
        fields[i] = (struct network_field){field_names[i], rig->dims[i]};
        if (rig->dims[i].rank)
            fprintf(stream, "\nlayer { name: '%s' input { data_field: '%s' } }", field_names[i], field_names[i]);
    }
    fputs("}", stream);
    assert_int_equal(fclose(stream), 0);

    assert_ok(experiment_create(&rig->experiment, &rig->err), &rig->err);
    assert_ok(experiment_merge_bytes(rig->experiment, "test", text, size, &rig->err), &rig->err);
    free(text);
    return network_create(rig->experiment, RIG_FIELDS, fields, &rig->notices, &rig->network, &rig->err);
}

static void end_graph(struct rig *rig) {
    executable_free(rig->executable);
    rig->executable = NULL;
    for (int i = 0; i < RIG_FIELDS; i++) {
        mem_free(rig->boxes[i]);
        rig->boxes[i] = NULL;
    }
    forward_free(&rig->forward);
    graph_free(rig->g);
}

void rig_free(struct rig *rig) {
    end_graph(rig);
    runtime_free(rig->runtime);
    comm_free(rig->comm);
    arrangement_free(&rig->arrangement);
    network_free(rig->network);
    experiment_free(rig->experiment);
    notices_free(&rig->notices);
}

const struct network_layer *rig_layer(const struct rig *rig, const char *name) {
    sunder_error err;
    int index = 0;
    assert_ok(network_find_layer(rig->network, name, &index, &err), &err);
    return &rig->network->layers[index];
}

int rig_weights(const struct rig *rig, const char *name) {
    sunder_error err;
    int index = 0;
    assert_ok(network_find_weights(rig->network, name, &index, &err), &err);
    return index;
}

bool rig_noticed(const struct rig *rig, const char *text) {
    for (int i = 0; i < rig->notices.lines.count; i++)
        if (strstr(rig->notices.lines.at[i], text))
            return true;
    return false;
}

static void start_runtime(struct rig *rig) {
    static const struct arrangement_request plain = {1, .precision = DTYPE_F64};
    sunder_error *err = &rig->err;
    assert_ok(
        arrangement_create(rig->network, rig->request ? rig->request : &plain, &rig->notices, &rig->arrangement, err),
        err);
    if (!rig->world)
        assert_ok(comm_create_world(&rig->comm, err), err);
    assert_ok(runtime_create(rig->world ? rig->world : rig->comm, "ref", &rig->runtime, err), err);
    for (int i = 0; i < rig->network->n_weights; i++) {
        const char *name = rig->network->weights[i].name;
        const struct weights_storage *storage = &rig->arrangement.storage[i];
        const struct range all = {0, shape_entries(&storage->type.shape)};
        double *values = NEW(double, all.hi);
        assert_ok(network_initial_values(rig->network, i, rig->options.seed, storage->type.dtype, all, values, err),
                  err);
        assert_ok(runtime_state_declare(rig->runtime, name, &storage->type, &storage->layout, err), err);
        runtime_state_write(rig->runtime, name, all, values);
        mem_free(values);
    }
}

void rig_forward(struct rig *rig) {
    if (!rig->runtime)
        start_runtime(rig);
    end_graph(rig);
    rig->g = graph_create();
    rig->options.mini_batch_size = max64(rig->options.mini_batch_size, 1);
    if (rig->ranks)
        rig->arrangement.ranks = rig->ranks;
    rig->options.arrangement = &rig->arrangement;
    rig->options.step = graph_scalar(rig->g, rig->step);
    rig->options.part_first = graph_scalar(rig->g, rig->part_first);
    assert_ok(network_forward(rig->network, rig->g, &rig->options, &rig->forward, &rig->err), &rig->err);
}

struct value rig_output(const struct rig *rig, const char *layer) {
    return rig->forward.outputs[rig_layer(rig, layer)->first_output];
}

static void cut_box(struct rig *rig, int field) {
    struct box box;
    if (!rig->data[field] || !executable_feed_box(rig->executable, field, &box))
        return;
    if (!rig->boxes[field])
        rig->boxes[field] = NEW(double, box_entries(&box));
    int64_t at[SHAPE_MAX_RANK], next = 0;
    FOR_EACH_INDEX (at, &box) {
        int64_t index = rig->part_first + at[0];
        for (int d = 1; d < box.rank; d++)
            index = index * rig->dims[field].dim[d - 1] + at[d];
        dtype_store(arrangement_feed_dtype(&rig->arrangement), rig->boxes[field], next++, rig->data[field][index]);
    }
}

const double *rig_run(struct rig *rig, struct value v) {
    if (!rig->executable) {
        const struct layout layout = layout_data_parallel(rig->world ? comm_size(rig->world) : 1);
        graph_set_layout(rig->g, graph_layout(rig->g, v));
        graph_output(rig->g, graph_cast(rig->g, v, DTYPE_F64));
        assert_ok(runtime_compile(rig->runtime, rig->g, &layout, &rig->executable, &rig->err), &rig->err);
    }
    for (int i = 0; i < RIG_FIELDS; i++)
        cut_box(rig, i);
    const void *feeds[RIG_FIELDS] = {rig->boxes[0], rig->boxes[1], rig->boxes[2]};
    assert_ok(executable_run(rig->executable, feeds, &rig->err), &rig->err);
    return executable_output(rig->executable, 0);
}

void assert_values(const char *what, const double *got, const double *expected, int64_t count, double tolerance) {
    for (int64_t i = 0; i < count; i++) {
        const bool same = got[i] == expected[i] || (isnan(got[i]) && isnan(expected[i]));
        if (!same && !(isfinite(expected[i]) && fabs(got[i] - expected[i]) <= tolerance * fmax(1, fabs(expected[i]))))
            FAIL("%s: entry %d is %.15g, not %.15g", what, (int)i, got[i], expected[i]);
    }
}

/* ---- Gradients ---- */

struct value rig_weighted_total(struct rig *rig, const char *layer) {
    rig_forward(rig);
    const struct value y = rig_output(rig, layer);
    const struct value r = graph_random(rig->g, graph_type(rig->g, y), RANDOM_NORMAL, 1, rig->options.step);
    return graph_sum(rig->g, MAP(rig->g, "r * y", r, y), AXES_FROM(0));
}

/* An input field, or else weights. */
struct variable {
    const char *name;
    int field, weights;
    int64_t entries;
};

static double total_at(struct rig *rig, struct value total, const struct variable *v, const double *x) {
    if (v->field >= 0)
        rig->data[v->field] = x;
    else
        runtime_state_write(rig->runtime, v->name, (struct range){0, v->entries}, x);
    return rig_run(rig, total)[0];
}

static void check_variable(struct rig *rig, const char *layer, const struct variable *v) {
    const size_t bytes = (size_t)v->entries * sizeof(double);
    double *start = NEW(double, 4 * v->entries), *x = start + v->entries;
    double *analytic = x + v->entries, *numeric = analytic + v->entries;

    struct value total = rig_weighted_total(rig, layer), gradient;
    const struct value wrt = v->field >= 0 ? rig_output(rig, v->name) : rig->forward.weights[v->weights];
    graph_gradients(rig->g, total, 1, &wrt, &gradient);
    if (value_exists(gradient))
        memcpy(analytic, rig_run(rig, gradient), bytes);

    const double *original = v->field >= 0 ? rig->data[v->field] : start, h = 1e-6;
    if (v->field < 0)
        assert_ok(runtime_state_read(rig->runtime, v->name, (struct range){0, v->entries}, start, &rig->err),
                  &rig->err);
    memcpy(x, original, bytes);
    total = rig_weighted_total(rig, layer);
    for (int64_t i = 0; i < v->entries; i++) {
        x[i] = original[i] + h;
        const double above = total_at(rig, total, v, x);
        x[i] = original[i] - h;
        numeric[i] = (above - total_at(rig, total, v, x)) / (2 * h);
        x[i] = original[i];
    }
    total_at(rig, total, v, original);

    char what[128];
    snprintf(what, sizeof what, "the gradient of %s in %s", rig_layer(rig, layer)->type, v->name);
    assert_values(what, analytic, numeric, v->entries, 1e-6);
    mem_free(start);
}

void rig_check_gradients(struct rig *rig, const char *layer) {
    const int64_t samples = max64(rig->options.mini_batch_size, 1);
    for (int i = 0; i < RIG_FIELDS; i++)
        if (rig->dims[i].rank)
            check_variable(rig, layer,
                           &(struct variable){field_names[i], i, -1, samples * shape_entries(&rig->dims[i])});
    for (int i = 0; i < rig->network->n_weights; i++) {
        const struct network_weights *w = &rig->network->weights[i];
        if (w->optimizer)
            check_variable(rig, layer, &(struct variable){w->name, -1, i, shape_entries(&w->shape)});
    }
}
