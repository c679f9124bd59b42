/* Allocation, through the user's allocator where there is one. */
#include "tape.h"

#include <stdlib.h>

void *dti_try_allocate(dt_tape *tape, size_t bytes) {
  const dt_allocator *allocator = &tape->options.allocator;
  if (bytes > (size_t)PTRDIFF_MAX)
    return NULL;
  if (!allocator->allocate)
    return tape->backend->allocate(tape, bytes);
  void *before = dti_enter_device(tape);
  void *memory = allocator->allocate(allocator->context, bytes);
  dti_leave_device(tape, before);
  return memory;
}

void *dti_allocate(dt_tape *tape, const char *call, size_t bytes) {
  void *memory = dti_try_allocate(tape, bytes);
  if (!memory)
    dti_fail(tape, DT_ERROR_MEMORY, "%s: out of memory for %zu bytes on %s", call, bytes,
             tape->backend_name);
  return memory;
}

/* The caller has waited for the work that uses the memory. */
void dti_release(dt_tape *tape, void *memory, size_t bytes) {
  const dt_allocator *allocator = &tape->options.allocator;
  if (memory && allocator->release) {
    void *before = dti_enter_device(tape);
    allocator->release(allocator->context, memory, bytes);
    dti_leave_device(tape, before);
  } else if (memory) {
    tape->backend->release(tape, memory);
  }
}

/* Like realloc, with an error on the tape where it fails. */
void *dti_host_resize(dt_tape *tape, const char *call, void *memory, size_t bytes) {
  void *resized = realloc(memory, bytes);
  if (!resized)
    dti_fail(tape, DT_ERROR_MEMORY, "%s: out of host memory for %zu bytes", call, bytes);
  return resized;
}

/* Returns a list of `count` items with room for one more, or NULL with the list left as it was. */
void *dti_host_make_room(dt_tape *tape, const char *call, void *items, size_t item_bytes,
                         size_t count, size_t *capacity) {
  if (count < *capacity)
    return items;
  const size_t doubled = count ? 2 * count : 16;
  items = dti_host_resize(tape, call, items, doubled * item_bytes);
  *capacity = items ? doubled : *capacity;
  return items;
}
