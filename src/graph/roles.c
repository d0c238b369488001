/* The same tensor under other roles. */
#include <string.h>

#include "graph/op.h"

struct roles {
    enum role role[SHAPE_MAX_RANK];
};

/* It declares no reads, so that a dim without a role does not inherit the operand's. */
static void describe(struct graph *g, const struct node *n, struct description *d) {
    struct tensor_type type = *graph_type(g, n->in[0]);
    memcpy(type.role, n->params, sizeof type.role);
    describe_result(d, &type);
}

static void grad(struct graph *g, const struct node *n, struct value dy, struct value *dx) {
    (void)g, (void)n;
    dx[0] = dy;
}

const struct op_def op_roles = {"roles", OP_ALIAS, sizeof(struct roles), describe, grad};

struct value graph_with_roles(struct graph *g, struct value x, const enum role *roles) {
    const struct tensor_type *type = graph_type(g, x);
    const size_t bytes = (size_t)type->shape.rank * sizeof *roles;
    if (memcmp(type->role, roles, bytes) == 0)
        return x;
    struct roles params = {0};
    memcpy(params.role, roles, bytes);
    return graph_add(g, &op_roles, 1, &x, &params);
}
