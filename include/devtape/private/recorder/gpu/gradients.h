/* How the second run of a fused kernel touches gradients on a GPU. */
#ifndef DEVTAPE_RECORDER_GPU_GRADIENTS_H
#define DEVTAPE_RECORDER_GPU_GRADIENTS_H

#include "../fused/journal.h"
#include "lanes.h"
#include "posted_adds.h"

/* Sums each of n terms over the group, and gives sum k to the lane of rank k, or 0 to the others.
 * Floats are summed as whole numbers, 26 bits below the largest. Unlike shuffles, that takes no
 * longer for a part of a warp. Returns false for terms that are too small for that, or not finite.
 */
DTI_INLINE bool dti_gather_terms(uint32_t group, const dt_real *terms, uint32_t n, dt_real *sum) {
  const uint32_t rank = dti_rank(group);
#ifdef DEVTAPE_DOUBLE
  *sum = 0;
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_CHUNK; k++) {
    dt_real total = k < n ? dti_lanes_reduce(group, terms[k], false) : 0;
    *sum = k == rank ? total : *sum;
  }
  return true;
#else
  const uint32_t step = 1U << DTI_FRACTION_BITS, infinite = 255 * step;
  uint32_t own_largest = 0, own_total = 0;
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_CHUNK; k++) {
    if (k >= n)
      continue;
    uint32_t largest = dti_combine_words(group, dti_bits_of(terms[k]) << 1 >> 1, DTI_WORDS_MAX);
    float scale = dti_as_cell((2 * 127 + 25) * step - (largest & infinite));
    uint32_t total = dti_combine_words(group, dti_nearest_whole(terms[k] * scale), DTI_WORDS_ADD);
    own_largest = k == rank ? largest : own_largest;
    own_total = k == rank ? total : own_total;
  }
  *sum = (float)(int32_t)own_total * dti_as_cell((own_largest & infinite) - 25 * step);
  return dti_all(group, !own_largest | (own_largest - 27 * step < infinite - 27 * step));
#endif
}

DTI_INLINE void dti_start_dither(dt_thread *t) {
  uint32_t warp = t->dti_block * ((t->dti_info.block_size + DTI_WARP - 1) / DTI_WARP) +
                  t->dti_thread / DTI_WARP;
  uint32_t replays = dti_read_constant(&t->dti_info.state->replays, true, 0);
  t->dti_fused.dither =
      (warp + dti_scramble(t->dti_info.sweeps) + replays * DTI_DITHER_STRIDE) * 0x9e3779b9U;
}

DTI_INLINE void dti_post_to(dt_thread *t, char *cells, bool to_copy, const dt_real *terms,
                            uint32_t n) {
  if (!to_copy) {
    dti_post_terms((dt_real *)cells, terms, n, dti_looks(t->dti_fused.dither), t->dti_fused.dither);
    return;
  }
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_CHUNK; k++)
    if (k < n)
      dti_post_add_f64((double *)cells + k, terms[k], terms[k] != 0);
}

/* Whether so many lanes add to one cell that a look, which they all take at once, would be a poor
 * sample of their rounding errors. */
DTI_INLINE bool dti_crowded(uint32_t group, uint32_t cell) {
  const uint32_t crowd = 8;
  return dti_count(group) >= crowd &&
         dti_count(dti_ballot(group, cell == dti_from_lane(group, cell, dti_lowest(group)))) >=
             crowd;
}

/* Sums the terms of the lanes that share a cell, and adds that sum. */
DTI_OUTLINE void dti_add_in_crowd(dt_real *cell, dt_real term, uint32_t dither) {
  const uint32_t low = (uint32_t)(uintptr_t)cell, high = dti_high((uintptr_t)cell);
  uint32_t left = dti_active(), same = 0;
  DTI_NO_UNROLL
  for (bool found = false; !found; left &= ~same) {
    found = low == dti_from_lane(left, low, dti_lowest(left));
    found &= high == dti_from_lane(left, high, dti_lowest(left));
    same = dti_ballot(left, found);
  }
  dt_real sum;
  if (dti_gather_terms(same, &term, 1, &sum))
    term = sum;
  dti_post_terms(cell, &term, 1, dti_looks(dither), dither);
}

/* Adds the thread's n terms to the gradients of a range that it has loaded. */
DTI_INLINE void dti_add_gradients(dt_thread *t, const dti_slot *entry, size_t first, uint32_t n) {
  dti_fused_state *f = &t->dti_fused;
  const uint32_t spread = dti_read_constant(&entry->view.spread, entry != NULL, 0);
  if (DTI_RARELY(spread & DTI_WATCHED))
    dti_watch_load(&t->dti_info, (dti_slot *)entry);
  /* Where each thread adds once to the element at its own number, only many sweeps make a long sum.
   */
  if (n == 1 && !f->loops && first == dti_number_of(t)) {
    dt_real *grads = (dt_real *)dti_read_constant_u64((const uint64_t *)entry, entry != NULL);
    dti_post_terms(grads + first, f->terms, 1,
                   (t->dti_info.sweeps > DTI_SHORT_SUM) & dti_looks(f->dither), f->dither);
    return;
  }
  const bool to_copy = spread & DTI_TO_COPIES;
  const uint32_t bytes = to_copy ? sizeof(double) : sizeof(dt_real);
  const uint32_t copy = (t->dti_block * 8 + t->dti_thread / DTI_WARP) * 0x9e3779b9U >> 16 & spread;
  uint64_t cells = dti_read_constant_u64(&entry->view.target, entry != NULL);
  cells += (uint64_t)(copy & ~(DTI_TO_COPIES | DTI_WATCHED)) * sizeof(double) + first * bytes;
  f->dither += DTI_DITHER_STRIDE * 0x9e3779b9U;
  const uint32_t group = dti_active();
  dt_real sum;
  /* Lanes may have come with ranges of other lengths. No address has its highest bits set. */
  if (dti_same_pair(group, dti_high(cells) ^ n << 26, (uint32_t)cells) && dti_count(group) >= n &&
      dti_gather_terms(group, f->terms, n, &sum)) {
    dti_post_to(t, (char *)cells + dti_rank(group) * bytes, to_copy, &sum, 1);
  } else if (DTI_RARELY(DTI_IS_FLOAT && dti_crowded(group, (uint32_t)cells) && !to_copy)) {
    DTI_UNROLL
    for (uint32_t k = 0; k < DTI_CHUNK; k++)
      if (k < n)
        dti_add_in_crowd((dt_real *)cells + k, f->terms[k], f->dither);
  } else {
    dti_post_to(t, (char *)cells, to_copy, f->terms, n);
  }
}

/* The gradient of an element that was stored or added to. A store's is cleared. A write to an
 * address whose load is still in flight holds up the warp, and the test waits for that load. */
DTI_INLINE dt_real dti_take_gradient(dt_thread *t, dt_real *cell, bool clear) {
  (void)t;
  DTI_IN_GLOBAL(cell);
  dt_real gradient = dti_read_past_cache(cell);
  if (clear && gradient != 0)
    *cell = 0;
  return gradient;
}

#endif
