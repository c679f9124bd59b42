/* Writing the record of a product's tile, in the way that write_links.h describes. There is so much
 * to write that a whole warp gains nothing from a first try of its own. */
#ifndef DEVTAPE_RECORDER_WRITE_PRODUCTS_H
#define DEVTAPE_RECORDER_WRITE_PRODUCTS_H

#include "encode.h"

/* A product or a part of one. `parts` says which of W and b have gradients, and whether x has
 * tangents. */
typedef struct DTI_TAG(dti_tile) {
  dti_tile_shape shape;
  const dt_real *weights;
  const dt_var *x;
  uint32_t parts;
} dti_tile;

/* Whether the lane has the same weights and biases as the first lane of the mask. */
DTI_INLINE bool dti_has_first_tile(uint32_t mask, const dti_tile *tile) {
  bool same = true;
#if DTI_ON_GPU
  const dti_tile_shape *shape = &tile->shape;
  const uint32_t words[] = {(uint32_t)shape->first_weight,
                            dti_high(shape->first_weight),
                            (uint32_t)shape->first_bias,
                            dti_high(shape->first_bias),
                            shape->output_step,
                            shape->input_step,
                            shape->outputs,
                            shape->inputs,
                            tile->parts};
  DTI_UNROLL
  for (size_t k = 0; k < sizeof words / sizeof *words; k++)
    same &= words[k] == dti_from_lane(mask, words[k], dti_lowest(mask));
#endif
  return (void)mask, (void)tile, same;
}

/* Each matrix among a warp's lanes takes a record, which the whole warp sweeps. With more matrices
 * than this, a record for each weight is faster. */
#define DTI_MOST_MATRICES 4

DTI_INLINE bool dti_few_matrices(const dti_tile *product) {
#if DTI_ON_GPU
  uint32_t lanes = dti_active(), rest = lanes;
  uint32_t key = (uint32_t)product->shape.first_weight ^ (uint32_t)product->shape.first_bias << 16;
  DTI_NO_UNROLL
  for (int k = 0; k < DTI_MOST_MATRICES && rest; k++)
    rest &= dti_ballot(lanes, key != dti_from_lane(lanes, key, dti_lowest(rest)));
  return !rest;
#else
  return (void)product, true;
#endif
}

/* A chunk of inputs from `first` on, with the last one again in place of any that are missing. A
 * GPU waits for memory once for all of them. */
DTI_INLINE void dti_fetch_inputs(const dti_tile *tile, uint32_t first, dt_var *x) {
  uint32_t last = tile->shape.inputs - 1;
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_CHUNK; k++)
    x[k] = tile->x[first + k < last ? first + k : last];
}

/* The fields that a variable has only with DEVTAPE_SECOND_ORDER, and the parts that hold them. */
#if DTI_HAS_SECOND_ORDER
#define DTI_DUAL_FIELD(x, field) ((x).field)
#define DTI_KNOWN_PARTS (~0U)
#else
#define DTI_DUAL_FIELD(x, field) 0
#define DTI_KNOWN_PARTS (~(DTI_PART_TANGENTS | DTI_PART_BENDS))
#endif

/* DTI_PART_IDS and DTI_PART_LANE_IDS, as far as a chunk of the lane's inputs calls for them. */
DTI_INLINE uint32_t dti_parts_for_ids(dti_group group, const dt_var *x) {
  uint32_t ids = 0;
  bool same = true;
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_CHUNK; k += 2) {
    ids |= x[k].dti_id | x[k + 1].dti_id;
    same &= dti_same_pair(group.mask, x[k].dti_id, x[k + 1].dti_id);
    if (DTI_HAS_SECOND_ORDER)
      same &= dti_same_pair(group.mask, DTI_DUAL_FIELD(x[k], dti_tangent_id),
                            DTI_DUAL_FIELD(x[k + 1], dti_tangent_id));
  }
  return (ids ? DTI_PART_IDS : 0) | (same ? 0 : DTI_PART_LANE_IDS);
}

/* DTI_PART_SCALES and DTI_PART_BENDS, as far as a chunk of the group's inputs calls for them. */
DTI_INLINE uint32_t dti_parts_for_factors(dti_group group, const dt_var *x) {
  bool ones = true, straight = true;
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_CHUNK; k++) {
    ones &= (x[k].dti_id == 0) | (x[k].dti_scale == 1);
    straight &= dti_is_zero(DTI_DUAL_FIELD(x[k], dti_bend));
  }
  return (dti_all(group.mask, ones) ? 0 : DTI_PART_SCALES) |
         (!DTI_HAS_SECOND_ORDER || dti_all(group.mask, straight) ? 0 : DTI_PART_BENDS);
}

/* The parts that the group's inputs call for. Once they are known to need all rows of factors, only
 * their ids are read. */
DTI_INLINE uint32_t dti_parts_of_inputs(dti_group group, const dti_tile *tile) {
  const uint32_t factors =
      DTI_PART_SCALES | (tile->parts & DTI_KNOWN_PARTS & DTI_PART_TANGENTS ? DTI_PART_BENDS : 0);
  uint32_t parts = 0, first = 0;
  dt_var x[DTI_CHUNK];
  DTI_NO_UNROLL
  for (; first < tile->shape.inputs && (parts & factors) != factors; first += DTI_CHUNK) {
    dti_fetch_inputs(tile, first, x);
    parts |= dti_parts_for_factors(group, x) & factors;
    parts |= dti_parts_for_ids(group, x);
  }
  DTI_NO_UNROLL
  for (; first < tile->shape.inputs; first += DTI_CHUNK) {
    dti_fetch_inputs(tile, first, x);
    parts |= dti_parts_for_ids(group, x);
  }
  return dti_all(group.mask, !(parts & DTI_PART_IDS)) ? 0 : parts | DTI_PART_IDS;
}

DTI_INLINE void dti_put_cell(char *record, uint32_t offset, uint32_t cell, dt_real number) {
  dti_write_once((dt_real *)(record + offset) + cell, number);
}

DTI_INLINE void dti_put_rows(dti_group group, const dti_tile *tile, uint32_t parts, char *record,
                             dti_part_offsets at) {
  DTI_NO_UNROLL
  for (uint32_t first = 0; first < tile->shape.inputs; first += DTI_CHUNK) {
    dt_var x[DTI_CHUNK];
    dti_fetch_inputs(tile, first, x);
    DTI_UNROLL
    for (uint32_t k = 0; k < DTI_CHUNK; k++) {
      uint32_t cell = (first + k) * group.count + group.rank;
      uint32_t rows = first + k < tile->shape.inputs ? parts : 0;
      if (rows & DTI_PART_SCALES)
        dti_put_cell(record, at.scales, cell, x[k].dti_scale);
      if (rows & DTI_PART_BENDS)
        dti_put_cell(record, at.bends, cell, DTI_DUAL_FIELD(x[k], dti_bend));
      if (rows & DTI_PART_WEIGHTS)
        dti_put_cell(record, at.values, cell, x[k].dti_value);
      if (rows & DTI_PART_WEIGHTS && rows & DTI_PART_TANGENTS)
        dti_put_cell(record, at.tangents, cell, DTI_DUAL_FIELD(x[k], dti_tangent));
    }
  }
}

/* Lanes that agree on their ids share out the inputs. */
DTI_INLINE void dti_put_ids(dti_group group, const dti_tile *tile, uint32_t parts, uint32_t *ids) {
  const bool by_lane = parts & DTI_PART_LANE_IDS;
  const uint32_t count = dti_ids_of_values(parts, tile->shape.inputs, group.count);
  DTI_NO_UNROLL
  for (uint32_t cell = group.rank, k = 0; cell < count; cell += group.count, k++) {
    const dt_var *x = tile->x + (by_lane ? k : cell);
    ids[cell] = x->dti_id;
    if (parts & DTI_PART_TANGENTS)
      ids[count + cell] = DTI_DUAL_FIELD(*x, dti_tangent_id);
  }
}

/* The weights of the four outputs from `first` on. */
DTI_INLINE dti_quad dti_quad_of(const dti_tile *tile, uint32_t first, uint32_t input) {
  const dt_real *column = tile->weights + (size_t)input * tile->shape.input_step;
  dti_quad quad;
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_QUAD; k++)
    quad.at[k] =
        first + k < tile->shape.outputs ? column[(size_t)(first + k) * tile->shape.output_step] : 0;
  return quad;
}

/* The lanes share out the inputs. */
DTI_INLINE void dti_put_matrix(dti_group group, const dti_tile *tile, dti_quad *matrix) {
  uint32_t quads = dti_quads_for(tile->shape.outputs);
  DTI_NO_UNROLL
  for (uint32_t input = group.rank; input < tile->shape.inputs; input += group.count) {
    DTI_UNROLL_BY_2
    for (uint32_t k = 0; k < quads; k++)
      matrix[k * tile->shape.inputs + input] = dti_quad_of(tile, k * DTI_QUAD, input);
  }
}

/* The copy of the tile's weights that the stream already holds, or NULL. */
DTI_INLINE const dti_quad *dti_matrix_on_tape(dti_stream_handle stream, const dti_tile *tile) {
  const dti_product_record *earlier = dti_earlier_product(stream, tile->weights);
  if (!earlier || earlier->shape.outputs != tile->shape.outputs ||
      earlier->shape.inputs != tile->shape.inputs)
    return NULL;
  const dti_quad *copy = (const dti_quad *)earlier->matrix;
  for (uint32_t first = 0; first < tile->shape.outputs; first += DTI_QUAD)
    for (uint32_t input = 0; input < tile->shape.inputs; input++, copy++) {
      dti_quad now = dti_quad_of(tile, first, input);
      for (uint32_t j = 0; j < DTI_QUAD; j++)
        if (dti_bits_of(now.at[j]) != dti_bits_of(copy->at[j]))
          return NULL;
    }
  return (const dti_quad *)earlier->matrix;
}

/* The ids that a tile's record takes. */
DTI_INLINE uint32_t dti_ids_of_tile(const dti_tile *tile) {
  return tile->shape.outputs * dti_ids_a_variable(tile->parts & DTI_KNOWN_PARTS);
}

/* One try for the lanes that meet here and have the same tile. The tile waits in memory, which
 * spares the callers registers. It writes nothing if all is constant.
 */
DTI_OUTLINE dti_written dti_try_tile(dti_stream_handle stream, const dti_tile *waiting) {
  const dti_tile tile = *waiting;
  uint32_t lanes = dti_active();
  uint32_t mask = dti_matching_lanes(stream, lanes, dti_has_first_tile(lanes, &tile));
  if (!mask)
    return dti_refused(DTI_AGAIN);
  const dti_group group = dti_group_of(mask);
  dti_product_record record = {tile.shape, NULL,
                               (tile.parts & DTI_KNOWN_PARTS) | dti_parts_of_inputs(group, &tile)};
  if (!(record.parts & ~DTI_PART_TANGENTS))
    return dti_refused(0);
  record.matrix = record.parts & DTI_PART_IDS ? dti_matrix_on_tape(stream, &tile) : NULL;
  bool copies = record.parts & DTI_PART_IDS && !record.matrix;
  dti_part_offsets at = dti_offsets_of_parts(record.parts, tile.shape.inputs, group.count);
  uint32_t quads = copies ? dti_quads_for(tile.shape.outputs) * tile.shape.inputs : 0;
  uint32_t bytes = at.matrix + quads * (uint32_t)sizeof(dti_quad);
  uint32_t slack = DTI_PART_ALIGNMENT - (uint32_t)sizeof(dt_real);
  dti_space space = dti_claim_much(stream, group, dti_ids_of_tile(&tile), bytes + slack);
  if (!space.real)
    return space.outcome;
  space.rows += (0 - (uint32_t)(uintptr_t)space.rows) % DTI_PART_ALIGNMENT;
  char *start = (char *)dti_on_tape(space.rows);
  DTI_NO_UNROLL
  for (uint32_t k = group.rank; k < dti_ids_of_tile(&tile); k += group.count)
    dti_global_write(space.header + k, dti_header_for(&space, group, DTI_PRODUCT, k, bytes));
  if (copies) {
    record.matrix = start + at.matrix;
    dti_put_matrix(group, &tile, (dti_quad *)(start + at.matrix));
    dti_remember_product(stream, tile.weights, (const dti_product_record *)start);
  }
  if (group.rank == 0)
    *(dti_product_record *)start = record;
  if (record.parts & DTI_PART_IDS)
    dti_put_ids(group, &tile, record.parts, (uint32_t *)(start + sizeof record));
  if (at.matrix != at.scales)
    dti_put_rows(group, &tile, record.parts, start, at);
  return space.outcome;
}

DTI_INLINE bool dti_any_id(uint32_t n, const dt_var *x) {
  DTI_NO_UNROLL
  for (uint32_t k = 0; k < n; k++)
    if (x[k].dti_id)
      return true;
  return false;
}

/* Returns the id of the tile's first output, or 0 if the lane's outputs are constants. Such a lane
 * may be in a record all the same, which keeps its warp together. */
DTI_INLINE uint32_t dti_write_tile(dti_stream_handle stream, const dti_tile *tile) {
  dti_written written = dti_refused(DTI_AGAIN);
  DTI_UNTIL_WRITTEN(stream, written, dti_try_tile(stream, tile));
  bool varies = tile->parts & ~DTI_PART_TANGENTS || dti_any_id(tile->shape.inputs, tile->x);
  return varies ? written.id + 1 - dti_ids_of_tile(tile) : 0;
}

#undef DTI_DUAL_FIELD
#undef DTI_KNOWN_PARTS

#endif
