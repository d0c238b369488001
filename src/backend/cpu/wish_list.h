/* What a kernel will read or write next. Handed to a product, it comes into cache while the processor multiplies. */
#ifndef SUNDER_BACKEND_CPU_WISH_LIST_H
#define SUNDER_BACKEND_CPU_WISH_LIST_H

#include "backend/cpu/simd.h"

enum { WISHES_MAX = 1024 }; /* more are dropped */

struct wish_list {
    int64_t count;
    uintptr_t at[WISHES_MAX];
};

static inline void wish_for(struct wish_list *list, const void *first, int64_t bytes) {
    const uintptr_t line = 64, end = (uintptr_t)first + (uintptr_t)bytes;
    int64_t count = list->count;
    for (uintptr_t at = (uintptr_t)first / line * line; at < end && count < WISHES_MAX; at += FETCH_BYTES)
        list->at[count++] = at;
    list->count = count;
}

#endif
