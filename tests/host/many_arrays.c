/* Tapes with very many arrays, slices and uploads. */
#include "kernels.h"

#include <time.h>

TEST(a_slice_ends_with_its_last_release) {
  const dt_real *x = small_numbers(4);
  problem p = pose(4, x, 1);
  dt_array twin = dt_array_slice(p.tape, p.a.x, 2, 1);
  xy_args a = {dt_array_slice(p.tape, p.a.x, 2, 1), p.a.y, 0, 0};
  dt_array_release(p.tape, twin);
  dt_tape_reset(p.tape);
  dt_launch(p.tape, &square, dt_threads(1), &a);
  dt_array_release(p.tape, a.x);
  dt_seed(p.tape, a.y, 1);
  sweep(&p);
  CHECK_EQUAL(p.dx[2], 2 * x[2]);
  dt_tape_reset(p.tape);
  dt_array other = dt_array_slice(p.tape, p.a.x, 1, 1);
  dt_launch(p.tape, &square, dt_threads(1), &a);
  CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "released");
  dt_array_release(p.tape, other);
  dt_array_release(p.tape, p.a.x);
  CHECK(dt_tape_reset(p.tape) == DT_OK);
}

/* More windows than a tape can hold at once, with resets and without. */
TEST_WITH(a_sliding_window_never_runs_out_of_slices, ON_CPU | LARGE) {
  const size_t windows = ((size_t)1 << 20) + 1;
  dt_tape *tape = test_tape();
  dt_array data = dt_array_constants(tape, "data", 2 * windows + 64, NULL);
  for (size_t k = 0; k < 2 * windows; k++) {
    REQUIRE(dt_array_release(tape, dt_array_slice(tape, data, k, 64)) == DT_OK);
    if (k < windows && k % 100 == 0)
      dt_tape_reset(tape);
  }
}

enum { WRAP, SLICE, UPLOAD, CLEAR, SET, CALLS };

static void make_call(const problem *p, int call, size_t k, dt_real *pool, void **uploads) {
  if (call == WRAP)
    dt_array_wrap(p->tape, "wrapped", 1, pool + 2 * k, pool + 2 * k + 1);
  else if (call == UPLOAD)
    uploads[k] = dt_upload(p->tape, pool, 4);
  else if (call == SET)
    dt_set_values(p->tape, dt_array_create(p->tape, "set", 1, NULL), pool);
  else
    dt_array_slice(p->tape, p->a.x, k, 1);
  if (call == CLEAR)
    dt_zero_grads(p->tape);
}

static double seconds_a_call(int call, size_t n) {
  problem p = pose(1, NULL, 1);
  dt_launch(p.tape, &square, dt_threads(1), &p.a);
  p.a.x = dt_array_constants(p.tape, "data", n, NULL);
  dt_real *pool = NEW(dt_real, 2 * n);
  void **uploads = NEW(void *, n);
  clock_t start = clock();
  for (size_t k = 0; k < n; k++)
    make_call(&p, call, k, pool, uploads);
  for (size_t k = 0; call == UPLOAD && k < n; k++)
    dt_upload_release(p.tape, uploads[k]);
  double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
  REQUIRE_OK(p.tape);
  return seconds / (double)n;
}

/* A call that looked at all its kind would take 50 times as long. Caches account for a few. */
TEST_WITH(calls_take_no_longer_on_a_crowded_tape, ON_CPU | LARGE) {
  for (int call = 0; call < CALLS; call++) {
    double few = seconds_a_call(call, 1000), many = seconds_a_call(call, 50000);
    test_context("call %d takes %g s, and then %g s", call, few, many);
    CHECK(many < 12 * few);
  }
}

static int square_step(dt_tape *tape, size_t k, void *data) {
  (void)k;
  return (int)dt_launch(tape, &square, dt_threads(1), (const xy_args *)data);
}

static int seed_result(dt_tape *tape, void *data) {
  return (int)dt_seed(tape, ((const xy_args *)data)->y, 1);
}

enum { WAVES, LOOP, SECOND_SWEEP, HIDDEN_RUN, FUSED, SET_SLICED, SCHEDULES };

static double seconds_a_schedule(int schedule, size_t slices) {
  problem p = pose_on(tape_with_slices(slices), 1, all_equal_to(1, 1), 1);
  xy_args run = {p.a.x, dt_array_constants(p.tape, "other", 1, NULL), 0, 0};
  pointer_args hidden = behind_pointer(p.tape, run);
  dt_loop loop = {2, 1, &p.a.y, 1, square_step, seed_result, &p.a};
  dt_array sliced = dt_array_create(p.tape, "sliced", 450, NULL);
  for (size_t k = 0; schedule == SET_SLICED && k < slices / 2; k++)
    dt_array_slice(p.tape, sliced, k % 225, k / 225);
  const dt_real *zeros = NEW(dt_real, sliced.len);
  clock_t start = clock();
  for (int k = 0; k < 300; k++) {
    dt_tape_reset(p.tape);
    dt_launch(p.tape, schedule == FUSED ? &fused_add_square : &square, dt_threads(1), &p.a);
    if (schedule == WAVES)
      dt_launch_and_backward(p.tape, &add_square, dt_threads(1), &p.a);
    else if (schedule == LOOP)
      dt_checkpointed_backward(p.tape, &loop);
    else if (schedule == SECOND_SWEEP)
      dt_backward(p.tape);
    else if (schedule == SET_SLICED)
      dt_set_values(p.tape, sliced, zeros);
    else
      dt_run(p.tape, &square_behind_pointer, dt_threads(1), &hidden);
    dt_backward(p.tape);
  }
  double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
  REQUIRE_OK(p.tape);
  return seconds;
}

TEST_WITH(checks_of_stamps_take_no_longer_on_a_crowded_tape, ON_CPU | LARGE) {
  for (int schedule = 0; schedule < SCHEDULES; schedule++) {
    double few = seconds_a_schedule(schedule, 1000), many = seconds_a_schedule(schedule, 100000);
    test_context("schedule %d takes %g s, and then %g s", schedule, few, many);
    CHECK(many < 5 * few);
  }
}

static dt_tape *deterministic_tape(void) {
  dt_options options = test_options();
  options.deterministic = 1;
  return test_tape_with(options);
}

/* Each turn has a new array for its sum, and a new slice of the input. */
static double seconds_of_deterministic_turns(size_t crowd) {
  problem p = pose_on(deterministic_tape(), crowd, small_numbers(crowd), 1);
  const dt_array whole = p.a.x;
  for (size_t k = 0; k < crowd; k++)
    if (k % 16)
      dt_array_slice(p.tape, whole, k, 1);
    else
      dt_array_create(p.tape, "idle", 1, NULL);
  clock_t start = 0;
  for (size_t k = 0; k <= 300; k++) {
    dt_tape_reset(p.tape);
    p.a.x = dt_array_slice(p.tape, whole, k, 2);
    p.a.y = dt_array_create(p.tape, "sum", 1 + k % 3, NULL);
    dt_launch(p.tape, &add_square, dt_threads(1), &p.a);
    dt_backward(p.tape);
    dt_array_release(p.tape, p.a.y);
    start = k ? start : clock();
  }
  double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
  REQUIRE_OK(p.tape);
  return seconds;
}

TEST_WITH(a_deterministic_sweep_takes_no_longer_on_a_crowded_tape, ON_CPU | LARGE) {
  double few = seconds_of_deterministic_turns(1000), many = seconds_of_deterministic_turns(100000);
  test_context("%g s, and then %g s", few, many);
  CHECK(many < 5 * few);
}

/* Slots go from arrays to slices and back, and tables and cells run out on the way. */
TEST(deterministic_gradients_stay_apart_while_arrays_come_and_go) {
  enum { LIVE = 40, TURNS = 160 };
  dt_tape *tape = deterministic_tape();
  const dt_array sum = dt_array_create(tape, "sum", 5, NULL);
  const dt_real *x = small_numbers(8);
  dt_array arrays[LIVE], parts[LIVE];
  for (size_t k = 0; k < TURNS; k++) {
    const size_t own = k % LIVE, other = k < LIVE ? k / 2 : k * 7 % LIVE, n = 3 + k % 3;
    dt_tape_reset(tape);
    if (k >= LIVE)
      dt_array_release(tape, arrays[own]);
    arrays[own] = dt_array_create(tape, "x", n, x);
    parts[own] = dt_array_slice(tape, arrays[own], 1, 2);
    dt_zero_grads(tape);
    const xy_args whole = {arrays[own], sum, 0, 0}, part = {parts[other], sum, 0, 0};
    dt_launch(tape, &add_square, dt_threads(n), &whole);
    dt_launch(tape, &add_square, dt_threads(2), &part);
    dt_seed(tape, sum, 1);
    dt_backward(tape);
    REQUIRE_OK(tape);
    const dt_real *by_own = grads_of(tape, arrays[own]), *by_other = grads_of(tape, arrays[other]);
    for (size_t i = 0; i < 3; i++) {
      const int in_part = i != 0;
      CHECK_EQUAL(by_own[i], 2 * x[i] * (dt_real)(1 + (own == other) * in_part));
      CHECK_EQUAL(by_other[i], 2 * x[i] * (dt_real)((own == other) + in_part));
    }
  }
}

/* The rules of waves and loops hold for arrays that the host finds only by their marks. */
TEST(a_crowded_tape_keeps_the_rules_of_waves_and_loops) {
  for (int way = 0; way < 2; way++) {
    problem p = pose_on(tape_with_slices(200), 1, all_equal_to(3, 1), 1);
    xy_args own_sum = {p.a.y, p.a.y, 0, 1};
    pointer_args hidden = behind_pointer(p.tape, own_sum);
    dt_loop loop = {3, 1, NULL, 0, square_step, seed_result, &p.a};
    if (way)
      dt_checkpointed_backward(p.tape, &loop);
    else
      dt_launch_and_backward(p.tape, &square_behind_pointer, dt_threads(1), &hidden);
    CHECK_ERROR(p.tape, way ? DT_ERROR_ARGUMENT : DT_ERROR_KERNEL, "'output'",
                way ? "not in the loop's state" : "both loads from and adds to");
  }
}

TEST(an_overwrite_is_found_in_any_of_many_slices) {
  const size_t n = 600;
  dt_tape *tape = test_tape();
  problem p = pose_on(tape, 1, all_equal_to(3, 1), n);
  const dt_array whole = p.a.y;
  for (size_t k = 0; k < n; k++)
    dt_array_slice(tape, whole, k, 1);
  for (size_t k = 0; k < n; k += n - 1) {
    p.a.y = dt_array_slice(tape, whole, k, 1);
    dt_launch(tape, &square, dt_threads(1), &p.a);
    dt_set_values(tape, dt_array_slice(tape, whole, 1, n - 2), NEW(dt_real, n));
    dt_seed(tape, p.a.y, 1);
    sweep(&p);
    CHECK_EQUAL(p.dx[0], 6);
    dt_zero_grads(tape);
    dt_set_values(tape, whole, NEW(dt_real, n));
    dt_backward(tape);
    CHECK_ERROR(tape, DT_ERROR_ARGUMENT, "dt_set_values overwrote 'output'");
    start_over(&p);
  }
}

/* Each input is a slice, whose slot lies far from that of its array and from those of the others.
 */
TEST(a_crowded_tape_keeps_what_fused_launches_loaded) {
  const size_t n = 300;
  problem p = pose_on(tape_with_slices(100), n, small_numbers(n), 1);
  xy_args overwrite = {dt_array_constants(p.tape, "zeros", n, NULL), p.a.x, 0, 0};
  pointer_args hidden = behind_pointer(p.tape, overwrite);
  for (int round = 0; round < 2; round++) {
    for (size_t k = 0; k < n; k++) {
      xy_args a = {dt_array_slice(p.tape, p.a.x, k, 1), p.a.y, 0, 0};
      if (k % 99 == 0)
        dt_launch(p.tape, &fused_add_square, dt_threads(1), &a);
    }
    dt_run(p.tape, &square_behind_pointer, dt_threads(n), &hidden);
    dt_seed(p.tape, p.a.y, 1);
    sweep(&p);
    const dt_real *x = round ? all_equal_to(4, n) : small_numbers(n);
    for (size_t k = 0; k < n; k++)
      CHECK_EQUAL(p.dx[k], k % 99 ? 0 : 2 * x[k]);
    start_over(&p);
    dt_set_values(p.tape, p.a.x, all_equal_to(4, n));
  }
}
