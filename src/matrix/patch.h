/* Patches: two-dimensional boxes with a step on each axis. A rank's share of a matrix is one, however it was dealt. */
#ifndef SUNDER_MATRIX_PATCH_H
#define SUNDER_MATRIX_PATCH_H

#include "base/dtype.h"
#include "base/shape.h"

enum { ROWS, COLS, AXES };

/* The indices first + k * step, for 0 <= k < count. */
struct steps {
    int64_t first, step, count;
};

/* Those of `s` that lie in a range. */
struct steps steps_within(struct steps s, struct range range);

struct patch {
    struct steps axis[AXES];
};

static inline int64_t patch_entries(struct patch p) {
    return p.axis[ROWS].count * p.axis[COLS].count;
}

struct patch patch_intersect(struct patch a, struct patch b);

/* Part `index` of a patch that is cut into parts of at most `most` entries. Empty after the last. */
struct patch patch_part(struct patch p, int64_t most, int64_t index);

/* The entries of a patch, in memory. */
struct block {
    struct patch patch;
    enum dtype dtype;
    char *data;
    int64_t stride[AXES]; /* in entries */
};

/* The same memory, cut down to a patch that lies within the block's. */
struct block block_narrow(struct block b, struct patch to);

/* to = alpha * from + beta * to, where a beta of 0 leaves `to` unread. */
struct blend {
    double alpha, beta;
};

#define BLEND_COPY ((struct blend){1, 0})

/* Acts on the entries that both blocks have. */
void block_blend(struct block from, struct block to, struct blend blend);

#endif
