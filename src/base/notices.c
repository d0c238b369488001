#include "base/notices.h"

#include <stdio.h>
#include <string.h>

sunder_status notices_add(struct notices *notices, sunder_error *err, const char *format, ...) {
    char text[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    for (int i = 0; i < notices->lines.count; i++)
        if (strcmp(notices->lines.at[i], text) == 0)
            return SUNDER_OK;
    char *line = mem_format("%s", text);
    if (line && LIST_PUSH(notices->lines, line))
        return SUNDER_OK;
    mem_free(line);
    return error_memory(err);
}

void notices_free(struct notices *notices) {
    for (int i = 0; i < notices->lines.count; i++)
        mem_free(notices->lines.at[i]);
    mem_free(notices->lines.at);
    *notices = (struct notices){0};
}
