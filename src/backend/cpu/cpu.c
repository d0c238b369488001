#include "backend/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static sunder_status prepare_direct(struct kernel *kernel, const struct simd *simd, sunder_error *err) {
    const bool weights = kernel->call->op == &op_conv_grad_weights;
    return (weights ? cpu_prepare_direct_grad_weights : cpu_prepare_direct_conv)(kernel, simd, err);
}

/* oneDNN is tuned for AVX-512, and has kernels for groups and for a few channels. Otherwise ours measured faster. */
static bool suits_onednn(const struct conv_params *p, const struct simd *simd) {
    return simd->products->lanes == 16 || p->conv.groups > 1 || min64(p->w.dim[0], p->w.dim[1]) < 8;
}

/* Our kernels also take any geometry that oneDNN declines. SUNDER_CONV overrides the rule. */
static sunder_status prepare_conv(struct kernel *kernel, const struct simd *simd, sunder_error *err) {
    const char *wanted = getenv("SUNDER_CONV");
    bool onednn = suits_onednn(kernel->call->params, simd);
    if (wanted && *wanted) {
        onednn = SUNDER_HAVE_DNNL && strcmp(wanted, "onednn") == 0;
        if (!onednn && strcmp(wanted, "direct") != 0)
            return error_set(err, SUNDER_ERR_INPUT, "SUNDER_CONV=%s: this build has direct%s", wanted,
                             SUNDER_HAVE_DNNL ? " and onednn" : "");
    }
#if SUNDER_HAVE_DNNL
    const sunder_status st = onednn ? cpu_prepare_dnnl_conv(kernel, simd, err) : SUNDER_OK;
    if (st != SUNDER_OK || kernel->run)
        return st;
#endif
    return prepare_direct(kernel, simd, err);
}

/* What is not here, or not fp32, goes to the reference kernels. */
static const struct {
    const struct op_def *op;
    cpu_prepare *prepare;
} kernels[] = {
    {NULL, cpu_prepare_expr},
    {&op_random, cpu_prepare_random},
    {&op_matmul, cpu_prepare_matmul},
    {&op_pool, cpu_prepare_pool},
    {&op_pool_grad, cpu_prepare_pool},
    {&op_conv, prepare_conv},
    {&op_conv_grad_input, prepare_conv},
    {&op_conv_grad_weights, prepare_conv},
};

void *cpu_new_plan(struct kernel *kernel, size_t bytes) {
    kernel->release = mem_free;
    return kernel->plan = mem_alloc(1, bytes);
}

static sunder_status prepare(struct kernel *kernel, sunder_error *err) {
    const struct call *call = kernel->call;
    const struct simd *simd;
    sunder_status st = simd_choose(&simd, err);
    for (int i = 0; i < COUNT(kernels) && st == SUNDER_OK && !kernel->run; i++)
        if (kernels[i].op == call->op && call->view[call->n_in].dtype == DTYPE_F32)
            st = kernels[i].prepare(kernel, simd, err);
    return st != SUNDER_OK || kernel->run ? st : backend_ref.prepare(kernel, err);
}

static enum order order(const struct node *n, int operand) {
    if (n->op == &op_conv || n->op == &op_conv_grad_input)
        return operand == 1 ? ORDER_ROW_MAJOR : ORDER_CHANNELS_LAST;
    if (n->op == &op_conv_grad_weights)
        return operand == OPERAND_RESULT ? ORDER_ROW_MAJOR : ORDER_CHANNELS_LAST;
    return n->op == &op_pool || n->op == &op_pool_grad ? ORDER_CHANNELS_LAST : ORDER_ANY;
}

const struct backend backend_cpu = {"cpu", {order}, prepare};
