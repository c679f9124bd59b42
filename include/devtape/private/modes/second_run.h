/* The mode of a fused kernel under the sweep: an id names an entry of the thread's local tape. The
 * scale is always 0. Slopes are then multiplied in reverse order alone, and a constant that gets
 * into a fold brings no tangent. No value is written. */
#ifndef DEVTAPE_MODES_SECOND_RUN_H
#define DEVTAPE_MODES_SECOND_RUN_H

#include "../numbers/quotients.h"
#include "../recorder/fused/backend.h"
#include "../recorder/fused/local_tape.h"
#include "mode.h"

/* The thread has its local tape. */
DTI_INLINE void dti_start_second_run(dt_thread *t, uint32_t salt, uint32_t wrote) {
  t->dti_mode = DTI_MODE_SECOND_RUN;
  t->dti_fused.run = DTI_SECOND_RUN;
  t->dti_fused.loads_digest = 0;
  t->dti_fused.salt = salt;
  t->dti_fused.wrote = wrote;
  t->dti_fused.meetings = t->dti_fused.barriers = t->dti_fused.effects = 0;
  dti_start_local_tape(t->dti_fused.tape);
}

DTI_INLINE void dti_second_run_begin(dt_thread *t) {
  t->dti_fused.journal = DTI_LITERAL(dti_journal, NULL, 0, 0, 0);
  dti_start_second_run(t, 1, 0);
  dti_open_stream(t, false);
}

#define dti_second_run_result(t, value, a, slope_a, b, slope_b)                                    \
  DTI_VAR(value, 0, dti_local_link((t)->dti_fused.tape, a, slope_a, b, slope_b))

/* The factors of a slope that is `quotient`. The first is 1, unless the quotient is lost. */
DTI_INLINE dti_factors dti_second_run_factors(dt_real quotient, dt_real dividend, dt_real divisor) {
  dti_factors slope = {1, quotient};
  if (DTI_RARELY(!dti_is_normal(quotient)) && !(dti_is_zero(dividend) && dti_is_zero(quotient)))
    slope = dti_quotient_factors(dividend, divisor);
  return slope;
}

DTI_INLINE uint32_t dti_local_factor(dti_local_tape *tape, uint32_t id, dti_factors slope) {
  return dti_local_link(tape, id | DTI_MODERATE, slope.first, 0, 0);
}

/* Gives *x the first factor, and returns the other. The caller knows the quotient's limits, as at
 * 0 / 0, so it stands unless it is lost. */
DTI_INLINE dt_real dti_second_run_slope(dti_local_tape *tape, dt_var *x, dt_real quotient,
                                        dt_real dividend, dt_real divisor) {
  dti_factors slope = {1, quotient};
  if (DTI_RARELY(dti_quotient_is_lost(quotient, dividend, divisor)))
    slope = dti_split_quotient(dividend, divisor);
  x->dti_id = dti_local_factor(tape, x->dti_id, slope);
  return slope.second;
}

DTI_INLINE dti_factors dti_second_run_over(dt_real dividend, dt_real divisor) {
  return dti_second_run_factors(dti_over_moderate(dividend, divisor), dividend, divisor);
}

DTI_INLINE uint32_t dti_local_over(dti_local_tape *tape, uint32_t id, dti_factors slope) {
  return dti_local_link(tape, dti_local_factor(tape, id, slope), slope.second, 0, 0);
}

DTI_LOCAL_WORK dt_var dti_second_run_unary_over(dti_local_tape *tape, dt_var x, dt_real value,
                                                dt_real dividend, dt_real divisor) {
  return DTI_VAR(value, 0, dti_local_over(tape, x.dti_id, dti_second_run_over(dividend, divisor)));
}

typedef struct DTI_TAG(dti_quotient_slopes) {
  dti_factors by_a, by_b;
} dti_quotient_slopes;

/* Those of a / b, which is `value`. */
DTI_INLINE dti_quotient_slopes dti_second_run_slopes(dt_real value, dt_real divisor) {
  const dt_real inverse = dti_over_moderate(1, divisor), by_b = -value * inverse;
  dti_quotient_slopes slopes = {{1, inverse}, {1, by_b}};
  if (DTI_RARELY(!(dti_is_normal(inverse) & dti_is_normal(by_b)))) {
    slopes.by_a = dti_second_run_factors(inverse, 1, divisor);
    slopes.by_b = dti_second_run_factors(dti_is_normal(inverse) ? by_b : inverse, -value, divisor);
  }
  return slopes;
}

DTI_INLINE uint32_t dti_local_quotient(dti_local_tape *tape, uint32_t a, uint32_t b,
                                       dti_quotient_slopes slopes) {
  a = dti_local_factor(tape, a, slopes.by_a);
  b = dti_local_factor(tape, b, slopes.by_b);
  return dti_local_link(tape, a, slopes.by_a.second, b, slopes.by_b.second);
}

DTI_LOCAL_WORK dt_var dti_second_run_quotient(dti_local_tape *tape, dt_var a, dt_var b,
                                              dt_real value) {
  const dti_quotient_slopes slopes = dti_second_run_slopes(value, b.dti_value);
  return DTI_VAR(value, 0, dti_local_quotient(tape, a.dti_id, b.dti_id, slopes));
}

DTI_LOCAL_WORK dt_var dti_second_run_combine(dti_local_tape *tape, dti_combination c) {
  uint32_t id = 0;
  DTI_UNROLL
  for (int k = 1; k < c.n; k++)
    id = dti_local_link(tape, k == 1 ? c.inputs[0].dti_id : id | DTI_MODERATE,
                        k == 1 ? dti_slope_in(c, 0) * c.factor : 1, c.inputs[k].dti_id,
                        dti_slope_in(c, k) * c.factor);
  if (c.n == 1)
    id = dti_local_link(tape, c.inputs[0].dti_id, dti_slope_in(c, 0) * c.factor, 0, 0);
  return dti_var(c.value, dti_make_term(0, id));
}

/* Element k of a range of loads. */
DTI_INLINE dt_real dti_reverse_load(dt_thread *t, uint64_t *stash, const void *entry, size_t index,
                                    uint32_t k, dt_real g) {
  (void)stash, (void)entry, (void)index;
  t->dti_fused.terms[k] = g;
  return 0;
}

/* The first element is reversed last, and adds the gradients of all n. */
DTI_INLINE dt_real dti_reverse_first_load(dt_thread *t, uint64_t *stash, const void *entry,
                                          size_t first, uint32_t n, dt_real g) {
  (void)stash;
  t->dti_fused.terms[0] = g;
  if (entry)
    dti_add_gradients(t, (const dti_slot *)entry, first, n);
  return 0;
}

/* NULL for an access that was out of range, or to constants. */
DTI_INLINE const dti_slot *dti_entry_with_gradients(dti_access at) {
  return at.inside && at.array->dti_which.active ? at.array->dti_which.entry : NULL;
}

/* Returns the id of the last of n loads. */
DTI_LOCAL_WORK uint32_t dti_local_loads(dti_local_tape *tape, const dti_slot *entry, size_t first,
                                        int n) {
  uint32_t id = dti_local_call(tape, dti_reverse_first_load, entry, first, (uint32_t)n, 0, 0);
  DTI_UNROLL
  for (int k = 1; k < n; k++)
    id = dti_local_call(tape, dti_reverse_load, NULL, 0, (uint32_t)k, 0, 0);
  return id;
}

/* On a tape that has failed to grow, all ids are 0. */
DTI_INLINE void dti_second_run_load(dt_thread *t, dti_access at, int n, dt_var *out) {
  uint32_t last = dti_local_loads(t->dti_fused.tape, dti_entry_with_gradients(at), at.index, n);
  DTI_UNROLL
  for (int k = 0; k < n; k++)
    out[k].dti_id = DTI_DISSOLVES || last ? last - (uint32_t)(n - 1 - k) : 0;
}

/* Gradients may be bound after the launch, so their address comes from the slot. */
DTI_INLINE dt_real dti_reverse_write(dt_thread *t, uint64_t *stash, const void *entry, size_t index,
                                     uint32_t adds, dt_real g) {
  (void)stash, (void)g;
  uint64_t grads = dti_read_constant_u64((const uint64_t *)entry, entry != NULL);
  return entry ? dti_take_gradient(t, (dt_real *)grads + index, !adds) : 0;
}

DTI_INLINE void dti_second_run_output(dt_thread *t, dti_access at, bool adds, dt_var v) {
  t->dti_fused.wrote |= dti_root_bit(at.array);
  t->dti_fused.effects = 1;
  dti_local_call(t->dti_fused.tape, dti_reverse_write, dti_entry_with_gradients(at), at.index, adds,
                 v.dti_id | DTI_MODERATE, 1);
}

/* `place` holds the lanes of the collective before, `index` the source and the lanes, and `form`
 * the kind and the scope. */
DTI_INLINE dt_real dti_reverse_collective(dt_thread *t, uint64_t *stash, const void *place,
                                          size_t index, uint32_t form, dt_real g) {
  (void)stash;
  dti_meeting call = {form / 2, dti_high(index), form % 2 != 0};
  g = dti_meet_in_reverse(t, call, (uint32_t)index, (uint32_t)(uintptr_t)place, g);
  t->dti_fused.meetings--;
  t->dti_fused.barriers -= call.block;
  return g;
}

/* The result is in the journal, so threads meet only in reverse. */
DTI_INLINE dt_var dti_second_run_collective(dt_thread *t, dti_meeting call, dt_var v) {
  dti_fused_state *f = &t->dti_fused;
  f->effects = 1;
  f->meetings++;
  f->barriers += call.block;
  f->wrote = dti_as_word(dti_recall(t));
  uint32_t lanes = DTI_ON_GPU ? dti_as_word(dti_recall(t)) : 0;
  uint32_t before = DTI_ON_GPU ? dti_as_word(dti_recall(t)) : 0;
  dt_real value = call.kind == DTI_SYNC ? 0 : dti_recall(t);
  dt_real share = call.kind == DTI_MAX ? dti_recall(t) : 1;
  uint32_t id =
      dti_local_call(f->tape, dti_reverse_collective, (const void *)(uintptr_t)before,
                     dti_pair(call.source, lanes), 2 * call.kind + call.block, v.dti_id, share);
  return dti_var(value, dti_make_term(0, call.kind == DTI_SYNC ? 0 : id));
}

/* `reverser` takes over the digest of `t`, and any fault that the first run could not have found.
 */
DTI_INLINE void dti_hand_over(dt_thread *t, dt_thread *reverser) {
  bool holds = dti_local_tape_holds(t->dti_fused.tape);
  dti_fault_if(reverser, !holds, DTI_FAULT_LOCAL_MEMORY, 0);
  dti_fault_if(reverser, t->dti_fault == DTI_FAULT_FOLD_IMPURE || t->dti_fault == DTI_FAULT_CHANGED,
               t->dti_fault, t->dti_block);
  reverser->dti_fused.loads_digest += t->dti_fused.loads_digest;
}

DTI_INLINE void dti_second_run_end(dt_thread *t) {
  dt_thread reverser = dti_twin_of(t);
  dti_block_note *note = (dti_block_note *)t->dti_info.first_pages + t->dti_block;
  reverser.dti_fused.meetings = t->dti_fused.meetings;
  reverser.dti_fused.barriers = t->dti_fused.barriers;
  dti_start_dither(&reverser);
  if (DTI_RARELY(dti_read_constant(&note->met, t->dti_info.stated != 0, 0)))
    dti_wait_out(&reverser, note->barriers - t->dti_fused.barriers,
                 DTI_ON_GPU && t->dti_fused.meetings ? dti_as_word(dti_recall(t)) : 0);
  dti_hand_over(t, &reverser);
  dti_reverse_local_tape(t->dti_fused.tape, &reverser, false, 0);
  uint32_t loads = dti_loads_digest(t, reverser.dti_fused.loads_digest);
  if (dti_join_digests(&loads, NULL))
    dti_xor_u64(&note->second_digest, loads);
  dti_report_fault(&reverser);
}

#endif
