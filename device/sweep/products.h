/* Reversing the record of a product, for the whole warp at once. */
#ifndef DEVTAPE_DEVICE_SWEEP_PRODUCTS_H
#define DEVTAPE_DEVICE_SWEEP_PRODUCTS_H

#include "product_inputs.h"
#include "product_weights.h"

/* bring_near for ids of which most have a far adjoint. It waits for memory once for many. */
DTI_INLINE void bring_all_near(dti_sweeper *s, uint32_t first, uint32_t end) {
  constexpr uint32_t AT_ONCE = DTI_IS_FLOAT ? 16 : 8;
  const spill_area *spill = &s->spill;
  if (dti_all(DTI_ALL_LANES, spill->group == 0))
    return;
  uint64_t words = dti_pair(first / 32 == (end - 1) / 32 ? 0 : occupied_bits(spill, end - 1),
                            occupied_bits(spill, first));
  uint32_t occupied = (uint32_t)(words >> first % 32) & ~0U >> (first + 32 - end);
  DTI_NO_UNROLL
  for (; !dti_all(DTI_ALL_LANES, occupied == 0); first += AT_ONCE, occupied >>= AT_ONCE) {
    dt_real terms[AT_ONCE];
    DTI_UNROLL
    for (uint32_t k = 0; k < AT_ONCE; k++)
      terms[k] =
          occupied >> k & 1 ? gpu_load_fresh(spill->cells + (size_t)(first + k) * spill->lanes) : 0;
    DTI_UNROLL
    for (uint32_t k = 0; k < AT_ONCE; k++)
      if (occupied >> k & 1)
        *adjoint_at(s, row_of(s->sweep, first + k) * ROW_BYTES) += terms[k];
  }
}

DTI_INLINE void reverse_span(dti_sweeper *s, const output_span *span) {
  uint32_t values = offset_of_values(span), matrix = offsets_of(span).matrix;
  uint32_t row_bytes = span->parts & DTI_PART_IDS ? span->inputs * (uint32_t)sizeof(dti_quad) : 0;
  prefetch_part(s, span, values, values + offsets_of(span).tangents - offsets_of(span).values);
  prefetch_part(s, span, matrix + span->first / DTI_QUAD * row_bytes,
                matrix + dti_quads_for(span->first + span->count) * row_bytes);
  bring_all_near(s, span->first_id, span->first_id + span->count);
  dti_warp_barrier();
  if (span->parts & DTI_PART_BIASES && !span->tangents)
    add_to_biases(s, span);
  if (span->parts & DTI_PART_WEIGHTS)
    add_to_weights(s, span);
  dti_warp_barrier();
  if (span->parts & DTI_PART_IDS)
    add_to_inputs(s, span);
  else
    clear_outputs(s, span);
  dti_warp_barrier();
}

/* Reverses as many outputs as the window holds, back from that of `header`, whose id is end - 1.
 * Returns the id of the first of them. */
DTI_INLINE uint32_t reverse_product(dti_sweeper *s, const dti_page *page, dti_header header,
                                    uint32_t end) {
  const dti_product_record *record = dti_product_at(page, header.code);
  DTI_IN_GLOBAL(record);
  bool tangents = header.a >= record->shape.outputs;
  uint32_t last = header.a - (tangents ? record->shape.outputs : 0);
  uint32_t most = s->sweep->window < DTI_WARP ? s->sweep->window : DTI_WARP;
  uint32_t count = (last & (most - 1)) + 1;
  output_span span = {record,           header.mask, record->shape.inputs, record->parts,
                      last + 1 - count, count,       end - count,          tangents};
  reverse_span(s, &span);
  return span.first_id;
}

#endif
