/* A warp's stream on a GPU, and claiming room in it. Its position lies in shared memory. A whole
 * warp simply moves it on. Any other group of lanes takes the stream for the few instructions of a
 * claim.
 *
 * A claim uses no atomic: in_step.h says what those cost. Groups can merge wherever one waits, so
 * no mask is kept across such a call. */
#ifndef DEVTAPE_RECORDER_GPU_STREAM_H
#define DEVTAPE_RECORDER_GPU_STREAM_H

#include "../../format/await_memory.h"
#include "../../port/contended.h"
#include "../claim.h"

/* Addresses are in halves, which saves a whole warp all sums of 64 bits. */
typedef struct {
  DTI_ALIGNED(16) uint32_t id; /* the next one, with the base */
  uint32_t header, top;        /* the low halves of where the headers end and the rows start */
  uint32_t high; /* the high half of both; or 0, which sends a whole warp the long way */
} dti_position;

typedef struct dti_stream {
  dti_position position;          /* first, where a handle points */
  unsigned char wanted[DTI_WARP]; /* a 1 from the first lane of each group that is at a claim */
  dti_page *page;                 /* NULL on a full tape */
  /* A page to turn to: its start in the segment, plus its size in SPARE_UNITs, plus DTI_MISSING if
   * there is no memory for it. */
  uint64_t spare;
  dti_state *state;
  char *segment;
  dti_source source;
  uint32_t stamp;
  uint16_t segment_number;
  uint16_t overrun;    /* whether the ids ran out */
  uint32_t present;    /* lanes that stand behind `partial`; 0 outside a collective */
  uint32_t barriers;   /* those that the warp has come to, as the sweep will count them */
  uint32_t ended;      /* lanes that have called dt_end */
  uint32_t next_bytes; /* of the page to take next */
  double partial;      /* this warp's part of a block's collective */
} dti_stream;

static_assert(sizeof(dti_stream) * (DTI_MAX_BLOCK / DTI_WARP) <= DTI_STREAMS_BYTES,
              "the manual says that the recorder takes 4 KiB a block");

DTI_ONE_FOR_ALL_FILES dti_stream *dti_streams_of_block(void) {
  DTI_BLOCK_LOCAL(dti_stream, streams, DTI_MAX_BLOCK / DTI_WARP);
  return streams;
}

/* The caller's warp in its block, for code that has no dt_thread. */
DTI_INLINE uint32_t dti_this_warp(void) {
  uint32_t row = dti_gpu_thread(2) * dti_gpu_block_dim(1) + dti_gpu_thread(1);
  return (row * dti_gpu_block_dim(0) + dti_gpu_thread(0)) / DTI_WARP;
}

DTI_INLINE uint32_t dti_base_of(const dti_stream *stream) {
  return dti_id_base(stream->stamp, dti_this_warp());
}

#define DTI_SPARE_UNIT 4096U
#define DTI_MISSING (DTI_PAGE_UNIT / 2)

DTI_INLINE uint32_t dti_low(const dti_page *page) { return (uint32_t)(uintptr_t)page; }

DTI_INLINE uint32_t dti_first_id(const dti_page *page, dti_position position) {
  return position.id - (position.header - dti_low(page) - (uint32_t)sizeof(dti_page)) /
                           (uint32_t)sizeof(dti_header);
}

/* dti_position.high. There is none on a full tape, nor while the page crosses a multiple of 4 GiB.
 */
DTI_INLINE uint32_t dti_high_half(const dti_page *page, uint32_t top) {
  return top > dti_low(page) ? dti_high((uintptr_t)page) : 0;
}

/* The start of a page, whose first record will have that id. */
DTI_INLINE dti_position dti_start_of(const dti_page *page, uint32_t bytes, uint32_t id) {
  uint32_t low = dti_low(page);
  dti_position position = {id, low + (uint32_t)sizeof(dti_page), low + bytes,
                           dti_high_half(page, low + bytes)};
  return position;
}

DTI_INLINE bool dti_has_room(dti_position position, uint32_t bytes) {
  return (int32_t)(position.top - position.header) >= (int32_t)bytes;
}

typedef struct {
  DTI_ALIGNED(16) uint32_t words[4];
} dti_flags;

/* A group raises its flag and then looks at the others. Of two that overlap, one at least sees the
 * other. The group has the stream if this is true in all its lanes. */
DTI_INLINE bool dti_ask_for_stream(dti_stream *stream, dti_group group) {
  dti_set_flag(stream->wanted, dti_lane(), group.rank == 0);
  dti_lanes_barrier(group.mask);
  dti_flags low = dti_contended_read((const dti_flags *)stream->wanted);
  dti_flags high = dti_contended_read((const dti_flags *)stream->wanted + 1);
  uint32_t columns = low.words[0] + low.words[1] + low.words[2] + low.words[3] + high.words[0] +
                     high.words[1] + high.words[2] + high.words[3];
  /* The product sums the four bytes into the top one: true if at most one flag is up. */
  return columns * 0x01010101U < 2U << 24;
}

DTI_INLINE bool dti_all_lanes_here(void) { return dti_active() == DTI_ALL_LANES; }

DTI_INLINE dti_group dti_all_lanes(void) {
  dti_group group = {DTI_ALL_LANES, DTI_WARP, dti_lane()};
  return group;
}

/* A row of ones takes longer to write and to read than the vote that finds it. */
#define DTI_SKIPS_ONES true

DTI_INLINE dti_position dti_after_claim(dti_position from, uint32_t headers, uint32_t bytes) {
  dti_position to = {from.id + headers, from.header + headers * (uint32_t)sizeof(dti_header),
                     from.top - bytes, from.high};
  return to;
}

/* The first try of a whole warp, which is refused unless its lanes `agree`. No other group can be
 * at a claim and no flag can be up, so it has nobody to ask. */
DTI_INLINE dti_space dti_claim_as_warp(dti_stream_handle handle, bool agree, uint32_t headers,
                                       uint32_t bytes) {
  dti_position from = dti_contended_read_at(dti_position, handle),
               to = dti_after_claim(from, headers, bytes);
  dti_lanes_barrier(DTI_ALL_LANES);
  uint32_t need = to.header - from.header + bytes;
  bool granted = agree && from.high != 0 && from.top - from.header >= need;
  if (granted)
    dti_contended_write_at(dti_position, handle, to);
  dti_lanes_barrier(DTI_ALL_LANES);
  dti_space space = {(dti_header *)dti_address(from.high, from.header),
                     (char *)dti_address(from.high, to.top),
                     granted,
                     {from.id + headers - 1, granted ? 0 : DTI_AGAIN}};
  return space;
}

/* Claims headers and row bytes for any group. After part of a warp, first tries are refused until a
 * whole warp whose lanes `agree` has come this way. There is no branch before the last barrier,
 * since each would make the compiler check again that the lanes are together. */
DTI_INLINE dti_space dti_claim(dti_stream_handle handle, dti_group group, bool agree,
                               uint32_t headers, uint32_t bytes) {
  dti_stream *stream = dti_behind(dti_stream, handle);
  bool alone = dti_ask_for_stream(stream, group), whole = group.mask == DTI_ALL_LANES;
  dti_page *page = dti_contended_pointer(&stream->page);
  dti_position from = dti_contended_read(&stream->position),
               to = dti_after_claim(from, headers, bytes);
  alone = dti_all(group.mask, alone);
  dti_lanes_barrier(group.mask);
  to.high = !whole ? 0 : agree ? dti_high_half(page, to.top) : from.high;
  uint32_t need = to.header - from.header + bytes;
  bool granted = alone & dti_has_room(from, need);
  if (granted & (group.rank == 0))
    dti_contended_write(&stream->position, to);
  if (alone & (group.rank == 0))
    dti_set_flag(stream->wanted, dti_lane(), false);
  dti_written outcome = {to.id - 1, granted ? 0 : alone ? need : DTI_GIVE_WAY};
  return dti_space_in(page, from.header - dti_low(page), to.top - dti_low(page),
                      granted & (page != NULL), outcome);
}

/* A warp shares the cost of a header, so it extends no load by a store: see DTI_STORED_BACK. */
DTI_INLINE void dti_note_unwritten_load(dti_stream_handle, uint32_t, uint32_t, uint32_t) {}
DTI_INLINE bool dti_try_store_back(dti_stream_handle, uint32_t, uint32_t, uint32_t, dt_real) {
  return false;
}

/* The same for a claim that may be larger than the next page would be. */
DTI_INLINE dti_space dti_claim_much(dti_stream_handle handle, dti_group group, uint32_t headers,
                                    uint32_t bytes) {
  dti_space space = dti_claim(handle, group, true, headers, bytes);
  uint32_t *next_bytes = &dti_behind(dti_stream, handle)->next_bytes;
  uint32_t page = space.outcome.need + (uint32_t)sizeof(dti_page);
  if (space.outcome.need && group.rank == 0 && dti_contended_get(next_bytes) < page)
    dti_contended_set(next_bytes, (page / DTI_SPARE_UNIT + 1) * DTI_SPARE_UNIT);
  return space;
}

/* A warp's lanes share a product's record, so its stream need not remember any. */
DTI_INLINE const dti_product_record *dti_earlier_product(dti_stream_handle, const void *) {
  return NULL;
}
DTI_INLINE void dti_remember_product(dti_stream_handle, const void *, const dti_product_record *) {}

/* C++ refuses copies of a dt_thread, so its own count of sums holds. */
DTI_INLINE uint32_t dti_sum_number(dti_stream_handle, uint32_t count) { return count; }

/* A thread's records so far have lower ids, and its later ones don't. It is without the base. */
DTI_INLINE uint32_t dti_next_id(dti_stream_handle handle) {
  const dti_stream *stream = dti_behind(dti_stream, handle);
  return dti_contended_get(&stream->position.id) - dti_base_of(stream);
}

/* The lanes of a group whose key equals that of its first lane, if the caller is one; else 0. The
 * others try again as a group of their own. */
DTI_INLINE uint32_t dti_matching_lanes(dti_stream_handle handle, uint32_t lanes, uint32_t key) {
  if (!DTI_RARELY(!dti_same(lanes, key)))
    return lanes;
  bool first = key == dti_from_lane(lanes, key, dti_lowest(lanes));
  dti_set_flag(dti_behind(dti_stream, handle)->wanted, dti_lane(), false);
  uint32_t matching = dti_ballot(lanes, first);
  return first ? matching : 0;
}

#endif
