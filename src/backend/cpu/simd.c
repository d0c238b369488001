#include "backend/cpu/simd.h"

#include <stdlib.h>
#include <string.h>

extern const struct simd simd_avx512, simd_avx2, simd_portable;

sunder_status simd_choose(const struct simd **simd, sunder_error *err) {
    const struct {
        const struct simd *simd;
        bool present;
    } choices[] = {
#if defined(__x86_64__)
        {&simd_avx512, __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")},
        {&simd_avx2, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")},
#endif
        {&simd_portable, true},
    };
    const char *wanted = getenv("SUNDER_SIMD");
    for (int i = 0; i < COUNT(choices); i++)
        if (choices[i].present && (!wanted || !*wanted || strcmp(wanted, choices[i].simd->name) == 0)) {
            *simd = choices[i].simd;
            return SUNDER_OK;
        }
    return error_set(err, SUNDER_ERR_INPUT, "SUNDER_SIMD=%s: give avx512, avx2 or portable, and one that this CPU has",
                     wanted);
}
