/* A running thread's state, and the parts of its variables. */
#ifndef DEVTAPE_RECORDER_STATE_H
#define DEVTAPE_RECORDER_STATE_H

#include "../../types.h"
#include "../numbers/quotients.h"
#include "claim.h"
#include "fused/state.h"

/* In an inlined kernel it dissolves into registers and constants. C can't refuse a copy, so on a
 * CPU the stream holds what a copy would lose: the faults, and the use of shared memory. */
struct DTI_ORDER_TAG(dt_thread) {
#ifdef __cplusplus
  DTI_ORDER_TAG(dt_thread)() = default;
  DTI_ORDER_TAG(dt_thread)(const dt_thread &) = delete; /* devtape: pass a dt_thread by pointer */
  DTI_ORDER_TAG(dt_thread)(dt_thread &&) = default;
  dt_thread &operator=(dt_thread &&) = default;
#endif
  dti_launch dti_info;
  dti_stream_handle dti_stream;
  uint32_t dti_block, dti_thread;
  uint32_t dti_mode, dti_fold_depth;
  uint32_t dti_own;   /* whether this is a user's own kernel */
  uint32_t dti_ended; /* whether it has called dt_end */
  dti_shared_use dti_shared;
  uint32_t dti_adds; /* atomic adds so far, which dither their rounding */
  uint32_t dti_sums; /* and the same for sums of derivatives */
  uint32_t dti_lean; /* whether it does without checks that take registers: dt_run on a GPU */
  uint32_t dti_fault;
  uint64_t dti_fault_detail;
  const void *dti_witness; /* never read: see port/recursion.h */
  dti_fused_state dti_fused;
#if DTI_HAS_SECOND_ORDER
  uint32_t dti_differentiates; /* whether it is in the function of dt_differentiate */
  uint32_t dti_paused;         /* whether it records, but is in dt_peek_gradient */
  uint32_t dti_dual_pass;      /* whether its pass of a fold has tangents */
#endif
#if DTI_HAS_TRACE
  dti_trail dti_place; /* last, and touched only by a traced thread: other files lack it */
#endif
};

DTI_INLINE dt_thread dti_new_thread(const dti_launch *launch) {
  dt_thread t = DTI_ZEROED;
  t.dti_info = *launch;
  return t;
}

DTI_INLINE size_t dti_number_of(const dt_thread *t) {
  return (size_t)t->dti_block * t->dti_info.block_size + t->dti_thread;
}

DTI_INLINE void dti_report_fault(dt_thread *t) {
  if (DTI_RARELY(t->dti_fault))
    dti_report_in(&t->dti_info, t->dti_fault, t->dti_fault_detail, dti_number_of(t));
  t->dti_fault = DTI_FAULT_NONE;
}

/* A variable with no tangent. */
#define DTI_VAR(value, scale, id)                                                                  \
  DTI_LITERAL(dt_var, value, scale, id DTI_IF_SECOND_ORDER(, 0, 0, 0))

DTI_INLINE dt_var dti_var(dt_real value, dti_term term) {
  dt_var v = {value, term.scale, term.id DTI_IF_SECOND_ORDER(, 0, 0, 0)};
  return v;
}

#define dti_constant(value) DTI_VAR((dt_real)(value), 0, 0)
#define dti_term_of(v) dti_make_term((v).dti_scale, (v).dti_id)

/* v with all its derivatives, and with another value. */
DTI_INLINE dt_var dti_with_value(dt_var v, dt_real value) {
  v.dti_value = value;
  return v;
}

/* The id of an output until the function of a fold or of a step sets it. */
#define DTI_UNSET (~0U)

/* Which weights of an operation are likely to be 1. Leaving a row of ones off the tape takes a vote
 * of the lanes, which pays only there. */
enum dti_form {
  DTI_FORM_PRODUCT,  /* none */
  DTI_FORM_SUM,      /* any */
  DTI_FORM_VARIABLES /* those of operands that are constants, which get the weight 1 */
};

#endif
