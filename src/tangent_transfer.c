/* Setting and getting tangents from the host, and what setting values and gradients does to them.
 */
#include "tape.h"

/* The array's companion, or NULL if it has no elements or no gradients. The second is an error. */
static dti_array_info *find_companion(dt_tape *tape, const char *call, dti_array array,
                                      bool starts) {
  const dti_array_info *info = dti_find_array(tape, call, array);
  if (info && !info->active)
    dti_fail(tape, DT_ERROR_ARGUMENT, "%s: '%s' has no tangents: it holds constants", call,
             dti_array_name(tape, info->root));
  if (!info || !info->active || (starts && !dti_start_tangents(tape, call)))
    return NULL;
  uint32_t companion = tape->arrays.info[array.identity.slot].companion;
  return companion ? &tape->arrays.info[companion] : NULL;
}

/* Launches may overwrite the tangents, so the direction is kept beside them. */
static void keep_direction(dt_tape *tape, const char *call, const dti_array_info *companion) {
  dti_array_info *root = &tape->arrays.info[companion->root];
  root->holds_data = true;
  if (!root->direction) {
    root->direction = dti_allocate(tape, call, root->len * tape->real_bytes);
    if (!root->direction)
      return;
    tape->backend->zero(tape, root->direction, root->len * tape->real_bytes);
  }
  tape->backend->copy(tape, root->direction + companion->first * tape->real_bytes, companion->value,
                      companion->len * tape->real_bytes, DTI_WITHIN_BACKEND);
}

static void set_tangents(dt_tape *tape, const char *call, const dti_array_info *companion,
                         const void *host) {
  if (!tape->in_host_step && !dti_outside_loop(tape, call))
    return;
  dti_keep_array(tape, (uint32_t)(companion - tape->arrays.info));
  tape->backend->copy(tape, companion->value, host, companion->len * tape->real_bytes,
                      DTI_TO_BACKEND);
  if (!tape->in_host_step)
    keep_direction(tape, call, companion);
  dti_note_set_values(tape, call, (uint32_t)(companion - tape->arrays.info));
}

dt_status dt_abi_transfer_tangents(dt_tape *tape, dti_array array, uint32_t transfer, void *host) {
  DTI_HOLD(tape);
  static const char *const calls[] = {"dt_set_tangents", "dt_set_grad_tangents", "dt_get_tangents",
                                      "dt_get_grad_tangents"};
  const char *call = calls[transfer % 4];
  const bool gets = transfer & DTI_TRANSFER_TO_HOST;
  const dti_array_info *info = dti_find_array(tape, call, array);
  if (info && !host && info->len)
    dti_fail(tape, DT_ERROR_ARGUMENT, "%s: the host pointer for '%s' is NULL", call,
             dti_array_name(tape, info->root));
  if (!info || !host)
    return dti_status(tape);
  const bool active = info->active;
  const dti_array_info *companion = find_companion(tape, call, array, !gets);
  if (companion && transfer) {
    dt_abi_transfer(tape, dti_companion(tape, array.identity.slot), transfer, host);
  } else if (companion) {
    set_tangents(tape, call, companion, host);
  } else if (gets && active) {
    dti_poll(tape);
    memset(host, 0, array.len * tape->real_bytes);
  }
  return dti_status(tape);
}

void *dt_abi_tangents(dt_tape *tape, dti_array array, uint32_t transfer) {
  DTI_HOLD(tape);
  const bool grads = transfer & DTI_TRANSFER_GRADS;
  const dti_array_info *companion =
      find_companion(tape, grads ? "dt_grad_tangents_of" : "dt_tangents_of", array, true);
  return !companion ? NULL : grads ? companion->grad : companion->value;
}

/* Follows new values from the host, which no longer have the tangents that launches gave them. A
 * host step sets its own. */
void dti_restore_direction(dt_tape *tape, uint32_t slot) {
  const uint32_t number = tape->arrays.info[slot].companion;
  if (!number || !tape->has_tangents || tape->in_host_step)
    return;
  const dti_array_info *companion = &tape->arrays.info[number];
  const char *direction = tape->arrays.info[companion->root].direction;
  const size_t bytes = companion->len * tape->real_bytes;
  if (direction)
    tape->backend->copy(tape, companion->value, direction + companion->first * tape->real_bytes,
                        bytes, DTI_WITHIN_BACKEND);
  else
    tape->backend->zero(tape, companion->value, bytes);
}

/* Follows new gradients from the host. They are constants. */
void dti_clear_grad_tangents(dt_tape *tape, uint32_t slot) {
  const uint32_t number = tape->arrays.info[slot].companion;
  if (!number || tape->in_host_step)
    return;
  const dti_array_info *companion = &tape->arrays.info[number];
  dti_note_seed(tape, number);
  tape->backend->zero(tape, companion->grad, companion->len * tape->real_bytes);
}
