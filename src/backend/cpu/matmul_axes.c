#include "backend/cpu/matmul_axes.h"

/* The op's loops, with a stride of 0 in a tensor that lacks one. */
struct loops {
    int count;
    int64_t extent[LOOPS_MAX], stride[TENSORS][LOOPS_MAX];
    int axis[LOOPS_MAX]; /* which of the four it belongs to; AXES for a loop of one trip */
};

static struct loops read_loops(const struct call *call, int *a_operand) {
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
