/* The layout never changes the result. Seeded random experiments, and the hard cases by name, train on groups of 1 to 6
 * ranks, and each step's objective and the final weights must match those of one rank. */
#include <sunder/mpi.h>

#include "base/dtype.h"
#include "base/memory.h"
#include "format/file.h"
#include "property/draw.h"
#include "train/outcome.h"

enum { WORLD = 6, DRAWS_PER_GROUP = 50 };

/* The sizes of the groups that work side by side, round after round. */
static const int rounds[][3] = {{6}, {5, 1}, {4, 2}, {3, 3}, {2, 2, 2}};

struct group {
    sunder_context *context, *alone;
    int size, runs;
};

static const char *train(struct group *group, sunder_context *context, const struct draw *draw, const char *flags) {
    const char *folder = scratch_format("run%d", group->runs++);
    const struct outcome outcome = run_on(
        context, draw->text, scratch_format("--out=%s --precision=%s %s", folder, draw->fp64 ? "fp64" : "fp32", flags));
    if (outcome.status != SUNDER_OK)
        FAIL("%s\n%s: %s", draw->text, flags, outcome.err.message);
    return folder;
}

/* The largest difference between two runs' weights, relative to the largest weight. */
static double weights_error(const char *got, const char *expected, enum dtype dtype) {
    char *bytes[2];
    size_t size[2];
    uint64_t header;
    sunder_error err;
    for (int i = 0; i < 2; i++)
        assert_ok(
            file_read(scratch_format("%s/weights.safetensors", i ? expected : got), 1 << 24, &bytes[i], &size[i], &err),
            &err);
    memcpy(&header, bytes[0], sizeof header);
    header += sizeof header;
    assert_true(size[0] == size[1] && size[0] > header);
    assert_memory_equal(bytes[0], bytes[1], header);
    double largest = 0, error = 0;
    for (int64_t i = 0; i < (int64_t)(size[0] - header) / dtype_size(dtype); i++) {
        const double a = dtype_load(dtype, bytes[0] + header, i), b = dtype_load(dtype, bytes[1] + header, i);
        largest = fmax(largest, fabs(b));
        error = isfinite(a - b) ? fmax(error, fabs(a - b)) : INFINITY;
    }
    mem_free(bytes[0]);
    mem_free(bytes[1]);
    return error / largest;
}

static void check(struct group *group, const struct draw *draw) {
    const char *got = train(group, group->context, draw, draw->flags);
    if (sunder_context_rank(group->context) != 0)
        return;
    const char *expected = train(group, group->alone, draw, "--parallel=data");
    const json_t *got_steps = scratch_events(got, NULL), *steps = scratch_events(expected, NULL);
    assert_true(json_array_size(steps) > 1 && json_array_size(got_steps) == json_array_size(steps));
    double error = weights_error(got, expected, draw->fp64 ? DTYPE_F64 : DTYPE_F32);
    for (size_t i = 0; i < json_array_size(steps); i++)
        error = fmax(error, fabs(event_number(got_steps, i, "objective") / event_number(steps, i, "objective") - 1));
    if (!(error <= (draw->fp64 ? 1e-10 : 1e-4)))
        FAIL("%s\non %d ranks with %s: off by %g", draw->text, group->size, draw->flags, error);
}

#define VOLUME(depth, layers)                                                                                          \
    "trainer { mini_batch_size: 2 } optimizer { sgd { learn_rate: 0.05 } }"                                            \
    "data_reader { reader { name: 'synthetic' role: 'train' shuffle: true num_samples: 5 num_labels: 2"                \
    "  synth_dimensions: '2 " #depth " 4 3' } }"                                                                       \
    "model { num_epochs: 1 objective_function { layer_term { layer: 'loss' scale_factor: 0.01 } }"                     \
    "  layer { name: 'x' input { data_field: 'samples' } }"                                                            \
    "  layer { name: 'a' parents: 'x' convolution { num_dims: 3 out_channels: 2 kernel_size: 1 } }"                    \
    "  layer { name: 'b' parents: 'a' " layers " } layer { name: 'loss' parents: 'b' l2_norm2 {} } }"

#define CONVOLUTION(kernel, stride, padding)                                                                           \
    "convolution { num_dims: 3 out_channels: 3 kernel_size: " #kernel " stride: " #stride " padding: " #padding " }"

static const struct {
    int ranks;
    const char *text;
} named_cases[] = {
    {3, VOLUME(13, CONVOLUTION(3, 2, 1))}, {3, VOLUME(13, CONVOLUTION(4, 2, 1))},
    {3, VOLUME(13, CONVOLUTION(7, 2, 3))}, {5, VOLUME(6, CONVOLUTION(7, 1, 3))}, /* shards thinner than their halos */
    {6, VOLUME(4, CONVOLUTION(3, 1, 1))},                                        /* more ranks than planes */
};

static void work_in_group(MPI_Comm comm, uint64_t first_seed, sunder_context *alone, int *runs) {
    struct group group = {.alone = alone, .runs = *runs};
    sunder_error err;
    MPI_Comm_size(comm, &group.size);
    assert_ok(sunder_context_create_mpi(comm, &group.context, &err), &err);
    for (int i = 0; i < COUNT(named_cases); i++)
        for (int fp64 = 0; fp64 < 2 && named_cases[i].ranks == group.size; fp64++)
            check(&group, &(struct draw){named_cases[i].text, scratch_format("--parallel=depth=%d", group.size), fp64});
    for (uint64_t seed = first_seed; seed < first_seed + DRAWS_PER_GROUP; seed++) {
        const struct draw draw = draw_experiment(seed, group.size);
        check(&group, &draw);
    }
    sunder_context_free(group.context);
    *runs = group.runs;
}

TEST(every_layout_matches_one_rank) {
    int rank, size, runs = 0;
    sunder_context *alone;
    sunder_error err;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    assert_int_equal(size, WORLD);
    assert_ok(sunder_context_create_mpi(MPI_COMM_SELF, &alone, &err), &err);
    for (int round = 0; round < COUNT(rounds); round++) {
        int group = 0;
        for (int before = rounds[round][0]; before <= rank && group + 1 < COUNT(rounds[0]); before += rounds[round][group])
            group++;
        MPI_Comm comm;
        MPI_Comm_split(MPI_COMM_WORLD, group, rank, &comm);
        work_in_group(comm, (uint64_t)(round * WORLD + group) * 1000, alone, &runs);
        MPI_Comm_free(&comm);
    }
    sunder_context_free(alone);
}

int main(void) {
    const struct CMUnitTest tests[] = {IN_SCRATCH(every_layout_matches_one_rank)};
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    if (cmocka_run_group_tests(tests, NULL, NULL))
        MPI_Abort(MPI_COMM_WORLD, 1);
    return MPI_Finalize();
}
