/* A neural field in the style of Instant NGP (Müller, Evans, Schied and Keller, 2022): a number for
 * each point of the unit cube. Grids of rising resolution give a point its features, and a small
 * network turns those into the number. The corners of a grid's cells share a table by a hash. */
#ifndef EXAMPLES_FIELD_NETWORK_H
#define EXAMPLES_FIELD_NETWORK_H

#include <devtape.h>

enum { FIELD_LEVELS = 8, FIELD_FEATURES = 2, FIELD_CORNERS = 8 };
enum { FIELD_INPUTS = FIELD_LEVELS * FIELD_FEATURES, FIELD_WIDTH = 32 };

/* Where the three layers start among the weights. Each is its matrix and then its biases. */
enum {
  FIELD_FIRST = 0,
  FIELD_SECOND = FIELD_FIRST + (FIELD_INPUTS + 1) * FIELD_WIDTH,
  FIELD_LAST = FIELD_SECOND + (FIELD_WIDTH + 1) * FIELD_WIDTH,
  FIELD_WEIGHTS = FIELD_LAST + FIELD_WIDTH + 1
};

typedef struct {
  dt_array table; /* [level][entry][feature], with a power of two of entries */
  dt_array weights;
} neural_field;

/* The corners of a point's cell in one grid: where their features are, and their shares. */
typedef struct {
  size_t first[FIELD_CORNERS];
  dt_real share[FIELD_CORNERS];
} field_cell;

DT_FN dt_real field_resolution(int level) {
  dt_real resolution = 4;
  for (int k = 0; k < level; k++)
    resolution *= (dt_real)1.5;
  return resolution;
}

DT_FN field_cell field_cell_of(const neural_field *f, int level, const dt_real *point) {
  const uint32_t primes[] = {1, 2654435761U, 805459861U};
  size_t entries = f->table.len / FIELD_INPUTS;
  dt_real resolution = field_resolution(level);
  field_cell cell;
  for (uint32_t corner = 0; corner < FIELD_CORNERS; corner++) {
    uint32_t hash = 0;
    cell.share[corner] = 1;
    for (int axis = 0; axis < 3; axis++) {
      uint32_t below = (uint32_t)(point[axis] * resolution), above = corner >> axis & 1;
      dt_real part = point[axis] * resolution - (dt_real)below;
      hash ^= (below + above) * primes[axis];
      cell.share[corner] *= above ? part : 1 - part;
    }
    cell.first[corner] = ((size_t)level * entries + (hash & (entries - 1))) * FIELD_FEATURES;
  }
  return cell;
}

DT_FN void field_features(dt_thread *t, const neural_field *f, const dt_real *point, dt_var *out) {
  for (int level = 0; level < FIELD_LEVELS; level++) {
    field_cell cell = field_cell_of(f, level, point);
    dt_var corners[FIELD_FEATURES][FIELD_CORNERS], entry[FIELD_FEATURES];
    for (int corner = 0; corner < FIELD_CORNERS; corner++) {
      dt_load_range(t, f->table, cell.first[corner], FIELD_FEATURES, entry);
      for (int k = 0; k < FIELD_FEATURES; k++)
        corners[k][corner] = entry[k];
    }
    for (int k = 0; k < FIELD_FEATURES; k++)
      *out++ = dt_weighted_sum(t, FIELD_CORNERS, corners[k], cell.share);
  }
}

DT_FN void field_layer(dt_thread *t, const neural_field *f, size_t first, int outputs, int inputs,
                       const dt_var *x, dt_var *y) {
  size_t biases = first + (size_t)outputs * (size_t)inputs;
  dt_matvec_bias(t, f->weights, first, outputs, inputs, f->weights, biases, x, y);
}

DT_FN dt_var field_network(dt_thread *t, const neural_field *f, const dt_var *features) {
  dt_var x[FIELD_WIDTH], y[FIELD_WIDTH];
  field_layer(t, f, FIELD_FIRST, FIELD_WIDTH, FIELD_INPUTS, features, y);
  for (int k = 0; k < FIELD_WIDTH; k++)
    y[k] = dt_softplus(t, y[k]);
  field_layer(t, f, FIELD_SECOND, FIELD_WIDTH, FIELD_WIDTH, y, x);
  for (int k = 0; k < FIELD_WIDTH; k++)
    x[k] = dt_softplus(t, x[k]);
  field_layer(t, f, FIELD_LAST, 1, FIELD_WIDTH, x, y);
  return y[0];
}

DT_FN dt_var field_at(dt_thread *t, const neural_field *f, const dt_real *point) {
  dt_var features[FIELD_INPUTS];
  field_features(t, f, point, features);
  return field_network(t, f, features);
}

typedef struct {
  neural_field field;
  dt_array samples; /* constants, 4 a sample: a point, and the number that is wanted there */
  dt_array loss;    /* one element, which is added to */
} field_args;

#endif
