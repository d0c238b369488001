/* Tensors whose entries are a function of their index: iota and random. */
#include "graph/op.h"

static void describe_iota(struct graph *g, const struct node *n, struct description *d) {
    const struct iota_params *p = n->params;
    describe_result(d, &p->type);
    if (p->axis < 0 || p->axis >= d->rank)
        graph_fail(g, SUNDER_ERR_SHAPE, "shape %s has no axis %d", shape_text(&p->type.shape).s, p->axis);
}

static void describe_random(struct graph *g, const struct node *n, struct description *d) {
    describe_result(d, &((const struct random_params *)n->params)->type);
    const struct tensor_type *step = graph_type(g, n->in[0]);
    if (step->shape.rank != 0 || step->dtype != DTYPE_F64)
        graph_fail(g, SUNDER_ERR_SHAPE, "the step of a random stream must be an fp64 scalar");
}

const struct op_def op_iota = {"iota", OP_KERNEL, sizeof(struct iota_params), describe_iota};
const struct op_def op_random = {"random", OP_KERNEL, sizeof(struct random_params), describe_random};

struct value graph_iota(struct graph *g, const struct tensor_type *type, int axis) {
    return graph_add(g, &op_iota, 0, NULL, &(struct iota_params){*type, axis});
}

struct value graph_random(struct graph *g, const struct tensor_type *type, enum distribution distribution, uint64_t key,
                          struct value step) {
    return graph_add(g, &op_random, 1, &step, &(struct random_params){*type, distribution, key});
}
