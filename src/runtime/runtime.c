/* The runtime and its named state. */
#include <string.h>

#include "runtime/internal.h"

sunder_status runtime_create(struct comm *comm, const char *backend, struct runtime **out, sunder_error *err) {
    *out = NULL;
    const struct backend *found = backend_find(backend);
    if (!found)
        return error_set(err, SUNDER_ERR_INPUT, "no backend is named '%s'", backend);
    *out = NEW(struct runtime, 1);
    if (!*out)
        return error_memory(err);
    **out = (struct runtime){comm, found};
    return SUNDER_OK;
}

static void state_free(struct state *state) {
    if (!state)
        return;
    mem_free(state->name);
    mem_free(state->data);
    mem_free(state);
}

void runtime_free(struct runtime *runtime) {
    if (!runtime)
        return;
    for (int i = 0; i < runtime->states.count; i++)
        state_free(runtime->states.at[i]);
    mem_free(runtime->states.at);
    names_free(&runtime->state_index);
    mem_free(runtime->arena);
    mem_free(runtime);
}

struct state *runtime_state(const struct runtime *runtime, const char *name) {
    const int index = names_find(&runtime->state_index, name);
    return index < 0 ? NULL : runtime->states.at[index];
}

static sunder_status add_state(struct runtime *runtime, const char *name, const struct tensor_type *type,
                               sunder_error *err) {
    const size_t bytes = (size_t)(shape_entries(&type->shape) * dtype_size(type->dtype));
    struct state *state = NEW(struct state, 1);
    if (state)
        *state = (struct state){*type, mem_format("%s", name), mem_alloc_aligned(bytes)};
    if (!state || !state->name || !state->data || !LIST_PUSH(runtime->states, state)) {
        state_free(state);
        return error_set(err, SUNDER_ERR_MEMORY, "out of memory for '%s', of shape %s", name,
                         shape_text(&type->shape).s);
    }
    memset(state->data, 0, bytes);
    return names_put(&runtime->state_index, state->name, runtime->states.count - 1) ? SUNDER_OK : error_memory(err);
}

sunder_status runtime_state_declare(struct runtime *runtime, const char *name, const struct tensor_type *type,
                                    sunder_error *err) {
    const struct tensor_type *known = runtime_state_type(runtime, name);
    if (!known)
        return add_state(runtime, name, type, err);
    if (known->dtype != type->dtype || !shape_equal(&known->shape, &type->shape))
        return error_set(err, SUNDER_ERR_SHAPE, "'%s' is %s %s, not %s %s", name, dtype_name(known->dtype),
                         shape_text(&known->shape).s, dtype_name(type->dtype), shape_text(&type->shape).s);
    return SUNDER_OK;
}

const struct tensor_type *runtime_state_type(const struct runtime *runtime, const char *name) {
    const struct state *state = runtime_state(runtime, name);
    return state ? &state->type : NULL;
}

void runtime_state_read(const struct runtime *runtime, const char *name, struct range entries, void *out) {
    const struct state *state = runtime_state(runtime, name);
    const int64_t size = dtype_size(state->type.dtype);
    memcpy(out, state->data + entries.lo * size, (size_t)(range_length(entries) * size));
}

void runtime_state_write(struct runtime *runtime, const char *name, struct range entries, const void *in) {
    struct state *state = runtime_state(runtime, name);
    const int64_t size = dtype_size(state->type.dtype);
    memcpy(state->data + entries.lo * size, in, (size_t)(range_length(entries) * size));
}
