/* dt_launch_and_backward. */
#include "kernels.h"
#include "support/allocator.h"

#define BLOCKS ((size_t)60)
#define THREADS (BLOCKS * 32)

static problem pose_waves(size_t max_bytes, size_t turns) {
  dt_options options = test_options();
  options.max_bytes = max_bytes;
  problem p = pose_churn(options, THREADS, turns);
  dt_seed(p.tape, p.a.y, 1);
  return p;
}

static size_t bytes_in_shape(size_t turns, dt_shape shape) {
  problem p = pose_waves(0, turns);
  dt_launch(p.tape, &churn, shape, &p.a);
  return dt_tape_bytes_needed(p.tape);
}

static size_t bytes_at_once(size_t turns) { return bytes_in_shape(turns, dt_blocks(BLOCKS, 32)); }

TEST(waves_fit_a_tape_that_the_whole_launch_does_not) {
  const size_t caps[] = {0, bytes_at_once(100) / 8};
  for (size_t k = 0; k < COUNT(caps); k++) {
    problem p = pose_waves(caps[k], 100);
    CHECK(dt_launch_and_backward(p.tape, &churn, dt_blocks(BLOCKS, 32), &p.a) == DT_OK);
    check_churn(&p);
    CHECK_EQUAL(dt_tape_bytes_needed(p.tape), 0);
    CHECK(!caps[k] || dt_tape_bytes_reserved(p.tape) <= caps[k]);
    CHECK(dt_set_values(p.tape, p.a.y, NEW(dt_real, THREADS)) == DT_OK);
  }
}

TEST(late_blocks_that_take_far_more_than_the_first) {
  problem p = pose_waves(bytes_at_once(300) / 12, 300);
  p.a.which = THREADS / 2;
  dt_launch_and_backward(p.tape, &churn, dt_blocks(BLOCKS, 32), &p.a);
  check_churn(&p);
}

typedef struct {
  xy_args xy;
  unsigned *runs;
} counted_args;

/* y[i] = n x[0]^2 with n records, in the blocks from `which` on. */
DT_KERNEL(counted, counted_args, t, a) {
  a->runs[dt_index(t)]++;
  dt_var sum = dt_const(0);
  for (size_t k = 0; dt_block_index(t) >= (size_t)a->xy.which && k < a->xy.n; k++)
    sum = dt_add(t, sum, dt_square(t, dt_load(t, a->xy.x, 0)));
  dt_store(t, a->xy.y, dt_index(t), sum);
}

/* Runs `counted` in blocks of 32, and returns how often its most eager thread ran. */
static unsigned most_runs(const problem *p) {
  size_t threads = p->a.y.len;
  dt_array cells = dt_array_constants(p->tape, "runs", threads, NULL);
  counted_args a = {p->a, (unsigned *)cells.value};
  dt_seed(p->tape, p->a.y, 1);
  dt_launch_and_backward(p->tape, &counted, dt_blocks(threads / 32, 32), &a);
  const char *bytes = (const char *)values_of(p->tape, cells);
  unsigned most = 0;
  for (size_t i = 0; i < threads; i++) {
    unsigned runs;
    memcpy(&runs, bytes + i * sizeof runs, sizeof runs);
    most = runs > most ? runs : most;
  }
  return most;
}

TEST(no_thread_runs_twice_whether_the_waves_fit_or_not) {
  for (size_t turns = 100; turns <= 10000; turns *= 100) {
    dt_options options = test_options();
    options.max_bytes = 1 << 20;
    test_schedule(0, 64);
    problem p = pose_on(test_tape_with(options), 1, all_equal_to(1, 1), THREADS);
    p.a.n = turns;
    p.a.which = turns == 100 ? BLOCKS / 2 : BLOCKS - 1;
    CHECK_EQUAL(most_runs(&p), 1);
    CHECK(dt_tape_sync(p.tape) == (turns == 100 ? DT_OK : DT_ERROR_TAPE_FULL));
    CHECK_EQUAL(grads_of(p.tape, p.a.x)[0], turns == 100 ? THREADS * turns : 0);
  }
}

TEST_WITH(waves_keep_to_their_memory_after_an_idle_stretch, ON_BOTH | LARGE) {
  const size_t threads = test_on_gpu() ? 1 << 21 : 1 << 14;
  problem p = pose(1, all_equal_to(1, 1), threads);
  p.a.n = 1024;
  p.a.which = (int)(threads / 32 / 2);
  CHECK_EQUAL(most_runs(&p), 1);
  REQUIRE_OK(p.tape);
  CHECK_NEAR(grads_of(p.tape, p.a.x)[0], (double)threads * 1024, TOLERANCE);
  CHECK(dt_tape_bytes_reserved(p.tape) <= (test_on_gpu() ? (size_t)4 << 30 : 64 << 20));
}

TEST(a_last_wave_with_a_ragged_block) {
  problem p = pose_waves(bytes_in_shape(100, dt_threads(THREADS)) / 2, 100);
  p.a.x = dt_array_slice(p.tape, p.a.x, 0, THREADS - 6);
  p.a.y = dt_array_slice(p.tape, p.a.y, 0, THREADS - 7);
  dt_launch_and_backward(p.tape, &churn, dt_threads(THREADS - 7), &p.a);
  check_churn(&p);
}

TEST(earlier_launches_stay_on_the_tape) {
  const dt_real *x = small_numbers(THREADS);
  problem p = pose(THREADS, x, THREADS);
  xy_args last = {p.a.y, dt_array_create(p.tape, "last", THREADS, NULL), 0, 0};
  dt_launch(p.tape, &square, dt_threads(THREADS), &p.a);
  size_t needed = dt_tape_bytes_needed(p.tape);
  dt_seed(p.tape, last.y, 1);
  dt_launch_and_backward(p.tape, &square, dt_threads(THREADS), &last);
  CHECK_EQUAL(dt_tape_bytes_needed(p.tape), needed);
  sweep(&p);
  for (size_t i = 0; i < THREADS; i++)
    CHECK_EQUAL(p.dx[i], 4 * x[i] * x[i] * x[i]);
}

TEST(only_launches_that_stay_on_the_tape_keep_values_from_being_set) {
  const dt_real x = 3;
  problem p = pose(1, &x, 1);
  xy_args last = {p.a.y, dt_array_create(p.tape, "last", 1, NULL), 0, 0};
  dt_launch(p.tape, &square, dt_threads(1), &p.a);
  dt_launch_and_backward(p.tape, &square, dt_threads(1), &last);
  CHECK(dt_set_values(p.tape, last.y, &x) == DT_OK);
  dt_launch_and_backward(p.tape, &square, dt_threads(1), &p.a);
  REQUIRE_OK(p.tape);
  dt_set_values(p.tape, p.a.y, &x);
  dt_backward(p.tape);
  CHECK_ERROR(p.tape, DT_ERROR_ARGUMENT, "dt_set_values overwrote 'output'");
  dt_tape_reset(p.tape);
  dt_launch(p.tape, &square, dt_threads(1), &last);
  dt_set_values(p.tape, p.a.y, &x);
  dt_backward(p.tape);
  REQUIRE_OK(p.tape);
}

TEST(a_loop_of_waves_keeps_its_arena) {
  const size_t threads = 4096;
  for (int with_launch = 0; with_launch < 2; with_launch++) {
    dt_options options = test_options();
    const watched_memory *memory = watch_memory(&options);
    problem p = pose_on(test_tape_with(options), threads, NULL, threads);
    size_t calls = 0;
    for (int turn = 0; turn < 4; turn++) {
      calls = memory->calls;
      dt_tape_reset(p.tape);
      if (with_launch)
        dt_launch(p.tape, &square, dt_threads(1), &p.a);
      CHECK(dt_launch_and_backward(p.tape, &square, dt_threads(threads), &p.a) == DT_OK);
    }
    /* The copy of the arrays. */
    CHECK_EQUAL(memory->calls - calls, 1);
  }
}

TEST(a_reset_does_not_insist_on_the_room_that_waves_would_like) {
  const size_t threads = 4096;
  dt_options options = test_options();
  watch_memory(&options)->most_bytes = (size_t)100 << 20;
  problem p = pose_on(test_tape_with(options), threads, NULL, threads);
  for (int turn = 0; turn < 3; turn++) {
    dt_launch(p.tape, &square, dt_threads(1), &p.a);
    CHECK(dt_launch_and_backward(p.tape, &square, dt_threads(threads), &p.a) == DT_OK);
    CHECK(dt_tape_reset(p.tape) == DT_OK);
  }
}

static void check_gradients_untouched(const problem *p) {
  CHECK_EQUAL(sum_of(grads_of(p->tape, p->a.x), p->a.x.len), 0);
  CHECK_EQUAL(sum_of(grads_of(p->tape, p->a.y), p->a.y.len), p->a.y.len);
}

TEST(a_fault_in_the_last_wave_leaves_the_gradients_as_they_were) {
  problem p = pose_waves(bytes_at_once(100) / 8, 100);
  CHECK(dt_launch_and_backward(p.tape, &churn, dt_blocks(BLOCKS + 1, 32), &p.a) == DT_ERROR_KERNEL);
  check_gradients_untouched(&p);
}

TEST(a_block_that_does_not_fit_alone) {
  problem p = pose_waves(bytes_at_once(300) / BLOCKS / 2, 300);
  dt_launch_and_backward(p.tape, &churn, dt_blocks(BLOCKS, 32), &p.a);
  CHECK_ERROR(p.tape, DT_ERROR_TAPE_FULL, "bytes");
  check_gradients_untouched(&p);
}

TEST(a_kernel_that_loads_what_it_adds_to_is_refused) {
  for (int sliced = 0; sliced < 2; sliced++) {
    problem p = pose_waves(0, 0);
    xy_args a = {sliced ? dt_array_slice(p.tape, p.a.y, 0, THREADS - 32) : p.a.y, p.a.y, 0, 0};
    dt_set_values(p.tape, p.a.y, small_numbers(THREADS));
    dt_launch_and_backward(p.tape, &add_square, dt_blocks(BLOCKS - 1, 32), &a);
    CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "dt_launch_and_backward", "output");
    check_gradients_untouched(&p);
  }
}

TEST(waves_may_load_from_one_half_of_an_array_and_add_to_the_other) {
  const dt_real x[] = {3, 0};
  problem p = pose(2, x, 0);
  xy_args a = {dt_array_slice(p.tape, p.a.x, 0, 1), dt_array_slice(p.tape, p.a.x, 1, 1), 0, 0};
  dt_seed(p.tape, a.y, 1);
  CHECK(dt_launch_and_backward(p.tape, &add_square, dt_threads(1), &a) == DT_OK);
  CHECK_EQUAL(grads_of(p.tape, a.x)[0], 6);
}

TEST(repeated_calls_after_a_fused_launch_take_no_more_memory) {
  const size_t n = 256, calls = 10;
  problem p = pose(n, all_equal_to(3, n), n);
  xy_args last = {p.a.y, dt_array_create(p.tape, "last", n, NULL), 0, 0};
  dt_launch(p.tape, &fused_add_square, dt_threads(n), &p.a);
  dt_seed(p.tape, last.y, 1);
  size_t needed = 0;
  for (size_t k = 0; k < calls; k++) {
    dt_launch_and_backward(p.tape, &fused_add_square, dt_threads(n), &last);
    dt_set_values(p.tape, p.a.x, NEW(dt_real, n));
    needed = k == 1 ? dt_tape_bytes_needed(p.tape) : needed;
  }
  CHECK_EQUAL(dt_tape_bytes_needed(p.tape), needed);
  sweep(&p);
  CHECK_EQUAL(sum_of(p.dx, n), calls * n * 4 * 27);
}
