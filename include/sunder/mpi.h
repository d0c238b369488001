/* Sunder inside a program that uses MPI itself. */
#ifndef SUNDER_MPI_H
#define SUNDER_MPI_H

#include <mpi.h>

#include <sunder/sunder.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Collective over `comm`, of which Sunder keeps a private duplicate. Start MPI with MPI_THREAD_FUNNELED or more, and
 * free the context before MPI_Finalize. A build without MPI has neither this header nor this function. */
SUNDER_API sunder_status sunder_context_create_mpi(MPI_Comm comm, sunder_context **out, sunder_error *err);

#ifdef __cplusplus
}
#endif

#endif
