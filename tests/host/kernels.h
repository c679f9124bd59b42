/* The kernels that the tests of the host API share. */
#ifndef TESTS_HOST_KERNELS_H
#define TESTS_HOST_KERNELS_H

#include "support/problem.h"

/* y[i] = x[i]^2. */
DT_KERNEL_DECLARE(square, xy_args);

/* y[i] += x[i]^2. */
DT_KERNEL_DECLARE(add_square, xy_args);
DT_KERNEL_DECLARE(fused_add_square, xy_args);

/* y[i] = turns * x[i] * w, with a record for each turn; w is the last element of x. Threads before
 * `which` take one turn, and the others n. */
DT_KERNEL_DECLARE(churn, xy_args);

typedef struct {
  const xy_args *arrays;
} pointer_args;

/* `square`, or if `which` is set `add_square`. */
DT_KERNEL_DECLARE(square_behind_pointer, pointer_args);

static inline pointer_args behind_pointer(dt_tape *tape, xy_args a) {
  pointer_args hidden = {(const xy_args *)dt_upload(tape, &a, sizeof a)};
  return hidden;
}

/* A tape whose first slots are taken, so that the host finds its other arrays by their marks. */
static inline dt_tape *tape_with_slices(size_t slices) {
  dt_tape *tape = test_tape();
  dt_array data = dt_array_constants(tape, "data", slices, NULL);
  for (size_t k = 0; k < slices; k++)
    dt_array_slice(tape, data, k, 1);
  return tape;
}

static inline problem pose_churn(dt_options options, size_t threads, size_t turns) {
  problem p = pose_on(test_tape_with(options), threads + 1, small_numbers(threads + 1), threads);
  p.a.n = turns;
  return p;
}

static inline double turns_of(const problem *p, size_t i) {
  return i < (size_t)p->a.which ? 1 : (double)p->a.n;
}

static inline void check_churn_values(const problem *p) {
  const dt_real *x = values_of(p->tape, p->a.x), *y = values_of(p->tape, p->a.y);
  for (size_t i = 0; i < p->a.y.len; i++)
    CHECK_EQUAL(y[i], turns_of(p, i) * x[i] * x[p->a.y.len]);
}

/* The gradient for seeds of 1. */
static inline void check_churn(const problem *p) {
  REQUIRE_OK(p->tape);
  check_churn_values(p);
  const dt_real *x = values_of(p->tape, p->a.x), *dx = grads_of(p->tape, p->a.x);
  double dw = 0;
  for (size_t i = 0; i < p->a.y.len; i++) {
    CHECK_EQUAL(dx[i], turns_of(p, i) * x[p->a.y.len]);
    dw += turns_of(p, i) * x[i];
  }
  CHECK_NEAR(dx[p->a.y.len], dw, TOLERANCE);
}

/* Checks that a tape can't be made, and that dt_error(NULL) names the cause. */
static inline void check_no_tape(dt_options options, const char *cause) {
  dt_tape *tape = dt_tape_create(&options);
  if (tape || !strstr(dt_error(NULL), cause))
    FAIL("\"%s\" is not in \"%s\"", cause, tape ? "(the tape was made)" : dt_error(NULL));
  dt_tape_destroy(tape);
}

#endif
