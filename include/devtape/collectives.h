/* Shared memory, barriers and collectives.
 *
 * Every live thread of the warp or of the block makes the same call, and all get the result.
 * Threads that have returned take no part. A warp is 32 threads on every back end, or fewer at the
 * end of a block. All of these need a stated block size. */
#ifndef DEVTAPE_COLLECTIVES_H
#define DEVTAPE_COLLECTIVES_H

#include "custom.h"
#include "private/elements.h"

/* A second run follows only a first one without faults. A test there would hide its ids. */
DTI_INLINE bool dti_may_meet(dt_thread *t) {
  dti_check_running(t);
  dti_fault_if(t, !t->dti_info.stated, DTI_FAULT_NO_BLOCK, 0);
  dti_fault_if(t, t->dti_fold_depth != 0, DTI_FAULT_FOLD_COLLECTIVE, 0);
#if DTI_HAS_SECOND_ORDER
  dti_fault_if(t, t->dti_differentiates, DTI_FAULT_INNER_EFFECT, 0);
  if (t->dti_differentiates)
    return false;
#endif
  return (t->dti_info.stated || dti_runs_second(t)) && t->dti_fold_depth == 0;
}

DTI_INLINE dt_var dti_over_warp(dt_thread *t, uint32_t kind, dt_var v, uint32_t source) {
  dti_meeting call = {kind, source, false};
  return dti_may_meet(t) ? dti_collective(t, call, v) : dt_const(DTI_NAN);
}

DTI_INLINE dt_var dti_over_block(dt_thread *t, uint32_t kind, dt_var v) {
  dti_meeting call = {kind, 0, true};
  return dti_may_meet(t) ? dti_collective(t, call, v) : dt_const(DTI_NAN);
}

/* Barriers. What a thread stored before one, the others may load after it. */
DTI_INLINE void dt_warp_sync(dt_thread *t) { dti_over_warp(t, DTI_SYNC, dt_const(0), 0); }
DTI_INLINE void dt_sync(dt_thread *t) { dti_over_block(t, DTI_SYNC, dt_const(0)); }

/* Sums and maxima, which are barriers too. Threads that tie for the maximum share its adjoint
 * equally, and a NaN is passed over as by fmax. */
DTI_INLINE dt_var dt_warp_sum(dt_thread *t, dt_var v) { return dti_over_warp(t, DTI_SUM, v, 0); }
DTI_INLINE dt_var dt_warp_max(dt_thread *t, dt_var v) { return dti_over_warp(t, DTI_MAX, v, 0); }
DTI_INLINE dt_var dt_block_sum(dt_thread *t, dt_var v) { return dti_over_block(t, DTI_SUM, v); }
DTI_INLINE dt_var dt_block_max(dt_thread *t, dt_var v) { return dti_over_block(t, DTI_MAX, v); }

/* A collective that is refused gives NaN, which no int can hold. */
DTI_INLINE int dti_count_in(dt_var sum) { return sum.dti_value > 0 ? (int)sum.dti_value : 0; }

/* The number of threads for which the condition holds. These are barriers too. */
DTI_INLINE int dt_warp_count(dt_thread *t, bool holds) {
  return dti_count_in(dt_warp_sum(t, dt_const(holds ? 1 : 0)));
}
DTI_INLINE int dt_block_count(dt_thread *t, bool holds) {
  return dti_count_in(dt_block_sum(t, dt_const(holds ? 1 : 0)));
}

/* The v of lane `lane` of the caller's warp. A lane that is absent or has returned is an error. */
DTI_INLINE dt_var dt_shuffle(dt_thread *t, dt_var v, int lane) {
  return dti_over_warp(t, DTI_SHUFFLE, v, (uint32_t)lane);
}

/* Takes in a buffer that has just been counted. Buffers overlap if they hold more than the space
 * that they span. That finds every overlap of two, and of any number that lie side by side. */
DTI_INLINE bool dti_wraps_overlap(dti_shared_use *use, const dt_real *values, size_t n) {
  const uintptr_t low = (uintptr_t)values, high = low + n * sizeof *values;
  use->low = use->high && use->low < low ? use->low : low;
  use->high = use->high > high ? use->high : high;
  return (use->named - use->used) * sizeof *values > use->high - use->low;
}

/* The block's next shared array: over `values`, or else over fresh ones. Without room it is
 * empty. */
DTI_INLINE dt_array dti_next_shared(dt_thread *t, dt_real *values, size_t n, bool fresh) {
  dti_shared_use *use = dti_shared_use_of(t);
  dt_array a = {
      NULL, NULL, 0, {NULL, DTI_SHARED_SLOT, 0, t->dti_info.tape_id, 1, use->named, 0, 0, 0}};
  uint32_t key = dti_scramble((uint32_t)(uintptr_t)values) + (uint32_t)n;
  uint32_t taken = fresh ? (uint32_t)n : 0;
  bool allowed = dti_may_meet(t), fits = n <= t->dti_info.shared - use->named;
  dti_fault_if(t, allowed && !fits, DTI_FAULT_SHARED_ROOM, use->named + n);
  if (allowed && fits && n && dti_has_shared_room(t, (size_t)use->used + taken)) {
    a.value = fresh ? dti_shared_room(t) + use->used : values;
    a.len = n;
    a.dti_which.generation = dti_seal(0U, a.value);
    dti_fault_if(t, !dti_take_shared(t, key, a.value, taken), DTI_FAULT_UNEVEN_SHARED, 0);
    use->named += (uint32_t)n;
    use->used += taken;
    dti_fault_if(t, !fresh && dti_wraps_overlap(use, values, n), DTI_FAULT_WRAPPED_TWICE, 0);
  }
  /* At once, or the accesses to an empty array would hide the cause. */
  dti_report_fault(t);
  return a;
}

/* Makes an array of n elements of your own shared memory. What they hold counts as constants. They
 * take n of the room of dt_with_shared, for their adjoints. Wrap each buffer once. All threads of
 * the block make the same calls of this and of dt_shared, in the same order. */
DTI_INLINE dt_array dt_shared_wrap(dt_thread *t, dt_real *values, size_t n) {
  return dti_next_shared(t, values, n, false);
}

/* A zeroed array of n elements in the block's shared memory, from the room of dt_with_shared. */
DTI_INLINE dt_array dt_shared(dt_thread *t, size_t n) { return dti_next_shared(t, NULL, n, true); }

#endif
