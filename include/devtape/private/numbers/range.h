/* Where a number lies in the range of its type. The tests read its bits, so they hold in a file
 * built with -ffast-math too, where the compiler assumes that no number is infinite or NaN. */
#ifndef DEVTAPE_NUMBERS_RANGE_H
#define DEVTAPE_NUMBERS_RANGE_H

#include "../port/math.h"

#ifdef DEVTAPE_DOUBLE
typedef uint64_t dti_real_bits;
enum { DTI_FRACTION_BITS = 52, DTI_TOP_EXPONENT = 2047 };
#else
typedef uint32_t dti_real_bits;
enum { DTI_FRACTION_BITS = 23, DTI_TOP_EXPONENT = 255 };
#endif

/* The largest n for which both 2^n and 2^-n are normal numbers. */
#define DTI_MOST_POWER (DTI_TOP_EXPONENT / 2 - 1)

/* A test of its arguments alone. Several are joined with & and |, which makes no branch. */
#define DTI_PREDICATE DTI_INLINE __attribute__((const)) bool

DTI_INLINE dti_real_bits dti_bits_of(dt_real x) {
  dti_real_bits bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

/* The 32 bits after the sign. The exponent comes first in them, in steps of DTI_EXPONENT_STEP. */
DTI_INLINE uint32_t dti_leading_bits(dt_real x) {
  return (uint32_t)(dti_bits_of(x) >> (8 * sizeof x - 32)) << 1;
}

#define DTI_EXPONENT_STEP (1U << (DTI_FRACTION_BITS % 32 + 1))

DTI_PREDICATE dti_is_zero(dt_real x) { return (dti_real_bits)(dti_bits_of(x) << 1) == 0; }
DTI_PREDICATE dti_is_finite(dt_real x) {
  if (DTI_KEEPS_INFINITIES && DTI_IS_FLOAT) /* one instruction less */
    return DTI_MATH(fabs)(x) <= DTI_LARGEST;
  return dti_leading_bits(x) < DTI_TOP_EXPONENT * DTI_EXPONENT_STEP;
}

/* A number that is finite only if `first` and the n others are. Their sum may make it overflow. */
DTI_INLINE dt_real dti_finite_with_all(dt_real first, int n, const dt_real *x) {
  DTI_UNROLL
  for (int k = 0; k < n; k += 2)
    first = dti_finite_if_all(x[k], k + 1 < n ? x[k + 1] : 1, first);
  return first;
}

DTI_INLINE bool dti_all_finite(int n, const dt_real *x) {
  return !n || dti_is_finite(dti_finite_with_all(x[0], n - 1, x + 1));
}

/* 0 or subnormal. */
DTI_PREDICATE dti_is_tiny(dt_real x) {
  return DTI_MATH(fabs)(x) < DTI_BY_PRECISION(0x1p-126, 0x1p-1022);
}

/* Neither 0, subnormal, infinite nor NaN. */
DTI_PREDICATE dti_is_normal(dt_real x) {
  return dti_leading_bits(x) - DTI_EXPONENT_STEP < (DTI_TOP_EXPONENT - 1) * DTI_EXPONENT_STEP;
}

/* The n of 2^n <= |x| < 2^(n + 1). For 0 and subnormals it is one less than any normal number's. */
DTI_INLINE int dti_exponent_of(dt_real x) {
  return (int)(dti_leading_bits(x) / DTI_EXPONENT_STEP) - DTI_TOP_EXPONENT / 2;
}

DTI_INLINE int dti_held_within(int n, int limit) {
  return n < -limit ? -limit : n > limit ? limit : n;
}

/* 2^n, for n from -DTI_MOST_POWER to DTI_MOST_POWER. */
DTI_INLINE dt_real dti_power_of_two(int n) {
  dti_real_bits bits = (dti_real_bits)(n + DTI_TOP_EXPONENT / 2) << DTI_FRACTION_BITS;
  dt_real power;
  memcpy(&power, &bits, sizeof power);
  return power;
}

/* x times 2^n, with no branch. Past twice DTI_MOST_POWER, n counts as that. */
DTI_INLINE dt_real dti_times_power(dt_real x, int n) {
  n = dti_held_within(n, 2 * DTI_MOST_POWER);
  return dti_opaque(x * dti_power_of_two(n >> 1)) * dti_power_of_two(n - (n >> 1));
}

/* A product in which a zero factor wins over infinity and NaN. */
DTI_INLINE dt_real dti_times(dt_real a, dt_real b) {
  return dti_is_zero(a) || dti_is_zero(b) ? 0 : a * b;
}

#endif
