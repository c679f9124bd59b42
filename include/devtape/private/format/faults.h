/* The faults that kernels report to the host. */
#ifndef DEVTAPE_FORMAT_FAULTS_H
#define DEVTAPE_FORMAT_FAULTS_H

#include "../port/port.h"

enum dti_fault_code {
  DTI_FAULT_NONE,
  DTI_FAULT_INDEX,
  DTI_FAULT_FOREIGN,
  DTI_FAULT_CONSTANTS,
  DTI_FAULT_SHAPE,
  DTI_FAULT_ENDED,
  DTI_FAULT_SWITCH,
  DTI_FAULT_RECORDS,
  DTI_FAULT_COUNT,
  DTI_FAULT_MATRIX_SIZE,
  DTI_FAULT_PRODUCT_IN_PLACE,
  DTI_FAULT_NO_BLOCK,
  DTI_FAULT_SHARED_ROOM,
  DTI_FAULT_SHARED_LAUNCH,
  DTI_FAULT_SHUFFLE,
  DTI_FAULT_MISMATCH,
  DTI_FAULT_UNEVEN_SHARED,
  DTI_FAULT_WRAPPED_TWICE,
  DTI_FAULT_ROW,
  DTI_FAULT_COLUMN,
  DTI_FAULT_AXIS,
  DTI_FAULT_MAT2,
  DTI_FAULT_LABEL,
  DTI_FAULT_SYSTEM_SIZE,
  DTI_FAULT_SPLINE,
  DTI_FAULT_GRID_SIZES,
  DTI_FAULT_EXTREME,
  DTI_FAULT_FOLD_SIZE,
  DTI_FAULT_FOLD_STORE,
  DTI_FAULT_FOLD_LOAD,
  DTI_FAULT_FOLD_COLLECTIVE,
  DTI_FAULT_FOLD_CAPTURE,
  DTI_FAULT_FOLD_UNSET,
  DTI_FAULT_FOLD_IMPURE,
  DTI_FAULT_FOLD_OWN_WORK,
  DTI_FAULT_STEP_SIZE,
  DTI_FAULT_STEP_UNSET,
  DTI_FAULT_STEP_DATA,
  DTI_FAULT_LEAK,
  DTI_FAULT_COPIED_THREAD,
  DTI_FAULT_NO_CURVATURE,
  DTI_FAULT_CUSTOM,
  DTI_FAULT_INNER_MODE,
  DTI_FAULT_INNER_SIZE,
  DTI_FAULT_INNER_EFFECT,
  DTI_FAULT_THIRD_ORDER,
  DTI_FAULT_INPUT, /* this and the next four are found by the Python package */
  DTI_FAULT_TENSOR_INDEX,
  DTI_FAULT_TENSOR_RANK,
  DTI_FAULT_INTEGER_RANGE,
  DTI_FAULT_INTEGER_RESULT,
  DTI_FAULT_SET_OVER, /* this and the next four are found by the library's inspections */
  DTI_FAULT_RUN_OVER,
  DTI_FAULT_TWIN,
  DTI_FAULT_LEFTOVER,
  DTI_FAULT_READ_SUM,
  DTI_FAULT_HELD_BACK, /* only in dti_state.missed */
  DTI_FAULT_MEMORY,
  DTI_FAULT_STACK,
  DTI_FAULT_UNORDERED, /* this and the rest are found by the sweep */
  DTI_FAULT_STRAY,
  DTI_FAULT_CHANGED,
  DTI_FAULT_NOT_KEPT,
  DTI_FAULT_LOCAL_MEMORY,
  DTI_FAULT_TERMS,
  DTI_FAULT_UNSEEN_BARRIER
};

/* The first fault of a kernel since the last reset. */
typedef struct {
  uint32_t what; /* a dti_fault_code, and above its 8 bits the array's slot */
  uint32_t stamp;
  uint64_t detail, thread;
} dti_fault;

/* The thread of a fault that was found without one at hand. */
#define DTI_SOME_THREAD (~(uint64_t)0)

/* Only the first report stays. `first` may be NULL. */
DTI_OUTLINE void dti_report(dti_fault *first, uint32_t what, uint32_t stamp, uint64_t detail,
                            uint64_t thread) {
  if (!first || dti_load_relaxed(&first->what) || !dti_swap_if_zero(&first->what, what))
    return;
  first->stamp = stamp;
  first->detail = detail;
  first->thread = thread;
}

#endif
