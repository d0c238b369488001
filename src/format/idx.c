/* IDX, the format of MNIST: two zero bytes, a type, a rank, the dims in 4 bytes each, the entries. All big-endian. */
#include <string.h>

#include "format/file.h"
#include "format/storage.h"

static sunder_status read_header(struct array *array, size_t *offset, sunder_error *err) {
    static const unsigned char codes[] = {0x08, 0x09, 0x0B, 0x0C, 0x0D, 0x0E};
    static const enum element elements[] = {ELEMENT_U8, ELEMENT_I8, ELEMENT_I16, ELEMENT_I32, ELEMENT_F32, ELEMENT_F64};
    const unsigned char *bytes = array->storage;
    const bool has_magic = array->storage_bytes >= 4 && !bytes[0] && !bytes[1];
    const unsigned char *code = has_magic ? memchr(codes, bytes[2], sizeof codes) : NULL;
    if (!code)
        return error_set(err, SUNDER_ERR_INPUT, "this is not an IDX file");
    if (bytes[3] > SHAPE_MAX_RANK)
        return error_set(err, SUNDER_ERR_UNSUPPORTED, "the array has more than %d axes", SHAPE_MAX_RANK);
    array->element = elements[code - codes];
    array->swapped = !HOST_IS_BIG_ENDIAN && element_size(array->element) > 1;
    array->shape.rank = bytes[3];
    *offset = 4 + 4 * (size_t)array->shape.rank;
    if (array->storage_bytes < *offset)
        return error_set(err, SUNDER_ERR_INPUT, "the file ends inside its header");
    for (size_t i = 4; i < *offset; i++)
        array->shape.dim[i / 4 - 1] = array->shape.dim[i / 4 - 1] << 8 | bytes[i];
    return SUNDER_OK;
}

#if SUNDER_HAVE_ZLIB

#include <zlib.h>

static sunder_status inflate_some(void *file, void *out, size_t wanted, size_t *got, sunder_error *err) {
    *got = gzfread(out, 1, wanted, file);
    int code = Z_OK;
    gzerror(file, &code);
    if (code != Z_OK)
        return error_set(err, SUNDER_ERR_INPUT, "the gzip stream is %s", code == Z_BUF_ERROR ? "cut short" : "damaged");
    return SUNDER_OK;
}

/* Replaces the file by its contents. */
static sunder_status gunzip(const char *path, struct array *array, sunder_error *err) {
    array_close(array);
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return file_unreadable(path, err);
    const sunder_status st = array_unpack(array, (struct packed){file, inflate_some}, read_header, err);
    gzclose(file);
    return st;
}

#else

static sunder_status gunzip(const char *path, struct array *array, sunder_error *err) {
    (void)path, (void)array;
    return error_set(err, SUNDER_ERR_UNSUPPORTED, "gzipped files need a build with SUNDER_ZLIB");
}

#endif

sunder_status idx_open(const char *path, struct array *out, sunder_error *err) {
    *out = (struct array){0};
    const sunder_status st = array_open_file(path, out, err);
    if (st != SUNDER_OK)
        return st;
    const bool gzipped = out->storage_bytes >= 2 && memcmp(out->storage, "\x1F\x8B", 2) == 0;
    if ((gzipped ? gunzip(path, out, err) : array_describe(out, read_header, err)) == SUNDER_OK)
        return SUNDER_OK;
    array_close(out);
    return error_context(err, "'%s'", path);
}
