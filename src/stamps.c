/* Finding the arrays that steps have touched, at a cost that does not grow with those they have
 * not. The host can't go by a kernel's arguments alone: it never sees those of a user's own kernel,
 * and an array may lie behind a pointer. So kernels mark where they stamp, and the host keeps a
 * copy of the stamps there. */
#include "tape.h"

/* The first slot after `slot` in a group that is marked, or 0. Start with 0. */
uint32_t dti_next_marked(const dt_tape *tape, const dti_marks *marks, uint32_t slot) {
  for (slot++; slot < tape->arrays.count;) {
    if (slot < DTI_SLOTS_A_GROUP)
      return slot;
    if (!marks->rows[slot / DTI_SLOTS_A_ROW])
      slot += DTI_SLOTS_A_ROW - slot % DTI_SLOTS_A_ROW;
    else if (!marks->columns[slot / DTI_SLOTS_A_GROUP % DTI_GROUPS_A_ROW])
      slot += DTI_SLOTS_A_GROUP - slot % DTI_SLOTS_A_GROUP;
    else
      return slot;
  }
  return 0;
}

/* Goes through the slots that were touched since the reader last forgot them, and some others. */
uint32_t dti_next_touched(const dt_tape *tape, dti_stamp_reader reader, uint32_t slot) {
  return dti_next_marked(tape, &tape->arrays.touched[reader], slot);
}

/* For a stamp that the host itself keeps, such as that of a fill. */
void dti_note_touched(dt_tape *tape, uint32_t slot) {
  for (int reader = 0; reader < DTI_STAMP_READERS; reader++)
    dti_mark(&tape->arrays.touched[reader], slot);
}

void dti_forget_touched_slots(dt_tape *tape, dti_stamp_reader reader) {
  memset(&tape->arrays.touched[reader], 0, sizeof(dti_marks));
}

/* Reads the entries from `first` to the end of its group. Returns the last slot among them. */
static uint32_t read_group(dt_tape *tape, uint32_t first) {
  dti_slot entries[DTI_SLOTS_A_GROUP];
  uint32_t count = (uint32_t)dti_least(DTI_SLOTS_A_GROUP - first % DTI_SLOTS_A_GROUP,
                                       tape->arrays.count - first);
  if (tape->backend->copy(tape, entries, dti_slot_entry(tape, first), count * sizeof *entries,
                          DTI_TO_HOST))
    for (uint32_t k = 0; k < count; k++)
      tape->arrays.info[first + k].seen = entries[k];
  dti_note_touched(tape, first);
  return first + count - 1;
}

/* Waits, and brings the field `seen` of all arrays up to date. */
void dti_read_stamps(dt_tape *tape) {
  dti_marks marks = {{0}, {0}};
  if (tape->arrays.count > DTI_SLOTS_A_GROUP &&
      tape->backend->copy(tape, &marks, &tape->state->marks, sizeof marks, DTI_TO_HOST))
    tape->backend->zero(tape, &tape->state->marks, sizeof marks);
  for (uint32_t slot = 0; (slot = dti_next_marked(tape, &marks, slot));)
    slot = read_group(tape, slot);
}

/* Calls `ask` for each slot that may have been touched, with its entry if the host knows that. A
 * GPU with few arrays is sooner asked about all than waited for, and in a capture it can't be. */
void dti_survey_touched(dt_tape *tape, dti_stamp_reader reader, dti_survey_fn ask, void *context) {
  if (tape->backend->is_gpu &&
      (tape->arrays.count <= DTI_SLOTS_A_GROUP || tape->backend->capturing(tape))) {
    for (uint32_t slot = 1; slot < tape->arrays.count; slot++)
      ask(tape, slot, NULL, context);
    return;
  }
  dti_read_stamps(tape);
  for (uint32_t slot = 0; (slot = dti_next_touched(tape, reader, slot));)
    ask(tape, slot, &tape->arrays.info[slot].seen, context);
}

/* Whether a step on the tape wrote the slot, as of the last dti_read_stamps. */
bool dti_recording_wrote(const dt_tape *tape, uint32_t slot) {
  const dti_array_info *info = &tape->arrays.info[slot];
  return info->written_in == tape->recording || dti_since(info->filled, tape->first_stamp) ||
         dti_since(info->seen.written[0], tape->first_stamp) ||
         dti_since(info->seen.written[1], tape->first_stamp);
}

/* Comes before waves or a loop, which overwrite stamps and leave nothing on the tape. After them,
 * first_stamp can move past their stamps. */
bool dti_remember_writes(dt_tape *tape) {
  dti_check_unseen(tape);
  dti_check_sums_after_reset(tape);
  if (tape->step_count) {
    dti_read_stamps(tape);
    for (uint32_t slot = 0; (slot = dti_next_touched(tape, DTI_FOR_SCHEDULES, slot));)
      if (dti_recording_wrote(tape, slot))
        tape->arrays.info[slot].written_in = tape->recording;
  }
  dti_forget_touched_slots(tape, DTI_FOR_SCHEDULES);
  return tape->status == DT_OK;
}
