/* Remarks for the user that are not errors. They are collected here, each once, for the trainer to show. */
#ifndef SUNDER_BASE_NOTICES_H
#define SUNDER_BASE_NOTICES_H

#include "base/error.h"
#include "base/memory.h"

/* It starts zeroed. */
struct notices {
    LIST(char *) lines;
};

/* Does nothing if the same text was added before. */
sunder_status notices_add(struct notices *notices, sunder_error *err, const char *format, ...) PRINTF_LIKE(3, 4);
void notices_free(struct notices *notices);

#endif
