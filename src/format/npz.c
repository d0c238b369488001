/* NumPy's .npz: a zip archive of files KEY.npy. */
#include "format/storage.h"

#if SUNDER_HAVE_LIBZIP

#include <stdio.h>
#include <string.h>
#include <zip.h>

#include "base/memory.h"
#include "format/file.h"

static sunder_status open_archive(const char *path, zip_t **zip, sunder_error *err) {
    int code = 0;
    if ((*zip = zip_open(path, ZIP_RDONLY, &code)))
        return SUNDER_OK;
    if (code == ZIP_ER_NOZIP)
        return error_set(err, SUNDER_ERR_INPUT, "this is not an .npz archive, or it is cut short");
    zip_error_t cause;
    zip_error_init_with_code(&cause, code);
    error_write(err, SUNDER_ERR_INPUT, "%s", zip_error_strerror(&cause));
    zip_error_fini(&cause);
    return SUNDER_ERR_INPUT;
}

static sunder_status missing_key(zip_t *zip, sunder_error *err) {
    char keys[256] = " nothing";
    size_t used = 0;
    for (zip_int64_t i = 0; i < zip_get_num_entries(zip, 0) && used < sizeof keys; i++) {
        const char *name = zip_get_name(zip, (zip_uint64_t)i, 0), *dot = name ? strrchr(name, '.') : NULL;
        if (dot)
            used += (size_t)snprintf(keys + used, sizeof keys - used, " '%.*s'", (int)(dot - name), name);
    }
    return error_set(err, SUNDER_ERR_INPUT, "no such array; the archive holds%s", keys);
}

static sunder_status unzip(void *file, void *out, size_t wanted, size_t *got, sunder_error *err) {
    zip_int64_t added = 0;
    while (*got < wanted && (added = zip_fread(file, (char *)out + *got, wanted - *got)) > 0)
        *got += (size_t)added;
    if (added < 0)
        return error_set(err, SUNDER_ERR_INPUT, "the archive is damaged: %s", zip_file_strerror(file));
    return SUNDER_OK;
}

static sunder_status read_member(zip_t *zip, const char *key, struct array *array, sunder_error *err) {
    char *name = mem_format("%s.npy", key);
    if (!name)
        return error_memory(err);
    zip_stat_t info;
    const bool found = zip_stat(zip, name, 0, &info) == 0;
    mem_free(name);
    if (!found)
        return missing_key(zip, err);
    zip_file_t *file = zip_fopen_index(zip, info.index, 0);
    if (!file)
        return error_set(err, SUNDER_ERR_INPUT, "%s", zip_strerror(zip));
    const sunder_status st = array_unpack(array, (struct packed){file, unzip}, npy_read_header, err);
    zip_fclose(file);
    return st;
}

sunder_status npz_open(const char *path, const char *key, struct array *out, sunder_error *err) {
    *out = (struct array){0};
    zip_t *zip = NULL;
    if (open_archive(path, &zip, err) != SUNDER_OK)
        return error_context(err, "cannot read '%s'", path);
    const sunder_status st = read_member(zip, key, out, err);
    zip_discard(zip);
    if (st == SUNDER_OK)
        return st;
    array_close(out);
    return error_context(err, "'%s', array '%s'", path, key);
}

/* libzip reads the bytes only when the archive is closed, so the header goes into the pool. */
static sunder_status add_member(zip_t *zip, struct pool *pool, const struct named_array *array, sunder_error *err) {
    const struct npy_header header = npy_header(array);
    const char *name = pool_format(pool, "%s.npy", array->name);
    const zip_buffer_fragment_t parts[] = {{pool_copy(pool, header.bytes, header.size), header.size},
                                           {(zip_uint8_t *)array->data, (zip_uint64_t)named_array_bytes(array)}};
    if (!name || !parts[0].data)
        return error_memory(err);
    zip_source_t *source = zip_source_buffer_fragment(zip, parts, COUNT(parts), 0);
    const zip_int64_t index = source ? zip_file_add(zip, name, source, ZIP_FL_ENC_UTF_8) : -1;
    if (index < 0)
        zip_source_free(source);
    if (index < 0 || zip_set_file_compression(zip, (zip_uint64_t)index, ZIP_CM_STORE, 0) != 0)
        return error_set(err, SUNDER_ERR_IO, "array '%s': %s", array->name, zip_strerror(zip));
    return SUNDER_OK;
}

static sunder_status pack(zip_source_t *archive, const struct named_array *arrays, int count, sunder_error *err) {
    zip_t *zip = zip_open_from_source(archive, ZIP_TRUNCATE, NULL);
    if (!zip)
        return error_memory(err);
    zip_source_keep(archive); /* closing the zip frees it once */
    struct pool pool = {0};
    sunder_status st = SUNDER_OK;
    for (int i = 0; st == SUNDER_OK && i < count; i++)
        st = add_member(zip, &pool, &arrays[i], err);
    if (st == SUNDER_OK && zip_close(zip) != 0)
        st = error_set(err, SUNDER_ERR_IO, "%s", zip_strerror(zip));
    if (st != SUNDER_OK)
        zip_discard(zip);
    pool_free(&pool);
    return st;
}

static sunder_status copy_out(zip_source_t *archive, const char *path, sunder_error *err) {
    char bytes[BUFSIZ];
    struct draft draft;
    sunder_status st = draft_open(&draft, path, err);
    zip_int64_t got = zip_source_open(archive);
    while (st == SUNDER_OK && got >= 0 && (got = zip_source_read(archive, bytes, sizeof bytes)) > 0)
        st = draft_write(&draft, bytes, (size_t)got, err);
    if (st == SUNDER_OK && got < 0)
        st =
            error_set(err, SUNDER_ERR_IO, "cannot write '%s': %s", path, zip_error_strerror(zip_source_error(archive)));
    return draft_finish(&draft, st, err);
}

/* libzip syncs no file, so it builds the archive in memory. */
sunder_status npz_write(const char *path, const struct named_array *arrays, int count, sunder_error *err) {
    zip_source_t *archive = zip_source_buffer_create(NULL, 0, 0, NULL);
    sunder_status st = archive ? pack(archive, arrays, count, err) : error_memory(err);
    st = st == SUNDER_OK ? copy_out(archive, path, err) : error_context(err, "cannot write '%s'", path);
    zip_source_free(archive);
    return st;
}

#else

static sunder_status left_out(const char *path, sunder_error *err) {
    return error_set(err, SUNDER_ERR_UNSUPPORTED, "'%s': .npz files need a build with SUNDER_LIBZIP", path);
}

sunder_status npz_open(const char *path, const char *key, struct array *out, sunder_error *err) {
    (void)key;
    *out = (struct array){0};
    return left_out(path, err);
}

sunder_status npz_write(const char *path, const struct named_array *arrays, int count, sunder_error *err) {
    (void)arrays, (void)count;
    return left_out(path, err);
}

#endif
