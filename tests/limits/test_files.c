/* The limits on files, each at its value and just past it. */
#include "format/scratch.h"

#if SUNDER_HAVE_ZLIB
#include <zlib.h>
#endif
#if SUNDER_HAVE_LIBZIP
#include <zip.h>
#endif

#include "format/array.h"
#include "format/experiment.h"

static sunder_error err;

/* Parses `head`, `count` copies of `unit`, and as many of `closer`, which may be empty, before `tail`. */
static sunder_status parse_repeated(const char *name, const char *head, const char *unit, const char *closer, int count,
                                    const char *tail) {
    char *text = NEW(char, strlen(head) + count * (strlen(unit) + strlen(closer)) + strlen(tail) + 1);
    char *end = stpcpy(text, head);
    for (int i = 0; i < 2 * count; i++)
        end = stpcpy(end, i < count ? unit : closer);
    end = stpcpy(end, tail);
    struct experiment *e = NULL;
    assert_ok(experiment_create(&e, &err), &err);
    const sunder_status st = experiment_merge_bytes(e, name, text, (size_t)(end - text), &err);
    experiment_free(e);
    mem_free(text);
    return st;
}

TEST(blocks_nest_64_deep) {
    static const char head[] = "training_algorithm { parameters {", unit[] = "[a/google.protobuf.Any] {";
    assert_ok(parse_repeated("a", head, unit, "}", 62, "}}"), &err);
    assert_refused(parse_repeated("a", head, unit, "}", 63, "}}"), &err, SUNDER_ERR_INPUT, "nest more than 64 deep");
}

/* The refusal names the line of the first block too many, so those before it were accepted. */
TEST(a_list_has_2_to_the_20_blocks) {
    assert_refused(parse_repeated("a", "model {", "metric {}\n", "", (1 << 20) + 9, "}"), &err, SUNDER_ERR_INPUT,
                   "a:1048577:1: 'metric' is given more often than the limit of 1048576 times");
    /* model { metric { layer_metric { layer: "x" } } }, again and again */
    assert_refused(parse_repeated("protobin", "", "\x12\x07\x2A\x05\x5A\x03\x0A\x01x", "", (1 << 20) + 1, ""), &err,
                   SUNDER_ERR_INPUT, "'metric' is given more often");
}

/* A file of zeros is refused for what it holds only if its size is allowed. */
TEST(an_experiment_file_has_256_mib) {
    char *zeros = NEW(char, (256 << 20) + 1);
    struct experiment *e = NULL;
    assert_ok(experiment_create(&e, &err), &err);
    assert_refused(experiment_merge_bytes(e, "a", zeros, 256 << 20, &err), &err, SUNDER_ERR_INPUT, "is not text");
    assert_refused(experiment_merge_bytes(e, "a", zeros, (256 << 20) + 1, &err), &err, SUNDER_ERR_INPUT, "the limit");
    experiment_free(e);
    mem_free(zeros);
}

static sunder_status try_to_open(sunder_status (*open)(const char *, struct array *, sunder_error *)) {
    struct array array;
    const sunder_status st = open("a", &array, &err);
    array_close(&array);
    return st;
}

static sunder_status try_npy(const char *shape) {
    scratch_npy("a", 1, "'|u1'", "False", shape, "1", 1);
    return try_to_open(npy_open);
}

static sunder_status try_idx(int rank) {
    unsigned char bytes[64] = {0, 0, 0x08, (unsigned char)rank};
    for (int d = 0; d < rank; d++)
        bytes[7 + 4 * d] = 1;
    scratch_write("a", bytes, 4 + 4 * (size_t)rank, "1", 1);
    return try_to_open(idx_open);
}

TEST(an_array_has_10_axes_and_2_to_the_48_entries) {
    assert_ok(try_npy("(1,1,1,1,1,1,1,1,1,1)"), &err);
    assert_refused(try_npy("(1,1,1,1,1,1,1,1,1,1,1)"), &err, SUNDER_ERR_UNSUPPORTED, "more than 10 axes");
    assert_ok(try_idx(10), &err);
    assert_refused(try_idx(11), &err, SUNDER_ERR_UNSUPPORTED, "more than 10 axes");
    assert_refused(try_npy("(16777216, 16777216)"), &err, SUNDER_ERR_INPUT, "ends 281474976710655 bytes early");
    assert_refused(try_npy("(16777216, 16777217)"), &err, SUNDER_ERR_INPUT, "the limit is 281474976710656 entries");
}

static sunder_status try_header(size_t size) {
    static char head[(64 << 10) + 2] = "\x93NUMPY\x01";
    snprintf(head + 10, sizeof head - 10, "%-*s", (int)size - 10,
             "{'descr': '|u1', 'fortran_order': False, 'shape': ()}");
    head[8] = (char)((size - 10) & 0xFF);
    head[9] = (char)((size - 10) >> 8);
    scratch_write("a", head, size, "1", 1);
    return try_to_open(npy_open);
}

TEST(a_header_has_64_kib) {
    assert_ok(try_header(64 << 10), &err);
    assert_refused(try_header((64 << 10) + 1), &err, SUNDER_ERR_INPUT, "longer than the limit of 65536 bytes");
}

#if SUNDER_HAVE_ZLIB || SUNDER_HAVE_LIBZIP
static const char blank[1 << 18];
#endif

#if SUNDER_HAVE_ZLIB
/* An IDX file that claims 2^(8 exponent) x `columns` bytes, and has `size`. */
static sunder_status try_gzip(int exponent, int columns, unsigned size) {
    unsigned char head[12] = {0, 0, 0x08, 2, [10] = (unsigned char)(columns >> 8), (unsigned char)columns};
    head[7 - exponent] = 1;
    gzFile file = gzopen("a", "wb");
    assert_int_equal(gzwrite(file, head, sizeof head) + gzwrite(file, blank, size), sizeof head + size);
    assert_int_equal(gzclose(file), Z_OK);
    return try_to_open(idx_open);
}

TEST(gzip_unpacks_what_its_header_says_up_to_256_gib) {
    assert_ok(try_gzip(2, 3, 3 << 16), &err);
    assert_refused(try_gzip(2, 3, (3 << 16) + 1), &err, SUNDER_ERR_INPUT, "more than its shape 65536x3 holds");
    assert_refused(try_gzip(2, 3, (3 << 16) - 1), &err, SUNDER_ERR_INPUT, "ends 1 bytes early");
    assert_refused(try_gzip(3, 1 << 14, sizeof blank), &err, SUNDER_ERR_INPUT, "bytes early");
    assert_refused(try_gzip(3, (1 << 14) + 1, 1), &err, SUNDER_ERR_INPUT, "more than the limit of 256 GiB");
}
#endif

#if SUNDER_HAVE_LIBZIP
static sunder_status try_zip(const char *shape) {
    scratch_npy("a", 1, "'|u1'", "False", shape, blank, sizeof blank);
    zip_t *zip = zip_open("a.npz", ZIP_CREATE | ZIP_TRUNCATE, NULL);
    assert_int_equal(zip_file_add(zip, "x.npy", zip_source_file(zip, "a", 0, -1), 0), 0);
    assert_int_equal(zip_close(zip), 0);
    struct array array;
    const sunder_status st = npz_open("a.npz", "x", &array, &err);
    array_close(&array);
    return st;
}

TEST(zip_unpacks_what_its_header_says_up_to_256_gib) {
    assert_ok(try_zip("(262144,)"), &err);
    assert_refused(try_zip("(1,)"), &err, SUNDER_ERR_INPUT, "more than its shape 1 holds");
    assert_refused(try_zip("(274877906944,)"), &err, SUNDER_ERR_INPUT, "bytes early");
    assert_refused(try_zip("(274877906945,)"), &err, SUNDER_ERR_INPUT, "more than the limit of 256 GiB");
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_nest_64_deep),
        cmocka_unit_test(a_list_has_2_to_the_20_blocks),
        cmocka_unit_test(an_experiment_file_has_256_mib),
        cmocka_unit_test(an_array_has_10_axes_and_2_to_the_48_entries),
        cmocka_unit_test(a_header_has_64_kib),
#if SUNDER_HAVE_ZLIB
        cmocka_unit_test(gzip_unpacks_what_its_header_says_up_to_256_gib),
#endif
#if SUNDER_HAVE_LIBZIP
        cmocka_unit_test(zip_unpacks_what_its_header_says_up_to_256_gib),
#endif
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
