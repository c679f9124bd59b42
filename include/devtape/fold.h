/* Folds: a pure function is differentiated on the spot, and only its Jacobian is taped. */
#ifndef DEVTAPE_FOLD_H
#define DEVTAPE_FOLD_H

#include "private/folds/loops.h"
#include "private/port/roomy.h"

#if DTI_HAS_SECOND_ORDER
#include "private/folds/dual_passes.h"
#endif

#define DT_FOLD_MAX_INPUTS DTI_FOLD_INPUTS
#define DT_FOLD_MAX_OUTPUTS DTI_FOLD_OUTPUTS

/* A function that can be folded. It must be pure, and set all of its outputs. */
typedef void (*dt_fold_fn)(dt_thread *t, const void *data, const dt_var *in, dt_var *out);

/* Whether a loop takes another step from the values `in`. It may change `data` for that step. */
typedef bool (*dt_while_fn)(void *data, const dt_real *in);

/* Evaluates fn and tapes only its Jacobian. `out` may be `in`. Inside fn, a store, a collective, a
 * load with a gradient, or a variable with a derivative from outside `in`, is an error. */
DTI_NEEDS_ROOM
DTI_INLINE void dt_fold(dt_thread *t, dt_fold_fn fn, const void *data, int n_in, const dt_var *in,
                        int n_out, dt_var *out) {
  dti_fold_call call = {fn, data, n_in, n_out, 0, 0, NULL};
  DTI_KEEP_APART_IF_UNKNOWN(n_in + n_out, in, out);
  if (!dti_fold_sizes_hold(t, n_in, n_out, false))
    dti_spoil_outputs(n_out, out);
#if DTI_HAS_SECOND_ORDER
  else if (dti_dual_records(t) && dti_has_tangents(t))
    dti_dual_fold(t, call, in, out);
#endif
  else if (dti_takes_jacobians(t))
    dti_differentiate_fold(t, call, in, out);
  else
    dti_fold_through(t, call, in, out);
}

/* While `more` holds, the outputs of fn replace the first n_out of its inputs. `out` gets the last
 * of these states, and only its Jacobian is taped. `out` may be `in`. fn is as for dt_fold. */
DTI_NEEDS_ROOM
DTI_INLINE void dt_fold_while(dt_thread *t, dt_while_fn more, dt_fold_fn fn, void *data, int n_in,
                              const dt_var *in, int n_out, dt_var *out) {
  if (!dti_fold_sizes_hold(t, n_in, n_out, true)) {
    dti_spoil_outputs(n_out, out);
    return;
  }
  dt_var inputs[DT_FOLD_MAX_INPUTS] = DTI_ZEROED;
  dt_real x[DT_FOLD_MAX_INPUTS] = {0};
  dti_factors held[DT_FOLD_MAX_INPUTS * DT_FOLD_MAX_OUTPUTS];
  DTI_KEEP_APART_IF_UNKNOWN(n_in + n_out, in, out, inputs, x);
  dti_folded_loop loop = {
      {fn, data, n_in, n_out, n_out, 0, dti_runs_second(t) ? held : NULL}, more, data, x};
  DTI_UNROLL
  for (int j = 0; j < n_in; j++) {
    inputs[j] = in[j];
    x[j] = in[j].dti_value;
    loop.call.active |= j < n_out || in[j].dti_id ? 1U << j : 0;
  }
#if DTI_HAS_SECOND_ORDER
  if (dti_dual_records(t) && dti_has_tangents(t)) {
    dti_dual_loop(t, &loop, inputs, out);
    return;
  }
#endif
  if (!dti_takes_jacobians(t)) {
    dti_loop_through(t, &loop, inputs, out);
    return;
  }
  dti_record_loop(t, &loop, inputs, out);
  dti_link_held_slopes(t, loop.call, inputs, out);
}

/* The values and the Jacobian of fn at `in`, for this thread alone and with no tape:
 * jacobian[i * n_in + j] is the derivative of output i by input j. It works under dt_run too. */
DTI_INLINE void dt_jacobian(dt_thread *t, dt_fold_fn fn, const void *data, int n_in,
                            const dt_real *in, int n_out, dt_real *out, dt_real *jacobian) {
  dti_fold_call call = {fn, data, n_in, n_out, 0, ~0U, NULL};
  if (!dti_fold_sizes_hold(t, n_in, n_out, false))
    return;
  if (dti_runs_first(t))
    dti_first_run_jacobian(t, call, in);
  dti_plain_jacobian(t, call, in, out, jacobian);
}

#endif
