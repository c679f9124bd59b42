/* The problem that field.c and field_eikonal.c share: a neural field, and samples of the distance
 * from a sphere. */
#ifndef BENCH_SPHERE_H
#define BENCH_SPHERE_H

#include "../../examples/models/field_network.h"
#include "../harness/model.h"
#include "../harness/random.h"

enum { ENTRIES = 1 << 17, LAYERS = 3 };

typedef struct {
  field_args fit;
  dt_array gradients; /* only in field_eikonal.c: the gradient by the point, at each sample */
  struct {
    bench_exact table, weights, loss;
  } exact;
} sphere_args;

BENCH_KERNEL(make_samples, sphere_args, i, a) {
  float *sample = a->fit.samples.value + 4 * i, square = 0;
  for (size_t axis = 0; axis < 3; axis++) {
    sample[axis] = bench_random_uniform(0, 3 * i + axis, 0, 1);
    square += (sample[axis] - 0.5f) * (sample[axis] - 0.5f);
  }
  sample[3] = sqrtf(square) - 0.3f;
}

typedef struct {
  size_t first, outputs, inputs;
} layer_shape;

DT_FN layer_shape shape_of(int layer) {
  const layer_shape shapes[LAYERS] = {{FIELD_FIRST, FIELD_WIDTH, FIELD_INPUTS},
                                      {FIELD_SECOND, FIELD_WIDTH, FIELD_WIDTH},
                                      {FIELD_LAST, 1, FIELD_WIDTH}};
  return shapes[layer];
}

DT_FN void exact_layer(const float *weights, int layer, const double *x, double *y) {
  layer_shape s = shape_of(layer);
  BENCH_NO_UNROLL
  for (size_t row = 0; row < s.outputs; row++) {
    double sum = weights[s.first + s.outputs * s.inputs + row];
    for (size_t k = 0; k < s.inputs; k++)
      sum += weights[s.first + row * s.inputs + k] * x[k];
    y[row] = layer < LAYERS - 1 ? log1p(exp(sum)) : sum;
  }
}

static sphere_args *set_up_sphere(bench_problem *p, size_t n) {
  sphere_args *a = (sphere_args *)bench_args(p);
  neural_field *f = &a->fit.field;
  f->table = bench_input(p, "table", (size_t)ENTRIES * FIELD_INPUTS, &a->exact.table);
  f->weights = bench_input(p, "weights", FIELD_WEIGHTS, &a->exact.weights);
  a->fit.samples = bench_constants(p, "samples", 4 * n);
  a->fit.loss = bench_output(p, 1, &a->exact.loss);
  bench_set_uniform(p, f->table, -0.035f, 0.035f);
  bench_set_uniform(p, f->weights, -0.35f, 0.35f);
  bench_set_by(p, &make_samples, n);
  return a;
}

#endif
