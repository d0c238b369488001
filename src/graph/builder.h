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
    sunder_error error;
};

struct value graph_fail_memory(struct graph *g);

#endif
