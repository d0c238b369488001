#include "base/error.h"

#include <stdio.h>

void error_vwrite(sunder_error *err, sunder_status status, const char *format, va_list args) {
    err->status = status;
    vsnprintf(err->message, sizeof err->message, format, args);
}

void error_write(sunder_error *err, sunder_status status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    error_vwrite(err, status, format, args);
    va_end(args);
}

sunder_status error_context(sunder_error *err, const char *format, ...) {
    const sunder_error cause = *err;
    char context[sizeof err->message / 2]; /* a long context must not crowd out the cause */
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    return error_set(err, cause.status, "%s: %s", context, cause.message);
}
