/* The register kernel of every product, and the packing of its operands. */
#include "backend/cpu/simd/vector.h"

enum { VECTORS = SIMD_BYTES == 64 ? 4 : 2, PANEL = VECTORS * LANES }; /* 24 of 32 registers, or 12 of 16, hold sums */

static void pack_contiguous(real *to, const real *from, struct axis_map k, struct range depth, int64_t cols,
                            int64_t width, int64_t padded) {
    const int64_t length = range_length(depth), whole = cols / width * width;
    for (int64_t i = 0; i < length; i++) {
        const real *line = from + axis_offset(k, depth.lo + i);
        int64_t j = 0;
        for (; width == PANEL && j < whole; j += PANEL)
            memcpy(to + j * length + i * PANEL, line + j, PANEL * sizeof *to);
        for (; width == PRODUCT_ROWS && j < whole; j += PRODUCT_ROWS)
            memcpy(to + j * length + i * PRODUCT_ROWS, line + j, PRODUCT_ROWS * sizeof *to);
        for (; j < padded; j += width) {
            const int64_t wide = min64(width, padded - j);
            real *row = to + j * length + i * wide;
            for (int64_t c = 0; c < wide; c += LANES)
                vec_store_upto(row + c, vec_load_upto(line + j + c, max64(0, cols - j - c)), wide - c);
        }
    }
}

/* One panel. Columns that are contiguous along k are transposed four at a time. */
static void pack_panel(real *to, const real *from, struct axis_map k, struct range depth, struct axis_map j,
                       struct range cols, int64_t wide) {
    const int64_t length = range_length(depth), count = range_length(cols);
    const bool transposed = !k.offset && k.stride == 1;
    const int64_t quick_cols = transposed ? count / 4 * 4 : 0, quick_depth = length / 4 * 4;
    for (int64_t c = 0; c < quick_cols; c += 4) {
        const real *lines[4];
        for (int q = 0; q < 4; q++)
            lines[q] = from + axis_offset(j, cols.lo + c + q) + depth.lo;
        for (int64_t i = 0; i < quick_depth; i += 4)
            transpose_4x4(to + i * wide + c, wide, lines, i);
    }
    for (int64_t c = 0; c < wide; c++) {
        const real *line = c < count ? from + axis_offset(j, cols.lo + c) : NULL;
        for (int64_t i = c < quick_cols ? quick_depth : 0; i < length; i++)
            to[i * wide + c] = line ? line[axis_offset(k, depth.lo + i)] : 0;
    }
}

static void pack(void *to, const void *from, struct axis_map k, struct range depth, struct axis_map j,
                 struct range cols, int64_t width, int64_t grain) {
    const int64_t padded = round_up(range_length(cols), grain);
    if (!j.offset && j.stride == 1) {
        pack_contiguous(to, (const real *)from + cols.lo, k, depth, range_length(cols), width, padded);
        return;
    }
    for (int64_t c = 0; c < padded; c += width)
        pack_panel((real *)to + c * range_length(depth), from, k, depth, j,
                   (struct range){cols.lo + c, min64(cols.hi, cols.lo + c + width)}, min64(width, padded - c));
}

/* `vectors` is a constant wherever this is inlined, so the sums stay in registers. */
INLINE void multiply_panel(const struct product *p, int64_t first, int vectors) {
    vec sum[PRODUCT_ROWS][VECTORS];
    const real *a[PRODUCT_ROWS], *b = (const real *)p->b + first * p->b_depth + p->b_first * vectors * LANES;
    UNROLL
    for (int r = 0; r < PRODUCT_ROWS; r++) {
        a[r] = p->a[r];
        UNROLL
        for (int v = 0; v < vectors; v++) {
            sum[r][v] = (vec){0};
            __builtin_prefetch((real *)p->c[r] + first + v * LANES, 1);
        }
    }
    const int64_t step = p->a_step;
    for (int64_t run = 0; run < p->runs; run++) {
        const real *end = b + p->depth * vectors * LANES;
#pragma GCC unroll 2
        for (int64_t at = run * p->a_jump; b < end; at += step, b += vectors * LANES) {
            vec column[VECTORS];
            UNROLL
            for (int v = 0; v < vectors; v++)
                column[v] = vec_load(b + v * LANES);
            UNROLL
            for (int r = 0; r < PRODUCT_ROWS; r++) {
                UNROLL
                for (int v = 0; v < vectors; v++)
                    sum[r][v] += a[r][at] * column[v];
            }
        }
    }
    const int64_t rows = p->rows, cols = p->cols - first;
    const bool accumulate = p->accumulate;
    UNROLL
    for (int r = 0; r < PRODUCT_ROWS; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++) {
            const int64_t left = v + 1 < vectors ? LANES : cols - v * LANES;
            real *c = (real *)p->c[r] + first + v * LANES;
            if (r < rows)
                vec_store_upto(c, accumulate ? sum[r][v] + vec_load_upto(c, left) : sum[r][v], left);
        }
    }
}

static void multiply(const struct product *p) {
    for (int64_t first = 0; first < p->cols; first += PANEL) {
        const int64_t vectors = ceil_div(p->cols - first, LANES);
        if (vectors >= VECTORS)
            multiply_panel(p, first, VECTORS);
        else if (vectors == 1)
            multiply_panel(p, first, 1);
#if SIMD_BYTES == 64
        else if (vectors == 2)
            multiply_panel(p, first, 2);
        else
            multiply_panel(p, first, 3);
#endif
    }
}

INLINE void copy_short_runs(real *to, int64_t to_step, const real *from, int64_t from_step, int64_t count,
                            size_t bytes) {
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step, from + i * from_step, bytes);
}

static void copy_runs(void *target, int64_t to_step, const void *source, int64_t from_step, int64_t count,
                      int64_t length) {
    real *to = target;
    const real *from = source;
    if (from && length == 1)
        copy_short_runs(to, to_step, from, from_step, count, sizeof(real));
    else if (from && length == 4)
        copy_short_runs(to, to_step, from, from_step, count, 4 * sizeof(real));
    else
        for (int64_t i = 0; i < count; i++, to += to_step)
            for (int64_t c = 0; c < length; c += LANES)
                vec_store_upto(to + c, from ? vec_load_upto(from + i * from_step + c, length - c) : (vec){0},
                               length - c);
}

static void collect(const struct collection *collection, void *to, const void *from) {
    const struct collection c = *collection;
    const real *sums = from;
    for (int64_t k = 0; k < c.length; k++, sums += c.row_stride) {
        real total[COLLECT_FILTERS] = {0}, *entry = (real *)to + c.offset[k];
        const int64_t filters = min64(c.filters, COLLECT_FILTERS);
        for (int64_t set = 0; set < c.sets; set++)
            for (int64_t f = 0; f < filters; f++)
                total[f] += sums[set * c.set_stride + f];
        for (int64_t f = 0; f < filters; f++)
            entry[f * c.filter_stride] = total[f];
    }
}

const struct simd_products FOR_THIS_SET(simd_products_) = {sizeof(real), LANES,     PANEL,  pack,
                                                           multiply,     copy_runs, collect};
