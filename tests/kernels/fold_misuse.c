/* Whatever would lose a gradient inside a fold is an error. */
#include "support/fusing.h"
#include "support/problem.h"

enum misuse {
  NONE,
  A_STORE,
  AN_ADD,
  A_LOAD,
  BARRIER,
  WARP_SUM,
  CAPTURE,
  RETURN_CAPTURED,
  CAPTURE_OUTER
};

typedef struct {
  const xy_args *a;
  dt_var outside;
} surroundings;

DT_FN void times_outside(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  out[0] = dt_mul(t, in[0], ((const surroundings *)data)->outside);
}

DT_FN void misbehave(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  const surroundings *around = (const surroundings *)data;
  const xy_args *a = around->a;
  out[0] = dt_square(t, in[0]);
  if (a->which == A_STORE)
    dt_store(t, a->y, 1, dt_const(1));
  if (a->which == AN_ADD)
    dt_atomic_add(t, a->y, 1, in[0]);
  if (a->which == A_LOAD)
    out[0] = dt_mul(t, in[0], dt_load(t, a->x, 1));
  if (a->which == BARRIER)
    dt_sync(t);
  if (a->which == WARP_SUM)
    out[0] = dt_warp_sum(t, in[0]);
  if (a->which == CAPTURE)
    times_outside(t, around, in, out);
  if (a->which == RETURN_CAPTURED)
    out[0] = around->outside;
  if (a->which == CAPTURE_OUTER) {
    surroundings inner = {a, in[0]};
    dt_fold(t, times_outside, &inner, 1, in, 1, out);
  }
}

FUSED_WITHOUT_GPU_COMPILER(misused_fold, xy_args, t, a) {
  surroundings around = {a, dt_load(t, a->x, 1)};
  dt_var in = dt_load(t, a->x, 0), out;
  dt_fold(t, misbehave, &around, 1, &in, 1, &out);
  dt_atomic_add(t, a->y, 0, out);
}

static void check_misuses(const dt_kernel *kernel) {
  const char *const words[] = {"",           "output",     "output",     "input",     "collective",
                               "collective", "derivative", "derivative", "derivative"};
  const dt_real x[] = {3, 5};
  problem p = pose(2, x, 2);
  solve(&p, kernel, dt_blocks(1, 40));
  CHECK_EQUAL(p.dx[0], 40 * 6);
  for (p.a.which = A_STORE; p.a.which <= CAPTURE_OUTER; p.a.which++) {
    test_context("misuse %d", p.a.which);
    start_over(&p);
    dt_seed(p.tape, p.a.y, 1);
    dt_launch(p.tape, kernel, dt_blocks(1, 40), &p.a);
    dt_backward(p.tape);
    CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "fold", words[p.a.which]);
    CHECK_EQUAL(values_of(p.tape, p.a.y)[1], 0);
    CHECK_EQUAL(sum_of(grads_of(p.tape, p.a.x), 2), 0);
  }
}

TEST(each_misuse_of_a_fold_is_reported) {
  check_misuses(&misused_fold);
  check_misuses(ordinary_twin(&misused_fold));
}

DT_FN void look_up(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  out[0] = dt_mul(t, in[0], dt_load(t, *(const dt_array *)data, 1));
}

typedef struct {
  xy_args xy;
  dt_array table;
} table_args;

DT_KERNEL(folded_look_up, table_args, t, a) {
  dt_var v = dt_load(t, a->xy.x, 0);
  dt_fold(t, look_up, &a->table, 1, &v, 1, &v);
  dt_store(t, a->xy.y, 0, v);
}

TEST(a_fold_may_load_constants) {
  const dt_real x[] = {3, 5};
  problem p = pose(1, x, 1);
  table_args a = {p.a, dt_array_constants(p.tape, "table", 2, x)};
  dt_launch(p.tape, &folded_look_up, dt_threads(1), &a);
  dt_seed(p.tape, p.a.y, 1);
  sweep(&p);
  CHECK_EQUAL(p.y[0], 15);
  CHECK_EQUAL(p.dx[0], 5);
}

DT_FN void squares_outside(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  **(dt_var *const *)data = dt_square(t, in[0]);
  out[0] = in[0];
}

DT_FUSED_KERNEL(leaking_fold, xy_args, t, a) {
  dt_var v = dt_load(t, a->x, 0), leaked = v, *outside = &leaked;
  dt_fold(t, squares_outside, &outside, 1, &v, 1, &v);
  dt_store(t, a->y, 0, leaked);
}

TEST(a_variable_may_leave_a_fold_only_as_an_output) {
  const dt_kernel *kernels[] = {&leaking_fold, ordinary_twin(&leaking_fold)};
  for (size_t k = 0; k < COUNT(kernels); k++) {
    problem p = pose(1, small_numbers(1), 1);
    dt_launch(p.tape, kernels[k], dt_threads(1), &p.a);
    dt_seed(p.tape, p.a.y, 1);
    dt_backward(p.tape);
    CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "leaking_fold", "a fold", "`out`");
  }
}

enum { SOUND_STEP, CAPTURING_STEP, FORGETFUL_STEP, LEAKING_STEP, STEP_FLAWS };

typedef struct {
  dt_var *outside;
  int flaw, step;
} flawed_steps;

DT_FN bool four_steps(void *data, const dt_real *in) {
  return (void)in, ++((flawed_steps *)data)->step <= 4;
}

/* Only the second step has the flaw, and the steps after it overwrite what it spoilt. */
DT_FN void flawed_step(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  const flawed_steps *s = (const flawed_steps *)data;
  const int flaw = s->step == 2 ? s->flaw : SOUND_STEP;
  out[0] = dt_scale(t, in[0], 2);
  if (flaw != FORGETFUL_STEP)
    out[1] = flaw == CAPTURING_STEP ? *s->outside : dt_const(1);
  if (flaw == LEAKING_STEP)
    *s->outside = out[0];
}

DT_FUSED_KERNEL(flawed_loop, table_args, t, a) {
  dt_var outside = dt_load(t, a->xy.x, 1), v[] = {dt_load(t, a->xy.x, 0), outside};
  flawed_steps steps = {&outside, a->xy.which, 0};
  dt_fold_while(t, four_steps, flawed_step, &steps, 2, v, 2, v);
  dt_store(t, a->xy.y, 0, dt_add(t, v[0], outside));
  dt_store(t, a->table, 0, v[1]);
}

TEST_WITH(a_flaw_in_one_step_of_a_fused_kernels_folded_loop_is_reported, ON_CPU) {
  const char *const words[] = {"", "got into", "did not set output 1", "out of a fold"};
  const dt_real x[] = {3, 5};
  problem p = pose(2, x, 1);
  table_args a = {p.a, dt_array_constants(p.tape, "table", 1, NULL)};
  dt_launch(p.tape, &flawed_loop, dt_threads(1), &a);
  dt_seed(p.tape, p.a.y, 1);
  sweep(&p);
  CHECK_EQUAL(p.y[0], 53);
  CHECK_EQUAL(p.dx[0], 16);
  CHECK_EQUAL(p.dx[1], 1);
  CHECK_EQUAL(values_of(p.tape, a.table)[0], 1);
  for (a.xy.which = CAPTURING_STEP; a.xy.which < STEP_FLAWS; a.xy.which++) {
    test_context("flaw %d", a.xy.which);
    start_over(&p);
    dt_launch(p.tape, &flawed_loop, dt_threads(1), &a);
    CHECK_ERROR(p.tape, DT_ERROR_KERNEL, words[a.xy.which]);
  }
}

DT_FN void folds_times_outside(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  dt_fold(t, times_outside, data, 1, in, 1, out);
}

/* y = x times the slope of a function that multiplies by the table's first element. */
DT_FUSED_KERNEL(captured_by_jacobian, table_args, t, a) {
  surroundings around = {NULL, dt_load(t, a->table, 0)};
  dt_real at = 7, value, slope;
  dt_jacobian(t, folds_times_outside, &around, 1, &at, 1, &value, &slope);
  dt_store(t, a->xy.y, 0, dt_scale(t, dt_load(t, a->xy.x, 0), slope));
}

TEST(the_function_of_a_jacobian_may_capture_a_constant_but_no_derivative) {
  const dt_kernel *kernels[] = {&captured_by_jacobian, ordinary_twin(&captured_by_jacobian)};
  const dt_real x = 3, factor = 5;
  for (size_t k = 0; k < COUNT(kernels); k++) {
    problem p = pose(1, &x, 1);
    table_args a = {p.a, dt_array_constants(p.tape, "table", 1, &factor)};
    dt_launch(p.tape, kernels[k], dt_threads(1), &a);
    dt_seed(p.tape, p.a.y, 1);
    sweep(&p);
    CHECK_EQUAL(p.y[0], 15);
    CHECK_EQUAL(p.dx[0], 5);
    start_over(&p);
    a.table = p.a.x;
    dt_launch(p.tape, kernels[k], dt_threads(1), &a);
    CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "a variable with a derivative got into");
  }
}

DT_KERNEL(oversized_fold, xy_args, t, a) {
  dt_var v[DT_FOLD_MAX_INPUTS + 1];
  for (size_t k = 0; k < COUNT(v); k++)
    v[k] = dt_const(1);
  if (a->which)
    dt_fold(t, look_up, &a->x, 1, v, DT_FOLD_MAX_OUTPUTS + 1, v);
  else
    dt_fold(t, look_up, &a->x, DT_FOLD_MAX_INPUTS + 1, v, 1, v);
  dt_store(t, a->y, 0, v[0]);
}

TEST(a_fold_past_its_limits) {
  for (int which = 0; which < 2; which++) {
    char count[16];
    snprintf(count, sizeof count, "%d", 1 + (which ? DT_FOLD_MAX_OUTPUTS : DT_FOLD_MAX_INPUTS));
    problem p = pose(2, NULL, 1);
    p.a.which = which;
    dt_launch(p.tape, &oversized_fold, dt_threads(1), &p.a);
    CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "fold", count);
    CHECK(isnan(values_of(p.tape, p.a.y)[0]));
  }
}
