/* Hiding from a repeated step what no snapshot restores: sums outside the loop's state, and scratch
 * arrays until the step has cleared them. The sweep shows the loads that were recorded, but not
 * dt_peek, nor the loads of dt_run. So the slots of those arrays make any read a fault. */
#include "loop.h"

static bool is_no_sum(const dti_range *values, void *context) {
  const dt_tape *tape = context;
  return !dti_since(tape->arrays.info[values->id].summed, tape->loop->first);
}

static bool each_overlap(const dt_tape *tape, uint32_t slot, dti_range_fn fn) {
  const dti_array_info *info = &tape->arrays.info[slot];
  return dti_each_overlap(tape->arrays.values, info->value, info->len * tape->real_bytes, fn,
                          (void *)tape);
}

static const dti_array_info *root_of(const dt_tape *tape, uint32_t slot) {
  return &tape->arrays.info[tape->arrays.info[slot].root];
}

static bool is_scratch(const dt_tape *tape, uint32_t slot) {
  return root_of(tape, slot)->scratch_in == tape->loop->serial && !dti_in_state(tape, slot);
}

const char *dti_why_hidden(const dt_tape *tape, uint32_t slot) {
  if (!tape->loop || slot >= tape->arrays.count || !tape->arrays.info[slot].generation)
    return NULL;
  return !each_overlap(tape, slot, is_no_sum) ? DTI_SUM_IS_READ
         : is_scratch(tape, slot)             ? DTI_READ_EARLY
                                              : NULL;
}

bool dti_hides_arrays(const dt_tape *tape) { return tape->loop && tape->loop->hidden_since; }

bool dti_is_hidden(const dt_tape *tape, uint32_t slot) {
  return dti_hides_arrays(tape) &&
         (!each_overlap(tape, slot, is_no_sum) ||
          (is_scratch(tape, slot) &&
           !dti_since(root_of(tape, slot)->cleared, tape->loop->hidden_since)));
}

static bool publish(const dti_range *values, void *context) {
  return dti_publish_slot(context, values->id, false);
}

/* Publishes all slots that share values with this one. */
void dti_publish_names(dt_tape *tape, uint32_t slot) { each_overlap(tape, slot, publish); }

void dti_hide_arrays(dt_tape *tape, bool hide) {
  dti_running_loop *loop = tape->loop;
  loop->hidden_since = hide && loop->sums.count + loop->scratch.count ? tape->stamp + 1 : 0;
  for (size_t k = 0; k < loop->sums.count; k++)
    dti_publish_names(tape, loop->sums.slots[k]);
  for (size_t k = 0; k < loop->scratch.count; k++)
    dti_publish_names(tape, loop->scratch.slots[k]);
}
