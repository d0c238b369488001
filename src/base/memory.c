#include "base/memory.h"

#include <limits.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, POOL_CHUNK = 32 << 10 };

void *mem_alloc(size_t count, size_t size) {
    return calloc(count ? count : 1, size ? size : 1);
}

void *mem_alloc_aligned(size_t bytes) {
    const bool huge = bytes >= HUGE_PAGE;
    void *p = NULL;
    if (posix_memalign(&p, huge ? HUGE_PAGE : MEM_ALIGNMENT, bytes ? bytes : 1))
        return NULL;
    if (huge) /* advice only: without it the memory works, with more TLB misses */
        madvise(p, bytes, MADV_HUGEPAGE);
    return p;
}

void *mem_resize(void *old, size_t count, size_t size) {
    return reallocarray(old, count ? count : 1, size);
}

void mem_free(void *p) {
    free(p);
}

char *mem_format(const char *format, ...) {
    char *text = NULL;
    va_list args;
    va_start(args, format);
    const int length = vasprintf(&text, format, args);
    va_end(args);
    return length < 0 ? NULL : text;
}

bool list_reserve(void *items_address, int *capacity, int count, size_t item_size) {
    if (count < *capacity)
        return true;
    if (*capacity > INT_MAX / 2)
        return false;
    const int larger = *capacity ? 2 * *capacity : 8;
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = mem_resize(items, (size_t)larger, item_size);
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = larger;
    return true;
}

struct pool_chunk {
    struct pool_chunk *older;
    size_t used, size;
    alignas(max_align_t) char bytes[];
};

void *pool_alloc(struct pool *pool, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4)
        return NULL;
    bytes = (size_t)round_up((int64_t)bytes, alignof(max_align_t));
    struct pool_chunk *chunk = pool->newest;
    if (!chunk || chunk->size - chunk->used < bytes) {
        const size_t room = bytes > POOL_CHUNK ? bytes : POOL_CHUNK;
        chunk = mem_alloc(1, sizeof *chunk + room);
        if (!chunk)
            return NULL;
        chunk->older = pool->newest;
        chunk->size = room;
        pool->newest = chunk;
    }
    chunk->used += bytes;
    return chunk->bytes + chunk->used - bytes;
}

void *pool_copy(struct pool *pool, const void *source, size_t bytes) {
    void *copy = pool_alloc(pool, 1, bytes);
    if (copy && bytes)
        memcpy(copy, source, bytes);
    return copy;
}

char *pool_format(struct pool *pool, const char *format, ...) {
    char *text = NULL;
    va_list args;
    va_start(args, format);
    const int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        return NULL;
    char *copy = pool_copy(pool, text, (size_t)length + 1);
    free(text);
    return copy;
}

void pool_free(struct pool *pool) {
    while (pool->newest) {
        struct pool_chunk *older = pool->newest->older;
        mem_free(pool->newest);
        pool->newest = older;
    }
}
