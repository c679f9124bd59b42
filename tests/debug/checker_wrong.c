/* The gradient checker finds a wrong gradient, and blames its element. */
#include "checker_terms.h"

TEST(a_wrong_partial_and_a_cut_gradient_are_traced_to_their_element) {
  const dt_real x[] = {1, 2, 3, 4};
  dt_check_result result = check_terms(BAD_PARTIAL, 4, x, 1, 2, NULL);
  check_blame(result, DT_CHECK_WRONG, 2);
  CHECK_NEAR(result.by_tape, 27 * 1.02, 1e-3);
  CHECK_NEAR(result.by_differences, 27, 1e-3);
  CHECK_HOLDS(result.text, "wrong at input[2]");
  check_blame(check_terms(NAN_PARTIAL, 4, x, 4, 1, NULL), DT_CHECK_WRONG, 1);
  check_blame(check_terms(CUT, 4, x, 4, 3, NULL), DT_CHECK_WRONG, 3);
  result = check_terms(CUT, 500, spread(500, 1, 2), 500, 377, NULL);
  check_blame(result, DT_CHECK_WRONG, 377);
  CHECK(result.runs < 1000);
}

/* In the second half of the cases, half of the elements rightly have no gradient. */
TEST_WITH(one_element_of_many_that_lost_its_whole_gradient_is_found, ON_BOTH | LARGE) {
  const size_t n = 30000, places[] = {0, 12345, n - 1};
  for (size_t k = 0; k < 2 * COUNT(places); k++) {
    size_t faulty = places[k % COUNT(places)], outputs = k % 2 ? n : 1;
    dt_real *x = spread(n, k < COUNT(places) ? 0.5 : -1.5, 1.5);
    x[faulty] = 1;
    check_blame(check_terms(LOST, n, x, outputs, faulty, NULL), DT_CHECK_WRONG, faulty);
    CHECK_EQUAL(check_terms(LOST, n, x, outputs, n, NULL).verdict, DT_CHECK_RIGHT);
  }
}

TEST_WITH(one_element_of_many_whose_gradient_is_a_tenth_off_is_found, ON_BOTH | LARGE) {
  const size_t n = 30000, places[] = {0, 12345};
  const dt_real *x = spread(n, 0.5, 1.5);
  for (size_t k = 0; k < COUNT(places); k++)
    check_blame(check_terms(BAD_TAIL, n, x, n, places[k], NULL), DT_CHECK_WRONG, places[k]);
  CHECK_EQUAL(check_terms(BAD_TAIL, n, x, n, n, NULL).verdict, DT_CHECK_RIGHT);
}

typedef struct {
  xy_args terms;
  dt_real noise;
} noisy_args;

DT_KERNEL(noisy_terms, noisy_args, t, a) {
  dt_var sum = dt_const(a->noise);
  for (size_t i = 0; i < a->terms.x.len; i++) {
    dt_var x = dt_load(t, a->terms.x, i);
    sum = dt_add(t, sum, dt_square(t, i == a->terms.n ? dt_detach(x) : x));
  }
  dt_atomic_add(t, a->terms.y, 0, sum);
}

/* Each run is a little off, as a long sum of atomic adds is on a GPU. */
static int add_with_noise(dt_tape *tape, const void *data) {
  const changing_sum *sum = (const changing_sum *)data;
  *sum->random = *sum->random * 1664525U + 1013904223U;
  double most = TEST_IS_FLOAT ? 0.01 : 1e-5; /* about twice the default step */
  noisy_args args = {sum->terms, (dt_real)(most * *sum->random / UINT32_MAX)};
  return (int)dt_launch(tape, &noisy_terms, dt_threads(1), &args);
}

TEST_WITH(a_lost_gradient_is_traced_to_its_element_in_a_noisy_sum, ON_CPU) {
  const size_t n = 100, faulty = 37;
  dt_real *x = spread(n, 0.5, 1.5);
  x[faulty] = 1;
  for (uint32_t seed = 0; seed < 40; seed++) {
    problem p = pose(n, x, 1);
    p.a.n = faulty;
    uint32_t random = seed;
    changing_sum sum = {p.a, &random};
    dt_check_result result;
    dt_check(p.tape, add_with_noise, &sum, NULL, &result);
    REQUIRE_OK(p.tape);
    test_context("seed %u: %s", seed, result.text);
    check_blame(result, DT_CHECK_WRONG, faulty);
  }
}

/* In double, each further direction would find the element again, by hundreds of runs. */
TEST_WITH(a_lost_gradient_that_drowns_in_a_sum_is_not_called_right, ON_CPU | LARGE) {
  const size_t n = 1500000;
  dt_check_options options = DT_CHECK_OPTIONS_INIT;
  if (!TEST_IS_FLOAT)
    options.directions = 1;
  CHECK(check_terms(LOST, n, spread(n, 0.5, 1.5), 1, 77, &options).verdict >= DT_CHECK_UNCLEAR);
}

/* One huge element, a tenth of them or most of them; the others have a gradient, or half, or none.
 */
TEST_WITH(a_lost_gradient_beside_huge_elements_is_not_called_right, ON_CPU) {
  const size_t faulty = 77;
  const double huge = TEST_IS_FLOAT ? 1e3 : 3e7;
  const struct {
    size_t n, huge_count;
    double huge, from, to;
  } cases[] = {{30000, 1, 3e7, 0.5, 1.5},        {200, 1, huge, -1.5, 1.5},
               {200, 20, huge / 5, -1.5, 1.5},   {200, 1, huge, -1.5, -0.5},
               {200, 70, huge / 10, -1.5, -0.5}, {200, 1, 1e12, 0.5, 1.5}};
  for (size_t k = 0; k < COUNT(cases); k++) {
    size_t n = cases[k].n;
    dt_real *x = spread(n, cases[k].from, cases[k].to);
    for (size_t i = 0; i < cases[k].huge_count; i++)
      x[i] = (dt_real)cases[k].huge;
    x[faulty] = (dt_real)0.7;
    CHECK(check_terms(LOST, n, x, 1, faulty, NULL).verdict >= DT_CHECK_UNCLEAR);
    CHECK(check_order(LOST, n, x, faulty, 0).verdict >= DT_CHECK_UNCLEAR);
    CHECK_EQUAL(check_order(LOST, n, x, n, 0).verdict, DT_CHECK_RIGHT);
    if (k > 0) {
      check_blame(check_terms(LOST, n, x, n, faulty, NULL), DT_CHECK_WRONG, faulty);
      CHECK_EQUAL(check_terms(LOST, n, x, n, n, NULL).verdict, DT_CHECK_RIGHT);
    }
  }
}

/* One term grows over four decades, until its rounding hides the others. Most of the sums change
 * their order from run to run. */
TEST_WITH(the_rounding_of_a_sum_neither_makes_nor_hides_a_fault, ON_CPU) {
  const size_t lengths[] = {30, 200, 1000};
  for (uint32_t seed = 1; seed < 500; seed += 2) {
    size_t n = lengths[seed % COUNT(lengths)], faulty = 17;
    uint32_t order = seed % 7 < 2 ? 0 : seed;
    dt_real *x = spread(n, seed % 4 == 1 ? 0.5 : -1.5, 1.5);
    x[0] = (dt_real)pow(10, (TEST_IS_FLOAT ? 1 : 4) + seed / 125.0);
    x[faulty] = (dt_real)(seed % 5 ? 0.7 : 0.5);
    dt_verdict right = check_order(LOST, n, x, n, order).verdict;
    CHECK(right == DT_CHECK_RIGHT || right == DT_CHECK_UNCLEAR);
    CHECK(check_order(LOST, n, x, faulty, order).verdict >= DT_CHECK_UNCLEAR);
  }
}

typedef struct {
  xy_args terms;
  size_t *runs;
} counted_sum;

static int add_huge_term_last_at_first(dt_tape *tape, const void *data) {
  const counted_sum *sum = (const counted_sum *)data;
  order_args args = {sum->terms, (*sum->runs)++ == 0};
  return (int)dt_launch(tape, &terms_in_order, dt_threads(1), &args);
}

/* Small terms that follow a huge one are rounded away, so the first run's sum is the largest. */
TEST_WITH(a_first_run_that_rounds_unlike_the_others_is_no_kink, ON_CPU) {
  const size_t n = 3000;
  dt_real *x = spread(n, 0.5, 1.5);
  x[0] = (dt_real)(TEST_IS_FLOAT ? 1e4 : 3e8);
  problem p = pose(n, x, 1);
  p.a.which = LOST;
  p.a.n = n;
  size_t runs = 0;
  counted_sum sum = {p.a, &runs};
  dt_check_result result;
  dt_check(p.tape, add_huge_term_last_at_first, &sum, NULL, &result);
  REQUIRE_OK(p.tape);
  test_context("%s", result.text);
  CHECK(result.verdict == DT_CHECK_RIGHT || result.verdict == DT_CHECK_UNCLEAR);
}

/* An array this short is checked element by element. */
TEST(a_lost_gradient_beside_a_huge_element_of_a_short_array_is_not_called_right) {
  for (int power = 2; power <= 12; power++) {
    dt_real *x = spread(8, 0.5, 1.5);
    x[0] = (dt_real)(3 * pow(10, power));
    CHECK(check_terms(LOST, 8, x, 1, 5, NULL).verdict >= DT_CHECK_UNCLEAR);
  }
}

TEST(a_cut_is_found_where_a_step_relative_to_the_value_is_lost) {
  for (int power = 1; power < 30; power += 4) {
    const dt_real x[] = {1, (dt_real)pow(10, -power)};
    dt_check_result result = check_terms(CUT_BIAS, 2, x, 1, 1, NULL);
    check_blame(result, DT_CHECK_WRONG, 1);
    CHECK_NEAR(result.by_differences, 2 * (x[1] + 3), 0.05);
    CHECK_EQUAL(check_terms(CUT_BIAS, 2, x, 1, 2, NULL).verdict, DT_CHECK_RIGHT);
    const dt_real dead[] = {1, -x[1]};
    CHECK_EQUAL(check_terms(RECTIFIED, 2, dead, 2, 0, NULL).verdict, DT_CHECK_RIGHT);
  }
}

TEST(a_large_output_hides_no_fault_in_a_small_one) {
  for (int top = 4; top <= 40; top += 12) {
    const dt_real x[] = {-2, -1, (dt_real)top};
    dt_check_result result = check_terms(BAD_TAIL, 3, x, 3, 1, NULL);
    check_blame(result, DT_CHECK_WRONG, 1);
    CHECK_NEAR(result.by_tape / result.by_differences, 1.1, 0.01);
    CHECK_EQUAL(check_terms(BAD_TAIL, 3, x, 3, 3, NULL).verdict, DT_CHECK_RIGHT);
  }
}

TEST_WITH(elements_on_request_find_what_a_long_direction_drowns, ON_CPU) {
  dt_check_options options = DT_CHECK_OPTIONS_INIT;
  options.by_element = SIZE_MAX;
  options.array = "input";
  dt_check_result result = check_terms(BAD_PARTIAL, 1000, spread(1000, 1, 2), 1000, 901, &options);
  check_blame(result, DT_CHECK_WRONG, 901);
  CHECK(result.runs > 2000);
  options.tolerance = 0.05;
  CHECK_EQUAL(check_terms(BAD_PARTIAL, 9, spread(9, 1, 2), 9, 1, &options).verdict, DT_CHECK_RIGHT);
}
