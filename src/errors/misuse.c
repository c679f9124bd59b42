/* The words for what a thread of a kernel did wrong. */
#include "faults.h"

#include <stdio.h>

void dti_describe_array(const dt_tape *tape, uint32_t slot, char *text, size_t bytes) {
  if (slot == DTI_SHARED_SLOT || slot >= tape->arrays.count) {
    (void)snprintf(text, bytes, "an array of dt_shared, or one that was never made");
    return;
  }
  const dti_array_info *info = &tape->arrays.info[slot];
  if (info->root == slot)
    (void)snprintf(text, bytes, "'%.160s' (%zu elements)", dti_array_name(tape, slot), info->len);
  else
    (void)snprintf(text, bytes, "a slice of '%.160s' (%zu elements from %zu on)",
                   dti_array_name(tape, slot), info->len, info->first);
}

static const char *name_of(const dt_tape *tape, const dti_fault *fault) {
  return dti_array_name(tape, fault->what >> 8);
}

#define SAY(...) (void)snprintf(text, bytes, __VA_ARGS__)

void dti_describe_misuse(const dt_tape *tape, const dti_fault *fault, char *text, size_t bytes) {
  char array[256];
  dti_describe_array(tape, fault->what >> 8, array, sizeof array);
  unsigned long long detail = fault->detail;
  bool screened = fault->what >> 8 == DTI_MAX_SLOTS;
  switch (screened ? DTI_FAULT_FOREIGN : (enum dti_fault_code)(fault->what & 0xff)) {
  case DTI_FAULT_INDEX:
    SAY("index %llu is out of range for %s", detail, array);
    break;
  case DTI_FAULT_FOREIGN:
    dti_describe_array(tape, tape->arrays.changed, array, sizeof array);
    if (tape->arrays.changed && !screened)
      SAY("the handle of %s has fields that were changed; dt_array_slice makes a part of an array",
          array);
    else
      SAY("an array belongs to another tape, was released, or was never made; or the `value` of "
          "its handle was changed");
    break;
  case DTI_FAULT_CONSTANTS:
    SAY("a variable with a derivative went into element %llu of the constants %s; make the array "
        "with dt_array_create, or store dt_detach of the variable",
        detail, array);
    break;
  case DTI_FAULT_INPUT:
    SAY("element %llu of the input %s was written; name it among the results too, or declare it "
        "with devtape.Updated",
        detail, array);
    break;
  case DTI_FAULT_TENSOR_INDEX:
    SAY("index %lld is out of range for axis %d of '%.160s'", (long long)(detail & ~7ULL) / 8,
        (int)(detail & 7), name_of(tape, fault));
    break;
  case DTI_FAULT_TENSOR_RANK:
    SAY("'%.160s' has %u axes, and the kernel gives an index for %u", name_of(tape, fault),
        dti_high(detail), (uint32_t)detail);
    break;
  case DTI_FAULT_INTEGER_RANGE:
    SAY("%lld does not fit an element of '%.160s'", (long long)detail, name_of(tape, fault));
    break;
  case DTI_FAULT_INTEGER_RESULT:
    SAY("'%.160s' is a result of integers, which a kernel may only write; work in scratch",
        name_of(tape, fault));
    break;
  case DTI_FAULT_ENDED:
    SAY("an array or a collective was used after dt_end");
    break;
  case DTI_FAULT_SWITCH:
    SAY("an operation is in a function whose file lacks the DEVTAPE_FORWARD or DEVTAPE_TRACE of "
        "its kernel");
    break;
  case DTI_FAULT_COUNT:
    SAY("a count of operands is negative (%lld)", (long long)detail);
    break;
  case DTI_FAULT_MATRIX_SIZE:
    SAY("a product's matrix has a negative size (%d x %d)", (int)dti_high(detail), (int)detail);
    break;
  case DTI_FAULT_PRODUCT_IN_PLACE:
    SAY("a product's result overlaps its vector; give y variables of its own");
    break;
  case DTI_FAULT_NO_BLOCK:
    SAY("barriers, collectives and dt_shared need a stated block size: launch with dt_blocks or "
        "dt_grid, not dt_threads");
    break;
  case DTI_FAULT_SHARED_ROOM:
    SAY("dt_shared needs room for %llu elements or more: give the shape that with dt_with_shared",
        detail);
    break;
  case DTI_FAULT_SHARED_LAUNCH:
    SAY("dt_shared needs %llu bytes of dynamic shared memory or more: pass them in <<<...>>>",
        detail);
    break;
  case DTI_FAULT_SHUFFLE:
    SAY("dt_shuffle from lane %lld, which has returned or is not in the warp", (long long)detail);
    break;
  case DTI_FAULT_MISMATCH:
    SAY("threads wait at different barriers or collectives; all must make the same calls");
    break;
  case DTI_FAULT_UNEVEN_SHARED:
    SAY("the threads of a block differ in their calls of dt_shared or dt_shared_wrap; all must "
        "make the same ones, in the same order and with the same arguments");
    break;
  case DTI_FAULT_WRAPPED_TWICE:
    SAY("the buffers of two calls of dt_shared_wrap overlap; wrap each buffer once, and keep its "
        "dt_array");
    break;
  case DTI_FAULT_ROW:
    SAY("dt_mat3_row takes row 0, 1 or 2, not %lld", (long long)detail);
    break;
  case DTI_FAULT_COLUMN:
    SAY("dt_mat3_column takes column 0, 1 or 2, not %lld", (long long)detail);
    break;
  case DTI_FAULT_MAT2:
    SAY("dt_mat2_row and dt_mat2_column take 0 or 1, not %lld", (long long)detail);
    break;
  case DTI_FAULT_LABEL:
    SAY("dt_cross_entropy got the label %d, for %d classes that count from 0", (int)(detail >> 32),
        (int)(uint32_t)detail);
    break;
  case DTI_FAULT_SYSTEM_SIZE:
    SAY("a solve, a Cholesky factor, a determinant or a root takes a size from 0 to 16, not %lld",
        (long long)detail);
    break;
  case DTI_FAULT_SPLINE:
    SAY("a spline takes a degree from 1 to 3, and 1 to 3 dimensions");
    break;
  case DTI_FAULT_GRID_SIZES:
    SAY("the sizes and the channels of a spline's grid must be above 0, and their product must be "
        "the length of %s",
        array);
    break;
  case DTI_FAULT_EXTREME:
    SAY("dt_atomic_max and dt_atomic_min pass on no gradient, but %s has gradients; make the array "
        "with dt_array_constants, or use dt_block_max",
        array);
    break;
  case DTI_FAULT_AXIS:
    SAY("dt_thread_coord and dt_block_coord take axis 0, 1 or 2, not %lld", (long long)detail);
    break;
  case DTI_FAULT_STRAY:
    SAY("a dt_var came from another thread or launch, left a fold other than through `out`, or was "
        "never set; pass variables on through a dt_array or a collective, and not through raw "
        "memory");
    break;
  case DTI_FAULT_UNSEEN_BARRIER:
    SAY("warps of a block exchange shared element %llu with no dt_sync between them; the tape does "
        "not see __syncthreads, so call dt_sync in its place",
        detail);
    break;
  case DTI_FAULT_FOLD_SIZE:
    SAY("a fold takes 0 to 32 inputs and 0 to 16 outputs, and dt_fold_while no more outputs than "
        "inputs; not %d and %d",
        (int)(detail >> 32), (int)(uint32_t)detail);
    break;
  case DTI_FAULT_FOLD_STORE:
    SAY("a store to %s inside dt_fold; return the value through `out`", array);
    break;
  case DTI_FAULT_FOLD_LOAD:
    SAY("a load from %s, which has gradients, inside dt_fold; pass it through `in`", array);
    break;
  case DTI_FAULT_FOLD_COLLECTIVE:
    SAY("a barrier, a collective or dt_shared inside dt_fold");
    break;
  case DTI_FAULT_FOLD_CAPTURE:
    SAY("a variable with a derivative got into dt_fold other than through `in`");
    break;
  case DTI_FAULT_FOLD_OWN_WORK:
    SAY("a fold in a fused kernel loads from %s, which the launch writes; load it before the fold",
        array);
    break;
  case DTI_FAULT_STEP_SIZE:
    SAY("dt_iterate takes up to 32 inputs and 16 outputs, the first n_state of both being its "
        "state, and up to 512 bytes of data at a pointer that is not NULL");
    break;
  case DTI_FAULT_STEP_UNSET:
    SAY("a step of dt_iterate returned DT_TAKEN, and did not set output %llu", detail);
    break;
  case DTI_FAULT_STEP_DATA:
    SAY("the data for a step of dt_iterate points to a variable of the thread, which is gone by "
        "the sweep; put the variable itself into the data, and pass the data's size");
    break;
  case DTI_FAULT_LEAK:
    SAY("a dt_var got into or out of a fold or a step of dt_iterate other than through `in` and "
        "`out`, or came from another thread or launch");
    break;
  case DTI_FAULT_COPIED_THREAD:
    SAY("a fused kernel used a copy of its dt_thread; pass it by pointer");
    break;
  case DTI_FAULT_NO_CURVATURE:
    SAY("a result depends on an operation that has no finite second derivative at its operands, "
        "such as a root or a length at 0, or a decomposition with equal values; or a tangent is "
        "not finite");
    break;
  case DTI_FAULT_CUSTOM:
    SAY("dt_custom has no second derivatives; supply them with dt_custom_second_order");
    break;
  case DTI_FAULT_INNER_MODE:
    SAY("dt_differentiate needs a file that is compiled with -DDEVTAPE_SECOND_ORDER, and works in "
        "no fold, trace or forward mode");
    break;
  case DTI_FAULT_INNER_SIZE:
    SAY("dt_differentiate takes 0 to 32 inputs, not %lld", (long long)detail);
    break;
  case DTI_FAULT_INNER_EFFECT:
    SAY("a store, an add, a barrier, a collective or dt_shared inside the function of "
        "dt_differentiate");
    break;
  case DTI_FAULT_THIRD_ORDER:
    SAY("dt_differentiate inside another, or on a tape with tangents, would take third "
        "derivatives; dt_clear_tangents removes the tangents");
    break;
  case DTI_FAULT_FOLD_UNSET:
    SAY("the function of a fold did not set output %llu", detail);
    break;
  case DTI_FAULT_FOLD_IMPURE:
    SAY("the function of a fold is not pure: it ran twice on the same inputs, and gave other "
        "values; draw random numbers before the fold, and pass them in `data`");
    break;
  default:
    SAY("fault %u", fault->what & 0xff);
  }
}
