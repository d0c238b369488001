#include "data/reader.h"

#include <string.h>

void reader_one_hot(const struct reader_request *request, int64_t label) {
    const struct range classes = request->box.range[0];
    memset(request->out, 0, (size_t)(range_length(classes) * dtype_size(request->dtype)));
    if (label >= classes.lo && label < classes.hi)
        dtype_store(request->dtype, request->out, label - classes.lo, 1);
}

void reader_each_run(const struct reader_request *request, const struct shape *shape, reader_run_fn *read_run,
                     const void *source) {
    /* A run spans the last axis that the box does not cover, and all axes after it. */
    struct box starts = request->box;
    int64_t length = 1;
    for (int d = shape->rank - 1; d >= 0; d--) {
        const int64_t extent = range_length(starts.range[d]);
        length *= extent;
        starts.range[d].hi = starts.range[d].lo + min64(extent, 1);
        if (extent < shape->dim[d])
            break;
    }
    char *out = request->out;
    int64_t at[SHAPE_MAX_RANK] = {0};
    for (bool more = box_first(&starts, at); more; more = box_next(&starts, at)) {
        int64_t first = 0;
        for (int d = 0; d < shape->rank; d++)
            first = first * shape->dim[d] + at[d];
        read_run(source, (struct range){first, first + length}, request->dtype, out);
        out += length * dtype_size(request->dtype);
    }
}
