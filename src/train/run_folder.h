/* The folder that a run leaves: experiment.prototext, metrics.jsonl and weights.safetensors. Rank 0 alone writes it. */
#ifndef SUNDER_TRAIN_RUN_FOLDER_H
#define SUNDER_TRAIN_RUN_FOLDER_H

#include "format/experiment.h"
#include "layers/network.h"
#include "train/console.h"
#include "train/metrics_rewind.h"

struct run_folder;

/* Whether a run could go to `path`, or under runs/ if that is NULL. Only one that resumes may find another there.
 * Changes nothing. */
sunder_status run_folder_check(const char *path, bool resume, sunder_error *err);

/* Makes the folder if need be, and keeps other jobs out of it. It borrows the network. */
sunder_status run_folder_open(const char *path, bool resume, const struct network *network, struct console *console,
                              struct run_folder **out, sunder_error *err);

/* Writes the experiment, and drops what a run had written after `place`, or all of it if that is NULL. */
sunder_status run_folder_begin(struct run_folder *folder, const struct experiment *experiment,
                               const struct run_place *place, sunder_error *err);

/* Unless the run has begun, this leaves the disk as run_folder_open found it. */
void run_folder_free(struct run_folder *folder);

/* Locks an open file for as long as it is open, and so never for longer than this process lives. */
sunder_status run_folder_lock(int file, const char *folder, struct console *console, sunder_error *err);

const char *run_folder_path(const struct run_folder *folder);
const char *run_folder_weights_path(const struct run_folder *folder);
const char *run_folder_checkpoints_path(const struct run_folder *folder);

/* Lines reach the disk whole: those of steps about once a second, and all of them with a pass or a flush. */
sunder_status run_folder_add_step(struct run_folder *folder, const struct record *step, sunder_error *err);
sunder_status run_folder_add_pass(struct run_folder *folder, const struct record *pass, sunder_error *err);
sunder_status run_folder_flush(struct run_folder *folder, sunder_error *err);
sunder_status run_folder_sync(struct run_folder *folder, sunder_error *err); /* and waits for the disk */

#endif
