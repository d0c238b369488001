/* Layers without parents. */
#include "layers/registry.h"

/* The same tensor for every sample: x is a scalar, or has these dims after a sample axis of 1. */
static struct value for_each_sample(struct layer_call *c, struct value x, const struct shape *dims) {
    const struct tensor_type type = layer_type(c, dims);
    return graph_expand(c->g, x, &type);
}

struct value layer_input(struct layer_call *c) {
    const LbannData__Layer__Input *p = c->params;
    return *p->data_field ? layer_feed(c, p->data_field) : layer_fail(c, "it needs a data_field, such as \"samples\"");
}

struct value layer_constant(struct layer_call *c) {
    const LbannData__Layer__Constant *p = c->params;
    struct shape dims;
    if (!layer_stated_dims(c, "num_neurons", p->n_num_neurons, p->num_neurons, &dims))
        return NO_VALUE;
    return for_each_sample(c, graph_scalar(c->g, p->value), &dims);
}

struct value layer_weights_layer(struct layer_call *c) {
    const LbannData__Layer__WeightsLayer *p = c->params;
    struct shape dims;
    if (!layer_stated_dims(c, "dims", p->n_dims, p->dims, &dims))
        return NO_VALUE;
    const struct value w = layer_weights(c, &(struct weights_spec){"_weights", dims});
    const struct shape one_sample = layer_prepend(1, &dims);
    return for_each_sample(c, graph_reshape(c->g, w, &one_sample), &dims);
}

struct value layer_mini_batch_index(struct layer_call *c) {
    const struct tensor_type type = layer_type(c, &SHAPE(1));
    const struct value i = graph_iota(c->g, &type, 0), first = c->options->part_first;
    return value_exists(first) ? MAP(c->g, "i + first", i, first) : i;
}

struct value layer_mini_batch_size(struct layer_call *c) {
    return for_each_sample(c, graph_scalar(c->g, (double)c->options->mini_batch_size), &SHAPE(1));
}
