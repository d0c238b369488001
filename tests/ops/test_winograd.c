/* Winograd's three passes: on ragged shapes against the reference, their rounding error, and when they are chosen. */
#include <omp.h>

#include "base/memory.h"
#include "ops/harness.h"

static struct comm *comm;

static struct value conv(struct graph *g, const struct op_case *c, const struct value *in) {
    const struct conv geometry = {{1, 1, 1}, {c->number[0], c->number[1], c->number[2]}, {1, 1, 1}, 1};
    const struct value y = graph_conv(g, in[0], in[1], &geometry);
    return c->pooling.size[0] ? graph_pool(g, y, &c->pooling) : y;
}

static int count_kernels(const struct op_case *c, const char *name) {
    struct trial *trial = trial_create(c, &(struct setting){comm, .backend = "cpu", DTYPE_F32}, true);
    char *listing = trial_listing(trial);
    int count = 0;
    for (const char *at = listing; (at = strstr(at, name)); at++)
        count++;
    mem_free(listing);
    trial_free(trial);
    return count;
}

static int winograd_kernels(const struct op_case *c) {
    return count_kernels(c, "winograd:");
}

static void compare_with_reference(const struct op_case *c) {
    struct outcome expected = case_run(c, &(struct setting){comm, .backend = "ref", DTYPE_F64});
    int next = 0;
    for (const char *set; (set = next_instruction_set(&next));)
        for (int threads = 1; threads <= 4; threads++) {
            const enum dtype dtype = threads == 3 ? DTYPE_F64 : DTYPE_F32;
            omp_set_num_threads(threads);
            struct outcome got = case_run(c, &(struct setting){comm, .backend = "cpu", dtype});
            expect_same(c, set, &got, &expected, dtype);
            outcome_free(&got);
        }
    outcome_free(&expected);
}

TEST(ragged_shapes_agree_with_the_reference) {
    static const struct op_case cases[] = {
        {"one output", conv, {"1 1 3 3", "1 1 3 3"}},
        {"ragged tiles and vectors", conv, {"2 11 7 9", "19 11 3 3"}, .number = {1, 1}},
        {"padding beyond the taps", conv, {"1 3 2 5", "4 3 3 3"}, .number = {3, 0}},
        {"several blocks of columns", conv, {"5 2 22 26", "3 2 3 3"}, .number = {1, 2}},
        {"several panels, skewed", conv, {"1 37 4 5", "70 37 3 3"}, .number = {1, 1}},
        {"unequal columns", conv, {"2 3 19 5 6", "5 3 3 3 3"}, .number = {1, 1, 1}},
        {"other taps in depth", conv, {"1 5 6 4 4", "9 5 4 3 3"}, .number = {2, 1, 0}},
        {"pooled, 2-D", conv, {"2 5 11 14", "19 5 3 3"}, .number = {1, 1}, .pooling = {POOL_MAX, {2, 4}, {2, 4}}},
        {"pooled, 3-D",
         conv,
         {"1 3 22 7 6", "9 3 3 3 3"},
         .number = {1, 1, 1},
         .pooling = {POOL_MAX, {3, 2, 2}, {3, 2, 2}}},
        {"several rounds of filters", conv, {"1 100 1 3 3", "135 100 3 3 3"}, .number = {1, 0, 0}},
    };
    setenv("SUNDER_WINOGRAD", "always", 1);
    for (const struct op_case *c = cases; c < cases + COUNT(cases); c++) {
        const bool pools = c->pooling.size[0];
        assert_int_equal(count_kernels(c, pools ? "winograd:conv_pool" : "winograd:"), pools ? 1 : 3);
        compare_with_reference(c);
    }
    unsetenv("SUNDER_WINOGRAD");
}

TEST(a_pooled_volume_of_few_channels_has_its_own_kernel) {
    static const char *const shapes[][2] = {{"1 1 2 3 139", "9 1 3 3 3"},
                                            {"2 2 5 8 4", "3 2 3 3 3"},
                                            {"1 3 2 3 10", "17 3 3 3 3"},
                                            {"1 4 7 6 19", "7 4 3 3 3"}};
    for (int i = 0; i < COUNT(shapes); i++) {
        const struct op_case c = {shapes[i][0],
                                  conv,
                                  {shapes[i][0], shapes[i][1]},
                                  .number = {1, 1, i % 3},
                                  .pooling = {POOL_MAX, {2, 2, 2}, {2, 2, 2}}};
        assert_int_equal(count_kernels(&c, "winograd:shallow"), 1);
        compare_with_reference(&c);
        setenv("SUNDER_WINOGRAD", "off", 1);
        assert_int_equal(count_kernels(&c, "cpu:conv_pool"), 3);
        unsetenv("SUNDER_WINOGRAD");
    }
}

static double relative_error(const struct numbers *got, const struct numbers *exact) {
    double error = 0, size = 0;
    for (int64_t i = 0; i < exact->count; i++) {
        error += (got->at[i] - exact->at[i]) * (got->at[i] - exact->at[i]);
        size += exact->at[i] * exact->at[i];
    }
    return sqrt(error / size);
}

/* Against the direct kernels in fp64. The error grows with the length of the sums. */
TEST(the_error_of_a_layer_is_below_1e_5) {
    static const struct op_case cases[] = {
        {"many channels", conv, {"1 256 3 8 8", "32 256 3 3 3"}, .number = {1, 1, 1}},
        {"many positions", conv, {"2 8 24 32 32", "8 8 3 3 3"}, .number = {1, 1, 1}},
    };
    omp_set_num_threads(1);
    for (const struct op_case *c = cases; c < cases + COUNT(cases); c++) {
        setenv("SUNDER_WINOGRAD", "off", 1);
        assert_int_equal(winograd_kernels(c), 0);
        struct outcome exact = case_run(c, &(struct setting){comm, .backend = "cpu", DTYPE_F64});
        setenv("SUNDER_WINOGRAD", "always", 1);
        struct outcome got = case_run(c, &(struct setting){comm, .backend = "cpu", DTYPE_F32});
        for (int t = 0; t < 3; t++) {
            const double error = relative_error(&got.tensor[t], &exact.tensor[t]);
            print_message("%s, tensor %d: %.1e\n", c->name, t, error);
            assert_true(error < 1e-5);
        }
        outcome_free(&got);
        outcome_free(&exact);
    }
    unsetenv("SUNDER_WINOGRAD");
}

TEST(small_layers_and_other_taps_stay_direct) {
    assert_int_equal(winograd_kernels(&(struct op_case){"large", conv, {"2 64 32 32", "64 64 3 3"}}), 3);
    assert_int_equal(winograd_kernels(&(struct op_case){"few positions", conv, {"1 64 4 4", "64 64 3 3"}}), 0);
    assert_int_equal(winograd_kernels(&(struct op_case){"few channels", conv, {"2 2 32 32", "2 2 3 3"}}), 0);
    assert_int_equal(winograd_kernels(&(struct op_case){"5x3", conv, {"2 64 32 32", "64 64 5 3"}}), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ragged_shapes_agree_with_the_reference),
        cmocka_unit_test(a_pooled_volume_of_few_channels_has_its_own_kernel),
        cmocka_unit_test(the_error_of_a_layer_is_below_1e_5),
        cmocka_unit_test(small_layers_and_other_taps_stay_direct),
    };
    sunder_error err;
    if (comm_create_world(&comm, &err) != SUNDER_OK)
        return 1;
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    comm_free(comm);
    return failures;
}
