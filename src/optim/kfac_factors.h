/* A mini-batch's factors. Each rank sums over its own samples and positions, and the compiler adds the ranks up. */
#ifndef SUNDER_OPTIM_KFAC_FACTORS_H
#define SUNDER_OPTIM_KFAC_FACTORS_H

#include "optim/kfac_blocks.h"

/* Sets each piece's `average` to what this program's samples add to it, whole on every rank. */
void kfac_measure(struct graph *g, const struct kfac_step *step, const struct blocks *blocks, const struct block *block,
                  enum dtype dtype);

#endif
