/* Reference kernels for pooling and its gradient. */
#include <math.h>

#include "backend/ref/ref.h"
#include "graph/sliding.h"

/* The entries of x, and of its padding, under one entry of y. */
static struct box window_of(const struct pool_params *p, const int64_t *at_y) {
    struct box box = {.rank = p->x.rank};
    for (int d = 0; d < box.rank; d++) {
        const struct sliding s = d < SPATIAL_FIRST ? (struct sliding){1, 1, 0, 1} : pool_sliding(p, d);
        box.range[d] = (struct range){at_y[d] * s.stride - s.pad, at_y[d] * s.stride - s.pad + s.size};
    }
    return box;
}

static int64_t tap_of(const struct box *window, const int64_t *at_x) {
    int64_t tap = 0;
    for (int d = 0; d < window->rank; d++)
        tap = tap * range_length(window->range[d]) + at_x[d] - window->range[d].lo;
    return tap;
}

static double divisor_of(const struct pool_params *p, const struct box *window) {
    const struct box whole = box_whole(&p->x), inside = box_intersect(window, &whole);
    return p->pooling.mode == POOL_SUM ? 1 : (double)box_entries(p->pooling.mode == POOL_AVERAGE ? window : &inside);
}

void ref_pool(const struct call *call, const struct ref_tensor *t, double *sums) {
    (void)sums;
    const struct pool_params *p = call->params;
    int64_t at_x[SHAPE_MAX_RANK], at_y[SHAPE_MAX_RANK];
    FOR_EACH_INDEX (at_y, &t[1].view->box) {
        const struct box window = window_of(p, at_y), inside = box_intersect(&window, &t[0].view->box);
        double sum = 0, best = 0;
        int64_t winner = -1;
        FOR_EACH_INDEX (at_x, &inside) {
            const double x = ref_get(t[0], at_x);
            sum += x;
            if (winner < 0 || x > best || isnan(x)) {
                best = x;
                winner = tap_of(&window, at_x);
            }
        }
        ref_set(t[1], at_y, p->pooling.mode == POOL_MAX ? best : sum / divisor_of(p, &window));
        if (call->n_out > 1)
            ref_set(t[2], at_y, (double)winner);
    }
}

void ref_pool_grad(const struct call *call, const struct ref_tensor *t, double *sums) {
    const struct pool_params *p = call->params;
    const struct ref_tensor dy = t[0], dx = t[call->n_in];
    int64_t at_x[SHAPE_MAX_RANK], at_y[SHAPE_MAX_RANK];
    FOR_EACH_INDEX (at_y, &dy.view->box) {
        const struct box window = window_of(p, at_y), inside = box_intersect(&window, &dx.view->box);
        FOR_EACH_INDEX (at_x, &inside) {
            if (p->pooling.mode != POOL_MAX)
                sums[view_offset(dx.view, at_x)] += ref_get(dy, at_y) / divisor_of(p, &window);
            else if (ref_get(t[1], at_y) == (double)tap_of(&window, at_x))
                sums[view_offset(dx.view, at_x)] += ref_get(dy, at_y);
        }
    }
    ref_store_sums(dx, sums);
}
