/* A network with its weights and optimizers, and the programs compiled from them. */
#ifndef SUNDER_TRAIN_MODEL_H
#define SUNDER_TRAIN_MODEL_H

#include "data/loader.h"
#include "layers/arrangement.h"
#include "optim/optimizer.h"
#include "runtime/runtime.h"
#include "train/console.h"
#include "train/record.h"

/* A program's feeds: the data fields, then the number of the step, which picks the random numbers. */
enum { FEED_STEP = DATA_FIELDS, FEED_COUNT };

enum program_kind {
    PROGRAM_STEP,     /* yields the scores; in training it also updates the state */
    PROGRAM_PROBE,    /* yields the objective, and changes nothing */
    PROGRAM_GRADIENTS /* yields the objective and its gradients, and changes nothing */
};

struct program_key {
    enum program_kind kind;
    bool training; /* layers know no other difference between modes */
    int64_t mini_batch_size;
    const bool *taps; /* for each layer, whether the host wants its outputs; NULL for none */
};

struct program {
    struct program_key key;
    struct executable *executable;
    int n_feeds;
    struct loader_feed feeds[DATA_FIELDS];
    /* Slots of outputs, or -1. The scores come first, so their slots are their numbers. */
    int *tap_slot;      /* of each layer's first output; its others follow */
    int *gradient_slot; /* of each weights object */
};

/* It starts zeroed. */
struct model {
    struct comm *comm;
    struct network *network;
    struct arrangement arrangement;
    struct optimizer *optimizers; /* one for each weights object */
    struct network_seed seed;
    enum dtype dtype;
    struct console *listings; /* where to list each program as it is compiled, or NULL */

    struct runtime *runtime;
    LIST(struct program *) programs;
    void *blank_feed; /* room for any feed, for a rank that has no data to give */
    int64_t blank_bytes;
    struct pool pool;
};

/* The model borrows `comm` and the experiment. Call model_free whether it fails or not. */
sunder_status model_init(struct model *model, struct comm *comm, const struct experiment *experiment,
                         const struct data *data, uint64_t seed, struct notices *notices, sunder_error *err);
void model_free(struct model *model);

/* Gives the weights and the learning rates their first values. */
sunder_status model_initialize_state(struct model *model, sunder_error *err);

/* The last metric of that name, as a score's number. The error suggests a name. */
sunder_status model_find_metric(const struct model *model, const char *name, int *score, sunder_error *err);

/* Collective if the program is new, and then the ranks agree on the status. It lasts as long as the model. */
sunder_status model_program(struct model *model, struct program_key key, const struct program **out, sunder_error *err);

/* Fills in feeds[FEED_COUNT] for a mini-batch; they point at `step`. If that fails they are zeros, so that the rank can
 * still run the program, which its peers wait for. */
sunder_status model_fetch(struct model *model, const struct program *program, struct loader *loader,
                          struct mini_batch batch, const double *step, const void **feeds, sunder_error *err);

/* Of the run that has just ended. */
static inline double program_score(const struct program *program, int score) {
    return *(const double *)executable_output(program->executable, score);
}

#endif
