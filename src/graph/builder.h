/* The inside of a graph, for the files that implement graph.h. */
#ifndef SUNDER_GRAPH_BUILDER_H
#define SUNDER_GRAPH_BUILDER_H

#include "base/memory.h"
#include "base/names.h"
#include "graph/op.h"

struct graph {
    struct pool pool; /* holds the nodes and all that they point to */
    LIST(struct node *) nodes;
    struct names states, assigned;
    int n_outputs;
    const char *origin; /* these three label new nodes */
    const struct layout *layout;
    enum phase phase;
    double memory_share;
    sunder_error error;
};

struct value graph_fail_memory(struct graph *g);

/* Whether both are slices of one value, in one layout, and b begins where a ends. */
bool slice_continues(const struct node *a, const struct node *b);

/* The gradient of the sliced value, from those of slices that continue one another from `first` on. */
struct value slice_join_gradients(struct graph *g, const struct node *first, int count, const struct value *dy);

#endif
