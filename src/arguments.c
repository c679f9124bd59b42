/* Looking through a kernel's arguments. The arrays in them are known by their checksums. */
#include "tape.h"

/* What a dt_array of either precision looks like. */
typedef struct {
  void *value, *grad;
  size_t len;
  dti_identity identity;
} any_array;

_Static_assert(sizeof(any_array) == sizeof(dt_array), "the two must be laid out alike");

uint64_t dti_checksum(const dti_identity *identity) {
  uint64_t serials = (uint64_t)identity->generation << 32 | identity->tape_id;
  return (serials * 0x9e3779b97f4a7c15ULL ^ (uintptr_t)identity->entry) * 0xff51afd7ed558ccdULL ^
         (0x64657674617065ULL + identity->slot);
}

/* Finds the first array at or after the offset *at. */
static bool next_array(const void *args, size_t bytes, size_t *at, any_array *array) {
  for (; *at + sizeof *array <= bytes; *at += _Alignof(any_array)) {
    memcpy(array, (const char *)args + *at, sizeof *array);
    if (array->identity.checksum == dti_checksum(&array->identity))
      return true;
  }
  return false;
}

static bool is_stale(const dt_tape *tape, const dti_identity *identity) {
  return identity->tape_id != tape->tape_id || identity->slot >= tape->arrays.count ||
         tape->arrays.info[identity->slot].generation != identity->generation;
}

bool dti_is_array_at(const void *args, size_t bytes, size_t at) {
  any_array array;
  return at + sizeof array <= bytes && next_array(args, at + sizeof array, &at, &array);
}

/* The slot of the next of the tape's arrays from the offset *at on, which moves past it; or 0. */
uint32_t dti_next_slot(const dt_tape *tape, const void *args, size_t bytes, size_t *at) {
  any_array array;
  while (next_array(args, bytes, at, &array)) {
    *at += sizeof array;
    if (array.identity.slot && !is_stale(tape, &array.identity))
      return array.identity.slot;
  }
  return 0;
}

#define LOWEST_ADDRESS 4096U
#define ADDRESS_BITS 56U

bool dti_may_be_address(const void *word) {
  return (uintptr_t)word >= LOWEST_ADDRESS && !((uint64_t)(uintptr_t)word >> ADDRESS_BITS);
}

/* Whether a kernel may reach arrays that are not in its arguments. On a CPU any global variable
 * can hold one, and looking for such arrays costs no wait. */
bool dti_may_hide_arrays(const dt_tape *tape, const void *args, size_t bytes) {
  const void *word;
  for (size_t at = 0; tape->backend->is_gpu && at + sizeof word <= bytes;) {
    bool is_array = dti_is_array_at(args, bytes, at);
    memcpy((void *)&word, (const char *)args + at, sizeof word);
    if (!is_array && dti_may_be_address(word))
      return true;
    at += is_array ? sizeof(dt_array) : sizeof word;
  }
  return !tape->backend->is_gpu;
}

/* The tape names elements by their index, so a handle that was only made shorter does no harm. */
static bool was_changed(const dt_tape *tape, const any_array *array) {
  const dti_array_info *info = &tape->arrays.info[array->identity.slot];
  return array->value != info->value || array->len > info->len;
}

/* A failed array has no elements, so a launch over its length would do nothing, and succeed. */
bool dti_check_arrays_made(dt_tape *tape, const char *call, const dt_kernel *kernel,
                           const void *args) {
  any_array array;
  for (size_t at = 0;
       tape->arrays.any_failed && next_array(args, kernel->dti_args_bytes, &at, &array);
       at += sizeof array) {
    if (array.identity.tape_id == tape->tape_id && !array.identity.slot)
      return dti_fail(tape, DT_ERROR_ARGUMENT,
                      "%s: an array in the arguments of %s was never made: the call for it failed",
                      call, kernel->dti_name);
  }
  return true;
}

/* Leaves *copy NULL if the kernel may touch all arrays in its arguments. Otherwise it gets a copy
 * to free, in which an access to the others is a fault. They are no error in themselves, since a
 * field that was never set may hold the remains of any handle.
 *
 * A recording kernel finds released, foreign and moved arrays itself, but can't name them. A kernel
 * that only runs has no gradients to misplace, and may use a handle that was changed, unless it has
 * tangents. */
bool dti_screen_arguments(dt_tape *tape, const void *args, size_t bytes, bool record, char **copy) {
  *copy = NULL;
  any_array array;
  for (size_t at = 0; next_array(args, bytes, &at, &array); at += sizeof array) {
    bool stale = is_stale(tape, &array.identity);
    if (record
            ? stale || !was_changed(tape, &array)
            : !stale && !(tape->has_tangents && array.identity.active && was_changed(tape, &array)))
      continue;
    if (!*copy) {
      *copy = dti_host_resize(tape, record ? "dt_launch" : "dt_run", NULL, bytes);
      if (!*copy)
        return false;
      memcpy(*copy, args, bytes);
    }
    if (record) {
      tape->arrays.changed = array.identity.slot;
      array.identity.tape_id = 0;
    } else {
      array = (any_array){.identity.slot = DTI_MAX_SLOTS};
    }
    memcpy(*copy + at, &array, sizeof array);
  }
  return true;
}

dt_status dt_abi_check_size(dt_tape *tape, const char *call, const dt_kernel *kernel,
                            size_t bytes) {
  DTI_HOLD(tape);
  if (!tape || !kernel || kernel->dti_abi >> 8 != DTI_LAYOUT_VERSION || bytes <= 1 ||
      bytes == kernel->dti_args_bytes)
    return DT_OK;
  dti_fail(tape, DT_ERROR_ARGUMENT,
           "%s: the kernel %s takes a struct of %zu bytes, and got a pointer to %zu; pass the "
           "address of the type that its DT_KERNEL names",
           call, kernel->dti_name, kernel->dti_args_bytes, bytes);
  return dti_status(tape);
}
