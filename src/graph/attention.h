/* The operands of attention and of its gradient, for the compiler and the backends.
 *
 *     p[n,i,h,j] = softmax over j of (scale * sum over d of q[n,i,h,d] * k[n,j,h,d]) + mask[n,i,h,j]
 *     y[n,i,h,e] = sum over j of p[n,i,h,j] * v[n,j,h,e]
 *
 * p is never stored. A second result, statistics[n,i,h,2], holds each query's largest score and the reciprocal of its
 * sum of exp(score - largest), from which the gradient recomputes p. Their sum as one logarithm would lose the second
 * where a mask such as -1e9 covers a whole row. */
#ifndef SUNDER_GRAPH_ATTENTION_H
#define SUNDER_GRAPH_ATTENTION_H

#include "graph/op.h"

/* The dims. Heads lie inside positions, so that splitting and joining them are views. */
enum { ATTENTION_SAMPLE, ATTENTION_POSITION, ATTENTION_HEAD, ATTENTION_FEATURE, ATTENTION_RANK };

/* op_attention reads q, k and v, and gives y and the statistics. op_attention_grad reads those five and dy, and gives
 * dq, dk and dv. The mask, which broadcasts, is one more operand of both. Results that nothing needs are left off the
 * end. */
enum attention_tensor {
    ATTENTION_Q,
    ATTENTION_K,
    ATTENTION_V,
    ATTENTION_Y,
    ATTENTION_STATISTICS,
    ATTENTION_DY,
    ATTENTION_DQ,
    ATTENTION_DK,
    ATTENTION_DV,
    ATTENTION_MASK,
    ATTENTION_TENSORS
};

struct attention_params {
    double scale;
    bool masked;
};

/* Which tensor is at this place among a call's operands and results. */
static inline enum attention_tensor attention_tensor_at(const struct op_def *op, const struct attention_params *p,
                                                        int place) {
    const int mask = op == &op_attention ? ATTENTION_Y : ATTENTION_DQ;
    return !p->masked || place < mask ? place : place == mask ? ATTENTION_MASK : place - 1;
}

#endif
