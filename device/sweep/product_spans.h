/* The part of a product's record that a warp reverses at once, and where its data lie. */
#ifndef DEVTAPE_DEVICE_SWEEP_PRODUCT_SPANS_H
#define DEVTAPE_DEVICE_SWEEP_PRODUCT_SPANS_H

#include "devtape/private/format/product_records.h"
#include "records.h"

/* Outputs of a record, or tangents of outputs, whose adjoints are in the window together. */
typedef struct {
  const dti_product_record *record;
  uint32_t mask, inputs, parts;
  uint32_t first, count; /* among the record's outputs */
  uint32_t first_id;
  bool tangents;
} output_span;

DTI_INLINE uint32_t place_of_output(const dti_sweeper *s, const output_span *span, uint32_t k) {
  return row_of(s->sweep, span->first_id + k) * ROW_BYTES;
}

/* The adjoints at a place, by lane. */
DTI_INLINE const dt_real *adjoints_at(const dti_sweeper *s, uint32_t place) {
  return adjoint_at(s, place) - dti_lane();
}

template <typename T> DTI_INLINE const T *part_at(const output_span *span, uint32_t offset) {
  const T *part = (const T *)((const char *)span->record + offset);
  DTI_IN_GLOBAL(part);
  return part;
}

DTI_INLINE dti_part_offsets offsets_of(const output_span *span) {
  return dti_offsets_of_parts(span->parts, span->inputs, dti_count(span->mask));
}

DTI_INLINE uint32_t offset_of_values(const output_span *span) {
  return span->tangents ? offsets_of(span).tangents : offsets_of(span).values;
}

DTI_INLINE void prefetch_part(const dti_sweeper *s, const output_span *span, uint32_t from,
                              uint32_t to) {
  if (s->sweep->prefetch)
    gpu_prefetch_spans(span->record, from, dti_lane() ? 0 : to - from);
}

#endif
