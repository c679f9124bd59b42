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

DTI_INLINE void dti_copy_slopes(dti_fold_call call, const dti_quick_result *from,
                                dti_quick_result *to) {
  DTI_UNROLL
  for (int k = 0; k < call.n_in * call.n_out; k++)
    to->slopes[k] = from->slopes[k];
}

/* Takes a step with quick passes, and returns whether it could be trusted. If not, the loop stays
 * where it was. In float the clock overflows after about DTI_LONG_SUM steps, so one test also ends
 * a stretch that is full. */
DTI_INLINE bool dti_take_quick_step(dt_thread *t, dti_folded_loop *loop, dt_real *clock,
                                    const dti_quick_result *before, dti_quick_result *after) {
  const int entries = loop->call.n_in * loop->call.n_out;
  dti_copy_slopes(loop->call, before, after);
  dti_quick_passes(t, loop->call, loop->x, after);
  *clock *= DTI_BY_PRECISION(0x1.0b56p0, 1);
  if (DTI_RARELY(after->differs ||
                 !dti_is_finite(dti_finite_with_all(*clock, entries, after->slopes))))
    return false;
  dti_move_on(loop, after->values);
  return true;
}

/* The most slopes for which a GPU takes two steps in each turn of the loop. */
#define DTI_FEW_SLOPES 12

/* Takes a stretch of steps, and gives `r` their slopes. Returns whether the loop goes on. If so,
 * `more` has asked for a step that is still to be taken. A step must leave the slopes before it
 * whole. With two steps in a turn, two sets of slopes alternate, and none is copied. */
DTI_INLINE bool dti_take_stretch(dt_thread *t, dti_folded_loop *loop, dti_quick_result *r) {
  DTI_QUICK_RESULT(other, loop->call);
  dt_real clock = 1;
  dti_start_slopes(loop->call, r);
  DTI_NO_UNROLL
  while (loop->more(loop->data, loop->x)) {
    if (!dti_take_quick_step(t, loop, &clock, r, &other))
      return true;
    if (DTI_ON_GPU && loop->call.n_in * loop->call.n_out <= DTI_FEW_SLOPES) {
      bool going = loop->more(loop->data, loop->x);
      if (going && dti_take_quick_step(t, loop, &clock, &other, r))
        continue;
      dti_copy_slopes(loop->call, &other, r);
      return going;
    }
    dti_copy_slopes(loop->call, &other, r);
  }
  return false;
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
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(call), next);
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
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(loop->call), jacobian, column);
  DTI_QUICK_RESULT(r, loop->call);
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
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(loop->call), sums);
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

#if DTI_HAS_FUSED
/* dt_fold_while in the first run of a fused kernel, where all steps count as one fold. What they
 * give is joined in `seen` and checked once. Each starts with the tags of all inputs. */
DTI_INLINE void dti_first_run_folded_loop(dt_thread *t, dti_folded_loop *loop, const dt_var *in,
                                          dt_var *out) {
  const dti_fold_call call = loop->call;
  dt_var state[DTI_FOLD_INPUTS], next[DTI_FOLD_OUTPUTS], seen[DTI_FOLD_OUTPUTS];
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(loop->call), state, next, seen);
  uint32_t tag = dti_enter_first_run_fold(t, call, in, state), tags = 0;
  DTI_UNROLL
  for (int j = 0; j < call.n_in; j++)
    tags |= state[j].dti_id;
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++) {
    state[i].dti_id = tags;
    seen[i] = DTI_VAR(0, 0, tags);
  }
  while (loop->more(loop->data, loop->x)) {
    dti_call_first_run_fold(t, call, state, next);
    DTI_UNROLL
    for (int i = 0; i < call.n_out; i++) {
      seen[i] = dti_first_run_result(t, 0, seen[i], next[i]);
      state[i] = next[i];
      state[i].dti_id = tags;
      loop->x[i] = next[i].dti_value;
    }
  }
  dti_check_first_run_fold(t, call, seen);
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++)
    state[i].dti_id = seen[i].dti_id;
  dti_leave_first_run_fold(call, tag, state, out);
}
#endif

/* dt_fold_while where nothing is taped. */
DTI_INLINE void dti_loop_through(dt_thread *t, dti_folded_loop *loop, dt_var *state, dt_var *out) {
  if (dti_runs_first(t)) {
    DTI_IF_FUSED(dti_first_run_folded_loop(t, loop, state, out));
    return;
  }
  while (loop->more(loop->data, loop->x)) {
    dt_real values[DTI_FOLD_OUTPUTS];
    DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(loop->call), values);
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
