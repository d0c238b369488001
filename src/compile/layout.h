/* How work is divided among ranks. */
#ifndef SUNDER_COMPILE_LAYOUT_H
#define SUNDER_COMPILE_LAYOUT_H

#include "graph/graph.h"

/* A mesh of ranks with one axis a role. An op's loop axis of that role is cut into near-equal blocks along it. */
struct layout {
    int parts[ROLE_COUNT]; /* 0 counts as 1; the product is the number of ranks */
};

static inline struct layout layout_data_parallel(int ranks) {
    return (struct layout){.parts = {[ROLE_SAMPLE] = ranks}};
}

#endif
