#include "data/table.h"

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

sunder_status table_use_array(struct reader *reader, const struct reader_setup *setup, enum data_field field,
                              sunder_error *err) {
    struct table *table = reader->state;
    const struct array *array = &table->array[field];
    const sunder_status st = reader_use_rows(reader, field, &array->shape, reader_keeps_shape(setup, field), err);
    table->column[field] = (struct column){array, shape_entries(&reader->shape[field]), 0, 1};
    reader->waits |= array->mapped && array->storage_bytes > STREAMED_BYTES;
    return st;
}

static double label_of(const struct reader *reader, int64_t sample) {
    const struct column *labels = &((const struct table *)reader->state)->column[DATA_LABELS];
    const int64_t at = sample * labels->stride + labels->offset;
    double label = 0;
    array_read(labels->array, (struct range){at, at + 1}, DTYPE_F64, &label);
    return label;
}

sunder_status table_scan_labels(struct reader *reader, int64_t classes, sunder_error *err) {
    return reader_scan_labels(reader, label_of, classes, err);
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
        reader_one_hot(request, (int64_t)label_of(reader, request->sample));
        return SUNDER_OK;
    }
    struct column sample = table->column[request->field];
    sample.offset += request->sample * sample.stride;
    reader_each_run(request, &reader->shape[request->field], read_run, &sample);
    return SUNDER_OK;
}
