/* Laying out and allocating the accumulators of a deterministic tape. They are zero between
 * launches, so any array may take over the cells of another. Only the slots that have changed are
 * looked at, until the cells or the tables run out. */
#include "../tape.h"

#include <stdlib.h>

#define CALL "the exact sums of dt_options.deterministic"

/* Copies spread the adds to a small array over cache lines. */
#define MOST_COPIES 32U
#define ELEMENTS_IN_COPIES 16384U
#define LINE_WORDS 16U

/* Laying out anew takes time for each slot. With this much to spare for each, new arrays have to
 * use up as much before it happens again. */
#define SPARE_WORDS_A_SLOT 16U

static uint64_t shared_len(const dt_tape *tape) {
  uint64_t most = 0;
  for (size_t k = 0; k < tape->step_count; k++) {
    const dti_plan *plan = &tape->steps[k].plan;
    uint64_t len = (uint64_t)plan->sweep_blocks * plan->launch.shared;
    most = len > most ? len : most;
  }
  return most;
}

static uint64_t root_len(const dt_tape *tape, uint32_t slot) {
  if (slot == DTI_SHARED_SLOT)
    return tape->sums.shared_len;
  return dti_is_root(tape, slot) && tape->arrays.info[slot].active ? tape->arrays.info[slot].len
                                                                   : 0;
}

static dti_accumulator sized_root(uint32_t slot, uint64_t len, size_t real_bytes) {
  uint64_t words = len * dti_words_an_element((uint32_t)real_bytes);
  dti_accumulator root = {.root = slot,
                          .root_len = len,
                          .end = len,
                          .copy_words = (words + LINE_WORDS - 1) / LINE_WORDS * LINE_WORDS,
                          .copies = slot == DTI_SHARED_SLOT ? 1 : MOST_COPIES};
  while (root.copies > 1 && root.copies * len > ELEMENTS_IN_COPIES)
    root.copies /= 2;
  return root;
}

static bool reserve(dt_tape *tape, dti_allocation *block, size_t bytes) {
  if (bytes <= block->bytes)
    return true;
  if (block->memory && !tape->backend->wait(tape))
    return false;
  dti_release(tape, block->memory, block->bytes);
  block->memory = dti_allocate(tape, CALL, bytes);
  block->bytes = block->memory ? bytes : 0;
  return block->memory && tape->backend->zero(tape, block->memory, bytes);
}

void dti_outdate_accumulator(dt_tape *tape, uint32_t slot) {
  dti_mark(&tape->sums.changed, slot);
  tape->sums.current = false;
}

static void outdate_all(dt_tape *tape) {
  memset(&tape->sums.changed, 1, sizeof tape->sums.changed);
  tape->sums.current = false;
}

static uint32_t next_changed(const dt_tape *tape, uint32_t slot) {
  return dti_next_marked(tape, &tape->sums.changed, slot);
}

/* Makes the tables as long as that of the arrays. */
static bool fit_tables(dt_tape *tape) {
  dti_accumulator_memory *sums = &tape->sums;
  const size_t slots = dti_most(tape->arrays.capacity, 1);
  if (slots <= sums->capacity)
    return true;
  dti_accumulator *table = dti_host_resize(tape, CALL, sums->table, slots * sizeof *table);
  if (!table)
    return false;
  memset(table + sums->capacity, 0, (slots - sums->capacity) * sizeof *table);
  sums->table = table;
  outdate_all(tape);
  if (!reserve(tape, &sums->tables,
               slots * (sizeof *table + sizeof(dti_touched)) + (slots + 1) * sizeof(uint32_t)))
    return false;
  sums->accumulators.by_slot = (dti_accumulator *)sums->tables.memory;
  sums->accumulators.touched = (dti_touched *)(sums->accumulators.by_slot + slots);
  sums->accumulators.list = (uint32_t *)(sums->accumulators.touched + slots);
  sums->capacity = (uint32_t)slots;
  return true;
}

/* A slot keeps its cells while it holds a root of the same length. Returns false if it needs new
 * ones, and too few are left. */
static bool place_root(dt_tape *tape, uint32_t slot) {
  dti_accumulator_memory *sums = &tape->sums;
  if (slot != DTI_SHARED_SLOT && !dti_is_root(tape, slot))
    return true;
  dti_accumulator *entry = &sums->table[slot];
  dti_accumulator root = sized_root(slot, root_len(tape, slot), tape->real_bytes);
  const size_t words = root.copy_words * root.copies;
  if (entry->root == slot && entry->root_len == root.root_len)
    root.cells = entry->cells;
  if (words && !root.cells) {
    if (sums->words + words > sums->cells.bytes / sizeof(uint64_t))
      return false;
    root.cells = (uint64_t *)sums->cells.memory + sums->words;
    sums->words += words;
  }
  root.values = slot == DTI_SHARED_SLOT ? NULL : tape->arrays.info[slot].value;
  root.flag_index = slot == DTI_SHARED_SLOT ? 0 : tape->arrays.info[slot].flag_index;
  root.touched = sums->accumulators.touched + slot;
  root.list = sums->accumulators.list;
  root.added = entry->added;
  *entry = root;
  return true;
}

static bool place_changed_roots(dt_tape *tape) {
  uint32_t slot = DTI_SHARED_SLOT;
  do
    if (!place_root(tape, slot))
      return false;
  while ((slot = next_changed(tape, slot)));
  return true;
}

/* Takes back all cells, and sees to it that there are enough for the roots of today. */
static bool start_over(dt_tape *tape) {
  dti_accumulator_memory *sums = &tape->sums;
  const size_t spare = (size_t)tape->arrays.count * SPARE_WORDS_A_SLOT;
  size_t words = spare;
  for (uint32_t slot = 0; slot < sums->capacity; slot++) {
    uint64_t len = slot == DTI_SHARED_SLOT || slot < tape->arrays.count ? root_len(tape, slot) : 0;
    dti_accumulator root = sized_root(slot, len, tape->real_bytes);
    words += root.copy_words * root.copies;
    sums->table[slot].cells = NULL;
  }
  sums->words = 0;
  outdate_all(tape);
  return words * sizeof(uint64_t) <= sums->cells.bytes ||
         reserve(tape, &sums->cells, (words + spare) * sizeof(uint64_t));
}

static void place_changed_slices(dt_tape *tape) {
  dti_accumulator *table = tape->sums.table;
  for (uint32_t slot = 0; (slot = next_changed(tape, slot));) {
    const dti_array_info *info = &tape->arrays.info[slot];
    if (!info->in_use || info->root == slot)
      continue;
    table[slot] = table[info->root];
    table[slot].first = info->first;
    table[slot].end = info->first + info->len;
    table[slot].flag_index = info->flag_index;
    table[slot].added = 0;
  }
}

/* Copies each run of changed entries to the back end. The first starts with that of dt_shared. */
static bool send_changes(dt_tape *tape) {
  const dti_accumulator_memory *sums = &tape->sums;
  uint32_t first = 0, last = 0;
  do {
    uint32_t next = next_changed(tape, last);
    if (next != last + 1) {
      if (!tape->backend->copy(tape, sums->accumulators.by_slot + first, sums->table + first,
                               (last + 1 - first) * sizeof *sums->table, DTI_TO_BACKEND))
        return false;
      first = next;
    }
    last = next;
  } while (last);
  return true;
}

static bool lay_out(dt_tape *tape) {
  if (!place_changed_roots(tape) && !(start_over(tape) && place_changed_roots(tape)))
    return false;
  place_changed_slices(tape);
  if (!send_changes(tape))
    return false;
  memset(&tape->sums.changed, 0, sizeof tape->sums.changed);
  tape->sums.current = true;
  return true;
}

/* The first launch whose adds reach a root is the one that counts. */
void dti_note_added(dt_tape *tape, uint32_t root, uint32_t stamp) {
  if (tape->sums.table[root].added)
    return;
  tape->sums.table[root].added = stamp;
  dti_mark(&tape->sums.added, root);
  dti_outdate_accumulator(tape, root);
}

static void forget_added(dt_tape *tape) {
  dti_accumulator_memory *sums = &tape->sums;
  for (uint32_t slot = 0; (slot = dti_next_marked(tape, &sums->added, slot));) {
    if (sums->table[slot].added)
      dti_outdate_accumulator(tape, slot);
    sums->table[slot].added = 0;
  }
  memset(&sums->added, 0, sizeof sums->added);
}

/* All that can fail before a deterministic sweep. It waits. */
bool dti_prepare_accumulators(dt_tape *tape) {
  if (dti_poll(tape) != DT_OK || !fit_tables(tape) || !dti_check_overlaps(tape))
    return false;
  forget_added(tape);
  tape->sums.shared_len = shared_len(tape);
  return dti_check_deterministic(tape) && lay_out(tape);
}

/* Sends the atomic adds of the next launch to the accumulators. The caller gathers them afterwards.
 */
bool dti_open_exact_adds(dt_tape *tape, const dti_launch *launch) {
  if (!tape->sums.current && !(fit_tables(tape) && dti_check_overlaps(tape) && lay_out(tape)))
    return false;
  dti_exact_launch exact = {tape->sums.accumulators.by_slot, launch->stamp};
  return tape->backend->copy(tape, &tape->state->exact, &exact, sizeof exact, DTI_TO_BACKEND);
}

void dti_free_accumulators(dt_tape *tape) {
  dti_release(tape, tape->sums.cells.memory, tape->sums.cells.bytes);
  dti_release(tape, tape->sums.tables.memory, tape->sums.tables.bytes);
  free(tape->sums.table);
}
