/* Reversing the loads of two neighbouring elements with one atomic add, where each lane has its own
 * index. That is how a network's features come from a table, and the number of such adds bounds its
 * sweep. It is for floats only. */
#ifndef DEVTAPE_DEVICE_SWEEP_PAIRED_LOADS_H
#define DEVTAPE_DEVICE_SWEEP_PAIRED_LOADS_H

#include "records.h"

/* Marks a load that also stands for the next record. No other load has both flags. */
#define PAIRED (DTI_ROW_A | DTI_CONSECUTIVE)

/* From the dither of one record to that of the next. */
#define SECOND_DITHER (DTI_DITHER_STRIDE * DTI_WARP)

DTI_INLINE bool is_pair(uint32_t code) { return (code & PAIRED) == PAIRED; }

/* Joins each load of a range that has an odd step to the one before it, which the next lane has.
 * `written` is the code in the header of the lane's record. */
DTI_INLINE void pair_loads(const dti_sweep *sweep, decoded *own, uint32_t written, uint32_t id) {
  constexpr uint32_t KIND = DTI_OP_BITS | DTI_ROW_A | IN_SHARED | IN_COPY;
  bool scattered = (own->rows.code & KIND) == (DTI_OP_LOAD | DTI_ROW_A) && id >= sweep->pinned;
  uint32_t loads = dti_ballot(DTI_ALL_LANES, GPU_ADDS_PAIRS && scattered);
  /* The loop for batches of any records knows no pairs. */
  if (!loads || !dti_all(DTI_ALL_LANES, is_common(own->rows.code)))
    return;
  uint32_t seconds = dti_ballot(DTI_ALL_LANES, written >> DTI_STEP_SHIFT & 1) & loads & loads >> 1;
  if (seconds >> dti_lane() & 1)
    *own = idle_record();
  if (seconds << 1 >> dti_lane() & 1)
    own->rows.code |= PAIRED;
}

/* Unless the cells are `aligned` as one, they take two adds, which are on their way together. */
DTI_INLINE void add_pair_and_mend(float *cells, const float *terms, bool aligned, uint32_t dither) {
  float old[2];
  if (aligned) {
    gpu_fetch_add_pair(cells, terms[0], terms[1], old);
  } else {
    old[0] = dti_fetch_add_f32(cells, terms[0]);
    old[1] = dti_fetch_add_f32(cells + 1, terms[1]);
  }
  DTI_UNROLL
  for (uint32_t k = 0; k < 2; k++) {
    float owed = dti_owed(old[k], terms[k], dither + k * SECOND_DITHER);
    if (owed != 0)
      dti_fetch_add_f32(cells + k, owed);
  }
}

/* A batch does not wrap round the window, so the second adjoint has the next row. */
DTI_INLINE void reverse_pair(dti_sweeper *s, const decoded *entry, fetched f) {
  dti_record r = {entry, f.code, own_place(f.code), entry->to.a, entry->to.b, f.cells.weight_a, 1};
  dt_real terms[2], *cells = global_gradient(&r, number_of(&r));
  terms[0] = dti_take_adjoint(s, &r);
  r.own += ROW_BYTES;
  terms[1] = dti_take_adjoint(s, &r);
  uint32_t dither = (s->dither + DTI_DITHER_STRIDE) * DTI_WARP + dti_lane();
  s->dither += 2 * DTI_DITHER_STRIDE;
  bool idle = (terms[0] == 0) & (terms[1] == 0);
  bool aligned = dti_all(DTI_ALL_LANES, idle | ((uintptr_t)cells % sizeof terms == 0));
  if (idle)
    return;
  if (DTI_RARELY(dti_may_flush(terms[0]) | dti_may_flush(terms[1]))) {
    add_tiny_term(cells, terms[0], dither);
    add_tiny_term(cells + 1, terms[1], dither + SECOND_DITHER);
  } else {
    const float both[] = {(float)terms[0], (float)terms[1]};
    add_pair_and_mend((float *)cells, both, aligned, dither);
  }
}

#undef SECOND_DITHER
#undef PAIRED

#endif
