/* Checkpointed steps that keep something beside the loop's state. Each loop is compared with the
 * same steps on one tape. */
#include "support/test.h"

typedef enum {
  SWAPS,
  SWAPS_IN_ITS_ARGUMENTS,
  ROTATES_THREE,
  SWAPS_AND_COPIES,
  ADVANCES_A_CLOCK,
  DRAWS_ON_THE_HOST,
  DRAWS_INTO_AN_UPLOAD,
  DRAWS_IN_A_KERNEL,
  RUNS_A_CLOCK,
  CLEARS_SCRATCH_LATE,
  CLEARS_CONSTANT_SCRATCH,
  RIGHT_HABITS,
  RUNS_AN_UNNAMED_CLOCK = RIGHT_HABITS,
  RUNS_OVER_THE_STATE,
  COUNTS_ITS_CALLS,
  DRAWS_MUCH_ON_THE_HOST,
  READS_SCRATCH_EARLY,
  CLEARS_SCRATCH_ONCE
} habit;

typedef struct {
  dt_array u, next, rate, table;
  uint32_t *generator;
  dt_real time;
} drift_args;

typedef struct {
  drift_args a;
  dt_array third, scratch, state[4];
  habit what;
  uint32_t generator;
  size_t calls;
} drift;

enum { TABLE = 1500 };

DT_FN dt_real drift_draw(uint32_t *generator) {
  *generator = *generator * 1664525 + 1013904223;
  return (dt_real)(*generator >> 24) / 512;
}

/* next = u + rate * sin(u + time + table[0] + a draw) */
DT_KERNEL(drift_on, drift_args, t, a) {
  dt_var u = dt_load(t, a->u, 0), phase = dt_add(t, u, dt_load(t, a->table, 0));
  phase = dt_shift(t, phase, a->time + (a->generator ? drift_draw(a->generator) : 0));
  dt_store(t, a->next, 0, dt_fma(t, dt_load(t, a->rate, 0), dt_sin(t, phase), u));
}

DT_KERNEL(drift_tick, drift_args, t, a) {
  dt_store(t, a->table, 0, dt_shift(t, dt_load(t, a->table, 0), (dt_real)0.125));
}

static void drift_with(dt_tape *tape, drift_args a, dt_array table) {
  a.table = table;
  dt_launch(tape, &drift_on, dt_threads(1), &a);
}

static void prepare_step(dt_tape *tape, size_t k, drift *d, drift_args *a) {
  dt_real draws[TABLE] = {drift_draw(&d->generator)};
  if (d->what == DRAWS_ON_THE_HOST)
    dt_set_values(tape, dt_array_slice(tape, a->table, 0, 1), draws);
  if (d->what == DRAWS_MUCH_ON_THE_HOST)
    dt_set_values(tape, a->table, draws);
  if (d->what == DRAWS_INTO_AN_UPLOAD)
    a->generator = (uint32_t *)dt_upload(tape, &d->generator, sizeof d->generator);
  if (d->what == CLEARS_CONSTANT_SCRATCH)
    dt_fill(tape, a->table, (dt_real)k / 8);
  if (d->what == RUNS_A_CLOCK || d->what == RUNS_AN_UNNAMED_CLOCK ||
      d->what == CLEARS_CONSTANT_SCRATCH)
    dt_run(tape, &drift_tick, dt_threads(1), a);
  if (d->what == RUNS_OVER_THE_STATE)
    dt_run(tape, &drift_on, dt_threads(1), a);
  if (d->what == READS_SCRATCH_EARLY || (d->what == COUNTS_ITS_CALLS && d->calls++ % 3 == 0))
    drift_with(tape, *a, d->scratch);
  if (d->what == CLEARS_SCRATCH_LATE) {
    drift_args unread = *a;
    unread.u = d->scratch;
    dt_launch(tape, &drift_tick, dt_threads(1), &unread);
  }
  if (d->what == CLEARS_SCRATCH_LATE || d->what == READS_SCRATCH_EARLY ||
      d->what == CLEARS_SCRATCH_ONCE) {
    if (d->what != CLEARS_SCRATCH_ONCE || k == 0)
      dt_copy(tape, d->scratch, a->u);
    a->table = d->scratch;
  }
}

static int drift_step(dt_tape *tape, size_t k, void *data) {
  drift *d = (drift *)data;
  drift_args a = d->a;
  prepare_step(tape, k, d, &a);
  bool in_place = d->what == SWAPS_IN_ITS_ARGUMENTS || d->what == ADVANCES_A_CLOCK;
  dt_launch(tape, &drift_on, dt_threads(1), in_place ? &d->a : &a);
  if (d->what == SWAPS_AND_COPIES)
    dt_copy(tape, a.u, a.next);
  if (d->what <= SWAPS_AND_COPIES) {
    d->a.u = a.next;
    d->a.next = d->what == ROTATES_THREE ? d->third : a.u;
    d->third = a.u;
  }
  d->a.time += d->what == ADVANCES_A_CLOCK ? (dt_real)0.25 : 0;
  return 0;
}

static int drift_finish(dt_tape *tape, void *data) {
  return (int)dt_seed(tape, ((drift *)data)->a.u, 1);
}

static drift *make_drift(dt_tape *tape, habit what) {
  const dt_real u = 1, rate = (dt_real)0.25;
  drift *d = NEW(drift, 1);
  d->what = what;
  d->state[0] = d->a.u = dt_array_create(tape, "u", 1, &u);
  d->state[1] = dt_array_create(tape, "next", 1, NULL);
  d->state[2] = d->third = dt_array_create(tape, "third", 1, NULL);
  d->state[3] = d->a.table = dt_array_constants(tape, "table", TABLE, NULL);
  d->scratch = dt_array_create(tape, "scratch", 1, NULL);
  d->a.next = d->state[what <= SWAPS_AND_COPIES];
  d->a.rate = dt_array_create(tape, "rate", 1, &rate);
  if (what == DRAWS_IN_A_KERNEL)
    d->a.generator = (uint32_t *)dt_upload(tape, &d->generator, sizeof d->generator);
  return d;
}

static drift *reverse_drift(dt_tape *tape, habit what, size_t steps, size_t snapshots) {
  test_context("habit %d, %zu steps, %zu snapshots", what, steps, snapshots);
  drift *d = make_drift(tape, what);
  size_t state_count = what == RUNS_AN_UNNAMED_CLOCK || what == CLEARS_CONSTANT_SCRATCH ? 3 : 4;
  dt_loop loop = {steps, snapshots, d->state, state_count, drift_step, drift_finish, d};
  dt_checkpointed_backward(tape, &loop);
  return d;
}

static void compare_drifts(dt_tape *tape, habit what, size_t steps, size_t snapshots) {
  dt_tape_reset(tape);
  drift *whole = make_drift(tape, what);
  for (size_t k = 0; k < steps; k++)
    drift_step(tape, k, whole);
  drift_finish(tape, whole);
  dt_backward(tape);
  REQUIRE_OK(tape);
  dt_tape_reset(tape);
  const drift *d = reverse_drift(tape, what, steps, snapshots);
  REQUIRE_OK(tape);
  CHECK_NEAR(grads_of(tape, d->state[0])[0], grads_of(tape, whole->state[0])[0], 8 * TOLERANCE);
  CHECK_NEAR(grads_of(tape, d->a.rate)[0], grads_of(tape, whole->a.rate)[0], 8 * TOLERANCE);
  CHECK_NEAR(values_of(tape, d->a.u)[0], values_of(tape, whole->a.u)[0], TOLERANCE);
  CHECK_EQUAL(values_of(tape, d->a.table)[0], values_of(tape, whole->a.table)[0]);
  CHECK_EQUAL(d->a.time, whole->a.time);
  uint32_t got = 0, want = 1;
  if (what == DRAWS_IN_A_KERNEL) {
    dt_download(tape, &got, d->a.generator, sizeof got);
    dt_download(tape, &want, whole->a.generator, sizeof want);
    CHECK_EQUAL(got, want);
  }
}

TEST(a_step_does_the_same_each_time_it_runs) {
  const size_t sizes[][2] = {{1, 1}, {2, 1}, {5, 1}, {8, 3}, {9, 2}};
  for (int what = 0; what < RIGHT_HABITS; what++) {
    dt_tape *tape = test_tape();
    for (size_t k = 0; k < COUNT(sizes); k++)
      compare_drifts(tape, (habit)what, sizes[k][0], sizes[k][1]);
  }
}

TEST(a_step_that_can_not_do_the_same_is_refused) {
  const struct {
    habit what;
    const char *words;
  } cases[] = {{RUNS_AN_UNNAMED_CLOCK, "a step writes 'table'"},
               {RUNS_OVER_THE_STATE, "dt_run writes 'u'"},
               {COUNTS_ITS_CALLS, "calls"},
               {DRAWS_MUCH_ON_THE_HOST, "other values to dt_set_values"},
               {READS_SCRATCH_EARLY, "an earlier one left in 'scratch'"},
               {CLEARS_SCRATCH_ONCE, "an earlier one left in 'scratch'"}};
  for (size_t k = 0; k < COUNT(cases); k++) {
    dt_tape *tape = test_tape();
    const drift *d = reverse_drift(tape, cases[k].what, 8, 3);
    CHECK_ERROR(tape, DT_ERROR_ARGUMENT, cases[k].words);
    CHECK_EQUAL(grads_of(tape, d->a.rate)[0], 0);
  }
}

typedef enum {
  POINTS_TO_A_LOCAL,
  MOVES_IN_AN_UPLOAD,
  UPLOADS_TWICE,
  UPLOADS_IN_STEP_ZERO,
  FLIPS_A_PHASE,
  TURNS_A_RING,
  RIGHT_USES,
  MOVES_IN_HOST_MEMORY = RIGHT_USES,
  UPLOADS_LAZILY,
  UPLOADS_FOR_THE_NEXT_STEP,
  TURNS_BUT_FOR_THE_LAST_STEP
} use;

enum { RING = 11, FACTORS = 128 };

typedef struct {
  dt_array from, to;
  const dt_real *factor, *unused;
  int *phase;
} breeding_args;

typedef struct {
  breeding_args a;
  dt_array ring[RING], state[RING];
  dt_real factors[FACTORS];
  use what;
  size_t steps;
} breeding;

DT_KERNEL(breed, breeding_args, t, a) {
  dt_var x = dt_load(t, a->from, 0);
  x = a->phase && *a->phase ? dt_sin(t, x) : dt_scale(t, x, a->factor ? *a->factor : 2);
  dt_store(t, a->to, 0, x);
  if (a->phase)
    *a->phase ^= 1;
}

static void turn_ring(breeding *g) {
  dt_array first = g->ring[0];
  memmove(g->ring, g->ring + 1, (RING - 1) * sizeof first);
  g->ring[RING - 1] = first;
}

static void launch_breeding(dt_tape *tape, const breeding *g, const dt_real *factor, bool turns) {
  breeding_args a = g->a;
  a.from = g->ring[0];
  a.to = g->ring[turns];
  a.factor = factor;
  dt_launch(tape, &breed, dt_threads(1), &a);
}

static int breeding_step(dt_tape *tape, size_t k, void *data) {
  breeding *g = (breeding *)data;
  const dt_real local = g->factors[k];
  const int zero = 0;
  bool turns = g->what == TURNS_A_RING || g->what == TURNS_BUT_FOR_THE_LAST_STEP;
  if (g->what == UPLOADS_TWICE || (g->what == UPLOADS_LAZILY && !g->a.factor))
    g->a.factor = (const dt_real *)dt_upload(tape, &local, sizeof local);
  if (g->what == UPLOADS_IN_STEP_ZERO && k == 0)
    g->a.phase = (int *)dt_upload(tape, &zero, sizeof zero);
  launch_breeding(tape, g, g->what == POINTS_TO_A_LOCAL ? &local : g->a.factor, turns);
  if (g->what == UPLOADS_TWICE) {
    g->a.unused = (const dt_real *)dt_upload(tape, &local, sizeof local);
    launch_breeding(tape, g, g->a.unused, false);
    dt_upload_release(tape, g->a.factor);
    dt_upload_release(tape, g->a.unused);
  }
  if (g->what == UPLOADS_FOR_THE_NEXT_STEP) {
    dt_upload_release(tape, g->a.factor);
    g->a.factor = (const dt_real *)dt_upload(tape, &local, sizeof local);
  }
  if (g->what == MOVES_IN_AN_UPLOAD)
    g->a.factor++;
  if (g->what == MOVES_IN_HOST_MEMORY)
    g->a.unused++;
  if (g->what == TURNS_A_RING || (turns && k + 1 < g->steps))
    turn_ring(g);
  return 0;
}

static int breeding_finish(dt_tape *tape, void *data) {
  return (int)dt_seed(tape, ((breeding *)data)->ring[0], 1);
}

static breeding *make_breeding(dt_tape *tape, use what, size_t steps) {
  const dt_real one = 1;
  const int zero = 0;
  breeding *g = NEW(breeding, 1);
  g->what = what;
  g->steps = steps;
  for (size_t k = 0; k < RING; k++)
    g->state[k] = g->ring[k] = dt_array_create(tape, "level", 1, &one);
  for (size_t k = 0; k < FACTORS; k++)
    g->factors[k] = (dt_real)(k + 2);
  if (what == MOVES_IN_AN_UPLOAD)
    g->a.factor = (const dt_real *)dt_upload(tape, g->factors, sizeof g->factors);
  if (what == MOVES_IN_HOST_MEMORY)
    g->a.unused = g->factors;
  if (what == FLIPS_A_PHASE)
    g->a.phase = (int *)dt_upload(tape, &zero, sizeof zero);
  return g;
}

static breeding *reverse_breeding(dt_tape *tape, use what, size_t steps, size_t snapshots) {
  test_context("use %d, %zu steps, %zu snapshots", what, steps, snapshots);
  breeding *g = make_breeding(tape, what, steps);
  dt_loop loop = {steps, snapshots, g->state, RING, breeding_step, breeding_finish, g};
  dt_checkpointed_backward(tape, &loop);
  return g;
}

static void compare_breeding(dt_tape *tape, use what, size_t steps, size_t snapshots) {
  dt_tape_reset(tape);
  breeding *whole = make_breeding(tape, what, steps);
  for (size_t k = 0; k < steps; k++)
    breeding_step(tape, k, whole);
  breeding_finish(tape, whole);
  dt_backward(tape);
  REQUIRE_OK(tape);
  dt_tape_reset(tape);
  const breeding *g = reverse_breeding(tape, what, steps, snapshots);
  REQUIRE_OK(tape);
  CHECK_NEAR(grads_of(tape, g->state[0])[0], grads_of(tape, whole->state[0])[0], 8 * TOLERANCE);
  CHECK_EQUAL(values_of(tape, g->ring[0])[0], values_of(tape, whole->ring[0])[0]);
}

TEST(pointers_uploads_and_rings_end_as_on_one_tape) {
  const size_t sizes[][2] = {{4, 1}, {4, 2}, {6, 3}, {13, 3}};
  for (int what = MOVES_IN_AN_UPLOAD; what < RIGHT_USES; what++) {
    dt_tape *tape = test_tape();
    for (size_t k = 0; k < COUNT(sizes); k++)
      compare_breeding(tape, (use)what, sizes[k][0], sizes[k][1]);
  }
}

TEST_WITH(a_step_may_point_to_its_local_variables, ON_CPU) {
  compare_breeding(test_tape(), POINTS_TO_A_LOCAL, 13, 3);
}

TEST(pointers_uploads_and_rings_that_can_not_be_repeated_are_refused) {
  const struct {
    use what;
    const char *words;
  } cases[] = {{MOVES_IN_HOST_MEMORY, "another pointer"},
               {UPLOADS_LAZILY, "left out a dt_upload"},
               {UPLOADS_FOR_THE_NEXT_STEP, "released or replaced"},
               {TURNS_BUT_FOR_THE_LAST_STEP, "bring the handles back"}};
  for (size_t k = 0; k < COUNT(cases); k++) {
    dt_tape *tape = test_tape();
    const breeding *g = reverse_breeding(tape, cases[k].what, 4, 2);
    CHECK_ERROR(tape, DT_ERROR_ARGUMENT, cases[k].words);
    CHECK_EQUAL(grads_of(tape, g->state[0])[0], 0);
  }
}
