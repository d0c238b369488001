/* Reference kernels for K-FAC's factors: their sums, and their inverses. */
#include "backend/inverse.h"
#include "backend/ref/ref.h"
#include "graph/sliding.h"

/* Entry i of the patch at the loops' index `at`, which is (group, i, j, sample, position...). */
static double patch_entry(const struct gram_params *p, struct ref_tensor x, const int64_t *at, int64_t i) {
    if (p->ones && i == gram_side(p) - 1)
        return 1;
    int64_t index[SHAPE_MAX_RANK] = {at[GRAM_SAMPLE_LOOP]};
    for (int d = p->conv.x.rank - 1; d >= SPATIAL_FIRST; d--) {
        const struct sliding s = conv_sliding(&p->conv, d);
        index[d] = at[GRAM_SAMPLE_LOOP + d - 1] * s.stride + i % s.size * s.dilation - s.pad;
        if (index[d] < 0 || index[d] >= p->conv.x.dim[d])
            return 0;
        i /= s.size;
    }
    index[1] = at[0] * (p->conv.x.dim[1] / p->conv.conv.groups) + p->channels.lo + i;
    return ref_get(x, index);
}

void ref_gram(const struct call *call, const struct ref_tensor *t, double *sums) {
    int64_t at[LOOPS_MAX];
    FOR_EACH_INDEX (at, call->loops)
        sums[view_offset(t[1].view, at)] +=
            patch_entry(call->params, t[0], at, at[1]) * patch_entry(call->params, t[0], at, at[2]);
    ref_store_sums(t[1], sums);
}

/* Gauss and Jordan's elimination. Its pivots are the squares of Cholesky's, and it needs no exchanges. */
static bool eliminate(double *a, int64_t n, double least, void *scratch) {
    (void)scratch;
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < i; j++)
            a[j * n + i] = a[i * n + j];
    for (int64_t k = 0; k < n; k++) {
        const double pivot = a[k * n + k];
        if (!(pivot > least))
            return false;
        a[k * n + k] = 1;
        for (int64_t j = 0; j < n; j++)
            a[k * n + j] /= pivot;
        for (int64_t i = 0; i < n; i++) {
            if (i == k)
                continue;
            const double multiple = a[i * n + k];
            a[i * n + k] = 0;
            for (int64_t j = 0; j < n; j++)
                a[i * n + j] -= multiple * a[k * n + j];
        }
    }
    return true;
}

void ref_inverse(const struct call *call, const struct ref_tensor *t, double *sums) {
    void *data[] = {t[0].data, t[1].data, t[2].data, call->n_out > 1 ? t[3].data : NULL};
    inverse_run(call, data, sums, eliminate);
}
