#include "format/schema.h"

#include <string.h>

#include "base/names.h"
#include "format/message.h"

static const ProtobufCMessageDescriptor *const types[] = {
#include <descriptors.inc>
};

const ProtobufCMessageDescriptor *schema_find(const char *name) {
    for (int i = 0; i < COUNT(types); i++)
        if (strcmp(types[i]->name, name) == 0)
            return types[i];
    return NULL;
}

void *schema_new(struct pool *pool, const ProtobufCMessageDescriptor *type) {
    const bool is_any = type == &google__protobuf__any__descriptor;
    void *message = pool_alloc(pool, 1, is_any ? sizeof(struct any) : type->sizeof_message);
    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

struct choice schema_choice(const void *message) {
    const ProtobufCFieldDescriptor *field = message ? message_chosen(message) : NULL;
    if (!field)
        return (struct choice){0};
    return (struct choice){field->name,
                           field->type == PROTOBUF_C_TYPE_MESSAGE ? field_get(message, field, 0).message : NULL};
}

struct choice schema_payload(const Google__Protobuf__Any *any) {
    const ProtobufCMessage *payload = any ? ((const struct any *)any)->payload : NULL;
    return payload ? (struct choice){strrchr(payload->descriptor->name, '.') + 1, payload} : (struct choice){0};
}

/* Compares names without their package, which would make all of them look alike. */
static sunder_status unknown_type(const char *name, sunder_error *err) {
    const char *dot = strchr(name, '.');
    struct suggestion s = {.typed = dot ? dot + 1 : name};
    const char *full_name = NULL;
    for (int i = 0; i < COUNT(types); i++) {
        const char *candidate = strchr(types[i]->name, '.') + 1;
        suggestion_offer(&s, candidate);
        if (s.best == candidate)
            full_name = types[i]->name;
    }
    s.best = full_name;
    return error_set(err, SUNDER_ERR_INPUT, "there is no message type '%.100s'%s", name, suggestion_text(&s).s);
}

sunder_status any_choose(struct store *store, struct any *any, const char *url, sunder_error *err) {
    const char *slash = strrchr(url, '/');
    if (!slash)
        return error_set(err, SUNDER_ERR_INPUT, "'%.100s' is not of the form 'type.googleapis.com/TYPE'", url);
    const ProtobufCMessageDescriptor *type = schema_find(slash + 1);
    if (!type)
        return unknown_type(slash + 1, err);
    any->fields.type_url = pool_format(&store->pool, "type.googleapis.com/%s", type->name);
    any->payload = schema_new(&store->pool, type);
    return any->fields.type_url && any->payload ? SUNDER_OK : error_memory(err);
}
