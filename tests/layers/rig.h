/* A network made from the text of a model, and run on the reference backend, by default in double on one rank. */
#ifndef SUNDER_TESTS_LAYERS_RIG_H
#define SUNDER_TESTS_LAYERS_RIG_H

#include "format/experiment.h"
#include "layers/arrangement.h"
#include "runtime/runtime.h"
#include "test.h"

enum { RIG_FIELDS = 3 };

/* The text of weights with the given values. */
#define VALUES(name, list) "weights { name: '" name "' initializer { value_initializer { values_d: [" list "] } } }"

/* The caller fills the first part and leaves the rest zeroed. */
struct rig {
    struct shape dims[RIG_FIELDS];  /* of the data fields a, b and c. Each has an input layer of its name */
    const double *data[RIG_FIELDS]; /* a mini-batch of each */
    struct forward_options options; /* by default one sample, not training */
    double step;
    int part_first;
    int ranks;                                 /* that layers are told of, though nothing is split */
    struct comm *world;                        /* the ranks to run on, if not just this one */
    const struct arrangement_request *request; /* for all of those ranks */

    sunder_error err;
    struct notices notices;
    struct experiment *experiment;
    struct network *network;
    struct arrangement arrangement;
    struct comm *comm;
    struct runtime *runtime;
    struct graph *g;
    struct forward forward;
    struct executable *executable;
    void *boxes[RIG_FIELDS]; /* this rank's part of the data */
};

/* The text stands in `model { }` from line 1 of "test" on. The default optimizer is SGD. */
sunder_status rig_create(struct rig *rig, const char *format, ...) PRINTF_LIKE(2, 3);
void rig_free(struct rig *rig);

const struct network_layer *rig_layer(const struct rig *rig, const char *name);
int rig_weights(const struct rig *rig, const char *name);
bool rig_noticed(const struct rig *rig, const char *text);

/* Starts a new graph with a forward pass. The first call also gives the weights their first values. */
void rig_forward(struct rig *rig);
struct value rig_output(const struct rig *rig, const char *layer);

/* Compiles the graph if that has not been done, runs it, and returns the value in double, which lasts until the next
 * run. Every run of one graph must ask for the same value. */
const double *rig_run(struct rig *rig, struct value v);

/* Starts a new graph, and returns the sum of a layer's output under random weights. */
struct value rig_weighted_total(struct rig *rig, const char *layer);

/* Compares the gradient of that sum, in every input field and every weights object
 * with an optimizer, with central differences. */
void rig_check_gradients(struct rig *rig, const char *layer);

void assert_values(const char *what, const double *got, const double *expected, int64_t count, double tolerance);

#endif
