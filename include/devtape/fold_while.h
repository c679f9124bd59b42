/* A fold over a whole loop. Each step is differentiated on the spot, and its Jacobian is multiplied
 * into that of the steps before, so that the loop takes one record for each output. */
#ifndef DEVTAPE_FOLD_WHILE_H
#define DEVTAPE_FOLD_WHILE_H

#include "fold.h"

/* Whether a loop takes another step from the values `in`. It may change `data` for that step. */
typedef bool (*dt_while_fn)(void *data, const dt_real *in);

/* next = the derivatives of the state after a step, from the step's Jacobian and those before it.
 * Returns whether none is NaN. */
DTI_INLINE bool dti_chain_step(dti_folding_call call, const dt_real *step, const dt_real *before,
                               dt_real *next, bool guarded) {
  dt_real all = -(dt_real)0;
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++) {
    DTI_UNROLL
    for (int j = 0; j < call.n_in; j++) {
      dt_real sum = j < call.n_out ? -(dt_real)0 : step[i * call.n_in + j];
      DTI_UNROLL
      for (int k = 0; k < call.n_out; k++) {
        dt_real slope = step[i * call.n_in + k], tangent = before[k * call.n_in + j];
        sum += guarded ? dti_times(slope, tangent) : slope * tangent;
      }
      next[i * call.n_in + j] = sum;
      all += sum;
    }
  }
  return all == all; /* NOLINT(misc-redundant-expression): a test for NaN */
}

/* Takes one step from the values x, and carries their derivatives along. A NaN in the step's own
 * Jacobian reaches the product, so one test serves both. */
DTI_INLINE void dti_differentiate_step(dt_thread *t, dti_folding_call call, dt_real *x,
                                       dt_real *jacobian) {
  dt_real y[DT_FOLD_MAX_OUTPUTS] = {0}, step[DT_FOLD_MAX_OUTPUTS * DT_FOLD_MAX_INPUTS];
  dt_real next[DT_FOLD_MAX_OUTPUTS * DT_FOLD_MAX_INPUTS];
  uint32_t reached[DT_FOLD_MAX_OUTPUTS], mode = t->dti_mode;
  dti_clear_jacobian(call, step, reached);
  t->dti_fold_depth++;
  if (dti_folds_quickly(t))
    dti_quick_passes(t, call, x, y, step, reached);
  if (!dti_folds_quickly(t) || DTI_RARELY(!dti_chain_step(call, step, jacobian, next, false))) {
    dti_guarded_passes(t, call, x, y, step, reached);
    dti_chain_step(call, step, jacobian, next, true);
  }
  t->dti_fold_depth--;
  t->dti_mode = mode;
  DTI_UNROLL
  for (int k = 0; k < call.n_in * call.n_out; k++)
    jacobian[k] = next[k];
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++)
    x[i] = y[i];
}

/* The loop where nothing is taped. */
DTI_INLINE void dti_loop_through(dt_thread *t, dti_folding_call call, dt_while_fn more, void *data,
                                 dt_real *x, dt_var *state) {
  while (more(data, x)) {
    dti_fold_through(t, call, state, state);
    DTI_UNROLL
    for (int i = 0; i < call.n_out; i++)
      x[i] = state[i].dti_value;
  }
}

/* While `more` holds, the outputs of fn replace the first n_out of its inputs. `out` gets the last
 * of these states, and only its Jacobian is taped. `out` may be `in`. fn is as for dt_fold. */
DTI_INLINE void dt_fold_while(dt_thread *t, dt_while_fn more, dt_fold_fn fn, void *data, int n_in,
                              const dt_var *in, int n_out, dt_var *out) {
  dti_folding_call call = {fn, data, n_in, n_out, 0};
  dti_fault_if(t, n_out > n_in, DTI_FAULT_FOLD_SIZE, dti_fold_sizes(n_in, n_out));
  if (!dti_fold_sizes_hold(t, n_in, n_out) || n_out > n_in) {
    dti_spoil_outputs(n_out, out);
    return;
  }
  dt_var inputs[DT_FOLD_MAX_INPUTS] = DTI_ZEROED;
  dt_real x[DT_FOLD_MAX_INPUTS] = {0};
  DTI_UNROLL
  for (int j = 0; j < n_in; j++) {
    inputs[j] = in[j];
    x[j] = in[j].dti_value;
    call.active |= j < n_out || in[j].dti_id ? 1U << j : 0;
  }
  if (t->dti_mode != DTI_MODE_RECORD && !DTI_TRACING(t)) {
    dti_loop_through(t, call, more, data, x, inputs);
    DTI_UNROLL
    for (int i = 0; i < n_out; i++)
      out[i] = inputs[i];
    return;
  }
  dt_real jacobian[DT_FOLD_MAX_OUTPUTS * DT_FOLD_MAX_INPUTS];
  DTI_UNROLL
  for (int k = 0; k < n_in * n_out; k++)
    jacobian[k] = k / n_in == k % n_in ? 1 : 0;
  DTI_NO_UNROLL
  while (more(data, x))
    dti_differentiate_step(t, call, x, jacobian);
  DTI_UNROLL
  for (int i = 0; i < n_out; i++)
    out[i] = dt_custom(t, x[i], n_in, inputs, &jacobian[(size_t)i * (size_t)n_in]);
}

#endif
