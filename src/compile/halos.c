/* Halos without copies. Each reader whose windows reach beyond a rank's box constrains how much room the value's buffer
 * has around that box, and the room is the least that satisfies all. The producer then writes straight into the middle
 * and the halos arrive around it. Where that clashes with a kernel's need for dense memory, the value is copied. */
#include "compile/lowering.h"

static bool same_cuts(const struct placement *a, const struct placement *b) {
    for (int d = 0; d < a->rank; d++)
        if (!cut_equal(a->dim[d].cut, b->dim[d].cut))
            return false;
    return true;
}

static void constrain(struct lowering *l, const struct node *reader, int operand) {
    const struct node *source = operand_fate(l->tasks, reader, operand)->node;
    const struct placement have = placement_of_result(l->tasks->layout, source);
    const struct placement need = placement_of_operand(l->tasks->layout, reader, operand, &source->type.shape);
    const struct box held = placement_box(&have, l->rank), needed = placement_box(&need, l->rank);
    const struct box both = box_intersect(&held, &needed);
    const enum order order = l->target->order(reader, operand);
    if (order == ORDER_ANY || !same_cuts(&have, &need) || box_entries(&both) == 0 || box_contains(&held, &needed))
        return;
    struct halo **halo = &l->halo[source->self.id];
    if (!*halo)
        *halo = pool_copy(&l->pool, &(struct halo){held, order}, sizeof **halo);
    l->failed |= !*halo;
    for (int d = 0; *halo && d < held.rank; d++) {
        struct range *range = &(*halo)->box.range[d];
        *range = (struct range){min64(range->lo, needed.range[d].lo), max64(range->hi, needed.range[d].hi)};
    }
}

void halos_solve(struct lowering *l) {
    for (int i = 0; i < l->tasks->list.count; i++) {
        const struct node *n = l->tasks->fate[l->tasks->list.at[i].first].node;
        for (int operand = 0; n->op->kind == OP_KERNEL && operand < n->n_in; operand++)
            constrain(l, n, operand);
    }
}

bool halos_make_room(struct lowering *l, const struct node *n, const struct box *box, struct piece *piece) {
    const struct halo *halo = l->halo[n->self.id];
    if (!halo)
        return false;
    const struct nesting nesting = nesting_of_order(halo->order, box->rank);
    struct piece room = {.view = view_dense(n->type.dtype, &halo->box, &nesting)};
    *piece = piece_crop(&room, box);
    const bool dense = n->op->kind == OP_KERNEL || n->op->kind == OP_SIDE_RESULT;
    const struct node *producer = n->op->kind == OP_SIDE_RESULT ? operand_fate(l->tasks, n, 0)->node : n;
    if (dense &&
        (l->target->order(producer, OPERAND_RESULT) != halo->order || !view_has_order(&piece->view, halo->order)))
        return false;
    room = lower_temporary(l, n->type.dtype, &halo->box, &nesting);
    *piece = piece_crop(&room, box);
    lower_hold(l, n, piece, 0);
    const struct piece *kept = pool_copy(&l->pool, &room, sizeof room);
    l->failed |= !kept;
    if (!l->failed)
        l->held[n->self.id]->room = kept;
    return true;
}
