#include "format/scratch.h"

#include <float.h>

#include "format/fields.h"
#include "format/number.h"

#define BYTES(literal) literal, sizeof(literal) - 1
#define URL "type.googleapis.com/lbann_data."

static sunder_error err;

static struct experiment *parse(const char *name, const char *bytes, size_t size) {
    struct experiment *e = NULL;
    assert_ok(experiment_create(&e, &err), &err);
    assert_ok(experiment_merge_bytes(e, name, bytes, size, &err), &err);
    return e;
}

static struct experiment *parse_text(const char *text) {
    return parse("a", text, strlen(text));
}

/* Frees the experiment. */
static void assert_means(struct experiment *e, const char *plain) {
    struct experiment *expected = parse_text(plain);
    char *got = experiment_text(e), *wanted = experiment_text(expected);
    struct experiment *again = parse_text(got);
    char *reprinted = experiment_text(again);
    assert_string_equal(got, wanted);
    assert_string_equal(reprinted, got);
    mem_free(got);
    mem_free(wanted);
    mem_free(reprinted);
    experiment_free(again);
    experiment_free(expected);
    experiment_free(e);
}

static void assert_bad(const char *name, const char *bytes, size_t size, const char *message) {
    struct experiment *e = parse_text("");
    assert_refused(experiment_merge_bytes(e, name, bytes, size, &err), &err, SUNDER_ERR_INPUT, message);
    assert_means(e, "");
}

TEST(text_fills_the_structs_and_prints_back) {
    const char *text = "model {\n"
                       "  name: \"a\\\"b\\\\\\012\xC3\xA9\"\n"
                       "  num_epochs: -9223372036854775808\n"
                       "  disable_cuda: true\n"
                       "  layer {\n"
                       "    parents: [\"x\", \"y\", \"z\"]\n"
                       "    datatype: DOUBLE\n"
                       "    operator_layer {\n"
                       "      ops {\n"
                       "        parameters {\n"
                       "          [" URL "ClampOperator] {\n"
                       "            min: -0\n"
                       "            max: 0.1\n"
                       "          }\n"
                       "        }\n"
                       "      }\n"
                       "    }\n"
                       "  }\n"
                       "  layer {\n"
                       "    relu {}\n"
                       "  }\n"
                       "}\n";
    struct experiment *e = parse_text(text);
    const LbannData__Model *model = experiment_root(e)->model;
    assert_string_equal(model->name, "a\"b\\\n\xC3\xA9");
    assert_true(model->num_epochs == INT64_MIN && model->disable_cuda && model->n_layer == 2);
    assert_string_equal(model->layer[0]->parents[2], "z");
    assert_int_equal(model->layer[0]->datatype, LBANN_DATA__DATA_TYPE__DOUBLE);
    assert_string_equal(schema_choice(model->layer[1]).name, "relu");
    assert_ptr_equal(schema_choice(model->layer[1]).message, model->layer[1]->relu);
    assert_null(schema_choice(model).name);

    const struct choice op = schema_payload(model->layer[0]->operator_layer->ops[0]->parameters);
    assert_string_equal(op.name, "ClampOperator");
    assert_true(((const LbannData__ClampOperator *)op.message)->max == 0.1);
    assert_string_equal(experiment_place(e, op.message, "max").s, "a:13:13");
    assert_string_equal(experiment_place(e, model->layer[1], "name").s, "a:19:3");
    assert_string_equal(experiment_place(e, &err, NULL).s, "experiment");

    char *printed = experiment_text(e);
    assert_string_equal(printed, text);
    mem_free(printed);
    experiment_free(e);
}

#define LAYER(fields) "model { layer { " fields " } }"
#define VALUES(fields) "model { weights { initializer { value_initializer { " fields " } } } }"
#define ALGORITHM(fields) "training_algorithm { parameters { " fields " } }"
#define MAP(entries) ALGORITHM("[" URL "RandomPairwiseExchange] { metric_name_strategy_map " entries " }")

TEST(every_spelling_means_the_same) {
    static const char *const pairs[][2] = {
        {"\xEF\xBB\xBF# \xE9\r\nmodel: <\r\n\tname: 'm'; # x\rnum_epochs: 2, >;",
         "model { name: \"m\" num_epochs: 2 }"},
        {"model { layer: [{ name: 'a' }, < name: 'b' >] layer [] }",
         "model { layer { name: 'a' } layer { name: 'b' } }"},
        {LAYER("reshape { dims: [0x1F, 017, - 3] dims: 0 dims: [] }"), LAYER("reshape { dims: [31, 15, -3, 0] }")},
        {VALUES("values: [1f, .5, 2., 1E+2F, 1e99]"), VALUES("values: [1, 0.5, 2, 100, inf]")},
        {VALUES("values_d: [-Infinity, INF, NaN, 5e-324]"), VALUES("values_d: [-inf, inf, nan, 4.94e-324]")},
        {LAYER("name: 'a' \"b\"\n'#\"'"), LAYER("name: \"ab#\\\"\"")},
        {LAYER("name: '\\x41\\101\\1012\\?\\t\\''"), LAYER("name: \"AAA2?\t'\"")},
        {LAYER("name: '\\u00e9\\u20AC\\U0001F600\\uD83D\\uDE00'"),
         LAYER("name: '\xC3\xA9\xE2\x82\xAC\xF0\x9F\x98\x80\xF0\x9F\x98\x80'")},
        {LAYER("datatype: 2 freeze: t matmul { transpose_a: True transpose_b: 0x1 }"),
         LAYER("datatype: DOUBLE freeze: true matmul { transpose_a: true transpose_b: true }")},
        {LAYER("freeze: f matmul { transpose_a: False transpose_b: 0 }"), LAYER("matmul {}")},
        {ALGORITHM("value: '\\n\\002\\020\\007' type_url: 'x.org/lbann_data.SGD'"),
         ALGORITHM("[" URL "SGD]: { stopping_criteria { max_epochs: 7 } }")},
        {MAP("[{ key: 'a' }, { key: 'b' }, { key: 'a' value: 1 }]"),
         MAP("[{ key: 'a' value: HIGHER_IS_BETTER }, { key: 'b' }]")},
    };
    for (int i = 0; i < COUNT(pairs); i++)
        assert_means(parse_text(pairs[i][0]), pairs[i][1]);
}

TEST(bad_text_is_refused_with_its_place) {
    static const char *const cases[][2] = {
        {"model {\r\n  name: '\xC3\xA9' num_epoch: 1 }",
         "a:2:13: Model has no field 'num_epoch'; did you mean 'num_epochs'?"},
        {"model {\n layer {\n", "a:2:2: the file ends before the '}'"},
        {"model { >", "a:1:9: expected the name of a field, not '>'"},
        {"model {} }", "a:1:10: expected the name of a field"},
        {"model { name 'a' }", "expected ':' and a value for 'name'"},
        {"model { name: a }", "expected a string in quotes"},
        {"model { name: 'a\n' }", "a:1:15: this string has no closing '"},
        {"model { name: '\\", "no closing"},
        {"model { name: \xE2\x80\x9Cm\xE2\x80\x9D }", "typographic"},
        {"model { name: 'C:\\data' }", "'\\d' is not a valid escape"},
        {"model { name: '\\400' }", "not a valid escape"},
        {"model { name: '\\uD83D' }", "not a valid escape"},
        {"model { name: 'a\\0' }", "NUL"},
        {"model { name: '\xE9' }", "a:1:15: 'name' is not UTF-8"},
        {"model { name: ['a'] }", "takes one value"},
        {"model { num_epochs: 0\nnum_epochs: 1 }", "a:2:1: 'num_epochs' was already given on line 1"},
        {"model {} model {}", "already given"},
        {"model { num_epochs: 1.0 }", "expected a whole number"},
        {"model { num_epochs: 10name: 'a' }", "'10name' is not a number"},
        {"model { num_epochs: 08 }", "'08' is not a number"},
        {"model { num_epochs: 9223372036854775808 }", "out of range"},
        {"data_reader { reader { num_labels: -2147483649 } }", "out of range for 'num_labels', which is an int32"},
        {LAYER("gru { hidden_size: 18446744073709551616 }"), "out of range"},
        {LAYER("permute { axes: -0 }"), "out of range"},
        {LAYER("elu { alpha: 0x10 }"), "expected a decimal number"},
        {LAYER("elu { alpha: infinite }"), "expected a decimal number"},
        {LAYER("freeze: 2"), "expected true or false"},
        {LAYER("datatype: float"), "did you mean 'FLOAT'?"},
        {LAYER("datatype: 9"), "'9' is not a value of DataType"},
        {LAYER("relu {} softmax {}"), "'softmax' cannot stand beside 'relu'"},
        {LAYER("reshape { dims: [1 2] }"), "expected ',' or ']'"},
        {LAYER("reshape { dims: [1,] }"), "expected a whole number"},
        {LAYER("convolution { has_bias: true }"), "expected '{ value: ... }' for 'has_bias'"},
        {ALGORITHM("[" URL "KFAK] {}"),
         "a:1:35: there is no message type 'lbann_data.KFAK'; did you mean 'lbann_data.KFAC'?"},
        {ALGORITHM("[" URL "SGD] {} [" URL "SGD] {}"), "only one message"},
        {ALGORITHM("value: 'x'"), "not of the form"},
    };
    for (int i = 0; i < COUNT(cases); i++)
        assert_bad("a", cases[i][0], strlen(cases[i][0]), cases[i][1]);
    assert_bad("a", BYTES("\xFF\xFEm\0o\0"), "is UTF-16");
    assert_bad("a", BYTES("\x12\x02\x20\x03"), "needs 'protobin' in its name");
}

TEST(limits_hold) {
    static char text[8192];
    char *end = stpcpy(text, "training_algorithm { parameters {");
    for (int i = 0; i < EXPERIMENT_MAX_DEPTH; i++)
        end = stpcpy(end, "[a/google.protobuf.Any] {");
    assert_bad("a", text, strlen(text), "nest more than 64 deep");

    /* The same in the binary form, built from the inside out. */
    char *start = end = text + sizeof text;
    for (int i = 0; i < EXPERIMENT_MAX_DEPTH + 2; i++) {
        const char *head = i < EXPERIMENT_MAX_DEPTH ? "\x0A\x15x/google.protobuf.Any\x12" : i % 2 ? "\xE2\x04" : "\x12";
        const ptrdiff_t length = end - start;
        *--start = (char)(length >> 7);
        *--start = (char)(length | 0x80);
        for (size_t k = strlen(head); k--;)
            *--start = head[k];
    }
    assert_bad("protobin", start, (size_t)(end - start), "nest more than 64 deep");

    struct experiment *e = parse_text("");
    scratch_write("large", "", 0, "", 0);
    assert_int_equal(truncate("large", EXPERIMENT_MAX_BYTES + 1), 0);
    assert_refused(experiment_merge_file(e, "large", &err), &err, SUNDER_ERR_INPUT, "larger than the limit");
    assert_refused(experiment_merge_file(e, "absent", &err), &err, SUNDER_ERR_INPUT, "cannot read 'absent': No such");
    assert_refused(experiment_merge_file(e, ".", &err), &err, SUNDER_ERR_INPUT, "directory");
    experiment_free(e);
}

TEST(the_binary_form_is_read) {
    /* protobuf-c's own encoder is the witness. */
    const char *text =
        "model { num_epochs: -2 layer { name: 'a' datatype: FP16 freeze: true reshape { dims: [1, 300] } }"
        "weights { initializer { value_initializer { values: [0.1, 2] values_d: 1e-300 } } } }"
        "data_reader { reader { label_col: -1 enable_labels: true } }";
    struct experiment *e = parse_text(text);
    uint8_t packed[256];
    assert_in_range(lbann_data__lbann_pb__get_packed_size(experiment_root(e)), 1, sizeof packed);
    scratch_write("a.protobin", "", 0, packed, lbann_data__lbann_pb__pack(experiment_root(e), packed));
    experiment_free(e);
    e = parse_text("");
    assert_ok(experiment_merge_file(e, "a.protobin", &err), &err);
    assert_string_equal(experiment_place(e, experiment_root(e)->model, "num_epochs").s, "a.protobin");
    assert_means(e, text);

    assert_means(parse("protobin", BYTES("\x12\x02\x20\x03\x12\x03\x1A\x01m")), "model { num_epochs: 3 name: 'm' }");
    assert_bad("protobin", BYTES("\x12\x02\x08\x03"), "Model has no field number 1");
    assert_bad("protobin", BYTES("\x12\x05\x20\x03"), "cut short");
    assert_bad("protobin", BYTES("\x10\x03"), "damaged");
    assert_bad("protobin", BYTES("\x12\x02\x68\x07"), "7 is not a value");
    assert_bad("protobin", BYTES("model {}"), "since its name contains 'protobin'");
}

TEST(files_merge) {
    struct experiment *e = parse_text("model { name: 'a' num_epochs: 1 layer { name: 'x' } }"
                                      "optimizer { sgd { momentum: 1 } }" ALGORITHM("[" URL "KFAC] { use_pi: true }"));
    assert_ok(
        experiment_merge_bytes(e, "b",
                               BYTES("model { name: '' num_epochs: 2 layer { name: 'y' } } trainer { name: 't' }"
                                     "optimizer { adam { eps: 1 } }" ALGORITHM("[" URL "KFAC] { print_time: 1 }")),
                               &err),
        &err);
    assert_ok(experiment_merge_bytes(e, "c", BYTES("optimizer { adam { beta1: 2 } }"), &err), &err);
    assert_string_equal(experiment_place(e, experiment_root(e)->model, "name").s, "a:1:9");
    assert_string_equal(experiment_place(e, experiment_root(e)->model, "num_epochs").s, "b:1:18");
    assert_means(e, "model { name: 'a' num_epochs: 2 layer { name: 'x' } layer { name: 'y' } } trainer { name: 't' }"
                    "optimizer { adam { eps: 1 beta1: 2 } }" ALGORITHM("[" URL "KFAC] { print_time: true }"));
}

TEST(no_field_is_ignored) {
    struct experiment *e = parse_text(LAYER("name: 'a' freeze: false\nhint_layer: 'b' grid_tag {} relu {}"));
    const LbannData__Layer *layer = experiment_root(e)->model->layer[0];
    struct notices notices = {0};
    assert_refused(fields_check(e, layer, "name hint hint_layers", "grid_tag", &notices, &err), &err,
                   SUNDER_ERR_UNSUPPORTED, "a:2:1: the field 'hint_layer' of Layer is not supported");
    assert_ok(fields_check(e, layer, "hint_layer name", "freeze grid_tag", &notices, &err), &err);
    assert_int_equal(notices.lines.count, 1);
    assert_string_equal(notices.lines.at[0], "the field 'grid_tag' of Layer has no effect");
    notices_free(&notices);
    experiment_free(e);
}

TEST(strings_hold_lists) {
    struct pool pool = {0};
    const char **words;
    int64_t *integers;
    double *reals;
    int count;
    assert_ok(fields_words(&pool, " a\tbc  ", &words, &count, &err), &err);
    assert_int_equal(count, 2);
    assert_string_equal(words[1], "bc");
    assert_ok(fields_integers(&pool, "010 -3", &integers, &count, &err), &err);
    assert_true(count == 2 && integers[0] == 10 && integers[1] == -3);
    assert_ok(fields_reals(&pool, "1e-3", &reals, &count, &err), &err);
    assert_true(count == 1 && reals[0] == 1e-3);
    assert_refused(fields_integers(&pool, "1,2", &integers, &count, &err), &err, SUNDER_ERR_INPUT, "by spaces");
    assert_refused(fields_reals(&pool, "1 nan", &reals, &count, &err), &err, SUNDER_ERR_INPUT, "'nan'");
    pool_free(&pool);
}

TEST(numbers_print_short_and_exact) {
    assert_string_equal(number_text(0.1F, DTYPE_F32).s, "0.1");
    assert_string_equal(number_text(0.1 + 0.2, DTYPE_F64).s, "0.30000000000000004");
    assert_string_equal(number_text(16777216, DTYPE_F32).s, "16777216");
    assert_string_equal(number_text(FLT_MAX, DTYPE_F32).s, "3.4028235e+38");
    assert_string_equal(number_text(-INFINITY, DTYPE_F64).s, "-inf");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_fills_the_structs_and_prints_back),
        cmocka_unit_test(every_spelling_means_the_same),
        cmocka_unit_test(bad_text_is_refused_with_its_place),
        cmocka_unit_test(limits_hold),
        cmocka_unit_test(the_binary_form_is_read),
        cmocka_unit_test(files_merge),
        cmocka_unit_test(no_field_is_ignored),
        cmocka_unit_test(strings_hold_lists),
        cmocka_unit_test(numbers_print_short_and_exact),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
