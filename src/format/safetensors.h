/* .safetensors files, read and written a box at a time, so that each rank touches only its own part of one.
 * A file is the header's length in 8 bytes, the header in JSON, then the tensors, row-major. All is little-endian. */
#ifndef SUNDER_FORMAT_SAFETENSORS_H
#define SUNDER_FORMAT_SAFETENSORS_H

#include "base/memory.h"
#include "base/names.h"
#include "format/array.h"

enum { SAFETENSORS_MAX_HEADER = 100 * 1000 * 1000 }; /* bytes: the format's own limit */

struct safetensors_tensor {
    const char *name;
    struct shape shape;   /* a dim may be 0 */
    const char *type;     /* as the header spells it, such as "BF16" */
    bool readable;        /* complex numbers and floats of under 16 bits are not */
    enum element element; /* if readable */
    struct range bytes;   /* where it lies, from the start of the file */
};

struct safetensors_pair {
    const char *key, *value;
};

/* Zeroed, it is closed. End it with safetensors_close, after a failure too. */
struct safetensors {
    int count, n_metadata;
    struct safetensors_tensor *tensors; /* in the order of their bytes */
    struct safetensors_pair *metadata;
    int64_t header_size, size; /* in bytes: of all that comes before the tensors, and of the whole file */
    const char *header;        /* those first bytes, after safetensors_lay_out */

    const char *path; /* not NULL while `fd` is open */
    int fd;
    struct names names;
    struct pool pool;
};

void safetensors_close(struct safetensors *file);

/* Both give NULL if there is no such name. */
const struct safetensors_tensor *safetensors_find(const struct safetensors *file, const char *name);
const char *safetensors_metadata(const struct safetensors *file, const char *key);

/* ---- Reading. A fault in a file is SUNDER_ERR_INPUT. ---- */

/* The bytes before the tensors in a file of `size` bytes, from its first 9 or more. */
sunder_status safetensors_header_size(const void *bytes, int64_t available, int64_t size, int64_t *header_size,
                                      sunder_error *err);

/* Reads the header of a file of `size` bytes, from its first `available`, and sees that the tensors fill the rest. */
sunder_status safetensors_parse(struct safetensors *file, const void *bytes, int64_t available, int64_t size,
                                sunder_error *err);

/* The same from a path, which this function's errors and all later ones name. */
sunder_status safetensors_open(struct safetensors *file, const char *path, sunder_error *err);

/* Reads a box of a tensor into its place in `out`, which holds the box `frame` densely. The frame contains the box,
 * and may reach outside the tensor. Entries keep their bits if the tensor is of that dtype; others convert to fp32 or
 * fp64. */
sunder_status safetensors_read(const struct safetensors *file, const struct safetensors_tensor *tensor,
                               const struct box *box, const struct box *frame, enum dtype dtype, void *out,
                               sunder_error *err);

/* ---- Writing. Every writer lays out the same file; one creates it, and then the others join. ---- */

/* Makes the header, with the tensors in the order given, and touches no file. Their `data` is not read. */
sunder_status safetensors_lay_out(struct safetensors *file, const struct named_array *tensors, int count,
                                  const struct safetensors_pair *metadata, int n_metadata, sunder_error *err);

/* Makes or replaces a file of the full size, with the header in it. The caller renames or removes it in the end. */
sunder_status safetensors_create(struct safetensors *file, const char *path, sunder_error *err);
sunder_status safetensors_join(struct safetensors *file, const char *path, sunder_error *err);

/* `data` holds the box densely, in the tensor's own type. */
sunder_status safetensors_write(const struct safetensors *file, const struct safetensors_tensor *tensor,
                                const struct box *box, const void *data, sunder_error *err);

/* Every writer calls it last: what it wrote is then on the disk. */
sunder_status safetensors_sync(const struct safetensors *file, sunder_error *err);

#endif
