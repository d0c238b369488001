#include "format/fields.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "format/message.h"
#include "format/number.h"

#define BLANKS " \t\n\v\f\r"

/* Moves `at` to the next word, and returns its length: 0 after the last. */
static size_t next_word(const char **at) {
    *at += strspn(*at, BLANKS);
    return strcspn(*at, BLANKS);
}

static bool is_listed(const char *list, const char *name) {
    for (size_t length; list && (length = next_word(&list)); list += length)
        if (strncmp(list, name, length) == 0 && !name[length])
            return true;
    return false;
}

sunder_status fields_check(const struct experiment *experiment, const void *message, const char *read,
                           const char *harmless, struct notices *notices, sunder_error *err) {
    if (!message)
        return SUNDER_OK;
    const ProtobufCMessageDescriptor *type = ((const ProtobufCMessage *)message)->descriptor;
    const char *owner = strrchr(type->name, '.') + 1;
    for (const ProtobufCFieldDescriptor *field = type->fields; field != field_after_last(type); field++) {
        if (field_in_oneof(field) || !field_count(message, field) || is_listed(read, field->name))
            continue;
        if (!is_listed(harmless, field->name))
            return experiment_error(experiment, message, field->name, err, SUNDER_ERR_UNSUPPORTED,
                                    "the field '%s' of %s is not supported", field->name, owner);
        const sunder_status st = notices_add(notices, err, "the field '%s' of %s has no effect", field->name, owner);
        if (st != SUNDER_OK)
            return st;
    }
    return SUNDER_OK;
}

sunder_status fields_words(struct pool *pool, const char *text, const char ***words, int *count, sunder_error *err) {
    *count = 0;
    size_t length;
    for (const char *at = text; (length = next_word(&at)); at += length)
        ++*count;
    char *copy = pool_copy(pool, text, strlen(text) + 1), *rest = NULL;
    *words = POOL_NEW(pool, const char *, *count);
    if (!copy || !*words)
        return error_memory(err);
    for (int i = 0; i < *count; i++)
        (*words)[i] = strtok_r(i ? NULL : copy, BLANKS, &rest);
    return SUNDER_OK;
}

static sunder_status not_a_number(const char *word, const char *kind, sunder_error *err) {
    return error_set(err, SUNDER_ERR_INPUT, "'%.40s' is not a %s number%s", word, kind,
                     strchr(word, ',') ? "; items are separated by spaces" : "");
}

sunder_status fields_integers(struct pool *pool, const char *text, int64_t **values, int *count, sunder_error *err) {
    const char **words = NULL;
    const sunder_status st = fields_words(pool, text, &words, count, err);
    if (st != SUNDER_OK)
        return st;
    if (!(*values = POOL_NEW(pool, int64_t, *count)))
        return error_memory(err);
    for (int i = 0; i < *count; i++) {
        char *end = NULL;
        errno = 0;
        (*values)[i] = strtoll(words[i], &end, 10);
        if (*end || errno)
            return not_a_number(words[i], errno == ERANGE ? "64-bit" : "whole", err);
    }
    return SUNDER_OK;
}

sunder_status fields_reals(struct pool *pool, const char *text, double **values, int *count, sunder_error *err) {
    const char **words = NULL;
    const sunder_status st = fields_words(pool, text, &words, count, err);
    if (st != SUNDER_OK)
        return st;
    if (!(*values = POOL_NEW(pool, double, *count)))
        return error_memory(err);
    for (int i = 0; i < *count; i++) {
        char *end = NULL;
        (*values)[i] = number_parse(words[i], &end);
        if (*end || !isfinite((*values)[i]))
            return not_a_number(words[i], "finite", err);
    }
    return SUNDER_OK;
}
