/* Reversing the record of a product on the CPU, where it has one lane. */
#ifndef DEVTAPE_SRC_CPU_PRODUCTS_H
#define DEVTAPE_SRC_CPU_PRODUCTS_H

#include "devtape/private/format/product_records.h"

/* Adds to an element's gradient, as the record of its load would. */
DTI_INLINE void add_to_factor(dti_sweeper *s, uint64_t element, dt_real term) {
  uint64_t index = dti_index_of_element(element);
  dti_record load = {.code = DTI_OP_LOAD,
                     .a = dti_slot_of_element(element) | dti_high(index) << DTI_SLOT_BITS,
                     .b = (uint32_t)index};
  s->g = term;
  dti_add_to_gradient(s, &load);
}

/* Where the core sums the gradients of a tile's weights; or NULL, if each term goes by itself. */
DTI_INLINE double *sums_of_tile(dti_sweeper *s, dti_tile_shape shape) {
#ifdef DTI_DETERMINISTIC_SWEEP
  return (void)s, (void)shape, NULL;
#else
  if (dti_slot_of_element(shape.first_weight) == DTI_SHARED_SLOT)
    return NULL;
  dti_slot *entry = dti_slot_in(s->slots, dti_slot_of_element(shape.first_weight));
  dti_watch_load(s->launch, entry);
  return hold_tile(s->held, shape,
                   (dt_real *)entry->grad + dti_index_of_element(shape.first_weight));
#endif
}

DTI_INLINE void add_to_weights(dti_sweeper *s, dti_tile_shape shape, const dt_real *g,
                               const dt_real *x) {
  double *sums = sums_of_tile(s, shape);
  for (size_t output = 0; output < shape.outputs; output++) {
    uint64_t row = shape.first_weight + output * shape.output_step;
    for (size_t k = 0; k < shape.inputs; k++) {
      dt_real term = dti_contributes(g[output], x[k]) ? g[output] * x[k] : 0;
      if (sums)
        sums[output * shape.inputs + k] += (double)term;
      else
        add_to_factor(s, row + k * shape.input_step, term);
    }
  }
}

DTI_INLINE double sum_over_outputs(const dti_product_record *record, size_t input,
                                   const dt_real *g) {
  const dti_quad *column = (const dti_quad *)record->matrix + input;
  double sum = 0;
  for (uint32_t k = 0; k < record->shape.outputs; k++) {
    dt_real weight = column[(size_t)(k / DTI_QUAD) * record->shape.inputs].at[k % DTI_QUAD];
    sum += dti_contributes(g[k], weight) ? (double)g[k] * (double)weight : 0;
  }
  return sum;
}

DTI_INLINE const dt_real *part_at(const dti_product_record *record, uint32_t offset) {
  return (const dt_real *)((const char *)record + offset);
}

DTI_INLINE void add_to_input(dti_sweeper *s, uint32_t first, uint32_t id, double sum,
                             dt_real factor) {
  add_to_operand(s, &(dti_record){.id = first}, id,
                 sum != 0 && factor != 0 ? (dt_real)(sum * (double)factor) : 0);
}

/* Reverses the values of the outputs, or their tangents. */
static void reverse_outputs(dti_sweeper *s, const dti_product_record *record, uint32_t first,
                            bool tangents) {
  const dti_tile_shape shape = record->shape;
  const uint32_t parts = record->parts, *ids = (const uint32_t *)(record + 1);
  const dti_part_offsets at = dti_offsets_of_parts(parts, shape.inputs, 1);
  dt_real g[DTI_TILE_OUTPUTS];
  for (uint32_t output = 0; output < shape.outputs; output++) {
    const uint32_t id = first + (tangents ? shape.outputs : 0) + output;
    g[output] = dti_take_adjoint(s, &(dti_record){.id = id});
    if (parts & DTI_PART_BIASES && !tangents)
      add_to_factor(s, shape.first_bias + output, g[output]);
  }
  if (parts & DTI_PART_WEIGHTS)
    add_to_weights(s, shape, g, part_at(record, tangents ? at.tangents : at.values));
  for (size_t k = 0; parts & DTI_PART_IDS && k < shape.inputs; k++) {
    const double sum = sum_over_outputs(record, k, g);
    add_to_input(s, first, ids[(tangents ? shape.inputs : 0) + k], sum,
                 parts & DTI_PART_SCALES ? part_at(record, at.scales)[k] : 1);
    if (tangents && parts & DTI_PART_BENDS)
      add_to_input(s, first, ids[k], sum, part_at(record, at.bends)[k]);
  }
}

/* The first output has the id `first`. */
static void reverse_product(dti_sweeper *s, const dti_product_record *record, uint32_t first) {
  if (record->parts & DTI_PART_TANGENTS)
    reverse_outputs(s, record, first, true);
  reverse_outputs(s, record, first, false);
}

#endif
