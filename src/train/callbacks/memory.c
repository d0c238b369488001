/* memory_profiler: what the programs and the state take, beside what the kernel says that the process holds.
 * gpu_memory_usage: the same for a GPU, where there is one. */
#include <stdlib.h>
#include <string.h>

#include "format/file.h"
#include "train/trainer.h"

#define STATUS_FILE "/proc/self/status"
#define MIB 1048576.0

enum { ARENA, STATE, RESIDENT, PEAK_RESIDENT, FIGURES };

static void take_kibibytes(const char *line, const char *label, double *bytes) {
    if (strncmp(line, label, strlen(label)) == 0)
        *bytes = 1024 * strtod(line + strlen(label), NULL);
}

/* Not getrusage, whose peak may be that of the launcher which forked this process. */
static sunder_status measure(double *bytes, sunder_error *err) {
    FILE *file = fopen(STATUS_FILE, "re");
    if (!file)
        return file_unreadable(STATUS_FILE, err);
    for (char line[256]; fgets(line, sizeof line, file);) {
        take_kibibytes(line, "VmRSS:", &bytes[RESIDENT]);
        take_kibibytes(line, "VmHWM:", &bytes[PEAK_RESIDENT]);
    }
    fclose(file);
    return SUNDER_OK;
}

static sunder_status report(struct trainer *t, const char *when, sunder_error *err) {
    double bytes[FIGURES] = {[STATE] = (double)runtime_state_bytes(t->model.runtime)};
    for (int i = 0; i < t->model.programs.count; i++) /* they share one arena */
        bytes[ARENA] =
            (double)max64((int64_t)bytes[ARENA], executable_arena_bytes(t->model.programs.at[i]->executable));
    trainer_defer(t, measure(bytes, err), err);
    const sunder_status st = comm_allreduce(t->comm, bytes, FIGURES, DTYPE_F64, COMM_MAX, err);
    if (st == SUNDER_OK)
        console_log(
            &t->console,
            "Memory %s, in MiB on the largest rank: arena %.3f, state %.3f, resident %.3f, peak resident %.3f\n", when,
            bytes[ARENA] / MIB, bytes[STATE] / MIB, bytes[RESIDENT] / MIB, bytes[PEAK_RESIDENT] / MIB);
    return st;
}

static sunder_status report_after_setup(struct trainer *t, struct callback *self, sunder_error *err) {
    (void)self;
    return report(t, "after setup", err);
}

static sunder_status report_at_end(struct trainer *t, struct callback *self, sunder_error *err) {
    (void)self;
    return report(t, "at the end", err);
}

const struct callback_def callback_memory_profiler = {
    .name = "memory_profiler",
    .read = "",
    .harmless = "detailed_first_step",
    .on = {[HOOK_SETUP_END] = report_after_setup, [HOOK_RUN_END] = report_at_end},
};

static sunder_status notice_no_gpu(struct trainer *t, struct callback *self, sunder_error *err) {
    (void)self;
    return notices_add(&t->notices, err, "gpu_memory_usage has nothing to report, since the run uses no GPU");
}

const struct callback_def callback_gpu_memory_usage = {
    .name = "gpu_memory_usage",
    .read = "",
    .harmless = "",
    .create = notice_no_gpu,
};
