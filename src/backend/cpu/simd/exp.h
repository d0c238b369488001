/* exp, inlined into the loops of a softmax and of an expression. */
#ifndef SUNDER_BACKEND_CPU_SIMD_EXP_H
#define SUNDER_BACKEND_CPU_SIMD_EXP_H

#include <math.h>

#include "backend/cpu/simd/vector.h"

/* b, unless a is larger. */
INLINE vec vec_larger(vec a, vec b) {
#if defined(__AVX512F__) && SIMD_BYTES == 64
    return REAL_BITS == 32 ? (vec)_mm512_max_ps((__m512)a, (__m512)b) : (vec)_mm512_max_pd((__m512d)a, (__m512d)b);
#elif defined(__AVX2__) && SIMD_BYTES == 32
    return REAL_BITS == 32 ? (vec)_mm256_max_ps((__m256)a, (__m256)b) : (vec)_mm256_max_pd((__m256d)a, (__m256d)b);
#else
    return vec_select(a > b, a, b);
#endif
}

enum { EXP_BIAS = REAL_BITS == 32 ? 127 : 1023 };
#define EXP_ZERO_BELOW ((real)(-EXP_BIAS * M_LN2)) /* there the bits of 2^n are those of 0 */
#define EXP_INFINITE_FROM ((real)((EXP_BIAS + 2) * M_LN2))

enum { EXP_VECTORS = 4 }; /* at once: the steps for one wait on each other for longer than a processor looks ahead */

#define FOR_EACH_VECTOR(v)                                                                                             \
    UNROLL                                                                                                             \
    for (int v = 0; v < EXP_VECTORS; v++) /* NOLINT(bugprone-macro-parentheses): v is declared here */

/* x = exp(x), as 2^n exp(r) with |r| <= ln(2) / 2, by Taylor's series. What would be subnormal is 0, and NaN stays
 * NaN. The `general` form is good to about the last place; the other takes only x <= 0, and is good to three. */
INLINE void exp_vectors(vec x[EXP_VECTORS], bool general) {
    enum { MANTISSA = REAL_BITS == 32 ? 23 : 52 };
    const int degree = REAL_BITS == 32 ? 6 + general : 13;
    typedef PASTE(PASTE(uint, REAL_BITS), _t) bits __attribute__((vector_size(SIMD_BYTES)));
    const real ln2_high = (real)0.693145751953125, ln2_low = (real)1.4286068203094173e-6; /* n * ln2_high is exact */
    const real rounder = (real)((lane_int)3 << (MANTISSA - 1)) + EXP_BIAS; /* leaves n + bias in a sum's low bits */
    vec power[EXP_VECTORS], sum[EXP_VECTORS];
    ivec halved[EXP_VECTORS]; /* -1 where 2^n itself might overflow, so that the result is doubled at the end */
    double coefficient = 1;
    UNROLL
    for (int i = 2; i <= degree; i++)
        coefficient /= i;
    FOR_EACH_VECTOR (v) {
        x[v] = vec_larger(vec_splat(EXP_ZERO_BELOW), x[v]);
        if (general)
            x[v] = vec_select(x[v] > EXP_INFINITE_FROM, vec_splat(EXP_INFINITE_FROM), x[v]);
        power[v] = x[v] * (real)M_LOG2E + rounder;
    }
    FOR_EACH_VECTOR (v) {
        const vec n = power[v] - rounder;
        halved[v] = general ? n > 0 : (ivec){0};
        x[v] = x[v] - n * ln2_high - n * ln2_low;
        power[v] = (vec)(((bits)power[v] + (bits)halved[v]) << MANTISSA);
        sum[v] = vec_splat((real)coefficient);
    }
    UNROLL
    for (int i = degree; i > 0; i--) {
        coefficient *= i;
        FOR_EACH_VECTOR (v)
            sum[v] = sum[v] * x[v] + (real)coefficient;
    }
    FOR_EACH_VECTOR (v) {
        x[v] = sum[v] * power[v];
        if (general)
            x[v] += (vec)((ivec)x[v] & halved[v]);
    }
}

INLINE void exp_nonpositive(vec x[EXP_VECTORS]) {
    exp_vectors(x, false);
}

#endif
