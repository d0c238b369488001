/* Experiments for the tests of planning. */
#ifndef SUNDER_TESTS_TRAIN_PLANNED_H
#define SUNDER_TESTS_TRAIN_PLANNED_H

#include "train/outcome.h"

#define SYNTHETIC(dims)                                                                                                \
    "trainer { mini_batch_size: 1 } optimizer { sgd { learn_rate: 1e-9 } }"                                            \
    "data_reader { reader { name: 'synthetic' role: 'train' num_samples: 1000 synth_dimensions: '" dims "' } }"

#define LOSS_OF(name)                                                                                                  \
    "num_epochs: 1 objective_function { layer_term { layer: 'loss' } }"                                                \
    "layer { name: 'x' input { data_field: 'samples' } } layer { name: 'loss' parents: '" name "' l2_norm2 {} }"

#define CONV(name, parent, channels)                                                                                   \
    "layer { name: '" name "' parents: '" parent "' convolution { num_dims: 3 out_channels: " #channels                \
    " kernel_size: 3 stride: 1 padding: 1 has_bias { value: false } } }"

/* One sample of 2 x 64 x 32 x 32, through convolutions to 16 and to 8 channels. */
#define VOLUME SYNTHETIC("2 64 32 32") "model {" LOSS_OF("b") CONV("a", "x", 16) CONV("b", "a", 8) "}" AND

#endif
