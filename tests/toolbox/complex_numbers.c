/* Complex numbers, against their polar forms. */
#include "harness.h"

static void put_polar(answer *out, int first, wide size, wide angle) {
  out->values[first] = size * cosl(angle);
  out->values[first + 1] = size * sinl(angle);
  out->sizes[first] = out->sizes[first + 1] = fabsl(size);
}

static void put_parts(answer *out, int first, wide re, wide im, wide re_size, wide im_size) {
  out->values[first] = re, out->values[first + 1] = im;
  out->sizes[first] = re_size, out->sizes[first + 1] = im_size;
}

static void complex_reference(operation what, const wide *in, answer *out) {
  const wide x = in[0], y = in[1], p = in[2], q = in[3], size = hypotl(x, y), angle = atan2l(y, x);
  (void)what;
  put_polar(out, 0, hypotl(p, q) / size, atan2l(q, p) - angle);
  out->offsets[2] = out->got[2];
  put_parts(out, 2, logl(size / expl(out->offsets[2])), angle, 1, 1);
  put_polar(out, 4, sqrtl(size), angle / 2);
  put_parts(out, 6, size, angle, size, 1);
  put_parts(out, 8, x - 3 * p, -y - 3 * q, size, size);
  put_polar(out, 10, hypotl(p, q) * size, atan2l(q, p) + angle);
  put_polar(out, 12, expl(x), y);
  put_polar(out, 14, x, q);
  put_parts(out, 16, x * q + 1, y * q + 2, 2, 2);
  put_parts(out, 18, size * size, -y, 1, 1);
}

/* The first ten outputs are those that stay in range. */
TEST(the_operations_hold_in_every_quadrant_and_at_any_scale) {
  enum { CASES = 12 };
  dt_tape *tape = test_tape();
  for (int power = -30; power <= 30; power += 30) {
    const wide scale = ten_to(power), units[] = {scale, scale, scale, scale};
    const trial tried = {{COMPLEX, 0, 0, 4, power ? 10 : 20}, complex_reference, 8, 16};
    dt_real in[CASES * INPUTS];
    uint32_t state = 9;
    for (int k = 0; k < CASES * INPUTS; k++) {
      wide number = any_number(&state);
      in[k] = (dt_real)(scale * (2 * number + copysignl(0.25L, number)));
    }
    check_trial(tape, tried, CASES, in, units);
  }
}

static const result *at(dt_tape *tape, dt_real re, dt_real im) {
  const operation what = {COMPLEX, 0, 0, 4, 8};
  const dt_real in[INPUTS] = {re, im, 1, 0};
  return evaluate_well(tape, what, RECORDED, 1, in);
}

TEST(small_parts_keep_their_digits_and_the_cut_has_two_sides) {
  const dt_real small = 0x1p-30F;
  dt_tape *tape = test_tape();
  CHECK_NEAR(at(tape, 1, small)->values[2], small * small / 2, TOLERANCE);
  CHECK_NEAR(at(tape, -4, small)->values[4], small / 4, TOLERANCE);
  CHECK_EQUAL(at(tape, -4, 0)->values[5], 2);
  CHECK_EQUAL(at(tape, -4, -(dt_real)0)->values[5], -2);
  const result *zero = at(tape, 0, 0);
  CHECK(zero->values[2] == -INFINITY && zero->values[4] == 0 && zero->values[5] == 0);
  CHECK(!isfinite(zero->values[0]) && !isfinite(zero->slopes[4][0]) && zero->slopes[6][0] == 0);
}
