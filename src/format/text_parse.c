/* Protobuf's text format, read into any message through its descriptor. A function that fails leaves the current
 * token at the fault, and text_parse adds that token's place to the error. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/names.h"
#include "format/lexer.h"
#include "format/number.h"

struct parser {
    struct lexer lexer;
    struct store *store;
    char *scratch; /* as long as the text: for a string's bytes, or a type's URL */
    int depth;
    sunder_error *err;
};

#define refuse(p, ...) error_set((p)->err, SUNDER_ERR_INPUT, __VA_ARGS__)

struct token_text {
    char s[80]; /* longer than any name in the schema */
};

static struct token_text token_text(const struct parser *p) {
    struct token_text text;
    snprintf(text.s, sizeof text.s, "%.*s", (int)min64(p->lexer.token.length, sizeof text.s), p->lexer.token.text);
    return text;
}

static bool at_kind(const struct parser *p, enum token_kind kind) {
    return p->lexer.token.kind == kind;
}

static bool at_symbol(const struct parser *p, char symbol) {
    return at_kind(p, TOKEN_SYMBOL) && *p->lexer.token.text == symbol;
}

static sunder_status next(struct parser *p) {
    return lexer_next(&p->lexer, p->err);
}

static sunder_status skip_optional(struct parser *p, char symbol) {
    return at_symbol(p, symbol) ? next(p) : SUNDER_OK;
}

/* `field` may be NULL. */
static sunder_status expected(struct parser *p, const char *what, const ProtobufCFieldDescriptor *field) {
    char wanted[160];
    snprintf(wanted, sizeof wanted, field ? "%s for '%s'" : "%s%s", what, field ? field->name : "");
    if (at_kind(p, TOKEN_END))
        return refuse(p, "expected %s, but the file ends", wanted);
    const char *quote = at_kind(p, TOKEN_STRING) ? "" : "'";
    return refuse(p, "expected %s, not %s%s%s", wanted, quote, token_text(p).s, quote);
}

/* For a fault that is found only after its tokens have passed. */
static sunder_status blame(struct parser *p, struct place place, sunder_status status) {
    if (status != SUNDER_OK)
        p->lexer.token.place = place;
    return status;
}

/* The readers of a scalar look at the current token, which follows the sign if there was one. */

static sunder_status read_integer(struct parser *p, const ProtobufCFieldDescriptor *field, bool negative,
                                  union field_value *value) {
    if (!at_kind(p, TOKEN_DECIMAL) && !at_kind(p, TOKEN_OCTAL_OR_HEX))
        return expected(p, "a whole number", field);
    const bool is_unsigned = field->type == PROTOBUF_C_TYPE_UINT32 || field->type == PROTOBUF_C_TYPE_UINT64;
    const int bits = field->type == PROTOBUF_C_TYPE_INT64 || field->type == PROTOBUF_C_TYPE_UINT64 ? 64 : 32;
    const uint64_t largest = UINT64_MAX >> (64 - bits + !is_unsigned);
    errno = 0;
    const uint64_t magnitude = strtoull(p->lexer.token.text, NULL, 0);
    if (errno || (negative && is_unsigned) || magnitude > largest + negative)
        return refuse(p, "%s%s is out of range for '%s', which is %s%d", negative ? "-" : "", token_text(p).s,
                      field->name, is_unsigned ? "a uint" : "an int", bits);
    if (bits == 64)
        value->u64 = negative ? -magnitude : magnitude;
    else
        value->u32 = (uint32_t)(negative ? -magnitude : magnitude);
    return SUNDER_OK;
}

static sunder_status read_real(struct parser *p, const ProtobufCFieldDescriptor *field, bool negative,
                               union field_value *value) {
    const struct token *token = &p->lexer.token;
    char *end = NULL;
    const double magnitude = number_parse(token->text, &end); /* takes inf, infinity and nan in any case too */
    const bool is_named = at_kind(p, TOKEN_NAME) && end == token->text + token->length;
    if (!is_named && !at_kind(p, TOKEN_DECIMAL) && !at_kind(p, TOKEN_REAL))
        return expected(p, "a decimal number", field);
    if (field->type == PROTOBUF_C_TYPE_DOUBLE)
        value->f64 = negative ? -magnitude : magnitude;
    else
        value->f32 = (float)(negative ? -magnitude : magnitude);
    return SUNDER_OK;
}

static sunder_status read_bool(struct parser *p, const ProtobufCFieldDescriptor *field, union field_value *value) {
    static const char *const spellings[] = {"false", "true", "False", "True", "f", "t"};
    for (int i = 0; i < COUNT(spellings); i++)
        if (strcmp(token_text(p).s, spellings[i]) == 0) {
            value->i32 = i % 2;
            return SUNDER_OK;
        }
    if (read_integer(p, field, false, value) != SUNDER_OK || value->i32 > 1)
        return expected(p, "true or false", field);
    return SUNDER_OK;
}

static sunder_status read_enum(struct parser *p, const ProtobufCFieldDescriptor *field, bool negative,
                               union field_value *value) {
    const ProtobufCEnumDescriptor *type = field->descriptor;
    const struct token_text name = token_text(p);
    const ProtobufCEnumValue *found = NULL;
    if (at_kind(p, TOKEN_NAME) && !negative)
        found = protobuf_c_enum_descriptor_get_value_by_name(type, name.s);
    else if (read_integer(p, field, negative, value) == SUNDER_OK)
        found = protobuf_c_enum_descriptor_get_value(type, value->i32);
    if (found) {
        value->i32 = found->value;
        return SUNDER_OK;
    }
    struct suggestion s = {.typed = name.s};
    for (unsigned i = 0; i < type->n_values; i++)
        suggestion_offer(&s, type->values[i].name);
    const char *quote = at_kind(p, TOKEN_STRING) ? "" : "'";
    return refuse(p, "%s%s%s%s is not a value of %s%s", quote, negative ? "-" : "", name.s, quote, type->short_name,
                  suggestion_text(&s).s);
}

/* Adjacent strings are one. */
static sunder_status parse_string(struct parser *p, const ProtobufCFieldDescriptor *field, union field_value *value) {
    if (!at_kind(p, TOKEN_STRING))
        return expected(p, "a string in quotes", field);
    const struct place start = p->lexer.token.place;
    size_t size = 0;
    while (at_kind(p, TOKEN_STRING)) {
        size_t added = 0;
        sunder_status st = lexer_unquote(&p->lexer.token, p->scratch + size, &added, p->err);
        if (st != SUNDER_OK || (st = next(p)) != SUNDER_OK)
            return st;
        size += added;
    }
    return blame(p, start, field_text(p->store, field, p->scratch, size, value, p->err));
}

static sunder_status parse_scalar(struct parser *p, const ProtobufCFieldDescriptor *field, union field_value *value) {
    if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_BYTES)
        return parse_string(p, field, value);
    const bool negative = field->type != PROTOBUF_C_TYPE_BOOL && at_symbol(p, '-');
    sunder_status st = negative ? next(p) : SUNDER_OK;
    if (st != SUNDER_OK)
        return st;
    if (field->type == PROTOBUF_C_TYPE_BOOL)
        st = read_bool(p, field, value);
    else if (field->type == PROTOBUF_C_TYPE_ENUM)
        st = read_enum(p, field, negative, value);
    else if (field->type == PROTOBUF_C_TYPE_FLOAT || field->type == PROTOBUF_C_TYPE_DOUBLE)
        st = read_real(p, field, negative, value);
    else
        st = read_integer(p, field, negative, value);
    return st == SUNDER_OK ? next(p) : st;
}

static sunder_status parse_field(struct parser *p, ProtobufCMessage *message);

/* Fields between { and }, or < and >. `field` is NULL for the payload of an Any. */
static sunder_status parse_message(struct parser *p, const ProtobufCFieldDescriptor *field, struct place place,
                                   ProtobufCMessage *message) {
    if (!at_symbol(p, '{') && !at_symbol(p, '<')) {
        const bool is_wrapper = strstr(message->descriptor->name, "google.") && !message_is_any(message);
        return expected(p, is_wrapper ? "'{ value: ... }'" : "'{'", field);
    }
    if (++p->depth > EXPERIMENT_MAX_DEPTH)
        return refuse(p, "messages nest more than %d deep", EXPERIMENT_MAX_DEPTH);
    const char closer = at_symbol(p, '{') ? '}' : '>';
    sunder_status st = store_note(p->store, message, place) ? next(p) : error_memory(p->err);
    while (st == SUNDER_OK && !at_symbol(p, closer)) {
        if (at_kind(p, TOKEN_END))
            return blame(p, place, refuse(p, "the file ends before the '%c' that closes this message", closer));
        st = parse_field(p, message);
    }
    if (st == SUNDER_OK && message_is_any(message) && !((struct any *)message)->payload)
        st = blame(p, place, binary_unpack_any(p->store, (struct any *)message, place, p->depth, p->err));
    if (st == SUNDER_OK && !message_settle_maps(message))
        st = error_memory(p->err);
    p->depth--;
    return st == SUNDER_OK ? next(p) : st;
}

static sunder_status parse_value(struct parser *p, ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                                 struct place place) {
    union field_value value = {0};
    sunder_status st = blame(p, place, field_check_room(message, field, p->err));
    if (st != SUNDER_OK)
        return st;
    if (field->type != PROTOBUF_C_TYPE_MESSAGE)
        st = parse_scalar(p, field, &value);
    else if ((value.message = schema_new(&p->store->pool, field->descriptor)))
        st = parse_message(p, field, place, value.message);
    else
        st = error_memory(p->err);
    return st != SUNDER_OK || field_put(p->store, message, field, value) ? st : error_memory(p->err);
}

static sunder_status parse_list(struct parser *p, ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    if (!field_is_repeated(field))
        return refuse(p, "'%s' takes one value, not a list", field->name);
    sunder_status st = next(p);
    for (bool first = true; st == SUNDER_OK && !at_symbol(p, ']'); first = false) {
        if (!first)
            st = at_symbol(p, ',') ? next(p) : expected(p, "',' or ']' in the list", field);
        if (st == SUNDER_OK)
            st = parse_value(p, message, field, p->lexer.token.place);
    }
    return st == SUNDER_OK ? next(p) : st;
}

static sunder_status unknown_field(struct parser *p, const ProtobufCMessageDescriptor *type) {
    const struct token_text name = token_text(p);
    struct suggestion s = {.typed = name.s};
    for (unsigned i = 0; i < type->n_fields; i++)
        suggestion_offer(&s, type->fields[i].name);
    return refuse(p, "%s has no field '%s'%s", strrchr(type->name, '.') + 1, name.s, suggestion_text(&s).s);
}

/* Notes where a field first stands, and refuses a second value where there is room for one. */
static sunder_status claim_field(struct parser *p, const ProtobufCMessage *message,
                                 const ProtobufCFieldDescriptor *field) {
    const void *address = field_address(message, field); /* the members of a oneof share theirs */
    const struct place *earlier = store_place(p->store, address);
    if (!earlier)
        return store_note(p->store, address, p->lexer.token.place) ? SUNDER_OK : error_memory(p->err);
    if (field_is_repeated(field))
        return SUNDER_OK;
    if (field_in_oneof(field) && message_chosen(message) != field)
        return refuse(p, "'%s' cannot stand beside '%s' of line %d: only one of them may be given", field->name,
                      message_chosen(message)->name, earlier->line);
    return refuse(p, "'%s' was already given on line %d", field->name, earlier->line);
}

static sunder_status parse_named_field(struct parser *p, ProtobufCMessage *message) {
    const struct place place = p->lexer.token.place;
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, token_text(p).s);
    if (!field)
        return unknown_field(p, message->descriptor);
    sunder_status st = claim_field(p, message, field);
    if (st != SUNDER_OK || (st = next(p)) != SUNDER_OK)
        return st;
    if (field->type != PROTOBUF_C_TYPE_MESSAGE && !at_symbol(p, ':'))
        return expected(p, "':' and a value", field);
    if ((st = skip_optional(p, ':')) != SUNDER_OK)
        return st;
    return at_symbol(p, '[') ? parse_list(p, message, field) : parse_value(p, message, field, place);
}

/* [domain/package.Type] { ... } */
static sunder_status parse_payload(struct parser *p, struct any *any) {
    const struct place place = p->lexer.token.place;
    char *end = p->scratch;
    sunder_status st;
    do { /* a name, and the symbol after it */
        if ((st = next(p)) != SUNDER_OK)
            return st;
        if (!at_kind(p, TOKEN_NAME))
            return expected(p, "the name of a type", NULL);
        end = mempcpy(end, p->lexer.token.text, (size_t)p->lexer.token.length);
        if ((st = next(p)) != SUNDER_OK)
            return st;
        *end++ = *p->lexer.token.text;
    } while (at_symbol(p, '.') || at_symbol(p, '/'));
    if (!at_symbol(p, ']'))
        return expected(p, "']'", NULL);
    end[-1] = '\0';
    st = blame(p, place, any_choose(p->store, any, p->scratch, p->err));
    if (st != SUNDER_OK || (st = next(p)) != SUNDER_OK || (st = skip_optional(p, ':')) != SUNDER_OK)
        return st;
    return parse_message(p, NULL, place, any->payload);
}

static sunder_status parse_field(struct parser *p, ProtobufCMessage *message) {
    struct any *any = message_is_any(message) ? (struct any *)message : NULL;
    const bool at_payload = any && at_symbol(p, '[');
    if (!at_payload && !at_kind(p, TOKEN_NAME))
        return expected(p, "the name of a field", NULL);
    if (any && (any->payload || (at_payload && (*any->fields.type_url || any->fields.value.len))))
        return refuse(p, "an Any holds only one message");
    const sunder_status st = at_payload ? parse_payload(p, any) : parse_named_field(p, message);
    return st == SUNDER_OK ? skip_optional(p, at_symbol(p, ';') ? ';' : ',') : st;
}

static sunder_status check_encoding(const char *file, const char *bytes, size_t size, sunder_error *err) {
    if (size >= 2 && (memcmp(bytes, "\xFF\xFE", 2) == 0 || memcmp(bytes, "\xFE\xFF", 2) == 0))
        return error_set(err, SUNDER_ERR_INPUT, "%s: the file is UTF-16; save it as UTF-8", file);
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)bytes[i] < '\t')
            return error_set(err, SUNDER_ERR_INPUT,
                             "%s: byte %zu is not text: the file is binary, or UTF-16. Text must be UTF-8, and the "
                             "binary form needs 'protobin' in its name",
                             file, i);
    return SUNDER_OK;
}

sunder_status text_parse(struct store *store, const char *file, const char *bytes, size_t size,
                         ProtobufCMessage *message, sunder_error *err) {
    sunder_status st = check_encoding(file, bytes, size, err);
    if (st != SUNDER_OK || !size)
        return st;
    char *text = NEW(char, 2 * (size + 1)); /* the text with a NUL after it, then the scratch space */
    if (!text)
        return error_memory(err);
    memcpy(text, bytes, size);
    const size_t byte_order_mark = strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    sunder_error cause; /* also takes the errors of readings that were only tried */
    struct parser p = {{text + byte_order_mark, {file, 1, 1}}, store, text + size + 1, 0, &cause};
    for (st = next(&p); st == SUNDER_OK && !at_kind(&p, TOKEN_END);)
        st = parse_field(&p, message);
    mem_free(text);
    return st == SUNDER_OK ? st : error_set(err, st, "%s: %s", place_text(p.lexer.token.place).s, cause.message);
}
