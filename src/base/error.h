/* Building a sunder_error: the cause first, then context on the way out. */
#ifndef SUNDER_BASE_ERROR_H
#define SUNDER_BASE_ERROR_H

#include <stdarg.h>

#include <sunder/status.h>

#include "base/util.h"

void error_write(sunder_error *err, sunder_status status, const char *format, ...) PRINTF_LIKE(3, 4);
void error_vwrite(sunder_error *err, sunder_status status, const char *format, va_list args) PRINTF_LIKE(3, 0);

/* Records the cause and yields `status`. A macro, so that static analysis sees the result. */
#define error_set(err, status, ...) (error_write(err, status, __VA_ARGS__), (sunder_status)(status))
#define error_memory(err) error_set(err, SUNDER_ERR_MEMORY, "out of memory")

/* Puts "<context>: " before the message, and returns the error's status. */
sunder_status error_context(sunder_error *err, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
