/* Terms with known faults and hazards, on which the gradient checker is tried. */
#ifndef TESTS_DEBUG_CHECKER_TERMS_H
#define TESTS_DEBUG_CHECKER_TERMS_H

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

#define UNDERFLOWING (TEST_IS_FLOAT ? -120 : -900) /* as an exponent */

DT_KERNEL_DECLARE(terms, xy_args);

/* As `terms` with one output, but an element far below UNDERFLOWING is an error. */
DT_KERNEL_DECLARE(terms_in_bounds, xy_args);

static inline dt_check_result check_terms(int which, size_t n, const dt_real *x, size_t outputs,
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

typedef struct {
  xy_args terms;
  size_t first;
} order_args;

/* One thread adds all terms to one output, from the element `first` round to the one before it. */
DT_KERNEL_DECLARE(terms_in_order, order_args);

typedef struct {
  xy_args terms;
  uint32_t *random;
} changing_sum;

static inline int add_in_some_order(dt_tape *tape, const void *data) {
  const changing_sum *sum = (const changing_sum *)data;
  *sum->random *= 1664525U;
  order_args args = {sum->terms, *sum->random >> 8};
  return (int)dt_launch(tape, &terms_in_order, dt_threads(1), &args);
}

/* With a seed of 0 every run adds in the same order. With an odd seed each has an order of its own,
 * as threads do, but the check as a whole can be repeated. */
static inline dt_check_result check_order(int which, size_t n, const dt_real *x, size_t faulty,
                                          uint32_t seed) {
  problem p = pose(n, x, 1);
  p.a.which = which;
  p.a.n = faulty;
  uint32_t random = seed;
  changing_sum sum = {p.a, &random};
  dt_check_result result;
  dt_check(p.tape, add_in_some_order, &sum, NULL, &result);
  REQUIRE_OK(p.tape);
  test_context("case %d of %zu elements, seed %u: %s", which, n, seed, result.text);
  return result;
}

static inline dt_real *spread(size_t n, double from, double to) {
  dt_real *x = NEW(dt_real, n);
  for (size_t i = 0; i < n; i++)
    x[i] = (dt_real)(from + (to - from) * fmod(0.618034 * (double)(i + 1), 1));
  return x;
}

static inline void check_blame(dt_check_result result, dt_verdict verdict, size_t index) {
  CHECK_EQUAL(result.verdict, verdict);
  CHECK(strcmp(result.array, "input") == 0);
  CHECK_EQUAL(result.index, index);
  CHECK_EQUAL(result.count, 1);
}

#endif
