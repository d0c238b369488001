/* The limits on what an experiment may ask for, each at its value and just past it. Plans allocate no tensors. */
#include "limits/networks.h"
#include "train/outcome.h"

#define TWO_TO_24 "16777216"
#define TWO_TO_48 "281474976710656"
#define ONE "num_samples: 1 synth_dimensions: '1'"
#define LONG "num_samples: 1 synth_dimensions: '1 4000000000'"
#define CONV(fields) "convolution { num_dims: 1 out_channels: 1 " fields " }"

/* In `reader` and `layer`, @ stands for the number at the limit, and then for the one past it. */
static const struct {
    const char *reader, *layer, *at, *past, *message;
} cases[] = {
    {"num_samples: @ synth_dimensions: '1'", "relu {}", TWO_TO_48, "281474976710657", "from 1 to 2^48"},
    {"num_samples: 1 synth_dimensions: '@'", "relu {}", TWO_TO_48, "281474976710657", "at most 2^48"},
    {"num_samples: @ synth_dimensions: '" TWO_TO_24 "'", "relu {}", TWO_TO_24, "16777217", "more than 2^48"},
    {ONE " num_labels: @", "relu {}", TWO_TO_24, "16777217", "from 0 to " TWO_TO_24},
    {"num_samples: 1 synth_dimensions: '1 1 1 1 1 1 1 1 @'", "relu {}", "1", "1 1", "1 to 9 numbers"},
    {ONE, "reshape { dims: [1, 1, 1, 1, 1, 1, 1, 1, @] }", "1", "1, 1", "needs 1 to 9"},
    {ONE, "tessellate { dims: @ }", TWO_TO_48, "281474976710657", "at most 2^48"},
    {"num_samples: 1 synth_dimensions: '" TWO_TO_24 "'", "fully_connected { num_neurons: @ }", TWO_TO_24, "16777217",
     "the limit is 2^48"},
    {"num_samples: 1 synth_dimensions: '1 9'", CONV("kernel_size: 1 stride: @"), "16384", "16385", "1 and 16384"},
    {"num_samples: 1 synth_dimensions: '1 9'", CONV("kernel_size: 1 stride: 1 dilation: @"), "16384", "16385",
     "1 and 16384"},
    {LONG, CONV("kernel_size: @ stride: 1"), "1048576", "1048577", "the limit is 1048576"},
    {LONG, CONV("kernel_size: 1 stride: 1 padding: @"), "2147483647", "2147483648", "0 and 2147483647"},
    {"num_samples: 1 synth_dimensions: '1 9 9'", "deconvolution { out_channels: 1 kernel_size: 1 stride: [256, @] }",
     "256", "257", "the limit is 65536"},
    {LONG, "pooling { pool_mode: 'max' num_dims: 1 pool_dims_i: @ pool_strides_i: 1 }", "2147483647", "2147483648",
     "2147483647"},
};

static struct outcome plan_with(const char *reader, const char *layer, const char *number) {
    char *text = scratch_format("trainer { mini_batch_size: 0x7fffffffffffffff } optimizer { sgd { learn_rate: 1 } }\n"
                                "data_reader { reader { name: 'synthetic' role: 'train' %s } }\n"
                                "model { num_epochs: 1 layer { name: 'x' input { data_field: 'samples' } }\n"
                                "layer { name: 'y' parents: 'x' %s } layer { name: 'z' parents: 'y' l2_norm2 {} }\n"
                                "objective_function { layer_term { layer: 'z' } } }",
                                reader, layer);
    const char *before = strsep(&text, "@");
    return attempt_plan(scratch_format("%s%s%s", before, number, text), "");
}

TEST(sizes_are_planned_at_their_limits_and_refused_past_them) {
    for (int i = 0; i < COUNT(cases); i++) {
        const struct outcome at = plan_with(cases[i].reader, cases[i].layer, cases[i].at);
        if (at.status != SUNDER_OK)
            FAIL("case %d: %s", i, at.err.message);
        const struct outcome past = plan_with(cases[i].reader, cases[i].layer, cases[i].past);
        if (past.status == SUNDER_OK)
            FAIL("case %d passed its limit", i);
        assert_contains(past.err.message, cases[i].message);
    }
}

/* Each layer averages its four inputs, so after the first all leave them as they are. */
TEST(a_chain_of_20000_layers_gives_what_one_layer_does) {
    large_write("one", LARGE_SHARED, 1);
    large_write("many", LARGE_SHARED, 20000);
    run(NULL, "one --precision=fp64 --out=short");
    run(NULL, "many --precision=fp64 --out=long");
    const double expected = event_number(scratch_events("short", NULL), 0, "objective");
    assert_true(expected > 1e-6);
    assert_near(event_number(scratch_events("long", NULL), 0, "objective"), expected, 1e-9 * expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {IN_SCRATCH(sizes_are_planned_at_their_limits_and_refused_past_them),
                                       IN_SCRATCH(a_chain_of_20000_layers_gives_what_one_layer_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
