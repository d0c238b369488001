/* The insides of a runtime and an executable. */
#ifndef SUNDER_RUNTIME_INTERNAL_H
#define SUNDER_RUNTIME_INTERNAL_H

#include "backend/backend.h"
#include "base/names.h"
#include "compile/program.h"
#include "runtime/runtime.h"

struct state {
    struct tensor_type type;
    char *name;
    struct box box; /* this rank's */
    bool split;     /* some rank lacks a part */
    bool speaks;    /* of the ranks that hold this box, this one gives it to readers */
    char *data;     /* the box, row-major */
};

struct runtime {
    struct comm *comm;
    const struct backend *backend;
    LIST(struct state *) states;
    struct names state_index;
    char *arena; /* shared by all programs, and as large as the largest needs */
    int64_t arena_bytes;
    bool timing;
};

struct state *runtime_state(const struct runtime *runtime, const char *name); /* NULL if there is none */

struct executable {
    struct runtime *runtime;
    struct program program;
    struct kernel *kernel;        /* by instruction */
    struct comm_request *request; /* by instruction */
    char **base;                  /* by buffer: where it starts */
    struct comm **team;           /* NULL for a team of all ranks */
    int *output;                  /* by slot: the buffer */
    double *clock;                /* if runs are timed: when each instruction began, and when the last ended */
};

#endif
