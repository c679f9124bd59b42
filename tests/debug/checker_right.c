/* The gradient checker raises no false alarm. */
#include "checker_terms.h"

TEST(right_gradients_pass_at_any_scale) {
  const dt_real mixed[] = {(dt_real)0.3, -2, 0, (dt_real)1e-9, 300},
                near_one[] = {1, (dt_real)1.002};
  const dt_real tiny[] = {(dt_real)1e-20, (dt_real)1e-3, (dt_real)1e20}, zeros[] = {0, 0};
  CHECK_EQUAL(check_terms(SMOOTH, 5, mixed, 5, 0, NULL).verdict, DT_CHECK_RIGHT);
  CHECK_EQUAL(check_terms(SMOOTH, 4, mixed, 1, 0, NULL).verdict, DT_CHECK_RIGHT);
  CHECK_EQUAL(check_terms(STEEP, 2, near_one, 2, 0, NULL).verdict, DT_CHECK_RIGHT);
  CHECK_EQUAL(check_terms(LOGARITHM, 3, tiny, 3, 0, NULL).verdict, DT_CHECK_RIGHT);
  CHECK_EQUAL(check_terms(FLAT, 2, zeros, 2, 0, NULL).verdict, DT_CHECK_RIGHT);
  dt_check_result large = check_terms(SMOOTH, 2000, spread(2000, -3, 3), 1, 0, NULL);
  CHECK_EQUAL(large.verdict, DT_CHECK_RIGHT);
  CHECK(large.runs < 200);
}

TEST(a_large_sum_that_starts_at_zero_passes) {
  for (size_t n = 1; n <= 100; n *= 10)
    CHECK_EQUAL(check_terms(FLAT, n, spread(n, 1000, 3000), 1, 0, NULL).verdict, DT_CHECK_RIGHT);
}

TEST_WITH(rounding_noise_is_never_taken_for_a_fault, ON_CPU) {
  dt_check_options options = DT_CHECK_OPTIONS_INIT;
  for (options.seed = 0; options.seed < 8; options.seed++) {
    size_t n = 40 + 9 * options.seed;
    const dt_real *x = spread(n, -3, 3 + (double)options.seed);
    CHECK(check_terms(CANCELLING, n, x, n, 0, &options).verdict != DT_CHECK_WRONG);
    CHECK(check_terms(CANCELLING, n, x, 1, 0, &options).verdict != DT_CHECK_WRONG);
    CHECK(check_terms(RECTIFIED, 20 * n, spread(20 * n, -1, 1), 1, 0, &options).verdict !=
          DT_CHECK_WRONG);
  }
}

TEST_WITH(gradients_of_zero_beside_a_vast_element_are_confirmed_in_outputs_of_their_own, ON_CPU) {
  const size_t n = 200, faulty = 77;
  dt_real *x = spread(n, -1.5, 1.5);
  x[0] = (dt_real)1e12;
  x[faulty] = 1;
  check_blame(check_terms(LOST, n, x, n, faulty, NULL), DT_CHECK_WRONG, faulty);
  CHECK_EQUAL(check_terms(LOST, n, x, n, n, NULL).verdict, DT_CHECK_RIGHT);
  CHECK(check_terms(LOST, n, x, 1, faulty, NULL).verdict >= DT_CHECK_UNCLEAR);
}

/* Most slopes are far below the rounding of the sum, and some are 0 by underflow. */
TEST_WITH(a_long_tail_of_tiny_gradients_is_right, ON_CPU) {
  for (size_t n = 50; n <= 500; n *= 10) {
    dt_real *x = spread(n, UNDERFLOWING, -1);
    x[0] = 1;
    CHECK_EQUAL(check_terms(BAD_TAIL, n, x, 1, n, NULL).verdict, DT_CHECK_RIGHT);
  }
}

TEST_WITH(a_kernel_that_refuses_a_far_step_is_no_error, ON_CPU) {
  const size_t n = 200;
  dt_real *x = spread(n, UNDERFLOWING, -1);
  x[0] = 1;
  problem p = pose(n, x, 1);
  p.a.which = BAD_TAIL;
  p.a.n = n;
  dt_check_result result;
  CHECK(dt_check_kernel(p.tape, &terms_in_bounds, dt_threads(n), &p.a, NULL, &result) == DT_OK);
  CHECK_EQUAL(result.verdict, DT_CHECK_RIGHT);
  CHECK_EQUAL(sum_of(values_of(p.tape, p.a.x), n), sum_of(x, n));
}

TEST(a_flat_that_wide_steps_pass_over_is_no_fault) {
  const dt_real x[] = {5, 0x1p-32};
  CHECK(check_terms(THRESHOLD, 2, x, 2, 0, NULL).verdict != DT_CHECK_WRONG);
  CHECK(check_terms(THRESHOLD, 1, x + 1, 1, 0, NULL).verdict != DT_CHECK_WRONG);
}
