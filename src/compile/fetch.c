/* Getting an operand to where, and into the form in which, a node reads it. */
#include "compile/lowering.h"

/* Only a value's latest variants are used again, or each of its many slices would search those of all the others. */
enum { VARIANTS_SEARCHED = 32 };

static void remember(struct lowering *l, struct variant **list, struct variant variant) {
    variant.next = *list;
    variant.number = *list ? (*list)->number + 1 : 0;
    variant.phase = l->phase;
    struct variant *kept = pool_copy(&l->pool, &variant, sizeof variant);
    if (kept)
        *list = kept;
    l->failed |= !kept;
}

static bool is_recent(const struct variant *v, const struct variant *latest) {
    return v && latest->number - v->number < VARIANTS_SEARCHED;
}

/* An activation's variant serves the backward pass too, and takes the original's place in memory. Weights stay in
 * memory anyway, so theirs are made anew for each pass: sharded weights are whole only while they are in use. */
static bool is_current(const struct lowering *l, const struct node *source, const struct variant *v) {
    bool activation = false;
    for (int d = 0; d < source->type.shape.rank; d++)
        activation |= source->type.role[d] == ROLE_SAMPLE;
    return activation || v->phase == l->phase;
}

static struct piece in_placement(struct lowering *l, const struct node *source, const struct placement *need,
                                 enum order order) {
    struct held *held = l->held[source->self.id];
    const struct placement have = placement_of_result(l->tasks->layout, source);
    if (placement_covers(&have, need)) {
        const struct box box = placement_box(need, l->rank);
        return piece_crop(&held->piece, &box);
    }
    for (const struct variant *v = held->moved; is_recent(v, held->moved); v = v->next)
        if (placement_equal(&v->placement, need) && is_current(l, source, v))
            return v->piece;
    const struct piece moved = move_start(l, held, &have, need, order);
    remember(l, &held->moved, (struct variant){.placement = *need, .piece = moved});
    return moved;
}

static bool has_form(const struct view *view, enum dtype dtype, enum order order) {
    return view->dtype == dtype && view_has_order(view, order);
}

static struct piece in_form(struct lowering *l, const struct node *source, const struct piece *piece, enum dtype dtype,
                            enum order order) {
    struct held *held = l->held[source->self.id];
    if (has_form(&piece->view, dtype, order))
        return *piece;
    move_finish(l);
    const struct variant *lists[] = {held->copies, held->moved};
    for (int i = 0; i < COUNT(lists); i++)
        for (const struct variant *v = lists[i]; is_recent(v, lists[i]); v = v->next)
            if (box_equal(&v->piece.view.box, &piece->view.box) && has_form(&v->piece.view, dtype, order) &&
                is_current(l, source, v))
                return v->piece;
    const struct nesting nesting = nesting_of_order(order, piece->view.box.rank);
    const struct piece copy = lower_temporary(l, dtype, &piece->view.box, &nesting);
    emit_copy(l, piece, &copy);
    remember(l, &held->copies, (struct variant){.piece = copy});
    return copy;
}

struct piece lower_operand_early(struct lowering *l, const struct node *n, int operand, enum order order) {
    const struct node *source = operand_fate(l->tasks, n, operand)->node;
    const struct held *held = l->held[source->self.id];
    if (held->bucket)
        buckets_complete(l, held->bucket - 1);
    const struct placement need = placement_of_operand(l->tasks->layout, n, operand, &source->type.shape);
    const struct piece piece = in_placement(l, source, &need, order);
    return in_form(l, source, &piece, n->op->kind == OP_KERNEL ? source->type.dtype : piece.view.dtype, order);
}

struct piece lower_operand(struct lowering *l, const struct node *n, int operand, enum order order) {
    const struct piece piece = lower_operand_early(l, n, operand, order);
    move_finish(l);
    return piece;
}
