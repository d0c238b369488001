/* The scalar table's primitives as loops over a tile, and the reductions of a tile. */
#include "backend/cpu/simd/exp.h"

#include <sleef.h>
#include <tgmath.h>

#if defined(__AVX512F__) && SIMD_BYTES == 64
#define SLEEF_BYTES 64
#define SLEEF_32(name) Sleef_##name##f16_u10avx512f
#define SLEEF_64(name) Sleef_##name##d8_u10avx512f
#elif defined(__AVX2__) && SIMD_BYTES == 32
#define SLEEF_BYTES 32
#define SLEEF_32(name) Sleef_##name##f8_u10avx2
#define SLEEF_64(name) Sleef_##name##d4_u10avx2
#else
#define SLEEF_BYTES 16
#define SLEEF_32(name) Sleef_##name##f4_u10
#define SLEEF_64(name) Sleef_##name##d2_u10
#endif
#define SLEEF PASTE(SLEEF_, REAL_BITS)

typedef real sleef_vec __attribute__((vector_size(SLEEF_BYTES)));

/* A vector is one of SLEEF's, unless the portable build is made wider for a test. */
union sleef_parts {
    vec whole;
    sleef_vec part[SIMD_BYTES / SLEEF_BYTES];
};

/* The compiler vectorises the arithmetic ones. It cannot vectorise a call, so the common functions come from SLEEF. */
#define FROM_SLEEF(X) X(expm1) X(log) X(log1p) X(tanh) X(erf) X(sin) X(cos)

#define X(name, arity, value, ...)                                                                                     \
    static void loop_##name(int64_t n, void *y, const void *as, const void *bs, const void *cs) {                      \
        _Pragma("omp simd") for (int64_t i = 0; i < n; i++) {                                                          \
            const real a = ((const real *)as)[i], b = ((const real *)bs)[i], c = ((const real *)cs)[i];                \
            (void)b, (void)c;                                                                                          \
            ((real *)y)[i] = (real)(value);                                                                            \
        }                                                                                                              \
    }
SCALAR_PRIMITIVES(X) /* NOLINT(misc-redundant-expression): a != a and a - a test for NaN */
#undef X

#define X(name)                                                                                                        \
    static void sleef_##name(int64_t n, void *y, const void *a, const void *b, const void *c) {                        \
        (void)b, (void)c;                                                                                              \
        for (int64_t i = 0; i < n; i += LANES) {                                                                       \
            union sleef_parts v = {vec_load_upto((const real *)a + i, n - i)};                                         \
            for (int k = 0; k < COUNT(v.part); k++)                                                                    \
                v.part[k] = SLEEF(name)(v.part[k]);                                                                    \
            vec_store_upto((real *)y + i, v.whole, n - i);                                                             \
        }                                                                                                              \
    }
FROM_SLEEF(X)
#undef X

/* The same bits as in a chain. */
static void quick_exp(int64_t n, void *y, const void *a, const void *b, const void *c) {
    (void)b, (void)c;
    for (int64_t i = 0; i < n; i += EXP_VECTORS * LANES) {
        vec x[EXP_VECTORS];
        FOR_EACH_VECTOR (v)
            x[v] = i + v * LANES < n ? vec_load_upto((const real *)a + i + v * LANES, n - i - v * LANES) : (vec){0};
        exp_vectors(x, true);
        FOR_EACH_VECTOR (v)
            if (i + v * LANES < n)
                vec_store_upto((real *)y + i + v * LANES, x[v], n - i - v * LANES);
    }
}

static simd_scalar *scalar(enum scalar f) {
#define FAST(name) [SCALAR_##name] = sleef_##name,
#define PLAIN(name, ...) [SCALAR_##name] = loop_##name,
    static simd_scalar *const fast[SCALAR_COUNT] = {[SCALAR_exp] = quick_exp, FROM_SLEEF(FAST)};
    static simd_scalar *const plain[SCALAR_COUNT] = {SCALAR_PRIMITIVES(PLAIN)};
    return fast[f] ? fast[f] : plain[f];
}

/* Sums are kept in double. Four vectors of them at a time hide the latency of an addition. */
enum { WIDE_LANES = SIMD_BYTES / sizeof(double), CHAINS = 4, STRIP = CHAINS * WIDE_LANES };

typedef double wide __attribute__((vector_size(SIMD_BYTES)));

INLINE double addend(double x, bool squared) {
    return squared ? x * x : x;
}

INLINE wide addends(const real *from, bool squared) {
    wide w;
    UNROLL
    for (int i = 0; i < WIDE_LANES; i++)
        w[i] = from[i];
    return squared ? w * w : w;
}

INLINE double sum_row(const real *x, int64_t n, bool squared) {
    wide chain[CHAINS] = {{0}};
    const int64_t whole = n / STRIP * STRIP;
    for (int64_t i = 0; i < whole; i += STRIP) {
        UNROLL
        for (int j = 0; j < CHAINS; j++)
            chain[j] += addends(x + i + j * WIDE_LANES, squared);
    }
    const wide lanes = (chain[0] + chain[1]) + (chain[2] + chain[3]);
    double sum = 0;
    for (int j = 0; j < WIDE_LANES; j++)
        sum += lanes[j];
    for (int64_t i = whole; i < n; i++)
        sum += addend(x[i], squared);
    return sum;
}

INLINE void sum_columns(struct tile t, const real *x, double *totals, bool squared) {
    int64_t c = 0;
    for (; c + STRIP <= t.cols; c += STRIP) {
        wide chain[CHAINS];
        UNROLL
        for (int j = 0; j < CHAINS; j++)
            memcpy(&chain[j], totals + c + j * WIDE_LANES, sizeof chain[j]);
        for (int64_t r = 0; r < t.rows; r++) {
            UNROLL
            for (int j = 0; j < CHAINS; j++)
                chain[j] += addends(x + r * t.cols + c + j * WIDE_LANES, squared);
        }
        UNROLL
        for (int j = 0; j < CHAINS; j++)
            memcpy(totals + c + j * WIDE_LANES, &chain[j], sizeof chain[j]);
    }
    for (; c < t.cols; c++) {
        double even = 0, odd = t.rows % 2 ? addend(x[(t.rows - 1) * t.cols + c], squared) : 0;
        for (int64_t r = 0; r + 1 < t.rows; r += 2) {
            even += addend(x[r * t.cols + c], squared);
            odd += addend(x[(r + 1) * t.cols + c], squared);
        }
        totals[c] += even + odd;
    }
}

/* NaN wins, as in the scalar table. */
INLINE double combine(enum combiner combiner, double total, double x) {
    if (combiner == COMBINE_SUM)
        return total + x;
    return (combiner == COMBINE_MAX ? x > total : x < total) || isnan(x) ? x : total;
}

static double max_row(const real *x, int64_t n, double top) {
    const int64_t whole = n / LANES * LANES;
    if (whole) {
        vec lane = vec_load(x);
        for (int64_t i = LANES; i < whole; i += LANES) {
            const vec v = vec_load(x + i);
            lane = vec_select((v > lane) | (v != v), v, lane); /* NOLINT(misc-redundant-expression): NaN */
        }
        for (int j = 0; j < LANES; j++)
            top = combine(COMBINE_MAX, top, lane[j]);
    }
    for (int64_t i = whole; i < n; i++)
        top = combine(COMBINE_MAX, top, x[i]);
    return top;
}

INLINE void reduce_as(struct tile t, const real *from, double *totals, struct strides s, enum combiner combiner,
                      bool squared) {
    if (s.row == 0 && s.col == 0)
        t = (struct tile){1, t.rows * t.cols};
    if (combiner == COMBINE_SUM && s.row == 0 && s.col == 1) {
        sum_columns(t, from, totals, squared);
        return;
    }
    for (int64_t r = 0; r < t.rows; r++, from += t.cols, totals += s.row) {
        if (s.col == 0 && combiner == COMBINE_SUM)
            *totals += sum_row(from, t.cols, squared);
        else if (s.col == 0 && combiner == COMBINE_MAX)
            *totals = max_row(from, t.cols, *totals);
        else
            for (int64_t c = 0; c < t.cols; c++)
                totals[c * s.col] = combine(combiner, totals[c * s.col], addend(from[c], squared));
    }
}

static void reduce(struct tile t, const void *tile, double *totals, struct strides s, enum combiner combiner,
                   bool squared) {
    if (squared)
        reduce_as(t, tile, totals, s, COMBINE_SUM, true);
    else
        reduce_as(t, tile, totals, s, combiner, false);
}

const struct simd_tiles FOR_THIS_SET(simd_tiles_) = {scalar, FOR_THIS_SET(simd_run_chain_), reduce};
