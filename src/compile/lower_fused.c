/* Lowers a task of maps and reductions to one call of an expression. */
#include "compile/lowering.h"

struct fused {
    struct lowering *l;
    const struct task *task;
    struct box loops;
    int n_terms, n_in;
    struct term term[EXPR_MAX_TERMS];
    int node_of[EXPR_MAX_TERMS]; /* the id of the node that each term computes */
    struct expr_result result[2 * EXPR_MAX_TERMS];
    struct piece piece[2 * EXPR_MAX_TERMS]; /* a node gives a load, or a result and an assignment, at most */
};

static int add_term(struct fused *f, const struct node *n, struct term term) {
    f->term[f->n_terms] = term;
    f->node_of[f->n_terms] = n->self.id;
    return f->n_terms++;
}

/* A tensor's piece as seen from the loops, which stand still along its dims of 1. */
static struct piece over_loops(const struct fused *f, const struct piece *piece) {
    struct piece spread = {piece->address, {piece->view.dtype, f->loops}};
    for (int d = 0; d < piece->view.box.rank; d++)
        spread.view.stride[d] = view_extent(&piece->view, d) == 1 ? 0 : piece->view.stride[d];
    return spread;
}

static int term_of_node(struct fused *f, const struct node *n);

static int term_of_operand(struct fused *f, const struct node *user, int operand) {
    const struct tasks *t = f->l->tasks;
    const struct fate *input = operand_fate(t, user, operand);
    const struct node *n = input->node;
    for (int i = 0; i < f->n_terms; i++)
        if (f->node_of[i] == n->self.id)
            return i;
    if (input->inlined || n->op == &op_constant || &t->list.at[input->task] == f->task)
        return term_of_node(f, n);
    const struct piece piece = lower_operand(f->l, user, operand, ORDER_ANY);
    f->piece[f->n_in] = over_loops(f, &piece);
    return add_term(f, n, (struct term){TERM_LOAD, .arg = {f->n_in++}});
}

static int term_of_node(struct fused *f, const struct node *n) {
    if (n->op == &op_constant)
        return add_term(f, n,
                        (struct term){TERM_NUMBER, .number = ((const struct constant_params *)n->params)->number});
    if (n->op != &op_map || ((const struct map_params *)n->params)->scalar == SCALAR_copy)
        return term_of_operand(f, n, 0);
    struct term term = {TERM_APPLY, (enum scalar)((const struct map_params *)n->params)->scalar};
    for (int i = 0; i < n->n_in; i++)
        term.arg[i] = term_of_operand(f, n, i);
    return add_term(f, n, term);
}

/* Results lie in memory as the inputs do. Where those differ channels-last wins, which is how images travel. */
static struct nesting choose_nesting(const struct fused *f) {
    const struct view *model = NULL;
    for (int i = 0; i < f->n_in; i++) {
        const struct view *view = &f->piece[i].view;
        bool full = true;
        for (int d = 0; d < view->box.rank; d++)
            full &= view->stride[d] != 0 || view_extent(view, d) == 1;
        if (full && (!model || (view->box.rank > 2 && view->stride[1] == 1 && model->stride[1] != 1)))
            model = view;
    }
    return model ? nesting_of_view(model) : nesting_of_order(ORDER_ROW_MAJOR, f->loops.rank);
}

static struct piece destination(struct fused *f, const struct node *n, const struct nesting *nesting) {
    struct lowering *l = f->l;
    const struct nesting row_major = nesting_of_order(ORDER_ROW_MAJOR, f->loops.rank);
    if (n->op == &op_assign)
        return l->held[((const struct assign_params *)n->params)->state.id]->piece;
    if (n->op != &op_output)
        return lower_result(l, n, partial_team(l->tasks->layout, n, 0).size > 1 ? &row_major : nesting);
    const struct view view = view_dense(n->type.dtype, &f->loops, &row_major);
    const int slot = ((const struct output_params *)n->params)->slot;
    const struct buffer output = {BUFFER_OUTPUT, view_bytes(&view), .slot = slot,
                                  .box = lower_keep(l, &view.box, sizeof view.box)};
    return (struct piece){{lower_buffer(l, output)}, view};
}

static void build(struct fused *f) {
    struct lowering *l = f->l;
    const struct fate *fate = l->tasks->fate;
    const struct node *stored[2 * EXPR_MAX_TERMS];
    int n_out = 0;
    for (int id = f->task->first; id; id = fate[id].next) {
        const struct node *n = fate[id].node;
        const int term = term_of_node(f, n);
        if (f->task->lowered ? is_rebuilt(&fate[id]) : fate[id].stored || fate[id].uses == 0) {
            stored[n_out] = n;
            const bool squared = n->op == &op_reduce && ((const struct reduce_params *)n->params)->power == 2;
            f->result[n_out++] = (struct expr_result){term, node_combiner(n), squared};
        }
    }

    const struct nesting nesting = choose_nesting(f);
    const bool idle = box_entries(&f->loops) == 0;
    for (int i = 0; i < n_out; i++) {
        const struct piece piece = destination(f, stored[i], &nesting);
        f->piece[f->n_in + i] = over_loops(f, &piece);
        if (idle)
            emit_identity(l, &piece, f->result[i].combine);
    }
    if (idle)
        return;
    const struct expr expr = {node_arithmetic(l->tasks, fate[f->task->first].node), f->n_terms,
                              lower_keep(l, f->term, (size_t)f->n_terms * sizeof *f->term),
                              lower_keep(l, f->result, (size_t)n_out * sizeof *f->result)};
    const struct call call = {NULL, lower_keep(l, &expr, sizeof expr), f->n_in, n_out};
    if (!epilogue_attach(l, call, f->piece))
        emit_call(l, call, f->piece);
}

void lower_fused(struct lowering *l, const struct task *task) {
    struct fused f;
    f.l = l;
    f.task = task;
    f.loops = loop_box(l->tasks->layout, l->tasks->fate[task->first].node, l->rank);
    f.n_terms = f.n_in = 0;
    build(&f);
}
