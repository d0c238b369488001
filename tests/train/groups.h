/* The start and end of main for a test whose last rank works alone, and whose other ranks work as a group. */
#ifndef SUNDER_TESTS_TRAIN_GROUPS_H
#define SUNDER_TESTS_TRAIN_GROUPS_H

#include <sunder/mpi.h>

static sunder_context *context; /* of this rank's group */
static int world_rank;

static inline void groups_begin(void) {
    int provided, ranks;
    MPI_Comm group;
    sunder_error err;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm_split(MPI_COMM_WORLD, world_rank == ranks - 1, 0, &group);
    if (sunder_context_create_mpi(group, &context, &err) != SUNDER_OK)
        MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Comm_free(&group); /* the context has its own */
}

static inline int groups_end(int failures) {
    sunder_context_free(context);
    MPI_Finalize();
    return failures;
}

#endif
