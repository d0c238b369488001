/* Telling a person how the run goes: a line an epoch, and on a terminal a live bar. */
#ifndef SUNDER_TRAIN_PROGRESS_H
#define SUNDER_TRAIN_PROGRESS_H

#include "train/record.h"

struct trainer;

enum { PROGRESS_LINE_BYTES = 1024, PROGRESS_MAX_BAR = 200 };

/* It starts zeroed. */
struct progress {
    /* What the progress_bar callback sets. 0 is the default. */
    bool everywhere; /* where there is no terminal, write the bar as whole lines */
    bool scientific;
    int64_t interval, newline_interval, window, bar_width;

    double step_seconds, step_samples; /* moving averages within the pass */
    double seconds_since_shown;
};

/* Before the first step: how the work is divided, and in what precision. */
void progress_layout(struct trainer *t);

/* After a step; after an epoch and its validation; after the test pass. */
void progress_step(struct trainer *t);
void progress_epoch(struct trainer *t);
void progress_test(struct trainer *t);

#endif
