/* Between the formula parser and the map op. */
#ifndef SUNDER_GRAPH_MAP_H
#define SUNDER_GRAPH_MAP_H

#include "graph/op.h"
#include "graph/scalar.h"

/* A row of the scalar table applied to as many operands as it takes. Of numbers it is a number. */
struct value graph_apply(struct graph *g, enum scalar scalar, const struct value *operands);

#endif
