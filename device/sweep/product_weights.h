/* The gradients of a product's W and b. The adjoints of the outputs are rows of the window, so
 * every lane can read those of all lanes. Two lanes take an input, and each sums over half of the
 * warp. */
#ifndef DEVTAPE_DEVICE_SWEEP_PRODUCT_WEIGHTS_H
#define DEVTAPE_DEVICE_SWEEP_PRODUCT_WEIGHTS_H

#include "product_spans.h"

#define HALF_WARP (DTI_WARP / 2)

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

/* The gradient of a weight from half of the lanes, whose values of the input are `x`. */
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
  for (uint32_t output = half; !dti_all(DTI_ALL_LANES, output >= count);
       output += 2, index += step) {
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

#undef HALF_WARP

#endif
