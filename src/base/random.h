/* Counter-based random numbers (Philox4x32-10). A number is a function of (key, step, index) alone, so it is the
 * same on any rank, thread and instruction set, and there is no generator state to save. */
#ifndef SUNDER_BASE_RANDOM_H
#define SUNDER_BASE_RANDOM_H

#include "base/util.h"

enum distribution {
    RANDOM_UNIFORM, /* on [0, 1), in steps of 2^-24 */
    RANDOM_NORMAL   /* mean 0, variance 1 */
};

/* `purpose` and `name` tell streams apart: ("dropout", layer name), ("shuffle", reader role), ... */
uint64_t random_key(uint64_t seed, int trainer, const char *purpose, const char *name);

/* 64 random bits. */
uint64_t random_bits(uint64_t key, uint64_t step, uint64_t index);

/* Numbers first to first + count - 1 of a stream. Do not use one key with both this and random_bits. */
void random_fill(enum distribution distribution, uint64_t key, uint64_t step, int64_t first, int64_t count, float *out);

#endif
