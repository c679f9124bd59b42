/* Tangents on the host: where they come from, what resets them, schedules, and mistakes. */
#include "tangents.h"

DT_FUSED_KERNEL(add_cubes, cube_args, t, a) {
  dt_var x = dt_load(t, a->x, dt_index(t));
  dt_var term = dt_scale(t, dt_mul(t, dt_square(t, x), x), a->weight);
  if (a->sum.len == 1)
    dt_atomic_add(t, a->sum, 0, term);
  else
    dt_store(t, a->sum, dt_index(t), dt_add(t, x, term));
}

enum { N = 70 };

typedef struct {
  dt_tape *tape;
  cube_args a;
  const dt_real *x, *v;
} cubes;

static cubes cubes_on(dt_tape *tape) {
  cubes c = DTI_ZEROED;
  c.tape = tape, c.x = numbers(N, 1), c.v = numbers(N, 2);
  c.a.x = dt_array_create(tape, "x", N, c.x);
  c.a.sum = dt_array_create(tape, "sum", 1, NULL);
  c.a.weight = 1;
  return c;
}

static int launch_cubes(dt_tape *tape, const void *data) {
  const cube_args *a = (const cube_args *)data;
  return dt_launch(tape, &add_cubes, dt_threads(a->x.len), a) != DT_OK;
}

static void check_cubes(const cubes *c) {
  dt_real gradient[N], product[N];
  REQUIRE_OK(c->tape);
  for (int k = 0; k < N; k++) {
    gradient[k] = 3 * c->x[k] * c->x[k];
    product[k] = 6 * c->x[k] * c->v[k];
  }
  CHECK_ALIKE(N, grads_of(c->tape, c->a.x), gradient, TOLERANCE);
  CHECK_ALIKE(N, grad_tangents_of(c->tape, c->a.x), product, TOLERANCE);
  CHECK_NEAR(*tangents_of(c->tape, c->a.sum), dot_of(N, gradient, c->v), 50 * TOLERANCE);
}

static bool all_zero(size_t n, const dt_real *x) { return dot_of(n, x, x) == 0; }

TEST(products_in_turn_with_plain_gradients) {
  cubes c = cubes_on(test_tape());
  size_t bytes[2];
  for (int turn = 0; turn < 2; turn++) {
    dt_gradient(c.tape, launch_cubes, &c.a, c.a.sum);
    bytes[turn] = dt_tape_bytes_needed(c.tape);
    CHECK(!dt_has_tangents(c.tape) && !all_zero(N, grads_of(c.tape, c.a.x)));
    CHECK(all_zero(N, tangents_of(c.tape, c.a.x)) && all_zero(N, grad_tangents_of(c.tape, c.a.x)));
    for (int product = 0; product < 2; product++) {
      dt_set_tangents(c.tape, c.a.x, c.v = numbers(N, 2 * (uint64_t)turn + (uint64_t)product + 2));
      dt_gradient(c.tape, launch_cubes, &c.a, c.a.sum);
      check_cubes(&c);
    }
    dt_clear_tangents(c.tape);
  }
  /* On a GPU the size depends on how lanes are grouped. */
  CHECK(test_on_gpu() || bytes[1] == bytes[0]);
}

/* The two branches of add_cubes keep it from dissolving on a GPU. */
DT_FUSED_KERNEL(total_cubes, cube_args, t, a) {
  dt_var x = dt_load(t, a->x, dt_index(t));
  dt_atomic_add(t, a->sum, 0, dt_scale(t, dt_mul(t, dt_square(t, x), x), a->weight));
}

TEST(a_fused_launch_keeps_the_tangents_that_it_loaded) {
  for (int clears = 0; clears < 2; clears++) {
    cubes c = cubes_on(test_tape());
    dt_real product[N];
    for (int k = 0; k < N; k++)
      product[k] = 6 * c.x[k] * c.v[k];
    dt_set_tangents(c.tape, c.a.x, c.v);
    dt_launch(c.tape, &total_cubes, dt_threads(N), &c.a);
    dt_seed(c.tape, c.a.sum, 1);
    if (clears)
      dt_clear_tangents(c.tape);
    else
      dt_set_tangents(c.tape, c.a.x, numbers(N, 3));
    dt_backward(c.tape);
    REQUIRE_OK(c.tape);
    CHECK_EQUAL(dissolved(c.tape, 0), FUSES);
    CHECK_ALIKE(N, grad_tangents_of(c.tape, c.a.x), product, TOLERANCE);
  }
}

TEST(a_deterministic_tape_gives_the_same_bits) {
  dt_options options = test_options();
  options.deterministic = 1;
  cubes c = cubes_on(test_tape_with(options));
  dt_set_tangents(c.tape, c.a.x, c.v);
  dt_gradient(c.tape, launch_cubes, &c.a, c.a.sum);
  check_cubes(&c);
  const dt_real *first = grad_tangents_of(c.tape, c.a.x);
  dt_gradient(c.tape, launch_cubes, &c.a, c.a.sum);
  CHECK_ALIKE(N, grad_tangents_of(c.tape, c.a.x), first, 0);
}

TEST(slices_from_before_and_after_the_first_tangent) {
  cubes c = cubes_on(test_tape());
  cube_args low = c.a, high = c.a;
  low.x = dt_array_slice(c.tape, c.a.x, 0, 30);
  dt_set_tangents(c.tape, low.x, c.v);
  for (int turn = 0; turn < 2; turn++) {
    high.x = dt_array_slice(c.tape, c.a.x, 30, N - 30);
    dt_set_tangents(c.tape, high.x, c.v + 30);
    dt_fill(c.tape, c.a.sum, 0);
    launch_cubes(c.tape, &low);
    launch_cubes(c.tape, &high);
    dt_seed(c.tape, c.a.sum, 1);
    dt_backward(c.tape);
    check_cubes(&c);
    dt_array_release(c.tape, high.x);
    dt_tape_reset(c.tape);
    dt_zero_grads(c.tape);
  }
}

TEST(waves) {
  enum { MANY = 6000 };
  dt_tape *tape = test_tape();
  const dt_real *x = numbers(MANY, 1), *v = numbers(MANY, 2);
  const cube_args a = {dt_array_create(tape, "x", MANY, x), dt_array_create(tape, "sum", 1, NULL),
                       1};
  dt_real *product = NEW(dt_real, MANY);
  for (int k = 0; k < MANY; k++)
    product[k] = 6 * x[k] * v[k];
  dt_set_tangents(tape, a.x, v);
  dt_tape_set_max_bytes(tape, 1 << 18);
  dt_seed(tape, a.sum, 1);
  dt_launch_and_backward(tape, &add_cubes, dt_threads(MANY), &a);
  REQUIRE_OK(tape);
  CHECK_ALIKE(MANY, grad_tangents_of(tape, a.x), product, TOLERANCE);
}

enum { STEPS = 9 };

/* x becomes x - x^3 / 8. */
static int shrink(dt_tape *tape, size_t k, void *data) {
  const dt_array x = ((const cubes *)data)->a.x;
  const cube_args step = {x, x, (dt_real)-0.125};
  return (void)k, launch_cubes(tape, &step);
}

static int sum_cubes(dt_tape *tape, void *data) {
  const cube_args *a = &((const cubes *)data)->a;
  dt_fill(tape, a->sum, 0);
  return launch_cubes(tape, a) || dt_seed(tape, a->sum, 1) != DT_OK;
}

TEST(checkpoints_and_a_state_that_is_set_again) {
  cubes c = cubes_on(test_tape());
  const dt_loop loop = {STEPS, 2, &c.a.x, 1, shrink, sum_cubes, &c};
  dt_real product[N];
  for (int k = 0; k < N; k++) {
    double x = c.x[k], slope = 1, curvature = 0;
    for (int step = 0; step < STEPS; step++) {
      curvature = curvature * (1 - 0.375 * x * x) - 0.75 * x * slope * slope;
      slope *= 1 - 0.375 * x * x;
      x -= x * x * x / 8;
    }
    product[k] = (dt_real)((6 * x * slope * slope + 3 * x * x * curvature) * c.v[k]);
  }
  dt_set_tangents(c.tape, c.a.x, c.v);
  for (int turn = 0; turn < 2; turn++) {
    dt_set_values(c.tape, c.a.x, c.x);
    dt_zero_grads(c.tape);
    dt_checkpointed_backward(c.tape, &loop);
    REQUIRE_OK(c.tape);
    CHECK_ALIKE(N, grad_tangents_of(c.tape, c.a.x), product, 4 * TOLERANCE);
    dt_tape_reset(c.tape);
  }
}

TEST(new_values_lose_the_tangents_that_launches_gave) {
  cubes c = cubes_on(test_tape());
  const dt_real zero = 0;
  dt_set_tangents(c.tape, c.a.x, c.v);
  dt_run(c.tape, &add_cubes, dt_threads(N), &c.a);
  CHECK(*tangents_of(c.tape, c.a.sum) != 0);
  dt_set_values(c.tape, c.a.sum, &zero);
  CHECK_EQUAL(*tangents_of(c.tape, c.a.sum), 0);
}

/* The loss is the square of the sum, so its seed changes along v too. */
TEST(a_seed_with_a_tangent) {
  cubes c = cubes_on(test_tape());
  dt_real product[N];
  dt_set_tangents(c.tape, c.a.x, c.v);
  launch_cubes(c.tape, &c.a);
  const dt_real seed = 2 * *values_of(c.tape, c.a.sum), moves = 2 * *tangents_of(c.tape, c.a.sum);
  dt_seed(c.tape, c.a.sum, seed);
  dt_set_grad_tangents(c.tape, c.a.sum, &moves);
  dt_backward(c.tape);
  for (int k = 0; k < N; k++)
    product[k] = seed * 6 * c.x[k] * c.v[k] + moves * 3 * c.x[k] * c.x[k];
  CHECK_ALIKE(N, grad_tangents_of(c.tape, c.a.x), product, TOLERANCE);
  dt_zero_grads(c.tape);
  dt_set_grad_tangents(c.tape, c.a.sum, &moves);
  dt_seed(c.tape, c.a.sum, 1);
  dt_backward(c.tape);
  check_cubes(&c);
}

/* The sum of cubes once more, on the host. */
static int cubes_forward(dt_tape *tape, const void *data) {
  const cube_args *a = (const cube_args *)data;
  const dt_real *x = values_of(tape, a->x), *v = tangents_of(tape, a->x);
  double sum = 0, tangent = 0;
  for (int k = 0; k < N; k++) {
    sum += x[k] * x[k] * x[k];
    tangent += 3 * x[k] * x[k] * v[k];
  }
  const dt_real results[] = {(dt_real)sum, (dt_real)tangent};
  if (dt_has_tangents(tape))
    dt_set_tangents(tape, a->sum, results + 1);
  return dt_set_values(tape, a->sum, results) != DT_OK;
}

/* A weight other than 1 makes its second derivatives wrong. */
static int cubes_backward(dt_tape *tape, const void *data) {
  const cube_args *a = (const cube_args *)data;
  const dt_real *x = values_of(tape, a->x), *v = tangents_of(tape, a->x), zero = 0;
  const dt_real g = *grads_of(tape, a->sum), moves = *grad_tangents_of(tape, a->sum);
  dt_real *grads = grads_of(tape, a->x), *tangents = grad_tangents_of(tape, a->x);
  for (int k = 0; k < N; k++) {
    grads[k] += g * 3 * x[k] * x[k];
    tangents[k] += moves * 3 * x[k] * x[k] + a->weight * g * 6 * x[k] * v[k];
  }
  if (dt_has_tangents(tape)) {
    dt_set_grad_tangents(tape, a->x, tangents);
    dt_set_grad_tangents(tape, a->sum, &zero);
  }
  dt_set_grads(tape, a->sum, &zero);
  return dt_set_grads(tape, a->x, grads) != DT_OK;
}

static int step_on_host(dt_tape *tape, const void *data) {
  return dt_host_step_second_order(tape, cubes_forward, cubes_backward, data, sizeof(cube_args)) !=
         DT_OK;
}

TEST(a_host_step_must_supply_its_second_derivatives) {
  cubes c = cubes_on(test_tape());
  dt_set_tangents(c.tape, c.a.x, c.v);
  dt_gradient(c.tape, step_on_host, &c.a, c.a.sum);
  check_cubes(&c);
  dt_host_step(c.tape, cubes_forward, cubes_backward, &c.a, sizeof c.a);
  CHECK_ERROR(c.tape, DT_ERROR_ARGUMENT, "dt_host_step_second_order");
}

TEST(the_checker_finds_a_wrong_curvature_and_leaves_the_tangents) {
  cubes c = cubes_on(test_tape());
  dt_check_options options = DT_CHECK_OPTIONS_INIT;
  dt_check_result result;
  c.a.weight = 2;
  dt_check(c.tape, step_on_host, &c.a, &options, &result);
  CHECK_EQUAL(result.verdict, DT_CHECK_RIGHT);
  options.second_order = 1;
  dt_check(c.tape, step_on_host, &c.a, &options, &result);
  CHECK_EQUAL(result.verdict, DT_CHECK_WRONG);
  CHECK(strstr(result.text, "wrong in a second derivative at x[") && !dt_has_tangents(c.tape));
  CHECK(all_zero(N, tangents_of(c.tape, c.a.x)));

  c.a.weight = 1;
  dt_check(c.tape, step_on_host, &c.a, &options, &result);
  CHECK_EQUAL(result.verdict, DT_CHECK_RIGHT);
  dt_set_tangents(c.tape, c.a.x, c.v);
  dt_gradient(c.tape, launch_cubes, &c.a, c.a.sum);
  dt_tape_reset(c.tape);
  dt_check(c.tape, launch_cubes, &c.a, NULL, &result);
  CHECK(result.verdict == DT_CHECK_RIGHT && strstr(result.text, "second derivatives too"));
  CHECK_ALIKE(N, tangents_of(c.tape, c.a.x), c.v, 0);
  check_cubes(&c);
}

TEST(a_kernel_without_the_switch_is_refused) {
  cubes c = cubes_on(test_tape());
  dt_set_tangents(c.tape, c.a.x, c.v);
  dt_launch(c.tape, &first_order_cubes, dt_threads(N), &c.a);
  CHECK_ERROR(c.tape, DT_ERROR_ARGUMENT, "first_order_cubes", "-DDEVTAPE_SECOND_ORDER");
  dt_tape_reset(c.tape);
  dt_clear_tangents(c.tape);
  CHECK_EQUAL(dt_launch(c.tape, &first_order_cubes, dt_threads(N), &c.a), DT_OK);
  c.a.weight = 0;
  dt_launch(c.tape, &first_order_cubes, dt_threads(N), &c.a);
  CHECK_ERROR(c.tape, DT_ERROR_KERNEL, "dt_differentiate needs", "-DDEVTAPE_SECOND_ORDER");
}

TEST(only_fills_may_come_before_the_first_tangent) {
  cubes c = cubes_on(test_tape());
  dt_fill(c.tape, c.a.sum, 0);
  dt_set_tangents(c.tape, c.a.x, c.v);
  launch_cubes(c.tape, &c.a);
  dt_seed(c.tape, c.a.sum, 1);
  dt_backward(c.tape);
  check_cubes(&c);

  cubes late = cubes_on(test_tape());
  launch_cubes(late.tape, &late.a);
  dt_set_tangents(late.tape, late.a.x, late.v);
  dt_seed(late.tape, late.a.sum, 1);
  dt_backward(late.tape);
  CHECK_ERROR(late.tape, DT_ERROR_ARGUMENT,
              "add_cubes was recorded while the tape had no tangents");
  CHECK(all_zero(N, grads_of(late.tape, late.a.x)));
}

TEST(other_mistakes) {
  cubes c = cubes_on(test_tape());
  dt_set_tangents(c.tape, dt_array_constants(c.tape, "fixed", N, NULL), c.v);
  CHECK_ERROR(c.tape, DT_ERROR_ARGUMENT, "dt_set_tangents: 'fixed' has no tangents");
  dt_tape_reset(c.tape);
  dt_set_tangents(c.tape, c.a.x, NULL);
  CHECK_ERROR(c.tape, DT_ERROR_ARGUMENT, "dt_set_tangents", "NULL");
  dt_tape_reset(c.tape);
  CHECK(!dt_has_tangents(c.tape) && dt_tangents_of(c.tape, c.a.x) && dt_has_tangents(c.tape));
  dt_tape_set_mode(c.tape, DT_MODE_FORWARD);
  CHECK_ERROR(c.tape, DT_ERROR_ARGUMENT, "dt_clear_tangents");
  dt_tape_reset(c.tape);
  const dt_array twin = dt_array_wrap(c.tape, "twin", N, c.a.x.value, c.a.x.grad);
  launch_cubes(c.tape, &c.a);
  CHECK_ERROR(c.tape, DT_ERROR_ARGUMENT, "can't share its tangents");
  dt_tape_reset(c.tape);
  dt_array_release(c.tape, twin);
  dt_set_tangents(c.tape, c.a.x, c.v);
  dt_gradient(c.tape, launch_cubes, &c.a, c.a.sum);
  check_cubes(&c);
}
