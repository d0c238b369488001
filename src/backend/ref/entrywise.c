/* Reference kernels that work entry by entry: expressions, iota and random numbers. */
#include "backend/ref/ref.h"

/* Every term is rounded to the expression's dtype, so that fusing changes no result. */
static void evaluate(const struct expr *expr, const struct ref_tensor *in, const int64_t *at, double *value) {
    for (int i = 0; i < expr->n_terms; i++) {
        const struct term *term = &expr->term[i];
        const int *arg = term->arg;
        const double exact = term->kind == TERM_LOAD ? ref_get(in[arg[0]], at)
                             : term->kind == TERM_NUMBER
                                 ? term->number
                                 : scalar_table[term->scalar].evaluate(value[arg[0]], value[arg[1]], value[arg[2]]);
        value[i] = expr->dtype == DTYPE_F32 ? (float)exact : exact;
    }
}

static double combine(enum combiner combiner, double a, double b) {
    const enum scalar f = combiner == COMBINE_SUM ? SCALAR_add : combiner == COMBINE_MAX ? SCALAR_max : SCALAR_min;
    return scalar_table[f].evaluate(a, b, 0);
}

void ref_expr(const struct call *call, const struct ref_tensor *t, double *sums) {
    const struct expr *expr = call->params;
    const struct ref_tensor *out = t + call->n_in;
    double *total[2 * EXPR_MAX_TERMS], value[EXPR_MAX_TERMS] = {0};
    for (int i = 0; i < call->n_out; i++) {
        const enum combiner combiner = expr->result[i].combine;
        total[i] = combiner == COMBINE_NONE ? NULL : sums;
        for (int64_t left = total[i] ? view_span(out[i].view) : 0; left > 0; left--)
            *sums++ = combiner_identity(combiner);
    }
    int64_t at[SHAPE_MAX_RANK];
    FOR_EACH_INDEX (at, &out->view->box) {
        evaluate(expr, t, at, value);
        for (int i = 0; i < call->n_out; i++) {
            const struct expr_result *result = &expr->result[i];
            const int64_t offset = view_offset(out[i].view, at);
            const double x = value[result->term];
            if (total[i])
                total[i][offset] = combine(result->combine, total[i][offset], result->squared ? x * x : x);
            else
                ref_set(out[i], at, x);
        }
    }
    for (int i = 0; i < call->n_out; i++)
        if (total[i])
            ref_store_sums(out[i], total[i]);
}

void ref_iota(const struct call *call, const struct ref_tensor *t, double *sums) {
    (void)sums;
    int64_t at[SHAPE_MAX_RANK];
    FOR_EACH_INDEX (at, &t->view->box)
        ref_set(*t, at, (double)at[((const struct iota_params *)call->params)->axis]);
}

void ref_random(const struct call *call, const struct ref_tensor *t, double *sums) {
    (void)sums;
    const struct random_params *p = call->params;
    const uint64_t step = (uint64_t)((const double *)t[0].data)[0];
    const int64_t first_row = (int64_t)((const double *)t[1].data)[0];
    float numbers[256]; /* the generator is far quicker by the block */
    int64_t at[SHAPE_MAX_RANK], block = -1;
    FOR_EACH_INDEX (at, &t[2].view->box) {
        int64_t index = 0;
        for (int d = 0; d < p->type.shape.rank; d++)
            index = index * p->type.shape.dim[d] + at[d] + (d == 0 ? first_row : 0);
        if (index / COUNT(numbers) != block) {
            block = index / COUNT(numbers);
            random_fill(p->distribution, p->key, step, block * COUNT(numbers), COUNT(numbers), numbers);
        }
        ref_set(t[2], at, numbers[index % COUNT(numbers)]);
    }
}
