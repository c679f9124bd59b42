/* The mathematical functions that differ between CUDA's library and that of C11. */
#ifndef DEVTAPE_PORT_MATH_H
#define DEVTAPE_PORT_MATH_H

#include "port.h"

/* A constant that depends on the precision. */
#ifdef DEVTAPE_DOUBLE
#define DTI_BY_PRECISION(for_float, for_double) (for_double)
#else
#define DTI_BY_PRECISION(for_float, for_double) ((float)(for_float))
#endif

/* Whether no switch lets the compiler assume that all numbers are finite. */
#ifdef __CUDA_ARCH__
#define DTI_KEEPS_INFINITIES 1
#else
#define DTI_KEEPS_INFINITIES 0
#endif

#define DTI_PI ((dt_real)3.14159265358979323846)
#define DTI_LOG_TWO ((dt_real)0.69314718055994530942)
#define DTI_LARGEST DTI_BY_PRECISION(0x1.fffffep127, 0x1.fffffffffffffp1023)
#define DTI_EPSILON DTI_BY_PRECISION(0x1p-23, 0x1p-52)

#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)

#define DTI_INFINITY ((dt_real)__int_as_float(0x7f800000))

/* a / b to 2 ulp, for |b| from 2^-126 to 2^126, 0 or infinite. IEEE division has a branch and a
 * call. */
DTI_INLINE dt_real dti_over_moderate(dt_real a, dt_real b) {
#ifdef DEVTAPE_DOUBLE
  return a / b;
#else
  return __fdividef(a, b);
#endif
}

/* The same for any b. PTX has it as div.full, but nvcc doesn't merge the inline assembly of a
 * fold's passes, nor anything computed from it. */
DTI_INLINE dt_real dti_over(dt_real a, dt_real b) {
#ifdef DEVTAPE_DOUBLE
  return a / b;
#else
  float scale = fabsf(b) > 0x1p126F ? 0.25F : fabsf(b) < 0x1p-126F ? 0x1p24F : 1;
  return __fdividef(a * scale, b * scale);
#endif
}

/* A number that is finite only if all three are. Rounding towards 0 can't overflow. */
DTI_INLINE dt_real dti_finite_if_all(dt_real a, dt_real b, dt_real c) {
#if defined(__CUDA_ARCH__) && defined(DEVTAPE_DOUBLE)
  return __fma_rz(a, b, c);
#elif defined(__CUDA_ARCH__)
  return __fmaf_rz(a, b, c);
#else
  return a + b + c;
#endif
}

/* --use_fast_math makes powf an exp of a log, which is NaN for a negative base and for 0^0. No
 * macro tells of the switch, so those cases are always settled here. */
DTI_INLINE dt_real dti_pow(dt_real a, dt_real b) {
#ifdef DEVTAPE_DOUBLE
  return pow(a, b);
#else
  float size = b == 0 ? 1 : powf(fabsf(a), b);
  float power = fabsf(b - 2 * rintf(b / 2)) == 1 ? copysignf(size, a) : size;
  return a < 0 && a >= -DTI_LARGEST && b != rintf(b) ? DTI_NAN : power;
#endif
}

DTI_INLINE dt_real dti_rsqrt(dt_real x) { return DTI_MATH(rsqrt)(x); }
DTI_INLINE dt_real dti_lgamma(dt_real x) { return DTI_MATH(lgamma)(x); }

/* tan(pi x) for |x| <= 1/2. --use_fast_math coarsens tanf, but leaves these two alone. */
DTI_INLINE dt_real dti_tan_pi(dt_real x) {
  return dti_over(DTI_MATH(sinpi)(x), DTI_MATH(cospi)(x));
}

#else

#define DTI_INFINITY ((dt_real)INFINITY)

DTI_INLINE dt_real dti_over_moderate(dt_real a, dt_real b) { return a / b; }
DTI_INLINE dt_real dti_over(dt_real a, dt_real b) { return a / b; }
DTI_INLINE dt_real dti_finite_if_all(dt_real a, dt_real b, dt_real c) { return a + b + c; }
DTI_INLINE dt_real dti_pow(dt_real a, dt_real b) { return DTI_MATH(pow)(a, b); }
DTI_INLINE dt_real dti_rsqrt(dt_real x) { return 1 / DTI_MATH(sqrt)(x); }
DTI_INLINE dt_real dti_tan_pi(dt_real x) { return DTI_MATH(tan)(DTI_PI * x); }

/* lgamma writes the global signgam, a data race. The C libraries all have lgamma_r, but hide its
 * declaration from strict C11, so it is declared here under a name that can't clash. */
#define DTI_QUOTE(text) #text
#define DTI_SYMBOL(prefix, name) DTI_QUOTE(prefix) DTI_QUOTE(name)
DTI_EXTERN double dti_lgamma_r(double, int *) __asm__(DTI_SYMBOL(__USER_LABEL_PREFIX__, lgamma_r));

DTI_INLINE dt_real dti_lgamma(dt_real x) {
  int sign;
  return (dt_real)dti_lgamma_r((double)x, &sign);
}

#endif
#endif
