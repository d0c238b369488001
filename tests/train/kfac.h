/* Experiments for the tests of K-FAC. */
#ifndef SUNDER_TESTS_TRAIN_KFAC_H
#define SUNDER_TESTS_TRAIN_KFAC_H

#include "train/outcome.h"

#define ALGORITHM(type, fields)                                                                                        \
    "trainer { training_algorithm { parameters { [type.googleapis.com/lbann_data." type "] { " fields " } } } }" AND

#define KFAC(epochs, fields) ALGORITHM("KFAC", "sgd { stopping_criteria { max_epochs: " #epochs " } } " fields)

#endif
