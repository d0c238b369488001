/* y = the sum, maximum or minimum of x over some axes. */
#include "graph/op.h"

static void describe(struct graph *g, const struct node *n, struct description *d) {
    const struct reduce_params *p = n->params;
    describe_like_operand(g, n, d);
    d->dtype = p->power ? DTYPE_F64 : d->dtype;
    for (int dim = 0; dim < d->rank; dim++)
        if (p->axes & AXIS(dim))
            d->loop[dim].combine = p->combiner;
}

static void grad(struct graph *g, const struct node *n, struct value dy, struct value *dx) {
    const struct reduce_params *p = n->params;
    const struct value x = n->in[0], y = n->self;
    if (p->combiner == COMBINE_SUM) {
        dx[0] = graph_expand(g, dy, graph_type(g, x));
        return;
    }
    const struct value won = MAP(g, "x == y", x, y), ties = graph_sum(g, won, p->axes);
    dx[0] = MAP(g, "select(won, dy / ties, 0)", won, dy, ties);
}

const struct op_def op_reduce = {"reduce", OP_FUSIBLE, sizeof(struct reduce_params), describe, grad};

struct value graph_reduce(struct graph *g, struct value x, enum combiner combiner, unsigned axes) {
    axes &= ~AXES_FROM(graph_shape(g, x)->rank);
    return axes ? graph_add(g, &op_reduce, 1, &x, &(struct reduce_params){combiner, axes}) : x;
}

struct value graph_sum(struct graph *g, struct value x, unsigned axes) {
    return graph_reduce(g, x, COMBINE_SUM, axes);
}

struct value graph_power_sum(struct graph *g, struct value x, int power, unsigned axes) {
    return graph_stop_gradient(g, graph_add(g, &op_reduce, 1, &x, &(struct reduce_params){COMBINE_SUM, axes, power}));
}

struct value graph_mean(struct graph *g, struct value x, unsigned axes) {
    const struct value sum = graph_sum(g, x, axes);
    const int64_t terms = shape_entries(graph_shape(g, x)) / shape_entries(graph_shape(g, sum));
    const struct value count = graph_scalar(g, (double)terms);
    return MAP(g, "sum / count", sum, count);
}

struct value graph_count_not_finite(struct graph *g, int count, const struct value *values) {
    struct value total = graph_scalar(g, 0);
    for (int i = 0; i < count; i++) {
        const struct value x = values[i];
        if (!value_exists(x))
            continue;
        graph_set_layout(g, graph_layout(g, x));
        const struct value sum = graph_sum(g, MAP(g, "1 - isfinite(x)", x), AXES_FROM(0));
        const struct value found = graph_cast(g, graph_reshape(g, sum, &(struct shape){0}), DTYPE_F64);
        total = MAP(g, "total + found", total, found);
    }
    return total;
}
