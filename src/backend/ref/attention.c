/* Reference kernels for attention and its gradient, one query at a time. Indices are {sample, position, head}. */
#include <math.h>

#include "backend/ref/ref.h"
#include "graph/attention.h"

struct query {
    const struct attention_params *params;
    struct ref_tensor t[ATTENTION_TENSORS]; /* with an empty view where the call lacks one */
    const int64_t *at;
};

#define AT(query, position, feature)                                                                                   \
    ((int64_t[SHAPE_MAX_RANK]){(query)->at[ATTENTION_SAMPLE], position, (query)->at[ATTENTION_HEAD], feature})

static int64_t features(const struct query *q, enum attention_tensor x) {
    return view_extent(q->t[x].view, ATTENTION_FEATURE);
}

/* Of the query's row of a, and row j of b. */
static double dot(const struct query *q, enum attention_tensor a, enum attention_tensor b, int64_t j) {
    double sum = 0;
    for (int64_t f = 0; f < features(q, a); f++)
        sum += ref_get(q->t[a], AT(q, q->at[ATTENTION_POSITION], f)) * ref_get(q->t[b], AT(q, j, f));
    return sum;
}

static double score(const struct query *q, int64_t j) {
    const struct ref_tensor mask = q->t[ATTENTION_MASK];
    int64_t *at = AT(q, q->at[ATTENTION_POSITION], j);
    for (int d = 0; d < mask.view->box.rank; d++)
        if (view_extent(mask.view, d) == 1)
            at[d] = mask.view->box.range[d].lo;
    return q->params->scale * dot(q, ATTENTION_Q, ATTENTION_K, j) + (q->params->masked ? ref_get(mask, at) : 0);
}

/* Row `to_row` of a result += factor * row `from_row` of an operand. */
static void add_row(const struct query *q, double *sums, enum attention_tensor to, int64_t to_row, double factor,
                    enum attention_tensor from, int64_t from_row) {
    for (int64_t f = 0; sums && f < features(q, to); f++)
        sums[view_offset(q->t[to].view, AT(q, to_row, f))] += factor * ref_get(q->t[from], AT(q, from_row, f));
}

/* The gradient finds the statistics anew, in double. */
static void attend(const struct query *q, double *const *sums) {
    const int64_t i = q->at[ATTENTION_POSITION], keys = view_extent(q->t[ATTENTION_K].view, ATTENTION_POSITION);
    double top = -INFINITY, total = 0;
    for (int64_t j = 0; j < keys; j++)
        top = fmax(top, score(q, j));
    for (int64_t j = 0; j < keys; j++)
        total += exp(score(q, j) - top);
    if (sums[ATTENTION_STATISTICS]) {
        sums[ATTENTION_STATISTICS][view_offset(q->t[ATTENTION_STATISTICS].view, AT(q, i, 0))] = top;
        sums[ATTENTION_STATISTICS][view_offset(q->t[ATTENTION_STATISTICS].view, AT(q, i, 1))] = 1 / total;
    }
    for (int64_t j = 0; j < keys; j++) {
        const double p = exp(score(q, j) - top) / total;
        if (sums[ATTENTION_Y]) {
            add_row(q, sums[ATTENTION_Y], ATTENTION_Y, i, p, ATTENTION_V, j);
            continue;
        }
        const double ds = p * (dot(q, ATTENTION_DY, ATTENTION_V, j) - dot(q, ATTENTION_DY, ATTENTION_Y, i));
        add_row(q, sums[ATTENTION_DQ], ATTENTION_DQ, i, q->params->scale * ds, ATTENTION_K, j);
        add_row(q, sums[ATTENTION_DK], ATTENTION_DK, j, q->params->scale * ds, ATTENTION_Q, i);
        add_row(q, sums[ATTENTION_DV], ATTENTION_DV, j, p, ATTENTION_DY, i);
    }
}

void ref_attention(const struct call *call, const struct ref_tensor *t, double *sums) {
    int64_t at[SHAPE_MAX_RANK];
    struct query q = {call->params, .at = at};
    double *sums_of[ATTENTION_TENSORS] = {0};
    static const struct view absent;
    for (int x = 0; x < ATTENTION_TENSORS; x++)
        q.t[x].view = &absent;
    for (int i = 0; i < call->n_in + call->n_out; i++) {
        const enum attention_tensor x = attention_tensor_at(call->op, q.params, i);
        q.t[x] = t[i];
        if (i >= call->n_in) {
            sums_of[x] = sums;
            sums += view_span(t[i].view);
        }
    }
    struct box queries = t[ATTENTION_Q].view->box;
    queries.rank = ATTENTION_FEATURE;
    FOR_EACH_INDEX (at, &queries)
        attend(&q, sums_of);
    for (int x = 0; x < ATTENTION_TENSORS; x++)
        if (sums_of[x])
            ref_store_sums(q.t[x], sums_of[x]);
}
