/* The list of what was recorded. */
#include "tape.h"

#include <stdlib.h>

uint32_t dti_new_stamp(dt_tape *tape, const char *name) {
  tape->stamp += tape->stamp == UINT32_MAX ? 2 : 1;
  tape->recent_names[tape->stamp % DTI_RECENT_NAMES] = name;
  return tape->stamp;
}

bool dti_may_record(dt_tape *tape, const char *call) {
  return !tape->in_host_step ||
         dti_fail(tape, DT_ERROR_ARGUMENT, "%s can't be called inside a host step", call);
}

dti_step *dti_new_step(dt_tape *tape, const char *call, dti_step_kind kind) {
  if (!dti_graph_allows_recording(tape, call))
    return NULL;
  dti_check_unseen(tape);
  if (tape->step_count == DTI_MAX_STEPS) {
    dti_fail(tape, DT_ERROR_LIMIT,
             "%s: past the limit of %u launches a tape; reset it, or use checkpoints", call,
             DTI_MAX_STEPS);
    return NULL;
  }
  dti_step *steps = dti_host_make_room(tape, call, tape->steps, sizeof *steps, tape->step_count,
                                       &tape->step_capacity);
  if (!steps)
    return NULL;
  tape->steps = steps;
  dti_step *step = &tape->steps[tape->step_count++];
  *step = (dti_step){.kind = kind, .name = call, .has_tangents = tape->has_tangents};
  return step;
}

void dti_drop_steps(dt_tape *tape, size_t keep) {
  if (tape->tracer.pending > keep)
    tape->tracer.pending = 0;
  while (tape->step_count > keep) {
    const dti_step *step = &tape->steps[--tape->step_count];
    free(step->data);
    if (step->fused)
      dti_drop_fused(tape);
  }
}
