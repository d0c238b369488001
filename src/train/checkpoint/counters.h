/* The state of a run that is not in tensors: counters, running metrics, and what callbacks keep. */
#ifndef SUNDER_TRAIN_CHECKPOINT_COUNTERS_H
#define SUNDER_TRAIN_CHECKPOINT_COUNTERS_H

#include <jansson.h>

#include "base/error.h"

struct trainer;

/* NULL if out of memory. */
json_t *counters_save(struct trainer *t);

/* After the tensors, since a learning rate that the experiment has changed replaces the saved one. */
sunder_status counters_restore(struct trainer *t, json_t *saved, sunder_error *err);

#endif
