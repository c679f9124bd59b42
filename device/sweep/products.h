/* Reversing the record of a product, for the whole warp at once.
 *
 * The adjoints of the outputs are rows of the window, so every lane can read those of all lanes.
 * For the gradient of W, two lanes take an input, and each sums over half of the warp. For the
 * gradient of x, each lane works for itself again. */
#ifndef DEVTAPE_DEVICE_SWEEP_PRODUCTS_H
#define DEVTAPE_DEVICE_SWEEP_PRODUCTS_H

#include "devtape/private/format/product_records.h"
#include "records.h"

/* The adjoints that a lane has registers for. */
#define MOST_OUTPUTS 16U
#define HALF_WARP (DTI_WARP / 2)
#define STAGED_QUADS (DTI_WARP * DTI_DECODED_BYTES / (uint32_t)sizeof(dti_quad))

/* Outputs of a record whose adjoints are in the window together. */
typedef struct {
  const dti_product_record *record;
  uint32_t mask, outputs, inputs, parts;
  uint32_t first, count; /* among the record's outputs */
  uint32_t first_id;
} output_span;

/* The adjoints of an id, by lane. */
DTI_INLINE const dt_real *adjoints_of(const dti_sweeper *s, uint32_t id) {
  return adjoint_at(s, row_of(s->sweep, id) * ROW_BYTES) - dti_lane();
}

template <typename T> DTI_INLINE const T *part_at(const output_span *span, uint32_t offset) {
  const T *part = (const T *)((const char *)span->record + offset);
  DTI_IN_GLOBAL(part);
  return part;
}

DTI_INLINE dti_part_offsets offsets_of(const output_span *span) {
  return dti_offsets_of_parts(span->parts, span->inputs, dti_count(span->mask));
}

/* Where the gradients of an array go, from an element on. */
DTI_INLINE lookup gradients_from(dti_sweeper *s, uint64_t element) {
  uint32_t slot = dti_slot_of_element(element);
  if (s->last_array.key != 2 * slot + 1)
    s->last_array = look_up(s->sweep, slot, true, s->worker);
  lookup found = s->last_array;
  found.gradients =
      (found.flags & IN_SHARED ? s->shared : found.gradients) +
      dti_index_of_element(element) * (found.flags & IN_COPY ? sizeof(double) : sizeof(dt_real));
  return found;
}

DTI_INLINE void add_to_factor(dti_sweeper *s, lookup to, size_t index, dt_real term) {
  s->dither += DTI_DITHER_STRIDE;
  if (term == 0)
    return;
  if (to.flags & IN_SHARED) {
    add_to_shared(s, (dt_real *)to.gradients + index, term);
    return;
  }
  char *gradients =
      (char *)dti_address(dti_high((uintptr_t)to.gradients), (uint32_t)(uintptr_t)to.gradients);
  if (to.flags & IN_COPY)
    dti_fetch_add_f64((double *)gradients + index, (double)term);
  else
    add_from_lane(s, (dt_real *)gradients + index, term, false);
}

/* A lane takes an output. Each starts at another place in its row, and so in another bank. */
DTI_INLINE void add_to_biases(dti_sweeper *s, const output_span *span) {
  lookup to = gradients_from(s, span->record->shape.first_bias + span->first);
  if (dti_lane() >= span->count)
    return;
  const dti_quad *row = (const dti_quad *)adjoints_of(s, span->first_id + dti_lane());
  dt_real sum = 0;
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_WARP / DTI_QUAD; k++) {
    dti_quad g = row[(k + dti_lane()) % (DTI_WARP / DTI_QUAD)];
    sum += (g.at[0] + g.at[1]) + (g.at[2] + g.at[3]);
  }
  add_to_factor(s, to, dti_lane(), sum);
}

/* An input's values in half a warp from lane `first` on, and 0 for lanes outside the mask. */
DTI_INLINE void hold_values(const dt_real *row, uint32_t mask, uint32_t first, dti_quad *held) {
  if (mask == DTI_ALL_LANES) {
    DTI_UNROLL
    for (uint32_t k = 0; k < HALF_WARP / DTI_QUAD; k++)
      held[k] = ((const dti_quad *)(row + first))[k];
    return;
  }
  DTI_UNROLL
  for (uint32_t k = 0; k < HALF_WARP; k++) {
    uint32_t bit = 1U << (first + k);
    held[k / DTI_QUAD].at[k % DTI_QUAD] = mask & bit ? row[dti_count(mask & (bit - 1))] : 0;
  }
}

/* The plain sums below are NaN where a zero factor should have won. These then take their place. */
DTI_INLINE dt_real careful_sum_over_half(const dt_real *g, const dt_real *row, uint32_t mask,
                                         uint32_t first) {
  dt_real sum = 0;
  DTI_NO_UNROLL
  for (uint32_t lane = first; lane < first + HALF_WARP; lane++) {
    dt_real x = mask >> lane & 1 ? row[dti_count(mask & ((1U << lane) - 1))] : 0;
    sum += dti_contributes(g[lane], x) ? g[lane] * x : 0;
  }
  return sum;
}

template <uint32_t HOLDS>
DTI_INLINE dt_real careful_sum_over_outputs(const dt_real *g, const dti_quad *column) {
  dt_real sum = 0;
  DTI_UNROLL
  for (uint32_t k = 0; k < HOLDS; k++) {
    dt_real weight = g[k] != 0 ? dti_weight_in(column, k) : 0;
    sum += weight != 0 ? weight * g[k] : 0;
  }
  return sum;
}

/* The gradient of a weight from the lanes of one half, whose values of the input are `x`. */
DTI_INLINE dt_real sum_over_half(const dt_real *adjoints, const dti_quad *x, const dt_real *row,
                                 uint32_t mask, uint32_t first) {
  dt_real sum = 0;
  DTI_UNROLL
  for (uint32_t k = 0; k < HALF_WARP / DTI_QUAD; k++) {
    dti_quad g = ((const dti_quad *)(adjoints + first))[k];
    DTI_UNROLL
    for (uint32_t j = 0; j < DTI_QUAD; j++)
      sum = DTI_MATH(fma)(g.at[j], x[k].at[j], sum);
  }
  return DTI_RARELY(isnan(sum)) ? careful_sum_over_half(adjoints, row, mask, first) : sum;
}

/* Both halves take two outputs at a time. They then swap one sum, and each adds for one output. */
DTI_INLINE void add_to_weights(dti_sweeper *s, const output_span *span) {
  const dti_tile_shape *shape = &span->record->shape;
  uint32_t half = dti_lane() / HALF_WARP, step = shape->output_step;
  lookup to = gradients_from(s, shape->first_weight + (uint64_t)span->first * step);
  DTI_NO_UNROLL
  for (uint32_t first = 0; first < span->inputs; first += HALF_WARP) {
    uint32_t input = first + dti_lane() % HALF_WARP;
    bool has_input = input < span->inputs;
    const dt_real *row = part_at<dt_real>(span, offsets_of(span).values) +
                         (has_input ? input : first) * dti_count(span->mask);
    size_t index = (size_t)input * shape->input_step + (half ? step : 0);
    dti_quad x[HALF_WARP / DTI_QUAD];
    hold_values(row, span->mask, half * HALF_WARP, x);
    DTI_NO_UNROLL
    for (uint32_t output = 0; output < span->count; output += 2, index += 2 * (size_t)step) {
      uint32_t id = span->first_id + output;
      bool pair = output + 1 < span->count;
      dt_real even = sum_over_half(adjoints_of(s, id), x, row, span->mask, half * HALF_WARP);
      dt_real odd = sum_over_half(adjoints_of(s, id + pair), x, row, span->mask, half * HALF_WARP);
      dt_real other =
          DTI_TAG(dti_from_lane)(DTI_ALL_LANES, half ? even : odd, dti_lane() ^ HALF_WARP);
      add_to_factor(s, to, index, has_input && (pair || !half) ? (half ? odd : even) + other : 0);
    }
  }
}

/* Takes the lane's adjoints of the outputs, as HOLDS numbers from the start of a quad on. */
template <uint32_t HOLDS>
DTI_INLINE void take_outputs(dti_sweeper *s, const output_span *span, dt_real *g) {
  uint32_t skipped = span->first % DTI_QUAD;
  DTI_UNROLL
  for (uint32_t k = 0; k < HOLDS; k++) {
    g[k] = 0;
    if (k - skipped < span->count) {
      dt_real *adjoint = adjoint_at(s, row_of(s->sweep, span->first_id + k - skipped) * ROW_BYTES);
      g[k] = *adjoint;
      *adjoint = 0;
    }
  }
}

template <uint32_t HOLDS>
DTI_INLINE dt_real sum_over_outputs(const dt_real *g, const dti_quad *column) {
  dt_real sums[2] = {0, 0};
  DTI_UNROLL
  for (uint32_t k = 0; k < HOLDS; k += DTI_QUAD) {
    dti_quad weights = column[k / DTI_QUAD];
    DTI_UNROLL
    for (uint32_t j = 0; j < DTI_QUAD; j++)
      sums[j % 2] = DTI_MATH(fma)(weights.at[j], g[k + j], sums[j % 2]);
  }
  dt_real sum = sums[0] + sums[1];
  return DTI_RARELY(isnan(sum)) ? careful_sum_over_outputs<HOLDS>(g, column) : sum;
}

DTI_INLINE uint32_t place_of_input(const dti_sweeper *s, const output_span *span, uint32_t id) {
  return place_of(s->sweep, operand_of(s->sweep, id, span->first_id - span->first), span->first_id);
}

/* The lane's share of the weights of the inputs from `first` on, which take QUADS each. */
template <uint32_t QUADS>
DTI_INLINE dti_quad fetch_weights(const output_span *span, uint32_t first) {
  uint32_t input = first + dti_lane() / QUADS, quad = span->first / DTI_QUAD + dti_lane() % QUADS;
  uint32_t quads = dti_quads_for(span->outputs);
  dti_quad weights = {};
  if (input < span->inputs && quad < quads && dti_lane() < STAGED_QUADS)
    weights = gpu_load_struct_once(part_at<dti_quad>(span, offsets_of(span).matrix) +
                                   input * quads + quad);
  return weights;
}

/* Hands the adjoints of the outputs on to the inputs, whose rows may be those that the outputs had.
 * The weights pass through the room of the decoded batch, and are fetched a round ahead. */
template <uint32_t HOLDS> DTI_INLINE void add_to_inputs(dti_sweeper *s, const output_span *span) {
  constexpr uint32_t QUADS = HOLDS / DTI_QUAD, A_ROUND = STAGED_QUADS / QUADS;
  dt_real g[HOLDS];
  take_outputs<HOLDS>(s, span, g);
  if (!(span->parts & DTI_PART_IDS))
    return;
  uint32_t lanes = dti_count(span->mask), inputs = span->inputs;
  bool present = span->mask >> dti_lane() & 1, own_ids = span->parts & DTI_PART_LANE_IDS;
  bool scaled = present && span->parts & DTI_PART_SCALES;
  const uint32_t *ids = part_at<uint32_t>(span, sizeof(dti_product_record));
  const dt_real *scales = part_at<dt_real>(span, offsets_of(span).scales);
  uint32_t cell = dti_rank(span->mask);
  dti_quad *staged = (dti_quad *)s->batch, weights = fetch_weights<QUADS>(span, 0);
  dt_real next_scale = scaled ? scales[cell] : 1;
  uint32_t places = place_of_input(s, span, !own_ids && dti_lane() < inputs ? ids[dti_lane()] : 0);
  DTI_NO_UNROLL
  for (uint32_t input = 0; input < inputs; input++, cell += lanes) {
    if (input % A_ROUND == 0) {
      dti_warp_barrier();
      if (dti_lane() < STAGED_QUADS)
        staged[dti_lane()] = weights;
      dti_warp_barrier();
      weights = fetch_weights<QUADS>(span, input + A_ROUND);
    }
    dt_real scale = next_scale;
    if (scaled && input + 1 < inputs)
      next_scale = scales[cell + lanes];
    uint32_t place = dti_from_lane(DTI_ALL_LANES, places, input);
    if (DTI_RARELY(own_ids))
      place = place_of_input(s, span, present ? ids[cell] : 0);
    s->g = sum_over_outputs<HOLDS>(g, staged + input % A_ROUND * QUADS);
    if (dti_contributes(s->g, scale))
      add_anywhere(s, place, scale);
  }
}

DTI_INLINE void reverse_span(dti_sweeper *s, const output_span *span) {
  dti_warp_barrier();
  if (span->parts & DTI_PART_BIASES)
    add_to_biases(s, span);
  if (span->parts & DTI_PART_WEIGHTS)
    add_to_weights(s, span);
  dti_warp_barrier();
  if (span->count <= DTI_QUAD)
    add_to_inputs<DTI_QUAD>(s, span);
  else
    add_to_inputs<MOST_OUTPUTS>(s, span);
  dti_warp_barrier();
}

/* Reverses as many outputs as the window and the registers hold, back from that of `header`, whose
 * id is end - 1. Returns the id of the first of them. */
DTI_INLINE uint32_t reverse_product(dti_sweeper *s, const dti_page *page, dti_header header,
                                    uint32_t end) {
  uint32_t most = s->sweep->window < MOST_OUTPUTS ? s->sweep->window : MOST_OUTPUTS;
  uint32_t count = (header.a & (most - 1)) + 1, first = end - count;
  const dti_product_record *record = dti_product_at(page, header.code);
  DTI_IN_GLOBAL(record);
  output_span span = {record,
                      header.mask,
                      record->shape.outputs,
                      record->shape.inputs,
                      record->parts,
                      header.a + 1 - count,
                      count,
                      first};
  if (s->sweep->prefetch)
    gpu_prefetch_spans(page, dti_rows_offset(page, header.code), dti_lane() ? 0 : header.b);
  /* bring_near takes ids of one word of occupied bits. */
  DTI_NO_UNROLL
  for (uint32_t from = first, to; from < end; from = to) {
    to = (from | 31) + 1 < end ? (from | 31) + 1 : end;
    bring_near(s->sweep, &s->spill, s->column, from, to);
  }
  reverse_span(s, &span);
  return first;
}

#undef MOST_OUTPUTS
#undef HALF_WARP
#undef STAGED_QUADS

#endif
