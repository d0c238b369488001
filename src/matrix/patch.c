#include "matrix/patch.h"

#include <string.h>

enum { STRIP = 32 }; /* so many rows of a transposed block stay in the cache from one column to the next */

struct steps steps_within(struct steps s, struct range range) {
    const int64_t begin = max64(0, ceil_div(range.lo - s.first, s.step));
    const int64_t end = min64(s.count, ceil_div(range.hi - s.first, s.step));
    return (struct steps){s.first + begin * s.step, s.step, max64(0, end - begin)};
}

static int64_t gcd(int64_t a, int64_t b) {
    return b ? gcd(b, a % b) : a;
}

/* Common indices recur every lcm(a.step, b.step), so one such period of the sparser is searched for the first. */
static struct steps steps_intersect(struct steps a, struct steps b) {
    if (a.step < b.step)
        return steps_intersect(b, a);
    a = steps_within(a, (struct range){b.first, b.first + b.count * b.step});
    const int64_t period = b.step / gcd(a.step, b.step);
    for (int64_t k = 0; k < min64(period, a.count); k++)
        if ((a.first + k * a.step - b.first) % b.step == 0)
            return (struct steps){a.first + k * a.step, period * a.step, ceil_div(a.count - k, period)};
    return (struct steps){0, 1, 0};
}

struct patch patch_intersect(struct patch a, struct patch b) {
    return (struct patch){{steps_intersect(a.axis[ROWS], b.axis[ROWS]), steps_intersect(a.axis[COLS], b.axis[COLS])}};
}

static struct steps steps_part(struct steps s, int64_t length, int64_t index) {
    return (struct steps){s.first + index * length * s.step, s.step, max64(0, min64(length, s.count - index * length))};
}

/* Parts are whole columns, unless a column is too long. */
struct patch patch_part(struct patch p, int64_t most, int64_t index) {
    if (patch_entries(p) == 0)
        return p;
    const int64_t rows = min64(p.axis[ROWS].count, most), per_column = ceil_div(p.axis[ROWS].count, rows);
    return (struct patch){{steps_part(p.axis[ROWS], rows, index % per_column),
                           steps_part(p.axis[COLS], most / rows, index / per_column)}};
}

struct block block_narrow(struct block b, struct patch to) {
    if (patch_entries(to) == 0)
        b.data = NULL;
    for (int d = 0; d < AXES && b.data; d++) {
        const struct steps held = b.patch.axis[d];
        b.data += (to.axis[d].first - held.first) / held.step * b.stride[d] * dtype_size(b.dtype);
        b.stride[d] *= to.axis[d].step / held.step;
    }
    b.patch = to;
    return b;
}

/* Inlined with constant types, its loops have no branch. */
static inline __attribute__((always_inline)) void blend_line(enum dtype from_type, const void *from,
                                                             int64_t from_stride, enum dtype to_type, void *to,
                                                             int64_t to_stride, int64_t count, struct blend blend) {
    for (int64_t i = 0; i < count; i++) {
        const double x = blend.alpha * dtype_load(from_type, from, i * from_stride);
        dtype_store(to_type, to, i * to_stride,
                    blend.beta == 0 ? x : x + blend.beta * dtype_load(to_type, to, i * to_stride));
    }
}

static void blend_column(const struct block *from, const struct block *to, struct range rows, int64_t col,
                         struct blend blend) {
    const int64_t dx = from->stride[ROWS], dy = to->stride[ROWS], count = range_length(rows);
    const char *x = from->data + (rows.lo * dx + col * from->stride[COLS]) * dtype_size(from->dtype);
    char *y = to->data + (rows.lo * dy + col * to->stride[COLS]) * dtype_size(to->dtype);
    if (from->dtype == to->dtype && dx == 1 && dy == 1 && blend.alpha == 1 && blend.beta == 0)
        memcpy(y, x, (size_t)(count * dtype_size(to->dtype)));
    else if (from->dtype == DTYPE_F32 && to->dtype == DTYPE_F32)
        blend_line(DTYPE_F32, x, dx, DTYPE_F32, y, dy, count, blend);
    else
        blend_line(from->dtype, x, dx, to->dtype, y, dy, count, blend);
}

void block_blend(struct block from, struct block to, struct blend blend) {
    const struct patch both = patch_intersect(from.patch, to.patch);
    from = block_narrow(from, both);
    to = block_narrow(to, both);
    if (!from.data || !to.data)
        return;
    const int64_t rows = both.axis[ROWS].count, strip = from.stride[ROWS] > from.stride[COLS] ? STRIP : rows;
    for (int64_t row = 0; row < rows; row += strip)
        for (int64_t col = 0; col < both.axis[COLS].count; col++)
            blend_column(&from, &to, (struct range){row, min64(row + strip, rows)}, col, blend);
}
