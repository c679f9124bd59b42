/* Reading the back end's state, and raising the errors that it tells of. */
#include "faults.h"

#include <stdio.h>

bool dti_read_state(dt_tape *tape) {
  if (tape->backend->capturing(tape))
    return dti_fail(tape, DT_ERROR_ARGUMENT,
                    "a call that waits for the GPU was made while its stream is being captured");
  tape->seen_stamp = tape->stamp;
  return tape->backend->copy(tape, &tape->seen, tape->state, sizeof tape->seen, DTI_TO_HOST);
}

/* No later replay makes up for the gradient that was lost, so this error stays until a reset. */
static void fail_missed(dt_tape *tape) {
  dti_fault missed = tape->seen.missed;
  tape->seen.missed = (dti_fault){0};
  tape->backend->zero(tape, &tape->state->missed, sizeof missed);
  if (tape->status != DT_OK)
    return;
  if (missed.what == DTI_FAULT_HELD_BACK)
    dti_fail(tape, DT_ERROR_TAPE_FULL,
             "the sweep did not run: the tape was full, or a thread skipped dt_end");
  else
    dti_fail_by_fault(tape, &missed);
  char cause[DTI_MESSAGE_BYTES];
  memcpy(cause, tape->message, sizeof cause);
  (void)snprintf(tape->message, sizeof tape->message, "before the last replay of a graph: %.470s",
                 cause);
}

/* Keeps the next replay of a graph from taking this error for one that was missed. */
static void note_reported(dt_tape *tape) {
  if (tape->status == DT_OK || tape->seen.reported || !tape->backend->start_replay ||
      !(tape->seen.fault.what || tape->seen.held_back))
    return;
  tape->seen.reported = 1;
  tape->backend->copy(tape, &tape->state->reported, &tape->seen.reported, sizeof(uint32_t),
                      DTI_TO_BACKEND);
}

/* Raises the errors that the state, as last read, tells of. */
void dti_judge_state(dt_tape *tape) {
  dti_growing_rest(tape);
  /* Errors are put into words anew below, which does not make them news. */
  bool heard = tape->status != DT_OK && tape->heard;
  if (tape->graphs.replay_failed && !heard)
    return;
  if (tape->graphs.replay_failed) {
    heard = tape->seen.reported || !(tape->seen.fault.what || tape->seen.held_back);
    tape->graphs.replay_failed = false;
    tape->status = DT_OK;
    tape->message[0] = 0;
  }
  if (tape->seen.missed.what) {
    heard &= tape->status != DT_OK;
    fail_missed(tape);
  }
  bool was_ok = tape->status == DT_OK;
  const dti_graph *older = dti_older_graph(tape);
  dti_sweep_checks checks = older ? older->checks : dti_make_sweep_checks(tape);
  if (tape->seen.graph && tape->graphs.all[tape->seen.graph - 1].broken)
    dti_fail(tape, DT_ERROR_ARGUMENT, "a graph was replayed, though %s",
             tape->graphs.all[tape->seen.graph - 1].broken);
  if (tape->seen.fault.what)
    dti_fail_by_fault(tape, &tape->seen.fault);
  if (!dti_all_ended(&checks, &tape->seen) && tape->mode == DT_MODE_FORWARD)
    dti_fail(tape, DT_ERROR_KERNEL,
             "a kernel of dt_record has no forward mode; compile its file with -DDEVTAPE_FORWARD");
  /* Between a capture and the first replay, nothing has run. */
  if (!dti_all_ended(&checks, &tape->seen) && (tape->seen.graph || !tape->graphs.open))
    dti_fail(
        tape, DT_ERROR_KERNEL,
        "a thread skipped dt_begin or dt_end, or a recorder of dt_record was not launched "
        "exactly once on the tape's stream (did the launch fail? see cudaGetLastError; a large "
        "block may need __launch_bounds__)");
  if (tape->arena.overflowed || !dti_all_fitted(&checks, &tape->seen))
    dti_fail_full(tape);
  if (tape->seen.held_back)
    dti_refuse_overwrite(tape);
  tape->graphs.replay_failed = was_ok && tape->seen.graph && tape->status != DT_OK;
  if (tape->tracer.pending)
    dti_collect_trace(tape);
  note_reported(tape);
  tape->heard = heard;
}

dt_status dti_poll(dt_tape *tape) {
  if (dti_read_state(tape))
    dti_judge_state(tape);
  return tape->status;
}
