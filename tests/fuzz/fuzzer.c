/* libFuzzer's entry points:  fuzzer --target=NAME [libFuzzer's flags and folders]. scripts/fuzz runs it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz/targets.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

static const struct fuzz_target *target;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    static const char flag[] = "--target=";
    const char *name = *argc > 1 && strncmp((*argv)[1], flag, strlen(flag)) == 0 ? (*argv)[1] + strlen(flag) : "";
    for (target = fuzz_targets; target->name; target++)
        if (strcmp(name, target->name) == 0)
            return 0;
    fprintf(stderr, "The first argument is %sNAME, with the name of a folder in tests/fuzz/corpus\n", flag);
    exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    sunder_error err;
    fuzz_run(target, bytes, size, &err);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed) {
    const bool by_field = target->run == fuzz_prototext && seed % 2;
    const size_t changed = by_field ? fuzz_change_field((char *)bytes, size, capacity, seed) : 0;
    return changed ? changed : LLVMFuzzerMutate(bytes, size, capacity);
}
