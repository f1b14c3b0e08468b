/* Vectors of four doubles, and double-double arithmetic on them.
 *
 * Every operation here is defined lane by lane by IEEE 754, and a vector has four lanes on every
 * processor. That is why all builds give the same bits.
 */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif
#define INLINE static inline __attribute__((always_inline))

#define LANES 4
#define EACH_LANE(lane) for (int lane = 0; lane < LANES; lane++)

typedef double Vec __attribute__((vector_size(32), aligned(8), may_alias));
typedef int64_t Mask __attribute__((vector_size(32), aligned(8))); /* all bits set where true */
typedef float FloatVec __attribute__((vector_size(16), aligned(4), may_alias));

INLINE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

INLINE Vec splat(double x) { return (Vec){x, x, x, x}; }
INLINE Vec load(const double *from) { return *(const Vec *)from; }
INLINE Vec keep(Mask where, Vec x) { return (Vec)(where & (Mask)x); } /* 0 elsewhere */
INLINE Vec absolute(Vec x) { return (Vec)((Mask)x & INT64_MAX); }
INLINE Mask is_number(Vec x) { return (Mask)(x == x); }
INLINE double lane_sum(Vec x) { return (x[0] + x[1]) + (x[2] + x[3]); }

/* `minimum` and `maximum` return `b` if the two are equal or either is NaN. */
#ifdef __AVX2__
INLINE Vec choose(Mask where, Vec a, Vec b) { return _mm256_blendv_pd(b, a, (Vec)where); }
INLINE Vec minimum(Vec a, Vec b) { return _mm256_min_pd(a, b); }
INLINE Vec maximum(Vec a, Vec b) { return _mm256_max_pd(a, b); }
INLINE Vec fused(Vec a, Vec b, Vec c) { return _mm256_fmadd_pd(a, b, c); }
INLINE Vec widen(FloatVec x) { return _mm256_cvtps_pd(x); }
INLINE bool any(Mask where) { return _mm256_movemask_pd((Vec)where); }
INLINE void transpose(Vec x[LANES]) {
    Vec even01 = _mm256_unpacklo_pd(x[0], x[1]), odd01 = _mm256_unpackhi_pd(x[0], x[1]);
    Vec even23 = _mm256_unpacklo_pd(x[2], x[3]), odd23 = _mm256_unpackhi_pd(x[2], x[3]);
    x[0] = _mm256_permute2f128_pd(even01, even23, 0x20);
    x[1] = _mm256_permute2f128_pd(odd01, odd23, 0x20);
    x[2] = _mm256_permute2f128_pd(even01, even23, 0x31);
    x[3] = _mm256_permute2f128_pd(odd01, odd23, 0x31);
}
#else
INLINE Vec choose(Mask where, Vec a, Vec b) { return (Vec)((where & (Mask)a) | (~where & (Mask)b)); }
INLINE Vec minimum(Vec a, Vec b) { return choose((Mask)(a < b), a, b); }
INLINE Vec maximum(Vec a, Vec b) { return choose((Mask)(a > b), a, b); }
INLINE Vec fused(Vec a, Vec b, Vec c) {
    EACH_LANE(lane) c[lane] = fma(a[lane], b[lane], c[lane]);
    return c;
}
INLINE Vec widen(FloatVec x) { return __builtin_convertvector(x, Vec); }
INLINE bool any(Mask where) { return where[0] | where[1] | where[2] | where[3]; }
INLINE void transpose(Vec x[LANES]) {
    Vec rows[LANES] = {x[0], x[1], x[2], x[3]};
    EACH_LANE(lane) x[lane] = (Vec){rows[0][lane], rows[1][lane], rows[2][lane], rows[3][lane]};
}
#endif

INLINE double lane_min(Vec x) {
    x = minimum(x, (Vec){x[2], x[3], x[0], x[1]});
    return x[0] < x[1] ? x[0] : x[1];
}
INLINE double lane_max(Vec x) { return -lane_min(-x); }

/* Load the first `count` lanes. The others are 0. */
INLINE Vec load_first(const double *from, int64_t count) {
    if (count >= LANES) return load(from);
    return (Vec){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

INLINE void store_first(double *to, int64_t count, Vec x) {
    if (count >= LANES) *(Vec *)to = x;
    else EACH_LANE(lane) if (lane < count) to[lane] = x[lane];
}

/* A double-double number is the unrounded sum `high + low`, which has about 106 bits. */
typedef struct { Vec high, low; } Wide;

INLINE Wide wide(Vec x) { return (Wide){x, splat(0)}; }
INLINE Wide wide_choose(Mask where, Wide a, Wide b) {
    return (Wide){choose(where, a.high, b.high), choose(where, a.low, b.low)};
}

/* The exact sum (Knuth). */
INLINE Wide two_sum(Vec a, Vec b) {
    Vec sum = a + b, part = sum - a;
    return (Wide){sum, (a - (sum - part)) + (b - part)};
}

/* The exact sum, if `a` is 0 or at least as large as `b` (Dekker). */
INLINE Wide fast_two_sum(Vec a, Vec b) {
    Vec sum = a + b;
    return (Wide){sum, b - (sum - a)};
}

INLINE Wide wide_add(Wide a, Wide b) {
    Wide sum = two_sum(a.high, b.high);
    return fast_two_sum(sum.high, sum.low + (a.low + b.low));
}

/* Unlike `wide_add`, this keeps its relative precision even if the high parts cancel. */
INLINE Wide wide_subtract(Wide a, Wide b) {
    return wide_add(two_sum(a.high, -b.high), two_sum(a.low, -b.low));
}

INLINE Wide wide_multiply(Wide a, Wide b) {
    Vec product = a.high * b.high;
    return (Wide){product, fused(a.high, b.low, fused(a.low, b.high, fused(a.high, b.high, -product)))};
}

INLINE Wide wide_divide(Wide a, Wide b) {
    Vec quotient = a.high / b.high;
    Vec remainder = fused(-quotient, b.low, fused(-quotient, b.high, a.high) + a.low);
    return fast_two_sum(quotient, remainder / b.high);
}

/* Round to even where `x` lies halfway between two doubles, to within its own rounding errors.
 * Exact ties are common in the means of few values, and those errors would decide them at random. */
INLINE Wide settle_ties(Wide x) {
    Vec half = ((x.high + (x.low + x.low)) - x.high) * 0.5;
    Mask is_tie = (Mask)(absolute(x.low - half) < absolute(half) * 0x1p-45);
    return fast_two_sum(x.high, choose(is_tie, half, x.low));
}
