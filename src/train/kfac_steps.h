/* The host's part in K-FAC: it picks each training step's work, and tells what a refresh has found. */
#ifndef SUNDER_TRAIN_KFAC_STEPS_H
#define SUNDER_TRAIN_KFAC_STEPS_H

#include "base/error.h"

struct trainer;

/* Before a training step's programs are chosen. Sets the model's kfac_work, and the states that a refresh reads. */
void kfac_steps_prepare(struct trainer *t);

/* For a state that a checkpoint lacked. If that is a block's, the next step starts all the averages anew. */
void kfac_steps_state_is_new(struct trainer *t, const char *name);

/* Collective, after the step and before anything else runs. */
sunder_status kfac_steps_report(struct trainer *t, sunder_error *err);

#endif
