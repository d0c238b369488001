/* Safetensors files, against bytes that are made by hand. */
#include "format/scratch.h"

#include "format/file.h"
#include "format/safetensors.h"

#define TENSOR(name, dtype, shape, offsets)                                                                            \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"

static sunder_error err;

static void make(const char *header, const void *data, size_t size) {
    char head[512];
    const uint64_t length = (uint64_t)snprintf(head + sizeof length, sizeof head - sizeof length, "%s", header);
    memcpy(head, &length, sizeof length);
    scratch_write("file", head, sizeof length + length, data, size);
}

static sunder_status read_whole(const struct safetensors *file, const char *name, enum dtype dtype, void *out) {
    const struct safetensors_tensor *tensor = safetensors_find(file, name);
    const struct box whole = box_whole(&tensor->shape);
    return safetensors_read(file, tensor, &whole, &whole, dtype, out, &err);
}

TEST(every_type_converts) {
    static const struct {
        const char *type, *bytes;
        int size;
        double value;
    } cases[] = {
        {"BOOL", "\1", 1, 1},
        {"U8", "\xFE", 1, 254},
        {"I8", "\xFE", 1, -2},
        {"U16", "\xFE\xFF", 2, 65534},
        {"I16", "\xFE\xFF", 2, -2},
        {"U32", "\0\0\0\x80", 4, 0x1p31},
        {"I32", "\0\0\0\x80", 4, -0x1p31},
        {"U64", "\0\0\0\0\0\0\0\x80", 8, 0x1p63},
        {"I64", "\0\0\0\0\0\0\0\x80", 8, -0x1p63},
        {"F16", "\0\xBE", 2, -1.5},
        {"BF16", "\xC0\xBF", 2, -1.5},
        {"F32", "\0\0\xC0\xBF", 4, -1.5},
        {"F64", "\0\0\0\0\0\0\xF8\xBF", 8, -1.5},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        char header[128];
        snprintf(header, sizeof header, "{" TENSOR("t", "%s", "", "0,%d") "}", cases[i].type, cases[i].size);
        make(header, cases[i].bytes, (size_t)cases[i].size);
        struct safetensors file;
        float narrow = 0;
        double wide = 0;
        assert_ok(safetensors_open(&file, "file", &err), &err);
        assert_ok(read_whole(&file, "t", DTYPE_F32, &narrow), &err);
        assert_ok(read_whole(&file, "t", DTYPE_F64, &wide), &err);
        assert_near(narrow, cases[i].value, 0);
        assert_near(wide, cases[i].value, 0);
        safetensors_close(&file);
    }
}

TEST(a_header_may_have_metadata_any_order_and_tensors_of_no_use) {
    make("{" TENSOR("b", "U8", "2", "1,3") ",\"__metadata__\":{\"format\":\"pt\"}," //
         TENSOR("none", "F32", "0,3", "1,1") "," TENSOR("tiny", "F8_E4M3", "1", "0,1") "}  ",
         "\1\2\3", 3);
    struct safetensors file;
    float values[2] = {0};
    assert_ok(safetensors_open(&file, "file", &err), &err);
    assert_int_equal(file.count, 3);
    assert_string_equal(safetensors_metadata(&file, "format"), "pt");
    assert_null(safetensors_metadata(&file, "b"));
    assert_null(safetensors_find(&file, "__metadata__"));
    assert_ok(read_whole(&file, "b", DTYPE_F32, values), &err);
    assert_ok(read_whole(&file, "none", DTYPE_F32, values), &err);
    assert_true(values[0] == 2 && values[1] == 3);
    assert_refused(read_whole(&file, "tiny", DTYPE_F32, values), &err, SUNDER_ERR_INPUT, "'tiny' is of type F8_E4M3");
    assert_refused(read_whole(&file, "b", DTYPE_I32, values), &err, SUNDER_ERR_INPUT, "cannot be read as int32");
    assert_int_equal(truncate("file", file.size - 1), 0);
    assert_refused(read_whole(&file, "b", DTYPE_F32, values), &err, SUNDER_ERR_IO, "'file'");
    safetensors_close(&file);
}

static void assert_unopenable(const char *path, const char *message) {
    struct safetensors file;
    assert_refused(safetensors_open(&file, path, &err), &err, SUNDER_ERR_INPUT, message);
    assert_non_null(strstr(err.message, path));
    safetensors_close(&file);
}

TEST(faults_are_named) {
    static const char *const cases[][2] = {
        {"[]", "not a safetensors file"},
        {"{\"a\":", "not valid JSON"},
        {"{\"a\":1}", "tensor 'a': it has no string 'dtype'"},
        {"{\"a\":{\"dtype\":\"U8\"}}", "no list 'shape'"},
        {"{\"__metadata__\":[]}", "is not an object"},
        {"{\"__metadata__\":{\"n\":1}}", "'n' is not a string"},
        {"{" TENSOR("a", "F33", "1", "0,4") "}", "'F33' is unknown"},
        {"{" TENSOR("a", "U8", "-4", "0,4") "}", "other than a count"},
        {"{" TENSOR("a", "U8", "4.0", "0,4") "}", "other than a count"},
        {"{" TENSOR("a", "U8", "1,1,1,1,1,1,1,1,1,1,4", "0,4") "}", "11 dimensions"},
        {"{" TENSOR("a", "U8", "4294967296,4294967296", "0,0") "}", "too large"},
        {"{" TENSOR("a", "U8", "4", "4,0") "}", "not a start and an end"},
        {"{" TENSOR("a", "U8", "4", "-4,0") "}", "not a start and an end"},
        {"{" TENSOR("a", "U8", "4", "0,4,8") "}", "not a start and an end"},
        {"{" TENSOR("a", "U8", "4", "9223372036854775803,9223372036854775807") "}", "not a start and an end"},
        {"{" TENSOR("a", "F32", "2", "0,4") "}", "span 4 bytes"},
        {"{" TENSOR("a", "F32", "3", "0,12") "}", "ends 8 bytes early"},
        {"{" TENSOR("a", "U8", "1", "0,1") "}", "3 bytes follow"},
        {"{" TENSOR("a", "U8", "3", "1,4") "}", "'a' has a gap"},
        {"{" TENSOR("a", "U8", "3", "0,3") "," TENSOR("b", "U8", "2", "2,4") "}", "'b' overlaps"},
        {"{" TENSOR("a", "U8", "2", "0,2") "," TENSOR("a", "U8", "2", "2,4") "}", "duplicate"},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        make(cases[i][0], "1234", 4);
        assert_unopenable("file", cases[i][1]);
    }
    static const char *const starts[][2] = {
        {"PK\3\4\0\0\0\0\0\0", "torch.save"},
        {"\x80\0\0\0\0\0\0\0{}", "ends inside its header"},
        {"\0\0\0\0\0\0\0\x80{}", "the limit is 100000000"},
    };
    for (int i = 0; i < COUNT(starts); i++) {
        scratch_write("file", starts[i][0], 10, "", 0);
        assert_unopenable("file", starts[i][1]);
    }
    scratch_write("file", "", 0, "", 0);
    assert_unopenable("file", "0 bytes are too few");
    assert_unopenable("absent", "No such file");
    assert_unopenable(".", "not a file");
}

TEST(the_header_is_laid_out_as_the_format_says) {
    static const char header[] = "\x90\0\0\0\0\0\0\0{\"__metadata__\":{\"k\":\"v\"}," //
        TENSOR("a\\\"b", "F64", "2,3", "0,48") "," TENSOR("n", "I32", "", "48,52") "}     ";
    const struct named_array tensors[] = {{"a\"b", SHAPE(2, 3), DTYPE_F64}, {"n", {0}, DTYPE_I32}, {"n"}};
    struct safetensors file;
    assert_ok(safetensors_lay_out(&file, tensors, 2, &(struct safetensors_pair){"k", "v"}, 1, &err), &err);
    assert_int_equal(file.header_size, sizeof header - 1);
    assert_int_equal(file.size, file.header_size + 52);
    assert_memory_equal(file.header, header, sizeof header - 1);
    assert_refused(safetensors_create(&file, "absent/file", &err), &err, SUNDER_ERR_IO, "'absent/file'");
    safetensors_close(&file);
    assert_refused(safetensors_lay_out(&file, tensors, 3, NULL, 0, &err), &err, SUNDER_ERR_INPUT, "'n' is taken");
    safetensors_close(&file);
}

enum { DEPTH = 3, ROWS = 4, COLUMNS = 2500, ENTRIES = DEPTH * ROWS * COLUMNS };

static float entry_at(const int64_t *index) {
    return (float)((index[0] * ROWS + index[1]) * COLUMNS + index[2]);
}

/* Two writers, each with its half of one dim. Every entry is its own number. */
static void write_in_halves(int dim) {
    static float values[ENTRIES];
    const struct named_array tensors[] = {{"first", SHAPE(1), DTYPE_F16}, {"t", SHAPE(DEPTH, ROWS, COLUMNS)}};
    for (int writer = 0; writer < 2; writer++) {
        struct box box = box_whole(&tensors[1].shape);
        box.range[dim] = range_block(box.range[dim].hi, 2, writer);
        int64_t index[SHAPE_MAX_RANK], count = 0;
        FOR_EACH_INDEX (index, &box)
            values[count++] = entry_at(index);
        struct safetensors file;
        assert_ok(safetensors_lay_out(&file, tensors, 2, NULL, 0, &err), &err);
        assert_ok((writer ? safetensors_join : safetensors_create)(&file, "file", &err), &err);
        assert_ok(safetensors_write(&file, &file.tensors[1], &box, values, &err), &err);
        assert_ok(safetensors_sync(&file, &err), &err);
        safetensors_close(&file);
    }
}

TEST(writers_fill_one_file_with_their_boxes) {
    static float expected[ENTRIES];
    for (int i = 0; i < ENTRIES; i++)
        expected[i] = (float)i;
    for (int dim = 0; dim < 3; dim++) {
        write_in_halves(dim);
        char *bytes;
        size_t size;
        assert_ok(file_read("file", 1 << 20, &bytes, &size, &err), &err);
        assert_memory_equal(bytes + size - sizeof expected, expected, sizeof expected);
        mem_free(bytes);
    }
}

TEST(a_box_is_read_into_its_place_in_a_frame) {
    static const struct box whole = {3, {{0, DEPTH}, {0, ROWS}, {0, COLUMNS}}},
                            wider = {3, {{0, DEPTH}, {-1, ROWS}, {0, COLUMNS}}}, inner = {3, {{1, 3}, {1, 2}, {5, 9}}},
                            empty = {3, {{1, 1}, {0, ROWS}, {0, COLUMNS}}};
    const struct box *const cases[][2] = {
        {&whole, &whole}, {&whole, &wider}, {&inner, &inner}, {&inner, &wider}, {&empty, &whole}};
    static double out[2 * ENTRIES];
    write_in_halves(0);
    struct safetensors file;
    assert_ok(safetensors_open(&file, "file", &err), &err);
    const struct safetensors_tensor *tensor = safetensors_find(&file, "t");
    for (int i = 0; i < 2 * COUNT(cases); i++) {
        const struct box *box = cases[i / 2][0], *frame = cases[i / 2][1];
        const enum dtype dtype = i % 2 ? DTYPE_F64 : DTYPE_F32;
        memset(out, 0, sizeof out);
        assert_ok(safetensors_read(&file, tensor, box, frame, dtype, out, &err), &err);
        int64_t index[SHAPE_MAX_RANK], count = 0;
        FOR_EACH_INDEX (index, frame) {
            bool inside = true;
            for (int d = 0; d < 3; d++)
                inside &= box->range[d].lo <= index[d] && index[d] < box->range[d].hi;
            assert_near(dtype_load(dtype, out, count), inside ? entry_at(index) : 0, 0);
            count++;
        }
    }
    assert_refused(safetensors_read(&file, tensor, &wider, &wider, DTYPE_F32, out, &err), &err, SUNDER_ERR_INPUT,
                   "lacks the part");
    safetensors_close(&file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_converts),
        cmocka_unit_test(a_header_may_have_metadata_any_order_and_tensors_of_no_use),
        cmocka_unit_test(faults_are_named),
        cmocka_unit_test(the_header_is_laid_out_as_the_format_says),
        cmocka_unit_test(writers_fill_one_file_with_their_boxes),
        cmocka_unit_test(a_box_is_read_into_its_place_in_a_frame),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
