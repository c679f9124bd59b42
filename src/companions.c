/* Companions: the arrays whose values are the tangents of others, and whose gradients are the
 * tangents of those gradients. Users never hold one. All else in the library, from the sweep to the
 * snapshots, takes them for ordinary arrays. A companion goes with its array or its slice. */
#include "tape.h"

#include <stdio.h>

dti_array dti_companion(dt_tape *tape, uint32_t slot) {
  dti_array companion = dti_handle(tape, tape->arrays.info[slot].companion);
  companion.abi = DTI_LAYOUT_VERSION << 8 | tape->real_bytes;
  return companion;
}

static uint32_t new_root(dt_tape *tape, const char *call, uint32_t slot) {
  char name[DTI_MESSAGE_BYTES / 4];
  (void)snprintf(name, sizeof name, "the tangents of %s", dti_array_name(tape, slot));
  return dti_create_root(tape, call, name, tape->arrays.info[slot].len,
                         DTI_ARRAY_OWNED | DTI_ARRAY_ACTIVE, NULL, NULL);
}

/* Gives an array a companion, if it has gradients and none yet. A slice follows its root. */
bool dti_add_companion(dt_tape *tape, const char *call, uint32_t slot) {
  const dti_array_info info = tape->arrays.info[slot];
  const uint32_t of_root = tape->arrays.info[info.root].companion;
  if (!info.active || !info.len || info.companion || info.is_companion || !info.generation ||
      !(info.root == slot ? tape->has_tangents : of_root))
    return true;
  uint32_t companion = info.root == slot ? new_root(tape, call, slot)
                                         : dti_slice_of(tape, of_root, info.first, info.len);
  if (!companion)
    return false;
  tape->arrays.info[companion].is_companion = true;
  tape->arrays.info[slot].companion = companion;
  return dti_publish_slot(tape, slot, false);
}

/* Only fills can be on the tape, or the sweep will refuse it. They get their companions' part. */
static void repeat_fills(dt_tape *tape) {
  for (size_t k = 0, count = tape->step_count; k < count; k++)
    if (tape->steps[k].kind == DTI_STEP_FILL && !tape->steps[k].has_tangents &&
        tape->arrays.info[tape->steps[k].to].companion)
      dt_abi_fill(tape, dti_companion(tape, tape->steps[k].to), 0);
}

bool dti_start_tangents(dt_tape *tape, const char *call) {
  if (tape->has_tangents)
    return true;
  if (!dti_may_record(tape, call) || !dti_outside_loop(tape, call) ||
      !dti_in_reverse_mode(tape, call))
    return false;
  tape->has_tangents = true;
  for (uint32_t root = 1; root < tape->arrays.count; root++)
    for (uint32_t slot = root; slot && dti_is_root(tape, root) && tape->has_tangents;
         slot = tape->arrays.info[slot].next_slice)
      tape->has_tangents = dti_add_companion(tape, call, slot);
  if (tape->has_tangents)
    repeat_fills(tape);
  return tape->has_tangents;
}

dt_status dt_clear_tangents(dt_tape *tape) {
  DTI_HOLD(tape);
  const char *call = "dt_clear_tangents";
  if (!tape || !tape->has_tangents || !dti_may_record(tape, call) || !dti_outside_loop(tape, call))
    return dti_status(tape);
  for (uint32_t root = 1; root < tape->arrays.count; root++) {
    const dti_array_info *info = &tape->arrays.info[root];
    if (!dti_is_root(tape, root) || !info->is_companion)
      continue;
    dti_keep_array(tape, root);
    tape->backend->zero(tape, info->value, info->len * tape->real_bytes);
    if (info->direction)
      tape->backend->zero(tape, info->direction, info->len * tape->real_bytes);
  }
  tape->has_tangents = false;
  return dti_status(tape);
}

bool dt_has_tangents(const dt_tape *tape) { return tape && tape->has_tangents; }

static bool is_alone(const dti_range *grads, void *context) {
  const dti_array_info *own = context, *other = own - own->root + grads->id;
  return other == own || !other->generation;
}

/* Two names for the same elements would each have tangents of their own. */
static bool check_names(dt_tape *tape, const char *call) {
  for (uint32_t root = 1; tape->arrays.any_overlap && root < tape->arrays.count; root++) {
    dti_array_info *info = &tape->arrays.info[root];
    if (dti_is_root(tape, root) && info->generation && info->grad &&
        !dti_each_overlap(tape->arrays.grads, info->grad, info->len * tape->real_bytes, is_alone,
                          info))
      return dti_fail(tape, DT_ERROR_ARGUMENT,
                      "%s: '%s' shares its gradients with another array, but can't share its "
                      "tangents; wrap the buffer once, and use dt_array_slice",
                      call, info->name);
  }
  return true;
}

/* Whether a kernel that was built with these switches may run on the tape. */
bool dti_check_order(dt_tape *tape, const char *call, const char *name, uint32_t switches) {
  if (!tape->has_tangents)
    return true;
  if (!(switches & DTI_SWITCH_SECOND_ORDER))
    return dti_fail(tape, DT_ERROR_ARGUMENT,
                    "%s: the tape has tangents, which %s would lose; compile its file with "
                    "-DDEVTAPE_SECOND_ORDER and without -DDEVTAPE_TRACE, or call dt_clear_tangents",
                    call, name);
  return check_names(tape, call);
}

/* Whether the steps from `first` on have tangents alike. */
bool dti_check_steps_order(dt_tape *tape, size_t first) {
  const char *without = NULL;
  bool with = tape->has_tangents;
  for (const dti_step *step = tape->steps + first; step < tape->steps + tape->step_count; step++) {
    with |= step->has_tangents;
    if (!step->has_tangents && step->kind != DTI_STEP_FILL &&
        (step->kind != DTI_STEP_HOST || step->backward))
      without = step->name;
  }
  return !with || !without ||
         dti_fail(tape, DT_ERROR_ARGUMENT,
                  "dt_backward: %s was recorded while the tape had no tangents; set them before "
                  "the first launch, and reset the tape after dt_clear_tangents",
                  without);
}
