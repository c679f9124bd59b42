/* dt_launch_and_backward: recording and sweeping a launch in waves of blocks.
 *
 * A wave that does not fit can't be run again, since its threads may have changed memory that the
 * library does not see. So each wave is sized from those before it. For that to hold on uneven
 * work, the blocks are taken in an order that spreads every wave over the whole launch. */
#include "../tape.h"
#include "snapshot.h"

#define CALL "dt_launch_and_backward"

/* The first wave of an unknown kernel still fits if its threads take this many times the guess. */
#define CAUTION 16U

/* Fewer blocks than this say little about the others, and their sum varies a lot. */
#define FAIR_SAMPLE 32U

typedef struct {
  const dt_kernel *kernel;
  const void *args;
  dti_plan plan;
  dti_known_kernel *known;
  size_t budget;      /* bytes that a wave may take */
  size_t block_bytes; /* the most that a block took, on average over a wave; 0 before the first */
  uint64_t done;      /* blocks */
  dti_bookmark bookmark;
} waves;

static uint64_t common_divisor(uint64_t a, uint64_t b) {
  while (b) {
    uint64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

/* Steps of the golden section leave no large gaps, wherever they start and stop. They reach each
 * block once if they have no divisor in common with the count. */
static uint32_t spreading_stride(uint64_t blocks) {
  uint64_t stride = (uint64_t)((double)blocks * 0.6180339887498949 + 0.5);
  while (common_divisor(stride, blocks) != 1)
    stride++;
  return (uint32_t)stride;
}

static size_t guessed_block_bytes(const dt_tape *tape, const waves *w) {
  return (size_t)w->plan.launch.block_size * DTI_GUESSED_REALS * tape->real_bytes;
}

static uint64_t first_wave_blocks(const dt_tape *tape, const waves *w) {
  size_t guess = guessed_block_bytes(tape, w);
  size_t last_time = w->known ? w->known->wave_thread_bytes * w->plan.launch.block_size : 0;
  return w->budget / (last_time ? dti_most(guess / 3 * 4, 2 * last_time) : CAUTION * guess);
}

/* A wave is planned to fill three quarters of the budget, or half if it has few blocks. */
static uint64_t later_wave_blocks(const waves *w) {
  uint64_t fitting = w->budget / w->block_bytes;
  uint64_t blocks = fitting < FAIR_SAMPLE ? fitting / 2 : fitting / 4 * 3;
  return dti_least(blocks, w->done * (w->done < FAIR_SAMPLE ? 2 : FAIR_SAMPLE));
}

/* The GPU does best with whole rounds of the sweep's blocks. */
static uint64_t wave_blocks(const dt_tape *tape, const waves *w) {
  uint64_t left = w->plan.blocks - w->done;
  uint64_t blocks = w->done ? later_wave_blocks(w) : first_wave_blocks(tape, w);
  if (w->known && w->known->failed_wave_blocks)
    blocks = dti_least(blocks, w->known->failed_wave_blocks / 4);
  if (w->plan.sweep_blocks && blocks > w->plan.sweep_blocks && blocks < left)
    blocks -= blocks % w->plan.sweep_blocks;
  return dti_least(dti_most(blocks, 1), left);
}

/* Records and sweeps the next wave. A CPU may cut it short. */
static bool run_wave(dt_tape *tape, waves *w) {
  size_t before = dti_arena_needed(tape);
  dti_plan wave = w->plan;
  wave.launch.first_block = (uint32_t)w->done;
  wave.blocks = wave_blocks(tape, w);
  wave.stop_bytes = before + w->budget / 2 + 1;
  if (dti_record_plan(tape, CALL, w->kernel, wave, w->args))
    dti_sweep_steps(tape, w->bookmark.steps);
  if (dti_poll(tape) == DT_ERROR_TAPE_FULL && w->known && wave.blocks > 1)
    w->known->failed_wave_blocks = wave.blocks;
  if (tape->status != DT_OK)
    return false;
  uint64_t blocks = tape->steps[w->bookmark.steps].plan.blocks;
  w->block_bytes = dti_most(w->block_bytes, (dti_arena_needed(tape) - before) / blocks + 1);
  w->done += blocks;
  dti_rewind(tape, &w->bookmark);
  return true;
}

static bool not_loaded_in_waves(const dti_range *values, void *context) {
  const dt_tape *tape = context;
  return tape->arrays.info[values->id].seen.loaded != tape->stamp;
}

/* A wave that loads what other waves add to would miss their part of the gradient. */
static bool kept_off_its_sums(dt_tape *tape, const waves *w) {
  dti_read_stamps(tape);
  for (uint32_t sum = 0; (sum = dti_next_touched(tape, DTI_FOR_SCHEDULES, sum));) {
    const dti_array_info *info = &tape->arrays.info[sum];
    if (info->seen.written[1] == w->plan.launch.stamp &&
        !dti_each_overlap(tape->arrays.values, info->value, info->len * tape->real_bytes,
                          not_loaded_in_waves, tape))
      dti_fail(tape, DT_ERROR_KERNEL,
               CALL ": %s both loads from and adds to '%s', so waves would be wrong; use "
                    "dt_launch and dt_backward",
               w->kernel->dti_name, dti_array_name(tape, sum));
  }
  return tape->status == DT_OK;
}

static bool run_waves(dt_tape *tape, waves *w) {
  while (w->done < w->plan.blocks)
    if (!run_wave(tape, w))
      return false;
  if (w->known)
    w->known->wave_thread_bytes = w->block_bytes / w->plan.launch.block_size + 1;
  return kept_off_its_sums(tape, w);
}

/* A fused launch needs no waves, and no copy of the gradients: its sweep starts only if all of its
 * first run went well. Should the journals not fit, the next call takes the ordinary tape.
 *
 * To rewind the arena takes a copy of all that earlier fused launches have loaded. So the first
 * call after such a launch leaves its memory behind, and only further calls rewind. */
static void run_fused(dt_tape *tape, waves *w) {
  bool rewinds = tape->fused.launches == tape->fused.unrewound, unswept = tape->fused.unswept;
  size_t steps = tape->step_count;
  tape->backend->arena->wave_room(
      tape, dti_fused_guess(tape, w->kernel, w->args, w->plan.launch.threads) + DTI_SPARE_BYTES);
  if (rewinds)
    dti_set_bookmark(tape, &w->bookmark);
  if (dti_record_plan(tape, CALL, w->kernel, w->plan, w->args))
    dti_sweep_steps(tape, steps);
  if (dti_poll(tape) == DT_ERROR_TAPE_FULL && w->known)
    w->known->too_large_to_fuse = true;
  tape->fused.unswept = unswept;
  if (tape->status == DT_OK && rewinds)
    dti_rewind(tape, &w->bookmark);
  else if (tape->status == DT_OK)
    dti_drop_steps(tape, steps);
  tape->fused.unrewound = tape->fused.launches;
}

static void run_recorded(dt_tape *tape, waves *w) {
  w->plan.launch.wave_stride = spreading_stride(w->plan.blocks);
  w->budget = tape->backend->arena->wave_room(
      tape, 2 * w->plan.blocks * guessed_block_bytes(tape, w) + DTI_SPARE_BYTES);
  dti_set_bookmark(tape, &w->bookmark);
  dti_snapshot saved;
  if (!dti_save_arrays(tape, CALL, DTI_SAVE_GRADS, &saved))
    return;
  if (!run_waves(tape, w))
    dti_restore_arrays(tape, DTI_SAVE_GRADS, DTI_SAVE_GRADS, &saved);
  dti_free_snapshot(tape, &saved);
}

dt_status dt_launch_and_backward(dt_tape *tape, const dt_kernel *kernel, dt_shape shape,
                                 const void *args) {
  DTI_HOLD(tape);
  waves w = {.kernel = kernel, .args = args};
  if (!tape || !dti_may_record(tape, CALL) || !dti_may_be_unordered(tape, CALL) ||
      !dti_outside_loop(tape, CALL) || !dti_in_reverse_mode(tape, CALL) ||
      !dti_check_kernel(tape, CALL, kernel, args) || !dti_plan_shape(tape, CALL, shape, &w.plan) ||
      !w.plan.blocks || !dti_grads_bound(tape, CALL) || dti_poll(tape) != DT_OK ||
      !dti_remember_writes(tape) || !tape->backend->plan(tape, &w.plan, true))
    return dti_status(tape);
  w.plan.launch.stamp = dti_new_stamp(tape, kernel->dti_name);
  w.known = dti_arena_knowledge(tape, kernel);
  tape->in_waves = true;
  if (!(w.known && w.known->too_large_to_fuse) && dti_fuses(tape, kernel, args, &w.plan))
    run_fused(tape, &w);
  else
    run_recorded(tape, &w);
  tape->in_waves = false;
  tape->first_stamp = tape->stamp + 1;
  return dti_status(tape);
}
