/* y[group, i, j] = the sum over samples and positions of patch[i] * patch[j]. The loops are the result's, the samples
 * and the positions, so a split run gets partial sums as it does for a weight gradient. */
#include <inttypes.h>

#include "graph/sliding.h"

static void describe(struct graph *g, const struct node *n, struct description *d) {
    (void)g;
    const struct gram_params *p = n->params;
    const int64_t side = gram_side(p);
    describe_result(d, &(struct tensor_type){SHAPE(p->conv.conv.groups, side, side), d->dtype});
    for (int dim = 0; dim < p->conv.y.rank; dim++) {
        const int loop = d->n_loops;
        if (dim == 1)
            continue;
        d->loop[d->n_loops++] = (struct loop){.extent = p->conv.y.dim[dim], .combine = COMBINE_SUM};
        d->reads[0][dim] = dim == 0 ? along(loop) : sliding_forward(conv_sliding(&p->conv, dim), loop);
    }
}

const struct op_def op_gram = {"gram", OP_KERNEL, sizeof(struct gram_params), describe};

static struct conv_params pointwise(const struct shape *x, int64_t groups) {
    struct conv_params p = {{{1, 1, 1}, {0}, {1, 1, 1}, groups}, *x, *x, *x};
    for (int dim = SPATIAL_FIRST; dim < x->rank; dim++)
        p.w.dim[dim] = 1;
    return p;
}

struct value graph_gram(struct graph *g, struct value x, const struct gram *gram) {
    const struct shape *shape = graph_shape(g, x);
    const struct node *model = graph_node(g, gram->windows_of);
    if (!sliding_check_rank(g, shape))
        return NO_VALUE;
    const bool windowed = model->op == &op_conv || model->op == &op_conv_grad_input;
    struct gram_params p = {windowed ? *(const struct conv_params *)model->params : pointwise(shape, gram->groups),
                            gram->channels, gram->ones};
    if (windowed != value_exists(gram->windows_of) || !shape_equal(&p.conv.x, shape) || gram->groups < 1 ||
        gram->groups != p.conv.conv.groups || shape->dim[1] % gram->groups || p.channels.lo < 0 ||
        range_length(p.channels) < 1 || p.channels.hi > shape->dim[1] / gram->groups)
        return graph_fail(g, SUNDER_ERR_SHAPE,
                          "shape %s has no such patches of channels [%" PRId64 ", %" PRId64 ") in %" PRId64 " group(s)",
                          shape_text(shape).s, p.channels.lo, p.channels.hi, gram->groups);
    return graph_add(g, &op_gram, 1, &x, &p);
}
