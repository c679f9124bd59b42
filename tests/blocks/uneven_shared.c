/* Threads that differ in their shared arrays get an error, and never another's elements or a hang.
 */
#include "support/problem.h"

enum slip { NO_SLIP, OTHER_SIZE, OTHER_ORDER, ONE_MORE, ONE_MORE_ALIKE, ONE_MORE_LAST, NONE_TAKEN };

#define MANY_CALLS 70

/* The first `n` threads of a block make the slip. Without one, y is the sum of x. */
DT_FN void sum_through_tile(dt_thread *t, const xy_args *a) {
  int slip = dt_thread_index(t) < a->n ? a->which : NO_SLIP;
  size_t size = dt_block_size(t);
  if (slip == ONE_MORE || slip == ONE_MORE_ALIKE)
    dt_shared(t, slip == ONE_MORE ? 1 : size);
  dt_array tile = dt_shared(t, slip == OTHER_SIZE || slip == OTHER_ORDER ? size + 1
                               : slip == NONE_TAKEN                      ? 0
                                                                         : size);
  if (a->which == OTHER_ORDER)
    dt_shared(t, slip ? size : size + 1);
  if (slip == ONE_MORE_LAST)
    dt_shared(t, 1);
  if (tile.len)
    dt_store(t, tile, dt_thread_index(t), dt_load(t, a->x, dt_thread_index(t)));
  dt_sync(t);
  if (tile.len)
    dt_atomic_add(t, a->y, 0, dt_load(t, tile, size - 1 - dt_thread_index(t)));
}

DT_KERNEL(uneven_tiles, xy_args, t, a) {
  for (int k = 0; k < (a->y.len > 1 ? MANY_CALLS : 0); k++)
    dt_shared(t, 1);
  sum_through_tile(t, a);
}

static void check_slips(size_t outputs, size_t threads, size_t slipping) {
  problem p = pose(threads, small_numbers(threads), outputs);
  dt_shape shape = dt_with_shared(dt_blocks(1, threads), 3 * threads + MANY_CALLS);
  p.a.n = slipping;
  for (p.a.which = OTHER_SIZE; p.a.which <= NONE_TAKEN; p.a.which++) {
    test_context("slip %d by %zu of %zu threads", p.a.which, slipping, threads);
    dt_launch(p.tape, &uneven_tiles, shape, &p.a);
    CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "uneven_tiles", "differ in their calls of dt_shared");
    start_over(&p);
    dt_run(p.tape, &uneven_tiles, shape, &p.a);
    CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "differ in their calls of dt_shared");
    start_over(&p);
  }
  p.a.which = NO_SLIP;
  solve(&p, &uneven_tiles, shape);
  CHECK_EQUAL(p.y[0], sum_of(small_numbers(threads), threads));
  CHECK_EQUAL(sum_of(p.dx, threads), threads);
}

TEST(lanes_of_a_warp_that_differ) {
  check_slips(1, 2, 1);
  check_slips(1, 70, 1);
  check_slips(1, 70, 69);
}

TEST(whole_warps_that_differ) { check_slips(1, 96, 32); }

TEST(threads_that_differ_after_many_arrays) { check_slips(2, 33, 32); }

DT_KERNEL(uneven_scratch, xy_args, t, a) {
  dt_shared(t, 1 + (dt_thread_index(t) < a->n));
  dt_store(t, dt_shared(t, 64), dt_thread_index(t), dt_load(t, a->x, 0));
}

/* Wraps one half of y or the other. */
DT_KERNEL(uneven_wraps, xy_args, t, a) {
  dt_shared_wrap(t, a->y.value + (dt_thread_index(t) < a->n), 1);
}

TEST(sizes_and_buffers_that_differ_with_no_barrier) {
  const dt_kernel *kernels[] = {&uneven_scratch, &uneven_wraps};
  for (size_t k = 0; k < 2 * COUNT(kernels); k++) {
    problem p = pose(1, NULL, 2);
    p.a.n = k % 2 ? 32 : 1;
    dt_launch(p.tape, kernels[k / 2], dt_with_shared(dt_blocks(2, 64), 66), &p.a);
    CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "differ in their calls of dt_shared");
  }
}

/* Odd threads name the two arrays the other way round. With `n`, they move a handle too. */
DT_KERNEL(swapped_tiles, xy_args, t, a) {
  size_t i = dt_thread_index(t);
  dt_array plain, squares;
  if (i % 2) {
    squares = dt_shared(t, 64);
    plain = dt_shared(t, 64);
    plain.value += a->n;
  } else {
    plain = dt_shared(t, 64);
    squares = dt_shared(t, 64);
  }
  dt_var x = dt_load(t, a->x, i);
  dt_store(t, plain, i, x);
  dt_store(t, squares, i, dt_square(t, x));
  dt_sync(t);
  dt_store(t, a->y, i, dt_load(t, plain, i ^ 1));
}

TEST(the_order_of_the_calls_names_the_arrays_in_values_and_gradients_alike) {
  const dt_real *x = small_numbers(64);
  problem p = pose(64, x, 64);
  solve(&p, &swapped_tiles, dt_with_shared(dt_blocks(1, 64), 128));
  for (size_t i = 0; i < 64; i++) {
    CHECK_EQUAL(p.y[i ^ 1], x[i] * x[i]);
    CHECK_EQUAL(p.dx[i], 2 * x[i]);
  }
}

TEST(a_moved_handle_of_a_shared_array_is_refused) {
  problem p = pose(64, NULL, 64);
  p.a.n = 1;
  dt_launch(p.tape, &swapped_tiles, dt_with_shared(dt_blocks(1, 64), 128), &p.a);
  CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "`value` of its handle was changed");
}
