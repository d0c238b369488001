/* Losses, norms and accuracies: one number a sample. Input 0 is the prediction, and input 1 the target. */
#include "layers/registry.h"

/* Input 1, in the dims of input 0. One of the two may be flat, as some readers' responses always are. */
static struct value target(struct layer_call *c) {
    const struct shape wanted = layer_dims(c->g, c->input[0]), given = layer_dims(c->g, c->input[1]);
    if ((wanted.rank == 1 || given.rank == 1) && shape_entries(&wanted) == shape_entries(&given))
        return layer_with_dims(c, c->input[1], &wanted);
    return layer_inputs_agree(c) ? c->input[1] : NO_VALUE;
}

/* From labels[1, positions...], a target like the prediction[classes, positions...]. */
static struct value one_hot(struct layer_call *c) {
    const struct shape prediction = layer_dims(c->g, c->input[0]), given = layer_dims(c->g, c->input[1]);
    struct shape wanted = prediction;
    wanted.dim[0] = 1;
    if (!shape_equal(&given, &wanted))
        return layer_misfit(c, "with use_labels, a prediction of %s needs labels of %s, not %s",
                            shape_text(&prediction).s, shape_text(&wanted).s, shape_text(&given).s);
    const struct value label = c->input[1], class = graph_iota(c->g, graph_type(c->g, c->input[0]), 1);
    return MAP(c->g, "class == floor(label)", class, label);
}

struct value layer_cross_entropy(struct layer_call *c) {
    const LbannData__Layer__CrossEntropy *p = c->params;
    const struct value t = p->use_labels ? one_hot(c) : target(c), log_p = graph_log_probability(c->g, c->input[0]);
    /* The gate comes before the product, so that no gradient multiplies 0 by log 0. */
    return layer_sample_sum(c, MAP(c->g, "-t * gate(t, log_p)", t, log_p));
}

static struct value mean_error(struct layer_call *c, const char *formula) {
    const struct value x = c->input[0], t = target(c);
    return layer_sample_mean(c, MAP(c->g, formula, x, t));
}

struct value layer_mean_squared_error(struct layer_call *c) {
    return mean_error(c, "square(x - t)");
}

struct value layer_mean_absolute_error(struct layer_call *c) {
    return mean_error(c, "abs(x - t)");
}

struct value layer_l1_norm(struct layer_call *c) {
    const struct value x = c->input[0];
    return layer_sample_sum(c, MAP(c->g, "abs(x)", x));
}

struct value layer_l2_norm2(struct layer_call *c) {
    const struct value x = c->input[0];
    return layer_sample_sum(c, MAP(c->g, "square(x)", x));
}

/* 1 if fewer than k scores beat that of the target's largest entry. Among equals the lower index wins, and a NaN
 * among the scores gives 0. */
static struct value among_best(struct layer_call *c, int64_t best) {
    struct graph *g = c->g;
    const struct shape dims = layer_dims(g, c->input[0]), flat = SHAPE(shape_entries(&dims));
    const struct value x = layer_with_dims(c, c->input[0], &flat), t = layer_with_dims(c, target(c), &flat);
    const struct value i = graph_iota(g, graph_type(g, x), 1), n = graph_scalar(g, (double)flat.dim[0]);
    const struct value top = graph_reduce(g, t, COMBINE_MAX, AXIS(1));
    const struct value label = graph_reduce(g, MAP(g, "select(t == top, i, n)", t, top, i, n), COMBINE_MIN, AXIS(1));
    const struct value score = graph_sum(g, MAP(g, "select(i == label, x, 0)", i, label, x), AXIS(1));
    const struct value beats =
        MAP(g, "select(x == x, (x > score) + (x == score) * (i < label), n)", x, score, i, label, n);
    const struct value ahead = graph_sum(g, beats, AXIS(1)), k = graph_scalar(g, (double)min64(best, flat.dim[0]));
    return MAP(g, "ahead < k", ahead, k);
}

struct value layer_categorical_accuracy(struct layer_call *c) {
    return among_best(c, 1);
}

struct value layer_top_k_categorical_accuracy(struct layer_call *c) {
    const int64_t k = ((const LbannData__Layer__TopKCategoricalAccuracy *)c->params)->k;
    return k > 0 ? among_best(c, k) : layer_fail(c, "k is %" PRId64 ", but must be positive", k);
}
