#include "compile/patterns.h"

#include "base/memory.h"
#include "graph/scalar.h"
#include "graph/sliding.h"

static bool same_at_every_position(const struct shape *shape) {
    for (int d = SPATIAL_FIRST; d < shape->rank; d++)
        if (shape->dim[d] != 1)
            return false;
    return true;
}

/* Whether n is a map that never decreases with its first operand, and is one function across a pooling window. */
static bool commutes_with_max(const struct graph *g, const struct node *n) {
    if (n->op != &op_map || !shape_equal(graph_shape(g, n->in[0]), &n->type.shape))
        return false;
    switch (((const struct map_params *)n->params)->scalar) {
    case SCALAR_relu:
    case SCALAR_tanh:
        return true;
    case SCALAR_add:
    case SCALAR_leaky_relu:
        return same_at_every_position(graph_shape(g, n->in[1]));
    default:
        return false;
    }
}

/* max_pool(f(x)) = f(max_pool(x)). With bias and activation behind the pool, they and their gradients touch a fraction
 * of the entries, and nothing of the unpooled size is kept for the backward pass. The two nodes trade places. */
static void pool_first(struct graph *g, struct value v, const int *uses) {
    while (!graph_failed(g)) {
        const struct node pool = *graph_node(g, v), map = *graph_node(g, pool.in[0]);
        if (uses[map.self.id] != 1 || !commutes_with_max(g, &map))
            return;
        graph_rewrite(g, map.self, &pool, map.in);
        graph_rewrite(g, v, &map, (struct value[]){map.self, map.in[map.n_in - 1]});
        v = map.self;
    }
}

void patterns_apply(struct graph *g) {
    int *uses = NEW(int, graph_size(g));
    if (!uses) {
        graph_fail(g, SUNDER_ERR_MEMORY, "out of memory");
        return;
    }
    for (struct value v = {1}; v.id < graph_size(g); v.id++)
        for (int i = 0; i < graph_node(g, v)->n_in; i++)
            uses[graph_node(g, v)->in[i].id]++;
    for (struct value v = {1}; v.id < graph_size(g); v.id++) {
        const struct node *n = graph_node(g, v);
        if (n->op == &op_pool && ((const struct pool_params *)n->params)->pooling.mode == POOL_MAX)
            pool_first(g, v, uses);
    }
    mem_free(uses);
}
