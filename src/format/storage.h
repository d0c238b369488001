/* Inside format/: what the readers and writers of arrays share. */
#ifndef SUNDER_FORMAT_STORAGE_H
#define SUNDER_FORMAT_STORAGE_H

#include "format/array.h"

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

int64_t element_size(enum element element);

/* Makes a file the storage of a zeroed array. Of a large one it reads enough for any header. */
sunder_status array_open_file(const char *path, struct array *array, sunder_error *err);

/* Given the shape and element, sees that the file holds all entries from `offset` on, and points at them. */
sunder_status array_locate(struct array *array, size_t offset, sunder_error *err);

/* Reads the header of the .npy file that an array's storage holds. */
sunder_status npy_describe(struct array *array, sunder_error *err);

struct npy_header {
    char bytes[384];
    size_t size;
};

struct npy_header npy_header(const struct named_array *array);

static inline int64_t named_array_bytes(const struct named_array *array) {
    return shape_entries(&array->shape) * dtype_size(array->dtype);
}

#endif
