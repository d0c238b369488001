/* Reverse-mode differentiation. */
#include "graph/builder.h"

struct adjoint {
    bool wanted;           /* the node is, or depends on, something that a gradient is asked for */
    struct value gradient; /* the sum of what its users have passed back so far */
    int last_user;         /* the latest node so far whose first operand this is */
    int before, after;     /* of a slice: the one that it continues, and the one that has left its gradient to it */
};

struct value graph_unbroadcast(struct graph *g, struct value dy, const struct tensor_type *operand) {
    const struct tensor_type *full = graph_type(g, dy);
    const bool scalar = operand->shape.rank == 0;
    unsigned axes = 0;
    for (int d = 0; d < full->shape.rank; d++) {
        /* A split dim of 1, such as a mini-batch of one sample, lives on one rank: the sum brings it to all. */
        const bool may_be_split = full->role[d] != ROLE_NONE && (scalar || operand->role[d] == ROLE_NONE);
        if ((scalar || operand->shape.dim[d] == 1) && (full->shape.dim[d] != 1 || may_be_split))
            axes |= AXIS(d);
    }
    return graph_cast(g, graph_reshape(g, graph_sum(g, dy, axes), &operand->shape), operand->dtype);
}

/* Gradients of a value are summed where that value lies. */
static struct value add_up(struct graph *g, struct value of, struct value sum, struct value term) {
    g->layout = graph_layout(g, of);
    sum = graph_with_roles(g, sum, graph_type(g, of)->role);
    term = graph_with_roles(g, term, graph_type(g, of)->role);
    return MAP(g, "sum + term", sum, term);
}

static void receive(struct graph *g, struct value of, struct value term, struct adjoint *adjoint) {
    struct adjoint *own = &adjoint[of.id];
    if (own->wanted && value_exists(term))
        own->gradient = value_exists(own->gradient) ? add_up(g, of, own->gradient, term) : term;
}

static void pass_back(struct graph *g, const struct node *n, struct adjoint *adjoint) {
    struct value *dx = POOL_NEW(&g->pool, struct value, n->n_in);
    if (!dx) {
        graph_fail_memory(g);
        return;
    }
    g->origin = n->origin;
    g->layout = n->layout;
    n->op->grad(g, n, graph_with_roles(g, adjoint[n->self.id].gradient, n->type.role), dx);
    for (int i = 0; i < n->n_in; i++)
        receive(g, n->in[i], dx[i], adjoint);
}

/* Adjacent slices pass back together. Padding each to the whole and adding them up would cost their number squared. */
static void pass_back_slices(struct graph *g, const struct node *first, struct adjoint *adjoint) {
    int count = 0;
    for (int id = first->self.id; id; id = adjoint[id].after)
        count++;
    struct value *dy = POOL_NEW(&g->pool, struct value, count);
    if (!dy) {
        graph_fail_memory(g);
        return;
    }
    g->origin = first->origin;
    g->layout = first->layout;
    for (int id = first->self.id, i = 0; id; id = adjoint[id].after)
        dy[i++] = graph_with_roles(g, adjoint[id].gradient, g->nodes.at[id]->type.role);
    receive(g, first->in[0], slice_join_gradients(g, first, count, dy), adjoint);
}

static void visit(struct graph *g, int id, struct adjoint *adjoint) {
    const struct adjoint *own = &adjoint[id];
    const bool passes = own->wanted && value_exists(own->gradient) && g->nodes.at[id]->op->grad;
    if (passes && own->before)
        adjoint[own->before].after = id;
    else if (own->after)
        pass_back_slices(g, g->nodes.at[passes ? id : own->after], adjoint);
    else if (passes)
        pass_back(g, g->nodes.at[id], adjoint);
}

/* Finds what depends on the wanted nodes, and which slices continue another. */
static void survey(const struct graph *g, struct adjoint *adjoint) {
    for (int id = 1; id < graph_size(g); id++) {
        const struct node *n = g->nodes.at[id];
        for (int i = 0; n->op->grad && i < n->n_in; i++)
            adjoint[id].wanted |= adjoint[n->in[i].id].wanted;
        if (!n->n_in)
            continue;
        int *last_user = &adjoint[n->in[0].id].last_user;
        if (*last_user && slice_continues(g->nodes.at[*last_user], n))
            adjoint[id].before = *last_user;
        *last_user = id;
    }
}

void graph_gradients(struct graph *g, struct value objective, int count, const struct value *wrt,
                     struct value *gradients) {
    for (int i = 0; i < count; i++)
        gradients[i] = NO_VALUE;
    if (shape_entries(graph_shape(g, objective)) != 1)
        graph_fail(g, SUNDER_ERR_SHAPE, "the objective has shape %s, not one entry",
                   shape_text(graph_shape(g, objective)).s);
    const int size = graph_size(g);
    struct adjoint *adjoint = graph_failed(g) ? NULL : NEW(struct adjoint, size);
    if (!adjoint) {
        graph_fail_memory(g);
        return;
    }
    for (int i = 0; i < count; i++)
        adjoint[wrt[i].id].wanted = value_exists(wrt[i]);
    survey(g, adjoint);

    const char *origin = g->origin;
    const struct layout *layout = g->layout;
    g->phase = PHASE_BACKWARD;
    adjoint[objective.id].gradient = graph_expand(g, graph_scalar(g, 1), graph_type(g, objective));
    for (int id = objective.id; id > 0 && !graph_failed(g); id--)
        visit(g, id, adjoint);
    g->phase = PHASE_UPDATE;
    g->origin = origin;
    g->layout = layout;

    for (int i = 0; i < count; i++)
        if (value_exists(adjoint[wrt[i].id].gradient))
            gradients[i] = graph_with_roles(g, adjoint[wrt[i].id].gradient, graph_type(g, wrt[i])->role);
    mem_free(adjoint);
}
