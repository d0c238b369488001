/* Vectors as wide as this build's instruction set, in the compiler's generic notation. The build defines SIMD_NAME,
 * SIMD_BYTES (of a vector) and REAL_BITS (of an entry). */
#ifndef SUNDER_BACKEND_CPU_SIMD_VECTOR_H
#define SUNDER_BACKEND_CPU_SIMD_VECTOR_H

#include <string.h>

#include "backend/cpu/simd.h"

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
#define FOR_THIS_SET(prefix) PASTE(PASTE(prefix, SIMD_NAME), PASTE(_, REAL_BITS))

extern const struct simd_tiles FOR_THIS_SET(simd_tiles_);
extern const struct simd_moves FOR_THIS_SET(simd_moves_);
extern const struct simd_products FOR_THIS_SET(simd_products_);
extern const struct simd_pools FOR_THIS_SET(simd_pools_);
extern const struct simd_sparse FOR_THIS_SET(simd_sparse_);
extern const struct simd_narrow FOR_THIS_SET(simd_narrow_);
extern const struct simd_attention FOR_THIS_SET(simd_attention_);
extern const struct simd_winograd FOR_THIS_SET(simd_winograd_);
void FOR_THIS_SET(simd_run_chain_)(const struct chain *chain, int64_t count);

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

#if REAL_BITS == 32
typedef float real;
#else
typedef double real;
#endif
typedef PASTE(PASTE(int, REAL_BITS), _t) lane_int;
#define REAL_DTYPE PASTE(DTYPE_F, REAL_BITS)

enum { LANES = SIMD_BYTES / sizeof(real), WORDS_PER_LANE = REAL_BITS / 32 };

typedef real vec __attribute__((vector_size(SIMD_BYTES)));
typedef lane_int ivec __attribute__((vector_size(SIMD_BYTES))); /* a comparison gives -1 or 0 in each lane */

INLINE vec vec_load(const void *from) {
    vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void vec_store(void *to, vec v) {
    memcpy(to, &v, sizeof v);
}

INLINE vec vec_splat(real x) {
    return x - (vec){0};
}

INLINE vec vec_select(ivec mask, vec yes, vec no) {
    return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
}

/* The first `count` 32-bit words only; the others load as zeros. */
#if defined(__AVX512F__) && SIMD_BYTES == 64
#include <immintrin.h>

INLINE vec vec_load_words(const void *from, int64_t count) {
    return (vec)_mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
}

INLINE void vec_store_words(void *to, vec v, int64_t count) {
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), (__m512)v);
}
#elif defined(__AVX2__) && SIMD_BYTES == 32
#include <immintrin.h>

INLINE vec vec_load_words(const void *from, int64_t count) {
    const __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    return (vec)_mm256_maskload_ps(from, mask);
}

/* In halves and quarters, because AMD's processors take some forty cycles over a masked store. */
INLINE void vec_store_words(void *to, vec v, int64_t count) {
    float *at = to;
    __m128 rest = _mm256_castps256_ps128((__m256)v);
    if (count & 4) {
        _mm_storeu_ps(at, rest);
        rest = _mm256_extractf128_ps((__m256)v, 1);
        at += 4;
    }
    if (count & 2) {
        _mm_storeu_si64(at, _mm_castps_si128(rest));
        rest = _mm_movehl_ps(rest, rest);
        at += 2;
    }
    if (count & 1)
        _mm_store_ss(at, rest);
}
#else
INLINE vec vec_load_words(const void *from, int64_t count) {
    vec v = {0};
    memcpy(&v, from, (size_t)count * sizeof(float));
    return v;
}

INLINE void vec_store_words(void *to, vec v, int64_t count) {
    memcpy(to, &v, (size_t)count * sizeof(float));
}
#endif

/* A whole vector, or what is left if that is less. */
INLINE vec vec_load_upto(const void *from, int64_t left) {
    return left >= LANES ? vec_load(from) : vec_load_words(from, left * WORDS_PER_LANE);
}

INLINE void vec_store_upto(void *to, vec v, int64_t left) {
    if (left >= LANES)
        vec_store(to, v);
    else
        vec_store_words(to, v, left * WORDS_PER_LANE);
}

/* Four of the eight entries of a and b. GCC builds a list of entries one by one, through the stack. */
#ifdef __clang__
#define MIX __builtin_shufflevector
#else
#define MIX(a, b, ...) __builtin_shuffle(a, b, (lane_int __attribute__((vector_size(sizeof(a))))){__VA_ARGS__})
#endif

/* to[i][j] = from[j][i] for i, j < 4. */
INLINE void transpose_4x4(real *to, int64_t to_stride, const real *const *from, int64_t column) {
    typedef real quad __attribute__((vector_size(4 * sizeof(real))));
    quad r[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        memcpy(&r[i], from[i] + column, sizeof r[i]);
    const quad a = MIX(r[0], r[1], 0, 4, 1, 5), b = MIX(r[2], r[3], 0, 4, 1, 5);
    const quad c = MIX(r[0], r[1], 2, 6, 3, 7), d = MIX(r[2], r[3], 2, 6, 3, 7);
    const quad t[4] = {MIX(a, b, 0, 1, 4, 5), MIX(a, b, 2, 3, 6, 7), MIX(c, d, 0, 1, 4, 5), MIX(c, d, 2, 3, 6, 7)};
    UNROLL
    for (int i = 0; i < 4; i++)
        memcpy(to + i * to_stride, &t[i], sizeof t[i]);
}

#endif
