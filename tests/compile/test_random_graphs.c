/* Fusion, scheduling, in-place updates and the memory plan must not change a result. Seeded random graphs run whole on
 * the cpu backend and all ranks, against the same steps taken one at a time, each as a program of its own on ref. */
#include "ranks.h"

#include "base/memory.h"
#include "graph/ops.h"
#include "runtime/runtime.h"

enum { GRAPHS = 300, STATES = 3, VALUES = 40, RUNS = 2 };

static const char *const state_names[STATES] = {"a", "b", "c"};

struct step {
    int kind, left, right;
};

struct recipe {
    struct tensor_type type;  /* of every value: [samples, n, n] */
    struct step step[VALUES]; /* the first STATES values are the states */
    int assigned[STATES], output;
};

/* Each keeps values within [-1, 1], and none magnifies rounding errors by much. */
static struct value take_step(struct graph *g, int kind, struct value a, struct value b) {
    static const char *const formulas[] = {"(a + b) / 2", "a * b", "max(a, b)", "tanh(a - b)", "-a", "a", "0.5 * b"};
    const struct tensor_type type = *graph_type(g, a);
    const int64_t samples = type.shape.dim[0], n = type.shape.dim[1];
    switch (kind) {
    case 0:
    case 1:
    case 2:
        b = graph_mean(g, b, kind ? AXIS(kind) : ~AXIS(1));
        return MAP(g, "(a - b) / 2", a, b);
    case 3:
        return graph_expand(g, graph_reduce(g, a, COMBINE_MAX, AXIS(0)), &type);
    case 4:
        return graph_transpose(g, a, (int[]){0, 2, 1});
    case 5:
        return graph_reshape(g, graph_reshape(g, a, &SHAPE(samples, n * n)), &type.shape);
    case 6:
        return graph_concat(g, 2, (struct value[]){graph_slice(g, a, 2, 1, n), graph_slice(g, b, 2, 0, 1)}, 2);
    case 7:
        a = graph_matmul(g, a, b, "sik,skj->sij");
        b = graph_scalar(g, (double)n);
        return MAP(g, "a / b", a, b);
    case 8:
        return graph_expand(g, a, &(struct tensor_type){type.shape, type.dtype, {ROLE_SAMPLE}});
    default:
        return graph_map(g, formulas[kind % COUNT(formulas)], "a, b", 2, (struct value[]){a, b});
    }
}

static int draw(uint64_t seed, uint64_t *count, int below) {
    return (int)(random_bits(seed, 0, (*count)++) % (uint64_t)below);
}

static struct recipe draw_recipe(uint64_t seed) {
    uint64_t count = 0;
    const int n = 2 + draw(seed, &count, seed % 8 ? 6 : 40), kinds = 9 + 7 * (1 + draw(seed, &count, 6));
    struct recipe r = {{SHAPE(1 + draw(seed, &count, 5), n, n), DTYPE_F32}};
    for (int v = STATES; v < VALUES; v++) {
        const int recent = v - 1 - draw(seed, &count, STATES);
        r.step[v] = (struct step){draw(seed, &count, kinds), recent, draw(seed, &count, v)};
    }
    for (int s = 0; s < STATES; s++)
        r.assigned[s] = draw(seed, &count, seed % 3 ? VALUES : 2 * STATES);
    r.output = draw(seed, &count, VALUES);
    return r;
}

static struct executable *compile(struct runtime *runtime, struct graph *g, int ranks) {
    const struct layout layout = layout_data_parallel(ranks);
    struct executable *executable;
    sunder_error err;
    assert_ok(runtime_compile(runtime, g, &layout, &executable, &err), &err);
    graph_free(g);
    return executable;
}

static struct executable *compile_whole(struct runtime *runtime, const struct recipe *r, int ranks) {
    struct graph *g = graph_create();
    struct value v[VALUES];
    for (int i = 0; i < VALUES; i++)
        v[i] = i < STATES ? graph_state(g, state_names[i], &r->type)
                          : take_step(g, r->step[i].kind, v[r->step[i].left], v[r->step[i].right]);
    for (int s = 0; s < STATES; s++)
        graph_assign(g, v[s], v[r->assigned[s]]);
    graph_output(g, v[r->output]);
    return compile(runtime, g, ranks);
}

static void run_step_by_step(struct runtime *runtime, const struct recipe *r, float *values, int64_t entries) {
    for (int i = STATES; i < VALUES; i++) {
        struct graph *g = graph_create();
        graph_output(g, take_step(g, r->step[i].kind, graph_feed(g, 0, &r->type), graph_feed(g, 1, &r->type)));
        struct executable *executable = compile(runtime, g, 1);
        const void *feeds[] = {values + r->step[i].left * entries, values + r->step[i].right * entries};
        sunder_error err;
        assert_ok(executable_run(executable, feeds, &err), &err);
        memcpy(values + i * entries, executable_output(executable, 0), (size_t)entries * sizeof(float));
        executable_free(executable);
    }
}

static void expect_close(uint64_t seed, const float *got, const float *expected, int64_t entries) {
    for (int64_t i = 0; i < entries; i++)
        if (!(fabsf(got[i] - expected[i]) <= 1e-5F))
            FAIL("graph %d: entry %ld is %g, not %g", (int)seed, (long)i, got[i], expected[i]);
}

static void check_graph(struct comm *world, struct comm *alone, uint64_t seed) {
    const struct recipe r = draw_recipe(seed);
    const int64_t entries = shape_entries(&r.type.shape);
    const struct range all = {0, entries};
    struct runtime *fused, *plain;
    sunder_error err;
    assert_ok(runtime_create(world, "cpu", &fused, &err), &err);
    assert_ok(runtime_create(alone, "ref", &plain, &err), &err);
    struct executable *executable = compile_whole(fused, &r, comm_size(world));
    float *values = NEW(float, (VALUES + STATES) * entries), *states = values + VALUES * entries;
    random_fill(RANDOM_UNIFORM, seed, 1, 0, STATES * entries, states);
    for (int s = 0; s < STATES; s++)
        runtime_state_write(fused, state_names[s], all, states + s * entries);
    for (int run = 0; run < RUNS; run++) {
        memcpy(values, states, (size_t)(STATES * entries) * sizeof(float));
        run_step_by_step(plain, &r, values, entries);
        assert_ok(executable_run(executable, NULL, &err), &err);
        expect_close(seed, executable_output(executable, 0), values + r.output * entries, entries);
        for (int s = 0; s < STATES; s++) {
            assert_ok(runtime_state_read(fused, state_names[s], all, states + s * entries, &err), &err);
            expect_close(seed, states + s * entries, values + r.assigned[s] * entries, entries);
        }
    }
    mem_free(values);
    executable_free(executable);
    runtime_free(fused);
    runtime_free(plain);
}

static void whole_graphs_match_their_steps(void **state) {
    struct comm *world = *state, *alone;
    sunder_error err;
    assert_ok(comm_split(world, comm_rank(world), &alone, &err), &err);
    for (uint64_t seed = 0; seed < GRAPHS; seed++)
        check_graph(world, alone, seed);
    comm_free(alone);
}

int main(void) {
    RUN_ON_RANKS(whole_graphs_match_their_steps);
}
