/* The gradient of a product's x. Each lane forms W' g for itself, and hands it on. */
#ifndef DEVTAPE_DEVICE_SWEEP_PRODUCT_INPUTS_H
#define DEVTAPE_DEVICE_SWEEP_PRODUCT_INPUTS_H

#include "product_spans.h"

/* The inputs whose sums a lane has registers for, and how many rows of their quads fit the room of
 * the decoded batch. */
#define MOST_INPUTS 16U
#define STAGED_ROWS (DTI_WARP * DTI_DECODED_BYTES / (MOST_INPUTS * (uint32_t)sizeof(dti_quad)))

/* Adds the terms of the four outputs from `first` on to the sums of the inputs. Lane k has the
 * place of output k's adjoint, or FAR_PLACE if that is not in the span. */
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
  uint32_t places = output < span->count ? place_of_output(s, span, output) : FAR_PLACE;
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

/* Inputs whose ids are in a row, like the outputs of another product. Those that are far come
 * first.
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
    uint32_t shift = (first_id + done) % 32,
             count = far - done < 32 - shift ? far - done : 32 - shift;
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
  const uint32_t *ids =
      part_at<uint32_t>(span, sizeof(dti_product_record)) +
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

#undef MOST_INPUTS
#undef STAGED_ROWS

#endif
