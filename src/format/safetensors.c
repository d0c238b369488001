/* The file is the header's length in 8 bytes, the header in JSON, then the tensors. All is little-endian. */
#include "format/safetensors.h"

#include <assert.h>
#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#include "base/memory.h"
#include "format/storage.h"

static_assert(!HOST_IS_BIG_ENDIAN, "tensors are written as they lie in memory");

static json_t *describe(const struct named_array *tensor, int64_t offset) {
    static const char *const names[] = {[DTYPE_F32] = "F32", [DTYPE_F64] = "F64", [DTYPE_I32] = "I32"};
    json_t *shape = json_array();
    for (int d = 0; d < tensor->shape.rank; d++)
        if (json_array_append_new(shape, json_integer(tensor->shape.dim[d])) != 0) {
            json_decref(shape);
            return NULL;
        }
    return json_pack("{s:s, s:o, s:[I,I]}", "dtype", names[tensor->dtype], "shape", shape, "data_offsets",
                     (json_int_t)offset, (json_int_t)offset + named_array_bytes(tensor));
}

static sunder_status add_tensor(struct safetensors *file, json_t *header, const struct named_array *tensor,
                                sunder_error *err) {
    if (json_object_get(header, tensor->name) || strcmp(tensor->name, "__metadata__") == 0)
        return error_set(err, SUNDER_ERR_INPUT, "cannot write '%s': the name '%s' is taken", file->draft.path,
                         tensor->name);
    if (json_object_set_new(header, tensor->name, describe(tensor, file->bytes_due)) != 0)
        return error_memory(err);
    file->bytes_due += named_array_bytes(tensor);
    return SUNDER_OK;
}

/* Spaces pad the header, so that the tensors start aligned. */
static sunder_status write_header(struct draft *draft, const json_t *header, sunder_error *err) {
    const size_t length = json_dumpb(header, NULL, 0, JSON_COMPACT);
    const uint64_t padded = (uint64_t)round_up((int64_t)length, sizeof padded);
    char *bytes = NEW(char, sizeof padded + padded);
    sunder_status st;
    if (bytes && length && json_dumpb(header, bytes + sizeof padded, length, JSON_COMPACT) == length) {
        memcpy(bytes, &padded, sizeof padded);
        memset(bytes + sizeof padded + length, ' ', padded - length);
        st = draft_write(draft, bytes, sizeof padded + padded, err);
    } else {
        st = error_memory(err);
    }
    mem_free(bytes);
    return st;
}

sunder_status safetensors_begin(struct safetensors *file, const char *path, const struct named_array *tensors,
                                int count, sunder_error *err) {
    *file = (struct safetensors){0};
    json_t *header = json_object();
    sunder_status st = header ? draft_open(&file->draft, path, err) : error_memory(err);
    for (int i = 0; st == SUNDER_OK && i < count; i++)
        st = add_tensor(file, header, &tensors[i], err);
    if (st == SUNDER_OK)
        st = write_header(&file->draft, header, err);
    json_decref(header);
    return st;
}

sunder_status safetensors_append(struct safetensors *file, const void *data, int64_t bytes, sunder_error *err) {
    file->bytes_due -= bytes;
    return draft_write(&file->draft, data, (size_t)bytes, err);
}

sunder_status safetensors_finish(struct safetensors *file, sunder_status status, sunder_error *err) {
    if (status == SUNDER_OK && file->bytes_due)
        status = error_set(err, SUNDER_ERR_IO, "cannot write '%s': the tensors are %" PRId64 " bytes off their header",
                           file->draft.path, file->bytes_due);
    return draft_finish(&file->draft, status, err);
}
