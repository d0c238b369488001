/* Saving weights, loading them by name, and stopping early. */
#include <sys/stat.h>
#include <unistd.h>

#include "train/outcome.h"

#define CALLBACK(text) AND "model { callback { " text " } }" AND
#define SAVED "trainer0/model0"
#define TENSOR(name, dtype, shape, offsets)                                                                            \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"

/* Weights that the objective does not depend on. */
#define WITH_V                                                                                                         \
    "model { weights { name: 'v' initializer { constant_initializer { value: 7 } } }"                                  \
    "  layer { name: 'side' parents: 'x' weights: 'v' fully_connected { num_neurons: 1 } } }" AND

static void make(const char *path, const char *entries, const void *data, size_t size) {
    const char *header = scratch_format("{%s}", entries);
    const uint64_t length = strlen(header);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(&length, sizeof length, 1, file) != 1 || fputs(header, file) < 0 ||
        fwrite(data, size, 1, file) != 1 || fclose(file))
        FAIL("cannot write %s", path);
}

static void make_scalar(const char *path, const char *name, float value) {
    make(path, scratch_format(TENSOR("%s", "F32", "1,1", "0,4"), name), &value, sizeof value);
}

/* Only loads and tests. */
static double weight_from(const char *path) {
    static int runs;
    const char *out = scratch_format("loaded%d", runs++);
    run(LINE, scratch_format("--num_epochs=0 --load_model_weights_dir=%s --out=%s", path, out));
    return scratch_weight(out);
}

TEST(training_starts_from_the_weights_in_a_file) {
    make("w", "\"__metadata__\":{\"format\":\"pt\"}," TENSOR("w", "BF16", "1,1", "0,2"), "\xC0\x3F", 2); /* 1.5 */
    const struct outcome outcome = run(LINE CALLBACK("load_model { dirs: 'w' }"), "--max_steps=1");
    assert_contains(outcome.progress, "loaded 1 of 1 weights from w\n");
    assert_near(event_number(scratch_events("run", NULL), 0, "objective"), 0.25 * 2.5, 0); /* (2 - w)^2 mean(x^2) */
    assert_near(scratch_weight("run"), 1.5 + 0.01 * 2.5, 1e-6);
}

TEST(missing_and_unused_names_are_reported) {
    make("w", TENSOR("w", "U8", "1,1", "0,1") "," TENSOR("head", "F8_E4M3", "1", "1,2"), "\3\0", 2);
    const char *progress = run(LINE WITH_V, "--num_epochs=0 --load_model_weights_dir=w").progress;
    assert_contains(progress, "loaded 1 of 2 weights from w\n");
    assert_contains(progress, "not in the network (1): 'head'\n");
    assert_contains(progress, "start afresh (1): 'v'\n");
    double weights[2];
    scratch_weights("run", 2, weights);
    assert_true(weights[0] == 7 && weights[1] == 3);
}

TEST(later_sources_replace_earlier_ones_and_the_flag_comes_last) {
    make_scalar("a", "v", 1);
    make_scalar("b", "v", 2);
    make_scalar("c", "w", 3);
    make_scalar("with space", "w", 4);
    double weights[2];
    run(LINE WITH_V CALLBACK("load_model { dirs: 'a b c' extension: 'x' }"), "--num_epochs=0");
    scratch_weights("run", 2, weights);
    assert_true(weights[0] == 2 && weights[1] == 3);
    const char *progress = run(LINE WITH_V CALLBACK("load_model { dirs: 'c' path: 'with space' }"),
                               "--num_epochs=0 --out=both --load_model_weights_dir=a")
                               .progress;
    scratch_weights("both", 2, weights);
    assert_true(weights[0] == 1 && weights[1] == 4);
    assert_contains(progress, "from with space\n");
    run(NULL, "both/experiment.prototext --out=again");
    scratch_weights("again", 2, weights);
    assert_true(weights[0] == 1 && weights[1] == 4);
}

TEST(a_folder_of_shards_is_one_source) {
    assert_int_equal(mkdir("hub[1]", 0777), 0);
    make_scalar("hub[1]/model-00001-of-00002.safetensors", "v", 1);
    make_scalar("hub[1]/model-00002-of-00002.safetensors", "w", 2);
    scratch_write("hub[1]/._model-00001-of-00002.safetensors", "what macOS leaves");
    assert_contains(run(LINE WITH_V, "--num_epochs=0 --out=whole --load_model_weights_dir=hub[1]").progress,
                    "loaded 2 of 2 weights from hub[1]\n");
    make_scalar("hub[1]/other.safetensors", "w", 3);
    assert_run_refused(LINE, "--load_model_weights_dir=hub[1]", SUNDER_ERR_INPUT, "'w' is in another file");
}

TEST(weights_come_from_run_folders_and_checkpoints) {
    run(LINE, "--max_steps=9 --out=short --num_epochs=3");
    for (int distributed = 0; distributed < 2; distributed++) {
        const char *form = distributed ? "distributed" : "shared";
        run(LINE, scratch_format("--num_epochs=4 --max_steps=10 --checkpoint_every=1 --checkpoint_form=%s --out=%s",
                                 form, form));
        const double last = scratch_weight(form);
        assert_near(weight_from(form), last, 0);
        assert_near(weight_from(scratch_format("%s/checkpoints/step-9", form)), scratch_weight("short"), 0);
        assert_int_equal(unlink(scratch_format("%s/weights.safetensors", form)), 0);
        assert_near(weight_from(form), last, 0);
    }
    assert_int_equal(unlink("distributed/checkpoints/step-10/manifest.json"), 0);
    assert_run_refused(LINE, "--load_model_weights_dir=distributed", SUNDER_ERR_INPUT, "step-10/manifest.json");

    /* The learning rate is state too, and is not loaded. */
    run(LINE "optimizer { sgd { learn_rate: 1e-30 } }", "--load_model_weights_dir=shared");
    assert_near(scratch_weight("run"), weight_from("shared"), 0);
}

TEST(a_resumed_run_does_not_load_again) {
    make_scalar("w", "w", 1);
    run(LINE, "--load_model_weights_dir=w --out=whole");
    run(LINE, "--load_model_weights_dir=w --checkpoint_every=2 --max_steps=2");
    assert_int_equal(unlink("w"), 0);
    run(LINE, "--load_model_weights_dir=w --resume");
    assert_near(scratch_weight("run"), scratch_weight("whole"), 0);
}

TEST(what_cannot_be_loaded_is_refused_before_the_run_starts) {
    make("wide", TENSOR("w", "U8", "2,1", "0,2"), "12", 2);
    make("fp8", TENSOR("w", "F8_E5M2", "1,1", "0,1"), "1", 1);
    make_scalar("other", "fit.weight", 1);
    assert_true(mkdir("empty", 0777) == 0 && mkdir("lbann", 0777) == 0 && mkdir("lbann/model0", 0777) == 0);
    scratch_write("lbann/model0/model_weights_w_1x1.bin", "");
    static const struct {
        const char *path, *message;
        sunder_status status;
    } cases[] = {
        {"wide", "'wide': 'w' is 2x1 there, and 1x1 in the network", SUNDER_ERR_SHAPE},
        {"fp8", "F8_E5M2", SUNDER_ERR_INPUT},
        {"other", "it has 'fit.weight'; the network has 'w'", SUNDER_ERR_INPUT},
        {"absent", "'absent': No such file", SUNDER_ERR_INPUT},
        {"line.npy", "not a safetensors file", SUNDER_ERR_INPUT},
        {"empty", "no .safetensors file and no checkpoint", SUNDER_ERR_INPUT},
        {"lbann", "LBANN's own format", SUNDER_ERR_UNSUPPORTED},
    };
    for (int i = 0; i < COUNT(cases); i++)
        assert_run_refused(LINE, scratch_format("--load_model_weights_dir=%s", cases[i].path), cases[i].status,
                           cases[i].message);
    assert_run_refused(LINE CALLBACK("load_model {}"), "", SUNDER_ERR_INPUT, "names nothing");
}

TEST(save_model_saves_what_load_model_finds) {
    assert_contains(run(LINE CALLBACK("save_model { dir: 'm' extension: 'pb' }"), "").log, "Epoch=2 Step=6");
    static const char *const paths[] = {"m", "m/trainer0", "m/" SAVED "/"};
    for (int i = 0; i < COUNT(paths); i++)
        assert_near(weight_from(paths[i]), scratch_weight("run"), 0);

    run(LINE CALLBACK("save_model { dir: 'a' }"), "--out=1 --ckpt_dir=b");
    assert_true(scratch_has("b/" SAVED "/weights.safetensors") && !scratch_has("a"));
    run(LINE CALLBACK("save_model { dir: 'a' disable_save_after_training: true }"), "--out=2");
    run(LINE CALLBACK("save_model { dir: 'a' }"), "--out=3 --max_steps=1");
    assert_false(scratch_has("a"));
    assert_contains(run(LINE CALLBACK("save_model {}"), "--out=4").progress, "saves nothing");
    run(LINE "trainer { name: '..' } model { name: '../x' }" CALLBACK("save_model { dir: 'a' }"), "--out=5");
    assert_true(scratch_has("a/%2E./%2E.%2Fx/weights.safetensors"));
}

TEST(save_topk_models_saves_the_only_trainer_after_its_test) {
    assert_run_refused(LINE CALLBACK("save_topk_models { dir: 'm' k: 2 metric: 'size' }"), "", SUNDER_ERR_INPUT,
                       "k is 2");
    assert_run_refused(LINE CALLBACK("save_topk_models { dir: 'm' k: 1 metric: 'sise' }"), "", SUNDER_ERR_INPUT,
                       "did you mean 'size'");
    assert_run_refused(LINE CALLBACK("save_topk_models { dir: 'line.npy' k: 1 metric: 'size' }"), "", SUNDER_ERR_IO,
                       "Not a directory");
    const char *log =
        run(LINE CALLBACK("save_topk_models { dir: 'a' k: 1 metric: 'size' ascending_ordering: true }"), "--ckpt_dir=m")
            .log;
    assert_contains(log, "Top 1 size average 300\n");
    assert_int_equal(occurrences(log, "Saving"), 1);
    assert_near(scratch_weight("m/" SAVED), scratch_weight("run"), 0);
}

/* One step an epoch, with momentum, so that w swings about 2 and the objective falls and rises by turns. */
#define SWINGING                                                                                                       \
    LINE LINE_READER("validate", "") "optimizer { sgd { learn_rate: 0.02 momentum: 0.9 } }"                            \
                                     "trainer { mini_batch_size: 5 } model { num_epochs: 30 }"

static const char *with_patience(int patience) {
    return scratch_format("%s" CALLBACK("early_stopping { patience: %d }"), SWINGING, patience);
}

/* The same training by hand: the objective is 11 (w - 2)^2. */
static int epochs_by_hand(int patience) {
    double w = 0, velocity = 0, best = INFINITY;
    int epochs = 0;
    for (int worse = 0; worse <= patience && epochs < 30; epochs++) {
        velocity = 0.9 * velocity + 22 * (w - 2);
        w -= 0.02 * velocity;
        worse = fabs(w - 2) < best ? 0 : worse + 1;
        best = fmin(best, fabs(w - 2));
    }
    return epochs;
}

TEST(early_stopping_waits_out_its_patience) {
    assert_true(epochs_by_hand(0) < epochs_by_hand(3) && epochs_by_hand(3) < epochs_by_hand(4));
    for (int patience = 0; patience <= 4; patience++) {
        const char *out = scratch_format("%d", patience);
        run(with_patience(patience), scratch_format("--out=%s", out));
        assert_int_equal(json_array_size(scratch_events(out, "validation")), epochs_by_hand(patience));
        assert_int_equal(json_array_size(scratch_events(out, "testing")), 1);
    }
    assert_contains(run(LINE CALLBACK("early_stopping {}"), "").progress, "no validation data");
}

TEST(an_equal_objective_is_no_improvement) {
    const char *log =
        run(SWINGING AND "optimizer { no_optimizer {} }" CALLBACK("early_stopping { patience: 1 }"), "").log;
    assert_contains(log, "Model 0 terminating training due to early stopping: 44 score and 44 last score\n");
    assert_int_equal(json_array_size(scratch_events("run", "validation")), 3);
}

TEST(early_stopping_remembers_across_resumes) {
    const int epochs = epochs_by_hand(3);
    for (int step = 1; step <= epochs + 2; step++)
        run(with_patience(3), scratch_format("--resume --checkpoint_every=1 --max_steps=%d", step));
    assert_int_equal(json_array_size(scratch_events("run", NULL)), epochs);
    assert_int_equal(json_array_size(scratch_events("run", "validation")), epochs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(training_starts_from_the_weights_in_a_file),
        IN_SCRATCH(missing_and_unused_names_are_reported),
        IN_SCRATCH(later_sources_replace_earlier_ones_and_the_flag_comes_last),
        IN_SCRATCH(a_folder_of_shards_is_one_source),
        IN_SCRATCH(weights_come_from_run_folders_and_checkpoints),
        IN_SCRATCH(a_resumed_run_does_not_load_again),
        IN_SCRATCH(what_cannot_be_loaded_is_refused_before_the_run_starts),
        IN_SCRATCH(save_model_saves_what_load_model_finds),
        IN_SCRATCH(save_topk_models_saves_the_only_trainer_after_its_test),
        IN_SCRATCH(early_stopping_waits_out_its_patience),
        IN_SCRATCH(an_equal_objective_is_no_improvement),
        IN_SCRATCH(early_stopping_remembers_across_resumes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
