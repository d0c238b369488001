/* Indices beyond 2^31. The tensor is 8 GiB of addresses, of which only a few pages are ever given memory. */
#include "test.h"

#include <sys/mman.h>

#include "graph/ops.h"
#include "runtime/runtime.h"

enum { ROWS = (1 << 13) + 3, COLUMNS = 1 << 18 };

TEST(a_tensor_of_more_than_2_to_the_31_entries) {
    const int64_t entries = (int64_t)ROWS * COLUMNS;
    const size_t bytes = (size_t)entries * sizeof(float);
    float *data = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(data != MAP_FAILED && entries > INT32_MAX);
    madvise(data, bytes, MADV_HUGEPAGE);
    assert_int_equal(mprotect(data + entries - 2 * COLUMNS, 2 * COLUMNS * sizeof(float), PROT_READ | PROT_WRITE), 0);
    data[entries - 1 - COLUMNS] = 3;
    data[entries - 1] = 5;

    struct graph *g = graph_create();
    const struct value x = graph_feed(g, 0, &(struct tensor_type){SHAPE(ROWS, COLUMNS), DTYPE_F32});
    const struct value edge = graph_slice(g, x, 1, COLUMNS - 2, COLUMNS);
    const int sums = graph_output(g, graph_sum(g, x, AXIS(1)));
    const int gram = graph_output(g, graph_matmul(g, edge, edge, "ni,nj->ij"));
    const int corner = graph_output(g, graph_slice(g, graph_reshape(g, x, &SHAPE(entries)), 0, entries - 1, entries));

    struct comm *comm;
    struct runtime *runtime;
    struct executable *executable;
    sunder_error err;
    assert_ok(comm_create_world(&comm, &err), &err);
    assert_ok(runtime_create(comm, "cpu", &runtime, &err), &err);
    assert_ok(runtime_compile(runtime, g, &(struct layout){0}, &executable, &err), &err);
    assert_ok(executable_run(executable, (const void *[]){data}, &err), &err);
    const float *row_sums = executable_output(executable, sums);
    for (int row = 0; row < ROWS; row++)
        assert_near(row_sums[row], row == ROWS - 1 ? 5 : row == ROWS - 2 ? 3 : 0, 0);
    assert_near(((const float *)executable_output(executable, gram))[3], 3 * 3 + 5 * 5, 0);
    assert_near(*(const float *)executable_output(executable, corner), 5, 0);
    executable_free(executable);
    runtime_free(runtime);
    comm_free(comm);
    graph_free(g);
    munmap(data, bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_tensor_of_more_than_2_to_the_31_entries)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
