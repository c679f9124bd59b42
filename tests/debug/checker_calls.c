/* What a call of the gradient checker leaves behind, and the calls that it refuses. */
#include "checker_terms.h"

typedef struct {
  dt_array state, force, turns;
  size_t reach;
} motion_args;

/* The constants `turns` count the launches, and scale the force. */
DT_KERNEL(pull, motion_args, t, a) {
  size_t i = dt_index(t);
  dt_var turn = dt_shift(t, dt_load(t, a->turns, i), 1);
  dt_store(t, a->turns, i, turn);
  dt_var force = dt_div(t, dt_sin(t, dt_load(t, a->state, i)), turn);
  dt_atomic_add(t, a->force, (i + 1) % 3 + a->reach, force);
}

DT_KERNEL(move, motion_args, t, a) {
  size_t i = dt_index(t);
  dt_store(t, a->state, i, dt_add(t, dt_load(t, a->state, i), dt_load(t, a->force, i)));
}

static int simulate(dt_tape *tape, const void *data) {
  const motion_args *a = (const motion_args *)data;
  for (int step = 0; step < 2; step++) {
    dt_fill(tape, a->force, 0);
    dt_launch(tape, &pull, dt_threads(3), a);
    dt_launch(tape, &move, dt_threads(3), a);
  }
  return 0;
}

static int simulate_and_fail(dt_tape *tape, const void *data) { return simulate(tape, data) + 7; }

TEST(a_chain_of_launches_is_checked_and_every_array_restored_after_errors_too) {
  const dt_real start[] = {1, 2, 3}, grads[] = {7, 8, 9};
  dt_tape *tape = test_tape();
  motion_args a = {dt_array_create(tape, "state", 3, start),
                   dt_array_create(tape, "force", 3, start),
                   dt_array_constants(tape, "turns", 3, start), 0};
  dt_set_grads(tape, a.state, grads);
  dt_set_grads(tape, a.force, grads);
  for (int way = 0; way < 3; way++) {
    dt_check_result result;
    a.reach = way == 2;
    dt_check(tape, way == 1 ? simulate_and_fail : simulate, &a, NULL, &result);
    test_context("way %d: %s", way, result.text);
    CHECK_EQUAL(result.verdict, way == 0 ? DT_CHECK_RIGHT : DT_CHECK_UNCLEAR);
    if (way == 0)
      CHECK(dt_tape_launches(tape) == 0 && dt_set_values(tape, a.state, start) == DT_OK);
    else if (way == 1)
      CHECK_ERROR(tape, DT_ERROR_CALLBACK, "returned 7");
    else
      CHECK_ERROR(tape, DT_ERROR_KERNEL, "out of range");
    dt_tape_reset(tape);
    const dt_array arrays[] = {a.state, a.force, a.turns};
    for (size_t k = 0; k < 9; k++) {
      CHECK_EQUAL(values_of(tape, arrays[k / 3])[k % 3], start[k % 3]);
      CHECK_EQUAL(grads_of(tape, arrays[k / 3 % 2])[k % 3], grads[k % 3]);
    }
  }
}

TEST_WITH(constants_in_read_only_memory_are_not_written, ON_CPU) {
  static const dt_real fixed[] = {1, 2, 3};
  problem p = pose(3, fixed, 1);
  dt_array_wrap(p.tape, "fixed", 3, (dt_real *)fixed, NULL);
  dt_check_result result;
  CHECK(dt_check_kernel(p.tape, &terms, dt_threads(3), &p.a, NULL, &result) == DT_OK);
  CHECK_EQUAL(result.verdict, DT_CHECK_RIGHT);
}

TEST(checks_that_make_no_sense_are_errors) {
  problem p = pose(3, small_numbers(3), 1);
  dt_check_options named = DT_CHECK_OPTIONS_INIT, negative = DT_CHECK_OPTIONS_INIT;
  dt_check_result result;
  named.array = "nobody";
  negative.step = -1;
  const struct {
    const dt_kernel *kernel;
    size_t threads;
    const dt_check_options *options;
    dt_check_result *result;
    const char *text;
  } cases[] = {{&terms, 3, &named, &result, "'nobody'"},
               {&terms, 3, &negative, &result, "step"},
               {&terms, 0, NULL, &result, "no array with gradients was written"},
               {&terms, 3, NULL, NULL, "the result is NULL"},
               {NULL, 3, NULL, &result, "the kernel is NULL"}};
  for (size_t k = 0; k < COUNT(cases); k++) {
    dt_check_kernel(p.tape, cases[k].kernel, dt_threads(cases[k].threads), &p.a, cases[k].options,
                    cases[k].result);
    CHECK_ERROR(p.tape, DT_ERROR_ARGUMENT, cases[k].text);
    dt_tape_reset(p.tape);
  }
  dt_launch(p.tape, &terms, dt_threads(3), &p.a);
  dt_check_kernel(p.tape, &terms, dt_threads(3), &p.a, NULL, &result);
  CHECK_ERROR(p.tape, DT_ERROR_ARGUMENT, "dt_tape_reset");
  dt_tape_reset(p.tape);
  dt_array_wrap(p.tape, "twin", 3, p.a.x.value, p.a.x.grad);
  dt_check_kernel(p.tape, &terms, dt_threads(3), &p.a, NULL, &result);
  CHECK_ERROR(p.tape, DT_ERROR_ARGUMENT, "'input' and 'twin' overlap");
  CHECK(dt_check(NULL, simulate, NULL, NULL, &result) == DT_ERROR_ARGUMENT);
  CHECK_EQUAL(result.verdict, DT_CHECK_UNCLEAR);
}
