/* Ranges of a table at scattered indices, whose gradients a GPU adds in pairs. */
#include "support/test.h"

enum { ENTRIES = 101, LOOKUPS = 5, WIDEST = 8 };

typedef struct {
  dt_array table, weights, out;
  size_t width, stride; /* of an entry */
  size_t absent;        /* every so many threads skip a lookup */
} table_args;

DT_FN size_t entry_of(const table_args *a, size_t i, size_t lookup) {
  return (i * 37 + lookup * 11) % ENTRIES * a->stride;
}

DT_FN bool looks_up(const table_args *a, size_t i, size_t lookup) {
  return (i + lookup) % a->absent != 1;
}

DT_KERNEL(look_up_features, table_args, t, a) {
  const size_t i = dt_index(t);
  dt_var x[LOOKUPS * WIDEST], y;
  for (size_t k = 0; k < LOOKUPS * WIDEST; k++)
    x[k] = dt_const(0);
  for (size_t lookup = 0; lookup < LOOKUPS; lookup++)
    if (looks_up(a, i, lookup))
      dt_load_range(t, a->table, entry_of(a, i, lookup), a->width, x + lookup * a->width);
  dt_matvec(t, a->weights, 0, 1, (int)(LOOKUPS * a->width), x, &y);
  dt_store(t, a->out, i, y);
}

/* The weights are small whole multiples of `unit`, some of them 0, so all sums are exact. */
static void check_table(size_t width, size_t stride, size_t absent, size_t threads, dt_real unit) {
  test_context("width %zu, stride %zu, absent %zu, %zu threads", width, stride, absent, threads);
  dt_tape *tape = test_tape();
  dt_real weights[LOOKUPS * WIDEST], *want = NEW(dt_real, ENTRIES * stride);
  for (size_t k = 0; k < COUNT(weights); k++)
    weights[k] = unit * (dt_real)((int)(k * 5 % 7) - 2);
  const table_args a = {dt_array_create(tape, "table", ENTRIES * stride, NULL),
                        dt_array_constants(tape, "weights", COUNT(weights), weights),
                        dt_array_create(tape, "out", threads, NULL),
                        width,
                        stride,
                        absent};
  for (size_t i = 0; i < threads; i++)
    for (size_t k = 0; k < LOOKUPS * width; k++)
      if (looks_up(&a, i, k / width))
        want[entry_of(&a, i, k / width) + k % width] += weights[k];
  dt_launch(tape, &look_up_features, dt_threads(threads), &a);
  dt_seed(tape, a.out, 1);
  dt_backward(tape);
  REQUIRE_OK(tape);
  const dt_real *got = grads_of(tape, a.table);
  for (size_t k = 0; k < a.table.len; k++)
    if (got[k] != want[k]) {
      FAIL("the gradient of element %zu is %g, not %g", k, (double)got[k], (double)want[k]);
      return;
    }
}

TEST(entries_of_any_width_and_alignment) {
  for (size_t width = 1; width <= WIDEST; width++) {
    check_table(width, width, 1, 70, 1);
    check_table(width, width + 1, 3, 70, 1);
  }
}

TEST(subnormal_terms_are_kept) {
  check_table(WIDEST, WIDEST, 1, 64, (dt_real)ldexp(1, TEST_IS_FLOAT ? -145 : -1065));
}
