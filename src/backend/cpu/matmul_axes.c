#include "backend/cpu/matmul_axes.h"

#include "graph/sliding.h"

/* The op's loops, with a stride of 0 in a tensor that lacks one. */
struct loops {
    int count;
    int64_t extent[LOOPS_MAX], stride[TENSORS][LOOPS_MAX];
    int axis[LOOPS_MAX]; /* which of the four it belongs to; AXES for a loop of one trip */
};

bool cpu_is_product(const struct call *call) {
    if (call->op != &op_conv && call->op != &op_conv_grad_input && call->op != &op_conv_grad_weights)
        return call->op == &op_matmul;
    const struct conv_params *p = call->params;
    const struct box *one = &call->view[0].box, *other = &call->view[call->op == &op_conv_grad_weights ? 1 : 2].box;
    bool pointwise = p->conv.groups == 1;
    for (int d = SPATIAL_FIRST; d < p->w.rank; d++)
        pointwise &= p->w.dim[d] == 1 && conv_sliding(p, d).stride == 1 && conv_sliding(p, d).pad == 0 &&
                     one->range[d].lo == other->range[d].lo && one->range[d].hi == other->range[d].hi;
    return pointwise;
}

/* Channels-last, x is the matrix [position, channel], y is [position, filter], and w is [filter, channel]. */
static struct loops read_pointwise_conv(const struct call *call, int *a_operand) {
    const bool weights = call->op == &op_conv_grad_weights;
    const struct view *w = &call->view[weights ? 2 : 1];
    const int64_t f = view_extent(w, 0), c = view_extent(w, 1);
    const int64_t positions = box_entries(&call->view->box) / view_extent(call->view, 1);
    *a_operand = weights;
    if (weights)
        return (struct loops){3, {f, c, positions}, {{1, 0, f}, {0, 1, c}, {c, 1, 0}}, {ROWS, COLS, DEPTH}};
    if (call->op == &op_conv)
        return (struct loops){3, {positions, f, c}, {{c, 0, 1}, {0, c, 1}, {f, 1, 0}}, {ROWS, COLS, DEPTH}};
    return (struct loops){3, {positions, c, f}, {{f, 0, 1}, {0, 1, c}, {c, 1, 0}}, {ROWS, COLS, DEPTH}};
}

static struct loops read_loops(const struct call *call, int *a_operand) {
    if (call->op != &op_matmul)
        return read_pointwise_conv(call, a_operand);
    const struct matmul_params *params = call->params;
    struct loops l = {.count = params->n_loops};
    int64_t stride[2][LOOPS_MAX] = {{0}};
    for (int i = 0; i < 2; i++)
        for (int d = 0; d < call->view[i].box.rank; d++) {
            l.extent[params->loop_of[i][d]] = view_extent(&call->view[i], d);
            stride[i][params->loop_of[i][d]] = call->view[i].stride[d];
        }
    /* Vectors run along the result's innermost dim, so b is the operand that has it. */
    for (int loop = 0; loop < params->rank; loop++)
        if (l.extent[loop] > 1)
            *a_operand = stride[1][loop] == 0;
    bool trailing = true;
    for (int loop = l.count - 1; loop >= 0; loop--) {
        const int64_t a = l.stride[A][loop] = stride[*a_operand][loop];
        const int64_t b = l.stride[B][loop] = stride[1 - *a_operand][loop];
        l.stride[C][loop] = loop < params->rank ? call->view[2].stride[loop] : 0;
        l.axis[loop] = l.extent[loop] == 1    ? AXES
                       : loop >= params->rank ? DEPTH
                       : !b                   ? ROWS
                       : !a && trailing       ? COLS
                                              : BATCH;
        trailing &= l.axis[loop] != ROWS && l.axis[loop] != BATCH;
    }
    return l;
}

/* One index for all the loops of an axis, row-major. False if a table is needed and memory runs out. */
static bool map_axis(struct matmul_axis *axis, const struct loops *l, int which, int tensor, struct pool *tables) {
    struct axis_map *map = &axis->in[tensor];
    bool linear = true;
    axis->extent = map->stride = 1;
    for (int loop = l->count - 1; loop >= 0; loop--) {
        if (l->axis[loop] != which)
            continue;
        if (axis->extent == 1)
            map->stride = l->stride[tensor][loop];
        linear &= l->stride[tensor][loop] == map->stride * axis->extent;
        axis->extent *= l->extent[loop];
    }
    int64_t *offset = linear ? NULL : POOL_NEW(tables, int64_t, axis->extent);
    for (int64_t i = 0; offset && i < axis->extent; i++) {
        int64_t rest = i;
        for (int loop = l->count - 1; loop >= 0; loop--)
            if (l->axis[loop] == which && l->extent[loop] > 1) {
                offset[i] += rest % l->extent[loop] * l->stride[tensor][loop];
                rest /= l->extent[loop];
            }
    }
    map->offset = offset;
    return linear || offset;
}

bool matmul_find_axes(const struct call *call, struct matmul_axis *axes, int *a_operand, struct pool *tables) {
    *a_operand = 0;
    const struct loops loops = read_loops(call, a_operand);
    for (int axis = 0; axis < AXES; axis++)
        for (int tensor = 0; tensor < TENSORS; tensor++)
            if (!map_axis(&axes[axis], &loops, axis, tensor, tables))
                return false;
    return true;
}

/* The rows must follow each other in the result, so no batch loop may lie inside one of theirs. */
int64_t cpu_matmul_epilogue_cols(const struct call *call) {
    int a_operand = 0;
    const struct loops l = read_loops(call, &a_operand);
    int64_t cols = 1;
    bool within_rows = false;
    for (int loop = 0; loop < l.count; loop++) {
        if (within_rows && l.axis[loop] == BATCH)
            return 0;
        within_rows |= l.axis[loop] == ROWS;
        cols *= l.axis[loop] == COLS ? l.extent[loop] : 1;
    }
    return cols;
}
