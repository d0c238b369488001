#include "backend/cpu/simd.h"

#include <stdlib.h>
#include <string.h>
#if SUNDER_HAVE_AVX2
#include <cpuid.h>
#include <stdatomic.h>

/* Not every compiler's __builtin_cpu_supports knows F16C. The answer is kept, because CPUID takes
 * microseconds in a virtual machine. */
static bool has_f16c(void) {
    static atomic_uint features;
    unsigned eax, ebx, ecx, edx;
    if (!features && __get_cpuid(1, &eax, &ebx, &ecx, &edx))
        features = ecx;
    return features & bit_F16C;
}
#endif

extern const struct simd simd_avx512_32, simd_avx2_32, simd_portable_32;
extern const struct simd simd_avx512_64, simd_avx2_64, simd_portable_64;

sunder_status simd_choose(enum dtype dtype, const struct simd **simd, sunder_error *err) {
    const bool fp64 = dtype == DTYPE_F64;
    const struct {
        const struct simd *simd;
        bool present;
    } choices[] = {
#if SUNDER_HAVE_AVX512
        {fp64 ? &simd_avx512_64 : &simd_avx512_32,
         __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
             __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")},
#endif
#if SUNDER_HAVE_AVX2
        {fp64 ? &simd_avx2_64 : &simd_avx2_32,
         __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && has_f16c()},
#endif
        {fp64 ? &simd_portable_64 : &simd_portable_32, true},
    };
    const char *wanted = getenv("SUNDER_SIMD");
    for (int i = 0; i < COUNT(choices); i++)
        if (choices[i].present && (!wanted || !*wanted || strcmp(wanted, choices[i].simd->name) == 0)) {
            *simd = choices[i].simd;
            return SUNDER_OK;
        }
    return error_set(err, SUNDER_ERR_INPUT,
                     "SUNDER_SIMD=%s: give avx512, avx2 or portable, and one that this CPU and build have", wanted);
}
