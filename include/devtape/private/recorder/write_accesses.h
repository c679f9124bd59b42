/* Writing the records of loads, stores and atomic adds, in the way that write_links.h describes.
 * `array` is the header's field a, and `index` the low half of the lane's index. */
#ifndef DEVTAPE_RECORDER_WRITE_ACCESSES_H
#define DEVTAPE_RECORDER_WRITE_ACCESSES_H

#include "encode.h"

/* The loads of elements in a row share their indices. The lanes share out the headers. */
DTI_INLINE void dti_put_loads(dti_space *space, dti_group group, dti_header load, uint32_t index,
                              uint32_t count) {
  if (load.code & DTI_ROW_A)
    dti_put_number(*space, group, index);
  DTI_NO_UNROLL
  for (uint32_t k = group.rank; k < count; k += group.count) {
    dti_global_write(
        space->header + k,
        dti_header_for(space, group, load.code + (k << DTI_STEP_SHIFT), load.a, load.b));
    if (group.count >= DTI_CHUNK)
      break;
  }
  space->header += count;
  space->rows += dti_row_bytes(group, load.code & DTI_ROW_A);
}

/* The sum of the `count` variables from id `first` on, times their weights. */
DTI_INLINE void dti_put_weighted_sum(dti_space *space, dti_group group, uint32_t first,
                                     uint32_t count, const dt_real *weights) {
  DTI_NO_UNROLL
  for (uint32_t k = 0; k < count; k += 2) {
    bool pair = k + 1 < count;
    dti_link link = {first + k, pair ? first + k + 1 : 0, weights[k], weights[k + pair]};
    dti_put_link(space, group, DTI_ROW_A | (pair ? DTI_ROW_B : 0) | (k + 2 < count ? DTI_CARRY : 0),
                 link);
  }
}

/* Claims room for `headers` records and `rows` rows, besides the row of indices that `load` needs.
 */
DTI_INLINE dti_space dti_claim_loads(dti_stream_handle stream, dti_try who, dti_header *load,
                                     uint32_t headers, uint32_t rows) {
  load->code |= dti_index_code(who.group, &load->b);
  rows += load->code & DTI_ROW_A ? 1 : 0;
  return dti_claim_for(stream, who, headers, rows * dti_row_bytes(who.group, DTI_ROW_A));
}

/* Records loads of elements in a row, and if `summed`, their weighted sum. `array` holds the count
 * too. */
DTI_INLINE dti_written dti_try_range(dti_stream_handle stream, dti_try who, uint32_t array,
                                     uint32_t count, uint32_t index, bool summed,
                                     const dt_real *weights) {
  const dti_group group = who.group;
  dti_header load = {group.mask, DTI_OP_LOAD, array, index};
  uint32_t terms = summed ? count : 0;
  uint32_t headers = count + (terms + 1) / 2;
  dti_space space = dti_claim_loads(stream, who, &load, headers, terms);
  if (space.real) {
    dti_put_loads(&space, group, load, index, count);
    dti_put_weighted_sum(&space, group, space.outcome.id + 1 - headers, terms, weights);
  }
  return space.outcome;
}

DTI_INLINE dti_written dti_try_range_as_group(dti_stream_handle stream, uint32_t array,
                                              uint32_t index, bool summed, const dt_real *weights) {
  uint32_t mask = dti_matching_lanes(stream, dti_active(), array);
  return mask ? dti_try_range(stream, dti_later_try(dti_group_of(mask), true), array,
                              (array >> DTI_COUNT_SHIFT) + 1, index, summed, weights)
              : dti_refused(DTI_AGAIN);
}

DTI_OUTLINE dti_written dti_try_loads(dti_stream_handle stream, uint32_t array, uint32_t index) {
  return dti_try_range_as_group(stream, array, index, false, NULL);
}

DTI_OUTLINE dti_written dti_try_products(dti_stream_handle stream, uint32_t array, uint32_t index,
                                         const dt_real *weights) {
  return dti_try_range_as_group(stream, array, index, true, weights);
}

/* Returns the id of the last record. */
DTI_OUTLINE uint32_t dti_retry_loads(dti_stream_handle stream, uint32_t array, uint32_t index) {
  dti_written written = dti_refused(DTI_AGAIN);
  DTI_UNTIL_WRITTEN(stream, written, dti_try_loads(stream, array, index));
  return written.id;
}

/* The first try is inlined. A GPU waits at a call for the values that it is loading, so with a call
 * for each load, none would overlap with the next. */
DTI_PER_LOAD uint32_t dti_write_loads(dti_stream_handle stream, uint32_t array, uint32_t count,
                                      uint32_t index) {
  if (dti_all_lanes_here()) {
    dti_try who = dti_first_try(dti_same(DTI_ALL_LANES, array));
    dti_header load = {who.group.mask, DTI_OP_LOAD, array, index};
    dti_space space = dti_claim_loads(stream, who, &load, count, 0);
    if (space.real) {
      dti_put_loads(&space, who.group, load, index, count);
      return space.outcome.id;
    }
    if (!DTI_ON_GPU) { /* where only a full tape has no room */
      dti_note_unwritten_load(stream, space.outcome.id, array, index);
      return space.outcome.id;
    }
  }
  return dti_retry_loads(stream, array, index);
}

/* As many products as fit the smallest page that a stream turns to. */
#define DTI_MOST_PRODUCTS (DTI_IS_FLOAT ? 8U : 6U)

DTI_OUTLINE uint32_t dti_write_products(dti_stream_handle stream, uint32_t array, uint32_t count,
                                        uint32_t index, const dt_real *weights) {
  dti_written written = dti_refused(DTI_AGAIN);
  if (dti_all_lanes_here())
    written = dti_try_range(stream, dti_first_try(dti_same(DTI_ALL_LANES, array)), array, count,
                            index, true, weights);
  DTI_UNTIL_WRITTEN(stream, written, dti_try_products(stream, array, index, weights));
  return written.id;
}

/* Records an op that sets g, after a link that hands g on to one operand. `number` is the lane's
 * cell of the op's row. At a first try, agreeing includes the id of the operand.
 */
DTI_INLINE dti_written dti_try_linked(dti_stream_handle stream, dti_try who, dti_header op,
                                      uint32_t number, dti_term operand) {
  const dti_group group = who.group;
  dti_link link = {operand.id, 0, operand.id ? operand.scale : 1, 1};
  uint32_t links = (who.first ? link.a == 0 : dti_all(group.mask, link.a == 0)) ? 0 : 1;
  uint32_t weight_row = dti_weight_row(group, DTI_FORM_SUM, DTI_ROW_A, link.a, link.weight_a);
  uint32_t link_code =
      (who.first || dti_same(group.mask, link.a) ? weight_row : DTI_ROW_LINKS) | DTI_CARRY;
  dti_space space =
      dti_claim_for(stream, who, links + 1,
                    dti_row_bytes(group, link_code) + dti_row_bytes(group, op.code & DTI_ROW_A));
  if (space.real) {
    if (links)
      dti_put_link(&space, group, link_code, link);
    if (op.code & DTI_ROW_A)
      dti_put_number(space, group, number);
    dti_put_header(&space, group, op.code, op.a, op.b);
  }
  return space.outcome;
}

DTI_INLINE dti_written dti_try_output(dti_stream_handle stream, dti_try who, uint32_t array,
                                      uint32_t index, dti_term operand) {
  dti_header op = {who.group.mask, (array & DTI_ADDS ? DTI_OP_ADD : DTI_OP_STORE) | DTI_CARRY,
                   array, index};
  op.code |= dti_index_code(who.group, &op.b);
  return dti_try_linked(stream, who, op, index, operand);
}

DTI_OUTLINE dti_written dti_try_output_as_group(dti_stream_handle stream, uint32_t array,
                                                uint32_t index, dti_term operand) {
  uint32_t mask = dti_matching_lanes(stream, dti_active(), array);
  return mask ? dti_try_output(stream, dti_later_try(dti_group_of(mask), true), array, index,
                               operand)
              : dti_refused(DTI_AGAIN);
}

/* Records a store or an atomic add of a variable. `array` says which. */
DTI_PER_OPERATION void dti_write_output(dti_stream_handle stream, uint32_t array, uint32_t index,
                                        dti_term operand) {
  if (dti_try_store_back(stream, array, index, operand.id, operand.scale))
    return;
  dti_written written = dti_refused(DTI_AGAIN);
  if (dti_all_lanes_here())
    written = dti_try_output(stream, dti_first_try(dti_same_pair(DTI_ALL_LANES, array, operand.id)),
                             array, index, operand);
  DTI_UNTIL_WRITTEN(stream, written, dti_try_output_as_group(stream, array, index, operand));
}

#endif
