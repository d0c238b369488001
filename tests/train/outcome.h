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

/* The end of main, for tests that compare a context of all ranks with one of this rank. It needs <sunder/mpi.h>. */
#define RUN_TOGETHER_AND_ALONE(tests, together, alone)                                                                 \
    sunder_error err;                                                                                                  \
    if (sunder_context_create(&(together), &err) != SUNDER_OK ||                                                       \
        sunder_context_create_mpi(MPI_COMM_SELF, &(alone), &err) != SUNDER_OK)                                         \
        return 1;                                                                                                      \
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);                                                    \
    sunder_context_free(alone);                                                                                        \
    sunder_context_free(together);                                                                                     \
    return failures

#endif
