/* What convolution and pooling share: a window that slides along each spatial axis of x[n, c, ...]. */
#ifndef SUNDER_GRAPH_SLIDING_H
#define SUNDER_GRAPH_SLIDING_H

#include "graph/op.h"

enum { SPATIAL_FIRST = 2 };

/* Position o of the window covers x[o * stride - pad + k * dilation] for 0 <= k < size. */
struct sliding {
    int64_t size, stride, pad, dilation;
};

static inline int64_t sliding_reach(struct sliding s) {
    return (s.size - 1) * s.dilation + 1;
}

static inline struct sliding conv_sliding(const struct conv_params *p, int dim) {
    const int s = dim - SPATIAL_FIRST;
    return (struct sliding){p->w.dim[dim], p->conv.stride[s], p->conv.pad[s], p->conv.dilation[s]};
}

static inline struct sliding pool_sliding(const struct pool_params *p, int dim) {
    const int s = dim - SPATIAL_FIRST;
    return (struct sliding){p->pooling.size[s], p->pooling.stride[s], p->pooling.pad[s], 1};
}

/* The entries of one window. */
static inline int64_t conv_pool_taps(const struct conv_pool_params *p) {
    int64_t taps = 1;
    for (int d = SPATIAL_FIRST; d < p->pooled.rank; d++)
        taps *= p->window[d - SPATIAL_FIRST];
    return taps;
}

/* All that one pooled entry sees of x. */
static inline struct sliding conv_pool_sliding(const struct conv_pool_params *p, int dim) {
    const struct sliding s = conv_sliding(&p->conv, dim);
    const int64_t window = p->window[dim - SPATIAL_FIRST];
    return (struct sliding){(window - 1) * s.stride + sliding_reach(s), window * s.stride, s.pad, 1};
}

/* How a loop over y's positions reads x, and how a loop over x's reads y. */
struct access sliding_forward(struct sliding s, int loop);
struct access sliding_backward(struct sliding s, int loop);

/* These fail the graph, and return false or 0, for a geometry that is not valid. */
bool sliding_check_rank(struct graph *g, const struct shape *x);
bool sliding_check(struct graph *g, struct sliding s);
int64_t sliding_positions(struct graph *g, struct sliding s, int64_t extent);

#endif
