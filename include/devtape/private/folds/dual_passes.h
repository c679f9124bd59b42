/* Folds whose inputs have tangents. Quick passes find the Jacobian with its bends. Where their
 * result can't be trusted, the function is taped like any other code. */
#ifndef DEVTAPE_FOLDS_DUAL_PASSES_H
#define DEVTAPE_FOLDS_DUAL_PASSES_H

#include "loops.h"

/* What the passes find: a quick result, and the tangents of its values and of its slopes. */
typedef struct DTI_TAG(dti_dual_result) {
  dti_quick_result *plain;
  dt_real *tangents, *bends;
} dti_dual_result;

#define DTI_DUAL_RESULT(name, call)                                                                \
  DTI_QUICK_RESULT(name##_plain, call);                                                            \
  dt_real name##_tangents[DTI_FOLD_OUTPUTS], name##_bends[DTI_FOLD_OUTPUTS * DTI_FOLD_INPUTS];     \
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(call), name##_tangents, name##_bends);                  \
  const dti_dual_result name = {&name##_plain, name##_tangents, name##_bends}

/* The state of a loop comes from `before`, and the other inputs from `in`. */
DTI_INLINE void dti_dual_pass(dt_thread *t, dti_fold_call call, int pass, const dt_var *in,
                              dti_dual_result before, dti_dual_result after) {
  dti_outer_mode outer = dti_enter_pass(t, true);
  dti_quick_result *r = after.plain;
  dt_var x[DTI_FOLD_INPUTS], y[DTI_FOLD_OUTPUTS];
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(call), x, y);
  t->dti_dual_pass = 1;
  DTI_UNROLL
  for (int j = 0; j < call.n_in; j++) {
    const int k = j * call.n_in + pass;
    x[j] = j < call.n_state
               ? dti_dual_var(before.plain->values[j],
                              DTI_LITERAL(dti_dual, before.tangents[j], before.plain->slopes[k],
                                          before.bends[k], dti_own_tag(t), 0))
               : dti_dual_var(in[j].dti_value,
                              DTI_LITERAL(dti_dual, in[j].dti_tangent, j == pass ? DTI_SEED : 0, 0,
                                          j == pass ? dti_own_tag(t) : 0, 0));
  }
  dti_call_folded(t, call, x, y, ~0U);
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++) {
    r->differs |= pass && dti_bits_of(y[i].dti_value) != dti_bits_of(r->values[i]);
    r->values[i] = y[i].dti_value;
    r->reached[i] = (pass ? r->reached[i] : 0) | (y[i].dti_id ? 1U << pass : 0);
    r->slopes[i * call.n_in + pass] = y[i].dti_scale;
    after.bends[i * call.n_in + pass] = y[i].dti_bend;
    /* An operation that has no curvature spoils the tangent only in the passes that reach it. */
    after.tangents[i] =
        pass && !dti_is_finite(after.tangents[i]) ? after.tangents[i] : y[i].dti_tangent;
  }
  dti_leave_pass(t, outer);
}

#define DTI_PASS(k)                                                                                \
  if (call.n_in > (k))                                                                             \
  dti_dual_pass(t, call, k, in, before, after)
#define DTI_PASSES(k)                                                                              \
  DTI_PASS(k);                                                                                     \
  DTI_PASS((k) + 1);                                                                               \
  DTI_PASS((k) + 2);                                                                               \
  DTI_PASS((k) + 3)

/* Takes all passes, and returns whether their result can be trusted. As in passes.h, they are
 * spelled out for a GPU. */
DTI_INLINE bool dti_dual_passes(dt_thread *t, dti_fold_call call, const dt_var *in,
                                dti_dual_result before, dti_dual_result after) {
  if (DTI_ON_GPU) {
    DTI_PASSES(0);
    DTI_PASSES(4);
    DTI_PASSES(8);
    DTI_PASSES(12);
    DTI_PASSES(16);
    DTI_PASSES(20);
    DTI_PASSES(24);
    DTI_PASSES(28);
  } else {
    DTI_NO_UNROLL
    for (int pass = 0; pass < call.n_in; pass++)
      dti_dual_pass(t, call, pass, in, before, after);
  }
  const int entries = call.n_in * call.n_out;
  bool trusted = call.n_in > 0 && dti_all_finite(call.n_out, after.tangents);
  trusted &= dti_all_finite(entries, after.plain->slopes);
  trusted &= dti_all_finite(entries, after.bends);
  return trusted & !after.plain->differs;
}

#undef DTI_PASS
#undef DTI_PASSES

/* `out` may be `in`. */
DTI_INLINE void dti_record_dual_result(dt_thread *t, dti_fold_call call, const dt_var *in,
                                       dti_dual_result r, dt_var *out) {
  dt_var inputs[DTI_FOLD_INPUTS], operands[DTI_FOLD_INPUTS];
  dt_real slopes[DTI_FOLD_INPUTS], bends[DTI_FOLD_INPUTS];
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(call), inputs, operands, slopes, bends);
  DTI_UNROLL
  for (int j = 0; j < call.n_in; j++)
    inputs[j] = in[j];
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++) {
    /* The recorder may read these from memory, where the whole result should not go. */
    DTI_UNROLL
    for (int j = 0; j < call.n_in; j++) {
      operands[j] = r.plain->reached[i] >> j & 1 ? inputs[j] : dti_constant(0);
      slopes[j] = r.plain->slopes[i * call.n_in + j];
      bends[j] = r.bends[i * call.n_in + j];
    }
    const dti_combination row = {r.plain->values[i], call.n_in, operands, slopes,
                                 dti_power_of_two(-DTI_SEED_POWER)};
    out[i] = dti_dual_combine(t, row, bends);
    /* A variable without an id can have a tangent, and reach the function through its data. */
    out[i].dti_tangent = dti_is_finite(out[i].dti_tangent) ? r.tangents[i] : out[i].dti_tangent;
  }
}

DTI_INLINE void dti_dual_fold(dt_thread *t, dti_fold_call call, const dt_var *in, dt_var *out) {
  DTI_DUAL_RESULT(r, call);
  call.n_state = 0;
  if (DTI_RARELY(!dti_dual_passes(t, call, in, r, r)))
    dti_fold_on_tape(t, call, in, out);
  else
    dti_record_dual_result(t, call, in, r, out);
}

/* Carries the Jacobian through a stretch of steps, as loops.h does. Returns whether the loop goes
 * on, with a step that `more` has asked for. */
DTI_INLINE bool dti_take_dual_stretch(dt_thread *t, dti_folded_loop *loop, const dt_var *inputs,
                                      dti_dual_result r) {
  const dti_fold_call call = loop->call;
  dti_start_slopes(call, r.plain);
  DTI_UNROLL
  for (int k = 0; k < call.n_in * call.n_out; k++) {
    const int i = k / call.n_in;
    r.plain->values[i] = inputs[i].dti_value;
    r.plain->reached[i] = ~0U;
    r.tangents[i] = inputs[i].dti_tangent;
    r.bends[k] = 0;
  }
  DTI_NO_UNROLL
  for (uint32_t steps = 0; loop->more(loop->data, loop->x); steps++) {
    DTI_DUAL_RESULT(next, loop->call);
    bool trusted = dti_dual_passes(t, call, inputs, r, next);
    if (DTI_RARELY(!trusted | (DTI_IS_FLOAT && steps == DTI_LONG_SUM)))
      return true;
    DTI_UNROLL
    for (int k = 0; k < call.n_in * call.n_out; k++) {
      const int i = k / call.n_in;
      loop->x[i] = r.plain->values[i] = next.plain->values[i];
      r.tangents[i] = next.tangents[i];
      r.plain->slopes[k] = next.plain->slopes[k];
      r.bends[k] = next.bends[k];
    }
  }
  return false;
}

/* Each stretch leaves its Jacobian on the tape, and the step after it is taped. */
DTI_INLINE void dti_dual_loop(dt_thread *t, dti_folded_loop *loop, dt_var *inputs, dt_var *out) {
  DTI_DUAL_RESULT(r, loop->call);
  DTI_NO_UNROLL
  for (bool going = true; going;) {
    going = dti_take_dual_stretch(t, loop, inputs, r);
    dti_record_dual_result(t, loop->call, inputs, r, inputs);
    if (DTI_RARELY(going))
      dti_fold_on_tape(t, loop->call, inputs, inputs);
    DTI_UNROLL
    for (int i = 0; i < loop->call.n_out; i++)
      loop->x[i] = inputs[i].dti_value;
  }
  DTI_UNROLL
  for (int i = 0; i < loop->call.n_out; i++)
    out[i] = inputs[i];
}

#endif
