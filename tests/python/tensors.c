/* Kernels that the Python tests use in float alone: fields with shapes, and mistakes. */
#include <devtape.h>

typedef struct {
  dt_tensor points;
  dt_integers order;
  int n;
  dt_tensor squares;
  dt_integers longest;
  dt_tensor lengths;
} lengths_args;

/* The lengths of the points in the given order, and each one's largest coordinate. */
DT_KERNEL(lengths, lengths_args, t, a) {
  size_t i = dt_index(t);
  int64_t point = dt_integer_at(t, a->order, i), longest = 0;
  point += point < 0 ? a->n : 0;
  dt_var sum = dt_const(0);
  for (size_t k = 0; k < a->squares.shape[1]; k++) {
    dt_store_at(t, a->squares, dt_square(t, dt_load_at(t, a->points, point, k)), i, k);
    dt_var square = dt_load_at(t, a->squares, i, k);
    longest =
        dt_value(square) > dt_value(dt_load_at(t, a->squares, i, longest)) ? (int64_t)k : longest;
    sum = dt_add(t, sum, square);
  }
  dt_set_integer_at(t, a->longest, longest, i);
  dt_store_at(t, a->lengths, dt_sqrt(t, sum), i);
}

typedef struct {
  dt_array x, y;
  dt_integers count;
  int64_t mistake;
} flawed_args;

/* y = -x where x is not negative, with one of several mistakes. */
DT_KERNEL(flawed, flawed_args, t, a) {
  size_t i = dt_index(t);
  dt_var x = dt_load(t, a->x, i);
  if (a->mistake == 1)
    dt_store(t, a->x, i, x);
  if (a->mistake == 2)
    dt_set_integer_at(t, a->count, dt_integer_at(t, a->count, 0) + 1, 0);
  if (a->mistake == 3)
    dt_set_integer_at(t, a->count, (int64_t)1 << 31, 0);
  if (a->mistake == 4)
    dt_set_integer_at(t, a->count, 1, 0, 0);
  if (a->mistake == 5)
    x = dt_detach(x);
  if (dt_value(x) >= 0)
    dt_store(t, a->y, a->mistake == 6 ? i % a->y.len / 2 : i, dt_neg(t, x));
}

typedef struct {
  dt_array x;
  dt_integers bins;
  dt_array sums;
} scatter_args;

DT_KERNEL(scatter, scatter_args, t, a) {
  size_t i = dt_index(t);
  dt_atomic_add(t, a->sums, (size_t)dt_integer_at(t, a->bins, i), dt_load(t, a->x, i));
}

typedef struct {
  dt_array x, y;
} dropout_args;

DT_KERNEL(dropout, dropout_args, t, a) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  dt_store(t, a->y, dt_index(t), dt_scale(t, dt_load(t, a->x, dt_index(t)), state >> 63));
}

typedef struct {
  dt_array x, w, least, y;
} raw_args;

/* y = w x where x is at least `least`, and 0 elsewhere. The raw read of w is a mistake. */
DT_KERNEL(raw, raw_args, t, a) {
  dt_var x = dt_load(t, a->x, dt_index(t));
  dt_store(t, a->y, dt_index(t),
           dt_scale(t, x, dt_value(x) >= a->least.value[0] ? a->w.value[0] : 0));
}
