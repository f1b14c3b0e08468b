#include "vectors.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

/* Whether the processor and the operating system can run the build for AVX2 and FMA. */
EXPORT int64_t supports_avx2(void) {
#ifdef __x86_64__
    unsigned a, b, c, d, needed = bit_FMA | bit_AVX | bit_OSXSAVE;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & needed) != needed) return false;
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    bool saves_registers = (a & 6) == 6;
    return saves_registers && __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & bit_AVX2);
#else
    return false;
#endif
}
