/* Pooling and its gradient on channels-last pieces. Threads share out the rows of the result. */
#include <string.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/volume.h"

struct plan {
    const struct simd_pools *simd;
    int64_t size; /* of an entry */
    enum pool_mode mode;
    struct volume x, y;
    struct sliding sliding[SPATIAL_MAX];
    int64_t whole[SPATIAL_MAX]; /* the extents of all of x */
    bool backward, has_winners;
    bool tiled; /* every entry of x is in exactly one window */
    int threads;
};

/* One window, built up an axis at a time. */
struct position {
    struct pool_window window;
    int64_t x, y; /* offsets */
    int64_t counted;
};

static struct position advance(const struct plan *p, struct position at, int axis, int64_t o, struct range x_range) {
    const struct sliding s = p->sliding[axis];
    const struct range span = {o * s.stride - s.pad, o * s.stride - s.pad + s.size};
    const int64_t lo = max64(span.lo, x_range.lo);
    at.window.extent[axis] = min64(span.hi, x_range.hi) - lo;
    at.window.first_tap += (int32_t)(lo - span.lo) * at.window.tap_stride[axis];
    at.x += (lo - p->x.range[axis].lo) * p->x.stride[axis];
    at.y += (o - p->y.range[axis].lo) * p->y.stride[axis];
    if (p->mode != POOL_SUM)
        at.counted *= p->mode == POOL_AVERAGE ? s.size : min64(span.hi, p->whole[axis]) - max64(span.lo, 0);
    return at;
}

static struct position start(const struct plan *p, int64_t sample) {
    struct position at = {.x = sample * p->x.sample_stride, .y = sample * p->y.sample_stride, .counted = 1};
    at.window.channels = p->x.channels;
    int32_t taps = 1;
    for (int axis = SPATIAL_MAX - 1; axis >= 0; axis--) {
        at.window.stride[axis] = p->x.stride[axis];
        at.window.tap_stride[axis] = taps;
        taps *= (int32_t)p->sliding[axis].size;
    }
    return at;
}

static void pool_row(const struct cpu_job *job, struct position row) {
    const struct plan *p = job->plan;
    char *x = job->data[p->backward ? 1 + p->has_winners : 0], *y = job->data[p->backward ? 0 : 1];
    int32_t *winners = p->has_winners ? job->data[p->backward ? 1 : 2] : NULL;
    const struct sliding s = p->sliding[2];
    const int64_t whole_end = min64(p->y.range[2].hi, (p->x.range[2].hi + s.pad - s.size) / s.stride + 1);
    for (int64_t o = p->y.range[2].lo, count; o < p->y.range[2].hi; o += count) {
        struct position at = advance(p, row, 2, o, p->x.range[2]);
        count = at.window.extent[2] == s.size ? whole_end - o : 1;
        at.window.more = count - 1;
        at.window.step = s.stride * p->x.stride[2];
        if (p->mode == POOL_MAX && !p->backward)
            p->simd->max(&at.window, x + at.x * p->size, y + at.y * p->size, winners ? winners + at.y : NULL);
        else if (p->mode == POOL_MAX)
            p->simd->max_grad(&at.window, x + at.x * p->size, y + at.y * p->size, winners + at.y, !p->tiled);
        else if (!p->backward)
            p->simd->average(&at.window, x + at.x * p->size, y + at.y * p->size, (double)at.counted);
        else
            p->simd->average_grad(&at.window, x + at.x * p->size, y + at.y * p->size, (double)at.counted, !p->tiled);
    }
}

static int64_t rows_of(const struct volume *v) {
    return v->samples * v->extent[0] * v->extent[1];
}

/* The forward pass, and the backward pass if no two windows write the same entry. */
static void by_rows_of_y(const void *context, int part) {
    const struct cpu_job *job = context;
    const struct plan *p = job->plan;
    const struct range rows = range_block(rows_of(&p->y), p->threads, part);
    for (int64_t row = rows.lo; row < rows.hi; row++) {
        const int64_t plane = row / p->y.extent[1];
        struct position at = start(p, plane / p->y.extent[0]);
        at = advance(p, at, 0, p->y.range[0].lo + plane % p->y.extent[0], p->x.range[0]);
        pool_row(job, advance(p, at, 1, p->y.range[1].lo + row % p->y.extent[1], p->x.range[1]));
    }
}

static struct range windows_at(const struct plan *p, int axis, struct range x) {
    const struct range all = access_range(sliding_backward(p->sliding[axis], 0), x, p->y.range[axis].hi);
    return range_intersect(all, p->y.range[axis]);
}

/* Each row of dx is cleared, and then collects from the windows that cross it. */
static void by_rows_of_x(const void *context, int part) {
    const struct cpu_job *job = context;
    const struct plan *p = job->plan;
    const struct range rows = range_block(rows_of(&p->x), p->threads, part);
    for (int64_t row = rows.lo; row < rows.hi; row++) {
        const int64_t plane = row / p->x.extent[1];
        const int64_t d = p->x.range[0].lo + plane % p->x.extent[0], h = p->x.range[1].lo + row % p->x.extent[1];
        const struct range depth = {d, d + 1}, height = {h, h + 1};
        const struct range over_depth = windows_at(p, 0, depth), over_height = windows_at(p, 1, height);
        memset((char *)job->data[1 + p->has_winners] + row * p->x.stride[1] * p->size, 0,
               (size_t)(p->x.stride[1] * p->size));
        for (int64_t od = over_depth.lo; od < over_depth.hi; od++)
            for (int64_t oh = over_height.lo; oh < over_height.hi; oh++)
                pool_row(job, advance(p, advance(p, start(p, plane / p->x.extent[0]), 0, od, depth), 1, oh, height));
    }
}

static sunder_status run(const struct kernel *kernel, void *const *data, void *workspace, sunder_error *err) {
    (void)err;
    const struct plan *p = kernel->plan;
    cpu_parallel(p->threads, p->backward && !p->tiled ? by_rows_of_x : by_rows_of_y,
                 &(struct cpu_job){p, data, workspace});
    return SUNDER_OK;
}

sunder_status cpu_prepare_pool(struct kernel *kernel, const struct simd *simd, sunder_error *err) {
    const struct call *call = kernel->call;
    const struct pool_params *params = call->params;
    struct plan *p = cpu_new_plan(kernel, sizeof *p);
    if (!p)
        return error_memory(err);
    const bool backward = call->op == &op_pool_grad;
    *p = (struct plan){simd->pools,
                       dtype_size(simd->dtype),
                       params->pooling.mode,
                       volume_of(&call->view[backward ? call->n_in : 0]),
                       volume_of(&call->view[backward ? 0 : 1]),
                       .backward = backward,
                       .has_winners = call->n_in + call->n_out == 3,
                       .tiled = true};
    for (int axis = 0; axis < SPATIAL_MAX; axis++) {
        const int dim = volume_dim(params->x.rank, axis);
        const struct sliding s = p->sliding[axis] = dim < SPATIAL_FIRST ? SLIDING_NONE : pool_sliding(params, dim);
        p->whole[axis] = dim < SPATIAL_FIRST ? 1 : params->x.dim[dim];
        p->tiled &= s.size == s.stride && p->y.range[axis].hi * s.stride - s.pad >= p->x.range[axis].hi;
    }
    p->threads = cpu_threads_for(4 * (double)(p->x.samples * p->x.sample_stride));
    kernel->name = backward ? "cpu:pool_grad" : "cpu:pool";
    kernel->run = run;
    return SUNDER_OK;
}
