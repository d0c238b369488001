/* The 16-bit types, on every pattern, against the definition of a binary floating-point format. */
#include "test.h"

#include <float.h>

#include "base/dtype.h"

enum { SIGN = 0x8000 };

static const struct format {
    enum dtype dtype;
    int fraction_bits, bias, infinity;
} formats[] = {{DTYPE_BF16, 7, 127, 0x7F80}, {DTYPE_F16, 10, 15, 0x7C00}};

/* Of a positive pattern. That of infinity gives the power of two that follows the largest number. */
static double value_of(const struct format *f, int bits) {
    const int one = 1 << f->fraction_bits, exponent = bits / one;
    const double fraction = (double)(bits % one) / one;
    return exponent ? (1 + fraction) * pow(2, exponent - f->bias) : fraction * pow(2, 1 - f->bias);
}

TEST(every_pattern_widens_to_its_value) {
    for (const struct format *f = formats; f < formats + COUNT(formats); f++)
        for (int bits = 0; bits <= UINT16_MAX; bits++) {
            const float got = dtype_widen(f->dtype, (uint16_t)bits);
            const int size = bits & ~SIGN;
            assert_int_equal(signbit(got) != 0, bits >= SIGN);
            assert_true(size > f->infinity    ? isnan(got)
                        : size == f->infinity ? isinf(got)
                                              : fabsf(got) == value_of(f, size));
        }
}

static void expect_narrowed(const struct format *f, float value, int bits) {
    assert_int_equal(dtype_narrow(f->dtype, value), bits);
    assert_int_equal(dtype_narrow(f->dtype, -value), bits | SIGN);
}

TEST(narrowing_gives_the_nearest_and_the_even_on_a_tie) {
    for (const struct format *f = formats; f < formats + COUNT(formats); f++) {
        for (int bits = 0; bits < f->infinity; bits++) {
            const float middle = (float)((value_of(f, bits) + value_of(f, bits + 1)) / 2);
            expect_narrowed(f, (float)value_of(f, bits), bits);
            expect_narrowed(f, nextafterf(middle, 0), bits);
            expect_narrowed(f, middle, bits + bits % 2);
            expect_narrowed(f, nextafterf(middle, INFINITY), bits + 1);
        }
        expect_narrowed(f, FLT_TRUE_MIN, 0);
        expect_narrowed(f, FLT_MAX, f->infinity);
        expect_narrowed(f, INFINITY, f->infinity);
    }
}

TEST(a_nan_stays_one_whatever_its_payload) {
    static const uint32_t words[] = {0x7F800001, 0x7FC00000, 0x7FFFFFFF, 0xFF800001, 0xFFFFFFFF};
    for (const struct format *f = formats; f < formats + COUNT(formats); f++)
        for (int i = 0; i < COUNT(words); i++) {
            float value;
            memcpy(&value, &words[i], sizeof value);
            assert_true((dtype_narrow(f->dtype, value) & ~SIGN) > f->infinity);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pattern_widens_to_its_value),
        cmocka_unit_test(narrowing_gives_the_nearest_and_the_even_on_a_tie),
        cmocka_unit_test(a_nan_stays_one_whatever_its_payload),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
