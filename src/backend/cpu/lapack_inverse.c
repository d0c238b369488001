/* Inverses by LAPACK, in double. It counts by columns, so our lower triangle is its upper one. */
#include <cblas.h>
#include <lapacke.h>
#include <math.h>

#include "backend/cpu/cpu.h"
#include "backend/inverse.h"

enum { SIDE_MAX = 1 << 14 }; /* LAPACK counts its workspace in int */

static bool by_cholesky(double *a, int64_t n, double least, void *scratch) {
    (void)scratch;
    const lapack_int side = (lapack_int)n;
    if (LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'U', side, a, side) != 0)
        return false;
    for (int64_t i = 0; i < n; i++)
        if (a[i * n + i] * a[i * n + i] <= least)
            return false;
    return LAPACKE_dpotri_work(LAPACK_COL_MAJOR, 'U', side, a, side) == 0;
}

/* What dsyevd asks for, beside the eigenvalues. */
static int64_t eigen_doubles(int64_t n) {
    return 1 + 6 * n + 2 * n * n;
}

static int64_t eigen_integers(int64_t n) {
    return 3 + 5 * n;
}

/* The inverse is R R^T, with R = Q diag(eigenvalues)^-1/2. */
static bool by_eigenvalues(double *a, int64_t n, double least, void *scratch) {
    const lapack_int side = (lapack_int)n;
    double *values = scratch, *work = values + n;
    lapack_int *integers = (lapack_int *)(work + eigen_doubles(n));
    if (LAPACKE_dsyevd_work(LAPACK_COL_MAJOR, 'V', 'U', side, a, side, values, work, (lapack_int)eigen_doubles(n),
                            integers, (lapack_int)eigen_integers(n)) != 0 ||
        values[0] <= least)
        return false;
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < n; i++)
            work[j * n + i] = a[j * n + i] / sqrt(values[j]);
    cblas_dsyrk(CblasColMajor, CblasUpper, CblasNoTrans, side, side, 1, work, side, 0, a, side);
    return true;
}

static bool wants_eigenvalues(const struct call *call) {
    return *(const enum factorisation *)call->params == FACTORISE_EIGEN;
}

static sunder_status run(const struct kernel *kernel, void *const *data, void *workspace, sunder_error *err) {
    (void)err;
    inverse_run(kernel->call, data, workspace, wants_eigenvalues(kernel->call) ? by_eigenvalues : by_cholesky);
    return SUNDER_OK;
}

sunder_status cpu_prepare_lapack_inverse(struct kernel *kernel, const struct simd *simd, sunder_error *err) {
    (void)simd;
    const int64_t n = inverse_side(kernel->call);
    const bool eigen = wants_eigenvalues(kernel->call);
    if (n > SIDE_MAX)
        return error_set(err, SUNDER_ERR_SHAPE, "cannot invert a matrix of more than %d rows", SIDE_MAX);
    const int64_t scratch = eigen ? n + eigen_doubles(n) + eigen_integers(n) : 0;
    kernel->name = eigen ? "lapack:eigen_inverse" : "lapack:cholesky_inverse";
    kernel->workspace = (inverse_doubles(kernel->call) + scratch) * (int64_t)sizeof(double);
    kernel->run = run;
    return SUNDER_OK;
}
