/* Crops and flips, on every reader that takes them. */
#include "data/volumes.h"

#include "format/array.h"

#define NPY(role, fields) READER("numpy", role, "data_filename: 'x.npy' " fields)
#define NPZ(fields) READER("numpy_npz", "train", "data_filename: 'all.npz' " fields)
#define CROP "volume_crop: [3, 4, 4] "
#define BOTH CROP "volume_flip: [0.5, 0.5, 0.25] "

static const int64_t shown[] = {3, 4, 4}, stored[] = {DEPTH, HEIGHT, WIDTH}, stride[] = {HEIGHT * WIDTH, WIDTH, 1};

static int write_files(void **state) {
    if (scratch_enter(state))
        return 1;
    const struct named_array arrays[] = {{"data", ALL_SAMPLES, DTYPE_F64, ramp()},
                                         {"responses", ALL_TARGETS, DTYPE_F64, ramp()},
                                         {"labels", ALL_TARGETS, DTYPE_F64, ramp()}};
    assert_ok(npy_write("x.npy", arrays, &err), &err);
#if SUNDER_HAVE_LIBZIP
    assert_ok(npz_write("all.npz", arrays, COUNT(arrays), &err), &err);
#endif
#if SUNDER_HAVE_HDF5
    put_volumes();
    put("all.h5", "vectors", SHAPE(SAMPLES, WIDTH), ramp());
    put("all.h5", "classes", SHAPE(SAMPLES), ramp());
    put("all.h5", "smaller", SHAPE(SAMPLES, 1, 2, 2, 2), ramp());
#endif
    return 0;
}

struct draw {
    int64_t origin[3], flipped[3];
};

/* Works out from its corner how a sample was cropped and flipped, and checks all its entries by that. */
static struct draw observe(enum data_role role, enum data_field field, int64_t epoch, int64_t position) {
    const struct dataset *set = data_set(data, role);
    const int64_t channels = field == DATA_SAMPLES ? CHANNELS : 1;
    const int64_t first = dataset_sample(set, epoch, position) * channels * VOLUME;
    assert_true(shape_equal(data_shape(data, field), &SHAPE(channels, shown[0], shown[1], shown[2])));
    double *got = fetch(set, (struct mini_batch){1, epoch, position}, whole_feed(field, DTYPE_F32, 1));
    struct draw draw;
    for (int64_t a = 2, step = 1; a >= 0; step *= shown[a--]) {
        draw.flipped[a] = got[step] < got[0];
        draw.origin[a] = (int64_t)got[0] / stride[a] % stored[a] - draw.flipped[a] * (shown[a] - 1);
        assert_in_range(draw.origin[a], 0, stored[a] - shown[a]);
    }
    const struct box box = box_whole(data_shape(data, field));
    int64_t at[SHAPE_MAX_RANK], i = 0;
    for (bool more = box_first(&box, at); more; more = box_next(&box, at)) {
        int64_t expected = first + at[0] * VOLUME;
        for (int a = 0; a < 3; a++)
            expected += (draw.origin[a] + (draw.flipped[a] ? shown[a] - 1 - at[1 + a] : at[1 + a])) * stride[a];
        assert_near(got[i], expected, 0);
        i++;
    }
    mem_free(got);
    return draw;
}

static bool same(struct draw a, struct draw b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

TEST(targets_follow_their_samples_in_any_box_and_reader) {
    static const struct {
        const char *reader, *layers;
    } cases[] = {
        {NPY("train", BOTH), ""},
#if SUNDER_HAVE_LIBZIP
        {NPZ(BOTH "keep_response_shape: true"), RESPONSES LABEL_VOLUME},
#endif
#if SUNDER_HAVE_HDF5
        {DATASET("train", KEYS BOTH), RESPONSES LABEL_VOLUME},
        {FILES(KEYS BOTH "keep_response_shape: true"), RESPONSES LABEL_VOLUME},
#endif
    };
    struct draw draws[SAMPLES];
    for (int c = 0; c < COUNT(cases); c++) {
        const struct dataset *set = open_training(cases[c].reader, cases[c].layers);
        for (enum data_field field = 0; field < DATA_FIELDS; field++) {
            if (!data_shape(data, field))
                continue;
            for (int i = 0; i < SAMPLES; i++) {
                if (c == 0)
                    draws[i] = observe(DATA_TRAIN, field, 1, i);
                assert_true(same(draws[i], observe(DATA_TRAIN, field, 1, i)));
            }
            for (int part = 0; part < 2 * 3 * 3; part++)
                assert_box_agrees(set, field,
                                  (struct box){5,
                                               {{0, 3},
                                                {0, 1},
                                                range_block(3, 2, part / 9),
                                                range_block(4, 3, part / 3 % 3),
                                                range_block(4, 3, part % 3)}});
        }
    }
}

static int64_t changed_draws(const char *reader, uint64_t seed, int trainer, int64_t epoch) {
    struct draw draws[SAMPLES];
    assert_ok(try_open(NPY("train", BOTH), "", 1, 0), &err);
    for (int i = 0; i < SAMPLES; i++)
        draws[i] = observe(DATA_TRAIN, DATA_SAMPLES, 0, i);
    assert_ok(try_open(reader, "", seed, trainer), &err);
    int64_t changed = 0;
    for (int i = 0; i < SAMPLES; i++)
        changed += !same(draws[dataset_sample(data_set(data, DATA_TRAIN), epoch, i)],
                         observe(DATA_TRAIN, DATA_SAMPLES, epoch, i));
    return changed;
}

TEST(a_draw_is_a_fair_function_of_seed_trainer_epoch_and_sample) {
    assert_int_equal(changed_draws(NPY("train", BOTH "shuffle: true"), 1, 0, 0), 0);
    assert_in_range(changed_draws(NPY("train", BOTH), 2, 0, 0), 8, 10);
    assert_in_range(changed_draws(NPY("train", BOTH), 1, 1, 0), 8, 10);
    assert_in_range(changed_draws(NPY("train", BOTH), 1, 0, 1), 8, 10);

    /* 3 x 4 origins and 8 flips, all independent: chi-squared with 95 degrees passes 144 once in 1,000. */
    enum { DRAWS = 4800, OUTCOMES = 96 };
    int times[OUTCOMES] = {0};
    for (int i = 0; i < DRAWS; i++) {
        const struct draw d = observe(DATA_TRAIN, DATA_SAMPLES, i / SAMPLES, i % SAMPLES);
        times[(d.origin[0] * 4 + d.origin[2]) * 8 + d.flipped[0] * 4 + d.flipped[1] * 2 + d.flipped[2]]++;
    }
    double chi_squared = 0;
    for (int i = 0; i < OUTCOMES; i++) {
        const double expected = DRAWS / 48.0 * (i % 2 ? 0.25 : 0.75);
        chi_squared += pow(times[i] - expected, 2) / expected;
    }
    assert_true(chi_squared < 144);
}

TEST(outside_training_the_crop_is_central_and_nothing_is_flipped) {
    open_training(NPY("train", BOTH "validation_fraction: 0.3") NPY("test", CROP "volume_flip: [1, 1, 1]"), "");
    assert_non_null(strstr(notices.lines.at[0], "the test reader flips nothing"));
    for (enum data_role role = DATA_VALIDATE; role <= DATA_TEST; role++)
        for (int i = 0; i < 3; i++)
            assert_true(same(observe(role, DATA_SAMPLES, i, i), (struct draw){{1, 0, 1}}));
}

#if SUNDER_HAVE_HDF5
TEST(vectors_and_classes_are_left_alone) {
    open_training(DATASET("train", BOTH "hdf5_key_data: 'x' hdf5_key_responses: 'vectors'"), RESPONSES);
    assert_sample(1, DATA_RESPONSES, "7", (const double[]){7, 8, 9, 10, 11, 12, 13});
    open_training(DATASET("train", "volume_flip: 1 hdf5_key_data: 'vectors' hdf5_key_labels: 'classes' num_labels: 14"),
                  LABELS);
    assert_sample(1, DATA_SAMPLES, "7", (const double[]){13, 12, 11, 10, 9, 8, 7});
    assert_sample(1, DATA_LABELS, "14", (const double[14]){[1] = 1});
}
#endif

TEST(bad_crops_and_flips_are_refused) {
    static const struct refusal cases[] = {
        {NPY("train", "volume_crop: [5, 5, 5]"), "", SUNDER_ERR_INPUT, "has 5 where a sample of 2x5x4x7 allows 1 to 4"},
        {NPY("train", "volume_crop: 0"), "", SUNDER_ERR_INPUT, "allows 1 to 7"},
        {NPY("train", "volume_flip: [0, 0, 0, 0, 0]"), "", SUNDER_ERR_INPUT, "5 axes, but a sample has shape 2x5x4x7"},
        {NPY("train", "volume_flip: nan"), "", SUNDER_ERR_INPUT, "each from 0 to 1"},
        {NPY("train", CROP "volume_flip: 0.5"), "", SUNDER_ERR_INPUT, "has 1 entries, but 'volume_crop' has 3"},
        {NPY("train", CROP) NPY("test", ""), "", SUNDER_ERR_SHAPE, "2x5x4x7, but the train reader's have 2x3x4x4"},
        {READER("mnist", "train", CROP), "", SUNDER_ERR_UNSUPPORTED, "'volume_crop'"},
#if SUNDER_HAVE_HDF5
        {FILES(KEYS CROP), RESPONSES, SUNDER_ERR_INPUT, "volumes of 5x4x7; set 'keep_response_shape'"},
        {FILES(KEYS CROP), LABELS, SUNDER_ERR_INPUT, "read them as 'label_reconstruction'"},
        {DATASET("train", CROP "hdf5_key_data: 'x' hdf5_key_responses: 'smaller'"), RESPONSES, SUNDER_ERR_INPUT,
         "'responses' has shape 1x2x2x2"},
#endif
    };
    assert_all_refused(cases, COUNT(cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(targets_follow_their_samples_in_any_box_and_reader),
        cmocka_unit_test(a_draw_is_a_fair_function_of_seed_trainer_epoch_and_sample),
        cmocka_unit_test(outside_training_the_crop_is_central_and_nothing_is_flipped),
#if SUNDER_HAVE_HDF5
        cmocka_unit_test(vectors_and_classes_are_left_alone),
#endif
        cmocka_unit_test(bad_crops_and_flips_are_refused),
    };
    return cmocka_run_group_tests(tests, write_files, remove_files);
}
