/* The fuzzer's seeds are valid, or it would explore only the first refusal. Files named refused-* are not. */
#include <glob.h>
#include <unistd.h>

#include "base/memory.h"
#include "format/file.h"
#include "fuzz/targets.h"
#include "train/scratch.h"

static void judge(const struct fuzz_target *target, const char *path) {
    char *bytes = NULL;
    size_t size = 0;
    sunder_error err;
    assert_ok(file_read(path, 1 << 20, &bytes, &size, &err), &err);
    const sunder_status st = fuzz_run(target, bytes, size, &err);
    mem_free(bytes);
    const bool left_out = st == SUNDER_ERR_UNSUPPORTED && strstr(err.message, "need a build with");
    if (!left_out && (st != SUNDER_OK) != (strstr(path, "/refused-") != NULL))
        FAIL("%s: %s", path, st == SUNDER_OK ? "it was accepted" : err.message);
}

TEST(every_seed_gets_its_verdict) {
    for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
        glob_t seeds;
        assert_int_equal(symlink(scratch_format("%s/%s", CORPUS, target->name), target->name), 0);
        assert_int_equal(glob(scratch_format("%s/*", target->name), 0, NULL, &seeds), 0);
        for (size_t i = 0; i < seeds.gl_pathc; i++)
            judge(target, seeds.gl_pathv[i]);
        globfree(&seeds);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {IN_SCRATCH(every_seed_gets_its_verdict)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
