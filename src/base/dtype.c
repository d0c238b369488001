#include "base/dtype.h"

#include <math.h>

union bits {
    uint32_t word;
    float real;
};

float dtype_widen(enum dtype dtype, uint16_t bits) {
    if (dtype == DTYPE_BF16)
        return (union bits){.word = (uint32_t)bits << 16}.real;
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                                      : ldexpf((float)(exponent ? 1024 + fraction : 2 * fraction), exponent - 25);
    return bits >> 15 ? -size : size;
}

uint16_t dtype_narrow(enum dtype dtype, float value) {
    const uint32_t word = (union bits){.real = value}.word;
    if (dtype == DTYPE_BF16)
        return (uint16_t)(isnan(value) ? word >> 16 | 0x40 : (word + 0x7FFF + (word >> 16 & 1)) >> 16);
    const uint32_t sign = word >> 16 & 0x8000;
    if (!(fabsf(value) < 65520))
        return (uint16_t)(sign | (isnan(value) ? 0x7E00 : 0x7C00));
    /* Counted in units of the last place; a carry out of the fraction raises the exponent, as it should. */
    const int exponent = (int)max64(-14, (int)(word >> 23 & 255) - 127);
    return (uint16_t)(sign | (uint32_t)((exponent + 14) * 1024 + (int)nearbyintf(ldexpf(fabsf(value), 10 - exponent))));
}
