/* Small matrices in a thread's workspace, and their products. Each has room for whole vectors and for rows in fours, so
 * no loop has a ragged end. What lies in that padding is computed with, but never summed over or stored. */
#ifndef SUNDER_BACKEND_CPU_SIMD_BLOCKS_H
#define SUNDER_BACKEND_CPU_SIMD_BLOCKS_H

#include "backend/cpu/simd/vector.h"

struct block {
    real *at;
    int64_t pitch; /* from one row to the next */
};

/* Takes a block from the `*used` entries of a workspace on; of a NULL workspace it only counts. The pitch is an odd
 * number of cache lines, so that a column spreads over all the sets of a cache. */
static inline struct block block_take(real *workspace, int64_t *used, int64_t rows, int64_t cols) {
    const int64_t line = 64 / sizeof(real);
    const struct block block = {workspace ? workspace + *used : NULL, (ceil_div(cols, line) | 1) * line};
    *used += round_up(rows, 4) * block.pitch;
    return block;
}

INLINE real *block_row(struct block block, int64_t row) {
    return block.at + row * block.pitch;
}

INLINE struct block block_from(struct block block, int64_t row) {
    return (struct block){block_row(block, row), block.pitch};
}

INLINE void block_clear(struct block block, struct range rows) {
    memset(block_row(block, rows.lo), 0, (size_t)(range_length(rows) * block.pitch) * sizeof(real));
}

/* `size` is that of `from`. */
static inline void block_transpose(struct block to, struct block from, struct tile size) {
    for (int64_t r = 0; r < size.rows; r += 4) {
        const real *const rows[] = {block_row(from, r), block_row(from, r + 1), block_row(from, r + 2),
                                    block_row(from, r + 3)};
        for (int64_t c = 0; c < size.cols; c += 4)
            transpose_4x4(block_row(to, c) + r, to.pitch, rows, c);
    }
}

/* Rows of tensors that will be needed soon. They lie too far apart for the processor to foresee, so a product fetches a
 * few into cache for each set of registers that it fills. */
enum { WANTED_MAX = 8, WANTED_AT_ONCE = SIMD_BYTES == 64 ? 3 : 1 };

struct wanted {
    int count;
    struct wanted_rows {
        const char *first;
        int64_t rows, bytes, pitch;
    } at[WANTED_MAX];
};

INLINE void wanted_fetch(struct wanted *wanted) {
    for (int i = 0; i < WANTED_AT_ONCE && wanted->count > 0; i++) {
        struct wanted_rows *w = &wanted->at[wanted->count - 1];
        for (int64_t at = 0; at < w->bytes; at += 64)
            __builtin_prefetch(w->first + at, 0, 2);
        if (--w->rows > 0)
            w->first += w->pitch;
        else
            wanted->count--;
    }
}

/* c (+)= a b, or with the transpose of a. */
struct block_product {
    struct block c, a, b;
    int64_t rows, cols, depth;
    struct wanted *wanted;
    bool transposed, accumulate;
};

enum { BLOCK_VECTORS = SIMD_BYTES == 64 ? 4 : 2 }; /* by PRODUCT_ROWS: 24 of 32 registers, or 12 of 16 */

/* `rows` and `vectors` are constants wherever this is inlined, so the sums stay in registers. */
INLINE void block_multiply_registers(const struct block_product *p, int64_t row, int64_t col, int rows, int vectors) {
    const int64_t a_row = p->transposed ? 1 : p->a.pitch, a_step = p->transposed ? p->a.pitch : 1;
    const int64_t b_step = p->b.pitch, c_step = p->c.pitch;
    const real *a = p->a.at + row * a_row, *b = p->b.at + col;
    real *c = block_row(p->c, row) + col;
    wanted_fetch(p->wanted);
    vec sum[PRODUCT_ROWS][BLOCK_VECTORS] = {0};
#pragma GCC unroll 2
    for (int64_t left = p->depth; left > 0; left--, a += a_step, b += b_step) {
        vec column[BLOCK_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++)
            column[v] = vec_load(b + v * LANES);
        UNROLL
        for (int r = 0; r < rows; r++) {
            UNROLL
            for (int v = 0; v < vectors; v++)
                sum[r][v] += a[r * a_row] * column[v];
        }
    }
    const bool accumulate = p->accumulate;
    UNROLL
    for (int r = 0; r < rows; r++, c += c_step) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            vec_store(c + v * LANES, accumulate ? sum[r][v] + vec_load(c + v * LANES) : sum[r][v]);
    }
}

INLINE void block_multiply_panel(const struct block_product *p, int64_t col, int vectors) {
    int64_t row = 0;
    for (; p->rows - row > 4; row += PRODUCT_ROWS)
        block_multiply_registers(p, row, col, PRODUCT_ROWS, vectors);
    if (p->rows - row > 2)
        block_multiply_registers(p, row, col, 4, vectors);
    else if (p->rows > row)
        block_multiply_registers(p, row, col, 2, vectors);
}

static void block_multiply(const struct block_product *p) {
    int64_t col = 0;
    for (; p->cols - col > (BLOCK_VECTORS - 1) * LANES; col += BLOCK_VECTORS * LANES)
        block_multiply_panel(p, col, BLOCK_VECTORS);
    for (; BLOCK_VECTORS > 2 && p->cols - col > LANES; col += 2 * LANES)
        block_multiply_panel(p, col, 2);
    if (p->cols > col)
        block_multiply_panel(p, col, 1);
}

#endif
