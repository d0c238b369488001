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

static void max(const struct pool_window *window, const void *x, void *y, int32_t *winners) {
    const struct pool_window w = *window;
    for (int64_t c = 0; c < w.channels; c += LANES) {
        const int64_t left = w.channels - c;
        vec best = vec_load_upto((const real *)x + c, left);
        ivec winner = w.first_tap + (ivec){0};
        FOR_EACH_TAP (w) {
            const vec v = vec_load_upto((const real *)x + offset + c, left);
            const ivec better = (v > best) | (v != v); /* NOLINT(misc-redundant-expression): NaN wins */
            best = vec_select(better, v, best);
            winner = (better & (lane_int)tap) | (~better & winner);
        }
        vec_store_upto((real *)y + c, best, left);
        if (winners)
            store_taps(winners + c, winner, left);
    }
}

static void average(const struct pool_window *window, const void *x, void *y, double divisor) {
    const struct pool_window w = *window;
    for (int64_t c = 0; c < w.channels; c += LANES) {
        const int64_t left = w.channels - c;
        vec sum = {0}, lost = {0};
        FOR_EACH_TAP (w) { /* Kahan's summation: a window may be a whole volume */
            const vec term = vec_load_upto((const real *)x + offset + c, left) - lost, next = sum + term;
            lost = vec_select(next - next == 0, (next - sum) - term, (vec){0}); /* NOLINT(misc-redundant-expression) */
            sum = next;
        }
        vec_store_upto((real *)y + c, sum / (real)divisor, left);
    }
}

INLINE void deposit(real *to, vec v, int64_t left, bool accumulate) {
    vec_store_upto(to, accumulate ? v + vec_load_upto(to, left) : v, left);
}

static void max_grad(const struct pool_window *window, void *dx, const void *dy, const int32_t *winners,
                     bool accumulate) {
    const struct pool_window w = *window;
    for (int64_t c = 0; c < w.channels; c += LANES) {
        const int64_t left = w.channels - c;
        const ivec gradient = (ivec)vec_load_upto((const real *)dy + c, left), winner = load_taps(winners + c, left);
        FOR_EACH_TAP (w)
            deposit((real *)dx + offset + c, (vec)((winner == (lane_int)tap) & gradient), left, accumulate);
    }
}

static void average_grad(const struct pool_window *window, void *dx, const void *dy, double divisor, bool accumulate) {
    const struct pool_window w = *window;
    for (int64_t c = 0; c < w.channels; c += LANES) {
        const vec share = vec_load_upto((const real *)dy + c, w.channels - c) / (real)divisor;
        FOR_EACH_TAP (w)
            deposit((real *)dx + offset + c, share, w.channels - c, accumulate);
    }
}

const struct simd_pools FOR_THIS_SET(simd_pools_) = {max, average, max_grad, average_grad};
