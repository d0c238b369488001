/* A mutation that knows the schema. Changed bytes rarely parse, and so would seldom reach what reads the fields. */
#include <math.h>
#include <string.h>

#include "base/random.h"
#include "format/message.h"
#include "fuzz/targets.h"

struct walk {
    struct store store;
    uint64_t seed, draws;
    LIST(ProtobufCMessage *) messages;
    LIST(char *) strings;
};

static size_t below(struct walk *w, size_t count) {
    return random_bits(w->seed, 0, w->draws++) % count;
}

static void collect(struct walk *w, ProtobufCMessage *message) {
    if (message && message_is_any(message))
        message = ((struct any *)message)->payload;
    if (!message || !message->descriptor->n_fields)
        return;
    REQUIRE(LIST_PUSH(w->messages, message));
    const ProtobufCMessageDescriptor *type = message->descriptor;
    for (const ProtobufCFieldDescriptor *field = type->fields; field != field_after_last(type); field++)
        for (size_t i = 0; i < field_count(message, field); i++) {
            if (field->type == PROTOBUF_C_TYPE_MESSAGE)
                collect(w, field_get(message, field, i).message);
            if (field->type == PROTOBUF_C_TYPE_STRING)
                REQUIRE(LIST_PUSH(w->strings, field_get(message, field, i).string));
        }
}

/* A small number, or one at or next to a power of two. */
static uint64_t odd_integer(struct walk *w) {
    const uint64_t magnitude = below(w, 2) ? below(w, 6) : (UINT64_C(1) << below(w, 64)) - 1 + below(w, 3);
    return below(w, 8) ? magnitude : -magnitude;
}

static union field_value odd_value(struct walk *w, const ProtobufCFieldDescriptor *field) {
    static const double reals[] = {0, 0.5, 1, 2, -1, 1e-320, 1e30, 1e308, INFINITY, -INFINITY, NAN};
    const ProtobufCEnumDescriptor *choices = field->descriptor;
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        return (union field_value){.message = schema_new(&w->store.pool, field->descriptor)};
    case PROTOBUF_C_TYPE_STRING:
        if (w->strings.count && below(w, 4))
            return (union field_value){.string = w->strings.at[below(w, w->strings.count)]};
        return (union field_value){.string = pool_format(&w->store.pool, "%jd", (intmax_t)odd_integer(w))};
    case PROTOBUF_C_TYPE_BYTES:
        return (union field_value){.bytes = {0}};
    case PROTOBUF_C_TYPE_DOUBLE:
        return (union field_value){.f64 = reals[below(w, COUNT(reals))]};
    case PROTOBUF_C_TYPE_FLOAT:
        return (union field_value){.f32 = (float)reals[below(w, COUNT(reals))]};
    case PROTOBUF_C_TYPE_BOOL:
        return (union field_value){.i32 = (int32_t)below(w, 2)};
    case PROTOBUF_C_TYPE_ENUM:
        return (union field_value){.i32 = choices->values[below(w, choices->n_values)].value};
    default:
        return field_size(field) == sizeof(uint32_t) ? (union field_value){.u32 = (uint32_t)odd_integer(w)}
                                                     : (union field_value){.u64 = odd_integer(w)};
    }
}

/* Prefers a number that is given, and in a list mostly replaces an item. */
static void change(struct walk *w) {
    ProtobufCMessage *message = NULL;
    const ProtobufCFieldDescriptor *field = NULL;
    for (size_t tries = below(w, 3) ? 30 : 1; tries; tries--) {
        message = w->messages.at[below(w, w->messages.count)];
        field = &message->descriptor->fields[below(w, message->descriptor->n_fields)];
        if (field_count(message, field) && field->type < PROTOBUF_C_TYPE_STRING)
            break;
    }
    const union field_value value = odd_value(w, field);
    const size_t count = field_count(message, field);
    if (field_is_repeated(field) && count && below(w, 4))
        memcpy(*(char **)field_address(message, field) + below(w, count) * field_size(field), &value,
               field_size(field));
    else
        REQUIRE(field_put(&w->store, message, field, value));
}

size_t fuzz_change_field(char *text, size_t size, size_t capacity, uint64_t seed) {
    struct walk w = {.seed = seed};
    sunder_error err;
    char *changed = NULL;
    ProtobufCMessage *root = schema_new(&w.store.pool, &lbann_data__lbann_pb__descriptor);
    if (root && text_parse(&w.store, "input", text, size, root, &err) == SUNDER_OK) {
        collect(&w, root);
        change(&w);
        changed = text_print(root);
    }
    size = changed && strlen(changed) <= capacity ? strlen(changed) : 0;
    if (size)
        memcpy(text, changed, size);
    mem_free(changed);
    mem_free(w.messages.at);
    mem_free(w.strings.at);
    store_free(&w.store);
    return size;
}
