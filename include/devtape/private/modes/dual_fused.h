/* The derivatives of variables with tangents in the two runs of a fused kernel. Each function here
 * takes a result `y` that has its value and its tangent, and returns it with its derivatives.
 *
 * A first run follows the value alone, as first_run.h does. In a second run the value and the
 * tangent each have an entry of the local tape. The tangent's entry has the slopes as its weights
 * for the operands' tangents, and their bends as those for the operands' values. */
#ifndef DEVTAPE_MODES_DUAL_FUSED_H
#define DEVTAPE_MODES_DUAL_FUSED_H

#include "first_run.h"
#include "second_run.h"

/* The tangent of v as a variable of its own, which has no tangent. */
DTI_INLINE dt_var dti_fused_tangent(const dt_thread *t, dt_var v) {
  return DTI_VAR(v.dti_tangent, v.dti_scale, dti_runs_first(t) ? v.dti_id : v.dti_tangent_id);
}

/* A first run's y, with the term of `like`. */
DTI_INLINE dt_var dti_first_run_like(dt_var y, dt_var like) {
  y.dti_scale = like.dti_scale;
  y.dti_id = like.dti_id;
  return y;
}

DTI_INLINE dt_var dti_with_entries(dt_var y, uint32_t id, uint32_t tangent_id) {
  y.dti_id = id;
  y.dti_tangent_id = tangent_id;
  return y;
}

/* A first run makes the tangent NaN where a bend is not finite, as a recording does. */
DTI_INLINE dt_var dti_check_bend(dt_var y, dt_var x, dt_real bend) {
  y.dti_tangent = ((x.dti_scale != 0) & !dti_is_finite(bend)) ? (dt_real)DTI_NAN : y.dti_tangent;
  return y;
}

/* y, whose slope by x has this bend. */
DTI_INLINE dt_var dti_fused_bend(dt_thread *t, dt_var y, dt_var x, dt_real bend) {
  if (dti_runs_first(t))
    return dti_check_bend(y, x, bend);
  y.dti_tangent_id =
      dti_local_link(t->dti_fused.tape, y.dti_tangent_id | DTI_MODERATE, 1, x.dti_id, bend);
  return y;
}

DTI_INLINE dt_var dti_fused_bends(dt_thread *t, dt_var y, dt_var a, dt_real bend_a, dt_var b,
                                  dt_real bend_b) {
  return dti_fused_bend(t, dti_fused_bend(t, y, a, bend_a), b, bend_b);
}

DTI_INLINE dt_var dti_fused_unary(dt_thread *t, dt_var y, dt_var x, dt_real slope, dt_real bend) {
  dti_local_tape *tape = t->dti_fused.tape;
  if (dti_runs_first(t))
    return dti_check_bend(dti_first_run_like(y, dti_first_run_result(t, 0, x, x)), x, bend);
  const uint32_t id = dti_local_link(tape, x.dti_id, slope, 0, 0);
  return dti_with_entries(y, id, dti_local_link(tape, x.dti_tangent_id, slope, x.dti_id, bend));
}

/* These three leave the bends to dti_fused_bend. `moderate` is DTI_MODERATE or 0. */
DTI_INLINE dt_var dti_fused_binary(dt_thread *t, dt_var y, dt_var a, dt_real slope_a, dt_var b,
                                   dt_real slope_b, uint32_t moderate) {
  dti_local_tape *tape = t->dti_fused.tape;
  if (dti_runs_first(t))
    return dti_first_run_like(y, dti_first_run_result(t, 0, a, b));
  const uint32_t id =
      dti_local_link(tape, a.dti_id | moderate, slope_a, b.dti_id | moderate, slope_b);
  return dti_with_entries(y, id,
                          dti_local_link(tape, a.dti_tangent_id | moderate, slope_a,
                                         b.dti_tangent_id | moderate, slope_b));
}

DTI_INLINE dt_var dti_fused_unary_over(dt_thread *t, dt_var y, dt_var x, dt_real dividend,
                                       dt_real divisor) {
  dti_local_tape *tape = t->dti_fused.tape;
  if (dti_runs_first(t))
    return dti_first_run_like(y, dti_first_run_result(t, 0, x, x));
  const dti_factors slope = dti_second_run_over(dividend, divisor);
  const uint32_t id = dti_local_over(tape, x.dti_id, slope);
  return dti_with_entries(y, id, dti_local_over(tape, x.dti_tangent_id, slope));
}

DTI_INLINE dt_var dti_fused_quotient(dt_thread *t, dt_var y, dt_var a, dt_var b) {
  dti_local_tape *tape = t->dti_fused.tape;
  if (dti_runs_first(t))
    return dti_first_run_like(y, dti_first_run_result(t, 0, a, b));
  const dti_quotient_slopes slopes = dti_second_run_slopes(y.dti_value, b.dti_value);
  const uint32_t id = dti_local_quotient(tape, a.dti_id, b.dti_id, slopes);
  return dti_with_entries(y, id,
                          dti_local_quotient(tape, a.dti_tangent_id, b.dti_tangent_id, slopes));
}

/* `bends` may be NULL. */
DTI_INLINE dt_var dti_fused_combine(dt_thread *t, dt_var y, dti_combination c,
                                    const dt_real *bends) {
  dti_local_tape *tape = t->dti_fused.tape;
  if (dti_runs_first(t))
    y = dti_first_run_like(y, dti_first_run_combine(t, c));
  else
    y.dti_id = dti_second_run_combine(tape, c).dti_id;
  DTI_UNROLL
  for (int k = 0; k < c.n; k++) {
    if (!dti_runs_first(t))
      y.dti_tangent_id = dti_local_link(tape, y.dti_tangent_id | DTI_MODERATE, 1,
                                        c.inputs[k].dti_tangent_id, dti_slope_in(c, k) * c.factor);
    if (bends)
      y = dti_fused_bend(t, y, c.inputs[k], bends[k] * c.factor);
  }
  return y;
}

#endif
