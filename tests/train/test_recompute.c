/* Recomputation under --memory_limit, against the same run without it. */
#include <sunder/mpi.h>

#include "base/memory.h"
#include "format/file.h"
#include "train/outcome.h"

static sunder_context *alone, *together;

/* Residual blocks on 4 samples of 8 x 64 x 64, which is half a MiB an activation. */
static const char *network(int blocks, const char *callbacks) {
    const char *layers = "";
    for (int i = 1; i <= blocks; i++)
        layers = scratch_format(
            "%s layer { name: 'c%d' parents: 's%d' convolution { num_dims: 2 out_channels: 8 kernel_size: 3 padding: 1 "
            "} }"
            " layer { name: 'n%d' parents: 'c%d' %s {} } layer { name: 'r%d' parents: 'n%d' relu {} }"
            " layer { name: 'd%d' parents: 'r%d' dropout { keep_prob: 0.8 } }"
            " layer { name: 's%d' parents: ['s%d', 'd%d'] sum {} }",
            layers, i, i - 1, i, i, i % 2 ? "batch_normalization" : "layer_norm", i, i, i, i, i, i - 1, i);
    return scratch_format(
        "trainer { mini_batch_size: 4 } optimizer { sgd { learn_rate: 1e-3 momentum: 0.5 } }"
        "data_reader { reader { name: 'synthetic' role: 'train' num_samples: 8 synth_dimensions: '8 64 64' } }"
        "model { num_epochs: 1 objective_function { layer_term { layer: 'loss' scale_factor: 1e-5 } } %s"
        " layer { name: 's0' input { data_field: 'samples' } } %s layer { name: 'loss' parents: 's%d' l2_norm2 {} } }",
        callbacks, layers, blocks);
}

static void assert_same_file(const char *a, const char *b) {
    char *bytes[2];
    size_t size[2];
    sunder_error err;
    for (int i = 0; i < 2; i++)
        assert_ok(file_read(i ? b : a, 1 << 24, &bytes[i], &size[i], &err), &err);
    const bool same = size[0] == size[1] && memcmp(bytes[0], bytes[1], size[0]) == 0;
    mem_free(bytes[0]);
    mem_free(bytes[1]);
    if (!same)
        FAIL("%s differs from %s", a, b);
}

/* Trains within the least memory that a refusal names. */
static void check(sunder_context *context, const char *name, const char *text, const char *flags) {
    struct outcome outcome = run_on(context, text, scratch_format("%s --out=refused --memory_limit=1", flags));
    assert_contains(outcome.err.message, "MiB even with activations recomputed");
    const int least = (int)number_after(outcome.err.message, "the largest needs ");
    const struct outcome tight =
        run_on(context, text, scratch_format("%s --out=%s --memory_limit=%d", flags, name, least));
    assert_ok(tight.status, &tight.err);
    outcome = run_on(context, text, scratch_format("%s --out=%s-plain --memory_limit=100", flags, name));
    assert_ok(outcome.status, &outcome.err);
    if (sunder_context_rank(context) != 0)
        return;
    assert_contains(tight.progress, "activations recomputed");
    assert_null(strstr(outcome.progress, "recomputed"));
    assert_same_file(scratch_format("%s/weights.safetensors", name),
                     scratch_format("%s-plain/weights.safetensors", name));
}

TEST(no_bit_changes_on_one_rank) {
    const char *text = network(6, "");
    if (sunder_context_rank(together) == 0) {
        check(alone, "fp32", text, "");
        check(alone, "bf16", text, "--precision=bf16");
        check(alone, "parts", text, "--micro_batch_size=3");
    } else {
        check(alone, "kfac", text, "--kfac");
        check(alone, "taps", network(6, "callback { dump_error_signals { basename: 'd/' layers: 'r2' } }"), "");
    }
}

TEST(no_bit_changes_on_two_ranks) {
    check(together, "height", network(6, ""), "--precision=fp64 --parallel=height=2");
    check(together, "sharded", network(6, ""), "--parallel=sharded");
    check(together, "filter", network(6, ""), "--parallel=filter=2");
}

/* 64 blocks keep over 100 MiB. Checkpoints several blocks apart need a third of that, for one more forward pass. */
TEST(a_tighter_limit_costs_more_but_never_a_second_step) {
    static const int limits[] = {1000, 90, 35};
    const char *text = network(64, "");
    struct outcome plans[COUNT(limits)];
    for (int i = 0; i < COUNT(limits); i++)
        plans[i] = attempt_plan(text, scratch_format("--ranks=1 --memory_limit=%d", limits[i]));
    if (sunder_context_rank(together) != 0)
        return;
    double seconds[COUNT(limits)];
    for (int i = 0; i < COUNT(limits); i++) {
        assert_ok(plans[i].status, &plans[i].err);
        const double peak = number_after(plans[i].log, "Peak memory:");
        assert_true(i == 0 ? peak > 100 : peak <= limits[i] && peak > 0.85 * limits[i]);
        assert_int_equal(occurrences(plans[i].log, "Recomputation:   saves"), i > 0);
        seconds[i] = number_after(plans[i].log, "Predicted time:");
    }
    assert_true(seconds[0] < seconds[1] && seconds[1] < seconds[2] && seconds[2] < 1.6 * seconds[0]);
}

int main(void) {
    const struct CMUnitTest tests[] = {IN_SCRATCH(no_bit_changes_on_one_rank), IN_SCRATCH(no_bit_changes_on_two_ranks),
                                       IN_SCRATCH(a_tighter_limit_costs_more_but_never_a_second_step)};
    RUN_TOGETHER_AND_ALONE(tests, together, alone);
}
