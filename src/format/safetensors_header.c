/* The header: {"__metadata__": {key: value, ...}, name: {"dtype": ..., "shape": [...], "data_offsets": [lo, hi]}, ...},
 * with offsets counted from its end. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "format/json_text.h"
#include "format/safetensors.h"
#include "format/storage.h"

#define METADATA "__metadata__"
#define refuse(err, ...) error_set(err, SUNDER_ERR_INPUT, __VA_ARGS__)

enum { LENGTH_BYTES = sizeof(uint64_t) };

static const struct type {
    const char *name;
    int bits;
    bool readable;
    enum element element;
} types[] = {
    {"F32", 32, true, ELEMENT_F32},  {"F64", 64, true, ELEMENT_F64},
    {"F16", 16, true, ELEMENT_F16},  {"BF16", 16, true, ELEMENT_BF16},
    {"BOOL", 8, true, ELEMENT_BOOL}, {"U8", 8, true, ELEMENT_U8},
    {"U16", 16, true, ELEMENT_U16},  {"U32", 32, true, ELEMENT_U32},
    {"U64", 64, true, ELEMENT_U64},  {"I8", 8, true, ELEMENT_I8},
    {"I16", 16, true, ELEMENT_I16},  {"I32", 32, true, ELEMENT_I32},
    {"I64", 64, true, ELEMENT_I64},  {"C64", .bits = 64},
    {"F8_E4M3", .bits = 8},          {"F8_E5M2", .bits = 8},
    {"F8_E8M0", .bits = 8},          {"F8_E4M3FNUZ", .bits = 8},
    {"F8_E5M2FNUZ", .bits = 8},      {"F6_E2M3", .bits = 6},
    {"F6_E3M2", .bits = 6},          {"F4", .bits = 4},
};

static const struct type *find_type(const char *name) {
    for (const struct type *type = types; type < types + COUNT(types); type++)
        if (strcmp(type->name, name) == 0)
            return type;
    return NULL;
}

static sunder_status parse_shape(const json_t *dims, struct shape *shape, sunder_error *err) {
    if (!json_is_array(dims))
        return refuse(err, "it has no list 'shape'");
    if (json_array_size(dims) > SHAPE_MAX_RANK)
        return refuse(err, "it has %zu dimensions, and the limit is %d", json_array_size(dims), SHAPE_MAX_RANK);
    struct shape nonzero = *shape = (struct shape){.rank = (int)json_array_size(dims)};
    for (int d = 0; d < shape->rank; d++) {
        const json_t *dim = json_array_get(dims, (size_t)d);
        if (!json_is_integer(dim) || json_integer_value(dim) < 0)
            return refuse(err, "its shape holds something other than a count");
        shape->dim[d] = json_integer_value(dim);
        nonzero.dim[d] = max64(shape->dim[d], 1);
    }
    return shape_valid(&nonzero) ? SUNDER_OK : refuse(err, "its shape %s is too large", shape_text(shape).s);
}

static sunder_status parse_tensor(const json_t *entry, int64_t header_size, struct safetensors_tensor *tensor,
                                  sunder_error *err) {
    const char *type_name = json_string_value(json_object_get(entry, "dtype"));
    if (!type_name)
        return refuse(err, "it has no string 'dtype'");
    const struct type *type = find_type(type_name);
    if (!type)
        return refuse(err, "its dtype '%s' is unknown", type_name);
    const sunder_status st = parse_shape(json_object_get(entry, "shape"), &tensor->shape, err);
    if (st != SUNDER_OK)
        return st;
    json_int_t lo, hi;
    if (json_unpack(json_object_get(entry, "data_offsets"), "[II!]", &lo, &hi) != 0 || lo < 0 || hi < lo ||
        hi > INT64_MAX - header_size)
        return refuse(err, "its 'data_offsets' are not a start and an end");
    const int64_t bits = shape_entries(&tensor->shape) * type->bits;
    if (bits % 8 || hi - lo != bits / 8)
        return refuse(err, "its offsets span %lld bytes, which is not the size of %s entries of %s", hi - lo,
                      shape_text(&tensor->shape).s, type->name);
    tensor->type = type->name;
    tensor->readable = type->readable;
    tensor->element = type->element;
    tensor->bytes = (struct range){header_size + lo, header_size + hi};
    return SUNDER_OK;
}

static sunder_status parse_metadata(struct safetensors *file, json_t *pairs, sunder_error *err) {
    if (!json_is_object(pairs) && !json_is_null(pairs))
        return refuse(err, "'" METADATA "' is not an object");
    if (!(file->metadata = POOL_NEW(&file->pool, struct safetensors_pair, json_object_size(pairs))))
        return error_memory(err);
    const char *key;
    json_t *value;
    json_object_foreach(pairs, key, value) {
        if (!json_is_string(value))
            return refuse(err, "the metadata '%s' is not a string", key);
        const struct safetensors_pair pair = {pool_format(&file->pool, "%s", key),
                                              pool_format(&file->pool, "%s", json_string_value(value))};
        if (!pair.key || !pair.value)
            return error_memory(err);
        file->metadata[file->n_metadata++] = pair;
    }
    return SUNDER_OK;
}

static sunder_status parse_entries(struct safetensors *file, json_t *header, sunder_error *err) {
    if (!(file->tensors = POOL_NEW(&file->pool, struct safetensors_tensor, json_object_size(header))))
        return error_memory(err);
    const char *name;
    json_t *entry;
    json_object_foreach(header, name, entry) {
        if (strcmp(name, METADATA) == 0)
            continue;
        struct safetensors_tensor *tensor = &file->tensors[file->count++];
        if (!(tensor->name = pool_format(&file->pool, "%s", name)))
            return error_memory(err);
        if (parse_tensor(entry, file->header_size, tensor, err) != SUNDER_OK)
            return error_context(err, "tensor '%s'", name);
    }
    json_t *metadata = json_object_get(header, METADATA);
    return metadata ? parse_metadata(file, metadata, err) : SUNDER_OK;
}

static int by_place(const void *left, const void *right) {
    const struct safetensors_tensor *a = left, *b = right;
    if (a->bytes.lo != b->bytes.lo)
        return a->bytes.lo < b->bytes.lo ? -1 : 1;
    return a->bytes.hi != b->bytes.hi ? (a->bytes.hi < b->bytes.hi ? -1 : 1) : strcmp(a->name, b->name);
}

/* The format allows no gap, no overlap and nothing after the last tensor. */
static sunder_status index_tensors(struct safetensors *file, sunder_error *err) {
    qsort(file->tensors, (size_t)file->count, sizeof *file->tensors, by_place);
    int64_t end = file->header_size;
    for (int i = 0; i < file->count; i++) {
        const struct safetensors_tensor *tensor = &file->tensors[i];
        if (tensor->bytes.lo != end)
            return refuse(err, "tensor '%s' %s", tensor->name,
                          tensor->bytes.lo < end ? "overlaps the one before it" : "has a gap before it");
        if (!names_put(&file->names, tensor->name, i))
            return error_memory(err);
        end = tensor->bytes.hi;
    }
    if (end > file->size)
        return refuse(err, "the file ends %" PRId64 " bytes early", end - file->size);
    return end == file->size ? SUNDER_OK : refuse(err, "%" PRId64 " bytes follow the last tensor", file->size - end);
}

sunder_status safetensors_header_size(const void *bytes, int64_t available, int64_t size, int64_t *header_size,
                                      sunder_error *err) {
    if (available <= LENGTH_BYTES)
        return refuse(err, "%" PRId64 " bytes are too few for a safetensors file", available);
    if (((const char *)bytes)[LENGTH_BYTES] != '{')
        return refuse(err, "not a safetensors file%s",
                      memcmp(bytes, "PK\3\4", 4) == 0 ? ", but a zip archive such as torch.save and numpy.savez write"
                                                      : ": no JSON header follows its first 8 bytes");
    uint64_t length;
    memcpy(&length, bytes, sizeof length);
    if (length > SAFETENSORS_MAX_HEADER)
        return refuse(err, "the header claims %" PRIu64 " bytes, and the limit is %d", length, SAFETENSORS_MAX_HEADER);
    *header_size = LENGTH_BYTES + (int64_t)length;
    return *header_size <= size ? SUNDER_OK : refuse(err, "the file ends inside its header");
}

sunder_status safetensors_parse(struct safetensors *file, const void *bytes, int64_t available, int64_t size,
                                sunder_error *err) {
    *file = (struct safetensors){.size = size};
    sunder_status st = safetensors_header_size(bytes, available, min64(available, size), &file->header_size, err);
    if (st != SUNDER_OK)
        return st;
    json_t *header = NULL;
    st = json_text_parse("the header", (const char *)bytes + LENGTH_BYTES, (size_t)(file->header_size - LENGTH_BYTES),
                         &header, err);
    if (st != SUNDER_OK)
        return st;
    st = parse_entries(file, header, err);
    json_decref(header);
    return st == SUNDER_OK ? index_tensors(file, err) : st;
}

static json_t *describe(const struct named_array *tensor, int64_t offset) {
    static const char *const names[] = {
        [DTYPE_F32] = "F32", [DTYPE_F64] = "F64", [DTYPE_I32] = "I32", [DTYPE_BF16] = "BF16", [DTYPE_F16] = "F16"};
    json_t *shape = json_array();
    for (int d = 0; d < tensor->shape.rank; d++)
        if (json_array_append_new(shape, json_integer(tensor->shape.dim[d])) != 0) {
            json_decref(shape);
            return NULL;
        }
    return json_pack("{s:s, s:o, s:[I,I]}", "dtype", names[tensor->dtype], "shape", shape, "data_offsets",
                     (json_int_t)offset, (json_int_t)offset + named_array_bytes(tensor));
}

static sunder_status add_metadata(json_t *header, const struct safetensors_pair *metadata, int count,
                                  sunder_error *err) {
    json_t *pairs = json_object();
    if (json_object_set_new(header, METADATA, pairs) != 0)
        return error_memory(err);
    for (int i = 0; i < count; i++)
        if (json_object_set_new(pairs, metadata[i].key, json_string(metadata[i].value)) != 0)
            return error_memory(err);
    return SUNDER_OK;
}

static sunder_status add_tensor(json_t *header, const struct named_array *tensor, int64_t *offset, sunder_error *err) {
    if (json_object_get(header, tensor->name) || strcmp(tensor->name, METADATA) == 0)
        return refuse(err, "the name '%s' is taken", tensor->name);
    if (json_object_set_new(header, tensor->name, describe(tensor, *offset)) != 0)
        return error_memory(err);
    *offset += named_array_bytes(tensor);
    return SUNDER_OK;
}

/* Spaces pad the header, so that the tensors start aligned. Parsing it back ensures that it can be read. */
static sunder_status adopt(struct safetensors *file, const json_t *header, int64_t data_size, sunder_error *err) {
    const size_t length = json_dumpb(header, NULL, 0, JSON_COMPACT);
    const int64_t padded = round_up((int64_t)length, LENGTH_BYTES), size = LENGTH_BYTES + padded;
    char *bytes = NEW(char, size);
    sunder_status st;
    if (bytes && length && json_dumpb(header, bytes + LENGTH_BYTES, length, JSON_COMPACT) == length) {
        memcpy(bytes, &padded, LENGTH_BYTES);
        memset(bytes + LENGTH_BYTES + length, ' ', (size_t)padded - length);
        st = safetensors_parse(file, bytes, size, size + data_size, err);
    } else {
        st = error_memory(err);
    }
    if (st == SUNDER_OK && !(file->header = pool_copy(&file->pool, bytes, (size_t)size)))
        st = error_memory(err);
    mem_free(bytes);
    return st;
}

sunder_status safetensors_lay_out(struct safetensors *file, const struct named_array *tensors, int count,
                                  const struct safetensors_pair *metadata, int n_metadata, sunder_error *err) {
    *file = (struct safetensors){0};
    json_t *header = json_object();
    sunder_status st = header ? SUNDER_OK : error_memory(err);
    if (st == SUNDER_OK && n_metadata)
        st = add_metadata(header, metadata, n_metadata, err);
    int64_t offset = 0;
    for (int i = 0; st == SUNDER_OK && i < count; i++)
        st = add_tensor(header, &tensors[i], &offset, err);
    if (st == SUNDER_OK)
        st = adopt(file, header, offset, err);
    json_decref(header);
    return st;
}

const struct safetensors_tensor *safetensors_find(const struct safetensors *file, const char *name) {
    const int index = names_find(&file->names, name);
    return index < 0 ? NULL : &file->tensors[index];
}

const char *safetensors_metadata(const struct safetensors *file, const char *key) {
    for (int i = 0; i < file->n_metadata; i++)
        if (strcmp(file->metadata[i].key, key) == 0)
            return file->metadata[i].value;
    return NULL;
}
