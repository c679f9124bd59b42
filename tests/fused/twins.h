/* Running the same work with a fused kernel and with its twin on the ordinary tape. */
#ifndef TESTS_FUSED_TWINS_H
#define TESTS_FUSED_TWINS_H

#include "support/fusing.h"
#include "support/problem.h"

/* nvcc unrolls a short loop unasked only while its body is small. */
#ifdef __CUDA_ARCH__
#define UNROLL _Pragma("unroll")
#else
#define UNROLL
#endif

/* Numbers from 0.5 to 1.5 in no order. */
static inline dt_real *mixed_numbers(size_t n, size_t seed) {
  dt_real *values = NEW(dt_real, n);
  for (size_t i = 0; i < n; i++)
    values[i] = (dt_real)(0.5 + (double)((i * 2654435761U + seed * 40503U) % 1021) / 1021);
  return values;
}

/* Sums cancel in places, so errors count against the largest number. That one must not be 0. */
static inline void check_alike(const char *what, const dt_real *got, const dt_real *want, size_t n,
                               bool may_be_zero) {
  double largest = 0;
  for (size_t i = 0; i < n; i++)
    largest = fmax(largest, fabs((double)want[i]));
  if (!(largest > 0) && !may_be_zero)
    FAIL("the ordinary tape gives no %s", what);
  for (size_t i = 0; i < n; i++)
    if (!(fabs((double)got[i] - want[i]) <= 5 * TOLERANCE * largest)) {
      FAIL("%s %zu is %.9g, and %.9g on the ordinary tape", what, i, got[i], want[i]);
      return;
    }
}

/* Records work on x and y. The harness then seeds y and sweeps. */
typedef void (*work_fn)(problem *p, const dt_kernel *kernel, dt_shape shape);

static inline void launch_once(problem *p, const dt_kernel *kernel, dt_shape shape) {
  dt_launch(p->tape, kernel, shape, &p->a);
}

typedef struct {
  const dt_kernel *kernel;
  dt_shape shape;
  size_t elements, n;
  int which;
} twin_case;

static inline problem do_work(twin_case c, const dt_kernel *kernel, work_fn work) {
  problem p = pose(c.elements, mixed_numbers(c.elements, 1), c.elements);
  p.a.n = c.n;
  p.a.which = c.which;
  work(&p, kernel, c.shape);
  dt_set_grads(p.tape, p.a.y, mixed_numbers(c.elements, 2));
  sweep(&p);
  return p;
}

/* Returns the problem of the fused kernel. */
static inline problem check_work(twin_case c, work_fn work) {
  problem want = do_work(c, ordinary_twin(c.kernel), work), got = do_work(c, c.kernel, work);
  check_alike("output", got.y, want.y, c.elements, true);
  check_alike("gradient", got.dx, want.dx, c.elements, false);
  check_alike("input", values_of(got.tape, got.a.x), values_of(want.tape, want.a.x), c.elements,
              true);
  check_alike("seed", grads_of(got.tape, got.a.y), grads_of(want.tape, want.a.y), c.elements, true);
  CHECK(!dissolved(want.tape, 0));
  return got;
}

static inline void check_fused(const dt_kernel *kernel, dt_shape shape, size_t elements, size_t n,
                               int which) {
  twin_case c = {kernel, shape, elements, n, which};
  CHECK_EQUAL(dissolved(check_work(c, launch_once).tape, 0), FUSES);
}

#endif
