/* The register kernel of every product, and the packing of its operands. */
#include "backend/cpu/simd/vector.h"

enum { VECTORS = SIMD_BYTES == 64 ? 4 : 2, PANEL = VECTORS * LANES }; /* 24 of 32 registers, or 12 of 16, hold sums */
enum { FEW_ROWS = 4 };                                                /* still enough sums to hide their latency */
enum { PACKED_TOGETHER = 8 };                                         /* rows, which fill whole cache lines */
enum { STEPS_PER_FETCH = 8 / VECTORS };                               /* about 24 cycles */

/* `count` rows of the whole panels. It and the width are constants wherever this is inlined. */
INLINE void pack_rows(real *to, const real *from, struct axis_map k, int64_t first, int count, int64_t length,
                      int64_t cols, int64_t width) {
    const real *lines[PACKED_TOGETHER];
    UNROLL
    for (int i = 0; i < count; i++)
        lines[i] = from + axis_offset(k, first + i);
    for (int64_t j = 0; j < cols; j += width, to += length * width) {
        UNROLL
        for (int i = 0; i < count; i++) {
            UNROLL
            for (int c = 0; c + LANES <= width; c += LANES)
                vec_store(to + i * width + c, vec_load(lines[i] + j + c));
            const int64_t done = width / LANES * LANES;
            memcpy(to + i * width + done, lines[i] + j + done, (size_t)(width - done) * sizeof *to);
        }
    }
}

INLINE void pack_whole_panels(real *to, const real *from, struct axis_map k, struct range depth, int64_t cols,
                              int64_t width) {
    const int64_t length = range_length(depth);
    int64_t i = 0;
    for (; i + PACKED_TOGETHER <= length; i += PACKED_TOGETHER)
        pack_rows(to + i * width, from, k, depth.lo + i, PACKED_TOGETHER, length, cols, width);
    for (; i < length; i++)
        pack_rows(to + i * width, from, k, depth.lo + i, 1, length, cols, width);
}

static void pack_contiguous(real *to, const real *from, struct axis_map k, struct range depth, int64_t cols,
                            int64_t width, int64_t padded) {
    const int64_t length = range_length(depth);
    const int64_t whole = width == PANEL || width == PRODUCT_ROWS ? cols / width * width : 0;
    if (width == PANEL)
        pack_whole_panels(to, from, k, depth, whole, PANEL);
    else
        pack_whole_panels(to, from, k, depth, whole, PRODUCT_ROWS);
    for (int64_t j = whole; j < padded; j += width) {
        const int64_t wide = min64(width, padded - j);
        for (int64_t i = 0; i < length; i++) {
            const real *line = from + axis_offset(k, depth.lo + i) + j;
            for (int64_t c = 0; c < wide; c += LANES)
                vec_store_upto(to + j * length + i * wide + c, vec_load_upto(line + c, max64(0, cols - j - c)),
                               wide - c);
        }
    }
}

/* Each stage exchanges the off-diagonal blocks of side `half` in the squares of twice that. */
#define UPPER(i, half) ((i) & (half) ? (i) - (half) + LANES : (i))
#define LOWER(i, half) ((i) & (half) ? (i) + LANES : (i) + (half))
#define TWO(f, i, half) f(i, half), f((i) + 1, half)
#define FOUR(f, i, half) TWO(f, i, half), TWO(f, (i) + 2, half)
#define EIGHT(f, i, half) FOUR(f, i, half), FOUR(f, (i) + 4, half)
#if SIMD_BYTES * 8 / REAL_BITS == 16
#define EACH_LANE(f, half) EIGHT(f, 0, half), EIGHT(f, 8, half)
#elif SIMD_BYTES * 8 / REAL_BITS == 8
#define EACH_LANE(f, half) EIGHT(f, 0, half)
#elif SIMD_BYTES * 8 / REAL_BITS == 4
#define EACH_LANE(f, half) FOUR(f, 0, half)
#else
#define EACH_LANE(f, half) TWO(f, 0, half)
#endif
#if defined(__clang__)
#define SHUFFLE(a, b, f, half) __builtin_shufflevector(a, b, EACH_LANE(f, (half) % LANES))
#else
#define SHUFFLE(a, b, f, half) __builtin_shuffle(a, b, (ivec){EACH_LANE(f, (half) % LANES)})
#endif
#define EXCHANGE(v, half)                                                                                              \
    UNROLL                                                                                                             \
    for (int i = 0; i + (half) < LANES; i++)                                                                           \
        if (!(i & (half))) {                                                                                           \
            const vec upper = (v)[i], lower = (v)[i + (half)];                                                         \
            (v)[i] = SHUFFLE(upper, lower, UPPER, half);                                                               \
            (v)[i + (half)] = SHUFFLE(upper, lower, LOWER, half);                                                      \
        }

/* to[i][j] = from[j][column + i] for i, j < LANES. */
INLINE void transpose_square(real *to, int64_t to_stride, const real *const *from, int64_t column) {
    vec v[LANES];
    UNROLL
    for (int j = 0; j < LANES; j++)
        v[j] = vec_load(from[j] + column);
    EXCHANGE(v, 8)
    EXCHANGE(v, 4)
    EXCHANGE(v, 2)
    EXCHANGE(v, 1)
    UNROLL
    for (int i = 0; i < LANES; i++)
        vec_store(to + i * to_stride, v[i]);
}

/* Transposes `side` columns at a time, from column `first` on, as far as whole groups go. Returns where it stopped. */
INLINE int64_t transpose_columns(real *to, const real *from, struct range depth, struct axis_map j, struct range cols,
                                 int64_t wide, int64_t first, int side) {
    const int64_t length = range_length(depth), whole = length / side * side;
    for (; first + side <= range_length(cols); first += side) {
        const real *lines[LANES + 4];
        for (int q = 0; q < side; q++)
            lines[q] = from + axis_offset(j, cols.lo + first + q) + depth.lo;
        for (int64_t i = 0; i < whole; i += side)
            if (side == LANES)
                transpose_square(to + i * wide + first, wide, lines, i);
            else
                transpose_4x4(to + i * wide + first, wide, lines, i);
        for (int64_t i = whole; i < length; i++)
            for (int q = 0; q < side; q++)
                to[i * wide + first + q] = lines[q][i];
    }
    return first;
}

static void pack_panel(real *to, const real *from, struct axis_map k, struct range depth, struct axis_map j,
                       struct range cols, int64_t wide) {
    int64_t c = 0;
    if (!k.offset && k.stride == 1) {
        c = transpose_columns(to, from, depth, j, cols, wide, c, LANES);
        c = transpose_columns(to, from, depth, j, cols, wide, c, 4);
    }
    for (; c < wide; c++) {
        const real *line = c < range_length(cols) ? from + axis_offset(j, cols.lo + c) : NULL;
        for (int64_t i = 0; i < range_length(depth); i++)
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

/* The register kernel's state. `rows` and `vectors` are constants wherever it is used, so the sums stay in registers.
 */
struct registers {
    vec sum[PRODUCT_ROWS][VECTORS];
    const real *a[PRODUCT_ROWS];
    int rows, vectors;
};

INLINE void multiply_step(struct registers *s, int64_t at, const real *b) {
    vec column[VECTORS];
    UNROLL
    for (int v = 0; v < s->vectors; v++)
        column[v] = vec_load(b + v * LANES);
    UNROLL
    for (int r = 0; r < s->rows; r++) {
        UNROLL
        for (int v = 0; v < s->vectors; v++)
            s->sum[r][v] += s->a[r][at] * column[v];
    }
}

INLINE void fetch(uintptr_t at) {
    UNROLL
    for (uintptr_t line = 0; line < FETCH_BYTES; line += 64)
        __builtin_prefetch((const void *)(at + line), 0, 2); /* NOLINT(performance-no-int-to-ptr) */
}

INLINE void multiply_panel(const struct product *p, int64_t first, struct fetches ahead, int rows, int vectors) {
    struct registers s = {.rows = rows, .vectors = vectors};
    const int64_t step = p->a_step, width = vectors * LANES;
    const real *b = (const real *)p->b + first * p->b_depth + p->b_first * width;
    UNROLL
    for (int r = 0; r < rows; r++) {
        s.a[r] = p->a[r];
        UNROLL
        for (int v = 0; v < vectors; v++)
            __builtin_prefetch((real *)p->c[r] + first + v * LANES, 1);
    }
    for (int64_t run = 0; run < p->runs; run++) {
        const real *end = b + p->depth * width;
        int64_t at = run * p->a_jump;
        for (; ahead.count > 0; ahead.count--) {
            fetch(*ahead.at++);
#pragma GCC unroll 1 /* unrolled, GCC spills sums */
            for (int i = 0; i < STEPS_PER_FETCH; i++, at += step, b += width)
                multiply_step(&s, at, b);
        }
#pragma GCC unroll 2
        for (; b < end; at += step, b += width)
            multiply_step(&s, at, b);
    }
    const int64_t used_rows = p->rows, cols = p->cols - first;
    const bool accumulate = p->accumulate;
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++) {
            const int64_t left = v + 1 < vectors ? LANES : cols - v * LANES;
            real *c = (real *)p->c[r] + first + v * LANES;
            if (r < used_rows)
                vec_store_upto(c, accumulate ? s.sum[r][v] + vec_load_upto(c, left) : s.sum[r][v], left);
        }
    }
}

static void multiply(const struct product *p) {
    static const uintptr_t none;
    const int64_t quota =
        p->ahead.count ? min64(ceil_div(p->ahead.count, ceil_div(p->cols, PANEL)), p->depth / STEPS_PER_FETCH) : 0;
    struct fetches ahead = {quota ? p->ahead.at : &none};
    for (int64_t first = 0, left = p->ahead.count; first < p->cols; first += PANEL) {
        const int64_t vectors = ceil_div(p->cols - first, LANES);
        ahead = (struct fetches){ahead.at + ahead.count, min64(quota, left)};
        left -= ahead.count;
        if (vectors >= VECTORS && p->rows > FEW_ROWS)
            multiply_panel(p, first, ahead, PRODUCT_ROWS, VECTORS);
        else if (vectors >= VECTORS)
            multiply_panel(p, first, ahead, FEW_ROWS, VECTORS);
        else if (vectors == 1)
            multiply_panel(p, first, ahead, PRODUCT_ROWS, 1);
#if SIMD_BYTES == 64
        else if (vectors == 2)
            multiply_panel(p, first, ahead, PRODUCT_ROWS, 2);
        else
            multiply_panel(p, first, ahead, PRODUCT_ROWS, 3);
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
