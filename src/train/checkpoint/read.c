/* Reading a checkpoint, whatever ranks and layout wrote it. */
#include <string.h>
#include <unistd.h>

#define XXH_STATIC_LINKING_ONLY /* for a state on the stack */
#include <xxhash.h>

#include "format/file.h"
#include "format/safetensors.h"
#include "train/checkpoint/files.h"
#include "train/share.h"

enum { SLAB_ENTRIES = 1 << 17, SHARED = -1 };

/* One file is open at a time. */
struct reader {
    const char *folder;
    struct safetensors file;
    int rank; /* whose it is, or SHARED */
};

static sunder_status open_file(struct reader *r, int rank, sunder_error *err) {
    if (r->file.path && r->rank == rank)
        return SUNDER_OK;
    safetensors_close(&r->file);
    r->rank = rank;
    char *path = rank == SHARED ? mem_format(CHECKPOINT_SHARED_FILE, r->folder)
                                : mem_format(CHECKPOINT_RANK_FILE, r->folder, rank);
    const sunder_status st = path ? safetensors_open(&r->file, path, err) : error_memory(err);
    mem_free(path);
    return st;
}

static sunder_status read_shared_manifest(struct reader *r, char **text, size_t *size, sunder_error *err) {
    const sunder_status st = open_file(r, SHARED, err);
    if (st != SUNDER_OK)
        return st;
    const char *found = safetensors_metadata(&r->file, CHECKPOINT_MANIFEST_KEY);
    if (!found)
        return error_set(err, SUNDER_ERR_INPUT, "'%s' has no manifest", r->file.path);
    *size = strlen(found);
    *text = mem_format("%s", found);
    return *text ? SUNDER_OK : error_memory(err);
}

/* Either of two files shows that the form is distributed, so that the loss of one is reported as such. */
static sunder_status read_manifest(struct reader *r, char **text, int64_t *size, sunder_error *err) {
    char *path = mem_format(CHECKPOINT_MANIFEST_FILE, r->folder);
    char *first_file = mem_format(CHECKPOINT_RANK_FILE, r->folder, 0);
    size_t length = 0;
    sunder_status st = !path || !first_file ? error_memory(err)
                       : access(path, F_OK) == 0 || access(first_file, F_OK) == 0
                           ? file_read(path, MANIFEST_MAX_BYTES, text, &length, err)
                           : read_shared_manifest(r, text, &length, err);
    if (st == SUNDER_OK && !manifest_seal_holds(*text, length))
        st = error_set(err, SUNDER_ERR_INPUT, "the manifest does not match its checksum");
    *size = (int64_t)length;
    mem_free(path);
    mem_free(first_file);
    return st;
}

/* A box of the whole tensor, counted from the corner of another. */
static struct box relative(struct box box, const struct box *origin) {
    for (int d = 0; d < box.rank; d++)
        box.range[d] = (struct range){box.range[d].lo - origin->range[d].lo, box.range[d].hi - origin->range[d].lo};
    return box;
}

/* Reads what a piece has of the box `frame`, which `out` holds. */
static sunder_status read_piece(struct reader *r, const struct manifest *manifest, const struct manifest_piece *piece,
                                struct box frame, enum dtype dtype, void *out, sunder_error *err) {
    const struct named_array *tensor = &manifest->tensors.at[piece->tensor];
    const struct box origin = manifest->distributed ? piece->box : box_whole(&tensor->shape);
    const struct box part = relative(box_intersect(&piece->box, &frame), &origin);
    if (box_entries(&part) == 0)
        return SUNDER_OK;
    if (open_file(r, manifest->distributed ? piece->rank : SHARED, err) != SUNDER_OK)
        return err->status;
    const struct safetensors_tensor *stored = safetensors_find(&r->file, tensor->name);
    const struct shape shape = box_shape(&origin);
    if (!stored || !shape_equal(&stored->shape, &shape))
        return error_set(err, SUNDER_ERR_INPUT, "'%s' lacks the tensor '%s'", r->file.path, tensor->name);
    frame = relative(frame, &origin);
    return safetensors_read(&r->file, stored, &part, &frame, dtype, out, err);
}

/* The largest box of at most SLAB_ENTRIES that starts at an index of `box` and is contiguous in it. Moves the index
 * to the slab's last entry. */
static struct box next_slab(const struct box *box, int64_t *index) {
    struct box slab = *box;
    int64_t room = SLAB_ENTRIES;
    for (int d = box->rank - 1; d >= 0; d--) {
        const int64_t length = min64(room, box->range[d].hi - index[d]);
        slab.range[d] = (struct range){index[d], index[d] + length};
        room = length == range_length(box->range[d]) ? room / length : 1;
        index[d] += length - 1;
    }
    return slab;
}

static sunder_status verify_piece(struct reader *r, const struct manifest *manifest, const struct manifest_piece *piece,
                                  void *buffer, sunder_error *err) {
    const struct named_array *tensor = &manifest->tensors.at[piece->tensor];
    int64_t index[SHAPE_MAX_RANK];
    XXH64_state_t checksum;
    XXH64_reset(&checksum, 0);
    FOR_EACH_INDEX (index, &piece->box) {
        const struct box slab = next_slab(&piece->box, index);
        if (read_piece(r, manifest, piece, slab, tensor->dtype, buffer, err) != SUNDER_OK)
            return err->status;
        XXH64_update(&checksum, buffer, (size_t)(box_entries(&slab) * dtype_size(tensor->dtype)));
    }
    if (XXH64_digest(&checksum) == piece->checksum)
        return SUNDER_OK;
    return error_set(err, SUNDER_ERR_INPUT, "'%s': the tensor '%s' does not match its checksum", r->file.path,
                     tensor->name);
}

/* The ranks that wrote are dealt to those that read. */
static sunder_status verify_share(struct reader *r, const struct manifest *manifest, int rank, int ranks,
                                  sunder_error *err) {
    double *buffer = NEW(double, SLAB_ENTRIES);
    sunder_status st = buffer ? SUNDER_OK : error_memory(err);
    for (int writer = rank; manifest->distributed && writer < manifest->ranks && st == SUNDER_OK; writer += ranks)
        st = open_file(r, writer, err);
    for (int i = 0; i < manifest->pieces.count && st == SUNDER_OK; i++)
        if (manifest->pieces.at[i].rank % ranks == rank)
            st = verify_piece(r, manifest, &manifest->pieces.at[i], buffer, err);
    mem_free(buffer);
    return st;
}

sunder_status checkpoint_verify(struct comm *comm, const char *folder, struct manifest *out, sunder_error *err) {
    struct reader r = {folder};
    char *text = NULL;
    int64_t size = 0;
    *out = (struct manifest){0};
    sunder_status st = share_status(comm, comm_rank(comm) == 0 ? read_manifest(&r, &text, &size, err) : SUNDER_OK, err);
    if (st == SUNDER_OK)
        st = share_bytes(comm, &text, &size, err);
    if (st == SUNDER_OK)
        st = share_status(comm, manifest_parse(text, (size_t)size, out, err), err);
    if (st == SUNDER_OK)
        st = share_status(comm, verify_share(&r, out, comm_rank(comm), comm_size(comm), err), err);
    safetensors_close(&r.file);
    mem_free(text);
    return st;
}

static sunder_status restore_piece(struct reader *r, const struct runtime *runtime, const struct manifest *manifest,
                                   const struct manifest_piece *piece, sunder_error *err) {
    const struct named_array *tensor = &manifest->tensors.at[piece->tensor];
    const struct tensor_type *type = runtime_state_type(runtime, tensor->name);
    if (!type)
        return SUNDER_OK;
    if (!shape_equal(&type->shape, &tensor->shape))
        return error_set(err, SUNDER_ERR_SHAPE, "'%s' was %s, and is %s", tensor->name, shape_text(&tensor->shape).s,
                         shape_text(&type->shape).s);
    const struct state_part part = runtime_state_part(runtime, tensor->name);
    return read_piece(r, manifest, piece, part.box, type->dtype, part.data, err);
}

sunder_status checkpoint_read(const struct model *model, const char *folder, const struct manifest *manifest,
                              const bool *wanted, sunder_error *err) {
    struct reader r = {folder};
    sunder_status st = SUNDER_OK;
    for (int i = 0; i < manifest->pieces.count && st == SUNDER_OK; i++)
        if (!wanted || wanted[manifest->pieces.at[i].tensor])
            st = restore_piece(&r, model->runtime, manifest, &manifest->pieces.at[i], err);
    safetensors_close(&r.file);
    return share_status(model->comm, st, err);
}
