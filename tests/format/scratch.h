/* A temporary working directory for a group of tests, and files in it. */
#ifndef SUNDER_TESTS_FORMAT_SCRATCH_H
#define SUNDER_TESTS_FORMAT_SCRATCH_H

#include "test.h"

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

static inline int scratch_enter(void **state) {
    static char folder[] = "/tmp/sunder-test-XXXXXX";
    *state = folder;
    return !mkdtemp(folder) || chdir(folder) != 0;
}

static inline int scratch_leave(void **state) {
    DIR *folder = opendir(*state);
    if (!folder)
        return 1;
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    return rmdir(*state);
}

/* Writes a header and a body. */
static inline void scratch_write(const char *path, const void *head, size_t head_size, const void *body, size_t size) {
    FILE *file = fopen(path, "wb");
    if (!file)
        FAIL("cannot write %s", path);
    assert_int_equal(fwrite(head, 1, head_size, file), head_size);
    assert_int_equal(fwrite(body, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

/* An .npy file of a version from 1 to 3, written without the code under test. */
static inline void scratch_npy(const char *path, int version, const char *descr, const char *fortran, const char *shape,
                               const void *entries, size_t size) {
    char head[256] = "\x93NUMPY";
    const int start = version == 1 ? 10 : 12;
    const int length = snprintf(head + start, sizeof head - 12, "{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n",
                                descr, fortran, shape);
    head[6] = (char)version;
    head[8] = (char)length;
    scratch_write(path, head, (size_t)start + (size_t)length, entries, size);
}

#endif
