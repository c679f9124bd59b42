/* Making, binding and releasing arrays. */
#include "tape.h"

#include <stdlib.h>

const char *dti_array_name(const dt_tape *tape, uint32_t slot) {
  const char *name = tape->arrays.info[tape->arrays.info[slot].root].name;
  return name ? name : "unnamed";
}

bool dti_is_root(const dt_tape *tape, uint32_t slot) {
  return tape->arrays.info[slot].in_use && tape->arrays.info[slot].root == slot;
}

bool dti_overlap(const char *a, size_t a_bytes, const char *b, size_t b_bytes) {
  return a && b && a_bytes && b_bytes && (uintptr_t)a < (uintptr_t)b + b_bytes &&
         (uintptr_t)b < (uintptr_t)a + a_bytes;
}

bool dti_values_overlap(const dt_tape *tape, uint32_t slot, uint32_t other) {
  const dti_array_info *a = &tape->arrays.info[slot], *b = &tape->arrays.info[other];
  return dti_overlap(a->value, a->len * tape->real_bytes, b->value, b->len * tape->real_bytes);
}

dti_array_info *dti_find_array(dt_tape *tape, const char *call, dti_array array) {
  const dti_identity *identity = &array.identity;
  if (!tape || !dti_check_abi(tape, call, "the array", array.abi))
    return NULL;
  const char *trouble = NULL;
  if (!identity->tape_id || !identity->slot)
    trouble = "was never made";
  else if (identity->tape_id != tape->tape_id)
    trouble = "belongs to another tape";
  else if (identity->slot >= tape->arrays.count ||
           tape->arrays.info[identity->slot].generation != identity->generation)
    trouble = "was released";
  else if (tape->arrays.info[identity->slot].len != array.len ||
           tape->arrays.info[identity->slot].value != array.value)
    trouble = "has fields that were changed; dt_array_slice makes a part of an array";
  if (!trouble)
    return &tape->arrays.info[identity->slot];
  dti_fail(tape, DT_ERROR_ARGUMENT, "%s: the array %s", call, trouble);
  return NULL;
}

/* Slot 0 gives a failed array. It has a checksum too, so that a launch with it can be refused. */
dti_array dti_handle(dt_tape *tape, uint32_t slot) {
  dti_array array = {0};
  if (!slot && tape) {
    tape->arrays.any_failed = true;
    array.identity.tape_id = tape->tape_id;
    array.identity.checksum = dti_checksum(&array.identity);
  }
  if (!slot)
    return array;
  const dti_array_info *info = &tape->arrays.info[slot];
  array.value = info->value;
  array.grad = info->grad;
  array.len = info->len;
  array.identity = (dti_identity){dti_slot_entry(tape, slot),
                                  slot,
                                  info->generation,
                                  tape->tape_id,
                                  info->active,
                                  0,
                                  (uint16_t)info->root,
                                  0,
                                  0};
  array.identity.checksum = dti_checksum(&array.identity);
  return array;
}

static bool awaits_grads(const dti_array_info *info) {
  return info->active && info->len && !info->grad;
}

static dti_range values_range(const dt_tape *tape, uint32_t root) {
  const dti_array_info *info = &tape->arrays.info[root];
  return (dti_range){info->value, info->len * tape->real_bytes, DTI_ROOT_TAG | root, root};
}

static dti_range grads_range(const dt_tape *tape, uint32_t root, char *grad) {
  return (dti_range){grad, tape->arrays.info[root].len * tape->real_bytes, root, root};
}

static void free_one_root(dt_tape *tape, uint32_t root) {
  dti_array_info *info = tape->arrays.info;
  if (info[root].owned) {
    dti_release(tape, info[root].value, info[root].len * tape->real_bytes);
    dti_release(tape, info[root].grad, info[root].len * tape->real_bytes);
  }
  tape->arrays.unbound -= !info[root].owned && awaits_grads(&info[root]);
  tape->fused.sharing -= info[root].shares_values;
  dti_release(tape, info[root].direction, info[root].len * tape->real_bytes);
  free(info[root].name);
  while (info[root].next_slice)
    dti_free_slice(tape, info[root].next_slice);
  dti_remove_range(&tape->arrays.values, values_range(tape, root));
  dti_remove_range(&tape->arrays.grads, grads_range(tape, root, info[root].grad));
  dti_recycle_slot(tape, root);
}

static void free_root(dt_tape *tape, uint32_t root) {
  uint32_t companion = tape->arrays.info[root].companion;
  free_one_root(tape, root);
  if (companion)
    free_one_root(tape, companion);
}

static bool allocate_cells(dt_tape *tape, dti_array_info *info, const void *host_values) {
  const dti_backend *backend = tape->backend;
  size_t bytes = info->len * tape->real_bytes;
  if (!bytes)
    return true;
  info->value = dti_try_allocate(tape, bytes);
  info->grad = info->value && info->active ? dti_try_allocate(tape, bytes) : NULL;
  if (!info->value || awaits_grads(info))
    return dti_fail(tape, DT_ERROR_MEMORY, "out of memory for the array '%s' (%zu elements) on %s",
                    info->name, info->len, tape->backend_name);
  return (!info->grad || backend->zero(tape, info->grad, bytes)) &&
         (host_values ? backend->copy(tape, info->value, host_values, bytes, DTI_TO_BACKEND)
                      : backend->zero(tape, info->value, bytes));
}

static bool check_buffers(dt_tape *tape, const char *call, const char *name, size_t n,
                          const void *value, const void *grad) {
  if (n && !value)
    return dti_fail(tape, DT_ERROR_ARGUMENT, "%s: the values of '%s' are NULL", call, name);
  if (((uintptr_t)value | (uintptr_t)grad) % tape->real_bytes)
    return dti_fail(tape, DT_ERROR_ARGUMENT, "%s: a buffer of '%s' is misaligned", call, name);
  if (dti_overlap(value, n * tape->real_bytes, grad, n * tape->real_bytes))
    return dti_fail(tape, DT_ERROR_ARGUMENT, "%s: the values and the gradients of '%s' overlap",
                    call, name);
  const dti_backend *backend = tape->backend;
  bool values_reached = !n || backend->reaches(tape, value, n * tape->real_bytes);
  if (!values_reached || (n && grad && !backend->reaches(tape, grad, n * tape->real_bytes)))
    return dti_fail(tape, DT_ERROR_ARGUMENT,
                    "%s: the %s of '%s' (%zu elements) are not in the memory of %s; "
                    "dt_array_create copies host memory there",
                    call, values_reached ? "gradients" : "values", name, n, tape->backend_name);
  return true;
}

static bool enter_ranges(dt_tape *tape, const char *call, uint32_t root) {
  dti_arrays *arrays = &tape->arrays;
  char *grad = arrays->info[root].grad;
  return (arrays->info[root].owned || dti_check_buffers_apart(tape, call, root)) &&
         dti_add_range(tape, call, &arrays->values, values_range(tape, root)) &&
         (!grad || dti_add_range(tape, call, &arrays->grads, grads_range(tape, root, grad)));
}

uint32_t dti_create_root(dt_tape *tape, const char *call, const char *name, size_t n, uint32_t kind,
                         const void *value, void *grad) {
  uint32_t slot = dti_new_slot(tape, call);
  if (!slot)
    return 0;
  dti_array_info *info = &tape->arrays.info[slot];
  info->len = n;
  info->flag_index = slot % DTI_OVERLAPPING;
  info->older_graphs = tape->graphs.count;
  info->owned = kind & DTI_ARRAY_OWNED;
  info->active = kind & DTI_ARRAY_ACTIVE;
  if (!info->owned) {
    info->value = (char *)value;
    info->grad = grad;
    tape->arrays.unbound += awaits_grads(info);
  }
  info->name = dti_host_resize(tape, call, NULL, strlen(name) + 1);
  if (info->name)
    memcpy(info->name, name, strlen(name) + 1);
  if (!info->name || (info->owned && !allocate_cells(tape, info, value)) ||
      !enter_ranges(tape, call, slot) || !dti_publish_slot(tape, slot, true)) {
    free_root(tape, slot);
    return 0;
  }
  if (info->owned && value)
    dti_note_data(tape, slot, value);
  if (!info->owned) {
    dti_keep_under_new_array(tape, slot);
    dti_find_twins(tape, slot);
  }
  if (grad)
    dti_flag_overlaps(tape, slot);
  return slot;
}

dti_array dt_abi_array_create(dt_tape *tape, uint32_t abi, const char *name, size_t n,
                              uint32_t kind, const void *value, void *grad) {
  DTI_HOLD(tape);
  const char *call = kind & DTI_ARRAY_OWNED ? "dt_array_create" : "dt_array_wrap";
  name = name ? name : "unnamed";
  if (!tape || !dti_check_abi(tape, call, "this file", abi) || !dti_outside_loop(tape, call))
    return dti_handle(tape, 0);
  if (n > DTI_MAX_ELEMENTS) {
    dti_fail(tape, DT_ERROR_LIMIT, "%s: '%s' has %zu elements, past the limit of %llu", call, name,
             n, DTI_MAX_ELEMENTS);
    return dti_handle(tape, 0);
  }
  if (!(kind & DTI_ARRAY_OWNED) && !check_buffers(tape, call, name, n, value, grad))
    return dti_handle(tape, 0);
  uint32_t slot = dti_create_root(tape, call, name, n, kind, value, grad);
  if (slot && !dti_add_companion(tape, call, slot)) {
    free_root(tape, slot);
    slot = 0;
  }
  return dti_handle(tape, slot);
}

/* For the Python package, whose calls come with new buffers each time. Points a wrapped root at
 * them, or makes a new one if `slot` is 0. The tape must hold no launches. The caller sees to it
 * that what is written overlaps nothing, and publishes the slot. */
uint32_t dti_lend_array(dt_tape *tape, uint32_t slot, const char *name, dti_array buffers,
                        bool active) {
  const char *call = "lending an array";
  dti_arrays *arrays = &tape->arrays;
  slot = slot ? slot : dti_new_slot(tape, call);
  char *copy = slot ? dti_host_resize(tape, call, arrays->info[slot].name, strlen(name) + 1) : NULL;
  if (!copy)
    return 0;
  dti_array_info *info = &arrays->info[slot];
  dti_remove_range(&arrays->values, values_range(tape, slot));
  dti_remove_range(&arrays->grads, grads_range(tape, slot, info->grad));
  *info = (dti_array_info){.name = memcpy(copy, name, strlen(name) + 1),
                           .value = buffers.value,
                           .grad = buffers.grad,
                           .len = buffers.len,
                           .generation = info->generation,
                           .root = slot,
                           .flag_index = slot % DTI_OVERLAPPING,
                           .in_use = true,
                           .active = active};
  dti_outdate_accumulator(tape, slot);
  bool entered =
      !info->len ||
      (dti_add_range(tape, call, &arrays->values, values_range(tape, slot)) &&
       (!active || dti_add_range(tape, call, &arrays->grads, grads_range(tape, slot, info->grad))));
  return entered ? slot : 0;
}

static void move_grads(dt_tape *tape, const char *call, uint32_t root, char *grad) {
  dti_arrays *arrays = &tape->arrays;
  dti_array_info *info = &arrays->info[root];
  info->rebound = info->rebound || dti_list_slot(tape, call, &arrays->rebound, root);
  if (!info->rebound ||
      (grad && !dti_add_range(tape, call, &arrays->grads, grads_range(tape, root, grad))))
    return;
  dti_remove_range(&arrays->grads, grads_range(tape, root, info->grad));
  /* Kernels follow the slot, but a graph's fills and copies keep the address. */
  for (uint32_t k = info->older_graphs; info->grad && k < tape->graphs.count; k++)
    tape->graphs.all[k].broken = "dt_array_bind_grads has moved gradients since; capture it again";
  info->older_graphs = tape->graphs.count - (tape->graphs.open && tape->backend->capturing(tape));
  arrays->unbound -= awaits_grads(info);
  info->grad = grad;
  arrays->unbound += awaits_grads(info);
  dti_publish_slot(tape, root, false);
  dti_move_slice_grads(tape, root);
  dti_note_seed(tape, root);
  dti_clear_grad_tangents(tape, root);
  dti_flag_overlaps(tape, root);
}

dt_status dt_abi_array_bind_grads(dt_tape *tape, dti_array array, void *grad) {
  DTI_HOLD(tape);
  const char *call = "dt_array_bind_grads";
  const dti_array_info *info = dti_find_array(tape, call, array);
  if (!info || !dti_outside_loop(tape, call))
    return dti_status(tape);
  uint32_t root = array.identity.slot;
  if (info->owned || !info->active || info->root != root)
    dti_fail(tape, DT_ERROR_ARGUMENT, "%s: '%s' is not a whole wrapped array with gradients", call,
             dti_array_name(tape, root));
  else if (info->grad != grad &&
           check_buffers(tape, call, info->name, info->len, info->value, grad))
    move_grads(tape, call, root, grad);
  return dti_status(tape);
}

dt_status dt_abi_array_release(dt_tape *tape, dti_array array) {
  DTI_HOLD(tape);
  dti_array_info *info = dti_find_array(tape, "dt_array_release", array);
  uint32_t root = array.identity.slot;
  if (info && info->root != root)
    dti_release_slice(tape, root);
  if (!info || info->root != root || !dti_outside_loop(tape, "dt_array_release"))
    return dti_status(tape);
  dti_keep_released(tape, root);
  for (uint32_t slot = root; slot; slot = tape->arrays.info[slot].next_slice) {
    tape->arrays.info[slot].generation = 0;
    dti_publish_slot(tape, slot, false);
  }
  info->next_spare = tape->arrays.released;
  tape->arrays.released = root;
  /* A fault of a launch that is not on the tape is put into words while the name is there. */
  if (!tape->step_count && !tape->backend->capturing(tape)) {
    dti_poll(tape);
    dti_free_released(tape);
  }
  return dti_status(tape);
}

/* Slices go first: freeing their root would free them in the middle of their list. */
void dti_free_released(dt_tape *tape) {
  dti_free_unheld_slices(tape);
  while (tape->arrays.released) {
    uint32_t root = tape->arrays.released;
    tape->arrays.released = tape->arrays.info[root].next_spare;
    free_root(tape, root);
  }
}

void dti_free_arrays(dt_tape *tape) {
  for (uint32_t slot = 1; slot < tape->arrays.count; slot++)
    if (dti_is_root(tape, slot) && !tape->arrays.info[slot].is_companion)
      free_root(tape, slot);
  dti_free_slots(tape);
}
