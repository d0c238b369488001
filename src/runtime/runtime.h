/* Compiles graphs for this rank, replays them, and holds the named state that they share. */
#ifndef SUNDER_RUNTIME_RUNTIME_H
#define SUNDER_RUNTIME_RUNTIME_H

#include "comm/comm.h"
#include "compile/layout.h"
#include "graph/graph.h"

struct runtime;
struct executable;

/* `backend` is "cpu" or "ref". The runtime borrows `comm`. Kernels use as many threads as OpenMP offers at the time. */
sunder_status runtime_create(struct comm *comm, const char *backend, struct runtime **out, sunder_error *err);
void runtime_free(struct runtime *runtime); /* after its executables */

/* Collective, and the ranks agree on the status. Pass the graph even if building it failed: that error is returned.
 * Creates the states that the program names, as zeros, if they are new. The graph may be freed afterwards. */
sunder_status runtime_compile(struct runtime *runtime, struct graph *g, const struct layout *layout,
                              struct executable **out, sunder_error *err);
void executable_free(struct executable *executable);

/* This rank's box of a feed. False if the program never reads that feed. */
bool executable_feed_box(const struct executable *executable, int slot, struct box *box);

/* Collective, and allocates nothing. feeds[slot] is this rank's box of each feed that is read, dense and row-major.
 * The status is this rank's own: after a kernel fails it still takes part in the run's communication. */
sunder_status executable_run(struct executable *executable, const void *const *feeds, sunder_error *err);

/* The whole of an output, dense and row-major. It lasts until the runtime next compiles or runs anything. */
const void *executable_output(const struct executable *executable, int slot);

/* The memory that a run needs on this rank, apart from state and feeds. */
int64_t executable_arena_bytes(const struct executable *executable);

/* One line a step of the program: its origin, kernel and result. The caller frees it with mem_free; NULL if out of
 * memory. */
char *executable_listing(const struct executable *executable);

/* Creates a state, as zeros, if it is new. Fails if it exists with another shape or dtype. */
sunder_status runtime_state_declare(struct runtime *runtime, const char *name, const struct tensor_type *type,
                                    sunder_error *err);

/* NULL if there is no such state. */
const struct tensor_type *runtime_state_type(const struct runtime *runtime, const char *name);

/* Copy a range of an existing state's entries, counted row-major, in its own dtype. Every rank holds every state
 * whole, so all must write the same. */
void runtime_state_read(const struct runtime *runtime, const char *name, struct range entries, void *out);
void runtime_state_write(struct runtime *runtime, const char *name, struct range entries, const void *in);

#endif
