/* The Gram matrix X X^T of samples that are spread over the ranks:
 *
 *     cc gram.c -lsunder -o gram
 *     mpiexec -n 4 ./gram
 */
#include <stdio.h>

#include <sunder/matrix.h>

enum { FEATURES = 3, SAMPLES = 100 };

/* Feature i of sample j is j^i. Each rank writes only what it holds. */
static void fill(sunder_matrix *x) {
    const sunder_local local = sunder_matrix_local(x);
    double *data = local.data;
    for (int64_t j = 0; j < local.cols.count; j++) {
        const double sample = (double)(local.cols.first + j * local.cols.step);
        for (int64_t i = 0; i < local.rows.count; i++) /* a data-parallel matrix has whole columns */
            data[i + j * local.ld] = i == 0 ? 1 : sample * data[i - 1 + j * local.ld];
    }
}

static void print(sunder_matrix *gram) {
    const sunder_local local = sunder_matrix_local(gram);
    const double *data = local.data;
    for (int64_t i = 0; i < local.rows.count; i++) /* there are none, except on the root */
        for (int64_t j = 0; j < local.cols.count; j++)
            printf("%.0f%c", data[i + j * local.ld], j + 1 < local.cols.count ? ' ' : '\n');
}

int main(void) {
    const sunder_matrix_type spread = {.format = SUNDER_DATA_PARALLEL, .dtype = SUNDER_FP64};
    const sunder_matrix_type gathered = {.format = SUNDER_CIRC_CIRC, .root = 0, .dtype = SUNDER_FP64};
    sunder_context *context = NULL;
    sunder_grid *grid = NULL;
    sunder_matrix *x = NULL, *gram = NULL;
    sunder_error err;

    sunder_status status = sunder_context_create(&context, &err);
    if (status == SUNDER_OK)
        status = sunder_grid_create(context, 0, &grid, &err);
    if (status == SUNDER_OK)
        status = sunder_matrix_create(grid, spread, FEATURES, SAMPLES, &x, &err);
    if (status == SUNDER_OK)
        status = sunder_matrix_create(grid, gathered, FEATURES, FEATURES, &gram, &err);
    if (status == SUNDER_OK) {
        fill(x);
        status = sunder_matrix_multiply(SUNDER_NORMAL, SUNDER_TRANSPOSED, 1, x, x, 0, gram, &err);
    }
    if (status == SUNDER_OK)
        print(gram);
    else
        fprintf(stderr, "gram: %s\n", err.message);
    if (status == SUNDER_ERR_COMM && context)
        sunder_context_abort(context, 1);

    sunder_matrix_free(gram);
    sunder_matrix_free(x);
    sunder_grid_free(grid);
    sunder_context_free(context);
    return status == SUNDER_OK ? 0 : 1;
}
