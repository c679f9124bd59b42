/* A GPU's segment that grows. It has addresses for all that the cap allows, and memory only at its
 * two ends: the host adds to the high end as it places first pages there, and warps ask for more at
 * the low end while they run. The ends may meet, so the whole cap can be used. */
#include "../tape.h"

/* So that most small tapes never have to ask. */
#define FIRST_LOW_BYTES (32 * DTI_MEBIBYTE)

static bool extend(dt_tape *tape, dti_end end, size_t needed, size_t wanted) {
  return tape->backend->growth->extend(tape->arena.segments[tape->arena.current].growth, end,
                                       needed, wanted);
}

/* Adds a segment for the rest of the cap, if that is more than the current one can hold. Small caps
 * are simply allocated, unless initial_bytes asks for a part. */
void dti_growing_add_segment(dt_tape *tape) {
  dti_arena *arena = &tape->arena;
  if (tape->options.allocator.allocate)
    arena->cannot_grow = "its memory comes from dt_options.allocator";
  else if (!tape->backend->growth)
    arena->cannot_grow = "this back end can't add memory to a running kernel";
  if (arena->cannot_grow || arena->count == DTI_MAX_SEGMENTS)
    return;
  size_t cap = dti_arena_cap(tape), initial = tape->options.initial_bytes;
  size_t left = (cap - dti_least(cap, dti_arena_extent(tape))) / DTI_PAGE_UNIT * DTI_PAGE_UNIT;
  if (left <= arena->segments[arena->current].bytes ||
      left <= (initial && !arena->count ? initial : DTI_SPARE_BYTES))
    return;
  dti_segment segment = {.bytes = left};
  segment.growth = tape->backend->growth->open(tape, left, &segment.memory, &arena->cannot_grow);
  if (segment.growth)
    dti_arena_append(tape, segment);
}

/* Nobody listens while a graph is replayed, so its launches get their guess beforehand, or as much
 * of it as there is. */
void dti_growing_promise(dt_tape *tape, size_t guess) {
  dti_segment *segment = &tape->arena.segments[tape->arena.current];
  segment->promised += guess;
  size_t bytes = dti_most(segment->promised, DTI_SPARE_BYTES);
  while (!extend(tape, DTI_LOW_END, bytes, bytes))
    bytes /= 2;
}

/* Puts memory behind `fixed` more bytes at the high end, and lets the launch ask for its pages. */
bool dti_growing_place(dt_tape *tape, dti_launch *launch, size_t fixed) {
  const dti_segment *segment = &tape->arena.segments[tape->arena.current];
  fixed += segment->fixed;
  if (!extend(tape, DTI_HIGH_END, fixed, dti_with_headroom(fixed))) {
    tape->arena.starved = true;
    return false;
  }
  /* If this fails, the warps that need a page will hear so. */
  (void)extend(tape, DTI_LOW_END, 1, FIRST_LOW_BYTES);
  tape->backend->growth->expect(segment->growth, launch, !tape->graphs.open);
  return true;
}

/* A loop whose recordings vary a little should not have to ask again, and a graph can't. */
bool dti_growing_fit(dt_tape *tape) {
  dti_arena *arena = &tape->arena;
  dti_segment *segment = &arena->segments[arena->current];
  size_t initial = dti_least(tape->options.initial_bytes, segment->bytes);
  size_t taken = arena->most <= segment->bytes || arena->held ? arena->most_taken : 0;
  if (initial && !extend(tape, DTI_HIGH_END, 1, 1))
    return dti_arena_fail_to_fit(tape, initial);
  size_t reserved = tape->backend->growth->held(segment->growth);
  if (reserved < initial && !extend(tape, DTI_BOTH_ENDS, initial, initial))
    return dti_arena_fail_to_fit(tape, initial);
  size_t low = taken + taken / 8;
  if (arena->held)
    low = dti_most(dti_most(initial, DTI_SPARE_BYTES), taken + arena->most / 4);
  segment->promised = arena->most;
  /* Outside a graph, a kernel can still ask for what is missing. */
  return extend(tape, DTI_LOW_END, low, arena->held ? low : low + low / 32) || !arena->held ||
         extend(tape, DTI_LOW_END, taken, taken) || dti_arena_fail_to_fit(tape, arena->most);
}

/* The sweep's spill areas lie behind the pages, and only the GPU knows yet how large they are. */
void dti_growing_prepare_sweep(dt_tape *tape, const dti_sweep_checks *checks) {
  for (uint32_t k = 0; k < tape->arena.count; k++) {
    const dti_segment *segment = &tape->arena.segments[k];
    if (segment->growth && segment->fixed)
      tape->backend->growth->await_spill_areas(tape, segment->growth, k, checks->room[k]);
  }
}

/* The host has waited, so no kernel is left that could ask for memory. */
void dti_growing_rest(dt_tape *tape) {
  for (uint32_t k = 0; k < tape->arena.count; k++)
    if (tape->arena.segments[k].growth)
      tape->backend->growth->rest(tape->arena.segments[k].growth);
}
