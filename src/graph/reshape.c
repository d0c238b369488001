/* The same entries in the same row-major order, under another shape. */
#include "graph/op.h"

/* A dim that both shapes have, after the same number of entries, can be split; boxes of the others are not boxes. */
static void describe(struct graph *g, const struct node *n, struct description *d) {
    const struct shape *from = graph_shape(g, n->in[0]), *to = n->params;
    if (!shape_valid(to) || shape_entries(to) != shape_entries(from)) {
        graph_fail(g, SUNDER_ERR_SHAPE, "cannot reshape %s to %s", shape_text(from).s, shape_text(to).s);
        return;
    }
    d->rank = d->n_loops = to->rank;
    for (int dim = 0; dim < to->rank; dim++)
        d->loop[dim] = (struct loop){.extent = to->dim[dim], .indivisible = true};
    int64_t before_i = 1, before_j = 1;
    for (int i = 0, j = 0; i < from->rank && j < to->rank;) {
        if (before_i == before_j && from->dim[i] == to->dim[j]) {
            d->reads[0][i] = along(j);
            d->loop[j].indivisible = false;
            before_i *= from->dim[i++];
            before_j *= to->dim[j++];
        } else if (before_i * from->dim[i] <= before_j * to->dim[j]) {
            before_i *= from->dim[i++];
        } else {
            before_j *= to->dim[j++];
        }
    }
}

static void grad(struct graph *g, const struct node *n, struct value dy, struct value *dx) {
    dx[0] = graph_reshape(g, dy, graph_shape(g, n->in[0]));
}

const struct op_def op_reshape = {"reshape", OP_VIEW, sizeof(struct shape), describe, grad};

struct value graph_reshape(struct graph *g, struct value x, const struct shape *shape) {
    return shape_equal(graph_shape(g, x), shape) ? x : graph_add(g, &op_reshape, 1, &x, shape);
}
