#include "matrix/move.h"

#include "base/memory.h"

_Static_assert(MOVE_PART_BYTES <= TRANSFER_MAX_BYTES, "a part is one message");

/* A receiver takes all from its own replica of the source: so each entry once, and none that it holds already. */
static struct patch piece(const struct matrix *from, int sender, const struct matrix *to, int receiver) {
    if (matrix_replica(from, sender) != matrix_replica(from, receiver))
        return (struct patch){0};
    return patch_intersect(matrix_share(from, sender), matrix_share(to, receiver));
}

static struct block packed(struct patch piece, int64_t part, enum dtype dtype, char *buffer) {
    const struct patch patch = patch_part(piece, MOVE_PART_BYTES / dtype_size(dtype), part);
    return (struct block){patch, dtype, buffer, {1, patch.axis[ROWS].count}};
}

/* Sends to the rank that is `shift` ahead, and receives from the one as far behind. */
static sunder_status exchange(const struct matrix *from, const struct matrix *to, struct blend blend, int shift,
                              char *scratch, sunder_error *err) {
    struct comm *comm = to->grid.comm;
    const int me = comm_rank(comm), ranks = comm_size(comm);
    const int ahead = (me + shift) % ranks, behind = (me + ranks - shift) % ranks;
    const struct patch outgoing = piece(from, me, to, ahead), incoming = piece(from, behind, to, me);
    sunder_status st = SUNDER_OK;
    for (int64_t part = 0; st == SUNDER_OK; part++) {
        const struct block out = packed(outgoing, part, from->dtype, scratch);
        const struct block in = packed(incoming, part, from->dtype, scratch + MOVE_PART_BYTES);
        const int64_t out_bytes = patch_entries(out.patch) * dtype_size(from->dtype);
        const int64_t in_bytes = patch_entries(in.patch) * dtype_size(from->dtype);
        if (!out_bytes && !in_bytes)
            break;
        struct comm_request send = {0}, receive = {0};
        if (in_bytes)
            st = comm_start_receive(comm, in.data, in_bytes, behind, &receive, err);
        if (out_bytes && st == SUNDER_OK) {
            block_blend(matrix_local(from), out, BLEND_COPY);
            st = comm_start_send(comm, out.data, out_bytes, ahead, &send, err);
        }
        if (st == SUNDER_OK)
            st = comm_wait(comm, &receive, err);
        if (st == SUNDER_OK)
            st = comm_wait(comm, &send, err);
        if (in_bytes && st == SUNDER_OK)
            block_blend(in, matrix_local(to), blend);
    }
    return st;
}

sunder_status matrix_move(const struct matrix *from, const struct matrix *to, struct blend blend, char *scratch,
                          sunder_error *err) {
    block_blend(matrix_local(from), matrix_local(to), blend);
    sunder_status st = SUNDER_OK;
    for (int shift = 1; shift < comm_size(to->grid.comm) && st == SUNDER_OK; shift++)
        st = exchange(from, to, blend, shift, scratch, err);
    return st;
}

sunder_status matrix_copy(const struct matrix *from, const struct matrix *to, sunder_error *err) {
    sunder_status st = matrix_check_operand(from, to, err);
    if (st != SUNDER_OK)
        return st;
    if (matrix_size(from, ROWS) != matrix_size(to, ROWS) || matrix_size(from, COLS) != matrix_size(to, COLS))
        return error_set(err, SUNDER_ERR_SHAPE, "cannot copy a %s matrix to a %s one", matrix_text(from).s,
                         matrix_text(to).s);
    char *scratch = mem_alloc_aligned(MOVE_SCRATCH_BYTES);
    st = comm_agree(to->grid.comm, scratch ? SUNDER_OK : error_memory(err), err);
    if (st == SUNDER_OK)
        st = matrix_move(from, to, BLEND_COPY, scratch, err);
    mem_free(scratch);
    return st;
}
