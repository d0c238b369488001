/* The best that the processor does with our own inner loops, for a profile to be read against. */
#include <math.h>
#include <omp.h>
#include <string.h>

#include "backend/cpu/cpu.h"
#include "base/clock.h"
#include "base/memory.h"

enum {
    DEPTH = 64,         /* a panel of this depth stays in L1 */
    PRODUCTS = 1 << 15, /* in a trial */
    ARRAY = 1 << 22,    /* floats; each thread has three */
    ARRAY_THREADS = 16, /* more of them share that much memory */
    TRIALS = 10
};

struct trial {
    const struct simd *simd;
    float *memory;
    int64_t entries; /* of a thread's array */
};

static float *arrays_of(const struct trial *t, int thread) {
    return t->memory + 3 * t->entries * thread;
}

static void clear(const void *context, int thread) {
    const struct trial *t = context;
    memset(arrays_of(t, thread), 0, 3 * (size_t)t->entries * sizeof(float));
}

static void multiply(const void *context, int thread) {
    const struct trial *t = context;
    const int64_t panel = t->simd->products->panel;
    float *a = arrays_of(t, thread), *b = a + PRODUCT_ROWS * DEPTH, *c = b + DEPTH * panel;
    struct product product = {.a_step = PRODUCT_ROWS, .depth = DEPTH, .runs = 1, .b = b, .b_depth = DEPTH};
    product.rows = PRODUCT_ROWS;
    product.cols = panel;
    for (int r = 0; r < PRODUCT_ROWS; r++) {
        product.a[r] = a + r;
        product.c[r] = c + r * panel;
    }
    for (int i = 0; i < PRODUCTS; i++)
        t->simd->products->multiply(&product);
}

static void add(const void *context, int thread) {
    const struct trial *t = context;
    float *a = arrays_of(t, thread), *b = a + t->entries, *c = b + t->entries;
    t->simd->tiles->scalar(SCALAR_add)(t->entries, c, a, b, b);
}

static double best_seconds(int threads, void (*work)(const void *context, int part), const struct trial *t) {
    double best = INFINITY;
    for (int i = 0; i < TRIALS; i++) {
        const double began = seconds_now();
        cpu_parallel(threads, work, t);
        best = fmin(best, seconds_now() - began);
    }
    return best;
}

sunder_status cpu_measure_peaks(double *gflops, double *gbs, sunder_error *err) {
    const int threads = omp_get_max_threads();
    struct trial t = {.entries = round_up(ARRAY * min64(threads, ARRAY_THREADS) / threads, MEM_ALIGNMENT)};
    const size_t bytes = 3 * (size_t)t.entries * (size_t)threads * sizeof(float);
    if (simd_choose(DTYPE_F32, &t.simd, err) != SUNDER_OK)
        return err->status;
    t.memory = mem_alloc_aligned(bytes);
    if (!t.memory)
        return error_memory(err);
    cpu_parallel(threads, clear, &t);
    const double flops = 2.0 * PRODUCTS * PRODUCT_ROWS * DEPTH * (double)t.simd->products->panel * threads;
    *gflops = 1e-9 * flops / best_seconds(threads, multiply, &t);
    *gbs = 1e-9 * (double)bytes / best_seconds(threads, add, &t);
    mem_free(t.memory);
    return SUNDER_OK;
}
