/* Inside data/: random crops and flips of volumes, the same for a sample and its targets. A view maps a box of what the
 * model sees to a box of what is stored, so only that is read. */
#ifndef SUNDER_DATA_VIEW_H
#define SUNDER_DATA_VIEW_H

#include "data/reader.h"

/* Zeroed, it shows each field as it is stored. */
struct view {
    int axes; /* it acts on this many, the last of each volume */
    struct view_axis {
        int64_t stored, shown; /* extents */
        double flip_chance;
    } axis[SHAPE_MAX_RANK];
    bool is_volume[DATA_FIELDS];
    bool random; /* otherwise the crop is central, and nothing is flipped */
    uint64_t key;
};

/* From `volume_crop` and `volume_flip`. It is not random until the caller makes it so. */
sunder_status view_create(const struct reader *reader, const struct reader_setup *setup, struct view *out,
                          sunder_error *err);

struct shape view_shape(const struct view *view, const struct reader *reader, enum data_field field);
sunder_status view_read(const struct view *view, const struct reader *reader, const struct reader_request *request,
                        sunder_error *err);

#endif
