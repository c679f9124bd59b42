/* Reversing one decoded record, on all lanes of a warp at once. Lanes outside its mask hold g = 0,
 * which keeps them from doing anything. */
#ifndef DEVTAPE_DEVICE_SWEEP_RECORDS_H
#define DEVTAPE_DEVICE_SWEEP_RECORDS_H

#include "decode.h"
#include "pending.h"

typedef struct {
  const dti_sweep *sweep;
  decoded *batch; /* in shared memory, like the next four */
  pending_sum *pending;
  char *column;
  char *shared;
  dt_real *partials;
#ifdef DTI_DETERMINISTIC_SWEEP
  uint32_t first_id, last_id; /* of the batch, whose entries count down from the last */
#endif
  spill_area spill;
  lookup last_array;
  uint32_t worker, dither, block;
  dt_real g;
} dti_sweeper;

typedef struct {
  const decoded *entry;
  uint32_t code, own, a, b;
  dt_real weight_a, weight_b;
} dti_record;

/* What a batch holds. Each kind has its own loop, and tests for no more than it may hold. */
enum batch_kind { OF_WHOLE_WARPS, OF_ANY_LANES, OF_ANY_RECORDS };

/* The flags of shared memory and of collectives. They take much code, which would crowd the
 * instruction cache if each loop had it. */
#define OF_THE_BLOCK (IN_SHARED | DTI_OP_WARP_SUM)

DTI_INLINE bool is_common(uint32_t code) {
  return !(code & (DTI_ROW_LINKS | (code & DTI_OP_BITS ? OF_THE_BLOCK : 0)));
}

typedef struct {
  uint32_t code;
  dti_link cells;
} fetched;

/* Starts the loads of a record's rows. A lane outside the mask reads the next lane's cell, or the
 * one after the row, to no effect. */
template <batch_kind KIND> DTI_INLINE fetched fetch(const dti_page *page, const decoded *entry) {
  decoded_rows rows = entry->rows;
  uint32_t rank = KIND == OF_WHOLE_WARPS ? dti_lane() : dti_rank(rows.mask);
  uint32_t count = KIND == OF_WHOLE_WARPS ? DTI_WARP : dti_count(rows.mask);
  fetched f = {rows.code, {0, 0, 1, 1}};
  const dt_real *cells = (const dt_real *)page;
  uint32_t first = rows.code >> CELL_SHIFT;
  if (KIND == OF_ANY_RECORDS && rows.code & DTI_ROW_LINKS) {
    first += rank * (uint32_t)(sizeof(dti_link) / sizeof(dt_real));
    f.cells = gpu_load_struct_once((const dti_link *)(cells + first));
    return f;
  }
  const dt_real *cell = cells + (first + rank);
  if (rows.code & DTI_ROW_A)
    f.cells.weight_a = gpu_load_once(cell);
  if (rows.code & DTI_ROW_B)
    f.cells.weight_b = gpu_load_once(cell + count);
  return f;
}

DTI_INLINE bool takes_part(const dti_record *r) { return r->entry->rows.mask >> dti_lane() & 1; }

/* The lane's cell of a row of indices or of source lanes. */
DTI_INLINE uint32_t number_of(const dti_record *r) {
  uint32_t number;
  memcpy(&number, &r->weight_a, sizeof number);
  return number;
}

DTI_INLINE dt_real *adjoint_at(const dti_sweeper *s, uint32_t place) {
  return (dt_real *)(s->column + place);
}

DTI_INLINE dt_real dti_take_adjoint(dti_sweeper *s, const dti_record *r) {
  dt_real adjoint = *adjoint_at(s, r->own);
  *adjoint_at(s, r->own) = 0;
#ifdef DTI_DETERMINISTIC_SWEEP
  s->dither += adjoint != 0;
#endif
  return adjoint;
}

#ifdef DTI_DETERMINISTIC_SWEEP
#include "../deterministic/records.h"
#else
DTI_INLINE dt_real plus_term(const dti_sweeper *s, dt_real adjoint, dt_real weight) {
  return DTI_MATH(fma)(weight, s->g, adjoint);
}

DTI_INLINE void add_anywhere(dti_sweeper *s, uint32_t place, dt_real weight) {
  if (place & FAR_PLACE)
    add_far(&s->spill, place - FAR_PLACE, weight * s->g, &s->dither);
  else
    *adjoint_at(s, place) += weight * s->g;
}

DTI_INLINE void dti_add_to_operands(dti_sweeper *s, const dti_record *r, bool to_a, bool to_b) {
  if (to_a)
    add_anywhere(s, r->a, r->weight_a);
  if (to_b)
    add_anywhere(s, r->b, r->weight_b);
}

DTI_INLINE uint32_t lane_index(const dti_record *r) {
  uint32_t lane = r->code & DTI_CONSECUTIVE ? dti_lane() : 0, number = number_of(r);
  return r->code & DTI_ROW_A ? number : lane;
}

DTI_INLINE dt_real *shared_gradient(const dti_sweeper *s, const dti_record *r, uint32_t index) {
  return (dt_real *)(s->shared + r->a) + index;
}

DTI_INLINE dt_real *global_gradient(const dti_record *r, uint32_t index) {
  return (dt_real *)dti_address(r->b, r->a) + index;
}

DTI_INLINE void add_to_element(dti_sweeper *s, const dti_record *r, dt_real term) {
  pending_sum due = {global_gradient(r, 0), term};
  if (r->code & DEFERRED)
    due = hold_back(s->pending, due.cell, term);
  release_sum(due, s->dither);
}

/* A call, like long_sum. */
DTI_OUTLINE void add_tiny_term(dt_real *cell, dt_real term, uint32_t dither) {
  DTI_IN_GLOBAL(cell);
  DTI_TAG(dti_add_fairly)(cell, term, dither);
}

DTI_INLINE void add_to_copy(const dti_record *r, uint32_t index, dt_real term) {
  dti_fetch_add_f64((double *)dti_address(r->b, r->a) + index, (double)term);
}

/* A `plain` add does not round fairly. */
DTI_INLINE void add_from_lane(const dti_sweeper *s, dt_real *cell, dt_real term, bool plain) {
  if (DTI_RARELY(dti_may_flush(term)))
    add_tiny_term(cell, term, s->dither * DTI_WARP + dti_lane());
  else if (plain)
    DTI_TAG(dti_fetch_add)(cell, term);
  else
    DTI_TAG(dti_add_and_mend)(cell, term, s->dither * DTI_WARP + dti_lane());
}

DTI_INLINE void add_to_shared(const dti_sweeper *s, dt_real *cell, dt_real term) {
  DTI_TAG(dti_add_and_mend)(cell, term, s->dither * DTI_WARP + dti_lane());
}

/* Where the lanes loaded one element, they sum first and one of them adds. */
DTI_INLINE void dti_add_to_gradient(dti_sweeper *s, const dti_record *r) {
  s->dither += DTI_DITHER_STRIDE;
  if (r->code & (DTI_ROW_A | DTI_CONSECUTIVE)) {
    uint32_t index = r->code & DTI_ROW_A ? number_of(r) : dti_lane();
    if (s->g == 0)
      return;
    if (r->code & IN_COPY)
      add_to_copy(r, index, s->g);
    else if (r->code & IN_SHARED)
      add_to_shared(s, shared_gradient(s, r, index), s->g);
    else
      add_from_lane(s, global_gradient(r, index), s->g, r->code & OWN_ELEMENTS);
    return;
  }
  dt_real term = gpu_warp_total(s->g);
  if ((dti_lane() != 0) | (term == 0))
    return;
  if (r->code & IN_COPY)
    add_to_copy(r, 0, term);
  else if (r->code & IN_SHARED)
    add_to_shared(s, shared_gradient(s, r, 0), term);
  else
    add_to_element(s, r, term);
}

/* The barriers order this after the adds of other lanes, and before their next. */
DTI_INLINE dt_real dti_read_gradient(dti_sweeper *s, const dti_record *r, bool clear) {
  uint32_t index = lane_index(r);
  dt_real gradient = 0;
  dti_warp_barrier();
  if (takes_part(r) && r->code & IN_SHARED) {
    gradient = *shared_gradient(s, r, index);
    if (clear)
      *shared_gradient(s, r, index) = 0;
  } else if (takes_part(r)) {
    gradient = gpu_load_fresh(global_gradient(r, index));
    /* A store to an address whose load is still in flight holds up the warp. The test waits for it.
     */
    if (clear && gradient != 0)
      *global_gradient(r, index) = 0;
  }
  dti_warp_barrier();
  /* The sum uses the load here. Left pending, it would make every later record wait for all loads.
   */
  return gradient + 0;
}

/* Row 0 takes what constants are owed, so it is free for a shuffle to add up in. */
DTI_INLINE dt_real unshuffle(dti_sweeper *s, const dti_record *r) {
  dt_real *own = adjoint_at(s, 0);
  *own = 0;
  dti_lanes_barrier(DTI_ALL_LANES);
  if (s->g != 0)
    DTI_TAG(dti_fetch_add)(own - dti_lane() + number_of(r), s->g);
  dti_lanes_barrier(DTI_ALL_LANES);
  return *own;
}
#endif

DTI_INLINE dt_real dti_exchange(dti_sweeper *s, const dti_record *r, uint32_t op) {
  if (op == DTI_OP_BARRIER) {
    dti_block_barrier();
    return 0;
  }
  if (op == DTI_OP_SHUFFLE)
    return unshuffle(s, r);
  dt_real sum = gpu_warp_total(s->g);
  if (op == DTI_OP_BLOCK_SUM) {
    if (dti_lane() == 0)
      s->partials[dti_gpu_thread(0) / DTI_WARP] = sum;
    dti_block_barrier();
    sum =
        gpu_warp_total(dti_lane() < dti_gpu_block_dim(0) / DTI_WARP ? s->partials[dti_lane()] : 0);
    dti_block_barrier();
  }
  sum = DTI_TAG(dti_from_lane)(DTI_ALL_LANES, sum, 0);
  return takes_part(r) ? sum : 0;
}

#include "../../src/reverse_record.h"

/* dti_reverse_record for a link whose three rows differ, so that their reads need not wait for each
 * other.
 */
DTI_INLINE void reverse_near_link(dti_sweeper *s, const dti_record *r, bool to_a, bool to_b) {
  dt_real a = *adjoint_at(s, r->a), b = *adjoint_at(s, r->b);
  if (!(r->code & DTI_CARRY))
    s->g = dti_take_adjoint(s, r);
  if (to_a & dti_contributes(s->g, r->weight_a))
    *adjoint_at(s, r->a) = plus_term(s, a, r->weight_a);
  if (to_b & dti_contributes(s->g, r->weight_b))
    *adjoint_at(s, r->b) = plus_term(s, b, r->weight_b);
}

/* Reverses a lane's own link as far as its operands are in the window. If more is left, it returns
 * false, and `r` is a link that does the rest. */
DTI_INLINE bool reverse_own_link(dti_sweeper *s, dti_record *r, dti_link link) {
#ifdef DTI_DETERMINISTIC_SWEEP
  uint32_t id = s->last_id - (uint32_t)(r->entry - s->batch);
  r->a = operand_of(s->sweep, takes_part(r) ? link.a : 0, id);
  r->b = operand_of(s->sweep, takes_part(r) ? link.b : 0, id);
#else
  const dti_sweep *sweep = s->sweep;
  uint32_t lowest = r->a, reach = r->b;
  bool near_a = link.a - lowest < reach, near_b = (link.b - lowest < reach) & (link.b != link.a);
  r->a = row_in_window(sweep, link.a) * ROW_BYTES;
  r->b = row_in_window(sweep, link.b) * ROW_BYTES;
  reverse_near_link(s, r, near_a, near_b);
  if (!DTI_RARELY(!(near_a & near_b) & (s->g != 0)))
    return true;
  r->weight_a = near_a ? 0 : r->weight_a;
  r->weight_b = near_b ? 0 : r->weight_b;
  r->code |= DTI_CARRY;
  uint32_t id = lowest + reach - id_base(sweep);
  r->a = place_of(sweep, operand_of(sweep, link.a, id), id);
  r->b = place_of(sweep, operand_of(sweep, link.b, id), id);
#endif
  return false;
}

/* Most records are links within the window. They get past all other tests with one. */
template <batch_kind KIND>
DTI_INLINE void reverse_fetched(dti_sweeper *s, const decoded *entry, fetched f) {
  decoded_targets to = entry->to;
  dti_record r = {entry, f.code, own_place(f.code), to.a, to.b, f.cells.weight_a, f.cells.weight_b};
  if (KIND == OF_ANY_RECORDS && r.code & DTI_ROW_LINKS && reverse_own_link(s, &r, f.cells))
    return;
  /* Bits that are set to what they were tell the compiler which cases are left. */
  constexpr uint32_t ABSENT = KIND == OF_ANY_RECORDS ? 0 : OF_THE_BLOCK;
  if (!(r.code & (DTI_OP_BITS | INDIRECT))) {
    reverse_near_link(s, &r, true, true);
  } else if ((r.code & DTI_OP_BITS) == DTI_OP_LOAD) {
    r.code = (r.code & ~(DTI_OP_BITS | DTI_CARRY | ABSENT)) | DTI_OP_LOAD;
    dti_reverse_record(s, &r);
  } else if (ABSENT && r.code & DTI_OP_BITS) {
    r.code = (r.code & ~ABSENT) | DTI_OP_STORE; /* or DTI_OP_ADD, which has one more bit */
    dti_reverse_record(s, &r);
  } else {
    dti_reverse_record(s, &r);
  }
}

#endif
