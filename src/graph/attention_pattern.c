/* Finds attention in a product: one operand is a softmax over the summed axis, of another product that may have been
 * scaled and added to. The nodes found stay as they are, and are computed only if something else needs them. */
#include <string.h>

#include "graph/attention.h"
#include "graph/scalar.h"

enum { MAX_STEPS = 6 }; /* of scaling and adding, between the first product and the softmax */

/* scale * product + mask */
struct scores {
    const struct node *product; /* NULL if they are no such thing */
    double scale;
    struct value mask;
};

static bool is_map(const struct node *n, enum scalar scalar) {
    return n->op == &op_map && ((const struct map_params *)n->params)->scalar == (int)scalar;
}

/* Skips changes of roles, and casts between 16 bits and fp32. Other copies are where a gradient is tapped. */
static const struct node *source_of(const struct graph *g, struct value v) {
    const struct node *n = graph_node(g, v);
    while (n->op == &op_roles || is_map(n, SCALAR_copy)) {
        const struct node *from = graph_node(g, n->in[0]);
        const bool cast = from->type.dtype != n->type.dtype && shape_equal(&from->type.shape, &n->type.shape) &&
                          dtype_arithmetic(from->type.dtype) == dtype_arithmetic(n->type.dtype);
        if (n->op != &op_roles && !cast)
            break;
        n = from;
    }
    return n;
}

/* A mask before it was repeated for each sample or head. */
static struct value unrepeated(const struct graph *g, struct value mask) {
    const struct node *n = source_of(g, mask);
    const struct shape *from = is_map(n, SCALAR_copy) ? graph_shape(g, n->in[0]) : NULL;
    return from && from->rank && !shape_equal(from, &n->type.shape) ? unrepeated(g, n->in[0]) : n->self;
}

/* Whether n multiplies matrices that are stacked by sample, and perhaps by head. */
static bool is_stacked_product(const struct graph *g, const struct node *n) {
    const struct matmul_params *p = n->params;
    if (n->op != &op_matmul || p->rank < 3 || p->rank > ATTENTION_RANK || p->n_loops != p->rank + 1)
        return false;
    for (int i = 0; i < 2; i++) {
        bool fits = graph_shape(g, n->in[i])->rank == p->rank;
        for (int dim = 0; dim < p->rank - 2; dim++)
            fits &= p->loop_of[i][dim] == dim;
        if (!fits || max64(p->loop_of[i][p->rank - 2], p->loop_of[i][p->rank - 1]) != p->rank)
            return false;
    }
    return true;
}

static struct scores scaled(struct graph *g, struct scores s, double by) {
    const struct value mask = s.mask, factor = graph_scalar(g, by);
    return (struct scores){s.product, s.scale * by, value_exists(mask) ? MAP(g, "mask * factor", mask, factor) : mask};
}

static struct scores added(struct graph *g, struct scores s, struct value term) {
    term = unrepeated(g, term);
    if (value_exists(s.mask)) {
        const enum dtype wide = dtype_arithmetic(s.product->type.dtype);
        const struct value a = graph_cast(g, s.mask, wide), b = graph_cast(g, term, wide);
        term = MAP(g, "a + b", a, b);
    }
    return (struct scores){s.product, s.scale, term};
}

static struct scores find_scores(struct graph *g, struct value v, int steps) {
    const struct node *n = source_of(g, v);
    if (is_stacked_product(g, n))
        return (struct scores){n, 1};
    const bool adds = is_map(n, SCALAR_add);
    for (int i = 0; i < 2 && steps > 0 && (adds || is_map(n, SCALAR_mul)); i++) {
        const struct node *other = graph_node(g, n->in[1 - i]);
        if (!shape_equal(graph_shape(g, n->in[i]), &n->type.shape) ||
            (adds ? other->type.shape.rank == 0 : other->op != &op_constant))
            continue;
        const struct scores s = find_scores(g, n->in[i], steps - 1);
        if (s.product)
            return adds ? added(g, s, other->self)
                        : scaled(g, s, ((const struct constant_params *)other->params)->number);
    }
    return (struct scores){0};
}

/* The dim of an operand's matrices that a stacked product sums over, and the one that it keeps. */
static int summed_dim(const struct node *product, int operand) {
    const struct matmul_params *p = product->params;
    return p->loop_of[operand][p->rank - 1] == p->rank ? p->rank - 1 : p->rank - 2;
}

static int kept_dim(const struct node *product, int operand) {
    return 2 * product->type.shape.rank - 3 - summed_dim(product, operand);
}

/* The dim of the product that the operand's kept dim becomes. */
static int result_dim(const struct node *product, int operand) {
    return ((const struct matmul_params *)product->params)->loop_of[operand][kept_dim(product, operand)];
}

/* x[n, h, ., .] or x[n, ., .] in the op's order, with dim `positions` as the positions. */
static struct value into_op(struct graph *g, struct value x, int positions) {
    const struct shape *s = graph_shape(g, x);
    const bool last = positions == s->rank - 1;
    if (s->rank < ATTENTION_RANK)
        x = graph_reshape(g, x, &SHAPE(s->dim[0], 1, s->dim[1], s->dim[2]));
    return graph_transpose(g, x, (int[]){0, last ? 3 : 2, 1, last ? 2 : 3});
}

static struct value out_of_op(struct graph *g, struct value y, const struct tensor_type *type, int positions) {
    const bool last = positions == type->shape.rank - 1;
    y = graph_transpose(g, y, (int[]){0, 2, last ? 3 : 1, last ? 1 : 3});
    return graph_with_roles(g, graph_reshape(g, y, &type->shape), type->role);
}

static bool same_layout(const struct node *a, const struct node *b) {
    return a->layout && b->layout ? memcmp(a->layout, b->layout, sizeof *a->layout) == 0 : a->layout == b->layout;
}

/* `weights` is the operand of the product that may hold the probabilities. NO_VALUE if it does not. */
static struct value find_attention(struct graph *g, const struct node *product, int weights) {
    const struct node *softmax = source_of(g, product->in[weights]);
    const int keys = summed_dim(product, weights), queries = kept_dim(product, weights);
    if (softmax->op != &op_softmax || *(const unsigned *)softmax->params != AXIS(keys))
        return NO_VALUE;
    const struct scores s = find_scores(g, softmax->in[1], MAX_STEPS);
    if (!s.product || s.product->type.dtype != product->type.dtype)
        return NO_VALUE;

    /* The op has one layout and cannot split the keys. What asks otherwise is left to the plain ops, which can. */
    const bool keys_split = product->layout && product->layout->parts[softmax->type.role[keys]] > 1;
    if (keys_split || !same_layout(product, softmax) || !same_layout(product, s.product))
        return NO_VALUE;

    const int q = result_dim(s.product, 0) == queries ? 0 : 1;
    struct value in[ATTENTION_V + 2] = {into_op(g, s.product->in[q], kept_dim(s.product, q))};
    in[ATTENTION_K] = into_op(g, s.product->in[1 - q], kept_dim(s.product, 1 - q));
    in[ATTENTION_V] = into_op(g, product->in[1 - weights], summed_dim(product, 1 - weights));
    const struct attention_params params = {s.scale, value_exists(s.mask)};
    if (params.masked)
        in[ATTENTION_V + 1] = into_op(g, s.mask, queries);
    const struct value y = graph_add(g, &op_attention, COUNT(in) - !params.masked, in, &params);
    return out_of_op(g, y, &product->type, result_dim(product, weights));
}

struct value graph_as_attention(struct graph *g, struct value product) {
    const struct node *n = graph_node(g, product);
    for (int weights = 0; weights < 2 && is_stacked_product(g, n); weights++) {
        const struct value y = find_attention(g, n, weights);
        if (value_exists(y))
            return y;
    }
    return product;
}
