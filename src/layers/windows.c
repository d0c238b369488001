/* Layers that slide a window over 1 to 3 spatial axes: convolution, deconvolution, pooling and upsampling. */
#include "layers/registry.h"

/* The input's number of spatial axes, or 0 after failing. `num_dims` matters only where it says how often to repeat a
 * single size. */
static int spatial_axes(struct layer_call *c, int64_t num_dims, size_t sizes_given) {
    const struct shape dims = layer_dims(c->g, c->input[0]);
    const int axes = dims.rank - 1;
    if (axes < 1 || axes > SPATIAL_MAX)
        layer_misfit(c, "its input needs channels and 1 to %d spatial dims, but has %s", SPATIAL_MAX,
                     shape_text(&dims).s);
    else if (num_dims != 0 && num_dims != axes && sizes_given == 1)
        layer_misfit(c, "num_dims is %" PRId64 ", but the input of %s has %d spatial dims", num_dims,
                     shape_text(&dims).s, axes);
    else if (num_dims != 0 && num_dims != axes)
        layer_notice(c, "where num_dims disagrees with both a layer's input and its window, it has no effect");
    return graph_failed(c->g) ? 0 : axes;
}

/* A field with one number for all axes, or one for each. */
struct list {
    const char *field;
    size_t count;
    const int64_t *values;
};

#define FIELD(p, name) ((struct list){#name, (p)->n_##name, (p)->name})

enum need { REQUIRED, ONE_IF_ABSENT, ZERO_IF_ABSENT }; /* and only the last may be 0 */

static void read_list(struct layer_call *c, struct list list, enum need need, int axes, int64_t *out) {
    const int64_t least = need != ZERO_IF_ABSENT;
    if (list.count != 1 && list.count != (size_t)axes && (list.count || need == REQUIRED)) {
        layer_misfit(c, "%s has %zu entries, but the input has %d spatial dims", list.field, list.count, axes);
        return;
    }
    for (int d = 0; d < axes; d++) {
        out[d] = list.count ? list.values[list.count > 1 ? d : 0] : least;
        if (out[d] < least || out[d] > INT32_MAX)
            layer_fail(c, "%s is %" PRId64 ", but must lie between %" PRId64 " and %d", list.field, out[d], least,
                       INT32_MAX);
    }
}

/* What the messages of the two convolutions have in common. */
struct convolution {
    int64_t num_dims, filters, groups;
    struct list kernel, stride, padding, dilation;
    bool bias, tensor_ops;
    size_t n_periodic;
    const protobuf_c_boolean *periodic;
};

#define CONVOLUTION(p)                                                                                                 \
    ((struct convolution){(p)->num_dims, (p)->out_channels, (p)->groups ? (p)->groups->value : 1,                      \
                          FIELD(p, kernel_size), FIELD(p, stride), FIELD(p, padding), FIELD(p, dilation),              \
                          !(p)->has_bias || (p)->has_bias->value, (p)->conv_tensor_op_mode != 0})

/* [1, 2, 3, 4] becomes [4, 1, 2, 3, 4, 1]. Padding that is wider than x takes whole copies first. */
static struct value wrap_around(struct graph *g, struct value x, int axis, int64_t width) {
    while (width > 0 && !graph_failed(g)) {
        const int64_t extent = graph_shape(g, x)->dim[axis], taken = min64(width, extent);
        const struct value end = graph_slice(g, x, axis, extent - taken, extent),
                           start = graph_slice(g, x, axis, 0, taken);
        x = graph_concat(g, 3, (struct value[]){end, x, start}, axis);
        width -= taken;
    }
    return x;
}

/* The input with the padding of its periodic axes, which is taken out of `conv`. */
static struct value pad_periodically(struct layer_call *c, const struct convolution *p, int axes, struct conv *conv) {
    struct value x = c->input[0];
    if (p->n_periodic > 1 && p->n_periodic != (size_t)axes)
        return layer_misfit(c, "periodic has %zu entries, but the input has %d spatial dims", p->n_periodic, axes);
    for (int d = 0; d < axes && p->n_periodic; d++)
        if (p->periodic[p->n_periodic > 1 ? d : 0]) {
            x = wrap_around(c->g, x, 2 + d, conv->pad[d]);
            conv->pad[d] = 0;
        }
    return x;
}

/* With `output_padding` it is the transposed convolution. */
static struct value convolve(struct layer_call *c, const struct convolution *p, const struct list *output_padding) {
    const int axes = spatial_axes(c, p->num_dims, p->kernel.count);
    const int64_t channels = graph_shape(c->g, c->input[0])->dim[1];
    if (p->filters < 1)
        return layer_fail(c, "out_channels is %" PRId64 ", but must be positive", p->filters);
    if (p->groups < 1 || channels % p->groups || p->filters % p->groups)
        return layer_misfit(
            c, "groups is %" PRId64 ", but must divide the %" PRId64 " input and %" PRId64 " output channels",
            p->groups, channels, p->filters);
    if (p->tensor_ops)
        layer_notice(c, "conv_tensor_op_mode has no effect on the CPU");

    struct conv conv = {.groups = p->groups};
    struct shape kernel =
        output_padding ? SHAPE(channels, p->filters / p->groups) : SHAPE(p->filters, channels / p->groups);
    int64_t extra[SPATIAL_MAX] = {0};
    kernel.rank += axes;
    read_list(c, p->kernel, REQUIRED, axes, kernel.dim + 2);
    read_list(c, p->stride, ONE_IF_ABSENT, axes, conv.stride);
    read_list(c, p->padding, ZERO_IF_ABSENT, axes, conv.pad);
    read_list(c, p->dilation, ONE_IF_ABSENT, axes, conv.dilation);
    if (output_padding)
        read_list(c, *output_padding, ZERO_IF_ABSENT, axes, extra);

    const int64_t entries = shape_valid(&kernel) ? shape_entries(&kernel) : 0; /* else layer_weights fails */
    struct weights_spec spec = {"_kernel", kernel, .fan_in = entries / p->filters, .fan_out = entries / channels};
    if (p->groups == 1) { /* groups are not split */
        spec.role[0] = output_padding ? ROLE_CHANNEL : ROLE_FILTER;
        spec.role[1] = output_padding ? ROLE_FILTER : ROLE_CHANNEL;
    }
    const struct value w = layer_weights(c, &spec), x = pad_periodically(c, p, axes, &conv);
    const struct value y = output_padding ? graph_deconv(c->g, x, w, &conv, extra) : graph_conv(c->g, x, w, &conv);
    layer_add_site(c, output_padding ? SITE_DECONV : SITE_CONV, x, y, p->bias);
    return p->bias ? layer_add_bias(c, "_bias", y, 1) : y;
}

struct value layer_convolution(struct layer_call *c) {
    const LbannData__Layer__Convolution *p = c->params;
    struct convolution convolution = CONVOLUTION(p);
    convolution.n_periodic = p->n_periodic;
    convolution.periodic = p->periodic;
    return convolve(c, &convolution, NULL);
}

struct value layer_deconvolution(struct layer_call *c) {
    const LbannData__Layer__Deconvolution *p = c->params;
    return convolve(c, &CONVOLUTION(p), &FIELD(p, output_padding));
}

/* A field's list if has_vectors is set, or else its scalar. */
#define CHOSEN_FIELD(p, name) ((p)->has_vectors ? FIELD(p, name) : (struct list){#name "_i", 1, &(p)->name##_i})

struct value layer_pooling(struct layer_call *c) {
    const LbannData__Layer__Pooling *p = c->params;
    static const char *const modes[] = {
        [POOL_MAX] = "max", [POOL_AVERAGE] = "average", [POOL_AVERAGE_NO_PAD] = "average_no_pad", NULL};
    const bool lists = p->n_pool_dims || p->n_pool_pads || p->n_pool_strides;
    const bool scalars = p->pool_dims_i || p->pool_pads_i || p->pool_strides_i;
    if (!*p->pool_mode)
        return layer_fail(c, "it needs a pool_mode: max, average or average_no_pad");
    if (!p->has_vectors && lists && !scalars)
        return layer_fail(c, "pool_dims, pool_pads and pool_strides need has_vectors: true");
    if (lists && scalars)
        layer_notice(c, "has_vectors picks either a pooling layer's lists or its _i fields, and the others are unused");

    struct pooling pooling = {.mode = (enum pool_mode)layer_choice(c, "pool_mode", p->pool_mode, modes)};
    const struct list size = CHOSEN_FIELD(p, pool_dims);
    const int axes = spatial_axes(c, p->num_dims, size.count);
    read_list(c, size, REQUIRED, axes, pooling.size);
    read_list(c, CHOSEN_FIELD(p, pool_strides), REQUIRED, axes, pooling.stride);
    read_list(c, CHOSEN_FIELD(p, pool_pads), ZERO_IF_ABSENT, axes, pooling.pad);
    return graph_failed(c->g) ? NO_VALUE : graph_pool(c->g, c->input[0], &pooling);
}

struct value layer_upsample(struct layer_call *c) {
    const LbannData__Layer__Upsample *p = c->params;
    if (!p->has_vectors && p->n_scale_factors && !p->scale_factors_i)
        return layer_fail(c, "scale_factors needs has_vectors: true");
    if (p->n_scale_factors && p->scale_factors_i)
        layer_notice(c, "has_vectors picks either scale_factors or scale_factors_i, and the other is unused");
    layer_choice(c, "upsample_mode", p->upsample_mode, (const char *[]){"nearest", NULL});
    const struct list given = CHOSEN_FIELD(p, scale_factors);
    int64_t factors[SPATIAL_MAX] = {0};
    read_list(c, given, REQUIRED, spatial_axes(c, p->num_dims, given.count), factors);
    return graph_failed(c->g) ? NO_VALUE : graph_upsample(c->g, c->input[0], factors);
}
