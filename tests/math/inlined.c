/* What the harness of the other files can't reach: operands that are constant or repeated,
 * operations on arrays, and folds whose passes the compiler merges. */
#include "support/test.h"

typedef struct {
  dt_array x, y, out;
  size_t first, n;
} array_args;

static dt_real *counting(size_t n, dt_real from) {
  dt_real *x = NEW(dt_real, n);
  for (size_t k = 0; k < n; k++)
    x[k] = from + (dt_real)k;
  return x;
}

/* x counts from 1 and y from 100, so sums and products of a few are exact. */
static array_args counting_arrays(dt_tape *tape, size_t n, size_t outputs) {
  array_args a = {dt_array_create(tape, "x", n, counting(n, 1)),
                  dt_array_create(tape, "y", n, counting(n, 100)),
                  dt_array_create(tape, "out", outputs, NULL), 0, 0};
  return a;
}

/* Thread i takes operand j from place (i / 4^j) % 4: one of its three inputs, or a constant. */
DT_KERNEL(mixed_operands, array_args, t, a) {
  size_t i = dt_index(t);
  dt_var places[4];
  dt_load_range(t, a->x, 3 * i, 3, places);
  places[3] = dt_const(90);
  dt_var p = dt_scale(t, places[i % 4], 2), q = dt_scale(t, places[i / 4 % 4], 3);
  dt_var r = dt_scale(t, places[i / 16], 5);
  dt_store(t, a->out, i,
           a->n == 0   ? dt_fma(t, p, q, r)
           : a->n == 1 ? dt_clamp(t, q, p, r)
                       : dt_select(t, i % 3 == 0, p, q));
}

TEST(operands_may_be_constant_or_repeated) {
  const dt_real factors[3] = {2, 3, 5};
  dt_tape *tape = test_tape();
  for (size_t op = 0; op < 3; op++) {
    array_args a = counting_arrays(tape, 192, 64);
    a.n = op;
    dt_launch(tape, &mixed_operands, dt_threads(64), &a);
    dt_seed(tape, a.out, 1);
    dt_backward(tape);
    REQUIRE_OK(tape);
    const dt_real *out = values_of(tape, a.out), *grads = grads_of(tape, a.x);
    for (size_t i = 0; i < 64; i++) {
      test_context("operation %zu, thread %zu", op, i);
      size_t places[3] = {i % 4, i / 4 % 4, i / 16};
      dt_real v[3], want[4] = {0};
      for (int j = 0; j < 3; j++)
        v[j] = factors[j] * (dt_real)(places[j] == 3 ? 90 : 3 * i + places[j] + 1);
      int chosen = op == 2 ? i % 3 != 0 : v[0] > v[2] || v[1] > v[2] ? 2 : v[1] >= v[0];
      dt_real fma_slopes[3] = {v[1], v[0], 1};
      for (int j = 0; j < 3; j++)
        want[places[j]] += factors[j] * (op == 0 ? fma_slopes[j] : (dt_real)(j == chosen));
      CHECK_EQUAL(out[i], op == 0 ? v[0] * v[1] + v[2] : v[chosen]);
      for (size_t j = 0; j < 3; j++)
        CHECK_EQUAL(grads[3 * i + j], want[j]);
    }
    dt_tape_reset(tape);
  }
}

/* Thread i takes n + i elements, so the lanes of a warp differ. */
DT_KERNEL(ranges, array_args, t, a) {
  size_t i = dt_index(t);
  dt_store(t, a->out, 2 * i, dt_sum_range(t, a->x, a->first, a->n + i));
  dt_store(t, a->out, 2 * i + 1, dt_dot_range(t, a->x, a->first, a->y, 1, a->n + i));
}

TEST(sums_over_ranges_of_every_length) {
  const size_t threads = 40, first = 3, len = first + threads - 1;
  dt_tape *tape = test_tape();
  for (int y_is_constant = 0; y_is_constant < 2; y_is_constant++) {
    array_args a = counting_arrays(tape, len, 2 * threads);
    const dt_real *x = values_of(tape, a.x), *y = values_of(tape, a.y);
    a.y = y_is_constant ? dt_array_constants(tape, "y", len, y) : a.y;
    a.first = first;
    dt_launch(tape, &ranges, dt_threads(threads), &a);
    dt_seed(tape, a.out, 1);
    dt_backward(tape);
    REQUIRE_OK(tape);
    dt_real *out = values_of(tape, a.out), *dx = NEW(dt_real, len), *dy = NEW(dt_real, len);
    for (size_t i = 0; i < threads; i++) {
      dt_real sum = 0, dot = 0;
      for (size_t k = 0; k < i; k++) {
        sum += x[first + k];
        dot += x[first + k] * y[1 + k];
        dx[first + k] += 1 + y[1 + k];
        dy[1 + k] += x[first + k];
      }
      CHECK_EQUAL(out[2 * i], sum);
      CHECK_EQUAL(out[2 * i + 1], dot);
    }
    const dt_real *by_x = grads_of(tape, a.x), *by_y = y_is_constant ? dy : grads_of(tape, a.y);
    for (size_t k = 0; k < len; k++) {
      CHECK_EQUAL(by_x[k], dx[k]);
      CHECK_EQUAL(by_y[k], dy[k]);
    }
    dt_tape_reset(tape);
  }
}

/* Each thread has a row of its own, and its first record is the longest that there is. */
DT_KERNEL(row_products, array_args, t, a) {
  size_t i = dt_index(t);
  dt_store(t, a->out, i, dt_dot_range(t, a->x, i * a->n, a->y, 0, a->n));
}

TEST(dot_products_of_rows_in_blocks_large_and_small) {
  const size_t sizes[] = {1, 2, 3, 33}, n = 17;
  dt_tape *tape = test_tape();
  for (size_t s = 0; s < COUNT(sizes); s++) {
    size_t threads = sizes[s];
    array_args a = counting_arrays(tape, threads * n, threads);
    const dt_real *x = values_of(tape, a.x), *y = values_of(tape, a.y);
    a.n = n;
    dt_launch(tape, &row_products, dt_blocks(1, threads), &a);
    dt_seed(tape, a.out, 1);
    dt_backward(tape);
    REQUIRE_OK(tape);
    const dt_real *dx = grads_of(tape, a.x), *dy = grads_of(tape, a.y);
    for (size_t k = 0; k < n; k++) {
      dt_real column = 0;
      for (size_t i = 0; i < threads; i++) {
        CHECK_EQUAL(dx[i * n + k], y[k]);
        column += x[i * n + k];
      }
      CHECK_EQUAL(dy[k], column);
    }
    dt_tape_reset(tape);
  }
}

TEST(a_range_past_the_end_is_nan_and_an_error) {
  const size_t bad[][2] = {{8, 3}, {1, SIZE_MAX}, {SIZE_MAX, 2}};
  dt_tape *tape = test_tape();
  array_args a = counting_arrays(tape, 10, 2);
  for (size_t k = 0; k < COUNT(bad); k++) {
    a.first = bad[k][0];
    a.n = bad[k][1];
    dt_launch(tape, &ranges, dt_threads(1), &a);
    CHECK_ERROR(tape, DT_ERROR_KERNEL, "x");
    const dt_real *out = values_of(tape, a.out);
    CHECK(isnan(out[0]) && isnan(out[1]));
    dt_tape_reset(tape);
  }
}

/* Stores x and then adds y, as a vector, a quaternion and a matrix. */
DT_KERNEL(move_geometry, array_args, t, a) {
  if (a->n == 0) {
    dt_vec3_store(t, a->out, a->first, dt_vec3_load(t, a->x, 0));
    dt_quat_store(t, a->out, 3, dt_quat_load(t, a->x, 3));
    dt_mat3_store(t, a->out, 7, dt_mat3_load(t, a->x, 7));
  } else {
    dt_vec3_atomic_add(t, a->out, 0, dt_vec3_load(t, a->y, 0));
    dt_quat_atomic_add(t, a->out, 3, dt_quat_load(t, a->y, 3));
    dt_mat3_atomic_add(t, a->out, 7, dt_mat3_load(t, a->y, 7));
  }
}

TEST(vectors_quaternions_and_matrices_go_through_arrays) {
  dt_tape *tape = test_tape();
  array_args a = counting_arrays(tape, 16, 16);
  dt_launch(tape, &move_geometry, dt_threads(1), &a);
  a.n = 1;
  dt_launch(tape, &move_geometry, dt_threads(5), &a);
  dt_set_grads(tape, a.out, counting(16, 7));
  dt_backward(tape);
  REQUIRE_OK(tape);
  const dt_real *out = values_of(tape, a.out), *dx = grads_of(tape, a.x), *dy = grads_of(tape, a.y);
  for (int k = 0; k < 16; k++) {
    CHECK_EQUAL(out[k], 1 + k + 5 * (100 + k));
    CHECK_EQUAL(dx[k], 7 + k);
    CHECK_EQUAL(dy[k], 5 * (7 + k));
  }
}

TEST(a_store_before_the_start_does_not_wrap_into_the_array) {
  dt_tape *tape = test_tape();
  array_args a = counting_arrays(tape, 16, 16);
  a.first = SIZE_MAX;
  dt_launch(tape, &move_geometry, dt_threads(1), &a);
  CHECK_ERROR(tape, DT_ERROR_KERNEL, "out");
  const dt_real *out = values_of(tape, a.out);
  CHECK(out[0] == 0 && out[1] == 0);
}

/* The x of (0, 1, 0) turned about z by in[0], plus terms that are infinitely steep or undefined
 * where they are not chosen. */
DT_FN void guarded(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  (void)data;
  dt_vec3 r = dt_vec3_make(dt_const(0), dt_const(0), in[0]);
  dt_var turned = dt_angle_axis_rotate(t, r, dt_vec3_const(0, 1, 0)).x;
  dt_var root = dt_sqrt(t, dt_clamp(t, in[1], dt_const(0), dt_const(9)));
  dt_var logarithm = dt_select(t, dt_value(in[1]) > 0, dt_log(t, in[1]), dt_const(0));
  out[0] = dt_add(t, turned, dt_add(t, root, logarithm));
}

DT_KERNEL(fold_guarded, array_args, t, a) {
  dt_var v[2] = {dt_load(t, a->x, dt_index(t)), dt_load(t, a->y, dt_index(t))};
  dt_fold(t, guarded, NULL, 2, v, 1, v);
  dt_store(t, a->out, dt_index(t), v[0]);
}

TEST(a_zero_factor_wins_in_an_inlined_fold) {
  const dt_real x[] = {0, 1, 3}, y[] = {-1, 4, 16};
  const double rest[] = {0, 2 + log(4.0), 3 + log(16.0)}, dy[] = {0, 0.5, 0.0625};
  dt_tape *tape = test_tape();
  array_args a = {dt_array_create(tape, "x", 3, x), dt_array_create(tape, "y", 3, y),
                  dt_array_create(tape, "out", 3, NULL), 0, 0};
  dt_launch(tape, &fold_guarded, dt_threads(3), &a);
  dt_seed(tape, a.out, 1);
  dt_backward(tape);
  REQUIRE_OK(tape);
  for (int k = 0; k < 3; k++) {
    CHECK_NEAR(values_of(tape, a.out)[k], rest[k] - sin((double)x[k]), TOLERANCE);
    CHECK_NEAR(grads_of(tape, a.x)[k], -cos((double)x[k]), TOLERANCE);
    CHECK_NEAR(grads_of(tape, a.y)[k], dy[k], TOLERANCE);
  }
}
