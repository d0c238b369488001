/* Attention as LBANN's models spell it, under several layouts, against the same model with the pattern broken. */
#include <sunder/mpi.h>

#include "train/outcome.h"

static sunder_context *alone, *together;

#define LAYER(name, parents, what) "layer { name: '" name "' parents: [" parents "] " what " }"
#define OPERATOR(type, fields)                                                                                         \
    "operator_layer { ops { parameters { [type.googleapis.com/lbann_data." type "Operator] { " fields " } } } }"
#define HEADS(x)                                                                                                       \
    LAYER(x "0", "'x'", "channelwise_fully_connected { output_channel_dims: 12 }")                                     \
    LAYER(x "1", "'" x "0'", "permute { axes: [1, 0] }") LAYER(x, "'" x "1'", "reshape { dims: [4, 3, -1] }")

/* Four heads of three features over five positions, with a learnt mask. The layer 'p' is left to fill in. */
// clang-format off
static const char model[] =
    "trainer { mini_batch_size: 3 } optimizer { sgd { learn_rate: 0.01 } }"
    "data_reader { reader { name: 'synthetic' role: 'train' num_samples: 99 synth_dimensions: '5 6' } }"
    "model { num_epochs: 1 objective_function { layer_term { layer: 'loss' } }"
    "layer { name: 'x' input { data_field: 'samples' } }"
    "layer { name: 'mask' weights_layer { dims: [4, 5, 5] } }"
    HEADS("q") HEADS("k") HEADS("v")
    LAYER("s", "'q', 'k'", "matmul { transpose_a: true }")
    LAYER("scaled", "'s'", OPERATOR("Scale", "constant: 0.5"))
    LAYER("masked", "'scaled', 'mask'", OPERATOR("Add", ""))
    LAYER("softmax", "'masked'", "channelwise_softmax { dim: -1 single_dim_mode: true }")
    LAYER("y", "'p', 'v'", "matmul { transpose_b: true }")
    LAYER("loss", "'y'", "l2_norm2 {}") "}" AND;
// clang-format on

enum { STEPS = 3 };

/* The last step's objective, which depends on every gradient of the steps before. */
static double train(sunder_context *context, const char *p, const char *fields, const char *flags, bool fused) {
    static int runs;
    const char *folder = scratch_format("run%d", runs++);
    const char *text = scratch_format("%s model { layer { name: 'p' parents: 'softmax' %s } %s }", model, p, fields);
    const struct outcome outcome =
        run_on(context, text, scratch_format("--out=%s --max_steps=%d --print_program %s", folder, STEPS, flags));
    assert_ok(outcome.status, &outcome.err);
    if (sunder_context_rank(context) != 0)
        return 0;
    if (fused != (strstr(outcome.log, "cpu:attention_grad") != NULL))
        FAIL("with \"%s %s\", the program is\n%s", fields, flags, outcome.log);
    return event_number(scratch_events(folder, NULL), STEPS - 1, "objective");
}

TEST(attention_is_fused_where_it_can_be_and_trains_alike) {
    static const struct {
        const char *fields, *flags;
        bool fused;
        double tolerance;
    } rows[] = {
        {"", "--parallel=data", true, 1e-5},
        {"", "--parallel=data --micro_batch_size=2", true, 1e-5},
        {"", "--parallel=data --precision=bf16", true, 0.03},
        {"", "--parallel=model", true, 1e-5},
        {"", "--parallel=sample=2,height=2", true, 1e-5},
        {"", "--parallel=width=4", false, 1e-5},
        {"callback { dump_error_signals { basename: 'signals' } }", "--parallel=data", false, 1e-5},
    };
    const double expected = train(alone, "relu {}", "", "", false);
    for (int i = 0; i < COUNT(rows); i++) {
        const double got = train(together, "identity {}", rows[i].fields, rows[i].flags, rows[i].fused);
        if (sunder_context_rank(together) == 0)
            assert_near(got, expected, rows[i].tolerance * expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {IN_SCRATCH(attention_is_fused_where_it_can_be_and_trains_alike)};
    RUN_TOGETHER_AND_ALONE(tests, together, alone);
}
