/* The gradient checker: its verdicts, the element that it blames, and what it leaves behind. */
#include "printed.h"

enum {
  SMOOTH,
  STEEP,
  CANCELLING,
  FLAT,
  BAD_PARTIAL,
  NAN_PARTIAL,
  CUT,
  CLAMPED,
  JUMP,
  ROOT,
  RECTIFIED,
  RECTIFIED_AND_BAD,
  LOGARITHM,
  CUT_BIAS,
  BAD_TAIL,
  THRESHOLD,
  LOST
};

/* The element `n` is the faulty one. */
DT_FN dt_var term(dt_thread *t, const xy_args *a, dt_var x) {
  dt_real v = dt_value(x), cube = v * v * v, slope = 3 * v * v;
  bool faulty = dt_index(t) == a->n;
  switch (a->which) {
  case STEEP:
    return dt_exp(t, dt_scale(t, dt_square(t, dt_shift(t, x, (dt_real)-1.001)), -250000));
  case CANCELLING:
    return dt_shift(t, dt_shift(t, dt_sin(t, x), 1000), -1000);
  case FLAT:
    return dt_powi(t, x, 3);
  case BAD_PARTIAL:
  case NAN_PARTIAL:
    slope *= !faulty ? 1 : a->which == NAN_PARTIAL ? (dt_real)NAN : (dt_real)1.02;
    return dt_custom(t, cube, 1, &x, &slope);
  case CUT:
    return faulty ? dt_scale(t, x, dt_value(x)) : dt_square(t, x);
  case CLAMPED:
    return dt_clamp(t, x, dt_const(-5), dt_const(2));
  case JUMP:
    return dt_add(t, x, dt_floor(t, x));
  case ROOT:
    return dt_sqrt(t, x);
  case RECTIFIED:
  case RECTIFIED_AND_BAD:
    return dt_fmax(t, faulty && a->which != RECTIFIED ? dt_detach(x) : x, dt_const(0));
  case LOGARITHM:
    return dt_log(t, x);
  case CUT_BIAS:
    return dt_square(t, dt_shift(t, faulty ? dt_detach(x) : x, 3));
  case THRESHOLD:
    return dt_sub(t, x, dt_clamp(t, x, dt_const(-0x1p-30), dt_const(0x1p-30)));
  case LOST:
    return dt_square(t, dt_fmax(t, faulty ? dt_detach(x) : x, dt_const(0)));
  case BAD_TAIL:
    slope = dt_value(dt_exp(t, x)) * (faulty ? (dt_real)1.1 : 1);
    return dt_custom(t, dt_value(dt_exp(t, x)), 1, &x, &slope);
  default:
    return dt_mul(t, dt_sin(t, x), x);
  }
}

/* With one output, all terms are summed into it. */
DT_KERNEL(terms, xy_args, t, a) {
  dt_atomic_add(t, a->y, dt_index(t) % a->y.len, term(t, a, dt_load(t, a->x, dt_index(t))));
}

static dt_check_result check_terms(int which, size_t n, const dt_real *x, size_t outputs,
                                   size_t faulty, const dt_check_options *options) {
  problem p = pose(n, x, outputs);
  p.a.which = which;
  p.a.n = faulty;
  dt_check_result result;
  dt_check_kernel(p.tape, &terms, dt_threads(n), &p.a, options, &result);
  REQUIRE_OK(p.tape);
  test_context("case %d of %zu elements: %s", which, n, result.text);
  return result;
}

static dt_real *spread(size_t n, double from, double to) {
  dt_real *x = NEW(dt_real, n);
  for (size_t i = 0; i < n; i++)
    x[i] = (dt_real)(from + (to - from) * fmod(0.618034 * (double)(i + 1), 1));
  return x;
}

static void check_blame(dt_check_result result, dt_verdict verdict, size_t index) {
  CHECK_EQUAL(result.verdict, verdict);
  CHECK(strcmp(result.array, "input") == 0);
  CHECK_EQUAL(result.index, index);
  CHECK_EQUAL(result.count, 1);
}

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

typedef struct {
  xy_args terms;
  uint32_t *random;
} noisy_sum;

/* Each run is a little off, as a long sum of atomic adds is on a GPU. */
static int add_with_noise(dt_tape *tape, const void *data) {
  const noisy_sum *sum = (const noisy_sum *)data;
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
    noisy_sum sum = {p.a, &random};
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
    CHECK_EQUAL(check_terms(LOST, n, x, 1, n, NULL).verdict, DT_CHECK_RIGHT);
    if (k > 0) {
      check_blame(check_terms(LOST, n, x, n, faulty, NULL), DT_CHECK_WRONG, faulty);
      CHECK_EQUAL(check_terms(LOST, n, x, n, n, NULL).verdict, DT_CHECK_RIGHT);
    }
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

#define UNDERFLOWING (TEST_IS_FLOAT ? -120 : -900) /* as an exponent */

/* Most slopes are far below the rounding of the sum, and some are 0 by underflow. */
TEST_WITH(a_long_tail_of_tiny_gradients_is_right, ON_CPU) {
  for (size_t n = 50; n <= 500; n *= 10) {
    dt_real *x = spread(n, UNDERFLOWING, -1);
    x[0] = 1;
    CHECK_EQUAL(check_terms(BAD_TAIL, n, x, 1, n, NULL).verdict, DT_CHECK_RIGHT);
  }
}

DT_KERNEL(terms_in_bounds, xy_args, t, a) {
  dt_var x = dt_load(t, a->x, dt_index(t));
  dt_atomic_add(t, a->y, dt_value(x) < 3 * UNDERFLOWING ? a->y.len : 0, term(t, a, x));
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

TEST(a_flat_that_wide_steps_pass_over_is_no_fault) {
  const dt_real x[] = {5, 0x1p-32};
  CHECK(check_terms(THRESHOLD, 2, x, 2, 0, NULL).verdict != DT_CHECK_WRONG);
  CHECK(check_terms(THRESHOLD, 1, x + 1, 1, 0, NULL).verdict != DT_CHECK_WRONG);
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

typedef struct {
  dt_array state, force, turns;
  size_t reach;
} motion_args;

/* The constants `turns` count the launches, and scale the force. */
DT_KERNEL(pull, motion_args, t, a) {
  size_t i = dt_index(t);
  dt_var turn = dt_shift(t, dt_load(t, a->turns, i), 1);
  dt_store(t, a->turns, i, turn);
  dt_var force = dt_div(t, dt_sin(t, dt_load(t, a->state, i)), turn);
  dt_atomic_add(t, a->force, (i + 1) % 3 + a->reach, force);
}

DT_KERNEL(move, motion_args, t, a) {
  size_t i = dt_index(t);
  dt_store(t, a->state, i, dt_add(t, dt_load(t, a->state, i), dt_load(t, a->force, i)));
}

static int simulate(dt_tape *tape, const void *data) {
  const motion_args *a = (const motion_args *)data;
  for (int step = 0; step < 2; step++) {
    dt_fill(tape, a->force, 0);
    dt_launch(tape, &pull, dt_threads(3), a);
    dt_launch(tape, &move, dt_threads(3), a);
  }
  return 0;
}

static int simulate_and_fail(dt_tape *tape, const void *data) { return simulate(tape, data) + 7; }

TEST(a_chain_of_launches_is_checked_and_every_array_restored_after_errors_too) {
  const dt_real start[] = {1, 2, 3}, grads[] = {7, 8, 9};
  dt_tape *tape = test_tape();
  motion_args a = {dt_array_create(tape, "state", 3, start),
                   dt_array_create(tape, "force", 3, start),
                   dt_array_constants(tape, "turns", 3, start), 0};
  dt_set_grads(tape, a.state, grads);
  dt_set_grads(tape, a.force, grads);
  for (int way = 0; way < 3; way++) {
    dt_check_result result;
    a.reach = way == 2;
    dt_check(tape, way == 1 ? simulate_and_fail : simulate, &a, NULL, &result);
    test_context("way %d: %s", way, result.text);
    CHECK_EQUAL(result.verdict, way == 0 ? DT_CHECK_RIGHT : DT_CHECK_UNCLEAR);
    if (way == 0)
      CHECK(dt_tape_launches(tape) == 0 && dt_set_values(tape, a.state, start) == DT_OK);
    else if (way == 1)
      CHECK_ERROR(tape, DT_ERROR_CALLBACK, "returned 7");
    else
      CHECK_ERROR(tape, DT_ERROR_KERNEL, "out of range");
    dt_tape_reset(tape);
    const dt_array arrays[] = {a.state, a.force, a.turns};
    for (size_t k = 0; k < 9; k++) {
      CHECK_EQUAL(values_of(tape, arrays[k / 3])[k % 3], start[k % 3]);
      CHECK_EQUAL(grads_of(tape, arrays[k / 3 % 2])[k % 3], grads[k % 3]);
    }
  }
}

TEST_WITH(constants_in_read_only_memory_are_not_written, ON_CPU) {
  static const dt_real fixed[] = {1, 2, 3};
  problem p = pose(3, fixed, 1);
  dt_array_wrap(p.tape, "fixed", 3, (dt_real *)fixed, NULL);
  dt_check_result result;
  CHECK(dt_check_kernel(p.tape, &terms, dt_threads(3), &p.a, NULL, &result) == DT_OK);
  CHECK_EQUAL(result.verdict, DT_CHECK_RIGHT);
}

TEST(checks_that_make_no_sense_are_errors) {
  problem p = pose(3, small_numbers(3), 1);
  dt_check_options named = DT_CHECK_OPTIONS_INIT, negative = DT_CHECK_OPTIONS_INIT;
  dt_check_result result;
  named.array = "nobody";
  negative.step = -1;
  const struct {
    const dt_kernel *kernel;
    size_t threads;
    const dt_check_options *options;
    dt_check_result *result;
    const char *text;
  } cases[] = {{&terms, 3, &named, &result, "'nobody'"},
               {&terms, 3, &negative, &result, "step"},
               {&terms, 0, NULL, &result, "no array with gradients was written"},
               {&terms, 3, NULL, NULL, "the result is NULL"},
               {NULL, 3, NULL, &result, "the kernel is NULL"}};
  for (size_t k = 0; k < COUNT(cases); k++) {
    dt_check_kernel(p.tape, cases[k].kernel, dt_threads(cases[k].threads), &p.a, cases[k].options,
                    cases[k].result);
    CHECK_ERROR(p.tape, DT_ERROR_ARGUMENT, cases[k].text);
    dt_tape_reset(p.tape);
  }
  dt_launch(p.tape, &terms, dt_threads(3), &p.a);
  dt_check_kernel(p.tape, &terms, dt_threads(3), &p.a, NULL, &result);
  CHECK_ERROR(p.tape, DT_ERROR_ARGUMENT, "dt_tape_reset");
  dt_tape_reset(p.tape);
  dt_array_wrap(p.tape, "twin", 3, p.a.x.value, p.a.x.grad);
  dt_check_kernel(p.tape, &terms, dt_threads(3), &p.a, NULL, &result);
  CHECK_ERROR(p.tape, DT_ERROR_ARGUMENT, "'input' and 'twin' overlap");
  CHECK(dt_check(NULL, simulate, NULL, NULL, &result) == DT_ERROR_ARGUMENT);
  CHECK_EQUAL(result.verdict, DT_CHECK_UNCLEAR);
}
