/* The cost model, against counts and times worked out by hand. */
#include "test.h"

#include "backend/backend.h"
#include "compile/cost.h"
#include "compile/program.h"

/* Only what `figures` names takes any time to speak of. */
static struct machine machine_with(int threads, const char *figures) {
    struct machine machine = machine_default(threads, 8);
    sunder_error err;
    assert_ok(machine_parse(&machine,
                            "gflops=1e9,memory_gbs=1e9,cache_gbs=1e9,term_ns=1e-6,kernel_us=0,latency_us=0,"
                            "network_gbs=1e9,overlap=0",
                            &err),
              &err);
    assert_ok(machine_parse(&machine, figures, &err), &err);
    return machine;
}

static struct cost cost_on(const struct graph *g, struct layout layout, int rank, struct machine machine) {
    struct program program = {0};
    struct cost cost;
    sunder_error err;
    assert_ok(program_compile(g, &layout, rank, &backend_cpu.target, &program, &err), &err);
    assert_ok(program_plan_memory(&program, &err), &err);
    assert_ok(cost_of_program(&program, &machine, &cost, NULL, &err), &err);
    program_free(&program);
    return cost;
}

static struct value samples(struct graph *g, struct shape shape) {
    const struct tensor_type type = {shape, DTYPE_F32, {ROLE_SAMPLE, ROLE_CHANNEL, ROLE_HEIGHT, ROLE_WIDTH}};
    return graph_feed(g, 0, &type);
}

static struct value weights(struct graph *g, const char *name, struct shape shape) {
    return graph_state(g, name, &(struct tensor_type){shape, DTYPE_F32});
}

/* Two dense layers of 512 x 512 weights, which become their gradients. The products are five: x needs no gradient. */
static struct graph *two_layers(int64_t batch) {
    struct graph *g = graph_create();
    const struct value w[] = {weights(g, "a", SHAPE(512, 512)), weights(g, "b", SHAPE(512, 512))};
    const struct value y =
        graph_matmul(g, graph_matmul(g, samples(g, SHAPE(batch, 512)), w[0], "nk,ok->no"), w[1], "nk,ok->no");
    struct value gradients[2];
    graph_gradients(g, graph_sum(g, MAP(g, "square(y)", y), AXES_FROM(0)), 2, w, gradients);
    for (int i = 0; i < 2; i++)
        graph_assign(g, w[i], gradients[i]);
    return g;
}

TEST(flops_count_only_the_products_that_are_needed) {
    struct graph *g = two_layers(24);
    sunder_error err;
    for (int ranks = 1; ranks <= 5; ranks += 2) {
        const struct layout layout = layout_data_parallel(ranks);
        double flops = 0;
        assert_ok(cost_flops(g, &layout, &flops, &err), &err);
        assert_near(flops, 5 * 2.0 * 24 * 512 * 512, 0);
    }
    graph_free(g);
}

TEST(data_parallelism_reduces_each_gradient_once) {
    struct graph *g = two_layers(24);
    const struct cost cost = cost_on(g, layout_data_parallel(4), 0, machine_with(1, "network_gbs=1,latency_us=100"));
    const double matrix = 4.0 * 512 * 512;
    assert_near(cost.state_bytes, 2 * matrix, 0);
    assert_near(cost.feed_bytes, 4 * 6 * 512, 0);
    assert_near(cost.mpi_bytes, matrix, 0);
    assert_near(cost.bytes_sent, 2 * 1.5 * matrix, 0);
    assert_near(cost.seconds, 2 * (1.5e-9 * matrix + 4 * 100e-6), 1e-7); /* two rounds to scatter, two to gather */
    assert_near(cost.transfer_seconds, cost.seconds, 1e-7);
    graph_free(g);
}

TEST(an_early_transfer_hides_behind_kernels) {
    struct graph *g = two_layers(1024);
    const struct layout layout = layout_data_parallel(2);
    const double one = 1e-9 * 4 * 512 * 512; /* far shorter than a product */
    assert_near(cost_on(g, layout, 0, machine_with(1, "gflops=1,network_gbs=1")).transfer_seconds, 2 * one, 1e-7);
    assert_near(cost_on(g, layout, 0, machine_with(1, "gflops=1,network_gbs=1,overlap=1")).transfer_seconds, one, 1e-7);
    graph_free(g);
}

TEST(threads_share_a_product_and_its_packing) {
    struct graph *g = two_layers(512);
    const double alone = 5 * 2e-9 * 512 * 512 * 512 * (1 + 6 * 3.0 / 512) / 10;
    assert_near(cost_on(g, layout_data_parallel(1), 0, machine_with(1, "gflops=10")).seconds, alone, 1e-7);
    assert_near(cost_on(g, layout_data_parallel(1), 0, machine_with(4, "gflops=10")).seconds, alone / 4, 1e-7);
    graph_free(g);
}

TEST(an_expression_moves_its_bytes_through_cache_or_memory) {
    struct graph *g = graph_create();
    const struct value x = weights(g, "x", SHAPE(1000, 250)), row = weights(g, "row", SHAPE(1, 250));
    graph_assign(g, x, MAP(g, "x + row", x, row));
    const struct layout one = layout_data_parallel(1);
    const double bytes = 4 * (2 * 250000 + 250);
    assert_near(cost_on(g, one, 0, machine_with(1, "memory_gbs=1,cache_gbs=4,cache_mib=1")).seconds, 1e-9 * bytes,
                1e-8);
    assert_near(cost_on(g, one, 0, machine_with(1, "memory_gbs=1,cache_gbs=4,cache_mib=2")).seconds, 0.25e-9 * bytes,
                1e-8);
    graph_free(g);
}

TEST(a_rank_sends_a_plane_to_each_neighbour) {
    struct graph *g = graph_create();
    const struct value x = samples(g, SHAPE(2, 3, 12, 10)), w = weights(g, "w", SHAPE(5, 3, 3, 3));
    graph_output_piece(g, graph_conv(g, x, w, &(struct conv){{1, 1}, {1, 1}, {1, 1}, 1}));
    const struct layout layout = {{[ROLE_HEIGHT] = 3}};
    const int plane = 4 * 2 * 3 * 10;
    assert_near(cost_on(g, layout, 0, machine_with(1, "")).bytes_sent, plane, 0);
    assert_near(cost_on(g, layout, 1, machine_with(1, "")).bytes_sent, 2 * plane, 0);
    double flops = 0;
    sunder_error err;
    assert_ok(cost_flops(g, &layout, &flops, &err), &err);
    assert_near(flops, 2 * (2 * 5 * 12 * 10) * (3 * 3 * 3), 0);
    graph_free(g);
}

TEST(figures_read_back_and_bad_ones_are_named) {
    struct machine machine = machine_default(1, 8), again = machine_default(1, 16);
    sunder_error err;
    assert_ok(machine_parse(&machine, "latency_us=2.5, overlap=1", &err), &err);
    assert_ok(machine_parse(&again, machine_text(&machine).s, &err), &err);
    assert_memory_equal(again.figure, machine.figure, sizeof machine.figure);
    assert_near(again.figure[FIGURE_LATENCY_US], 2.5, 0);
    assert_refused(machine_parse(&machine, "gflop=3", &err), &err, SUNDER_ERR_INPUT, "did you mean 'gflops'");
    const char *const bad[] = {"gflops", "gflops=", "gflops=0", "gflops=3x", "gflops=nan", "overlap=2", "kernel_us,"};
    for (int i = 0; i < COUNT(bad); i++)
        assert_refused(machine_parse(&machine, bad[i], &err), &err, SUNDER_ERR_INPUT, "takes a number from");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flops_count_only_the_products_that_are_needed),
        cmocka_unit_test(data_parallelism_reduces_each_gradient_once),
        cmocka_unit_test(an_early_transfer_hides_behind_kernels),
        cmocka_unit_test(threads_share_a_product_and_its_packing),
        cmocka_unit_test(an_expression_moves_its_bytes_through_cache_or_memory),
        cmocka_unit_test(a_rank_sends_a_plane_to_each_neighbour),
        cmocka_unit_test(figures_read_back_and_bad_ones_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
