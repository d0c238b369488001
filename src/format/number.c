#include "format/number.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* The C locale is built in: asking for it allocates nothing. */
static locale_t enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t before) {
    freelocale(uselocale(before));
}

double number_parse(const char *text, char **end) {
    locale_t before = enter_c_locale();
    const double value = strtod(text, end);
    leave_c_locale(before);
    return value;
}

struct number_text number_text(double value, enum dtype dtype) {
    struct number_text text = {"nan"};
    if (isnan(value))
        return text;
    const bool single = dtype == DTYPE_F32;
    locale_t before = enter_c_locale();
    /* A shorter form, if there is one, is this one with the zeros that %g drops. */
    for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text.s, sizeof text.s, "%.*g", digits, value);
        const double parsed = strtod(text.s, NULL);
        if (single ? (float)parsed == (float)value : parsed == value)
            break;
    }
    leave_c_locale(before);
    return text;
}
