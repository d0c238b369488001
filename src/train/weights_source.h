/* What a path that a user gives for weights stands for. */
#ifndef SUNDER_TRAIN_WEIGHTS_SOURCE_H
#define SUNDER_TRAIN_WEIGHTS_SOURCE_H

#include "train/settings.h"

struct weights_source {
    const char *checkpoint;   /* its folder; or NULL, and then there are */
    LIST(const char *) files; /* safetensors files, in the order of their names */
};

/* `path` is a file, a run folder, a checkpoint, a folder of checkpoints or of safetensors files, or a folder that
 * callbacks saved to under these settings' names. The paths lie in the pool. Free out->files.at whatever happens. */
sunder_status weights_source_find(struct pool *pool, const char *path, const struct settings *settings,
                                  struct weights_source *out, sunder_error *err);

#endif
