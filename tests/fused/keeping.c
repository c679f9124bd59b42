/* What the library keeps for the second run of a fused kernel, and what it finds changed. */
#include "twins.h"

#define N 600

/* y += sin(x), then x = x y with `which`. */
DT_FUSED_KERNEL(advance, xy_args, t, a) {
  size_t i = dt_index(t);
  dt_var x = dt_load(t, a->x, i), y = dt_add(t, dt_load(t, a->y, i), dt_sin(t, x));
  dt_store(t, a->y, i, y);
  if (a->which)
    dt_store(t, a->x, i, dt_cos(t, dt_mul(t, x, y)));
}

DT_FUSED_KERNEL(cubes, xy_args, t, a) {
  dt_var x = dt_load(t, a->x, dt_index(t));
  dt_atomic_add(t, a->y, dt_index(t), dt_mul(t, x, dt_square(t, x)));
}

DT_KERNEL(clobber, dt_array, t, a) { dt_store(t, *a, dt_index(t), dt_const(7)); }

static int clobber_on_host(dt_tape *tape, const void *data) {
  return dt_run(tape, &clobber, dt_threads(((const dt_array *)data)->len), data);
}

static void chain(problem *p, const dt_kernel *kernel, dt_shape shape) {
  for (int k = 0; k < 6; k++) {
    p->a.which = k % 3;
    dt_launch(p->tape, k == 4 ? ordinary_twin(kernel) : kernel, shape, &p->a);
  }
}

TEST(a_chain_of_updates_in_place) {
  twin_case c = {&advance, dt_threads(N), N, 0, 0};
  CHECK_EQUAL(dissolved(check_work(c, chain).tape, 5), FUSES);
}

enum { BY_LAUNCH, BY_SLICE, BY_FILL, BY_COPY, BY_SET, BY_RUN, BY_HOST_STEP, BY_NEW_WRAP, WAYS };

static void overwrite(dt_tape *tape, dt_array x, int way) {
  dt_array part = dt_array_slice(tape, x, 10, 100);
  if (way == BY_NEW_WRAP)
    part = dt_array_wrap(tape, "other name", 100, x.value, NULL);
  if (way == BY_LAUNCH)
    dt_launch(tape, &clobber, dt_threads(x.len), &x);
  else if (way == BY_SLICE || way == BY_NEW_WRAP)
    dt_launch(tape, &clobber, dt_threads(part.len), &part);
  else if (way == BY_FILL)
    dt_fill(tape, part, 3);
  else if (way == BY_COPY)
    dt_copy(tape, x, dt_array_constants(tape, "zeros", x.len, NULL));
  else if (way == BY_SET)
    dt_set_values(tape, x, all_equal_to(5, x.len));
  else if (way == BY_RUN)
    dt_run(tape, &clobber, dt_threads(x.len), &x);
  else
    dt_host_step(tape, clobber_on_host, NULL, &x, sizeof x);
}

static void launch_and_overwrite(problem *p, const dt_kernel *kernel, dt_shape shape) {
  dt_launch(p->tape, kernel, shape, &p->a);
  overwrite(p->tape, p->a.x, p->a.which);
  dt_launch(p->tape, kernel, shape, &p->a);
}

TEST(anything_may_overwrite_an_input) {
  for (int way = 0; way < WAYS; way++) {
    twin_case c = {&cubes, dt_threads(N), N, 0, way};
    CHECK_EQUAL(dissolved(check_work(c, launch_and_overwrite).tape, 0), FUSES);
  }
}

TEST(only_what_is_overwritten_is_copied) {
  const size_t n = 30000, bytes = n * sizeof(dt_real);
  problem p = pose(n, mixed_numbers(n, 1), n);
  xy_args onwards = {p.a.y, dt_array_create(p.tape, "last", n, NULL), 0, 0};
  dt_launch(p.tape, &cubes, dt_blocks(n / 250, 250), &p.a);
  dt_launch(p.tape, &cubes, dt_blocks(n / 250, 250), &onwards);
  dt_fill(p.tape, onwards.y, 0);
  size_t before = dt_tape_bytes_needed(p.tape);
  CHECK(!FUSES || before < bytes / 2);
  dt_fill(p.tape, p.a.x, 1);
  dt_fill(p.tape, p.a.x, 2);
  CHECK(!FUSES || (dt_tape_bytes_needed(p.tape) - before) / bytes == 1);
}

TEST(a_second_sweep_sees_the_old_inputs) {
  problem p = pose(N, all_equal_to(2, N), N);
  solve(&p, &cubes, dt_threads(N));
  dt_set_values(p.tape, p.a.x, all_equal_to(5, N));
  dt_zero_grads(p.tape);
  dt_seed(p.tape, p.a.y, 2);
  sweep(&p);
  CHECK_EQUAL(sum_of(p.dx, N), 24 * N);
}

TEST(an_update_after_the_sweep_needs_no_room) {
  const size_t n = 40000;
  dt_options options = test_options();
  options.max_bytes = FUSES ? 64 << 10 : 0;
  problem p = pose_on(test_tape_with(options), n, all_equal_to(1, n), n);
  for (int k = 1; k < 4; k++) {
    solve(&p, &cubes, dt_blocks(n / 250, 250));
    CHECK_EQUAL(p.dx[n - 1], 3 * k * k);
    dt_set_values(p.tape, p.a.x, all_equal_to((dt_real)k + 1, n));
    start_over(&p);
  }
  REQUIRE_OK(p.tape);
}

TEST(a_second_sweep_without_that_room_is_an_error) {
  const size_t n = 40000;
  dt_options options = test_options();
  options.max_bytes = 64 << 10;
  problem p = pose_on(test_tape_with(options), n, all_equal_to(1, n), n);
  solve(&p, &cubes, dt_blocks(n / 250, 250));
  dt_set_values(p.tape, p.a.x, all_equal_to(2, n));
  dt_zero_grads(p.tape);
  dt_backward(p.tape);
  CHECK_ERROR(p.tape, DT_ERROR_TAPE_FULL, "cubes", "no room to keep");
}

TEST(a_copy_that_does_not_fit_is_a_full_tape) {
  const size_t n = 40000;
  dt_options options = test_options();
  options.max_bytes = 64 << 10;
  problem p = pose_on(test_tape_with(options), n, all_equal_to(1, n), n);
  dt_launch(p.tape, &advance, dt_blocks(n / 250, 250), &p.a);
  dt_seed(p.tape, p.a.y, 1);
  dt_backward(p.tape);
  CHECK_EQUAL(dt_tape_sync(p.tape), DT_ERROR_TAPE_FULL);
  CHECK_NEAR(values_of(p.tape, p.a.y)[n - 1], sin(1.0), TOLERANCE);
  CHECK_EQUAL(sum_of(grads_of(p.tape, p.a.x), n), 0);
}

static void sweep_the_last_at_once(problem *p, const dt_kernel *kernel, dt_shape shape) {
  dt_launch(p->tape, kernel, shape, &p->a);
  xy_args last = {p->a.x, dt_array_create(p->tape, "last", N, NULL), 0, p->a.which};
  dt_seed(p->tape, last.y, 3);
  dt_launch_and_backward(p->tape, p->a.n ? ordinary_twin(kernel) : kernel, shape, &last);
  CHECK_EQUAL(dt_tape_launches(p->tape), 1);
}

TEST(dt_launch_and_backward_may_overwrite_what_an_earlier_launch_needs) {
  for (size_t in_waves = 0; in_waves < 2; in_waves++) {
    twin_case c = {&advance, dt_threads(N), N, in_waves, 1};
    check_work(c, sweep_the_last_at_once);
  }
}

typedef struct {
  const dt_kernel *kernel;
  xy_args a;
} looping;

static int take_step(dt_tape *tape, size_t k, void *data) {
  const looping *l = (const looping *)data;
  return (void)k, dt_launch(tape, l->kernel, dt_threads(N), &l->a);
}

static int finish(dt_tape *tape, void *data) { return dt_seed(tape, ((looping *)data)->a.y, 1); }

TEST(a_checkpointed_loop_after_a_fused_launch) {
  const dt_kernel *kernels[] = {&advance, ordinary_twin(&advance)};
  dt_real *grads[2];
  for (size_t k = 0; k < 2; k++) {
    problem p = pose(N, mixed_numbers(N, 1), N);
    dt_launch(p.tape, kernels[k], dt_threads(N), &p.a);
    looping l = {kernels[k], {p.a.x, p.a.y, 0, 1}};
    dt_array state[] = {p.a.x, p.a.y};
    dt_loop loop;
    memset(&loop, 0, sizeof loop);
    loop.steps = 5, loop.snapshots = 2, loop.state = state, loop.state_count = 2;
    loop.step = take_step, loop.finish = finish, loop.data = &l;
    dt_checkpointed_backward(p.tape, &loop);
    sweep(&p);
    grads[k] = p.dx;
  }
  check_alike("gradient", grads[0], grads[1], N, false);
}

typedef struct {
  dt_array x, y;
  const dt_real *numbers; /* an index for each thread, and then a factor for each */
} raw_args;

DT_FUSED_KERNEL(by_index, raw_args, t, a) {
  size_t i = dt_index(t);
  dt_var x = dt_load(t, a->x, (size_t)a->numbers[i]);
  dt_store(t, a->y, i, dt_scale(t, dt_square(t, x), a->numbers[a->y.len + i]));
}

/* dt_run does not know of what it writes through a raw pointer. */
typedef struct {
  dt_real *cell, value;
} poke_args;

DT_KERNEL(poke, poke_args, t, a) { a->cell[dt_index(t)] = a->value; }

static raw_args pose_raw(dt_tape *tape, size_t n) {
  dt_real *numbers = all_equal_to(2, 2 * n);
  for (size_t i = 0; i < n; i++)
    numbers[i] = (dt_real)(n - 1 - i);
  raw_args a = {dt_array_create(tape, "x", n, all_equal_to(3, n)),
                dt_array_create(tape, "y", n, NULL),
                (const dt_real *)dt_upload(tape, numbers, 2 * n * sizeof *numbers)};
  return a;
}

TEST(a_change_behind_the_back_of_the_library_is_an_error) {
  const size_t n = 6400;
  for (int what = 0; FUSES && what < 3; what++) {
    dt_tape *tape = test_tape(), *other = test_tape();
    raw_args a = pose_raw(tape, n);
    dt_launch(tape, &by_index, dt_blocks(n / 64, 64), &a);
    REQUIRE_OK(tape);
    /* One index, one value, or all factors. */
    dt_real *cells[] = {(dt_real *)a.numbers + 4321, a.x.value + 1234, (dt_real *)a.numbers + n};
    poke_args change = {cells[what], 4};
    dt_run(other, &poke, dt_threads(what == 2 ? n : 1), &change);
    REQUIRE_OK(other);
    dt_seed(tape, a.y, 1);
    dt_backward(tape);
    CHECK_ERROR(tape, DT_ERROR_KERNEL, "by_index", "raw pointers");
  }
}

/* Only a sample of blocks shows this change. */
TEST(a_change_of_raw_factors_is_found_again_after_each_reset) {
  dt_tape *tape = test_tape();
  raw_args a = pose_raw(tape, N);
  for (int k = 0; FUSES && k < 5; k++) {
    poke_args change = {(dt_real *)a.numbers + N, (dt_real)(k + 3)};
    dt_launch(tape, &by_index, dt_threads(N), &a);
    dt_run(tape, &poke, dt_threads(N), &change);
    dt_seed(tape, a.y, 1);
    dt_backward(tape);
    CHECK_ERROR(tape, DT_ERROR_KERNEL, "by_index", "raw pointers");
    dt_tape_reset(tape);
  }
}

TEST(uploads_and_arrays_may_be_released_before_the_sweep) {
  dt_tape *tape = test_tape(), *other = test_tape();
  raw_args a = pose_raw(tape, N);
  dt_array owner = dt_array_create(other, "owner", N, all_equal_to(3, N));
  REQUIRE_OK(other);
  a.x = dt_array_wrap(tape, "lent", N, owner.value, owner.grad);
  dt_launch(tape, &by_index, dt_threads(N), &a);
  dt_upload_release(tape, a.numbers);
  dt_array_release(tape, a.x);
  REQUIRE_OK(tape);
  dt_set_values(other, owner, all_equal_to(9, N));
  dt_upload(tape, all_equal_to(0, (size_t)2 * N), (size_t)2 * N * sizeof(dt_real));
  dt_seed(tape, a.y, 1);
  dt_backward(tape);
  REQUIRE_OK(tape);
  CHECK_EQUAL(sum_of(grads_of(other, owner), N), 12 * N);
}

TEST(arrays_that_share_values_take_the_ordinary_tape) {
  problem p = pose(N, all_equal_to(2, N), N);
  dt_array twin = dt_array_wrap(p.tape, "twin", N, p.a.x.value, NULL);
  solve(&p, &cubes, dt_threads(N));
  CHECK(!dissolved(p.tape, 0));
  dt_array_release(p.tape, twin);
  start_over(&p);
  solve(&p, &cubes, dt_threads(N));
  CHECK_EQUAL(dissolved(p.tape, 0), FUSES);
  CHECK_EQUAL(p.dx[0], 12);
}
