/* y[n,c,o] = the maximum or mean over k of x[n,c,o*stride + k - pad]. A maximum's gradient reads only the winners: for
 * each entry of y, the row-major position in its window of the entry that it took. */
#include <inttypes.h>

#include "graph/sliding.h"

static void describe_windows(const struct node *n, struct description *d, const struct shape *result,
                             struct access (*access)(struct sliding, int)) {
    describe_result(d, &(struct tensor_type){.shape = *result, .dtype = d->dtype});
    for (int i = 0; i < n->n_in; i++)
        for (int dim = 0; dim < d->rank; dim++)
            d->reads[i][dim] = dim < SPATIAL_FIRST ? along(dim) : access(pool_sliding(n->params, dim), dim);
}

static void describe(struct graph *g, const struct node *n, struct description *d) {
    (void)g;
    describe_windows(n, d, &((const struct pool_params *)n->params)->y, sliding_forward);
}

static void describe_grad(struct graph *g, const struct node *n, struct description *d) {
    (void)g;
    describe_windows(n, d, &((const struct pool_params *)n->params)->x, sliding_backward);
}

static void describe_winners(struct graph *g, const struct node *n, struct description *d) {
    describe_like_operand(g, n, d);
    d->dtype = DTYPE_I32;
}

static void grad(struct graph *g, const struct node *n, struct value dy, struct value *dx) {
    const bool max = ((const struct pool_params *)n->params)->pooling.mode == POOL_MAX;
    const struct value in[] = {dy, max ? graph_add(g, &op_pool_winners, 1, &n->self, NULL) : NO_VALUE};
    dx[0] = graph_add(g, &op_pool_grad, max ? 2 : 1, in, n->params);
}

/* Only upsampling is differentiated through this op. */
static void grad_upsample(struct graph *g, const struct node *n, struct value dy, struct value *dx) {
    dx[0] = graph_add(g, &op_pool, 1, &dy, n->params);
}

const struct op_def op_pool = {"pool", OP_KERNEL, sizeof(struct pool_params), describe, grad};
const struct op_def op_pool_winners = {"pool_winners", OP_SIDE_RESULT, 0, describe_winners};
const struct op_def op_pool_grad = {"pool_grad", OP_KERNEL, sizeof(struct pool_params), describe_grad, grad_upsample};

static bool count_taps(struct graph *g, int64_t *taps, int64_t size) {
    if (size > INT32_MAX / *taps)
        graph_fail(g, SUNDER_ERR_SHAPE, "a window has 2^31 entries or more");
    else
        *taps *= size;
    return !graph_failed(g);
}

struct value graph_pool(struct graph *g, struct value x, const struct pooling *pooling) {
    struct pool_params p = {*pooling, .x = *graph_shape(g, x), .y = *graph_shape(g, x)};
    if (!sliding_check_rank(g, &p.x))
        return NO_VALUE;
    int64_t taps = 1;
    for (int dim = SPATIAL_FIRST; dim < p.x.rank; dim++) {
        const struct sliding s = pool_sliding(&p, dim);
        p.y.dim[dim] = sliding_positions(g, s, p.x.dim[dim]);
        if (graph_failed(g))
            return NO_VALUE;
        if (s.pad >= s.size)
            return graph_fail(g, SUNDER_ERR_SHAPE, "with padding %" PRId64 " a window of %" PRId64 " sees no input",
                              s.pad, s.size);
        if (!count_taps(g, &taps, s.size))
            return NO_VALUE;
    }
    return graph_add(g, &op_pool, 1, &x, &p);
}

/* The transpose of summing over windows that tile the result. */
struct value graph_upsample(struct graph *g, struct value x, const int64_t *factors) {
    struct pool_params p = {{POOL_SUM}, .x = *graph_shape(g, x), .y = *graph_shape(g, x)};
    if (!sliding_check_rank(g, &p.y))
        return NO_VALUE;
    int64_t taps = 1;
    for (int dim = SPATIAL_FIRST; dim < p.y.rank; dim++) {
        const int64_t factor = factors[dim - SPATIAL_FIRST];
        p.pooling.size[dim - SPATIAL_FIRST] = p.pooling.stride[dim - SPATIAL_FIRST] = factor;
        if (!sliding_check(g, pool_sliding(&p, dim)) || !count_taps(g, &taps, factor))
            return NO_VALUE;
        p.x.dim[dim] *= factor;
    }
    return graph_add(g, &op_pool_grad, 1, &x, &p);
}
