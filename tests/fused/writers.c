/* The rarer ways in which values change between a fused launch and its sweep. */
#include "twins.h"

#include <sys/mman.h>

#define N 300

typedef struct {
  dt_array x, y, factors;
} weigh_args;

/* y += factor x^2. */
DT_FN void add_weighed(dt_thread *t, const weigh_args *a) {
  size_t i = dt_index(t);
  dt_var square = dt_square(t, dt_load(t, a->x, i));
  dt_atomic_add(t, a->y, i, dt_scale(t, square, dt_peek(t, a->factors, i)));
}

DT_FUSED_KERNEL(weigh, weigh_args, t, a) { add_weighed(t, a); }

/* The same twice. Between the two, a factor below 5 is raised to 5, and one above 7 lowered to 7.
 */
DT_FUSED_KERNEL(weigh_and_clamp, weigh_args, t, a) {
  add_weighed(t, a);
  dt_atomic_max(t, a->factors, dt_index(t), 5);
  dt_atomic_min(t, a->factors, dt_index(t), 7);
  add_weighed(t, a);
}

static weigh_args pose_weighing(dt_tape *tape) {
  weigh_args a = {dt_array_create(tape, "x", N, all_equal_to(3, N)),
                  dt_array_create(tape, "y", N, NULL),
                  dt_array_constants(tape, "factors", N, small_numbers(N))};
  return a;
}

static void launch_weigh(dt_tape *tape, const weigh_args *a) {
  dt_launch(tape, &weigh, dt_threads(N), a);
}

/* The slopes at x = 3, where the factors of all launches sum to `factors`. */
static void check_slopes(dt_tape *tape, const weigh_args *a, const dt_real *factors) {
  dt_zero_grads(tape);
  dt_seed(tape, a->y, 1);
  dt_backward(tape);
  REQUIRE_OK(tape);
  const dt_real *slopes = grads_of(tape, a->x);
  for (size_t i = 0; i < N; i++)
    REQUIRE(slopes[i] == 6 * factors[i]);
}

TEST(an_optimizer_may_step_before_a_sweep_or_between_two) {
  for (int k = 0; k < 4; k++) {
    dt_tape *tape = test_tape();
    weigh_args a = pose_weighing(tape);
    dt_optimizer optimizer = k % 2 ? dt_adam(tape, a.x, 0.5) : dt_gradient_descent(tape, a.x, 1, 0);
    dt_seed(tape, a.x, 1);
    launch_weigh(tape, &a);
    if (k / 2)
      check_slopes(tape, &a, small_numbers(N));
    dt_optimizer_step(tape, &optimizer);
    CHECK(values_of(tape, a.x)[0] < 3);
    check_slopes(tape, &a, small_numbers(N));
    CHECK_EQUAL(dissolved(tape, 0), FUSES);
  }
}

TEST(a_launch_may_load_the_state_of_an_optimizer) {
  dt_tape *tape = test_tape();
  weigh_args a = pose_weighing(tape);
  dt_array other = dt_array_create(tape, "other", N, NULL);
  dt_optimizer optimizer = dt_gradient_descent(tape, other, 1, 0.5);
  a.factors = optimizer.state;
  dt_set_values(tape, a.factors, small_numbers(N));
  launch_weigh(tape, &a);
  dt_optimizer_step(tape, &optimizer);
  check_slopes(tape, &a, small_numbers(N));
}

TEST(atomic_extremes_may_move_what_was_loaded) {
  dt_real *first = small_numbers(N), *all = NEW(dt_real, N);
  for (size_t i = 0; i < N; i++)
    all[i] = 2 * first[i] + (first[i] < 5 ? 5 : first[i] > 7 ? 7 : first[i]);
  for (int way = 0; way < 3; way++) {
    dt_tape *tape = test_tape();
    weigh_args a = pose_weighing(tape), aside = a;
    aside.y = dt_array_create(tape, "aside", N, NULL);
    launch_weigh(tape, &a);
    if (way == 2)
      dt_run(tape, &weigh_and_clamp, dt_threads(N), &aside);
    else
      dt_launch(tape, way ? ordinary_twin(&weigh_and_clamp) : &weigh_and_clamp, dt_threads(N), &a);
    check_slopes(tape, &a, way == 2 ? first : all);
  }
}

TEST(a_launch_may_load_gradients_that_are_then_cleared) {
  dt_tape *tape = test_tape();
  weigh_args a = pose_weighing(tape);
  dt_set_grads(tape, a.x, small_numbers(N));
  a.factors = dt_array_wrap(tape, "old gradients", N, a.x.grad, NULL);
  launch_weigh(tape, &a);
  check_slopes(tape, &a, small_numbers(N));
}

static int do_nothing(dt_tape *tape, const void *data) { return (void)tape, (void)data, 0; }

TEST_WITH(memory_that_was_released_after_the_sweep_is_not_read, ON_CPU) {
  dt_tape *tape = test_tape();
  weigh_args a = pose_weighing(tape);
  const size_t bytes = N * sizeof(dt_real);
  void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(memory != MAP_FAILED);
  memcpy(memory, small_numbers(N), bytes);
  a.factors = dt_array_wrap(tape, "lent", N, (dt_real *)memory, NULL);
  launch_weigh(tape, &a);
  check_slopes(tape, &a, small_numbers(N));
  dt_array_release(tape, a.factors);
  REQUIRE(mprotect(memory, bytes, PROT_NONE) == 0);
  CHECK_EQUAL(dt_host_step(tape, do_nothing, NULL, NULL, 0), DT_OK);
  munmap(memory, bytes);
}
