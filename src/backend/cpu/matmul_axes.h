/* Any matmul as c[batch, i, j] = the sum over k of a[batch, i, k] * b[batch, k, j]. Each of the four axes may stand for
 * several of the op's loops, with any strides; j is contiguous in c. */
#ifndef SUNDER_BACKEND_CPU_MATMUL_AXES_H
#define SUNDER_BACKEND_CPU_MATMUL_AXES_H

#include "backend/cpu/cpu.h"
#include "base/memory.h"

enum { A, B, C, TENSORS };
enum { BATCH, ROWS, COLS, DEPTH, AXES };

struct matmul_axis {
    int64_t extent;
    struct axis_map in[TENSORS];
};

/* Fills all four axes, and says which of the call's operands is a. False if out of memory. */
bool matmul_find_axes(const struct call *call, struct matmul_axis *axes, int *a_operand, struct pool *tables);

#endif
