/* Trains one experiment with several seeds, and prints a metric of each test pass:
 *
 *     cc sweep.c -lsunder -o sweep
 *     ./sweep lenet.prototext accuracy      (or under mpiexec)
 */
#include <stdio.h>

#include <sunder/sunder.h>

static sunder_status train(sunder_experiment *experiment, const char *seed, const char *metric, double *score,
                           sunder_error *err) {
    sunder_trainer *trainer = NULL;
    sunder_status status = sunder_experiment_set(experiment, "random_seed", seed, err);
    if (status == SUNDER_OK)
        status = sunder_trainer_create(experiment, &trainer, err);
    if (status == SUNDER_OK)
        status = sunder_trainer_run(trainer, err);
    if (status == SUNDER_OK)
        status = sunder_trainer_result(trainer, "testing", metric, score, err);
    sunder_trainer_free(trainer);
    return status;
}

static sunder_status sweep(sunder_context *context, const char *path, const char *metric, sunder_error *err) {
    static const char *const seeds[] = {"1", "2", "3", NULL};
    sunder_experiment *experiment = NULL;
    sunder_status status = sunder_experiment_create(context, &experiment, err);
    if (status == SUNDER_OK)
        status = sunder_experiment_add_file(experiment, path, err);
    for (const char *const *seed = seeds; *seed && status == SUNDER_OK; seed++) {
        double score = 0;
        status = train(experiment, *seed, metric, &score, err);
        if (status == SUNDER_OK && sunder_context_rank(context) == 0)
            printf("seed %s: %s %g\n", *seed, metric, score);
    }
    sunder_experiment_free(experiment);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: sweep EXPERIMENT METRIC\n", stderr);
        return 2;
    }
    sunder_context *context = NULL;
    sunder_error err;
    sunder_status status = sunder_context_create(&context, &err);
    if (status == SUNDER_OK)
        status = sweep(context, argv[1], argv[2], &err);
    if (status != SUNDER_OK)
        fprintf(stderr, "sweep: %s\n", err.message);
    if (status == SUNDER_ERR_COMM && context)
        sunder_context_abort(context, 1);
    sunder_context_free(context);
    return status == SUNDER_OK ? 0 : 1;
}
