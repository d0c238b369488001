#include "format/scratch.h"

#if SUNDER_HAVE_ZLIB
#include <zlib.h>
#endif
#if SUNDER_HAVE_LIBZIP
#include <zip.h>
#endif

#include "base/memory.h"
#include "format/array.h"
#include "format/file.h"

static sunder_error err;

/* Closes the array. */
static void assert_holds(struct array *array, const char *shape, const double *expected) {
    assert_string_equal(shape_text(&array->shape).s, shape);
    const int64_t count = shape_entries(&array->shape);
    double doubles[600] = {0};
    float floats[600] = {0};
    array_read(array, (struct range){0, count}, DTYPE_F64, doubles);
    array_read(array, (struct range){1, count}, DTYPE_F32, floats);
    assert_memory_equal(doubles, expected, (size_t)count * sizeof(double));
    for (int64_t i = 1; i < count; i++)
        assert_true(floats[i - 1] == (float)expected[i]);
    array_close(array);
}

TEST(every_dtype_is_converted_in_either_byte_order) {
    static const struct {
        const char *code, *big_endian;
        double values[2];
    } cases[] = {
        {"b1", "\x00\x02", {0, 1}},
        {"u1", "\x01\xFF", {1, 255}},
        {"i1", "\x01\xFF", {1, -1}},
        {"u2", "\x01\x02\xFF\xFE", {258, 65534}},
        {"i2", "\x01\x02\xFF\xFE", {258, -2}},
        {"u4", "\0\0\0\x03\x80\0\0\0", {3, 0x1p31}},
        {"i4", "\0\0\0\x03\x80\0\0\0", {3, -0x1p31}},
        {"u8", "\0\0\0\0\0\0\0\x03\x80\0\0\0\0\0\0\0", {3, 0x1p63}},
        {"i8", "\0\0\0\0\0\0\0\x03\x80\0\0\0\0\0\0\0", {3, -0x1p63}},
        {"f2", "\x7B\xFF\xC1\x00", {65504, -2.5}},
        {"f2", "\x00\x03\xFC\x00", {3 * 0x1p-24, -INFINITY}},
        {"f4", "\x3F\xC0\0\0\xC1\x20\0\0", {1.5, -10}},
        {"f8", "\x3F\xF8\0\0\0\0\0\0\x3F\xB9\x99\x99\x99\x99\x99\x9A", {1.5, 0.1}},
    };
    for (int i = 0; i < 2 * COUNT(cases); i++) {
        const int little = i % 2, size = cases[i / 2].code[1] - '0';
        char bytes[16], descr[8];
        for (int b = 0; b < 2 * size; b++)
            bytes[b] = cases[i / 2].big_endian[little ? b ^ (size - 1) : b];
        snprintf(descr, sizeof descr, "'%c%s'", little ? '<' : '>', cases[i / 2].code);
        scratch_npy("a.npy", 1 + i % 3, descr, "False", "(2,)", bytes, 2 * (size_t)size);
        struct array array;
        assert_ok(npy_open("a.npy", &array, &err), &err);
        assert_holds(&array, "2", cases[i / 2].values);
    }
}

TEST(fortran_order_is_read_logically) {
    int16_t stored[20][6][5];
    double expected[600];
    for (int i = 0; i < 600; i++) {
        stored[i % 20][i / 20 % 6][i / 120] = (int16_t)i;
        expected[i] = i;
    }
    scratch_npy("a.npy", 1, "'=i2'", "True", "(5L, 6L, 20L)", stored, sizeof stored);
    struct array array;
    assert_ok(npy_open("a.npy", &array, &err), &err);
    assert_holds(&array, "5x6x20", expected);
}

TEST(bad_npy_files_are_refused) {
    static const struct {
        const char *descr, *fortran, *shape;
        sunder_status status;
        const char *message;
    } cases[] = {
        {"'|O'", "False", "(1,)", SUNDER_ERR_UNSUPPORTED, "'a.npy': an array of Python objects"},
        {"'<c8'", "False", "(1,)", SUNDER_ERR_UNSUPPORTED, "complex"},
        {"'<U2'", "False", "(1,)", SUNDER_ERR_UNSUPPORTED, "strings"},
        {"'<f16'", "False", "(1,)", SUNDER_ERR_UNSUPPORTED, "'<f16'"},
        {"[('shape', '<f4')]", "False", "(1,)", SUNDER_ERR_UNSUPPORTED, "structured"},
        {"'<f4'", "False", "(1,1,1,1,1,1,1,1,1,1,1)", SUNDER_ERR_UNSUPPORTED, "more than 10 axes"},
        {"'<f4'", "False", "(3,)", SUNDER_ERR_INPUT, "ends 4 bytes early"},
        {"'<f4'", "False", "(4294967296, 4294967296)", SUNDER_ERR_INPUT, "too large"},
        {"'<f4'", "False", "(-1,)", SUNDER_ERR_INPUT, "no valid 'shape'"},
        {"'<f4'", "None", "(1,)", SUNDER_ERR_INPUT, "no valid 'fortran_order'"},
    };
    struct array array;
    for (int i = 0; i < COUNT(cases); i++) {
        scratch_npy("a.npy", 1, cases[i].descr, cases[i].fortran, cases[i].shape, "12345678", 8);
        assert_refused(npy_open("a.npy", &array, &err), &err, cases[i].status, cases[i].message);
    }
    assert_int_equal(truncate("a.npy", 20), 0);
    assert_refused(npy_open("a.npy", &array, &err), &err, SUNDER_ERR_INPUT, "inside its header");
    assert_refused(idx_open("a.npy", &array, &err), &err, SUNDER_ERR_INPUT, "not an IDX file");
    assert_int_equal(truncate("a.npy", 0), 0);
    assert_refused(npy_open("a.npy", &array, &err), &err, SUNDER_ERR_INPUT, "is empty");
    assert_refused(npy_open(".", &array, &err), &err, SUNDER_ERR_INPUT, "not a file");
}

static const double six[] = {1, 2, 3, 4, 5, 0.1};
static const struct named_array written[] = {{"a\"b", {2, {2, 3}}, DTYPE_F64, six},
                                             {"n", {0}, DTYPE_I32, &(const int32_t){-7}}};

TEST(npy_is_written) {
    struct array array;
    assert_ok(npy_write("a.npy", written, &err), &err);
    assert_ok(npy_open("a.npy", &array, &err), &err);
    assert_int_equal((uintptr_t)array.entries % 64, 0);
    assert_holds(&array, "2x3", six);
    assert_refused(npy_write("absent/a.npy", written, &err), &err, SUNDER_ERR_IO, "cannot write 'absent/a.npy'");
}

TEST(npz_is_written_and_read) {
    struct array array;
#if SUNDER_HAVE_LIBZIP
    assert_ok(npz_write("a.npz", written, 2, &err), &err);
    assert_ok(npz_open("a.npz", "n", &array, &err), &err);
    assert_holds(&array, "scalar", (const double[]){-7});
    assert_refused(npz_open("a.npz", "x", &array, &err), &err, SUNDER_ERR_INPUT, "holds 'a\"b' 'n'");
    assert_refused(npy_open("a.npz", &array, &err), &err, SUNDER_ERR_INPUT, "is an .npz archive");
    assert_refused(npz_write("absent/a.npz", written, 2, &err), &err, SUNDER_ERR_IO, "cannot write");

    char *bytes;
    size_t size;
    assert_ok(file_read("a.npz", 4096, &bytes, &size, &err), &err);
    *(char *)memmem(bytes, size, six, sizeof six) ^= 1;
    scratch_write("flipped.npz", "", 0, bytes, size);
    scratch_write("short.npz", "", 0, bytes, size - 30);
    mem_free(bytes);
    assert_refused(npz_open("flipped.npz", "a\"b", &array, &err), &err, SUNDER_ERR_INPUT, "damaged");
    assert_refused(npz_open("short.npz", "n", &array, &err), &err, SUNDER_ERR_INPUT, "cut short");

    zip_t *zip = zip_open("a.npz", 0, NULL);
    assert_int_equal(zip_set_file_compression(zip, 0, ZIP_CM_DEFLATE, 0) | zip_close(zip), 0);
    assert_ok(npz_open("a.npz", "a\"b", &array, &err), &err);
    assert_holds(&array, "2x3", six);
#else
    assert_refused(npz_open("a.npz", "n", &array, &err), &err, SUNDER_ERR_UNSUPPORTED, "SUNDER_LIBZIP");
#endif
}

TEST(idx_is_read_plain_or_gzipped) {
    static const unsigned char bytes[4 + 8 + 600] = {0, 0, 0x0B, 2, 0, 0, 0, 1, 0, 0, 1, 44, 1, 2, 0xFF, 0xFF};
    static const double expected[300] = {258, -1};
    struct array array;
    scratch_write("a.idx", "", 0, bytes, sizeof bytes);
    assert_ok(idx_open("a.idx", &array, &err), &err);
    assert_holds(&array, "1x300", expected);
    assert_int_equal(truncate("a.idx", sizeof bytes - 1), 0);
    assert_refused(idx_open("a.idx", &array, &err), &err, SUNDER_ERR_INPUT, "'a.idx': the file ends 1 bytes early");
#if SUNDER_HAVE_ZLIB
    gzFile file = gzopen("a.gz", "wb");
    assert_int_equal(gzwrite(file, bytes, sizeof bytes), sizeof bytes);
    assert_int_equal(gzclose(file), Z_OK);
    assert_ok(idx_open("a.gz", &array, &err), &err);
    assert_holds(&array, "1x300", expected);
    assert_int_equal(truncate("a.gz", 25), 0);
    assert_refused(idx_open("a.gz", &array, &err), &err, SUNDER_ERR_INPUT, "cut short");
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_dtype_is_converted_in_either_byte_order),
        cmocka_unit_test(fortran_order_is_read_logically),
        cmocka_unit_test(bad_npy_files_are_refused),
        cmocka_unit_test(npy_is_written),
        cmocka_unit_test(npz_is_written_and_read),
        cmocka_unit_test(idx_is_read_plain_or_gzipped),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
