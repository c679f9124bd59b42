/* dt_checkpointed_backward: reversing a long loop from a few snapshots of its state, by the
 * binomial schedule of Griewank and Walther. */
#include "loop.h"
#include "snapshot.h"

#include <stdlib.h>

#define CALL DTI_LOOP_CALL

/* The most calls of the step function that are spent on bringing its handles back. */
#define MOST_DRY_CALLS 65536U

typedef struct {
  dt_tape *tape;
  dti_running_loop loop;
  size_t state_bytes;
  size_t needed;        /* by the largest step that did not fit; or 0 */
  uint64_t final_roles; /* of the state's arrays in the last step */
  bool swaps;           /* whether the state's arrays change their roles from step to step */
  size_t *held;         /* the step that each snapshot in use comes before */
  dti_snapshot states;  /* the snapshots, and after them the final state */
  dti_snapshot grads;   /* as they were, in case of an error */
  dti_snapshot before;  /* the values as the last step left them, until `finish` is swept */
  dti_bookmark bookmark;

  /* As the first pass left them: values with gradients, constant scratch, and the user's data. */
  dti_snapshot values, scratch;
  char *data;
} reversal;

/* How many steps c snapshots can reverse if no step runs more than `repeats` times beforehand. */
static double reach(size_t c, size_t repeats) {
  size_t fewer = c < repeats ? c : repeats, more = c + repeats - fewer;
  double steps = 1;
  for (size_t k = 1; k <= fewer; k++)
    steps = steps * (double)(more + k) / (double)k;
  return steps;
}

/* How far to go before the next snapshot, with n > 1 steps to reverse and c snapshots for them. */
static size_t stride(size_t n, size_t c) {
  if (c == 1)
    return n - 1;
  size_t repeats = 1;
  while (reach(c, repeats) < (double)n)
    repeats++;
  size_t left = (size_t)reach(c, repeats - 1), right = (size_t)reach(c - 1, repeats - 1);
  return left < n - right ? left : n - right;
}

static bool in_first_pass(const reversal *r) { return !r->values.memory; }

static char *move_values(dt_tape *tape, uint32_t slot, char *memory, bool restore) {
  const dti_array_info *info = &tape->arrays.info[slot];
  size_t bytes = info->len * tape->real_bytes;
  tape->backend->copy(tape, restore ? info->value : memory, restore ? memory : info->value, bytes,
                      DTI_WITHIN_BACKEND);
  return memory + bytes;
}

static void move_state(const reversal *r, size_t snapshot, bool restore) {
  char *memory = r->states.memory + snapshot * r->state_bytes;
  if (restore)
    dti_restore_uploads(r->tape, snapshot);
  else
    dti_save_uploads(r->tape, snapshot, in_first_pass(r));
  for (size_t k = 0; k < r->loop.options.state_count; k++)
    memory = move_values(r->tape, r->loop.state[k], memory, restore);
}

static void move_constant_scratch(const reversal *r, bool restore) {
  char *memory = r->scratch.memory;
  for (size_t k = 0; memory && k < r->loop.scratch.count; k++)
    if (!r->tape->arrays.info[r->loop.scratch.slots[k]].active)
      memory = move_values(r->tape, r->loop.scratch.slots[k], memory, restore);
}

/* The loop goes on over a full tape, to leave the right values and to learn the whole need. Returns
 * whether there is no other error. */
static bool go_on(reversal *r) {
  dt_tape *tape = r->tape;
  if (tape->status == DT_ERROR_TAPE_FULL && !tape->seen.fault.what) {
    size_t needed = dti_arena_needed(tape);
    r->needed = needed > r->needed ? needed : r->needed;
    tape->status = DT_OK;
    tape->message[0] = 0;
  }
  return tape->status == DT_OK;
}

static int call_step(reversal *r, size_t k) {
  dt_tape *tape = r->tape;
  /* What earlier steps recorded is gone. */
  tape->first_stamp = tape->stamp + 1;
  dti_open_step(tape, k);
  dt_tape *lent = dti_let_go(tape);
  int result = r->loop.options.step(tape, k, r->loop.options.data);
  dti_hold(lent);
  return result;
}

static bool take_step(reversal *r, size_t k) {
  int result = call_step(r, k);
  if (result)
    dti_fail(r->tape, DT_ERROR_CALLBACK, CALL ": the step function returned %d", result);
  dti_close_step(r->tape);
  if (in_first_pass(r)) {
    r->swaps |= k && r->loop.roles != r->loop.last_roles;
    r->final_roles = r->loop.roles;
    dti_compare_uploads(r->tape);
  }
  return go_on(r);
}

/* Each step is recorded once, so it is enough to check its reads then. */
static bool record_step(reversal *r, size_t k) {
  dti_hide_arrays(r->tape, true);
  bool taken = take_step(r, k);
  dti_hide_arrays(r->tape, false);
  return taken;
}

static void report_full_tape(const reversal *r) {
  dt_tape *tape = r->tape;
  if (dti_poll(tape) != DT_OK && tape->status != DT_ERROR_TAPE_FULL)
    return;
  size_t needed = dti_arena_needed(tape);
  tape->arena.fixed += r->needed > needed ? r->needed - needed : 0;
  tape->arena.overflowed = true;
  dti_fail_full(tape);
}

/* Waits, and drops the records of a step. */
static bool drop_records(reversal *r) {
  dti_poll(r->tape);
  if (!go_on(r))
    return false;
  dti_rewind(r->tape, &r->bookmark);
  return true;
}

/* Runs steps without recording them, but for users' own kernels, which always record. */
static bool advance(reversal *r, size_t from, size_t to) {
  dt_tape *tape = r->tape;
  r->loop.unrecorded = true;
  for (size_t k = from; k < to && take_step(r, k); k++) {
    if (!r->loop.own_kernel)
      dti_drop_steps(tape, r->bookmark.steps);
    else if (!drop_records(r))
      break;
  }
  r->loop.unrecorded = false;
  return tape->status == DT_OK;
}

static bool call_finish(reversal *r) {
  dt_tape *tape = r->tape;
  r->loop.in_finish = true;
  dt_tape *lent = dti_let_go(tape);
  int result = r->loop.options.finish(tape, r->loop.options.data);
  dti_hold(lent);
  r->loop.in_finish = false;
  if (result)
    dti_fail(tape, DT_ERROR_CALLBACK, CALL ": the finish function returned %d", result);
  return go_on(r);
}

static bool keep_results(reversal *r) {
  dt_tape *tape = r->tape;
  const dti_running_loop *loop = &r->loop;
  for (size_t k = 0; k < loop->scratch.count; k++) {
    const dti_array_info *info = &tape->arrays.info[loop->scratch.slots[k]];
    r->scratch.bytes += info->active ? 0 : info->len * tape->real_bytes;
  }
  r->scratch.memory = r->scratch.bytes ? dti_allocate(tape, CALL, r->scratch.bytes) : NULL;
  move_constant_scratch(r, false);
  r->data = loop->data_bytes ? dti_host_resize(tape, CALL, NULL, loop->data_bytes) : NULL;
  if (r->data)
    memcpy(r->data, loop->options.data, loop->data_bytes);
  move_state(r, loop->options.snapshots, false);
  return tape->status == DT_OK && dti_save_arrays(tape, CALL, DTI_SAVE_VALUES, &r->values);
}

/* Data that has not changed may lie in memory that can't be written. */
static void restore_data(const reversal *r) {
  const dti_running_loop *loop = &r->loop;
  if (r->data && memcmp(loop->options.data, r->data, loop->data_bytes) != 0)
    memcpy(loop->options.data, r->data, loop->data_bytes);
}

/* Calls the last step, launching nothing, until it passes the arrays that it passed in its first
 * run. That call leaves the handles as the first run did. Fails after a full turn without it. */
static bool turn_handles(reversal *r) {
  uint64_t start = 0;
  for (size_t calls = 0; calls < MOST_DRY_CALLS; calls++) {
    call_step(r, r->loop.options.steps - 1);
    dti_close_step(r->tape);
    if (r->loop.roles == r->final_roles)
      return true;
    if (calls && r->loop.roles == start)
      break;
    start = calls ? start : r->loop.roles;
  }
  return false;
}

/* A step function that swaps handles has done so in its repeated runs too. */
static bool restore_handles(reversal *r) {
  if (!r->swaps || r->loop.any_own_kernel)
    return true;
  r->loop.dry = true;
  bool restored = turn_handles(r);
  if (!restored && r->data) {
    restore_data(r);
    restored = turn_handles(r);
  }
  r->loop.dry = false;
  return restored ||
         dti_fail(r->tape, DT_ERROR_ARGUMENT,
                  CALL ": the steps swap arrays, and repeating the last step does not bring the "
                       "handles back; swap them alike in each step, or choose them from k");
}

static void restore_results(reversal *r) {
  const dti_running_loop *loop = &r->loop;
  restore_data(r);
  move_state(r, loop->options.snapshots, true);
  move_constant_scratch(r, true);
  dti_restore_arrays(r->tape, DTI_SAVE_VALUES, DTI_SAVE_VALUES, &r->values);
}

/* Once a step has not fitted, the others are recorded only for their size. */
static bool sweep(reversal *r, uint32_t step_end) {
  if (!r->needed)
    dti_sweep_steps(r->tape, r->bookmark.steps);
  return drop_records(r) && dti_check_scratch(r->tape, step_end);
}

/* Ends the first pass, in which each step ran once. The steps that run again must not see what
 * `finish` wrote. */
static bool finish_and_sweep(reversal *r) {
  dt_tape *tape = r->tape;
  uint32_t step_end = tape->stamp + 1;
  dti_poll(tape);
  bool done = go_on(r) && dti_check_steps(tape) &&
              dti_save_arrays(tape, CALL, DTI_SAVE_VALUES, &r->before) && call_finish(r) &&
              dti_check_finish(tape) && keep_results(r) && sweep(r, step_end);
  if (done)
    dti_restore_arrays(tape, DTI_SAVE_VALUES, DTI_SAVE_VALUES, &r->before);
  dti_free_snapshot(tape, &r->before);
  return done;
}

static bool reverse(reversal *r) {
  dt_tape *tape = r->tape;
  size_t depth = 0, at = 0;
  r->held[0] = 0;
  move_state(r, 0, false);
  for (size_t end = r->loop.options.steps; end > 0; end--) {
    depth -= r->held[depth] == end;
    if (at != r->held[depth])
      move_state(r, depth, true);
    for (at = r->held[depth]; end - at > 1;) {
      size_t next = at + stride(end - at, r->loop.options.snapshots - depth);
      if (!advance(r, at, next))
        return false;
      at = next;
      if (end - at > 1) {
        r->held[++depth] = at;
        move_state(r, depth, false);
      }
    }
    if (!record_step(r, at++) ||
        !(end == r->loop.options.steps ? finish_and_sweep(r) : sweep(r, tape->stamp + 1)))
      return false;
  }
  return r->loop.options.steps ? dti_check_steps(tape) : finish_and_sweep(r);
}

static bool find_state(reversal *r, uint32_t abi) {
  dt_tape *tape = r->tape;
  const dt_loop *loop = &r->loop.options;
  if (!loop->step || !loop->finish || (loop->state_count && !loop->state))
    return dti_fail(tape, DT_ERROR_ARGUMENT, CALL ": the loop's step, finish or state is NULL");
  if (!loop->snapshots)
    return dti_fail(tape, DT_ERROR_ARGUMENT, CALL ": it takes one snapshot at least");
  if (loop->state_count >= DTI_MAX_SLOTS || loop->steps > UINT32_MAX)
    return dti_fail(tape, DT_ERROR_LIMIT, CALL ": past the limit of %u arrays or %u steps",
                    DTI_MAX_SLOTS - 1, UINT32_MAX);
  r->loop.state =
      dti_host_resize(tape, CALL, NULL, (2 * loop->state_count + 1) * sizeof *r->loop.state);
  size_t count = loop->state_count;
  for (size_t k = 0; r->loop.state && k < loop->state_count; k++) {
    dt_array typed; /* of either precision: they are laid out alike */
    memcpy(&typed, &loop->state[k], sizeof typed);
    dti_array array = dti_untyped(typed);
    array.abi = abi;
    if (!dti_find_array(tape, CALL, array))
      return false;
    r->loop.state[k] = array.identity.slot;
    r->state_bytes += array.len * tape->real_bytes;
    const uint32_t companion = tape->arrays.info[array.identity.slot].companion;
    if (tape->has_tangents && companion) {
      r->loop.state[count++] = companion;
      r->state_bytes += array.len * tape->real_bytes;
    }
  }
  r->loop.options.state_count = count;
  return r->loop.state != NULL;
}

static bool make_snapshots(reversal *r) {
  dt_loop *loop = &r->loop.options;
  loop->snapshots = loop->snapshots <= loop->steps ? loop->snapshots : loop->steps + 1;
  if (r->state_bytes > (SIZE_MAX - 1) / (loop->snapshots + 1))
    return dti_fail(r->tape, DT_ERROR_MEMORY, CALL ": out of memory for the snapshots");
  r->held = dti_host_resize(r->tape, CALL, NULL, loop->snapshots * sizeof *r->held);
  r->states.bytes = r->state_bytes * (loop->snapshots + 1) + 1;
  r->states.memory = r->held ? dti_allocate(r->tape, CALL, r->states.bytes) : NULL;
  return r->states.memory && dti_save_arrays(r->tape, CALL, DTI_SAVE_GRADS, &r->grads);
}

static void run(reversal *r) {
  dt_tape *tape = r->tape;
  dti_set_bookmark(tape, &r->bookmark);
  r->loop.first = r->loop.unchecked = tape->stamp + 1;
  r->loop.serial = r->loop.step_serial = dti_new_serial();
  r->loop.thread = pthread_self();
  r->loop.stack_top = (uintptr_t)__builtin_frame_address(0);
  tape->loop = &r->loop;
  if (!reverse(r) || !restore_handles(r) || r->needed)
    dti_restore_arrays(tape, DTI_SAVE_GRADS, DTI_SAVE_GRADS, &r->grads);
  if (!in_first_pass(r))
    restore_results(r);
  if (r->needed)
    report_full_tape(r);
  tape->loop = NULL;
  tape->first_stamp = tape->stamp + 1;
}

dt_status dt_abi_checkpointed_backward(dt_tape *tape, uint32_t abi, const void *loop,
                                       size_t loop_bytes) {
  DTI_HOLD(tape);
  reversal r = {.tape = tape};
  if (!tape || !dti_check_abi(tape, CALL, "this file", abi) || !dti_may_record(tape, CALL) ||
      !dti_may_be_unordered(tape, CALL) || !dti_outside_loop(tape, CALL) ||
      !dti_in_reverse_mode(tape, CALL) || !dti_grads_bound(tape, CALL) || dti_poll(tape) != DT_OK)
    return dti_status(tape);
  if (loop)
    memcpy(&r.loop.options, loop, loop_bytes < sizeof(dt_loop) ? loop_bytes : sizeof(dt_loop));
  if (find_state(&r, abi) && dti_remember_writes(tape) && make_snapshots(&r))
    run(&r);
  dti_free_snapshot(tape, &r.states);
  dti_free_snapshot(tape, &r.grads);
  dti_free_snapshot(tape, &r.values);
  dti_free_snapshot(tape, &r.scratch);
  dti_free_loop_uploads(tape, &r.loop);
  dti_free_step_log(&r.loop.log);
  free(r.loop.scratch.slots);
  free(r.loop.sums.slots);
  free(r.data);
  free(r.held);
  free(r.loop.state);
  return dti_status(tape);
}
