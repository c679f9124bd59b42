/* What the steps and the finish of a checkpointed loop may do to arrays outside its state. */
#include "support/test.h"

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

enum { READS_NOTHING, READS_SUM, READS_SCRATCH };

typedef struct {
  dt_array x, sum, scratch, weight;
} weighted_arrays;

/* The arrays lie behind a pointer, where the host can't see them. */
typedef struct {
  const weighted_arrays *arrays;
  int reads;
} weighted_args;

DT_FN void choose_weight(dt_thread *t, const weighted_args *a) {
  const weighted_arrays *p = a->arrays;
  const dt_real seen = a->reads ? dt_peek(t, a->reads == READS_SUM ? p->sum : p->scratch, 1) : 1;
  dt_store(t, p->weight, 0, dt_const(1 + seen));
}

DT_KERNEL(plain_weight, weighted_args, t, a) { choose_weight(t, a); }
DT_FUSED_KERNEL(fused_weight, weighted_args, t, a) { choose_weight(t, a); }

DT_KERNEL(add_weighted, weighted_args, t, a) {
  const weighted_arrays *p = a->arrays;
  dt_atomic_add(t, p->scratch, 1, dt_scale(t, dt_load(t, p->x, 0), dt_peek(t, p->weight, 0)));
  dt_atomic_add(t, p->sum, 1, dt_load(t, p->scratch, 1));
}

typedef struct {
  weighted_arrays arrays;
  weighted_args args;
  dt_status (*call)(dt_tape *, const dt_kernel *, dt_shape, const void *);
  const dt_kernel *chooser;
} weighted_loop;

static int weighted_step(dt_tape *tape, size_t k, void *data) {
  const weighted_loop *w = (const weighted_loop *)data;
  (void)k;
  w->call(tape, w->chooser, dt_threads(1), &w->args);
  dt_fill(tape, w->arrays.scratch, 0);
  return (int)dt_launch(tape, &add_weighted, dt_threads(1), &w->args);
}

static int seed_the_sum(dt_tape *tape, void *data) {
  return (int)dt_seed(tape, ((const weighted_loop *)data)->arrays.sum, 1);
}

/* The weights are 2 each; 1, 2 and 4 from the sum; or 1, 2 and 3 from the scratch array. */
static void check_weighted(weighted_loop w, int reads, bool in_state) {
  const char *const texts[] = {"", "both add to and read 'sum'",
                               "an earlier one left in 'scratch'"};
  const dt_real slopes[] = {6, 7, 6}, one = 1;
  dt_tape *tape = test_tape();
  const weighted_arrays arrays = {
      dt_array_create(tape, "x", 1, &one), dt_array_create(tape, "sum", 2, NULL),
      dt_array_create(tape, "scratch", 2, NULL), dt_array_constants(tape, "weight", 1, NULL)};
  w.arrays = arrays;
  w.args.arrays = (const weighted_arrays *)dt_upload(tape, &arrays, sizeof arrays);
  w.args.reads = reads;
  const dt_array state[] = {arrays.weight, reads == READS_SUM ? arrays.sum : arrays.scratch};
  const dt_loop loop = {3, 1, state, in_state ? 2U : 1U, weighted_step, seed_the_sum, &w};
  const bool refused = reads && !in_state;
  dt_checkpointed_backward(tape, &loop);
  CHECK_ERROR(tape, refused ? DT_ERROR_ARGUMENT : DT_OK, w.chooser->dti_name, texts[reads],
              "not in the loop's state");
  CHECK_EQUAL(grads_of(tape, arrays.x)[0], refused ? 0 : slopes[reads]);
  /* The arrays are no longer hidden. */
  dt_tape_reset(tape);
  dt_launch(tape, w.chooser, dt_threads(1), &w.args);
  REQUIRE_OK(tape);
}

TEST(reads_that_leave_no_record_are_checked_too) {
  for (int way = 0; way < 3; way++) {
    weighted_loop w = DTI_ZEROED;
    w.call = way ? dt_launch : dt_run;
    w.chooser = way == 2 ? &fused_weight : &plain_weight;
    for (int turn = 0; turn < 6; turn++) {
      test_context("way %d, turn %d", way, turn);
      check_weighted(w, turn / 2, turn % 2);
    }
  }
}
