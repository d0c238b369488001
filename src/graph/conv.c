/* y[n,f,o] = sum over c,k of x[n,c,o*stride + k*dilation - pad] * w[f,c,k], and its two gradients. With groups, c runs
 * over the channels of f's group. A deconvolution is the input gradient, so each of the three has a gradient. */
#include <inttypes.h>

#include "graph/sliding.h"

static int add_loop(struct description *d, int64_t extent, enum combiner combine) {
    d->loop[d->n_loops] = (struct loop){.extent = extent, .combine = combine};
    return d->n_loops++;
}

static void start(struct description *d, const struct shape *result) {
    describe_result(d, &(struct tensor_type){.shape = *result, .dtype = d->dtype});
}

/* Ties the channel and filter dims of x, w and y (any may be the result, NULL) to loops. Groups are not split. */
static void tie_channels(const struct conv_params *p, struct description *d, int channel, int filter, struct access *x,
                         struct access *w, struct access *y) {
    if (p->conv.groups > 1) {
        d->loop[channel].indivisible = d->loop[filter].indivisible = true;
        return;
    }
    if (x)
        x[1] = along(channel);
    if (y)
        y[1] = along(filter);
    if (w) {
        w[0] = along(filter);
        w[1] = along(channel);
    }
}

static void describe_conv(struct graph *g, const struct node *n, struct description *d) {
    const struct conv_params *p = n->params;
    struct access *x = d->reads[0], *w = d->reads[1];
    operands_agree(g, n);
    start(d, &p->y);
    x[0] = along(0);
    tie_channels(p, d, add_loop(d, p->w.dim[1], COMBINE_SUM), 1, x, w, NULL);
    for (int dim = SPATIAL_FIRST; dim < d->rank; dim++)
        x[dim] = sliding_forward(conv_sliding(p, dim), dim);
}

static void describe_grad_input(struct graph *g, const struct node *n, struct description *d) {
    const struct conv_params *p = n->params;
    struct access *y = d->reads[0], *w = d->reads[1];
    operands_agree(g, n);
    start(d, &p->x);
    y[0] = along(0);
    tie_channels(p, d, 1, add_loop(d, p->w.dim[0] / p->conv.groups, COMBINE_SUM), NULL, w, y);
    for (int dim = SPATIAL_FIRST; dim < d->rank; dim++)
        y[dim] = sliding_backward(conv_sliding(p, dim), dim);
}

static void describe_grad_weights(struct graph *g, const struct node *n, struct description *d) {
    const struct conv_params *p = n->params;
    struct access *x = d->reads[0], *y = d->reads[1];
    operands_agree(g, n);
    start(d, &p->w);
    x[0] = y[0] = along(add_loop(d, p->y.dim[0], COMBINE_SUM));
    tie_channels(p, d, 1, 0, x, NULL, y);
    for (int dim = SPATIAL_FIRST; dim < d->rank; dim++) {
        const int position = add_loop(d, p->y.dim[dim], COMBINE_SUM);
        d->loop[dim].indivisible = true;
        x[dim] = sliding_forward(conv_sliding(p, dim), position);
        y[dim] = along(position);
    }
}

static struct value add(struct graph *g, const struct op_def *op, struct value a, struct value b, const void *params) {
    return graph_add(g, op, 2, (struct value[]){a, b}, params);
}

/* No gradient reads the result, so the memory plan may free it early. */
static void grad_conv(struct graph *g, const struct node *n, struct value dy, struct value *dx) {
    dx[1] = add(g, &op_conv_grad_weights, n->in[0], dy, n->params);
    dx[0] = add(g, &op_conv_grad_input, dy, n->in[1], n->params);
}

static void grad_deconv(struct graph *g, const struct node *n, struct value dy, struct value *dx) {
    dx[1] = add(g, &op_conv_grad_weights, dy, n->in[0], n->params);
    dx[0] = add(g, &op_conv, dy, n->in[1], n->params);
}

/* Their operands are (x, w), (y, w) and (x, y). */
const struct op_def op_conv = {"conv", OP_KERNEL, sizeof(struct conv_params), describe_conv, grad_conv};
const struct op_def op_conv_grad_input = {"conv_grad_input", OP_KERNEL, sizeof(struct conv_params), describe_grad_input,
                                          grad_deconv};
const struct op_def op_conv_grad_weights = {"conv_grad_weights", OP_KERNEL, sizeof(struct conv_params),
                                            describe_grad_weights};

/* Puts `pooled` in the place of y. The winners are read as its gradient is. */
static void describe_pooled(struct graph *g, const struct node *n, struct description *d) {
    const struct conv_pool_params *p = n->params;
    const bool input = n->op == &op_conv_pool_grad_input, weights = n->op == &op_conv_pool_grad_weights;
    const struct conv_params params = {p->conv.conv, p->conv.x, p->conv.w, p->pooled};
    const struct node dense = {n->op, .n_in = 2, .in = n->in, .params = &params};
    (input ? describe_grad_input : weights ? describe_grad_weights : describe_conv)(g, &dense, d);
    for (int dim = SPATIAL_FIRST; dim < d->rank; dim++)
        d->reads[0][dim] =
            (input ? sliding_backward : sliding_forward)(conv_pool_sliding(p, dim), d->reads[0][dim].loop);
    for (int dim = 0; n->n_in > 2 && dim < d->rank; dim++)
        d->reads[2][dim] = d->reads[input ? 0 : 1][dim];
}

/* The compiler brings these in once the gradients are taken. */
const struct op_def op_conv_pool = {"conv_pool", OP_KERNEL, sizeof(struct conv_pool_params), describe_pooled};
const struct op_def op_conv_pool_grad_input = {"conv_pool_grad_input", OP_KERNEL, sizeof(struct conv_pool_params),
                                               describe_pooled};
const struct op_def op_conv_pool_grad_weights = {"conv_pool_grad_weights", OP_KERNEL, sizeof(struct conv_pool_params),
                                                 describe_pooled};

/* A backend prepares for each tap of a kernel, and for each position between two of its strides. */
static void check_limits(struct graph *g, const struct shape *w, const struct conv *conv) {
    enum { MAX_TAPS = 1 << 20, MAX_STRIDE_PRODUCT = 1 << 16 };
    double taps = 1, strides = 1;
    for (int dim = SPATIAL_FIRST; dim < w->rank; dim++) {
        taps *= (double)w->dim[dim];
        strides *= (double)conv->stride[dim - SPATIAL_FIRST];
    }
    if (taps > MAX_TAPS)
        graph_fail(g, SUNDER_ERR_SHAPE, "its kernel has %.0f positions, and the limit is %d", taps, MAX_TAPS);
    if (strides > MAX_STRIDE_PRODUCT)
        graph_fail(g, SUNDER_ERR_SHAPE, "its strides multiply to %.0f, and the limit is %d", strides,
                   MAX_STRIDE_PRODUCT);
}

/* The input's channels must match dim `dim` of w, whose dim 1 counts the channels of one group. */
static bool check_kernel(struct graph *g, const struct shape *input, const struct shape *w, const struct conv *conv,
                         int dim) {
    const int64_t groups = conv->groups;
    if (!sliding_check_rank(g, input))
        return false;
    const bool divides = w->rank == input->rank && groups >= 1 && w->dim[0] % groups == 0;
    if (!divides || input->dim[1] != w->dim[dim] * (dim == 1 ? groups : 1))
        graph_fail(g, SUNDER_ERR_SHAPE, "kernel %s in %" PRId64 " group(s) does not fit input %s", shape_text(w).s,
                   groups, shape_text(input).s);
    else
        check_limits(g, w, conv);
    return !graph_failed(g);
}

struct value graph_conv(struct graph *g, struct value x, struct value w, const struct conv *conv) {
    struct conv_params p = {*conv, .x = *graph_shape(g, x), .w = *graph_shape(g, w), .y = *graph_shape(g, x)};
    if (!check_kernel(g, &p.x, &p.w, conv, 1))
        return NO_VALUE;
    p.y.dim[1] = p.w.dim[0];
    for (int dim = SPATIAL_FIRST; dim < p.x.rank; dim++)
        p.y.dim[dim] = sliding_positions(g, conv_sliding(&p, dim), p.x.dim[dim]);
    return add(g, &op_conv, x, w, &p);
}

struct value graph_deconv(struct graph *g, struct value x, struct value w, const struct conv *conv,
                          const int64_t *output_padding) {
    struct conv_params p = {*conv, .x = *graph_shape(g, x), .w = *graph_shape(g, w), .y = *graph_shape(g, x)};
    if (!check_kernel(g, &p.y, &p.w, conv, 0))
        return NO_VALUE;
    p.x.dim[1] = p.w.dim[1] * conv->groups;
    for (int dim = SPATIAL_FIRST; dim < p.y.rank; dim++) {
        const struct sliding s = conv_sliding(&p, dim);
        const int64_t extra = output_padding ? output_padding[dim - SPATIAL_FIRST] : 0;
        if (!sliding_check(g, s))
            return NO_VALUE;
        if (extra < 0 || extra >= max64(s.stride, s.dilation))
            return graph_fail(g, SUNDER_ERR_SHAPE,
                              "output padding %" PRId64 " must be less than the stride or dilation", extra);
        p.x.dim[dim] = (p.y.dim[dim] - 1) * s.stride + sliding_reach(s) - 2 * s.pad + extra;
    }
    return add(g, &op_conv_grad_input, x, w, &p);
}
