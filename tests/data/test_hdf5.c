#include "data/volumes.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "format/hdf5.h"

#define SAMPLES_IN(file, key) READER("hdf5_dataset", "train", "data_filename: '" file "' hdf5_key_data: '" key "'")

static const struct box slab = {5, {{1, 3}, {0, 1}, {2, 5}, {1, 3}, {3, 6}}};

static hid_t chunks_of(const hsize_t *dims) {
    const hid_t layout = H5Pcreate(H5P_DATASET_CREATE);
    assert_true(H5Pset_chunk(layout, 5, dims) >= 0);
    return layout;
}

static int write_files(void **state) {
    if (scratch_enter(state))
        return 1;
    put_volumes();
    put("all.h5", "group/classes", SHAPE(SAMPLES, 1), ramp());
    put("all.h5", "numbers", SHAPE(SAMPLES), ramp() + 100);
    put("odd.h5", "x", ALL_SAMPLES, ramp());
    put("odd.h5", "y", SHAPE(SAMPLES - 1), ramp());
    put("odd.h5", "empty", SHAPE(0, 3), NULL);
    put("odd.h5", "scalar", (struct shape){0}, ramp() + 7);
    put_as("odd.h5", "text", SHAPE(3), NULL, H5T_C_S1, H5P_DEFAULT);
    put("cut.h5", "x", ALL_SAMPLES, ramp());
    scratch_write("text", "1,2,3\n", 6, "", 0);
    return truncate("cut.h5", 5000) != 0 || mkfifo("fifo", 0600) != 0;
}

/* Each sample of an epoch holds its own stretch of the ramp. */
static void assert_ramp(enum data_field field, const char *shape) {
    const int64_t entries = shape_entries(data_shape(data, field));
    for (int64_t i = 0; i < SAMPLES; i++)
        check_sample(i, field, shape, ramp() + i * entries, (int)entries);
}

static sunder_status try_fetch(struct mini_batch batch, struct loader_feed feed) {
    struct loader *loader = NULL;
    const void *out = NULL;
    assert_ok(loader_create(data_set(data, DATA_TRAIN), &loader, &err), &err);
    const sunder_status st = loader_fetch(loader, batch, &feed, 1, &out, &err);
    loader_free(loader);
    return st;
}

TEST(one_file_has_a_dataset_for_each_field) {
    const struct dataset *set = open_training(DATASET("train", KEYS), RESPONSES LABEL_VOLUME);
    assert_ramp(DATA_SAMPLES, "2x5x4x7");
    assert_ramp(DATA_RESPONSES, "1x5x4x7");
    assert_ramp(DATA_LABEL_VOLUME, "1x5x4x7");
    assert_box_agrees(set, DATA_SAMPLES, slab);
    assert_box_agrees(set, DATA_RESPONSES, slab);

    open_training(DATASET("train", "hdf5_key_data: '/x' hdf5_key_labels: 'group/classes' hdf5_key_responses: 'numbers' "
                                   "validation_fraction: 0.2"),
                  LABELS RESPONSES);
    assert_sample(3, DATA_LABELS, "10", (const double[10]){[3] = 1});
    assert_sample(3, DATA_RESPONSES, "1", (const double[]){103});
    assert_int_equal(dataset_size(data_set(data, DATA_VALIDATE)), 2);
}

TEST(each_sample_has_its_file) {
    const struct dataset *set =
        open_training(FILES(KEYS "num_responses: 140 hdf5_hyperslab_labels: true"), LABELS RESPONSES LABEL_VOLUME);
    assert_ramp(DATA_SAMPLES, "2x5x4x7");
    assert_ramp(DATA_LABEL_VOLUME, "1x5x4x7");
    assert_ramp(DATA_LABELS, "140");
    assert_ramp(DATA_RESPONSES, "140");
    assert_box_agrees(set, DATA_LABEL_VOLUME, slab);
    assert_int_equal(notices.lines.count, 0);

    set = open_training(
        READER("cosmoflow_hdf5", "train", "data_file_pattern: 'sample[2-5].h5' absolute_sample_count: 1 " KEYS), "");
    assert_int_equal(dataset_size(set), 4);
    assert_non_null(strstr(notices.lines.at[0], "uses all its files"));
    open_training(READER("hdf5", "train", "data_file_pattern: 'odd.h5' hdf5_key_data: 'scalar'"), "");
    assert_sample(0, DATA_SAMPLES, "1", (const double[]){7});
}

TEST(any_run_of_flattened_entries_is_read) {
    enum { ENTRIES = 2 * 3 * 1 * 4 };
    put("runs.h5", "x", SHAPE(2, 3, 1, 4), ramp());
    struct hdf5_array array;
    assert_ok(hdf5_open("runs.h5", "x", 0, &array, &err), &err);
    for (int lo = 0; lo < ENTRIES; lo++)
        for (int hi = lo; hi <= ENTRIES; hi++) {
            double got[ENTRIES + 1] = {0};
            assert_ok(hdf5_read_run(&array, (struct range){lo, hi}, DTYPE_F64, got, &err), &err);
            for (int i = 0; i <= ENTRIES; i++)
                assert_near(got[i], i < hi - lo ? lo + i : 0, 0);
        }
    hdf5_close(&array);
}

/* With 5 bits of exponent. */
static hid_t small_float(hid_t like, size_t bytes, size_t fraction) {
    const hid_t type = H5Tcopy(like);
    assert_true(H5Tset_fields(type, fraction + 5, fraction, 5, 0, fraction) >= 0 && H5Tset_size(type, bytes) >= 0 &&
                H5Tset_ebias(type, 15) >= 0);
    return type;
}

TEST(every_type_and_layout_gives_the_same_numbers) {
    const hid_t half = small_float(H5T_IEEE_F32BE, 2, 10), odd = small_float(H5T_IEEE_F32LE, 3, 18);
    const hid_t packed = chunks_of((const hsize_t[]){3, 1, 2, 3, 4}),
                plain = chunks_of((const hsize_t[]){1, 1, 2, 4, 7});
    assert_true(H5Pset_shuffle(packed) >= 0 && H5Pset_deflate(packed, 4) >= 0);
    const hid_t types[] = {H5T_STD_I16LE,  H5T_STD_U16BE,  H5T_STD_I32BE, H5T_STD_U64LE,
                           H5T_IEEE_F32BE, H5T_IEEE_F64LE, half,          odd};
    const hid_t layouts[] = {H5P_DEFAULT, plain, packed};
    for (int i = 0; i < COUNT(types) * COUNT(layouts); i++) {
        unlink("kind.h5");
        put_as("kind.h5", "x", ALL_TARGETS, ramp(), types[i / COUNT(layouts)], layouts[i % COUNT(layouts)]);
        assert_box_agrees(open_training(SAMPLES_IN("kind.h5", "x"), ""), DATA_SAMPLES, slab);
        assert_ramp(DATA_SAMPLES, "1x5x4x7");
    }
    assert_true(H5Pclose(packed) >= 0 && H5Pclose(plain) >= 0 && H5Tclose(half) >= 0 && H5Tclose(odd) >= 0);
}

TEST(signs_are_kept) {
    put_as("signs.h5", "signed", SHAPE(1, 2), (const double[]){-128, 127}, H5T_STD_I8LE, H5P_DEFAULT);
    put_as("signs.h5", "unsigned", SHAPE(1, 2), (const double[]){0, 0x1p31}, H5T_STD_U32BE, H5P_DEFAULT);
    open_training(SAMPLES_IN("signs.h5", "signed"), "");
    assert_sample(0, DATA_SAMPLES, "2", (const double[]){-128, 127});
    open_training(SAMPLES_IN("signs.h5", "unsigned"), "");
    assert_sample(0, DATA_SAMPLES, "2", (const double[]){0, 0x1p31});
}

TEST(only_the_chunks_of_a_box_are_read) {
    const hid_t planes = chunks_of((const hsize_t[]){1, CHANNELS, 1, HEIGHT, WIDTH});
    assert_true(H5Pset_fletcher32(planes) >= 0);
    put_as("damaged.h5", "x", ALL_SAMPLES, ramp(), H5T_NATIVE_FLOAT, planes);
    const hid_t file = H5Fopen("damaged.h5", H5F_ACC_RDONLY, H5P_DEFAULT), x = H5Dopen2(file, "x", H5P_DEFAULT);
    haddr_t address = 0;
    assert_true(H5Dget_chunk_info_by_coord(x, (const hsize_t[]){0, 0, 2, 0, 0}, NULL, &address, NULL) >= 0);
    assert_true(H5Dclose(x) >= 0 && H5Fclose(file) >= 0 && H5Pclose(planes) >= 0);
    const int fd = open("damaged.h5", O_WRONLY);
    assert_true(pwrite(fd, "damage", 6, (off_t)address) == 6 && close(fd) == 0);

    open_training(SAMPLES_IN("damaged.h5", "x"), "");
    struct loader_feed feed = whole_feed(DATA_SAMPLES, DTYPE_F32, 1);
    assert_refused(try_fetch((struct mini_batch){1}, feed), &err, SUNDER_ERR_INPUT,
                   "'damaged.h5', dataset 'x': the file is damaged");
    feed.box.range[2] = (struct range){0, 2};
    assert_ok(try_fetch((struct mini_batch){1}, feed), &err);
    feed.box.range[2] = (struct range){3, 5};
    assert_ok(try_fetch((struct mini_batch){1}, feed), &err);
}

TEST(a_dataset_may_be_larger_than_memory) {
    const hid_t layout = chunks_of((const hsize_t[]){2, 1, 8, 8, 8});
    assert_true(H5Pset_fill_value(layout, H5T_NATIVE_DOUBLE, &(double){3}) >= 0);
    put_as("huge.h5", "x", SHAPE(1000, 1, 4096, 4096, 4096), NULL, H5T_NATIVE_FLOAT, layout);
    assert_true(H5Pclose(layout) >= 0);
    const struct dataset *set =
        open_training(READER("hdf5_dataset", "train", "data_filename: 'huge.h5' hdf5_key_data: 'x' shuffle: true"), "");
    assert_non_null(strstr(notices.lines.at[0], "each chunk spans 2 samples"));
    const struct box corner = {5, {{0, 1}, {0, 1}, {4095, 4096}, {4095, 4096}, {4094, 4096}}};
    double *got = fetch(set, (struct mini_batch){1}, (struct loader_feed){DATA_SAMPLES, DTYPE_F32, corner});
    assert_true(got[0] == 3 && got[1] == 3);
    mem_free(got);
}

TEST(a_file_needs_no_lock_and_no_right_to_write) {
    put("locked.h5", "x", ALL_SAMPLES, ramp());
    const int fd = open("locked.h5", O_RDONLY);
    assert_true(fchmod(fd, 0444) == 0 && flock(fd, LOCK_EX) == 0);
    open_training(SAMPLES_IN("locked.h5", "x"), "");
    assert_ramp(DATA_SAMPLES, "2x5x4x7");
    assert_int_equal(close(fd), 0);
}

TEST(a_later_file_is_checked_when_it_is_read) {
    put("later0.h5", "x", SHAPE(1, 2, 2, 2), ramp());
    put("later1.h5", "x", SHAPE(2, 2, 2), ramp());
    put("later2.h5", "z", SHAPE(1, 2, 2, 2), ramp());
    open_training(READER("hdf5", "train", "data_file_pattern: 'later?.h5' " KEYS), "");
    const struct loader_feed feed = whole_feed(DATA_SAMPLES, DTYPE_F32, 1);
    assert_ok(try_fetch((struct mini_batch){1, 0, 0}, feed), &err);
    assert_refused(try_fetch((struct mini_batch){1, 0, 1}, feed), &err, SUNDER_ERR_SHAPE,
                   "'later1.h5', dataset 'x': the shape is 2x2x2, but in 'later0.h5' it is 1x2x2x2");
    assert_refused(try_fetch((struct mini_batch){1, 0, 2}, feed), &err, SUNDER_ERR_INPUT,
                   "'later2.h5', dataset 'x': no such dataset; the file holds 'z'");
}

TEST(a_file_that_shrinks_while_it_is_open_gives_no_zeros) {
    put("shrinks.h5", "x", ALL_SAMPLES, ramp());
    open_training(SAMPLES_IN("shrinks.h5", "x"), "");
    assert_int_equal(truncate("shrinks.h5", 4096), 0);
    assert_refused(try_fetch((struct mini_batch){1, 0, SAMPLES - 1}, whole_feed(DATA_SAMPLES, DTYPE_F32, 1)), &err,
                   SUNDER_ERR_IO, "cannot read 'shrinks.h5': the file has been cut short");
}

static herr_t count_report(hid_t stack, void *reports) {
    (void)stack;
    return ++*(int *)reports;
}

TEST(bad_files_are_refused_and_hdf5_keeps_quiet) {
    static const struct refusal cases[] = {
        {SAMPLES_IN("absent", "x"), "", SUNDER_ERR_INPUT, "cannot read 'absent': No such file"},
        {SAMPLES_IN("fifo", "x"), "", SUNDER_ERR_INPUT, "'fifo' is not a file"},
        {SAMPLES_IN("text", "x"), "", SUNDER_ERR_INPUT, "'text': this is not an HDF5 file"},
        {SAMPLES_IN("cut.h5", "x"), "", SUNDER_ERR_INPUT, "'cut.h5': the file is cut short"},
        {SAMPLES_IN("all.h5", "a/b"), "", SUNDER_ERR_INPUT, "the file holds 'group' 'group/classes' 'numbers' 'x' 'y'"},
        {SAMPLES_IN("all.h5", "group"), "", SUNDER_ERR_INPUT, "not a dataset"},
        {SAMPLES_IN("odd.h5", "text"), "", SUNDER_ERR_UNSUPPORTED, "a dataset of strings"},
        {SAMPLES_IN("odd.h5", "empty"), "", SUNDER_ERR_INPUT, "there are no samples"},
        {SAMPLES_IN("odd.h5", "scalar"), "", SUNDER_ERR_INPUT, "shape is scalar"},
        {SAMPLES_IN("all.h5", "x"), RESPONSES, SUNDER_ERR_INPUT, "needs 'hdf5_key_responses'"},
        {SAMPLES_IN("", "x"), "", SUNDER_ERR_INPUT, "needs 'data_filename'"},
        {READER("hdf5_dataset", "train", KEYS "data_filename: 'odd.h5'"), RESPONSES, SUNDER_ERR_INPUT,
         "'odd.h5', dataset 'y': there are 10 samples but 9 responses"},
        {DATASET("train", KEYS), LABELS, SUNDER_ERR_INPUT, "read volumes as 'label_reconstruction'"},
        {DATASET("train", "hdf5_key_data: 'x' hdf5_key_labels: 'numbers' num_labels: 5"), LABELS, SUNDER_ERR_INPUT,
         "sample 0 has the label 100"},
        {READER("hdf5", "train", KEYS "data_filename: 'all.h5'"), "", SUNDER_ERR_INPUT,
         "use the reader 'hdf5_dataset'"},
        {READER("hdf5", "train", KEYS "data_file_pattern: 'no/*.h5'"), "", SUNDER_ERR_INPUT,
         "no file matches 'no/*.h5'"},
        {READER("hdf5", "train", "data_file_pattern: 'odd.h5' hdf5_key_data: 'empty'"), "", SUNDER_ERR_INPUT,
         "0x3 is empty"},
        {FILES(KEYS "num_responses: 4"), RESPONSES, SUNDER_ERR_INPUT, "'num_responses' is 4, but"},
        {FILES(KEYS "disable_responses: true"), RESPONSES, SUNDER_ERR_INPUT, "disables"},
    };
    static int reports;
    assert_true(H5Eset_auto2(H5E_DEFAULT, count_report, &reports) >= 0);
    assert_all_refused(cases, COUNT(cases));
    assert_int_equal(reports, 0);
    assert_int_equal(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE | H5F_OBJ_DATASET | H5F_OBJ_GROUP), 0);
    assert_true(H5Fopen("absent", H5F_ACC_RDONLY, H5P_DEFAULT) < 0);
    assert_int_equal(reports, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_file_has_a_dataset_for_each_field),
        cmocka_unit_test(each_sample_has_its_file),
        cmocka_unit_test(any_run_of_flattened_entries_is_read),
        cmocka_unit_test(every_type_and_layout_gives_the_same_numbers),
        cmocka_unit_test(signs_are_kept),
        cmocka_unit_test(only_the_chunks_of_a_box_are_read),
        cmocka_unit_test(a_dataset_may_be_larger_than_memory),
        cmocka_unit_test(a_file_needs_no_lock_and_no_right_to_write),
        cmocka_unit_test(a_later_file_is_checked_when_it_is_read),
        cmocka_unit_test(a_file_that_shrinks_while_it_is_open_gives_no_zeros),
        cmocka_unit_test(bad_files_are_refused_and_hdf5_keeps_quiet),
    };
    return cmocka_run_group_tests(tests, write_files, remove_files);
}
