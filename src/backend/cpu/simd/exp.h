/* What a softmax needs, inlined into its loops. */
#ifndef SUNDER_BACKEND_CPU_SIMD_EXP_H
#define SUNDER_BACKEND_CPU_SIMD_EXP_H

#include "backend/cpu/simd/vector.h"

/* b, unless a is larger. */
INLINE vec vec_larger(vec a, vec b) {
    return vec_select(a > b, a, b);
}

/* exp(x) for x <= 0, as 2^n exp(r) with |r| <= ln(2) / 2, by Taylor's series to below the last place. What would be
 * subnormal is 0, and NaN stays NaN. */
INLINE vec vec_exp_nonpositive(vec x) {
    enum {
        MANTISSA = REAL_BITS == 32 ? 23 : 52,
        BIAS = REAL_BITS == 32 ? 127 : 1023,
        DEGREE = REAL_BITS == 32 ? 7 : 13
    };
    const real ln2 = (real)0.6931471805599453, log2e = (real)1.4426950408889634;
    const real ln2_high = (real)0.693145751953125, ln2_low = (real)1.4286068203094173e-6; /* n * ln2_high is exact */
    const real rounder = (real)((lane_int)3 << (MANTISSA - 1)) + BIAS; /* leaves n + BIAS in a sum's low bits */
    const vec shifted = x * log2e + rounder, n = shifted - rounder, r = x - n * ln2_high - n * ln2_low;

    double coefficient = 1;
    UNROLL
    for (int i = 2; i <= DEGREE; i++)
        coefficient /= i;
    vec sum = vec_splat((real)coefficient);
    UNROLL
    for (int i = DEGREE; i > 0; i--) {
        coefficient *= i;
        sum = sum * r + (real)coefficient;
    }
    typedef PASTE(PASTE(uint, REAL_BITS), _t) bits __attribute__((vector_size(SIMD_BYTES)));
    return vec_select(x < (1 - BIAS) * ln2, (vec){0}, sum * (vec)((bits)shifted << MANTISSA));
}

#endif
