#include "graph/sliding.h"

#include <inttypes.h>

enum { GEOMETRY_MAX = 1 << 14 }; /* keeps products with a tensor's extent within 64 bits */

struct access sliding_forward(struct sliding s, int loop) {
    return window(loop, s.stride, -s.pad, sliding_reach(s));
}

struct access sliding_backward(struct sliding s, int loop) {
    return windows_over(loop, s.stride, -s.pad, sliding_reach(s));
}

bool sliding_check_rank(struct graph *g, const struct shape *x) {
    if (x->rank <= SPATIAL_FIRST || x->rank > SPATIAL_FIRST + SPATIAL_MAX)
        graph_fail(g, SUNDER_ERR_SHAPE, "shape %s is not samples, channels and 1 to %d spatial axes", shape_text(x).s,
                   SPATIAL_MAX);
    return !graph_failed(g);
}

bool sliding_check(struct graph *g, struct sliding s) {
    if (s.size < 1 || s.size > SHAPE_MAX_ENTRIES || s.pad < 0 || s.pad > SHAPE_MAX_ENTRIES)
        graph_fail(g, SUNDER_ERR_SHAPE, "a window of %" PRId64 " with padding %" PRId64 " is out of range", s.size,
                   s.pad);
    if (min64(s.stride, s.dilation) < 1 || max64(s.stride, s.dilation) > GEOMETRY_MAX)
        graph_fail(g, SUNDER_ERR_SHAPE, "stride %" PRId64 " and dilation %" PRId64 " must lie between 1 and %d",
                   s.stride, s.dilation, GEOMETRY_MAX);
    return !graph_failed(g);
}

int64_t sliding_positions(struct graph *g, struct sliding s, int64_t extent) {
    if (sliding_check(g, s) && sliding_reach(s) > extent + 2 * s.pad)
        graph_fail(g, SUNDER_ERR_SHAPE,
                   "a window that spans %" PRId64 " does not fit an axis of %" PRId64 " with padding %" PRId64,
                   sliding_reach(s), extent, s.pad);
    return graph_failed(g) ? 0 : (extent + 2 * s.pad - sliding_reach(s)) / s.stride + 1;
}
