/* Wrapped arrays that share memory with other arrays.
 *
 * Two arrays may share gradients only as two names for the same elements. Constants may lie on
 * gradients, which is a way to read those. Any other overlap with gradients is a slip in an offset.
 * Sharing values alone is allowed here: PyTorch does so for a tensor that is passed twice. */
#include "tape.h"

typedef struct {
  dt_tape *tape;
  const char *call;
  uint32_t root;
} search;

/* Whether the elements that two arrays share have the same gradients under both names. */
bool dti_same_gradients(const dti_array_info *a, const dti_array_info *b) {
  return (uintptr_t)a->grad - (uintptr_t)a->value == (uintptr_t)b->grad - (uintptr_t)b->value;
}

static bool holds(const char *outer, size_t outer_bytes, const char *inner, size_t inner_bytes) {
  return (uintptr_t)outer <= (uintptr_t)inner &&
         (uintptr_t)inner + inner_bytes <= (uintptr_t)outer + outer_bytes;
}

static bool check_grads_on_values(const search *s, uint32_t with_grads, uint32_t with_values) {
  const dti_array_info *a = &s->tape->arrays.info[with_grads];
  const dti_array_info *b = &s->tape->arrays.info[with_values];
  size_t a_bytes = a->len * s->tape->real_bytes, b_bytes = b->len * s->tape->real_bytes;
  bool nested =
      holds(a->grad, a_bytes, b->value, b_bytes) || holds(b->value, b_bytes, a->grad, a_bytes);
  return !a->generation || !b->generation || b->root != with_values || (nested && !b->active) ||
         dti_fail(
             s->tape, DT_ERROR_ARGUMENT,
             "%s: the gradients of '%s' overlap the values of '%s', which a sweep would change",
             s->call, a->name, b->name);
}

static bool check_values_below(const dti_range *values, void *context) {
  return check_grads_on_values(context, ((const search *)context)->root, values->id);
}

static bool check_grads_above(const dti_range *grads, void *context) {
  return check_grads_on_values(context, grads->id, ((const search *)context)->root);
}

static bool check_shared_grads(const dti_range *grads, void *context) {
  const search *s = context;
  const dti_array_info *a = &s->tape->arrays.info[s->root], *b = &s->tape->arrays.info[grads->id];
  return !b->generation || dti_same_gradients(a, b) ||
         dti_fail(s->tape, DT_ERROR_ARGUMENT,
                  "%s: the gradients of '%s' and '%s' overlap, but belong to different values",
                  s->call, b->name, a->name);
}

bool dti_check_buffers_apart(dt_tape *tape, const char *call, uint32_t root) {
  const dti_arrays *arrays = &tape->arrays;
  const dti_array_info *info = &arrays->info[root];
  size_t bytes = info->len * tape->real_bytes;
  search s = {tape, call, root};
  return dti_each_overlap(arrays->grads, info->value, bytes, check_grads_above, &s) &&
         (!info->grad ||
          (dti_each_overlap(arrays->values, info->grad, bytes, check_values_below, &s) &&
           dti_each_overlap(arrays->grads, info->grad, bytes, check_shared_grads, &s)));
}

/* Two arrays that exchange their buffers overlap between the two calls of dt_array_bind_grads. So
 * those buffers are checked only when they come to be used. */
bool dti_check_bound_buffers(dt_tape *tape, const char *call) {
  dti_slot_list *list = &tape->arrays.rebound;
  for (; list->count; list->count--) {
    uint32_t root = list->slots[list->count - 1];
    if (tape->arrays.info[root].rebound && !dti_check_buffers_apart(tape, call, root))
      return false;
    tape->arrays.info[root].rebound = false;
  }
  return true;
}

static void flag_as_overlapping(dt_tape *tape, uint32_t root) {
  if (tape->arrays.info[root].flag_index == DTI_OVERLAPPING)
    return;
  for (uint32_t slot = root; slot; slot = tape->arrays.info[slot].next_slice) {
    tape->arrays.info[slot].flag_index = DTI_OVERLAPPING;
    dti_publish_slot(tape, slot, false);
  }
}

static bool flag_both(const dti_range *grads, void *context) {
  const search *s = context;
  if (grads->id != s->root) {
    s->tape->arrays.any_overlap = true;
    flag_as_overlapping(s->tape, s->root);
    flag_as_overlapping(s->tape, grads->id);
  }
  return true;
}

static bool note_twins(const dti_range *values, void *context) {
  const search *s = context;
  dti_array_info *info = s->tape->arrays.info, *other = &info[info[values->id].root];
  dti_array_info *own = &info[s->root];
  if (other == own)
    return true;
  other->has_view = own->has_view = true;
  if (own->active && other->active && other->generation)
    other->has_twin = own->has_twin = true;
  return true;
}

/* Marks the arrays that share values with this one. */
void dti_find_twins(dt_tape *tape, uint32_t root) {
  const dti_array_info *info = &tape->arrays.info[root];
  search s = {tape, NULL, root};
  dti_each_overlap(tape->arrays.values, info->value, info->len * tape->real_bytes, note_twins, &s);
}

/* The sweep defers sums for arrays that a launch did not write. It can't know that of arrays that
 * share gradients under other names, so those get a flag index that rules it out. */
void dti_flag_overlaps(dt_tape *tape, uint32_t root) {
  const dti_array_info *info = &tape->arrays.info[root];
  search s = {tape, NULL, root};
  dti_each_overlap(tape->arrays.grads, info->grad, info->len * tape->real_bytes, flag_both, &s);
}
