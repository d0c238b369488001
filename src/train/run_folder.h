/* The folder that a run leaves: experiment.prototext, metrics.jsonl and weights.safetensors. Rank 0 alone writes it. */
#ifndef SUNDER_TRAIN_RUN_FOLDER_H
#define SUNDER_TRAIN_RUN_FOLDER_H

#include "format/experiment.h"
#include "layers/network.h"
#include "train/record.h"

struct run_folder;

/* Whether a new run could go to `path`, or under runs/ if that is NULL. Changes nothing. */
sunder_status run_folder_check(const char *path, sunder_error *err);

/* Makes the folder and writes the experiment, or else leaves the disk as it was. It borrows the network. */
sunder_status run_folder_create(const char *path, const struct experiment *experiment, const struct network *network,
                                struct run_folder **out, sunder_error *err);
void run_folder_free(struct run_folder *folder);

const char *run_folder_path(const struct run_folder *folder);
const char *run_folder_weights_path(const struct run_folder *folder);

/* Lines reach the disk whole: those of steps about once a second, and all of them with a pass or a flush. */
sunder_status run_folder_add_step(struct run_folder *folder, const struct record *step, sunder_error *err);
sunder_status run_folder_add_pass(struct run_folder *folder, const struct record *pass, sunder_error *err);
sunder_status run_folder_flush(struct run_folder *folder, sunder_error *err);

#endif
