/* How an operation states its second derivatives. The primitives of dispatch.h take their slopes
 * for constants, so they alone serve only an operation that is linear, or linear in pieces.
 *
 * A rule gives either curvatures, or bends: the tangents of its slopes. Without
 * DEVTAPE_SECOND_ORDER these macros leave out those arguments, which are then not even compiled. */
#ifndef DEVTAPE_BENDS_H
#define DEVTAPE_BENDS_H

#include "modes/dispatch.h"

#if !DTI_HAS_SECOND_ORDER

/* An operation on x, with its curvature, or with the rate: the curvature over the slope. */
#define DTI_CURVED(t, x, value, slope, curvature) dti_unary(t, x, value, slope)
#define DTI_CURVED_AT_RATE(t, x, value, slope, rate) dti_unary(t, x, value, slope)

/* The same for a slope of dividend / x, which goes with x to the given power. */
#define DTI_CURVED_OVER(t, x, value, dividend, divisor, power)                                     \
  dti_unary_over(t, x, value, dividend, divisor)

/* Operations with a bend for each slope. */
#define DTI_BENT_UNARY(t, x, value, slope, bend) dti_unary(t, x, value, slope)
#define DTI_BENT_BINARY(t, a, b, value, slope_a, slope_b, bend_a, bend_b)                          \
  dti_binary(t, a, b, value, slope_a, slope_b)
#define DTI_BENT_TERNARY(t, a, b, c, value, slope_a, slope_b, slope_c, bend_a, bend_b, bend_c)     \
  dti_ternary(t, a, b, c, value, slope_a, slope_b, slope_c)
#define DTI_BENT_MANY(t, value, n, inputs, slopes, bends) dti_many(t, value, n, inputs, slopes)

/* For at most DTI_CHUNK slopes that are `factor` times the values of the variables `others`. */
#define DTI_MANY_TIMES(t, value, n, inputs, slopes, factor, others)                                \
  dti_many(t, value, n, inputs, slopes)

/* For a rule that calls dti_quotient_slope, which changes its operand. It first notes the operands
 * with DTI_GIVEN, and last adds the curvatures by them to its result. */
#define DTI_GIVEN(x) (void)0
#define DTI_WITH_CURVATURE(t, result, x, curvature) result
#define DTI_WITH_CURVATURES(t, result, a, b, by_aa, by_ab, by_bb) result

/* Whether the slope by x is needed. */
#define DTI_VARIES(x) ((x).dti_id != 0)

#else

#include "numbers/curvatures.h"

#define DTI_CURVED(t, x, value, slope, curvature)                                                  \
  dti_bent_unary(t, x, value, slope, dti_times(curvature, (x).dti_tangent))
#define DTI_CURVED_AT_RATE dti_curved_at_rate
#define DTI_CURVED_OVER dti_curved_over
#define DTI_BENT_UNARY dti_bent_unary
#define DTI_BENT_BINARY dti_bent_binary
#define DTI_BENT_TERNARY dti_bent_ternary
#define DTI_BENT_MANY dti_bent_many
#define DTI_MANY_TIMES dti_many_times
#define DTI_GIVEN(x) const dt_var given_##x = x
#define DTI_WITH_CURVATURE(t, result, x, curvature)                                                \
  dti_with_bend(t, result, given_##x,                                                              \
                dti_needs_bends(t, 1, &given_##x) ? dti_times(curvature, given_##x.dti_tangent)    \
                                                  : 0)
#define DTI_WITH_CURVATURES(t, result, a, b, by_aa, by_ab, by_bb)                                  \
  dti_with_curvatures(t, result, given_##a, given_##b, DTI_IF_BY(given_##a, given_##a, by_aa),     \
                      DTI_IF_BY(given_##a, given_##b, by_ab),                                      \
                      DTI_IF_BY(given_##b, given_##b, by_bb))
#define DTI_VARIES(x) ((x).dti_id || !dti_is_zero((x).dti_tangent))

/* A curvature by a and b, which is only worked out where it counts. */
#define DTI_IF_BY(a, b, curvature)                                                                 \
  (dti_takes_bends(t) && DTI_VARIES(a) && DTI_VARIES(b) ? (dt_real)(curvature) : 0)

DTI_INLINE dt_var dti_bent_unary(dt_thread *t, dt_var x, dt_real value, dt_real slope,
                                 dt_real bend) {
  return dti_is_dual(t) ? dti_dual_unary(t, x, value, slope, bend) : dti_unary(t, x, value, slope);
}

DTI_INLINE dt_var dti_curved_at_rate(dt_thread *t, dt_var x, dt_real value, dt_real slope,
                                     dt_real rate) {
  return dti_bent_unary(t, x, value, slope, dti_times(slope, dti_times(rate, x.dti_tangent)));
}

DTI_INLINE dt_var dti_curved_over(dt_thread *t, dt_var x, dt_real value, dt_real dividend,
                                  dt_real divisor, dt_real power) {
  return dti_is_dual(t) ? dti_dual_unary_over(t, x, value, dividend, divisor, power)
                        : dti_unary_over(t, x, value, dividend, divisor);
}

DTI_INLINE dt_var dti_bent_binary(dt_thread *t, dt_var a, dt_var b, dt_real value, dt_real slope_a,
                                  dt_real slope_b, dt_real bend_a, dt_real bend_b) {
  return dti_is_dual(t) ? dti_dual_binary(t, a, b, value, slope_a, slope_b, bend_a, bend_b)
                        : dti_binary(t, a, b, value, slope_a, slope_b);
}

DTI_INLINE dt_var dti_bent_ternary(dt_thread *t, dt_var a, dt_var b, dt_var c, dt_real value,
                                   dt_real slope_a, dt_real slope_b, dt_real slope_c,
                                   dt_real bend_a, dt_real bend_b, dt_real bend_c) {
  const dt_var inputs[] = {a, b, c};
  const dt_real slopes[] = {slope_a, slope_b, slope_c}, bends[] = {bend_a, bend_b, bend_c};
  dti_combination combination = {value, 3, inputs, slopes, 1};
  return dti_is_dual(t) ? dti_dual_combine(t, combination, bends)
                        : dti_combine(t, combination, true);
}

DTI_INLINE dt_var dti_bent_many(dt_thread *t, dt_real value, int n, const dt_var *inputs,
                                const dt_real *slopes, const dt_real *bends) {
  dti_combination combination = {value, n, inputs, slopes, 1};
  return dti_is_dual(t) ? dti_dual_combine(t, combination, bends)
                        : dti_combine(t, combination, false);
}

DTI_INLINE dt_var dti_many_times(dt_thread *t, dt_real value, int n, const dt_var *inputs,
                                 const dt_real *slopes, dt_real factor, const dt_var *others) {
  dt_real bends[DTI_CHUNK];
  DTI_UNROLL
  for (int k = 0; k < DTI_CHUNK; k++)
    bends[k] = k < n ? factor * others[k].dti_tangent : 0;
  return dti_bent_many(t, value, n, inputs, slopes, bends);
}

/* `result`, whose slope by x has this bend besides. */
DTI_INLINE dt_var dti_with_bend(dt_thread *t, dt_var result, dt_var x, dt_real bend) {
  return dti_in_fused_run(t) || (dti_takes_bends(t) && x.dti_id && dti_has_tangents(t))
             ? dti_dual_binary(t, result, x, result.dti_value, 1, 0, 0, bend)
             : result;
}

DTI_INLINE dt_var dti_with_curvatures(dt_thread *t, dt_var result, dt_var a, dt_var b,
                                      dt_real by_aa, dt_real by_ab, dt_real by_bb) {
  result = dti_with_bend(t, result, a,
                         dti_times(by_aa, a.dti_tangent) + dti_times(by_ab, b.dti_tangent));
  return dti_with_bend(t, result, b,
                       dti_times(by_ab, a.dti_tangent) + dti_times(by_bb, b.dti_tangent));
}

/* The sum of weights[k] times the tangent of x[k]. */
DTI_INLINE dt_real dti_along(int n, const dt_real *weights, const dt_var *x) {
  dt_real sum = 0;
  DTI_UNROLL
  for (int k = 0; k < n; k++)
    sum += dti_times(weights[k], x[k].dti_tangent);
  return sum;
}

/* `scale` times the sum of the squares of n values. */
DTI_INLINE dt_real dti_weighted_squares(dt_real scale, int n, const dt_var *x) {
  dt_real sum = 0;
  DTI_UNROLL
  for (int k = 0; k < n; k++)
    sum += x[k].dti_value * x[k].dti_value;
  return scale * sum;
}

#endif
#endif
