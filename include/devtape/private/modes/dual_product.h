/* A product of a matrix and a vector that have tangents. The tangent of y = W x + b is the sum of
 * two more products: W times the tangent of x, and the tangents of W and b with x. Each has the
 * usual records. */
#ifndef DEVTAPE_MODES_DUAL_PRODUCT_H
#define DEVTAPE_MODES_DUAL_PRODUCT_H

#include "dual.h"
#include "product.h"

/* What a tile is multiplied with. The first product of all finds y without tangents. */
enum dti_tangent_part { DTI_FIRST_OF_TANGENTS, DTI_OF_TANGENTS, DTI_OF_VALUES };

/* Adds a tile's product with the values of x, or with their tangents, to the tangents of y. As in
 * dti_multiply_short_rows, x is in registers. `biases` may be NULL. */
DTI_INLINE void dti_add_rows(const dti_tile *tile, const dt_var *in, uint32_t part,
                             const dt_real *biases, bool aligned, dt_var *y) {
  const dti_tile_shape shape = tile->shape;
  const dt_real *row = tile->weights;
  dt_real x[DTI_TILE_INPUTS];
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_TILE_INPUTS; k++)
    x[k] = k >= shape.inputs ? 0 : *(part == DTI_OF_VALUES ? &in[k].dti_value : &in[k].dti_tangent);
  DTI_NO_UNROLL
  for (uint32_t output = 0; output < shape.outputs; output += 2) {
    const uint32_t last = output + (output + 1 < shape.outputs);
    const dt_real *const rows[] = {row + (size_t)output * shape.output_step,
                                   row + (size_t)last * shape.output_step};
    dt_real before[2] = {0, 0}, sums[2];
    if (part != DTI_FIRST_OF_TANGENTS) {
      before[0] = y[output].dti_tangent + (biases ? biases[output] : 0);
      before[1] = y[last].dti_tangent + (biases ? biases[last] : 0);
    }
    dti_multiply_two_rows(rows, shape.input_step, shape.inputs, DTI_TILE_INPUTS, aligned, x, sums);
    y[output].dti_tangent = before[0] + sums[0];
    y[last].dti_tangent = before[1] + sums[1];
  }
}

/* `x` is the tile's. Were it read from there, nvcc would read it again for each input. */
DTI_OUTLINE void dti_add_tile_to_tangents(const dti_tile *tile, const dt_var *x, uint32_t part,
                                          const dt_real *biases, dt_var *y) {
  dti_fetch_matrix(tile->weights, (size_t)tile->shape.outputs * tile->shape.inputs);
  if (DTI_ON_GPU && tile->shape.input_step == 1 &&
      (tile->shape.inputs | tile->shape.output_step) % DTI_QUAD == 0 &&
      (uintptr_t)tile->weights % DTI_PART_ALIGNMENT == 0)
    dti_add_rows(tile, x, part, biases, true, y);
  else
    dti_add_rows(tile, x, part, biases, false, y);
}

/* The tangents of a tile's inputs as variables. A GPU waits for memory once for a few of them. */
DTI_INLINE void dti_tangents_of_inputs(dti_stream_handle stream, const dti_tile *tile,
                                       dt_var *tangents) {
  const uint32_t last = tile->shape.inputs - 1;
  DTI_NO_UNROLL
  for (uint32_t first = 0; first <= last; first += DTI_QUAD) {
    dti_dual x[DTI_QUAD];
    DTI_UNROLL
    for (uint32_t k = 0; k < DTI_QUAD; k++)
      x[k] = dti_dual_of(tile->x[first + k < last ? first + k : last]);
    DTI_UNROLL
    for (uint32_t k = 0; k < DTI_QUAD; k++) {
      if (first + k > last)
        continue;
      const dti_term term = dti_term_of_tangent(stream, x[k]);
      tangents[first + k].dti_value = x[k].tangent;
      tangents[first + k].dti_scale = term.scale;
      tangents[first + k].dti_id = term.id;
    }
  }
}

/* dti_add_tile_to_tangents on the tape. */
DTI_OUTLINE void dti_record_tile_of_tangents(dti_stream_handle stream, dti_tile tile, uint32_t part,
                                             dt_var *y) {
  dt_var tangents[DTI_TILE_INPUTS];
  if (part != DTI_OF_VALUES) {
    dti_tangents_of_inputs(stream, &tile, tangents);
    tile.x = tangents;
  }
  const uint32_t id = dti_write_tile(stream, &tile);
  DTI_NO_UNROLL
  for (uint32_t k = 0; id && k < tile.shape.outputs; k++) {
    const dti_link both = {part == DTI_FIRST_OF_TANGENTS ? 0 : y[k].dti_tangent_id, id + k, 1, 1};
    y[k].dti_tangent_id = both.a ? dti_write_one_link(stream, both) : both.b;
  }
}

/* Adds a product to the tangents of y. With `of_tangents`, it takes the tangents of its inputs, and
 * comes first. */
DTI_INLINE void dti_add_product_to_tangents(dt_thread *t, const dti_tile *whole, bool of_tangents,
                                            const dt_real *biases, dt_var *y) {
  DTI_NO_UNROLL
  for (uint32_t input = 0; input < whole->shape.inputs; input += DTI_TILE_INPUTS) {
    const uint32_t part = !of_tangents ? DTI_OF_VALUES
                          : input      ? DTI_OF_TANGENTS
                                       : DTI_FIRST_OF_TANGENTS;
    DTI_NO_UNROLL
    for (uint32_t output = 0; output < whole->shape.outputs; output += DTI_TILE_OUTPUTS) {
      const dti_tile tile = dti_tile_from(whole, output, input);
      dti_add_tile_to_tangents(&tile, tile.x, part, biases && !input ? biases + output : NULL,
                               y + output);
      if (dti_dual_records(t))
        dti_record_tile_of_tangents(t->dti_stream, tile, part, y + output);
    }
  }
}

/* The values of the array, under the name of its companion, and the other way round. */
DTI_INLINE void dti_cross_with_companion(const dt_thread *t, dti_access at, dt_array *of_values,
                                         dt_array *of_tangents) {
  *of_values = *of_tangents = *at.array;
  if (!dti_has_companion(t, at))
    return;
  const dt_array companion = dti_companion_of(t, at.array);
  of_values->dti_which = companion.dti_which;
  of_tangents->value = companion.value;
}

/* Returns false where each weight must be an operand of its own. */
DTI_INLINE bool dti_dual_product(dt_thread *t, const dti_product *p) {
  const bool records = dti_dual_records(t), weights_move = dti_has_companion(t, p->weights);
  const bool biases_move = p->biases.array && dti_has_companion(t, p->biases);
  if (dti_in_dual_pass(t) || t->dti_fused.run || !p->inputs || !p->outputs ||
      (biases_move && !weights_move) || (records && DTI_HAS_DETERMINISTIC))
    return false;
  dt_array w[2], b[2] = DTI_ZEROED;
  dti_product of_values = *p, of_tangents = *p;
  dti_cross_with_companion(t, p->weights, w, w + 1);
  of_values.weights.array = w;
  of_tangents.weights.array = w + 1;
  if (p->biases.array) {
    dti_cross_with_companion(t, p->biases, b, b + 1);
    of_values.biases.array = b;
    of_tangents.biases.array = b + 1;
  }
  if (!records)
    dti_run_product(t, p);
  else if (!dti_record_product(t, &of_values))
    return false;
  if (!dti_has_tangents(t))
    return true;
  dti_tile whole = dti_whole_tile(&of_values);
  whole.parts &= ~DTI_PART_BIASES;
  dti_add_product_to_tangents(t, &whole, true, NULL, p->y);
  if (!weights_move)
    return true;
  const dt_real *biases = biases_move ? b[1].value + p->biases.index : NULL;
  whole = dti_whole_tile(&of_tangents);
  dti_settle_range(t, whole.weights, (size_t)p->outputs * p->inputs);
  dti_settle_range(t, biases, biases ? p->outputs : 0);
  dti_add_product_to_tangents(t, &whole, false, biases, p->y);
  return true;
}

#endif
