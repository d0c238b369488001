/* Any message, in protobuf's text format. */
#include <inttypes.h>
#include <stdio.h>

#include "format/message.h"
#include "format/number.h"

enum { INDENT = 2, VALUES_PER_LINE = 8 };

static void print_string(FILE *out, const char *text) {
    fputc('"', out);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c == '"' || *c == '\\')
            fputc('\\', out);
        if (*c < ' ' || *c == 0x7F)
            fprintf(out, "\\%03o", *c);
        else
            fputc(*c, out);
    }
    fputc('"', out);
}

static void print_scalar(FILE *out, const ProtobufCFieldDescriptor *field, union field_value value) {
    const ProtobufCEnumValue *named = NULL;
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        print_string(out, value.string);
        break;
    case PROTOBUF_C_TYPE_BOOL:
        fputs(value.i32 ? "true" : "false", out);
        break;
    case PROTOBUF_C_TYPE_FLOAT:
        fputs(number_text(value.f32, DTYPE_F32).s, out);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        fputs(number_text(value.f64, DTYPE_F64).s, out);
        break;
    case PROTOBUF_C_TYPE_INT64:
        fprintf(out, "%" PRId64, value.i64);
        break;
    case PROTOBUF_C_TYPE_UINT64:
        fprintf(out, "%" PRIu64, value.u64);
        break;
    case PROTOBUF_C_TYPE_UINT32:
        fprintf(out, "%" PRIu32, value.u32);
        break;
    default: /* int32 or enum: the schema's only bytes are those of an Any */
        if (field->type == PROTOBUF_C_TYPE_ENUM)
            named = protobuf_c_enum_descriptor_get_value(field->descriptor, value.i32);
        if (named)
            fputs(named->name, out);
        else
            fprintf(out, "%" PRId32, value.i32);
    }
}

static void print_scalars(FILE *out, const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                          int indent) {
    const size_t count = field_count(message, field);
    fprintf(out, "%*s%s: %s", indent, "", field->name, count > 1 ? "[" : "");
    for (size_t i = 0; i < count; i++) {
        if (i && i % VALUES_PER_LINE == 0)
            fprintf(out, ",\n%*s", indent + 2 * INDENT, "");
        else if (i)
            fputs(", ", out);
        print_scalar(out, field, field_get(message, field, i));
    }
    fputs(count > 1 ? "]\n" : "\n", out);
}

static void print_fields(FILE *out, const ProtobufCMessage *message, int indent);

/* The braces, after a name that is already printed. */
static void print_message(FILE *out, const ProtobufCMessage *message, int indent) {
    if (!message->descriptor->n_fields) {
        fputs(" {}\n", out);
        return;
    }
    fputs(" {\n", out);
    print_fields(out, message, indent + INDENT);
    fprintf(out, "%*s}\n", indent, "");
}

static void print_fields(FILE *out, const ProtobufCMessage *message, int indent) {
    const ProtobufCMessageDescriptor *type = message->descriptor;
    if (message_is_any(message)) {
        const struct any *any = (const struct any *)message;
        if (any->payload) {
            fprintf(out, "%*s[%s]", indent, "", any->fields.type_url);
            print_message(out, any->payload, indent);
        }
        return;
    }
    for (const ProtobufCFieldDescriptor *field = type->fields; field != field_after_last(type); field++) {
        const size_t count = field_count(message, field);
        if (count && field->type != PROTOBUF_C_TYPE_MESSAGE)
            print_scalars(out, message, field, indent);
        for (size_t i = 0; i < count && field->type == PROTOBUF_C_TYPE_MESSAGE; i++) {
            fprintf(out, "%*s%s", indent, "", field->name);
            print_message(out, field_get(message, field, i).message, indent);
        }
    }
}

char *text_print(const ProtobufCMessage *message) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    print_fields(out, message, 0);
    const bool failed = ferror(out);
    if (fclose(out) == 0 && !failed)
        return text;
    mem_free(text);
    return NULL;
}
