/* The one way in which data changes hands, for halos, shuffles and gathers alike: intersect boxes, and send the pieces.
 * A message holds its box densely, in an order that both ends know; a piece that lies so already needs no parcel. */
#include "compile/lowering.h"

/* What `sender` holds of what `receiver` needs; nothing if the receiver has a source in its own replica instead. */
static struct box overlap(const struct placement *have, int sender, const struct placement *need, int receiver) {
    if (placement_replica(have, sender) != placement_replica(have, receiver))
        return (struct box){.rank = 1};
    const struct box held = placement_box(have, sender), needed = placement_box(need, receiver);
    return box_intersect(&held, &needed);
}

static struct piece parcel_for(struct lowering *l, const struct piece *part, enum order order) {
    const struct nesting nesting = nesting_of_order(order, part->view.box.rank);
    return view_has_order(&part->view, order) ? *part : lower_temporary(l, part->view.dtype, &part->view.box, &nesting);
}

static void receive(struct lowering *l, const struct piece *part, int peer, enum order order) {
    const struct piece parcel = parcel_for(l, part, order);
    emit_transfer(l, (struct instruction){DO_RECEIVE, .transfer = {view_bytes(&parcel.view), peer}}, parcel.address);
    if (parcel.address.buffer != part->address.buffer)
        l->failed |= !LIST_PUSH(l->deliveries, (struct delivery){parcel, *part});
}

static void send(struct lowering *l, const struct piece *part, int peer, enum order order) {
    const struct piece parcel = parcel_for(l, part, order);
    if (parcel.address.buffer != part->address.buffer)
        emit_copy(l, part, &parcel);
    emit_transfer(l, (struct instruction){DO_SEND, .transfer = {view_bytes(&parcel.view), peer}}, parcel.address);
}

struct piece move_start(struct lowering *l, const struct held *from, const struct placement *have,
                        const struct placement *need, enum order order) {
    order = order == ORDER_ANY ? ORDER_ROW_MAJOR : order;
    const struct nesting nesting = nesting_of_order(order, need->rank);
    const struct box needed = placement_box(need, l->rank);
    const bool in_place = from->room && box_contains(&from->room->view.box, &needed);
    const struct piece to =
        in_place ? piece_crop(from->room, &needed) : lower_temporary(l, from->piece.view.dtype, &needed, &nesting);
    move_finish(l);
    l->moving.lo = l->program->code.count;

    /* Each rank starts with its next neighbour, so that they do not all send to rank 0 first. */
    const int ranks = layout_ranks(l->tasks->layout);
    for (int distance = 1; distance < ranks; distance++) {
        const int source = (l->rank + ranks - distance) % ranks, target = (l->rank + distance) % ranks;
        const struct box in = overlap(have, source, need, l->rank), out = overlap(have, l->rank, need, target);
        if (box_entries(&in) > 0) {
            const struct piece part = piece_crop(&to, &in);
            receive(l, &part, source, order);
        }
        if (box_entries(&out) > 0) {
            const struct piece part = piece_crop(&from->piece, &out);
            send(l, &part, target, order);
        }
    }
    l->moving.hi = l->program->code.count;
    if (!in_place) {
        const struct box own = overlap(have, l->rank, need, l->rank);
        const struct piece kept = piece_crop(&from->piece, &own), part = piece_crop(&to, &own);
        emit_copy(l, &kept, &part);
    }
    return to;
}

void move_finish(struct lowering *l) {
    emit_wait(l, l->moving);
    for (int i = 0; i < l->deliveries.count; i++)
        emit_copy(l, &l->deliveries.at[i].parcel, &l->deliveries.at[i].place);
    l->moving = (struct range){0};
    l->deliveries.count = 0;
}
