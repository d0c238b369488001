#include "format/message.h"

#include <string.h>

#include "base/names.h"
#include "format/json_text.h"

size_t field_size(const ProtobufCFieldDescriptor *field) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(int64_t);
    default:
        return sizeof(int32_t);
    }
}

/* A list's length (size_t), or the number of a oneof's chosen member (uint32_t). */
static void *quantifier(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    return (char *)message + field->quantifier_offset;
}

/* Where a field's values lie: in the message itself, or in the list that it points to. */
static char *values(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    char *at = field_address(message, field);
    if (field_is_repeated(field))
        memcpy(&at, field_address(message, field), sizeof at);
    return at;
}

union field_value field_get(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field, size_t index) {
    union field_value value = {.bytes = {0}};
    memcpy(&value, values(message, field) + index * field_size(field), field_size(field));
    return value;
}

size_t field_count(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    if (field_is_repeated(field))
        return *(size_t *)quantifier(message, field);
    if (field_in_oneof(field))
        return *(uint32_t *)quantifier(message, field) == field->id;
    const union field_value value = field_get(message, field, 0);
    if (field->type == PROTOBUF_C_TYPE_STRING)
        return value.string && *value.string;
    return value.u64 != 0; /* a number's bits, a message's address or the length of bytes */
}

/* Moves a list to a block with room for `capacity` values. */
static bool relocate(struct store *store, ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                     size_t capacity) {
    char *block = pool_alloc(&store->pool, capacity, field_size(field));
    if (!block)
        return false;
    if (field_count(message, field))
        memcpy(block, values(message, field), field_count(message, field) * field_size(field));
    memcpy(field_address(message, field), &block, sizeof block);
    return true;
}

bool field_put(struct store *store, ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
               union field_value value) {
    size_t index = 0;
    if (field_is_repeated(field)) {
        index = field_count(message, field);
        const bool full = (index & (index - 1)) == 0; /* the capacity is the next power of two */
        if (full && !relocate(store, message, field, index ? 2 * index : 1))
            return false;
        *(size_t *)quantifier(message, field) = index + 1;
    } else if (field_in_oneof(field)) {
        *(uint32_t *)quantifier(message, field) = field->id;
    }
    memcpy(values(message, field) + index * field_size(field), &value, field_size(field));
    return true;
}

sunder_status field_check_room(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                               sunder_error *err) {
    if (field->type != PROTOBUF_C_TYPE_MESSAGE || field_count(message, field) < EXPERIMENT_MAX_LIST)
        return SUNDER_OK;
    return error_set(err, SUNDER_ERR_INPUT, "'%s' is given more often than the limit of %d times", field->name,
                     EXPERIMENT_MAX_LIST);
}

sunder_status field_text(struct store *store, const ProtobufCFieldDescriptor *field, const void *bytes, size_t size,
                         union field_value *out, sunder_error *err) {
    char *copy = POOL_NEW(&store->pool, char, size + 1);
    if (!copy)
        return error_memory(err);
    if (size)
        memcpy(copy, bytes, size);
    if (field->type == PROTOBUF_C_TYPE_BYTES) {
        out->bytes = (ProtobufCBinaryData){size, (uint8_t *)copy};
        return SUNDER_OK;
    }
    if (strlen(copy) != size)
        return error_set(err, SUNDER_ERR_INPUT, "'%s' holds a NUL character", field->name);
    out->string = copy;
    return json_text_check_utf8(field->name, copy, err); /* names end up in JSON, so its library is the judge */
}

/* No message of the schema has more than one oneof. */
const ProtobufCFieldDescriptor *message_chosen(const ProtobufCMessage *message) {
    const ProtobufCMessageDescriptor *type = message->descriptor;
    for (const ProtobufCFieldDescriptor *field = type->fields; field != field_after_last(type); field++)
        if (field_in_oneof(field))
            return protobuf_c_message_descriptor_get_field(type, *(uint32_t *)quantifier(message, field));
    return NULL;
}

/* To protobuf-c, a map is a list of messages {key, value}. */
static bool is_map(const ProtobufCFieldDescriptor *field) {
    const ProtobufCMessageDescriptor *entry = field->descriptor;
    return field_is_repeated(field) && field->type == PROTOBUF_C_TYPE_MESSAGE && entry->n_fields == 2 &&
           strcmp(entry->fields[0].name, "key") == 0 && entry->fields[0].type == PROTOBUF_C_TYPE_STRING;
}

static bool settle_map(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    ProtobufCMessage **entries = (ProtobufCMessage **)values(message, field);
    struct names keys = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < field_count(message, field); i++) {
        const char *key = field_get(entries[i], &entries[i]->descriptor->fields[0], 0).string;
        const int earlier = names_find(&keys, key), index = earlier < 0 ? (int)keys.count : earlier;
        entries[index] = entries[i];
        ok = names_put(&keys, key, index);
    }
    *(size_t *)quantifier(message, field) = keys.count;
    names_free(&keys);
    return ok;
}

bool message_settle_maps(ProtobufCMessage *message) {
    const ProtobufCMessageDescriptor *type = message->descriptor;
    for (const ProtobufCFieldDescriptor *field = type->fields; field != field_after_last(type); field++)
        if (is_map(field) && !settle_map(message, field))
            return false;
    return true;
}

static bool merge_list(struct store *store, ProtobufCMessage *into, const ProtobufCMessage *from,
                       const ProtobufCFieldDescriptor *field) {
    const size_t before = field_count(into, field), added = field_count(from, field);
    if (!relocate(store, into, field, before + added))
        return false;
    memcpy(values(into, field) + before * field_size(field), values(from, field), added * field_size(field));
    *(size_t *)quantifier(into, field) = before + added;
    return true;
}

static bool merge_field(struct store *store, ProtobufCMessage *into, const ProtobufCMessage *from,
                        const ProtobufCFieldDescriptor *field) {
    const struct place *place = store_place(store, field_address(from, field));
    if (place && !store_note(store, field_address(into, field), *place))
        return false;
    if (field_is_repeated(field))
        return merge_list(store, into, from, field);
    if (field->type == PROTOBUF_C_TYPE_MESSAGE && field_count(into, field))
        return message_merge(store, field_get(into, field, 0).message, field_get(from, field, 0).message);
    return field_put(store, into, field, field_get(from, field, 0));
}

bool message_merge(struct store *store, ProtobufCMessage *into, const ProtobufCMessage *from) {
    if (message_is_any(from)) { /* to protobuf a payload is bytes, so it is replaced and not merged */
        if (((const struct any *)from)->payload)
            *(struct any *)into = *(const struct any *)from;
        return true;
    }
    const ProtobufCMessageDescriptor *type = from->descriptor;
    for (const ProtobufCFieldDescriptor *field = type->fields; field != field_after_last(type); field++)
        if (field_count(from, field) && !merge_field(store, into, from, field))
            return false;
    return message_settle_maps(into);
}
