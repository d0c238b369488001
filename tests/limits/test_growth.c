/* Work and stack as a network grows. The `fuzz` preset reports every comparison that Sunder makes to a hook,
 * which counts work exactly, whatever the machine and its load.
 *
 * A cost a + b n + c n^2 is fitted to three small sizes. At 20,000 parts the last term must be the smaller. */
#include "limits/networks.h"
#include "train/scratch.h"
#include "train/trainer.h"

enum { SMALLEST = 64, LARGEST = 20000 };

static _Thread_local struct usage {
    double comparisons;
    uintptr_t lowest_frame;
} usage;

static void note_comparison(void) {
    const uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    usage.comparisons++;
    usage.lowest_frame = frame < usage.lowest_frame ? frame : usage.lowest_frame;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers' own names
#define HOOK(name, type)                                                                                               \
    void __sanitizer_cov_trace_##name(type a, type b);                                                                 \
    void __sanitizer_cov_trace_##name(type a, type b) {                                                                \
        (void)a, (void)b, note_comparison();                                                                           \
    }

HOOK(cmp4, uint32_t)
HOOK(cmp8, uint64_t)
HOOK(const_cmp4, uint32_t)
HOOK(const_cmp8, uint64_t)
// NOLINTEND(bugprone-reserved-identifier)

static int discard(void *user, sunder_stream stream, const char *text) {
    (void)user, (void)stream, (void)text;
    return 0;
}

/* Plans for so many ranks, or with NULL trains. */
static struct usage measure(enum large kind, int parts, const char *ranks) {
    const struct console console = {true, discard};
    struct comm *comm = NULL;
    struct trainer *t = NULL;
    struct options options;
    sunder_error err;
    large_write("large", kind, parts);
    assert_ok(comm_create_world(&comm, &err), &err);
    assert_ok(options_init(&options, comm, &err), &err);
    assert_ok(options_add_source(&options, (struct source){.path = "large"}, &err), &err);
    assert_ok(options_set(&options, "omp_num_threads", "1", &err), &err);
    assert_ok(
        options_set(&options, ranks ? "ranks" : "out", ranks ? ranks : scratch_format("%d-%d", kind, parts), &err),
        &err);
    usage = (struct usage){.lowest_frame = UINTPTR_MAX};
    assert_ok(ranks ? trainer_plan(comm, &options, &console, &err) : trainer_create(comm, &options, &console, &t, &err),
              &err);
    if (t)
        assert_ok(trainer_run(t, &err), &err);
    trainer_free(t);
    options_free(&options);
    comm_free(comm);
    return usage;
}

/* From the costs at 1, 2 and 4 times a size. */
static bool is_proportionate(enum large kind, int size, const char *ranks) {
    struct usage u[3];
    for (int i = 0; i < COUNT(u); i++)
        u[i] = measure(kind, size << i, ranks);
    const double quadratic = (u[2].comparisons - 3 * u[1].comparisons + 2 * u[0].comparisons) / 6;
    const double linear = u[1].comparisons - u[0].comparisons - 3 * quadratic;
    const double excess = quadratic / linear * LARGEST / size;
    const intptr_t deeper = (intptr_t)(u[1].lowest_frame - u[2].lowest_frame);
    print_message("network %d from %d parts: quadratic over linear %.2f; %td bytes more stack\n", kind, size, excess,
                  deeper);
    return linear > 0 && excess < 1 && deeper < 1024;
}

/* Sorting, or a threshold that lies among the sizes, can pass for a square; but not among larger sizes too. */
static void assert_proportionate(const char *ranks) {
    for (enum large kind = 0; kind < LARGE_COUNT; kind++)
        assert_true(is_proportionate(kind, SMALLEST, ranks) || is_proportionate(kind, 5 * SMALLEST, ranks));
}

TEST(training_grows_in_proportion) {
    assert_proportionate(NULL);
}

TEST(planning_grows_in_proportion) {
    assert_proportionate("4");
}

int main(void) {
    const struct CMUnitTest tests[] = {IN_SCRATCH(training_grows_in_proportion),
                                       IN_SCRATCH(planning_grows_in_proportion)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
