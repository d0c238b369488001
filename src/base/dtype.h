/* The types of a tensor's entries. */
#ifndef SUNDER_BASE_DTYPE_H
#define SUNDER_BASE_DTYPE_H

#include "base/util.h"

enum dtype { DTYPE_F32, DTYPE_F64, DTYPE_I32, DTYPE_BF16, DTYPE_F16 };

static inline int64_t dtype_size(enum dtype dtype) {
    return dtype == DTYPE_F64 ? 8 : dtype == DTYPE_BF16 || dtype == DTYPE_F16 ? 2 : 4;
}

/* What arithmetic on this type is done in: the 16-bit types are only for storage and for products' operands. */
static inline enum dtype dtype_arithmetic(enum dtype dtype) {
    return dtype_size(dtype) == 2 ? DTYPE_F32 : dtype;
}

/* The 16-bit types as bits. Narrowing rounds to the nearest, and to even on a tie. */
float dtype_widen(enum dtype dtype, uint16_t bits);
uint16_t dtype_narrow(enum dtype dtype, float value);

static inline const char *dtype_name(enum dtype dtype) {
    return (const char *const[]){
        [DTYPE_F32] = "fp32", [DTYPE_F64] = "fp64", [DTYPE_I32] = "int32", [DTYPE_BF16] = "bf16", [DTYPE_F16] = "fp16"}
        [dtype];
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
    case DTYPE_BF16:
    case DTYPE_F16:
        return dtype_widen(dtype, ((const uint16_t *)data)[index]);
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
    case DTYPE_BF16:
    case DTYPE_F16:
        ((uint16_t *)data)[index] = dtype_narrow(dtype, (float)value);
        break;
    }
}

#endif
