#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "format/file.h"
#include "format/storage.h"

enum { TILE = 256 }; /* entries converted at a time */

int64_t element_size(enum element element) {
    static const int8_t sizes[] = {
        [ELEMENT_BOOL] = 1, [ELEMENT_U8] = 1,  [ELEMENT_U16] = 2, [ELEMENT_U32] = 4, [ELEMENT_U64] = 8,
        [ELEMENT_I8] = 1,   [ELEMENT_I16] = 2, [ELEMENT_I32] = 4, [ELEMENT_I64] = 8, [ELEMENT_BF16] = 2,
        [ELEMENT_F16] = 2,  [ELEMENT_F32] = 4, [ELEMENT_F64] = 8,
    };
    return sizes[element];
}

static sunder_status map_descriptor(int fd, const char *path, struct array *array, sunder_error *err) {
    struct stat info;
    if (fstat(fd, &info) != 0)
        return file_unreadable(path, err);
    if (!S_ISREG(info.st_mode) || !info.st_size)
        return error_set(err, SUNDER_ERR_INPUT, "'%s' is %s", path, S_ISREG(info.st_mode) ? "empty" : "not a file");
    void *storage = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (storage == MAP_FAILED) // NOLINT(performance-no-int-to-ptr): the cast is POSIX's own
        return file_unreadable(path, err);
    *array = (struct array){.storage = storage, .storage_bytes = (size_t)info.st_size, .mapped = true};
    return SUNDER_OK;
}

sunder_status array_map(const char *path, struct array *array, sunder_error *err) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO must not make us wait */
    if (fd < 0)
        return file_unreadable(path, err);
    const sunder_status st = map_descriptor(fd, path, array, err);
    close(fd);
    return st;
}

sunder_status array_locate(struct array *array, size_t offset, sunder_error *err) {
    struct shape nonzero = array->shape;
    for (int d = 0; d < nonzero.rank; d++)
        nonzero.dim[d] += nonzero.dim[d] == 0;
    if (!shape_valid(&nonzero))
        return error_set(err, SUNDER_ERR_INPUT, "the shape %s is too large", shape_text(&array->shape).s);
    const size_t end = offset + (size_t)(shape_entries(&array->shape) * element_size(array->element));
    if (end > array->storage_bytes)
        return error_set(err, SUNDER_ERR_INPUT, "the file ends %zu bytes early for its shape %s",
                         end - array->storage_bytes, shape_text(&array->shape).s);
    array->entries = (const unsigned char *)array->storage + offset;
    return SUNDER_OK;
}

void array_close(struct array *array) {
    if (array->mapped)
        munmap(array->storage, array->storage_bytes);
    else
        mem_free(array->storage);
    *array = (struct array){0};
}

/* Where the entry with a row-major index lies in a column-major array. */
static int64_t column_major_offset(const struct shape *shape, int64_t index) {
    int64_t offset = 0;
    for (int d = shape->rank - 1; d >= 0; d--) {
        offset = offset * shape->dim[d] + index % shape->dim[d];
        index /= shape->dim[d];
    }
    return offset;
}

/* Entries in this machine's byte order, aligned. */
union tile {
    uint8_t u8[TILE * sizeof(double)];
    uint16_t u16[TILE];
    uint32_t u32[TILE];
    uint64_t u64[TILE];
    int8_t i8[TILE];
    int16_t i16[TILE];
    int32_t i32[TILE];
    int64_t i64[TILE];
    float f32[TILE];
    double f64[TILE];
};

static void gather(const struct array *array, int64_t first, int64_t count, union tile *tile) {
    const int64_t size = element_size(array->element);
    if (!array->column_major && !array->swapped) {
        memcpy(tile->u8, array->entries + first * size, (size_t)(count * size));
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        const int64_t offset = array->column_major ? column_major_offset(&array->shape, first + i) : first + i;
        for (int64_t b = 0; b < size; b++)
            tile->u8[i * size + b] = array->entries[offset * size + (array->swapped ? size - 1 - b : b)];
    }
}

/* IEEE binary16: a sign, 5 bits of exponent with bias 15, and 10 of fraction. */
static double half_value(uint16_t bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent ? (1024 + fraction) * 0x1p-25 * (double)(INT64_C(1) << exponent) : fraction * 0x1p-24;
    if (exponent == 31)
        magnitude = fraction ? NAN : INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}

/* One vector loop for each pair of types. */
#define STORE_EACH(value)                                                                                              \
    if (dtype == DTYPE_F64)                                                                                            \
        for (int64_t i = 0; i < count; i++)                                                                            \
            ((double *)out)[i] = (double)(value);                                                                      \
    else                                                                                                               \
        for (int64_t i = 0; i < count; i++)                                                                            \
            ((float *)out)[i] = (float)(value);                                                                        \
    return

static void convert(enum element element, const union tile *tile, int64_t count, enum dtype dtype, void *restrict out) {
    switch (element) {
    case ELEMENT_BOOL:
        STORE_EACH(tile->u8[i] != 0);
    case ELEMENT_U8:
        STORE_EACH(tile->u8[i]);
    case ELEMENT_U16:
        STORE_EACH(tile->u16[i]);
    case ELEMENT_U32:
        STORE_EACH(tile->u32[i]);
    case ELEMENT_U64:
        STORE_EACH(tile->u64[i]);
    case ELEMENT_I8:
        STORE_EACH(tile->i8[i]);
    case ELEMENT_I16:
        STORE_EACH(tile->i16[i]);
    case ELEMENT_I32:
        STORE_EACH(tile->i32[i]);
    case ELEMENT_I64:
        STORE_EACH(tile->i64[i]);
    case ELEMENT_BF16:
        STORE_EACH(dtype_widen(DTYPE_BF16, tile->u16[i]));
    case ELEMENT_F16:
        STORE_EACH(half_value(tile->u16[i]));
    case ELEMENT_F32:
        STORE_EACH(tile->f32[i]);
    case ELEMENT_F64:
        STORE_EACH(tile->f64[i]);
    }
}

void array_read(const struct array *array, struct range entries, enum dtype dtype, void *out) {
    for (int64_t first = entries.lo; first < entries.hi; first += TILE) {
        const int64_t count = min64(TILE, entries.hi - first);
        union tile tile;
        gather(array, first, count, &tile);
        convert(array->element, &tile, count, dtype, (char *)out + (first - entries.lo) * dtype_size(dtype));
    }
}
