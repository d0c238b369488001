#include "graph/scalar.h"

#include <math.h>

double scalar_erfinv(double x) {
    const double size = fabs(x);
    if (size >= 1)
        return copysign(INFINITY, x);
    /* Winitzki's approximation is good to 0.2%, and each step of Halley's method triples the digits. */
    const double shape = 0.147, logarithm = log1p(-size * size), centre = 2 / (M_PI * shape) + logarithm / 2;
    double y = sqrt(sqrt(centre * centre - logarithm / shape) - centre);
    for (int step = 0; step < 3; step++) {
        const double residual = size < 0.5 ? erf(y) - size : (1 - size) - erfc(y);
        y -= residual / (M_2_SQRTPI * exp(-y * y) + y * residual);
    }
    return copysign(y, x);
}

#define X(name, arity, value, ...)                                                                                     \
    static double evaluate_##name(double a, double b, double c) {                                                      \
        (void)b, (void)c;                                                                                              \
        return value;                                                                                                  \
    }
SCALAR_PRIMITIVES(X) /* NOLINT(misc-redundant-expression): a != a and a - a test for NaN */
#undef X

#define PRIMITIVE(name, arity, value, ...) {#name, arity, evaluate_##name, NULL, {__VA_ARGS__}},
#define COMPOSITE(name, arity, value, ...) {#name, arity, NULL, value, {__VA_ARGS__}},

const struct scalar_def scalar_table[SCALAR_COUNT] = {SCALAR_PRIMITIVES(PRIMITIVE) SCALAR_COMPOSITES(COMPOSITE)};
