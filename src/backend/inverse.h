/* What the kernels that invert on the host share: damping, scaling, and raising the damping until it works. */
#ifndef SUNDER_BACKEND_INVERSE_H
#define SUNDER_BACKEND_INVERSE_H

#include "compile/target.h"

/* Replaces the lower triangle of a[n][n], which is symmetric with ones on its diagonal, by that of its inverse. False
 * if a pivot or an eigenvalue is not above `least`. */
typedef bool inverse_method(double *a, int64_t n, double least, void *scratch);

static inline int64_t inverse_side(const struct call *call) {
    return view_extent(call->view, call->view->box.rank - 1);
}

/* The doubles that inverse_run needs. The method's scratch follows them in the workspace. */
static inline int64_t inverse_doubles(const struct call *call) {
    return inverse_side(call) * (inverse_side(call) + 1);
}

void inverse_run(const struct call *call, void *const *data, double *workspace, inverse_method *method);

#endif
