/* Matmul on operands with any strides, since packing gathers them anyway: flattening or transposing an operand costs no
 * pass of its own. A thread packs a block of b into L2 and streams rows of a past it; threads share nothing and never
 * wait. */
#include "backend/cpu/matmul_axes.h"

enum {
    BLOCK_DEPTH = 256,            /* PRODUCT_ROWS rows of this length stay in L1 */
    BLOCK_BYTES = 256 << 10,      /* half of the smallest L2 */
    BLOCK_ROWS = 8 * PRODUCT_ROWS /* packed at once if a is transposed: three whole cache lines */
};

struct plan {
    const struct simd_products *simd;
    int a_operand; /* which of the call's operands is a */
    struct matmul_axis axis[AXES];
    int64_t block_depth, block_cols;
    int parts[DEPTH]; /* the grid of threads */
    int64_t thread_bytes;
    struct pool tables;
};

/* One thread's share of one batch entry. */
struct share {
    const char *a, *b;
    char *c, *packed_a, *packed_b;
    struct range rows;
};

static bool is_contiguous(struct axis_map map) {
    return !map.offset && map.stride == 1;
}

static void multiply_block(const struct plan *p, const struct share *s, struct range depth, struct range cols) {
    const struct matmul_axis *rows = &p->axis[ROWS];
    const struct axis_map a_depth = p->axis[DEPTH].in[A];
    const int64_t size = p->simd->size;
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
                product.a[r] = in_place ? s->a + (axis_offset(rows->in[A], i) + depth.lo) * size
                                        : s->packed_a + ((first - block) * product.depth + r) * size;
                product.c[r] = s->c + (axis_offset(rows->in[C], i) + cols.lo) * size;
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
    const struct matmul_axis *batch = &p->axis[BATCH], *depth = &p->axis[DEPTH];
    const struct range batches = share_of(p, BATCH, 1, thread / p->parts[COLS] / p->parts[ROWS]);
    const struct range cols = share_of(p, COLS, p->simd->panel, thread % p->parts[COLS]);
    struct share s = {.packed_b = (char *)job->workspace + thread * p->thread_bytes,
                      .rows = share_of(p, ROWS, PRODUCT_ROWS, thread / p->parts[COLS] % p->parts[ROWS])};
    s.packed_a = s.packed_b + p->block_depth * p->block_cols * p->simd->size;
    for (int64_t n = batches.lo; n < batches.hi; n++) {
        s.a = (const char *)job->data[p->a_operand] + axis_offset(batch->in[A], n) * p->simd->size;
        s.b = (const char *)job->data[1 - p->a_operand] + axis_offset(batch->in[B], n) * p->simd->size;
        s.c = (char *)job->data[2] + axis_offset(batch->in[C], n) * p->simd->size;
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
    if (!matmul_find_axes(kernel->call, p->axis, &p->a_operand, &p->tables))
        return error_memory(err);
    choose_grid(p);

    const int64_t depth = p->axis[DEPTH].extent, panel = p->simd->panel;
    const int64_t cols = round_up(ceil_div(p->axis[COLS].extent, p->parts[COLS]), panel);
    p->block_depth = round_up(ceil_div(depth, ceil_div(depth, BLOCK_DEPTH)), 16);
    p->block_cols = round_up(ceil_div(cols, ceil_div(cols * p->block_depth * p->simd->size, BLOCK_BYTES)), panel);
    p->thread_bytes = p->block_depth * (p->block_cols + BLOCK_ROWS) * p->simd->size;
    kernel->name = "cpu:matmul";
    kernel->workspace = p->thread_bytes * p->parts[BATCH] * p->parts[ROWS] * p->parts[COLS];
    kernel->run = run;
    return SUNDER_OK;
}
