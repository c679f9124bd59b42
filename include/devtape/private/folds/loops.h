/* A fold over a loop. Quick passes carry the Jacobian of the state from step to step, in registers.
 * That goes on for a stretch of steps: until one can't be trusted, or until the sums in the
 * Jacobian would start to drift. Most loops are one stretch. In the others, the Jacobian of each
 * stretch is multiplied into one of wide terms, and the step after it takes careful passes. */
#ifndef DEVTAPE_FOLDS_LOOPS_H
#define DEVTAPE_FOLDS_LOOPS_H

#include "jacobians.h"

typedef struct DTI_TAG(dti_folded_loop) {
  dti_fold_call call;
  bool (*more)(void *data, const dt_real *in);
  void *data;
  dt_real *x; /* the state, then the parameters */
} dti_folded_loop;

DTI_INLINE void dti_move_on(dti_folded_loop *loop, const dt_real *values) {
  DTI_UNROLL
  for (int i = 0; i < loop->call.n_out; i++)
    loop->x[i] = values[i];
}

/* Takes a stretch of steps, and gives `r` their slopes. Returns whether the loop goes on. If so,
 * `more` has asked for a step that is still to be taken. */
DTI_INLINE bool dti_take_stretch(dt_thread *t, dti_folded_loop *loop, dti_quick_result *r) {
  const int entries = loop->call.n_in * loop->call.n_out;
  dti_start_slopes(loop->call, r);
  uint32_t left = DTI_LONG_SUM + 1;
  DTI_NO_UNROLL
  while (loop->more(loop->data, loop->x)) {
    DTI_QUICK_RESULT(next);
    DTI_UNROLL
    for (int k = 0; k < entries; k++)
      next.slopes[k] = r->slopes[k];
    bool trusted = dti_quick_passes(t, loop->call, loop->x, &next);
    left = trusted ? left - DTI_IS_FLOAT : 0;
    if (DTI_RARELY(!left))
      break;
    DTI_UNROLL
    for (int k = 0; k < entries; k++)
      r->slopes[k] = next.slopes[k];
    dti_move_on(loop, next.values);
  }
  return !left;
}

/* Copies column `pass` of a Jacobian, by selects, which keep it in registers. */
DTI_INLINE void dti_get_column(dti_fold_call call, const dti_term *jacobian, int pass,
                               dti_term *column) {
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++) {
    column[i] = dti_make_term(0, 0);
    DTI_UNROLL
    for (int j = 0; j < call.n_in; j++)
      column[i] = j == pass ? jacobian[i * call.n_in + j] : column[i];
  }
}

DTI_INLINE void dti_set_column(dti_fold_call call, dti_term *jacobian, int pass,
                               const dti_term *column) {
  DTI_UNROLL
  for (int k = 0; k < call.n_in * call.n_out; k++)
    jacobian[k] = k % call.n_in == pass ? column[k / call.n_in] : jacobian[k];
}

/* Carries a column of wide slopes through a stretch. */
DTI_INLINE void dti_chain_column(dt_thread *t, dti_fold_call call, const dti_quick_result *r,
                                 int pass, dti_term *column) {
  dti_term next[DTI_FOLD_OUTPUTS];
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++) {
    dti_term sum = {0, 0};
    DTI_UNROLL
    for (int j = call.n_out; j < call.n_in; j++)
      sum.scale = j == pass ? r->slopes[i * call.n_in + j] : sum.scale;
    DTI_UNROLL
    for (int k = 0; k < call.n_out; k++)
      sum = dti_wide_combination(sum.scale, sum.id, 1, column[k].scale, column[k].id,
                                 r->slopes[i * call.n_in + k], DTI_LONG_SUM + ++t->dti_sums);
    next[i] = dti_wide(sum.scale, dti_wide_power(sum) - DTI_SEED_POWER, DTI_TAG_BITS);
  }
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++)
    column[i] = next[i];
}

/* dt_fold_while in a thread that records. */
DTI_INLINE void dti_record_loop(dt_thread *t, dti_folded_loop *loop, const dt_var *inputs,
                                dt_var *out) {
  const dti_fold_call call = loop->call;
  dti_term jacobian[DTI_FOLD_OUTPUTS * DTI_FOLD_INPUTS], column[DTI_FOLD_OUTPUTS] = DTI_ZEROED;
  DTI_QUICK_RESULT(r);
  DTI_UNROLL
  for (int k = 0; k < call.n_in * call.n_out; k++)
    jacobian[k] = dti_wide(k / call.n_in == k % call.n_in ? 1 : 0, 0, DTI_TAG_BITS);
  DTI_NO_UNROLL
  for (bool first = true, going = true; going; first = false) {
    going = dti_take_stretch(t, loop, &r);
    DTI_UNROLL
    for (int i = 0; i < call.n_out; i++) {
      r.values[i] = loop->x[i];
      r.reached[i] = ~0U;
    }
    if (!DTI_RARELY(!first || going)) {
      dti_record_quick_result(t, call, inputs, &r, out);
      return;
    }
    DTI_NO_UNROLL
    for (int pass = 0; pass < dti_careful_passes(call); pass++) {
      dti_get_column(call, jacobian, pass, column);
      dti_chain_column(t, call, &r, pass, column);
      if (going)
        dti_careful_pass(t, call, pass, loop->x, r.values, column);
      dti_set_column(call, jacobian, pass, column);
    }
    dti_move_on(loop, r.values);
  }
  dti_clear_held_slopes(call);
  dt_var sums[DTI_FOLD_OUTPUTS];
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++)
    sums[i] = dti_constant(0);
  DTI_NO_UNROLL
  for (int pass = 0; pass < call.n_in; pass++) {
    dti_get_column(call, jacobian, pass, column);
    dti_record_column(t, call, inputs, pass, loop->x, column, sums);
  }
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++)
    out[i] = sums[i];
}

/* dt_fold_while where nothing is taped. */
DTI_INLINE void dti_loop_through(dt_thread *t, dti_folded_loop *loop, dt_var *state, dt_var *out) {
  while (loop->more(loop->data, loop->x)) {
    dt_real values[DTI_FOLD_OUTPUTS];
    dti_fold_through(t, loop->call, state, state);
    DTI_UNROLL
    for (int i = 0; i < loop->call.n_out; i++)
      values[i] = state[i].dti_value;
    dti_move_on(loop, values);
  }
  DTI_UNROLL
  for (int i = 0; i < loop->call.n_out; i++)
    out[i] = state[i];
}

#endif
