#include "backend/cpu/cpu.h"

#include "base/memory.h"

/* For each op, the first that accepts a call gets it. What all decline, such as fp64, goes to the reference kernels. */
static const struct {
    const struct op_def *op;
    cpu_prepare *prepare;
} kernels[] = {
    {NULL, cpu_prepare_expr},
    {&op_random, cpu_prepare_random},
    {&op_matmul, cpu_prepare_matmul},
    {&op_pool, cpu_prepare_pool},
    {&op_pool_grad, cpu_prepare_pool},
#if SUNDER_HAVE_DNNL
    {&op_conv, cpu_prepare_dnnl_conv},
    {&op_conv_grad_input, cpu_prepare_dnnl_conv},
    {&op_conv_grad_weights, cpu_prepare_dnnl_conv},
#endif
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
