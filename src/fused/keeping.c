/* Keeping the values that fused launches have loaded, before the host overwrites them. Only the
 * back end knows what was loaded, so it decides whether there is anything to copy. Recorded kernels
 * keep values themselves: see format/versions.h. */
#include "../tape.h"

/* After dt_backward, the copy is only for another sweep. As a rule a reset comes next, so a lack of
 * room is no error then. Should that sweep come, it is one. */
static void keep(dt_tape *tape, dti_keep_job *job) {
  job->time = dti_time_after(tape->stamp);
  job->optional = !tape->fused.unswept;
  if (job->count || job->all)
    tape->backend->fused->keep(tape, job);
  job->count = 0;
}

/* Whatever overwrites an array overwrites its tangents too. */
static void add_root(dt_tape *tape, dti_keep_job *job, uint32_t slot) {
  for (; slot; slot = tape->arrays.info[slot].companion) {
    job->roots[job->count++] = tape->arrays.info[slot].root;
    if (job->count == DTI_MOST_KEPT_AT_ONCE)
      keep(tape, job);
  }
}

void dti_keep_array(dt_tape *tape, uint32_t slot) {
  if (!tape->fused.launches)
    return;
  dti_keep_job job = {.count = 0};
  add_root(tape, &job, slot);
  keep(tape, &job);
}

/* `bookmark` says that a rewind is to leave the versions that there are then. */
void dti_keep_all(dt_tape *tape, bool bookmark) {
  if (tape->fused.launches)
    keep(tape, &(dti_keep_job){.all = true, .bookmark = bookmark});
}

/* Comes before a dt_run. Its kernel has no registers to spare for keeping what it writes. */
void dti_keep_arguments(dt_tape *tape, const void *args, size_t bytes) {
  if (!tape->fused.launches)
    return;
  dti_keep_job job = {.all = dti_may_hide_arrays(tape, args, bytes)};
  size_t at = 0;
  for (uint32_t slot; !job.all && (slot = dti_next_slot(tape, args, bytes, &at));)
    add_root(tape, &job, slot);
  keep(tape, &job);
}

typedef struct {
  dt_tape *tape;
  uint32_t root;
} newcomer;

static bool keep_other_root(const dti_range *values, void *context) {
  const newcomer *n = context;
  const dti_array_info *other = &n->tape->arrays.info[values->id];
  if (other->root == values->id && values->id != n->root && other->generation) {
    dti_keep_array(n->tape, values->id);
    n->tape->fused.sharing += !n->tape->arrays.info[n->root].shares_values;
    n->tape->arrays.info[n->root].shares_values = true;
  }
  return true;
}

/* A wrapped array may be a second name for the values of others, and a way to overwrite them. */
void dti_keep_under_new_array(dt_tape *tape, uint32_t root) {
  const dti_array_info *info = &tape->arrays.info[root];
  dti_each_overlap(tape->arrays.values, info->value, info->len * tape->real_bytes, keep_other_root,
                   &(newcomer){tape, root});
}

/* The user may free a wrapped array's memory as soon as it is released, so this waits for the copy.
 * After the sweep that would only slow down the usual order of calls. */
void dti_keep_released(dt_tape *tape, uint32_t root) {
  if (!tape->fused.launches || tape->arrays.info[root].owned)
    return;
  if (!tape->fused.unswept) {
    tape->fused.lost = root;
    return;
  }
  dti_keep_array(tape, root);
  if (!tape->backend->capturing(tape))
    tape->backend->wait(tape);
}

/* Once a graph has a fused launch, any of its replays may leave marks. */
void dti_forget_kept(dt_tape *tape, bool since_bookmark) {
  if (tape->fused.marked)
    tape->backend->fused->forget(tape, since_bookmark);
  tape->fused.marked &= since_bookmark || tape->graphs.count;
}
