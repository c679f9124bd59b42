/* Exact sums on a GPU: adding a warp's terms to an accumulator, and emptying the accumulators. */
#ifndef DEVTAPE_DEVICE_DETERMINISTIC_SUMS_H
#define DEVTAPE_DEVICE_DETERMINISTIC_SUMS_H

#include "../gpu.h"
#include "devtape/private/format/exact_sums.h"

/* Keeps a term whole if it is the element's first. Returns false if it is left for the bins. */
DTI_INLINE bool add_lone_term(const dti_accumulator *accumulator, uint64_t *cell, dt_real term) {
  if (!isfinite(term))
    return false;
  uint64_t before = gpu_compare_and_swap(dti_lone_word(accumulator, cell), 0, dti_bits_of(term));
  dti_set_bits(&accumulator->touched->bins, DTI_LONE_TERMS);
  return !before;
}

/* In two halves, since a warp sums 32-bit integers in one instruction. */
DTI_INLINE int64_t warp_total_of_digits(int64_t digit) {
  int low = gpu_warp_total((int)(digit & 0xffff)), high = gpu_warp_total((int)(digit >> 16));
  return (int64_t)high * 0x10000 + low;
}

/* Adds the terms of all lanes to one element. Which lanes share a record varies, so they sum their
 * digits and never their terms. */
DTI_INLINE void add_warp_exactly(const dti_accumulator *accumulator, uint64_t *cell, dt_real term) {
  dti_digits split = dti_split(term);
  uint64_t bins = 0;
  DTI_UNROLL
  for (uint32_t base = 0; base <= DTI_NONFINITE_BIN; base += 32) {
    uint32_t own = 0;
    DTI_UNROLL
    for (uint32_t k = 0; k < DTI_DIGITS; k++)
      own |= split.digits[k] && split.bin + k - base < 32 ? 1U << (split.bin + k - base) : 0;
    for (uint32_t rest = gpu_warp_or(own); rest; rest &= rest - 1) {
      uint32_t bin = base + dti_lowest(rest);
      int64_t total = warp_total_of_digits(dti_digit_in(&split, bin));
      if (dti_lane() == 0)
        dti_fetch_add_u64(cell + bin * accumulator->root_len, (uint64_t)total);
      bins |= dti_bit_of(bin);
    }
  }
  if (dti_lane() == 0)
    dti_set_bits(&accumulator->touched->bins, bins);
}

/* Each root starts at another block, so that small ones are gathered side by side. */
DTI_INLINE void gather_accumulators(const dti_sweep *sweep) {
  uint32_t blocks = dti_gpu_grid_dim(0), threads = dti_gpu_block_dim(0);
  const uint32_t *list = sweep->accumulators.list;
  for (uint32_t k = 0, count = list[0]; k < count; k++) {
    const dti_touched touched = sweep->accumulators.touched[list[1 + k]];
    if (!touched.bins)
      continue;
    const dti_accumulator root = sweep->accumulators.by_slot[list[1 + k]];
    void *target = root.values;
    if (!sweep->to_values && root.root != DTI_SHARED_SLOT)
      target = dti_slot_in(sweep->slots, root.root)->grad;
    uint64_t start = (uint64_t)((dti_gpu_block(0) + k) % blocks) * threads + dti_gpu_thread(0);
    for (uint64_t i = ~touched.first_inverted + start; i < touched.end;
         i += (uint64_t)blocks * threads)
      dti_gather_element(&root, (dt_real *)target, i, touched.bins, sweep->dither);
  }
}

#endif
