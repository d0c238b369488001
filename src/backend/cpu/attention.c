/* Attention and its gradient. A thread takes whole heads. Where those are fewer than the threads, each head's queries
 * are divided, and its threads' sums for dk and dv are added up afterwards. */
#include "backend/cpu/attention.h"

#include "backend/cpu/cpu.h"

struct plan {
    const struct simd_attention *simd;
    const struct call *call;
    struct head head; /* without data */
    int64_t heads, queries;
    int teams, team_size; /* a team takes a head at a time */
    int64_t thread_bytes;
};

static int64_t stride_of(const struct view *view, int dim) {
    return view_extent(view, dim) == 1 ? 0 : view->stride[dim]; /* a mask broadcasts */
}

static struct head head_at(const struct cpu_job *job, int64_t index) {
    const struct plan *p = job->plan;
    const struct call *call = p->call;
    const int64_t per_sample = view_extent(call->view, ATTENTION_HEAD);
    struct head head = p->head;
    for (int i = 0; i < call->n_in + call->n_out; i++) {
        const struct view *view = &call->view[i];
        const int64_t offset = index / per_sample * stride_of(view, ATTENTION_SAMPLE) +
                               index % per_sample * stride_of(view, ATTENTION_HEAD);
        head.matrix[attention_tensor_at(call->op, call->params, i)] =
            (struct head_matrix){(char *)job->data[i] + offset * dtype_size(view->dtype),
                                 view->dtype,
                                 {stride_of(view, ATTENTION_POSITION), stride_of(view, ATTENTION_FEATURE)}};
    }
    return head;
}

static void attend(const void *context, int thread) {
    const struct cpu_job *job = context;
    const struct plan *p = job->plan;
    const struct range heads = range_block(p->heads, p->teams, thread / p->team_size);
    const struct range queries = range_block(p->queries, p->team_size, thread % p->team_size);
    char *workspace = job->workspace + thread * p->thread_bytes;
    for (int64_t index = heads.lo; index < heads.hi; index++) {
        const struct head head = head_at(job, index), next = head_at(job, min64(index + 1, heads.hi - 1));
        p->simd->attend(&head, &next, queries, workspace);
        if (head.backward && p->team_size == 1)
            p->simd->collect(&head, (struct range){0, head.keys}, workspace, 1);
    }
}

/* A team of several has had only one head. */
static void collect(const void *context, int thread) {
    const struct cpu_job *job = context;
    const struct plan *p = job->plan;
    const int member = thread % p->team_size;
    const struct head head = head_at(job, thread / p->team_size);
    p->simd->collect(&head, range_block(head.keys, p->team_size, member),
                     job->workspace + (thread - member) * p->thread_bytes, p->team_size);
}

static sunder_status run(const struct kernel *kernel, void *const *data, void *workspace, sunder_error *err) {
    (void)err;
    const struct plan *p = kernel->plan;
    const struct cpu_job job = {p, data, workspace};
    cpu_parallel(p->teams * p->team_size, attend, &job);
    if (p->head.backward && p->team_size > 1)
        cpu_parallel(p->teams * p->team_size, collect, &job);
    return SUNDER_OK;
}

sunder_status cpu_prepare_attention(struct kernel *kernel, const struct simd *simd, sunder_error *err) {
    struct plan *p = cpu_new_plan(kernel, sizeof *p);
    if (!p)
        return error_memory(err);
    const struct call *call = p->call = kernel->call;
    const struct view *q = &call->view[ATTENTION_Q], *v = &call->view[ATTENTION_V];
    p->simd = simd->attention;
    p->head = (struct head){.backward = call->op == &op_attention_grad,
                            .keys = view_extent(v, ATTENTION_POSITION),
                            .key_features = view_extent(q, ATTENTION_FEATURE),
                            .value_features = view_extent(v, ATTENTION_FEATURE),
                            .scale = ((const struct attention_params *)call->params)->scale};
    p->heads = view_extent(q, ATTENTION_SAMPLE) * view_extent(q, ATTENTION_HEAD);
    p->queries = view_extent(q, ATTENTION_POSITION);
    const int threads = cpu_threads_for((double)box_entries(&q->box) * (double)p->head.keys);
    p->teams = (int)min64(threads, p->heads);
    p->team_size = (int)min64(threads / p->teams, ceil_div(p->queries, ATTENTION_TILE_QUERIES));
    p->thread_bytes = p->simd->workspace(&p->head);
    kernel->name = p->head.backward ? "cpu:attention_grad" : "cpu:attention";
    kernel->workspace = p->thread_bytes * p->teams * p->team_size;
    kernel->run = run;
    return SUNDER_OK;
}
