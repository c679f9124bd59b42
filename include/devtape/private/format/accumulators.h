/* Where dt_options.deterministic keeps its sums. Each root array with gradients has an accumulator
 * of integers, laid out as cells[copy][bin][element], which is all zero between launches. It takes
 * the atomic adds to the values during a launch, and the gradients during a sweep. All of it is
 * private. */
#ifndef DEVTAPE_FORMAT_ACCUMULATORS_H
#define DEVTAPE_FORMAT_ACCUMULATORS_H

#include "launch.h"

/* Enough for every finite number, and a last one for the others. */
DTI_INLINE uint32_t dti_bin_count(uint32_t real_bytes) {
  return real_bytes == sizeof(float) ? 10 : 67;
}

/* After the bins, an element has a word that may hold one finite term as it is. Most elements of a
 * large array take one term, and then no bin is touched. */
DTI_INLINE uint32_t dti_words_an_element(uint32_t real_bytes) {
  return dti_bin_count(real_bytes) + 1;
}

#define DTI_LONE_TERMS (1ULL << 63) /* in dti_touched.bins */

/* The part of a root's accumulator that one launch may have used. Each word only grows, from zero.
 */
typedef struct {
  uint64_t bins;
  uint64_t first_inverted, end;
  uint32_t listed; /* whether the root is in the list of those that the launch has touched */
} dti_touched;

/* The accumulator as one array or slice sees it. That of slot 0 holds the adjoints of dt_shared for
 * all blocks of a GPU's sweep. */
typedef struct dti_accumulator {
  uint64_t *cells; /* of the root, like the next */
  void *values;
  dti_touched *touched;
  uint32_t *list; /* of the tape: a count of touched roots, and then their slots */
  uint64_t root_len, copy_words;
  uint64_t first, end;
  uint32_t root, flag_index;
  uint32_t copies; /* a power of two */
  uint32_t added;  /* of a root: the stamp of the first launch whose atomic adds reach it, or 0 */
} dti_accumulator;

#endif
