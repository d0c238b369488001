/* All of Sunder's allocation. Every function reports failure by returning NULL or false. */
#ifndef SUNDER_BASE_MEMORY_H
#define SUNDER_BASE_MEMORY_H

#include "base/util.h"

enum { MEM_ALIGNMENT = 64 }; /* a cache line, and the widest vector */

void *mem_alloc(size_t count, size_t size); /* zeroed; a count of 0 still gives a pointer */
void *mem_alloc_aligned(size_t bytes);      /* for tensors: not zeroed, and on huge pages when large */
void *mem_resize(void *old, size_t count, size_t size);
char *mem_format(const char *format, ...) PRINTF_LIKE(1, 2);
void mem_free(void *p);

#define NEW(type, count) ((type *)mem_alloc((size_t)(count), sizeof(type)))

/* A growing array. It starts zeroed, and mem_free(list.at) ends it. A push may move the items. */
#define LIST(type)                                                                                                     \
    struct {                                                                                                           \
        type *at;                                                                                                      \
        int count, capacity;                                                                                           \
    }

#define LIST_PUSH(list, ...)                                                                                           \
    (list_reserve(&(list).at, &(list).capacity, (list).count, sizeof(__typeof__(*(list).at)))                          \
         ? ((list).at[(list).count] = (__VA_ARGS__), (list).count++, true)                                             \
         : false)

bool list_reserve(void *items_address, int *capacity, int count, size_t item_size);

/* Many small blocks that are freed together. It starts zeroed. */
struct pool {
    struct pool_chunk *newest;
};

void *pool_alloc(struct pool *pool, size_t count, size_t size); /* zeroed */
void *pool_copy(struct pool *pool, const void *source, size_t bytes);
char *pool_format(struct pool *pool, const char *format, ...) PRINTF_LIKE(2, 3);
void pool_free(struct pool *pool);

#define POOL_NEW(pool, type, count) ((type *)pool_alloc(pool, (size_t)(count), sizeof(type)))

#endif
