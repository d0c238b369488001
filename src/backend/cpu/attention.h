/* The vector code of attention, which takes one head of one sample at a time. */
#ifndef SUNDER_BACKEND_CPU_ATTENTION_H
#define SUNDER_BACKEND_CPU_ATTENTION_H

#include "backend/cpu/simd.h"
#include "graph/attention.h"

enum { ATTENTION_TILE_QUERIES = 64 };

/* Positions by features, in any dtype. */
struct head_matrix {
    char *data; /* NULL if the call has no such tensor */
    enum dtype dtype;
    struct strides strides;
};

struct head {
    bool backward;
    int64_t keys, key_features, value_features;
    double scale;
    struct head_matrix matrix[ATTENTION_TENSORS];
};

struct simd_attention {
    int64_t (*workspace)(const struct head *head); /* in bytes: whole cache lines */

    /* Stores y and the statistics of these queries; or their dq, leaving their sums for dk and dv in the workspace.
     * The start of the next head, which may be the same, comes into cache meanwhile. */
    void (*attend)(const struct head *head, const struct head *next, struct range queries, void *workspace);

    /* Stores these keys' dk and dv: the totals of the sums in `count` consecutive workspaces. */
    void (*collect)(const struct head *head, struct range keys, void *workspaces, int count);
};

#endif
