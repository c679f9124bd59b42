/* A neural field that is fitted to the distance from a sphere, by its table and its 1,633 weights.
 * A thread takes a point. */
#include "../../examples/models/field.h"
#include "sphere.h"

/* The reference is in closed form, as differences would take 3,500 evaluations a point. */

/* From the slopes by a layer's results y to those by its weights and its inputs x. The slope of
 * softplus is 1 - exp(-y). */
DT_FN void expect_layer(const sphere_args *a, size_t i, int layer, const double *x, const double *y,
                        const double *by_y, double *by_x) {
  layer_shape s = shape_of(layer);
  BENCH_NO_UNROLL
  for (size_t row = 0; row < s.outputs; row++) {
    double g = layer < LAYERS - 1 ? -expm1(-y[row]) * by_y[row] : by_y[row];
    bench_expect(a->exact.weights, i, s.first + s.outputs * s.inputs + row, g);
    BENCH_NO_UNROLL
    for (size_t k = 0; k < s.inputs; k++) {
      size_t at = s.first + row * s.inputs + k;
      bench_expect(a->exact.weights, i, at, g * x[k]);
      by_x[k] += g * a->fit.field.weights.value[at];
    }
  }
}

BENCH_KERNEL(reference, sphere_args, i, a) {
  const neural_field *f = &a->fit.field;
  const float *sample = a->fit.samples.value + 4 * i;
  double x[LAYERS + 1][FIELD_WIDTH] = {{0}}, slopes[LAYERS + 1][FIELD_WIDTH] = {{0}};
  BENCH_NO_UNROLL
  for (int k = 0; k < FIELD_INPUTS; k++) {
    field_cell cell = field_cell_of(f, k / FIELD_FEATURES, sample);
    for (int c = 0; c < FIELD_CORNERS; c++)
      x[0][k] += (double)cell.share[c] * f->table.value[cell.first[c] + (size_t)k % FIELD_FEATURES];
  }
  BENCH_NO_UNROLL
  for (int layer = 0; layer < LAYERS; layer++)
    exact_layer(f->weights.value, layer, x[layer], x[layer + 1]);
  double error = x[LAYERS][0] - sample[3], count = (double)a->fit.samples.len / 4;
  bench_expect(a->exact.loss, i, 0, error * error / count);
  slopes[LAYERS][0] = a->fit.loss.grad[0] * 2 * error / count;
  BENCH_NO_UNROLL
  for (int layer = LAYERS - 1; layer >= 0; layer--)
    expect_layer(a, i, layer, x[layer], x[layer + 1], slopes[layer + 1], slopes[layer]);
  BENCH_NO_UNROLL
  for (int k = 0; k < FIELD_INPUTS; k++) {
    field_cell cell = field_cell_of(f, k / FIELD_FEATURES, sample);
    for (int c = 0; c < FIELD_CORNERS; c++)
      bench_expect(a->exact.table, i, cell.first[c] + (size_t)k % FIELD_FEATURES,
                   cell.share[c] * slopes[0][k]);
  }
}

static const void *setup(bench_problem *p, size_t n) { return set_up_sphere(p, n); }

static void launches(dt_tape *tape, bench_launcher launch, const void *args, size_t n) {
  launch(tape, &field_mismatch, dt_threads(n), &((const sphere_args *)args)->fit);
}

BENCH_MODEL(bench_field, "field", 1 << 18, 1 << 12);
