/* --precision and loss scaling, on one rank. */
#include "train/outcome.h"

/* LINE's two epochs, in double. */
static double worked_weight(void) {
    static const double mean_square[] = {2.5, 12.5, 25};
    double w = 0;
    for (int step = 0; step < 6; step++)
        w -= 0.01 * 2 * (w - 2) * mean_square[step % 3];
    return w;
}

TEST(each_precision_is_as_exact_as_its_type) {
    static const struct {
        const char *name, *master;
        double tolerance;
    } cases[] = {{"fp64", "F64", 1e-14}, {"fp32", "F32", 1e-6}, {"fp16", "F32", 2e-3}, {"bf16", "F32", 2e-2}};
    for (int i = 0; i < COUNT(cases); i++) {
        const char *name = cases[i].name;
        run(LINE "model { amp { enabled: false } callback { check_gradients { error_on_failure: true } }"
                 "  callback { dump_outputs { layers: 'x' } } }",
            scratch_format("--precision=%s --out=%s", name, name));
        double w;
        scratch_weights(name, 1, &w);
        assert_near(w, worked_weight(), cases[i].tolerance);
        assert_true(i == 0 || fabs(w - worked_weight()) > cases[i - 1].tolerance / 100);
        assert_contains(scratch_read(scratch_format("%s/weights.safetensors", name)) + 8, cases[i].master);
        assert_string_equal(scratch_read("trainer0/model0/sgd.testing.epoch.0.step.1_x_output0.csv"), "3\n4\n");
    }
}

TEST(the_scale_grows_and_changes_no_result) {
    run(LINE, "--out=plain");
    run(LINE "model { amp { enabled: true init_scale: 8 growth_interval: 2 growth_factor: 4 } }", "");
    assert_near(scratch_weight("run"), scratch_weight("plain"), 0);
    static const double scales[] = {8, 8, 32, 32, 128, 128};
    for (int i = 0; i < COUNT(scales); i++)
        assert_near(event_number(scratch_events("run", NULL), i, "loss_scale"), scales[i], 0);
    assert_int_equal(occurrences(scratch_read("run/metrics.jsonl"), "skipped"), 0);
    assert_int_equal(occurrences(scratch_read("plain/metrics.jsonl"), "loss_scale"), 0);
}

/* Error signals of 4, 8 and 20 times the scale are all beyond fp16's 65504 while it halves from 65536 to 16384. */
TEST(fp16_scales_the_loss_by_default_and_counts_skipped_steps) {
    static const char *const parts[] = {"0", "1"};
    for (int i = 0; i < COUNT(parts); i++) {
        const struct outcome outcome = run(
            LINE, scratch_format("--precision=fp16 --num_epochs=1 --micro_batch_size=%s --out=%s", parts[i], parts[i]));
        assert_contains(outcome.progress, "fp16 with loss scaling");
        assert_contains(outcome.progress, "; 3 steps skipped for overflow\n");
        assert_int_equal(occurrences(scratch_read(scratch_format("%s/metrics.jsonl", parts[i])), "\"skipped\": true"),
                         3);
        assert_near(event_number(scratch_events(parts[i], NULL), 2, "loss_scale"), 16384, 0);
        assert_near(scratch_weight(parts[i]), 0, 0);
    }
    run(LINE, "--precision=fp16 --num_epochs=20 --micro_batch_size=1"); /* an overflow does not stay in the sums */
    assert_near(scratch_weight("run"), 2, 1e-2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(each_precision_is_as_exact_as_its_type),
        IN_SCRATCH(the_scale_grows_and_changes_no_result),
        IN_SCRATCH(fp16_scales_the_loss_by_default_and_counts_skipped_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
