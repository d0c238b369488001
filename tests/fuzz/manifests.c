/* Checkpoints' manifests. Whatever parses has its pieces inside their tensors, and can be written and read again. */
#include <string.h>

#include "fuzz/targets.h"
#include "train/checkpoint/manifest.h"

static void check_pieces(const struct manifest *manifest) {
    for (int i = 0; i < manifest->pieces.count; i++) {
        const struct manifest_piece *piece = &manifest->pieces.at[i];
        REQUIRE(piece->rank >= 0 && piece->rank < manifest->ranks);
        REQUIRE(piece->tensor >= 0 && piece->tensor < manifest->tensors.count);
        const struct shape *whole = &manifest->tensors.at[piece->tensor].shape;
        REQUIRE(piece->box.rank == whole->rank);
        for (int d = 0; d < whole->rank; d++)
            REQUIRE(piece->box.range[d].lo >= 0 && piece->box.range[d].hi <= whole->dim[d]);
    }
}

static void write_again(const struct manifest *manifest, sunder_error *err) {
    struct manifest again;
    char *text = manifest_text(manifest);
    REQUIRE(text && manifest_parse(text, strlen(text), &again, err) == SUNDER_OK);
    REQUIRE(again.pieces.count == manifest->pieces.count && json_equal(again.run, manifest->run));
    REQUIRE(manifest_seal_holds(text, strlen(text)));
    manifest_free(&again);
    mem_free(text);
}

/* A broken seal does not stop it, or no changed input would get further. */
sunder_status fuzz_manifest(const void *bytes, size_t size, sunder_error *err) {
    char *copy = mem_alloc(size, 1);
    REQUIRE(copy);
    manifest_seal_holds(memcpy(copy, bytes, size), size);
    mem_free(copy);

    struct manifest manifest;
    const sunder_status st = manifest_parse(bytes, size, &manifest, err);
    if (st == SUNDER_OK) {
        check_pieces(&manifest);
        write_again(&manifest, err);
    }
    manifest_free(&manifest);
    return st;
}
