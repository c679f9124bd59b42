/* Finding a __syncthreads that stands in the place of dt_sync. The tape does not see it, so the
 * warps of the sweep would not wait for each other there. A phase is what a block does between two
 * recorded barriers. In one phase, no two warps may touch a shared element that has had a
 * derivative, unless both only load it or both only add to it. */
#ifndef DEVTAPE_DEVICE_SWEEP_UNSEEN_BARRIERS_H
#define DEVTAPE_DEVICE_SWEEP_UNSEEN_BARRIERS_H

#include "../gpu.h"
#include "devtape/private/format/product_records.h"

/* An element's word is the OR of its touches in a phase. A touch holds a bit for its op, its warp's
 * number, and that number inverted. Two different numbers leave some bit set in both of those
 * fields. Phases are taken last first, so a clash stays in the word until a derivative shows. */
#define TOUCH_DERIVATIVE (1U << DTI_OP_LINK)
#define TOUCH_WARP_SHIFT 8
#define TOUCH_INVERSE_SHIFT 16
#define TOUCH_CLASH (1U << 24)

DTI_INLINE uint32_t touch_of(uint32_t op, uint32_t warp) {
  return 1U << op | warp << TOUCH_WARP_SHIFT | (~warp & 0xff) << TOUCH_INVERSE_SHIFT;
}

DTI_INLINE bool clashes(uint32_t touches) {
  uint32_t ops = touches & 0xff & ~TOUCH_DERIVATIVE;
  bool several_warps = touches >> TOUCH_WARP_SHIFT & touches >> TOUCH_INVERSE_SHIFT & 0xff;
  return touches & TOUCH_CLASH ||
         (several_warps && ops != 1U << DTI_OP_ADD && ops != 1U << DTI_OP_LOAD);
}

/* Notes the loads of a product's output: its weights and its bias, where they are shared elements.
 */
DTI_INLINE void note_factors(const dti_product_record *record, uint32_t output, uint32_t *words) {
  const dti_tile_shape *shape = &record->shape;
  if (output >= shape->outputs) /* a tangent has the factors of its value */
    return;
  uint32_t touch = touch_of(DTI_OP_LOAD, dti_gpu_thread(0) / DTI_WARP);
  if (record->parts & DTI_PART_WEIGHTS && dti_lane() < shape->inputs &&
      dti_slot_of_element(shape->first_weight) == DTI_SHARED_SLOT)
    dti_or_u32(words + (uint32_t)shape->first_weight + output * shape->output_step +
                   dti_lane() * shape->input_step,
               touch);
  if (record->parts & DTI_PART_BIASES && dti_slot_of_element(shape->first_bias) == DTI_SHARED_SLOT)
    dti_or_u32(words + (uint32_t)shape->first_bias + output, touch);
}

/* Notes one lane's touch in a record of the page. A derivative comes by the link before it. */
DTI_INLINE void note_touch(dti_page *page, uint32_t place, uint32_t *words) {
  dti_header header = dti_headers(page)[place];
  if (header.code & DTI_PRODUCT) {
    note_factors(dti_product_at(page, header.code), header.a, words);
    return;
  }
  if (!(header.mask >> dti_lane() & 1))
    return;
  uint32_t index = (uint32_t)dti_first_index(header.code, header.a, header.b);
  const dt_real *row = (const dt_real *)((const char *)page + dti_rows_offset(page, header.code));
  if (header.code & DTI_ROW_A)
    index += *(const uint32_t *)(row + dti_rank(header.mask));
  else if (header.code & DTI_CONSECUTIVE)
    index += dti_lane();
  bool linked = place && (dti_headers(page)[place - 1].code & (DTI_OP_BITS | DTI_CARRY)) ==
                             (DTI_OP_LINK | DTI_CARRY);
  dti_or_u32(words + index, touch_of(header.code & DTI_OP_BITS, dti_gpu_thread(0) / DTI_WARP) |
                                (linked ? TOUCH_DERIVATIVE : 0));
}

DTI_INLINE bool may_touch_shared(dti_header header) {
  uint32_t op = header.code & DTI_OP_BITS;
  return header.code & DTI_PRODUCT ||
         (op >= DTI_OP_LOAD && op <= DTI_OP_ADD && header.a % DTI_MAX_SLOTS == DTI_SHARED_SLOT);
}

/* How often the block meets in the sweep of a record. */
DTI_INLINE uint32_t meetings_of(dti_header header) {
  uint32_t op = header.code & DTI_OP_BITS;
  return op == DTI_OP_BLOCK_SUM ? 2 : op == DTI_OP_BARRIER;
}

/* Notes the touches of the records before `link->end`, back to the last barrier, and moves `link`
 * past that. Returns the barrier's meetings, or 0 at the start of the stream. Each lane looks at
 * one header, and the warp then takes those of shared memory in turn. */
DTI_INLINE uint32_t note_touches_of_phase(dti_page *link, uint32_t *words) {
  DTI_NO_UNROLL
  for (;;) {
    uint32_t count = link->end - link->first;
    if (!count && link->first == 1)
      return 0;
    if (!count) {
      *link = *link->page;
      continue;
    }
    dti_header own = {0, DTI_OP_LINK, 0, 0};
    if (dti_lane() < count)
      own = dti_headers(link->page)[count - 1 - dti_lane()];
    uint32_t barriers = dti_ballot(DTI_ALL_LANES, meetings_of(own) != 0);
    uint32_t rest =
        dti_ballot(DTI_ALL_LANES, may_touch_shared(own)) & ((barriers & (0 - barriers)) - 1);
    DTI_NO_UNROLL
    for (; rest; rest &= rest - 1)
      note_touch(link->page, count - 1 - dti_lowest(rest), words);
    if (barriers) {
      link->end -= dti_lowest(barriers) + 1;
      return dti_from_lane(DTI_ALL_LANES, meetings_of(own), dti_lowest(barriers));
    }
    link->end -= count < DTI_WARP ? count : DTI_WARP;
  }
}

/* All threads of the block call this, each with its warp's summary. `most` is the largest count of
 * barriers in those. `words` has a zero for each shared element, and has it again afterwards. */
DTI_OUTLINE void check_warps_apart(const dti_launch *launch, const dti_page *summary, uint32_t most,
                                   uint32_t *words) {
  dti_page link = *summary;
  uint32_t own_phase = link.barriers;
  DTI_NO_UNROLL
  for (uint32_t phase = most + 1; phase-- > 0;) {
    if (own_phase == phase)
      own_phase -= note_touches_of_phase(&link, words);
    dti_block_barrier();
    DTI_NO_UNROLL
    for (uint32_t i = dti_gpu_thread(0); i < launch->shared; i += dti_gpu_block_dim(0)) {
      uint32_t touches = *(volatile uint32_t *)(words + i);
      if (clashes(touches) && touches & TOUCH_DERIVATIVE)
        dti_report_in(launch, DTI_FAULT_UNSEEN_BARRIER, i, DTI_SOME_THREAD);
      words[i] = phase && clashes(touches) ? TOUCH_CLASH : 0;
    }
    dti_block_barrier();
  }
}

/* Whether this sweep looks at blocks that recorded barriers too. */
DTI_INLINE bool checks_all_phases(const dti_sweep *sweep) {
  return sweep->barrier_check == DTI_CHECK_NOW ||
         (sweep->barrier_check == DTI_CHECK_BY_REPLAY &&
          sweep->launch.state->replays % DTI_SWEEPS_A_BARRIER_CHECK == 1);
}

#undef TOUCH_CLASH
#undef TOUCH_DERIVATIVE
#undef TOUCH_WARP_SHIFT
#undef TOUCH_INVERSE_SHIFT

#endif
