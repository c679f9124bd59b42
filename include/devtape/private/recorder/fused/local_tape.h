/* The tape of a fused kernel's second run, which belongs to one thread. Every operation takes an
 * entry, whatever its operands are. So on a GPU the ids are constants to the compiler, and what is
 * left of the tape is the arithmetic of an adjoint.
 *
 * nvcc unrolls the reverse loop over the whole room, so that loop is kept small. All that is more
 * than a link hides behind a function pointer, and is inlined once the pointer is known. */
#ifndef DEVTAPE_RECORDER_FUSED_LOCAL_TAPE_H
#define DEVTAPE_RECORDER_FUSED_LOCAL_TAPE_H

#include "../state.h"

/* Added to an operand's id, it promises that the weight is finite and not 0. That saves a GPU the
 * tests of dti_add_to_adjoint. */
#define DTI_MODERATE (DTI_DISSOLVES ? 1U << 31 : 0)

#if DTI_DISSOLVES

#define DTI_STASH_WORDS (DTI_LEAST_LOCAL_ARRAY / 8)
#define DTI_ENTRY(tape, field, id) ((tape)->field[(id) % DTI_LOCAL_ROOM])

/* Declares the memory of a local tape, and gives it to a thread. */
#define DTI_LOCAL_TAPE(t)                                                                          \
  dti_reversal dti_reversals[DTI_LOCAL_ROOM];                                                      \
  const void *dti_places[DTI_LOCAL_ROOM];                                                          \
  size_t dti_indices[DTI_LOCAL_ROOM];                                                              \
  uint32_t dti_as[DTI_LOCAL_ROOM], dti_bs[DTI_LOCAL_ROOM];                                         \
  dt_real dti_weights_a[DTI_LOCAL_ROOM], dti_weights_b[DTI_LOCAL_ROOM];                            \
  dt_real dti_adjoints[DTI_LOCAL_ROOM];                                                            \
  uint64_t dti_stash[DTI_STASH_WORDS];                                                             \
  *(t)->dti_fused.tape =                                                                           \
      DTI_LITERAL(dti_local_tape, dti_reversals, dti_places, dti_indices, dti_as, dti_bs,          \
                  dti_weights_a, dti_weights_b, dti_adjoints, dti_stash, 0, 0)

DTI_INLINE void dti_free_local_tape(dti_local_tape *tape) { (void)tape; }
DTI_INLINE bool dti_room_for_entry(dti_local_tape *tape) { return (void)tape, true; }
DTI_INLINE bool dti_room_in_stash(dti_local_tape *tape, uint32_t words) {
  return tape->stashed + words <= DTI_STASH_WORDS;
}

/* Unless the compiler can rule out an overflow, the kernel is left with a large stack. The host
 * sees that, and never launches it. */
DTI_INLINE bool dti_local_tape_holds(const dti_local_tape *tape) {
  if (tape->count <= DTI_LOCAL_ROOM && tape->stashed <= DTI_STASH_WORDS)
    return true;
  volatile char large[DTI_LEAST_LOCAL_ARRAY];
  large[dti_gpu_thread(0)] = large[dti_gpu_block(0) % sizeof large] = 0;
  return true;
}

/* nvcc goes back to inlining only if it sees one and the same call turn from indirect to direct.
 * The calls of an unrolled loop are new ones. This one stays, and turns at the same time. */
DTI_INLINE void dti_do_nothing(void) { asm volatile(""); }
DTI_INLINE void dti_inline_again(uint32_t unknown) {
  void (*calls[2])(void);
  DTI_UNROLL
  for (uint32_t k = 0; k != 2; k += 1 + unknown)
    calls[k] = dti_do_nothing;
  calls[0]();
}

/* For an id that some paths leave unset, so that the compiler takes that of the others for all.
 * Were an index its only use, nvcc would make it 0 on those paths first. */
DTI_INLINE void dti_leave_unset(uint32_t id) { asm volatile("" ::"r"(id)); }

#else

DTI_INLINE void dti_inline_again(uint32_t unknown) { (void)unknown; }
DTI_INLINE void dti_leave_unset(uint32_t id) { (void)id; }

#define DTI_ENTRY(tape, field, id) ((tape)->entries[id].field)
#define DTI_LOCAL_TAPE(t)                                                                          \
  dti_local_tape dti_tape = DTI_ZEROED;                                                            \
  (t)->dti_fused.tape = &dti_tape

DTI_INLINE void dti_free_local_tape(dti_local_tape *tape) {
  free(tape->entries);
  free(tape->stash);
}

/* Returns the memory, with room for `needed` items; or as it was, with `failed` set. */
DTI_OUTLINE void *dti_grow_local(dti_local_tape *tape, void *memory, uint32_t *room,
                                 uint32_t needed, size_t item_bytes) {
  void *grown =
      tape->failed || needed > DTI_MAX_ID ? NULL : realloc(memory, (2 * needed + 62) * item_bytes);
  tape->failed = !grown;
  *room = grown ? 2 * needed + 62 : *room;
  return grown ? grown : memory;
}

DTI_INLINE bool dti_room_for_entry(dti_local_tape *tape) {
  if (DTI_RARELY(tape->count >= tape->room))
    tape->entries = (dti_local_entry *)dti_grow_local(tape, tape->entries, &tape->room,
                                                      tape->count + 1, sizeof *tape->entries);
  return !tape->failed;
}

DTI_INLINE bool dti_room_in_stash(dti_local_tape *tape, uint32_t words) {
  if (DTI_RARELY(tape->stashed + words > tape->stash_room))
    tape->stash = (uint64_t *)dti_grow_local(tape, tape->stash, &tape->stash_room,
                                             tape->stashed + words, sizeof *tape->stash);
  return !tape->failed;
}

DTI_INLINE bool dti_local_tape_holds(const dti_local_tape *tape) { return !tape->failed; }

#endif

/* Returns the id of a new entry. Id 0 takes what constants are owed. */
DTI_LOCAL_WORK uint32_t dti_local_link(dti_local_tape *tape, uint32_t a, dt_real weight_a,
                                       uint32_t b, dt_real weight_b) {
  if (!dti_room_for_entry(tape))
    return 0;
  uint32_t id = tape->count++;
  DTI_ENTRY(tape, reversal, id) = NULL;
  /* Only a variable that came through raw memory can have a later id. */
  DTI_ENTRY(tape, a, id) = DTI_DISSOLVES || a < id ? a : 0;
  DTI_ENTRY(tape, b, id) = DTI_DISSOLVES || b < id ? b : 0;
  DTI_ENTRY(tape, weight_a, id) = weight_a;
  DTI_ENTRY(tape, weight_b, id) = weight_b;
  DTI_ENTRY(tape, adjoint, id) = -(dt_real)0; /* the compiler may drop this from a sum */
  return id;
}

/* An entry with a reversal has one operand at most. It keeps `size` in the place of the other. */
DTI_LOCAL_WORK uint32_t dti_local_call(dti_local_tape *tape, dti_reversal reversal,
                                       const void *place, size_t index, uint32_t size,
                                       uint32_t operand, dt_real weight) {
  uint32_t id = dti_local_link(tape, operand, weight, 0, 0);
  if (DTI_DISSOLVES || id) {
    DTI_ENTRY(tape, reversal, id) = reversal;
    DTI_ENTRY(tape, place, id) = place;
    DTI_ENTRY(tape, index, id) = index;
    DTI_ENTRY(tape, b, id) = size;
  }
  return id;
}

DTI_INLINE void dti_start_local_tape(dti_local_tape *tape) {
  tape->count = tape->stashed = 0;
  dti_local_link(tape, 0, 0, 0, 0);
}

/* A zero factor wins, as in the sweep of the ordinary tape. */
DTI_INLINE void dti_add_to_adjoint(dti_local_tape *tape, uint32_t id, dt_real g, dt_real weight) {
  __typeof__(-DTI_ENTRY(tape, adjoint, id)) before = DTI_ENTRY(tape, adjoint, id);
  __typeof__(before) after = before + g * weight;
  bool counts = ((id & DTI_MODERATE) != 0) | ((g != 0) & (weight != 0));
  DTI_ENTRY(tape, adjoint, id) = counts ? after : before;
}

/* Reverses the entries that lie below `end` and not below `first`. With `reached`, those up to
 * `last` are known to be there, which saves a test of each. */
DTI_INLINE void dti_reverse_entries(dti_local_tape *tape, dt_thread *t, uint32_t first,
                                    uint32_t end, bool reached, uint32_t last, uint32_t unknown) {
  DTI_UNROLL
  for (uint32_t id = end - 1; id != first - 1; id -= 1 + unknown) {
    if (id >= tape->count && !(DTI_DISSOLVES && reached && id <= last))
      continue;
    dt_real g = (dt_real)DTI_ENTRY(tape, adjoint, id);
    dti_reversal reversal = DTI_ENTRY(tape, reversal, id);
    if (reversal)
      g = reversal(t, tape->stash, DTI_ENTRY(tape, place, id), DTI_ENTRY(tape, index, id),
                   DTI_ENTRY(tape, b, id), g);
    dti_add_to_adjoint(tape, DTI_ENTRY(tape, a, id), g, DTI_ENTRY(tape, weight_a, id));
    if (DTI_DISSOLVES || !reversal)
      dti_add_to_adjoint(tape, DTI_ENTRY(tape, b, id), g, DTI_ENTRY(tape, weight_b, id));
  }
}

/* Reverses all entries. `t` must not be the thread that holds the tape: its address goes into calls
 * that are not known until that thread has dissolved. After an early return the count is no
 * constant, so the caller may say how far the tape surely `reached`. */
DTI_INLINE void dti_reverse_local_tape(dti_local_tape *tape, dt_thread *t, bool reached,
                                       uint32_t last) {
  if (!DTI_DISSOLVES) {
    if (dti_local_tape_holds(tape))
      dti_reverse_entries(tape, t, 1, tape->count, false, 0, 0);
    return;
  }
  /* After an ordinary loop the compiler can't tell that this is 0. It then leaves the loops rolled,
   * where it would spend minutes on code that never runs. */
  const uint32_t unknown = tape->count > DTI_LOCAL_ROOM;
  /* The room comes in parts, so that those which a short body leaves empty are not unrolled. */
  const uint32_t small = DTI_LOCAL_ROOM / 8, half = DTI_LOCAL_ROOM / 2;
  if (tape->count > half)
    dti_reverse_entries(tape, t, half, DTI_LOCAL_ROOM, reached, last, unknown);
  if (tape->count > small)
    dti_reverse_entries(tape, t, small, half, reached, last, unknown);
  dti_reverse_entries(tape, t, 1, small, reached, last, unknown);
  dti_inline_again(0);
  dti_inline_again(unknown);
}

/* Another thread object for the same thread. */
DTI_INLINE dt_thread dti_twin_of(const dt_thread *t) {
  dt_thread twin = dti_new_thread(&t->dti_info);
  twin.dti_stream = t->dti_stream;
  twin.dti_block = t->dti_block;
  twin.dti_thread = t->dti_thread;
  twin.dti_fused.run = DTI_SECOND_RUN;
  twin.dti_fused.journal = t->dti_fused.journal;
  return twin;
}

#endif
