/* Exact sums, whose order does not matter, for dt_options.deterministic on all back ends.
 *
 * A finite number is an integer times the smallest subnormal. Bin k sums digit k of those integers,
 * in base 2^32 and with the number's sign, in 64 bits: room for 2^30 terms at least. */
#ifndef DEVTAPE_FORMAT_EXACT_SUMS_H
#define DEVTAPE_FORMAT_EXACT_SUMS_H

#include "../numbers/range.h"
#include "../numbers/rounding.h"
#include "accumulators.h"

#ifdef DEVTAPE_DOUBLE
enum { DTI_LOWEST_POWER = -1074, DTI_DIGITS = 3, DTI_BINS_A_BIT = 2 };
#else
enum { DTI_LOWEST_POWER = -149, DTI_DIGITS = 2, DTI_BINS_A_BIT = 1 };
#endif

/* It counts positive infinities in its low half and negative ones in its high. A NaN is both. */
#define DTI_NONFINITE_BIN (dti_bin_count(sizeof(dt_real)) - 1)

typedef struct {
  uint32_t bin; /* of the first digit */
  int64_t digits[DTI_DIGITS];
} DTI_TAG(dti_digits);
#define dti_digits DTI_TAG(dti_digits)

DTI_INLINE dti_digits dti_split(dt_real term) {
  dti_real_bits bits = dti_bits_of(term);
  bool negative = bits >> (8 * sizeof bits - 1);
  uint32_t exponent = (uint32_t)(bits >> DTI_FRACTION_BITS) & DTI_TOP_EXPONENT;
  uint64_t integer = bits & (((dti_real_bits)1 << DTI_FRACTION_BITS) - 1);
  dti_digits split = {DTI_NONFINITE_BIN, {0}};
  if (DTI_RARELY(exponent == DTI_TOP_EXPONENT)) {
    split.digits[0] = (integer || !negative ? 1 : 0) + (integer || negative ? 1LL << 32 : 0);
    return split;
  }
  integer |= (uint64_t)(exponent != 0) << DTI_FRACTION_BITS;
  uint32_t position = exponent - (exponent != 0), shift = position % 32;
  split.bin = position / 32;
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_DIGITS; k++) {
    int64_t digit = (uint32_t)(k ? integer >> (32 - shift) >> (32 * (k - 1)) : integer << shift);
    split.digits[k] = negative ? -digit : digit;
  }
  return split;
}

DTI_INLINE int64_t dti_digit_in(const dti_digits *split, uint32_t bin) {
  int64_t digit = 0;
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_DIGITS; k++)
    digit = split->bin + k == bin ? split->digits[k] : digit;
  return digit;
}

/* These words only grow during a launch, so a stale value costs time and nothing else. */
DTI_INLINE void dti_set_bits(uint64_t *word, uint64_t bits) {
  if (DTI_RARELY(bits & ~dti_read_cached(word)))
    dti_or_u64(word, bits);
}

DTI_INLINE void dti_raise_word(uint64_t *word, uint64_t n) {
  if (DTI_RARELY(dti_read_cached(word) < n))
    dti_raise_u64(word, n);
}

/* Notes that a launch may add to the part of the accumulator that an array or a slice has. */
DTI_INLINE void dti_touch_range(const dti_accumulator *accumulator) {
  dti_touched *touched = accumulator->touched;
  dti_raise_word(&touched->first_inverted, ~accumulator->first);
  if (!DTI_RARELY(dti_read_cached(&touched->end) < accumulator->end))
    return;
  dti_raise_u64(&touched->end, accumulator->end);
  if (dti_swap_if_zero(&touched->listed, 1))
    accumulator->list[1 + dti_fetch_add_u32(accumulator->list, 1)] = accumulator->root;
}

DTI_INLINE uint64_t dti_bit_of(uint32_t bin) { return (uint64_t)1 << bin / DTI_BINS_A_BIT; }

/* Here and below, `cell` is an element's word in bin 0. */
DTI_INLINE void dti_add_digits(const dti_accumulator *accumulator, uint64_t *cell, dti_digits split,
                               bool contended) {
  uint64_t bins = 0, stride = accumulator->root_len;
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_DIGITS; k++) {
    if (!split.digits[k])
      continue;
    uint64_t *word = cell + (split.bin + k) * stride;
    bins |= dti_bit_of(split.bin + k);
    if (contended)
      dti_fetch_add_u64(word, (uint64_t)split.digits[k]);
    else
      *word += (uint64_t)split.digits[k];
  }
  dti_set_bits(&accumulator->touched->bins, bins);
}

DTI_INLINE double dti_bin_value(uint32_t bin, uint64_t word) {
  if (bin != DTI_NONFINITE_BIN)
    return ldexp((double)(int64_t)word, 32 * (int)bin + DTI_LOWEST_POWER);
  uint64_t bits = 0x7ff0000000000000ULL;
  if (word >> 32)
    bits |= (uint32_t)word ? 1ULL << 51 : 1ULL << 63;
  double nonfinite;
  memcpy(&nonfinite, &bits, sizeof nonfinite);
  return nonfinite;
}

/* One bin of an element, over `copies` copies. */
DTI_INLINE uint64_t dti_bin_total(uint64_t *word, uint32_t copies, uint64_t step, bool clear) {
  uint64_t total = 0, any = 0;
  for (uint32_t copy = 0; copy < copies; copy++) {
    uint64_t part = dti_read_latest(word + copy * step);
    total += part;
    any |= part;
  }
  for (uint32_t copy = 0; clear && any && copy < copies; copy++)
    word[copy * step] = 0;
  return total;
}

/* An add does not wait for its old value, and so can't see a bin overflow. But a bin takes 2^19
 * adds of whole warps to cross the last 2^56 of its range, so it is enough to look after one add in
 * thousands. `count` is any counter that differs between the adds. */
DTI_INLINE bool dti_turn_to_check_bins(uint32_t count) { return dti_scramble(count) % 4096 == 1; }

DTI_OUTLINE void dti_check_bins(const dti_accumulator *accumulator, uint64_t *cell,
                                dti_state *state, uint32_t stamp) {
  const uint64_t middle = 1ULL << 63, margin = 1ULL << 56;
  uint64_t bins = dti_read_latest(&accumulator->touched->bins);
  DTI_NO_UNROLL
  for (uint32_t bin = 0; bin < DTI_NONFINITE_BIN; bin++)
    if (bins & dti_bit_of(bin) &&
        dti_bin_total(cell + bin * accumulator->root_len, accumulator->copies,
                      accumulator->copy_words, false) -
                (middle - margin) <
            2 * margin)
      dti_report(&state->fault, DTI_FAULT_TERMS | accumulator->root << 8, stamp, 0,
                 DTI_SOME_THREAD);
}

DTI_INLINE uint64_t *dti_lone_word(const dti_accumulator *accumulator, uint64_t *cell) {
  return cell + dti_bin_count(sizeof(dt_real)) * accumulator->root_len;
}

DTI_INLINE dt_real dti_lone_term(const dti_accumulator *accumulator, uint64_t *cell, bool clear) {
  dti_real_bits bits = (dti_real_bits)dti_bin_total(dti_lone_word(accumulator, cell), 1, 0, clear);
  dt_real term;
  memcpy(&term, &bits, sizeof term);
  return term;
}

/* An element's sum. Bins that are zero add nothing, so it does not matter which others `bins`
 * names, nor which term came first. An infinity or a NaN is in the top bin, and then stands. */
DTI_INLINE double dti_exact_total(const dti_accumulator *accumulator, uint64_t *cell, uint64_t bins,
                                  uint32_t copies, bool clear) {
  dt_real lone = bins & DTI_LONE_TERMS ? dti_lone_term(accumulator, cell, clear) : 0;
  bins &= ~DTI_LONE_TERMS;
  if (!bins)
    return lone;
  dti_digits split = dti_split(lone);
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_DIGITS; k++)
    bins |= split.digits[k] ? dti_bit_of(split.bin + k) : 0;
  double sum = 0;
  for (uint32_t bin = DTI_NONFINITE_BIN + 1; bins && bin-- > 0;) {
    if (!(bins & dti_bit_of(bin)))
      continue;
    uint64_t word =
        dti_bin_total(cell + bin * accumulator->root_len, copies, accumulator->copy_words, clear);
    word += (uint64_t)dti_digit_in(&split, bin);
    if (word && isfinite(sum))
      sum += dti_bin_value(bin, word);
    bins -= bin % DTI_BINS_A_BIT ? 0 : dti_bit_of(bin);
  }
  return sum;
}

/* Moves the sum of element i of a root into its gradients or its values, or drops it. Over many
 * launches the target is a long sum, so a small total is added with fair rounding. */
DTI_INLINE void dti_gather_element(const dti_accumulator *root, dt_real *target, uint64_t i,
                                   uint64_t bins, uint32_t dither) {
  double sum = dti_exact_total(root, root->cells + i, bins, root->copies, true);
  if (!target || sum == 0)
    return;
  if (DTI_MATH(fabs)(target[i]) > 64 * fabs(sum))
    target[i] = DTI_TAG(dti_running_sum)(target[i], (dt_real)sum, dither);
  else
    target[i] = (dt_real)(target[i] + sum);
}

#endif
