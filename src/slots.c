/* The table of arrays that kernels and sweeps read. Its entries never move: they lie in chunks. */
#include "tape.h"

#include <stdlib.h>

_Static_assert(offsetof(dti_slot, seal) == DTI_SEAL_OFFSET, "the recorder reads the seal there");
_Static_assert(offsetof(dti_state, replays) == DTI_REPLAYS_OFFSET, "and the replays there");

#define CHUNK_BYTES (DTI_SLOTS_PER_CHUNK * sizeof(dti_slot))

/* A number that tells a tape or an array from all others of the process; never 0. */
uint32_t dti_new_serial(void) {
  static uint32_t last;
  uint32_t serial;
  do
    serial = __atomic_add_fetch(&last, 1, __ATOMIC_RELAXED);
  while (!serial);
  return serial;
}

/* Whether a stamp was given out at or after `first`. */
bool dti_since(uint32_t stamp, uint32_t first) { return stamp && (int32_t)(stamp - first) >= 0; }

dti_slot *dti_slot_entry(const dt_tape *tape, uint32_t slot) {
  return tape->arrays.chunks[slot / DTI_SLOTS_PER_CHUNK] + slot % DTI_SLOTS_PER_CHUNK;
}

static bool make_chunk(dt_tape *tape, const char *call, uint32_t number) {
  dti_arrays *arrays = &tape->arrays;
  if (!arrays->table)
    arrays->table = dti_allocate(tape, call, sizeof arrays->chunks);
  if (arrays->table && !arrays->chunks[number])
    arrays->chunks[number] = dti_allocate(tape, call, CHUNK_BYTES);
  return arrays->chunks[number] && tape->backend->zero(tape, arrays->chunks[number], CHUNK_BYTES) &&
         tape->backend->copy(tape, arrays->table + number, &arrays->chunks[number],
                             sizeof(dti_slot *), DTI_TO_BACKEND);
}

static bool append_slot(dt_tape *tape, const char *call) {
  dti_arrays *arrays = &tape->arrays;
  if (arrays->count == DTI_MAX_SLOTS)
    return dti_fail(tape, DT_ERROR_LIMIT, "%s: past the limit of %u arrays and slices a tape", call,
                    DTI_MAX_SLOTS - 1);
  dti_array_info *info =
      dti_host_make_room(tape, call, arrays->info, sizeof *info, arrays->count, &arrays->capacity);
  if (!info)
    return false;
  arrays->info = info;
  if (arrays->count % DTI_SLOTS_PER_CHUNK == 0 &&
      !make_chunk(tape, call, arrays->count / DTI_SLOTS_PER_CHUNK))
    return false;
  arrays->info[arrays->count++] = (dti_array_info){0};
  return true;
}

/* Returns an empty slot, or 0. It moves the array infos. */
uint32_t dti_new_slot(dt_tape *tape, const char *call) {
  dti_arrays *arrays = &tape->arrays;
  uint32_t slot = arrays->spare;
  if (slot) {
    arrays->spare = arrays->info[slot].next_spare;
  } else {
    bool shared_slot_taken = arrays->count || append_slot(tape, call);
    if (!shared_slot_taken || !append_slot(tape, call))
      return 0;
    slot = arrays->count - 1;
  }
  arrays->info[slot] =
      (dti_array_info){.generation = dti_new_serial(), .root = slot, .in_use = true};
  return slot;
}

void dti_recycle_slot(dt_tape *tape, uint32_t slot) {
  tape->arrays.info[slot] = (dti_array_info){.next_spare = tape->arrays.spare};
  tape->arrays.spare = slot;
}

/* Copies a slot to the back end. Unless it is fresh, the stamps that kernels wrote stay. */
bool dti_publish_slot(dt_tape *tape, uint32_t slot, bool fresh) {
  const dti_array_info *info = &tape->arrays.info[slot];
  dti_outdate_accumulator(tape, slot);
  const uint32_t seal = dti_seal(info->generation, info->value);
  dti_slot entry = {.grad = info->grad,
                    .len = info->len,
                    .seal = seal,
                    .seal_for_reads = dti_is_hidden(tape, slot) ? ~seal : seal,
                    .generation = info->generation,
                    .flag_index = info->flag_index,
                    .root = dti_slot_entry(tape, info->root),
                    .value = info->value,
                    .tangents = info->companion ? tape->arrays.info[info->companion].value : NULL,
                    .companion = info->companion ? dti_slot_entry(tape, info->companion) : NULL,
                    .companion_number = info->companion,
                    .companion_generation = tape->arrays.info[info->companion].generation,
                    .number = slot};
  return tape->backend->copy(tape, dti_slot_entry(tape, slot), &entry,
                             fresh ? sizeof entry : offsetof(dti_slot, written), DTI_TO_BACKEND);
}

bool dti_list_slot(dt_tape *tape, const char *call, dti_slot_list *list, uint32_t slot) {
  uint32_t *slots =
      dti_host_make_room(tape, call, list->slots, sizeof *slots, list->count, &list->capacity);
  if (!slots)
    return false;
  list->slots = slots;
  list->slots[list->count++] = slot;
  return true;
}

void dti_free_slots(dt_tape *tape) {
  dti_arrays *arrays = &tape->arrays;
  for (size_t k = 0; k < DTI_MAX_SLOTS / DTI_SLOTS_PER_CHUNK && arrays->chunks[k]; k++)
    dti_release(tape, arrays->chunks[k], CHUNK_BYTES);
  dti_release(tape, (void *)arrays->table, sizeof arrays->chunks);
  free(arrays->info);
  free(arrays->rebound.slots);
  free(arrays->unseen.slots);
}
