/* Decoding headers. Each lane of a warp decodes one, so that looking up arrays and finding rows
 * costs a thirty-second of what it would in the loop over records. */
#ifndef DEVTAPE_DEVICE_SWEEP_DECODE_H
#define DEVTAPE_DEVICE_SWEEP_DECODE_H

#include "adjoints.h"
#include "copies.h"

#define LINE_BYTES 128U

/* Shared memory limits the sweep, and hands a warp 8 bytes in the time of one row. So a decoded
 * record is two such halves: one for fetching its rows, and one for reversing it. */
typedef struct {
  DTI_ALIGNED(8) uint32_t code;
  uint32_t mask;
} decoded_rows;

/* In a link, places; or with DTI_ROW_LINKS, the lowest id in the window, with the base, and how
 * many it holds. In an access, the halves of the address of the first gradient. */
typedef struct {
  DTI_ALIGNED(8) uint32_t a;
  uint32_t b;
} decoded_targets;

typedef struct {
  DTI_ALIGNED(16) decoded_rows rows;
  decoded_targets to;
} decoded;

static_assert(sizeof(decoded) == DTI_DECODED_BYTES, "the host sizes shared memory by this");

DTI_INLINE decoded idle_record(void) { return {{DTI_OP_LINK | DTI_CARRY, DTI_ALL_LANES}, {0, 0}}; }

/* What decoding puts into the code, in place of the step and the address. */
#define HEADER_FLAGS ((1U << DTI_STEP_SHIFT) - 1)
#define INDIRECT (1U << 8)  /* of a link: an operand may be far, or share a row */
#define SWAPPED (1U << 9)   /* of a link: its lone row is that of b, and is flagged as a's */
#define IN_SHARED (1U << 8) /* of an access, like the next three */
#define IN_COPY (1U << 9)
#define DEFERRED (1U << 10)     /* at one element: the sum may wait for the end of the launch */
#define OWN_ELEMENTS (1U << 10) /* at several: each index is the number of its thread */
#define OWN_SHIFT 11            /* 7 bits: the row of the record's own adjoint */
#define CELL_SHIFT 18           /* where its rows start in the page, in dt_reals */

static_assert(DTI_MAX_PAGE / sizeof(dt_real) <= 1U << (32 - CELL_SHIFT), "a page is too large");

DTI_INLINE uint32_t own_place(uint32_t code) {
  return (code & ((1U << CELL_SHIFT) - (1U << OWN_SHIFT))) / ((1U << OWN_SHIFT) / ROW_BYTES);
}

/* The array that a lane looked up last. The next warp's tape is often much the same. */
typedef struct {
  uint32_t key, flags;
  char *gradients;
} lookup;

/* The warp that sweeps, and the low bits of the first thread whose tape it has in hand. */
typedef struct {
  uint32_t worker, thread;
  bool few_terms; /* whether the thread adds few terms to an element, over all sweeps */
} whose_tape;

#ifdef DTI_DETERMINISTIC_SWEEP
#include "../deterministic/decode.h"
#else
DTI_INLINE void decode_link(const dti_sweep *sweep, dti_header header, uint32_t id, decoded *d) {
  uint32_t a = place_of(sweep, header.a, id), b = place_of(sweep, header.b, id);
  uint32_t own = own_place(d->rows.code);
  bool overlap = (a == own) | (b == own) | ((a == b) & (a != 0));
  d->rows.code |= (overlap | (((a | b) & FAR_PLACE) != 0)) ? INDIRECT : 0;
  d->to.a = d->rows.code & SWAPPED ? b : a;
  d->to.b = d->rows.code & SWAPPED ? a : b;
}

DTI_INLINE lookup look_up(const dti_sweep *sweep, uint32_t slot, bool load, uint32_t worker) {
  lookup found = {2 * slot + load, IN_SHARED, NULL};
  if (slot == DTI_SHARED_SLOT)
    return found;
  dti_slot *entry = dti_slot_in(sweep->slots, slot);
  DTI_IN_GLOBAL(entry);
  double *copy = NULL;
  if (load && (sweep->watch | sweep->launch.state->added[entry->flag_index]))
    dti_watch_load(&sweep->launch, entry);
  bool deferred = load && may_defer(sweep, entry);
  if (deferred && dti_pays_to_copy(entry->len, sweep->launch.threads))
    copy = find_copy(sweep, slot, (uint32_t)entry->len, worker);
  found.flags = copy ? IN_COPY : deferred ? DEFERRED : 0;
  found.gradients = copy ? (char *)copy : (char *)entry->grad;
  return found;
}

/* If each thread adds to the element at its own index, an element gets that thread's terms alone.
 * Where those are few, no long sum forms, so the rounding needs no correction. */
DTI_INLINE uint32_t flags_of_lanes(uint32_t code, uint32_t flags, bool from_own_number) {
  uint32_t spread = code & (DTI_ROW_A | DTI_CONSECUTIVE);
  if (!spread)
    return flags;
  return (flags & ~DEFERRED) | (spread == DTI_CONSECUTIVE && from_own_number ? OWN_ELEMENTS : 0);
}

DTI_INLINE void decode_access(const dti_sweep *sweep, dti_header header, whose_tape whose,
                              lookup *last, decoded *d) {
  uint32_t slot = header.a % DTI_MAX_SLOTS;
  bool load = (header.code & DTI_OP_BITS) == DTI_OP_LOAD;
  if (last->key != 2 * slot + load)
    *last = look_up(sweep, slot, load, whose.worker);
  uint64_t first = dti_first_index(header.code, header.a, header.b);
  uint64_t address = (uint64_t)last->gradients +
                     first * (last->flags & IN_COPY ? sizeof(double) : sizeof(dt_real));
  if (!load && !last->flags && !(header.code & DTI_ROW_A) && header.mask & 1 && sweep->prefetch)
    gpu_prefetch((const void *)address);
  d->rows.code |=
      flags_of_lanes(header.code, last->flags, whose.few_terms && (uint32_t)first == whose.thread);
  d->to = {(uint32_t)address, dti_high(address)};
}
#endif

DTI_INLINE void decode_row_of_links(const dti_sweep *sweep, uint32_t id, decoded *d) {
  uint32_t reach = id > sweep->pinned ? id - sweep->pinned : 0;
  reach = reach < sweep->window ? reach : sweep->window - 1;
  d->rows.code |= INDIRECT;
  d->to = {id_base(sweep) + id - reach, reach};
}

DTI_INLINE decoded decode(const dti_sweep *sweep, const dti_page *page, dti_header header,
                          uint32_t id, whose_tape whose, lookup *last) {
  uint32_t op = header.code & DTI_OP_BITS, code = header.code & HEADER_FLAGS;
  if ((code & (DTI_ROW_A | DTI_ROW_B)) == DTI_ROW_B)
    code ^= DTI_ROW_A | DTI_ROW_B | SWAPPED;
  code += row_of(sweep, id) << OWN_SHIFT;
  code += dti_rows_offset(page, header.code) / (uint32_t)sizeof(dt_real) << CELL_SHIFT;
  decoded d = {{code, header.mask}, {0, 0}};
  if (DTI_RARELY(header.code & DTI_ROW_LINKS))
    decode_row_of_links(sweep, id, &d);
  else if (op == DTI_OP_LINK)
    decode_link(sweep,
                {header.mask, header.code, operand_of(sweep, header.a, id),
                 operand_of(sweep, header.b, id)},
                id, &d);
  else if (op <= DTI_OP_ADD)
    decode_access(sweep, header, whose, last, &d);
  return d;
}

#endif
