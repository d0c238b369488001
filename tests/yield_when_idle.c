/* MPICH over UCX polls without ever giving up its core, so with more ranks than cores every message costs a time slice.
 * Preloaded into the tests, this yields after each poll that found nothing. Open MPI does so by itself. */
#include <dlfcn.h>
#include <sched.h>

__attribute__((visibility("default"))) unsigned ucp_worker_progress(void *worker);

unsigned ucp_worker_progress(void *worker) {
    static unsigned (*poll_once)(void *);
    if (!poll_once)
        *(void **)&poll_once = dlsym(RTLD_NEXT, "ucp_worker_progress");
    const unsigned events = poll_once(worker);
    if (events == 0)
        sched_yield();
    return events;
}
