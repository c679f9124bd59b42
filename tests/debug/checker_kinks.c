/* The gradient checker where a function has no slope. */
#include "checker_terms.h"

TEST(kinks_jumps_and_edges_are_no_faults) {
  const dt_real x[] = {(dt_real)1.5, 2, (dt_real)2.5}, roots[] = {1, 0};
  const dt_real almost[] = {(dt_real)1.999};
  dt_check_result result = check_terms(CLAMPED, 3, x, 1, 0, NULL);
  check_blame(result, DT_CHECK_KINK, 1);
  CHECK_HOLDS(result.text, "1 to the left and 0 to the right, and the tape gives 1");
  check_blame(check_terms(JUMP, 3, x, 3, 0, NULL), DT_CHECK_KINK, 1);
  check_blame(check_terms(ROOT, 2, roots, 2, 0, NULL), DT_CHECK_KINK, 1);
  CHECK_EQUAL(check_terms(CLAMPED, 1, almost, 1, 0, NULL).verdict, DT_CHECK_RIGHT);
}

TEST_WITH(many_kinks_in_one_direction_are_no_fault, ON_CPU) {
  const size_t n = 256;
  dt_check_options options = DT_CHECK_OPTIONS_INIT;
  for (options.seed = 0; options.seed < 6; options.seed++) {
    dt_real *x = spread(n, -1, 3);
    for (size_t i = 0; i < n; i += options.seed % 2 ? 4 : 16)
      x[i] = 2;
    dt_verdict verdict = check_terms(CLAMPED, n, x, n, 0, &options).verdict;
    CHECK(verdict == DT_CHECK_KINK || verdict == DT_CHECK_UNCLEAR);
  }
}

TEST_WITH(a_fault_among_kinks_is_found, ON_CPU) {
  dt_real *x = spread(200, -1, 1);
  x[20] = x[150] = x[151] = 0;
  x[160] = (dt_real)0.5;
  check_blame(check_terms(RECTIFIED_AND_BAD, 200, x, 200, 160, NULL), DT_CHECK_WRONG, 160);
}

TEST(outputs_that_are_not_finite_leave_it_unclear) {
  const dt_real x[] = {1, -1};
  dt_check_result result = check_terms(ROOT, 2, x, 2, 0, NULL);
  CHECK_EQUAL(result.verdict, DT_CHECK_UNCLEAR);
  CHECK_HOLDS(result.text, "1 of 2 outputs are not finite");
}
