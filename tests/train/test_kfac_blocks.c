/* One step of each kind of block, against a dense solve with the Kronecker product of factors summed up here. */
#include "format/array.h"
#include "train/kfac.h"

enum { B = 5, MAX_ENTRIES = 256, MAX_SIDE = 32, MAX_UNKNOWNS = 64, AXES = 3 };

static const double damping_act = 0.25, damping_err = 0.125, damping_bn_act = 0.5, damping_bn_err = 0.0625;
static const double rate = 0.5, rate_factor = 0.75;

enum kind { DENSE, CHANNELWISE, CONV, DECONV, NORM };
enum second_use { ONCE, SHARED, TIED };

/* Every layer is a convolution here, between single positions of one tensor and windows of the other. */
struct block_case {
    const char *layer, *dims; /* of a sample */
    enum kind kind;
    int rows, channels, groups; /* in one group: of the single positions, and of the windows */
    int singles[AXES], windowed[AXES], kernel[AXES], stride[AXES], pad[AXES], dilation[AXES];
    bool bias, periodic, pi;
    enum second_use second; /* a second layer has the same weights, and reads relu(x) */
    double cap;
    int max_factor_size;
};

struct worked {
    struct block_case c;
    int positions, places, taps, columns, inputs, outputs; /* the last two in a sample */
    double x[2][B][MAX_ENTRIES], g[2][B][MAX_ENTRIES];
    double weights[MAX_ENTRIES], gradient[MAX_ENTRIES], step[MAX_ENTRIES]; /* the kernel, then the bias */
    int n_kernel, n_bias;
};

/* ---- The layer and its gradient ---- */

/* Where a group's row stands at a position, in a sample. */
static int single_at(const struct worked *w, int group, int row, int position) {
    return w->c.kind == CHANNELWISE ? position * w->c.rows + row : (group * w->c.rows + row) * w->positions + position;
}

/* Where a column of the window at a position stands; or -1 in the padding. */
static int window_at(const struct worked *w, int group, int column, int position) {
    const struct block_case *c = &w->c;
    if (c->kind == CHANNELWISE)
        return position * c->channels + column;
    int place = 0;
    for (int a = AXES - 1, stride = 1; a >= 0; stride *= c->windowed[a--]) {
        const int i = position % c->singles[a] * c->stride[a] + column % c->kernel[a] * c->dilation[a] - c->pad[a];
        if (!c->periodic && (i < 0 || i >= c->windowed[a]))
            return -1;
        place += (i + c->windowed[a]) % c->windowed[a] * stride;
        position /= c->singles[a];
        column /= c->kernel[a];
    }
    return (group * c->channels + column) * w->places + place;
}

static int bias_of(const struct worked *w, int output) {
    return w->n_kernel + (w->c.kind == CHANNELWISE ? output % w->n_bias : output / (w->outputs / w->n_bias));
}

/* Adds each product of a weight and an input to g; or, going back, each product of g and an input to the gradient. */
static void visit_products(struct worked *w, int use, int n, bool back) {
    const int rows = w->c.rows;
    for (int k = 0; k < w->n_kernel; k++)
        for (int position = 0; position < w->positions; position++) {
            const int group = k / w->columns / rows, row = k / w->columns % rows, column = k % w->columns;
            const int single = single_at(w, group, row, position), window = window_at(w, group, column, position);
            const int stored = use == 1 && w->c.second == TIED ? column * rows + row : k;
            if (window < 0)
                continue;
            const double x = w->x[use][n][w->c.kind == DECONV ? single : window];
            double *g = &w->g[use][n][w->c.kind == DECONV ? window : single];
            if (back)
                w->gradient[stored] += *g * x;
            else
                *g += w->weights[stored] * x;
        }
}

/* The loss is the mean over the samples of the sum of y^2. */
static void differentiate(struct worked *w, int use, int n) {
    visit_products(w, use, n, false);
    for (int i = 0; i < w->outputs; i++) {
        w->g[use][n][i] = 2 * (w->g[use][n][i] + (w->n_bias ? w->weights[bias_of(w, i)] : 0)) / B;
        if (w->n_bias)
            w->gradient[bias_of(w, i)] += w->g[use][n][i];
    }
    visit_products(w, use, n, true);
}

/* ---- Factors and solves ---- */

struct factor {
    int n;
    double at[MAX_SIDE][MAX_SIDE];
};

static void add_outer(struct factor *f, const double *v, double scale) {
    for (int i = 0; i < f->n; i++)
        for (int j = 0; j < f->n; j++)
            f->at[i][j] += scale * v[i] * v[j];
}

static double mean_diagonal(const struct factor *f) {
    double trace = 0;
    for (int i = 0; i < f->n; i++)
        trace += f->at[i][i];
    return trace / f->n;
}

/* The cases' limits divide their channels evenly. The bias's 1 goes with the last piece. */
static void cut_and_damp(struct factor *f, int channels, int taps, int limit, double damping) {
    const int each = limit && limit / taps < channels ? limit / taps : channels;
    for (int i = 0; i < f->n; i++) {
        for (int j = 0; j < f->n; j++)
            f->at[i][j] *= min64(i / taps, channels - 1) / each == min64(j / taps, channels - 1) / each;
        f->at[i][i] += damping;
    }
}

/* Solves (left (x) right) step = gradient by elimination, for the weights whose numbers are listed. */
static void solve(struct worked *w, const struct factor *left, const struct factor *right, const int *numbers) {
    static double m[MAX_UNKNOWNS][MAX_UNKNOWNS + 1];
    const int n = left->n * right->n;
    assert_true(n <= MAX_UNKNOWNS);
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++)
            m[i][j] = left->at[i / right->n][j / right->n] * right->at[i % right->n][j % right->n];
        m[i][n] = w->gradient[numbers[i]];
    }
    for (int k = 0; k < n; k++)
        for (int i = 0; i < n; i++)
            for (int j = n; i != k && j >= k; j--)
                m[i][j] -= m[i][k] / m[k][k] * m[k][j];
    for (int i = 0; i < n; i++)
        w->step[numbers[i]] = rate_factor * m[i][n] / m[i][i];
}

static void solve_group(struct worked *w, int group) {
    const struct block_case *c = &w->c;
    const bool swapped = c->kind == DECONV, ones = c->bias && !swapped && c->second != TIED;
    const int uses = c->second == SHARED ? 2 : 1;
    const double of_a = 1.0 / B, of_g = (double)B / uses / (c->kind == CHANNELWISE ? 1 : w->positions);
    struct factor left = {c->rows}, right = {w->columns + ones}, *a = swapped ? &left : &right;
    for (int i = 0; i < uses * B * w->positions; i++) {
        const int position = i % w->positions, n = i / w->positions % B, use = i / w->positions / B;
        double single[MAX_SIDE] = {0}, patch[MAX_SIDE] = {0};
        for (int row = 0; row < c->rows; row++)
            single[row] = (swapped ? w->x : w->g)[use][n][single_at(w, group, row, position)];
        for (int column = 0; column < w->columns; column++) {
            const int at = window_at(w, group, column, position);
            patch[column] = at < 0 ? 0 : (swapped ? w->g : w->x)[use][n][at];
        }
        patch[w->columns] = 1;
        add_outer(&left, single, swapped ? of_a : of_g);
        add_outer(&right, patch, swapped ? of_g : of_a);
    }
    const double pi =
        c->pi && c->kind != CHANNELWISE ? sqrt(mean_diagonal(a) / mean_diagonal(swapped ? &right : &left)) : 1;
    cut_and_damp(&left, c->rows, 1, c->max_factor_size, swapped ? damping_act * pi : damping_err / pi);
    cut_and_damp(&right, c->channels, w->taps, c->max_factor_size, swapped ? damping_err / pi : damping_act * pi);
    int numbers[MAX_ENTRIES] = {0};
    for (int i = 0; i < left.n * right.n; i++) {
        const int row = group * c->rows + i / right.n, column = i % right.n;
        numbers[i] = column < w->columns ? row * w->columns + column : w->n_kernel + row;
    }
    solve(w, &left, &right, numbers);
}

/* F from each sample's gradient of the weights from `first` on. For batch norm, x has been standardised. */
static void solve_directly(struct worked *w, int first) {
    struct factor f = {w->n_kernel + w->n_bias - first};
    int numbers[MAX_SIDE] = {0};
    for (int n = 0; n < B; n++) {
        double u[MAX_ENTRIES] = {0};
        for (int i = 0; i < w->outputs; i++) {
            u[bias_of(w, i)] += w->g[0][n][i];
            u[bias_of(w, i) - w->n_kernel] += first == 0 ? w->g[0][n][i] * w->x[0][n][i] : 0;
        }
        add_outer(&f, u + first, B);
    }
    cut_and_damp(&f, f.n, 1, w->c.max_factor_size, 0);
    for (int i = 0; i < f.n; i++) {
        numbers[i] = first + i;
        f.at[i][i] += numbers[i] < w->n_kernel ? damping_bn_act : damping_bn_err;
    }
    solve(w, &(struct factor){1, {{1}}}, &f, numbers);
}

static void standardize(struct worked *w) {
    const int count = B * w->places;
    for (int first = 0; first < w->inputs; first += w->places) {
        double mean = 0, variance = 0;
        for (int i = 0; i < count; i++)
            mean += w->x[0][i % B][first + i / B] / count;
        for (int i = 0; i < count; i++)
            variance += pow(w->x[0][i % B][first + i / B] - mean, 2) / (count - 1);
        for (int i = 0; i < count; i++)
            w->x[0][i % B][first + i / B] = (w->x[0][i % B][first + i / B] - mean) / sqrt(variance + 0.125);
    }
}

static void shorten(double *step, int count, double cap) {
    double norm = 0;
    for (int i = 0; i < count; i++)
        norm = hypot(norm, step[i]);
    for (int i = 0; i < count; i++)
        step[i] *= fmin(1, cap / (rate * norm));
}

static void work_out(struct worked *w) {
    if (w->c.kind == NORM)
        standardize(w);
    for (int i = 0; i < (w->c.second ? 2 * B : B); i++)
        differentiate(w, i / B, i % B);
    if (w->c.kind == NORM) {
        solve_directly(w, 0);
        return;
    }
    for (int group = 0; group < w->c.groups; group++)
        solve_group(w, group);
    if (w->c.kind == DECONV && w->c.bias)
        solve_directly(w, w->n_kernel);
    shorten(w->step, w->n_kernel, w->c.cap);
    shorten(w->step + w->n_kernel, w->n_bias, w->c.cap);
}

/* ---- The comparison ---- */

/* What a row leaves out is 1, but for the padding. */
static void set_up(struct worked *w, struct block_case c) {
    *w = (struct worked){.positions = 1, .places = 1, .taps = 1};
    c.groups += !c.groups;
    c.cap = c.cap > 0 ? c.cap : INFINITY;
    for (int a = 0; a < AXES; a++) {
        w->positions *= c.singles[a] += !c.singles[a];
        w->places *= c.windowed[a] += !c.windowed[a];
        w->taps *= c.kernel[a] += !c.kernel[a];
        c.stride[a] += !c.stride[a];
        c.dilation[a] += !c.dilation[a];
    }
    const int singles = c.groups * c.rows * w->positions, windowed = c.groups * c.channels * w->places;
    w->c = c;
    w->columns = c.channels * w->taps;
    w->inputs = c.kind == DECONV ? singles : windowed;
    w->outputs = c.kind == DECONV ? windowed : singles;
    w->n_kernel = c.groups * c.rows * w->columns;
    w->n_bias = c.bias ? c.groups * (c.kind == DECONV ? c.channels : c.rows) : 0;
}

static void draw_samples(struct worked *w) {
    float samples[B * MAX_ENTRIES];
    for (int i = 0; i < B * w->inputs; i++) {
        samples[i] = (float)sin(i * i + 1);
        w->x[0][i / w->inputs][i % w->inputs] = samples[i];
        w->x[1][i / w->inputs][i % w->inputs] = fmaxf(samples[i], 0);
    }
    sunder_error err;
    assert_ok(npy_write("x.npy", &(struct named_array){"", SHAPE(B, w->inputs), DTYPE_F32, samples}, &err), &err);
}

#define DRAWN "initializer { normal_initializer { mean: 0.1 standard_deviation: 0.3 } }"

static const char *experiment_of(const struct block_case *c) {
    const char *weights = c->bias ? "weights: ['a', 'b']" : "weights: 'a'";
    const char *second = scratch_format(
        "objective_function { layer_term { layer: 'loss2' } } layer { name: 'x2' parents: 'x' relu {} }"
        "layer { name: 'y2' parents: 'x2' %s %s %s } } layer { name: 'loss2' parents: 'y2' l2_norm2 {} }",
        weights, c->layer, c->second == TIED ? "transpose: true" : "");
    return scratch_format(
        KFAC(1, "damping_act: '%g' damping_err: '%g' damping_bn_act: '%g' damping_bn_err: '%g' use_pi: %d "
                "learning_rate_factor: %g max_update_norm: %g max_factor_size: %d") //
        "trainer { mini_batch_size: %d } optimizer { sgd { learn_rate: %g } }"
        "data_reader { reader { name: 'numpy' role: 'train' data_filename: 'x.npy' disable_labels: true"
        "  disable_responses: true } }"
        "model { objective_function { layer_term { layer: 'loss' } } weights { name: 'a' " DRAWN " } %s"
        "  layer { name: 'in' input { data_field: 'samples' } } layer { name: 'x' parents: 'in' reshape { dims: [%s] } "
        "}"
        "  layer { name: 'y' parents: 'x' %s %s } } layer { name: 'loss' parents: 'y' l2_norm2 {} } }" AND
        "model { %s }",
        damping_act, damping_err, damping_bn_act, damping_bn_err, c->pi, rate_factor, c->cap, c->max_factor_size, B,
        rate, c->bias ? "weights { name: 'b' " DRAWN " }" : "", c->dims, weights, c->layer, c->second ? second : "");
}

static void check_block(const struct block_case *c, int number) {
    static struct worked w;
    set_up(&w, *c);
    draw_samples(&w);
    const int count = w.n_kernel + w.n_bias, stored = c->kind == NORM ? 2 * count : count; /* with the statistics */
    double after[MAX_ENTRIES];
    run(experiment_of(&w.c), "--precision=fp64 --max_steps=0 --out=before");
    run(experiment_of(&w.c), "--precision=fp64 --out=after");
    scratch_weights("before", stored, w.weights);
    scratch_weights("after", stored, after);
    assert_int_equal(scratch_remove("before") || scratch_remove("after"), 0);
    work_out(&w);
    for (int i = 0; i < count; i++)
        if (!(fabs((w.weights[i] - after[i]) / rate - w.step[i]) <= 1e-11) || w.step[i] == 0)
            FAIL("case %d, %s }: entry %d of the step is %.15g, not %.15g", number, c->layer, i,
                 (w.weights[i] - after[i]) / rate, w.step[i]);
}

#define FC(fields) "fully_connected { num_neurons: 4 " fields
#define PER_CHANNEL(bias) "channelwise_fully_connected { output_channel_dims: 2 bias { value: " #bias " }"
#define NO_BIAS " has_bias { value: false }"

// clang-format off
static const struct block_case cases[] = {
    {FC(""), "6", DENSE, 4, 6},
    {FC("has_bias: true"), "2, 3", DENSE, 4, 6, .bias = true, .pi = true},
    {FC("transpose: true"), "6", DENSE, 4, 6},
    {FC("has_bias: true transpose: true"), "6", DENSE, 4, 6, .bias = true, .cap = 0.01},
    {FC("has_bias: true"), "6", DENSE, 4, 6, .bias = true, .pi = true, .max_factor_size = 2},
    {FC("has_bias: true"), "6", DENSE, 4, 6, .bias = true, .pi = true, .second = SHARED},
    {FC(""), "4", DENSE, 4, 4, .second = TIED},
    {PER_CHANNEL(true), "3, 4", CHANNELWISE, 2, 4, 1, {3}, {3}, .bias = true, .pi = true},
    {PER_CHANNEL(false), "3, 2, 2", CHANNELWISE, 2, 4, 1, {3}, {3}, .cap = 0.01},

    {"convolution { num_dims: 2 out_channels: 3 kernel_size: [2, 3]" NO_BIAS,
     "2, 4, 5", CONV, 3, 2, 1, {3, 3}, {4, 5}, {2, 3}},
    {"convolution { num_dims: 2 out_channels: 3 kernel_size: [2, 3] padding: [0, 1]",
     "2, 4, 5", CONV, 3, 2, 1, {3, 5}, {4, 5}, {2, 3}, .pad = {0, 1}, .bias = true, .pi = true, .cap = 0.01},
    {"convolution { num_dims: 1 out_channels: 6 kernel_size: 3 stride: 2 padding: 2 dilation: 3 groups { value: 2 }",
     "4, 9", CONV, 3, 2, 2, {4}, {9}, {3}, {2}, {2}, {3}, .bias = true, .pi = true},
    {"convolution { num_dims: 3 out_channels: 2 kernel_size: [2, 1, 3] stride: [1, 2, 1] padding: [1, 0, 1]",
     "2, 2, 3, 4", CONV, 2, 2, 1, {3, 2, 4}, {2, 3, 4}, {2, 1, 3}, {1, 2, 1}, {1, 0, 1}, .bias = true},
    {"convolution { num_dims: 2 out_channels: 2 kernel_size: 3 padding: 1 periodic: true",
     "2, 3, 4", CONV, 2, 2, 1, {3, 4}, {3, 4}, {3, 3}, .pad = {1, 1}, .bias = true, .periodic = true},
    {"convolution { num_dims: 1 out_channels: 2 kernel_size: 2",
     "4, 5", CONV, 2, 4, 1, {4}, {5}, {2}, .bias = true, .pi = true, .max_factor_size = 5},
    {"convolution { num_dims: 1 out_channels: 2 kernel_size: 2",
     "3, 5", CONV, 2, 3, 1, {4}, {5}, {2}, .bias = true, .second = SHARED},

    {"deconvolution { num_dims: 1 out_channels: 6 kernel_size: 3 stride: 2 dilation: 2 groups { value: 2 }",
     "4, 3", DECONV, 2, 3, 2, {3}, {9}, {3}, {2}, .dilation = {2}, .bias = true, .pi = true},
    {"deconvolution { num_dims: 2 out_channels: 3 kernel_size: [2, 3] stride: 2 padding: [0, 1] output_padding: [1, 0]",
     "2, 2, 3", DECONV, 2, 3, 1, {2, 3}, {5, 5}, {2, 3}, {2, 2}, {0, 1}, .bias = true, .cap = 0.01},
    {"deconvolution { num_dims: 3 out_channels: 2 kernel_size: 2 stride: 2" NO_BIAS,
     "3, 1, 2, 2", DECONV, 3, 2, 1, {1, 2, 2}, {2, 4, 4}, {2, 2, 2}, {2, 2, 2}, .max_factor_size = 8},

    {"batch_normalization { epsilon: 0.125", "3, 2, 4", NORM, 1, 1, 3, {2, 4}, {2, 4}, .bias = true, .cap = 0.01},
    {"batch_normalization { epsilon: 0.125", "3", NORM, 1, 1, 3, .bias = true, .pi = true, .max_factor_size = 2},
};
// clang-format on

TEST(each_block_matches_a_dense_solve) {
    for (int i = 0; i < COUNT(cases); i++)
        check_block(&cases[i], i);
}

int main(void) {
    const struct CMUnitTest tests[] = {IN_SCRATCH(each_block_matches_a_dense_solve)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
