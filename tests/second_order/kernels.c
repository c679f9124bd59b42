/* Second derivatives through products, grids, folds, loops and custom operations. The folder
 * property has shared memory, collectives and branches, and curvatures has each operation. */
#include "toolbox/rolled.h"

#include "tangents.h"

enum part { PRODUCT, TRANSPOSED, RANGES, GRID, LOOPS, CUSTOM, PLAIN_CUSTOM, MASKED, SINGULAR };
enum { THREADS = 5, WIDTH = 34, HEIGHT = 66, WEIGHTS = (WIDTH + 1) * HEIGHT, CUSTOM_INPUTS = 9 };

typedef struct {
  dt_array x, w, b, out;
  int part;
  bool fused;
} part_args;

DT_FN void swing(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  (void)data;
  out[0] = dt_mul(t, dt_sin(t, in[0]), in[1]);
}

DT_FN bool five_times(void *data, const dt_real *in) { return (void)in, ++*(int *)data <= 5; }

/* The third step has a slope on the way that is too large for quick passes. */
DT_FN void swing_steeply(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  const dt_real factor = *(const int *)data == 3 ? (dt_real)(TEST_IS_FLOAT ? 0x1p40 : 0x1p80) : 1;
  const dt_var steep[] = {dt_scale(t, dt_scale(t, dt_shift(t, in[0], 1), factor), 1 / factor),
                          in[1]};
  swing(t, data, steep, out);
}

DT_FN dt_outcome swing_and_sum(dt_thread *t, const void *data, size_t k, const dt_var *in,
                               dt_var *out) {
  swing(t, data, in, out);
  out[1] = in[0];
  return k == 1 ? DT_SKIPPED : DT_TAKEN;
}

/* The product of the sum of its inputs and the last one. */
DT_FN dt_var custom_product(dt_thread *t, const dt_var *x, bool second_order) {
  const int last = CUSTOM_INPUTS - 1;
  dt_real sum = 0, partials[CUSTOM_INPUTS], curvatures[CUSTOM_INPUTS * CUSTOM_INPUTS];
  for (int j = 0; j <= last; j++)
    sum += dt_value(x[j]);
  for (int k = 0; k < CUSTOM_INPUTS * CUSTOM_INPUTS; k++) {
    partials[k % CUSTOM_INPUTS] = dt_value(x[last]) + (k % CUSTOM_INPUTS == last ? sum : 0);
    curvatures[k] = (dt_real)((k / CUSTOM_INPUTS == last) + (k % CUSTOM_INPUTS == last));
  }
  sum *= dt_value(x[last]);
  return second_order ? dt_custom_second_order(t, sum, CUSTOM_INPUTS, x, partials, curvatures)
                      : dt_custom(t, sum, CUSTOM_INPUTS, x, partials);
}

FUSED_WITHOUT_GPU_COMPILER(one_part, part_args, t, a) {
  const size_t sizes[] = {35, 66};
  dt_var x[HEIGHT], y[HEIGHT] = DTI_ZEROED;
  int steps = 0;
  DTI_NO_UNROLL
  for (size_t k = 0; k < HEIGHT; k++)
    x[k] = dt_sin(t, dt_load(t, a->x, (dt_index(t) + k) % a->x.len));
  if (a->part == PRODUCT) {
    dt_matvec_bias(t, a->w, 0, HEIGHT, WIDTH, a->b, WEIGHTS - HEIGHT, x, y);
  } else if (a->part == TRANSPOSED) {
    dt_matvec_transposed(t, a->w, dt_index(t), HEIGHT, 3, x, y);
  } else if (a->part == RANGES) {
    y[0] = dt_dot_range(t, a->w, dt_index(t), a->x, 0, 11);
  } else if (a->part == GRID) {
    const dt_var at[] = {dt_shift(t, x[0], 4), dt_shift(t, x[1], 5)};
    dt_spline_sample(t, 2 + (int)dt_index(t) % 2, 2, sizes, 1, a->w, at, y);
    dt_spline_scatter(t, 3, 2, sizes, 1, a->b, at, y);
  } else if (a->part == LOOPS) {
    dt_fold(t, swing, NULL, 2, x, 1, x);
    dt_fold_while(t, five_times, swing_steeply, &steps, 2, x + 1, 1, x + 1);
    dt_iterate(t, swing_and_sum, NULL, 0, 4, 1, 2, x, 2, y);
  } else if (a->part <= PLAIN_CUSTOM) {
    y[0] = custom_product(t, x, a->part == CUSTOM);
  } else {
    y[0] = dt_hypot(t, dt_shift(t, x[0], -dt_value(x[0])), dt_const(0));
    y[0] = dt_add(t, x[1], dt_select(t, a->part == SINGULAR, y[0], x[2]));
  }
  dt_store(t, a->out, dt_index(t), dt_scale(t, dt_sum_of_squares(t, HEIGHT, y), (dt_real)0.125));
}

typedef struct {
  dt_array x, out;
  int steps;
} growth_args;

DT_FN bool count_down(void *data, const dt_real *in) { return (void)in, --*(int *)data >= 0; }

DT_FN void multiply(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  (void)data;
  *out = dt_mul(t, in[0], in[1]);
}

/* x[0] times x[1] to the power of the steps. */
DT_KERNEL(grow, growth_args, t, a) {
  dt_var x[2];
  int steps = a->steps;
  dt_load_range(t, a->x, 0, 2, x);
  dt_fold_while(t, count_down, multiply, &steps, 2, x, 1, x);
  dt_store(t, a->out, 0, x[0]);
}

static int launch_part(dt_tape *tape, const void *data) {
  const part_args *a = (const part_args *)data;
  return dt_launch(tape, a->fused ? &one_part : ordinary_twin(&one_part), dt_threads(THREADS), a) !=
         DT_OK;
}

static part_args part_on(dt_tape *tape, int part, bool constant_weights) {
  const part_args a = {dt_array_create(tape, "x", 12, numbers(12, 1)),
                       (constant_weights ? dt_array_constants : dt_array_create)(
                           tape, "w", WEIGHTS, numbers(WEIGHTS, 2)),
                       dt_array_create(tape, "b", WEIGHTS, numbers(WEIGHTS, 3)),
                       dt_array_create(tape, "out", THREADS, NULL),
                       part,
                       false};
  test_context("part %d%s", part, constant_weights ? " with constant weights" : "");
  return a;
}

enum { ALL = 12 + 2 * WEIGHTS };

/* The gradient by x, w and b, or with `direction` its tangent, at their first values plus `move`.
 */
static dt_real *sweep_at(dt_tape *tape, const part_args *a, const dt_real *move, dt_real step,
                         const dt_real *direction) {
  const dt_array arrays[] = {a->x, a->w, a->b};
  dt_real *result = NEW(dt_real, ALL);
  dt_clear_tangents(tape);
  for (size_t k = 0, first = 0; k < 3; first += arrays[k++].len) {
    dt_real *values = numbers(arrays[k].len, k + 1);
    for (size_t i = 0; arrays[k].grad && i < arrays[k].len; i++)
      values[i] += step * move[first + i];
    dt_set_values(tape, arrays[k], values);
    if (direction && arrays[k].grad)
      dt_set_tangents(tape, arrays[k], direction + first);
  }
  dt_gradient(tape, launch_part, a, a->out);
  for (size_t k = 0, first = 0; k < 3; first += arrays[k++].len)
    if (arrays[k].grad)
      (direction ? dt_get_grad_tangents : dt_get_grads)(tape, arrays[k], result + first);
  REQUIRE_OK(tape);
  return result;
}

static void check_part(int part, bool constant_weights) {
  dt_tape *tape = test_tape();
  part_args a = part_on(tape, part, constant_weights);
  const dt_real *u = numbers(ALL, 4), *v = numbers(ALL, 5), step = TEST_IS_FLOAT ? 0x1p-9 : 0x1p-19;
  const dt_real *hu = sweep_at(tape, &a, u, 0, u), *hv = sweep_at(tape, &a, v, 0, v);
  dt_real *want = sweep_at(tape, &a, v, step, NULL), *below = sweep_at(tape, &a, v, -step, NULL);
  for (int k = 0; k < ALL; k++)
    want[k] = (want[k] - below[k]) / (2 * step);
  CHECK_ALIKE(ALL, hv, want, TEST_IS_FLOAT ? 3e-4 : 1e-9);
  const double size = sqrt(dot_of(ALL, hv, hv));
  CHECK(fabs(dot_of(ALL, u, hv) - dot_of(ALL, v, hu)) <= 4 * TOLERANCE * size);
  a.fused = true;
  CHECK_ALIKE(ALL, sweep_at(tape, &a, v, 0, v), hv, 8 * TOLERANCE);
}

TEST(each_part_is_symmetric_and_agrees_with_differences_of_its_gradient) {
  for (int part = PRODUCT; part <= CUSTOM; part++)
    check_part(part, false);
  check_part(PRODUCT, true);
  check_part(TRANSPOSED, true);
}

TEST(the_checker_agrees_on_the_scattered_grid_and_on_loops) {
  dt_check_options options = DT_CHECK_OPTIONS_INIT;
  options.second_order = 1;
  options.array = "x";
  for (int part = GRID; part <= LOOPS; part++) {
    dt_tape *tape = test_tape();
    const part_args a = part_on(tape, part, false);
    dt_check_result result;
    dt_check(tape, launch_part, &a, &options, &result);
    if (result.verdict != DT_CHECK_RIGHT)
      FAIL("%s", result.text);
  }
}

TEST(dt_run_gives_the_tangents_of_a_launch) {
  for (int part = PRODUCT; part <= PLAIN_CUSTOM; part++) {
    dt_tape *tape = test_tape();
    part_args a = part_on(tape, part == PLAIN_CUSTOM ? (int)CUSTOM : part, false);
    const dt_real *v = numbers(ALL, 5);
    const double want = dot_of(ALL, sweep_at(tape, &a, v, 0, NULL), v);
    sweep_at(tape, &a, v, 0, v);
    const dt_real *recorded = tangents_of(tape, a.out), ones[THREADS] = {1, 1, 1, 1, 1};
    CHECK_NEAR(dot_of(THREADS, recorded, ones), want, 100 * TOLERANCE);
    dt_tape_reset(tape);
    dt_fill(tape, a.out, 0);
    a.part = part;
    dt_run(tape, &one_part, dt_threads(THREADS), &a);
    REQUIRE_OK(tape);
    CHECK_ALIKE(THREADS, tangents_of(tape, a.out), recorded, 8 * TOLERANCE);
  }
}

TEST(a_folded_loop_takes_no_tape_for_its_steps) {
  dt_tape *tape = test_tape();
  const dt_real start[] = {1, 1}, direction[] = {0, 1};
  growth_args a = {dt_array_create(tape, "x", 2, start), dt_array_create(tape, "out", 1, NULL),
                   5000};
  dt_stats stats;
  dt_set_tangents(tape, a.x, direction);
  dt_launch(tape, &grow, dt_threads(1), &a);
  dt_seed(tape, a.out, 1);
  dt_backward(tape);
  dt_get_stats(tape, 0, &stats);
  REQUIRE_OK(tape);
  CHECK(stats.records < 50);
  CHECK_NEAR(grad_tangents_of(tape, a.x)[0], 5000, TOLERANCE);
  CHECK_NEAR(grad_tangents_of(tape, a.x)[1], 5000.0 * 4999, 50 * TOLERANCE);
}

static void check_refused(int part, const char *text) {
  for (int fused = 0; fused < 2; fused++) {
    dt_tape *tape = test_tape();
    part_args a = part_on(tape, part, false);
    a.fused = fused;
    CHECK_EQUAL(dt_gradient(tape, launch_part, &a, a.out), DT_OK);
    REQUIRE_OK(tape);
    dt_set_tangents(tape, a.x, numbers(a.x.len, 4));
    dt_gradient(tape, launch_part, &a, a.out);
    CHECK_ERROR(tape, DT_ERROR_KERNEL, "one_part", text);
  }
}

TEST(a_custom_operation_without_curvatures_is_an_error) {
  check_refused(PLAIN_CUSTOM, "dt_custom_second_order");
}

TEST(a_missing_curvature_is_an_error_only_where_it_is_used) {
  check_part(MASKED, false);
  check_refused(SINGULAR, "no finite second derivative");
}
