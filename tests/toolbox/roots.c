/* Roots of equations, against closed forms and a fixed point. */
#include "harness.h"

static void root_reference(operation what, const wide *in, answer *out) {
  const wide p = in[0], q = in[1];
  wide x = 0;
  for (int k = 0; k < 200 && what.variant == KEPLER; k++)
    x = p - q * sinl(x);
  out->values[0] = what.variant == KEPLER        ? x
                   : what.variant == ARCTANGENT  ? tanl(p / q)
                   : what.variant == EXPONENTIAL ? log1pl(p / q)
                   : what.variant == SQUARE_ROOT ? sqrtl(p / q)
                                                 : sqrtl(p * q);
  out->values[1] = sqrtl(p / q);
  /* exp(x) - 1 has the rounding errors of 1. */
  out->sizes[0] = what.variant == EXPONENTIAL ? 1 : 0;
  out->sizes[1] = 0;
}

static trial trial_of(int variant) {
  const int n = variant == CROSSING ? 2 : 1;
  const trial tried = {{ROOT, n, variant, 2, n}, root_reference, 8, 16};
  return tried;
}

static void check_root(dt_tape *tape, int variant, wide p, wide q, wide guess, wide unit) {
  const dt_real in[INPUTS] = {(dt_real)p, (dt_real)q, (dt_real)guess, (dt_real)guess};
  const wide units[] = {unit, fabsl(q)};
  check_trial(tape, trial_of(variant), 1, in, units);
}

TEST(a_guess_that_is_the_root_has_its_slopes) {
  dt_tape *tape = test_tape();
  check_root(tape, SQUARE_ROOT, 4, 1, 2, 1);
  check_root(tape, KEPLER, 0, -0.5L, 0, 1);
  check_root(tape, CROSSING, 9, 1, 3, 1);
}

/* Newton's whole steps would diverge on the arctangent, and overflow on the exponential. */
TEST(distant_guesses_reach_the_root) {
  dt_tape *tape = test_tape();
  check_root(tape, ARCTANGENT, 0.5L, 1, 1000, 1);
  check_root(tape, EXPONENTIAL, 3, 1, -30, 1);
  check_root(tape, EXPONENTIAL, 3, 1, 60, 1);
  check_root(tape, CROSSING, 2, 3, 1e4L, 1);
}

TEST(roots_hold_at_any_scale_and_amid_rounding_errors) {
  dt_tape *tape = test_tape();
  for (int power = -20; power <= 20; power += 40) {
    wide scale = ten_to(power), root = sqrtl(scale);
    check_root(tape, SQUARE_ROOT, 2 * scale, 1, 30 * root, scale);
    check_root(tape, SQUARE_ROOT, 2 * scale, scale, 30, scale);
    check_root(tape, CROSSING, 2 * scale, 3, 30 * root, scale);
  }
  for (int power = 1; power <= 19; power += 3)
    check_root(tape, EXPONENTIAL, powl(10, -power), 1, power % 2, 1);
}

TEST(threads_that_take_different_steps_all_arrive) {
  const size_t cases = 100;
  dt_real *in = NEW(dt_real, cases * INPUTS);
  uint32_t state = 2;
  for (size_t k = 0; k < cases * INPUTS; k++)
    in[k] = (dt_real)(any_number(&state) * (k % INPUTS == 1 ? 0.6L : 3));
  check_trial(test_tape(), trial_of(KEPLER), cases, in, NULL);
}

TEST(no_root_gives_nan_and_a_double_root_gives_nan_slopes) {
  const dt_real cases[][4] = {{SQUARE_ROOT, -1, 1, 0.3F}, {ARCTANGENT, 2, 1, 0},
                              {EXPONENTIAL, -2, 1, 0},    {SQUARE_ROOT, 4, 1, NAN},
                              {KEPLER, NAN, 1, 0},        {SQUARE_ROOT, 0, 1, 0}};
  dt_tape *tape = test_tape();
  for (size_t k = 0; k < NOT_RECORDED * COUNT(cases); k++) {
    const dt_real *tried = cases[k / NOT_RECORDED], in[INPUTS] = {tried[1], tried[2], tried[3]};
    const result *got =
        evaluate_well(tape, trial_of((int)tried[0]).what, (int)(k % NOT_RECORDED), 1, in);
    CHECK(tried[1] == 0 ? got->values[0] == 0 : isnan(got->values[0]));
    CHECK(isnan(got->slopes[0][0]));
  }
}
