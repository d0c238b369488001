/* y = (a + diag(damping) + raised * I)^-1 for each matrix of a stack. Only the stack's axes can be split. */
#include "graph/op.h"

static void describe(struct graph *g, const struct node *n, struct description *d) {
    const struct tensor_type *a = graph_type(g, n->in[0]), *damping = graph_type(g, n->in[1]);
    const int row = a->shape.rank - 2;
    struct shape diagonal = a->shape;
    diagonal.dim[max64(row, 0)] = 1;
    if (row < 0 || a->shape.dim[row] != a->shape.dim[row + 1] || !shape_equal(&diagonal, &damping->shape)) {
        graph_fail(g, SUNDER_ERR_SHAPE, "cannot invert shape %s with a damping of %s", shape_text(&a->shape).s,
                   shape_text(&damping->shape).s);
        return;
    }
    describe_result(d, a);
    d->loop[row].indivisible = d->loop[row + 1].indivisible = true;
    for (int dim = 0; dim < row; dim++)
        d->reads[0][dim] = d->reads[1][dim] = along(dim);
}

static void describe_raised(struct graph *g, const struct node *n, struct description *d) {
    describe_like_operand(g, n, d);
    d->dtype = DTYPE_F64;
    for (int dim = d->rank - 2; dim < d->rank; dim++)
        d->loop[dim] = (struct loop){.extent = 1, .indivisible = true};
}

const struct op_def op_inverse = {"inverse", OP_KERNEL, sizeof(enum factorisation), describe};
static const struct op_def op_raised = {"raised_damping", OP_SIDE_RESULT, 0, describe_raised};

struct inverted graph_invert(struct graph *g, struct value a, struct value damping, enum factorisation how) {
    const struct value inverse = graph_add(g, &op_inverse, 2, (struct value[]){a, damping}, &how);
    return (struct inverted){inverse, graph_add(g, &op_raised, 1, &inverse, NULL)};
}
