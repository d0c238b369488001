/* The three convolutions through oneDNN, on channels-last pieces. The weights pass through the workspace in the
 * blocked form that oneDNN chooses. */
#include <oneapi/dnnl/dnnl_debug.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/dnnl_compat.h"
#include "base/memory.h"
#include "graph/sliding.h"

enum { BLOCKED_W = CONV_TENSORS, SCRATCHPAD, MEMORIES };

/* Where x, w and y stand among a call's views, and what oneDNN calls them. */
static const struct {
    int view[CONV_TENSORS], argument[CONV_TENSORS];
    dnnl_query_t weights;
    const char *name;
} passes[] = {
    [CONV_FORWARD] = {{0, 1, 2}, {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST}, dnnl_query_weights_md, "onednn:conv"},
    [CONV_GRAD_INPUT] = {{2, 1, 0},
                         {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST},
                         dnnl_query_weights_md,
                         "onednn:conv_grad_input"},
    [CONV_GRAD_WEIGHTS] = {{0, 2, 1},
                           {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST},
                           dnnl_query_diff_weights_md,
                           "onednn:conv_grad_weights"},
};

struct plan {
    enum conv_pass pass;
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    dnnl_primitive_attr_t attributes;
    dnnl_primitive_desc_t conv_description, reorder_description;
    dnnl_primitive_t conv, reorder;
    dnnl_memory_t memory[MEMORIES];
    int64_t scratchpad_offset, workspace;
};

static void release(void *plan) {
    struct plan *p = plan;
    if (!p)
        return;
    for (int i = 0; i < MEMORIES; i++)
        dnnl_memory_destroy(p->memory[i]);
    dnnl_primitive_destroy(p->conv);
    dnnl_primitive_destroy(p->reorder);
    dnnl_primitive_desc_destroy(p->conv_description);
    dnnl_primitive_desc_destroy(p->reorder_description);
    dnnl_primitive_attr_destroy(p->attributes);
    dnnl_stream_destroy(p->stream);
    dnnl_engine_destroy(p->engine);
    mem_free(p);
}

static sunder_status translate(dnnl_status_t status, sunder_error *err) {
    if (status == dnnl_success)
        return SUNDER_OK;
    return error_set(err, status == dnnl_out_of_memory ? SUNDER_ERR_MEMORY : SUNDER_ERR_BACKEND, "oneDNN: %s",
                     dnnl_status2str(status));
}

/* Does nothing once something has failed. */
#define THEN(status, call) ((status) = (status) == dnnl_success ? (call) : (status))

static sunder_status run(const struct kernel *kernel, void *const *data, void *workspace, sunder_error *err) {
    const struct plan *p = kernel->plan;
    const bool produces_w = p->pass == CONV_GRAD_WEIGHTS;
    const int *argument = passes[p->pass].argument;
    const dnnl_exec_arg_t conv[] = {{argument[CONV_X], p->memory[CONV_X]},
                                    {argument[CONV_W], p->memory[BLOCKED_W]},
                                    {argument[CONV_Y], p->memory[CONV_Y]},
                                    {DNNL_ARG_SCRATCHPAD, p->memory[SCRATCHPAD]}};
    const dnnl_exec_arg_t reorder[] = {{DNNL_ARG_FROM, p->memory[produces_w ? BLOCKED_W : CONV_W]},
                                       {DNNL_ARG_TO, p->memory[produces_w ? CONV_W : BLOCKED_W]}};
    dnnl_status_t status = dnnl_success;
    for (int i = 0; i < CONV_TENSORS; i++)
        THEN(status, dnnl_memory_set_data_handle(p->memory[i], data[passes[p->pass].view[i]]));
    THEN(status, dnnl_memory_set_data_handle(p->memory[BLOCKED_W], workspace));
    THEN(status, dnnl_memory_set_data_handle(p->memory[SCRATCHPAD], (char *)workspace + p->scratchpad_offset));
    if (!produces_w)
        THEN(status, dnnl_primitive_execute(p->reorder, p->stream, COUNT(reorder), reorder));
    THEN(status, dnnl_primitive_execute(p->conv, p->stream, COUNT(conv), conv));
    if (produces_w)
        THEN(status, dnnl_primitive_execute(p->reorder, p->stream, COUNT(reorder), reorder));
    THEN(status, dnnl_stream_wait(p->stream));
    return translate(status, err);
}

static struct onednn_tensor activations(const struct view *view) {
    static const dnnl_format_tag_t channels_last[] = {[3] = dnnl_acb, [4] = dnnl_acdb, [5] = dnnl_acdeb};
    struct onednn_tensor t = {view->box.rank, .format = channels_last[view->box.rank]};
    for (int d = 0; d < t.rank; d++)
        t.dims[d] = view_extent(view, d);
    return t;
}

static struct onednn_tensor weights(const struct view *view, int64_t groups) {
    static const dnnl_format_tag_t row_major[] = {[3] = dnnl_abc, [4] = dnnl_abcd, [5] = dnnl_abcde, [6] = dnnl_abcdef};
    const int grouped = groups > 1;
    struct onednn_tensor t = {view->box.rank + grouped, {groups}, row_major[view->box.rank + grouped]};
    for (int d = 0; d < view->box.rank; d++)
        t.dims[d + grouped] = view_extent(view, d) / (d == 0 ? groups : 1);
    return t;
}

/* The padding follows from where the pieces lie. False if x reaches beyond the windows, which oneDNN cannot express. */
static bool local_geometry(const struct conv_params *params, const struct box *x, const struct box *y,
                           struct onednn_geometry *g) {
    for (int d = SPATIAL_FIRST; d < x->rank; d++) {
        const struct sliding s = conv_sliding(params, d);
        const int64_t before = x->range[d].lo - (y->range[d].lo * s.stride - s.pad);
        const int64_t after = (y->range[d].hi - 1) * s.stride - s.pad + sliding_reach(s) - x->range[d].hi;
        if (before < 0 || after <= -s.stride)
            return false;
        g->strides[d - SPATIAL_FIRST] = s.stride;
        g->gaps[d - SPATIAL_FIRST] = s.dilation - 1;
        g->pad_before[d - SPATIAL_FIRST] = before;
        g->pad_after[d - SPATIAL_FIRST] = max64(after, 0);
    }
    return true;
}

static dnnl_status_t create_memories(struct plan *p, const struct onednn_tensor *tensors) {
    const onednn_layout blocked = dnnl_primitive_desc_query_md(p->conv_description, passes[p->pass].weights, 0);
    const onednn_layout scratchpad = dnnl_primitive_desc_query_md(p->conv_description, dnnl_query_scratchpad_md, 0);
    p->scratchpad_offset = round_up((int64_t)dnnl_memory_desc_get_size(blocked), MEM_ALIGNMENT);
    p->workspace = p->scratchpad_offset + (int64_t)dnnl_memory_desc_get_size(scratchpad);
    dnnl_status_t status = dnnl_success;
    for (int i = 0; i < CONV_TENSORS; i++)
        THEN(status, onednn_wrap_tensor(&p->memory[i], &tensors[i], p->engine));
    THEN(status, dnnl_memory_create(&p->memory[BLOCKED_W], blocked, p->engine, DNNL_MEMORY_NONE));
    THEN(status, dnnl_memory_create(&p->memory[SCRATCHPAD], scratchpad, p->engine, DNNL_MEMORY_NONE));

    onednn_layout plain = NULL;
    const bool produces_w = p->pass == CONV_GRAD_WEIGHTS;
    THEN(status, dnnl_memory_get_memory_desc(p->memory[CONV_W], &plain));
    THEN(status, dnnl_reorder_primitive_desc_create(&p->reorder_description, produces_w ? blocked : plain, p->engine,
                                                    produces_w ? plain : blocked, p->engine, NULL));
    return status;
}

static dnnl_status_t create(struct plan *p, const struct onednn_tensor *tensors, const struct onednn_geometry *g) {
    struct onednn_tensor wishes[CONV_TENSORS] = {tensors[CONV_X], tensors[CONV_W], tensors[CONV_Y]};
    wishes[CONV_W].format = dnnl_format_tag_any;
    dnnl_status_t status = dnnl_engine_create(&p->engine, dnnl_cpu, 0);
    THEN(status, dnnl_stream_create(&p->stream, p->engine, dnnl_stream_default_flags));
    THEN(status, dnnl_primitive_attr_create(&p->attributes));
    THEN(status, dnnl_primitive_attr_set_scratchpad_mode(p->attributes, dnnl_scratchpad_mode_user));
    THEN(status, onednn_describe_conv(&p->conv_description, p->pass, wishes, g, p->attributes, p->engine));
    THEN(status, create_memories(p, tensors));
    THEN(status, dnnl_primitive_create(&p->conv, p->conv_description));
    THEN(status, dnnl_primitive_create(&p->reorder, p->reorder_description));
    return status;
}

sunder_status cpu_prepare_dnnl_conv(struct kernel *kernel, const struct simd *simd, sunder_error *err) {
    (void)simd;
    const struct call *call = kernel->call;
    const struct conv_params *params = call->params;
    const enum conv_pass pass = call->op == &op_conv              ? CONV_FORWARD
                                : call->op == &op_conv_grad_input ? CONV_GRAD_INPUT
                                                                  : CONV_GRAD_WEIGHTS;
    const int *at = passes[pass].view;
    const struct view *x = &call->view[at[CONV_X]], *w = &call->view[at[CONV_W]], *y = &call->view[at[CONV_Y]];
    struct onednn_geometry geometry = {0};
    if (!local_geometry(params, &x->box, &y->box, &geometry))
        return SUNDER_OK;
    struct plan *p = cpu_new_plan(kernel, sizeof *p);
    kernel->release = release;
    if (!p)
        return error_memory(err);
    p->pass = pass;
    const struct onednn_tensor tensors[] = {activations(x), weights(w, params->conv.groups), activations(y)};
    const dnnl_status_t status = create(p, tensors, &geometry);
    kernel->name = passes[pass].name;
    kernel->workspace = p->workspace;
    kernel->run = run;
    return translate(status, err);
}
