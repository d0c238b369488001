/* y = f(a, b, c) entry by entry, with broadcasting, for a row f of the scalar table. */
#include "graph/map.h"

#include "graph/builder.h"

static void describe_constant(struct graph *g, const struct node *n, struct description *d) {
    (void)g, (void)n;
    d->dtype = DTYPE_F64;
}

const struct op_def op_constant = {"constant", OP_FUSIBLE, sizeof(struct constant_params), describe_constant};

struct value graph_scalar(struct graph *g, double number) {
    return graph_add(g, &op_constant, 0, NULL, &(struct constant_params){number});
}

static bool is_constant(const struct graph *g, struct value v) {
    return graph_node(g, v)->op == &op_constant;
}

/* Tensors outrank scalars, and scalars outrank numbers, in giving the result its dtype. */
static int precedence(const struct graph *g, struct value v) {
    return is_constant(g, v) ? 0 : graph_shape(g, v)->rank == 0 ? 1 : 2;
}

static struct tensor_type broadcast_type(struct graph *g, const struct node *n) {
    struct value leader = n->in[0];
    for (int i = 1; i < n->n_in; i++)
        if (precedence(g, n->in[i]) > precedence(g, leader))
            leader = n->in[i];
    struct tensor_type type = {.shape = *graph_shape(g, leader), .dtype = graph_type(g, leader)->dtype};
    for (int i = 0; i < n->n_in; i++) {
        const struct tensor_type *operand = graph_type(g, n->in[i]);
        if (operand->shape.rank > 0 && operand->dtype != type.dtype)
            graph_fail(g, SUNDER_ERR_SHAPE, "cannot combine %s with %s", dtype_name(type.dtype),
                       dtype_name(operand->dtype));
        for (int dim = 0; dim < operand->shape.rank && dim < type.shape.rank; dim++)
            if (type.shape.dim[dim] == 1)
                type.shape.dim[dim] = operand->shape.dim[dim];
    }
    return type;
}

static void describe(struct graph *g, const struct node *n, struct description *d) {
    const struct map_params *p = n->params;
    const struct tensor_type type = p->expand_to ? *p->expand_to : broadcast_type(g, n);
    describe_result(d, &type);
    for (int i = 0; i < n->n_in; i++) {
        const struct shape *operand = graph_shape(g, n->in[i]);
        bool fits = operand->rank == 0 || operand->rank == d->rank;
        for (int dim = 0; fits && dim < operand->rank; dim++) {
            if (operand->dim[dim] == type.shape.dim[dim])
                d->reads[i][dim] = along(dim);
            else
                fits = operand->dim[dim] == 1;
        }
        if (!fits)
            graph_fail(g, SUNDER_ERR_SHAPE, "shape %s does not match %s", shape_text(operand).s,
                       shape_text(&type.shape).s);
    }
}

static void differentiate(struct graph *g, const struct scalar_def *f, const struct value *in, struct value y,
                          struct value dy, struct value *dx) {
    const struct value values[] = {in[0], f->arity > 1 ? in[1] : NO_VALUE, f->arity > 2 ? in[2] : NO_VALUE, y, dy};
    for (int i = 0; i < f->arity; i++)
        if (f->derivative[i] && !is_constant(g, in[i]))
            dx[i] = graph_unbroadcast(g, graph_map(g, f->derivative[i], "a, b, c, y, dy", COUNT(values), values),
                                      graph_type(g, in[i]));
}

static void grad(struct graph *g, const struct node *n, struct value dy, struct value *dx) {
    differentiate(g, &scalar_table[((const struct map_params *)n->params)->scalar], n->in, n->self, dy, dx);
}

const struct op_def op_map = {"map", OP_FUSIBLE, sizeof(struct map_params), describe, grad};

/* A composite's operands are its value, spelt out in primitives, and then its arguments. */
static void grad_composite(struct graph *g, const struct node *n, struct value dy, struct value *dx) {
    differentiate(g, &scalar_table[*(const enum scalar *)n->params], n->in + 1, n->self, dy, dx + 1);
}

static const struct op_def op_composite = {"composite", OP_ALIAS, sizeof(enum scalar), describe_like_operand,
                                           grad_composite};

static struct value apply_composite(struct graph *g, enum scalar scalar, const struct value *operands) {
    const struct scalar_def *f = &scalar_table[scalar];
    struct value in[1 + SCALAR_MAX_ARITY] = {graph_map(g, f->formula, "a, b, c", f->arity, operands)};
    for (int i = 0; i < f->arity; i++)
        in[1 + i] = operands[i];
    return is_constant(g, in[0]) ? in[0] : graph_add(g, &op_composite, 1 + f->arity, in, &scalar);
}

struct value graph_apply(struct graph *g, enum scalar scalar, const struct value *operands) {
    const struct scalar_def *f = &scalar_table[scalar];
    if (f->formula)
        return apply_composite(g, scalar, operands);
    double number[SCALAR_MAX_ARITY] = {0};
    for (int i = 0; i < f->arity; i++) {
        if (!is_constant(g, operands[i]))
            return graph_add(g, &op_map, f->arity, operands, &(struct map_params){.scalar = (int)scalar});
        number[i] = ((const struct constant_params *)graph_node(g, operands[i])->params)->number;
    }
    return graph_scalar(g, f->evaluate(number[0], number[1], number[2]));
}

struct value graph_expand(struct graph *g, struct value x, const struct tensor_type *type) {
    const struct map_params params = {SCALAR_copy, pool_copy(&g->pool, type, sizeof *type)};
    return params.expand_to ? graph_add(g, &op_map, 1, &x, &params) : graph_fail_memory(g);
}

struct value graph_cast(struct graph *g, struct value x, enum dtype dtype) {
    struct tensor_type type = *graph_type(g, x);
    if (type.dtype == dtype)
        return x;
    type.dtype = dtype;
    return graph_expand(g, x, &type);
}

static const struct op_def op_stop_gradient = {"stop_gradient", OP_ALIAS, 0, describe_like_operand};

struct value graph_stop_gradient(struct graph *g, struct value x) {
    return is_constant(g, x) ? x : graph_add(g, &op_stop_gradient, 1, &x, NULL);
}
