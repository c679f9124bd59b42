/* The neural field of field.c with an eikonal term: its gradient by the point should have length 1.
 * No kernel here has a derivative written by hand. */
#define DEVTAPE_SECOND_ORDER
#include "sphere.h"

#define EIKONAL_WEIGHT 0.1f

enum { BLOCK = 128 };

/* field_features for a point of variables. */
DT_FN void find_features(dt_thread *t, const neural_field *f, const dt_var *point,
                         dt_var *features) {
  const dt_real at[] = {dt_value(point[0]), dt_value(point[1]), dt_value(point[2])};
  BENCH_NO_UNROLL
  for (int level = 0; level < FIELD_LEVELS; level++) {
    const field_cell cell = field_cell_of(f, level, at);
    dt_var parts[3][2], shares[FIELD_CORNERS];
    dt_var corners[FIELD_FEATURES][FIELD_CORNERS], entry[FIELD_FEATURES];
    for (int axis = 0; axis < 3; axis++) {
      dt_var place = dt_scale(t, point[axis], field_resolution(level));
      parts[axis][1] = dt_shift(t, place, -floorf(dt_value(place)));
      parts[axis][0] = dt_rsub(t, 1, parts[axis][1]);
    }
    for (int corner = 0; corner < FIELD_CORNERS / 2; corner++) {
      dt_var face = dt_mul(t, parts[0][corner & 1], parts[1][corner >> 1]);
      shares[corner] = dt_mul(t, face, parts[2][0]);
      shares[corner + FIELD_CORNERS / 2] = dt_mul(t, face, parts[2][1]);
    }
    for (int corner = 0; corner < FIELD_CORNERS; corner++) {
      dt_load_range(t, f->table, cell.first[corner], FIELD_FEATURES, entry);
      for (int k = 0; k < FIELD_FEATURES; k++)
        corners[k][corner] = entry[k];
    }
    BENCH_UNROLL
    for (int k = 0; k < FIELD_FEATURES; k++)
      features[level * FIELD_FEATURES + k] = dt_dot(t, FIELD_CORNERS, corners[k], shares);
  }
}

/* field_at for a point of variables. */
DT_FN dt_var distance_at(dt_thread *t, const void *data, const dt_var *point) {
  const neural_field *f = (const neural_field *)data;
  dt_var features[FIELD_INPUTS];
  find_features(t, f, point, features);
  return field_network(t, f, features);
}

DT_FN void add_loss(dt_thread *t, const field_args *a, dt_real wanted, dt_var distance,
                    dt_var steepness) {
  dt_var loss = dt_add(t, dt_square(t, dt_shift(t, distance, -wanted)),
                       dt_scale(t, dt_square(t, dt_shift(t, steepness, -1)), EIKONAL_WEIGHT));
  dt_atomic_add(t, a->loss, 0, dt_scale(t, loss, 4 / (dt_real)a->samples.len));
}

DT_KERNEL(eikonal_plain, field_args, t, a) {
  dt_real sample[4];
  dt_peek_range(t, a->samples, 4 * dt_index(t), 4, sample);
  dt_var g[] = {dt_const(sample[0]), dt_const(sample[1]), dt_const(sample[2])};
  dt_var distance = dt_differentiate(t, distance_at, &a->field, 3, g, g);
  add_loss(t, a, sample[3], distance, dt_vec3_norm(t, dt_vec3_make(g[0], g[1], g[2])));
}

/* The length of a gradient is the slope along it, so only that one slope has to be taped. This
 * kernel first finds the gradient, with a thread for each axis. Those three threads read the same
 * entries of the table, which a GPU then fetches once. The weights are in shared memory, where
 * their loads don't queue behind those. */
DT_KERNEL(eikonal_gradients, sphere_args, t, a) {
  const neural_field f = {a->fit.field.table, dt_shared(t, FIELD_WEIGHTS)};
  for (size_t k = dt_thread_index(t); k < FIELD_WEIGHTS; k += dt_block_size(t))
    dt_store(t, f.weights, k, dt_load(t, a->fit.field.weights, k));
  dt_sync(t);
  const size_t axis = dt_index(t) % 3;
  const dt_real along[] = {(dt_real)(axis == 0), (dt_real)(axis == 1), (dt_real)(axis == 2)};
  dt_var point[3], slope;
  dt_load_range(t, a->fit.samples, dt_index(t) / 3 * 4, 3, point);
  dt_differentiate_along(t, distance_at, &f, 3, point, along, &slope);
  dt_store(t, a->gradients, dt_index(t), dt_const(dt_value(slope)));
}

DT_FUSED_KERNEL(eikonal_fused, sphere_args, t, a) {
  dt_real sample[4], g[3];
  dt_peek_range(t, a->fit.samples, 4 * dt_index(t), 4, sample);
  dt_peek_range(t, a->gradients, 3 * dt_index(t), 3, g);
  const dt_real length = sqrtf(g[0] * g[0] + g[1] * g[1] + g[2] * g[2]);
  const dt_real uphill[] = {g[0] / length, g[1] / length, g[2] / length};
  const dt_var point[] = {dt_const(sample[0]), dt_const(sample[1]), dt_const(sample[2])};
  dt_var steepness;
  dt_var distance =
      dt_differentiate_along(t, distance_at, &a->fit.field, 3, point, uphill, &steepness);
  add_loss(t, &a->fit, sample[3], distance, steepness);
}

/* The reference is in closed form. A layer's inputs are a row of values, and a row of their slopes
 * along one direction. */
typedef double rows[2][FIELD_WIDTH];

DT_FN double share_slope(int level, int corner, const float *point, const double *direction) {
  const float resolution = field_resolution(level);
  double share = 1, slope = 0;
  for (int axis = 0; axis < 3; axis++) {
    const float place = point[axis] * resolution;
    const double part = place - floorf(place), sign = corner >> axis & 1 ? 1 : -1;
    const double factor = sign > 0 ? part : 1 - part;
    slope = slope * factor + share * sign * resolution * direction[axis];
    share *= factor;
  }
  return slope;
}

DT_FN void exact_rows(const neural_field *f, const float *point, const double *direction, rows *x) {
  memset(x, 0, (LAYERS + 1) * sizeof *x);
  BENCH_NO_UNROLL
  for (int k = 0; k < FIELD_INPUTS; k++) {
    const int level = k / FIELD_FEATURES;
    const field_cell cell = field_cell_of(f, level, point);
    BENCH_NO_UNROLL
    for (int c = 0; c < FIELD_CORNERS; c++) {
      const double entry = f->table.value[cell.first[c] + (size_t)k % FIELD_FEATURES];
      x[0][0][k] += cell.share[c] * entry;
      x[0][1][k] += share_slope(level, c, point, direction) * entry;
    }
  }
  BENCH_NO_UNROLL
  for (int layer = 0; layer < LAYERS; layer++) {
    const layer_shape s = shape_of(layer);
    exact_layer(f->weights.value, layer, x[layer][0], x[layer + 1][0]);
    BENCH_NO_UNROLL
    for (size_t at = 0; at < s.outputs * s.inputs; at++)
      x[layer + 1][1][at / s.inputs] += f->weights.value[s.first + at] * x[layer][1][at % s.inputs];
    for (size_t row = 0; layer < LAYERS - 1 && row < s.outputs; row++)
      x[layer + 1][1][row] *= -expm1(-x[layer + 1][0][row]);
  }
}

/* The slope of softplus is 1 - exp(-y), and its curvature is that times exp(-y). */
DT_FN void expect_layer(const sphere_args *a, size_t i, int layer, rows *x, rows *by) {
  const layer_shape s = shape_of(layer);
  BENCH_NO_UNROLL
  for (size_t row = 0; row < s.outputs; row++) {
    const double rest = layer < LAYERS - 1 ? exp(-x[layer + 1][0][row]) : 0;
    const double by_slope = (1 - rest) * by[layer + 1][1][row];
    const double by_value =
        (1 - rest) * by[layer + 1][0][row] + rest * x[layer + 1][1][row] * by[layer + 1][1][row];
    bench_expect(a->exact.weights, i, s.first + s.outputs * s.inputs + row, by_value);
    BENCH_NO_UNROLL
    for (size_t k = 0; k < s.inputs; k++) {
      const size_t at = s.first + row * s.inputs + k;
      bench_expect(a->exact.weights, i, at, by_value * x[layer][0][k] + by_slope * x[layer][1][k]);
      by[layer][0][k] += by_value * a->fit.field.weights.value[at];
      by[layer][1][k] += by_slope * a->fit.field.weights.value[at];
    }
  }
}

BENCH_KERNEL(reference, sphere_args, i, a) {
  const neural_field *f = &a->fit.field;
  const float *sample = a->fit.samples.value + 4 * i;
  const double count = (double)a->fit.samples.len / 4;
  double g[3] = {0}, along[3];
  rows x[LAYERS + 1], by[LAYERS + 1] = {{{0}}};
  /* First along each axis, and last along the gradient, where the slope is its length squared. */
  BENCH_NO_UNROLL
  for (int pass = 0; pass <= 3; pass++) {
    for (int axis = 0; axis < 3; axis++)
      along[axis] = pass == 3 ? g[axis] : axis == pass;
    exact_rows(f, sample, along, x);
    if (pass < 3)
      g[pass] = x[LAYERS][1][0];
  }
  const double error = x[LAYERS][0][0] - sample[3], length = sqrt(x[LAYERS][1][0]);
  bench_expect(a->exact.loss, i, 0,
               (error * error + EIKONAL_WEIGHT * (length - 1) * (length - 1)) / count);
  by[LAYERS][0][0] = a->fit.loss.grad[0] * 2 * error / count;
  by[LAYERS][1][0] = a->fit.loss.grad[0] * 2 * EIKONAL_WEIGHT * (1 - 1 / length) / count;
  BENCH_NO_UNROLL
  for (int layer = LAYERS - 1; layer >= 0; layer--)
    expect_layer(a, i, layer, x, by);
  BENCH_NO_UNROLL
  for (int k = 0; k < FIELD_INPUTS; k++) {
    const int level = k / FIELD_FEATURES;
    const field_cell cell = field_cell_of(f, level, sample);
    BENCH_NO_UNROLL
    for (int c = 0; c < FIELD_CORNERS; c++)
      bench_expect(a->exact.table, i, cell.first[c] + (size_t)k % FIELD_FEATURES,
                   cell.share[c] * by[0][0][k] + share_slope(level, c, sample, g) * by[0][1][k]);
  }
}

static const void *setup(bench_problem *p, size_t n) {
  sphere_args *a = set_up_sphere(p, n);
  a->gradients = dt_array_constants(bench_tape(p), "gradients", 3 * n, NULL);
  bench_require(p, a->gradients.value != NULL);
  return a;
}

static void launches(dt_tape *tape, bench_launcher launch, const void *args, size_t n) {
  launch(tape, &eikonal_plain, dt_threads(n), &((const sphere_args *)args)->fit);
}

static void fused_launches(dt_tape *tape, bench_launcher launch, const void *args, size_t n) {
  dt_run(tape, &eikonal_gradients, dt_with_shared(dt_blocks(3 * n / BLOCK, BLOCK), FIELD_WEIGHTS),
         args);
  launch(tape, &eikonal_fused, dt_threads(n), args);
}

BENCH_FUSED_MODEL(bench_field_eikonal, "field_eikonal", 1 << 18, 1 << 10, fused_launches);
