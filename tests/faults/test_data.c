/* Data that is missing or cut short, on a group of three ranks. Each has its own copy of the files. */
#include <stdio.h>
#include <unistd.h>

#include "train/groups.h"
#include "train/outcome.h"

#define ROWS(role, file)                                                                                               \
    "data_reader { reader { name: 'numpy' role: '" role "' data_filename: '" file "' disable_labels: true"             \
    "  absolute_sample_count: 12 } }"

enum { ALONE = 3, HEADER_BYTES = 128, ROW_BYTES = 8 };

/* Rows of two zeros, as a hole in the file. */
static void write_rows(const char *path, int rows) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    fprintf(file, "\x93NUMPY\x01%c%c%c%-117s\n", 0, HEADER_BYTES - 10, 0,
            scratch_format("{'descr': '<f4', 'fortran_order': False, 'shape': (%d, 2)}", rows));
    assert_int_equal(fclose(file), 0);
    assert_int_equal(truncate(path, HEADER_BYTES + (off_t)rows * ROW_BYTES), 0);
}

TEST(a_file_that_is_short_on_rank_2_is_refused_before_the_run) {
    if (world_rank == ALONE)
        return;
    write_rows("rows.npy", 12);
    if (world_rank == 2)
        assert_int_equal(truncate("rows.npy", HEADER_BYTES + 11 * ROW_BYTES), 0);
    const struct outcome outcome = run_on(context, LINE_MODEL ROWS("train", "rows.npy"), "--out=run");
    assert_refused(outcome.status, &outcome.err, SUNDER_ERR_INPUT, "'rows.npy': the file ends 8 bytes early");
    assert_contains(outcome.err.message, "rank 2: ");
    assert_false(scratch_has("run"));
}

/* Every copy loses the last sample in use, which falls to rank 2. One file is read on demand, and one ahead. */
TEST(a_file_that_is_cut_short_in_mid_run_ends_it_at_the_step_that_needs_the_part) {
    static const int rows[] = {10 << 20, 40 << 20};
    for (int i = 0; i < COUNT(rows) && world_rank != ALONE; i++) {
        char *out = scratch_format("run%d", i);
        char *const words[] = {"--parallel=data", "--mini_batch_size=3", "--out", out};
        sunder_experiment *experiment = NULL;
        sunder_trainer *trainer = NULL;
        sunder_error err;
        write_rows("rows.npy", rows[i]);
        assert_ok(sunder_experiment_create(context, &experiment, &err), &err);
        assert_ok(sunder_experiment_add_text(experiment, LINE_MODEL ROWS("train", "rows.npy"), &err), &err);
        assert_ok(sunder_experiment_add_arguments(experiment, COUNT(words), words, &err), &err);
        assert_ok(sunder_trainer_create(experiment, &trainer, &err), &err);
        assert_int_equal(truncate("rows.npy", HEADER_BYTES + 11 * ROW_BYTES), 0);
        assert_int_equal(sunder_trainer_run(trainer, &err), SUNDER_ERR_IO);
        assert_string_equal(err.message,
                            "training step 4: rank 2: cannot read 'rows.npy': the file has been cut short");
        sunder_trainer_free(trainer);
        sunder_experiment_free(experiment);
        if (world_rank == 0)
            assert_int_equal(json_array_size(scratch_events(out, NULL)), 3);
    }
}

TEST(an_empty_test_set_is_refused_before_any_training) {
    write_rows("none.npy", 0);
    const struct outcome outcome =
        run_on(context, LINE_MODEL LINE_READER("train", "") ROWS("test", "none.npy"), "--out=run");
    assert_refused(outcome.status, &outcome.err, SUNDER_ERR_INPUT, "'none.npy': there are no samples");
    assert_false(outcome.started || scratch_has("run"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(a_file_that_is_short_on_rank_2_is_refused_before_the_run),
        IN_SCRATCH(a_file_that_is_cut_short_in_mid_run_ends_it_at_the_step_that_needs_the_part),
        IN_SCRATCH(an_empty_test_set_is_refused_before_any_training),
    };
    groups_begin();
    return groups_end(cmocka_run_group_tests(tests, NULL, NULL));
}
