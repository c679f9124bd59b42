/* Where a warp of the sweep keeps the adjoints of its stream.
 *
 * Those of the first ids and of the latest have rows in shared memory. An operand further back goes
 * to a spill area in global memory, and comes into the window when the sweep gets near. A bit for
 * each id says whether the spill area holds anything, so the spill area is never cleared and seldom
 * touched. Each lane has a column of all this to itself.
 *
 * An adjoint in the window gets few terms. One that is pinned or far can get any number in a long
 * stream, and there its sum is kept from drifting. */
#ifndef DEVTAPE_DEVICE_SWEEP_ADJOINTS_H
#define DEVTAPE_DEVICE_SWEEP_ADJOINTS_H

#include "../gpu.h"
#include "devtape/private/numbers/rounding.h"

#define ROW_BYTES (DTI_WARP * (uint32_t)sizeof(dt_real))

/* A place is the offset of a row in shared memory, or an id of the spill area with this bit. */
#define FAR_PLACE (1U << 31)

typedef struct {
  dt_real *cells; /* the lane's column */
  uint32_t lanes, end_id;
  uint32_t group; /* which 32 ids `occupied` stands for, plus 1; 0 before the first far operand */
  uint32_t occupied;
} spill_area;

DTI_INLINE uint32_t row_in_window(const dti_sweep *sweep, uint32_t id) {
  return sweep->pinned + (id & (sweep->window - 1));
}

DTI_INLINE uint32_t row_of(const dti_sweep *sweep, uint32_t id) {
  return id < sweep->pinned ? id : row_in_window(sweep, id);
}

DTI_INLINE uint32_t id_base(const dti_sweep *sweep) {
  return dti_id_base(sweep->launch.stamp, dti_gpu_thread(0) / DTI_WARP);
}

/* An operand of record `id`, without the base. One that does not come before the record is a
 * variable from elsewhere: a fault, which goes where constants go. */
DTI_INLINE uint32_t operand_of(const dti_sweep *sweep, uint32_t written, uint32_t id) {
  uint32_t operand = written - id_base(sweep);
  bool own = operand - 1 < id - 1;
  if (DTI_RARELY(!own & (written != 0)))
    dti_report_in(&sweep->launch, DTI_FAULT_STRAY, 0, DTI_SOME_THREAD);
  return own ? operand : 0;
}

/* The place of an operand of record `id`. */
DTI_INLINE uint32_t place_of(const dti_sweep *sweep, uint32_t operand, uint32_t id) {
  bool far = (operand >= sweep->pinned) & (id - operand > sweep->window);
  uint32_t near = row_of(sweep, operand) * ROW_BYTES;
  return far ? FAR_PLACE | operand : near;
}

DTI_INLINE uint32_t *occupied_word(const spill_area *spill, uint32_t group) {
  uint32_t *occupied =
      (uint32_t *)(spill->cells + (size_t)(spill->end_id + group - 1) * spill->lanes);
  DTI_IN_GLOBAL(occupied);
  return occupied;
}

/* The bits of the group that an id lies in. */
DTI_INLINE uint32_t occupied_bits(const spill_area *spill, uint32_t id) {
  uint32_t group = id / 32 + 1;
  return !spill->group ? 0 : group == spill->group ? spill->occupied : *occupied_word(spill, group);
}

DTI_INLINE void select_group(spill_area *spill, uint32_t id) {
  uint32_t group = id / 32 + 1;
  if (group == spill->group)
    return;
  if (spill->group) {
    *occupied_word(spill, spill->group) = spill->occupied;
  } else {
    DTI_NO_UNROLL
    for (uint32_t k = 1; k <= spill->end_id / 32 + 1; k++)
      *occupied_word(spill, k) = 0;
  }
  spill->occupied = spill->group ? *occupied_word(spill, group) : 0;
  spill->group = group;
}

/* A call, which keeps it out of the sweep's loops. */
DTI_OUTLINE dt_real long_sum(dt_real old, dt_real term, uint32_t dither) {
  return DTI_TAG(dti_fair_sum)(old, term, dither);
}

DTI_INLINE void add_far(spill_area *spill, uint32_t id, dt_real term, uint32_t *dither) {
  select_group(spill, id);
  dt_real *cell = spill->cells + (size_t)id * spill->lanes;
  DTI_IN_GLOBAL(cell);
  if (!(spill->occupied >> id % 32 & 1))
    *cell = term;
  else if (!DTI_IS_FLOAT || (spill->end_id <= DTI_LONG_SUM) & !dti_may_flush(term))
    DTI_TAG(dti_fetch_add)(cell, term);
  else if (term != 0)
    *cell = long_sum(*cell, term, *dither += DTI_DITHER_STRIDE);
  spill->occupied |= 1U << id % 32;
}

/* Moves the pinned adjoints to the spill area, from which bring_near returns them in the end. Done
 * every DTI_LONG_SUM records, it keeps the sums in their rows short. */
DTI_INLINE void spill_pinned(const dti_sweep *sweep, spill_area *spill, char *column,
                             uint32_t *dither) {
  DTI_NO_UNROLL
  for (uint32_t id = 1; id < sweep->pinned; id++) {
    dt_real *adjoint = (dt_real *)(column + id * ROW_BYTES);
    if (*adjoint != 0)
      add_far(spill, id, *adjoint, dither);
    *adjoint = 0;
  }
}

/* Brings the far adjoints of the ids from `first` to `end` into the window. They lie within one
 * group of 32, and all are in the window's reach, so no later record adds to the spill area for
 * them. */
DTI_INLINE void bring_near(const dti_sweep *sweep, spill_area *spill, char *column, uint32_t first,
                           uint32_t end) {
  if (dti_all(DTI_ALL_LANES, spill->group == 0))
    return;
  uint32_t base = first / 32 * 32, occupied = occupied_bits(spill, first);
  occupied &= (~0U << (first - base)) & (~0U >> (base + 32 - end));
  for (uint32_t any = gpu_warp_or(occupied); any;) {
    /* Several loads at once, or each would wait out the memory's latency alone. */
    dt_real terms[4];
    uint32_t ids[4];
    DTI_UNROLL
    for (int k = 0; k < 4; k++) {
      uint32_t bit = any & (0 - any);
      any -= bit;
      ids[k] = occupied & bit ? base + gpu_highest(bit) : 0;
      terms[k] = ids[k] ? gpu_load_fresh(spill->cells + (size_t)ids[k] * spill->lanes) : 0;
    }
    DTI_UNROLL
    for (int k = 0; k < 4; k++)
      *(dt_real *)(column + row_of(sweep, ids[k]) * ROW_BYTES) += terms[k];
  }
}

#endif
