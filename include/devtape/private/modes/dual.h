/* The modes of dt_run, dt_launch and fused kernels in a file with DEVTAPE_SECOND_ORDER, where
 * variables have tangents. A recording differentiates the tangents too, as
 * recorder/dual_chain_rule.h describes, and so does a second run: see dual_fused.h.
 *
 * The tangents of an array are the values of its companion, which is an array like any other. What
 * is swept is the tangent of the loss. Its derivative by the tangents of an array is the gradient,
 * and that by the values is the gradient's tangent. So the records of tangents name the array, and
 * those of values name its companion. */
#ifndef DEVTAPE_MODES_DUAL_H
#define DEVTAPE_MODES_DUAL_H

#include "../recorder/dual_chain_rule.h"
#include "dual_pass.h"
#include "record.h"
#include "run.h"

#if DTI_HAS_FUSED
#include "dual_fused.h"
/* A result with its tangent, and in a fused kernel with the derivatives that `call` gives it. */
#define DTI_DERIVED(t, y, call) (dti_in_fused_run(t) ? (call) : (y))
#else
#define DTI_DERIVED(t, y, call) (y)
#endif

DTI_INLINE bool dti_in_dual_pass(const dt_thread *t) {
  return t->dti_mode == DTI_MODE_FOLD && t->dti_dual_pass;
}

DTI_INLINE bool dti_is_dual(const dt_thread *t) {
  return t->dti_mode == DTI_MODE_RUN || t->dti_mode == DTI_MODE_RECORD || dti_in_dual_pass(t) ||
         dti_in_fused_run(t);
}

DTI_INLINE bool dti_dual_records(const dt_thread *t) { return t->dti_mode == DTI_MODE_RECORD; }

/* Whether an operation on variables with these ids calls the recorder. Much of a function that is
 * differentiated depends only on constant inputs, and the compiler knows where it is in one. */
DTI_INLINE bool dti_joins(const dt_thread *t, uint32_t ids) {
  return dti_dual_records(t) && (!t->dti_differentiates || ids);
}

/* Whether the bends of slopes count. */
DTI_INLINE bool dti_takes_bends(const dt_thread *t) {
  return dti_dual_records(t) || dti_in_dual_pass(t) || dti_in_fused_run(t);
}

/* Whether tangents may be other than 0. They come from arrays, or else from dt_differentiate. */
DTI_INLINE bool dti_has_tangents(const dt_thread *t) {
  return dti_is_dual(t) && (t->dti_info.tangents || t->dti_differentiates);
}

/* Whether an operation on these variables needs the bends of its slopes. */
DTI_INLINE bool dti_needs_bends(const dt_thread *t, int n, const dt_var *x) {
  bool moves = false, varies = false;
  DTI_UNROLL
  for (int k = 0; k < n; k++) {
    moves |= !dti_is_zero(x[k].dti_tangent);
    varies |= x[k].dti_id != 0;
  }
  return dti_takes_bends(t) && moves && varies;
}

/* Until dti_resume_tape, the thread records nothing and reads no tangents of arrays. */
typedef struct {
  uint32_t mode, tangents, differentiates, paused;
} dti_paused_tape;

DTI_INLINE dti_paused_tape dti_pause_tape(dt_thread *t) {
  const dti_paused_tape before = {t->dti_mode, t->dti_info.tangents, t->dti_differentiates,
                                  t->dti_paused};
  t->dti_paused |= dti_dual_records(t);
  t->dti_mode = DTI_MODE_RUN;
  t->dti_info.tangents = t->dti_differentiates = 0;
  return before;
}

DTI_INLINE void dti_resume_tape(dt_thread *t, dti_paused_tape before) {
  t->dti_mode = before.mode;
  t->dti_info.tangents = before.tangents;
  t->dti_differentiates = before.differentiates;
  t->dti_paused = before.paused;
}

/* The companions of shared arrays take the second half of the room. */
DTI_INLINE void dti_dual_begin(dt_thread *t, const dti_launch *launch) {
  uint32_t half = launch->shared / 2;
  if (!launch->tangents || !half)
    return;
  t->dti_info.shared = dti_clear_shared_room(t, half, 2 * half) ? half : 0;
  dti_report_fault(t);
}

DTI_INLINE bool dti_has_companion(const dt_thread *t, dti_access at) {
  return dti_is_dual(t) && !t->dti_fold_depth && t->dti_info.tangents && at.inside &&
         at.array->dti_which.active;
}

DTI_INLINE dt_array dti_companion_of(const dt_thread *t, const dt_array *a) {
  dt_array companion = *a;
  const dti_slot *entry = a->dti_which.entry;
  if (entry) {
    companion.value = (dt_real *)entry->tangents;
    companion.dti_which.entry = entry->companion;
    companion.dti_which.slot = entry->companion_number;
    companion.dti_which.generation = entry->companion_generation;
  } else {
    companion.dti_which.first += t->dti_info.shared;
    companion.value = dti_shared_room(t) + companion.dti_which.first;
  }
  return companion;
}

DTI_INLINE dti_access dti_same_place(const dt_array *array, dti_access at) {
  at.array = array;
  return at;
}

DTI_INLINE dt_var dti_with_tangent(dt_real value, dt_real tangent) {
  return dti_dual_var(value, DTI_LITERAL(dti_dual, tangent, 0, 0, 0, 0));
}

/* A function that is differentiated is short of a GPU's registers, and the result of a call would
 * come back through memory. */
DTI_INLINE dti_dual dti_join_one_dual(const dt_thread *t, dti_dual x, dt_real slope, dt_real bend) {
  return DTI_ON_GPU && t->dti_differentiates ? dti_dual_times(t->dti_stream, x, slope, bend)
                                             : dti_join_dual(t->dti_stream, x, slope, bend);
}

DTI_INLINE dt_var dti_dual_unary(dt_thread *t, dt_var x, dt_real value, dt_real slope,
                                 dt_real bend) {
  if (dti_in_dual_pass(t))
    return dti_dual_var(value, dti_pass_times(dti_dual_of(x), slope, bend));
  if (dti_joins(t, x.dti_id))
    return dti_dual_var(value, dti_join_one_dual(t, dti_dual_of(x), slope, bend));
  const dt_var y = dti_with_tangent(value, dti_times(x.dti_tangent, slope));
  return DTI_DERIVED(t, y, dti_fused_unary(t, y, x, slope, bend));
}

/* The same without a bend. */
DTI_INLINE dt_var dti_dual_scaled(dt_thread *t, dt_var x, dt_real value, dt_real slope) {
  return dti_in_dual_pass(t) ? dti_dual_var(value, dti_pass_scaled(dti_dual_of(x), slope))
                             : dti_dual_unary(t, x, value, slope, 0);
}

DTI_INLINE dt_var dti_dual_signed(dt_thread *t, dt_var x, dt_real value, dt_real sign) {
  if (sign < 0 && dti_in_fused_run(t))
    return dti_dual_unary(t, x, value, sign, 0);
  return dti_dual_var(value, DTI_LITERAL(dti_dual, sign * x.dti_tangent, sign * x.dti_scale,
                                         sign * x.dti_bend, x.dti_id, x.dti_tangent_id));
}

DTI_INLINE dt_var dti_dual_binary(dt_thread *t, dt_var a, dt_var b, dt_real value, dt_real slope_a,
                                  dt_real slope_b, dt_real bend_a, dt_real bend_b) {
  if (dti_in_dual_pass(t))
    return dti_dual_var(value, dti_pass_sum(t, dti_pass_times(dti_dual_of(a), slope_a, bend_a),
                                            dti_pass_times(dti_dual_of(b), slope_b, bend_b)));
  if (dti_joins(t, a.dti_id | b.dti_id))
    return dti_dual_var(value, dti_join_duals(t->dti_stream, dti_dual_of(a), slope_a, bend_a,
                                              dti_dual_of(b), slope_b, bend_b, ++t->dti_sums));
  const dt_var y = dti_with_tangent(value, dti_times(a.dti_tangent, slope_a) +
                                               dti_times(b.dti_tangent, slope_b));
  return DTI_DERIVED(
      t, y,
      dti_fused_bends(t, dti_fused_binary(t, y, a, slope_a, b, slope_b, 0), a, bend_a, b, bend_b));
}

/* The same without bends, for which a second run takes no entries. In a `sum` the slopes are 1 or
 * -1, and a first run keeps the tangent of a long one from drifting. */
DTI_INLINE dt_var dti_dual_linear(dt_thread *t, dt_var a, dt_var b, dt_real value, dt_real slope_a,
                                  dt_real slope_b, bool sum) {
  if (dti_in_dual_pass(t))
    return dti_dual_var(value, dti_pass_sum(t, dti_pass_scaled(dti_dual_of(a), slope_a),
                                            dti_pass_scaled(dti_dual_of(b), slope_b)));
#if DTI_HAS_FUSED
  if (dti_in_fused_run(t)) {
    const dt_real of_a = sum ? a.dti_tangent : dti_times(a.dti_tangent, slope_a);
    const dt_real of_b = sum ? b.dti_tangent * slope_b : dti_times(b.dti_tangent, slope_b);
    t->dti_sums += sum && dti_runs_first(t);
    const dt_var y = dti_with_tangent(value, sum ? dti_fold_add(t, of_a, of_b) : of_a + of_b);
    return dti_fused_binary(t, y, a, slope_a, b, slope_b, sum ? DTI_MODERATE : 0);
  }
#endif
  if (!sum || !dti_joins(t, a.dti_id | b.dti_id))
    return dti_dual_binary(t, a, b, value, slope_a, slope_b, 0, 0);
  b = dti_dual_signed(t, b, value, slope_b);
  return dti_dual_var(
      value, dti_join_dual_sum(t->dti_stream, dti_dual_of(a), dti_dual_of(b), ++t->dti_sums));
}

/* a / b, where a zero dividend wins. */
DTI_INLINE dt_real dti_tangent_over(dt_real a, dt_real b) {
  return dti_is_zero(a) ? 0 : dti_over(a, b);
}

/* The slope is dividend / divisor, and goes with the divisor to the given power. */
DTI_INLINE dt_var dti_dual_unary_over(dt_thread *t, dt_var x, dt_real value, dt_real dividend,
                                      dt_real divisor, dt_real power) {
  const dt_real tangent = dti_times(dti_tangent_over(x.dti_tangent, divisor), dividend);
  const dt_real bend = dti_tangent_over(power * tangent, divisor);
  if (dti_in_dual_pass(t))
    return dti_dual_unary(t, x, value,
                          dti_fold_slope(dti_over_moderate(dividend, divisor), dividend), bend);
  if (dti_dual_records(t))
    return dti_dual_var(
        value, dti_dual_times_quotient(t->dti_stream, dti_dual_of(x), dividend, divisor, bend));
  const dt_var y = dti_with_tangent(value, tangent);
  return DTI_DERIVED(t, y,
                     dti_fused_bend(t, dti_fused_unary_over(t, y, x, dividend, divisor), x, bend));
}

/* The bends of the slopes of a / b by a and by b, from their tangents. */
DTI_INLINE dti_factors dti_quotient_bends(dt_real a, dt_real b, dt_real quotient, dt_real divisor) {
  const dt_real rate = dti_tangent_over(b, divisor);
  return DTI_LITERAL(
      dti_factors, dti_tangent_over(-rate, divisor),
      dti_tangent_over(2 * dti_times(quotient, rate) - dti_tangent_over(a, divisor), divisor));
}

DTI_OUTLINE dti_dual dti_join_dual_quotient(dti_stream_handle stream, dti_dual a, dti_dual b,
                                            dt_real quotient, dt_real divisor, uint32_t count) {
  dt_real slope_a = dti_over(1, divisor), slope_b = -quotient * slope_a;
  dti_factors bends = dti_quotient_bends(a.tangent, b.tangent, quotient, divisor);
  if (DTI_RARELY(!(dti_is_normal(slope_a) & (dti_is_normal(slope_b) | dti_is_tiny(quotient))))) {
    a = dti_dual_times_quotient(stream, a, 1, divisor, bends.first);
    b = dti_dual_times_quotient(stream, b, -quotient, divisor, bends.second);
    slope_a = slope_b = 1;
    bends.first = bends.second = 0;
  }
  return dti_join_duals(stream, a, slope_a, bends.first, b, slope_b, bends.second, count);
}

DTI_INLINE dt_var dti_dual_quotient(dt_thread *t, dt_var a, dt_var b, dt_real value) {
  const dt_real divisor = b.dti_value;
  if (dti_dual_records(t))
    return dti_dual_var(value, dti_join_dual_quotient(t->dti_stream, dti_dual_of(a), dti_dual_of(b),
                                                      value, divisor, ++t->dti_sums));
  const dti_factors bends = dti_quotient_bends(a.dti_tangent, b.dti_tangent, value, divisor);
  if (dti_in_dual_pass(t)) {
    const dt_real inverse = dti_fold_slope(dti_over_moderate(1, divisor), 1);
    return dti_dual_binary(t, a, b, value, inverse, dti_fold_slope(-value * inverse, value),
                           bends.first, bends.second);
  }
  const dt_var y = dti_with_tangent(
      value, dti_tangent_over(a.dti_tangent - dti_times(value, b.dti_tangent), divisor));
  return DTI_DERIVED(
      t, y, dti_fused_bends(t, dti_fused_quotient(t, y, a, b), a, bends.first, b, bends.second));
}

/* An operation on at most DTI_CHUNK variables as three of the usual kind, whose operands stay in
 * registers. That serves unless a product is not finite. */
DTI_INLINE dti_dual dti_record_dual_chunk(dt_thread *t, dti_combination c, const dt_real *bends) {
  dti_operand_term values[DTI_CHUNK], tangents[DTI_CHUNK], bent[DTI_CHUNK];
  dt_real tangent = 0, sizes = 0;
  uint32_t tangent_ids = 0;
  dti_take_operands(c, 0, DTI_CHUNK, values);
  DTI_UNROLL
  for (int k = 0; k < DTI_CHUNK; k++) {
    const dt_var x = k < c.n ? c.inputs[k] : dti_constant(0);
    const dt_real slope = values[k].slope;
    tangents[k] = DTI_LITERAL(dti_operand_term,
                              {x.dti_tangent_id ? x.dti_scale : 0, x.dti_tangent_id}, slope);
    bent[k] = DTI_LITERAL(dti_operand_term, {(dt_real)(x.dti_id != 0), x.dti_id}, 0);
    if (k >= c.n)
      continue;
    bent[k].slope = x.dti_bend * slope + (bends ? x.dti_scale * bends[k] : -(dt_real)0);
    tangent += x.dti_tangent * (slope * c.factor);
    sizes += DTI_MATH(fabs)(bent[k].slope);
    tangent_ids |= x.dti_tangent_id;
  }
  const uint32_t count = ++t->dti_sums, form = c.slopes ? DTI_FORM_VARIABLES : DTI_FORM_SUM;
  if (DTI_RARELY(!dti_is_finite(tangent + sizes))) {
    dt_var waiting[DTI_CHUNK];
    dt_real numbers[2][DTI_CHUNK];
    DTI_KEEP_APART(waiting, numbers);
    DTI_UNROLL
    for (int k = 0; k < DTI_CHUNK; k++)
      if (k < c.n) {
        waiting[k] = c.inputs[k];
        numbers[0][k] = values[k].slope;
        numbers[1][k] = bends ? bends[k] : 0;
      }
    return dti_join_many_duals(t->dti_stream, c.n, waiting, numbers[0], numbers[1], c.factor,
                               count);
  }
  dti_term by_tangents = {0, 0}, by_values = {0, 0};
  const dti_term of_value = dti_record_chunk(t, form, c.factor, c.n, values);
  if (tangent_ids)
    by_tangents = dti_record_chunk(t, form, c.factor, c.n, tangents);
  if (!dti_all(dti_active(), sizes == 0))
    by_values = dti_record_chunk(t, DTI_FORM_VARIABLES, c.factor, c.n, bent);
  return dti_dual_from_three_terms(t->dti_stream, tangent, of_value, by_tangents, by_values);
}

/* An operation on a few variables, of which all but one are constants with tangents. */
DTI_INLINE dti_dual dti_join_lone_operand(dt_thread *t, dti_combination c, const dt_real *bends) {
  dti_dual lone = {0, 0, 0, 0, 0};
  dt_real slope = 0, bend = 0, others = -(dt_real)0;
  DTI_UNROLL
  for (int k = 0; k < c.n; k++) {
    if (c.inputs[k].dti_id) {
      lone = dti_dual_of(c.inputs[k]);
      slope = dti_slope_in(c, k);
      bend = bends ? bends[k] : 0;
    } else {
      others += dti_times(c.inputs[k].dti_tangent, dti_slope_in(c, k));
    }
  }
  lone = dti_join_one_dual(t, lone, slope, bend);
  lone.tangent += others;
  return lone;
}

/* Only the Jacobian of a fold has a factor other than 1. `bends` may be NULL. */
DTI_INLINE dt_var dti_dual_combine(dt_thread *t, dti_combination c, const dt_real *bends) {
  uint32_t ids = c.factor != 1 ? 2 : 0; /* how many there are, or more */
  DTI_UNROLL
  for (int k = 0; t->dti_differentiates && k < c.n; k++)
    ids += c.inputs[k].dti_id != 0;
  if (dti_dual_records(t) && c.n <= 3 && ids == 1)
    return dti_dual_var(c.value, dti_join_lone_operand(t, c, bends));
  if (dti_joins(t, ids))
    return dti_dual_var(c.value, c.n <= DTI_CHUNK
                                     ? dti_record_dual_chunk(t, c, bends)
                                     : dti_join_many_duals(t->dti_stream, c.n, c.inputs, c.slopes,
                                                           bends, c.factor, ++t->dti_sums));
  dti_dual sum = {-(dt_real)0, -(dt_real)0, -(dt_real)0, 0, 0};
  DTI_UNROLL
  for (int k = 0; k < c.n; k++) {
    const dti_dual x = dti_dual_of(c.inputs[k]);
    const dt_real slope = dti_slope_in(c, k);
    if (dti_in_dual_pass(t))
      sum = dti_pass_sum(t, sum,
                         bends ? dti_pass_times(x, slope, bends[k]) : dti_pass_scaled(x, slope));
    else
      sum.tangent += dti_times(x.tangent, slope);
  }
  if (dti_in_dual_pass(t))
    return dti_dual_var(c.value, sum);
  const dt_var y = dti_with_tangent(c.value, sum.tangent);
  return DTI_DERIVED(t, y, dti_fused_combine(t, y, c, bends));
}

/* As in dti_record_select, a chosen constant takes the other's ids. A pass always joins them. */
DTI_INLINE dt_var dti_dual_select(dt_thread *t, bool condition, dt_var a, dt_var b) {
  dt_var chosen = condition ? a : b;
  if (dti_in_fused_run(t))
    return dti_dual_linear(t, a, b, chosen.dti_value, condition ? 1 : 0, condition ? 0 : 1, false);
  if (dti_in_dual_pass(t) || !chosen.dti_id) {
    chosen.dti_id = a.dti_id | b.dti_id;
    chosen.dti_tangent_id = a.dti_tangent_id | b.dti_tangent_id;
  }
  return chosen;
}

/* The tangent of v as a variable of its own, which has no tangent. */
DTI_INLINE dt_var dti_tangent_as_var(dt_thread *t, dt_var v) {
  if (dti_dual_records(t))
    return dti_var(v.dti_tangent, dti_term_of_tangent(t->dti_stream, dti_dual_of(v)));
  return DTI_DERIVED(t, dti_constant(v.dti_tangent), dti_fused_tangent(t, v));
}

/* Notes the fault of a result that depends on a curvature which does not exist. */
DTI_INLINE void dti_check_tangent(dt_thread *t, dt_var v) {
  dti_fault_if(t,
               (dti_dual_records(t) || dti_runs_first(t)) && dti_is_finite(v.dti_value) &&
                   !dti_is_finite(v.dti_tangent),
               DTI_FAULT_NO_CURVATURE, 0);
}

/* A collective of a variable with no tangent. */
DTI_INLINE dt_var dti_meet_once(dt_thread *t, dti_meeting call, dt_var v) {
#if DTI_HAS_FUSED
  if (dti_in_fused_run(t))
    return dti_runs_first(t) ? dti_first_run_collective(t, call, v)
                             : dti_second_run_collective(t, call, v);
#endif
  return dti_meet(t, call, v, dti_dual_records(t));
}

/* The values meet, and then the tangents. For a maximum, a count of the ties comes between. A fused
 * kernel does all this without tangents too, so that its count of entries is known. */
DTI_INLINE dt_var dti_dual_collective(dt_thread *t, dti_meeting call, dt_var v) {
  dt_var result = dti_meet_once(t, call, dti_var(v.dti_value, dti_term_of(v)));
  if (call.kind == DTI_SYNC || !(t->dti_info.tangents || dti_in_fused_run(t)))
    return result;
  if (call.kind == DTI_MAX) {
    bool equal = v.dti_value == result.dti_value;
    call.kind = DTI_SUM;
    dt_real ties = dti_meet_once(t, call, dti_constant(equal ? 1 : 0)).dti_value;
    v = dti_dual_unary(t, v, v.dti_value, equal ? 1 / ties : 0, 0);
  }
  const dt_var tangent = dti_meet_once(t, call, dti_tangent_as_var(t, v));
  if (dti_dual_records(t))
    return dti_dual_var(result.dti_value,
                        dti_dual_from_terms(t->dti_stream, tangent.dti_value, dti_term_of(result),
                                            dti_term_of(tangent)));
  result.dti_tangent = tangent.dti_value;
  result.dti_tangent_id = dti_runs_second(t) ? tangent.dti_id : 0;
  return result;
}

/* Follows the usual record of a load, which becomes that of the tangents. */
DTI_INLINE void dti_dual_load(dt_thread *t, dti_access companion, int n, const dt_real *tangents,
                              dt_var *out) {
  dt_var values[DTI_CHUNK] = DTI_ZEROED;
  if (dti_dual_records(t))
    dti_record_load(t, companion, n, values);
  DTI_UNROLL
  for (int k = 0; k < n; k++) {
    out[k].dti_tangent = tangents[k];
    out[k].dti_tangent_id = out[k].dti_id;
    out[k].dti_id = values[k].dti_id;
  }
}

#undef DTI_DERIVED

#endif
