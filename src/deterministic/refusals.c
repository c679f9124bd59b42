/* What dt_options.deterministic refuses. Unless it is exact, the forward half of dt_atomic_add
 * rounds in the order in which threads arrive, so its sums must not feed anything that has a
 * gradient. */
#include "../tape.h"

#include <stdlib.h>

#define OPTION "dt_options.deterministic"

bool dti_may_be_unordered(dt_tape *tape, const char *what) {
  return !tape->options.deterministic ||
         dti_fail(tape, DT_ERROR_ARGUMENT, "%s can't be used on a tape with " OPTION, what);
}

typedef struct {
  dt_tape *tape;
  uint32_t root;
} search;

static bool refuse_other_gradients(const dti_range *grads, void *context) {
  const search *s = context;
  const dti_array_info *info = s->tape->arrays.info;
  return grads->id == s->root ||
         dti_fail(s->tape, DT_ERROR_ARGUMENT,
                  OPTION ": the gradients of '%s' and '%s' overlap; wrap the buffer once, "
                         "and use dt_array_slice",
                  info[dti_least(s->root, grads->id)].name,
                  info[dti_most(s->root, grads->id)].name);
}

/* Each root has an accumulator of its own, so a store under one name would miss the sums of the
 * other. Two roots come to overlap only when one of them changes. */
bool dti_check_overlaps(dt_tape *tape) {
  for (uint32_t slot = 0; (slot = dti_next_marked(tape, &tape->sums.changed, slot));) {
    const dti_array_info *info = &tape->arrays.info[slot];
    if (dti_is_root(tape, slot) && info->flag_index == DTI_OVERLAPPING && info->grad &&
        !dti_each_overlap(tape->arrays.grads, info->grad, info->len * tape->real_bytes,
                          refuse_other_gradients, &(search){tape, slot}))
      return false;
  }
  return true;
}

static bool refuse_view(const dti_range *values, void *context) {
  const search *s = context;
  const dti_array_info *view = &s->tape->arrays.info[values->id];
  return values->id == s->root || view->root != values->id ||
         dti_fail(s->tape, DT_ERROR_ARGUMENT,
                  OPTION ": '%s' is a view of '%s', whose sums depend on the order of threads",
                  view->name, dti_array_name(s->tape, s->root));
}

/* Loads of a sum under another root's name would go unseen. */
static bool check_views(dt_tape *tape, const dti_array_info *sum) {
  return !tape->arrays.info[sum->root].has_view ||
         dti_each_overlap(tape->arrays.values, sum->value, sum->len * tape->real_bytes, refuse_view,
                          &(search){tape, sum->root});
}

/* Lists the slots that the recording added to. Loads of constants leave no record, so nothing could
 * tell where a sum in them goes. */
static bool list_sums(dt_tape *tape, uint32_t *sums, uint32_t *count) {
  dti_read_stamps(tape);
  for (uint32_t slot = 0; (slot = dti_next_touched(tape, DTI_FOR_SWEEPS, slot));) {
    const dti_array_info *info = &tape->arrays.info[slot];
    if (!info->in_use || !dti_since(info->seen.written[1], tape->first_stamp))
      continue;
    if (!info->active)
      return dti_fail(tape, DT_ERROR_KERNEL,
                      OPTION ": dt_atomic_add to the constants '%s' depends on the order of "
                             "threads; make the array with dt_array_create",
                      dti_array_name(tape, slot));
    if (!check_views(tape, info))
      return false;
    sums[(*count)++] = slot;
  }
  return true;
}

/* A slot keeps only the stamp of its last add, so the first is found in the launches' flags. Takes
 * the slots that this launch added to off the list. */
static bool note_adds(dt_tape *tape, const dti_launch *launch, uint32_t *sums, uint32_t *count) {
  dti_launch_flags flags;
  if (!tape->backend->copy(tape, &flags, launch->flags, sizeof flags, DTI_TO_HOST))
    return false;
  for (uint32_t k = *count; k-- > 0;) {
    const dti_array_info *info = &tape->arrays.info[sums[k]];
    /* The array may have come to overlap another since the launch. Its flag index then was that of
     * its root's slot. */
    if (flags.written[1][info->flag_index] != launch->stamp &&
        flags.written[1][info->root % DTI_OVERLAPPING] != launch->stamp)
      continue;
    dti_note_added(tape, info->root, launch->stamp);
    sums[k] = sums[--*count];
  }
  return true;
}

/* Follows the sums through the steps. The sweep itself looks at the loads. */
static bool follow_sums(dt_tape *tape, uint32_t *sums, uint32_t count) {
  const uint32_t all = count;
  uint32_t stamp = tape->first_stamp;
  for (const dti_step *step = tape->steps; step < tape->steps + tape->step_count; step++) {
    if (step->kind == DTI_STEP_LAUNCH) {
      stamp = step->plan.launch.stamp;
      if (count && !note_adds(tape, &step->plan.launch, sums, &count))
        return false;
    } else if (step->kind == DTI_STEP_COPY) {
      if (tape->sums.table[tape->arrays.info[step->from].root].added)
        dti_note_added(tape, tape->arrays.info[step->to].root, stamp + 1 ? stamp + 1 : 1);
    } else if (step->kind == DTI_STEP_HOST && count < all) {
      return dti_fail(tape, DT_ERROR_ARGUMENT,
                      OPTION ": a host step follows a dt_atomic_add, and may read a sum that "
                             "depends on the order of threads; see DEVTAPE_DETERMINISTIC");
    }
  }
  return true;
}

/* Checks the recording, whose state has just been read, and notes the roots that it adds to. */
bool dti_check_deterministic(dt_tape *tape) {
  if (tape->seen.shared_adds)
    return dti_fail(tape, DT_ERROR_KERNEL,
                    OPTION ": dt_atomic_add to an array of dt_shared depends on the order of "
                           "threads; use dt_block_sum, or stores and a barrier");
  uint32_t count = 0;
  uint32_t *sums = dti_host_resize(tape, OPTION, NULL, (tape->arrays.count + 1) * sizeof *sums);
  bool allowed = sums && list_sums(tape, sums, &count) && follow_sums(tape, sums, count);
  free(sums);
  return allowed;
}
