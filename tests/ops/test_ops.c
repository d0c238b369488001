/* Every case on one rank: its shape, each backend against the reference, and its gradient. */
#include <omp.h>
#include <stdio.h>

#include "base/memory.h"
#include "ops/harness.h"

static struct setting reference = {.backend = "ref", .dtype = DTYPE_F64};

static void check_shape(const struct op_case *c) {
    struct graph *g = graph_create();
    struct value in[CASE_MAX_INPUTS];
    const struct value y = case_build(g, c, &reference, in);
    sunder_error err = {0};
    graph_status(g, &err);
    if (c->error ? !strstr(err.message, c->error) : graph_failed(g))
        FAIL("%s: the error is \"%s\"", c->name, err.message);
    if (!c->error)
        assert_string_equal(shape_text(graph_shape(g, y)).s, c->out);
    graph_free(g);
}

static void compare(const struct op_case *c, const struct outcome *expected, struct setting setting, const char *simd,
                    int threads) {
    char how[128];
    snprintf(how, sizeof how, "%s %s %s on %d threads%s", setting.backend, simd, dtype_name(setting.dtype), threads,
             setting.reversed ? ", reversed" : "");
    omp_set_num_threads(threads);
    struct outcome got = case_run(c, &setting);
    expect_same(c, how, &got, expected, setting.dtype);
    outcome_free(&got);
}

static void choose_products(const char *kernels) {
    setenv("SUNDER_CONV", kernels, 1);
    setenv("SUNDER_MATMUL", kernels, 1);
    setenv("SUNDER_WINOGRAD", strcmp(kernels, "onednn") == 0 ? "off" : "", 1);
}

static void compare_cpu(const struct op_case *c, const struct outcome *expected, enum dtype dtype) {
    choose_products("direct");
    int next = 0;
    for (const char *set; (set = next_instruction_set(&next));) {
        compare(c, expected, (struct setting){reference.comm, .backend = "cpu", dtype}, set, 2);
        if (dtype == DTYPE_F32 || next == 2)
            compare(c, expected, (struct setting){reference.comm, .backend = "cpu", dtype, true}, set, 3);
    }
    choose_products("onednn");
    if (SUNDER_HAVE_DNNL && (dtype == DTYPE_F32 || dtype == DTYPE_BF16))
        compare(c, expected, (struct setting){reference.comm, .backend = "cpu", dtype}, "with oneDNN", 4);
    if (SUNDER_HAVE_DNNL && dtype == DTYPE_F32)
        compare(c, expected, (struct setting){reference.comm, .backend = "cpu", dtype, true}, "with oneDNN", 1);
    choose_products("");
}

static void check_backends(const struct op_case *c) {
    if (c->error)
        return;
    struct outcome expected = case_run(c, &reference);
    compare(c, &expected, (struct setting){reference.comm, .backend = "ref", DTYPE_F32, true}, "", 1);
    compare_cpu(c, &expected, DTYPE_F32);
    compare_cpu(c, &expected, DTYPE_F64);
    outcome_free(&expected);
}

/* The reference runs in the same dtype, so that it rounds the same tensors on the way. */
static void check_16_bits(const struct op_case *c) {
    for (enum dtype dtype = DTYPE_BF16; dtype <= DTYPE_F16 && !c->error; dtype++) {
        struct outcome expected = case_run(c, &(struct setting){reference.comm, .backend = "ref", dtype});
        compare_cpu(c, &expected, dtype);
        outcome_free(&expected);
    }
}

/* Which tensors those are is the compiler's choice, so the result is also held against the true one. Gradients are not,
 * since they magnify the rounding of the tensors that they read, without bound near a kink. */
static void check_16_bit_accuracy(const struct op_case *c) {
    for (enum dtype dtype = DTYPE_BF16; dtype <= DTYPE_F16 && !c->error; dtype++) {
        struct trial *trial[] = {
            trial_create(c, &(struct setting){reference.comm, .backend = "cpu", dtype}, false),
            trial_create(c, &(struct setting){reference.comm, .backend = "cpu", DTYPE_F64, .exact_in = dtype}, false)};
        struct outcome outcome[] = {trial_run(trial[0], NULL), trial_run(trial[1], NULL)};
        expect_same(c, dtype_name(dtype), &outcome[0], &outcome[1], dtype);
        for (int i = 0; i < COUNT(trial); i++) {
            outcome_free(&outcome[i]);
            trial_free(trial[i]);
        }
    }
}

static double objective_at(struct trial *trial, const struct numbers *inputs, double *entry, double value) {
    const double kept = *entry;
    *entry = value;
    struct outcome outcome = trial_run(trial, inputs);
    *entry = kept;
    outcome_free(&outcome);
    return outcome.objective;
}

/* Central differences at the largest entry of each gradient, and at entries spread over it. */
static void check_gradients(const struct op_case *c) {
    if (c->error)
        return;
    const double h = 0x1p-20;
    struct outcome analytic = case_run(c, &reference);
    struct trial *forward = trial_create(c, &reference, false);
    struct numbers inputs[CASE_MAX_INPUTS] = {0};
    for (int i = 0; i < case_inputs(c); i++)
        inputs[i] = case_input(c, i);
    bool any = false;
    for (int i = 0; i < case_inputs(c); i++) {
        const double *gradient = analytic.tensor[1 + i].at;
        int64_t top = 0;
        for (int64_t e = 0; e < inputs[i].count; e++)
            top = fabs(gradient[e]) > fabs(gradient[top]) ? e : top;
        any |= gradient[top] != 0;
        const int64_t probes = c->no_gradient ? 0 : min64(inputs[i].count, inputs[i].count < 1000 ? 24 : 4);
        for (int64_t probe = 0; probe < probes; probe++) {
            const int64_t e = (top + probe * 7919) % inputs[i].count;
            double *x = &inputs[i].at[e];
            const double slope =
                (objective_at(forward, inputs, x, *x + h) - objective_at(forward, inputs, x, *x - h)) / (2 * h);
            if (!(fabs(slope - gradient[e]) <= 1e-6 * fabs(gradient[top])))
                FAIL("%s: gradient %d at %ld is %.9g, and the slope %.9g", c->name, i, (long)e, gradient[e], slope);
        }
    }
    if (any == c->no_gradient)
        FAIL("%s has %s gradient", c->name, any ? "a" : "no");
    for (int i = 0; i < case_inputs(c); i++)
        mem_free(inputs[i].at);
    trial_free(forward);
    outcome_free(&analytic);
}

/* Comparing the cpu backend with ref would prove nothing if it had passed the work on to ref. */
static void check_kernels(const struct op_case *c) {
    static const enum dtype dtypes[] = {DTYPE_F32, DTYPE_F64, DTYPE_BF16, DTYPE_F16};
    for (int i = 0; i < COUNT(dtypes) && !c->error; i++) {
        struct trial *trial = trial_create(c, &(struct setting){reference.comm, .backend = "cpu", dtypes[i]}, true);
        char *listing = trial_listing(trial), *rest = listing;
        for (const char *line; (line = strsep(&rest, "\n"));)
            if (strstr(line, "ref:") && !strstr(line, "ref:iota") &&
                (SUNDER_HAVE_LAPACK || !strstr(line, "ref:inverse")))
                FAIL("%s: %s", c->name, line);
        mem_free(listing);
        trial_free(trial);
    }
}

TEST(shapes_are_inferred_or_refused) {
    for_each_case(check_shape);
}

TEST(backends_agree_with_the_reference) {
    for_each_case(check_backends);
}

TEST(bf16_and_fp16_agree_with_the_reference) {
    for_each_case(check_16_bits);
}

TEST(bf16_and_fp16_results_are_right_to_the_last_place) {
    for_each_case(check_16_bit_accuracy);
}

TEST(gradients_agree_with_finite_differences) {
    for_each_case(check_gradients);
}

TEST(the_cpu_backend_has_its_own_kernels) {
    for_each_case(check_kernels);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_are_inferred_or_refused),
        cmocka_unit_test(backends_agree_with_the_reference),
        cmocka_unit_test(bf16_and_fp16_agree_with_the_reference),
        cmocka_unit_test(bf16_and_fp16_results_are_right_to_the_last_place),
        cmocka_unit_test(gradients_agree_with_finite_differences),
        cmocka_unit_test(the_cpu_backend_has_its_own_kernels),
    };
    sunder_error err;
    if (comm_create_world(&reference.comm, &err) != SUNDER_OK)
        return 1;
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    comm_free(reference.comm);
    return failures;
}
