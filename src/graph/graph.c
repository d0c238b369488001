#include "graph/builder.h"

#include <stdio.h>

struct graph *graph_create(void) {
    struct graph *g = NEW(struct graph, 1);
    if (!g)
        return NULL;
    struct node *none = POOL_NEW(&g->pool, struct node, 1);
    if (!none || !LIST_PUSH(g->nodes, none)) {
        graph_free(g);
        return NULL;
    }
    none->origin = g->origin = "";
    return g;
}

void graph_free(struct graph *g) {
    if (!g)
        return;
    pool_free(&g->pool);
    mem_free(g->nodes.at);
    names_free(&g->states);
    names_free(&g->assigned);
    mem_free(g);
}

void graph_set_origin(struct graph *g, const char *format, ...) {
    char text[sizeof g->error.message / 2];
    va_list args;
    va_start(args, format);
    int length = (int)min64(vsnprintf(text, sizeof text, format, args), sizeof text - 2);
    va_end(args);
    while (length > 0 && (text[length] & 0xC0) == 0x80) /* a long label is cut between characters of UTF-8 */
        length--;
    const char *origin = pool_format(&g->pool, "%.*s", length, text);
    if (origin)
        g->origin = origin;
    else
        graph_fail_memory(g);
}

void graph_set_layout(struct graph *g, const struct layout *layout) {
    g->layout = layout ? pool_copy(&g->pool, layout, sizeof *layout) : NULL;
    if (layout && !g->layout)
        graph_fail_memory(g);
}

const struct layout *graph_layout(const struct graph *g, struct value v) {
    return graph_node(g, v)->layout;
}

void graph_set_memory_share(struct graph *g, double share) {
    g->memory_share = share;
}

double graph_memory_share(const struct graph *g) {
    return g->memory_share;
}

struct value graph_fail(struct graph *g, sunder_status status, const char *format, ...) {
    if (graph_failed(g))
        return NO_VALUE;
    va_list args;
    va_start(args, format);
    error_vwrite(&g->error, status, format, args);
    va_end(args);
    if (*g->origin)
        error_context(&g->error, "%s", g->origin);
    return NO_VALUE;
}

struct value graph_fail_memory(struct graph *g) {
    return graph_fail(g, SUNDER_ERR_MEMORY, "out of memory");
}

bool graph_failed(const struct graph *g) {
    return g->error.status != SUNDER_OK;
}

sunder_status graph_status(const struct graph *g, sunder_error *err) {
    if (graph_failed(g))
        *err = g->error;
    return g->error.status;
}

int graph_size(const struct graph *g) {
    return g->nodes.count;
}

const struct node *graph_node(const struct graph *g, struct value v) {
    return g->nodes.at[v.id];
}

const struct tensor_type *graph_type(const struct graph *g, struct value v) {
    return &graph_node(g, v)->type;
}

const struct shape *graph_shape(const struct graph *g, struct value v) {
    return &graph_type(g, v)->shape;
}

static struct access **new_reads(struct graph *g, const struct node *n) {
    struct access **reads = POOL_NEW(&g->pool, struct access *, n->n_in);
    for (int i = 0; reads && i < n->n_in; i++) {
        reads[i] = POOL_NEW(&g->pool, struct access, graph_shape(g, n->in[i])->rank);
        if (!reads[i])
            return NULL;
    }
    return reads;
}

static void inherit_roles(const struct graph *g, const struct node *n, struct description *d) {
    for (int i = 0; i < n->n_in; i++) {
        const struct tensor_type *operand = graph_type(g, n->in[i]);
        for (int dim = 0; dim < operand->shape.rank; dim++) {
            const struct access a = d->reads[i][dim];
            if (!access_is_whole(a) && d->loop[a.loop].role == ROLE_NONE)
                d->loop[a.loop].role = operand->role[dim];
        }
    }
}

/* Gives a node that has its op, operands and parameters its loops and its type. */
static void describe(struct graph *g, struct node *n) {
    struct description d = {.dtype = n->n_in ? graph_type(g, n->in[0])->dtype : DTYPE_F32, .reads = new_reads(g, n)};
    if (!d.reads) {
        graph_fail_memory(g);
        return;
    }
    n->op->describe(g, n, &d);
    if (graph_failed(g))
        return;
    inherit_roles(g, n, &d);
    n->type = (struct tensor_type){.shape.rank = d.rank, .dtype = d.dtype};
    for (int dim = 0; dim < d.rank; dim++) {
        const bool kept = d.loop[dim].combine == COMBINE_NONE;
        n->type.shape.dim[dim] = kept ? d.loop[dim].extent : 1;
        n->type.role[dim] = kept ? d.loop[dim].role : ROLE_NONE;
    }
    n->reads = d.reads;
    n->n_loops = d.n_loops;
    n->loop = pool_copy(&g->pool, d.loop, (size_t)d.n_loops * sizeof *d.loop);
    if (!n->loop)
        graph_fail_memory(g);
    else if (!shape_valid(&n->type.shape))
        graph_fail(g, SUNDER_ERR_SHAPE, "a tensor of shape %s is empty or has more than 2^48 entries",
                   shape_text(&n->type.shape).s);
}

static void build(struct graph *g, struct node *n, const struct value *in) {
    n->in = pool_copy(&g->pool, in, (size_t)n->n_in * sizeof *in);
    if (!n->in || !n->params) {
        graph_fail_memory(g);
        return;
    }
    for (int i = 0; i < n->n_in; i++)
        if (!value_exists(in[i]))
            graph_fail(g, SUNDER_ERR_INPUT, "%s lacks an operand", n->op->name);
    if (!graph_failed(g))
        describe(g, n);
}

struct value graph_add(struct graph *g, const struct op_def *op, int n_in, const struct value *in, const void *params) {
    if (graph_failed(g))
        return NO_VALUE;
    struct node *n = POOL_NEW(&g->pool, struct node, 1);
    if (!n)
        return graph_fail_memory(g);
    *n = (struct node){.op = op,
                       .self = {g->nodes.count},
                       .n_in = n_in,
                       .params = pool_copy(&g->pool, params, op->params_size),
                       .origin = g->origin,
                       .layout = g->layout,
                       .phase = g->phase};
    build(g, n, in);
    if (graph_failed(g))
        return NO_VALUE;
    return LIST_PUSH(g->nodes, n) ? n->self : graph_fail_memory(g);
}

void graph_rewrite(struct graph *g, struct value v, const struct node *model, const struct value *in) {
    struct node n = *model;
    n.self = v;
    n.params = pool_copy(&g->pool, model->params, model->op->params_size);
    build(g, &n, in);
    if (!graph_failed(g))
        *g->nodes.at[v.id] = n;
}
