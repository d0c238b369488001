/* A set of pairs of integers, in lexicographic order. Each operation takes logarithmic time. */
#ifndef SUNDER_BASE_ORDERED_H
#define SUNDER_BASE_ORDERED_H

#include "base/memory.h"

struct pair {
    int64_t first, second;
};

/* It starts zeroed. */
struct ordered {
    struct ordered_node *root, *spare;
    uint64_t added;
    struct pool pool;
};

bool ordered_add(struct ordered *set, struct pair pair); /* one that is absent; false if out of memory */
void ordered_remove(struct ordered *set, struct pair pair);

/* The least pair whose first number is at least `first`; false if there is none. */
bool ordered_find(const struct ordered *set, int64_t first, struct pair *out);
void ordered_free(struct ordered *set);

#endif
