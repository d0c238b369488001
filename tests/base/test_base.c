#include "test.h"

#include <stdio.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/names.h"
#include "base/ordered.h"
#include "base/random.h"
#include "base/shape.h"

TEST(an_error_gains_context) {
    sunder_error err;
    assert_int_equal(error_set(&err, SUNDER_ERR_IO, "ends %d bytes early", 5), SUNDER_ERR_IO);
    assert_int_equal(error_context(&err, "loading '%s'", "a"), SUNDER_ERR_IO);
    assert_string_equal(err.message, "loading 'a': ends 5 bytes early");
}

TEST(names_are_found_and_guessed) {
    struct pool pool = {0};
    struct names names = {0};
    for (int i = 0; i < 1000; i++)
        assert_true(names_put(&names, pool_format(&pool, "layer%d", i), i));
    assert_int_equal(names_find(&names, "layer617"), 617);
    assert_int_equal(names_find(&names, "layer1000"), -1);
    names_free(&names);
    pool_free(&pool);

    struct suggestion s = {.typed = "kernal_size"};
    suggestion_offer(&s, "stride");
    assert_string_equal(suggestion_text(&s).s, "");
    suggestion_offer(&s, "kernel_size");
    assert_string_equal(suggestion_text(&s).s, "; did you mean 'kernel_size'?");
}

TEST(blocks_tile_an_axis) {
    for (int64_t extent = 0; extent < 20; extent++)
        for (int64_t parts = 1; parts < 9; parts++) {
            int64_t next = 0;
            for (int64_t part = 0; part < parts; part++) {
                const struct range r = range_block(extent, parts, part);
                assert_int_equal(r.lo, next);
                assert_in_range(range_length(r), extent / parts, ceil_div(extent, parts));
                for (; next < r.hi; next++)
                    assert_in_range(next * parts, part * extent, (part + 1) * extent - 1);
            }
            assert_int_equal(next, extent);
        }
}

TEST(oversized_shapes_are_invalid) {
    assert_true(shape_valid(&SHAPE(1 << 24, 1 << 24)));
    assert_false(shape_valid(&SHAPE(1 << 24, 1 << 24, 2)));
    assert_false(shape_valid(&SHAPE(INT64_MAX, INT64_MAX)));
    assert_false(shape_valid(&SHAPE(3, 0)));
}

/* Random123's known answers for philox4x32-10. */
TEST(the_generator_is_philox) {
    assert_int_equal(random_bits(0, 0, 0), 0xe169c58d6627e8d5);
    assert_int_equal(random_bits(UINT64_MAX, UINT64_MAX, UINT64_MAX), 0x41c83b0e408f276d);
    assert_int_equal(random_bits(0x299f31d0a4093822, 0x0370734413198a2e, 0x85a308d3243f6a88), 0x94fdccebd16cfe09);
}

TEST(a_stream_does_not_depend_on_how_it_is_cut) {
    float whole[1000], part[700];
    random_fill(RANDOM_NORMAL, 7, 3, 0, COUNT(whole), whole);
    random_fill(RANDOM_NORMAL, 7, 3, 131, COUNT(part), part);
    assert_memory_equal(whole + 131, part, sizeof part);
    random_fill(RANDOM_NORMAL, 7, 4, 131, COUNT(part), part);
    assert_memory_not_equal(whole + 131, part, sizeof part);
    for (enum distribution kind = RANDOM_UNIFORM; kind <= RANDOM_NORMAL; kind++) {
        random_fill(kind, 7, 3, 0, COUNT(whole), whole);
        for (int count = 1; count < 300; count++) {
            random_fill(kind, 7, (uint64_t)count, 0, COUNT(part), part); /* so that no stale number is right */
            random_fill(kind, 7, 3, 5, count, part);
            assert_memory_equal(whole + 5, part, count * sizeof *part);
        }
    }
}

TEST(numbers_follow_their_distributions) {
    enum { N = 1 << 20 };
    static float x[N];
    for (enum distribution kind = RANDOM_UNIFORM; kind <= RANDOM_NORMAL; kind++) {
        random_fill(kind, 11, 0, 0, N, x);
        for (int eighth = -24; eighth <= 24; eighth++) {
            const double bound = eighth / 8.0;
            int below = 0;
            for (int i = 0; i < N; i++)
                below += x[i] < bound;
            const double cdf = kind == RANDOM_NORMAL ? erfc(-bound / sqrt(2)) / 2 : fmin(1, fmax(0, bound));
            assert_near((double)below / N, cdf, 2 / sqrt(N)); /* Kolmogorov's bound at p = 0.001 */
        }
    }
}

TEST(an_ordered_set_agrees_with_a_table) {
    enum { SIDE = 16 };
    bool present[SIDE * SIDE] = {0};
    struct ordered set = {0};
    for (uint64_t i = 0; i < 20000; i++) {
        const int cell = (int)(random_bits(1, 0, i) % COUNT(present)), from = (int)(random_bits(1, 1, i) % (SIDE + 1));
        const struct pair pair = {cell / SIDE, cell % SIDE};
        const bool adds = !present[cell] && i % 4 == 0;
        if (adds)
            assert_true(ordered_add(&set, pair));
        else
            ordered_remove(&set, pair);
        present[cell] = adds;
        int least = from * SIDE;
        while (least < COUNT(present) && !present[least])
            least++;
        struct pair found;
        assert_int_equal(ordered_find(&set, from, &found) ? found.first * SIDE + found.second : COUNT(present), least);
    }
    ordered_free(&set);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_gains_context),
        cmocka_unit_test(names_are_found_and_guessed),
        cmocka_unit_test(an_ordered_set_agrees_with_a_table),
        cmocka_unit_test(blocks_tile_an_axis),
        cmocka_unit_test(oversized_shapes_are_invalid),
        cmocka_unit_test(the_generator_is_philox),
        cmocka_unit_test(a_stream_does_not_depend_on_how_it_is_cut),
        cmocka_unit_test(numbers_follow_their_distributions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
