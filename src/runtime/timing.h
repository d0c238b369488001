/* Timing each instruction of the programs that run. */
#ifndef SUNDER_RUNTIME_TIMING_H
#define SUNDER_RUNTIME_TIMING_H

#include "runtime/runtime.h"

void runtime_start_timing(struct runtime *runtime);

struct timed_instruction {
    const char *origin, *name; /* they last as long as the executable */
    struct shape shape;        /* of a kernel's loops or result */
    bool communicates;
    double flops, bytes; /* the textbook count of a product, and the operands and results, each once */
    double began, ended; /* in the last run, by seconds_now */
};

int executable_instructions(const struct executable *executable);
struct timed_instruction executable_timed(const struct executable *executable, int index);

/* What this rank's threads reach in half a second: in products that stay in L1, and in a sum of arrays that do not stay
 * in any cache. */
sunder_status runtime_measure_peaks(double *gflops, double *gbs, sunder_error *err);

#endif
