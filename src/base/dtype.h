/* The types of a tensor's entries. */
#ifndef SUNDER_BASE_DTYPE_H
#define SUNDER_BASE_DTYPE_H

#include "base/util.h"

enum dtype { DTYPE_F32, DTYPE_F64, DTYPE_I32 };

static inline int64_t dtype_size(enum dtype dtype) {
    return dtype == DTYPE_F64 ? 8 : 4;
}

static inline const char *dtype_name(enum dtype dtype) {
    return (const char *const[]){[DTYPE_F32] = "fp32", [DTYPE_F64] = "fp64", [DTYPE_I32] = "int32"}[dtype];
}

/* One entry at a time, through double: for reference kernels and the host, not for hot loops. */
static inline double dtype_load(enum dtype dtype, const void *data, int64_t index) {
    switch (dtype) {
    case DTYPE_F32:
        return ((const float *)data)[index];
    case DTYPE_F64:
        return ((const double *)data)[index];
    case DTYPE_I32:
        return ((const int32_t *)data)[index];
    }
    return 0;
}

static inline void dtype_store(enum dtype dtype, void *data, int64_t index, double value) {
    switch (dtype) {
    case DTYPE_F32:
        ((float *)data)[index] = (float)value;
        break;
    case DTYPE_F64:
        ((double *)data)[index] = value;
        break;
    case DTYPE_I32:
        ((int32_t *)data)[index] = (int32_t)value;
        break;
    }
}

#endif
