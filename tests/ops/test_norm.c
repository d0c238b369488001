/* A norm's one pass must not cancel where the mean dwarfs the deviations. */
#include "test.h"

#include "graph/ops.h"
#include "runtime/runtime.h"

enum { SIDE = 75 };

/* Every row and column has the values 2^14 - 1/4, 2^14 and 2^14 + 1/4 equally often, so its variance is 1/24. */
static void check(struct comm *comm, const char *backend, unsigned axes) {
    static float x[SIDE][SIDE];
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++)
            x[i][j] = 0x1p14F + (float)((i + j) % 3 - 1) / 4;
    struct graph *g = graph_create();
    const struct value fed = graph_feed(g, 0, &(struct tensor_type){SHAPE(SIDE, SIDE), DTYPE_F32});
    const int slot = graph_output(g, graph_normalize(g, fed, NO_VALUE, NO_VALUE, &(struct norm){axes}).y);

    struct runtime *runtime;
    struct executable *executable;
    sunder_error err;
    assert_ok(runtime_create(comm, backend, &runtime, &err), &err);
    assert_ok(runtime_compile(runtime, g, &(struct layout){0}, &executable, &err), &err);
    assert_ok(executable_run(executable, (const void *[]){x}, &err), &err);
    const float *y = executable_output(executable, slot);
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++)
            assert_near(y[i * SIDE + j], ((i + j) % 3 - 1) * sqrt(1.5), 1e-5);
    executable_free(executable);
    runtime_free(runtime);
    graph_free(g);
}

TEST(a_large_mean_leaves_the_variance) {
    struct comm *comm;
    sunder_error err;
    assert_ok(comm_create_world(&comm, &err), &err);
    for (int axis = 0; axis < 2; axis++) {
        check(comm, "ref", AXIS(axis));
        check(comm, "cpu", AXIS(axis));
    }
    comm_free(comm);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_large_mean_leaves_the_variance)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
