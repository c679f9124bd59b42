/* The life of a tape: choosing its back end, resetting it, destroying it. */
#include "tape.h"

#include <stdlib.h>

static const char *setting(const char *option, const char *variable) {
  const char *text = option && *option ? option : getenv(variable);
  return text && *text ? text : NULL;
}

static bool open_backend(dt_tape *tape, const dti_backend *backend) {
  tape->backend = backend->open(tape) ? backend : NULL;
  return tape->backend != NULL;
}

/* Without a wish, a file that can launch GPU kernels gets the GPU, where there is one. */
static bool choose_backend(dt_tape *tape, bool gpu_compiler) {
  const char *wish = setting(tape->options.backend, "DEVTAPE_BACKEND");
  const dti_backend *gpu = dti_gpu_backend();
  if (wish && strcmp(wish, "cpu") == 0)
    return open_backend(tape, dti_cpu_backend());
  if (wish && strcmp(wish, "cuda") != 0 && strcmp(wish, "hip") != 0)
    return dti_fail(tape, DT_ERROR_ARGUMENT,
                    "dt_tape_create: the back end (DEVTAPE_BACKEND) is cpu, cuda or hip, not '%s'",
                    wish);
  if (wish && (!gpu || strcmp(wish, gpu->kind) != 0))
    return dti_fail(tape, DT_ERROR_BACKEND,
                    "dt_tape_create: this library was built without the %s back end", wish);
  if (wish)
    return open_backend(tape, gpu);
  if (gpu && gpu_compiler) {
    if (open_backend(tape, gpu))
      return true;
    /* Only the absence of a GPU leads to the CPU: a wrong device number must not. */
    if (tape->status != DT_ERROR_BACKEND)
      return false;
    tape->status = DT_OK;
    tape->message[0] = 0;
  }
  return open_backend(tape, dti_cpu_backend());
}

static bool take_options(dt_tape *tape, const dt_options *options, size_t bytes) {
  const dt_options *own = &tape->options;
  if (options)
    memcpy(&tape->options, options, bytes < sizeof *own ? bytes : sizeof *own);
  if (!own->allocator.allocate != !own->allocator.release)
    return dti_fail(tape, DT_ERROR_ARGUMENT,
                    "dt_tape_create: an allocator needs both allocate and release");
  if (own->max_bytes && own->initial_bytes > own->max_bytes)
    return dti_fail(tape, DT_ERROR_ARGUMENT,
                    "dt_tape_create: initial_bytes (%zu) is more than max_bytes (%zu)",
                    own->initial_bytes, own->max_bytes);
  if (own->device < 0)
    return dti_fail(tape, DT_ERROR_ARGUMENT, "dt_tape_create: there is no device %d", own->device);
  return dti_read_tuning(tape, setting(own->tuning_file, "DEVTAPE_TUNING"));
}

static bool make_state(dt_tape *tape) {
  tape->state = dti_allocate(tape, "dt_tape_create", sizeof(dti_state));
  return tape->state && tape->backend->zero(tape, tape->state, sizeof(dti_state));
}

dt_tape *dt_abi_tape_create(uint32_t abi, int gpu_compiler, const dt_options *options,
                            size_t options_bytes) {
  dt_tape *tape = calloc(1, sizeof *tape);
  if (!tape) {
    dti_fail_create("dt_tape_create: out of host memory");
    return NULL;
  }
  tape->real_bytes = (abi & 0xff) == sizeof(double) ? sizeof(double) : sizeof(float);
  tape->recording = tape->tape_id = dti_new_serial();
  tape->first_stamp = 1;
  dti_start_history(tape);
  bool made = dti_check_abi(tape, "dt_tape_create", "this file", abi) &&
              take_options(tape, options, options_bytes) && choose_backend(tape, gpu_compiler) &&
              make_state(tape) && dti_arena_fit(tape);
  dti_fail_create(tape->message);
  if (made)
    return tape;
  dt_tape_destroy(tape);
  return NULL;
}

void dt_tape_destroy(dt_tape *tape) {
  if (!tape)
    return;
  if (tape->backend) {
    tape->backend->wait(tape);
    dti_drop_steps(tape, 0);
    dti_arena_free(tape);
    dti_free_uploads(tape, &tape->uploads);
    dti_free_uploads(tape, &tape->fused.uploads);
    dti_free_tracer(tape);
    dti_free_accumulators(tape);
    dti_free_arrays(tape);
    dti_release(tape, tape->state, sizeof(dti_state));
    tape->backend->close(tape);
  }
  free(tape->steps);
  free(tape->graphs.all);
  free(tape);
}

dt_status dt_tape_sync(dt_tape *tape) {
  DTI_HOLD(tape);
  if (tape)
    dti_poll(tape);
  return dti_status(tape);
}

/* Some checks run in a kernel's first sweeps, and then only at times. The error may have come from
 * one of those, or have kept it from running. */
static void restart_samples(dt_tape *tape) {
  tape->failures++;
  for (uint32_t k = 0; k < DTI_KNOWN_KERNELS; k++)
    tape->arena.known[k].sampled_sweeps = 0;
}

/* Forgets an error that a call has returned. Any other stays, and on a GPU it may only show now.
 * Returns false if the back end's state can't be read. */
static bool settle_error(dt_tape *tape, bool capturing) {
  bool heard = tape->status != DT_OK && tape->heard, of_replay = tape->graphs.replay_failed;
  if (heard) {
    tape->status = DT_OK;
    tape->message[0] = 0;
    tape->graphs.replay_failed = false;
    restart_samples(tape);
  }
  if (capturing)
    return true;
  if (!dti_read_state(tape))
    return false;
  /* Other replays may have failed since the one whose error was returned. */
  bool news = tape->seen.missed.what ||
              (!tape->seen.reported && (tape->seen.fault.what || tape->seen.held_back));
  if (!heard || (of_replay && news))
    dti_judge_state(tape);
  return true;
}

/* A reset that does not wait. Outside a capture, no work may have followed the last dti_poll. */
dt_status dti_forget_recording(dt_tape *tape, bool capturing) {
  tape->arena.held |= capturing;
  dti_close_graph(tape);
  dti_arena_empty(tape);
  dti_drop_steps(tape, 0);
  tape->recording = dti_new_serial();
  tape->first_stamp = tape->stamp + 1;
  tape->ended = 0;
  tape->arrays.changed = 0;
  dti_forget_unseen(tape);
  memset(tape->arrays.touched, 0, sizeof tape->arrays.touched);
  dti_start_history(tape);
  memset(&tape->seen, 0, sizeof tape->seen);
  if (capturing)
    dti_open_graph(tape);
  tape->backend->zero(tape, tape->state,
                      capturing ? offsetof(dti_state, missed) : offsetof(dti_state, replays));
  if (!capturing) {
    dti_forget_kept(tape, false);
    dti_free_released(tape);
  }
  dti_arena_fit(tape);
  return dti_status(tape);
}

dt_status dt_tape_reset(dt_tape *tape) {
  DTI_HOLD(tape);
  if (!tape || !dti_may_record(tape, "dt_tape_reset") || !dti_outside_loop(tape, "dt_tape_reset"))
    return dti_status(tape);
  bool capturing = tape->backend->capturing(tape);
  return settle_error(tape, capturing) ? dti_forget_recording(tape, capturing) : dti_status(tape);
}

size_t dt_tape_bytes_needed(dt_tape *tape) {
  DTI_HOLD(tape);
  if (!tape)
    return 0;
  dti_poll(tape);
  return dti_arena_needed(tape);
}

dt_status dt_tape_set_max_bytes(dt_tape *tape, size_t bytes) {
  DTI_HOLD(tape);
  if (!tape)
    return DT_ERROR_ARGUMENT;
  tape->options.max_bytes = bytes;
  tape->arena.cap = 0;
  if (!tape->step_count && !tape->backend->capturing(tape))
    dti_arena_fit(tape);
  return dti_status(tape);
}

void *dt_tape_stream(const dt_tape *tape) {
  return tape && tape->backend->is_gpu ? tape->backend->device->stream(tape) : NULL;
}

int dt_tape_device(const dt_tape *tape) {
  return tape && tape->backend->is_gpu ? tape->options.device : -1;
}

const char *dt_backend_name(const dt_tape *tape) { return tape ? tape->backend_name : ""; }
