/* Pooling with vectors along the channels: along a row, or along a bar of a shallow convolution. */
#include "backend/cpu/simd/vector.h"

/* Runs the statement for each vector of each window: at `in` in x and at `out` in y, with `left` channels to go. */
#define FOR_EACH_POOLED(w)                                                                                             \
    for (int64_t i = 0; i <= (w).more; i++)                                                                            \
        for (int64_t in = i * (w).step, out = i * (w).channels, left = (w).channels; left > 0;                         \
             in += LANES, out += LANES, left -= LANES)

/* Runs the statement with `offset` and `tap` set for each entry of the window. */
#define FOR_EACH_TAP(w)                                                                                                \
    for (int64_t d = 0; d < (w).extent[0]; d++)                                                                        \
        for (int64_t h = 0; h < (w).extent[1]; h++)                                                                    \
            for (int64_t offset = d * (w).stride[0] + h * (w).stride[1],                                               \
                         tap = (w).first_tap + d * (w).tap_stride[0] + h * (w).tap_stride[1],                          \
                         end = tap + (w).extent[2];                                                                    \
                 tap < end; tap++, offset += (w).stride[2])

/* Taps have 32 bits in memory, and in a vector as many as its entries. */
#if REAL_BITS == 32
INLINE ivec load_taps(const int32_t *from, int64_t left) {
    return (ivec)vec_load_upto(from, left);
}

INLINE void store_taps(int32_t *to, ivec taps, int64_t left) {
    vec_store_upto(to, (vec)taps, left);
}
#else
INLINE ivec load_taps(const int32_t *from, int64_t left) {
    ivec taps = {0};
    for (int64_t i = 0; i < min64(left, LANES); i++)
        taps[i] = from[i];
    return taps;
}

INLINE void store_taps(int32_t *to, ivec taps, int64_t left) {
    for (int64_t i = 0; i < min64(left, LANES); i++)
        to[i] = (int32_t)taps[i];
}
#endif

INLINE void challenge(vec *best, ivec *winner, vec v, int64_t tap) {
    const ivec better = (v > *best) | (v != v); /* NOLINT(misc-redundant-expression): NaN wins */
    *best = vec_select(better, v, *best);
    *winner = (better & (lane_int)tap) | (~better & *winner);
}

static void max(const struct pool_window *window, const void *x, void *y, int32_t *winners) {
    const struct pool_window w = *window;
    FOR_EACH_POOLED (w) {
        vec best = vec_load_upto((const real *)x + in, left);
        ivec winner = w.first_tap + (ivec){0};
        FOR_EACH_TAP (w)
            challenge(&best, &winner, vec_load_upto((const real *)x + in + offset, left), tap);
        vec_store_upto((real *)y + out, best, left);
        if (winners)
            store_taps(winners + out, winner, left);
    }
}

static void average(const struct pool_window *window, const void *x, void *y, double divisor) {
    const struct pool_window w = *window;
    FOR_EACH_POOLED (w) {
        vec sum = {0}, lost = {0};
        FOR_EACH_TAP (w) { /* Kahan's summation: a window may be a whole volume */
            const vec term = vec_load_upto((const real *)x + in + offset, left) - lost, next = sum + term;
            lost = vec_select(next - next == 0, (next - sum) - term, (vec){0}); /* NOLINT(misc-redundant-expression) */
            sum = next;
        }
        vec_store_upto((real *)y + out, sum / (real)divisor, left);
    }
}

INLINE void deposit(real *to, vec v, int64_t left, bool accumulate) {
    vec_store_upto(to, accumulate ? v + vec_load_upto(to, left) : v, left);
}

static void max_grad(const struct pool_window *window, void *dx, const void *dy, const int32_t *winners,
                     bool accumulate) {
    const struct pool_window w = *window;
    FOR_EACH_POOLED (w) {
        const ivec gradient = (ivec)vec_load_upto((const real *)dy + out, left),
                   winner = load_taps(winners + out, left);
        FOR_EACH_TAP (w)
            deposit((real *)dx + in + offset, (vec)((winner == (lane_int)tap) & gradient), left, accumulate);
    }
}

static void average_grad(const struct pool_window *window, void *dx, const void *dy, double divisor, bool accumulate) {
    const struct pool_window w = *window;
    FOR_EACH_POOLED (w) {
        const vec share = vec_load_upto((const real *)dy + out, left) / (real)divisor;
        FOR_EACH_TAP (w)
            deposit((real *)dx + in + offset, share, left, accumulate);
    }
}

enum { POINTS = WINOGRAD_SIDE * WINOGRAD_SIDE, RUN_ENTRIES = SHALLOW_RUN * LANES };

/* An input serves the three outputs that see it. `channels` is a constant wherever this is inlined. */
INLINE void multiply_run(const struct shallow_bar *bar, int64_t first, int64_t channels, real *sums) {
    const real *x = (const real *)bar->points + first * channels, *w = bar->weights;
    const int64_t pitch = bar->point_pitch;
    for (int point = 0; point < POINTS; point++, x += pitch, sums += RUN_ENTRIES) {
        vec sum[SHALLOW_RUN] = {0};
        UNROLL
        for (int64_t c = 0; c < channels; c++, w += WINOGRAD_TAPS * LANES) {
            const vec taps[WINOGRAD_TAPS] = {vec_load(w), vec_load(w + LANES), vec_load(w + 2 * LANES)};
            UNROLL
            for (int i = 0; i < SHALLOW_RUN + WINOGRAD_TAPS - 1; i++) {
                UNROLL
                for (int k = 0; k < WINOGRAD_TAPS; k++)
                    if (i >= k && i - k < SHALLOW_RUN)
                        sum[i - k] += x[i * channels + c] * taps[k];
            }
        }
        UNROLL
        for (int i = 0; i < SHALLOW_RUN; i++)
            vec_store(sums + i * LANES, sum[i]);
        __builtin_prefetch(x + 2 * pitch);
        __builtin_prefetch(x + 2 * pitch + 4 * channels);
        __builtin_prefetch(x + 2 * pitch + 8 * channels);
    }
}

/* From outputs[depth][height][position]. */
static void pool_run(const struct shallow_bar *bar, const real *outputs, int64_t first, real *y, int32_t *winners) {
    enum { LINE = RUN_ENTRIES, PLANE = WINOGRAD_OUTPUTS * LINE, TAPS = 8 };
    const struct shallow_bar b = *bar;
    const int64_t count = min64(SHALLOW_RUN / SHALLOW_WINDOW, b.extent[2] - first);
    for (int64_t d = 0; d < b.extent[0]; d++)
        for (int64_t h = 0; h < b.extent[1]; h++)
            for (int64_t i = 0; i < count; i++) {
                const real *window = outputs + SHALLOW_WINDOW * (d * PLANE + h * LINE + i * LANES);
                const int64_t at = d * b.stride[0] + h * b.stride[1] + (first + i) * b.stride[2];
                vec best = vec_load(window);
                ivec winner = {0};
                UNROLL
                for (int64_t tap = 1; tap < TAPS; tap++)
                    challenge(&best, &winner, vec_load(window + tap / 4 * PLANE + tap / 2 % 2 * LINE + tap % 2 * LANES),
                              tap);
                vec_store_upto(y + at, best, b.filters);
                if (winners)
                    store_taps(winners + at, winner, b.filters);
            }
}

static void shallow(const struct shallow_bar *bar, void *y, int32_t *winners) {
    real *sums = bar->scratch, *outputs = sums + POINTS * RUN_ENTRIES;
    const struct square from = {sums, 0, WINOGRAD_SIDE * RUN_ENTRIES, RUN_ENTRIES, ~0U, ~0U};
    const struct square to = {outputs, 0, WINOGRAD_OUTPUTS * RUN_ENTRIES, RUN_ENTRIES, ~0U, ~0U};
    for (int64_t first = 0; first < bar->extent[2] * SHALLOW_WINDOW; first += SHALLOW_RUN) {
        if (bar->channels == 1)
            multiply_run(bar, first, 1, sums);
        else if (bar->channels == 2)
            multiply_run(bar, first, 2, sums);
        else if (bar->channels == 3)
            multiply_run(bar, first, 3, sums);
        else
            multiply_run(bar, first, SHALLOW_CHANNELS, sums);
        FOR_THIS_SET(simd_winograd_).output(&to, &from, RUN_ENTRIES);
        pool_run(bar, outputs, first / SHALLOW_WINDOW, y, winners);
    }
}

const struct simd_pools FOR_THIS_SET(simd_pools_) = {max, average, max_grad, average_grad, shallow};
