/* Reversing the record of a product, for the whole warp at once.
 *
 * The adjoints of the outputs are rows of the window, so every lane can read those of all lanes.
 * For the gradient of W, two lanes take an input, and each sums over half of the warp. For the
 * gradient of x, each lane works for itself again. */
#ifndef DEVTAPE_DEVICE_SWEEP_PRODUCTS_H
#define DEVTAPE_DEVICE_SWEEP_PRODUCTS_H

#include "devtape/private/format/product_records.h"
#include "records.h"

#define HALF_WARP (DTI_WARP / 2)

/* The inputs whose sums a lane has registers for, and how many rows of their quads fit the room of
 * the decoded batch. */
#define MOST_INPUTS 16U
#define STAGED_ROWS (DTI_WARP * DTI_DECODED_BYTES / (MOST_INPUTS * (uint32_t)sizeof(dti_quad)))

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

/* Where the gradients of an array go, from an element on. One lane looks it up, since at the start
 * of a sweep all that do so compete for one word. */
DTI_INLINE lookup gradients_from(dti_sweeper *s, uint64_t element) {
  uint32_t slot = dti_slot_of_element(element);
  if (dti_lane() == 0 && s->last_array.key != 2 * slot + 1)
    s->last_array = look_up(s->sweep, slot, true, s->worker);
  uint64_t address = (uintptr_t)s->last_array.gradients;
  address = dti_pair(dti_from_lane(DTI_ALL_LANES, dti_high(address), 0),
                     dti_from_lane(DTI_ALL_LANES, (uint32_t)address, 0));
  lookup found = {2 * slot + 1, dti_from_lane(DTI_ALL_LANES, s->last_array.flags, 0),
                  (char *)(uintptr_t)address};
  found.gradients =
      (found.flags & IN_SHARED ? s->shared : found.gradients) +
      dti_index_of_element(element) * (found.flags & IN_COPY ? sizeof(double) : sizeof(dt_real));
  return found;
}

DTI_INLINE void *global_gradients(lookup to) {
  return dti_address(dti_high((uintptr_t)to.gradients), (uint32_t)(uintptr_t)to.gradients);
}

DTI_INLINE void add_to_factor(dti_sweeper *s, lookup to, size_t index, dt_real term) {
  s->dither += DTI_DITHER_STRIDE;
  if (term == 0)
    return;
  if (to.flags & IN_SHARED) {
    add_to_shared(s, (dt_real *)to.gradients + index, term);
    return;
  }
  void *gradients = global_gradients(to);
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
  const dti_quad *row = (const dti_quad *)adjoints_at(s, place_of_output(s, span, dti_lane()));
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

/* A plain sum is NaN where a zero factor should have won. This then takes its place. */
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

/* The gradient of a weight from the lanes of one half, whose values of the input are `x`. */
DTI_INLINE dt_real sum_over_half(const dt_real *adjoints, const dti_quad *x) {
  dt_real sum = 0;
  DTI_UNROLL
  for (uint32_t k = 0; k < HALF_WARP / DTI_QUAD; k++) {
    dti_quad g = ((const dti_quad *)adjoints)[k];
    DTI_UNROLL
    for (uint32_t j = 0; j < DTI_QUAD; j++)
      sum = DTI_MATH(fma)(g.at[j], x[k].at[j], sum);
  }
  return sum;
}

/* The gradients of one input's weights, from element `index` on. Both halves take two outputs at a
 * time. They then swap one sum, and each adds for one output. A lane adds for `count` outputs. */
template <bool TO_COPY>
DTI_INLINE void add_to_column(dti_sweeper *s, const output_span *span, lookup to, size_t index,
                              uint32_t count, const dt_real *row) {
  uint32_t half = dti_lane() / HALF_WARP, start = half * HALF_WARP;
  size_t step = 2 * (size_t)span->record->shape.output_step;
  uint32_t places = place_of_output(s, span, dti_lane() < span->count ? dti_lane() : 0);
  dti_quad x[HALF_WARP / DTI_QUAD];
  hold_values(row, span->mask, start, x);
  DTI_NO_UNROLL
  for (uint32_t output = half; !dti_all(DTI_ALL_LANES, output >= count); output += 2, index += step) {
    const dt_real *own = adjoints_at(s, dti_from_lane(DTI_ALL_LANES, places, output));
    const dt_real *other = adjoints_at(s, dti_from_lane(DTI_ALL_LANES, places, output ^ 1));
    dt_real kept = sum_over_half(own + start, x), given = sum_over_half(other + start, x);
    if (DTI_RARELY(isnan(kept + given))) {
      kept = careful_sum_over_half(own, row, span->mask, start);
      given = careful_sum_over_half(other, row, span->mask, start);
    }
    dt_real sum = kept + DTI_TAG(dti_from_lane)(DTI_ALL_LANES, given, dti_lane() ^ HALF_WARP);
    if (!TO_COPY)
      add_to_factor(s, to, index, output < count ? sum : 0);
    else if ((output < count) & (sum != 0))
      dti_fetch_add_f64((double *)global_gradients(to) + index, (double)sum);
  }
}

DTI_INLINE void add_to_weights(dti_sweeper *s, const output_span *span) {
  const dti_tile_shape *shape = &span->record->shape;
  lookup to = gradients_from(s, shape->first_weight + (uint64_t)span->first * shape->output_step);
  DTI_NO_UNROLL
  for (uint32_t first = 0; first < span->inputs; first += HALF_WARP) {
    uint32_t input = first + dti_lane() % HALF_WARP, count = input < span->inputs ? span->count : 0;
    const dt_real *row = part_at<dt_real>(span, offset_of_values(span)) +
                         (count ? input : first) * dti_count(span->mask);
    size_t index =
        (size_t)input * shape->input_step + (dti_lane() < HALF_WARP ? 0 : shape->output_step);
    if (to.flags & IN_COPY)
      add_to_column<true>(s, span, to, index, count, row);
    else
      add_to_column<false>(s, span, to, index, count, row);
  }
}

/* Adds the terms of the four outputs from `first` on to the sums of the inputs. Lane k has the place
 * of output k's adjoint, or FAR_PLACE if that is not in the span. */
template <bool CAREFUL>
DTI_INLINE void add_quads(const dti_sweeper *s, uint32_t places, uint32_t first,
                          const dti_quad *staged, dt_real *sums) {
  dti_quad g;
  DTI_UNROLL
  for (uint32_t j = 0; j < DTI_QUAD; j++) {
    uint32_t place = dti_from_lane(DTI_ALL_LANES, places, first + j);
    g.at[j] = place & FAR_PLACE ? 0 : *adjoint_at(s, place);
  }
  DTI_UNROLL
  for (uint32_t k = 0; k < MOST_INPUTS; k++) {
    dti_quad weights = staged[k];
    DTI_UNROLL
    for (uint32_t j = 0; j < DTI_QUAD; j++)
      if (!CAREFUL || dti_contributes(g.at[j], weights.at[j]))
        sums[k] = DTI_MATH(fma)(weights.at[j], g.at[j], sums[k]);
  }
}

/* W' g for the inputs from `first` on. The weights pass through the room of the decoded batch, and
 * are fetched a round ahead. Returns whether the sums of all lanes are numbers. */
template <bool CAREFUL>
DTI_INLINE bool sum_over_outputs(const dti_sweeper *s, const output_span *span, uint32_t first,
                                 dti_quad *results) {
  uint32_t skipped = span->first % DTI_QUAD, rows = dti_quads_for(skipped + span->count);
  uint32_t output = dti_lane() - skipped, input = first + dti_lane() % MOST_INPUTS;
  uint32_t places =
      output < span->count ? place_of_output(s, span, output) : FAR_PLACE;
  uint32_t ahead = dti_lane() / MOST_INPUTS;
  uint32_t to_fetch = input < span->inputs && ahead < STAGED_ROWS ? rows - ahead : 0;
  const dti_quad *next = part_at<dti_quad>(span, offsets_of(span).matrix) +
                         ((span->first / DTI_QUAD + ahead) * span->inputs + input);
  dti_quad *staged = (dti_quad *)s->batch, weights = {};
  if (to_fetch)
    weights = gpu_load_struct_once(next);
  dt_real sums[MOST_INPUTS] = {}, total = 0;
  DTI_NO_UNROLL
  for (uint32_t row = 0; row < rows; row++) {
    if (row % STAGED_ROWS == 0) {
      dti_warp_barrier();
      if (ahead < STAGED_ROWS)
        staged[dti_lane()] = weights;
      dti_warp_barrier();
      next += STAGED_ROWS * span->inputs;
      if (row + STAGED_ROWS < to_fetch)
        weights = gpu_load_struct_once(next);
    }
    add_quads<CAREFUL>(s, places, row * DTI_QUAD, staged + row % STAGED_ROWS * MOST_INPUTS, sums);
  }
  DTI_UNROLL
  for (uint32_t k = 0; k < MOST_INPUTS; k++) {
    results[first / DTI_QUAD + k / DTI_QUAD].at[k % DTI_QUAD] = sums[k];
    total += sums[k];
  }
  return dti_all(DTI_ALL_LANES, !isnan(total));
}

/* The lane's cells in four rows of scales or bends. Without rows they are 1. */
DTI_INLINE dti_quad fetch_factors(const dt_real *cells, uint32_t lanes, uint32_t first,
                                  uint32_t rows) {
  dti_quad factors;
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_QUAD; k++)
    factors.at[k] = first + k < rows ? cells[(first + k) * lanes] : 1;
  return factors;
}

DTI_INLINE uint32_t input_of(const dti_sweeper *s, const output_span *span, uint32_t written) {
  return operand_of(s->sweep, written, span->first_id - span->first);
}

/* Inputs whose ids are in a row, like the outputs of another product. Those that are far come first.
 */
typedef struct {
  uint32_t first_id, far;
  uint32_t occupied; /* a bit for each that already has an adjoint in the spill area */
} input_run;

/* Marks the far inputs' cells as occupied, so each of them must then be written. */
DTI_INLINE input_run start_run(dti_sweeper *s, uint32_t first_id, uint32_t far) {
  input_run run = {first_id, far, 0};
  DTI_NO_UNROLL
  for (uint32_t done = 0; done < far;) {
    uint32_t shift = (first_id + done) % 32, count = far - done < 32 - shift ? far - done : 32 - shift;
    uint32_t bits = ~0U >> (32 - count);
    select_group(&s->spill, first_id + done);
    run.occupied |= (s->spill.occupied >> shift & bits) << done;
    s->spill.occupied |= bits << shift;
    done += count;
  }
  return run;
}

/* add_anywhere for the four inputs of a run from `first` on, with few branches. */
DTI_INLINE void add_to_run(dti_sweeper *s, input_run run, uint32_t first, dti_quad terms) {
  uint32_t id = run.first_id + first;
  if (first >= run.far) {
    DTI_UNROLL
    for (uint32_t k = 0; k < DTI_QUAD; k++)
      *adjoint_at(s, row_in_window(s->sweep, id + k) * ROW_BYTES) += terms.at[k];
    return;
  }
  dt_real *cell = s->spill.cells + (size_t)id * DTI_WARP;
  DTI_IN_GLOBAL(cell);
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_QUAD; k++, cell += DTI_WARP) {
    if (!(run.occupied >> (first + k) & 1))
      *cell = terms.at[k];
    else if (!dti_may_flush(terms.at[k]))
      DTI_TAG(dti_fetch_add)(cell, terms.at[k]);
    else if (DTI_RARELY(terms.at[k] != 0))
      *cell = gpu_load_fresh(cell) + terms.at[k];
  }
}

/* Whether add_to_run serves: for whole quads of far and of near inputs, in a stream too short for
 * the sums to drift. Lane k has the operand of input k. */
DTI_INLINE bool is_a_run(const dti_sweeper *s, const output_span *span, uint32_t operand,
                         uint32_t first_id, uint32_t far) {
  return dti_all(DTI_ALL_LANES, dti_lane() >= span->inputs || operand == first_id + dti_lane()) &&
         first_id >= s->sweep->pinned && (span->inputs | far) % DTI_QUAD == 0 &&
         s->spill.lanes == DTI_WARP && (!DTI_IS_FLOAT || s->spill.end_id <= DTI_LONG_SUM);
}

/* Adds the sums to the adjoints of the inputs or of their tangents, times their scales. With
 * `bends` it takes those. */
DTI_INLINE void hand_on(dti_sweeper *s, const output_span *span, bool bends, const dti_quad *sums) {
  uint32_t lanes = dti_count(span->mask), inputs = span->inputs, rank = dti_rank(span->mask);
  bool present = span->mask >> dti_lane() & 1, own_ids = span->parts & DTI_PART_LANE_IDS;
  uint32_t rows = present && (bends || span->parts & DTI_PART_SCALES) ? inputs : 0;
  const uint32_t *ids = part_at<uint32_t>(span, sizeof(dti_product_record)) +
                        (span->tangents && !bends ? dti_ids_of_values(span->parts, inputs, lanes) : 0);
  const dt_real *cells =
      part_at<dt_real>(span, bends ? offsets_of(span).bends : offsets_of(span).scales) + rank;
  dti_quad next = fetch_factors(cells, lanes, 0, rows), next_sums = sums[0];
  uint32_t operand = input_of(s, span, !own_ids && dti_lane() < inputs ? ids[dti_lane()] : 0);
  uint32_t places = place_of(s->sweep, operand, span->first_id);
  uint32_t first_id = dti_from_lane(DTI_ALL_LANES, operand, 0);
  uint32_t far = dti_count(dti_ballot(DTI_ALL_LANES, places & FAR_PLACE));
  bool in_a_run = is_a_run(s, span, operand, first_id, far);
  input_run run = start_run(s, first_id, in_a_run ? far : 0);
  DTI_NO_UNROLL
  for (uint32_t first = 0; first < inputs; first += DTI_QUAD) {
    dti_quad terms;
    DTI_UNROLL
    for (uint32_t k = 0; k < DTI_QUAD; k++)
      terms.at[k] = dti_contributes(next_sums.at[k], next.at[k]) ? next_sums.at[k] * next.at[k] : 0;
    if (first + DTI_QUAD < inputs)
      next_sums = sums[first / DTI_QUAD + 1];
    next = fetch_factors(cells, lanes, first + DTI_QUAD, rows);
    if (in_a_run) {
      add_to_run(s, run, first, terms);
      continue;
    }
    DTI_NO_UNROLL
    for (uint32_t input = first; input < first + DTI_QUAD && input < inputs; input++) {
      uint32_t place = dti_from_lane(DTI_ALL_LANES, places, input);
      if (DTI_RARELY(own_ids))
        place = place_of(s->sweep, input_of(s, span, present ? ids[input * lanes + rank] : 0),
                         span->first_id);
      s->g = terms.at[0];
      if (s->g != 0)
        add_anywhere(s, place, 1);
      terms = {{terms.at[1], terms.at[2], terms.at[3], 0}};
    }
  }
}

DTI_INLINE void clear_outputs(const dti_sweeper *s, const output_span *span) {
  DTI_UNROLL_BY_2
  for (uint32_t id = span->first_id; id < span->first_id + span->count; id++)
    *adjoint_at(s, row_of(s->sweep, id) * ROW_BYTES) = 0;
}

/* The rows of the inputs may be those that the outputs had, so all sums come first. */
DTI_INLINE void add_to_inputs(dti_sweeper *s, const output_span *span) {
  dti_quad sums[DTI_TILE_INPUTS / DTI_QUAD];
  bool bends = span->tangents && span->parts & DTI_PART_BENDS;
  prefetch_part(s, span, 0, bends ? offsets_of(span).values : offsets_of(span).bends);
  DTI_NO_UNROLL
  for (uint32_t first = 0; first < span->inputs; first += MOST_INPUTS)
    if (DTI_RARELY(!sum_over_outputs<false>(s, span, first, sums)))
      sum_over_outputs<true>(s, span, first, sums);
  clear_outputs(s, span);
  DTI_NO_UNROLL
  for (uint32_t turns = bends ? 2 : 1; turns; turns--)
    hand_on(s, span, turns == 2, sums);
}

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

#undef HALF_WARP
#undef MOST_INPUTS
#undef STAGED_ROWS

#endif
