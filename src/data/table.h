/* Inside data/: the common part of readers whose fields are arrays with the samples on axis 0. */
#ifndef SUNDER_DATA_TABLE_H
#define SUNDER_DATA_TABLE_H

#include "data/reader.h"
#include "format/array.h"

/* One field: sample i is the entries from i * stride + offset on, times `scale`. */
struct column {
    const struct array *array;
    int64_t stride, offset;
    double scale;
};

/* The `state` of such a reader. */
struct table {
    struct array array[DATA_FIELDS];
    struct column column[DATA_FIELDS];
    double *labels; /* all of them */
};

/* NULL if out of memory. */
struct table *table_create(struct reader *reader, const struct reader_setup *setup);

/* Makes the open table->array[field] the whole of that field. The samples come first, and set the count. */
sunder_status table_use_array(struct reader *reader, const struct reader_setup *setup, enum data_field field,
                              sunder_error *err);

/* Reads the column of labels, for reader_scan_labels. */
sunder_status table_scan_labels(struct reader *reader, int64_t classes, sunder_error *err);

void table_close(struct reader *reader);
sunder_status table_read(const struct reader *reader, const struct reader_request *request, sunder_error *err);

#endif
