/* Host copies of tangents, and arrays with made-up numbers. Every file of this folder but
 * first_order.c has second derivatives. */
#ifndef TESTS_SECOND_ORDER_TANGENTS_H
#define TESTS_SECOND_ORDER_TANGENTS_H

#define DEVTAPE_SECOND_ORDER
#include "support/fusing.h"

static inline dt_real *tangents_of(dt_tape *tape, dt_array array) {
  dt_real *tangents = NEW(dt_real, array.len);
  dt_get_tangents(tape, array, tangents);
  return tangents;
}

static inline dt_real *grad_tangents_of(dt_tape *tape, dt_array array) {
  dt_real *tangents = NEW(dt_real, array.len);
  dt_get_grad_tangents(tape, array, tangents);
  return tangents;
}

/* n numbers from -1 to 1. */
static inline dt_real *numbers(size_t n, uint64_t seed) {
  dt_real *x = NEW(dt_real, n);
  for (size_t k = 0; k < n; k++)
    x[k] = 2 * dt_random_uniform(seed, k, 0) - 1;
  return x;
}

static inline double dot_of(size_t n, const dt_real *a, const dt_real *b) {
  double sum = 0;
  for (size_t k = 0; k < n; k++)
    sum += (double)a[k] * b[k];
  return sum;
}

/* Two vectors agree within `tolerance` times the length of the second, which is not 0. */
#define CHECK_ALIKE(n, got, want, tolerance)                                                       \
  check_alike(__FILE__, __LINE__, n, got, want, tolerance)

static inline void check_alike(const char *file, int line, size_t n, const dt_real *got,
                               const dt_real *want, double tolerance) {
  const double length = sqrt(dot_of(n, want, want));
  for (size_t k = 0; k < n; k++)
    if (!(fabs((double)got[k] - want[k]) <= tolerance * length && length > 0)) {
      test_fail(file, line, "element %zu is %.17g, not %.17g", k, got[k], want[k]);
      return;
    }
}

/* Adds weight x^3 to element 0 of `sum`, a thread an element. */
typedef struct {
  dt_array x, sum;
  dt_real weight;
} cube_args;

DT_KERNEL_DECLARE(add_cubes, cube_args);
DT_KERNEL_DECLARE(first_order_cubes, cube_args);

#endif
