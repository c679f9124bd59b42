/* Putting the Jacobian that a fold's passes found on the tape. */
#ifndef DEVTAPE_FOLDS_JACOBIANS_H
#define DEVTAPE_FOLDS_JACOBIANS_H

#include "passes.h"

/* A second run holds a fold's slopes until the passes are over, since which of them ran must not
 * change its count of entries. A slope that would underflow stays two factors. */
DTI_INLINE void dti_hold_quick_result(dti_fold_call call, const dti_quick_result *r, dt_var *out) {
  const dt_real half = dti_power_of_two(-DTI_SEED_POWER / 2);
  const dt_real rest = dti_power_of_two(DTI_SEED_POWER / 2 - DTI_SEED_POWER);
  DTI_UNROLL
  for (int k = 0; k < call.n_in * call.n_out; k++) {
    dt_real part = dti_opaque(r->slopes[k] * half), slope = part * rest;
    bool tiny = dti_is_tiny(slope);
    call.jacobian[k] = DTI_LITERAL(dti_factors, tiny ? rest : 1, tiny ? part : slope);
  }
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++)
    out[i] = dti_constant(r->values[i]);
}

DTI_INLINE void dti_hold_column(dti_fold_call call, int pass, const dt_real *values,
                                const dti_term *column, dt_var *out) {
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++) {
    dti_factors slope = dti_factors_of(column[i]);
    out[i] = dti_constant(values[i]);
    DTI_UNROLL
    for (int j = 0; j < call.n_in; j++)
      call.jacobian[i * call.n_in + j] = j == pass ? slope : call.jacobian[i * call.n_in + j];
  }
}

DTI_INLINE void dti_clear_held_slopes(dti_fold_call call) {
  DTI_UNROLL
  for (int k = 0; call.jacobian && k < call.n_in * call.n_out; k++)
    call.jacobian[k] = DTI_LITERAL(dti_factors, 1, 0);
}

DTI_INLINE void dti_link_held_slopes(dt_thread *t, dti_fold_call call, const dt_var *inputs,
                                     dt_var *out) {
  DTI_UNROLL
  for (int i = 0; call.jacobian && i < call.n_out; i++) {
    DTI_UNROLL
    for (int j = 0; j < call.n_in; j++) {
      dti_factors slope = call.jacobian[i * call.n_in + j];
      out[i] = dti_binary(t, out[i], dti_unary(t, inputs[j], 0, slope.first), out[i].dti_value, 1,
                          slope.second);
    }
  }
}

/* The outputs, from the result of the quick passes. */
DTI_INLINE void dti_record_quick_result(dt_thread *t, dti_fold_call call, const dt_var *inputs,
                                        const dti_quick_result *r, dt_var *out) {
  if (call.jacobian) {
    dti_hold_quick_result(call, r, out);
    return;
  }
  dt_var operands[DTI_FOLD_INPUTS];
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(call), operands);
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++) {
    DTI_UNROLL
    for (int j = 0; j < call.n_in; j++)
      operands[j] = r->reached[i] >> j & 1 ? inputs[j]
                                           : dti_constant(DTI_HAS_TRACE ? inputs[j].dti_value : 0);
    dti_combination row = {r->values[i], call.n_in, operands,
                           &r->slopes[(size_t)i * (size_t)call.n_in],
                           dti_power_of_two(-DTI_SEED_POWER)};
    out[i] = dti_combine_row(t, row, r->reached[i]);
  }
}

/* Adds to the outputs what they owe to input `pass`, by its column of wide slopes. */
DTI_INLINE void dti_record_column(dt_thread *t, dti_fold_call call, const dt_var *inputs, int pass,
                                  const dt_real *values, const dti_term *column, dt_var *out) {
  if (call.jacobian) {
    dti_hold_column(call, pass, values, column, out);
    return;
  }
  dt_var input = dti_constant(0);
  DTI_UNROLL
  for (int j = 0; j < call.n_in; j++)
    input = j == pass ? inputs[j] : input;
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++) {
    out[i].dti_value = values[i];
    if (!column[i].id || !input.dti_id)
      continue;
    dti_factors slope = dti_factors_of(column[i]);
    out[i] = dti_binary(t, out[i], dti_unary(t, input, input.dti_value, slope.first), values[i], 1,
                        slope.second);
  }
}

/* `inputs` is not `out`. */
DTI_INLINE void dti_record_fold(dt_thread *t, dti_fold_call call, const dt_var *inputs,
                                dt_var *out) {
  dt_real x[DTI_FOLD_INPUTS];
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(call), x);
  DTI_QUICK_RESULT(r, call);
  DTI_UNROLL
  for (int j = 0; j < call.n_in; j++) {
    x[j] = inputs[j].dti_value;
    call.active |= inputs[j].dti_id ? 1U << j : 0;
  }
  dti_start_slopes(call, &r);
  if (!DTI_RARELY(!dti_quick_passes(t, call, x, &r))) {
    dti_record_quick_result(t, call, inputs, &r, out);
    return;
  }
  dti_clear_held_slopes(call);
  dt_var sums[DTI_FOLD_OUTPUTS];
  dti_term column[DTI_FOLD_OUTPUTS] = DTI_ZEROED;
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(call), sums, column);
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++)
    sums[i] = dti_constant(0);
  DTI_NO_UNROLL
  for (int pass = 0; pass < dti_careful_passes(call); pass++) {
    if (pass != 1 && !dti_wants_pass(call, pass))
      continue;
    dti_careful_pass(t, call, pass, x, r.values, column);
    dti_record_column(t, call, inputs, pass, r.values, column, sums);
  }
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++)
    out[i] = sums[i];
}

/* dt_fold in a thread that records, or in a second run. */
DTI_INLINE void dti_differentiate_fold(dt_thread *t, dti_fold_call call, const dt_var *in,
                                       dt_var *out) {
  dt_var inputs[DTI_FOLD_INPUTS];
  dti_factors held[DTI_FOLD_INPUTS * DTI_FOLD_OUTPUTS];
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(call), inputs);
  DTI_UNROLL
  for (int j = 0; j < call.n_in; j++)
    inputs[j] = in[j];
  call.jacobian = dti_runs_second(t) ? held : NULL;
  dti_record_fold(t, call, inputs, out);
  dti_link_held_slopes(t, call, inputs, out);
}

#endif
