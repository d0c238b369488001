/* IDX, the format of MNIST: two zero bytes, a type, a rank, the dims in 4 bytes each, the entries. All big-endian. */
#include <string.h>

#include "base/memory.h"
#include "format/file.h"
#include "format/storage.h"

#if SUNDER_HAVE_ZLIB

#include <zlib.h>

static sunder_status inflate_all(gzFile file, size_t capacity, struct array *array, sunder_error *err) {
    for (;; capacity *= 2) {
        char *larger = mem_resize(array->storage, capacity, 1);
        if (!larger)
            return error_memory(err);
        array->storage = larger;
        array->storage_bytes += gzfread(larger + array->storage_bytes, 1, capacity - array->storage_bytes, file);
        if (array->storage_bytes < capacity)
            break;
    }
    int code = Z_OK;
    gzerror(file, &code);
    if (code != Z_OK)
        return error_set(err, SUNDER_ERR_INPUT, "the gzip stream is %s", code == Z_BUF_ERROR ? "cut short" : "damaged");
    return SUNDER_OK;
}

/* Replaces the file by its contents. */
static sunder_status gunzip(const char *path, struct array *array, sunder_error *err) {
    const size_t packed_size = array->storage_bytes;
    array_close(array);
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return file_unreadable(path, err);
    const sunder_status st = inflate_all(file, 2 * packed_size, array, err);
    gzclose(file);
    return st;
}

#else

static sunder_status gunzip(const char *path, struct array *array, sunder_error *err) {
    (void)path, (void)array;
    return error_set(err, SUNDER_ERR_UNSUPPORTED, "gzipped files need a build with SUNDER_ZLIB");
}

#endif

static sunder_status describe(struct array *array, sunder_error *err) {
    static const unsigned char codes[] = {0x08, 0x09, 0x0B, 0x0C, 0x0D, 0x0E};
    static const enum element elements[] = {ELEMENT_U8, ELEMENT_I8, ELEMENT_I16, ELEMENT_I32, ELEMENT_F32, ELEMENT_F64};
    const unsigned char *bytes = array->storage;
    const bool has_magic = array->storage_bytes >= 4 && !bytes[0] && !bytes[1] && bytes[3] <= SHAPE_MAX_RANK;
    const unsigned char *code = has_magic ? memchr(codes, bytes[2], sizeof codes) : NULL;
    if (!code)
        return error_set(err, SUNDER_ERR_INPUT, "this is not an IDX file");
    array->element = elements[code - codes];
    array->swapped = !HOST_IS_BIG_ENDIAN && element_size(array->element) > 1;
    array->shape.rank = bytes[3];
    const size_t header_size = 4 + 4 * (size_t)array->shape.rank;
    if (array->storage_bytes < header_size)
        return error_set(err, SUNDER_ERR_INPUT, "the file ends inside its header");
    for (size_t i = 4; i < header_size; i++)
        array->shape.dim[i / 4 - 1] = array->shape.dim[i / 4 - 1] << 8 | bytes[i];
    return array_locate(array, header_size, err);
}

sunder_status idx_open(const char *path, struct array *out, sunder_error *err) {
    *out = (struct array){0};
    sunder_status st = array_open_file(path, out, err);
    if (st != SUNDER_OK)
        return st;
    if (out->storage_bytes >= 2 && memcmp(out->storage, "\x1F\x8B", 2) == 0)
        st = gunzip(path, out, err);
    if (st == SUNDER_OK && describe(out, err) == SUNDER_OK)
        return SUNDER_OK;
    array_close(out);
    return error_context(err, "'%s'", path);
}
