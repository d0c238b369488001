/* Files of arrays. Whatever opens can be read to its end. */
#include <string.h>

#include "base/memory.h"
#include "format/safetensors.h"
#include "format/storage.h"
#include "fuzz/targets.h"

static sunder_status read_ends(sunder_status opened, struct array *array) {
    if (opened != SUNDER_OK) {
        REQUIRE(!array->storage);
        return opened;
    }
    /* A sanitizer would not see a read beyond a mapped file, within its last page. */
    const int64_t entries = shape_entries(&array->shape), offset = array->entries - (unsigned char *)array->storage;
    REQUIRE(offset > 0 && entries >= 0);
    REQUIRE(offset + entries * element_size(array->element) <= (int64_t)array->storage_bytes);
    double values[300];
    array_read(array, (struct range){0, min64(entries, COUNT(values))}, DTYPE_F32, values);
    array_read(array, (struct range){max64(entries - COUNT(values), 0), entries}, DTYPE_F64, values);
    array_close(array);
    return SUNDER_OK;
}

/* From the heap, where a sanitizer sees the file's end. */
sunder_status fuzz_npy(const void *bytes, size_t size, sunder_error *err) {
    struct array array = {.storage = mem_alloc(size, 1), .storage_bytes = size};
    REQUIRE(array.storage);
    memcpy(array.storage, bytes, size);
    const sunder_status st = array_describe(&array, npy_read_header, err);
    if (st != SUNDER_OK)
        array_close(&array);
    return read_ends(st, &array);
}

sunder_status fuzz_npz(const void *bytes, size_t size, sunder_error *err) {
    struct array array;
    fuzz_write("input", bytes, size);
    return read_ends(npz_open("input", "data", &array, err), &array);
}

sunder_status fuzz_idx(const void *bytes, size_t size, sunder_error *err) {
    struct array array;
    fuzz_write("input", bytes, size);
    return read_ends(idx_open("input", &array, err), &array);
}

/* The last corner of a tensor. */
static void read_corner(const struct safetensors *file, const struct safetensors_tensor *tensor, sunder_error *err) {
    REQUIRE(safetensors_find(file, tensor->name) == tensor);
    REQUIRE(file->header_size <= tensor->bytes.lo && tensor->bytes.lo <= tensor->bytes.hi);
    REQUIRE(tensor->bytes.hi <= file->size);
    struct box box = box_whole(&tensor->shape);
    for (int d = 0; d < box.rank; d++)
        box.range[d].lo = max64(box.range[d].hi - 2, 0);
    double values[1 << SHAPE_MAX_RANK];
    REQUIRE(!tensor->readable || safetensors_read(file, tensor, &box, &box, DTYPE_F64, values, err) == SUNDER_OK);
}

sunder_status fuzz_safetensors(const void *bytes, size_t size, sunder_error *err) {
    struct safetensors file = {0};
    const sunder_status st = safetensors_parse(&file, bytes, (int64_t)size, (int64_t)size, err);
    safetensors_close(&file);
    fuzz_write("input", bytes, size);
    REQUIRE(safetensors_open(&file, "input", err) == st);
    for (int i = 0; st == SUNDER_OK && i < file.count; i++)
        read_corner(&file, &file.tensors[i], err);
    safetensors_close(&file);
    return st;
}
