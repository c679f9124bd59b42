/* Functions of plain numbers that the rules of differentiation need and <math.h> lacks. */
#ifndef DEVTAPE_NUMBERS_NUMERICS_H
#define DEVTAPE_NUMBERS_NUMERICS_H

#include "../port/math.h"
#include "range.h"

DTI_INLINE dt_real dti_abs(dt_real x) { return DTI_MATH(fabs)(x); }

/* exp(x + rest), where rest is the rounding error of x, which exp would magnify by |x|. Where x
 * overflowed, rest is not finite and is ignored. */
DTI_INLINE dt_real dti_exp_of_sum(dt_real x, dt_real rest) {
  dt_real e = DTI_MATH(exp)(x);
  return dti_abs(rest) < 1 ? e + e * rest : e;
}

/* exp(-rate x^2), for a rate that is a power of two. */
DTI_INLINE dt_real dti_gaussian(dt_real x, dt_real rate) {
  dt_real exponent = -rate * x * x;
  return dti_exp_of_sum(exponent, DTI_MATH(fma)(-rate * x, x, -exponent));
}

DTI_INLINE dt_real dti_normpdf(dt_real x) {
  return (dt_real)0.39894228040143267794 * dti_gaussian(x, (dt_real)0.5);
}

/* In the tail erfc magnifies the rounding of x / sqrt(2) by x^2, so that is corrected for. CUDA's
 * own function does so behind a branch, which the passes of a fold can't share. */
DTI_INLINE dt_real dti_normcdf(dt_real x) {
  const dt_real factor = (dt_real)-0.70710678118654752440;
  const dt_real factor_rest = DTI_BY_PRECISION(-1.2101617104478969e-8, 4.8336466567264565e-17);
  dt_real z = dti_opaque(factor * x), half = DTI_MATH(erfc)(z) / 2;
  dt_real z_rest = DTI_MATH(fma)(factor, x, -z) + factor_rest * x;
  return half - half * ((z > 1) & (z < 32) ? 2 * z * z_rest : 0);
}

/* exp(x - top) for x <= top. It is 1 where the two are the same infinity. */
DTI_INLINE dt_real dti_exp_below(dt_real x, dt_real top) {
  dt_real difference = x - top, taken = x - difference;
  dt_real rest = (x - (difference + taken)) + (taken - top);
  return dti_exp_of_sum(x == top ? 0 : difference, rest);
}

/* A power of two that makes it safe to add up four squares of numbers up to `largest`. */
DTI_INLINE dt_real dti_safe_scale(dt_real largest) {
  dt_real scale =
      largest < DTI_BY_PRECISION(0x1p-50, 0x1p-450) ? DTI_BY_PRECISION(0x1p100, 0x1p900) : 1;
  scale = largest > DTI_BY_PRECISION(0x1p62, 0x1p510) ? DTI_BY_PRECISION(0x1p-66, 0x1p-514) : scale;
  return largest > DTI_LARGEST ? 0 : scale;
}

/* x times such a scale. Beside an infinite number, which becomes 1 or -1, the others are 0. */
DTI_INLINE dt_real dti_scaled(dt_real x, dt_real scale) {
  return dti_abs(x) > DTI_LARGEST ? DTI_MATH(copysign)((dt_real)1, x) : x * scale;
}

/* b a^(b - 1) where `power`, a^b, or its quotient by a has left the normal range. */
DTI_OUTLINE dt_real dti_extreme_pow_slope(dt_real a, dt_real b, dt_real power) {
  if (b == 0)
    return 0;
  if (!dti_is_finite(b))
    return power == 0 ? 0 : b * power;
  if (a == 0 || !dti_is_finite(a) || power != power) /* NOLINT(misc-redundant-expression) */
    return b * dti_pow(a, b - 1);
  dt_real root = dti_pow(dti_abs(a), b / 2);
  return b * root / a * DTI_MATH(copysign)(root, power);
}

/* a^b log(a) where a^b has left the normal range. */
DTI_OUTLINE dt_real dti_extreme_pow_log(dt_real a, dt_real b) {
  dt_real root = dti_pow(dti_abs(a), b / 2);
  return a == 0 || root == 0 ? 0 : root * DTI_MATH(log)(a) * root;
}

/* One step of Horner's scheme for a polynomial at `at`, and for its divided difference between
 * `at` and `other`. */
DTI_INLINE void dti_horner_pair(dt_real *value, dt_real *difference, dt_real at, dt_real other,
                                double coefficient) {
  *difference = *difference * other + *value;
  *value = *value * at + (dt_real)coefficient;
}

/* The digamma function for x >= 0, as digamma(x) - digamma(root) by recurrence and the asymptotic
 * series. Every term then has the factor x - root, so nothing cancels near the root. */
DTI_INLINE dt_real dti_positive_digamma(dt_real x) {
  const double root = 1.46163214496836234126;
  const int steps = DTI_IS_FLOAT ? 5 : 10;
  dt_real offset = x - (dt_real)root - DTI_BY_PRECISION(1.24381499e-8, 9.5499954299656977e-17);
  dt_real sum = 0;
  DTI_UNROLL
  for (int k = steps - 1; k >= 0; k--)
    sum += dti_over(offset * (dt_real)(1 / (root + k)), x + (dt_real)k);

  dt_real r = dti_over(1, x + (dt_real)steps), r0 = (dt_real)(1 / (root + steps));
  dt_real series = (dt_real)(-3617.0 / 8160), difference = 0;
  dti_horner_pair(&series, &difference, r0 * r0, r * r, 1.0 / 12);
  dti_horner_pair(&series, &difference, r0 * r0, r * r, -691.0 / 32760);
  dti_horner_pair(&series, &difference, r0 * r0, r * r, 1.0 / 132);
  dti_horner_pair(&series, &difference, r0 * r0, r * r, -1.0 / 240);
  dti_horner_pair(&series, &difference, r0 * r0, r * r, 1.0 / 252);
  dti_horner_pair(&series, &difference, r0 * r0, r * r, -1.0 / 120);
  dti_horner_pair(&series, &difference, r0 * r0, r * r, 1.0 / 12);
  dti_horner_pair(&series, &difference, r0 * r0, r * r, 0);
  sum += offset * r * r0 * ((dt_real)0.5 + (r + r0) * difference);
  return x > DTI_LARGEST ? x : sum + DTI_MATH(log1p)(offset * r0);
}

/* The derivative of lgamma. Below 0 it comes by reflection. */
DTI_OUTLINE dt_real dti_digamma(dt_real x) {
  dt_real reflection = x < 0 ? dti_over(DTI_PI, dti_tan_pi(x - DTI_MATH(rint)(x))) : 0;
  return dti_positive_digamma(x < 0 ? 1 - x : x) - reflection;
}

#endif
