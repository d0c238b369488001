/* Real numbers as text, with a decimal point whatever locale the host application has set. */
#ifndef SUNDER_FORMAT_NUMBER_H
#define SUNDER_FORMAT_NUMBER_H

#include "base/dtype.h"

/* strtod, in the C locale. */
double number_parse(const char *text, char **end);

struct number_text {
    char s[32];
};

/* The fewest digits that parse back to the same fp32 or fp64 value; or "inf", "-inf" or "nan". */
struct number_text number_text(double value, enum dtype dtype);

#endif
