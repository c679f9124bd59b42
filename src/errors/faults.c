/* Making an error of a fault that the back end has reported. */
#include "faults.h"

static const char *launch_name(const dt_tape *tape, uint32_t stamp) {
  if (tape->stamp - stamp < DTI_RECENT_NAMES && tape->recent_names[stamp % DTI_RECENT_NAMES])
    return tape->recent_names[stamp % DTI_RECENT_NAMES];
  for (size_t k = 0; k < tape->step_count; k++)
    if (tape->steps[k].kind == DTI_STEP_LAUNCH && tape->steps[k].plan.launch.stamp == stamp)
      return tape->steps[k].name;
  return "an earlier launch";
}

static void fail_by_inspection(dt_tape *tape, const dti_fault *fault) {
  char array[256];
  dti_describe_array(tape, fault->what >> 8, array, sizeof array);
  switch (fault->what & 0xff) {
  case DTI_FAULT_SET_OVER:
    dti_fail(tape, DT_ERROR_ARGUMENT,
             "dt_set_values overwrote %s, which the recording on the tape wrote, and no reset "
             "followed; call dt_tape_reset, or use dt_fill or dt_copy (dt_optimizer_step counts as "
             "dt_set_values)",
             array);
    break;
  case DTI_FAULT_RUN_OVER:
    dti_fail(tape, DT_ERROR_ARGUMENT,
             "dt_run of %s wrote to %s, which the recording on the tape wrote, and no reset "
             "followed; use dt_launch, so that the sweep knows of it",
             launch_name(tape, fault->stamp), array);
    break;
  case DTI_FAULT_TWIN:
    dti_fail(
        tape, DT_ERROR_ARGUMENT,
        "%s got %s, whose values were written as '%.160s', which has other gradients; wrap the "
        "buffer once, and use dt_array_slice",
        launch_name(tape, fault->stamp), array, dti_array_name(tape, (uint32_t)fault->detail));
    break;
  default:
    dti_fail(tape, DT_ERROR_ARGUMENT,
             "dt_backward: %s still holds a gradient from the sweep before, which this one would "
             "take for a seed; call dt_zero_grads between sweeps, or dt_seed on that array",
             array);
  }
}

/* For a sweep: raises the error of a result that was overwritten, by the state as last read. */
void dti_refuse_overwrite(dt_tape *tape) {
  if (tape->seen.overwrite.what)
    fail_by_inspection(tape, &tape->seen.overwrite);
}

void dti_fail_by_fault(dt_tape *tape, const dti_fault *fault) {
  const char *name = launch_name(tape, fault->stamp);
  char text[DTI_MESSAGE_BYTES];
  if ((fault->what & 0xff) == DTI_FAULT_FOREIGN && dti_why_hidden(tape, fault->what >> 8)) {
    dti_fail(tape, DT_ERROR_ARGUMENT,
             "%s: %s '%.160s', which is not in the loop's state; name it there", name,
             dti_why_hidden(tape, fault->what >> 8), dti_array_name(tape, fault->what >> 8));
    return;
  }
  switch (fault->what & 0xff) {
  case DTI_FAULT_SHAPE:
    dti_fail(tape, DT_ERROR_KERNEL,
             "a kernel was launched in another shape (%llu blocks of %llu threads) than dt_record "
             "was told",
             (unsigned long long)fault->detail, (unsigned long long)fault->thread);
    break;
  case DTI_FAULT_RECORDS:
    dti_fail(tape, DT_ERROR_LIMIT,
             "%s: past the limit of %u records a %s; fold the kernel or split the launch", name,
             DTI_MAX_ID, tape->backend->is_gpu ? "warp" : "block");
    break;
  case DTI_FAULT_UNORDERED:
    dti_describe_array(tape, fault->what >> 8, text, sizeof text);
    dti_fail(tape, DT_ERROR_KERNEL,
             "dt_options.deterministic: %s loads from %s, which holds sums of dt_atomic_add that "
             "depend on the order of threads; launch the kernel that adds with dt_launch, and "
             "compile it with -DDEVTAPE_DETERMINISTIC",
             name, text);
    break;
  case DTI_FAULT_TERMS:
    dti_describe_array(tape, fault->what >> 8, text, sizeof text);
    dti_fail(tape, DT_ERROR_LIMIT,
             "dt_options.deterministic: %s adds too many terms to one element of %s for an exact "
             "sum; split the launch",
             name, text);
    break;
  case DTI_FAULT_SET_OVER:
  case DTI_FAULT_RUN_OVER:
  case DTI_FAULT_TWIN:
  case DTI_FAULT_LEFTOVER:
  case DTI_FAULT_READ_SUM:
    fail_by_inspection(tape, fault);
    break;
  case DTI_FAULT_CHANGED:
    dti_fail(
        tape, DT_ERROR_KERNEL,
        "%s, block %llu: the fused kernel does something else in the sweep than at its launch, "
        "so there is no gradient; what it reads through raw pointers, and wrapped memory, must "
        "stay the same until the sweep, or else use DT_KERNEL",
        name, (unsigned long long)fault->detail);
    break;
  case DTI_FAULT_NOT_KEPT:
    dti_fail(tape, DT_ERROR_TAPE_FULL,
             "%s: '%s' was overwritten after the last sweep, and the tape had no room to keep the "
             "values that this fused kernel needs for another; raise dt_options.max_bytes",
             name, dti_array_name(tape, fault->what >> 8));
    break;
  case DTI_FAULT_LOCAL_MEMORY:
    dti_fail(tape, DT_ERROR_MEMORY, "%s: out of host memory for the local tape of a thread", name);
    break;
  case DTI_FAULT_STACK:
    dti_fail(tape, DT_ERROR_LIMIT,
             "%s, thread %llu: it overflowed its stack; if its recursion does end, or it has huge "
             "local arrays, raise dt_options.stack_bytes",
             name, (unsigned long long)fault->thread);
    break;
  case DTI_FAULT_MEMORY:
    dti_fail(tape, DT_ERROR_MEMORY, "%s: out of host memory for the stacks of its threads", name);
    break;
  default:
    dti_describe_misuse(tape, fault, text, sizeof text);
    if (fault->thread == DTI_SOME_THREAD)
      dti_fail(tape, DT_ERROR_KERNEL, "%s: %s", name, text);
    else
      dti_fail(tape, DT_ERROR_KERNEL, "%s, thread %llu: %s", name,
               (unsigned long long)fault->thread, text);
  }
}
