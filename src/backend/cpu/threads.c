#include "backend/cpu/cpu.h"

#include <omp.h>
#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

enum { OPERATIONS_PER_THREAD = 1 << 15 }; /* a few microseconds, which is what a fork and a join cost */

int cpu_threads_for(double operations) {
    const double worthwhile = operations / OPERATIONS_PER_THREAD;
    const int available = omp_get_max_threads();
    return worthwhile >= available ? available : worthwhile < 1 ? 1 : (int)worthwhile;
}

/* The floating-point mode is the host program's, so it is put back. */
static void work_without_subnormals(void (*work)(const void *context, int part), const void *context, int part) {
#if defined(__x86_64__)
    const unsigned mode = _mm_getcsr(), flush_to_zero = 0x8000, denormals_are_zero = 0x40;
    _mm_setcsr(mode | flush_to_zero | denormals_are_zero);
    work(context, part);
    _mm_setcsr(mode);
#else
    work(context, part);
#endif
}

void cpu_parallel(int parts, void (*work)(const void *context, int part), const void *context) {
    if (parts == 1) {
        work_without_subnormals(work, context, 0);
        return;
    }
    /* Always the whole team: OpenMP ends and restarts threads when a team's size changes. */
#pragma omp parallel for schedule(static, 1)
    for (int part = 0; part < parts; part++)
        work_without_subnormals(work, context, part);
}
