/* Protobuf's wire format, read into any message through its descriptor. protobuf_c_message_unpack would misread in
 * silence: it drops scalars where a message comes in two parts, as in concatenated files, and cuts strings at a NUL. */
#include <inttypes.h>

#include "format/message.h"

enum wire { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_LENGTH = 2, WIRE_32_BITS = 5 };

struct span {
    const uint8_t *at, *end;
};

struct decoder {
    struct store *store;
    struct place place;
    int depth;
    sunder_error *err;
};

static enum wire wire_of(const ProtobufCFieldDescriptor *field) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_DOUBLE:
        return WIRE_64_BITS;
    case PROTOBUF_C_TYPE_FLOAT:
        return WIRE_32_BITS;
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE:
        return WIRE_LENGTH;
    default:
        return WIRE_VARINT;
    }
}

/* A number comes with its lowest bits first: 8 in a byte, or 7 in a varint's, whose eighth says that more follow. */
static bool take_number(struct span *in, enum wire wire, uint64_t *bits) {
    const int width = wire == WIRE_32_BITS ? 32 : 64, step = wire == WIRE_VARINT ? 7 : 8;
    *bits = 0;
    for (int shift = 0; shift < width && in->at < in->end; shift += step) {
        const uint8_t byte = *in->at++;
        *bits |= (uint64_t)(byte & ((1 << step) - 1)) << shift;
        if (wire == WIRE_VARINT ? byte < 0x80 : shift + step == width)
            return true;
    }
    return false;
}

static bool take_span(struct span *in, struct span *part) {
    uint64_t length;
    if (!take_number(in, WIRE_VARINT, &length) || length > (uint64_t)(in->end - in->at))
        return false;
    *part = (struct span){in->at, in->at + length};
    in->at = part->end;
    return true;
}

static sunder_status damaged(struct decoder *d, const ProtobufCMessage *message) {
    return error_set(d->err, SUNDER_ERR_INPUT, "a %s is cut short or damaged", message->descriptor->short_name);
}

static sunder_status put(struct decoder *d, ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                         union field_value value) {
    return field_put(d->store, message, field, value) ? SUNDER_OK : error_memory(d->err);
}

static sunder_status decode_number(struct decoder *d, struct span *in, ProtobufCMessage *message,
                                   const ProtobufCFieldDescriptor *field) {
    uint64_t bits;
    if (!take_number(in, wire_of(field), &bits))
        return damaged(d, message);
    union field_value value = {.u64 = bits};
    if (field_size(field) == sizeof value.u32)
        value.u32 = field->type == PROTOBUF_C_TYPE_BOOL ? bits != 0 : (uint32_t)bits;
    if (field->type == PROTOBUF_C_TYPE_ENUM && !protobuf_c_enum_descriptor_get_value(field->descriptor, value.i32))
        return error_set(d->err, SUNDER_ERR_INPUT, "%" PRId32 " is not a value for '%s'", value.i32, field->name);
    return put(d, message, field, value);
}

static sunder_status decode_message(struct decoder d, struct span in, ProtobufCMessage *message);

/* A field that comes with its length: a message, a string or a packed list of numbers. */
static sunder_status decode_span(struct decoder *d, struct span in, ProtobufCMessage *message,
                                 const ProtobufCFieldDescriptor *field) {
    union field_value value = {0};
    sunder_status st = field_check_room(message, field, d->err);
    if (st != SUNDER_OK)
        return st;
    if (wire_of(field) != WIRE_LENGTH) {
        while (st == SUNDER_OK && in.at < in.end)
            st = decode_number(d, &in, message, field);
        return st;
    }
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        const bool goes_on = !field_is_repeated(field) && field_count(message, field) &&
                             field->descriptor != &google__protobuf__any__descriptor;
        value.message = goes_on ? field_get(message, field, 0).message : schema_new(&d->store->pool, field->descriptor);
        st = value.message ? decode_message(*d, in, value.message) : error_memory(d->err);
    } else {
        st = field_text(d->store, field, in.at, (size_t)(in.end - in.at), &value, d->err);
    }
    return st == SUNDER_OK ? put(d, message, field, value) : st;
}

static sunder_status decode_field(struct decoder *d, struct span *in, ProtobufCMessage *message) {
    uint64_t tag;
    if (!take_number(in, WIRE_VARINT, &tag) || tag > UINT32_MAX)
        return damaged(d, message);
    const unsigned number = (unsigned)(tag >> 3), wire = tag & 7;
    const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field(message->descriptor, number);
    if (!field)
        return error_set(d->err, SUNDER_ERR_INPUT, "%s has no field number %u", message->descriptor->short_name,
                         number);
    struct span part;
    if (wire == WIRE_LENGTH && (wire == wire_of(field) || field_is_repeated(field)))
        return take_span(in, &part) ? decode_span(d, part, message, field) : damaged(d, message);
    return wire == wire_of(field) ? decode_number(d, in, message, field) : damaged(d, message);
}

/* `d` is that of the message around this one. */
static sunder_status decode_message(struct decoder d, struct span in, ProtobufCMessage *message) {
    if (++d.depth > EXPERIMENT_MAX_DEPTH)
        return error_set(d.err, SUNDER_ERR_INPUT, "messages nest more than %d deep", EXPERIMENT_MAX_DEPTH);
    sunder_status st = store_note(d.store, message, d.place) ? SUNDER_OK : error_memory(d.err);
    while (st == SUNDER_OK && in.at < in.end)
        st = decode_field(&d, &in, message);
    if (st == SUNDER_OK && message_is_any(message))
        st = binary_unpack_any(d.store, (struct any *)message, d.place, d.depth, d.err);
    return st != SUNDER_OK || message_settle_maps(message) ? st : error_memory(d.err);
}

static struct span span_of(const uint8_t *bytes, size_t size) {
    return (struct span){bytes, size ? bytes + size : bytes};
}

sunder_status binary_unpack_any(struct store *store, struct any *any, struct place place, int depth,
                                sunder_error *err) {
    const ProtobufCBinaryData packed = any->fields.value;
    if (!*any->fields.type_url && !packed.len)
        return SUNDER_OK;
    any->fields.value = (ProtobufCBinaryData){0};
    const sunder_status st = any_choose(store, any, any->fields.type_url, err);
    if (st != SUNDER_OK)
        return st;
    return decode_message((struct decoder){store, place, depth, err}, span_of(packed.data, packed.len), any->payload);
}

sunder_status binary_parse(struct store *store, const char *file, const uint8_t *bytes, size_t size,
                           ProtobufCMessage *message, sunder_error *err) {
    const struct decoder outside = {store, {file, 0, 0}, -1, err};
    if (decode_message(outside, span_of(bytes, size), message) == SUNDER_OK)
        return SUNDER_OK;
    return error_context(err, "%s: read as binary, since its name contains 'protobin'", file);
}
