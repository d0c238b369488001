/* Calls made by hand, of kinds that the op cases cannot be relied on to give. Every answer here is exact. */
#include <float.h>
#include <omp.h>

#include "backend/cpu/cpu.h"
#include "base/memory.h"
#include "graph/sliding.h"
#include "ops/harness.h"

/* Returns whether the kernel was oneDNN's. */
static bool run_call(const struct backend *backend, struct call call, void *const *data) {
    struct kernel kernel = {.call = &call};
    sunder_error err;
    assert_ok(backend->prepare(&kernel, &err), &err);
    void *workspace = mem_alloc_aligned((size_t)kernel.workspace + 1);
    assert_non_null(workspace);
    memset(workspace, 0xFF, (size_t)kernel.workspace);
    assert_ok(kernel.run(&kernel, data, workspace, &err), &err);
    const bool onednn = strstr(kernel.name, "onednn");
    mem_free(workspace);
    if (kernel.release)
        kernel.release(kernel.plan);
    return onednn;
}

static struct view matrix(enum dtype dtype, int64_t rows, int64_t cols, int64_t row_stride, int64_t col_stride) {
    return (struct view){dtype, box_whole(&SHAPE(rows, cols)), {row_stride, col_stride}};
}

static void copy(struct view from_view, void *from, struct view to_view, void *to) {
    const struct expr expr = {DTYPE_F32, 1, &(struct term){TERM_LOAD}, &(struct expr_result){0}};
    run_call(&backend_cpu, (struct call){NULL, &expr, 1, 1, (struct view[]){from_view, to_view}}, (void *[]){from, to});
}

enum { PATTERNS = 1 << 16 };

static void check_widening(enum dtype dtype) {
    static uint16_t half[PATTERNS];
    static float got[PATTERNS], expected[PATTERNS];
    for (int i = 0; i < PATTERNS; i++)
        expected[i] = dtype_widen(dtype, half[i] = (uint16_t)i);
    copy(matrix(dtype, 1, PATTERNS, 0, 1), half, matrix(DTYPE_F32, 1, PATTERNS, 0, 1), got);
    assert_memory_equal(got, expected, sizeof got);
}

/* Every upper half of a word, with the lower halves around each place at which either type can have a tie. */
static void check_narrowing(enum dtype dtype) {
    static const uint16_t lows[] = {0,      1,      0xFFF,  0x1000, 0x1001, 0x2000, 0x3000, 0x4000,
                                    0x6000, 0x7FFF, 0x8000, 0x8001, 0xC000, 0xEFFF, 0xF000, 0xFFFF};
    static uint16_t got[PATTERNS], expected[PATTERNS];
    static float single[PATTERNS];
    for (int low = 0; low < COUNT(lows); low++) {
        for (uint32_t i = 0; i < PATTERNS; i++) {
            memcpy(&single[i], &(uint32_t){i << 16 | lows[low]}, sizeof *single);
            expected[i] = dtype_narrow(dtype, single[i]);
        }
        copy(matrix(DTYPE_F32, 1, PATTERNS, 0, 1), single, matrix(dtype, 1, PATTERNS, 0, 1), got);
        assert_memory_equal(got, expected, sizeof got);
    }
}

TEST(tiles_convert_bit_for_bit) {
    for (int next = 0; next_instruction_set(&next);)
        for (enum dtype dtype = DTYPE_BF16; dtype <= DTYPE_F16; dtype++) {
            check_widening(dtype);
            check_narrowing(dtype);
        }
}

enum { PERIOD = 31, LONG_RUN = 17 * PERIOD }; /* whole strips of any width, and some entries more */

/* f(a, b, c), where one argument is the negation of an input, and so comes from the term just before. */
static void check_link(enum scalar f, int held, enum dtype dtype) {
    const struct scalar_def *def = &scalar_table[f];
    struct term terms[] = {{TERM_LOAD, .arg = {0}},
                           {TERM_LOAD, .arg = {1}},
                           {TERM_LOAD, .arg = {2}},
                           {TERM_APPLY, SCALAR_neg, {held}},
                           {TERM_APPLY, f, {0, 1, 2}}};
    terms[4].arg[held] = 3;
    static double memory[4][LONG_RUN];
    for (int i = 0; i < 3 * LONG_RUN; i++)
        dtype_store(dtype, memory[i % 3], i / 3, (double)(random_bits(4, 0, (uint64_t)i % (3 * PERIOD)) % 9) / 4 - 1);
    const struct view v = matrix(dtype, 1, LONG_RUN, 0, 1);
    const struct expr expr = {dtype, COUNT(terms), terms, &(struct expr_result){4}};
    run_call(&backend_cpu, (struct call){NULL, &expr, 3, 1, (struct view[]){v, v, v, v}},
             (void *[]){memory[0], memory[1], memory[2], memory[3]});
    for (int i = 0; i < LONG_RUN; i++) {
        double x[3];
        for (int arg = 0; arg < 3; arg++)
            x[arg] = dtype_load(dtype, memory[arg], i) * (arg == held ? -1 : 1);
        const double got = dtype_load(dtype, memory[3], i), expected = def->evaluate(x[0], x[1], x[2]);
        const bool close = got == expected || fabs(got - expected) <= 1e-6 * fabs(expected);
        if (isnan(expected) ? !isnan(got) : !close || got != dtype_load(dtype, memory[3], i % PERIOD))
            FAIL("%s holding argument %d: entry %d is %g, not %g", def->name, held, i, got, expected);
    }
}

TEST(a_primitive_gives_the_same_bits_anywhere_in_a_chain) {
    for (int next = 0; next_instruction_set(&next);)
        for (enum scalar f = 0; scalar_table[f].evaluate; f++)
            for (int held = 0; held < scalar_table[f].arity; held++) {
                check_link(f, held, DTYPE_F32);
                check_link(f, held, DTYPE_F64);
            }
}

static void check_exp(enum dtype dtype, double epsilon, double least, double most) {
    static const struct term terms[] = {{TERM_LOAD}, {TERM_APPLY, SCALAR_exp}};
    const double edges[] = {NAN, INFINITY, -INFINITY, 0, 1e30, -1e30, log(most) - 1e-4, log(most) + 1e-4};
    static double x[PATTERNS], y[PATTERNS];
    for (int i = 0; i < PATTERNS; i++)
        dtype_store(dtype, x, i, i < COUNT(edges) ? edges[i] : log(most) * (2.2 * i / PATTERNS - 1.1));
    const struct view v = matrix(dtype, 1, PATTERNS, 0, 1);
    const struct expr expr = {dtype, 2, terms, &(struct expr_result){1}};
    run_call(&backend_cpu, (struct call){NULL, &expr, 1, 1, (struct view[]){v, v}}, (void *[]){x, y});
    for (int i = 0; i < PATTERNS; i++) {
        const double got = dtype_load(dtype, y, i), exact = exp(dtype_load(dtype, x, i));
        const double allowed = exact < least ? least : 1.5 * epsilon * exact;
        if (isnan(exact) ? !isnan(got) : exact > most ? got != INFINITY : !(fabs(got - exact) <= allowed))
            FAIL("exp(%.17g) is %.17g, not %.17g", dtype_load(dtype, x, i), got, exact);
    }
}

TEST(exp_is_good_to_the_last_place_over_its_whole_range) {
    for (int next = 0; next_instruction_set(&next);) {
        check_exp(DTYPE_F32, FLT_EPSILON, FLT_MIN, FLT_MAX);
        check_exp(DTYPE_F64, DBL_EPSILON, DBL_MIN, DBL_MAX);
    }
}

/* Whole numbers from -3 to 3, whose sums are exact in any order. */
static void *small_numbers(enum dtype dtype, int64_t count, uint64_t stream) {
    void *data = mem_alloc((size_t)count, (size_t)dtype_size(dtype));
    assert_non_null(data);
    for (int64_t i = 0; i < count; i++)
        dtype_store(dtype, data, i, (double)(random_bits(1, stream, (uint64_t)i) % 7) - 3);
    return data;
}

static int64_t span_of(const struct view *view) {
    if (box_entries(&view->box) == 0)
        return 0;
    int64_t span = 1;
    for (int d = 0; d < view->box.rank; d++)
        span += (view_extent(view, d) - 1) * view->stride[d];
    return span;
}

/* The winners of a convolution with max pooling must lie in its window. */
static void *any_entries(const struct call *call, int view) {
    const struct view *v = &call->view[view];
    void *data = small_numbers(v->dtype, span_of(v), (uint64_t)view);
    for (int64_t i = 0; v->dtype == DTYPE_I32 && i < span_of(v); i++) {
        ((int32_t *)data)[i] = (int32_t)(random_bits(3, 0, (uint64_t)i) % (uint64_t)conv_pool_taps(call->params));
    }
    return data;
}

enum { VIEWS_MAX = 5 };

/* All the memory that the views span ends up as ref leaves it. With `in_place`, the first output is the first input. */
static bool expect_as_ref(struct call call, bool in_place, int draw) {
    void *data[2][VIEWS_MAX] = {{0}};
    const int views = call.n_in + call.n_out;
    for (int b = 0; b < 2; b++)
        for (int i = 0; i < views; i++)
            data[b][i] = in_place && i == call.n_in ? data[b][0] : any_entries(&call, i);
    run_call(&backend_ref, call, data[0]);
    const bool onednn = run_call(&backend_cpu, call, data[1]);
    for (int i = 0; i < views; i++)
        for (int64_t e = 0; e < span_of(&call.view[i]); e++)
            if (dtype_load(call.view[i].dtype, data[0][i], e) != dtype_load(call.view[i].dtype, data[1][i], e))
                FAIL("draw %d: entry %ld of view %d differs", draw, (long)e, i);
    for (int b = 0; b < 2; b++)
        for (int i = 0; i < views; i++)
            mem_free(in_place && i == call.n_in ? NULL : data[b][i]);
    return onednn;
}

/* From lo to hi, both included. */
static int64_t pick(int64_t lo, int64_t hi) {
    static uint64_t count;
    return lo + (int64_t)(random_bits(2, 0, count++) % (uint64_t)(hi - lo + 1));
}

static enum dtype any_dtype(void) {
    return (const enum dtype[]){DTYPE_F32, DTYPE_F64, DTYPE_BF16, DTYPE_F16}[pick(0, 3)];
}

/* Dense, cropped, with gaps or transposed; an input may also be broadcast. */
static struct view any_matrix(int64_t rows, int64_t cols, bool input) {
    const int64_t strides[][2] = {{cols, 1}, {cols + 3, 1}, {2 * cols, 2}, {1, rows}, {0, 1}, {1, 0}, {0, 0}};
    const int64_t *stride = strides[pick(0, input ? 6 : 3)];
    return matrix(any_dtype(), rows, cols, stride[0], stride[1]);
}

/* a * b, perhaps over a; a itself; and the sums of a * b + a along the rows. */
TEST(one_expression_mixes_dtypes_and_strides) {
    static const struct term terms[] = {{TERM_LOAD, .arg = {0}},
                                        {TERM_LOAD, .arg = {1}},
                                        {TERM_APPLY, SCALAR_mul, {0, 1}},
                                        {TERM_APPLY, SCALAR_add, {2, 0}}};
    static const struct expr_result results[] = {{2}, {0}, {3, COMBINE_SUM}};
    for (int next = 0; next_instruction_set(&next);)
        for (int draw = 0; draw < 150; draw++) {
            const int64_t rows = pick(1, 40), cols = pick(1, draw % 8 ? 40 : 1100);
            const bool in_place = draw % 2;
            const struct view a = any_matrix(rows, cols, !in_place), b = any_matrix(rows, cols, true);
            const struct view product = in_place ? a : any_matrix(rows, cols, false),
                              again = any_matrix(rows, cols, false);
            const struct view views[] = {a, b, product, again, matrix(any_dtype(), rows, cols, 1, 0)};
            const struct expr expr = {draw % 3 ? DTYPE_F32 : DTYPE_F64, COUNT(terms), terms, results};
            expect_as_ref((struct call){NULL, &expr, 2, 3, views}, in_place, draw);
        }
}

static struct view dense(enum dtype dtype, struct box box, bool channels_last) {
    struct view view = {dtype, box, {[1] = 1}};
    int64_t stride = channels_last ? view_extent(&view, 1) : 1;
    for (int d = box.rank - 1; d >= 0; d--)
        if (d != 1 || !channels_last) {
            view.stride[d] = stride;
            stride *= view_extent(&view, d);
        }
    return view;
}

static struct range any_part(int64_t extent) {
    const int64_t lo = pick(0, 1) ? 0 : pick(0, extent - 1);
    return (struct range){lo, pick(0, 1) ? extent : pick(lo + 1, extent)};
}

/* A geometry, and boxes of x and y that need have nothing to do with each other. */
static void any_convolution(struct conv_params *p, struct box *x, struct box *y) {
    const int rank = SPATIAL_FIRST + (int)pick(1, SPATIAL_MAX);
    const int64_t groups = pick(1, 2), samples = pick(1, 2), channels = pick(1, 5), filters = pick(1, 10);
    *p = (struct conv_params){
        .conv.groups = groups, .x = {rank, {samples, groups * channels}}, .w = {rank, {groups * filters, channels}}};
    *x = box_whole(&p->x);
    *y = (struct box){rank, {{0, samples}, {0, groups * filters}}};
    for (int d = SPATIAL_FIRST, a = 0; d < rank; d++, a++) {
        p->w.dim[d] = pick(1, 3);
        p->conv.stride[a] = pick(1, 3);
        p->conv.dilation[a] = pick(1, 2);
        p->conv.pad[a] = pick(0, 2);
        const int64_t reach = (p->w.dim[d] - 1) * p->conv.dilation[a] + 1;
        p->x.dim[d] = reach + pick(0, 5);
        x->range[d] = any_part(p->x.dim[d]);
        y->range[d] = any_part((p->x.dim[d] + 2 * p->conv.pad[a] - reach) / p->conv.stride[a] + 1);
    }
}

TEST(convolutions_take_any_boxes) {
    int by_onednn = 0;
    for (int next = 0; next_instruction_set(&next);)
        for (int draw = 0; draw < 200; draw++) {
            setenv("SUNDER_CONV", SUNDER_HAVE_DNNL && draw % 4 == 0 ? "onednn" : "direct", 1);
            struct conv_params p;
            struct box x_box, y_box;
            any_convolution(&p, &x_box, &y_box);
            const enum dtype dtype = any_dtype(), result = pick(0, 1) ? dtype : dtype_arithmetic(dtype);
            const struct view x = dense(dtype, x_box, true), y = dense(dtype, y_box, true),
                              w = dense(dtype, box_whole(&p.w), false);
            struct view views[][3] = {{x, w, y}, {y, w, x}, {x, y, w}};
            const struct op_def *const ops[] = {&op_conv, &op_conv_grad_input, &op_conv_grad_weights};
            for (int i = 0; i < COUNT(ops); i++) {
                views[i][2].dtype = result;
                by_onednn += expect_as_ref((struct call){ops[i], &p, 2, 1, views[i]}, false, draw);
            }
        }
    unsetenv("SUNDER_CONV");
    assert_int_equal(by_onednn > 0, SUNDER_HAVE_DNNL);
}

/* As any_convolution, with enough samples and few enough channels for the narrow kernels. */
static void any_narrow_convolution(struct conv_pool_params *p, bool pooled, struct box *x, struct box *y) {
    const int rank = SPATIAL_FIRST + (int)pick(1, SPATIAL_MAX), axes = rank - SPATIAL_FIRST;
    const int64_t samples = pick(8, 35), channels = pick(1, 11 - 3 * axes), filters = pick(1, 7);
    *p = (struct conv_pool_params){
        {.conv.groups = 1, .x = {rank, {samples, channels}}, .w = {rank, {filters, channels}}},
        {1, 1, 1},
        {rank, {samples, filters}}};
    *x = box_whole(&p->conv.x);
    *y = box_whole(&p->pooled);
    x->range[0] = y->range[0] = any_part(samples);
    for (int d = SPATIAL_FIRST, a = 0; d < rank; d++, a++) {
        p->conv.w.dim[d] = pick(1, 8 - 2 * axes);
        p->conv.conv.stride[a] = pick(1, 2);
        p->conv.conv.dilation[a] = pick(1, 2);
        p->conv.conv.pad[a] = pick(0, 1) * pick(0, p->conv.w.dim[d] - 1);
        p->window[a] = pooled ? pick(1, axes < 3 ? 3 : 2) : 1;
        const struct sliding all = conv_pool_sliding(p, d);
        p->conv.x.dim[d] = all.size + pick(0, axes == 1 ? 60 : 11 - 3 * axes);
        p->pooled.dim[d] = (p->conv.x.dim[d] + 2 * all.pad - all.size) / all.stride + 1;
        x->range[d] = any_part(p->conv.x.dim[d]);
        y->range[d] = any_part(p->pooled.dim[d]);
    }
}

TEST(narrow_convolutions_take_any_boxes) {
    for (int next = 0; next_instruction_set(&next);)
        for (int draw = 0; draw < 60; draw++) {
            const bool pooled = draw % 3;
            struct conv_pool_params p;
            struct box x_box, y_box;
            any_narrow_convolution(&p, pooled, &x_box, &y_box);
            struct box *empty = draw % 7 ? NULL : draw / 7 % 2 ? &x_box : &y_box; /* as on a rank with no share */
            if (empty) {
                struct range *range = &empty->range[pick(SPATIAL_FIRST, empty->rank - 1)];
                range->hi = range->lo;
            }
            assert_true(cpu_narrow_suits(pooled ? &op_conv_pool : &op_conv, &p));
            const enum dtype dtype = draw % 2 ? DTYPE_F32 : DTYPE_F64;
            const struct view x = dense(dtype, x_box, true), y = dense(dtype, y_box, true),
                              w = dense(dtype, box_whole(&p.conv.w), false), winners = dense(DTYPE_I32, y_box, true);
            const struct call calls[][3] = {
                {{&op_conv, &p, 2, 1, (struct view[]){x, w, y}},
                 {&op_conv_grad_input, &p, 2, 1, (struct view[]){y, w, x}},
                 {&op_conv_grad_weights, &p, 2, 1, (struct view[]){x, y, w}}},
                {{&op_conv_pool, &p, 2, draw % 5 ? 2 : 1, (struct view[]){x, w, y, winners}},
                 {&op_conv_pool_grad_input, &p, 3, 1, (struct view[]){y, w, winners, x}},
                 {&op_conv_pool_grad_weights, &p, 3, 1, (struct view[]){x, y, winners, w}}}};
            for (int i = 0; i < COUNT(calls[0]); i++)
                if (box_entries(&calls[pooled][i].view[calls[pooled][i].n_in].box) > 0)
                    expect_as_ref(calls[pooled][i], false, draw);
        }
}

/* Large enough at times for several tiles, slices, blocks of filters and threads. */
static void any_pooled_convolution(struct conv_pool_params *p, struct box *x, struct box *y) {
    const int axes = (int)pick(1, SPATIAL_MAX), rank = SPATIAL_FIRST + axes;
    const int64_t samples = pick(1, 3), channels = pick(1, pick(0, 1) ? 5 : 40),
                  filters = pick(1, pick(0, 2) ? 20 : 140);
    *p = (struct conv_pool_params){
        {.conv.groups = 1, .x = {rank, {samples, channels}}, .w = {rank, {filters, channels}}},
        .pooled = {rank, {samples, filters}}};
    *x = box_whole(&p->conv.x);
    *y = box_whole(&p->pooled);
    for (int d = SPATIAL_FIRST, a = 0; d < rank; d++, a++) {
        p->conv.w.dim[d] = pick(1, axes == 1 ? 12 : 4);
        p->conv.conv.stride[a] = pick(1, 2);
        p->conv.conv.dilation[a] = pick(0, 3) ? 1 : 2;
        p->conv.conv.pad[a] = pick(0, p->conv.w.dim[d] - 1);
        p->window[a] = pick(1, 3);
        const struct sliding s = conv_pool_sliding(p, d);
        p->conv.x.dim[d] = s.size + pick(0, axes == 1 ? 1500 : axes == 2 ? 70 : 12);
        p->pooled.dim[d] = (p->conv.x.dim[d] + 2 * s.pad - s.size) / s.stride + 1;
        x->range[d] = any_part(p->conv.x.dim[d]);
        y->range[d] = any_part(p->pooled.dim[d]);
    }
}

/* Small whole numbers tie often, so this also holds the first of equals to be the winner. */
TEST(pooled_convolutions_take_any_boxes) {
    enum { MAX_PRODUCTS = 1500000 }; /* of the reference's */
    const struct op_def *const ops[] = {&op_conv_pool, &op_conv_pool_grad_input, &op_conv_pool_grad_weights};
    setenv("SUNDER_WINOGRAD", "off", 1);
    for (int next = 0; next_instruction_set(&next);)
        for (int draw = 0; draw < 120;) {
            struct conv_pool_params p;
            struct box x_box, y_box;
            any_pooled_convolution(&p, &x_box, &y_box);
            const int i = draw % COUNT(ops);
            const enum dtype dtype = i > 0 ? any_dtype() : pick(0, 1) ? DTYPE_F32 : DTYPE_F64;
            const int64_t sums = box_entries(&y_box) * (i == 0 ? conv_pool_taps(&p) : 1);
            if (!backend_cpu.target.fuses_pool(ops[i], &p, dtype) ||
                sums * shape_entries(&p.conv.w) / p.conv.w.dim[0] > MAX_PRODUCTS)
                continue;
            const struct view x = dense(dtype, x_box, true), w = dense(dtype, box_whole(&p.conv.w), false);
            const struct view y = dense(dtype, y_box, true), winners = dense(DTYPE_I32, y_box, true);
            const struct view views[][4] = {{x, w, y, winners}, {y, w, winners, x}, {x, y, winners, w}};
            omp_set_num_threads((int)pick(2, 4));
            expect_as_ref((struct call){ops[i], &p, i == 0 ? 2 : 3, i == 0 ? (int)pick(1, 2) : 1, views[i]}, false,
                          draw++);
        }
    unsetenv("SUNDER_WINOGRAD");
    omp_set_num_threads(2);
}

/* c[i, j] from a[i, k] and b[k, j], given in either order. */
TEST(matmuls_take_any_strides_and_leave_partial_sums_in_fp32) {
    static const struct matmul_params orders[] = {{.n_loops = 3, .rank = 2, .loop_of = {{0, 2}, {2, 1}}},
                                                  {.n_loops = 3, .rank = 2, .loop_of = {{2, 1}, {0, 2}}}};
    int by_onednn = 0;
    for (int draw = 0; draw < 300; draw++) {
        setenv("SUNDER_MATMUL", SUNDER_HAVE_DNNL && draw % 3 ? "onednn" : "direct", 1);
        const int64_t m = pick(1, 14), n = pick(1, 20), k = pick(1, 300), swap = draw % 2;
        struct view views[3];
        views[swap] = any_matrix(m, k, false);
        views[!swap] = any_matrix(k, n, false);
        const enum dtype dtype = views[1].dtype = views[0].dtype;
        views[2] = matrix(pick(0, 1) ? dtype : dtype_arithmetic(dtype), m, n, n, 1);
        by_onednn += expect_as_ref((struct call){&op_matmul, &orders[swap], 2, 1, views}, false, draw);
    }
    unsetenv("SUNDER_MATMUL");
    assert_int_equal(by_onednn > 0, SUNDER_HAVE_DNNL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_convert_bit_for_bit),
        cmocka_unit_test(a_primitive_gives_the_same_bits_anywhere_in_a_chain),
        cmocka_unit_test(exp_is_good_to_the_last_place_over_its_whole_range),
        cmocka_unit_test(one_expression_mixes_dtypes_and_strides),
        cmocka_unit_test(convolutions_take_any_boxes),
        cmocka_unit_test(narrow_convolutions_take_any_boxes),
        cmocka_unit_test(pooled_convolutions_take_any_boxes),
        cmocka_unit_test(matmuls_take_any_strides_and_leave_partial_sums_in_fp32),
    };
    omp_set_num_threads(2);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
