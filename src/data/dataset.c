#include "data/dataset.h"

#include <math.h>
#include <string.h>

#include "base/random.h"

enum { ROUNDS = 8, SMALLEST_SIDE = 4 };

/* A random permutation of [0, count), one index at a time, so that no order is ever stored. A Feistel network permutes
 * the cells of a square, and is applied again to a result that falls past `count`. The side is even, because an odd
 * one would yield only even permutations. */
static int64_t permute(uint64_t key, uint64_t step, int64_t count, int64_t index) {
    const uint64_t side = (uint64_t)max64(SMALLEST_SIDE, round_up((int64_t)ceil(sqrt((double)count)), 2));
    do {
        uint64_t row = (uint64_t)index / side, column = (uint64_t)index % side;
        for (uint64_t round = 0; round < ROUNDS; round++) {
            const uint64_t moved = row + ((random_bits(key, step, column * ROUNDS + round) >> 32) * side >> 32);
            row = column;
            column = moved < side ? moved : moved - side;
        }
        index = (int64_t)(row * side + column);
    } while (index >= count);
    return index;
}

int64_t dataset_size(const struct dataset *set) {
    return range_length(set->part);
}

int64_t dataset_sample(const struct dataset *set, int64_t epoch, int64_t position) {
    if (!set->shuffled)
        return set->part.lo + position;
    const int64_t listed = set->part.lo + permute(set->epoch_key, (uint64_t)epoch, dataset_size(set), position);
    return dataset_size(set) == set->reader->count ? listed : permute(set->list_key, 0, set->reader->count, listed);
}

struct shape dataset_shape(const struct dataset *set, enum data_field field) {
    return view_shape(&set->view, set->reader, field);
}

int64_t dataset_scratch_entries(const struct dataset *set) {
    return set->transforms.count ? shape_entries(&set->reader->shape[DATA_SAMPLES]) : 0;
}

static void copy_run(const void *source, struct range entries, enum dtype dtype, void *out) {
    const double *from = (const double *)source + entries.lo;
    if (dtype == DTYPE_F64)
        memcpy(out, from, (size_t)range_length(entries) * sizeof *from);
    else
        for (int64_t i = 0; i < range_length(entries); i++)
            ((float *)out)[i] = (float)from[i];
}

sunder_status dataset_read(const struct dataset *set, const struct reader_request *request, double *scratch,
                           sunder_error *err) {
    const struct reader *reader = set->reader;
    if (request->field != DATA_SAMPLES || !set->transforms.count)
        return view_read(&set->view, reader, request, err);

    /* A transform may depend on entries outside the box. */
    const struct shape *shape = &reader->shape[DATA_SAMPLES];
    const struct reader_request whole = {DATA_SAMPLES,     request->epoch, request->sample,
                                         box_whole(shape), DTYPE_F64,      scratch};
    const sunder_status st = reader->def->read(reader, &whole, err);
    if (st != SUNDER_OK)
        return st;
    transforms_apply(&set->transforms, scratch, shape_entries(shape));
    reader_each_run(request, shape, copy_run, scratch);
    return SUNDER_OK;
}
