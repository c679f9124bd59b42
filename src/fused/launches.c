/* Whether a launch is fused, and what it then leaves on the tape: its kernel and its arguments. */
#include "../tape.h"
#include "devtape/private/numbers/rounding.h"

/* What a thread is taken to put in its journal, as long as nothing is known of it. */
#define GUESSED_REALS 8U

/* Sample blocks are rechecked in the first few sweeps of a kernel, and then in one of so many. */
#define FIRST_SAMPLES 2U
#define LAUNCHES_A_SAMPLE 16U

static bool stop(const dti_range *range, void *context) {
  return (void)range, (void)context, false;
}

/* Nothing is kept of gradients, which even the sweep overwrites. */
static bool has_gradients_as_values(const dt_tape *tape, const dt_kernel *kernel,
                                    const void *args) {
  size_t at = 0;
  for (uint32_t slot; (slot = dti_next_slot(tape, args, kernel->dti_args_bytes, &at));) {
    const dti_array_info *info = &tape->arrays.info[slot];
    if (!tape->arrays.info[info->root].owned &&
        !dti_each_overlap(tape->arrays.grads, info->value, info->len * tape->real_bytes, stop,
                          NULL))
      return true;
  }
  return false;
}

/* A write under one name would not keep the values that were loaded under another. */
bool dti_fuses(dt_tape *tape, const dt_kernel *kernel, const void *args, const dti_plan *plan) {
  const dti_fused_entries *entries = &kernel->dti_fused;
  if (!(tape->backend->is_gpu ? entries->gpu != NULL : entries->cpu != NULL) ||
      plan->launch.shared || tape->options.deterministic || tape->mode != DT_MODE_REVERSE ||
      tape->fused.sharing || has_gradients_as_values(tape, kernel, args))
    return false;
  void *before = dti_enter_device(tape);
  bool dissolves = !tape->backend->is_gpu || entries->dissolves(plan->launch.block_size);
  dti_leave_device(tape, before);
  return dissolves;
}

/* For an arena that can't grow. Any array of the launch may have to be kept. */
size_t dti_fused_guess(const dt_tape *tape, const dt_kernel *kernel, const void *args,
                       uint64_t threads) {
  size_t reals = threads * GUESSED_REALS, at = 0;
  for (uint32_t slot; (slot = dti_next_slot(tape, args, kernel->dti_args_bytes, &at));)
    reals += tape->arrays.info[tape->arrays.info[slot].root].len;
  return (tape->has_tangents ? 2 : 1) * reals * tape->real_bytes;
}

/* Makes the last step on the tape a fused launch. */
bool dti_add_fused(dt_tape *tape, const char *call, const dt_kernel *kernel, const void *args) {
  dti_step *step = &tape->steps[tape->step_count - 1];
  step->data = dti_host_resize(tape, call, NULL, kernel->dti_args_bytes);
  if (!step->data)
    return false;
  memcpy(step->data, args, kernel->dti_args_bytes);
  step->fused = kernel;
  tape->fused.launches++;
  tape->fused.unswept = tape->fused.marked = true;
  return true;
}

bool dti_may_sweep_fused(dt_tape *tape) {
  return !tape->fused.lost ||
         dti_fail(
             tape, DT_ERROR_ARGUMENT,
             "dt_backward: '%s' was released after the last sweep, and a fused kernel may need "
             "its values; release it after dt_tape_reset, or before the first sweep",
             dti_array_name(tape, tape->fused.lost));
}

/* The digests show loads that have changed. A change in raw memory that only alters values shows in
 * a recheck alone, which takes as long as a block does. So some launches have samples rechecked. */
void dti_sweep_fused(dt_tape *tape, const dti_step *step, const dti_sweep_checks *checks) {
  const dti_plan *plan = &step->plan;
  dti_known_kernel *known = dti_arena_knowledge(tape, step->fused);
  bool early = !known || known->sampled_sweeps < FIRST_SAMPLES;
  if (known)
    known->sampled_sweeps += early;
  bool sampled = early || dti_scramble(plan->launch.stamp) % LAUNCHES_A_SAMPLE == 0;
  size_t most = tape->backend->is_gpu ? DTI_DOUBTS : 2;
  dti_second_run run = {step->fused, step->data, *plan, checks,
                        sampled ? (uint32_t)dti_least(plan->blocks, most) : 0};
  run.plan.launch.kind = DTI_LAUNCH_SECOND_RUN;
  run.plan.launch.repeats = ~(uint64_t)0;
  run.plan.launch.sweeps = tape->sweeps;
  tape->backend->fused->sweep(tape, &run);
}

/* Follows the dropping of a fused launch. */
void dti_drop_fused(dt_tape *tape) {
  if (--tape->fused.launches)
    return;
  tape->fused.lost = 0;
  tape->fused.unrewound = 0;
  if (tape->fused.uploads && !tape->backend->capturing(tape) && tape->backend->wait(tape))
    dti_free_uploads(tape, &tape->fused.uploads);
}
