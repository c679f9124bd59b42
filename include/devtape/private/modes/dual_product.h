/* A product of a matrix and a vector that have tangents. The tangent of y = W x + b is the sum of
 * two more products. W times the tangent of x shares the records of y. The tangents of W and b with
 * x have records of their own. */
#ifndef DEVTAPE_MODES_DUAL_PRODUCT_H
#define DEVTAPE_MODES_DUAL_PRODUCT_H

#include "dual.h"
#include "dual_rows.h"

/* Gives n outputs the ids of a record with tangents, from `id` on. With 0 they get none. */
DTI_INLINE void dti_set_dual_ids(uint32_t id, uint32_t n, dt_var *y) {
  DTI_UNROLL_BY_2
  for (uint32_t k = 0; k < n; k++) {
    y[k].dti_scale = id ? 1 : 0;
    y[k].dti_id = id ? id + k : 0;
    y[k].dti_tangent_id = id ? id + n + k : 0;
    y[k].dti_bend = 0;
  }
}

/* Adds the n variables from `id` on to the derivatives of the tangents of y. */
DTI_INLINE void dti_add_to_tangent_ids(dti_stream_handle stream, uint32_t id, uint32_t n,
                                       dt_var *y) {
  DTI_NO_UNROLL
  for (uint32_t k = 0; k < n; k++) {
    const dti_link both = {y[k].dti_tangent_id, id + k, 1, 1};
    y[k].dti_tangent_id = both.a ? dti_write_one_link(stream, both) : both.b;
  }
}

/* dti_write_tiles for a product with DTI_PART_TANGENTS. */
DTI_OUTLINE bool dti_write_dual_tiles(dti_stream_handle stream, const dti_tile *whole, dt_var *y) {
  if (!dti_few_matrices(whole))
    return false;
  DTI_NO_UNROLL
  for (uint32_t output = 0; output < whole->shape.outputs; output += DTI_TILE_OUTPUTS) {
    DTI_NO_UNROLL
    for (uint32_t input = 0; input < whole->shape.inputs; input += DTI_TILE_INPUTS) {
      const dti_tile tile = dti_tile_from(whole, output, input);
      const uint32_t n = tile.shape.outputs, id = dti_write_tile(stream, &tile);
      if (!input) {
        dti_set_dual_ids(id, n, y + output);
      } else if (id) {
        dti_add_tile(stream, id, n, false, y + output);
        dti_add_to_tangent_ids(stream, id + n, n, y + output);
      }
    }
  }
  return true;
}

DTI_OUTLINE void dti_record_tile_in_tangents(dti_stream_handle stream, const dti_tile *tile,
                                             dt_var *y) {
  const uint32_t id = dti_write_tile(stream, tile);
  if (id)
    dti_add_to_tangent_ids(stream, id, tile->shape.outputs, y);
}

/* Adds a product with the tangents of its inputs to the tangents of y; or one with their values,
 * which it also records. */
DTI_INLINE void dti_add_product_to_tangents(dt_thread *t, const dti_tile *whole, bool of_tangents,
                                            const dt_real *biases, dt_var *y) {
  DTI_NO_UNROLL
  for (uint32_t input = 0; input < whole->shape.inputs; input += DTI_TILE_INPUTS) {
    DTI_NO_UNROLL
    for (uint32_t output = 0; output < whole->shape.outputs; output += DTI_TILE_OUTPUTS) {
      const dti_tile tile = dti_tile_from(whole, output, input);
      dti_add_tile_to_tangents(&tile, tile.x, of_tangents,
                               biases && !input ? biases + output : NULL, y + output);
      if (dti_dual_records(t) && !of_tangents)
        dti_record_tile_in_tangents(t->dti_stream, &tile, y + output);
    }
  }
}

/* y = W x + b with the tangent that x gives it. Returns false as dti_record_product does. */
DTI_INLINE bool dti_multiply_duals(dt_thread *t, const dti_product *p) {
  const bool records = dti_dual_records(t);
  if (records && !dti_announce_product(t))
    return false;
  dti_tile whole = dti_whole_tile(p);
  const bool in_pairs = DTI_ON_GPU && p->inputs <= DTI_RUN_OF_TERMS;
  if (!in_pairs) {
    dti_run_product(t, p);
    dti_add_product_to_tangents(t, &whole, true, NULL, p->y);
  }
  whole.parts |= DTI_PART_TANGENTS;
  if (records && !dti_write_dual_tiles(t->dti_stream, &whole, p->y))
    return false;
  if (in_pairs && !records)
    dti_set_dual_ids(0, p->outputs, p->y);
  /* Last, so that the caller finds y in the cache. */
  if (in_pairs)
    dti_run_pairs(p, dti_pairs_in_variables(p->x), dti_pairs_in_variables(p->y));
  return true;
}

/* Whether dti_multiply_copies serves. In dt_peek_gradient, a variable is only a value and a
 * tangent, and those fit a GPU's registers as long as no call gets their address. */
DTI_INLINE bool dti_multiplies_copies(const dt_thread *t, const dti_product *p) {
  return DTI_ON_GPU && t->dti_mode == DTI_MODE_RUN && t->dti_differentiates && !t->dti_fused.run &&
         p->inputs - 1 < DTI_RUN_OF_TERMS && p->outputs - 1 < DTI_RUN_OF_TERMS;
}

/* Unless the product is `sound`, its outputs are NaN. */
DTI_INLINE void dti_multiply_copies(const dti_product *p, bool sound) {
  dti_value_and_tangent copies[DTI_RUN_OF_TERMS];
  const dti_pairs pairs = dti_pairs_in_copies(copies);
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_RUN_OF_TERMS; k++)
    if (k < p->inputs)
      copies[k] = DTI_LITERAL(dti_value_and_tangent, p->x[k].dti_value, p->x[k].dti_tangent);
  if (sound)
    dti_run_pairs(p, pairs, pairs);
  DTI_NO_UNROLL
  for (uint32_t k = 0; DTI_RARELY(!sound) && k < p->outputs; k++)
    copies[k] = DTI_LITERAL(dti_value_and_tangent, (dt_real)DTI_NAN, 0);
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_RUN_OF_TERMS; k++)
    if (k < p->outputs)
      p->y[k] = dti_with_tangent(copies[k].value, copies[k].tangent);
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
  if (!dti_has_tangents(t)) {
    if (!records)
      dti_run_product(t, p);
    return !records || dti_record_product(t, &of_values);
  }
  if (!dti_multiply_duals(t, &of_values))
    return false;
  if (!weights_move)
    return true;
  const dt_real *biases = biases_move ? b[1].value + p->biases.index : NULL;
  const dti_tile whole = dti_whole_tile(&of_tangents);
  dti_settle_range(t, whole.weights, (size_t)p->outputs * p->inputs);
  dti_settle_range(t, biases, biases ? p->outputs : 0);
  dti_add_product_to_tangents(t, &whole, false, biases, p->y);
  return true;
}

#endif
