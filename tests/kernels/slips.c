/* Rows and axes out of range, moved handles, variables from elsewhere, and copies of a thread. */
#include "support/fusing.h"
#include "support/problem.h"

/* `n` chooses the call, and `which` is its index. */
DT_KERNEL(one_of_three, xy_args, t, a) {
  dt_mat3 m = dt_mat3_load(t, a->x, 0);
  dt_var v = a->n == 0   ? dt_mat3_row(m, a->which).y
             : a->n == 1 ? dt_mat3_column(m, a->which).y
                         : dt_const((dt_real)dt_thread_coord(t, a->which));
  dt_store(t, a->y, dt_index(t), v);
}

TEST(a_row_a_column_or_an_axis_out_of_range) {
  const char *calls[] = {"dt_mat3_row", "dt_mat3_column", "dt_thread_coord"};
  const dt_real *x = small_numbers(9), right[] = {x[7], x[5], 0};
  problem p = pose(9, x, 70);
  for (p.a.n = 0; p.a.n < COUNT(calls); p.a.n++) {
    p.a.which = 3;
    dt_launch(p.tape, &one_of_three, dt_threads(70), &p.a);
    CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "one_of_three", calls[p.a.n], "not 3");
    start_over(&p);
    p.a.which = -1;
    dt_run(p.tape, &one_of_three, dt_threads(70), &p.a);
    CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "one_of_three", calls[p.a.n], "not -1");
    start_over(&p);
    p.a.which = 2;
    solve(&p, &one_of_three, dt_threads(70));
    CHECK_EQUAL(p.y[69], right[p.a.n]);
    start_over(&p);
  }
}

/* Moves the handle of x by `n`, and that of y by `which`. */
DT_FUSED_KERNEL(square_by_moved_handles, xy_args, t, a) {
  dt_array x = a->x, y = a->y;
  x.value += a->n;
  y.value += a->which;
  dt_store(t, y, 0, dt_square(t, dt_load(t, x, 0)));
}

TEST(a_handle_that_a_kernel_moves_is_refused_unless_it_only_runs) {
  const dt_kernel *kernels[] = {&square_by_moved_handles, ordinary_twin(&square_by_moved_handles)};
  const dt_real x[] = {3, 5};
  for (int k = 0; k < 4; k++) {
    test_context("case %d", k);
    problem p = pose(2, x, 2);
    solve(&p, kernels[k / 2], dt_threads(1));
    CHECK_EQUAL(p.dx[0], 6);
    start_over(&p);
    p.a.which = k % 2;
    p.a.n = k % 2 ? 0 : 1;
    dt_launch(p.tape, kernels[k / 2], dt_threads(1), &p.a);
    CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "square_by_moved_handles", "`value` of its handle");
    start_over(&p);
    dt_run(p.tape, kernels[k / 2], dt_threads(1), &p.a);
    REQUIRE_OK(p.tape);
    CHECK_EQUAL(values_of(p.tape, p.a.y)[p.a.which], x[p.a.n] * x[p.a.n]);
  }
}

typedef struct {
  dt_array x, y;
  dt_var *kept;
  size_t keepers, distance;
} kept_args;

DT_KERNEL(keep_variable, kept_args, t, a) { a->kept[dt_index(t)] = dt_load(t, a->x, 0); }

/* With a distance, the variable comes from another thread of this launch. */
DT_KERNEL(use_kept_variable, kept_args, t, a) {
  size_t i = dt_index(t);
  dt_var x = dt_load(t, a->x, 1), other = dt_load(t, a->x, 0);
  if (a->distance) {
    a->kept[i] = other;
    dt_sync(t);
  }
  other = i < a->keepers ? a->kept[i ^ a->distance] : other;
  dt_store(t, a->y, i, dt_mul(t, x, other));
}

static void check_borrowed(size_t keepers, size_t distance, bool deterministic) {
  test_context("%zu keepers, deterministic %d", keepers, deterministic);
  dt_options options = test_options();
  options.deterministic = deterministic;
  problem p = pose_on(test_tape_with(options), 2, small_numbers(2), 64);
  dt_array room = dt_array_create(p.tape, "room", 64 * sizeof(dt_var) / sizeof(dt_real), NULL);
  kept_args a = {p.a.x, p.a.y, (dt_var *)(void *)room.value, keepers, distance};
  dt_launch(p.tape, &keep_variable, dt_blocks(1, 64), &a);
  dt_launch(p.tape, &use_kept_variable, dt_blocks(1, 64), &a);
  dt_seed(p.tape, a.y, 1);
  dt_backward(p.tape);
  CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "use_kept_variable", "another thread or launch");
}

TEST(a_variable_kept_from_another_launch) {
  for (int deterministic = 0; deterministic < 2; deterministic++) {
    check_borrowed(64, 0, deterministic);
    check_borrowed(1, 0, deterministic);
  }
}

TEST_WITH(a_variable_of_another_warp, ON_GPU) { check_borrowed(64, 32, false); }

/* C++ refuses these: see toolchain/refusals.c. */
#ifndef __cplusplus

DT_FN dt_array shared_by_copy(dt_thread t) { return dt_shared(&t, 1); }
DT_FN void store_by_copy(dt_thread t, dt_array y, size_t i, dt_var v) { dt_store(&t, y, i, v); }

DT_KERNEL(copies_its_thread, xy_args, t, a) {
  dt_array first = shared_by_copy(*t), second = shared_by_copy(*t);
  store_by_copy(*t, first, 0, dt_load(t, a->x, 0));
  store_by_copy(*t, second, 0, dt_load(t, a->x, 1));
  store_by_copy(*t, a->y, a->n, dt_mul(t, dt_load(t, first, 0), dt_load(t, second, 0)));
}

TEST(a_copy_of_a_thread_keeps_its_shared_arrays_and_its_faults) {
  const dt_real x[] = {3, 5};
  problem p = pose(2, x, 1);
  dt_shape shape = dt_with_shared(dt_blocks(1, 1), 2);
  solve(&p, &copies_its_thread, shape);
  CHECK_EQUAL(p.y[0], 15);
  CHECK_EQUAL(p.dx[0], 5);
  CHECK_EQUAL(p.dx[1], 3);
  start_over(&p);
  p.a.n = 1;
  dt_launch(p.tape, &copies_its_thread, shape, &p.a);
  CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "index 1 is out of range");
}

static dt_var add_tenth_by_copy(dt_thread t, dt_var sum, dt_var x) {
  return dt_add(&t, sum, dt_scale(&t, x, (dt_real)0.1));
}

DT_KERNEL(sums_through_copies, xy_args, t, a) {
  dt_var x = dt_load(t, a->x, 0), sum = dt_const(0);
  for (size_t k = 0; k < a->n; k++)
    sum = add_tenth_by_copy(*t, sum, x);
  dt_store(t, a->y, 0, sum);
}

TEST(a_long_sum_through_copies_of_a_thread_does_not_drift) {
  const dt_real x = 1;
  problem p = pose(1, &x, 1);
  p.a.n = 500000;
  solve(&p, &sums_through_copies, dt_threads(1));
  CHECK_NEAR(p.dx[0], 50000, 1e-4);
}

DT_FN dt_var block_sum_by_copy(dt_thread t, dt_var v) { return dt_block_sum(&t, v); }

DT_FUSED_KERNEL(meets_through_copies, xy_args, t, a) {
  dt_var x = dt_load(t, a->x, dt_index(t));
  dt_store(t, a->y, dt_index(t), block_sum_by_copy(*t, dt_mul(t, x, block_sum_by_copy(*t, x))));
}

TEST(a_fused_kernel_refuses_a_copy_of_its_thread) {
  const dt_real x[] = {3, 5};
  problem p = pose(2, x, 2);
  dt_launch(p.tape, &meets_through_copies, dt_blocks(1, 2), &p.a);
  CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "meets_through_copies", "pass it by pointer");
  start_over(&p);
  solve(&p, ordinary_twin(&meets_through_copies), dt_blocks(1, 2));
  CHECK_EQUAL(p.dx[0], 2 * 2 * (3 + 5));
}

#endif
