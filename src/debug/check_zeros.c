/* Whether finite differences could have shown a gradient that an element has lost altogether. */
#include "check.h"

#include <stdlib.h>

#define FAR_STEP 4  /* relative to the value; further out, a function may have levelled off */
#define SHORTFALL 4 /* the lost slope may be this many times less than a guess at it */

static int compare_doubles(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

/* An element is dead if its gradient is 0, and else live. This is the lower median of the dead
 * elements' sizes or of the live elements' slopes, or 0 if there are none or memory runs out. */
static double median_of(const dti_checker *c, dti_checked *array, bool dead) {
  double *numbers = dti_host_resize(c->tape, "dt_check", NULL, array->len * sizeof *numbers);
  size_t count = 0;
  for (size_t i = 0; numbers && i < array->len; i++) {
    double gradient = fabs(dti_cell(c->tape, array->gradient, i));
    double size = dti_check_component(c, &(dti_heading){.array = array, .count = 1}, i);
    if (isfinite(gradient) && size > 0 && (gradient == 0) == dead)
      numbers[count++] = dead ? size : gradient * size;
  }
  if (count)
    qsort(numbers, count, sizeof *numbers, compare_doubles);
  double median = count ? numbers[(count - 1) / 2] : 0;
  free(numbers);
  return median;
}

/* Moves all dead elements far, and by `least` at least. They move away from 0, which keeps them on
 * the flat side of a rectifier or a clamp. */
static dti_change take_far_step(dti_checker *c, dti_checked *array, double least) {
  const dt_tape *tape = c->tape;
  memcpy(array->now, array->values, array->len * tape->real_bytes);
  for (size_t i = 0; i < array->len; i++) {
    double value = dti_cell(tape, array->values, i);
    if (dti_cell(tape, array->gradient, i) == 0 && isfinite(value))
      dti_set_cell(tape, array->now, i,
                   value + copysign(fmax(FAR_STEP * fabs(value), least), value));
  }
  return dti_check_change(c, array, 0);
}

/* The size of the weighted outputs that the elements up to this slope feed. Where a step in those
 * elements changes no output, they may feed the largest. */
static double term_fed_by(dti_checker *c, dti_checked *array, double slope) {
  const dt_tape *tape = c->tape;
  memcpy(array->now, array->values, array->len * tape->real_bytes);
  for (size_t i = 0; i < array->len; i++) {
    double size = dti_check_component(c, &(dti_heading){.array = array, .count = 1}, i);
    if (fabs(dti_cell(tape, array->gradient, i)) * size <= slope)
      dti_set_cell(tape, array->now, i, dti_cell(tape, array->values, i) + c->options.step * size);
  }
  double fed = sqrt(dti_check_change(c, array, 0).squares);
  return fed > 0 ? fmin(fed, c->largest_term) : c->largest_term;
}

/* Whether a step along this slope stands out of the rounding of a term of the weighted sum. */
static bool would_show(const dti_checker *c, double slope, double step, double term) {
  return slope * step > 16 * c->epsilon * term;
}

/* The mean slope of the live elements, scaled down to an element of this size as it would be in a
 * sum of squares. Huge values don't raise it, and long tails of tiny slopes hardly lower it. */
static double slope_at_size(const dti_checker *c, dti_checked *array, double own_size) {
  double slopes = 0, squares = 0;
  for (size_t i = 0; i < array->len; i++) {
    double size = dti_check_component(c, &(dti_heading){.array = array, .count = 1}, i);
    double slope = fabs(dti_cell(c->tape, array->gradient, i)) * size;
    if (slope > 0 && isfinite(slope)) {
      slopes += slope;
      squares += pow(fmax(size / own_size, 1), 2);
    }
  }
  return squares > 0 ? slopes / squares : 0;
}

/* Whether the gradients of 0 can be trusted, once the ladders have found no fault in them. The
 * rounding of a very long sum hides a lost gradient from their steps. So does that of a sum with a
 * few huge terms, which raise the mean slope as much as the rounding, but not the median slope. */
bool dti_check_confirm_zeros(dti_checker *c, dti_checked *array, bool by_element) {
  double mean = dti_check_typical_slope(c, &(dti_heading){.array = array, .count = 1});
  double step = dti_check_reach(c, !by_element);
  if (mean == 0 || (!by_element && !would_show(c, mean, step, c->largest_term)))
    return mean == 0;
  /* Two guesses at what a dead element has lost. The lesser raises a doubt. */
  double dead_size = median_of(c, array, true), median = median_of(c, array, false);
  double scaled = slope_at_size(c, array, fmax(dead_size, 1)), least = fmin(median, scaled);
  if (would_show(c, least / SHORTFALL, step, c->largest_term))
    return true;
  dti_change far = take_far_step(c, array, FAR_STEP * dead_size);
  /* The function need not accept values so far from the user's. */
  if (c->tape->status == DT_ERROR_KERNEL || c->tape->status == DT_ERROR_CALLBACK)
    return dti_check_run(c, NULL) && would_show(c, scaled / SHORTFALL, step, c->largest_term);
  double moved = sqrt(far.squares), noise = 2 * dti_check_scatter(c);
  if (fabs(far.measured) <= fmax(2 * c->epsilon * moved, noise))
    return scaled / SHORTFALL * FAR_STEP >= noise &&
           (would_show(c, scaled, FAR_STEP, c->largest_term) ||
            would_show(c, scaled, FAR_STEP, term_fed_by(c, array, median)));
  /* A change that the ladders would have seen a part of lies beyond a threshold. */
  double lost = fmax(least, fmin(scaled, fabs(far.measured) / FAR_STEP));
  return would_show(c, lost / SHORTFALL, step, moved);
}
