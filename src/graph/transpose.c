/* The same entries with the axes in another order. */
#include <string.h>

#include "graph/op.h"

static void describe(struct graph *g, const struct node *n, struct description *d) {
    const struct transpose_params *p = n->params;
    const struct shape *x = graph_shape(g, n->in[0]);
    d->rank = d->n_loops = x->rank;
    for (int dim = 0; dim < x->rank; dim++) {
        const int from = p->axes[dim];
        if (from < 0 || from >= x->rank || !access_is_whole(d->reads[0][from])) {
            graph_fail(g, SUNDER_ERR_SHAPE, "the axes are not a permutation of those of shape %s", shape_text(x).s);
            return;
        }
        d->loop[dim].extent = x->dim[from];
        d->reads[0][from] = along(dim);
    }
}

static void grad(struct graph *g, const struct node *n, struct value dy, struct value *dx) {
    const struct transpose_params *p = n->params;
    int inverse[SHAPE_MAX_RANK] = {0};
    for (int dim = 0; dim < n->type.shape.rank; dim++)
        inverse[p->axes[dim]] = dim;
    dx[0] = graph_transpose(g, dy, inverse);
}

const struct op_def op_transpose = {"transpose", OP_VIEW, sizeof(struct transpose_params), describe, grad};

struct value graph_transpose(struct graph *g, struct value x, const int *axes) {
    struct transpose_params p = {0};
    memcpy(p.axes, axes, (size_t)graph_shape(g, x)->rank * sizeof *axes);
    return graph_add(g, &op_transpose, 1, &x, &p);
}
