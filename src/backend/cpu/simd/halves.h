/* dtype_widen and dtype_narrow on vectors, for the fp32 builds. Flushing subnormals to zero changes no result: bf16
 * takes only integer arithmetic, fp16's subnormals are normal in fp32, and the processor's conversions ignore that
 * mode. */
#ifndef SUNDER_BACKEND_CPU_SIMD_HALVES_H
#define SUNDER_BACKEND_CPU_SIMD_HALVES_H

#include "backend/cpu/simd/vector.h"

typedef uint16_t hvec __attribute__((vector_size(SIMD_BYTES / 2)));
typedef uint32_t uvec __attribute__((vector_size(SIMD_BYTES)));

#define FP32_SIGN 0x80000000U
#define FP32_INFINITY 0x7F800000
#define FP32_NAN 0x7FC00000

INLINE uvec uvec_select(ivec mask, uvec yes, uvec no) {
    return (uvec)vec_select(mask, (vec)yes, (vec)no);
}

INLINE ivec magnitude_of(vec v) {
    return (ivec)((uvec)v & ~FP32_SIGN);
}

/* Between 16-bit lanes and the low halves of 32-bit ones. GCC splits the generic conversion of an AVX2 vector. */
#if defined(__AVX2__) && SIMD_BYTES == 32
INLINE uvec extend(hvec h) {
    return (uvec)_mm256_cvtepu16_epi32((__m128i)h);
}

INLINE hvec shorten(uvec u) {
    return (hvec)_mm_packus_epi32(_mm256_castsi256_si128((__m256i)u), _mm256_extracti128_si256((__m256i)u, 1));
}
#else
INLINE uvec extend(hvec h) {
    return __builtin_convertvector(h, uvec);
}

INLINE hvec shorten(uvec u) {
    return __builtin_convertvector(u, hvec);
}
#endif

INLINE vec widen_bf16(hvec h) {
    return (vec)(extend(h) << 16);
}

INLINE hvec narrow_bf16(vec v) {
    const uvec word = (uvec)v, rounded = word + 0x7FFF + (word >> 16 & 1);
    return shorten(uvec_select(magnitude_of(v) > FP32_INFINITY, word | FP32_NAN, rounded) >> 16);
}

/* A NaN keeps only its sign on the way to and from fp16. */
INLINE vec without_payload(vec v) {
    return vec_select(magnitude_of(v) > FP32_INFINITY, (vec)(((uvec)v & FP32_SIGN) | FP32_NAN), v);
}

#if defined(__AVX512F__) && SIMD_BYTES == 64
INLINE vec widen_fp16(hvec h) {
    return without_payload(_mm512_cvtph_ps((__m256i)h));
}

INLINE hvec narrow_fp16(vec v) {
    return (hvec)_mm512_maskz_cvtps_ph(0xFFFF, without_payload(v), _MM_FROUND_TO_NEAREST_INT);
}
#elif defined(__AVX2__) && SIMD_BYTES == 32
INLINE vec widen_fp16(hvec h) {
    return without_payload(_mm256_cvtph_ps((__m128i)h));
}

INLINE hvec narrow_fp16(vec v) {
    return (hvec)_mm256_cvtps_ph(without_payload(v), _MM_FROUND_TO_NEAREST_INT);
}
#else
enum { REBIAS = (127 - 15) << 23, DROPPED = 23 - 10 }; /* how the exponents and the fractions differ */

INLINE vec widen_fp16(hvec h) {
    const uvec bits = extend(h), size = bits & 0x7FFF;
    const vec subnormal = __builtin_convertvector((ivec)size, vec) * 0x1p-24F;
    uvec word = uvec_select((ivec)size < 0x400, (uvec)subnormal, (size << DROPPED) + REBIAS);
    word |= (uvec)((ivec)size >= 0x7C00) & FP32_INFINITY;
    return without_payload((vec)(word | (bits & 0x8000) << 16));
}

/* The last place of 0.5 is that of fp16's subnormals, so adding it rounds to one of those. */
INLINE hvec narrow_fp16(vec v) {
    const uvec size = (uvec)magnitude_of(v);
    const uvec subnormal = (uvec)((vec)size + 0.5F) - (uvec)vec_splat(0.5F);
    const uvec normal = (size - REBIAS + 0xFFF + (size >> DROPPED & 1)) >> DROPPED;
    const uvec beyond = 0x7C00 | ((uvec)((ivec)size > FP32_INFINITY) & 0x200);
    const uvec bits = uvec_select((vec)size < 0x1p-14F, subnormal, uvec_select((vec)size < 65520, normal, beyond));
    return shorten(bits | ((uvec)v & FP32_SIGN) >> 16);
}
#endif

/* `count` is at most LANES, and a constant but at the end of a run. */
INLINE void widen_lanes(enum dtype dtype, float *to, const uint16_t *from, int64_t count) {
    hvec h = {0};
    memcpy(&h, from, (size_t)count * sizeof *from);
    vec_store_upto(to, dtype == DTYPE_BF16 ? widen_bf16(h) : widen_fp16(h), count);
}

INLINE void narrow_lanes(enum dtype dtype, uint16_t *to, const float *from, int64_t count) {
    const vec v = vec_load_upto(from, count);
    const hvec h = dtype == DTYPE_BF16 ? narrow_bf16(v) : narrow_fp16(v);
    memcpy(to, &h, (size_t)count * sizeof *to);
}

INLINE void halves_widen(enum dtype dtype, float *to, const uint16_t *from, int64_t count) {
    for (; count >= LANES; count -= LANES, to += LANES, from += LANES)
        widen_lanes(dtype, to, from, LANES);
    if (count > 0)
        widen_lanes(dtype, to, from, count);
}

INLINE void halves_narrow(enum dtype dtype, uint16_t *to, const float *from, int64_t count) {
    for (; count >= LANES; count -= LANES, to += LANES, from += LANES)
        narrow_lanes(dtype, to, from, LANES);
    if (count > 0)
        narrow_lanes(dtype, to, from, count);
}

#endif
