/* Faults known from other differentiation tools: races, launch shapes and cooperating threads. */
#include "support/huge.h"
#include "support/problem.h"

DT_KERNEL(ramp, xy_args, t, a) {
  size_t i = dt_index(t);
  dt_store(t, a->y, i, dt_scale(t, dt_load(t, a->x, 0), (dt_real)(i + 1)));
}

TEST(a_thousand_threads_share_an_input) {
  const dt_real b = 2;
  problem p = pose(1, &b, 1000);
  solve(&p, &ramp, dt_threads(1000));
  CHECK_EQUAL(sum_of(p.y, 1000), 1001000);
  CHECK_EQUAL(p.dx[0], 500500);
}

TEST(partial_warps) {
  const size_t sizes[] = {45, 1, 17, 33, 48};
  const dt_real w = 2;
  for (size_t k = 0; k < COUNT(sizes); k++) {
    size_t n = sizes[k];
    problem p = pose(1, &w, n);
    solve(&p, &ramp, dt_blocks(1, n));
    CHECK_EQUAL(sum_of(p.y, n), n * (n + 1));
    CHECK_EQUAL(2 * p.dx[0], n * (n + 1));
  }
}

/* The weight is the last element of x. */
DT_KERNEL(batches, xy_args, t, a) {
  size_t place = 0;
  for (int axis = 0; axis < 3; axis++)
    place = place * (size_t)(3 + 2 * axis) + dt_block_coord(t, axis) + dt_thread_coord(t, axis);
  for (size_t i = place; i < 210; i += 105)
    dt_store(t, a->y, i, dt_mul(t, dt_load(t, a->x, 210), dt_load(t, a->x, i)));
}

TEST(a_launch_of_3_by_5_by_7) {
  const dt_shape shapes[] = {dt_grid(3, 5, 7, 1, 1, 1), dt_grid(1, 1, 1, 3, 5, 7),
                             dt_grid(1, 5, 1, 3, 1, 7)};
  dt_real *x = all_equal_to(1, 211);
  x[210] = 2;
  for (size_t k = 0; k < COUNT(shapes); k++) {
    problem p = pose(211, x, 210);
    solve(&p, &batches, shapes[k]);
    CHECK_EQUAL(sum_of(p.y, 210), 420);
    CHECK_EQUAL(p.dx[210], 210);
    for (size_t i = 0; i < 210; i++)
      CHECK_EQUAL(p.dx[i], 2);
  }
}

DT_KERNEL(weighted_sum, xy_args, t, a) {
  dt_atomic_add(t, a->y, 0, dt_mul(t, dt_load(t, a->x, a->n), dt_load(t, a->x, dt_index(t))));
}

static problem sum_equal_terms(dt_shape shape, size_t n, dt_real w, dt_real term) {
  dt_real *x = all_equal_to(term, n + 1);
  x[n] = w;
  problem p = pose(n + 1, x, 1);
  p.a.n = n;
  solve(&p, &weighted_sum, shape);
  return p;
}

TEST(more_blocks_than_16_bits_count) {
  problem p = sum_equal_terms(dt_blocks(65537, 1), 65537, 3, 1);
  CHECK_EQUAL(p.y[0], 196611);
  CHECK_EQUAL(p.dx[65537], 65537);
  CHECK_EQUAL(p.dx[65536], 3);
}

TEST_WITH(twenty_million_terms_do_not_stall, ON_BOTH | LARGE) {
  const size_t n = 20000000;
  need_memory(3 * GIB);
  problem p = sum_equal_terms(dt_threads(n), n, 1, 1);
  CHECK_EQUAL(p.y[0], n);
  CHECK_EQUAL(p.dx[n], n);
  CHECK_EQUAL(sum_of(p.dx, n), n);
}

TEST_WITH(twenty_million_tenths_do_not_drift, ON_BOTH | LARGE) {
  const size_t n = 20000000;
  need_memory(3 * GIB);
  problem p = sum_equal_terms(dt_threads(n), n, 1, (dt_real)0.1);
  CHECK_NEAR(p.y[0], 0.1 * (double)n, TEST_IS_FLOAT ? 1e-4 : 1e-9);
  CHECK_NEAR(p.dx[n], 0.1 * (double)n, TEST_IS_FLOAT ? 1e-5 : 1e-9);
}

enum { SHARED_VALUES = 19, MANY_THREADS = 8192 + 70 };

/* All threads share the values after the first n of x. They are more than a warp holds sums for,
 * and some follow themselves. */
DT_KERNEL(shared_values, xy_args, t, a) {
  dt_var sum = dt_const(0);
  for (size_t k = 0; k < (size_t)2 * SHARED_VALUES; k++)
    sum = dt_add(t, sum, dt_scale(t, dt_load(t, a->x, a->n + k / 2), (dt_real)k));
  dt_store(t, a->y, dt_index(t), sum);
}

TEST(values_of_a_large_array_that_all_threads_share) {
  problem p = pose(MANY_THREADS + SHARED_VALUES, NULL, MANY_THREADS);
  p.a.n = MANY_THREADS;
  solve(&p, &shared_values, dt_threads(MANY_THREADS));
  CHECK_EQUAL(sum_of(p.dx, MANY_THREADS), 0);
  for (size_t k = 0; k < SHARED_VALUES; k++)
    CHECK_EQUAL(p.dx[MANY_THREADS + k], (4 * k + 1) * MANY_THREADS);
}

/* A block shares one element of y that it wrote itself, so that sum may not wait. */
DT_KERNEL(shared_after_a_store, xy_args, t, a) {
  size_t i = dt_index(t), first = i - dt_thread_index(t);
  if (i == first)
    dt_store(t, a->y, first, dt_load(t, a->x, dt_block_index(t)));
  dt_sync(t);
  if (i != first)
    dt_store(t, a->y, i, dt_load(t, a->y, first));
}

TEST(a_shared_value_that_the_launch_wrote) {
  const size_t blocks = 130, block = 64;
  problem p = pose(blocks, NULL, blocks * block);
  solve(&p, &shared_after_a_store, dt_blocks(blocks, block));
  for (size_t k = 0; k < blocks; k++)
    CHECK_EQUAL(p.dx[k], block);
}

DT_KERNEL(broadcast, xy_args, t, a) {
  size_t i = dt_index(t);
  dt_array cell = dt_shared(t, 1);
  if (i == 3)
    dt_store(t, cell, 0, dt_load(t, a->x, i));
  dt_sync(t);
  dt_store(t, a->y, i, dt_scale(t, dt_load(t, cell, 0), (dt_real)(i + 1)));
}

TEST(a_broadcast_through_shared_memory) {
  problem p = pose(64, all_equal_to(2, 64), 64);
  solve(&p, &broadcast, dt_with_shared(dt_blocks(1, 64), 1));
  CHECK_EQUAL(sum_of(p.y, 64), 4160);
  for (size_t i = 0; i < 64; i++)
    CHECK_EQUAL(p.dx[i], i == 3 ? 2080 : 0);
}

DT_KERNEL(joint_dot, xy_args, t, a) {
  size_t i = dt_index(t);
  dt_var dot = dt_block_sum(t, dt_mul(t, dt_load(t, a->x, i), dt_load(t, a->x, 4 + i)));
  if (i == 0)
    dt_store(t, a->y, 0, dot);
}

TEST(four_threads_form_a_dot_product) {
  const dt_real x[] = {1, 2, 3, 4, 5, 6, 7, 8};
  problem p = pose(8, x, 1);
  solve(&p, &joint_dot, dt_blocks(1, 4));
  CHECK_EQUAL(p.y[0], 70);
  for (size_t i = 0; i < 8; i++)
    CHECK_EQUAL(p.dx[i], x[(i + 4) % 8]);
}

DT_KERNEL(joint_maximum, xy_args, t, a) {
  dt_var most = dt_block_max(t, dt_square(t, dt_load(t, a->x, dt_index(t))));
  if (dt_index(t) == 0)
    dt_store(t, a->y, 0, most);
}

TEST(three_threads_take_a_maximum) {
  const dt_real x[] = {1, -3, 2};
  problem p = pose(3, x, 1);
  solve(&p, &joint_maximum, dt_blocks(1, 3));
  CHECK_EQUAL(p.y[0], 9);
  for (size_t i = 0; i < 3; i++)
    CHECK_EQUAL(p.dx[i], i == 1 ? -6 : 0);
}
