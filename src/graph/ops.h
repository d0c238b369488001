/* The builders of every op. Each checks its operands, and fails the graph with a message that gives their shapes. */
#ifndef SUNDER_GRAPH_OPS_H
#define SUNDER_GRAPH_OPS_H

#include "base/random.h"
#include "graph/graph.h"

/* A set of axes. */
#define AXIS(d) (1U << (d))
#define AXES_FROM(d) (~0U << (d)) /* d and all after it */

/* ---- Entry by entry ---- */

/* A number. It takes the dtype of what it is combined with; on its own it is fp64. */
struct value graph_scalar(struct graph *g, double number);

/* An entrywise formula over the C variables that follow it, which must be plain names:
 *
 *     v = MAP(g, "decay * v + (1 - decay) * square(grad)", decay, v, grad);
 *
 * It has numbers, + - * /, the comparisons < <= > >= == != (which give 0 or 1), parentheses, `epsilon` (the machine
 * epsilon of the first variable's dtype) and the functions of graph/scalar.h. Operands are scalars, or have one rank
 * and broadcast along dims of 1. Scalars take the dtype of the others, which must agree. */
#define MAP(g, formula, ...)                                                                                           \
    graph_map(g, formula, #__VA_ARGS__, COUNT(((struct value[]){__VA_ARGS__})), (struct value[]){__VA_ARGS__})

/* `names` is a list such as "a, b", with one name for each of the `count` values. */
struct value graph_map(struct graph *g, const char *formula, const char *names, int count, const struct value *values);

/* Broadcasts x to the shape of `type` and converts it to its dtype. The result has that type's roles. */
struct value graph_expand(struct graph *g, struct value x, const struct tensor_type *type);
struct value graph_cast(struct graph *g, struct value x, enum dtype dtype);
struct value graph_stop_gradient(struct graph *g, struct value x);

/* x with other roles, for the ops that read it. It costs nothing unless those then need other boxes. */
struct value graph_with_roles(struct graph *g, struct value x, const enum role *roles);

/* Each entry is its own index along `axis`. */
struct value graph_iota(struct graph *g, const struct tensor_type *type, int axis);

/* Entry i, counted row-major, is number i of the stream (key, step) of base/random.h. `step` is an fp64 scalar. */
struct value graph_random(struct graph *g, const struct tensor_type *type, enum distribution distribution, uint64_t key,
                          struct value step);

/* The same, as the rows from `first` on of a tensor that is longer along axis 0. `first` is an fp64 scalar. */
struct value graph_random_from(struct graph *g, const struct tensor_type *type, enum distribution distribution,
                               uint64_t key, struct value step, struct value first);

/* ---- Reductions. Reduced axes stay, as dims of 1. Sums accumulate in double. ---- */

enum combiner { COMBINE_NONE, COMBINE_SUM, COMBINE_MAX, COMBINE_MIN };

/* Entries that tie for a maximum or minimum share its gradient equally. */
struct value graph_reduce(struct graph *g, struct value x, enum combiner combiner, unsigned axes);
struct value graph_sum(struct graph *g, struct value x, unsigned axes);
struct value graph_mean(struct graph *g, struct value x, unsigned axes);

/* An fp64 scalar: how many entries of these values are not finite. It passes over NO_VALUE, and changes the layout. */
struct value graph_count_not_finite(struct graph *g, int count, const struct value *values);

/* A product in Einstein's notation, one letter an axis: "nk,ok->no". A letter stands in two or three of the terms. */
struct value graph_matmul(struct graph *g, struct value a, struct value b, const char *notation);

/* The same product, by one op that stores no scores if it is softmax(scale * q k^T + mask) v for matrices that are
 * stacked by sample, or by sample and head. Any of them may be transposed. */
struct value graph_as_attention(struct graph *g, struct value product);

/* ---- Rearranging ---- */

struct value graph_reshape(struct graph *g, struct value x, const struct shape *shape);
struct value graph_transpose(struct graph *g, struct value x, const int *axes); /* dim d is x's dim axes[d] */
struct value graph_slice(struct graph *g, struct value x, int axis, int64_t begin, int64_t end);
struct value graph_concat(struct graph *g, int count, const struct value *parts, int axis);
struct value graph_pad(struct graph *g, struct value x, int axis, int64_t before, int64_t after); /* with zeros */

/* ---- Sliding windows over x[sample, channel, 1 to 3 spatial axes]. Arrays have an entry a spatial axis. ---- */

enum { SPATIAL_MAX = 3 };

struct conv {
    int64_t stride[SPATIAL_MAX], pad[SPATIAL_MAX], dilation[SPATIAL_MAX];
    int64_t groups;
};

/* Cross-correlation with w[filter, channel / groups, kernel...]. */
struct value graph_conv(struct graph *g, struct value x, struct value w, const struct conv *conv);

/* The transpose of that, with w[channel, filter / groups, kernel...]. */
struct value graph_deconv(struct graph *g, struct value x, struct value w, const struct conv *conv,
                          const int64_t *output_padding);

enum pool_mode {
    POOL_MAX,            /* never picks padding; the first of equals wins */
    POOL_AVERAGE,        /* padding counts as zeros */
    POOL_AVERAGE_NO_PAD, /* padding does not count */
    POOL_SUM
};

struct pooling {
    enum pool_mode mode;
    int64_t size[SPATIAL_MAX], stride[SPATIAL_MAX], pad[SPATIAL_MAX];
};

struct value graph_pool(struct graph *g, struct value x, const struct pooling *pooling);

/* Repeats each entry factors[axis] times along each spatial axis. */
struct value graph_upsample(struct graph *g, struct value x, const int64_t *factors);

/* ---- For K-FAC. These have no gradients. ---- */

/* The patches of x[sample, channel, spatial...]: what a convolution multiplies by one filter, in the filter's order. */
struct gram {
    struct value windows_of; /* a convolution of x, or a deconvolution that gives x's shape; NO_VALUE for 1x1 windows */
    int64_t groups;
    struct range channels; /* those of each group that go into a patch */
    bool ones;             /* each patch ends with a 1 */
};

/* The sum of patch * patch^T over the samples and positions, as [group, i, j]. */
struct value graph_gram(struct graph *g, struct value x, const struct gram *gram);

enum factorisation { FACTORISE_CHOLESKY, FACTORISE_EIGEN };

struct inverted {
    struct value inverse;
    struct value raised; /* fp64 [..., 1, 1]: what had to be added to the damping, and mostly 0 */
};

/* (a + diag(damping))^-1 for symmetric a[..., n, n] and a positive fp64 damping[..., 1, n]. Where that is not clearly
 * positive definite in a's dtype, the damping is raised until it is. A matrix that is not finite gives NaNs. */
struct inverted graph_invert(struct graph *g, struct value a, struct value damping, enum factorisation how);

/* ---- Made of the ops above, with a cheaper gradient than theirs ---- */

struct value graph_softmax(struct graph *g, struct value x, unsigned axes);
struct value graph_log_softmax(struct graph *g, struct value x, unsigned axes);

/* log(p). Of a softmax it is the log-softmax of that softmax's input, which cannot underflow. */
struct value graph_log_probability(struct graph *g, struct value p);

/* y = scale * (x - mean) / sqrt(variance + epsilon) + bias, with the statistics of n entries taken over `axes`. */
struct norm {
    unsigned axes;
    int64_t groups; /* above 1: axis 0 is among the axes, and each of this many blocks of it has its own statistics */
    double epsilon;
    double variance_floor; /* a smaller variance is raised to this */
    bool unbiased;         /* the variance divides by n - 1 */
};

struct normalized {
    struct value y;
    struct value standardized; /* y before the scale and the bias */
    /* Without gradients, and with dims of 1 on the axes. With groups: the mean over those groups that have n > 1. */
    struct value mean, variance;
    bool informative; /* some n > 1. Where n is 1 the variance is taken as 1, and y is the bias */
};

/* `scale` and `bias` broadcast against x, and either may be NO_VALUE. */
struct normalized graph_normalize(struct graph *g, struct value x, struct value scale, struct value bias,
                                  const struct norm *norm);

#endif
