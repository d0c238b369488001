#include "compile/piece.h"

struct nesting nesting_of_order(enum order order, int rank) {
    struct nesting nesting = {0};
    for (int d = 0; d < rank; d++)
        nesting.dim[d] = order != ORDER_CHANNELS_LAST || d == 0 ? d : d + 1 < rank ? d + 1 : 1;
    return nesting;
}

struct nesting nesting_of_view(const struct view *view) {
    struct nesting nesting = {0};
    for (int d = 0; d < view->box.rank; d++) {
        int at = d;
        for (; at > 0 && view->stride[nesting.dim[at - 1]] < view->stride[d]; at--)
            nesting.dim[at] = nesting.dim[at - 1];
        nesting.dim[at] = d;
    }
    return nesting;
}

struct view view_dense(enum dtype dtype, const struct box *box, const struct nesting *nesting) {
    struct view view = {dtype, *box};
    int64_t stride = 1;
    for (int at = box->rank - 1; at >= 0; at--) {
        view.stride[nesting->dim[at]] = stride;
        stride *= max64(1, view_extent(&view, nesting->dim[at]));
    }
    return view;
}

bool view_has_order(const struct view *view, enum order order) {
    if (order == ORDER_ANY || box_entries(&view->box) == 0)
        return true;
    const struct nesting nesting = nesting_of_order(order, view->box.rank);
    const struct view dense = view_dense(view->dtype, &view->box, &nesting);
    for (int d = 0; d < view->box.rank; d++)
        if (view_extent(view, d) > 1 && view->stride[d] != dense.stride[d])
            return false;
    return true;
}

int64_t view_bytes(const struct view *view) {
    return box_entries(&view->box) * dtype_size(view->dtype);
}

struct piece piece_crop(const struct piece *piece, const struct box *box) {
    struct piece part = *piece;
    int64_t corner[SHAPE_MAX_RANK];
    if (box_first(box, corner))
        part.address.offset += view_offset(&piece->view, corner) * dtype_size(piece->view.dtype);
    part.view.box = *box;
    return part;
}

/* From the innermost dim outwards, each new dim is cut from a run of old dims that are contiguous with one another. */
bool piece_reshape(const struct piece *piece, const struct box *box, struct piece *out) {
    const struct view *from = &piece->view;
    *out = (struct piece){piece->address, {from->dtype, *box}};
    if (box_entries(box) == 0)
        return true;
    int64_t run = 1, stride = 1; /* what is left of the present run */
    int old = from->box.rank - 1;
    for (int d = box->rank - 1; d >= 0; d--) {
        const int64_t extent = range_length(box->range[d]);
        for (; run % extent != 0 && old >= 0; old--) {
            if (run == 1)
                stride = from->stride[old];
            else if (view_extent(from, old) > 1 && from->stride[old] != stride * run)
                return false;
            run *= view_extent(from, old);
        }
        out->view.stride[d] = stride;
        stride *= extent;
        run /= extent;
    }
    return true;
}
