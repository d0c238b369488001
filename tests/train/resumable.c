#include "train/resumable.h"

#include <dirent.h>
#include <math.h>

static const char *metrics_without_seconds(const char *folder) {
    char *text = scratch_read(scratch_format("%s/metrics.jsonl", folder)), *out = text;
    for (const char *in = text; *in;)
        if (strncmp(in, "\"seconds\"", strlen("\"seconds\"")) == 0)
            in += strcspn(in, ",}");
        else
            *out++ = *in++;
    *out = '\0';
    return text;
}

void assert_same_run(const char *folder, const char *expected) {
    double weights[2][RESUMABLE_WEIGHTS];
    scratch_weights(folder, RESUMABLE_WEIGHTS, weights[0]);
    scratch_weights(expected, RESUMABLE_WEIGHTS, weights[1]);
    assert_string_equal(metrics_without_seconds(folder), metrics_without_seconds(expected));
    assert_memory_equal(weights[0], weights[1], sizeof weights[0]);
}

static void assert_close(const char *what, size_t index, double value, double expected) {
    if (!(fabs(value - expected) <= 1e-4))
        FAIL("%s %zu is %.9g, not %.9g", what, index, value, expected);
}

void assert_close_run(const char *folder, const char *expected) {
    static const char *const modes[] = {NULL, "training", "validation", "testing"};
    for (int m = 0; m < COUNT(modes); m++) {
        const json_t *events = scratch_events(folder, modes[m]), *wanted = scratch_events(expected, modes[m]);
        assert_int_equal(json_array_size(events), json_array_size(wanted));
        for (size_t i = 0; i < json_array_size(wanted); i++)
            assert_close(modes[m] ? modes[m] : "step", i, event_number(events, i, "objective"),
                         event_number(wanted, i, "objective"));
    }
    double weights[2][RESUMABLE_WEIGHTS];
    scratch_weights(folder, RESUMABLE_WEIGHTS, weights[0]);
    scratch_weights(expected, RESUMABLE_WEIGHTS, weights[1]);
    for (size_t i = 0; i < RESUMABLE_WEIGHTS; i++)
        assert_close("weight", i, weights[0][i], weights[1][i]);
}

const char *names_in(const char *folder) {
    struct dirent **entries;
    const int count = scandir(folder, &entries, NULL, alphasort);
    assert_true(count >= 0);
    const char *names = "";
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            names = scratch_format("%s%s ", names, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return names;
}
