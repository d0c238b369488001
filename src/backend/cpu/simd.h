/* The inner loops of the CPU kernels. The files under simd/ are compiled once for each instruction set, and each build
 * fills one of these tables. */
#ifndef SUNDER_BACKEND_CPU_SIMD_H
#define SUNDER_BACKEND_CPU_SIMD_H

#include "base/error.h"
#include "graph/ops.h"
#include "graph/scalar.h"

/* ---- Tiles of an expression: rows x cols floats, dense ---- */

struct tile {
    int64_t rows, cols;
};

struct strides {
    int64_t row, col;
};

/* y[i] = f(a[i], b[i], c[i]). y may be any of the arguments. Meanwhile n floats at the address `ahead` are fetched into
 * cache, so that memory is busy with the next tile while the terms of this one are computed. */
typedef void simd_scalar(int64_t n, float *y, const float *a, const float *b, const float *c, uintptr_t ahead);

struct simd_tiles {
    simd_scalar *(*scalar)(enum scalar primitive);
    void (*gather)(struct tile tile, float *to, const float *from, struct strides strides);
    void (*scatter)(struct tile tile, const float *from, float *to, struct strides strides);

    /* Combines each entry into its total; the stride is 0 along what is reduced. */
    void (*reduce)(struct tile tile, const float *from, double *totals, struct strides strides, enum combiner combiner);
};

/* ---- Products ---- */

enum { PRODUCT_ROWS = 6 }; /* with the vectors of a panel, these fill the registers */

/* Where index i of an operand's axis lies: at offset[i] if there is a table, else at i * stride. */
struct axis_map {
    int64_t stride;
    const int64_t *offset;
};

static inline int64_t axis_offset(struct axis_map map, int64_t i) {
    return map.offset ? map.offset[i] : i * map.stride;
}

/* c[r, j] (+)= the sum over k of a[r, k] * b[k, j], for r < rows and j < cols. Along k, a comes in `runs` of `depth`
 * entries: a[r][run * a_jump + i * a_step]. b is packed with b_depth rows, of which those from b_first on are used. */
struct product {
    const float *a[PRODUCT_ROWS]; /* all must be readable, whatever `rows` is */
    int64_t a_step, a_jump, depth, runs;
    const float *b;
    int64_t b_first, b_depth;
    float *c[PRODUCT_ROWS];
    int64_t rows, cols;
    bool accumulate;
};

struct simd_products {
    int64_t lanes, panel; /* the floats in a vector, and the columns that one pass over a product's rows takes */

    /* Packs from[k, j] as panels of `width` columns, each [depth][width]. The last is filled with zeros up to a
     * multiple of `grain`, and is only that wide. */
    void (*pack)(float *to, const float *from, struct axis_map k, struct range depth, struct axis_map j,
                 struct range cols, int64_t width, int64_t grain);
    void (*multiply)(const struct product *product);

    /* Copies `count` runs of `length` floats, or zeros if `from` is NULL. */
    void (*copy_runs)(float *to, int64_t to_step, const float *from, int64_t from_step, int64_t count, int64_t length);
};

/* ---- Pooling: one position, all channels ---- */

/* The part of a window that lies inside the piece: how far from its first entry, and which taps of the window. */
struct pool_window {
    int64_t extent[SPATIAL_MAX], stride[SPATIAL_MAX];
    int32_t first_tap, tap_stride[SPATIAL_MAX];
    int64_t channels;
};

struct simd_pools {
    void (*max)(const struct pool_window *w, const float *x, float *y, int32_t *winners); /* winners may be NULL */
    void (*average)(const struct pool_window *w, const float *x, float *y, float divisor);

    /* These add to dx if `accumulate`, and otherwise set it. */
    void (*max_grad)(const struct pool_window *w, float *dx, const float *dy, const int32_t *winners, bool accumulate);
    void (*average_grad)(const struct pool_window *w, float *dx, const float *dy, float divisor, bool accumulate);
};

struct simd {
    const char *name;
    const struct simd_tiles *tiles;
    const struct simd_products *products;
    const struct simd_pools *pools;
};

/* The widest that the processor has, or the one that SUNDER_SIMD names. */
sunder_status simd_choose(const struct simd **simd, sunder_error *err);

#endif
