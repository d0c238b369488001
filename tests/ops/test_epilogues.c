/* Products with epilogues, at sizes that cross every kind of block, against plain loops. Every answer here is exact. */
#include <omp.h>

#include "base/memory.h"
#include "ops/harness.h"
#include "ranks.h"

struct product_case {
    int64_t batch, m, n, k;
    bool a_transposed, b_transposed;
};

static const struct product_case cases[] = {
    {1, 1, 1, 1},
    {3, 13, 21, 5, false, true},
    {1, 53, 37, 19, true, true},
    {1, 29, 1300, 70, true, false},  /* blocks of columns */
    {1, 1130, 70, 390, false, true}, /* of rows, and of the depth */
    {2, 50, 600, 530, false, false}, /* of all but the rows */
    {1, 14, 23, 20011, true, false}, /* threads cut the depth */
    {1, 9, 700, 1, false, false},
};

enum { FEED_A, FEED_B, FEED_BIAS, FEEDS };
enum { ROW_SUMS, COLUMN_SUMS, ACTIVE, PRODUCT };

/* Whole numbers from -1 to 1. */
static double *draw(int64_t count, uint64_t stream) {
    double *x = NEW(double, count);
    for (int64_t i = 0; i < count; i++)
        x[i] = (double)(random_bits(3, stream, (uint64_t)i) % 3) - 1;
    return x;
}

static double *multiply(const struct product_case *c, const double *a, const double *b) {
    double *y = NEW(double, c->batch * c->m * c->n);
    for (int64_t s = 0; s < c->batch; s++, a += c->m * c->k, b += c->k * c->n)
        for (int64_t i = 0; i < c->m; i++)
            for (int64_t k = 0; k < c->k; k++)
                for (int64_t j = 0; j < c->n; j++)
                    y[(s * c->m + i) * c->n + j] += a[c->a_transposed ? k * c->m + i : i * c->k + k] *
                                                    b[c->b_transposed ? j * c->k + k : k * c->n + j];
    return y;
}

static struct value feed(struct graph *g, int slot, struct shape shape, enum dtype dtype) {
    return graph_feed(g, slot, &(struct tensor_type){shape, dtype});
}

/* A bias and an activation, their sums both ways, and a state that is updated in place. */
static struct graph *build(const struct product_case *c, enum dtype dtype, bool keeps_product) {
    static const char *const notations[2][2] = {{"sik,skj->sij", "sik,sjk->sij"}, {"ski,skj->sij", "ski,sjk->sij"}};
    struct graph *g = graph_create();
    const struct value a =
        feed(g, FEED_A, c->a_transposed ? SHAPE(c->batch, c->k, c->m) : SHAPE(c->batch, c->m, c->k), dtype);
    const struct value b =
        feed(g, FEED_B, c->b_transposed ? SHAPE(c->batch, c->n, c->k) : SHAPE(c->batch, c->k, c->n), dtype);
    const struct value bias = feed(g, FEED_BIAS, SHAPE(1, 1, c->n), dtype);
    const struct value y = graph_matmul(g, a, b, notations[c->a_transposed][c->b_transposed]);
    const struct value active = MAP(g, "relu(y + bias)", y, bias), total = graph_state(g, "total", graph_type(g, y));
    graph_assign(g, total, MAP(g, "2 * total + y", total, y));
    graph_output(g, graph_sum(g, active, AXIS(2)));
    graph_output(g, graph_sum(g, active, AXIS(0) | AXIS(1)));
    graph_output(g, active);
    if (keeps_product)
        graph_output(g, graph_reshape(g, y, &SHAPE(c->batch * c->m * c->n)));
    return g;
}

static void *converted(const double *x, int64_t count, enum dtype dtype) {
    void *data = mem_alloc((size_t)count, sizeof *x);
    for (int64_t i = 0; i < count; i++)
        dtype_store(dtype, data, i, x[i]);
    return data;
}

static void expect(const struct product_case *c, const void *got, enum dtype dtype, int64_t index, double expected) {
    if (dtype_load(dtype, got, index) != expected)
        FAIL("case %d: entry %ld is %g, not %g", (int)(c - cases), (long)index, dtype_load(dtype, got, index),
             expected);
}

/* After two runs. */
static void check_results(const struct product_case *c, struct runtime *runtime, const struct executable *e,
                          enum dtype dtype, const double *y, const double *bias) {
    double *column_sums = NEW(double, c->n);
    const void *total = runtime_state_part(runtime, "total").data;
    for (int64_t row = 0, at = 0; row < c->batch * c->m; row++) {
        double row_sum = 0;
        for (int64_t j = 0; j < c->n; j++, at++) {
            const double active = fmax(0, y[at] + bias[j]);
            expect(c, executable_output(e, ACTIVE), dtype, at, active);
            expect(c, total, dtype, at, 3 * y[at]);
            row_sum += active;
            column_sums[j] += active;
        }
        expect(c, executable_output(e, ROW_SUMS), dtype, row, row_sum);
    }
    for (int64_t j = 0; j < c->n; j++)
        expect(c, executable_output(e, COLUMN_SUMS), dtype, j, column_sums[j]);
    mem_free(column_sums);
}

/* The bits of `variant` choose the dtype and whether the product is stored, and it gives the number of threads. */
static void check_case(struct comm *comm, const struct product_case *c, int variant, double *const *in,
                       const double *y) {
    const enum dtype dtype = variant & 2 ? DTYPE_F64 : DTYPE_F32;
    const bool keeps_product = variant & 1;
    const int64_t counts[FEEDS] = {c->batch * c->m * c->k, c->batch * c->k * c->n, c->n};
    const struct layout layout = layout_data_parallel(1);
    struct graph *g = build(c, dtype, keeps_product);
    struct runtime *runtime;
    struct executable *e;
    sunder_error err;
    omp_set_num_threads(1 + (variant + 1) % 3);
    assert_ok(runtime_create(comm, "cpu", &runtime, &err), &err);
    assert_ok(runtime_compile(runtime, g, &layout, &e, &err), &err);
    char *listing = executable_listing(e);
    assert_non_null(strstr(listing, "cpu:matmul+expr"));
    void *feeds[FEEDS];
    for (int i = 0; i < FEEDS; i++)
        feeds[i] = converted(in[i], counts[i], dtype);
    for (int run = 0; run < 2; run++)
        assert_ok(executable_run(e, (const void *const *)feeds, &err), &err);
    check_results(c, runtime, e, dtype, y, in[FEED_BIAS]);
    for (int64_t at = 0; keeps_product && at < c->batch * c->m * c->n; at++)
        expect(c, executable_output(e, PRODUCT), dtype, at, y[at]);
    for (int i = 0; i < FEEDS; i++)
        mem_free(feeds[i]);
    mem_free(listing);
    executable_free(e);
    runtime_free(runtime);
    graph_free(g);
}

static void epilogues_see_every_entry_once(void **state) {
    for (const struct product_case *c = cases; c < cases + COUNT(cases); c++) {
        double *in[FEEDS] = {draw(c->batch * c->m * c->k, 0), draw(c->batch * c->k * c->n, 1), draw(c->n, 2)};
        double *y = multiply(c, in[FEED_A], in[FEED_B]);
        for (int next = 0; next_instruction_set(&next);)
            for (int variant = 0; variant < 4; variant++)
                check_case(*state, c, variant, in, y);
        for (int i = 0; i < FEEDS; i++)
            mem_free(in[i]);
        mem_free(y);
    }
}

int main(void) {
    RUN_ON_RANKS(epilogues_see_every_entry_once);
}
