/* Any op by way of fp32: operands of other dtypes are converted into the workspace, the fp32 kernel runs there, and its
 * result is converted back. Widening is exact, and so is the product of two 16-bit numbers in fp32. A 16-bit op thus
 * accumulates in fp32 and rounds once, on any processor. */
#include "backend/cpu/cpu.h"
#include "base/memory.h"

enum { VIEWS_MAX = 4 };

/* The copy of one view, to or from its place in the workspace. */
struct stage {
    struct view view[2];
    struct call call;
    struct kernel kernel; /* without `run` if the view is used as it is */
    int64_t offset;
};

struct plan {
    struct view view[VIEWS_MAX];
    struct call call;
    struct kernel kernel;
    struct stage stage[VIEWS_MAX];
    int64_t scratch; /* where the kernels' own workspace starts */
    struct pool name;
};

static sunder_status run(const struct kernel *kernel, void *const *data, void *workspace, sunder_error *err) {
    const struct plan *p = kernel->plan;
    const int n_in = p->call.n_in, views = n_in + p->call.n_out;
    void *staged[VIEWS_MAX] = {0}, *scratch = (char *)workspace + p->scratch;
    sunder_status st = SUNDER_OK;
    for (int i = 0; i < views && st == SUNDER_OK; i++) {
        const struct kernel *copy = &p->stage[i].kernel;
        staged[i] = copy->run ? (char *)workspace + p->stage[i].offset : data[i];
        if (copy->run && i < n_in)
            st = copy->run(copy, (void *[]){data[i], staged[i]}, scratch, err);
    }
    if (st == SUNDER_OK)
        st = p->kernel.run(&p->kernel, staged, scratch, err);
    for (int i = n_in; i < views && st == SUNDER_OK; i++) {
        const struct kernel *copy = &p->stage[i].kernel;
        if (copy->run)
            st = copy->run(copy, (void *[]){staged[i], data[i]}, scratch, err);
    }
    return st;
}

/* The same box, dense in fp32, with its dims in the same order in memory. */
static struct view dense_like(const struct view *view) {
    struct view dense = {DTYPE_F32, view->box};
    for (int d = 0; d < view->box.rank; d++) {
        dense.stride[d] = 1;
        for (int e = 0; e < view->box.rank; e++)
            if (view->stride[e] < view->stride[d] || (view->stride[e] == view->stride[d] && e > d))
                dense.stride[d] *= view_extent(view, e);
    }
    return dense;
}

static sunder_status stage_view(struct plan *p, int i, const struct simd *simd, sunder_error *err) {
    static const struct term load = {TERM_LOAD};
    static const struct expr_result store = {0, COMBINE_NONE};
    static const struct expr copy = {DTYPE_F32, 1, &load, &store};
    struct stage *s = &p->stage[i];
    const bool result = i >= p->call.n_in;
    s->view[result] = p->view[i];
    s->view[!result] = p->view[i] = dense_like(&p->view[i]);
    if (box_entries(&p->view[i].box) == 0) /* windows that hold nothing but padding */
        return SUNDER_OK;
    s->call = (struct call){NULL, &copy, 1, 1, s->view};
    s->kernel.call = &s->call;
    s->offset = p->scratch;
    p->scratch += round_up(box_entries(&p->view[i].box) * dtype_size(DTYPE_F32), MEM_ALIGNMENT);
    return cpu_prepare_expr(&s->kernel, simd, err);
}

static void release(void *plan) {
    struct plan *p = plan;
    if (!p)
        return;
    cpu_decline(&p->kernel);
    for (int i = 0; i < VIEWS_MAX; i++)
        cpu_decline(&p->stage[i].kernel);
    pool_free(&p->name);
    mem_free(p);
}

sunder_status cpu_prepare_staged(struct kernel *kernel, cpu_prepare *prepare, const struct simd *simd,
                                 sunder_error *err) {
    const struct call *call = kernel->call;
    struct plan *p = cpu_new_plan(kernel, sizeof *p);
    kernel->release = release;
    if (!p)
        return error_memory(err);
    p->call = (struct call){call->op, call->params, call->n_in, call->n_out, p->view, call->loops};
    p->kernel.call = &p->call;
    sunder_status st = SUNDER_OK;
    int64_t scratch_bytes = 0;
    for (int i = 0; i < call->n_in + call->n_out && st == SUNDER_OK; i++) {
        p->view[i] = call->view[i];
        const bool position = call->op == &op_random && i < call->n_in; /* in the stream, which stays fp64 */
        if (call->view[i].dtype == cpu_call_dtype(call) && !position)
            st = stage_view(p, i, simd, err);
        scratch_bytes = max64(scratch_bytes, p->stage[i].kernel.workspace);
    }
    if (st == SUNDER_OK)
        st = prepare(&p->kernel, simd, err);
    if (st != SUNDER_OK)
        return st;
    kernel->name = pool_format(&p->name, "%s in fp32", p->kernel.name);
    kernel->workspace = p->scratch + max64(scratch_bytes, p->kernel.workspace);
    kernel->run = run;
    return kernel->name ? SUNDER_OK : error_memory(err);
}
