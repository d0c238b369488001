#include "graph/op.h"

#include <math.h>

double combiner_identity(enum combiner combiner) {
    return combiner == COMBINE_MAX ? -INFINITY : combiner == COMBINE_MIN ? INFINITY : 0;
}

struct range access_range(struct access a, struct range loop, int64_t extent) {
    const struct range all = {0, extent};
    if (access_is_whole(a))
        return all;
    if (range_length(loop) == 0)
        return (struct range){0, 0};
    const int64_t first = loop.lo * a.stride + a.offset, last = (loop.hi - 1) * a.stride + a.offset + a.reach - 1;
    return range_intersect(all, (struct range){ceil_div(first, a.divisor), floor_div(last, a.divisor) + 1});
}

void describe_result(struct description *d, const struct tensor_type *type) {
    d->dtype = type->dtype;
    d->rank = d->n_loops = type->shape.rank;
    for (int dim = 0; dim < d->rank; dim++)
        d->loop[dim] = (struct loop){.extent = type->shape.dim[dim], .role = type->role[dim]};
}

void describe_like_operand(struct graph *g, const struct node *n, struct description *d) {
    describe_result(d, graph_type(g, n->in[0]));
    for (int dim = 0; dim < d->rank; dim++)
        d->reads[0][dim] = along(dim);
}

bool operands_agree(struct graph *g, const struct node *n) {
    const enum dtype first = graph_type(g, n->in[0])->dtype;
    for (int i = 1; i < n->n_in; i++)
        if (graph_type(g, n->in[i])->dtype != first)
            graph_fail(g, SUNDER_ERR_SHAPE, "%s of %s and %s operands", n->op->name, dtype_name(first),
                       dtype_name(graph_type(g, n->in[i])->dtype));
    return !graph_failed(g);
}
