/* dt_iterate in the second run of a fused kernel. Going forwards, the loop's outputs come from the
 * journal. In reverse, each step runs again from its state, on a local tape of its own.
 *
 * The body has returned by then, and its variables are gone. So what the loop needs waits in the
 * stash of the body's tape. All sizes here count numbers: see dti_in_numbers. */
#ifndef DEVTAPE_ITERATIONS_REVERSAL_H
#define DEVTAPE_ITERATIONS_REVERSAL_H

#include "steps.h"

/* A loop's part of the stash starts with this. Then come a word for each input, which holds its
 * value and later its adjoint; a word for the adjoint of each output; and the data. */
typedef struct DTI_TAG(dti_stashed_loop) {
  dti_iteration loop;
  const void *data;
  dti_journal journal; /* at the loop's tail */
  uint32_t groups, salt, meets;
} dti_stashed_loop;

DTI_INLINE uint32_t dti_words_for(size_t bytes) { return (uint32_t)((bytes + 7) / 8); }
DTI_INLINE uint32_t dti_input_word(int j) {
  return dti_words_for(sizeof(dti_stashed_loop)) + (uint32_t)j;
}
DTI_INLINE uint32_t dti_data_word(dti_iteration loop) {
  return dti_input_word(loop.n_in + loop.n_out);
}

DTI_INLINE dt_real dti_stashed(const uint64_t *stash, size_t word) {
  dt_real number;
  memcpy(&number, stash + word, sizeof number);
  return number;
}

DTI_INLINE void dti_stash_number(uint64_t *stash, size_t word, dt_real number) {
  memcpy(stash + word, &number, sizeof number);
}

DTI_INLINE dt_real dti_from_stash(dt_thread *t, uint64_t *stash, const void *place, size_t word,
                                  uint32_t size, dt_real g) {
  (void)t, (void)place, (void)size, (void)g;
  return dti_stashed(stash, word);
}

DTI_INLINE dt_real dti_to_stash(dt_thread *t, uint64_t *stash, const void *place, size_t word,
                                uint32_t size, dt_real g) {
  (void)t, (void)place, (void)size;
  dti_stash_number(stash, word, g);
  return 0;
}

/* A loop while it is reversed. Each array is a variable of its own, as in a local tape. */
typedef struct DTI_TAG(dti_loop_reversal) {
  dti_iteration loop;
  const void *data;
  uint32_t salt;
  dt_real *values;     /* of the inputs */
  dt_real *by_outputs; /* adjoints, of which those of the state change from step to step */
  dt_real *by_inputs;  /* what the group so far owes the parameters */
} dti_loop_reversal;

/* Where tapes dissolve, an output is left unset on the paths that skip, even by its constructor.
 * The compiler then knows its id. */
#if DTI_DISSOLVES
#define DTI_STEP_RESULTS(name)                                                                     \
  alignas(dt_var) unsigned char name##_bytes[DTI_STEP_OUTPUTS * sizeof(dt_var)];                   \
  dt_var *name = (dt_var *)name##_bytes
#else
#define DTI_STEP_RESULTS(name) dt_var name[DTI_STEP_OUTPUTS] = {DTI_ZEROED}
#endif

/* Reverses step k, whose rows end where `reverser` is in the journal. `t` holds the step's tape. */
DTI_INLINE void dti_reverse_step(dt_thread *reverser, dt_thread *t, const dti_loop_reversal *r,
                                 size_t k, bool noted) {
  const dti_iteration loop = r->loop;
  dti_local_tape *tape = t->dti_fused.tape;
  dt_var x[DTI_STEP_INPUTS];
  dti_recall_last_rows(reverser, loop.n_state, r->values);
  uint32_t wrote = 0;
  if (noted) {
    wrote = dti_as_word(dti_recall_last(reverser));
    dti_go_to_row(reverser, dti_as_word(dti_recall_last(reverser)));
  }
  const dti_journal start = t->dti_fused.journal = reverser->dti_fused.journal;
  t->dti_fault = DTI_FAULT_NONE;
  dti_start_second_run(t, dti_salt_of_step(r->salt, k), wrote);
  DTI_UNROLL
  for (int j = 0; j < loop.n_in; j++) {
    if (j % DTI_NUMBERS == 0)
      x[j / DTI_NUMBERS] = dti_constant(0);
    DTI_NUMBER(x, j) = r->values[j];
    DTI_ID_OF_NUMBER(x, j) = dti_local_link(tape, 0, 0, 0, 0);
  }
  DTI_STEP_RESULTS(y);
  bool taken = loop.step(t, r->data, k, x, y) == DT_TAKEN;
  uint32_t surely = 0;
  DTI_UNROLL
  for (int i = 0; i < loop.n_out; i++) {
    dti_leave_unset(DTI_ID_OF_NUMBER(y, i));
    surely = DTI_ID_OF_NUMBER(y, i) > surely ? DTI_ID_OF_NUMBER(y, i) : surely;
  }
  dti_hand_over(t, reverser);
  if (!taken && !t->dti_fused.effects)
    return;
  if (taken && dti_local_tape_holds(tape)) {
    DTI_UNROLL
    for (int i = 0; i < loop.n_out; i++)
      if (DTI_DISSOLVES || DTI_ID_OF_NUMBER(y, i) < tape->count)
        DTI_ENTRY(tape, adjoint, DTI_ID_OF_NUMBER(y, i)) += r->by_outputs[i];
  }
  dti_reverse_local_tape(tape, reverser, taken || !t->dti_fused.effects, surely);
  reverser->dti_fused.journal = start;
  if (!DTI_DISSOLVES && !dti_local_tape_holds(tape))
    return;
  DTI_UNROLL
  for (int j = 0; j < loop.n_in; j++) {
    dt_real g = (dt_real)DTI_ENTRY(tape, adjoint, (uint32_t)j + 1);
    if (j < loop.n_state)
      r->by_outputs[j] = taken ? g : r->by_outputs[j] + g;
    else
      r->by_inputs[j] += g;
  }
}

/* Reverses the loop whose part of the stash starts at `stash`. The lanes of a warp go through the
 * steps together, and pass over those that none of them took. */
DTI_INLINE void dti_reverse_loop(dt_thread *reverser, uint64_t *stash, dti_iteration loop,
                                 uint64_t *data) {
  dti_stashed_loop s;
  dt_real values[DTI_NUMBERS * DTI_STEP_INPUTS], by_outputs[DTI_NUMBERS * DTI_STEP_OUTPUTS];
  dt_real by_inputs[DTI_NUMBERS * DTI_STEP_INPUTS], totals[DTI_NUMBERS * DTI_STEP_INPUTS];
  memcpy(&s, stash, sizeof s);
  memcpy(data, stash + dti_data_word(loop), loop.bytes);
  const dti_loop_reversal r = {loop,     loop.bytes ? data : s.data, s.salt, values, by_outputs,
                               by_inputs};
  DTI_UNROLL
  for (int j = loop.n_state; j < loop.n_in; j++) {
    values[j] = dti_stashed(stash, dti_input_word(j));
    totals[j] = 0;
  }
  DTI_UNROLL
  for (int i = 0; i < loop.n_out; i++)
    by_outputs[i] = dti_stashed(stash, dti_input_word(loop.n_in + i));
  reverser->dti_fused.journal = s.journal;
  reverser->dti_fused.loops++;
  dt_thread t = dti_twin_of(reverser);
  t.dti_info.repeats = ~(uint64_t)0;
  DTI_LOCAL_TAPE(&t);
  const uint32_t lanes = dti_lockstep_lanes(s.meets);
  DTI_NO_UNROLL
  for (uint32_t group = dti_most_of_lanes(lanes, s.groups); group-- > 0;) {
    const uint32_t own = group < s.groups ? dti_as_word(dti_recall_last(reverser)) : 0;
    DTI_UNROLL
    for (int j = loop.n_state; j < loop.n_in; j++)
      by_inputs[j] = 0;
    DTI_NO_UNROLL
    for (uint32_t left = dti_bits_of_lanes(lanes, own % (1U << DTI_GROUP_STEPS)); left;) {
      const uint32_t k = dti_highest_bit(left);
      left ^= 1U << k;
      if (own >> k & 1)
        dti_reverse_step(reverser, &t, &r, (size_t)group * DTI_GROUP_STEPS + k,
                         own >> DTI_GROUP_STEPS >> k & 1);
      dti_stay_in_step(lanes);
    }
    DTI_UNROLL
    for (int j = loop.n_state; j < loop.n_in; j++)
      totals[j] = dti_add_group(totals[j], by_inputs[j], s.groups - group);
  }
  dti_free_local_tape(t.dti_fused.tape);
  reverser->dti_fused.loops--;
  DTI_UNROLL
  for (int j = 0; j < loop.n_in; j++)
    dti_stash_number(stash, dti_input_word(j), j < loop.n_state ? by_outputs[j] : totals[j]);
}

#if DTI_DISSOLVES
/* A step's tape dissolves only in a function that knows the step before it is inlined itself. */
template <dti_step_function step, size_t bytes, int n_state, int n_in, int n_out>
DTI_INLINE dt_real dti_reverse_known_loop(dt_thread *t, uint64_t *stash, const void *, size_t word,
                                          uint32_t, dt_real) {
  uint64_t data[bytes / 8 + 1];
  dti_reverse_loop(t, stash + word, dti_in_numbers({step, bytes, n_state, n_in, n_out}), data);
  return 0;
}
#define DTI_LOOP_REVERSAL(...) (dti_reverse_known_loop<__VA_ARGS__>)
#else
DTI_OUTLINE dt_real dti_reverse_any_loop(dt_thread *t, uint64_t *stash, const void *place,
                                         size_t word, uint32_t size, dt_real g) {
  (void)place, (void)size, (void)g;
  dti_iteration loop;
  DTI_ALIGNED(16) uint64_t data[DTI_STEP_DATA_BYTES / 8];
  memcpy(&loop, stash + word, sizeof loop);
  dti_reverse_loop(t, stash + word, loop, data);
  return 0;
}
#define DTI_LOOP_REVERSAL(...) dti_reverse_any_loop
#endif

/* Reads a loop's tail into the thread and `out`, and leaves the thread after it. If the first run
 * had no such loop here, that is a fault. */
DTI_INLINE dti_stashed_loop dti_recall_loop(dt_thread *t, dti_iteration loop, const void *data,
                                            dt_var *out) {
  dti_fused_state *f = &t->dti_fused;
  const uint32_t start = dti_journal_row(t), end = dti_as_word(dti_recall(t));
  dti_go_to_row(t, end - DTI_TAIL_WORDS - (uint32_t)loop.n_out);
  const bool found = dti_as_word(dti_recall(t)) == (start ^ f->salt);
  dti_stashed_loop s = {loop, data, f->journal, 0, f->salt, 0};
  s.journal.at--;
  dti_fault_if(t, !found, DTI_FAULT_CHANGED, t->dti_block);
  s.groups = dti_as_word(dti_recall(t)) & -(uint32_t)found;
  s.meets = dti_as_word(dti_recall(t)) & -(uint32_t)found;
  f->meetings += s.meets;
  f->barriers += dti_as_word(dti_recall(t)) & -(uint32_t)found;
  f->wrote = dti_as_word(dti_recall(t));
  f->salt += DTI_SALT_STEP;
  f->effects = 1;
  DTI_UNROLL
  for (int i = 0; i < loop.n_out; i++) {
    if (i % DTI_NUMBERS == 0)
      out[i / DTI_NUMBERS] = dti_constant(0);
    DTI_NUMBER(out, i) = dti_recall(t);
  }
  return s;
}

/* The loop takes an entry for each input, one for itself, and one for each output. They hand the
 * adjoints on through the stash. */
DTI_INLINE void dti_second_run_loop(dt_thread *t, dti_iteration loop, dti_reversal reversal,
                                    const void *data, const dt_var *in, dt_var *out) {
  dti_local_tape *tape = t->dti_fused.tape;
  const uint32_t first = tape->stashed, words = dti_data_word(loop) + dti_words_for(loop.bytes);
  const bool fits = dti_room_in_stash(tape, words);
  tape->stashed += words;
  DTI_UNROLL
  for (int j = 0; j < loop.n_in; j++) {
    dti_local_call(tape, dti_from_stash, NULL, first + dti_input_word(j), 0,
                   DTI_ID_OF_NUMBER(in, j) | DTI_MODERATE, 1);
    if (fits)
      dti_stash_number(tape->stash, first + dti_input_word(j), DTI_NUMBER(in, j));
  }
  const dti_stashed_loop s = dti_recall_loop(t, loop, loop.bytes ? NULL : data, out);
  if (fits)
    memcpy(tape->stash + first, &s, sizeof s);
  if (fits && loop.bytes && (DTI_ON_GPU || data)) /* gcc warns of a NULL that has no bytes */
    memcpy(tape->stash + first + dti_data_word(loop), data, loop.bytes);
  dti_local_call(tape, reversal, NULL, first, 0, 0, 0);
  DTI_UNROLL
  for (int i = 0; i < loop.n_out; i++)
    DTI_ID_OF_NUMBER(out, i) =
        dti_local_call(tape, dti_to_stash, NULL, first + dti_input_word(loop.n_in + i), 0, 0, 0);
}

#endif
