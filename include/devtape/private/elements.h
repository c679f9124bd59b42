/* The checks of an access to an array, and the values' part of it. */
#ifndef DEVTAPE_ELEMENTS_H
#define DEVTAPE_ELEMENTS_H

#include "modes/dispatch.h"

/* Notes the fault of an array or a collective after dt_end. Nothing else would report it. */
DTI_INLINE void dti_check_running(dt_thread *t) {
  if (!t->dti_ended)
    return;
  dti_fault_if(t, true, DTI_FAULT_ENDED, 0);
  dti_report_fault(t);
}

/* Whether a row, a column or an axis is 0, 1 or 2. If not, that is the given fault. */
DTI_INLINE bool dti_below_three(int index, uint32_t fault) {
  if (DTI_RARELY((uint32_t)index > 2))
    dti_fault_here(fault, (uint64_t)index);
  return (uint32_t)index <= 2;
}

/* Whether the slot of one of the tape's own arrays agrees with its handle. */
DTI_INLINE bool dti_slot_allows(const dt_thread *t, const dt_array *a, bool own, bool reads) {
  const dti_identity *identity = &a->dti_which;
  const dti_slot *entry = identity->entry;
  /* An array may be released between a fused launch and its sweep. */
  const bool trusts = t->dti_fused.run && t->dti_info.repeats;
  const bool asks = own & (entry != NULL) & !trusts;
  /* dt_run has no gradients to misplace, and takes a moved handle. */
  if (dti_only_runs(t) DTI_IF_SECOND_ORDER(&&!t->dti_paused))
    return !asks || (entry->generation == identity->generation &&
                     (!reads || entry->seal_for_reads == entry->seal));
  const uintptr_t word = (uintptr_t)entry + DTI_SEAL_OFFSET + reads * sizeof entry->seal;
  const uint32_t seal = dti_seal(identity->generation, a->value); /* 0 for a shared array */
  return dti_read_constant((const uint32_t *)word, asks, trusts && entry ? seal : 0) == seal;
}

/* Elements i to i + n - 1 of a. If they may not be touched, the thread has a fault. */
DTI_INLINE dti_access dti_check_access(dt_thread *t, const dt_array *a, size_t i, size_t n,
                                       bool reads) {
  const dti_identity *identity = &a->dti_which;
  /* For a lean thread the host looks through the arguments. nvcc would not merge the passes of a
   * fold across the read of the seal. */
  bool own = t->dti_lean || identity->tape_id == t->dti_info.tape_id;
  if (!t->dti_lean && !dti_merges_passes(t) && t->dti_fused.run != DTI_SECOND_RUN)
    own &= dti_slot_allows(t, a, own, reads);
  size_t len = own ? a->len : 0;
  bool inside = (i < len) & (n <= 1 || n <= len - i);
  uint32_t what = (own ? DTI_FAULT_INDEX : DTI_FAULT_FOREIGN) | identity->slot << 8;
  dti_fault_if(t, !inside && t->dti_fused.run != DTI_SECOND_RUN, what, n > 1 && i < len ? len : i);
  dti_check_running(t);
  dti_access at = {a, i, inside};
  return at;
}

/* An element's value, with all that the thread can see of this launch's adds to it. */
DTI_INLINE dt_real dti_read_element(dt_thread *t, const dt_array *a, size_t i) {
  dti_settle(t, a->value + i);
#if DTI_HAS_DETERMINISTIC
  return dti_with_pending(t, a, i, a->value[i], false);
#else
  return a->value[i];
#endif
}

DTI_INLINE void dti_write_element(dt_thread *t, const dt_array *a, size_t i, dt_real value) {
  dti_settle(t, a->value + i);
#if DTI_HAS_DETERMINISTIC
  dti_with_pending(t, a, i, 0, true);
#endif
  a->value[i] = value;
}

DTI_INLINE void dti_add_to_element(dt_thread *t, const dt_array *a, size_t i, dt_real term) {
#if DTI_HAS_DETERMINISTIC
  if (dti_add_exactly(t, a, i, term))
    return;
#endif
  dti_add_to_cell(t, a->value + i, term);
}

/* Checks an access to n elements, at most DTI_CHUNK, and reads their values. */
DTI_AT_END_OF_FILE
DTI_INLINE dti_access dti_read_chunk(dt_thread *t, const dt_array *a, size_t i, int n,
                                     dt_real *values) {
#if DTI_HAS_FUSED
  if (DTI_MAY_BE_FUSED && t->dti_fused.run)
    return DTI_LITERAL(dti_access, a, i, dti_fused_read(t, a, i, n, values));
#endif
  const dti_access at = dti_check_access(t, a, i, (size_t)n, true);
  DTI_UNROLL
  for (int k = 0; k < n; k++)
    values[k] = at.inside ? dti_read_element(t, at.array, at.index + (size_t)k) : (dt_real)DTI_NAN;
  return at;
}

#if DTI_HAS_SECOND_ORDER
DTI_INLINE void dti_load_tangents(dt_thread *t, dti_access at, int n, dt_var *out) {
  const dt_array companion = dti_companion_of(t, at.array);
  dt_real tangents[DTI_CHUNK];
  DTI_UNROLL
  for (int k = 0; k < n; k++)
    tangents[k] = dti_read_element(t, &companion, at.index + (size_t)k);
  dti_dual_load(t, dti_same_place(&companion, at), n, tangents, out);
}

/* What the entries of values and of tangents name in a fused kernel. With a companion they cross
 * over, as modes/dual.h describes. Without one, those of the tangents are there all the same, and
 * lead nowhere. `*other` becomes the companion, or else the array. */
typedef struct {
  dti_access of_values, of_tangents;
} dti_crossing;

DTI_INLINE dti_crossing dti_cross(const dt_thread *t, dti_access at, dt_array *other) {
  dti_crossing crossing = {dti_same_place(other, at), at};
  crossing.of_tangents.inside = dti_has_companion(t, at);
  *other = crossing.of_tangents.inside ? dti_companion_of(t, at.array) : *at.array;
  return crossing;
}

DTI_INLINE void dti_load_in_fused_run(dt_thread *t, dti_access at, int n, dt_var *out) {
  dt_array other;
  const dti_crossing crossing = dti_cross(t, at, &other);
  dt_real tangents[DTI_CHUNK] = {0};
  dt_var of_tangents[DTI_CHUNK] = DTI_ZEROED;
  if (crossing.of_tangents.inside)
    dti_read_chunk(t, &other, at.index, n, tangents);
  dti_load(t, crossing.of_values, n, out);
  if (dti_runs_second(t))
    dti_load(t, crossing.of_tangents, n, of_tangents);
  DTI_UNROLL
  for (int k = 0; k < n; k++) {
    out[k].dti_tangent = tangents[k];
    out[k].dti_tangent_id = of_tangents[k].dti_id;
  }
}

DTI_INLINE void dti_write_tangent(dt_thread *t, dti_access companion, bool adds, dt_var v) {
  if (adds)
    dti_add_to_element(t, companion.array, companion.index, v.dti_tangent);
  else
    dti_write_element(t, companion.array, companion.index, v.dti_tangent);
}

/* dti_output for an array with a companion, and for any array in a second run. It writes the
 * tangent too. */
DTI_INLINE bool dti_output_with_tangent(dt_thread *t, dti_access at, bool adds, dt_var v) {
  dt_array other;
  const dti_crossing crossing = dti_cross(t, at, &other);
  dti_check_tangent(t, v);
  if (dti_output(t, crossing.of_values, adds, v))
    dti_write_tangent(t, crossing.of_values, adds, v);
  return dti_output(t, crossing.of_tangents, adds, dti_tangent_as_var(t, v));
}
#endif

/* dt_load_range for at most DTI_CHUNK elements. */
DTI_INLINE void dti_load_chunk(dt_thread *t, const dt_array *a, size_t i, int n, dt_var *out) {
  const dti_identity *identity = &a->dti_which;
  dt_real values[DTI_CHUNK];
  dti_access at = dti_read_chunk(t, a, i, n, values);
  dti_fault_if(t, t->dti_fold_depth && identity->active, DTI_FAULT_FOLD_LOAD | identity->slot << 8,
               i);
  DTI_UNROLL
  for (int k = 0; k < n; k++)
    out[k] = dti_constant(values[k]);
#if DTI_HAS_SECOND_ORDER
  if (dti_in_fused_run(t)) {
    dti_load_in_fused_run(t, at, n, out);
    return;
  }
#endif
  dti_load(t, at, n, out);
  DTI_IF_SECOND_ORDER(if (dti_has_companion(t, at)) dti_load_tangents(t, at, n, out));
}

/* Checks a store or an atomic add, and hands on its derivative. Returns whether to carry it out. */
DTI_INLINE bool dti_may_output(dt_thread *t, const dt_array *a, size_t i, bool adds, dt_var v) {
  const dti_identity *identity = &a->dti_which;
  if (t->dti_fold_depth) {
    dti_fault_if(t, true, DTI_FAULT_FOLD_STORE | identity->slot << 8, i);
    return false;
  }
#ifdef DTI_GUARD_INPUTS
  /* The Python package lends kernels its caller's tensors. */
  if (identity->input) {
    dti_fault_if(t, true, DTI_FAULT_INPUT | identity->slot << 8, i);
    return false;
  }
#endif
  const dti_access at = dti_check_access(t, a, i, 1, false);
#if DTI_HAS_SECOND_ORDER
  dti_fault_if(t, t->dti_differentiates, DTI_FAULT_INNER_EFFECT, 0);
  if (t->dti_differentiates)
    return false;
  if (dti_runs_second(t) || dti_has_companion(t, at))
    return dti_output_with_tangent(t, at, adds, v);
#endif
  return dti_output(t, at, adds, v);
}

#endif
