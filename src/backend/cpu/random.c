/* Random numbers into a dense row-major piece, in runs that are contiguous in the whole tensor too. */
#include "backend/cpu/cpu.h"

struct plan {
    const struct random_params *params;
    const struct box *box;
    int64_t run;
    int threads;
};

static int64_t global_index(const struct plan *p, int64_t first_row, int64_t local) {
    int64_t index = 0, stride = 1;
    for (int d = p->box->rank - 1; d >= 0; d--) {
        index += ((d == 0 ? first_row : 0) + p->box->range[d].lo + local % range_length(p->box->range[d])) * stride;
        local /= range_length(p->box->range[d]);
        stride *= p->params->type.shape.dim[d];
    }
    return index;
}

static void fill(const void *context, int part) {
    const struct cpu_job *job = context;
    const struct plan *p = job->plan;
    const uint64_t step = (uint64_t)((const double *)job->data[0])[0];
    const int64_t first_row = (int64_t)((const double *)job->data[1])[0];
    const struct range entries = range_block(box_entries(p->box), p->threads, part);
    for (int64_t at = entries.lo, count; at < entries.hi; at += count) {
        count = min64(entries.hi - at, p->run - at % p->run);
        random_fill(p->params->distribution, p->params->key, step, global_index(p, first_row, at), count,
                    (float *)job->data[2] + at);
    }
}

static sunder_status run(const struct kernel *kernel, void *const *data, void *workspace, sunder_error *err) {
    (void)err;
    cpu_parallel(((const struct plan *)kernel->plan)->threads, fill, &(struct cpu_job){kernel->plan, data, workspace});
    return SUNDER_OK;
}

sunder_status cpu_prepare_random(struct kernel *kernel, const struct simd *simd, sunder_error *err) {
    (void)simd;
    struct plan *p = cpu_new_plan(kernel, sizeof *p);
    if (!p)
        return error_memory(err);
    *p = (struct plan){kernel->call->params, &kernel->call->view[2].box, .run = 1};
    for (int d = p->box->rank - 1; d >= 0; d--) {
        p->run *= range_length(p->box->range[d]);
        if (range_length(p->box->range[d]) != p->params->type.shape.dim[d])
            break;
    }
    p->threads = cpu_threads_for(16 * (double)box_entries(p->box));
    kernel->name = "cpu:random";
    kernel->run = run;
    return SUNDER_OK;
}
