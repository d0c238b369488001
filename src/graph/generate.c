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
    for (int i = 0; i < n->n_in; i++)
        if (graph_shape(g, n->in[i])->rank != 0 || graph_type(g, n->in[i])->dtype != DTYPE_F64)
            graph_fail(g, SUNDER_ERR_SHAPE, "the step and the first row of a random stream must be fp64 scalars");
}

const struct op_def op_iota = {"iota", OP_KERNEL, sizeof(struct iota_params), describe_iota};
const struct op_def op_random = {"random", OP_KERNEL, sizeof(struct random_params), describe_random};

struct value graph_iota(struct graph *g, const struct tensor_type *type, int axis) {
    return graph_add(g, &op_iota, 0, NULL, &(struct iota_params){*type, axis});
}

struct value graph_random(struct graph *g, const struct tensor_type *type, enum distribution distribution, uint64_t key,
                          struct value step) {
    return graph_random_from(g, type, distribution, key, step, graph_scalar(g, 0));
}

struct value graph_random_from(struct graph *g, const struct tensor_type *type, enum distribution distribution,
                               uint64_t key, struct value step, struct value first) {
    return graph_add(g, &op_random, 2, (struct value[]){step, first},
                     &(struct random_params){*type, distribution, key});
}
