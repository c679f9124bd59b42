/* The numbers of a product whose vector has tangents: W x + b, and W times the tangents of x. */
#ifndef DEVTAPE_MODES_DUAL_ROWS_H
#define DEVTAPE_MODES_DUAL_ROWS_H

#include "product.h"

/* Values with their tangents, in variables or in copies of just those two. All distances are in
 * bytes. */
typedef struct {
  char *first_value;
  uint32_t step, to_tangent;
} dti_pairs;

typedef struct DTI_TAG(dti_value_and_tangent) {
  dt_real value, tangent;
} dti_value_and_tangent;

DTI_INLINE dti_pairs dti_pairs_in_variables(const dt_var *x) {
  return DTI_LITERAL(dti_pairs, (char *)&x->dti_value, sizeof *x,
                     (uint32_t)((const char *)&x->dti_tangent - (const char *)&x->dti_value));
}

DTI_INLINE dti_pairs dti_pairs_in_copies(dti_value_and_tangent *copies) {
  return DTI_LITERAL(dti_pairs, (char *)copies, sizeof *copies, sizeof copies->value);
}

DTI_INLINE dt_real *dti_number_in(dti_pairs pairs, uint32_t k, bool tangent) {
  return (dt_real *)(pairs.first_value + (size_t)k * pairs.step + (tangent ? pairs.to_tangent : 0));
}

/* Reads `count` pairs. The other places get zeros that change no sum, not even its sign. */
DTI_INLINE void dti_fetch_pairs(dti_pairs in, uint32_t count, uint32_t places,
                                dti_value_and_tangent *x) {
  DTI_UNROLL
  for (uint32_t k = 0; k < places; k++) {
    x[k].value = k < count ? *dti_number_in(in, k, false) : -(dt_real)0;
    x[k].tangent = k < count ? *dti_number_in(in, k, true) : 0;
  }
}

/* Whether a GPU can take four weights of a row with one load. */
DTI_INLINE bool dti_rows_are_aligned(const dt_real *weights, dti_tile_shape shape) {
  return DTI_ON_GPU && shape.input_step == 1 &&
         (shape.inputs | shape.output_step) % DTI_QUAD == 0 &&
         (uintptr_t)weights % DTI_PART_ALIGNMENT == 0;
}

/* The products of a row of at most `places` weights with x. If the row is `aligned`, one load takes
 * four weights. */
DTI_INLINE dti_value_and_tangent dti_multiply_row(uint32_t places, bool aligned, const dt_real *row,
                                                  dti_tile_shape shape,
                                                  const dti_value_and_tangent *x) {
  dti_value_and_tangent sum = {0, 0};
  DTI_UNROLL
  for (uint32_t first = 0; first < places; first += DTI_QUAD) {
    dti_quad weights = DTI_ZEROED;
    if (aligned && first < shape.inputs)
      weights = *(const dti_quad *)(row + first);
    DTI_UNROLL
    for (uint32_t k = 0; k < DTI_QUAD; k++) {
      if (!aligned && first + k < shape.inputs)
        weights.at[k] = row[(size_t)(first + k) * shape.input_step];
      sum.value = dti_plus_product(sum.value, weights.at[k], x[first + k].value);
      sum.tangent = dti_plus_product(sum.tangent, weights.at[k], x[first + k].tangent);
    }
  }
  return sum;
}

/* Other warps crowd a matrix out of the cache sooner than a product ends. So a row asks for the
 * weights some way after it, a quad a lane. */
DTI_INLINE void dti_fetch_later_row(const dt_real *row) {
#if DTI_ON_GPU
  enum { QUADS = DTI_RUN_OF_TERMS / DTI_QUAD, ROWS_AHEAD = 4 };
  dti_fetch_ahead((uintptr_t)row + (ROWS_AHEAD * QUADS + dti_lane() % QUADS) * sizeof(dti_quad));
#endif
  (void)row;
}

/* dti_multiply_pairs with x in registers. `exactly` is the number of inputs, or 0 for any. With a
 * number and distances that are known, the addresses take no instructions. */
DTI_INLINE void dti_multiply_pairs_in(uint32_t exactly, bool aligned, const dt_real *row,
                                      const dt_real *biases, dti_tile_shape shape, dti_pairs in,
                                      dti_pairs out) {
  const uint32_t places = exactly ? exactly : DTI_RUN_OF_TERMS;
  dti_value_and_tangent x[DTI_RUN_OF_TERMS];
  shape.inputs = exactly ? exactly : shape.inputs;
  if (exactly && in.step == sizeof(dt_var))
    dti_fetch_pairs(dti_pairs_in_variables((const dt_var *)in.first_value), places, places, x);
  else if (exactly)
    dti_fetch_pairs(dti_pairs_in_copies((dti_value_and_tangent *)in.first_value), places, places,
                    x);
  else
    dti_fetch_pairs(in, shape.inputs, places, x);
  DTI_NO_UNROLL
  for (uint32_t output = 0; output < shape.outputs; output++, row += shape.output_step) {
    const dt_real bias = biases ? biases[output] : 0;
    if (exactly)
      dti_fetch_later_row(row);
    const dti_value_and_tangent sum = dti_multiply_row(places, aligned, row, shape, x);
    *dti_number_in(out, output, false) = bias + sum.value;
    *dti_number_in(out, output, true) = sum.tangent;
  }
}

/* Both products on a GPU, for one run of terms, so that each weight is read once. `out` may be
 * `in`, and `biases` may be NULL. */
DTI_OUTLINE void dti_multiply_pairs(const dt_real *weights, const dt_real *biases, uint32_t outputs,
                                    uint32_t inputs, uint32_t output_step, uint32_t input_step,
                                    dti_pairs in, dti_pairs out) {
  const dti_tile_shape shape = {0, 0, output_step, input_step, outputs, inputs};
  dti_fetch_matrix(weights, (size_t)outputs * inputs);
  dti_fetch_matrix(biases, biases ? outputs : 0);
  if (!dti_rows_are_aligned(weights, shape))
    dti_multiply_pairs_in(0, false, weights, biases, shape, in, out);
  else if (inputs == DTI_RUN_OF_TERMS)
    dti_multiply_pairs_in(DTI_RUN_OF_TERMS, true, weights, biases, shape, in, out);
  else if (inputs == DTI_RUN_OF_TERMS / 2)
    dti_multiply_pairs_in(DTI_RUN_OF_TERMS / 2, true, weights, biases, shape, in, out);
  else
    dti_multiply_pairs_in(0, true, weights, biases, shape, in, out);
}

DTI_INLINE void dti_run_pairs(const dti_product *p, dti_pairs in, dti_pairs out) {
  dti_multiply_pairs(p->weights.array->value + p->weights.index,
                     p->biases.array ? p->biases.array->value + p->biases.index : NULL, p->outputs,
                     p->inputs, p->output_step, p->input_step, in, out);
}

/* Adds a tile's product with the values of x, or with their tangents, to the tangents of y. As in
 * dti_multiply_short_rows, x is in registers. `biases` may be NULL. */
DTI_INLINE void dti_add_rows(const dti_tile *tile, const dt_var *in, bool of_tangents,
                             const dt_real *biases, bool aligned, dt_var *y) {
  const dti_tile_shape shape = tile->shape;
  const dt_real *row = tile->weights;
  dt_real x[DTI_TILE_INPUTS];
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_TILE_INPUTS; k++)
    x[k] = k >= shape.inputs ? 0 : *(of_tangents ? &in[k].dti_tangent : &in[k].dti_value);
  DTI_NO_UNROLL
  for (uint32_t output = 0; output < shape.outputs; output += 2) {
    const uint32_t last = output + (output + 1 < shape.outputs);
    const dt_real *const rows[] = {row + (size_t)output * shape.output_step,
                                   row + (size_t)last * shape.output_step};
    const dt_real before[] = {y[output].dti_tangent + (biases ? biases[output] : 0),
                              y[last].dti_tangent + (biases ? biases[last] : 0)};
    dt_real sums[2];
    dti_multiply_two_rows(rows, shape.input_step, shape.inputs, DTI_TILE_INPUTS, aligned, x, sums);
    y[output].dti_tangent = before[0] + sums[0];
    y[last].dti_tangent = before[1] + sums[1];
  }
}

/* `x` is the tile's. Were it read from there, nvcc would read it again for each input. */
DTI_OUTLINE void dti_add_tile_to_tangents(const dti_tile *tile, const dt_var *x, bool of_tangents,
                                          const dt_real *biases, dt_var *y) {
  dti_fetch_matrix(tile->weights, (size_t)tile->shape.outputs * tile->shape.inputs);
  if (dti_rows_are_aligned(tile->weights, tile->shape))
    dti_add_rows(tile, x, of_tangents, biases, true, y);
  else
    dti_add_rows(tile, x, of_tangents, biases, false, y);
}

#endif
