/* Rewrites that make a forward graph, and the gradients later taken from it, cheaper. */
#ifndef SUNDER_COMPILE_PATTERNS_H
#define SUNDER_COMPILE_PATTERNS_H

#include "graph/graph.h"

/* Call it after graph_output has named all that the host wants to see, and before graph_gradients. Outputs keep their
 * meaning, and so does any value that nothing uses yet; other values in between may not. */
void patterns_apply(struct graph *g);

#endif
