/* Lowers a node that a backend's kernel computes. A convolution whose halos are on their way starts with the interior,
 * which needs none of them. */
#include "compile/lowering.h"
#include "graph/sliding.h"

enum {
    MAX_PIECES = 10,              /* the operands and results of attention's gradient */
    OVERLAP_MIN_POSITIONS = 1024, /* a call packs the weights, which a smaller interior would not repay */
};

struct kernel_call {
    struct lowering *l;
    const struct node *n;
    struct call call;
    struct box loops;
    struct piece piece[MAX_PIECES];
};

/* Windows that hold nothing but padding leave nothing to compute, unless a patch has a 1 of its own. */
static void emit_kernel(const struct kernel_call *k, const struct box *loops, const struct piece *pieces) {
    bool idle = box_entries(loops) == 0;
    for (int i = 0; i < k->call.n_in && k->n->op != &op_gram; i++)
        idle |= box_entries(&pieces[i].view.box) == 0;
    if (idle) {
        for (int i = 0; i < k->call.n_out; i++)
            emit_identity(k->l, &pieces[k->call.n_in + i], node_combiner(k->n));
        return;
    }
    struct call call = k->call;
    call.loops = lower_keep(k->l, loops, sizeof *loops);
    emit_call(k->l, call, pieces);
}

static struct range planes_read(const struct kernel_call *k, struct range planes) {
    const int64_t extent = operand_fate(k->l->tasks, k->n, 0)->node->type.shape.dim[SPATIAL_FIRST];
    return access_range(k->n->reads[0][SPATIAL_FIRST], planes, extent);
}

/* Some planes of the result, along the outermost spatial axis. They are dense only within a sample. */
static void emit_planes(const struct kernel_call *k, struct range planes) {
    const struct range samples = k->piece[2].view.box.range[0];
    for (int64_t sample = samples.lo; sample < samples.hi && range_length(planes) > 0; sample++) {
        struct box in = k->piece[0].view.box, out = k->piece[2].view.box, loops = k->loops;
        in.range[0] = out.range[0] = loops.range[0] = (struct range){sample, sample + 1};
        in.range[SPATIAL_FIRST] = planes_read(k, planes);
        out.range[SPATIAL_FIRST] = loops.range[SPATIAL_FIRST] = planes;
        struct piece pieces[MAX_PIECES] = {piece_crop(&k->piece[0], &in), k->piece[1]};
        for (int i = 2; i < 2 + k->call.n_out; i++)
            pieces[i] = piece_crop(&k->piece[i], &out);
        emit_kernel(k, &loops, pieces);
    }
}

/* The planes of the result that read only what this rank held already; none if that is too few to bother. */
static struct range interior(const struct kernel_call *k) {
    const struct box *held = &k->l->held[operand_fate(k->l->tasks, k->n, 0)->node->self.id]->piece.view.box;
    const struct box *out = &k->piece[2].view.box;
    struct box in = k->piece[0].view.box;
    struct range planes = out->range[SPATIAL_FIRST];
    for (; range_length(planes) > 0; planes.lo++)
        if (planes_read(k, (struct range){planes.lo, planes.lo + 1}).lo >= held->range[SPATIAL_FIRST].lo)
            break;
    for (; range_length(planes) > 0; planes.hi--)
        if (planes_read(k, planes).hi <= held->range[SPATIAL_FIRST].hi)
            break;
    in.range[SPATIAL_FIRST] = planes_read(k, planes);
    int64_t positions = range_length(planes);
    for (int d = SPATIAL_FIRST + 1; d < out->rank; d++)
        positions *= range_length(out->range[d]);
    return positions >= OVERLAP_MIN_POSITIONS && box_contains(held, &in) ? planes : (struct range){0};
}

void lower_kernel(struct lowering *l, const struct node *n) {
    struct kernel_call k = {l, n, {n->op, lower_keep(l, n->params, n->op->params_size), n->n_in, 1}};
    const struct held *earlier = l->held[n->self.id];
    for (int i = n->n_in - 1; i >= 0; i--)
        k.piece[i] = (i > 0 ? lower_operand : lower_operand_early)(l, n, i, l->target->order(n, i));
    const enum order order = l->target->order(n, OPERAND_RESULT);
    const struct nesting nesting = nesting_of_order(order, n->type.shape.rank);
    k.piece[n->n_in] = lower_result(l, n, &nesting);
    for (int id = l->tasks->fate[n->self.id].side_result; id; id = l->tasks->fate[id].side_result)
        k.piece[n->n_in + k.call.n_out++] = lower_result(l, l->tasks->fate[id].node, &nesting);

    k.loops = loop_box(l->tasks->layout, n, l->rank);
    const bool overlaps = (n->op == &op_conv || n->op == &op_conv_grad_input || n->op == &op_conv_pool) &&
                          range_length(l->moving) > 0 && order == ORDER_CHANNELS_LAST && box_entries(&k.loops) > 0;
    const struct range inner = (earlier ? earlier->by_planes : overlaps) ? interior(&k) : (struct range){0};
    if (range_length(inner) == 0) {
        move_finish(l);
        emit_kernel(&k, &k.loops, k.piece);
        return;
    }
    if (!l->failed)
        l->held[n->self.id]->by_planes = true;
    emit_planes(&k, inner);
    move_finish(l);
    emit_planes(&k, (struct range){k.loops.range[SPATIAL_FIRST].lo, inner.lo});
    emit_planes(&k, (struct range){inner.hi, k.loops.range[SPATIAL_FIRST].hi});
}
