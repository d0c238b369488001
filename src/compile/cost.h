/* What a program costs. Flops and bytes are counted; seconds are predicted from a machine's figures. */
#ifndef SUNDER_COMPILE_COST_H
#define SUNDER_COMPILE_COST_H

#include "compile/machine.h"
#include "graph/graph.h"

struct call;
struct instruction;
struct node;
struct program;

/* Of one run on one rank. Bytes are doubles, since a plan that cannot fit may count past any integer. */
struct cost {
    double arena_bytes, state_bytes, feed_bytes;
    double mpi_bytes;  /* MPI's scratch copy of the largest all-reduce */
    double code_bytes; /* what calling oneDNN at all brings into memory */
    double bytes_sent;
    double seconds, transfer_seconds; /* the second is the part of the first that goes to communication */
};

static inline double cost_peak_bytes(const struct cost *cost) {
    return cost->arena_bytes + cost->state_bytes + cost->feed_bytes + cost->mpi_bytes + cost->code_bytes;
}

/* Of a program whose memory is planned. `seconds` is NULL, or gets the time that each instruction holds the rank. */
sunder_status cost_of_program(const struct program *program, const struct machine *machine, struct cost *out,
                              double *seconds, sunder_error *err);

/* Of one kernel: two for each multiply-add of a product as the textbook does it, and its views' bytes. */
double cost_call_flops(const struct call *call);
double cost_call_bytes(const struct call *call);

/* An all-reduce among p ranks sends 2 (p - 1) / p of its bytes from each. */
double cost_bytes_sent(const struct program *program, const struct instruction *in);

double cost_multiply_adds(const struct graph *g, const struct node *n); /* on all ranks together */

/* The textbook count for a whole graph, whatever its layouts: two for each multiply-add of the products and
 * convolutions that its results need, padding included. */
sunder_status cost_flops(const struct graph *g, const struct layout *layout, double *flops, sunder_error *err);

#endif
