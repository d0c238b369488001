/* A schedule with repeats. A task whose results are dropped is listed a second time, just before the backward pass
 * needs them, and so is whatever it reads that has gone by then. Lowering always reads a value's latest copy, so the
 * first dies early. The very same kernels run again, and no result changes by a bit. */
#ifndef SUNDER_COMPILE_REPEATS_H
#define SUNDER_COMPILE_REPEATS_H

#include "compile/tasks.h"

/* What is known of a task. A time is a place in the schedule without repeats, and work is counted in bytes of memory
 * traffic. */
struct step {
    struct range reads, writes; /* in the list of values */
    double bytes, work;         /* on rank 0 */
    int expires;                /* the time at which a state that it reads is assigned */
    int owner;                  /* the task whose memory it views, or itself */
    bool repeatable, saved;     /* the second: the backward pass reads it */
    bool dropped, gone;         /* the choice; and whether a reader would have to rebuild it just now */
};

struct stay {
    double bytes;
    int owner;       /* the value whose memory it views, or itself */
    int first, last; /* places in the new order */
};

struct repeats {
    const struct tasks *t;
    struct step *step; /* by task */
    struct stay *stay; /* by node id */
    LIST(int) values;
    int turn;          /* the time at which the forward pass is over */
    int *order, *time; /* by place in the new order, which has room for each task twice */
    int count;         /* of its places */
    double *change;    /* in the memory in use, by place */
    struct pool pool;
    bool failed;
};

struct footprint {
    double *bytes; /* by time: the most in use then, or in the repeats just before */
    int peak;      /* a time */
    double work;
};

/* Returns false if memory runs out. Call repeats_free either way. */
bool repeats_init(struct repeats *r, const struct tasks *t);
void repeats_free(struct repeats *r);

/* Makes the order that follows from which steps are dropped, and finds what it takes. */
void repeats_arrange(struct repeats *r, struct footprint *out);

#endif
