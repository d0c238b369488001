/* The ways into and out of tiles. */
#include "backend/cpu/simd/vector.h"

#if REAL_BITS == 32
#include "backend/cpu/simd/halves.h"
#endif

INLINE void copy_row(real *to, const real *from, int64_t n) {
    for (int64_t i = 0; i < n; i += LANES)
        vec_store_upto(to + i, vec_load_upto(from + i, n - i), n - i);
}

static void gather_transposed(struct tile t, real *to, const real *from, int64_t stride) {
    const int64_t rows = t.rows / 4 * 4, cols = t.cols / 4 * 4;
    for (int64_t c = 0; c < cols; c += 4) {
        const real *const lines[4] = {from + c * stride, from + (c + 1) * stride, from + (c + 2) * stride,
                                      from + (c + 3) * stride};
        for (int64_t r = 0; r < rows; r += 4)
            transpose_4x4(to + r * t.cols + c, t.cols, lines, r);
    }
    for (int64_t c = 0; c < t.cols; c++)
        for (int64_t r = c < cols ? rows : 0; r < t.rows; r++)
            to[r * t.cols + c] = from[c * stride + r];
}

static void gather_reals(struct tile t, real *to, const real *from, struct strides s) {
    if (s.row == 1 && s.col > 1) {
        gather_transposed(t, to, from, s.col);
        return;
    }
    for (int64_t r = 0; r < t.rows; r++, to += t.cols, from += s.row) {
        if (s.col == 1)
            copy_row(to, from, t.cols);
        else if (s.col == 0)
            for (int64_t c = 0; c < t.cols; c += LANES)
                vec_store_upto(to + c, vec_splat(*from), t.cols - c);
        else
            for (int64_t c = 0; c < t.cols; c++)
                to[c] = from[c * s.col];
    }
}

static void scatter_reals(struct tile t, const real *from, real *to, struct strides s) {
    for (int64_t r = 0; r < t.rows; r++, from += t.cols, to += s.row) {
        if (s.col == 1)
            copy_row(to, from, t.cols);
        else
            for (int64_t c = 0; c < t.cols; c++)
                to[c * s.col] = from[c];
    }
}

#if REAL_BITS == 32
/* 16-bit entries are converted as one run. Where a view's are not one, they pass through a dense copy. */
static void copy_halves(struct tile t, uint16_t *to, struct strides to_s, const uint16_t *from, struct strides from_s) {
    for (int64_t r = 0; r < t.rows; r++, to += to_s.row, from += from_s.row) {
        if (to_s.col == 1 && from_s.col == 1)
            memcpy(to, from, (size_t)t.cols * sizeof *to);
        else if (to_s.col == 1 && from_s.col == 0)
            for (int64_t c = 0, bits = *from; c < t.cols; c++)
                to[c] = (uint16_t)bits;
        else
            for (int64_t c = 0; c < t.cols; c++)
                /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): all rows * cols entries were narrowed */
                to[c * to_s.col] = from[c * from_s.col];
    }
}

static void gather_halves(struct tile t, float *to, const uint16_t *from, enum dtype dtype, struct strides s) {
    uint16_t dense[TILE_MAX];
    const bool run = t.rows == 1 && s.col == 1;
    if (!run)
        copy_halves(t, dense, (struct strides){t.cols, 1}, from, s);
    halves_widen(dtype, to, run ? from : dense, t.rows * t.cols);
}

static void scatter_halves(struct tile t, const float *from, uint16_t *to, enum dtype dtype, struct strides s) {
    uint16_t dense[TILE_MAX];
    const bool run = t.rows == 1 && s.col == 1;
    halves_narrow(dtype, run ? to : dense, from, t.rows * t.cols);
    if (!run)
        copy_halves(t, to, s, dense, (struct strides){t.cols, 1});
}
#endif

/* Rows that follow each other in memory are one row. */
INLINE struct tile join_rows(struct tile t, struct strides s) {
    return s.row == t.cols * s.col ? (struct tile){1, t.rows * t.cols} : t;
}

static void gather(struct tile t, void *to, const void *from, enum dtype dtype, struct strides s) {
    t = join_rows(t, s);
    if (dtype == REAL_DTYPE)
        gather_reals(t, to, from, s);
#if REAL_BITS == 32
    else if (dtype_size(dtype) == 2)
        gather_halves(t, to, from, dtype, s);
#endif
    else
        for (int64_t r = 0; r < t.rows; r++)
            for (int64_t c = 0; c < t.cols; c++)
                ((real *)to)[r * t.cols + c] = (real)dtype_load(dtype, from, r * s.row + c * s.col);
}

static void scatter(struct tile t, const void *from, void *to, enum dtype dtype, struct strides s) {
    t = join_rows(t, s);
    if (dtype == REAL_DTYPE)
        scatter_reals(t, from, to, s);
#if REAL_BITS == 32
    else if (dtype_size(dtype) == 2)
        scatter_halves(t, from, to, dtype, s);
#endif
    else
        for (int64_t r = 0; r < t.rows; r++)
            for (int64_t c = 0; c < t.cols; c++)
                dtype_store(dtype, to, r * s.row + c * s.col, ((const real *)from)[r * t.cols + c]);
}

const struct simd_moves FOR_THIS_SET(simd_moves_) = {gather, scatter};
