/* The messages of an experiment, as the C structs that protoc-c makes of proto/. In them an absent string is "",
 * and an absent message NULL. A `const void *message` is a pointer to any one of those structs. */
#ifndef SUNDER_FORMAT_SCHEMA_H
#define SUNDER_FORMAT_SCHEMA_H

#include <lbann.pb-c.h>

#include "base/memory.h"

/* By its full name, such as "lbann_data.SGD". NULL if there is none. */
const ProtobufCMessageDescriptor *schema_find(const char *name);

/* An empty message, or NULL if out of memory. */
void *schema_new(struct pool *pool, const ProtobufCMessageDescriptor *type);

/* One of several alternatives. Both members are NULL where none was chosen. */
struct choice {
    const char *name;
    const void *message; /* NULL for a scalar */
};

/* The member of a message's oneof, by field name: {"convolution", its message}. `message` may be NULL. */
struct choice schema_choice(const void *message);

/* What an Any holds, by type name: {"AddOperator", its message}. `any` may be NULL. An Any must come from an
 * experiment or from schema_new, which keep the payload unpacked. */
struct choice schema_payload(const Google__Protobuf__Any *any);

#endif
