/* cmocka, with the headers that it needs before it, and assertions on Sunder's statuses. */
#ifndef SUNDER_TESTS_TEST_H
#define SUNDER_TESTS_TEST_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <sunder/status.h>

/* A failure jumps out of the test; the abort is never reached, and tells static analysis so. */
#define FAIL(...) (print_error(__VA_ARGS__), print_error("\n"), fail(), abort())

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_ok(call, err) ((call) == SUNDER_OK ? (void)0 : FAIL("%s", (err)->message))

/* The call fails with this status, and a message that contains `text`. */
#define assert_refused(call, err, expected, text)                                                                      \
    (assert_int_equal(call, expected),                                                                                 \
     strstr((err)->message, text) ? (void)0 : FAIL("\"%s\" lacks \"%s\"", (err)->message, text))

#define assert_near(got, expected, tolerance)                                                                          \
    (fabs((double)(got) - (double)(expected)) <= (tolerance)                                                           \
         ? (void)0                                                                                                     \
         : FAIL("%s is %.12g, not %.12g", #got, (double)(got), (double)(expected)))

#endif
