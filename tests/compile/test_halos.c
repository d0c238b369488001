/* Split in space, a network moves only halos, copies nothing to make room for them, and computes while they travel. */
#include "ranks.h"

#include "base/memory.h"
#include "graph/ops.h"
#include "runtime/runtime.h"

enum { LAYERS = 3, SIDE = 24, CHANNELS = 2, DEPTH = 23 };

/* Outputs the gradient of each kernel. Its feed is drawn in the graph, so that any rank has any box of it. */
static struct executable *compile(struct runtime *runtime, int ranks, int64_t samples, int64_t stride, bool pools) {
    struct graph *g = graph_create();
    const struct tensor_type volume = {
        SHAPE(samples, CHANNELS, DEPTH, SIDE, SIDE), DTYPE_F32, {ROLE_SAMPLE, 0, ROLE_DEPTH}};
    const struct conv conv = {{stride, 1, 1}, {1, 1, 1}, {1, 1, 1}, 1};
    struct value x = graph_random(g, &volume, RANDOM_NORMAL, 1, graph_scalar(g, 0)), w[LAYERS], dw[LAYERS];
    for (int i = 0; i < LAYERS; i++) {
        const struct tensor_type kernel = {SHAPE(CHANNELS, CHANNELS, 2 + stride, 3, 3), DTYPE_F32};
        w[i] = graph_random(g, &kernel, RANDOM_NORMAL, 2, graph_scalar(g, i));
        x = graph_conv(g, MAP(g, "tanh(x / 8)", x), w[i], &conv);
        if (pools && i == 0)
            x = graph_pool(g, x, &(struct pooling){POOL_MAX, {2, 1, 1}, {2, 1, 1}});
    }
    graph_gradients(g, graph_mean(g, MAP(g, "square(x)", x), AXES_FROM(0)), LAYERS, w, dw);
    for (int i = 0; i < LAYERS; i++)
        graph_output(g, dw[i]);
    struct executable *executable;
    sunder_error err;
    assert_ok(runtime_compile(runtime, g, &(struct layout){{[ROLE_DEPTH] = ranks}}, &executable, &err), &err);
    assert_ok(executable_run(executable, NULL, &err), &err);
    graph_free(g);
    return executable;
}

static void check_listing(const struct executable *executable) {
    char *listing = executable_listing(executable), *rest = listing;
    int travelling = 0, overlapped = 0;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (strstr(line, "start send")) {
            assert_non_null(strstr(line, " 4608 bytes")); /* one plane */
            travelling = 1;
        }
        overlapped += travelling && strstr(line, ":conv");
        travelling &= !strstr(line, "wait");
        if (strstr(line, "x24x24 1 in: -> store"))
            FAIL("a copy: %s", line);
    }
    assert_int_equal(overlapped, 2 * LAYERS - 1);
    mem_free(listing);
}

static void halos_are_free(void **state) {
    struct comm *world = *state, *alone;
    struct runtime *split, *whole;
    sunder_error err;
    assert_ok(comm_split(world, comm_rank(world), &alone, &err), &err);
    assert_ok(runtime_create(world, "cpu", &split, &err), &err);
    assert_ok(runtime_create(alone, "cpu", &whole, &err), &err);
    for (int variant = 0; variant < 6; variant++) {
        const int64_t samples = 1 + variant % 2, stride = 1 + variant / 2 % 2;
        const bool pools = variant >= 4;
        struct executable *got = compile(split, comm_size(world), samples, stride, pools);
        struct executable *expected = compile(whole, 1, samples, stride, pools);
        for (int i = 0; i < LAYERS; i++) {
            const float *a = executable_output(got, i), *b = executable_output(expected, i);
            double largest = 0, error = 0;
            for (int e = 0; e < CHANNELS * CHANNELS * (2 + stride) * 9; e++) {
                largest = fmax(largest, fabsf(b[e]));
                error = isnan(a[e]) ? INFINITY : fmax(error, fabsf(a[e] - b[e]));
            }
            assert_true(largest > 0 && error <= 1e-5 * largest);
        }
        if (variant == 0)
            check_listing(got);
        executable_free(got);
        executable_free(expected);
    }
    runtime_free(split);
    runtime_free(whole);
    comm_free(alone);
}

int main(void) {
    RUN_ON_RANKS(halos_are_free);
}
