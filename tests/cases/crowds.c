/* Long sums on a few elements, where the lanes of a warp name different ones. With plain float
 * additions, 65,536 tenths come out 0.06% off, and ten million 9%. */
#include "support/huge.h"
#include "support/problem.h"

enum { TENTHS = 65536, TOO_LONG_FOR_COPIES = 100000 };

/* The threads fall into `which` classes, and each adds n tenths. */
DT_KERNEL(by_class, xy_args, t, a) {
  size_t own = dt_index(t) % (size_t)a->which;
  for (size_t k = 0; k < a->n; k++)
    dt_atomic_add(t, a->y, own, dt_scale(t, dt_load(t, a->x, own), (dt_real)0.1));
}

static void check_classes(size_t len, int classes, size_t threads, size_t turns, double tolerance) {
  problem p = pose(len, all_equal_to(1, len), len);
  p.a.n = turns;
  p.a.which = classes;
  solve(&p, &by_class, dt_threads(threads));
  double sum = 0.1 * (double)(threads * turns) / classes;
  for (int k = 0; k < classes; k++) {
    CHECK_NEAR(p.y[k], sum, 1e-4);
    CHECK_NEAR(p.dx[k], sum, tolerance);
  }
  CHECK_EQUAL(sum_of(p.dx + classes, len - (size_t)classes), 0);
}

TEST(a_short_array_does_not_drift) { check_classes(2, 2, TENTHS / 4, 8, 1e-5); }

TEST(two_elements_of_a_long_array_do_not_drift) {
  check_classes(TOO_LONG_FOR_COPIES, 2, TENTHS / 4, 8, 1e-4);
}

TEST(an_element_for_each_lane_does_not_drift) {
  check_classes(TOO_LONG_FOR_COPIES, 32, TENTHS / 4, 128, 1e-4);
}

TEST(a_launch_too_small_for_copies_does_not_drift) { check_classes(3, 3, 96, TENTHS / 32, 1e-4); }

TEST_WITH(twenty_million_tenths_in_classes_do_not_drift, ON_BOTH | LARGE) {
  need_memory(3 * GIB);
  check_classes(TOO_LONG_FOR_COPIES, 2, 20000000, 1, 1e-4);
  check_classes(TOO_LONG_FOR_COPIES, 5, 200000, 100, 1e-4);
}

DT_KERNEL(to_a_neighbour, xy_args, t, a) {
  size_t next = dt_index(t) + 1;
  for (size_t k = 0; k < a->n; k++)
    dt_atomic_add(t, a->y, next, dt_scale(t, dt_load(t, a->x, next), (dt_real)0.1));
}

/* Each term is a fifth of a last place. If a thread's draws were alike, it would mend all of its
 * adds or none. */
TEST(the_adds_of_one_thread_are_mended_evenly) {
  const size_t threads = 96, len = threads + 1;
  const dt_real start = 0x1p22F, place = 0.5F;
  problem p = pose(len, all_equal_to(1, len), len);
  p.a.n = 64;
  dt_fill(p.tape, p.a.y, start);
  dt_launch(p.tape, &to_a_neighbour, dt_threads(threads), &p.a);
  dt_seed(p.tape, p.a.x, start);
  dt_seed(p.tape, p.a.y, 1);
  dt_backward(p.tape);
  REQUIRE_OK(p.tape);
  const dt_real *y = values_of(p.tape, p.a.y), *dx = grads_of(p.tape, p.a.x);
  for (size_t i = 1; i < len; i++) {
    CHECK_NEAR(y[i] - start, 6.4, 4 * place / 6.4);
    CHECK_NEAR(dx[i] - start, 6.4, 4 * place / 6.4);
  }
}

/* by_class through shared memory, in one block. */
DT_KERNEL(by_class_in_a_block, xy_args, t, a) {
  size_t i = dt_thread_index(t), classes = (size_t)a->which;
  dt_array x = dt_shared(t, classes), y = dt_shared(t, classes);
  if (i < classes)
    dt_store(t, x, i, dt_load(t, a->x, i));
  dt_sync(t);
  for (size_t k = 0; k < a->n; k++)
    dt_atomic_add(t, y, i % classes, dt_scale(t, dt_load(t, x, i % classes), (dt_real)0.1));
  dt_sync(t);
  if (i < classes)
    dt_store(t, a->y, i, dt_load(t, y, i));
}

TEST(shared_memory_does_not_drift) {
  const size_t threads = 4;
  for (size_t classes = 1; classes <= 2; classes++) {
    problem p = pose(classes, all_equal_to(1, classes), classes);
    p.a.n = TENTHS;
    p.a.which = (int)classes;
    solve(&p, &by_class_in_a_block, dt_with_shared(dt_blocks(1, threads), 2 * classes));
    for (size_t k = 0; k < classes; k++) {
      CHECK_NEAR(p.y[k], 0.1 * (double)(threads * TENTHS) / (double)classes, 1e-4);
      CHECK_NEAR(p.dx[k], 0.1 * (double)(threads * TENTHS) / (double)classes, 1e-4);
    }
  }
}

#define HUGE_TERM 0x1p+118

DT_KERNEL(past_the_largest, xy_args, t, a) {
  size_t own = dt_index(t) % 2;
  dt_atomic_add(t, a->y, own, dt_scale(t, dt_load(t, a->x, own), (dt_real)HUGE_TERM));
}

TEST(a_sum_that_overflows_is_infinite) {
  const size_t threads = 4096;
  problem p = pose(2, all_equal_to(1, 2), 2);
  solve(&p, &past_the_largest, dt_threads(threads));
  double sum = TEST_IS_FLOAT ? INFINITY : HUGE_TERM * (double)threads / 2;
  for (int k = 0; k < 2; k++) {
    CHECK_NEAR(p.y[k], sum, TOLERANCE);
    CHECK_NEAR(p.dx[k], sum, TOLERANCE);
  }
}
