/* Shifts along one axis: slice, and pad and concat, whose gradients are slices. */
#include <inttypes.h>

#include "graph/builder.h"

/* Along `axis` the result has `length` entries, and its entry i is the operand's entry i + offset. */
struct shift {
    int axis;
    int64_t offset, length;
};

static bool has_axis(struct graph *g, struct value x, int axis) {
    if (axis < 0 || axis >= graph_shape(g, x)->rank)
        graph_fail(g, SUNDER_ERR_SHAPE, "shape %s has no axis %d", shape_text(graph_shape(g, x)).s, axis);
    return !graph_failed(g);
}

static void describe_shift(struct graph *g, const struct node *n, struct description *d) {
    const struct shift *p = n->params;
    describe_like_operand(g, n, d);
    d->loop[p->axis].extent = p->length;
    d->reads[0][p->axis].offset = p->offset;
}

static void grad_shift(struct graph *g, const struct node *n, struct value dy, struct value *dx) {
    const struct shift *p = n->params;
    const struct shift back = {p->axis, -p->offset, graph_shape(g, n->in[0])->dim[p->axis]};
    dx[0] = graph_add(g, n->op == &op_slice ? &op_pad : &op_slice, 1, &dy, &back);
}

const struct op_def op_slice = {"slice", OP_VIEW, sizeof(struct shift), describe_shift, grad_shift};
const struct op_def op_pad = {"pad", OP_PASTE, sizeof(struct shift), describe_shift, grad_shift};

struct value graph_slice(struct graph *g, struct value x, int axis, int64_t begin, int64_t end) {
    if (!has_axis(g, x, axis))
        return NO_VALUE;
    const int64_t extent = graph_shape(g, x)->dim[axis];
    if (begin < 0 || begin >= end || end > extent)
        return graph_fail(g, SUNDER_ERR_SHAPE, "cannot slice [%" PRId64 ", %" PRId64 ") from an axis of %" PRId64,
                          begin, end, extent);
    return end - begin == extent ? x : graph_add(g, &op_slice, 1, &x, &(struct shift){axis, begin, end - begin});
}

struct value graph_pad(struct graph *g, struct value x, int axis, int64_t before, int64_t after) {
    if (!has_axis(g, x, axis))
        return NO_VALUE;
    if (min64(before, after) < 0 || max64(before, after) > SHAPE_MAX_ENTRIES)
        return graph_fail(g, SUNDER_ERR_SHAPE, "cannot pad by %" PRId64 " and %" PRId64, before, after);
    return graph_add(g, &op_pad, 1, &x, &(struct shift){axis, -before, before + graph_shape(g, x)->dim[axis] + after});
}

static void describe_concat(struct graph *g, const struct node *n, struct description *d) {
    const int axis = *(const int *)n->params;
    const struct shape *first = graph_shape(g, n->in[0]);
    if (!operands_agree(g, n))
        return;
    describe_result(d, graph_type(g, n->in[0]));
    d->loop[axis].extent = 0;
    for (int i = 0; i < n->n_in && d->loop[axis].extent <= SHAPE_MAX_ENTRIES; i++) {
        const struct shape *part = graph_shape(g, n->in[i]);
        struct shape expected = *first;
        expected.dim[axis] = part->dim[axis];
        if (!shape_equal(part, &expected)) {
            graph_fail(g, SUNDER_ERR_SHAPE, "cannot join shapes %s and %s", shape_text(first).s, shape_text(part).s);
            return;
        }
        for (int dim = 0; dim < part->rank; dim++)
            d->reads[i][dim] = along(dim);
        d->reads[i][axis].offset = -d->loop[axis].extent;
        d->loop[axis].extent += part->dim[axis];
    }
}

static void grad_concat(struct graph *g, const struct node *n, struct value dy, struct value *dx) {
    const int axis = *(const int *)n->params;
    for (int i = 0; i < n->n_in; i++) {
        const int64_t begin = -n->reads[i][axis].offset;
        dx[i] = graph_slice(g, dy, axis, begin, begin + graph_shape(g, n->in[i])->dim[axis]);
    }
}

const struct op_def op_concat = {"concat", OP_PASTE, sizeof(int), describe_concat, grad_concat};

struct value graph_concat(struct graph *g, int count, const struct value *parts, int axis) {
    if (count < 1)
        return graph_fail(g, SUNDER_ERR_SHAPE, "nothing to join");
    if (!has_axis(g, parts[0], axis))
        return NO_VALUE;
    return count == 1 ? parts[0] : graph_add(g, &op_concat, count, parts, &axis);
}

bool slice_continues(const struct node *a, const struct node *b) {
    if (a->op != &op_slice || b->op != &op_slice || a->in[0].id != b->in[0].id || a->layout != b->layout)
        return false;
    const struct shift *p = a->params, *q = b->params;
    return p->axis == q->axis && p->offset + p->length == q->offset;
}

struct value slice_join_gradients(struct graph *g, const struct node *first, int count, const struct value *dy) {
    const struct shift *p = first->params;
    const struct value joined = graph_concat(g, count, dy, p->axis);
    const int64_t missing = graph_shape(g, first->in[0])->dim[p->axis] - graph_shape(g, joined)->dim[p->axis];
    return missing ? graph_pad(g, joined, p->axis, p->offset, missing - p->offset) : joined;
}
