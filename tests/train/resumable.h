/* An experiment with every kind of state that a checkpoint holds, and ways to compare its runs. */
#ifndef SUNDER_TESTS_TRAIN_RESUMABLE_H
#define SUNDER_TESTS_TRAIN_RESUMABLE_H

#include "train/scratch.h"

#define RESUMABLE_READER(role, fields)                                                                                 \
    "reader { name: 'synthetic' role: '" role "' synth_dimensions: '2 7 5' num_labels: 3 " fields " }"

/* Three epochs of four steps, of which the last is short. The loss scale grows until it overflows. */
#define RESUMABLE                                                                                                      \
    "trainer { mini_batch_size: 5 } optimizer { adam { learn_rate: 0.01 beta1: 0.9 beta2: 0.99 eps: 1e-3 } }"          \
    "data_reader {" RESUMABLE_READER("train", "shuffle: true num_samples: 18")                                         \
        RESUMABLE_READER("validate", "num_samples: 7") RESUMABLE_READER(                                               \
            "test", "num_samples: 8") "}"                                                                              \
                                      "model { num_epochs: 3 amp { enabled: true init_scale: 1e12 growth_factor: "     \
                                      "1e20 backoff_factor: 1e-30"                                                     \
                                      "                            growth_interval: 3 }"                               \
                                      "  objective_function { layer_term { layer: 'loss' } }"                          \
                                      "  metric { layer_metric { name: 'loss' layer: 'loss' } }"                       \
                                      "  layer { name: 'x' input { data_field: 'samples' } } layer { name: 'y' input " \
                                      "{ data_field: 'labels' } }"                                                     \
                                      "  layer { name: 'conv' parents: 'x'"                                            \
                                      "    convolution { num_dims: 2 out_channels: 3 kernel_size: 4 stride: 2 "        \
                                      "padding: 1 has_bias { value: false } } }"                                       \
                                      "  layer { name: 'norm' parents: 'conv' batch_normalization {} }"                \
                                      "  layer { name: 'drop' parents: 'norm' dropout { keep_prob: 0.7 } }"            \
                                      "  layer { name: 'fc' parents: 'drop' fully_connected { num_neurons: 3 "         \
                                      "has_bias: true } }"                                                             \
                                      "  layer { name: 'p' parents: 'fc' softmax {} } layer { name: 'loss' parents: "  \
                                      "['p', 'y'] cross_entropy {} } }" AND

enum { RESUMABLE_STEPS = 12, RESUMABLE_WEIGHTS = 96 + 4 * 3 + 54 + 3 };

/* The same bits of the weights, and the same lines of metrics.jsonl apart from their seconds. */
void assert_same_run(const char *folder, const char *expected);

/* The same steps and passes, with objectives and weights within 1e-4. */
void assert_close_run(const char *folder, const char *expected);

/* The names in a folder, sorted, each followed by a space. */
const char *names_in(const char *folder);

#endif
