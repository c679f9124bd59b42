/* CUDA's own barrier in place of dt_sync gives the right gradient, or an error that names it. */
#include "support/problem.h"

enum exchange { STORED, ADDED, CONSTANTS };

#define THREADS 96U

/* Each thread reads the element of thread `n` XOR its own number, after enough records to turn a
 * page. */
DT_KERNEL(exchange_past_own_barrier, xy_args, t, a) {
  size_t own = dt_thread_index(t);
  dt_array tile = dt_shared(t, THREADS), unread = dt_shared(t, 1);
  dt_var x = dt_load(t, a->x, dt_index(t)), v = x;
  if (a->which == ADDED)
    dt_atomic_add(t, tile, own, x);
  else
    dt_store(t, tile, own, a->which == CONSTANTS ? dt_const(dt_value(x)) : x);
  dt_atomic_add(t, unread, 0, x);
  OWN_BARRIER();
  for (int k = 0; k < 40; k++)
    v = dt_sub(t, dt_add(t, v, x), x);
  dt_store(t, a->y, dt_index(t), dt_mul(t, v, dt_load(t, tile, own < 64 ? own ^ a->n : own)));
}

static void check_exchange(int exchange, size_t distance, bool refused) {
  test_context("exchange %d over %zu", exchange, distance);
  const dt_real *x = small_numbers(2 * THREADS);
  problem p = pose(2 * THREADS, x, 2 * THREADS);
  p.a.which = exchange;
  p.a.n = distance;
  dt_launch(p.tape, &exchange_past_own_barrier, dt_with_shared(dt_blocks(2, THREADS), THREADS + 1),
            &p.a);
  dt_seed(p.tape, p.a.y, 1);
  if (refused) {
    dt_backward(p.tape);
    CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "exchange_past_own_barrier", "__syncthreads", "dt_sync");
    return;
  }
  sweep(&p);
  for (size_t i = 0; i < 2 * THREADS; i++) {
    size_t own = i % THREADS, other = i - own + (own < 64 ? own ^ distance : own);
    CHECK_EQUAL(p.dx[i], (exchange == CONSTANTS ? 1 : 2) * x[other]);
  }
}

TEST_WITH(derivatives_that_cross_warps_are_refused, ON_GPU) {
  check_exchange(STORED, 32, true);
  check_exchange(STORED, 63, true);
  check_exchange(ADDED, 33, true);
}

TEST_WITH(constants_and_lanes_of_one_warp_need_no_recorded_barrier, ON_GPU) {
  check_exchange(CONSTANTS, 63, false);
  check_exchange(STORED, 31, false);
  check_exchange(ADDED, 1, false);
}

enum { NOWHERE, BEFORE_THE_LOAD, BEFORE_THE_CLEARING };

DT_FN void barrier_or_slip(dt_thread *t, bool slip) {
  if (slip)
    OWN_BARRIER();
  else
    dt_sync(t);
}

/* In three rounds, the first two warps exchange their variables and clear the tile. The barrier
 * `which` of round `n` is CUDA's own. The third warp returns after a sum of the block. */
DT_KERNEL(exchange_among_barriers, xy_args, t, a) {
  size_t own = dt_thread_index(t);
  dt_array tile = dt_shared(t, THREADS);
  dt_var x = dt_load(t, a->x, dt_index(t)), v = x;
  dt_store(t, tile, own, x);
  dt_var sum = dt_block_sum(t, x);
  if (own >= 64)
    return;
  dt_var last = dt_load(t, tile, THREADS - 1);
  for (size_t round = 0; round < 3; round++) {
    dt_store(t, tile, own, v);
    barrier_or_slip(t, round == a->n && a->which == BEFORE_THE_LOAD);
    v = dt_load(t, tile, own ^ 32);
    for (int k = 0; k < 20; k++)
      v = dt_sub(t, dt_add(t, v, x), x);
    barrier_or_slip(t, round == a->n && a->which == BEFORE_THE_CLEARING);
    dt_store(t, tile, own, dt_const(0));
    dt_sync(t);
  }
  dt_store(t, a->y, dt_index(t), dt_add(t, dt_add(t, v, sum), last));
}

static void sweep_rounds(problem *p, int slip, size_t round) {
  start_over(p);
  p->a.which = slip;
  p->a.n = round;
  dt_launch(p->tape, &exchange_among_barriers, dt_with_shared(dt_blocks(1, THREADS), THREADS),
            &p->a);
  dt_seed(p->tape, p->a.y, 1);
  dt_backward(p->tape);
}

TEST_WITH(one_unrecorded_barrier_among_recorded_ones_is_refused, ON_GPU) {
  for (int k = 0; k < 6; k++) {
    test_context("case %d", k);
    problem p = pose(THREADS, small_numbers(THREADS), THREADS);
    sweep_rounds(&p, BEFORE_THE_LOAD + k % 2, (size_t)k / 2);
    CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "exchange_among_barriers", "__syncthreads", "dt_sync");
  }
}

TEST_WITH(recorded_barriers_alone_pass_the_check, ON_GPU) {
  problem p = pose(THREADS, small_numbers(THREADS), THREADS);
  sweep_rounds(&p, NOWHERE, 0);
  REQUIRE_OK(p.tape);
  const dt_real *dx = grads_of(p.tape, p.a.x);
  for (size_t i = 0; i < THREADS; i++)
    CHECK_EQUAL(dx[i], 64 + (i < 64) + 64 * (i == THREADS - 1));
}

TEST_WITH(a_slip_that_starts_later_is_found_by_a_later_check, ON_GPU) {
  problem p = pose(THREADS, small_numbers(THREADS), THREADS);
  sweep_rounds(&p, NOWHERE, 0);
  for (int k = 0; k < 127 && dt_tape_sync(p.tape) == DT_OK; k++)
    sweep_rounds(&p, BEFORE_THE_LOAD, 1);
  CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "__syncthreads");
}

TEST_WITH(a_slip_is_found_again_after_a_reset, ON_GPU) {
  problem p = pose(THREADS, small_numbers(THREADS), THREADS);
  for (int k = 0; k < 3; k++) {
    sweep_rounds(&p, BEFORE_THE_LOAD, 1);
    CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "__syncthreads");
  }
}

#if DTI_HAS_GPU

DTI_GLOBAL void own_exchange(dt_recorder recorder, xy_args a) {
#if DTI_ON_GPU
  dt_thread t = dt_begin(recorder);
  size_t own = dt_thread_index(&t);
  dt_array tile = dt_shared(&t, 64);
  dt_sync(&t);
  dt_store(&t, tile, own, dt_load(&t, a.x, own));
  barrier_or_slip(&t, a.which != NOWHERE);
  dt_atomic_add(&t, a.y, own, dt_load(&t, tile, own ^ 32));
  dt_end(&t);
#else
  (void)recorder, (void)a;
#endif
}

TEST_WITH(each_own_kernel_of_a_recording_is_checked_in_its_first_sweep, ON_GPU) {
  for (int slipping = 0; slipping < 2; slipping++) {
    problem p = pose(64, small_numbers(64), 64);
    for (int k = 0; k < 2; k++) {
      p.a.which = k == slipping ? BEFORE_THE_LOAD : NOWHERE;
      dt_recorder recorder = dt_record(p.tape, dt_with_shared(dt_blocks(1, 64), 64));
      REQUIRE(!DTI_LAUNCH(own_exchange, 1, 64, 64 * sizeof(dt_real), dt_tape_stream(p.tape),
                          recorder, p.a));
    }
    dt_seed(p.tape, p.a.y, 1);
    dt_backward(p.tape);
    CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "__syncthreads");
  }
}

#endif
