/* What must be the same when a run resumes: the network, the data, and what picks the samples and random numbers.
 * Layouts, precision, paths, callbacks, the length of the run and the optimizers' numbers are no part of it. */
#ifndef SUNDER_TRAIN_CHECKPOINT_IDENTITY_H
#define SUNDER_TRAIN_CHECKPOINT_IDENTITY_H

#include <jansson.h>

#include "base/error.h"

struct trainer;

/* An object from the names of the parts, such as "layer 'fc'", to what they are. Reads a little of the data. */
sunder_status identity_create(const struct trainer *t, json_t **out, sunder_error *err);

/* Fails with what differs. */
sunder_status identity_compare(json_t *saved, json_t *present, sunder_error *err);

#endif
