/* Inside data/: changes made to each whole sample as it is read. To add one, add a row to the table in transform.c. */
#ifndef SUNDER_DATA_TRANSFORM_H
#define SUNDER_DATA_TRANSFORM_H

#include "data/reader.h"

struct transforms {
    struct transform *at;
    int count;
};

/* Those of a reader's message, for samples of this shape. They lie in the setup's pool. */
sunder_status transforms_create(const struct reader_setup *setup, const struct shape *shape, struct transforms *out,
                                sunder_error *err);

void transforms_apply(const struct transforms *transforms, double *sample, int64_t entries);

#endif
