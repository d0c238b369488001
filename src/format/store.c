#include <stdio.h>

#include "format/message.h"

struct place_slot {
    const void *address;
    struct place place;
};

struct place_text place_text(struct place place) {
    struct place_text text;
    if (place.line)
        snprintf(text.s, sizeof text.s, "%.290s:%d:%d", place.file, place.line, place.column);
    else
        snprintf(text.s, sizeof text.s, "%s", place.file);
    return text;
}

/* The slot that holds the address, or the empty one where it belongs. The capacity is a power of two. */
static struct place_slot *probe(const struct store *store, const void *address) {
    /* One multiplication would leave the evenly spaced addresses of a long list in clusters. */
    const uint64_t golden = UINT64_C(0x9E3779B97F4A7C15), mixed = (uintptr_t)address * golden;
    size_t i = ((mixed ^ mixed >> 32) * golden >> 32) & (store->capacity - 1);
    while (store->slot[i].address && store->slot[i].address != address)
        i = (i + 1) & (store->capacity - 1);
    return &store->slot[i];
}

static bool grow(struct store *store) {
    struct store larger = *store;
    larger.capacity = store->capacity ? 2 * store->capacity : 256;
    larger.slot = NEW(struct place_slot, larger.capacity);
    if (!larger.slot)
        return false;
    for (size_t i = 0; i < store->capacity; i++)
        if (store->slot[i].address)
            *probe(&larger, store->slot[i].address) = store->slot[i];
    mem_free(store->slot);
    *store = larger;
    return true;
}

bool store_note(struct store *store, const void *address, struct place place) {
    if (2 * store->count >= store->capacity && !grow(store))
        return false;
    struct place_slot *slot = probe(store, address);
    store->count += !slot->address;
    *slot = (struct place_slot){address, place};
    return true;
}

const struct place *store_place(const struct store *store, const void *address) {
    const struct place_slot *slot = store->capacity ? probe(store, address) : NULL;
    return slot && slot->address ? &slot->place : NULL;
}

void store_free(struct store *store) {
    pool_free(&store->pool);
    mem_free(store->slot);
    *store = (struct store){0};
}
