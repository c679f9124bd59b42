/* The primitives that all operations are made of, and the only place that asks for the thread's
 * mode. No switch has a default, so the compiler names each one that a new mode is missing from. In
 * a kernel's own code the mode is a constant, and one case is left. */
#ifndef DEVTAPE_MODES_DISPATCH_H
#define DEVTAPE_MODES_DISPATCH_H

#include "fold.h"
#include "product.h"
#include "record.h"
#include "run.h"
#include "tangent.h"

/* A function from a file that lacks a switch of its kernel can't go on with the thread. */
#define DTI_LACKS_MODE (t->dti_fault = DTI_FAULT_SWITCH, dti_constant(DTI_NAN))

#if DTI_HAS_TRACE
#include "trace.h"
#define DTI_TRACED(call) call
#else
#define DTI_TRACED(call) DTI_LACKS_MODE
#endif

/* Variables that may have tangents take another way through each primitive. */
#if DTI_HAS_SECOND_ORDER
#include "dual_product.h"
#define DTI_RETURN_IF_DUAL(result)                                                                 \
  if (dti_is_dual(t))                                                                              \
  return result
#else
#define DTI_RETURN_IF_DUAL(result) (void)0
#endif

#if DTI_HAS_FORWARD
#define DTI_FORWARDED(call) call
#else
#define DTI_FORWARDED(call) (t->dti_fold_depth ? dti_constant(DTI_NAN) : DTI_LACKS_MODE)
#endif

#if DTI_HAS_FUSED
#include "first_run.h"
#include "second_run.h"
#define DTI_FUSED(call) (DTI_MAY_BE_FUSED ? call : dti_constant(DTI_NAN))
#define DTI_FUSED_STEP(call) (DTI_MAY_BE_FUSED ? call : (void)0)
#else
#define DTI_FUSED(call) dti_constant(DTI_NAN)
#define DTI_FUSED_STEP(call) (void)0
#endif

/* The two cases of fused kernels, for an operation on a and b. */
#define DTI_FUSED_CASES(a, slope_a, b, slope_b)                                                    \
  case DTI_MODE_FIRST_RUN:                                                                         \
    return DTI_FUSED(dti_first_run_result(t, value, a, b));                                        \
  case DTI_MODE_SECOND_RUN:                                                                        \
    return DTI_FUSED(dti_second_run_result(t, value, (a).dti_id, slope_a, (b).dti_id, slope_b))

/* Starts a thread in the mode for a kind of launch. */
DTI_INLINE void dti_begin(dt_thread *t, const dti_launch *launch, uint32_t kind) {
  if (kind == DTI_LAUNCH_RUN) {
    dti_run_begin(t);
  } else if (kind == DTI_LAUNCH_TANGENTS) {
    dti_tangent_begin(t, launch);
  } else {
    dti_record_begin(t);
    DTI_IF_TRACE(dti_trace_begin(t));
  }
  DTI_IF_SECOND_ORDER(dti_dual_begin(t, launch));
}

DTI_INLINE bool dti_only_runs(const dt_thread *t) { return t->dti_mode == DTI_MODE_RUN; }

/* Whether the thread writes a tape. A fold then takes a Jacobian, and is otherwise a plain call. */
DTI_INLINE bool dti_records(const dt_thread *t) {
  return t->dti_mode == DTI_MODE_RECORD || (DTI_HAS_TRACE && t->dti_mode == DTI_MODE_TRACE);
}

/* Whether the thread is in passes that nvcc merges, which it does only where they have no branch.
 */
DTI_INLINE bool dti_merges_passes(const dt_thread *t) {
  return DTI_ON_GPU && t->dti_mode == DTI_MODE_FOLD;
}

DTI_INLINE void dti_end(dt_thread *t) {
  dti_report_fault(t);
  if (dti_records(t))
    dti_close_stream(t);
  t->dti_mode = DTI_MODE_RUN;
  t->dti_ended = 1;
}

/* What a thread returns to after a pass of a fold. A quick pass counts its own sums, from 0. */
typedef struct {
  uint32_t mode, sums;
  DTI_IF_SECOND_ORDER(uint32_t dual_pass;)
} dti_outer_mode;

DTI_INLINE dti_outer_mode dti_enter_pass(dt_thread *t, bool quick) {
  dti_outer_mode outer = {t->dti_mode, t->dti_sums DTI_IF_SECOND_ORDER(, t->dti_dual_pass)};
  DTI_IF_SECOND_ORDER(t->dti_dual_pass = 0);
  t->dti_mode = quick ? DTI_MODE_FOLD : DTI_MODE_TANGENT;
  t->dti_sums = quick ? 0 : t->dti_sums;
  t->dti_fold_depth++;
  return outer;
}

DTI_INLINE void dti_leave_pass(dt_thread *t, dti_outer_mode outer) {
  t->dti_sums = t->dti_mode == DTI_MODE_FOLD ? outer.sums : t->dti_sums;
  t->dti_mode = outer.mode;
  DTI_IF_SECOND_ORDER(t->dti_dual_pass = outer.dual_pass);
  t->dti_fold_depth--;
}

/* An operation on x whose result is a constant. */
DTI_INLINE dt_var dti_flat(dt_thread *t, dt_var x, dt_real value) {
  (void)x;
  return t->dti_mode == DTI_MODE_TRACE ? DTI_TRACED(dti_trace_flat(t, x, value))
                                       : dti_constant(value);
}

/* An operation on x, from its value and its slope. */
DTI_AT_END_OF_FILE
DTI_INLINE dt_var dti_unary(dt_thread *t, dt_var x, dt_real value, dt_real slope) {
  DTI_RETURN_IF_DUAL(dti_dual_scaled(t, x, value, slope));
  dti_term term = {0, 0};
  switch ((enum dti_mode)t->dti_mode) {
  case DTI_MODE_RUN:
    break;
  case DTI_MODE_RECORD:
    term = dti_record_unary(t, dti_term_of(x), slope);
    break;
  case DTI_MODE_FOLD:
    term = dti_fold_unary(dti_term_of(x), slope);
    break;
  case DTI_MODE_TANGENT:
    term = dti_tangent_unary(dti_term_of(x), slope);
    break;
  case DTI_MODE_TRACE:
    return DTI_TRACED(dti_trace_unary(t, x, value, slope));
    DTI_FUSED_CASES(x, slope, dti_constant(0), 0);
  }
  return DTI_VAR(value, term.scale, term.id);
}

/* The same for a slope of 1 or -1, which every kind of term takes in the same way. */
DTI_AT_END_OF_FILE
DTI_INLINE dt_var dti_signed(dt_thread *t, dt_var x, dt_real value, dt_real sign) {
  DTI_RETURN_IF_DUAL(dti_dual_signed(t, x, value, sign));
  if (t->dti_mode == DTI_MODE_TRACE)
    return DTI_TRACED(dti_trace_unary(t, x, value, sign));
  if (DTI_MAY_BE_FUSED && t->dti_mode == DTI_MODE_SECOND_RUN && sign < 0)
    return DTI_FUSED(dti_second_run_result(t, value, x.dti_id | DTI_MODERATE, sign, 0, 0));
  if (dti_runs_first(t))
    return DTI_VAR(value, x.dti_scale, x.dti_id);
  return DTI_VAR(value, sign * x.dti_scale, x.dti_id);
}

/* An operation on a and b, from its value and its two slopes. */
DTI_AT_END_OF_FILE
DTI_INLINE dt_var dti_binary(dt_thread *t, dt_var a, dt_var b, dt_real value, dt_real slope_a,
                             dt_real slope_b) {
  DTI_RETURN_IF_DUAL(dti_dual_linear(t, a, b, value, slope_a, slope_b, false));
  dti_term term = {0, 0};
  switch ((enum dti_mode)t->dti_mode) {
  case DTI_MODE_RUN:
    break;
  case DTI_MODE_RECORD:
    term = dti_record_binary(t, dti_term_of(a), slope_a, dti_term_of(b), slope_b);
    break;
  case DTI_MODE_FOLD:
    term = dti_fold_binary(dti_term_of(a), slope_a, dti_term_of(b), slope_b);
    break;
  case DTI_MODE_TANGENT:
    term = dti_tangent_binary(t, dti_term_of(a), slope_a, dti_term_of(b), slope_b);
    break;
  case DTI_MODE_TRACE:
    return DTI_TRACED(dti_trace_binary(t, a, b, value, slope_a, slope_b, false));
    DTI_FUSED_CASES(a, slope_a, b, slope_b);
  }
  return DTI_VAR(value, term.scale, term.id);
}

/* The slope of an operation by *x, where that is `quotient`: dividend / divisor. If the quotient is
 * lost, *x takes on one of its two factors as an operation of its own, and the slope is the other.
 */
DTI_AT_END_OF_FILE
DTI_INLINE dt_real dti_quotient_slope(dt_thread *t, dt_var *x, dt_real quotient, dt_real dividend,
                                      dt_real divisor) {
  if (t->dti_mode == DTI_MODE_FOLD)
    return dti_fold_slope(quotient, dividend);
#if DTI_HAS_FUSED && !DTI_HAS_SECOND_ORDER
  if (dti_runs_second(t))
    return dti_second_run_slope(t->dti_fused.tape, x, quotient, dividend, divisor);
  if (dti_runs_first(t))
    return quotient;
#endif
  const bool lost = dti_quotient_is_lost(quotient, dividend, divisor);
  dti_factors slope = {1, quotient};
  if (DTI_RARELY(lost))
    slope = dti_split_quotient(dividend, divisor);
  if (DTI_RARELY(lost) || dti_runs_second(t))
    *x = dti_unary(t, *x, x->dti_value, slope.first);
  return slope.second;
}

/* x, with a slope of `factor` where that is `needed`, which is seldom. A second run takes its entry
 * in any case, so that its ids stay known. */
DTI_AT_END_OF_FILE
DTI_INLINE dt_var dti_rescale_if(dt_thread *t, bool needed, dt_var x, dt_real factor) {
  if (DTI_MAY_BE_FUSED && t->dti_mode == DTI_MODE_SECOND_RUN)
    return dti_unary(t, x, x.dti_value, needed ? factor : 1);
  return DTI_RARELY(needed) ? dti_unary(t, x, x.dti_value, factor) : x;
}

/* The next two primitives in terms of those above, for a mode that has no shorter way. */
DTI_INLINE dt_var dti_unary_over_in_steps(dt_thread *t, dt_var x, dt_real value, dt_real dividend,
                                          dt_real divisor) {
  dt_real slope = dti_quotient_slope(t, &x, dti_over(dividend, divisor), dividend, divisor);
  return dti_unary(t, x, value, slope);
}

DTI_INLINE dt_var dti_quotient_in_steps(dt_thread *t, dt_var a, dt_var b, dt_real value) {
  dt_real divisor = b.dti_value, inverse = dti_over(1, divisor);
  dt_real slope_a = dti_quotient_slope(t, &a, inverse, 1, divisor);
  dt_real slope_b = dti_quotient_slope(t, &b, dti_over(-value, divisor), -value, divisor);
  return dti_binary(t, a, b, value, slope_a, slope_b);
}

/* An operation on x whose slope is dividend / divisor. */
DTI_AT_END_OF_FILE
DTI_INLINE dt_var dti_unary_over(dt_thread *t, dt_var x, dt_real value, dt_real dividend,
                                 dt_real divisor) {
  dti_term term = {0, 0};
  switch ((enum dti_mode)t->dti_mode) {
  case DTI_MODE_RUN:
    break;
  case DTI_MODE_RECORD:
    term = dti_record_unary_over(t, dti_term_of(x), dividend, divisor);
    break;
  case DTI_MODE_FOLD:
    term = dti_fold_unary_over(dti_term_of(x), dividend, divisor);
    break;
  case DTI_MODE_TANGENT:
    term = dti_tangent_unary_over(dti_term_of(x), dividend, divisor);
    break;
  case DTI_MODE_TRACE:
    return DTI_TRACED(dti_unary_over_in_steps(t, x, value, dividend, divisor));
  case DTI_MODE_FIRST_RUN:
    return DTI_FUSED(dti_first_run_result(t, value, x, x));
  case DTI_MODE_SECOND_RUN:
    return DTI_FUSED(dti_second_run_unary_over(t->dti_fused.tape, x, value, dividend, divisor));
  }
  return DTI_VAR(value, term.scale, term.id);
}

/* a / b, which is `value`. The slope by b comes from that, since b^2 can overflow. */
DTI_AT_END_OF_FILE
DTI_INLINE dt_var dti_quotient(dt_thread *t, dt_var a, dt_var b, dt_real value) {
  DTI_RETURN_IF_DUAL(dti_dual_quotient(t, a, b, value));
  dti_term term = {0, 0};
  switch ((enum dti_mode)t->dti_mode) {
  case DTI_MODE_RUN:
    break;
  case DTI_MODE_RECORD:
    term = dti_record_quotient(t, dti_term_of(a), dti_term_of(b), value, b.dti_value);
    break;
  case DTI_MODE_FOLD:
    term = dti_fold_quotient(dti_term_of(a), dti_term_of(b), value, b.dti_value);
    break;
  case DTI_MODE_TANGENT:
    term = dti_tangent_quotient(t, dti_term_of(a), dti_term_of(b), value, b.dti_value);
    break;
  case DTI_MODE_TRACE:
    return DTI_TRACED(dti_quotient_in_steps(t, a, b, value));
  case DTI_MODE_FIRST_RUN:
    return DTI_FUSED(dti_first_run_result(t, value, a, b));
  case DTI_MODE_SECOND_RUN:
    return DTI_FUSED(dti_second_run_quotient(t->dti_fused.tape, a, b, value));
  }
  return DTI_VAR(value, term.scale, term.id);
}

/* An operation on a and b whose slopes are 1 and `sign`, which is 1 or -1. */
DTI_AT_END_OF_FILE
DTI_INLINE dt_var dti_signed_sum(dt_thread *t, dt_var a, dt_var b, dt_real value, dt_real sign) {
  DTI_RETURN_IF_DUAL(dti_dual_linear(t, a, b, value, 1, sign, true));
  dti_term term = {0, 0};
  switch ((enum dti_mode)t->dti_mode) {
  case DTI_MODE_RUN:
    break;
  case DTI_MODE_RECORD:
    term = dti_record_sum(t, dti_term_of(a), dti_make_term(sign * b.dti_scale, b.dti_id));
    break;
  case DTI_MODE_FOLD:
    term = dti_fold_sum(t, dti_term_of(a), dti_make_term(sign * b.dti_scale, b.dti_id));
    break;
  case DTI_MODE_TANGENT:
    term = dti_tangent_binary(t, dti_term_of(a), 1, dti_term_of(b), sign);
    break;
  case DTI_MODE_TRACE:
    return DTI_TRACED(dti_trace_binary(t, a, b, value, 1, sign, true));
  case DTI_MODE_FIRST_RUN:
    return DTI_FUSED(dti_first_run_result(t, value, a, b));
  case DTI_MODE_SECOND_RUN:
    return DTI_FUSED(
        dti_second_run_result(t, value, a.dti_id | DTI_MODERATE, 1, b.dti_id | DTI_MODERATE, sign));
  }
  return DTI_VAR(value, term.scale, term.id);
}

/* An operation on any number of variables. `ternary` marks one of three inputs, two of which often
 * have one id, and with a factor of 1. */
DTI_AT_END_OF_FILE
DTI_INLINE dt_var dti_combine(dt_thread *t, dti_combination c, bool ternary) {
  DTI_RETURN_IF_DUAL(dti_dual_combine(t, c, NULL));
  switch ((enum dti_mode)t->dti_mode) {
  case DTI_MODE_RUN:
    break;
  case DTI_MODE_RECORD:
    return ternary ? dti_record_ternary(t, c) : dti_record_combine(t, c);
  case DTI_MODE_FOLD:
    return dti_fold_combine(t, c);
  case DTI_MODE_TANGENT:
    return dti_tangent_combine(t, c);
  case DTI_MODE_TRACE:
    return DTI_TRACED(ternary ? dti_trace_ternary(t, c) : dti_trace_combine(t, c));
  case DTI_MODE_FIRST_RUN:
    return DTI_FUSED(dti_first_run_combine(t, c));
  case DTI_MODE_SECOND_RUN:
    return DTI_FUSED(dti_second_run_combine(t->dti_fused.tape, c));
  }
  return dti_constant(c.value);
}

/* The same for an output of a fold. `reached` has a bit for each input that it depends on. */
DTI_INLINE dt_var dti_combine_row(dt_thread *t, dti_combination c, uint32_t reached) {
  return t->dti_mode == DTI_MODE_RECORD ? dti_record_row(t, c, reached) : dti_combine(t, c, false);
}

/* a if the condition holds, else b. */
DTI_AT_END_OF_FILE
DTI_INLINE dt_var dti_select(dt_thread *t, bool condition, dt_var a, dt_var b) {
  DTI_RETURN_IF_DUAL(dti_dual_select(t, condition, a, b));
  const dt_real value = condition ? a.dti_value : b.dti_value;
  switch ((enum dti_mode)t->dti_mode) {
  case DTI_MODE_RUN:
    break;
  case DTI_MODE_RECORD:
    return dti_record_select(condition, a, b);
  case DTI_MODE_FOLD:
    return dti_fold_select(condition, a, b);
  case DTI_MODE_TANGENT:
    return dti_tangent_select(condition, a, b);
  case DTI_MODE_TRACE:
    return DTI_TRACED(dti_trace_select(t, condition, a, b));
    DTI_FUSED_CASES(a, condition ? 1 : 0, b, condition ? 0 : 1);
  }
  return dti_constant(value);
}

/* A collective, which the caller has found to be allowed. None is in a fold. */
DTI_AT_END_OF_FILE
DTI_INLINE dt_var dti_collective(dt_thread *t, dti_meeting call, dt_var v) {
  DTI_RETURN_IF_DUAL(dti_dual_collective(t, call, v));
  switch ((enum dti_mode)t->dti_mode) {
  case DTI_MODE_RUN:
    return dti_run_collective(t, call, v);
  case DTI_MODE_RECORD:
    return dti_meet(t, call, v, true);
  case DTI_MODE_FOLD:
    break;
  case DTI_MODE_TANGENT:
    return DTI_FORWARDED(dti_tangent_collective(t, call, v));
  case DTI_MODE_TRACE:
    return DTI_TRACED(dti_trace_collective(t, call, v));
  case DTI_MODE_FIRST_RUN:
    return DTI_FUSED(dti_first_run_collective(t, call, v));
  case DTI_MODE_SECOND_RUN:
    return DTI_FUSED(dti_second_run_collective(t, call, v));
  }
  return dti_constant(DTI_NAN);
}

/* Gives derivatives to n loaded values, at most DTI_CHUNK. */
DTI_AT_END_OF_FILE
DTI_INLINE void dti_load(dt_thread *t, dti_access at, int n, dt_var *out) {
  switch ((enum dti_mode)t->dti_mode) {
  case DTI_MODE_RUN:
    break;
  case DTI_MODE_RECORD:
    dti_record_load(t, at, n, out);
    break;
  case DTI_MODE_FOLD:
    break;
  case DTI_MODE_TANGENT:
    (void)DTI_FORWARDED(dti_tangent_load(t, at, n, out));
    break;
  case DTI_MODE_TRACE:
    (void)DTI_TRACED(dti_trace_load(t, at, n, out));
    break;
  case DTI_MODE_FIRST_RUN:
    DTI_FUSED_STEP(dti_first_run_load(t, at, n, out));
    break;
  case DTI_MODE_SECOND_RUN:
    DTI_FUSED_STEP(dti_second_run_load(t, at, n, out));
    break;
  }
}

/* The derivative's part of a store, or of an atomic add. Returns whether to write the value. */
DTI_AT_END_OF_FILE
DTI_INLINE bool dti_output(dt_thread *t, dti_access at, bool adds, dt_var v) {
  switch ((enum dti_mode)t->dti_mode) {
  case DTI_MODE_RUN:
    dti_run_output(t, at, adds);
    break;
  case DTI_MODE_RECORD:
    dti_record_output(t, at, adds, v);
    break;
  case DTI_MODE_FOLD:
    break;
  case DTI_MODE_TANGENT:
    (void)DTI_FORWARDED(dti_tangent_output(t, at, adds, v));
    break;
  case DTI_MODE_TRACE:
    (void)DTI_TRACED(dti_trace_output(t, at, adds, v));
    break;
  case DTI_MODE_FIRST_RUN:
    DTI_IF_FUSED(return DTI_MAY_BE_FUSED && dti_first_run_output(t, at, adds, v));
  case DTI_MODE_SECOND_RUN:
    DTI_FUSED_STEP(dti_second_run_output(t, at, adds, v));
    return false;
  }
  return at.inside;
}

/* Whether dti_add_products can stand in for loads and their products. It reads values where they
 * lie, so no add may be waiting to reach them. */
DTI_INLINE bool dti_takes_products(const dt_thread *t) {
  DTI_RETURN_IF_DUAL(false);
  return DTI_ON_GPU && !DTI_HAS_DETERMINISTIC && !t->dti_fold_depth &&
         (t->dti_mode == DTI_MODE_RUN || t->dti_mode == DTI_MODE_RECORD);
}

DTI_INLINE dt_var dti_add_products(dt_thread *t, dt_var total, dti_access at,
                                   const dt_real *weights, size_t n) {
  return dti_records(t) ? dti_record_products(t, total, at, weights, n) : total;
}

/* Whether the mode is fast only in straight code, with its variables in registers. */
DTI_INLINE bool dti_needs_straight_code(const dt_thread *t) {
  switch ((enum dti_mode)t->dti_mode) {
  case DTI_MODE_RUN:
  case DTI_MODE_RECORD:
  case DTI_MODE_TANGENT:
  case DTI_MODE_TRACE:
    break;
  case DTI_MODE_FOLD:
    return DTI_ON_GPU;
  case DTI_MODE_FIRST_RUN:
  case DTI_MODE_SECOND_RUN:
    return DTI_DISSOLVES;
  }
  return false;
}

/* Does a product as a whole, or returns false and leaves it to the other primitives. It reads
 * values where they lie, so no exact add may be waiting to reach them. */
DTI_INLINE bool dti_whole_product(dt_thread *t, const dti_product *p) {
  DTI_RETURN_IF_DUAL(dti_dual_product(t, p));
  switch ((enum dti_mode)t->dti_mode) {
  case DTI_MODE_RUN:
    dti_run_product(t, p);
    return true;
  case DTI_MODE_RECORD:
    return !DTI_HAS_DETERMINISTIC && p->inputs && dti_record_product(t, p);
  case DTI_MODE_FOLD:
  case DTI_MODE_TANGENT:
  case DTI_MODE_TRACE:
  case DTI_MODE_FIRST_RUN:
  case DTI_MODE_SECOND_RUN:
    break;
  }
  return false;
}

#undef DTI_FUSED
#undef DTI_FUSED_STEP
#undef DTI_RETURN_IF_DUAL
#undef DTI_FUSED_CASES
#undef DTI_LACKS_MODE
#undef DTI_TRACED
#undef DTI_FORWARDED

#endif
