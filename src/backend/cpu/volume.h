/* A channels-last piece seen as [sample][depth][height][width][channel]; one with fewer spatial axes gains leading axes
 * of 1. Sliding windows then need one loop nest for 1-D, 2-D and 3-D. */
#ifndef SUNDER_BACKEND_CPU_VOLUME_H
#define SUNDER_BACKEND_CPU_VOLUME_H

#include "compile/target.h"
#include "graph/sliding.h"

struct volume {
    int64_t samples, channels, sample_stride;
    struct range range[SPATIAL_MAX]; /* global */
    int64_t extent[SPATIAL_MAX], stride[SPATIAL_MAX];
};

/* The tensor's dim for a spatial axis of the volume; below SPATIAL_FIRST if it has none. */
static inline int volume_dim(int rank, int axis) {
    return rank - SPATIAL_MAX + axis;
}

static inline struct volume volume_of(const struct view *view) {
    struct volume v = {.samples = view_extent(view, 0), .channels = view_extent(view, 1)};
    v.sample_stride = v.channels;
    for (int axis = SPATIAL_MAX - 1; axis >= 0; axis--) {
        const int dim = volume_dim(view->box.rank, axis);
        v.range[axis] = dim < SPATIAL_FIRST ? (struct range){0, 1} : view->box.range[dim];
        v.extent[axis] = range_length(v.range[axis]);
        v.stride[axis] = v.sample_stride;
        v.sample_stride *= v.extent[axis];
    }
    return v;
}

#define SLIDING_NONE ((struct sliding){1, 1, 0, 1})

#endif
