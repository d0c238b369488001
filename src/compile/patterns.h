/* Rewrites that make a graph cheaper. */
#ifndef SUNDER_COMPILE_PATTERNS_H
#define SUNDER_COMPILE_PATTERNS_H

#include "compile/target.h"

/* Call it after graph_output has named all that the host wants to see, and before graph_gradients. Outputs keep their
 * meaning, and so does any value that nothing uses yet; other values in between may not. */
void patterns_apply(struct graph *g);

/* Call it on a finished graph. Joins convolutions with the max poolings behind them, where the target wants that. The
 * layout is for the nodes that have none. */
void patterns_fuse(struct graph *g, const struct layout *layout, const struct target *target);

#endif
