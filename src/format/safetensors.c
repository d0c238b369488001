/* Moving boxes between memory and a file. */
#include "format/safetensors.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/file.h"
#include "format/storage.h"

static_assert(!HOST_IS_BIG_ENDIAN, "tensors are read and written as they lie in memory");

enum { STAGING_BYTES = 1 << 15 }; /* read at a time, of entries that need converting */

void safetensors_close(struct safetensors *file) {
    if (file->path)
        close(file->fd);
    names_free(&file->names);
    pool_free(&file->pool);
    *file = (struct safetensors){0};
}

/* Takes the descriptor, and closes it on failure. */
static sunder_status attach(struct safetensors *file, const char *path, int fd, sunder_error *err) {
    file->fd = fd;
    if ((file->path = pool_format(&file->pool, "%s", path)))
        return SUNDER_OK;
    close(fd);
    return error_memory(err);
}

/* A box as runs of entries that are contiguous both in a tensor and in a frame. */
struct runs {
    struct box starts;
    int64_t length;
};

static struct runs find_runs(const struct box *box, const struct shape *shape, const struct box *frame) {
    struct runs runs = {*box, 1};
    for (int d = box->rank - 1; d >= 0; d--) {
        const int64_t length = range_length(box->range[d]);
        runs.length *= length;
        runs.starts.range[d].hi = box->range[d].lo + min64(length, 1);
        if (length != shape->dim[d] || length != range_length(frame->range[d]))
            break;
    }
    return runs;
}

static int64_t offset_in(const struct box *box, const int64_t *index) {
    int64_t offset = 0;
    for (int d = 0; d < box->rank; d++)
        offset = offset * range_length(box->range[d]) + index[d] - box->range[d].lo;
    return offset;
}

static sunder_status check_box(const struct safetensors *file, const struct safetensors_tensor *tensor,
                               const struct box *box, const struct box *frame, sunder_error *err) {
    const struct box whole = box_whole(&tensor->shape);
    if (box->rank == whole.rank && frame->rank == whole.rank && box_contains(&whole, box) && box_contains(frame, box))
        return SUNDER_OK;
    return error_set(err, SUNDER_ERR_INPUT, "'%s': tensor '%s', of shape %s, lacks the part asked for", file->path,
                     tensor->name, shape_text(&tensor->shape).s);
}

/* ---- Reading ---- */

static sunder_status read_header(struct safetensors *file, int fd, const char *path, sunder_error *err) {
    struct stat info;
    if (fstat(fd, &info) != 0)
        return file_unreadable(path, err);
    if (!S_ISREG(info.st_mode))
        return error_set(err, SUNDER_ERR_INPUT, "'%s' is not a file", path);
    char start[16];
    int64_t size = min64(sizeof start, info.st_size);
    sunder_status st = file_read_at(fd, path, 0, (size_t)size, start, err);
    if (st != SUNDER_OK)
        return st;
    if (safetensors_header_size(start, size, info.st_size, &size, err) != SUNDER_OK)
        return error_context(err, "'%s'", path);
    size = max64(size, min64(sizeof start, info.st_size));
    char *bytes = NEW(char, size);
    st = bytes ? file_read_at(fd, path, 0, (size_t)size, bytes, err) : error_memory(err);
    if (st == SUNDER_OK && safetensors_parse(file, bytes, size, info.st_size, err) != SUNDER_OK)
        st = error_context(err, "'%s'", path);
    mem_free(bytes);
    return st;
}

sunder_status safetensors_open(struct safetensors *file, const char *path, sunder_error *err) {
    *file = (struct safetensors){0};
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO must not make us wait */
    if (fd < 0)
        return file_unreadable(path, err);
    const sunder_status st = read_header(file, fd, path, err);
    if (st == SUNDER_OK)
        return attach(file, path, fd, err);
    close(fd);
    return st;
}

static bool is_stored_as(const struct safetensors_tensor *tensor, enum dtype dtype) {
    static const enum element elements[] = {[DTYPE_F32] = ELEMENT_F32,
                                            [DTYPE_F64] = ELEMENT_F64,
                                            [DTYPE_I32] = ELEMENT_I32,
                                            [DTYPE_BF16] = ELEMENT_BF16,
                                            [DTYPE_F16] = ELEMENT_F16};
    return tensor->element == elements[dtype];
}

static sunder_status read_run(const struct safetensors *file, const struct safetensors_tensor *tensor, int64_t first,
                              int64_t count, enum dtype dtype, char *out, sunder_error *err) {
    const int64_t size = element_size(tensor->element), start = tensor->bytes.lo + first * size;
    if (is_stored_as(tensor, dtype))
        return file_read_at(file->fd, file->path, start, (size_t)(count * size), out, err);
    unsigned char staging[STAGING_BYTES];
    const struct array staged = {.element = tensor->element, .entries = staging};
    for (int64_t done = 0; done < count; done += STAGING_BYTES / size) {
        const struct range entries = {0, min64(STAGING_BYTES / size, count - done)};
        const sunder_status st =
            file_read_at(file->fd, file->path, start + done * size, (size_t)(entries.hi * size), staging, err);
        if (st != SUNDER_OK)
            return st;
        array_read(&staged, entries, dtype, out + done * dtype_size(dtype));
    }
    return SUNDER_OK;
}

sunder_status safetensors_read(const struct safetensors *file, const struct safetensors_tensor *tensor,
                               const struct box *box, const struct box *frame, enum dtype dtype, void *out,
                               sunder_error *err) {
    if (!tensor->readable || !(is_stored_as(tensor, dtype) || dtype == DTYPE_F32 || dtype == DTYPE_F64))
        return error_set(err, SUNDER_ERR_INPUT, "'%s': tensor '%s' is of type %s, which cannot be read as %s",
                         file->path, tensor->name, tensor->type, dtype_name(dtype));
    sunder_status st = check_box(file, tensor, box, frame, err);
    if (st != SUNDER_OK)
        return st;
    const struct box whole = box_whole(&tensor->shape);
    const struct runs runs = find_runs(box, &tensor->shape, frame);
    int64_t index[SHAPE_MAX_RANK];
    FOR_EACH_INDEX (index, &runs.starts) {
        char *place = (char *)out + offset_in(frame, index) * dtype_size(dtype);
        if ((st = read_run(file, tensor, offset_in(&whole, index), runs.length, dtype, place, err)) != SUNDER_OK)
            break;
    }
    return st;
}

/* ---- Writing ---- */

static sunder_status unwritable(const char *path, sunder_error *err) {
    return error_set(err, SUNDER_ERR_IO, "cannot write '%s': %s", path, strerror(errno));
}

static sunder_status write_at(const struct safetensors *file, const void *data, int64_t bytes, int64_t offset,
                              sunder_error *err) {
    for (int64_t done = 0; done < bytes;) {
        const ssize_t put = pwrite(file->fd, (const char *)data + done, (size_t)(bytes - done), offset + done);
        if (put < 0 && errno != EINTR)
            return unwritable(file->path, err);
        done += max64(put, 0);
    }
    return SUNDER_OK;
}

static sunder_status open_to_write(struct safetensors *file, const char *path, int flags, sunder_error *err) {
    const int fd = open(path, O_WRONLY | O_CLOEXEC | flags, 0666);
    return fd < 0 ? unwritable(path, err) : attach(file, path, fd, err);
}

sunder_status safetensors_create(struct safetensors *file, const char *path, sunder_error *err) {
    sunder_status st = open_to_write(file, path, O_CREAT | O_TRUNC, err);
    if (st == SUNDER_OK && ftruncate(file->fd, file->size) != 0)
        st = unwritable(path, err);
    return st == SUNDER_OK ? write_at(file, file->header, file->header_size, 0, err) : st;
}

sunder_status safetensors_join(struct safetensors *file, const char *path, sunder_error *err) {
    return open_to_write(file, path, 0, err);
}

sunder_status safetensors_write(const struct safetensors *file, const struct safetensors_tensor *tensor,
                                const struct box *box, const void *data, sunder_error *err) {
    sunder_status st = check_box(file, tensor, box, box, err);
    if (st != SUNDER_OK)
        return st;
    const struct box whole = box_whole(&tensor->shape);
    const struct runs runs = find_runs(box, &tensor->shape, box);
    const int64_t size = element_size(tensor->element);
    int64_t index[SHAPE_MAX_RANK];
    FOR_EACH_INDEX (index, &runs.starts) {
        st = write_at(file, (const char *)data + offset_in(box, index) * size, runs.length * size,
                      tensor->bytes.lo + offset_in(&whole, index) * size, err);
        if (st != SUNDER_OK)
            break;
    }
    return st;
}

sunder_status safetensors_sync(const struct safetensors *file, sunder_error *err) {
    return fsync(file->fd) == 0 ? SUNDER_OK : unwritable(file->path, err);
}
