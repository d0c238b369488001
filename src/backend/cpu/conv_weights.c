/* The weight gradient of a direct convolution: sums[k, f] = the sum over outputs of patch[k] * dy[f]. Threads share out
 * the outputs, each with sums of its own, or the filters where those sums would be too large for it. */
#include "backend/cpu/patches.h"

enum { BLOCK_COLS = 128 };

struct plan {
    const struct simd_products *simd;
    struct patches patches;
    int64_t groups, filters, filter_stride;
    int unit_parts, filter_parts;
    int64_t sum_floats;    /* a set of sums: a sheet [length][BLOCK_COLS or fewer] for each block of filters */
    int64_t cols;          /* in a sheet */
    int64_t thread_floats; /* after the sets, each thread's packed dy and strips */
    struct pool tables;
};

struct pass {
    const struct plan *plan;
    const float *x, *dy;
    float *dw, *workspace;
};

static void accumulate_sheet(const struct plan *p, const float *strips, float *sheet, struct product *product) {
    const struct patches *t = &p->patches;
    const int64_t dense_cell = t->length / t->axis[WIDTH].taps;
    int64_t in_cell = 0;
    for (int64_t k = 0; k < t->length; k += PRODUCT_ROWS) {
        product->rows = min64(PRODUCT_ROWS, t->length - k);
        for (int r = 0; r < PRODUCT_ROWS; r++) {
            product->a[r] = r < product->rows ? strips + in_cell : product->a[0];
            product->c[r] = r < product->rows ? sheet + (k + r) * p->cols : product->c[0];
            if (++in_cell == dense_cell && k + r + 1 < t->length) {
                in_cell = 0;
                strips += t->cell;
            }
        }
        p->simd->multiply(product);
    }
}

static void accumulate(const void *context, int thread) {
    const struct pass *pass = context;
    const struct plan *p = pass->plan;
    const struct patches *t = &p->patches;
    const struct range units = range_block(t->units, p->unit_parts, thread / p->filter_parts);
    const struct range sheets = range_block(ceil_div(p->filters, p->cols), p->filter_parts, thread % p->filter_parts);
    float *sums = pass->workspace + thread / p->filter_parts * p->sum_floats;
    float *packed = pass->workspace + p->unit_parts * p->sum_floats + thread * p->thread_floats;
    float *strips = packed + t->block_units * t->span * p->cols;
    struct product product = {.a_step = t->pitch, .a_jump = t->strip, .b = packed};
    for (int64_t first = units.lo; first < units.hi; first += product.runs) {
        const struct patch_block block = patches_block(t, first, units.hi);
        patches_fill(t, p->simd, pass->x, block, strips);
        product.runs = block.units;
        product.depth = block.width;
        product.b_depth = block.units * block.width;
        product.accumulate = first > units.lo;
        for (int64_t sheet = sheets.lo; sheet < sheets.hi; sheet++) {
            const struct range cols = {sheet * p->cols, min64((sheet + 1) * p->cols, p->filters)};
            p->simd->pack(packed, pass->dy + patches_out_offset(t, first), (struct axis_map){t->out.channels},
                          (struct range){0, product.b_depth}, (struct axis_map){1}, cols, p->simd->panel,
                          p->simd->lanes);
            product.cols = range_length(cols);
            accumulate_sheet(p, strips, sums + sheet * t->length * p->cols, &product);
        }
    }
}

/* Adds the sets up, in order, into the weights' own layout: a few filters at a time, whose rows stay in cache. */
static void collect(const void *context, int thread) {
    enum { AT_ONCE = 4 }; /* which divides every vector's length */
    const struct pass *pass = context;
    const struct plan *p = pass->plan;
    const int64_t length = p->patches.length;
    const struct range mine = range_block(ceil_div(p->filters, AT_ONCE), p->unit_parts * p->filter_parts, thread);
    for (int64_t f = mine.lo * AT_ONCE; f < mine.hi * AT_ONCE; f += AT_ONCE) {
        const float *sums = pass->workspace + f / p->cols * length * p->cols + f % p->cols;
        const int64_t count = min64(AT_ONCE, p->filters - f);
        for (int64_t k = 0; k < length; k++, sums += p->cols) {
            float total[AT_ONCE] = {0}, *dw = pass->dw + f * p->filter_stride + p->patches.weight_offset[k];
            for (int set = 0; set < p->unit_parts; set++)
                for (int64_t i = 0; i < count; i++)
                    total[i] += sums[set * p->sum_floats + i];
            for (int64_t i = 0; i < count; i++)
                dw[i * p->filter_stride] = total[i];
        }
    }
}

static sunder_status run(const struct kernel *kernel, void *const *data, void *workspace, sunder_error *err) {
    (void)err;
    const struct plan *p = kernel->plan;
    for (int64_t group = 0; group < p->groups; group++) {
        const struct pass pass = {p, (const float *)data[0] + group * p->patches.channels,
                                  (const float *)data[1] + group * p->filters,
                                  (float *)data[2] + group * p->filters * p->filter_stride, workspace};
        cpu_parallel(p->unit_parts * p->filter_parts, accumulate, &pass);
        cpu_parallel(p->unit_parts * p->filter_parts, collect, &pass);
    }
    return SUNDER_OK;
}

/* For an entry of a patch, a thread's cost in multiply-adds: its products, its strips, and a set more to collect. */
static void choose_grid(struct plan *p) {
    const struct patches *t = &p->patches;
    const double outputs = (double)t->units * (double)t->span;
    const int threads = cpu_threads_for(outputs * (double)t->length * (double)(p->filters + 8) / 4);
    double least = 0;
    for (int by_filters = 1; by_filters <= min64(threads, ceil_div(p->filters, p->simd->panel)); by_filters++) {
        const int by_units = (int)min64(threads / by_filters, t->units);
        const int64_t filters = round_up(ceil_div(p->filters, by_filters), p->simd->lanes);
        const double cost = outputs / by_units * (double)(filters + 4) + 32 * (double)filters;
        if (least == 0 || cost < least) {
            least = cost;
            p->unit_parts = by_units;
            p->filter_parts = by_filters;
            p->cols = min64(BLOCK_COLS, filters);
        }
    }
}

static void release(void *plan) {
    if (plan)
        pool_free(&((struct plan *)plan)->tables);
    mem_free(plan);
}

sunder_status cpu_prepare_direct_grad_weights(struct kernel *kernel, const struct simd *simd, sunder_error *err) {
    const struct call *call = kernel->call;
    const struct conv_params *params = call->params;
    const struct view *dw = &call->view[2];
    struct plan *p = cpu_new_plan(kernel, sizeof *p);
    kernel->release = release;
    if (!p)
        return error_memory(err);
    struct patches *t = &p->patches;
    p->simd = simd->products;
    p->groups = params->conv.groups;
    p->filters = view_extent(dw, 0) / p->groups;
    p->filter_stride = dw->stride[0];
    patches_forward(t, params, &call->view[0], &call->view[1]);
    if (!patches_plan(t, params, dw->stride[1], true, &p->tables))
        return error_memory(err);
    choose_grid(p);
    p->sum_floats = round_up(round_up(p->filters, p->cols) * t->length, 16);
    p->thread_floats = round_up(t->block_units * (t->span * p->cols + t->strip), 16);
    kernel->name = "cpu:conv_grad_weights";
    kernel->workspace = p->unit_parts * (p->sum_floats + p->filter_parts * p->thread_floats) * (int64_t)sizeof(float);
    kernel->run = run;
    return SUNDER_OK;
}
