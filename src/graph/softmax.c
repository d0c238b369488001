/* Softmax and log-softmax: reductions and maps, under a gradient that needs one reduction and reads only the result. */
#include "graph/op.h"

enum { RESULT, LOGITS }; /* operands; the parameter is the set of axes */

static void grad_softmax(struct graph *g, const struct node *n, struct value dy, struct value *dx) {
    const struct value y = n->self, dot = graph_sum(g, MAP(g, "dy * y", dy, y), *(const unsigned *)n->params);
    dx[LOGITS] = MAP(g, "y * (dy - dot)", y, dy, dot);
}

static void grad_log_softmax(struct graph *g, const struct node *n, struct value dy, struct value *dx) {
    const struct value y = n->self, total = graph_sum(g, dy, *(const unsigned *)n->params);
    dx[LOGITS] = MAP(g, "dy - exp(y) * total", dy, y, total);
}

const struct op_def op_softmax = {"softmax", OP_ALIAS, sizeof(unsigned), describe_like_operand, grad_softmax};
static const struct op_def op_log_softmax = {"log_softmax", OP_ALIAS, sizeof(unsigned), describe_like_operand,
                                             grad_log_softmax};

/* x less its maximum, which exp cannot overflow on. */
static struct value shift_down(struct graph *g, struct value x, unsigned axes) {
    const struct value top = graph_reduce(g, x, COMBINE_MAX, axes);
    return MAP(g, "x - top", x, top);
}

struct value graph_softmax(struct graph *g, struct value x, unsigned axes) {
    const struct value z = shift_down(g, x, axes), e = MAP(g, "exp(z)", z), total = graph_sum(g, e, axes);
    return graph_add(g, &op_softmax, 2, (struct value[]){MAP(g, "e / total", e, total), x}, &axes);
}

struct value graph_log_softmax(struct graph *g, struct value x, unsigned axes) {
    const struct value z = shift_down(g, x, axes), total = graph_sum(g, MAP(g, "exp(z)", z), axes);
    return graph_add(g, &op_log_softmax, 2, (struct value[]){MAP(g, "z - log(total)", z, total), x}, &axes);
}

struct value graph_log_probability(struct graph *g, struct value p) {
    const struct node *n = graph_node(g, p);
    if (n->op == &op_softmax)
        return graph_log_softmax(g, n->in[LOGITS], *(const unsigned *)n->params);
    return MAP(g, "guarded_log(p)", p);
}
