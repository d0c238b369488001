#include "faults/inject.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <jansson.h>

#include "wrap.h"

enum { MAX_BLOCKS = 1 << 16, MAX_DESCRIPTORS = 256 };

/* Only the thread that calls Sunder allocates and writes. */
static struct {
    bool on, parsing;
    enum fault fault;
    int nth, calls, descriptors, n_blocks;
    void *block[MAX_BLOCKS];       /* allocated since inject_begin, and not yet freed */
    FILE *stream[MAX_DESCRIPTORS]; /* by descriptor: what fopen gave for writing */
} watch;

static int count_descriptors(void) {
    int count = 0;
    for (int fd = 0; fd < MAX_DESCRIPTORS; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

void inject_begin(enum fault fault, int nth) {
    json_set_alloc_funcs(malloc, free); /* which the linker makes the wrappers too */
    watch.on = true;
    watch.fault = fault;
    watch.nth = nth;
    watch.calls = watch.n_blocks = 0;
    watch.descriptors = count_descriptors();
}

struct injection inject_end(void) {
    watch.on = false;
    return (struct injection){watch.calls, watch.n_blocks, count_descriptors() - watch.descriptors};
}

static bool strikes(enum fault fault, int cause) {
    if (!watch.on || watch.fault != fault)
        return false;
    watch.calls++;
    if (watch.calls != watch.nth && !(fault == FAULT_FULL_DISK && watch.nth && watch.calls > watch.nth))
        return false;
    errno = cause;
    return true;
}

static bool allocation_fails(void) {
    return strikes(FAULT_ALLOCATION, ENOMEM);
}

static bool change_fails(void) {
    return strikes(FAULT_WRITE, EIO) || strikes(FAULT_FULL_DISK, ENOSPC);
}

static void *remember(void *block) {
    if (watch.on && watch.n_blocks == MAX_BLOCKS)
        abort();
    if (watch.on && block)
        watch.block[watch.n_blocks++] = block;
    return block;
}

static void forget(const void *block) {
    for (int i = watch.n_blocks - 1; watch.on && block && i >= 0; i--)
        if (watch.block[i] == block) {
            watch.block[i] = watch.block[--watch.n_blocks];
            return;
        }
}

/* How many of a write's bytes go through, or -1. */
static ssize_t admitted(size_t size) {
    const bool cut = strikes(FAULT_SHORT, 0), failed = change_fails();
    if (cut || (failed && watch.fault == FAULT_FULL_DISK && watch.calls == watch.nth && size > 1))
        return (ssize_t)(size + 1) / 2;
    return failed ? -1 : (ssize_t)size;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap fixes these names. */

WRAP(json_t *, json_loadb, const char *bytes, size_t size, size_t flags, json_error_t *error) {
    watch.parsing = true;
    json_t *value = __real_json_loadb(bytes, size, flags, error);
    watch.parsing = false;
    return value;
}

/* Jansson's lexer does not check the doubling of its buffer, which is beyond Sunder's mending. */
WRAP(void *, malloc, size_t size) {
    const bool spared = watch.parsing && size >= 32 && (size & (size - 1)) == 0;
    return !spared && allocation_fails() ? NULL : remember(__real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size) {
    return allocation_fails() ? NULL : remember(__real_calloc(count, size));
}

WRAP(void *, reallocarray, void *old, size_t count, size_t size) {
    if (allocation_fails())
        return NULL;
    forget(old);
    return remember(__real_reallocarray(old, count, size));
}

WRAP(int, posix_memalign, void **out, size_t alignment, size_t size) {
    const int code = allocation_fails() ? ENOMEM : __real_posix_memalign(out, alignment, size);
    remember(code ? NULL : *out);
    return code;
}

WRAP(int, vasprintf, char **out, const char *format, va_list args) {
    const int length = allocation_fails() ? -1 : __real_vasprintf(out, format, args);
    remember(length < 0 ? NULL : *out);
    return length;
}

WRAP(void, free, void *block) {
    forget(block);
    __real_free(block);
}

WRAP(ssize_t, write, int fd, const void *bytes, size_t size) {
    const ssize_t count = admitted(size);
    return count < 0 ? -1 : __real_write(fd, bytes, (size_t)count);
}

WRAP(ssize_t, pwrite, int fd, const void *bytes, size_t size, off_t offset) {
    const ssize_t count = admitted(size);
    return count < 0 ? -1 : __real_pwrite(fd, bytes, (size_t)count, offset);
}

WRAP(int, ftruncate, int fd, off_t size) {
    return change_fails() ? -1 : __real_ftruncate(fd, size);
}

WRAP(int, mkdir, const char *path, mode_t mode) {
    return access(path, F_OK) != 0 && change_fails() ? -1 : __real_mkdir(path, mode);
}

WRAP(int, open, const char *path, int flags, ...) {
    return flags & O_CREAT && change_fails() ? -1 : __real_open(path, flags, 0666);
}

/* A real sync would only slow the sweep. */
WRAP(int, fsync, int fd) {
    (void)fd;
    return strikes(FAULT_SYNC, EIO) ? -1 : 0;
}

WRAP(int, rename, const char *from, const char *to) {
    return strikes(FAULT_RENAME, EIO) ? -1 : __real_rename(from, to);
}

WRAP(int, fileno, FILE *stream) {
    for (int fd = 0; fd < MAX_DESCRIPTORS; fd++)
        if (watch.stream[fd] == stream)
            return fd;
    return __real_fileno(stream);
}

static ssize_t write_stream(void *real, const char *bytes, size_t size) {
    size_t done = 0;
    for (ssize_t count; done < size && (count = __wrap_write(__real_fileno(real), bytes + done, size - done)) > 0;)
        done += (size_t)count;
    return (ssize_t)done;
}

static int seek_stream(void *real, off64_t *offset, int from) {
    *offset = lseek(__real_fileno(real), *offset, from);
    return *offset < 0 ? -1 : 0;
}

static int close_stream(void *real) {
    watch.stream[__real_fileno(real)] = NULL;
    return fclose(real);
}

/* The C library's own writes are out of the linker's reach, so a stream gets ours. */
WRAP(FILE *, fopen, const char *path, const char *mode) {
    if (!watch.on || *mode == 'r')
        return __real_fopen(path, mode);
    FILE *real = change_fails() ? NULL : __real_fopen(path, mode);
    if (!real)
        return NULL;
    const cookie_io_functions_t calls = {.write = write_stream, .seek = seek_stream, .close = close_stream};
    return watch.stream[__real_fileno(real)] = fopencookie(real, "w", calls);
}

/* NOLINTEND(bugprone-reserved-identifier) */
