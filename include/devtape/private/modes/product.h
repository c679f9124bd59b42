/* A product of a matrix and a vector as a whole: its values, and its records in the record mode.
 * Both are loops over variables in memory, so they take little time to compile. */
#ifndef DEVTAPE_MODES_PRODUCT_H
#define DEVTAPE_MODES_PRODUCT_H

#include "../recorder/write_products.h"
#include "mode.h"

/* y = W x + b. The weight of input i in output o is o * output_step + i * input_step elements after
 * the first. */
typedef struct DTI_TAG(dti_product) {
  dti_access weights, biases; /* without biases, their array is NULL */
  uint32_t outputs, inputs, output_step, input_step;
  const dt_var *x;
  dt_var *y;
} dti_product;

/* An output's value has the same bits in every mode. Each run of this many terms is summed in
 * order, and the runs are added to the bias in double, so that a long sum does not drift. */
#define DTI_RUN_OF_TERMS 32U

/* Left to itself, a GPU's compiler would choose which products to fuse. */
DTI_INLINE dt_real dti_plus_product(dt_real sum, dt_real weight, dt_real x) {
  return DTI_ON_GPU ? DTI_MATH(fma)(weight, x, sum) : sum + dti_opaque(weight * x);
}

/* Outputs that are summed side by side, so that each input is read once for all of them. */
#define DTI_SIDE_BY_SIDE 4U

DTI_INLINE void dti_add_run(double *totals, const dt_real *const *rows, size_t step, size_t first,
                            uint32_t count, const dt_var *x) {
  dt_real sums[DTI_SIDE_BY_SIDE] = {0};
  DTI_UNROLL_BY_2
  for (size_t i = 0; i < count; i++) {
    DTI_UNROLL_ANYWHERE
    for (uint32_t k = 0; k < DTI_SIDE_BY_SIDE; k++)
      sums[k] = dti_plus_product(sums[k], (rows[k] + first * step)[i * step], x[i].dti_value);
  }
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_SIDE_BY_SIDE; k++)
    totals[k] += (double)sums[k];
}

/* Makes each output a constant with its value. `biases` may be NULL. */
DTI_OUTLINE void dti_multiply_values(const dt_real *weights, const dt_real *biases,
                                     uint32_t outputs, uint32_t inputs, uint32_t output_step,
                                     uint32_t input_step, const dt_var *x, dt_var *y) {
  DTI_NO_UNROLL
  for (uint32_t first = 0; first < outputs; first += DTI_SIDE_BY_SIDE) {
    const dt_real *rows[DTI_SIDE_BY_SIDE];
    double totals[DTI_SIDE_BY_SIDE];
    DTI_UNROLL
    for (uint32_t k = 0; k < DTI_SIDE_BY_SIDE; k++) {
      uint32_t output = first + k < outputs ? first + k : first;
      rows[k] = weights + (size_t)output * output_step;
      totals[k] = biases ? (double)biases[output] : 0;
    }
    DTI_NO_UNROLL
    for (uint32_t i = 0; i < inputs; i += DTI_RUN_OF_TERMS) {
      uint32_t count = inputs - i < DTI_RUN_OF_TERMS ? inputs - i : DTI_RUN_OF_TERMS;
      if (input_step == 1) /* whose addresses take no instructions */
        dti_add_run(totals, rows, 1, i, count, x + i);
      else
        dti_add_run(totals, rows, input_step, i, count, x + i);
    }
    DTI_UNROLL
    for (uint32_t k = 0; k < DTI_SIDE_BY_SIDE; k++)
      if (first + k < outputs)
        y[first + k] = dti_constant(totals[k]);
  }
}

/* Asks a GPU's cache for the start of a matrix, a line a lane. The threads' own arrays crowd it out
 * between two products, and each row would then wait for memory by itself. */
DTI_INLINE void dti_fetch_matrix(const dt_real *weights, size_t count) {
#if DTI_ON_GPU
  const size_t first = dti_lane() * (128 / sizeof(dt_real));
  if (first < count)
    dti_fetch_ahead((uintptr_t)(weights + first));
#endif
  (void)weights, (void)count;
}

/* The products of two rows of at most `places` weights with x, which is in registers. If the rows
 * are `aligned`, one load takes four weights. All loads of a stage come before its sums. */
DTI_INLINE void dti_multiply_two_rows(const dt_real *const *rows, uint32_t step, uint32_t inputs,
                                      uint32_t places, bool aligned, const dt_real *x,
                                      dt_real *sums) {
  enum { STAGE = 4 };
  sums[0] = sums[1] = 0;
  DTI_UNROLL
  for (uint32_t stage = 0; stage < places; stage += STAGE * DTI_QUAD) {
    dti_quad weights[2][STAGE];
    DTI_UNROLL
    for (uint32_t k = 0; k < 2 * STAGE * DTI_QUAD; k++) {
      const uint32_t input = stage + k / 2, place = input % DTI_QUAD;
      dti_quad *quad = &weights[k % 2][k / 2 / DTI_QUAD];
      if (input >= places || (aligned && place))
        continue;
      const dti_quad none = DTI_ZEROED;
      if (aligned)
        *quad = input < inputs ? *(const dti_quad *)(rows[k % 2] + input) : none;
      else
        quad->at[place] = input < inputs ? rows[k % 2][(size_t)input * step] : 0;
    }
    DTI_UNROLL
    for (uint32_t k = 0; k < 2 * STAGE * DTI_QUAD; k++)
      if (stage + k / 2 < places)
        sums[k % 2] = dti_plus_product(
            sums[k % 2], weights[k % 2][k / 2 / DTI_QUAD].at[k / 2 % DTI_QUAD], x[stage + k / 2]);
  }
}

/* dti_multiply_values on a GPU, for rows of at most `places` weights. */
DTI_INLINE void dti_multiply_short_rows(const dti_product *p, const dt_real *row,
                                        const dt_real *biases, uint32_t places, bool aligned) {
  dt_real x[DTI_RUN_OF_TERMS];
  dti_fetch_matrix(row, (size_t)p->outputs * p->output_step);
  DTI_UNROLL
  for (uint32_t k = 0; k < places; k++)
    x[k] = k < p->inputs ? p->x[k].dti_value : -(dt_real)0;
  DTI_NO_UNROLL
  for (uint32_t output = 0; output < p->outputs; output += 2, row += 2 * (size_t)p->output_step) {
    const bool pair = output + 1 < p->outputs;
    const dt_real *const rows[] = {row, row + (pair ? p->output_step : 0)};
    const dt_real bias[] = {biases ? biases[output] : 0, biases ? biases[output + pair] : 0};
    dt_real sums[2];
    dti_multiply_two_rows(rows, 1, p->inputs, places, aligned, x, sums);
    p->y[output] = dti_constant(bias[0] + sums[0]);
    if (pair)
      p->y[output + 1] = dti_constant(bias[1] + sums[1]);
  }
}

DTI_INLINE void dti_run_product(dt_thread *t, const dti_product *p) {
  const dt_real *weights = p->weights.array->value + p->weights.index;
  const dt_real *biases = p->biases.array ? p->biases.array->value + p->biases.index : NULL;
  dti_settle_range(t, weights, (size_t)p->outputs * p->inputs);
  dti_settle_range(t, biases, biases ? p->outputs : 0);
  bool in_rows = DTI_ON_GPU && p->input_step == 1;
  bool aligned =
      (p->inputs | p->output_step) % DTI_QUAD == 0 && (uintptr_t)weights % DTI_PART_ALIGNMENT == 0;
  if (in_rows && aligned && p->inputs <= DTI_RUN_OF_TERMS)
    dti_multiply_short_rows(p, weights, biases, DTI_RUN_OF_TERMS, true);
  else if (in_rows && p->inputs <= 3 * DTI_QUAD)
    dti_multiply_short_rows(p, weights, biases, 3 * DTI_QUAD, false);
  else
    dti_multiply_values(weights, biases, p->outputs, p->inputs, p->output_step, p->input_step, p->x,
                        p->y);
}

/* The tile that starts at an output and an input. The first of a row has the biases. */
DTI_INLINE dti_tile dti_tile_from(const dti_tile *whole, uint32_t output, uint32_t input) {
  const dti_tile_shape all = whole->shape;
  size_t offset = (size_t)output * all.output_step + (size_t)input * all.input_step;
  uint32_t outputs = all.outputs - output, inputs = all.inputs - input;
  dti_tile tile = {{all.first_weight + offset, all.first_bias + output, all.output_step,
                    all.input_step, outputs < DTI_TILE_OUTPUTS ? outputs : DTI_TILE_OUTPUTS,
                    inputs < DTI_TILE_INPUTS ? inputs : DTI_TILE_INPUTS},
                   whole->weights + offset,
                   whole->x + input,
                   input ? whole->parts & ~DTI_PART_BIASES : whole->parts};
  return tile;
}

/* Adds the n variables from `id` on to the derivatives of y, which start with the first tile. */
DTI_INLINE void dti_add_tile(dti_stream_handle stream, uint32_t id, uint32_t n, bool first,
                             dt_var *y) {
  DTI_UNROLL_BY_2
  for (uint32_t k = 0; first && k < n; k++) {
    y[k].dti_scale = 1;
    y[k].dti_id = id + k;
  }
  DTI_NO_UNROLL
  for (uint32_t k = 0; !first && k < n; k++) {
    dti_term term = dti_make_term(1, id + k);
    y[k].dti_id = y[k].dti_id ? dti_link_rarely(stream, dti_term_of(y[k]), term) : term.id;
    y[k].dti_scale = 1;
  }
}

/* Gives the outputs their derivatives: a record for each tile, and links that sum the tiles of a
 * row. Returns false, and does nothing, where the lanes have too many different matrices. */
DTI_OUTLINE bool dti_write_tiles(dti_stream_handle stream, const dti_tile *whole, dt_var *y) {
  if (!dti_few_matrices(whole))
    return false;
  DTI_NO_UNROLL
  for (uint32_t output = 0; output < whole->shape.outputs; output += DTI_TILE_OUTPUTS) {
    DTI_NO_UNROLL
    for (uint32_t input = 0; input < whole->shape.inputs; input += DTI_TILE_INPUTS) {
      const dti_tile tile = dti_tile_from(whole, output, input);
      uint32_t outputs = tile.shape.outputs, id = dti_write_tile(stream, &tile);
      if (id)
        dti_add_tile(stream, id, outputs, input == 0, y + output);
    }
  }
  return true;
}

DTI_INLINE uint64_t dti_element_at(dti_access at) {
  return at.array->dti_which.slot * DTI_MAX_ELEMENTS + at.array->dti_which.first + at.index;
}

DTI_INLINE dti_tile dti_whole_tile(const dti_product *p) {
  bool biases = p->biases.array && p->biases.array->dti_which.active;
  dti_tile whole = {{dti_element_at(p->weights), biases ? dti_element_at(p->biases) : 0,
                     p->output_step, p->input_step, p->outputs, p->inputs},
                    p->weights.array->value + p->weights.index,
                    p->x,
                    (p->weights.array->dti_which.active ? DTI_PART_WEIGHTS : 0) |
                        (biases ? DTI_PART_BIASES : 0)};
  return whole;
}

/* Whether the launch takes records of products. If so, its sweep is told to expect them. */
DTI_INLINE bool dti_announce_product(const dt_thread *t) {
  const dti_launch *launch = &t->dti_info;
  if (launch->long_products)
    return false;
  if (launch->flags && dti_load_relaxed(&launch->flags->products) != launch->stamp)
    dti_store_relaxed(&launch->flags->products, launch->stamp);
  return true;
}

/* Returns false where each weight must have records of its own. */
DTI_INLINE bool dti_record_product(dt_thread *t, const dti_product *p) {
  if (!dti_announce_product(t))
    return false;
  const dti_tile whole = dti_whole_tile(p);
  dti_run_product(t, p);
  return dti_write_tiles(t->dti_stream, &whole, p->y);
}

#endif
