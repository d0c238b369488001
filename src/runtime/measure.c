/* Measures a machine. For each figure there is a probe whose time mostly depends on it, and the figure is set so that
 * the cost model predicts the time that the probe took. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "backend/cpu/simd.h"
#include "base/clock.h"
#include "runtime/forecast.h"
#include "runtime/internal.h"

enum { MIN_RUNS = 5, MAX_RUNS = 501, SWEEPS = 4, BISECTIONS = 24 };

static const double search_range = 1e3; /* a figure is sought within this factor of its default */

sunder_status runtime_default_machine(int threads, struct machine *out, sunder_error *err) {
    const struct simd *simd;
    const sunder_status st = simd_choose(DTYPE_F32, &simd, err);
    if (st == SUNDER_OK)
        *out = machine_default(threads, (int)simd->products->lanes);
    return st;
}

/* ---- The probes. Their states hold zeros, which take as long as any number. ---- */

struct probing {
    struct graph *g;
    int64_t ranks, threads;
};

static struct value state_of(struct graph *g, struct shape shape, enum role first_role) {
    char name[16];
    snprintf(name, sizeof name, "%d", graph_size(g));
    return graph_state(g, name, &(struct tensor_type){shape, DTYPE_F32, {first_role}});
}

/* z = x + y and then, `depth` times over, z = z * y + y; all in one kernel. */
static void update(struct graph *g, int64_t entries, int depth) {
    const struct value x = state_of(g, SHAPE(entries), ROLE_NONE), y = state_of(g, SHAPE(entries), ROLE_NONE);
    const struct value result = state_of(g, SHAPE(entries), ROLE_NONE);
    struct value z = MAP(g, "x + y", x, y);
    for (int i = 0; i < depth; i++)
        z = MAP(g, "z * y + y", z, y);
    graph_assign(g, result, z);
}

static void probe_kernel(struct probing p) {
    for (int entries = 1; entries <= 64; entries++)
        update(p.g, entries, 0);
}

static void probe_term(struct probing p) {
    update(p.g, p.threads << 16, 12);
}

static void probe_memory(struct probing p) {
    update(p.g, min64(p.threads + 1, 16) << 22, 0);
}

static void probe_cache(struct probing p) {
    update(p.g, p.threads << 16, 0);
}

/* A convolution and a dense layer, forward and backward. */
static void probe_products(struct probing p) {
    const int64_t samples = 2 * p.threads;
    const struct value wrt[] = {
        state_of(p.g, SHAPE(samples, 64, 32, 32), ROLE_NONE), state_of(p.g, SHAPE(64, 64, 3, 3), ROLE_NONE),
        state_of(p.g, SHAPE(128 * samples, 512), ROLE_NONE), state_of(p.g, SHAPE(512, 512), ROLE_NONE)};
    const struct value image = graph_conv(p.g, wrt[0], wrt[1], &(struct conv){{1, 1}, {1, 1}, {1, 1}, 1});
    const struct value dense = graph_matmul(p.g, wrt[2], wrt[3], "nk,ok->no");
    const struct value a = graph_sum(p.g, MAP(p.g, "square(image)", image), AXES_FROM(0));
    const struct value b = graph_sum(p.g, MAP(p.g, "square(dense)", dense), AXES_FROM(0));
    const struct value left = graph_reshape(p.g, a, &SHAPE(1)), right = graph_reshape(p.g, b, &SHAPE(1));
    struct value gradients[COUNT(wrt)];
    graph_gradients(p.g, MAP(p.g, "left + right", left, right), COUNT(wrt), wrt, gradients);
    for (int i = 0; i < COUNT(wrt); i++)
        graph_assign(p.g, wrt[i], gradients[i]);
}

/* Small all-reduces, each of which waits for the one before. */
static void probe_latency(struct probing p) {
    const struct value x = state_of(p.g, SHAPE(p.ranks), ROLE_SAMPLE);
    struct value sum = graph_sum(p.g, x, AXIS(0));
    for (int i = 0; i < 32; i++)
        sum = graph_sum(p.g, MAP(p.g, "x + sum", x, sum), AXIS(0));
    graph_output(p.g, sum);
}

/* The all-reduce of a dense layer's gradient. */
static void probe_network(struct probing p) {
    const struct value x = state_of(p.g, SHAPE(p.ranks, 2048), ROLE_SAMPLE);
    const struct value result = state_of(p.g, SHAPE(2048, 2048), ROLE_NONE);
    graph_assign(p.g, result, graph_matmul(p.g, x, x, "no,nk->ok"));
}

static const struct probe {
    void (*build)(struct probing p);
    double seconds; /* to keep running it */
    enum figure figure;
    bool is_rate; /* so that more of it takes less time */
    bool needs_peers;
} probes[] = {
    {probe_kernel, 0.02, FIGURE_KERNEL_US},
    {probe_term, 0.1, FIGURE_TERM_NS},
    {probe_cache, 0.1, FIGURE_CACHE_GBS, true},
    {probe_memory, 0.2, FIGURE_MEMORY_GBS, true},
    {probe_products, 0.6, FIGURE_GFLOPS, true},
    {probe_latency, 0.05, FIGURE_LATENCY_US, false, true},
    {probe_network, 0.3, FIGURE_NETWORK_GBS, true, true},
};

/* ---- Timing and fitting ---- */

struct timing {
    struct program program;
    double seconds; /* 0 if the probe did not run */
};

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median run of the slowest rank. All ranks see the same times, so they stop together. */
static sunder_status time_runs(struct comm *comm, struct executable *e, double budget, double *out, sunder_error *err) {
    double seconds[MAX_RUNS], spent = 0;
    int runs = 0;
    sunder_status st = SUNDER_OK;
    for (; st == SUNDER_OK && runs < MAX_RUNS && (runs < MIN_RUNS || spent < budget); runs++) {
        const double began = seconds_now();
        st = executable_run(e, NULL, err);
        seconds[runs] = seconds_now() - began;
        if (st != SUNDER_ERR_COMM)
            st = comm_agree(comm, st, err);
        if (st == SUNDER_OK)
            st = comm_allreduce(comm, &seconds[runs], 1, DTYPE_F64, COMM_MAX, err);
        spent += seconds[runs];
    }
    qsort(seconds, (size_t)runs, sizeof *seconds, compare_doubles);
    *out = seconds[runs / 2];
    return st;
}

static sunder_status time_probe(struct comm *comm, const struct probe *probe, int threads, struct timing *out,
                                sunder_error *err) {
    const struct layout layout = layout_data_parallel(comm_size(comm));
    struct runtime *runtime = NULL;
    struct executable *e = NULL;
    struct graph *g = graph_create();
    if (g)
        probe->build((struct probing){g, comm_size(comm), threads});
    sunder_status st = comm_agree(comm, runtime_create(comm, "cpu", &runtime, err), err);
    if (st == SUNDER_OK)
        st = runtime_compile(runtime, g, &layout, &e, err);
    if (st == SUNDER_OK)
        st = time_runs(comm, e, probe->seconds, &out->seconds, err);
    if (st == SUNDER_OK)
        st = comm_agree(comm, runtime_rehearse(runtime, g, &layout, 0, true, &out->program, err), err);
    executable_free(e);
    runtime_free(runtime);
    graph_free(g);
    return st;
}

static sunder_status fit_figure(const struct probe *probe, const struct timing *timing, double usual,
                                struct machine *machine, sunder_error *err) {
    double low = usual / search_range, high = usual * search_range, *figure = &machine->figure[probe->figure];
    sunder_status st = SUNDER_OK;
    for (int i = 0; i < BISECTIONS && st == SUNDER_OK; i++) {
        struct cost cost = {0};
        *figure = sqrt(low * high);
        st = cost_of_program(&timing->program, machine, &cost, NULL, err);
        *((cost.seconds > timing->seconds) == probe->is_rate ? &low : &high) = *figure;
    }
    return st;
}

/* Each probe depends a little on the others' figures, so a few sweeps settle them all. */
static sunder_status fit(const struct timing *timings, struct machine *machine, sunder_error *err) {
    struct machine usual = {0};
    sunder_status st = runtime_default_machine(machine->threads, &usual, err);
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (int i = 0; i < COUNT(probes) && st == SUNDER_OK; i++)
            if (timings[i].seconds > 0)
                st = fit_figure(&probes[i], &timings[i], usual.figure[probes[i].figure], machine, err);
    return st;
}

sunder_status runtime_measure_machine(struct comm *comm, struct machine *machine, sunder_error *err) {
    struct timing timings[COUNT(probes)] = {0};
    sunder_status st = SUNDER_OK;
    for (int i = 0; i < COUNT(probes) && st == SUNDER_OK; i++)
        if (!probes[i].needs_peers || comm_size(comm) > 1)
            st = time_probe(comm, &probes[i], machine->threads, &timings[i], err);
    if (st == SUNDER_OK)
        st = comm_agree(comm, fit(timings, machine, err), err);
    for (int i = 0; i < COUNT(probes); i++)
        program_free(&timings[i].program);
    return st == SUNDER_OK ? comm_broadcast(comm, machine->figure, sizeof machine->figure, 0, err) : st;
}
