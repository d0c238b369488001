/* Linked into a copy of the program: on rank 1, the call that FAILING_MPI_CALL counts to gets a type that MPI refuses.
 */
#include <stdlib.h>

#include <mpi.h>

#define INTERPOSED __attribute__((visibility("default")))

static MPI_Datatype spoiled(MPI_Datatype datatype) {
    static long calls;
    const char *nth = getenv("FAILING_MPI_CALL");
    int rank;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank == 1 && nth && ++calls == strtol(nth, NULL, 10) ? MPI_DATATYPE_NULL : datatype;
}

INTERPOSED int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                             MPI_Comm comm) {
    return PMPI_Allreduce(sendbuf, recvbuf, count, spoiled(datatype), op, comm);
}

INTERPOSED int MPI_Iallreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                              MPI_Comm comm, MPI_Request *request) {
    return PMPI_Iallreduce(sendbuf, recvbuf, count, spoiled(datatype), op, comm, request);
}

INTERPOSED int MPI_Bcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
    return PMPI_Bcast(buffer, count, spoiled(datatype), root, comm);
}

INTERPOSED int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                         MPI_Request *request) {
    return PMPI_Isend(buf, count, spoiled(datatype), dest, tag, comm, request);
}
