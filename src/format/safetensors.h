/* Writing a .safetensors file, tensor after tensor, so that no more than a piece of one need be in memory. */
#ifndef SUNDER_FORMAT_SAFETENSORS_H
#define SUNDER_FORMAT_SAFETENSORS_H

#include "format/array.h"
#include "format/file.h"

struct safetensors {
    struct draft draft;
    int64_t bytes_due;
};

/* Writes the header. The tensors' `data` is not read. */
sunder_status safetensors_begin(struct safetensors *file, const char *path, const struct named_array *tensors,
                                int count, sunder_error *err);

/* The tensors' entries, row-major and in the header's order, in pieces of any size. */
sunder_status safetensors_append(struct safetensors *file, const void *data, int64_t bytes, sunder_error *err);

/* Call it after safetensors_begin whatever happened, with the status so far. The file appears only on success. */
sunder_status safetensors_finish(struct safetensors *file, sunder_status status, sunder_error *err);

#endif
