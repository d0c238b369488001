#include "data/table.h"

#include <inttypes.h>
#include <math.h>

#include "format/number.h"

/* A smaller file is soon all in the page cache. */
enum { STREAMED_BYTES = 256 << 20 };

struct table *table_create(struct reader *reader, const struct reader_setup *setup) {
    return reader->state = POOL_NEW(setup->pool, struct table, 1);
}

void table_close(struct reader *reader) {
    struct table *table = reader->state;
    for (int field = 0; table && field < DATA_FIELDS; field++)
        array_close(&table->array[field]);
}

sunder_status table_use_array(struct reader *reader, enum data_field field, sunder_error *err) {
    struct table *table = reader->state;
    const struct shape *whole = &table->array[field].shape;
    if (!whole->rank || !shape_entries(whole))
        return error_set(err, SUNDER_ERR_INPUT, "there are no %s: the array's shape is %s", data_field_name(field),
                         shape_text(whole).s);
    if (field == DATA_SAMPLES)
        reader->count = whole->dim[0];
    if (whole->dim[0] != reader->count)
        return error_set(err, SUNDER_ERR_INPUT, "there are %" PRId64 " samples but %" PRId64 " %s", reader->count,
                         whole->dim[0], data_field_name(field));
    const int64_t entries = shape_entries(whole) / reader->count;
    if (field == DATA_LABELS && entries != 1)
        return error_set(err, SUNDER_ERR_INPUT,
                         "the labels have shape %s, but a label is one class number; give vectors as responses",
                         shape_text(whole).s);
    table->column[field] = (struct column){&table->array[field], entries, 0, 1};

    reader->waits |= table->array[field].mapped && table->array[field].storage_bytes > STREAMED_BYTES;

    struct shape *one = &reader->shape[field];
    *one = SHAPE(entries); /* as in LBANN, only the samples keep their axes */
    for (int d = 1; field == DATA_SAMPLES && d < whole->rank; d++) {
        one->dim[d - 1] = whole->dim[d];
        one->rank = d;
    }
    return SUNDER_OK;
}

static double label_of(const struct table *table, int64_t sample) {
    const struct column *labels = &table->column[DATA_LABELS];
    const int64_t at = sample * labels->stride + labels->offset;
    double label = 0;
    array_read(labels->array, (struct range){at, at + 1}, DTYPE_F64, &label);
    return label;
}

sunder_status table_scan_labels(struct reader *reader, int64_t classes, sunder_error *err) {
    const int64_t limit = classes ? classes : READER_MAX_CLASSES;
    int64_t largest = 0;
    for (int64_t i = 0; i < reader->count; i++) {
        const double label = label_of(reader->state, i);
        if (!(label >= 0 && label < (double)limit && label == floor(label)))
            return error_set(err, SUNDER_ERR_INPUT,
                             "sample %" PRId64 " has the label %s, which is not a whole number from 0 to %" PRId64, i,
                             number_text(label, DTYPE_F64).s, limit - 1);
        largest = max64(largest, (int64_t)label);
    }
    reader->shape[DATA_LABELS] = SHAPE(classes ? classes : largest + 1);
    reader->classes_guessed = !classes;
    return SUNDER_OK;
}

static void read_run(const void *source, struct range entries, enum dtype dtype, void *out) {
    const struct column *column = source;
    array_read(column->array, (struct range){column->offset + entries.lo, column->offset + entries.hi}, dtype, out);
    for (int64_t i = 0; column->scale != 1 && i < range_length(entries); i++)
        dtype_store(dtype, out, i, dtype_load(dtype, out, i) * column->scale);
}

sunder_status table_read(const struct reader *reader, const struct reader_request *request, sunder_error *err) {
    (void)err;
    const struct table *table = reader->state;
    if (request->field == DATA_LABELS) {
        reader_one_hot(request, (int64_t)label_of(table, request->sample));
        return SUNDER_OK;
    }
    struct column sample = table->column[request->field];
    sample.offset += request->sample * sample.stride;
    reader_each_run(request, &reader->shape[request->field], read_run, &sample);
    return SUNDER_OK;
}
