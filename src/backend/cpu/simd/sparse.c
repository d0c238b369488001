/* Sums over lists of winners: one load for each multiply-add, and every load from L1. */
#include "backend/cpu/simd/sparse.h"

#include "backend/cpu/simd/vector.h"

struct item {
    real gradient;
    lane_int offset;
};

static void list_by_filter(const struct sparse_winners *winners, struct sparse_lists *out) {
    enum { GROUP = 8 }; /* lists written at once: more would collide in the cache */
    const struct sparse_winners w = *winners;
    out->count = w.filters;
    for (int64_t f = 0; f < w.filters; f++)
        out->list[f] = (struct sparse_list){(int32_t)f * w.filter_bytes, (int32_t)w.positions};
    for (int64_t first = 0; first < w.filters; first += GROUP)
        for (int64_t i = 0; i < w.positions; i++) {
            struct item *item = (struct item *)out->items + first * w.positions + i;
            const int32_t cell = w.cell[i];
            const int64_t end = w.at[i] + min64(first + GROUP, w.filters);
            for (int64_t at = w.at[i] + first; at < end; at++, item += w.positions)
                *item = (struct item){((const real *)w.dy)[at], cell + w.winner_cell[w.winners[at]]};
        }
}

/* Orders the cells by their number of winners, so that the processor foresees where each list ends. Each count becomes
 * the index of its list's first item. */
static void order_lists(int64_t cells, int32_t *count, struct sparse_lists *out) {
    int32_t lists[SPARSE_FILTERS + 1] = {0}, next_list[SPARSE_FILTERS + 1], next_item[SPARSE_FILTERS + 1];
    for (int64_t cell = 0; cell < cells; cell++)
        lists[count[cell]]++;
    int32_t list = 0, item = 0;
    for (int32_t length = SPARSE_FILTERS; length >= 0; length--) {
        next_list[length] = list;
        next_item[length] = item;
        list += lists[length];
        item += lists[length] * length;
    }
    out->count = next_list[0];
    for (int32_t cell = 0; cell < cells; cell++) {
        const int32_t length = count[cell];
        out->list[next_list[length]++] = (struct sparse_list){cell * SIMD_BYTES, length};
        count[cell] = next_item[length];
        next_item[length] += length;
    }
}

static void list_by_cell(const struct sparse_winners *winners, int64_t cells, int32_t *scratch,
                         struct sparse_lists *out) {
    const struct sparse_winners w = *winners;
    struct item *items = out->items;
    memset(scratch, 0, (size_t)cells * sizeof *scratch);
    for (int64_t i = 0; i < w.positions; i++) {
        int32_t *count = scratch + w.cell[i] / SIMD_BYTES;
        for (int64_t at = w.at[i]; at < w.at[i] + w.filters; at++)
            count[(uint32_t)w.winner_cell[w.winners[at]] / SIMD_BYTES]++;
    }
    order_lists(cells, scratch, out);
    for (int64_t i = 0; i < w.positions; i++) {
        int32_t *next = scratch + w.cell[i] / SIMD_BYTES, offset = 0;
        for (int64_t at = w.at[i]; at < w.at[i] + w.filters; at++, offset += w.filter_bytes)
            items[next[(uint32_t)w.winner_cell[w.winners[at]] / SIMD_BYTES]++] =
                (struct item){((const real *)w.dy)[at], offset};
    }
}

/* `vectors` and `into_tile` are constants wherever this is inlined. */
INLINE void sum_lists(const struct sparse_lists *lists, const int32_t *taps, int vectors, bool into_tile, char *to,
                      const char *from) {
    int64_t read[SPARSE_VECTORS], write[SPARSE_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++) {
        read[v] = into_tile ? v * SIMD_BYTES : taps[v];
        write[v] = into_tile ? taps[v] : v * SIMD_BYTES;
    }
    const struct item *item = lists->items;
    for (const struct sparse_list *list = lists->list, *last = list + lists->count; list < last; list++) {
        vec sum[SPARSE_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++)
            sum[v] = (vec){0};
        const struct item *end = item + list->length;
        do {
            const char *source = from + item->offset;
            UNROLL
            for (int v = 0; v < vectors; v++)
                sum[v] += item->gradient * vec_load(source + read[v]);
        } while (++item < end);
        char *target = to + list->offset;
        UNROLL
        for (int v = 0; v < vectors; v++)
            vec_store(target + write[v], vec_load(target + write[v]) + sum[v]);
    }
}

#define SUM_CASE(count)                                                                                                \
    case count:                                                                                                        \
        sum_lists(lists, taps, count, into_tile, to, from);                                                            \
        break

#define SUM(name, tile_is_target)                                                                                      \
    static void name(const struct sparse_lists *lists, const int32_t *taps, int vectors, void *to, const void *from) { \
        const bool into_tile = tile_is_target;                                                                         \
        switch (vectors) {                                                                                             \
            SUM_CASE(1);                                                                                               \
            SUM_CASE(2);                                                                                               \
            SUM_CASE(3);                                                                                               \
            SUM_CASE(4);                                                                                               \
            SUM_CASE(5);                                                                                               \
            SUM_CASE(6);                                                                                               \
            SUM_CASE(7);                                                                                               \
            SUM_CASE(8);                                                                                               \
        default:                                                                                                       \
            sum_lists(lists, taps, SPARSE_VECTORS, into_tile, to, from);                                               \
        }                                                                                                              \
    }

SUM(sum_into_weights, false)
SUM(sum_into_tile, true)

/* Whether every cell is a whole vector of the line. */
INLINE bool is_inside(struct sparse_row r) {
    return r.first >= r.valid.lo && r.first + (r.cells - 1) * r.step + LANES <= r.valid.hi;
}

/* Lanes beyond the row's width may hold anything. */
static void load_row(const struct sparse_row *row, void *cells, const void *line) {
    const struct sparse_row r = *row;
    real *cell = cells;
    if (is_inside(r)) {
        for (int64_t i = 0; i < r.cells; i++)
            vec_store(cell + i * LANES, vec_load((const real *)line + r.first + i * r.step));
        return;
    }
    for (int64_t i = 0, at = r.first; i < r.cells; i++, at += r.step, cell += LANES) {
        if (at >= r.valid.lo && at < r.valid.hi) {
            vec_store(cell, vec_load_upto((const real *)line + at, r.valid.hi - at));
            continue;
        }
        vec_store(cell, (vec){0});
        for (int64_t e = max64(at, r.valid.lo); e < min64(at + r.width, r.valid.hi); e++)
            cell[e - at] = ((const real *)line)[e];
    }
}

static void add_row(const struct sparse_row *row, const void *cells, void *line) {
    const struct sparse_row r = *row;
    const real *cell = cells;
    real *to = line;
    if (is_inside(r) && r.width == LANES) {
        for (int64_t i = 0, at = r.first; i < r.cells; i++, at += r.step)
            vec_store(to + at, vec_load(to + at) + vec_load(cell + i * LANES));
        return;
    }
    for (int64_t i = 0, at = r.first; i < r.cells; i++, at += r.step, cell += LANES) {
        if (at >= r.valid.lo && at + r.width <= r.valid.hi)
            vec_store_upto(to + at, vec_load_upto(to + at, r.width) + vec_load(cell), r.width);
        else
            for (int64_t e = max64(at, r.valid.lo); e < min64(at + r.width, r.valid.hi); e++)
                to[e] += cell[e - at];
    }
}

static void pack(int64_t count, const int32_t *offset, int64_t end, void *packed, const void *w) {
    for (int64_t i = 0; i < count; i++)
        ((real *)packed)[i] = (uint64_t)offset[i] < (uint64_t)end ? ((const real *)w)[offset[i]] : 0;
}

static void unpack(int64_t count, const int32_t *offset, int64_t end, const void *packed, int sets, int64_t stride,
                   void *w) {
    for (int64_t i = 0; i < count; i += LANES, offset += LANES) {
        vec total = {0};
        for (int set = 0; set < sets; set++)
            total += vec_load((const real *)packed + set * stride + i);
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            if ((uint64_t)offset[lane] < (uint64_t)end)
                ((real *)w)[offset[lane]] = total[lane];
    }
}

const struct simd_sparse FOR_THIS_SET(simd_sparse_) = {
    list_by_filter, list_by_cell, sum_into_weights, sum_into_tile, load_row, add_row, pack, unpack};
