/* Reference kernels for matmul and the three convolutions, alone and with max pooling. */
#include <math.h>

#include "backend/ref/ref.h"
#include "graph/sliding.h"

void ref_matmul(const struct call *call, const struct ref_tensor *t, double *sums) {
    const struct matmul_params *p = call->params;
    struct box loops = {.rank = p->n_loops};
    for (int i = 0; i < 2; i++)
        for (int d = 0; d < t[i].view->box.rank; d++)
            loops.range[p->loop_of[i][d]] = t[i].view->box.range[d];
    int64_t at[LOOPS_MAX], index[2][SHAPE_MAX_RANK] = {{0}};
    FOR_EACH_INDEX (at, &loops) {
        for (int i = 0; i < 2; i++)
            for (int d = 0; d < t[i].view->box.rank; d++)
                index[i][d] = at[p->loop_of[i][d]];
        sums[view_offset(t[2].view, at)] += ref_get(t[0], index[0]) * ref_get(t[1], index[1]);
    }
    ref_store_sums(t[2], sums);
}

/* The entry of x that entry `at_w` of w multiplies on its way to entry `at_y` of y; false if this piece lacks it. */
static bool meets(const struct conv_params *p, const struct box *x, const int64_t *at_y, const int64_t *at_w,
                  int64_t *at_x) {
    const int64_t group = at_w[0] / (p->w.dim[0] / p->conv.groups);
    at_x[0] = at_y[0];
    at_x[1] = group * p->w.dim[1] + at_w[1];
    for (int d = SPATIAL_FIRST; d < x->rank; d++) {
        const struct sliding s = conv_sliding(p, d);
        at_x[d] = at_y[d] * s.stride + at_w[d] * s.dilation - s.pad;
        if (at_x[d] < x->range[d].lo || at_x[d] >= x->range[d].hi)
            return false;
    }
    return true;
}

/* All three visit the same triples of entries, and add the product of two to the third. */
void ref_conv(const struct call *call, const struct ref_tensor *t, double *sums) {
    const bool forward = call->op == &op_conv, grad_input = call->op == &op_conv_grad_input;
    const struct ref_tensor x = t[grad_input ? 2 : 0], w = t[forward || grad_input ? 1 : 2];
    const struct ref_tensor y = t[forward ? 2 : grad_input ? 0 : 1];
    int64_t at_x[SHAPE_MAX_RANK] = {0}, at_w[SHAPE_MAX_RANK], at_y[SHAPE_MAX_RANK];
    FOR_EACH_INDEX (at_y, &y.view->box) {
        struct box filter = w.view->box;
        filter.range[0] = (struct range){at_y[1], at_y[1] + 1};
        FOR_EACH_INDEX (at_w, &filter) {
            if (!meets(call->params, &x.view->box, at_y, at_w, at_x))
                continue;
            if (forward)
                sums[view_offset(y.view, at_y)] += ref_get(x, at_x) * ref_get(w, at_w);
            else if (grad_input)
                sums[view_offset(x.view, at_x)] += ref_get(y, at_y) * ref_get(w, at_w);
            else
                sums[view_offset(w.view, at_w)] += ref_get(x, at_x) * ref_get(y, at_y);
        }
    }
    ref_store_sums(t[2], sums);
}

/* The entry of the convolution's result that is number `tap` in the window of a pooled entry. */
static void unpool(const struct conv_pool_params *p, const int64_t *at_pooled, int64_t tap, int64_t *at_y) {
    for (int d = p->pooled.rank - 1; d >= 0; d--) {
        const int64_t size = d < SPATIAL_FIRST ? 1 : p->window[d - SPATIAL_FIRST];
        at_y[d] = at_pooled[d] * size + tap % size;
        tap /= size;
    }
}

void ref_conv_pool(const struct call *call, const struct ref_tensor *t, double *sums) {
    (void)sums;
    const struct conv_pool_params *p = call->params;
    int64_t at[SHAPE_MAX_RANK], at_x[SHAPE_MAX_RANK] = {0}, at_w[SHAPE_MAX_RANK], at_y[SHAPE_MAX_RANK] = {0};
    FOR_EACH_INDEX (at, &t[2].view->box) {
        struct box filter = t[1].view->box;
        filter.range[0] = (struct range){at[1], at[1] + 1};
        double best = 0;
        int64_t winner = 0;
        for (int64_t tap = 0; tap < conv_pool_taps(p); tap++) {
            double y = 0;
            unpool(p, at, tap, at_y);
            FOR_EACH_INDEX (at_w, &filter)
                if (meets(&p->conv, &t[0].view->box, at_y, at_w, at_x))
                    y += ref_get(t[0], at_x) * ref_get(t[1], at_w);
            if (tap == 0 || y > best || isnan(y)) {
                best = y;
                winner = tap;
            }
        }
        ref_set(t[2], at, best);
        if (call->n_out > 1)
            ref_set(t[3], at, (double)winner);
    }
}

/* As ref_conv, over the winners alone. */
void ref_conv_pool_grad(const struct call *call, const struct ref_tensor *t, double *sums) {
    const struct conv_pool_params *p = call->params;
    const bool grad_input = call->op == &op_conv_pool_grad_input;
    const struct ref_tensor x = t[grad_input ? 3 : 0], w = t[grad_input ? 1 : 3], dy = t[grad_input ? 0 : 1];
    int64_t at[SHAPE_MAX_RANK], at_x[SHAPE_MAX_RANK] = {0}, at_w[SHAPE_MAX_RANK], at_y[SHAPE_MAX_RANK] = {0};
    FOR_EACH_INDEX (at, &dy.view->box) {
        struct box filter = w.view->box;
        filter.range[0] = (struct range){at[1], at[1] + 1};
        unpool(p, at, (int64_t)ref_get(t[2], at), at_y);
        FOR_EACH_INDEX (at_w, &filter) {
            if (!meets(&p->conv, &x.view->box, at_y, at_w, at_x))
                continue;
            if (grad_input)
                sums[view_offset(x.view, at_x)] += ref_get(dy, at) * ref_get(w, at_w);
            else
                sums[view_offset(w.view, at_w)] += ref_get(x, at_x) * ref_get(dy, at);
        }
    }
    ref_store_sums(t[3], sums);
}
