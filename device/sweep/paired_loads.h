/* Reversing the loads of two neighbouring elements with one atomic add, where each lane has its own
 * index. That is how a network's features come from a table, and the number of such adds bounds its
 * sweep. It is for floats only. */
#ifndef DEVTAPE_DEVICE_SWEEP_PAIRED_LOADS_H
#define DEVTAPE_DEVICE_SWEEP_PAIRED_LOADS_H

#include "records.h"

/* Pairs whose adds are on their way together. */
#define PAIRS_AT_ONCE 4U

/* From the dither of one record to that of the next. */
#define SECOND_DITHER (DTI_DITHER_STRIDE * DTI_WARP)

/* The lanes whose records are in a run of two pairs or more. A pair is a load of a range that has
 * an odd step, and the one before it, which the next lane has. `written` is the header's code. */
DTI_INLINE uint32_t find_pairs(const dti_sweep *sweep, uint32_t code, uint32_t written,
                               uint32_t id) {
  constexpr uint32_t KIND = DTI_OP_BITS | DTI_ROW_A | IN_SHARED | IN_COPY;
  bool scattered = (code & KIND) == (DTI_OP_LOAD | DTI_ROW_A) && id >= sweep->pinned;
  uint32_t loads = dti_ballot(DTI_ALL_LANES, scattered);
  uint32_t pairs = dti_ballot(DTI_ALL_LANES, written >> DTI_STEP_SHIFT & 1) & loads & loads >> 1;
  pairs &= pairs << 2 | pairs >> 2;
  return pairs | pairs << 1;
}

/* The add of a pair, and the values that it found. */
typedef struct {
  float *cells;
  float terms[2], old[2];
} paired_add;

/* Takes the adjoints of a pair, from its earlier record. A batch does not wrap round the window, so
 * the other has the next row. */
DTI_INLINE paired_add take_pair(dti_sweeper *s, const decoded *entry, fetched f) {
  dti_record r = {entry, f.code, own_place(f.code), entry->to.a, entry->to.b, f.cells.weight_a, 1};
  paired_add add = {(float *)global_gradient(&r, number_of(&r)), {}, {}};
  DTI_UNROLL
  for (uint32_t k = 0; k < 2; k++, r.own += ROW_BYTES)
    add.terms[k] = (float)dti_take_adjoint(s, &r);
  return add;
}

/* Terms that need care are added here, and leave 0. */
DTI_INLINE void start_pair(paired_add *add, uint32_t dither) {
  if ((add->terms[0] == 0) & (add->terms[1] == 0))
    return;
  DTI_IN_GLOBAL(add->cells);
  if (DTI_RARELY(dti_may_flush(add->terms[0]) || dti_may_flush(add->terms[1]))) {
    add_tiny_term((dt_real *)add->cells, add->terms[0], dither);
    add_tiny_term((dt_real *)add->cells + 1, add->terms[1], dither + SECOND_DITHER);
    add->terms[0] = add->terms[1] = 0;
  } else if ((uintptr_t)add->cells % sizeof add->terms == 0) {
    gpu_fetch_add_pair(add->cells, add->terms[0], add->terms[1], add->old);
  } else {
    add->old[0] = dti_fetch_add_f32(add->cells, add->terms[0]);
    add->old[1] = dti_fetch_add_f32(add->cells + 1, add->terms[1]);
  }
}

DTI_INLINE void mend_pair(const paired_add *add, uint32_t dither) {
  DTI_UNROLL
  for (uint32_t k = 0; k < 2; k++) {
    float owed = dti_owed(add->old[k], add->terms[k], dither + k * SECOND_DITHER);
    if (owed != 0) {
      DTI_IN_GLOBAL(add->cells);
      dti_fetch_add_f32(add->cells + k, owed);
    }
  }
}

/* Reverses the first `count` records of the batch, which are pairs. Idle ones follow. */
DTI_INLINE void reverse_pairs(dti_sweeper *s, const dti_page *page, uint32_t count) {
  DTI_NO_UNROLL
  for (uint32_t first = 0; first < count; first += 2 * PAIRS_AT_ONCE) {
    const decoded *entry = s->batch + first + 1;
    uint32_t dither = (s->dither + DTI_DITHER_STRIDE) * DTI_WARP + dti_lane();
    fetched rows[PAIRS_AT_ONCE];
    paired_add adds[PAIRS_AT_ONCE] = {};
    s->dither += 2 * PAIRS_AT_ONCE * DTI_DITHER_STRIDE;
    DTI_UNROLL
    for (uint32_t k = 0; k < PAIRS_AT_ONCE; k++)
      rows[k] = fetch<OF_ANY_LANES>(page, entry + 2 * k);
    DTI_UNROLL
    for (uint32_t k = 0; k < PAIRS_AT_ONCE; k++) {
      if (first + 2 * k < count)
        adds[k] = take_pair(s, entry + 2 * k, rows[k]);
      start_pair(adds + k, dither + 2 * k * SECOND_DITHER);
    }
    DTI_UNROLL
    for (uint32_t k = 0; k < PAIRS_AT_ONCE; k++)
      mend_pair(adds + k, dither + 2 * k * SECOND_DITHER);
  }
}

#undef SECOND_DITHER
#undef PAIRS_AT_ONCE

#endif
