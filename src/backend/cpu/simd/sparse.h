/* The inner loops of cpu/sparse.h: sums over lists of winners. Offsets into tiles and weights count bytes. */
#ifndef SUNDER_BACKEND_CPU_SIMD_SPARSE_H
#define SUNDER_BACKEND_CPU_SIMD_SPARSE_H

#include "base/shape.h"

enum {
    SPARSE_VECTORS = 9, /* of sums: enough to keep two multipliers busy, and their taps' offsets fit the registers */
    SPARSE_FILTERS = 64 /* at most, in a list by cell */
};

/* The winners of some pooled positions and filters. A position's entries begin at at[i] in both tensors, and its winner
 * k lies at cell[i] + winner_cell[k] in the tile. A filter's weights take filter_bytes. */
struct sparse_winners {
    const void *dy;
    const int32_t *winners;
    int64_t positions, filters;
    const int64_t *at;
    const int32_t *cell, *winner_cell;
    int32_t filter_bytes;
};

/* The next `length` items, each a gradient and the offset of what it multiplies, are summed into this offset. */
struct sparse_list {
    int32_t offset, length;
};

struct sparse_lists {
    int64_t count;
    struct sparse_list *list;
    void *items; /* each takes two entries */
};

/* A row of a tile. Cell i holds the `width` entries from first + i * step on of a line, of which `valid` exist. */
struct sparse_row {
    int64_t cells, first, step, width;
    struct range valid;
};

/* to[list.offset + v] += the sum over a list's items of gradient * from[item.offset + v], for `vectors` vectors v.
 * Those are adjacent in the weights, and lie at taps[v] in the tile. */
typedef void sparse_sum(const struct sparse_lists *lists, const int32_t *taps, int vectors, void *to, const void *from);

struct simd_sparse {
    void (*list_by_filter)(const struct sparse_winners *w, struct sparse_lists *out);
    void (*list_by_cell)(const struct sparse_winners *w, int64_t cells, int32_t *scratch, struct sparse_lists *out);
    sparse_sum *sum_into_weights, *sum_into_tile;

    void (*load_row)(const struct sparse_row *row, void *cells, const void *line); /* zeros for what does not exist */
    void (*add_row)(const struct sparse_row *row, const void *cells, void *line);

    /* packed[i] = w[offset[i]], or 0 unless 0 <= offset[i] < end; and back, summing sets that lie `stride` apart. */
    void (*pack)(int64_t count, const int32_t *offset, int64_t end, void *packed, const void *w);
    void (*unpack)(int64_t count, const int32_t *offset, int64_t end, const void *packed, int sets, int64_t stride,
                   void *w);
};

#endif
