/* Attention as one op, which splits by samples, queries and heads. graph/attention.h has the formula. */
#include "graph/attention.h"

enum { N = ATTENTION_SAMPLE, I = ATTENTION_POSITION, H = ATTENTION_HEAD, F = ATTENTION_FEATURE };

/* Every query reads all the keys, and all of each. */
static void describe(struct graph *g, const struct node *n, struct description *d) {
    describe_result(d, graph_type(g, n->in[ATTENTION_Q]));
    if (n->op == &op_attention) {
        const struct tensor_type *v = graph_type(g, n->in[ATTENTION_V]);
        d->loop[F] = (struct loop){v->shape.dim[F], v->role[F]};
    }
    d->loop[F].indivisible = true;
    for (int i = 0; i < n->n_in; i++) {
        const bool of_keys = i == ATTENTION_K || i == ATTENTION_V;
        for (int dim = N; dim < F; dim++)
            if (!(of_keys && dim == I) && graph_shape(g, n->in[i])->dim[dim] == d->loop[dim].extent)
                d->reads[i][dim] = along(dim);
    }
}

static void describe_statistics(struct graph *g, const struct node *n, struct description *d) {
    describe_like_operand(g, n, d);
    d->dtype = dtype_arithmetic(d->dtype);
    d->loop[F] = (struct loop){2, .indivisible = true};
    d->reads[0][F] = (struct access){0};
}

struct key_gradient {
    struct value dq; /* the kernel's first result */
    enum attention_tensor of;
};

/* The gradient of k or v is a sum over the queries, and its loops are cut as the kernel's are. */
static void describe_key_gradient(struct graph *g, const struct node *n, struct description *d) {
    const struct key_gradient *p = n->params;
    const struct node *kernel = graph_node(g, p->dq);
    describe_result(d, graph_type(g, kernel->in[p->of]));
    d->loop[I].indivisible = d->loop[F].indivisible = true;
    d->loop[N] = kernel->loop[N];
    d->loop[H] = kernel->loop[H];
    d->loop[H].indivisible = kernel->loop[H].role == kernel->loop[I].role; /* a role cuts only its first loop */
    d->loop[d->n_loops] = kernel->loop[I];
    d->loop[d->n_loops++].combine = COMBINE_SUM;
}

static const struct op_def op_statistics = {"attention_statistics", OP_SIDE_RESULT, 0, describe_statistics};
static const struct op_def op_key_gradient = {"attention_key_grad", OP_SIDE_RESULT, sizeof(struct key_gradient),
                                              describe_key_gradient};

/* Few masks are learnt. The gradient of one is as large as the scores, so it is made of plain ops. */
static struct value grad_mask(struct graph *g, const struct node *n, struct value dy) {
    const struct value *in = n->in, given = in[n->n_in - 1];
    const enum dtype wide = dtype_arithmetic(n->type.dtype);
    const struct value scale = graph_scalar(g, ((const struct attention_params *)n->params)->scale);
    const struct value mask = graph_cast(g, given, wide);
    const struct value s = graph_cast(g, graph_matmul(g, in[ATTENTION_Q], in[ATTENTION_K], "nihd,njhd->nihj"), wide);
    const struct value dp = graph_cast(g, graph_matmul(g, dy, in[ATTENTION_V], "nihe,njhe->nihj"), wide);
    const struct value p = graph_softmax(g, MAP(g, "scale * s + mask", scale, s, mask), AXIS(F));
    const struct value dot = graph_sum(g, MAP(g, "p * dp", p, dp), AXIS(F));
    return graph_unbroadcast(g, MAP(g, "p * (dp - dot)", p, dp, dot), graph_type(g, given));
}

static void grad(struct graph *g, const struct node *n, struct value dy, struct value *dx) {
    const bool masked = ((const struct attention_params *)n->params)->masked;
    const struct value statistics = graph_add(g, &op_statistics, 1, &n->self, NULL), mask = n->in[n->n_in - 1];
    const struct value in[] = {
        n->in[ATTENTION_Q], n->in[ATTENTION_K], n->in[ATTENTION_V], n->self, statistics, dy, mask};
    dx[ATTENTION_Q] = graph_add(g, &op_attention_grad, COUNT(in) - !masked, in, n->params);
    for (enum attention_tensor of = ATTENTION_K; of <= ATTENTION_V; of++)
        dx[of] = graph_add(g, &op_key_gradient, 1, &dx[of - 1], &(struct key_gradient){dx[ATTENTION_Q], of});
    if (masked)
        dx[n->n_in - 1] = grad_mask(g, n, dy);
}

const struct op_def op_attention = {"attention", OP_KERNEL, sizeof(struct attention_params), describe, grad};
const struct op_def op_attention_grad = {"attention_grad", OP_KERNEL, sizeof(struct attention_params), describe};
