/* What the steps and the finish of a checkpointed loop may do to arrays outside its state. */
#include "support/problem.h"

enum { STEPS = 5 };

typedef enum {
  FINISH_FILLS,
  FINISH_ADDS,
  FINISH_FILLS_CONSTANTS,
  ADDS_AND_LOADS,
  ADDS_AND_COPIES,
  SETS_THE_STATE,
  SETS_CONSTANTS,
  STORES_ONCE,
  FLAGS_ONCE,
  ADDS_ONCE,
  ZEROES_GRADS,
  SEEDS,
  SETS_GRADS
} deed;

/* Each step multiplies u by w. Step `when` does the deed first. */
typedef struct {
  dt_array u, w, loss, spare, constants;
  deed what;
  size_t when;
} growth;

DT_KERNEL(growth_step, growth, t, a) {
  dt_store(t, a->u, 0, dt_mul(t, dt_load(t, a->u, 0), dt_load(t, a->w, 0)));
}

DT_KERNEL(growth_loss, growth, t, a) { dt_atomic_add(t, a->loss, 0, dt_load(t, a->u, 0)); }

DT_KERNEL(growth_bump, growth, t, a) {
  dt_atomic_add(t, a->what == ADDS_AND_COPIES ? a->spare : a->w, 0, dt_const(1));
}

/* As with a running maximum or a knock-out flag, a second run finds nothing to write. */
DT_KERNEL(growth_mark, growth, t, a) {
  dt_array mark = a->what == FLAGS_ONCE ? a->constants : a->spare;
  if (dt_value(dt_load(t, mark, 0)) != 0)
    return;
  if (a->what == ADDS_ONCE)
    dt_atomic_add(t, mark, 0, dt_const(1));
  else
    dt_store(t, mark, 0, dt_const(1));
}

static int step(dt_tape *tape, size_t k, void *data) {
  const growth *g = (const growth *)data;
  const dt_real three = 3;
  if (k == g->when && (g->what == ADDS_AND_LOADS || g->what == ADDS_AND_COPIES))
    dt_launch(tape, &growth_bump, dt_threads(1), g);
  if (k == 2 && g->what == ADDS_AND_COPIES)
    dt_copy(tape, g->u, g->spare);
  if (k == g->when && (g->what == SETS_THE_STATE || g->what == SETS_CONSTANTS))
    dt_set_values(tape, g->what == SETS_CONSTANTS ? g->constants : g->u, &three);
  /* The last step runs only once, so it may read a sum that no other step touches. */
  if ((k == g->when && (g->what == STORES_ONCE || g->what == FLAGS_ONCE)) ||
      (k == g->when % (STEPS - 1) && g->what == ADDS_ONCE))
    dt_launch(tape, &growth_mark, dt_threads(1), g);
  if (k == g->when && g->what == ZEROES_GRADS)
    dt_zero_grads(tape);
  if (k == g->when && g->what == SEEDS)
    dt_seed(tape, g->u, 3);
  if (k == g->when && g->what == SETS_GRADS)
    dt_set_grads(tape, g->u, &three);
  return (int)dt_launch(tape, &growth_step, dt_threads(1), g);
}

static int finish(dt_tape *tape, void *data) {
  const growth *g = (const growth *)data;
  dt_launch(tape, &growth_loss, dt_threads(1), g);
  if (g->what == FINISH_ADDS)
    dt_launch(tape, &growth_bump, dt_threads(1), g);
  if (g->what == FINISH_FILLS || g->what == FINISH_FILLS_CONSTANTS)
    dt_fill(tape, g->what == FINISH_FILLS ? g->w : g->constants, 3);
  return (int)dt_seed(tape, g->loss, 1);
}

static growth make_growth(dt_tape *tape, deed what, size_t when) {
  const dt_real u = 1, w = 2;
  growth g = {dt_array_create(tape, "u", 1, &u),
              dt_array_create(tape, "w", 1, &w),
              dt_array_create(tape, "loss", 1, NULL),
              dt_array_create(tape, "spare", 1, NULL),
              dt_array_constants(tape, "table", 1, NULL),
              what,
              when};
  return g;
}

static growth grow(dt_tape *tape, deed what, size_t when, size_t state_count) {
  growth g = make_growth(tape, what, when);
  const dt_array state[] = {g.u, g.w};
  dt_loop loop = {STEPS, 2, state, state_count, step, finish, &g};
  dt_checkpointed_backward(tape, &loop);
  return g;
}

TEST(steps_that_run_again_do_not_see_what_finish_wrote) {
  for (int adds = 0; adds < 2; adds++) {
    dt_tape *tape = test_tape();
    growth g = grow(tape, adds ? FINISH_ADDS : FINISH_FILLS, 0, 1);
    REQUIRE_OK(tape);
    CHECK_EQUAL(grads_of(tape, g.u)[0], 2 * 2 * 2 * 2 * 2);
    CHECK_EQUAL(grads_of(tape, g.w)[0], 5 * 2 * 2 * 2 * 2);
    CHECK_EQUAL(values_of(tape, g.w)[0], 3);
  }
}

TEST(a_sum_that_steps_read_is_right_in_the_state) {
  dt_tape *tape = test_tape();
  growth g = grow(tape, ADDS_AND_LOADS, 1, 2);
  REQUIRE_OK(tape);
  CHECK_EQUAL(grads_of(tape, g.u)[0], 2 * 3 * 3 * 3 * 3);
}

TEST(what_a_step_could_not_do_again_is_refused) {
  const struct {
    deed what;
    const char *words;
  } cases[] = {{FINISH_FILLS_CONSTANTS, "finish writes the constants 'table'"},
               {ADDS_AND_LOADS, "both add to and read 'w'"},
               {ADDS_AND_COPIES, "both add to and read 'spare'"},
               {SETS_THE_STATE, "would not end the gradient of 'u'"},
               {SETS_CONSTANTS, "a step writes 'table'"},
               {STORES_ONCE, "a step writes 'spare'"},
               {FLAGS_ONCE, "a step writes 'table'"},
               {ADDS_ONCE, "both add to and read 'spare'"},
               {ZEROES_GRADS, "dt_zero_grads can't be called in a step"},
               {SEEDS, "dt_seed can't be called in a step"},
               {SETS_GRADS, "dt_set_grads can't be called in a step"}};
  dt_tape *tape = test_tape();
  for (size_t k = 0; k < COUNT(cases) * STEPS; k++) {
    test_context("%s, in step %zu", cases[k / STEPS].words, k % STEPS);
    growth g = grow(tape, cases[k / STEPS].what, k % STEPS, 1);
    CHECK_ERROR(tape, DT_ERROR_ARGUMENT, cases[k / STEPS].words);
    dt_tape_reset(tape);
    CHECK_EQUAL(grads_of(tape, g.u)[0], 0);
  }
}

DT_KERNEL(growth_use_up, growth, t, a) {
  dt_store(t, a->u, 0, dt_mul(t, dt_load(t, a->u, 0), dt_load(t, a->constants, 0)));
  dt_store(t, a->constants, 0, dt_const(0));
}

static int refill_and_use_up(dt_tape *tape, size_t k, void *data) {
  const dt_real factor = (dt_real)(2 + k);
  dt_set_values(tape, ((const growth *)data)->constants, &factor);
  return (int)dt_launch(tape, &growth_use_up, dt_threads(1), data);
}

TEST(a_step_may_set_constants_that_the_step_before_it_wrote) {
  dt_tape *tape = test_tape();
  growth g = make_growth(tape, STORES_ONCE, 0);
  const dt_array state[] = {g.u, g.constants};
  dt_loop loop = {3, 2, state, COUNT(state), refill_and_use_up, finish, &g};
  dt_fill(tape, g.spare, 1);
  CHECK(dt_checkpointed_backward(tape, &loop) == DT_OK);
  CHECK_EQUAL(grads_of(tape, g.u)[0], 2 * 3 * 4);
}

/* Adds 1 to u, in a way that takes `when` records. */
DT_KERNEL(growth_at_length, growth, t, a) {
  dt_var u = dt_load(t, a->u, 0), w = dt_load(t, a->w, 0);
  for (size_t k = 0; k < a->when; k++)
    u = dt_mul(t, u, dt_scale(t, w, 0.5));
  dt_store(t, a->u, 0, dt_shift(t, u, 1));
}

static int longest_in_the_middle(dt_tape *tape, size_t k, void *data) {
  const size_t lengths[STEPS] = {1, 4000, 8000, 16000, 2};
  growth *g = (growth *)data;
  g->when = lengths[k];
  return (int)dt_launch(tape, &growth_at_length, dt_threads(1), g);
}

TEST(a_loop_that_fills_the_tape_runs_to_its_end_and_tells_its_largest_need) {
  dt_tape *tape = test_tape();
  dt_tape_set_max_bytes(tape, 32 << 10);
  growth g = make_growth(tape, STORES_ONCE, 0);
  dt_loop loop = {STEPS, 2, &g.u, 1, longest_in_the_middle, finish, &g};
  CHECK(dt_checkpointed_backward(tape, &loop) == DT_ERROR_TAPE_FULL);
  CHECK_EQUAL(values_of(tape, g.u)[0], 1 + STEPS);
  CHECK_EQUAL(grads_of(tape, g.u)[0], 0);
  size_t needed = dt_tape_bytes_needed(tape);
  dt_tape_set_max_bytes(tape, needed + needed / 4);
  dt_tape_reset(tape);
  CHECK(dt_checkpointed_backward(tape, &loop) == DT_OK);
  CHECK_EQUAL(grads_of(tape, g.u)[0], 1);
}

typedef struct {
  dt_array x, sum, weight;
  int reads;
} weighted_args;

DT_KERNEL(choose_weight, weighted_args, t, a) {
  dt_store(t, a->weight, 0, dt_const(a->reads ? 1 + dt_peek(t, a->sum, 0) : 2));
}

DT_KERNEL(add_weighted, weighted_args, t, a) {
  dt_atomic_add(t, a->sum, 0, dt_scale(t, dt_load(t, a->x, 0), dt_peek(t, a->weight, 0)));
}

static int weighted_step(dt_tape *tape, size_t k, void *data) {
  (void)k;
  dt_run(tape, &choose_weight, dt_threads(1), data);
  return (int)dt_launch(tape, &add_weighted, dt_threads(1), data);
}

static int seed_the_sum(dt_tape *tape, void *data) {
  return (int)dt_seed(tape, ((const weighted_args *)data)->sum, 1);
}

/* The weights are 2 each, or if the run reads the sum 1, 2 and 4. */
TEST(a_run_may_get_a_sum_outside_the_state_but_not_read_it) {
  enum { NOT_READ, READ, READ_IN_STATE };
  for (int way = NOT_READ; way <= READ_IN_STATE; way++) {
    test_context("way %d", way);
    problem p = pose(1, all_equal_to(1, 1), 1);
    weighted_args a = {p.a.x, p.a.y, dt_array_constants(p.tape, "weight", 1, NULL),
                       way != NOT_READ};
    dt_array state[] = {a.weight, a.sum};
    dt_loop loop = {3, 1, state, way == READ_IN_STATE ? 2U : 1U, weighted_step, seed_the_sum, &a};
    dt_checkpointed_backward(p.tape, &loop);
    CHECK_ERROR(p.tape, way == READ ? DT_ERROR_KERNEL : DT_OK, "choose_weight", "'output'",
                "not in the loop's state");
    CHECK_EQUAL(grads_of(p.tape, a.x)[0], way == NOT_READ ? 6 : way == READ ? 0 : 7);
  }
}
