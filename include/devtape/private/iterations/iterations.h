/* dt_iterate, in each kind of run. */
#ifndef DEVTAPE_ITERATIONS_ITERATIONS_H
#define DEVTAPE_ITERATIONS_ITERATIONS_H

#include "steps.h"

#if DTI_HAS_FUSED
#include "reversal.h"

/* Whether a loop's data is a variable of the thread that won't be copied, or points to one. */
DTI_LOCAL_WORK bool dti_data_dangles(const void *frame, const void *data, size_t bytes) {
  bool dangles = !bytes && dti_is_own_variable(frame, data);
  DTI_UNROLL
  for (size_t k = 0; k < (bytes % sizeof data ? 0 : bytes / sizeof data); k++) {
    const void *pointer;
    memcpy((void *)&pointer, (const char *)data + k * sizeof data, sizeof pointer);
    dangles |= dti_is_own_variable(frame, pointer);
  }
  return dangles;
}

DTI_INLINE void dti_first_run_loop(dt_thread *t, dti_iteration loop, const void *data, size_t count,
                                   const dt_var *in, dt_var *out) {
  dti_fused_state *f = &t->dti_fused;
  const uint32_t start = dti_journal_row(t), meetings = f->meetings, barriers = f->barriers;
  dt_real *end = dti_take_cell(t);
  dti_finish_digest(f);
  dti_fault_if(t, dti_data_dangles(f->frame, data, loop.bytes), DTI_FAULT_STEP_DATA, 0);
  DTI_UNROLL
  for (int j = 0; j < loop.n_in; j++)
    dti_check_tag(t, in[j]);
  const uint32_t groups = dti_take_steps(t, loop, data, count, in, out, true);
  const uint32_t tail[DTI_TAIL_WORDS] = {start ^ f->salt, groups, f->meetings - meetings,
                                         f->barriers - barriers, f->wrote};
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_TAIL_WORDS; k++)
    dti_note_word(t, tail[k]);
  DTI_UNROLL
  for (int i = 0; i < DTI_NUMBERS * loop.n_out; i++) {
    dti_note(t, DTI_NUMBER(out, i));
    out[i / DTI_NUMBERS].dti_id = f->tag;
  }
  dti_set_cell(end, dti_as_cell(dti_journal_row(t)));
  f->salt += DTI_SALT_STEP;
}
#else
#define DTI_LOOP_REVERSAL(...) NULL
#endif

/* Inside a fold it is an ordinary loop in every run. */
DTI_AT_END_OF_FILE
DTI_INLINE void dti_iterate(dt_thread *t, dti_step_function step, dti_reversal reversal,
                            const void *data, size_t bytes, size_t count, int n_state, int n_in,
                            const dt_var *in, int n_out, dt_var *out) {
  const dti_iteration loop = {step, bytes, n_state, n_in, n_out};
  const bool holds = dti_iteration_sizes_hold(loop) && (data || !bytes);
  (void)reversal;
  dti_fault_if(t, !holds, DTI_FAULT_STEP_SIZE, 0);
  if (!holds) {
    for (int i = 0; i < n_out && i < DTI_STEP_OUTPUTS; i++)
      out[i] = dti_constant(DTI_NAN);
    return;
  }
#if DTI_HAS_FUSED
  if (dti_runs_first(t) && !t->dti_fold_depth) {
    dti_first_run_loop(t, loop, data, count, in, out);
    return;
  }
  if (dti_runs_second(t) && !t->dti_fold_depth) {
    dti_second_run_loop(t, dti_in_numbers(loop), reversal, data, in, out);
    return;
  }
#endif
  dti_take_steps(t, loop, data, count, in, out, false);
}

#endif
