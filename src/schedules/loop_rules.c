/* What the functions of a checkpointed loop may do outside the loop's state.
 *
 * Only the state is restored when a step runs again. So steps may overwrite another array only as
 * scratch, which each of them clears before it reads it. They may add to one only if none of them
 * reads the sum. */
#include "loop.h"

bool dti_outside_loop(dt_tape *tape, const char *call) {
  return !tape->loop ||
         dti_fail(tape, DT_ERROR_ARGUMENT, "%s can't be called inside " DTI_LOOP_CALL, call);
}

/* A step runs again in the middle of the sweep, whose gradients it would overwrite. */
bool dti_may_seed(dt_tape *tape, const char *call) {
  return !tape->loop || !tape->loop->in_step ||
         dti_fail(tape, DT_ERROR_ARGUMENT,
                  "%s can't be called in a step of " DTI_LOOP_CALL
                  "; call it before the loop, or in finish",
                  call);
}

bool dti_loop_skips_records(const dt_tape *tape) { return tape->loop && tape->loop->unrecorded; }

/* The backward half of a host step comes after the checks, and writes only what it needs itself. */
bool dti_loop_watches_writes(const dt_tape *tape) {
  return tape->loop && (tape->loop->in_step || tape->loop->in_finish);
}

bool dti_in_state(const dt_tape *tape, uint32_t slot) {
  const dti_array_info *part = &tape->arrays.info[slot];
  for (size_t k = 0; k < tape->loop->options.state_count; k++) {
    const dti_array_info *whole = &tape->arrays.info[tape->loop->state[k]];
    if (part->root == whole->root && part->first >= whole->first &&
        part->first + part->len <= whole->first + whole->len)
      return true;
  }
  return false;
}

/* Follows a dt_fill or a dt_copy into the array. */
void dti_note_overwrite(dt_tape *tape, uint32_t slot) {
  const dti_array_info *part = &tape->arrays.info[slot];
  dti_array_info *root = &tape->arrays.info[part->root];
  if (!tape->loop || !tape->loop->in_step || part->len != root->len ||
      dti_since(root->cleared, tape->loop->step_first))
    return;
  const bool hidden = dti_is_hidden(tape, part->root);
  root->cleared = tape->stamp;
  if (hidden)
    dti_publish_names(tape, part->root);
}

/* Comes before a call that may read the array. The sweep shows the loads that are `recorded`, so
 * only other reads have to be taken for granted. */
void dti_note_read(dt_tape *tape, uint32_t slot, bool recorded) {
  dti_array_info *root = &tape->arrays.info[tape->arrays.info[slot].root];
  if (tape->loop && tape->loop->in_step && !(recorded && root->active) &&
      !dti_since(root->cleared, tape->loop->step_first))
    root->read_early = tape->loop->serial;
}

static bool refuse(dt_tape *tape, const char *deed, uint32_t slot) {
  return dti_fail(tape, DT_ERROR_ARGUMENT,
                  DTI_LOOP_CALL ": %s '%s', which is not in the loop's state; name it there", deed,
                  dti_array_name(tape, slot));
}

static bool take_as_scratch(dt_tape *tape, uint32_t slot) {
  dti_running_loop *loop = tape->loop;
  uint32_t number = tape->arrays.info[slot].root;
  dti_array_info *root = &tape->arrays.info[number];
  if (root->read_early == loop->serial || (!root->active && loop->any_own_kernel))
    return refuse(tape, DTI_READ_EARLY, slot);
  if (root->scratch_in == loop->serial)
    return true;
  root->scratch_in = loop->serial;
  return dti_list_slot(tape, DTI_LOOP_CALL, &loop->scratch, number);
}

/* `finish` may write any array with gradients, since those are saved around it. */
static bool check_writes(dt_tape *tape, bool by_steps) {
  dti_running_loop *loop = tape->loop;
  for (uint32_t slot = 0; (slot = dti_next_touched(tape, DTI_FOR_SCHEDULES, slot));) {
    dti_array_info *info = &tape->arrays.info[slot];
    bool stored = dti_since(info->seen.written[0], loop->unchecked) ||
                  dti_since(info->seen.run, loop->unchecked) ||
                  dti_since(info->filled, loop->unchecked) || dti_since(info->set, loop->unchecked);
    bool added = dti_since(info->seen.written[1], loop->unchecked);
    if (!(stored || added) || (info->active && !by_steps) || !info->generation ||
        dti_in_state(tape, slot))
      continue;
    if (dti_since(tape->arrays.info[info->root].cleared, loop->first)) {
      if (!take_as_scratch(tape, slot))
        return false;
    } else if (stored || !info->active) {
      return refuse(tape, by_steps ? "a step writes" : "finish writes the constants", slot);
    } else {
      if (!dti_since(info->summed, loop->first) &&
          !dti_list_slot(tape, DTI_LOOP_CALL, &loop->sums, slot))
        return false;
      info->summed = tape->stamp;
    }
  }
  return true;
}

static bool was_not_read(const dti_range *values, void *context) {
  const dt_tape *tape = context;
  const dti_array_info *info = &tape->arrays.info[values->id];
  return !dti_since(info->seen.loaded, tape->loop->unchecked) &&
         !dti_since(info->copied, tape->loop->unchecked);
}

static bool holds_no_result(const dti_range *values, void *context) {
  const dt_tape *tape = context;
  const dti_array_info *info = &tape->arrays.info[values->id];
  uint32_t first = tape->loop->first;
  return !info->active || !info->generation ||
         !(info->written_in == tape->recording || dti_since(info->copied_into, first) ||
           dti_since(info->seen.written[0], first) || dti_since(info->seen.written[1], first));
}

static bool all_overlaps(dt_tape *tape, uint32_t slot, dti_range_fn fn) {
  const dti_array_info *info = &tape->arrays.info[slot];
  return dti_each_overlap(tape->arrays.values, info->value, info->len * tape->real_bytes, fn, tape);
}

static bool check_reads(dt_tape *tape) {
  for (uint32_t sum = 0; (sum = dti_next_touched(tape, DTI_FOR_SCHEDULES, sum));)
    if (dti_since(tape->arrays.info[sum].summed, tape->loop->first) &&
        !all_overlaps(tape, sum, was_not_read))
      return refuse(tape, DTI_SUM_IS_READ, sum);
  return true;
}

static bool check_runs(dt_tape *tape) {
  for (uint32_t slot = 0; (slot = dti_next_touched(tape, DTI_FOR_SCHEDULES, slot));)
    if (dti_since(tape->arrays.info[slot].seen.run, tape->loop->first) &&
        !all_overlaps(tape, slot, holds_no_result))
      return dti_fail(tape, DT_ERROR_ARGUMENT,
                      DTI_LOOP_CALL ": dt_run writes '%s', which recorded launches write too, so "
                                    "the gradient would be wrong; use dt_launch",
                      dti_array_name(tape, slot));
  return true;
}

static bool check(dt_tape *tape, bool by_steps) {
  dti_read_stamps(tape);
  if (check_runs(tape) && check_writes(tape, by_steps) && by_steps)
    check_reads(tape);
  tape->loop->unchecked = tape->stamp + 1;
  return tape->status == DT_OK;
}

/* Each looks at what ran since the last check. Loads count once they have been swept. */
bool dti_check_steps(dt_tape *tape) { return check(tape, true); }
bool dti_check_finish(dt_tape *tape) { return check(tape, false); }

/* Follows the sweep of a step, whose stamps end before `step_end`. A sweep goes backwards, so the
 * load that it leaves in an entry is the first. */
bool dti_check_scratch(dt_tape *tape, uint32_t step_end) {
  const dti_running_loop *loop = tape->loop;
  for (size_t k = 0; k < loop->scratch.count; k++) {
    const dti_array_info *root = &tape->arrays.info[loop->scratch.slots[k]];
    uint32_t clear = dti_since(root->cleared, loop->step_first) ? root->cleared : step_end;
    if (!root->active || clear == loop->step_first)
      continue;
    for (uint32_t slot = root->root; slot; slot = tape->arrays.info[slot].next_slice) {
      dti_slot entry = {0};
      tape->backend->copy(tape, &entry, dti_slot_entry(tape, slot), sizeof entry, DTI_TO_HOST);
      if (dti_since(entry.loaded, loop->step_first) && !dti_since(entry.loaded, clear) &&
          !dti_in_state(tape, slot))
        return refuse(tape, DTI_READ_EARLY, slot);
    }
  }
  return tape->status == DT_OK;
}
