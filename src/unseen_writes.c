/* Writes that the tape does not follow: dt_set_values, dt_run, and a store under another name.
 *
 * A sweep would take the new values for the result of the recorded step that wrote the array
 * before. That does no harm if a reset comes first, as after an optimiser's update. So such a write
 * is only noted. It is checked when the recording goes on, since later steps renew the stamps, and
 * what that finds becomes an error when the tape is swept. */
#include "inspection.h"
#include "tape.h"

/* Of more overlaps than this, only those that steps have touched are asked about. */
#define MANY_OVERLAPS 256U

typedef struct inquiry {
  dt_tape *tape;
  dti_inspections *job;
  uint32_t slot;
  void (*ask_about)(const struct inquiry *q, uint32_t overlapping_slot);
  uint32_t overlaps; /* so far */
} inquiry;

void dti_end_inspections(dt_tape *tape, dti_inspections *job) {
  if (!job->count)
    return;
  job->state = tape->state;
  job->real_bytes = tape->real_bytes;
  job->now = tape->stamp;
  tape->backend->inspect(tape, job);
  job->count = 0;
  if (!tape->backend->is_gpu)
    dti_poll(tape);
}

/* Queues an inspection, and runs the queue once it is full. The caller gives only the slots: this
 * looks up `entry` and `writer`, which are their addresses on the back end. */
void dti_add_inspection(dt_tape *tape, dti_inspections *job, const dti_inspection *inspection) {
  dti_inspection *added = &job->all[job->count++];
  *added = *inspection;
  added->entry = dti_slot_entry(tape, added->slot);
  added->writer = dti_slot_entry(tape, added->writer_slot);
  if (job->count == DTI_MOST_INSPECTIONS)
    dti_end_inspections(tape, job);
}

/* The stamp of the last write by a step on the tape that no kernel has stamped, or 0. `stamp` is
 * that of the last fill or copy that counts. */
uint32_t dti_known_write(const dt_tape *tape, const dti_array_info *info, uint32_t stamp) {
  if (dti_stamp_from(stamp, tape->first_stamp, tape->stamp))
    return stamp;
  return info->written_in == tape->recording ? tape->first_stamp - 1 : 0;
}

/* A fill cuts off the writes before it. */
static uint32_t first_that_counts(const dt_tape *tape, uint32_t slot) {
  const dti_array_info *info = &tape->arrays.info[slot];
  const uint32_t fills[] = {info->filled, tape->arrays.info[info->root].filled};
  uint32_t since = tape->first_stamp;
  for (int k = 0; k < 2; k++)
    since = dti_stamp_from(fills[k], since, tape->stamp) ? fills[k] : since;
  return since;
}

static void ask(const inquiry *q, uint32_t code, uint32_t writer, uint32_t filled,
                uint32_t before) {
  dt_tape *tape = q->tape;
  uint32_t since =
      code == DTI_FAULT_SET_OVER ? tape->first_stamp : first_that_counts(tape, q->slot);
  uint32_t known = dti_known_write(tape, &tape->arrays.info[writer], filled);
  if (since != tape->first_stamp && !dti_stamp_from(known, since, tape->stamp))
    known = 0;
  dti_inspection inspection = {NULL, NULL, code, q->slot, writer, since, known, before, 0, 0};
  dti_add_inspection(tape, q->job, &inspection);
}

static void ask_about_overwrite(const inquiry *q, uint32_t other) {
  const dti_array_info *target = &q->tape->arrays.info[q->slot];
  const dti_array_info *writer = &q->tape->arrays.info[other];
  /* The values of a released array may be the user's, and now another's. Its gradients stay. */
  if (!writer->active || (!writer->generation && !dti_same_gradients(target, writer)))
    return;
  if (target->unseen & DTI_UNSEEN_SET)
    ask(q, DTI_FAULT_SET_OVER, other, writer->filled, 0);
  /* A fill passes no gradient on, so dt_run may add to what it cleared. */
  if (target->unseen & DTI_UNSEEN_RUN)
    ask(q, DTI_FAULT_RUN_OVER, other, writer->copied_into, 0);
}

static bool ask_about_range(const dti_range *values, void *context) {
  inquiry *q = context;
  q->ask_about(q, values->id);
  return ++q->overlaps < MANY_OVERLAPS;
}

static void ask_about_touched(dt_tape *tape, uint32_t slot, const dti_slot *entry, void *context) {
  const inquiry *q = context;
  (void)entry;
  if (dti_values_overlap(tape, slot, q->slot))
    q->ask_about(q, slot);
}

static void ask_about_overlaps(inquiry *q) {
  const dti_array_info *info = &q->tape->arrays.info[q->slot];
  if (!dti_each_overlap(q->tape->arrays.values, info->value, info->len * q->tape->real_bytes,
                        ask_about_range, q))
    dti_survey_touched(q->tape, DTI_FOR_SWEEPS, ask_about_touched, q);
}

/* Notes that dt_set_values has written an array, or that dt_run may. */
void dti_note_unseen(dt_tape *tape, const char *call, uint32_t slot, uint32_t how) {
  dti_array_info *info = &tape->arrays.info[slot];
  if (info->unseen || dti_list_slot(tape, call, &tape->arrays.unseen, slot))
    info->unseen |= how;
}

void dti_forget_unseen(dt_tape *tape) {
  dti_slot_list *list = &tape->arrays.unseen;
  while (list->count)
    tape->arrays.info[list->slots[--list->count]].unseen = 0;
  tape->arrays.hidden_run = 0;
}

static void note_hidden_run(dt_tape *tape, uint32_t slot, const dti_slot *entry, void *context) {
  (void)context;
  if (tape->arrays.info[slot].generation &&
      (!entry || dti_stamp_from(entry->run, tape->arrays.hidden_run, tape->stamp)))
    dti_note_unseen(tape, "dt_run", slot, DTI_UNSEEN_RUN);
}

void dti_check_unseen(dt_tape *tape) {
  const dti_slot_list *list = &tape->arrays.unseen;
  if (!list->count && !tape->arrays.hidden_run)
    return;
  if (tape->arrays.hidden_run) {
    dti_survey_touched(tape, DTI_FOR_RUNS, note_hidden_run, NULL);
    dti_forget_touched_slots(tape, DTI_FOR_RUNS);
  }
  dti_inspections job = {.count = 0};
  for (size_t k = 0; k < list->count; k++)
    ask_about_overlaps(&(inquiry){tape, &job, list->slots[k], ask_about_overwrite, 0});
  dti_end_inspections(tape, &job);
  dti_forget_unseen(tape);
}

static void ask_about_twin(const inquiry *q, uint32_t other) {
  const dti_array_info *reader = &q->tape->arrays.info[q->slot];
  const dti_array_info *writer = &q->tape->arrays.info[other];
  if (writer->root != reader->root && writer->active && writer->generation &&
      !(reader->grad && dti_same_gradients(reader, writer)))
    ask(q, DTI_FAULT_TWIN, other, writer->copied_into, q->tape->stamp);
}

/* Follows a step that was given this array. If an earlier step wrote the same values under a name
 * with other gradients, the chain between the two is cut. */
void dti_check_twins(dt_tape *tape, uint32_t slot) {
  const dti_array_info *info = &tape->arrays.info[slot];
  if (!tape->arrays.info[info->root].has_twin || !info->active || tape->step_count < 2)
    return;
  dti_inspections job = {.count = 0};
  ask_about_overlaps(&(inquiry){tape, &job, slot, ask_about_twin, 0});
  dti_end_inspections(tape, &job);
}
