/* What a softmax needs, inlined into its loops. */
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

enum { EXP_VECTORS = 4 }; /* at once: the steps for one wait on each other for longer than a processor looks ahead */

#define FOR_EACH_VECTOR(v)                                                                                             \
    UNROLL                                                                                                             \
    for (int v = 0; v < EXP_VECTORS; v++)

/* x = exp(x) for x <= 0, as 2^n exp(r) with |r| <= ln(2) / 2, by Taylor's series to about the last place. What would be
 * subnormal is 0, and NaN stays NaN. */
INLINE void exp_nonpositive(vec x[EXP_VECTORS]) {
    enum { MANTISSA = REAL_BITS == 32 ? 23 : 52, DEGREE = REAL_BITS == 32 ? 6 : 13 };
    typedef PASTE(PASTE(uint, REAL_BITS), _t) bits __attribute__((vector_size(SIMD_BYTES)));
    const real ln2_high = (real)0.693145751953125, ln2_low = (real)1.4286068203094173e-6; /* n * ln2_high is exact */
    const real rounder = (real)((lane_int)3 << (MANTISSA - 1)) + EXP_BIAS; /* leaves n + bias in a sum's low bits */
    vec power[EXP_VECTORS], sum[EXP_VECTORS];
    double coefficient = 1;
    UNROLL
    for (int i = 2; i <= DEGREE; i++)
        coefficient /= i;
    FOR_EACH_VECTOR (v) {
        x[v] = vec_larger(vec_splat(EXP_ZERO_BELOW), x[v]);
        power[v] = x[v] * (real)M_LOG2E + rounder;
    }
    FOR_EACH_VECTOR (v) {
        const vec n = power[v] - rounder;
        x[v] = x[v] - n * ln2_high - n * ln2_low;
        power[v] = (vec)((bits)power[v] << MANTISSA);
        sum[v] = vec_splat((real)coefficient);
    }
    UNROLL
    for (int i = DEGREE; i > 0; i--) {
        coefficient *= i;
        FOR_EACH_VECTOR (v)
            sum[v] = sum[v] * x[v] + (real)coefficient;
    }
    FOR_EACH_VECTOR (v)
        x[v] = sum[v] * power[v];
}

#endif
