/* The steps of dt_iterate, taken forwards. All modes but the second run of a fused kernel share
 * this loop, so their sums round alike.
 *
 * A first run also fills the journal. Steps come in groups, and a loop leaves these rows:
 *
 *   the row after the loop's last one
 *   for each group:
 *     for each step that the second run must take again:
 *       what the step itself noted; if anything, its first row and the arrays written before it
 *       its state
 *     a word with a bit for each of those steps, and above them a bit for each that noted anything
 *   the tail: a check, the count of groups, of collectives and of barriers, the arrays written, and
 *   the outputs */
#ifndef DEVTAPE_ITERATIONS_STEPS_H
#define DEVTAPE_ITERATIONS_STEPS_H

#include "../rules.h"

#define DTI_STEP_INPUTS 32
#define DTI_STEP_OUTPUTS 16
#define DTI_STEP_DATA_BYTES 512

#define DTI_GROUP_STEPS 16U
#define DTI_TAIL_WORDS 5U

typedef dt_outcome (*dti_step_function)(dt_thread *t, const void *data, size_t k, const dt_var *in,
                                        dt_var *out);

typedef struct DTI_TAG(dti_iteration) {
  dti_step_function step;
  size_t bytes; /* of its data */
  int n_state, n_in, n_out;
} dti_iteration;

/* The journal and the stash hold numbers: the value of each variable, and after it its tangent if
 * the file has those. The macros give number j of an array of variables, and its id. */
#if DTI_HAS_SECOND_ORDER
#define DTI_NUMBERS 2
#define DTI_NUMBER(x, j) (*((j) % 2 ? &(x)[(j) / 2].dti_tangent : &(x)[(j) / 2].dti_value))
#define DTI_ID_OF_NUMBER(x, j) (*((j) % 2 ? &(x)[(j) / 2].dti_tangent_id : &(x)[(j) / 2].dti_id))
#else
#define DTI_NUMBERS 1
#define DTI_NUMBER(x, j) (x)[j].dti_value
#define DTI_ID_OF_NUMBER(x, j) (x)[j].dti_id
#endif

/* The loop, with its sizes counted in numbers. */
DTI_INLINE dti_iteration dti_in_numbers(dti_iteration loop) {
  return DTI_LITERAL(dti_iteration, loop.step, loop.bytes, DTI_NUMBERS * loop.n_state,
                     DTI_NUMBERS * loop.n_in, DTI_NUMBERS * loop.n_out);
}

DTI_INLINE bool dti_iteration_sizes_hold(dti_iteration loop) {
  return loop.n_state >= 0 && loop.n_in >= loop.n_state && loop.n_in <= DTI_STEP_INPUTS &&
         loop.n_out >= loop.n_state && loop.n_out <= DTI_STEP_OUTPUTS &&
         loop.bytes <= DTI_STEP_DATA_BYTES;
}

DTI_OUTLINE dt_real dti_add_late_group(dt_real total, dt_real part, uint32_t groups) {
  return dti_counted_sum(total, part, groups);
}

DTI_INLINE dt_real dti_add_group(dt_real total, dt_real part, uint32_t groups) {
  return DTI_RARELY(DTI_IS_FLOAT && groups > DTI_LONG_SUM) ? dti_add_late_group(total, part, groups)
                                                           : total + part;
}

/* Calls a step. If it was taken, it must have set its outputs. With `tagged`, they must be its own
 * too: see modes/first_run.h. */
DTI_INLINE dt_outcome dti_call_step(dt_thread *t, dti_iteration loop, const void *data, size_t k,
                                    const dt_var *x, dt_var *y, bool tagged) {
  DTI_UNROLL
  for (int i = 0; i < loop.n_out; i++) {
    if (!DTI_DISSOLVES)
      y[i] = dti_constant(DTI_NAN);
    y[i].dti_id = DTI_UNSET;
  }
  dt_outcome outcome = loop.step(t, data, k, x, y);
  bool suspect = false;
  DTI_UNROLL
  for (int i = 0; i < loop.n_out; i++)
    suspect |= tagged ? (y[i].dti_id & ~t->dti_fused.tag) != 0 : y[i].dti_id == DTI_UNSET;
  if (!DTI_RARELY(suspect & (outcome == DT_TAKEN)))
    return outcome;
  DTI_STAYS_A_BRANCH;
  DTI_UNROLL
  for (int i = 0; i < loop.n_out; i++) {
    dti_fault_if(t, y[i].dti_id == DTI_UNSET, DTI_FAULT_STEP_UNSET, (uint64_t)i);
    y[i].dti_id = y[i].dti_id == DTI_UNSET ? 0 : y[i].dti_id;
  }
  dti_fault_if(t, tagged, DTI_FAULT_LEAK, 0);
  return outcome;
}

#if DTI_HAS_FUSED

/* The salt of step k, from that of its loop. Both are odd. */
DTI_INLINE uint32_t dti_salt_of_step(uint32_t salt, size_t k) {
  return salt * 0x2c1b3c6dU + ((uint32_t)k + 1) * 0x9e3779b2U;
}

/* A step of a first run. Returns its two bits, as those of a group's first step. */
DTI_INLINE uint32_t dti_keep_step(dt_thread *t, dti_iteration loop, const void *data, size_t k,
                                  dt_var *x, dt_var *y, dt_outcome *outcome) {
  dti_fused_state *f = &t->dti_fused;
  const uint32_t row = dti_journal_row(t), wrote = f->wrote, salt = f->salt, tag = f->tag;
  const uint64_t digest = f->loads_digest;
  f->salt = dti_salt_of_step(salt, k);
  f->tag = dti_tag_from(f->salt + tag);
  f->effects = 0;
  DTI_UNROLL
  for (int j = 0; j < loop.n_in; j++)
    x[j].dti_id = f->tag;
  *outcome = dti_call_step(t, loop, data, k, x, y, true);
  DTI_UNROLL
  for (int i = 0; i < loop.n_out; i++)
    y[i].dti_id = tag;
  f->salt = salt;
  f->tag = tag;
  dti_finish_digest(f);
  bool noted = dti_journal_row(t) != row;
  if (*outcome != DT_TAKEN && !f->effects && !noted) {
    f->loads_digest = digest;
    return 0;
  }
  if (noted) {
    dti_note_word(t, row);
    dti_note_word(t, wrote);
  }
  dt_real state[DTI_NUMBERS * DTI_STEP_OUTPUTS] = {0};
  DTI_UNROLL
  for (int i = 0; i < DTI_NUMBERS * loop.n_state; i++)
    state[i] = DTI_NUMBER(x, i);
  dti_note_rows(t, DTI_NUMBERS * loop.n_state, state);
  return noted ? 1U << DTI_GROUP_STEPS | 1 : 1;
}

#else
#define dti_keep_step(t, loop, data, k, x, y, outcome) 0
#define dti_note_word(t, word) (void)(word)
#endif

/* Takes the steps, and returns how many groups they made. Each sum adds up a group before it adds
 * that to its total, so a long one does not drift. */
DTI_INLINE uint32_t dti_take_steps(dt_thread *t, dti_iteration loop, const void *data, size_t count,
                                   const dt_var *in, dt_var *out, bool keeps) {
  dt_var x[DTI_STEP_INPUTS], sums[DTI_STEP_OUTPUTS];
  dt_real totals[DTI_STEP_OUTPUTS], parts[DTI_STEP_OUTPUTS];
  DTI_UNROLL
  for (int j = 0; j < loop.n_in; j++)
    x[j] = in[j];
  DTI_UNROLL
  for (int i = loop.n_state; i < loop.n_out; i++) {
    sums[i] = dti_constant(0);
    totals[i] = 0;
  }
  uint32_t groups = 0;
  dt_outcome outcome = DT_TAKEN;
  DTI_NO_UNROLL
  for (size_t first = 0; first < count && outcome != DT_STOPPED; first += DTI_GROUP_STEPS) {
    uint32_t steps = count - first < DTI_GROUP_STEPS ? (uint32_t)(count - first) : DTI_GROUP_STEPS;
    uint32_t bits = 0, bit = 1;
    DTI_UNROLL
    for (int i = loop.n_state; i < loop.n_out; i++)
      parts[i] = 0;
    DTI_NO_UNROLL
    for (size_t k = first; steps && outcome != DT_STOPPED; k++, steps--, bit *= 2) {
      dt_var y[DTI_STEP_OUTPUTS];
      if (keeps)
        bits |= dti_keep_step(t, loop, data, k, x, y, &outcome) * bit;
      else
        outcome = dti_call_step(t, loop, data, k, x, y, false);
      if (outcome != DT_TAKEN)
        continue;
      DTI_UNROLL
      for (int i = 0; i < loop.n_state; i++)
        x[i] = y[i];
      DTI_UNROLL
      for (int i = loop.n_state; i < loop.n_out; i++) {
        parts[i] += y[i].dti_value;
        sums[i] = dti_signed_sum(t, sums[i], y[i], totals[i] + parts[i], 1);
      }
    }
    groups++;
    DTI_UNROLL
    for (int i = loop.n_state; i < loop.n_out; i++)
      totals[i] = dti_add_group(totals[i], parts[i], groups);
    if (keeps)
      dti_note_word(t, bits);
  }
  DTI_UNROLL
  for (int i = 0; i < loop.n_out; i++)
    out[i] = i < loop.n_state ? x[i] : dti_with_value(sums[i], totals[i]);
  return groups;
}

#endif
