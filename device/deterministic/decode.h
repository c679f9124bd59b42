/* Decoding links and accesses for the deterministic sweep. An INDIRECT link keeps its ids, in their
 * order. An access keeps its slot, and its index takes in the step. */
#ifndef DEVTAPE_DEVICE_DETERMINISTIC_DECODE_H
#define DEVTAPE_DEVICE_DETERMINISTIC_DECODE_H

#include "sums.h"

DTI_INLINE void decode_link(const dti_sweep *, dti_header header, uint32_t, decoded *d) {
  d->rows.code |= INDIRECT;
  d->to = {header.a, header.b};
}

/* Whether all of an operand's adjoint is in the window, in the batch that starts at `first`. */
DTI_INLINE bool is_settled(const dti_sweep *sweep, uint32_t operand, uint32_t first) {
  return operand < sweep->pinned || operand >= first;
}

/* Gives a link places if both operands are settled. A lone row of weights then goes to a, so the
 * operands must differ, or the order of their adds would depend on which rows a group needed. */
DTI_INLINE void shorten_link(const dti_sweep *sweep, decoded *d, uint32_t id, uint32_t first) {
  uint32_t a = d->to.a, b = d->to.b;
  if ((d->rows.code & (INDIRECT | DTI_ROW_LINKS)) != INDIRECT || a == b ||
      !is_settled(sweep, a, first) || !is_settled(sweep, b, first))
    return;
  bool swap = d->rows.code & SWAPPED;
  d->rows.code &= ~INDIRECT;
  d->to.a = place_of(sweep, swap ? b : a, id);
  d->to.b = place_of(sweep, swap ? a : b, id);
}

/* What a whole warp's access will wait for: the words for lone terms, or the gradients. */
DTI_INLINE void prefetch_elements(const dti_sweep *sweep, uint32_t slot, uint64_t index,
                                  bool load) {
  const dti_accumulator *accumulator = &sweep->accumulators.by_slot[slot];
  if (load) {
    const uint64_t *words =
        dti_lone_word(accumulator, accumulator->cells + accumulator->first + index);
    gpu_prefetch(words);
    gpu_prefetch(words + DTI_WARP / 2);
  } else {
    gpu_prefetch((const dt_real *)dti_slot_in(sweep->slots, slot)->grad + index);
  }
}

DTI_INLINE void decode_access(const dti_sweep *sweep, dti_header header, whose_tape, lookup *last,
                              decoded *d) {
  uint32_t slot = header.a % DTI_MAX_SLOTS;
  uint64_t index = dti_first_index(header.code, header.a, header.b);
  d->to.a = slot | dti_high(index) << DTI_SLOT_BITS;
  d->to.b = (uint32_t)index;
  bool load = (header.code & DTI_OP_BITS) == DTI_OP_LOAD;
  if (header.code & DTI_CONSECUTIVE && header.mask == DTI_ALL_LANES && slot != DTI_SHARED_SLOT &&
      sweep->prefetch)
    prefetch_elements(sweep, slot, index, load);
  if (!load)
    return;
  if (last->key != slot) {
    const dti_accumulator *accumulator = &sweep->accumulators.by_slot[slot];
    dti_check_ordered(&sweep->launch, &sweep->accumulators.by_slot[accumulator->root]);
    dti_touch_range(accumulator);
    last->key = slot;
    last->flags = dti_may_use_copies(&sweep->launch, accumulator) ? IN_COPY : 0;
  }
  d->rows.code |= last->flags;
}

#endif
