/* What matrices send and allocate, and what happens when one rank runs out of memory. The linker routes those calls
 * through this file. */
#include "ranks.h"

#include "base/memory.h"
#include "matrix/move.h"

static int64_t sent, largest_message, allocated;
static int allocations_to_go; /* the one that brings this to 0 fails */
static sunder_error failure;

static bool may_allocate(size_t bytes) {
    allocated += (int64_t)bytes;
    return allocations_to_go == 0 || --allocations_to_go > 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
__typeof__(mem_alloc) __real_mem_alloc, __wrap_mem_alloc;
__typeof__(mem_alloc_aligned) __real_mem_alloc_aligned, __wrap_mem_alloc_aligned;
__typeof__(comm_start_send) __real_comm_start_send, __wrap_comm_start_send;

void *__wrap_mem_alloc(size_t count, size_t size) {
    return may_allocate(count * size) ? __real_mem_alloc(count, size) : NULL;
}

void *__wrap_mem_alloc_aligned(size_t bytes) {
    return may_allocate(bytes) ? __real_mem_alloc_aligned(bytes) : NULL;
}

sunder_status __wrap_comm_start_send(struct comm *comm, const void *data, int64_t bytes, int peer,
                                     struct comm_request *request, sunder_error *err) {
    sent += bytes;
    largest_message = max64(largest_message, bytes);
    return __real_comm_start_send(comm, data, bytes, peer, request, err);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static struct matrix make(const struct grid *grid, sunder_format format, int64_t rows, int64_t cols) {
    struct matrix m;
    assert_ok(matrix_create(grid, (sunder_matrix_type){format}, rows, cols, &m, &failure), &failure);
    return m;
}

static bool has(struct steps s, int64_t index) {
    for (int64_t k = 0; k < s.count; k++)
        if (s.first + k * s.step == index)
            return true;
    return false;
}

static bool holds(const struct matrix *m, int rank, int64_t i, int64_t j) {
    const struct patch share = matrix_share(m, rank);
    return has(share.axis[ROWS], i) && has(share.axis[COLS], j);
}

/* Larger and more varied steps than six ranks give. */
static void check_intersections(void) {
    enum { STEPS = 12, FIRSTS = 5, COUNTS = 3, CASES = STEPS * FIRSTS * COUNTS };
    struct steps cases[CASES];
    for (int k = 0; k < CASES; k++)
        cases[k] = (struct steps){k / STEPS % FIRSTS * 7, 1 + k % STEPS, k / STEPS / FIRSTS * 13};
    for (int k = 0; k < CASES * CASES; k++) {
        const struct steps a = cases[k / CASES], b = cases[k % CASES];
        const struct steps both = patch_intersect((struct patch){{a, a}}, (struct patch){{b, b}}).axis[ROWS];
        int64_t found = 0;
        for (int64_t i = a.first; i < a.first + a.count * a.step; i += a.step)
            if (has(b, i))
                assert_int_equal(both.first + found++ * both.step, i);
        assert_int_equal(both.count, found);
    }
}

static void check_that_only_missing_entries_travel(const struct grid *grid) {
    enum { M = 7, N = 8 };
    for (int k = 0; k < 64; k++) {
        struct matrix from = make(grid, k / 8, M, N), to = make(grid, k % 8, M, N);
        int64_t missing = 0;
        for (int rank = 0; rank < comm_size(grid->comm); rank++)
            for (int at = 0; at < M * N; at++)
                missing += holds(&to, rank, at / N, at % N) && !holds(&from, rank, at / N, at % N);
        sent = 0;
        assert_ok(matrix_copy(&from, &to, &failure), &failure);
        int32_t total = (int32_t)sent;
        assert_ok(comm_allreduce(grid->comm, &total, 1, DTYPE_I32, COMM_SUM, &failure), &failure);
        assert_int_equal(total, missing * sizeof(float));
        matrix_free(&from);
        matrix_free(&to);
    }
}

static int64_t product_memory(const struct grid *grid, int64_t rows, int64_t cols, int64_t depth) {
    struct matrix a = make(grid, SUNDER_CIRC_CIRC, rows, depth), b = make(grid, SUNDER_STAR_VC, depth, cols);
    struct matrix c = make(grid, SUNDER_CIRC_CIRC, rows, cols);
    allocated = 0;
    assert_ok(matrix_multiply(SUNDER_NORMAL, SUNDER_NORMAL, &a, &b, &c, BLEND_COPY, &failure), &failure);
    matrix_free(&a);
    matrix_free(&b);
    matrix_free(&c);
    return allocated;
}

static void check_that_memory_and_messages_are_bounded(const struct grid *grid) {
    const int64_t rows = 2048 * grid->height, cols = 2048 * grid->width;
    assert_int_equal(product_memory(grid, 3 * rows, 4, 100), product_memory(grid, rows, 4, 100));
    assert_int_equal(product_memory(grid, 4, 3 * cols, 5), product_memory(grid, 4, cols, 5));
    assert_int_equal(product_memory(grid, 4, 5, 20 * 512), product_memory(grid, 4, 5, 512));
    assert_true(largest_message <= MOVE_PART_BYTES);
}

/* Fails each allocation of the last rank in turn. */
static void check_running_out_of_memory(const struct grid *grid, bool resize) {
    struct matrix a = make(grid, SUNDER_VC_STAR, 6, 6), c = make(grid, SUNDER_MC_MR, 6, 6);
    assert_ok(matrix_set(&c, 5, 5, 7, &failure), &failure);
    int failures = 0;
    for (;; failures++) {
        allocations_to_go = comm_rank(grid->comm) == comm_size(grid->comm) - 1 ? failures + 1 : 0;
        const sunder_status st = resize
                                     ? matrix_resize(&c, 2, 2, &failure)
                                     : matrix_multiply(SUNDER_NORMAL, SUNDER_NORMAL, &a, &a, &c, BLEND_COPY, &failure);
        allocations_to_go = 0;
        if (st == SUNDER_OK)
            break;
        assert_refused(st, &failure, SUNDER_ERR_MEMORY, "out of memory");
        double kept = 0;
        assert_ok(matrix_get(&c, 5, 5, &kept, &failure), &failure);
        assert_true(kept == 7);
    }
    assert_true(failures >= 2);
    matrix_free(&a);
    matrix_free(&c);
}

TEST(costs) {
    struct grid grid;
    assert_ok(grid_init(*state, 0, &grid, &failure), &failure);
    if (comm_rank(grid.comm) == 0)
        check_intersections();
    check_that_only_missing_entries_travel(&grid);
    check_that_memory_and_messages_are_bounded(&grid);
    check_running_out_of_memory(&grid, true);
    check_running_out_of_memory(&grid, false);
}

int main(void) {
    RUN_ON_RANKS(costs);
}
