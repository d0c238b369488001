/* A temporary working directory for each test, with a small experiment whose results can be worked out by hand. */
#ifndef SUNDER_TESTS_TRAIN_SCRATCH_H
#define SUNDER_TESTS_TRAIN_SCRATCH_H

#include "test.h"

#include <jansson.h>

#include "base/util.h"

/* A file may give a block only once, so tests join several texts with this, which run_on splits them at. In a file it
 * is white space. */
#define AND "\f"

/* line.npy holds the five samples x = 1, ..., 5 with the responses 2x. */
#define READER(role, fields)                                                                                           \
    "reader { name: 'numpy' role: '" role "' data_filename: 'line.npy' disable_labels: true " fields " }"
#define LINE_READER(role, fields) "data_reader { " READER(role, fields) " }" AND

/* Fits w x to the responses, from w = 0, by SGD on the squared error. The metric is the mean of x, times 100. */
#define LINE_MODEL                                                                                                     \
    "trainer { mini_batch_size: 2 }\n"                                                                                 \
    "optimizer { sgd { learn_rate: 0.01 } }\n"                                                                         \
    "model {\n"                                                                                                        \
    "  num_epochs: 2\n"                                                                                                \
    "  objective_function { layer_term { layer: 'error' } }\n"                                                         \
    "  metric { layer_metric { name: 'size' layer: 'x' unit: '%' } }\n"                                                \
    "  weights { name: 'w' initializer { constant_initializer { value: 0 } } }\n"                                      \
    "  layer { name: 'x' input { data_field: 'samples' } }\n"                                                          \
    "  layer { name: 'y' input { data_field: 'responses' } }\n"                                                        \
    "  layer { name: 'fit' parents: 'x' weights: 'w' fully_connected { num_neurons: 1 } }\n"                           \
    "  layer { name: 'error' parents: ['fit', 'y'] mean_squared_error {} }\n"                                          \
    "}\n" AND

#define LINE LINE_MODEL "data_reader { " READER("train", "") READER("test", "") " }" AND

/* Runs a test in a new directory that holds line.npy, and LINE as line.prototext. */
#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)
int scratch_enter(void **state);
int scratch_leave(void **state);

/* These results last until the test ends. */
char *scratch_format(const char *format, ...) PRINTF_LIKE(1, 2);
char *scratch_read(const char *path);

void scratch_write(const char *path, const char *text);
bool scratch_has(const char *path);
int scratch_remove(const char *folder); /* with all that it holds; 0 on success */

/* The lines of a run folder's metrics.jsonl: the steps if `mode` is NULL, else the passes of that mode. */
json_t *scratch_events(const char *folder, const char *mode);
double event_number(const json_t *events, size_t index, const char *key);

/* The one weight of LINE, from a run folder. */
double scratch_weight(const char *folder);

/* The entries of all of a run's weights, in the order of their names. There must be `count`, of one dtype. */
void scratch_weights(const char *folder, int count, double *out);

int occurrences(const char *text, const char *part);
double number_after(const char *text, const char *label); /* the first such */

#define assert_contains(text, part) (strstr(text, part) ? (void)0 : FAIL("\"%s\" lacks \"%s\"", text, part))

#endif
