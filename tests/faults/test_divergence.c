/* Runs whose numbers stop being finite: on one rank, and on four under each layout. */
#include "format/array.h"
#include "train/groups.h"
#include "train/outcome.h"

#define OPERATOR(name) "operator_layer { ops { parameters { [a/lbann_data." name "Operator] {} } } }"

/* Three steps of four images. `wide` and `loss` take in whatever `late` gives, and `early` would be blamed by a replay
 * on updated weights. `mask` gives -inf, which the softmax absorbs, and `aside` NaN, which the objective never sees. */
#define NETWORK(late)                                                                                                  \
    "trainer { mini_batch_size: 4 } optimizer { sgd { learn_rate: 1e-3 momentum: 0.5 } }"                              \
    "data_reader { reader { name: 'numpy' role: 'train' data_filename: 'images.npy'"                                   \
    "  disable_labels: true disable_responses: true } }"                                                               \
    "model { num_epochs: 1 objective_function { layer_term { layer: 'loss' } }"                                        \
    "  metric { layer_metric { layer: 'aside' } }"                                                                     \
    "  weights { name: 'm' optimizer {} initializer { value_initializer { values: [0, -inf, 0, 0] } } }"               \
    "  weights { name: 'k' initializer { constant_initializer { value: 1 } } }"                                        \
    "  layer { name: 'x' input { data_field: 'samples' } }"                                                            \
    "  layer { name: 'mask' weights: 'm' weights_layer { dims: 4 } }"                                                  \
    "  layer { name: 'total' parents: 'mask' reduction { mode: 'sum' } }"                                              \
    "  layer { name: 'aside' parents: 'total' " OPERATOR(                                                              \
        "Sin") " }"                                                                                                    \
               "  layer { name: 'share' parents: 'mask' softmax {} }"                                                  \
               "  layer { name: 'early' parents: 'x' weights: 'k'"                                                     \
               "    convolution { num_dims: 2 out_channels: 4 kernel_size: 1 has_bias {} } }"                          \
               "  layer { name: 'late' parents: 'early' " late " }"                                                    \
               "  layer { name: 'wide' parents: 'late' fully_connected { num_neurons: 4 } }"                           \
               "  layer { name: 'loss' parents: ['wide', 'share'] mean_squared_error {} } }" AND

/* All ones, but for the last entry of the second mini-batch. */
static void write_images(float odd_one) {
    float images[12 * 16];
    for (int i = 0; i < COUNT(images); i++)
        images[i] = i == 8 * 16 - 1 ? odd_one : 1;
    sunder_error err;
    assert_ok(npy_write("images.npy", &(struct named_array){"", SHAPE(12, 1, 4, 4), DTYPE_F32, images}, &err), &err);
}

static void assert_stops(const char *text, const char *arguments, int steps, const char *message) {
    static int runs;
    const char *out = scratch_format("run%d", runs++);
    const struct outcome outcome = run_on(context, text, scratch_format("%s --out=%s", arguments, out));
    assert_string_equal(outcome.err.message, message);
    assert_int_equal(outcome.status, SUNDER_ERR_NOT_FINITE);
    assert_false(scratch_has(scratch_format("%s/weights.safetensors", out)));
    if (sunder_context_rank(context) == 0)
        assert_int_equal(json_array_size(scratch_events(out, NULL)), steps);
}

TEST(the_first_layer_at_fault_is_named_under_any_layout) {
    static const char *const ways[] = {"--parallel=data",
                                       "--parallel=model",
                                       "--parallel=sharded",
                                       "--parallel=data --micro_batch_size=3",
                                       "--parallel=data --precision=bf16",
                                       "--parallel=data --precision=fp16"};
    const char *message = "training step 2: the objective is NaN: the first layer at fault is 'late' (Log): its output "
                          "is not finite, though its inputs are";
    write_images(-1);
    for (int i = 0; i < COUNT(ways); i++)
        assert_stops(NETWORK(OPERATOR("Log")), ways[i], 1, message);
    assert_stops(NETWORK(OPERATOR("Log")), world_rank < 4 ? "--parallel=height=2,width=2" : "", 1, message);
}

TEST(bad_data_is_blamed_on_its_input_layer) {
    write_images(NAN);
    assert_stops(NETWORK("batch_normalization {}"), "--parallel=data", 1,
                 "training step 2: the objective is NaN: the first layer at fault is 'x' (input): the data is not "
                 "finite, or too large for the layer's precision");
}

/* The square root of 0 is finite, and its derivative is not. */
TEST(weights_that_a_finite_step_ruins_are_named_and_never_saved) {
    write_images(0);
    assert_stops(NETWORK(OPERATOR("Sqrt")), "--parallel=sharded", 2,
                 "training step 3: the objective is NaN: the first layer at fault is 'early' (convolution): its "
                 "weights 'k' are not finite");
    assert_stops(NETWORK(OPERATOR("Sqrt")), "--parallel=sharded --max_steps=2", 2,
                 "the weights 'k' of layer 'early' are not finite, so they are not saved");
}

TEST(the_last_good_checkpoint_stays) {
    write_images(0);
    if (world_rank < 4) /* its ranks would need one folder */
        return;
    const struct outcome outcome = run_on(context, NETWORK(OPERATOR("Sqrt")), "--checkpoint_every=1 --out=run");
    assert_refused(outcome.status, &outcome.err, SUNDER_ERR_NOT_FINITE, "the checkpoint of step 2: the weights 'k'");
    assert_false(scratch_has("run/checkpoints/step-2"));
    const struct outcome again = run_on(context, NETWORK(OPERATOR("Sqrt")), "--resume --max_steps=1 --out=run");
    assert_ok(again.status, &again.err);
    assert_contains(again.progress, "resuming after step 1 ");
}

TEST(under_loss_scaling_that_step_is_skipped) {
    write_images(0);
    const struct outcome outcome =
        run_on(context, NETWORK(OPERATOR("Sqrt")) "model { amp { enabled: true } }", "--parallel=sharded --out=run");
    assert_ok(outcome.status, &outcome.err);
    if (sunder_context_rank(context) == 0)
        assert_contains(outcome.progress, "1 step");
}

TEST(the_l2_term_and_a_scale_factor_are_named_too) {
    write_images(1);
    assert_stops(NETWORK("identity {}") "model { objective_function { l2_weight_regularization { weights: 'm' } } }",
                 "--parallel=data", 0,
                 "training step 1: the objective is infinite: the layers' terms are finite, but not "
                 "l2_weight_regularization");
    assert_stops(
        LINE "model { objective_function { layer_term { layer: 'error' scale_factor: 1e308 } } }", "--parallel=data", 0,
        "training step 1: the objective is infinite: its layers' outputs are finite, but not their scaled sum");
}

TEST(in_evaluation_it_is_one_warning) {
    const float rows[] = {1, 2, 2, NAN, 3, NAN};
    sunder_error err;
    assert_ok(npy_write("bad.npy", &(struct named_array){"", SHAPE(3, 2), DTYPE_F32, rows}, &err), &err);
    const struct outcome outcome =
        run_on(context,
               LINE "data_reader { reader { name: 'numpy' role: 'validate' data_filename: 'bad.npy' "
                    "disable_labels: true } }",
               "--parallel=data --out=run");
    assert_ok(outcome.status, &outcome.err);
    if (sunder_context_rank(context) != 0)
        return;
    assert_contains(outcome.progress,
                    "warning: validation step 1: the objective is NaN: the first layer at fault is 'y'");
    assert_int_equal(occurrences(outcome.progress, "warning: "), 1);
    assert_true(scratch_has("run/weights.safetensors"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(the_first_layer_at_fault_is_named_under_any_layout),
        IN_SCRATCH(bad_data_is_blamed_on_its_input_layer),
        IN_SCRATCH(weights_that_a_finite_step_ruins_are_named_and_never_saved),
        IN_SCRATCH(the_last_good_checkpoint_stays),
        IN_SCRATCH(under_loss_scaling_that_step_is_skipped),
        IN_SCRATCH(the_l2_term_and_a_scale_factor_are_named_too),
        IN_SCRATCH(in_evaluation_it_is_one_warning),
    };
    groups_begin();
    return groups_end(cmocka_run_group_tests(tests, NULL, NULL));
}
