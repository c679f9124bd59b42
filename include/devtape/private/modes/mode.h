/* What a mode is. Operations state their value and their slopes, and the thread's mode decides what
 * becomes of the derivative. Each mode is one file that defines the primitives of dispatch.h. */
#ifndef DEVTAPE_MODES_MODE_H
#define DEVTAPE_MODES_MODE_H

#include "../recorder/collectives.h"

enum dti_mode {
  DTI_MODE_RUN,     /* values only */
  DTI_MODE_RECORD,  /* ids name records of the tape */
  DTI_MODE_FOLD,    /* scales are tangents in plain arithmetic, which the fold checks afterwards */
  DTI_MODE_TANGENT, /* terms are wide tangents */
  DTI_MODE_TRACE,   /* ids name the nodes of a log, which hold the ids of the tape */
  DTI_MODE_FIRST_RUN, /* of a fused kernel: terms only serve the checks */
  DTI_MODE_SECOND_RUN /* ids name the entries of a local tape */
};

/* An operation on n variables. Its slope by input k is slopes[k] times `factor`, which is at
 * most 1. Without slopes, it is their sum. */
typedef struct DTI_TAG(dti_combination) {
  dt_real value;
  int n;
  const dt_var *inputs;
  const dt_real *slopes;
  dt_real factor;
} dti_combination;

DTI_INLINE dt_real dti_slope_in(dti_combination c, int k) { return c.slopes ? c.slopes[k] : 1; }

/* Elements of an array from `index` on, whose bounds have been checked. */
typedef struct DTI_TAG(dti_access) {
  const dt_array *array;
  size_t index;
  bool inside; /* whether they may be touched */
} dti_access;

/* Notes the fault of a derivative that goes into an array without gradients. */
DTI_INLINE void dti_check_target(dt_thread *t, dti_access at, dt_var v) {
  const dti_identity *identity = &at.array->dti_which;
  dti_fault_if(t, at.inside && v.dti_id && !identity->active,
               DTI_FAULT_CONSTANTS | identity->slot << 8, at.index);
}

/* The tag of the tangents at the thread's depth of folds. Folds that nest take turns with the two
 * tags, so a variable of the outer one stands out. */
DTI_INLINE uint32_t dti_own_tag(const dt_thread *t) { return 1U << (30 + t->dti_fold_depth % 2); }

/* Whether the thread is in a run of a fused kernel, and not in a pass of a fold there. */
DTI_AT_END_OF_FILE
DTI_INLINE bool dti_runs_first(const dt_thread *t) {
  return DTI_MAY_BE_FUSED && t->dti_mode == DTI_MODE_FIRST_RUN;
}
DTI_AT_END_OF_FILE
DTI_INLINE bool dti_runs_second(const dt_thread *t) {
  return DTI_MAY_BE_FUSED && t->dti_mode == DTI_MODE_SECOND_RUN;
}

DTI_INLINE bool dti_in_fused_run(const dt_thread *t) {
  return dti_runs_first(t) || dti_runs_second(t);
}

#endif
