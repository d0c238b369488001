/* What the passes promise of a program, seen without running it, and so for any number of ranks. */
#include "test.h"

#include "backend/backend.h"
#include "compile/patterns.h"
#include "compile/program.h"

#include <stdio.h>

static struct program compile(struct graph *g, int ranks) {
    const struct layout layout = layout_data_parallel(ranks);
    struct program program = {0};
    sunder_error err;
    assert_ok(program_compile(g, &layout, 0, &backend_cpu.target, &program, &err), &err);
    assert_ok(program_plan_memory(&program, &err), &err);
    graph_free(g);
    return program;
}

/* The indices of the first and the last instruction of a kind, and for kernels of an op; {0, 0} if there is none. */
static struct range span_of(const struct program *program, int kind, const struct op_def *op, int *count) {
    struct range span = {0};
    *count = 0;
    for (int i = 0; i < program->code.count; i++)
        if ((int)program->code.at[i].kind == kind && program->code.at[i].call.op == op) {
            span.lo = (*count)++ ? span.lo : i;
            span.hi = i;
        }
    return span;
}

static int count_of(const struct program *program, int kind, const struct op_def *op) {
    int count;
    span_of(program, kind, op, &count);
    return count;
}

static struct value samples(struct graph *g, struct shape shape) {
    return graph_feed(g, 0, &(struct tensor_type){shape, DTYPE_F32, {ROLE_SAMPLE}});
}

static struct value state_of(struct graph *g, const char *kind, int index, struct shape shape) {
    char name[32];
    snprintf(name, sizeof name, "%s%d", kind, index);
    return graph_state(g, name, &(struct tensor_type){shape, DTYPE_F32});
}

static void descend(struct graph *g, struct value y, int count, const struct value *weights) {
    struct value *gradients = NEW(struct value, count);
    const struct value objective = graph_sum(g, MAP(g, "square(y)", y), AXES_FROM(0));
    patterns_apply(g);
    graph_gradients(g, objective, count, weights, gradients);
    for (int i = 0; i < count; i++) {
        const struct value w = weights[i], grad = gradients[i], old = state_of(g, "v", i, *graph_shape(g, w));
        const struct value v = MAP(g, "0.9 * old + grad", old, grad);
        graph_assign(g, old, v);
        graph_assign(g, w, MAP(g, "w - 0.1 * v", w, v));
    }
    mem_free(gradients);
}

static struct graph *perceptron(int layers, int64_t width) {
    struct graph *g = graph_create();
    struct value x = samples(g, SHAPE(8, width)), *weights = NEW(struct value, layers);
    for (int i = 0; i < layers; i++) {
        weights[i] = state_of(g, "w", i, SHAPE(width, width));
        x = graph_matmul(g, x, weights[i], "nk,ok->no");
        x = MAP(g, "relu(x)", x);
    }
    descend(g, x, layers, weights);
    mem_free(weights);
    return g;
}

TEST(a_chain_of_maps_and_its_reductions_are_one_pass) {
    struct graph *g = graph_create();
    const struct value x = samples(g, SHAPE(64, 100)), e = MAP(g, "exp(tanh(x) * 2)", x);
    graph_output(g, graph_sum(g, e, AXIS(0)));
    graph_output(g, graph_sum(g, MAP(g, "e * x", e, x), AXIS(1)));
    struct program program = compile(g, 1);
    assert_int_equal(program.code.count, 3); /* and a copy for each output */
    assert_true(program.arena_bytes < 64 * 100 * 4);
    program_free(&program);
}

TEST(updates_are_in_place_and_need_no_memory_for_gradients) {
    struct program program = compile(perceptron(6, 512), 1);
    assert_int_equal(count_of(&program, DO_KERNEL, &op_matmul), 6 + 6 + 5);
    assert_in_range(count_of(&program, DO_KERNEL, NULL), 0, 2); /* but for the objective's, all are epilogues */
    assert_in_range(program.arena_bytes, 6 * 8 * 512 * 4, 512 * 512 * 4 / 4);
    program_free(&program);
}

TEST(an_epilogue_does_not_update_what_its_product_reads) {
    struct graph *g = graph_create();
    const struct value w = state_of(g, "w", 0, SHAPE(8, 8)), y = graph_matmul(g, w, w, "ik,kj->ij");
    graph_assign(g, w, MAP(g, "y / 2", y));
    struct program program = compile(g, 1);
    assert_int_equal(program.code.count, 2);
    assert_null(program.code.at[0].call.epilogue);
    program_free(&program);
}

/* The second product must leave its operand alone, and the third adds to its residual in place. */
TEST(an_epilogue_overwrites_only_what_its_product_does_not_read) {
    struct graph *g = graph_create();
    const struct value x = samples(g, SHAPE(64, 8)), w = state_of(g, "w", 0, SHAPE(8, 8));
    struct value y = graph_matmul(g, x, w, "ik,kj->ij"), z = graph_matmul(g, y, w, "ik,kj->ij");
    y = MAP(g, "y + z", y, z);
    const struct value total = graph_sum(g, y, AXIS(0));
    z = graph_matmul(g, x, w, "ik,jk->ij");
    graph_output(g, graph_matmul(g, MAP(g, "y + z * total", y, z, total), w, "ik,kj->ij"));
    struct program program = compile(g, 1);
    for (int i = 1; i <= 2; i++) {
        const struct instruction *in = &program.code.at[i];
        assert_non_null(in->call.epilogue);
        const struct buffer *buffers = program.buffers.at;
        const struct address *residual = in->address + 3, *sum = residual + in->call.epilogue->call.n_in;
        assert_int_equal(buffers[sum->buffer].offset == buffers[residual->buffer].offset, i == 2);
    }
    program_free(&program);
}

TEST(gradients_travel_during_the_backward_pass) {
    struct program program = compile(perceptron(6, 512), 4096);
    int starts, waits, products;
    const struct range started = span_of(&program, DO_ALLREDUCE, NULL, &starts);
    const struct range waited = span_of(&program, DO_WAIT, NULL, &waits);
    const struct range multiplied = span_of(&program, DO_KERNEL, &op_matmul, &products);
    assert_int_equal(starts, 6);
    assert_int_equal(waits, 6);
    assert_true(started.lo + 10 < multiplied.hi && multiplied.hi < waited.lo);
    program_free(&program);
}

TEST(small_gradients_share_one_all_reduce) {
    struct program program = compile(perceptron(6, 16), 4);
    assert_int_equal(count_of(&program, DO_ALLREDUCE, NULL), 1);
    program_free(&program);
}

TEST(images_stay_channels_last_and_the_unpooled_is_not_kept) {
    enum { LAYERS = 2 };
    struct graph *g = graph_create();
    struct value x = samples(g, SHAPE(2, 8, 64, 64)), weights[LAYERS];
    for (int i = 0; i < LAYERS; i++) {
        weights[i] = state_of(g, "w", i, SHAPE(8, 8, 3, 3));
        x = graph_conv(g, x, weights[i], &(struct conv){{1, 1}, {1, 1}, {1, 1}, 1});
        x = graph_pool(g, MAP(g, "relu(x)", x), &(struct pooling){POOL_MAX, {2, 2}, {2, 2}});
    }
    descend(g, x, LAYERS, weights);
    struct program program = compile(g, 1);
    int full_size_passes = 0;
    for (const struct instruction *in = program.code.at; in < program.code.at + program.code.count; in++)
        full_size_passes += !in->call.op && box_entries(&in->call.view->box) == 2 * 8 * 64 * 64;
    assert_int_equal(full_size_passes, 1); /* the input's transposition */
    assert_int_equal(count_of(&program, DO_KERNEL, NULL), 1 + 3 * LAYERS);
    program_free(&program);
}

TEST(a_state_may_be_named_after_its_new_value_is_built) {
    struct graph *g = graph_create();
    const struct value x = samples(g, SHAPE(4, 4)), y = MAP(g, "x + x", x);
    graph_assign(g, state_of(g, "late", 0, SHAPE(4, 4)), y);
    struct program program = compile(g, 1);
    assert_int_equal(program.code.count, 1);
    program_free(&program);
}

TEST(a_norms_statistics_take_one_all_reduce) {
    struct graph *g = graph_create();
    const struct value x = samples(g, SHAPE(8, 16));
    graph_output_piece(g, graph_normalize(g, x, NO_VALUE, NO_VALUE, &(struct norm){AXIS(0), .epsilon = 1e-5}).y);
    struct program program = compile(g, 2);
    assert_int_equal(count_of(&program, DO_ALLREDUCE, NULL), 1);
    program_free(&program);
}

/* Each layer keeps its product and its activation, of 32 MiB each. The second follows from the first in one pass. */
TEST(cheap_activations_are_rebuilt_unasked_and_products_are_not) {
    enum { LAYERS = 16, WIDTH = 1024 };
    struct graph *g = graph_create();
    struct value x = samples(g, SHAPE(8192, WIDTH)), weights[LAYERS];
    for (int i = 0; i < LAYERS; i++) {
        graph_set_origin(g, "layer %d", i);
        weights[i] = state_of(g, "w", i, SHAPE(WIDTH, WIDTH));
        x = graph_matmul(g, x, weights[i], "nk,ok->no");
        x = graph_normalize(g, x, NO_VALUE, NO_VALUE, &(struct norm){AXIS(0), .epsilon = 1e-5}).y;
        x = MAP(g, "relu(x)", x);
    }
    descend(g, x, LAYERS, weights);
    struct program program = compile(g, 1);
    assert_int_equal(count_of(&program, DO_KERNEL, &op_matmul), 3 * LAYERS - 1);
    assert_true((double)program.arena_bytes < 0.85 * 2 * LAYERS * (32 << 20));
    program_free(&program);
}

TEST(a_very_deep_network_compiles) {
    struct program program = compile(perceptron(10000, 4), 2);
    assert_int_equal(count_of(&program, DO_KERNEL, &op_matmul), 3 * 10000 - 1);
    program_free(&program);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_of_maps_and_its_reductions_are_one_pass),
        cmocka_unit_test(updates_are_in_place_and_need_no_memory_for_gradients),
        cmocka_unit_test(an_epilogue_does_not_update_what_its_product_reads),
        cmocka_unit_test(an_epilogue_overwrites_only_what_its_product_does_not_read),
        cmocka_unit_test(gradients_travel_during_the_backward_pass),
        cmocka_unit_test(small_gradients_share_one_all_reduce),
        cmocka_unit_test(images_stay_channels_last_and_the_unpooled_is_not_kept),
        cmocka_unit_test(a_state_may_be_named_after_its_new_value_is_built),
        cmocka_unit_test(a_norms_statistics_take_one_all_reduce),
        cmocka_unit_test(cheap_activations_are_rebuilt_unasked_and_products_are_not),
        cmocka_unit_test(a_very_deep_network_compiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
