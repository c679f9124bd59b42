/* Adam and gradient descent, against their published formulas. */
#include "support/problem.h"

enum { SIZE = 300, UPDATES = 20 };

/* Gradients of many sizes, some of them 0. In float the squares of others leave the range. */
static dt_real gradient_at(int step, size_t i) {
  return i == 0 ? 0 : (dt_real)(sin(step * (double)i) * pow(10, (double)(i % 7) * 10 - 30));
}

static void take_steps(dt_tape *tape, dt_optimizer *optimizer) {
  dt_real gradient[SIZE];
  for (int step = 1; step <= UPDATES; step++) {
    for (size_t i = 0; i < SIZE; i++)
      gradient[i] = gradient_at(step, i);
    optimizer->settings.rate = 0.1 / step;
    dt_set_grads(tape, optimizer->parameters, gradient);
    dt_optimizer_step(tape, optimizer);
  }
  REQUIRE_OK(tape);
  CHECK_EQUAL(grads_of(tape, optimizer->parameters)[3], gradient[3]);
}

static double adam_result(double x, size_t i, double epsilon, double decay) {
  double mean = 0, square = 0;
  for (int step = 1; step <= UPDATES; step++) {
    double g = gradient_at(step, i), rate = 0.1 / step;
    mean = 0.9 * mean + 0.1 * g;
    square = 0.999 * square + 0.001 * g * g;
    x -= rate * decay * x;
    if (square > 0)
      x -= rate * mean / (1 - pow(0.9, step)) / (sqrt(square / (1 - pow(0.999, step))) + epsilon);
  }
  return x;
}

TEST(adam_follows_its_formulas_at_any_scale) {
  const dt_real *start = small_numbers(SIZE);
  dt_tape *tape = test_tape();
  for (int changed = 0; changed < 2; changed++) {
    dt_optimizer adam = dt_adam(tape, dt_array_create(tape, "x", SIZE, start), 1);
    if (changed)
      adam.settings.epsilon = 0, adam.settings.weight_decay = 0.5;
    take_steps(tape, &adam);
    const dt_real *x = values_of(tape, adam.parameters);
    for (size_t i = 0; i < SIZE; i++)
      CHECK_NEAR(x[i], adam_result(start[i], i, changed ? 0 : 1e-8, changed * 0.5), TOLERANCE);
  }
}

TEST(descent_follows_its_formula_on_a_slice_alone) {
  dt_tape *tape = test_tape();
  for (int k = 0; k < 2; k++) {
    dt_array whole = dt_array_create(tape, "x", SIZE + 2, NULL);
    dt_optimizer descent =
        dt_gradient_descent(tape, dt_array_slice(tape, whole, 1, SIZE), 1, k * 0.5);
    dt_seed(tape, whole, 1);
    take_steps(tape, &descent);
    const dt_real *x = values_of(tape, whole);
    CHECK(x[0] == 0 && x[SIZE + 1] == 0 && descent.state.len == (k ? (size_t)SIZE : 0));
    for (size_t i = 0; i < SIZE; i++) {
      double speed = 0, want = 0, size = 0;
      for (int step = 1; step <= UPDATES; step++) {
        speed = k * 0.5 * speed + gradient_at(step, i);
        want -= 0.1 / step * speed;
        size += fabs(0.1 / step * speed);
      }
      CHECK(fabs(x[i + 1] - want) <= TOLERANCE * size);
    }
  }
}

/* With `which`, an index is out of range. */
DT_KERNEL(distance_from_three, xy_args, t, a) {
  dt_var x = dt_load(t, a->x, dt_index(t) + (size_t)a->which);
  dt_atomic_add(t, a->y, 0, dt_square(t, dt_shift(t, x, -3)));
}

static int measure_distance(dt_tape *tape, const void *data) {
  const xy_args *a = (const xy_args *)data;
  dt_launch(tape, &distance_from_three, dt_threads(a->x.len), a);
  return 0;
}

TEST(a_loop_converges_and_stands_still_after_an_error) {
  problem p = pose(5, small_numbers(5), 1);
  dt_optimizer adam = dt_adam(p.tape, p.a.x, 0.5);
  for (int step = 0; step < 150; step++) {
    dt_gradient(p.tape, measure_distance, &p.a, p.a.y);
    dt_optimizer_step(p.tape, &adam);
  }
  REQUIRE_OK(p.tape);
  const dt_real *x = values_of(p.tape, p.a.x), *state = values_of(p.tape, adam.state);
  for (size_t i = 0; i < 5; i++)
    CHECK_NEAR(x[i], 3, 0.01);
  p.a.which = 1;
  dt_gradient(p.tape, measure_distance, &p.a, p.a.y);
  dt_optimizer_step(p.tape, &adam);
  CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "out of range");
  CHECK(dt_optimizer_step(p.tape, &adam) == DT_ERROR_KERNEL);
  for (size_t i = 0; i < adam.state.len; i++)
    CHECK(values_of(p.tape, p.a.x)[i % 5] == x[i % 5] &&
          values_of(p.tape, adam.state)[i] == state[i]);
}

TEST(launches_after_a_step_need_a_reset) {
  problem p = pose(5, small_numbers(5), 1);
  dt_optimizer descent = dt_gradient_descent(p.tape, p.a.x, 0.1, 0);
  solve(&p, &distance_from_three, dt_threads(5));
  dt_optimizer_step(p.tape, &descent);
  dt_zero_grads(p.tape);
  dt_launch(p.tape, &distance_from_three, dt_threads(5), &p.a);
  dt_backward(p.tape);
  CHECK_ERROR(p.tape, DT_ERROR_ARGUMENT, "dt_tape_reset");
}

static void check_refused(dt_tape *tape, dt_array x, const dt_optimizer *optimizer,
                          const char *text) {
  dt_optimizer_step(tape, optimizer);
  CHECK_ERROR(tape, DT_ERROR_ARGUMENT, text);
  CHECK_EQUAL(values_of(tape, x)[0], 0);
  dt_tape_reset(tape);
}

TEST(bad_optimizers_are_refused) {
  dt_tape *tape = test_tape();
  dt_array x = dt_array_create(tape, "x", 4, NULL);
  const dt_optimizer adam = dt_adam(tape, x, 1), descent = dt_gradient_descent(tape, x, 1, 0);
  dt_optimizer bad = DTI_ZEROED;
  dt_seed(tape, x, 1);
  check_refused(tape, x, NULL, "NULL");
  check_refused(tape, x, &bad, "not from dt_adam");
  bad = dt_adam(tape, dt_array_constants(tape, "fixed", 4, NULL), 1);
  check_refused(tape, x, &bad, "dt_adam: 'fixed' has no gradients");
  bad = dt_gradient_descent(tape, x, -1, 0);
  check_refused(tape, x, &bad, "dt_gradient_descent: rate must be at least 0");
  bad = adam, bad.settings.memory = 1;
  check_refused(tape, x, &bad, "memory must be at least 0 and below 1");
  bad = adam, bad.settings.rate = NAN;
  check_refused(tape, x, &bad, "rate");
  bad = adam, bad.parameters = dt_array_slice(tape, x, 0, 2);
  check_refused(tape, x, &bad, "'x' needs 6");
  bad = descent, bad.settings.momentum = 0.5;
  check_refused(tape, x, &bad, "no momentum");
  bad.state = x;
  check_refused(tape, x, &bad, "overlaps");
  dt_array_release(tape, adam.state);
  check_refused(tape, x, &adam, "was released");
  CHECK(dt_optimizer_step(NULL, &descent) == DT_ERROR_ARGUMENT);
  dt_tape_set_mode(tape, DT_MODE_FORWARD);
  check_refused(tape, x, &descent, "dt_optimizer_step");
}
