/* The record of y = W x + b, or of a tile of it, for lanes that share W and b.
 *
 * It has a header for each output, so each output has an id. All of them have the flag DTI_PRODUCT,
 * and name the same rows:
 *
 *   | dti_product_record | ids of x | scales of x | values of x | W |
 *
 * A header's field a is the number of its output, and b is the size of the rows in bytes.
 * W is a copy, since the array may be overwritten before the sweep. What no gradient needs is left
 * out: the values if W is constant, and W with the ids if x is.
 *
 * A record with DTI_PART_TANGENTS also stands for W times the tangents of x. It has twice the
 * headers, with those of the outputs' tangents last. The ids of x are followed by its tangent ids,
 * the scales by its bends, and the values by its tangents: see recorder/dual_chain_rule.h. */
#ifndef DEVTAPE_FORMAT_PRODUCT_RECORDS_H
#define DEVTAPE_FORMAT_PRODUCT_RECORDS_H

#include "records.h"

/* The largest tile. A lane of the sweep takes an input, and the whole must fit a page. */
#define DTI_TILE_INPUTS 32U
#define DTI_TILE_OUTPUTS 64U

/* The fields of dti_product_record.parts. */
#define DTI_PART_IDS 1U      /* an id for each input; and with it, W */
#define DTI_PART_LANE_IDS 2U /* the lanes differ in ids, so each input has a row of them */
#define DTI_PART_SCALES 4U   /* a row for each input (else all 1) */
#define DTI_PART_WEIGHTS 8U  /* W has gradients; and with it, a row of values for each input */
#define DTI_PART_BIASES 16U  /* b has gradients */
#define DTI_PART_TANGENTS 32U
#define DTI_PART_BENDS 64U /* a row for each input (else all 0) */

#define DTI_PART_ALIGNMENT 16U

/* The weights of four outputs for one input, which a GPU reads in one piece. W has a row of these
 * for each four outputs, with one for each input. Zeros fill up the last row. */
#define DTI_QUAD 4U
typedef struct DTI_TAG(dti_quad) {
  DTI_ALIGNED(DTI_PART_ALIGNMENT) dt_real at[DTI_QUAD];
} dti_quad;

/* Where a tile's weights and biases lie in their arrays. An element is the array's slot, and below
 * that 40 bits of the index. */
typedef struct {
  uint64_t first_weight, first_bias;
  uint32_t output_step, input_step; /* from one weight to the next */
  uint32_t outputs, inputs;
} dti_tile_shape;

DTI_INLINE uint32_t dti_slot_of_element(uint64_t element) {
  return (uint32_t)(element / DTI_MAX_ELEMENTS);
}
DTI_INLINE uint64_t dti_index_of_element(uint64_t element) { return element % DTI_MAX_ELEMENTS; }

typedef struct dti_product_record {
  DTI_ALIGNED(DTI_PART_ALIGNMENT) dti_tile_shape shape;
  const void *matrix; /* on a CPU it may be that of an earlier record of the block */
  uint32_t parts;
} dti_product_record;

/* Where the parts start, in bytes from the dti_product_record. The ids come right after that. */
typedef struct {
  uint32_t scales, bends, values, tangents, matrix;
} dti_part_offsets;

DTI_INLINE uint32_t dti_part_bytes(bool present, uint32_t bytes) {
  return present ? (bytes + DTI_PART_ALIGNMENT - 1) & (0 - DTI_PART_ALIGNMENT) : 0;
}

/* How many ids an output has, and an input. */
DTI_INLINE uint32_t dti_ids_a_variable(uint32_t parts) { return parts & DTI_PART_TANGENTS ? 2 : 1; }

/* How many ids come before the tangent ids. */
DTI_INLINE uint32_t dti_ids_of_values(uint32_t parts, uint32_t inputs, uint32_t lanes) {
  return inputs * (parts & DTI_PART_LANE_IDS ? lanes : 1);
}

DTI_INLINE dti_part_offsets dti_offsets_of_parts(uint32_t parts, uint32_t inputs, uint32_t lanes) {
  uint32_t ids = dti_ids_a_variable(parts) * dti_ids_of_values(parts, inputs, lanes);
  uint32_t rows = inputs * lanes * (uint32_t)sizeof(dt_real);
  uint32_t values = dti_part_bytes(parts & DTI_PART_WEIGHTS, rows);
  dti_part_offsets at;
  at.scales = (uint32_t)sizeof(dti_product_record) +
              dti_part_bytes(parts & DTI_PART_IDS, ids * (uint32_t)sizeof(uint32_t));
  at.bends = at.scales + dti_part_bytes(parts & DTI_PART_SCALES, rows);
  at.values = at.bends + dti_part_bytes(parts & DTI_PART_BENDS, rows);
  at.tangents = at.values + values;
  at.matrix = at.tangents + (parts & DTI_PART_TANGENTS ? values : 0);
  return at;
}

DTI_INLINE uint32_t dti_quads_for(uint32_t outputs) { return (outputs + DTI_QUAD - 1) / DTI_QUAD; }

DTI_INLINE const dti_product_record *dti_product_at(const dti_page *page, uint32_t code) {
  return (const dti_product_record *)((const char *)page + dti_rows_offset(page, code));
}

#endif
