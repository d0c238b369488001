/* Checking that all ranks made the same call. If they had not, they would wait for messages that nobody sends. */
#ifndef SUNDER_MATRIX_ARGUMENTS_H
#define SUNDER_MATRIX_ARGUMENTS_H

#include "comm/comm.h"

enum { ARGUMENTS_MAX = 8 };

struct argument {
    const char *name;
    int64_t value;
};

/* Collective, and the ranks agree on the status. Each {name, value} that follows must be as on rank 0. */
#define ARGUMENTS_AGREE(comm, err, ...)                                                                                \
    arguments_agree(comm, __func__, (const struct argument[ARGUMENTS_MAX]){__VA_ARGS__}, err)

sunder_status arguments_agree(struct comm *comm, const char *function, const struct argument *arguments,
                              sunder_error *err);

/* A number as an argument's value. */
int64_t arguments_bits(double number);

#endif
