/* Every layer against a worked value, and its gradients against finite differences. */
#include <stdio.h>

#include "graph/ops.h"
#include "layers/rig.h"

#define LN3 1.0986122886681098

struct tensor {
    const char *dims; /* "2x3" */
    double values[12];
};

static const struct layer_case {
    const char *layer; /* the fields of the layer "y" but its parents, which are the inputs in order */
    struct tensor input[RIG_FIELDS], output;
    const char *more; /* of the model */
    int samples;
    bool training, kinked; /* kinked: finite differences do not hold at these inputs */
} cases[] = {
    // clang-format off
    {"identity {}",   {{"2", {1, -2}}}, {"2", {1, -2}}},
    {"split {}",      {{"2", {1, -2}}}, {"2", {1, -2}}},
    {"dummy {}",      {{"2", {1, -2}}}, {"2", {1, -2}}},
    {"evaluation {}", {{"1", {3}}},     {"1", {3}}},
    {"relu {}",       {{"2", {3, -2}}}, {"2", {3, 0}}},
    {"leaky_relu {}", {{"2", {3, -2}}}, {"2", {3, -0.02}}},
    {"leaky_relu { negative_slope: -0.5 }", {{"2", {3, -2}}}, {"2", {3, 1}}},
    {"elu {}",            {{"2", {3, -M_LN2}}}, {"2", {3, -0.5}}},
    {"elu { alpha: 4 }",  {{"2", {3, -M_LN2}}}, {"2", {3, -2}}},

    {"softmax {}", {{"2x2", {0, LN3, LN3, 0}}}, {"2x2", {0.125, 0.375, 0.375, 0.125}}},
    {"softmax {}", {{"2", {1000, 1000 + LN3, 0, 0}}}, {"2", {0.25, 0.75, 0.5, 0.5}}, .samples = 2},
    {"softmax { softmax_mode: 'channel' }", {{"2x2", {0, 5, LN3, 5}}}, {"2x2", {0.25, 0.5, 0.75, 0.5}}},
    {"log_softmax {}", {{"1x2", {0, LN3}}}, {"1x2", {-2 * M_LN2, LN3 - 2 * M_LN2}}},
    {"channelwise_softmax {}", {{"2x1x2", {0, LN3, 5, 5}}}, {"2x1x2", {0.25, 0.75, 0.5, 0.5}}},
    {"channelwise_softmax { dim: -1 }", {{"2x2", {0, 5, LN3, 5}}}, {"2x2", {0.25, 0.5, 0.75, 0.5}}},
    {"channelwise_softmax { dim: 1 single_dim_mode: true }", {{"1x2x2", {0, 5, LN3, 5}}},
     {"1x2x2", {0.25, 0.5, 0.75, 0.5}}},

    {"weights: 'w b' fully_connected { num_neurons: 2 has_bias: true }", {{"3", {1, 10, 100}}}, {"2", {531.5, 641}},
     VALUES("w", "1, 2, 3, 4, 5, 6") VALUES("b", "0.5, -1")},
    {"weights: 'w' fully_connected { num_neurons: 2 transpose: true }", {{"3", {1, 10, 100}}}, {"2", {321, 654}},
     VALUES("w", "1, 2, 3, 4, 5, 6")},
    {"weights: 'w' fully_connected { num_neurons: 1 }", {{"2x1x2", {1, 10, 100, 1000}}}, {"1", {4321}},
     VALUES("w", "1, 2, 3, 4")},
    {"weights: 'w' hint_layer: 'b' fully_connected { num_neurons: 9 }", {{"1", {2}}}, {"2x1", {2, 4}},
     VALUES("w", "1, 2") "layer { name: 'b' constant { num_neurons: [2, 1] } }"},
    {"weights: 'w b' channelwise_fully_connected { output_channel_dims: [1, 2] }", {{"2x2", {1, 10, 2, 0}}},
     {"2x1x2", {31.5, 41, 2.5, 3}}, VALUES("w", "1, 2, 3, 4") VALUES("b", "0.5, -1")},
    {"weights: 'w' channelwise_fully_connected { output_channel_dims: 2 bias {} transpose { value: true } }",
     {{"2x2x1", {1, 10, 2, 0}}}, {"2x2", {21, 43, 2, 6}}, VALUES("w", "1, 2, 3, 4")},
    {"matmul {}", {{"1x2", {1, 10}}, {"2x3", {1, 2, 3, 4, 5, 6}}}, {"1x3", {41, 52, 63}}},
    {"matmul { transpose_a: true transpose_b: true }", {{"2x1", {1, 10}}, {"3x2", {1, 2, 3, 4, 5, 6}}},
     {"1x3", {21, 43, 65}}},
    {"matmul { transpose_b: true }", {{"2x1x2", {1, 10, 2, 20}}, {"2x1x2", {1, 2, 3, 4}}}, {"2x1x1", {21, 86}}},

    {"weights: 'w b' convolution { out_channels: 1 kernel_size: 2 }", {{"1x3", {1, 2, 3}}}, {"1x2", {21.5, 32.5}},
     VALUES("w", "1, 10") VALUES("b", "0.5")},
    {"weights: 'w' convolution { num_dims: 1 out_channels: 1 kernel_size: 2 stride: 2 padding: 1 dilation: 2 has_bias {} }",
     {{"1x5", {1, 2, 3, 4, 5}}}, {"1x3", {20, 42, 4}}, VALUES("w", "1, 10")},
    {"weights: 'w' convolution { out_channels: 2 kernel_size: [2, 1] groups { value: 2 } }",
     {{"2x2x2", {1, 2, 3, 4, 5, 6, 7, 8}}}, {"2x1x2", {31, 42, -2, -2}}, VALUES("w", "1, 10, 1, -1")},
    {"weights: 'w' convolution { num_dims: 3 out_channels: 1 kernel_size: 2 }", {{"1x2x2x2", {1, 2, 3, 4, 5, 6, 7, 8}}},
     {"1x1x1x1", {120}}, VALUES("w", "8, 7, 6, 5, 4, 3, 2, 1")},
    {"weights: 'w b' deconvolution { out_channels: 2 kernel_size: 2 }", {{"1x2", {1, 2}}},
     {"2x3", {1, 12, 20, 3.5, 10.5, 8.5}}, VALUES("w", "1, 10, 3, 4") VALUES("b", "0, 0.5")},
    {"weights: 'w' deconvolution { out_channels: 1 kernel_size: 3 stride: 2 padding: 1 output_padding: 1 }",
     {{"1x2", {1, 2}}}, {"1x4", {10, 102, 20, 200}}, VALUES("w", "1, 10, 100")},
    {"pooling { pool_mode: 'max' pool_dims_i: 2 pool_strides_i: 2 pool_pads_i: 1 }", {{"1x4", {-1, -3, -2, -4}}},
     {"1x3", {-1, -2, -4}}},
    {"pooling { pool_mode: 'average' pool_dims_i: 2 pool_strides_i: 2 pool_pads_i: 1 }", {{"1x4", {1, 2, 3, 4}}},
     {"1x3", {0.5, 2.5, 2}}},
    {"pooling { pool_mode: 'average_no_pad' has_vectors: true pool_dims: [1, 2] pool_strides: [1, 2] pool_pads: [0, 1] }",
     {{"1x1x4", {1, 2, 3, 4}}}, {"1x1x3", {1, 2.5, 4}}},

    /* The variances are 2 and 8, or 1 and 4 if biased. */
    {"weights: 's b' batch_normalization { epsilon: 1e-300 }", {{"2", {1, 0, 3, 4}}},
     {"2", {5 - M_SQRT2, -M_SQRT1_2, 5 + M_SQRT2, M_SQRT1_2}}, VALUES("s", "2, 1") VALUES("b", "5, 0"), 2, true},
    {"batch_normalization { epsilon: 1e-300 no_bessel_correction: true }", {{"2x2", {1, 3, 0, 4}}},
     {"2x2", {-1, 1, -1, 1}}, .training = true},
    {"batch_normalization { epsilon: 8 }", {{"1x2", {1, 3}}}, {"1x2", {-0.25, 0.25}}, .training = true},
    {"weights: 's b' batch_normalization {}", {{"1", {7}}}, {"1", {5}}, VALUES("s", "2") VALUES("b", "5"), 1, true},
    {"weights: 's b m v' batch_normalization { epsilon: 1 }", {{"1x2", {1, 7}}}, {"1x2", {3, 9}},
     VALUES("s", "2") VALUES("b", "5") VALUES("m", "3") VALUES("v", "3")},
    {"layer_norm { epsilon { value: 4 } }", {{"2x2", {1, 3, 5, 7}}}, {"2x2", {-1, -1. / 3, 1. / 3, 1}}},
    {"weights: 's b' layer_norm { start_dim: -1 scale: true bias: true epsilon {} }", {{"2x2", {1, 3, 9, 5}}},
     {"2x2", {-1.5, 3, 2.5, -3}}, VALUES("s", "2, 3") VALUES("b", "0.5, 0")},
    {"weights: 'b' layer_norm { bias: true epsilon {} }", {{"2", {1, 3}}}, {"2", {9, 21}}, VALUES("b", "10, 20")},
    {"dropout { keep_prob: 0.5 }", {{"2", {1, 2}}}, {"2", {1, 2}}},
    {"dropout { keep_prob: -1 }",  {{"2", {1, 2}}}, {"2", {1, 2}}, .training = true},
    {"dropout {}",                 {{"2", {1, 2}}}, {"2", {0, 0}}, .training = true},

    {"cross_entropy {}", {{"2", {0.5, 0.25}}, {"2", {1, 2}}}, {"1", {5 * M_LN2}}},
    {"cross_entropy {}", {{"3", {0, 0.5, 0.5}}, {"3", {0, 1, -1}}}, {"1", {M_LN2}}, .kinked = true},
    {"cross_entropy { use_labels: true }", {{"2x3", {0.5, 0.75, 0.1, 0.5, 0.25, 0.9}}, {"1x3", {0.5, 1.5, 2.5}}},
     {"1", {3 * M_LN2}}},
    {"mean_squared_error {}",  {{"2x1", {1, 2}}, {"2x1", {2, -1}}}, {"1", {5}}},
    {"mean_absolute_error {}", {{"2x1", {1, 2}}, {"2", {2, -1}}}, {"1", {2}}},
    {"l1_norm {}",  {{"1x2", {3, -4, 1, 1}}}, {"1", {7, 2}},  .samples = 2},
    {"l2_norm2 {}", {{"1x2", {3, -4, 1, 1}}}, {"1", {25, 2}}, .samples = 2},
    {"categorical_accuracy {}", {{"3", {1, 3, 2, 3, 3, 2, 3, 3, 2, NAN, 1, 0}}, {"3", {0, 1, 0, 0, 1, 0, 1, 1, 0, 0, 1, 0}}},
     {"1", {1, 0, 1, 0}}, .samples = 4, .kinked = true},
    {"top_k_categorical_accuracy { k: 2 }", {{"3", {1, 3, 2, 1, 3, 2, 5, 5, 5}}, {"3", {0, 0, 1, 1, 0, 0, 0, 0, 1}}},
     {"1", {1, 0, 0}}, .samples = 3, .kinked = true},

    {"reshape { dims: [0, 2, -1] }", {{"6", {1, 2, 3, 4, 5, 6}}}, {"3x2x1", {1, 2, 3, 4, 5, 6}}},
    {"reshape {}", {{"1x1", {7}}}, {"1", {7}}},
    {"permute { axes: [2, 0, 1] }", {{"1x2x3", {1, 2, 3, 4, 5, 6}}}, {"3x1x2", {1, 4, 2, 5, 3, 6}}},
    {"slice { axis: 1 slice_points: [1, 3] }", {{"2x3", {1, 2, 3, 4, 5, 6}}}, {"2x2", {2, 3, 5, 6}}},
    {"concatenation { axis: 1 }", {{"2x1", {1, 2}}, {"2x2", {3, 4, 5, 6}}}, {"2x3", {1, 3, 4, 2, 5, 6}}},
    {"concatenation {}", {{"2", {1, 2}}}, {"2", {1, 2}}},
    {"tessellate { dims: [3, 3] }", {{"2x2", {1, 2, 3, 4}}}, {"3x3", {1, 2, 1, 3, 4, 3, 1, 2, 1}}},
    {"tessellate { dims: [2, 2] }", {{"1x3", {1, 2, 3, 4, 5, 6}}}, {"2x2", {1, 2, 1, 2, 4, 5, 4, 5}}, .samples = 2},
    {"sum {}",      {{"2", {1, 2}}, {"2", {3, 4}}, {"2", {5, 6}}}, {"2", {9, 12}}},
    {"hadamard {}", {{"2", {1, 2}}, {"2", {3, 4}}, {"2", {5, 6}}}, {"2", {15, 48}}},
    {"weighted_sum { scaling_factors: [10, -1] }", {{"2", {1, 2}}, {"2", {3, 4}}}, {"2", {7, 16}}},
    {"reduction {}",                  {{"2x2", {1, 2, 3, 4}}}, {"1", {10}}},
    {"reduction { mode: 'mean' }",    {{"2x2", {1, 2, 3, 4}}}, {"1", {2.5}}},
    {"reduction { mode: 'average' }", {{"2x2", {1, 2, 3, 4}}}, {"1", {2.5}}},
    {"channelwise_mean {}", {{"2x1x2", {1, 2, 3, 4}}}, {"2", {1.5, 3.5}}},
    {"channelwise_mean {}", {{"2", {1, 2}}}, {"2", {1, 2}}},
    {"stop_gradient {}", {{"2", {1, 2}}}, {"2", {1, 2}}, .kinked = true},

    {"constant { value: 3 num_neurons: [1, 2] }", .output = {"1x2", {3, 3, 3, 3}}, .samples = 2},
    {"weights: 'w' weights_layer { dims: [2, 1] }", .output = {"2x1", {1, 2, 1, 2}}, VALUES("w", "1, 2"), 2},
    {"weights_layer { dims: 2 }", .output = {"2", {0, 0}}},
    {"mini_batch_index {}", .output = {"1", {0, 1, 2}}, .samples = 3},
    {"mini_batch_size {}",  .output = {"1", {3, 3, 3}}, .samples = 3},
    // clang-format on
};

static struct shape parse_dims(const char *text) {
    struct shape dims = {0};
    for (char *end = NULL; text && *text; text = end + (*end == 'x'))
        dims.dim[dims.rank++] = strtol(text, &end, 10);
    return dims;
}

static sunder_status create(struct rig *rig, const char *layer, const char *more) {
    const int n_inputs = !!rig->dims[0].rank + !!rig->dims[1].rank + !!rig->dims[2].rank;
    return rig_create(rig, "layer { name: 'y' parents: '%.*s' %s } %s", 2 * n_inputs, "a b c ", layer,
                      more ? more : "");
}

TEST(worked_values_and_gradients) {
    for (const struct layer_case *t = cases; t < cases + COUNT(cases); t++) {
        struct rig rig = {.options = {.training = t->training, .mini_batch_size = max64(t->samples, 1)}};
        for (int i = 0; i < RIG_FIELDS; i++) {
            rig.dims[i] = parse_dims(t->input[i].dims);
            rig.data[i] = t->input[i].values;
        }
        assert_ok(create(&rig, t->layer, t->more), &rig.err);
        const struct shape *dims = rig_layer(&rig, "y")->output_dims;
        assert_string_equal(shape_text(dims).s, t->output.dims);
        rig_forward(&rig);
        const struct value y = rig_output(&rig, "y");
        assert_int_equal(graph_type(rig.g, y)->role[0], ROLE_SAMPLE);
        assert_values(t->layer, rig_run(&rig, y), t->output.values, rig.options.mini_batch_size * shape_entries(dims),
                      1e-12);
        if (!t->kinked)
            rig_check_gradients(&rig, "y");
        rig_free(&rig);
    }
}

/* The gradient of the sum of "y" in an input. */
static struct value slope(struct rig *rig, const char *input) {
    rig_forward(rig);
    const struct value x = rig_output(rig, input);
    struct value gradient;
    graph_gradients(rig->g, graph_sum(rig->g, rig_output(rig, "y"), AXES_FROM(0)), 1, &x, &gradient);
    return gradient;
}

TEST(stop_gradient_stops_it) {
    struct rig rig = {.dims = {SHAPE(2)}};
    assert_ok(create(&rig, "stop_gradient {}", NULL), &rig.err);
    assert_false(value_exists(slope(&rig, "a")));
    rig_free(&rig);
}

TEST(cross_entropy_passes_over_zero_targets) {
    struct rig rig = {.dims = {SHAPE(2), SHAPE(2)}, .data = {(double[]){0, 0.5}, (double[]){0, 1}}};
    assert_ok(create(&rig, "cross_entropy {}", NULL), &rig.err);
    assert_values("in p", rig_run(&rig, slope(&rig, "a")), (double[]){0, -2}, 2, 1e-15);
    assert_values("in t", rig_run(&rig, slope(&rig, "b")), (double[]){0, M_LN2}, 2, 1e-15);
    rig_free(&rig);
}

TEST(cross_entropy_of_a_softmax_does_not_underflow) {
    struct rig rig = {.dims = {SHAPE(2), SHAPE(2)}, .data = {(double[]){0, 2000}, (double[]){1, 0}}};
    assert_ok(rig_create(&rig, "layer { name: 'p' parents: 'a' softmax {} }"
                               "layer { name: 'y' parents: 'p b' cross_entropy {} }"),
              &rig.err);
    rig_forward(&rig);
    assert_near(rig_run(&rig, rig_output(&rig, "y"))[0], 2000, 1e-12);
    assert_values("in the logits", rig_run(&rig, slope(&rig, "a")), (double[]){-1, 1}, 2, 1e-15);
    rig_free(&rig);
}

static double state_of(const struct rig *rig, const char *name) {
    double value = 0;
    sunder_error err;
    assert_ok(runtime_state_read(rig->runtime, name, (struct range){0, 1}, &value, &err), &err);
    return value;
}

TEST(batch_norm_tracks_its_statistics) {
    /* Together the samples have mean 4 and variance 20/3. In pairs they have means 2 and 6, and variances 2. */
    static const struct {
        const char *fields;
        bool training, update;
        int samples, ranks;
        double mean, variance;
    } runs[] = {
        {"", true, true, 4, 4, 0.4, 0.9 + 2. / 3},
        {"decay: 0.5 no_bessel_correction: true", true, true, 4, 1, 2, 3},
        {"statistics_group_size: 2", true, true, 4, 4, 0.4, 1.1},
        {"statistics_group_size: 2", true, true, 4, 3, 0.4, 0.9 + 2. / 3},
        {"statistics_group_size: -1 stats_aggregation: 'local'", true, true, 4, 2, 0.4, 1.1},
        {"statistics_group_size: 1 stats_aggregation: 'global'", true, true, 4, 2, 0.4, 0.9 + 2. / 3},
        {"", true, true, 1, 1, 0, 1},
        {"", true, false, 4, 1, 0, 1},
        {"", false, true, 4, 1, 0, 1},
    };
    for (int i = 0; i < COUNT(runs); i++) {
        struct rig rig = {.dims = {SHAPE(1)},
                          .data = {(double[]){1, 3, 5, 7}},
                          .options = {NULL, runs[i].training, runs[i].update, runs[i].samples},
                          .ranks = runs[i].ranks};
        assert_ok(rig_create(&rig, "layer { name: 'y' parents: 'a' freeze: true batch_normalization { %s } }",
                             runs[i].fields),
                  &rig.err);
        rig_forward(&rig);
        rig_run(&rig, rig_output(&rig, "y"));
        assert_near(state_of(&rig, "y_running_mean"), runs[i].mean, 1e-14);
        assert_near(state_of(&rig, "y_running_variance"), runs[i].variance, 1e-14);
        rig_free(&rig);
    }
}

TEST(shared_statistics_move_twice) {
    struct rig rig = {
        .dims = {SHAPE(1), SHAPE(1)}, .data = {(double[]){7, 9}, (double[]){1, 3}}, {NULL, true, true, 2}};
    assert_ok(rig_create(&rig, "weights { name: 's' } weights { name: 't' } weights { name: 'm' }"
                               "layer { parents: 'a' weights: 's t m' batch_normalization { decay: 0.5 } }"
                               "layer { parents: 'b' weights: 's t m' batch_normalization { decay: 0.5 } }"),
              &rig.err);
    assert_null(rig.network->weights[rig_weights(&rig, "m")].optimizer);
    rig_forward(&rig);
    rig_run(&rig, rig_output(&rig, "layer0"));
    assert_near(state_of(&rig, "m"), (8. / 2 + 2) / 2, 1e-14);
    rig_free(&rig);
}

TEST(dropout_keeps_its_share_anew_each_step) {
    enum { N = 10000 };
    static double ones[N], first[N];
    for (int i = 0; i < N; i++)
        ones[i] = 1;
    struct rig rig = {.dims = {SHAPE(N / 2)}, .data = {ones}, .options = {.training = true, .mini_batch_size = 2}};
    assert_ok(create(&rig, "dropout { keep_prob: 0.8 }", NULL), &rig.err);
    rig_forward(&rig);
    memcpy(first, rig_run(&rig, rig_output(&rig, "y")), sizeof first);
    assert_values("the gradient", rig_run(&rig, slope(&rig, "a")), first, N, 0);

    rig.step = 1;
    rig_forward(&rig);
    const double *second = rig_run(&rig, rig_output(&rig, "y"));
    int kept = 0, kept_twice = 0;
    for (int i = 0; i < N; i++) {
        assert_true(first[i] == 0 || first[i] == 1.25);
        kept += first[i] != 0;
        kept_twice += first[i] != 0 && second[i] != 0;
    }
    assert_near(kept, 0.8 * N, 200); /* 5 and 4 standard deviations */
    assert_near(kept_twice, 0.64 * N, 200);
    rig_free(&rig);
}

TEST(mistakes_are_named) {
    static const struct {
        const char *layer, *a, *b, *message;
    } mistakes[] = {
        {"fully_connected {}", "2", NULL, "test:1:30: layer 'y': num_neurons is 0, but must be positive"},
        {"fully_connected { num_neurons: 100000000000 }", "100000", NULL, "too large"},
        {"channelwise_fully_connected { output_channel_dims: 2 }", "2", NULL, "at least one more dim"},
        {"channelwise_fully_connected { output_channel_dims: [1,1,1,1,1,1,1,1,1] }", "2x2", NULL, "more than 9 dims"},
        {"matmul {}", "2x3", "2x3", "2x3 cannot be multiplied by 2x3"},
        {"matmul {}", "2", "2x3", "both have 2 dims or both 3"},
        {"convolution { out_channels: 1 kernel_size: 1 }", "4", NULL, "1 to 3 spatial dims, but has 4"},
        {"convolution { kernel_size: 1 }", "1x4", NULL, "out_channels is 0"},
        {"convolution { out_channels: 1 }", "1x4", NULL, "kernel_size has 0 entries"},
        {"convolution { out_channels: 1 kernel_size: 1 num_dims: 2 }", "1x4", NULL, "num_dims is 2"},
        {"convolution { out_channels: 1 kernel_size: 1 stride: 0 }", "1x4", NULL, "stride is 0"},
        {"convolution { out_channels: 1 kernel_size: 1 padding: -1 }", "1x4", NULL, "padding is -1"},
        {"convolution { out_channels: 1 kernel_size: 5 }", "1x4", NULL, "layer 'y'"},
        {"convolution { out_channels: 2 kernel_size: 1 groups {} }", "2x4", NULL, "groups is 0"},
        {"deconvolution { out_channels: 3 kernel_size: 1 groups { value: 2 } }", "2x4", NULL, "must divide"},
        {"deconvolution { out_channels: 1 kernel_size: 2147483647 }", "1x1x1x1", NULL, "too large"},
        {"pooling { pool_dims_i: 2 pool_strides_i: 2 }", "1x4", NULL, "needs a pool_mode"},
        {"pooling { pool_mode: 'avg' }", "1x4", NULL, "one of max, average, average_no_pad"},
        {"pooling { pool_mode: 'max' pool_dims_i: 2 }", "1x4", NULL, "pool_strides_i is 0"},
        {"pooling { pool_mode: 'max' pool_dims: 2 pool_strides: 2 }", "1x4", NULL, "need has_vectors"},
        {"batch_normalization { decay: 2 }", "2", NULL, "decay is 2"},
        {"batch_normalization { stats_aggregation: 'node_local' }", "2", NULL, "node_local is not supported"},
        {"layer_norm { epsilon { value: -1 } }", "2", NULL, "epsilon is -1"},
        {"layer_norm { start_dim: 1 }", "2", NULL, "start_dim is 1, but the input's dims are 2"},
        {"dropout { keep_prob: 50 }", "2", NULL, "keep_prob is 50"},
        {"softmax { softmax_mode: 'row' }", "2", NULL, "softmax_mode is 'row'"},
        {"channelwise_softmax { dim: -3 }", "2x2", NULL, "dim is -3"},
        {"cross_entropy {}", "10", "1", "input 0 has 10 and input 1 has 1"},
        {"cross_entropy { use_labels: true }", "3x2", "3x2", "needs labels of 1x2"},
        {"mean_squared_error {}", "2x3", "3x2", "must have the same dims"},
        {"top_k_categorical_accuracy {}", "2", "2", "k is 0"},
        {"sum {}", "2x1", "2x2", "must have the same dims"},
        {"weighted_sum { scaling_factors: 1 }", "2", "2", "2 distinct parents, but 1 scaling_factors"},
        {"reshape { dims: [-1, 4] }", "6", NULL, "an input of 6 cannot take the dims"},
        {"reshape {}", "6", NULL, "cannot take the dims 1"},
        {"reshape { dims: [1,1,1,1,1,1,1,1,1,6] }", "6", NULL, "dims has 10 entries"},
        {"permute { axes: [0, 0] }", "2x3", NULL, "each of 0 to 1 once"},
        {"permute { axes: [0, 4000000000] }", "2x3", NULL, "each of 0 to 1 once"},
        {"slice { slice_points: [0, 7] }", "6", NULL, "must rise within 0 to 6"},
        {"slice {}", "6", NULL, "at least 2 slice_points"},
        {"slice { get_slice_points_from_reader: 'x' }", "6", NULL, "get_slice_points_from_reader is not supported"},
        {"concatenation {}", "2x3", "2x4", "along axis 0 only"},
        {"tessellate { dims: [2, 2] }", "2", NULL, "equally many dims"},
        {"operator_layer {}", "2", NULL, "exactly one"},
        {"operator_layer { ops {} }", "2", NULL, "needs parameters"},
        {"operator_layer { ops { input_datatype: COMPLEX_FLOAT } }", "2", NULL,
         "datatype COMPLEX_FLOAT is not supported"},
        {"constant { num_neurons: -1 }", NULL, NULL, "num_neurons is -1"},
        {"input {}", NULL, NULL, "needs a data_field"},
        {"input { data_field: 'b' }", NULL, NULL, "the data reader supplies no 'b'"},
        {"input { data_field: 'aa' }", NULL, NULL, "there is no data_field 'aa'; did you mean 'a'?"},
    };
    for (int i = 0; i < COUNT(mistakes); i++) {
        struct rig rig = {.dims = {parse_dims(mistakes[i].a), parse_dims(mistakes[i].b)}};
        if (create(&rig, mistakes[i].layer, NULL) == SUNDER_OK || !strstr(rig.err.message, mistakes[i].message))
            FAIL("%s gave \"%s\"", mistakes[i].layer, rig.err.message);
        rig_free(&rig);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(worked_values_and_gradients),
                                       cmocka_unit_test(stop_gradient_stops_it),
                                       cmocka_unit_test(cross_entropy_passes_over_zero_targets),
                                       cmocka_unit_test(cross_entropy_of_a_softmax_does_not_underflow),
                                       cmocka_unit_test(batch_norm_tracks_its_statistics),
                                       cmocka_unit_test(shared_statistics_move_twice),
                                       cmocka_unit_test(dropout_keeps_its_share_anew_each_step),
                                       cmocka_unit_test(mistakes_are_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
