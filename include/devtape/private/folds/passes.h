/* Differentiating a pure function on the spot. It runs once for each input, with a tangent on that
 * input alone, which gives one column of its Jacobian: a pass.
 *
 * Quick passes use plain arithmetic, and nvcc merges what they have in common. Their tangents start
 * at DTI_SEED and not at 1. What an underflow loses is then too small to show in a gradient, even
 * times the largest adjoint there is. An overflow shows as an infinity, and a zero factor that
 * should have won as a NaN. After either, careful passes do the work again with wide tangents. */
#ifndef DEVTAPE_FOLDS_PASSES_H
#define DEVTAPE_FOLDS_PASSES_H

#include "../rules.h"

#define DTI_FOLD_INPUTS 32
#define DTI_FOLD_OUTPUTS 16

#define DTI_SEED_POWER (DTI_TOP_EXPONENT / 2 - DTI_FRACTION_BITS)
#define DTI_SEED dti_power_of_two(DTI_SEED_POWER)

typedef struct DTI_TAG(dti_fold_call) {
  void (*fn)(dt_thread *t, const void *data, const dt_var *in, dt_var *out);
  const void *data;
  int n_in, n_out;
  int n_state;           /* the first inputs of a loop's step, which bring tangents with them */
  uint32_t active;       /* a bit for each input whose column is wanted */
  dti_factors *jacobian; /* in a second run, where the slopes go in place of the tape */
} dti_fold_call;

/* A constant, if both sizes are. */
DTI_INLINE int dti_fold_sizes(dti_fold_call call) { return call.n_in + call.n_out; }

/* What the quick passes find. Each array is a variable of its own and every index a constant, so
 * that all of it stays in registers. */
typedef struct DTI_TAG(dti_quick_result) {
  dt_real *values;
  dt_real *slopes;   /* times DTI_SEED, row after row */
  uint32_t *reached; /* a bit for each input that the output depends on */
  bool differs;      /* whether two passes gave different values */
} dti_quick_result;

#define DTI_QUICK_RESULT(name, call)                                                               \
  dt_real name##_values[DTI_FOLD_OUTPUTS], name##_slopes[DTI_FOLD_OUTPUTS * DTI_FOLD_INPUTS];      \
  uint32_t name##_reached[DTI_FOLD_OUTPUTS];                                                       \
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(call), name##_values, name##_slopes, name##_reached);   \
  dti_quick_result name = {name##_values, name##_slopes, name##_reached, false}

/* With tangents, a second run puts a fold's function on its local tape like any other code. */
DTI_INLINE bool dti_takes_jacobians(const dt_thread *t) {
  return dti_records(t) || (!DTI_HAS_SECOND_ORDER && dti_runs_second(t));
}

/* Whether these are sizes of a fold, or with `loop`, of a loop's step. If not, that is a fault. */
DTI_INLINE bool dti_fold_sizes_hold(dt_thread *t, int n_in, int n_out, bool loop) {
  bool hold = n_in >= 0 && n_in <= DTI_FOLD_INPUTS && n_out >= 0 && n_out <= DTI_FOLD_OUTPUTS &&
              (!loop || n_out <= n_in);
  dti_fault_if(t, !hold, DTI_FAULT_FOLD_SIZE, dti_pair((uint32_t)n_in, (uint32_t)n_out));
  return hold;
}

DTI_INLINE void dti_spoil_outputs(int n_out, dt_var *out) {
  for (int i = 0; i < n_out && i < DTI_FOLD_OUTPUTS; i++)
    out[i] = dti_constant(DTI_NAN);
}

/* Calls the function. An output may have a derivative only by way of the inputs, and so with their
 * tag. Outside `tag_bits`, its id is not looked at. In a fused kernel constants have ids too, so
 * there dti_first_run_fold makes these checks. */
DTI_INLINE void dti_call_folded(dt_thread *t, dti_fold_call call, const dt_var *x, dt_var *y,
                                uint32_t tag_bits) {
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++)
    y[i] = dti_var(DTI_NAN, dti_make_term(0, DTI_UNSET));
  call.fn(t, call.data, x, y);
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++) {
    bool foreign = !t->dti_fused.run && y[i].dti_id && (y[i].dti_id & tag_bits) != dti_own_tag(t);
    dti_fault_if(t, foreign,
                 y[i].dti_id == DTI_UNSET ? DTI_FAULT_FOLD_UNSET : DTI_FAULT_FOLD_CAPTURE,
                 (uint64_t)i);
  }
}

/* One pass. `column` brings the tangents of a loop's state, and gets those of the outputs. `values`
 * gets the outputs. Returns whether they differ from what it held. */
DTI_INLINE bool dti_pass(dt_thread *t, dti_fold_call call, bool quick, int pass, const dt_real *in,
                         dt_real *values, dti_term *column) {
  dti_outer_mode outer = dti_enter_pass(t, quick);
  dt_var x[DTI_FOLD_INPUTS], y[DTI_FOLD_OUTPUTS];
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(call), x, y);
  bool differs = false;
  DTI_UNROLL
  for (int j = 0; j < call.n_in; j++) {
    dti_term seed = {j == pass ? quick ? DTI_SEED : 1 : 0, j == pass ? dti_own_tag(t) : 0};
    if (j < call.n_state)
      seed = dti_make_term(column[j].scale, (column[j].id & ~DTI_TAG_BITS) | dti_own_tag(t));
    x[j] = dti_var(in[j], seed);
  }
  dti_call_folded(t, call, x, y, quick ? ~0U : DTI_TAG_BITS);
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++) {
    differs |= dti_bits_of(y[i].dti_value) != dti_bits_of(values[i]);
    values[i] = y[i].dti_value;
    column[i] = dti_term_of(y[i]);
  }
  dti_leave_pass(t, outer);
  return differs;
}

/* A quick pass, from that column of the slopes into it. */
DTI_INLINE void dti_quick_pass(dt_thread *t, dti_fold_call call, int pass, const dt_real *in,
                               dti_quick_result *r) {
  dti_term column[DTI_FOLD_OUTPUTS] = DTI_ZEROED;
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(call), column);
  DTI_UNROLL
  for (int i = 0; i < call.n_state; i++) {
    column[i] = dti_make_term(0, 0);
    DTI_UNROLL
    for (int j = 0; j < call.n_in; j++)
      column[i].scale = j == pass ? r->slopes[i * call.n_in + j] : column[i].scale;
  }
  r->differs |= dti_pass(t, call, true, pass, in, r->values, column) & (pass != 0);
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++) {
    r->reached[i] |= column[i].id ? 1U << pass : 0;
    DTI_UNROLL
    for (int j = 0; j < call.n_in; j++)
      r->slopes[i * call.n_in + j] = j == pass ? column[i].scale : r->slopes[i * call.n_in + j];
  }
}

/* nvcc merges the passes only if they are spelled out: an unrolled loop comes too late. */
#define DTI_PASS(k)                                                                                \
  if (call.n_in > (k) || (k) == 0)                                                                 \
  dti_quick_pass(t, call, k, in, r)
#define DTI_PASSES(k)                                                                              \
  DTI_PASS(k);                                                                                     \
  DTI_PASS((k) + 1);                                                                               \
  DTI_PASS((k) + 2);                                                                               \
  DTI_PASS((k) + 3)

DTI_INLINE void dti_spelled_passes(dt_thread *t, dti_fold_call call, const dt_real *in,
                                   dti_quick_result *r) {
  DTI_PASSES(0);
  DTI_PASSES(4);
  DTI_PASSES(8);
  DTI_PASSES(12);
  DTI_PASSES(16);
  DTI_PASSES(20);
  DTI_PASSES(24);
  DTI_PASSES(28);
}

#undef DTI_PASS
#undef DTI_PASSES

/* Pass 0 always runs, for the values. */
DTI_INLINE bool dti_wants_pass(dti_fold_call call, int pass) {
  return pass == 0 || call.active >> pass & 1;
}

/* Takes all quick passes, and returns whether their result can be trusted. Only a GPU's compiler
 * merges spelled passes, and they make the code longer. Two copies of a pure function can round
 * differently, so different values are no fault here. */
DTI_INLINE bool dti_quick_passes(dt_thread *t, dti_fold_call call, const dt_real *in,
                                 dti_quick_result *r) {
  r->differs = false;
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++) {
    r->values[i] = 0;
    r->reached[i] = 0;
  }
  if (DTI_ON_GPU) {
    dti_spelled_passes(t, call, in, r);
  } else {
    DTI_NO_UNROLL
    for (int pass = 0; pass == 0 || pass < call.n_in; pass++)
      if (dti_wants_pass(call, pass))
        dti_quick_pass(t, call, pass, in, r);
  }
  return dti_all_finite(call.n_in * call.n_out, r->slopes) & !r->differs;
}

/* Sets the slopes to those of a function whose outputs are a loop's state, or else to 0. */
DTI_INLINE void dti_start_slopes(dti_fold_call call, dti_quick_result *r) {
  DTI_UNROLL
  for (int k = 0; k < call.n_in * call.n_out; k++)
    r->slopes[k] = k / call.n_in == k % call.n_in && call.n_state ? DTI_SEED : 0;
}

/* It takes two passes to tell whether a function is pure. */
DTI_INLINE int dti_careful_passes(dti_fold_call call) { return call.n_in < 2 ? 2 : call.n_in; }

/* A careful pass. All run the same code, so different values mean that the function is not pure. */
DTI_INLINE void dti_careful_pass(dt_thread *t, dti_fold_call call, int pass, dt_real *in,
                                 dt_real *values, dti_term *column) {
  DTI_UNROLL
  for (int j = 0; j < call.n_in; j++)
    DTI_AFRESH(in[j]);
  dti_fault_if(t, dti_pass(t, call, false, pass, in, values, column) && pass != 0,
               DTI_FAULT_FOLD_IMPURE, 0);
}

/* dt_jacobian. `out` may be `in`. */
DTI_INLINE void dti_plain_jacobian(dt_thread *t, dti_fold_call call, const dt_real *in,
                                   dt_real *out, dt_real *jacobian) {
  dt_real x[DTI_FOLD_INPUTS] = {0};
  dti_term column[DTI_FOLD_OUTPUTS] = DTI_ZEROED;
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(call), x, column);
  DTI_QUICK_RESULT(r, call);
  DTI_UNROLL
  for (int j = 0; j < call.n_in; j++)
    x[j] = in[j];
  call.n_state = 0; /* it is, but where this is not inlined gcc warns of unset slopes */
  dti_start_slopes(call, &r);
  bool trusted = dti_quick_passes(t, call, x, &r);
  DTI_UNROLL
  for (int k = 0; k < call.n_in * call.n_out; k++)
    jacobian[k] = r.slopes[k] * dti_power_of_two(-DTI_SEED_POWER);
  DTI_NO_UNROLL
  for (int pass = 0; DTI_RARELY(!trusted) && pass < dti_careful_passes(call); pass++) {
    dti_careful_pass(t, call, pass, x, r.values, column);
    DTI_UNROLL
    for (int i = 0; i < call.n_out; i++) {
      dt_real slope = dti_narrow(column[i]);
      DTI_UNROLL
      for (int j = 0; j < call.n_in; j++)
        jacobian[i * call.n_in + j] = j == pass ? slope : jacobian[i * call.n_in + j];
    }
  }
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++)
    out[i] = r.values[i];
}

/* A fold in the first run of a fused kernel. The scales of its inputs are halved on the way in, so
 * a derivative that comes another way is larger than all others. Their ids get the fold's tag,
 * which only the outputs lose again, so a variable that leaves another way stands out too. Returns
 * the tag that it gave. */
DTI_INLINE uint32_t dti_enter_first_run_fold(dt_thread *t, dti_fold_call call, const dt_var *in,
                                             dt_var *x) {
  uint32_t tag = dti_own_tag(t);
  DTI_UNROLL
  for (int j = 0; j < call.n_in; j++)
    tag &= ~in[j].dti_id;
  DTI_UNROLL
  for (int j = 0; j < call.n_in; j++) {
    x[j] = in[j];
    x[j].dti_scale /= 2;
    x[j].dti_id |= tag;
  }
  return tag;
}

DTI_INLINE void dti_call_first_run_fold(dt_thread *t, dti_fold_call call, const dt_var *x,
                                        dt_var *y) {
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++)
    y[i] = dti_var(DTI_NAN, dti_make_term(0, DTI_UNSET));
  t->dti_fold_depth++;
  call.fn(t, call.data, x, y);
  t->dti_fold_depth--;
}

DTI_INLINE void dti_check_first_run_fold(dt_thread *t, dti_fold_call call, const dt_var *y) {
  const dt_real most = dti_power_of_two(-1 - (int)t->dti_fold_depth);
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++) {
    dti_fault_if(t, y[i].dti_id == DTI_UNSET, DTI_FAULT_FOLD_UNSET, (uint64_t)i);
    dti_fault_if(t, DTI_MATH(fabs)(y[i].dti_scale) > most, DTI_FAULT_FOLD_CAPTURE, (uint64_t)i);
  }
}

DTI_INLINE void dti_leave_first_run_fold(dti_fold_call call, uint32_t tag, const dt_var *y,
                                         dt_var *out) {
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++) {
    out[i] = y[i];
    out[i].dti_scale *= 2;
    out[i].dti_id &= ~tag;
  }
}

DTI_INLINE void dti_first_run_fold(dt_thread *t, dti_fold_call call, const dt_var *in,
                                   dt_var *out) {
  dt_var x[DTI_FOLD_INPUTS], y[DTI_FOLD_OUTPUTS];
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(call), x, y);
  uint32_t tag = dti_enter_first_run_fold(t, call, in, x);
  dti_call_first_run_fold(t, call, x, y);
  dti_check_first_run_fold(t, call, y);
  dti_leave_first_run_fold(call, tag, y, out);
}

/* The same checks for dt_jacobian. No value is used, so the compiler drops the arithmetic. */
DTI_INLINE void dti_first_run_jacobian(dt_thread *t, dti_fold_call call, const dt_real *in) {
  dt_var x[DTI_FOLD_INPUTS], y[DTI_FOLD_OUTPUTS];
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(call), x, y);
  DTI_UNROLL
  for (int j = 0; j < call.n_in; j++)
    x[j] = dti_var(in[j], dti_make_term(dti_power_of_two(-(int)t->dti_fold_depth), 0));
  dti_first_run_fold(t, call, x, y);
}

#if DTI_HAS_SECOND_ORDER
/* A fold as a plain call, which keeps whatever derivatives the variables have. */
DTI_INLINE void dti_fold_on_tape(dt_thread *t, dti_fold_call call, const dt_var *in, dt_var *out) {
  dt_var y[DTI_FOLD_OUTPUTS];
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(call), y);
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++)
    y[i] = dti_var(DTI_NAN, dti_make_term(0, DTI_UNSET));
  t->dti_fold_depth++;
  call.fn(t, call.data, in, y);
  t->dti_fold_depth--;
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++) {
    dti_fault_if(t, y[i].dti_id == DTI_UNSET, DTI_FAULT_FOLD_UNSET, (uint64_t)i);
    out[i] = y[i].dti_id == DTI_UNSET ? dti_constant(DTI_NAN) : y[i];
  }
}
#endif

/* A fold where nothing is taped is a plain call. Tangents change their tag on the way in and out.
 */
DTI_INLINE void dti_fold_through(dt_thread *t, dti_fold_call call, const dt_var *in, dt_var *out) {
  if (dti_runs_first(t)) {
    dti_first_run_fold(t, call, in, out);
    return;
  }
#if DTI_HAS_SECOND_ORDER
  if (dti_is_dual(t)) {
    dti_fold_on_tape(t, call, in, out);
    return;
  }
#endif
  dt_var x[DTI_FOLD_INPUTS], y[DTI_FOLD_OUTPUTS];
  DTI_KEEP_APART_IF_UNKNOWN(dti_fold_sizes(call), x, y);
  DTI_UNROLL
  for (int j = 0; j < call.n_in; j++) {
    dti_fault_if(
        t, !t->dti_fused.run && in[j].dti_id && (in[j].dti_id & DTI_TAG_BITS) != dti_own_tag(t),
        DTI_FAULT_FOLD_CAPTURE, 0);
    x[j] = in[j];
    x[j].dti_id ^= in[j].dti_id ? DTI_TAG_BITS : 0;
  }
  t->dti_fold_depth++;
  dti_call_folded(t, call, x, y, DTI_TAG_BITS);
  t->dti_fold_depth--;
  DTI_UNROLL
  for (int i = 0; i < call.n_out; i++) {
    out[i] = y[i];
    out[i].dti_id ^= y[i].dti_id ? DTI_TAG_BITS : 0;
  }
}

#endif
