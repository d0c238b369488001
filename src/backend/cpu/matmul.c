/* c[batch, i, j] = the sum over k of a[batch, i, k] * b[batch, k, j]. Each of the four may stand for several loops with
 * any strides, since packing gathers the operands anyway: flattening or transposing an operand costs no pass of its
 * own. A thread packs a block of b into L2 and streams rows of a past it; threads share nothing and never wait. */
#include "backend/cpu/cpu.h"
#include "base/memory.h"

enum { A, B, C, TENSORS };
enum { BATCH, ROWS, COLS, DEPTH, AXES };

enum {
    BLOCK_DEPTH = 256,            /* PRODUCT_ROWS rows of this length stay in L1 */
    BLOCK_FLOATS = 1 << 16,       /* half of the smallest L2 */
    BLOCK_ROWS = 8 * PRODUCT_ROWS /* packed at once if a is transposed: three whole cache lines */
};

struct axis {
    int64_t extent;
    struct axis_map in[TENSORS];
};

struct plan {
    const struct simd_products *simd;
    int a_operand; /* which of the call's operands is a */
    struct axis axis[AXES];
    int64_t block_depth, block_cols;
    int parts[DEPTH]; /* the grid of threads */
    int64_t thread_floats;
    struct pool tables;
};

/* One thread's share of one batch entry. */
struct share {
    const float *a, *b;
    float *c, *packed_a, *packed_b;
    struct range rows;
};

static bool is_contiguous(struct axis_map map) {
    return !map.offset && map.stride == 1;
}

static void multiply_block(const struct plan *p, const struct share *s, struct range depth, struct range cols) {
    const struct axis *rows = &p->axis[ROWS];
    const struct axis_map a_depth = p->axis[DEPTH].in[A];
    const bool in_place = is_contiguous(a_depth);
    struct product product = {.a_step = in_place ? 1 : PRODUCT_ROWS,
                              .depth = range_length(depth),
                              .runs = 1,
                              .b = s->packed_b,
                              .b_depth = range_length(depth),
                              .cols = range_length(cols),
                              .accumulate = depth.lo > 0};
    for (int64_t block = s->rows.lo; block < s->rows.hi; block += BLOCK_ROWS) {
        const int64_t end = min64(block + BLOCK_ROWS, s->rows.hi);
        if (!in_place)
            p->simd->pack(s->packed_a, s->a, a_depth, depth, rows->in[A], (struct range){block, end}, PRODUCT_ROWS,
                          PRODUCT_ROWS);
        for (int64_t first = block; first < end; first += PRODUCT_ROWS) {
            product.rows = min64(PRODUCT_ROWS, end - first);
            for (int r = 0; r < PRODUCT_ROWS; r++) {
                const int64_t i = min64(first + r, end - 1);
                product.a[r] = in_place ? s->a + axis_offset(rows->in[A], i) + depth.lo
                                        : s->packed_a + (first - block) * product.depth + r;
                product.c[r] = s->c + axis_offset(rows->in[C], i) + cols.lo;
            }
            p->simd->multiply(&product);
        }
    }
}

/* Block `part` of an axis, cut at multiples of the grain. */
static struct range share_of(const struct plan *p, int axis, int64_t grain, int part) {
    const struct range r = range_block(ceil_div(p->axis[axis].extent, grain), p->parts[axis], part);
    return (struct range){r.lo * grain, min64(r.hi * grain, p->axis[axis].extent)};
}

static void work(const void *context, int thread) {
    const struct cpu_job *job = context;
    const struct plan *p = job->plan;
    const struct axis *batch = &p->axis[BATCH], *depth = &p->axis[DEPTH];
    const struct range batches = share_of(p, BATCH, 1, thread / p->parts[COLS] / p->parts[ROWS]);
    const struct range cols = share_of(p, COLS, p->simd->panel, thread % p->parts[COLS]);
    struct share s = {.packed_b = (float *)job->workspace + thread * p->thread_floats,
                      .rows = share_of(p, ROWS, PRODUCT_ROWS, thread / p->parts[COLS] % p->parts[ROWS])};
    s.packed_a = s.packed_b + p->block_depth * p->block_cols;
    for (int64_t n = batches.lo; n < batches.hi; n++) {
        s.a = (const float *)job->data[p->a_operand] + axis_offset(batch->in[A], n);
        s.b = (const float *)job->data[1 - p->a_operand] + axis_offset(batch->in[B], n);
        s.c = (float *)job->data[2] + axis_offset(batch->in[C], n);
        for (int64_t j = cols.lo; j < cols.hi; j += p->block_cols)
            for (int64_t k = 0; k < depth->extent; k += p->block_depth) {
                const struct range ks = {k, min64(k + p->block_depth, depth->extent)};
                const struct range js = {j, min64(j + p->block_cols, cols.hi)};
                p->simd->pack(s.packed_b, s.b, depth->in[B], ks, p->axis[COLS].in[B], js, p->simd->panel,
                              p->simd->lanes);
                multiply_block(p, &s, ks, js);
            }
    }
}

static sunder_status run(const struct kernel *kernel, void *const *data, void *workspace, sunder_error *err) {
    (void)err;
    const struct plan *p = kernel->plan;
    cpu_parallel(p->parts[BATCH] * p->parts[ROWS] * p->parts[COLS], work, &(struct cpu_job){p, data, workspace});
    return SUNDER_OK;
}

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
static bool map_axis(struct plan *p, const struct loops *l, int which, int tensor) {
    struct axis *axis = &p->axis[which];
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
    int64_t *offset = linear ? NULL : POOL_NEW(&p->tables, int64_t, axis->extent);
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

/* The grid of threads whose busiest has least to do. Packing an entry costs about as much as 16 multiply-adds. */
static void choose_grid(struct plan *p) {
    const int64_t batches = p->axis[BATCH].extent, rows = p->axis[ROWS].extent, cols = p->axis[COLS].extent;
    const int threads =
        cpu_threads_for((double)batches * (double)rows * (double)cols * (double)p->axis[DEPTH].extent / 4);
    double least = 0;
    for (int by_batch = 1; by_batch <= min64(threads, batches); by_batch++)
        for (int by_rows = 1; by_batch * by_rows <= threads; by_rows++) {
            const int by_cols = threads / (by_batch * by_rows);
            const double m = (double)round_up(ceil_div(rows, by_rows), PRODUCT_ROWS);
            const double n =
                (double)min64(round_up(cols, p->simd->lanes), round_up(ceil_div(cols, by_cols), p->simd->panel));
            const double cost = (double)ceil_div(batches, by_batch) * (m * n + 16 * n + 4 * m);
            if (least == 0 || cost < least) {
                least = cost;
                p->parts[BATCH] = by_batch;
                p->parts[ROWS] = by_rows;
                p->parts[COLS] = by_cols;
            }
        }
}

static void release(void *plan) {
    if (plan)
        pool_free(&((struct plan *)plan)->tables);
    mem_free(plan);
}

sunder_status cpu_prepare_matmul(struct kernel *kernel, const struct simd *simd, sunder_error *err) {
    struct plan *p = cpu_new_plan(kernel, sizeof *p);
    kernel->release = release;
    if (!p)
        return error_memory(err);
    p->simd = simd->products;
    const struct loops loops = read_loops(kernel->call, &p->a_operand);
    for (int axis = 0; axis < AXES; axis++)
        for (int tensor = 0; tensor < TENSORS; tensor++)
            if (!map_axis(p, &loops, axis, tensor))
                return error_memory(err);
    choose_grid(p);

    const int64_t depth = p->axis[DEPTH].extent, panel = p->simd->panel;
    const int64_t cols = round_up(ceil_div(p->axis[COLS].extent, p->parts[COLS]), panel);
    p->block_depth = round_up(ceil_div(depth, ceil_div(depth, BLOCK_DEPTH)), 16);
    p->block_cols = round_up(ceil_div(cols, ceil_div(cols * p->block_depth, BLOCK_FLOATS)), panel);
    p->thread_floats = p->block_depth * (p->block_cols + BLOCK_ROWS);
    kernel->name = "cpu:matmul";
    kernel->workspace = p->thread_floats * p->parts[BATCH] * p->parts[ROWS] * p->parts[COLS] * (int64_t)sizeof(float);
    kernel->run = run;
    return SUNDER_OK;
}
