#include "data/table.h"

/* A smaller file is soon all in the page cache. */
enum { STREAMED_BYTES = 256 << 20 };

enum { SCAN_ENTRIES = 1024 }; /* converting this many costs about what a system call does */

struct table *table_create(struct reader *reader, const struct reader_setup *setup) {
    return reader->state = POOL_NEW(setup->pool, struct table, 1);
}

void table_close(struct reader *reader) {
    struct table *table = reader->state;
    if (!table)
        return;
    for (int field = 0; field < DATA_FIELDS; field++)
        array_close(&table->array[field]);
    mem_free(table->labels);
}

sunder_status table_use_array(struct reader *reader, const struct reader_setup *setup, enum data_field field,
                              sunder_error *err) {
    struct table *table = reader->state;
    const struct array *array = &table->array[field];
    const sunder_status st = reader_use_rows(reader, field, &array->shape, reader_keeps_shape(setup, field), err);
    table->column[field] = (struct column){array, shape_entries(&reader->shape[field]), 0, 1};
    reader->waits |= array->file && array_bytes(array) > STREAMED_BYTES;
    return st;
}

sunder_status table_scan_labels(struct reader *reader, int64_t classes, sunder_error *err) {
    struct table *table = reader->state;
    const struct column *column = &table->column[DATA_LABELS];
    const int64_t most = ceil_div(SCAN_ENTRIES, column->stride);
    sunder_status st = (table->labels = NEW(double, reader->count)) ? SUNDER_OK : error_memory(err);
    for (int64_t first = 0; first < reader->count && st == SUNDER_OK; first += most) {
        const int64_t count = min64(most, reader->count - first), at = first * column->stride + column->offset;
        double rows[SCAN_ENTRIES];
        st =
            array_fetch(column->array, (struct range){at, at + (count - 1) * column->stride + 1}, DTYPE_F64, rows, err);
        for (int64_t i = 0; i < count && st == SUNDER_OK; i++)
            table->labels[first + i] = rows[i * column->stride];
    }
    return st == SUNDER_OK ? reader_scan_labels(reader, table->labels, classes, err) : st;
}

/* One sample's entries, and how reading them has gone. */
struct reading {
    struct column column;
    sunder_status *status;
    sunder_error *err;
};

static void read_run(const void *source, struct range entries, enum dtype dtype, void *out) {
    const struct reading *r = source;
    const struct range stored = {r->column.offset + entries.lo, r->column.offset + entries.hi};
    if (*r->status == SUNDER_OK)
        *r->status = array_fetch(r->column.array, stored, dtype, out, r->err);
    for (int64_t i = 0; r->column.scale != 1 && i < range_length(entries); i++)
        dtype_store(dtype, out, i, dtype_load(dtype, out, i) * r->column.scale);
}

sunder_status table_read(const struct reader *reader, const struct reader_request *request, sunder_error *err) {
    const struct table *table = reader->state;
    if (request->field == DATA_LABELS) {
        reader_one_hot(request, (int64_t)table->labels[request->sample]);
        return SUNDER_OK;
    }
    sunder_status st = SUNDER_OK;
    struct reading sample = {table->column[request->field], &st, err};
    sample.column.offset += request->sample * sample.column.stride;
    reader_each_run(request, &reader->shape[request->field], read_run, &sample);
    return st;
}
