/* Inside format/: any message, handled through its descriptor, and the store that messages live in. */
#ifndef SUNDER_FORMAT_MESSAGE_H
#define SUNDER_FORMAT_MESSAGE_H

#include "format/experiment.h"

struct place {
    const char *file;
    int line, column; /* from 1; 0 in the binary form */
};

struct place_text place_text(struct place place);

/* Messages, and a hash table of their places. A message is known by its address, and a field by its member's; the two
 * never meet, since a message starts with its descriptor. It starts zeroed. */
struct store {
    struct pool pool;
    struct place_slot *slot;
    size_t count, capacity;
};

bool store_note(struct store *store, const void *address, struct place place); /* false if out of memory */
const struct place *store_place(const struct store *store, const void *address);
void store_free(struct store *store);

/* What schema_new makes of an Any. Once read, it holds its payload as a message and not as bytes. */
struct any {
    Google__Protobuf__Any fields;
    ProtobufCMessage *payload;
};

static inline bool message_is_any(const ProtobufCMessage *message) {
    return message->descriptor == &google__protobuf__any__descriptor;
}

/* Gives an Any an empty payload of the type that a URL names. */
sunder_status any_choose(struct store *store, struct any *any, const char *url, sunder_error *err);

/* One value of any type. A field holds the first field_size bytes of it. */
union field_value {
    int32_t i32; /* also enums, and bool as 0 or 1 */
    int64_t i64;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
    char *string;
    ProtobufCBinaryData bytes;
    ProtobufCMessage *message;
};

/* A type without fields has NULL for them, to which not even 0 may be added. */
static inline const ProtobufCFieldDescriptor *field_after_last(const ProtobufCMessageDescriptor *type) {
    return type->n_fields ? type->fields + type->n_fields : type->fields;
}

static inline void *field_address(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    return (char *)message + field->offset;
}

static inline bool field_is_repeated(const ProtobufCFieldDescriptor *field) {
    return field->label == PROTOBUF_C_LABEL_REPEATED;
}

static inline bool field_in_oneof(const ProtobufCFieldDescriptor *field) {
    return field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF;
}

size_t field_size(const ProtobufCFieldDescriptor *field); /* of one value */

/* How many values are set. A single scalar outside a oneof is set if it is not zero. */
size_t field_count(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field);
union field_value field_get(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field, size_t index);

/* Sets a field, or appends to a list that only this function has grown. False if out of memory. */
bool field_put(struct store *store, ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
               union field_value value);

/* Refuses one more message for a list that is at the limit. */
sunder_status field_check_room(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                               sunder_error *err);

/* A string or bytes value, copied into the store. A string must be UTF-8 without NUL. */
sunder_status field_text(struct store *store, const ProtobufCFieldDescriptor *field, const void *bytes, size_t size,
                         union field_value *out, sunder_error *err);

/* The member of the message's oneof that is set, or NULL. */
const ProtobufCFieldDescriptor *message_chosen(const ProtobufCMessage *message);

/* Of a map's entries with one key, keeps the last. False if out of memory. */
bool message_settle_maps(ProtobufCMessage *message);

/* Protobuf's merge. `into` takes over the parts of `from`. False if out of memory. */
bool message_merge(struct store *store, ProtobufCMessage *into, const ProtobufCMessage *from);

/* The two forms. A parser fills an empty message; `file` must outlive the store. */
sunder_status text_parse(struct store *store, const char *file, const char *bytes, size_t size,
                         ProtobufCMessage *message, sunder_error *err);
sunder_status binary_parse(struct store *store, const char *file, const uint8_t *bytes, size_t size,
                           ProtobufCMessage *message, sunder_error *err);
char *text_print(const ProtobufCMessage *message);

/* Turns the type_url and value of an Any, `depth` messages down, into its payload. */
sunder_status binary_unpack_any(struct store *store, struct any *any, struct place place, int depth, sunder_error *err);

#endif
