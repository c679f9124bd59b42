/* dt_fold_while, against the same loops on the tape and against closed forms. */
#include "support/problem.h"

#define THREADS ((size_t)45)

typedef struct {
  size_t left;
  dt_real push;
} countdown;

DT_FN bool count_down(void *data, const dt_real *in) {
  countdown *c = (countdown *)data;
  (void)in;
  c->push = (dt_real)(c->left % 3);
  return c->left-- > 0;
}

/* (u, v) becomes (v + push, w u - v), with the parameter w. */
DT_FN void recur(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  out[0] = dt_shift(t, in[1], ((const countdown *)data)->push);
  out[1] = dt_sub(t, dt_mul(t, in[2], in[0]), in[1]);
}

DT_FN void recur_in_a_fold(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  countdown c = *(const countdown *)data;
  dt_fold_while(t, count_down, recur, &c, 3, in, 2, out);
}

enum form { TAPED, FOLDED, TWO_DEEP };

/* Threads take from 0 to n - 1 steps, and some start with a constant for u or for w. */
DT_KERNEL(recurrence, xy_args, t, a) {
  size_t i = dt_index(t);
  countdown c = {i % a->n, 0};
  dt_var s[3], next[2];
  dt_load_range(t, a->x, 3 * i, 3, s);
  s[0] = i % 5 == 1 ? dt_detach(s[0]) : s[0];
  s[2] = i % 5 == 2 ? dt_detach(s[2]) : s[2];
  if (a->which == FOLDED)
    dt_fold_while(t, count_down, recur, &c, 3, s, 2, s);
  if (a->which == TWO_DEEP)
    dt_fold(t, recur_in_a_fold, &c, 3, s, 2, s);
  while (a->which == TAPED && count_down(&c, NULL)) {
    recur(t, &c, s, next);
    s[0] = next[0];
    s[1] = next[1];
  }
  dt_store(t, a->y, i, dt_add(t, s[0], dt_scale(t, s[1], 2)));
}

TEST(a_folded_loop_has_the_gradient_of_the_taped_one) {
  problem p = pose(3 * THREADS, small_numbers(3 * THREADS), THREADS);
  p.a.n = 7;
  solve(&p, &recurrence, dt_threads(THREADS));
  const dt_real *y = p.y, *dx = p.dx;
  for (p.a.which = FOLDED; p.a.which <= TWO_DEEP; p.a.which++) {
    test_context("form %d", p.a.which);
    start_over(&p);
    dt_run(p.tape, &recurrence, dt_threads(THREADS), &p.a);
    const dt_real *unrecorded = values_of(p.tape, p.a.y);
    solve(&p, &recurrence, dt_threads(THREADS));
    for (size_t i = 0; i < 3 * THREADS; i++) {
      CHECK_EQUAL(p.y[i / 3], y[i / 3]);
      CHECK_EQUAL(unrecorded[i / 3], y[i / 3]);
      CHECK_EQUAL(p.dx[i], dx[i]);
    }
  }
}

DT_FN bool below(void *data, const dt_real *in) { return in[0] < *(const dt_real *)data; }

DT_FN void add_square(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  (void)data;
  out[0] = dt_add(t, in[0], dt_square(t, in[1]));
}

DT_KERNEL(climb, xy_args, t, a) {
  dt_real top = (dt_real)a->n;
  dt_var s[] = {dt_load(t, a->x, 1 + dt_index(t)), dt_load(t, a->x, 0)};
  dt_fold_while(t, below, add_square, &top, 2, s, 1, s);
  dt_store(t, a->y, dt_index(t), s[0]);
}

TEST(a_loop_of_any_length_takes_the_same_tape) {
  const dt_real *x = small_numbers(THREADS + 1);
  problem p = pose(THREADS + 1, x, THREADS);
  size_t bytes = 0;
  for (p.a.n = 5; p.a.n <= 5000; p.a.n *= 1000) {
    start_over(&p);
    solve(&p, &climb, dt_threads(THREADS));
    double steps = 0, rise = (double)x[0] * x[0];
    for (size_t i = 0; i < THREADS; i++) {
      double own = fmax(ceil(((double)p.a.n - x[1 + i]) / rise), 0.0);
      CHECK_EQUAL(p.y[i], x[1 + i] + own * rise);
      CHECK_EQUAL(p.dx[1 + i], 1);
      steps += own;
    }
    CHECK_EQUAL(p.dx[0], steps * 2 * x[0]);
    bytes = bytes ? bytes : dt_tape_bytes_needed(p.tape);
    CHECK_EQUAL(dt_tape_bytes_needed(p.tape), bytes);
  }
}

/* At 0 the root's slope is infinite. It meets a zero in the square, and in the other's tangent. */
DT_FN void root_and_square(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  bool first = ((const countdown *)data)->left == 1;
  out[0] = first ? dt_sqrt(t, in[0]) : dt_square(t, in[0]);
  out[1] = dt_add(t, in[1], dt_square(t, out[0]));
}

DT_KERNEL(through_a_root, xy_args, t, a) {
  countdown c = {2, 0};
  dt_var s[2];
  dt_load_range(t, a->x, 2 * dt_index(t), 2, s);
  dt_fold_while(t, count_down, root_and_square, &c, 2, s, 2, s);
  dt_store(t, a->y, dt_index(t), dt_add(t, s[0], s[1]));
}

TEST(a_zero_factor_wins_across_steps) {
  const dt_real x[] = {0, 5, 4, 5}, gradient[] = {0, 1, 10, 1};
  problem p = pose(4, x, 2);
  solve(&p, &through_a_root, dt_threads(2));
  for (size_t i = 0; i < 4; i++)
    CHECK_NEAR(p.dx[i], gradient[i], TOLERANCE);
}

DT_FN void add_captured(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  out[0] = dt_add(t, in[0], *(const dt_var *)data);
}

DT_FN bool below_ten(void *data, const dt_real *in) { return (void)data, in[0] < 10; }

DT_KERNEL(misused_loop, xy_args, t, a) {
  dt_var outside = dt_load(t, a->x, 1), s[] = {dt_load(t, a->x, 0), dt_const(0)};
  if (a->which)
    dt_fold_while(t, below_ten, add_captured, &outside, 1, s, 2, s);
  else
    dt_fold_while(t, below_ten, add_captured, &outside, 1, s, 1, s);
  dt_store(t, a->y, 0, s[0]);
}

TEST(misuses_of_a_folded_loop_are_reported) {
  problem p = pose(2, all_equal_to(3, 2), 1);
  dt_launch(p.tape, &misused_loop, dt_threads(1), &p.a);
  CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "fold", "derivative");
  start_over(&p);
  p.a.which = 1;
  dt_launch(p.tape, &misused_loop, dt_threads(1), &p.a);
  CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "dt_fold_while", "1 and 2");
  CHECK(isnan(values_of(p.tape, p.a.y)[0]));
}
