/* Getting an operand to where, and into the form in which, a node reads it. */
#include "compile/lowering.h"

static void remember(struct lowering *l, struct held *held, struct variant variant) {
    variant.next = held->variants;
    struct variant *kept = pool_copy(&l->pool, &variant, sizeof variant);
    if (kept)
        held->variants = kept;
    l->failed |= !kept;
}

/* What `sender` holds of what `receiver` needs; nothing if the receiver has a source in its own replica instead. */
static struct box overlap(const struct placement *have, int sender, const struct placement *need, int receiver) {
    const struct box held = placement_box(have, sender), needed = placement_box(need, receiver);
    if (placement_replica(have, sender) != placement_replica(have, receiver))
        return (struct box){.rank = 1};
    return box_intersect(&held, &needed);
}

/* The one way in which data changes hands: intersect boxes, and send the pieces. */
static struct piece move(struct lowering *l, const struct piece *from, const struct placement *have,
                         const struct placement *need, enum order order) {
    const struct nesting nesting = nesting_of_order(order, need->rank);
    const struct box needed = placement_box(need, l->rank);
    const enum dtype dtype = from->view.dtype;
    const struct piece to = lower_temporary(l, dtype, &needed, &nesting);
    LIST(struct piece) parcels = {0};
    const int64_t first = l->program->code.count;
    for (int peer = 0; peer < layout_ranks(l->tasks->layout); peer++) {
        const struct box in = overlap(have, peer, need, l->rank), out = overlap(have, l->rank, need, peer);
        if (peer != l->rank && box_entries(&in) > 0) {
            const struct piece parcel = lower_temporary(l, dtype, &in, &nesting);
            emit_transfer(l, (struct instruction){DO_RECEIVE, .transfer = {view_bytes(&parcel.view), peer}},
                          parcel.address);
            l->failed |= !LIST_PUSH(parcels, parcel);
        }
        if (box_entries(&out) > 0) {
            const struct piece part = piece_crop(from, &out);
            const struct piece parcel =
                peer == l->rank ? piece_crop(&to, &out) : lower_temporary(l, dtype, &out, &nesting);
            emit_copy(l, &part, &parcel);
            if (peer != l->rank)
                emit_transfer(l, (struct instruction){DO_SEND, .transfer = {view_bytes(&parcel.view), peer}},
                              parcel.address);
        }
    }
    emit_wait(l, (struct range){first, l->program->code.count});
    for (int i = 0; i < parcels.count; i++) {
        const struct piece part = piece_crop(&to, &parcels.at[i].view.box);
        emit_copy(l, &parcels.at[i], &part);
    }
    mem_free(parcels.at);
    return to;
}

static struct piece in_placement(struct lowering *l, const struct node *source, const struct placement *need,
                                 enum order order) {
    struct held *held = l->held[source->self.id];
    const struct placement have = placement_of_result(l->tasks->layout, source);
    if (placement_covers(&have, need)) {
        const struct box box = placement_box(need, l->rank);
        return piece_crop(&held->piece, &box);
    }
    for (const struct variant *v = held->variants; v; v = v->next)
        if (v->moved && placement_equal(&v->placement, need))
            return v->piece;
    const struct piece moved = move(l, &held->piece, &have, need, order);
    remember(l, held, (struct variant){.moved = true, .placement = *need, .piece = moved});
    return moved;
}

static bool has_form(const struct view *view, enum dtype dtype, enum order order) {
    return view->dtype == dtype && view_has_order(view, order);
}

static struct piece in_form(struct lowering *l, struct held *held, const struct piece *piece, enum dtype dtype,
                            enum order order) {
    if (has_form(&piece->view, dtype, order))
        return *piece;
    for (const struct variant *v = held->variants; v; v = v->next)
        if (box_equal(&v->piece.view.box, &piece->view.box) && has_form(&v->piece.view, dtype, order))
            return v->piece;
    const struct nesting nesting = nesting_of_order(order, piece->view.box.rank);
    const struct piece copy = lower_temporary(l, dtype, &piece->view.box, &nesting);
    emit_copy(l, piece, &copy);
    remember(l, held, (struct variant){.piece = copy});
    return copy;
}

struct piece lower_operand(struct lowering *l, const struct node *n, int operand, enum order order) {
    const struct node *source = operand_fate(l->tasks, n, operand)->node;
    struct held *held = l->held[source->self.id];
    if (held->bucket)
        buckets_complete(l, held->bucket - 1);
    const struct placement need = placement_of_operand(l->tasks->layout, n, operand, &source->type.shape);
    const struct piece piece = in_placement(l, source, &need, order);
    return in_form(l, held, &piece, n->op->kind == OP_KERNEL ? source->type.dtype : piece.view.dtype, order);
}
