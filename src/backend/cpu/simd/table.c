#include "backend/cpu/simd/vector.h"

#define TEXT_(name) #name
#define TEXT(name) TEXT_(name)

const struct simd FOR_THIS_SET(simd_) = {TEXT(SIMD_NAME),
                                         REAL_DTYPE,
                                         &FOR_THIS_SET(simd_tiles_),
                                         &FOR_THIS_SET(simd_moves_),
                                         &FOR_THIS_SET(simd_products_),
                                         &FOR_THIS_SET(simd_pools_),
                                         &FOR_THIS_SET(simd_sparse_),
                                         &FOR_THIS_SET(simd_narrow_),
                                         &FOR_THIS_SET(simd_attention_),
                                         &FOR_THIS_SET(simd_winograd_)};
