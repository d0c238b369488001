/* Running an experiment through the public interface, and keeping what it says. */
#ifndef SUNDER_TESTS_TRAIN_OUTCOME_H
#define SUNDER_TESTS_TRAIN_OUTCOME_H

#include <sunder/sunder.h>

#include "train/scratch.h"

struct outcome {
    sunder_status status;
    sunder_error err;
    bool started; /* the trainer was created */
    const char *log, *progress;
};

/* `arguments` are separated by spaces, and `text` may be NULL. */
struct outcome run_on(sunder_context *context, const char *text, const char *arguments);

/* The same on one rank. The run folder is "run" unless the arguments say otherwise. */
struct outcome attempt(const char *text, const char *arguments);
struct outcome attempt_plan(const char *text, const char *arguments); /* the plan is its log */

/* An attempt that must succeed. */
struct outcome run(const char *text, const char *arguments);

/* An attempt that must be refused before it starts, and leave no run folder. */
void assert_run_refused(const char *text, const char *arguments, sunder_status status, const char *message);

#endif
