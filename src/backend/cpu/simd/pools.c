/* Pooling at one position, with vectors along the channels. */
#include "backend/cpu/simd/vector.h"

/* Runs the statement with `offset` and `tap` set for each entry of the window. */
#define FOR_EACH_TAP(w)                                                                                                \
    for (int64_t d = 0; d < (w).extent[0]; d++)                                                                        \
        for (int64_t h = 0; h < (w).extent[1]; h++)                                                                    \
            for (int64_t offset = d * (w).stride[0] + h * (w).stride[1],                                               \
                         tap = (w).first_tap + d * (w).tap_stride[0] + h * (w).tap_stride[1],                          \
                         end = tap + (w).extent[2];                                                                    \
                 tap < end; tap++, offset += (w).stride[2])

static void max(const struct pool_window *window, const float *x, float *y, int32_t *winners) {
    const struct pool_window w = *window;
    for (int64_t c = 0; c < w.channels; c += LANES) {
        const int64_t left = w.channels - c;
        vec best = vec_load_upto(x + c, left);
        ivec winner = w.first_tap + (ivec){0};
        FOR_EACH_TAP (w) {
            const vec v = vec_load_upto(x + offset + c, left);
            const ivec better = (v > best) | (v != v); /* NOLINT(misc-redundant-expression): NaN wins */
            best = vec_select(better, v, best);
            winner = (better & (int32_t)tap) | (~better & winner);
        }
        vec_store_upto(y + c, best, left);
        if (winners)
            vec_store_upto(winners + c, (vec)winner, left);
    }
}

static void average(const struct pool_window *window, const float *x, float *y, float divisor) {
    const struct pool_window w = *window;
    for (int64_t c = 0; c < w.channels; c += LANES) {
        const int64_t left = w.channels - c;
        vec sum = {0}, lost = {0};
        FOR_EACH_TAP (w) { /* Kahan's summation: a window may be a whole volume */
            const vec term = vec_load_upto(x + offset + c, left) - lost, next = sum + term;
            lost = vec_select(next - next == 0, (next - sum) - term, (vec){0}); /* NOLINT(misc-redundant-expression) */
            sum = next;
        }
        vec_store_upto(y + c, sum / divisor, left);
    }
}

INLINE void deposit(float *to, vec v, int64_t left, bool accumulate) {
    vec_store_upto(to, accumulate ? v + vec_load_upto(to, left) : v, left);
}

static void max_grad(const struct pool_window *window, float *dx, const float *dy, const int32_t *winners,
                     bool accumulate) {
    const struct pool_window w = *window;
    for (int64_t c = 0; c < w.channels; c += LANES) {
        const int64_t left = w.channels - c;
        const ivec gradient = (ivec)vec_load_upto(dy + c, left), winner = (ivec)vec_load_upto(winners + c, left);
        FOR_EACH_TAP (w)
            deposit(dx + offset + c, (vec)((winner == (int32_t)tap) & gradient), left, accumulate);
    }
}

static void average_grad(const struct pool_window *window, float *dx, const float *dy, float divisor, bool accumulate) {
    const struct pool_window w = *window;
    for (int64_t c = 0; c < w.channels; c += LANES) {
        const vec share = vec_load_upto(dy + c, w.channels - c) / divisor;
        FOR_EACH_TAP (w)
            deposit(dx + offset + c, share, w.channels - c, accumulate);
    }
}

const struct simd_pools FOR_THIS_SET(simd_pools_) = {max, average, max_grad, average_grad};
