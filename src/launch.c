/* Checking shapes and kernels, and launching them. */
#include "tape.h"

#include <stdlib.h>

#define OWN_KERNEL "a kernel of dt_record"

/* The most that fits a block of the largest GPUs; a back end may allow less. */
#define MAX_SHARED_ELEMENTS 65536U

bool dti_check_kernel(dt_tape *tape, const char *call, const dt_kernel *kernel, const void *args) {
  if (!kernel)
    return dti_fail(tape, DT_ERROR_ARGUMENT, "%s: the kernel is NULL", call);
  if (!dti_check_abi(tape, call, "the kernel", kernel->dti_abi))
    return false;
  if (!args)
    return dti_fail(tape, DT_ERROR_ARGUMENT, "%s: the arguments of %s are NULL", call,
                    kernel->dti_name);
  if (tape->backend->is_gpu ? !kernel->dti_gpu : !kernel->dti_cpu)
    return dti_fail(tape, DT_ERROR_ARGUMENT,
                    "%s: the kernel %s was not compiled for the %s back end; build its file with "
                    "nvcc -x cu, or choose another back end",
                    call, kernel->dti_name, tape->backend->kind);
  return dti_check_order(tape, call, kernel->dti_name, kernel->dti_switches) &&
         dti_check_arrays_made(tape, call, kernel, args);
}

/* The product of three sizes, or more than `limit` if it is that. */
static uint64_t volume(const size_t sizes[3], uint64_t limit) {
  if (!sizes[0] || !sizes[1] || !sizes[2])
    return 0;
  uint64_t product = 1;
  for (int axis = 0; axis < 3; axis++) {
    if (sizes[axis] > limit / product)
      return limit + 1;
    product *= sizes[axis];
  }
  return product;
}

bool dti_plan_shape(dt_tape *tape, const char *call, dt_shape shape, dti_plan *plan) {
  size_t threads = shape.dti_grid[0];
  if (!shape.dti_stated) {
    size_t block = tape->backend->block_size(tape, threads ? threads : 1);
    shape.dti_block[0] = block;
    shape.dti_grid[0] = threads / block + (threads % block != 0);
  }
  uint64_t block_size = volume(shape.dti_block, DTI_MAX_BLOCK);
  uint64_t blocks = volume(shape.dti_grid, DTI_MAX_BLOCKS);
  if (block_size > DTI_MAX_BLOCK)
    return dti_fail(tape, DT_ERROR_LIMIT,
                    "%s: a block of %zu x %zu x %zu threads is past the limit of 1024", call,
                    shape.dti_block[0], shape.dti_block[1], shape.dti_block[2]);
  if (blocks > DTI_MAX_BLOCKS)
    return dti_fail(tape, DT_ERROR_LIMIT,
                    "%s: a grid of %zu x %zu x %zu blocks is past the limit of %u", call,
                    shape.dti_grid[0], shape.dti_grid[1], shape.dti_grid[2], DTI_MAX_BLOCKS);
  const uint32_t copies = tape->has_tangents ? 2 : 1;
  if (shape.dti_shared > MAX_SHARED_ELEMENTS / copies)
    return dti_fail(tape, DT_ERROR_LIMIT,
                    "%s: %zu elements of shared memory a block are past the limit of %u", call,
                    shape.dti_shared, MAX_SHARED_ELEMENTS / copies);
  dti_launch *launch = &plan->launch;
  *plan = (dti_plan){.blocks = block_size ? blocks : 0};
  for (int axis = 0; axis < 3; axis++) {
    launch->grid[axis] = (uint32_t)shape.dti_grid[axis];
    launch->block[axis] = (uint32_t)shape.dti_block[axis];
  }
  launch->block_size = (uint32_t)block_size;
  launch->threads = shape.dti_stated ? blocks * block_size : threads;
  launch->stated = (uint32_t)shape.dti_stated;
  launch->shared = (uint32_t)shape.dti_shared * copies;
  launch->tangents = tape->has_tangents;
  launch->state = tape->state;
  launch->tape_id = tape->tape_id;
  launch->first_stamp = tape->history.first_stamp;
  return true;
}

/* Puts a launch on the tape. Returns its plan there, or NULL. */
static dti_plan *add_launch(dt_tape *tape, const char *call, const dt_kernel *kernel,
                            dti_plan *plan) {
  const char *name = kernel ? kernel->dti_name : OWN_KERNEL;
  if (!dti_is_fused(&plan->launch))
    plan->launch.kind = DTI_LAUNCH_RECORD;
  if (!plan->launch.stamp)
    plan->launch.stamp = dti_new_stamp(tape, name);
  dti_step *step =
      tape->backend->plan(tape, plan, true) ? dti_new_step(tape, call, DTI_STEP_LAUNCH) : NULL;
  if (!step)
    return NULL;
  if (tape->backend->arena->place)
    tape->backend->arena->place(tape, kernel, plan);
  dti_note_launch(tape, kernel, name);
  step->name = name;
  step->plan = *plan;
  return &step->plan;
}

bool dti_run_plan(dt_tape *tape, const dt_kernel *kernel, dti_plan *plan, const void *args) {
  dti_open_range(plan->launch.kind == DTI_LAUNCH_RECORD || dti_is_fused(&plan->launch) ? "record"
                                                                                       : "run",
                 kernel->dti_name);
  bool launched = tape->backend->launch(tape, kernel, plan, args);
  dti_close_range();
  if (!tape->backend->is_gpu)
    dti_poll(tape);
  return launched;
}

static bool record_plan(dt_tape *tape, const char *call, const dt_kernel *kernel, dti_plan plan,
                        const void *args) {
  if (tape->mode == DT_MODE_FORWARD) {
    dti_launch_tangents(tape, kernel, plan, args);
    return tape->status == DT_OK;
  }
  bool fused = !plan.launch.wave_stride && dti_fuses(tape, kernel, args, &plan);
  if (fused) {
    plan.launch.kind = DTI_LAUNCH_FIRST_RUN;
    plan.guess = dti_fused_guess(tape, kernel, args, plan.launch.threads);
  }
  dti_plan *recorded = add_launch(tape, call, kernel, &plan);
  if (recorded && fused && !dti_add_fused(tape, call, kernel, args)) {
    dti_drop_steps(tape, tape->step_count - 1);
    return false;
  }
  if (recorded && kernel->dti_switches & DTI_SWITCH_TRACE)
    dti_open_trace(tape);
  if (!recorded)
    return false;
  bool exact = tape->options.deterministic && kernel->dti_switches & DTI_SWITCH_DETERMINISTIC &&
               dti_open_exact_adds(tape, &recorded->launch);
  bool launched = dti_run_plan(tape, kernel, recorded, args);
  /* Even a launch that failed may have left sums, and the accumulators must end empty. */
  return (!exact || tape->backend->gather_values(tape)) && launched;
}

bool dti_record_plan(dt_tape *tape, const char *call, const dt_kernel *kernel, dti_plan plan,
                     const void *args) {
  char *screened = NULL;
  bool recorded = dti_screen_arguments(tape, args, kernel->dti_args_bytes, true, &screened) &&
                  record_plan(tape, call, kernel, plan, screened ? screened : args);
  free(screened);
  size_t at = 0;
  for (uint32_t slot; recorded && tape->step_count && !tape->in_waves &&
                      (slot = dti_next_slot(tape, args, kernel->dti_args_bytes, &at));) {
    dti_note_read(tape, slot, true);
    dti_note_use(tape, slot);
  }
  return recorded;
}

/* In a checkpointed loop, the shape and the arguments become those of the step's first run. */
static bool prepare(dt_tape *tape, const char *call, const dt_kernel *kernel, dt_shape shape,
                    const void **args, dti_plan *plan) {
  return dti_check_kernel(tape, call, kernel, *args) &&
         dti_repeat_value(tape, call, &shape, offsetof(dt_shape, dti_stated) + sizeof(int)) &&
         dti_repeat_struct(tape, call, (uintptr_t)kernel, args, kernel->dti_args_bytes) &&
         dti_plan_shape(tape, call, shape, plan) && plan->blocks;
}

static void run_unrecorded(dt_tape *tape, const dt_kernel *kernel, dti_plan plan,
                           const void *args) {
  char *screened = NULL;
  if (tape->backend->plan(tape, &plan, false) &&
      dti_screen_arguments(tape, args, kernel->dti_args_bytes, false, &screened)) {
    plan.launch.stamp = dti_new_stamp(tape, kernel->dti_name);
    plan.launch.checks_handles = dti_hides_arrays(tape);
    dti_run_plan(tape, kernel, &plan, screened ? screened : args);
  }
  free(screened);
}

dt_status dt_launch(dt_tape *tape, const dt_kernel *kernel, dt_shape shape, const void *args) {
  DTI_HOLD(tape);
  dti_plan plan = {0};
  if (!tape || !dti_may_record(tape, "dt_launch") ||
      !prepare(tape, "dt_launch", kernel, shape, &args, &plan))
    return dti_status(tape);
  if (dti_loop_skips_records(tape)) {
    size_t at = 0;
    for (uint32_t slot; (slot = dti_next_slot(tape, args, kernel->dti_args_bytes, &at));)
      dti_note_read(tape, slot, true);
    plan.launch.watch = DTI_WATCH_AS_RECORDED;
    run_unrecorded(tape, kernel, plan, args);
  } else {
    dti_record_plan(tape, "dt_launch", kernel, plan, args);
  }
  return dti_status(tape);
}

/* What dt_run writes matters only beside recorded results, and in a loop. In a host step it is
 * recorded, in that the step brings its own adjoint. */
static uint32_t watch_of_run(const dt_tape *tape) {
  if (tape->loop)
    return !dti_loop_watches_writes(tape) ? DTI_WATCH_NOTHING
           : tape->in_host_step           ? DTI_WATCH_AS_RECORDED
                                          : DTI_WATCH_AS_RUN;
  return tape->step_count && tape->history.any_results && !tape->in_host_step ? DTI_WATCH_AS_RUN
                                                                              : DTI_WATCH_NOTHING;
}

dt_status dt_run(dt_tape *tape, const dt_kernel *kernel, dt_shape shape, const void *args) {
  DTI_HOLD(tape);
  dti_plan plan = {0};
  if (!tape || !prepare(tape, "dt_run", kernel, shape, &args, &plan))
    return dti_status(tape);
  plan.launch.watch = watch_of_run(tape);
  size_t at = 0;
  for (uint32_t slot; plan.launch.watch != DTI_WATCH_NOTHING &&
                      (slot = dti_next_slot(tape, args, kernel->dti_args_bytes, &at));) {
    dti_note_read(tape, slot, false);
    dti_note_seeds_under(tape, slot);
    if (!tape->loop)
      dti_note_unseen(tape, "dt_run", slot, DTI_UNSEEN_RUN);
  }
  dti_keep_arguments(tape, args, kernel->dti_args_bytes);
  run_unrecorded(tape, kernel, plan, args);
  if (plan.launch.watch != DTI_WATCH_NOTHING && !tape->loop && !tape->arrays.hidden_run &&
      dti_may_hide_arrays(tape, args, kernel->dti_args_bytes))
    tape->arrays.hidden_run = tape->stamp;
  return dti_status(tape);
}

static bool may_record_own(dt_tape *tape, dt_shape shape) {
  if (!tape->backend->is_gpu)
    return dti_fail(tape, DT_ERROR_ARGUMENT,
                    "dt_record: a __global__ kernel needs a tape on a GPU, and this one is on %s",
                    tape->backend_name);
  if (!tape->backend->device->check_current(tape, "dt_record"))
    return false;
  return shape.dti_stated ||
         dti_fail(tape, DT_ERROR_ARGUMENT,
                  "dt_record: state the shape of the launch with dt_blocks or dt_grid");
}

/* Whatever goes wrong, the recorder is safe to launch: it then writes no tape. */
void dt_abi_record(dt_tape *tape, uint32_t abi, uint32_t switches, dt_shape shape,
                   dti_launch *launch) {
  DTI_HOLD(tape);
  dti_plan plan = {0};
  if (!tape || !dti_check_abi(tape, "dt_record", "this file", abi) || !may_record_own(tape, shape))
    return;
  launch->tape_id = tape->tape_id;
  if (!dti_may_record(tape, "dt_record") ||
      !dti_check_order(tape, "dt_record", "this kernel", switches) ||
      !dti_plan_shape(tape, "dt_record", shape, &plan))
    return;
  if (tape->mode == DT_MODE_FORWARD && plan.blocks) {
    dti_record_tangents(tape, switches, plan, launch);
    return;
  }
  dti_note_own_kernel(tape);
  if (plan.blocks && add_launch(tape, "dt_record", NULL, &plan)) {
    tape->ended +=
        plan.blocks * ((plan.launch.block_size + DTI_WARP - 1) / DTI_WARP) * plan.launch.stamp;
    if (switches & DTI_SWITCH_TRACE)
      dti_open_trace(tape);
  }
  *launch = plan.launch;
}
