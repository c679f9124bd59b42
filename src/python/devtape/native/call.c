/* Carrying out a call. It waits for its work, unless that is being captured into a graph. */
#include "call.h"

#include <stdlib.h>

/* A tape grows to what was needed, but a GPU's need varies a little from run to run. */
#define ATTEMPTS 3

typedef struct {
  dti_py_tape *held;
  dt_tape *tape;
  const dti_py_call *call;
  const dt_kernel *kernel;
  dt_shape shape;
  const void *args;
} work;

/* A fused kernel's second run would find the integers as its first run left them. */
static bool reads_own_integers(const dti_py_call *call) {
  const dti_py_tensor *tensor = dti_py_tensors(call);
  for (size_t k = 0; k < call->kernel->count; k++) {
    size_t kind = call->kernel->fields[k].kind;
    if (kind == DTI_PY_INTEGERS &&
        (tensor->role == DTI_PY_UPDATED || tensor->role == DTI_PY_SCRATCH))
      return true;
    tensor += kind >= DTI_PY_ARRAY;
  }
  return false;
}

/* All gradients are new, which the tape can't know. */
static void start(const work *w) {
  dti_py_start_buffers(w->tape, w->call);
  dti_note_cleared_grads(w->tape);
  w->tape->sweeps = 0;
}

static dt_status record_and_sweep(const work *w) {
  start(w);
  if (dt_launch(w->tape, w->kernel, w->shape, w->args) == DT_OK)
    dt_backward(w->tape);
  return w->held->capture ? dti_status(w->tape) : dt_tape_sync(w->tape);
}

/* The result stands even if there is no memory to grow by. A second reset forgets that. */
static void empty(dt_tape *tape) {
  if (dt_tape_reset(tape) != DT_OK)
    dt_tape_reset(tape);
}

static void sweep(const work *w, bool may_take_waves) {
  dt_tape *tape = w->tape;
  dt_status status = record_and_sweep(w);
  if (w->held->capture)
    return;
  for (int k = 1; k < ATTEMPTS && status == DT_ERROR_TAPE_FULL &&
                  dti_arena_needed(tape) <= dti_arena_cap(tape);
       k++) {
    empty(tape);
    status = record_and_sweep(w);
  }
  dti_py_note_need(dti_arena_needed(tape));
  if (!may_take_waves || (status != DT_ERROR_TAPE_FULL && status != DT_ERROR_MEMORY))
    return;
  /* After a wave that did not fit, the next call takes smaller ones. */
  for (int k = 0; k < ATTEMPTS && (!k || status == DT_ERROR_TAPE_FULL); k++) {
    empty(tape);
    start(w);
    status = dt_launch_and_backward(tape, w->kernel, w->shape, w->args);
  }
  if (status == DT_OK)
    dt_tape_sync(tape);
}

static void run(const work *w) {
  dti_py_start_buffers(w->tape, w->call);
  if (dt_run(w->tape, w->kernel, w->shape, w->args) == DT_OK && !w->held->capture)
    dt_tape_sync(w->tape);
}

static void carry_tangents(const work *w) {
  start(w);
  if (dt_tape_set_mode(w->tape, DT_MODE_FORWARD) == DT_OK &&
      dt_launch(w->tape, w->kernel, w->shape, w->args) == DT_OK && !w->held->capture)
    dt_tape_sync(w->tape);
  w->tape->mode = DT_MODE_REVERSE;
}

static void check(const work *w) {
  dt_check_result result;
  start(w);
  if (dt_check_kernel(w->tape, w->kernel, w->shape, w->args, NULL, &result) != DT_OK)
    return;
  if (result.verdict == DT_CHECK_WRONG)
    dti_fail(w->tape, DT_ERROR_KERNEL, "%s: %s", w->kernel->dti_name, result.text);
  dti_py_set_text(strdup(result.text));
}

static void trace(const work *w) {
  sweep(w, false);
  char *text = NULL;
  size_t bytes = 0;
  FILE *file = w->tape->status == DT_OK ? open_memstream(&text, &bytes) : NULL;
  if (file) {
    dt_origin forward = {0}, backward = {0};
    dt_print_trace(w->tape, 0, w->call->job->traced_thread, file);
    dt_find_nan(w->tape, &forward, &backward);
    if (forward.found || backward.found)
      (void)fprintf(file, "%s\n", forward.found ? forward.text : backward.text);
    (void)fclose(file);
  }
  dti_py_set_text(text);
}

/* A derivative may be all that is asked for, so any pass may be the first at its size. */
static void dispatch(const work *w) {
  const dti_py_job *job = w->call->job;
  if (job->mode < DTI_PY_CHECK && dti_py_probe_coverage(w->held, w->call, w->args)) {
    if (w->tape->status != DT_OK || dti_py_only_runs(job))
      return;
    empty(w->tape);
  }
  if (dti_py_only_runs(job))
    run(w);
  else if (job->mode == DTI_PY_TANGENT)
    carry_tangents(w);
  else if (job->mode == DTI_PY_CHECK)
    check(w);
  else if (job->mode == DTI_PY_TRACE)
    trace(w);
  else
    sweep(w, !job->deterministic);
}

/* A reset is work for the GPU. At the end of a call it would need a wait of its own, so it comes at
 * the start of the next, in the batch that this opens. */
static void begin(const work *w) {
  dt_tape *tape = w->tape;
  if (w->held->capture)
    dt_tape_reset(tape);
  dti_py_open_batch(tape);
  if (w->held->spent && dti_forget_recording(tape, false) != DT_OK)
    dt_tape_reset(tape);
  w->held->spent = false;
  tape->has_tangents = w->call->job->mode == DTI_PY_SECOND;
}

static int finish(const work *w) {
  dt_tape *tape = w->tape;
  dti_py_close_batch(tape);
  int status = tape->status == DT_OK ? DT_OK : dti_py_fail(tape->status, dt_error(tape));
  if (w->held->capture) {
    dti_py_spoil_after_error(tape, w->call);
    return status;
  }
  if (status != DT_OK) {
    empty(tape);
    tape->backend->wait(tape);
  }
  w->held->spent = status == DT_OK && !dti_py_only_runs(w->call->job);
  dti_py_return_arrays(w->held, w->call);
  return status;
}

/* Returns a dt_status. Unless that is DT_OK, dti_py_text has the message. */
int dti_py_run(const dti_py_call *call) {
  dti_py_tape *held = dti_py_borrow(call);
  if (!held)
    return strstr(dti_py_text(), "out of") ? DT_ERROR_MEMORY : DT_ERROR_BACKEND;
  const dti_py_kernel *described = call->kernel;
  max_align_t args[described->kernel->dti_args_bytes / sizeof(max_align_t) + 1];
  memset(args, 0, sizeof args);
  const dt_kernel *kernel = reads_own_integers(call) ? &described->unfused : described->kernel;
  work w = {held, held->tape, call, kernel, dti_py_shape(call->job), args};
  begin(&w);
  if (dti_py_fill_arguments(held, call, (char *)args))
    dispatch(&w);
  int status = finish(&w);
  dti_py_give_back(held);
  return status;
}
