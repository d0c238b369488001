#include "runtime/timing.h"

#include "backend/cpu/cpu.h"
#include "compile/cost.h"
#include "runtime/internal.h"

void runtime_start_timing(struct runtime *runtime) {
    runtime->timing = true;
}

int executable_instructions(const struct executable *executable) {
    return executable->program.code.count;
}

struct timed_instruction executable_timed(const struct executable *executable, int index) {
    static const char *const transfers[] = {
        [DO_ALLREDUCE] = "all-reduce", [DO_SEND] = "send", [DO_RECEIVE] = "receive", [DO_WAIT] = "wait"};
    const struct instruction *in = &executable->program.code.at[index];
    struct timed_instruction timed = {in->origin, .began = executable->clock[index],
                                      .ended = executable->clock[index + 1]};
    if (in->kind == DO_KERNEL) {
        timed.name = in->kernel;
        timed.shape = box_shape(&in->call.view[in->call.n_in].box);
        timed.flops = cost_call_flops(&in->call);
        timed.bytes = cost_call_bytes(&in->call);
    } else {
        timed.name = transfers[in->kind];
        timed.communicates = true;
    }
    return timed;
}

sunder_status runtime_measure_peaks(double *gflops, double *gbs, sunder_error *err) {
    return cpu_measure_peaks(gflops, gbs, err);
}
