/* Between the rows of a head's tensors, in any dtype and with any strides, and blocks. */
#ifndef SUNDER_BACKEND_CPU_SIMD_HEAD_MOVES_H
#define SUNDER_BACKEND_CPU_SIMD_HEAD_MOVES_H

#include "backend/cpu/attention.h"
#include "backend/cpu/simd/blocks.h"

static inline bool is_plain(const struct head_matrix *m) {
    return m->dtype == REAL_DTYPE && m->strides.col == 1;
}

static inline char *entry_of(const struct head_matrix *m, int64_t row, int64_t col) {
    return m->data + (row * m->strides.row + col * m->strides.col) * dtype_size(m->dtype);
}

INLINE void copy_rows(struct block to, struct block from, int64_t rows, int64_t cols) {
    for (int64_t r = 0; r < rows; r++)
        for (int64_t c = 0; c < cols; c += LANES)
            vec_store_upto(block_row(to, r) + c, vec_load_upto(block_row(from, r) + c, cols - c), cols - c);
}

static inline void head_load(struct block to, const struct head_matrix *m, struct range rows, struct range cols) {
    const struct simd_moves *moves = &FOR_THIS_SET(simd_moves_);
    if (is_plain(m))
        copy_rows(to, (struct block){(real *)entry_of(m, rows.lo, cols.lo), m->strides.row}, range_length(rows),
                  range_length(cols));
    else
        for (int64_t r = rows.lo; r < rows.hi; r++)
            for (int64_t c = cols.lo; c < cols.hi; c += TILE_MAX)
                moves->gather((struct tile){1, min64(TILE_MAX, cols.hi - c)},
                              block_row(to, r - rows.lo) + (c - cols.lo), entry_of(m, r, c), m->dtype, m->strides);
}

static inline void head_store(const struct head_matrix *m, struct range rows, int64_t cols, struct block from) {
    const struct simd_moves *moves = &FOR_THIS_SET(simd_moves_);
    if (is_plain(m))
        copy_rows((struct block){(real *)entry_of(m, rows.lo, 0), m->strides.row}, from, range_length(rows), cols);
    else
        for (int64_t r = rows.lo; r < rows.hi; r++)
            for (int64_t c = 0; c < cols; c += TILE_MAX)
                moves->scatter((struct tile){1, min64(TILE_MAX, cols - c)}, block_row(from, r - rows.lo) + c,
                               entry_of(m, r, c), m->dtype, m->strides);
}

static inline void head_want(struct wanted *wanted, const struct head *h, enum attention_tensor x, struct range rows,
                             int64_t cols) {
    const struct head_matrix *m = &h->matrix[x];
    const int64_t size = dtype_size(m->dtype), pitch = m->strides.row * size;
    if (m->data && m->strides.col == 1 && range_length(rows) > 0)
        wanted->at[wanted->count++] =
            (struct wanted_rows){m->data + rows.lo * pitch, range_length(rows), cols * size, pitch};
}

#endif
