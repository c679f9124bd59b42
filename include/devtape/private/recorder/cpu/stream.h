/* A block's stream on a CPU. Its threads take turns on one core, so they share it without locks,
 * and the order of its records is an order in which the block could have run. */
#ifndef DEVTAPE_RECORDER_CPU_STREAM_H
#define DEVTAPE_RECORDER_CPU_STREAM_H

#include "../../format/versions.h"
#include "../claim.h"

/* A deposit: a sum for one element that has not reached memory yet. */
typedef struct {
  void *cell;
  double sum;
  bool hot; /* added to again since another element last wanted its place */
} dti_deposit_entry;

#define DTI_DEPOSITS 1024U
#define DTI_DEPOSIT_GROUP (DTI_DEPOSITS / 32)

/* What a thread brings to a collective, and takes from it. */
typedef struct {
  double value, scale;
  uint32_t id;
  uint32_t kind, source;
  uint32_t waiting; /* a dti_scope */
} dti_offer;

enum dti_scope { DTI_SCOPE_NONE, DTI_SCOPE_WARP, DTI_SCOPE_BLOCK };

/* A thread's calls of dt_shared and dt_shared_wrap so far. */
typedef struct {
  dti_shared_use use;
  uint32_t calls, history; /* a hash of their arguments */
} dti_shared_calls;

#define DTI_LISTED_CALLS 64U
#define DTI_REMEMBERED_BITS 6

typedef struct dti_stream {
  dti_page *page;                /* NULL on a full tape */
  uint32_t first, id;            /* of the first record in the page, and of the next */
  uint32_t used, top;            /* where the headers end and the rows start in the page */
  uint32_t next_thread, threads; /* of the block that runs */
  uint32_t id_base;              /* see dti_id_base */
  uint32_t sums;                 /* of the running thread, since it started or last waited */
  dti_fault fault;               /* the block's first, which the library reports */
  dti_header unwritten; /* on a full tape: the last load, with its id in place of the mask */
  size_t block;
  void *shared;
  dti_offer *offers, *results;
  uint32_t dither;
  uint32_t deposited; /* a bit for each group of entries that may be in use */
  void (*turn_page)(struct dti_stream *stream);
  void *(*take_memory)(struct dti_stream *stream, size_t bytes);
  void (*keep_values)(struct dti_stream *stream, dti_slot *root, uint32_t time);
  uint32_t open_uses;   /* see dti_count_use */
  dti_marks *loaded;    /* the arrays that a first run has loaded from */
  dti_recheck *recheck; /* of the block, where a first run is repeated */
  /* Returns once all live threads of the scope wait, with their offers in place. It is true for one
   * of them, which runs before the others. */
  bool (*meet)(struct dti_stream *stream, uint32_t thread, dti_offer offer);
  dti_deposit_entry deposits[DTI_DEPOSITS];
  /* The history after each of the first calls, from the thread that made that call first. */
  uint32_t listed, histories[DTI_LISTED_CALLS];
  dti_shared_calls shared_calls[DTI_MAX_BLOCK];
  uint32_t least_page; /* the bytes that the next page must have, or 0 */
  /* The block's latest products that hold a matrix, by a hash of its address; a bit for each. */
  uint64_t remembered;
  const dti_product_record *products[1U << DTI_REMEMBERED_BITS];
} dti_stream;

/* gpu/pages.h says what these two mean. */
DTI_INLINE void *dti_take_memory(dti_stream *stream, uint64_t bytes) {
  return stream->take_memory(stream, bytes);
}
DTI_INLINE void dti_keep_values(dti_stream *stream, dti_slot *root, uint32_t time) {
  stream->keep_values(stream, root, time);
}

DTI_OUTLINE void dti_mark_loaded(dti_stream *stream, const dti_slot *entry) {
  dti_mark(stream->loaded, entry->number);
  dti_mark(stream->loaded, entry->root->number);
}

/* A record has one lane, which has nobody to agree with. So its first try succeeds. */
DTI_INLINE bool dti_all_lanes_here(void) { return true; }
DTI_INLINE dti_group dti_all_lanes(void) { return dti_group_of(1); }
#define DTI_UNTIL_WRITTEN(stream, written, next_try)                                               \
  if ((written).need)                                                                              \
  (written) = (next_try)
DTI_INLINE uint32_t dti_matching_lanes(dti_stream *stream, uint32_t lanes, uint32_t key) {
  return (void)stream, (void)key, lanes;
}

/* A weight of 1 is written like any other: the test would cost more than its bytes. */
#define DTI_SKIPS_ONES false

DTI_INLINE dti_space dti_claim_as_warp(dti_stream *stream, bool agree, uint32_t headers,
                                       uint32_t bytes) {
  (void)agree;
  uint32_t header_bytes = headers * (uint32_t)sizeof(dti_header);
  if (DTI_RARELY(stream->used + header_bytes + bytes > stream->top))
    stream->turn_page(stream);
  dti_written outcome = {stream->id_base + stream->id + headers - 1, 0};
  dti_space space =
      dti_space_in(stream->page, stream->used, stream->top - bytes, stream->page != NULL, outcome);
  stream->id += headers;
  stream->used += header_bytes;
  stream->top -= bytes;
  return space;
}

DTI_INLINE dti_space dti_claim(dti_stream *stream, dti_group group, bool agree, uint32_t headers,
                               uint32_t bytes) {
  return (void)group, dti_claim_as_warp(stream, agree, headers, bytes);
}

/* A full tape has no header to extend, but must count the same bytes. */
DTI_INLINE void dti_note_unwritten_load(dti_stream *stream, uint32_t id, uint32_t array,
                                        uint32_t index) {
  stream->unwritten = DTI_LITERAL(dti_header, id, DTI_OP_LOAD, array, index);
}

/* Records the store of a variable by extending the last record, if that made the variable by
 * loading the same element. An update in place then takes one record and not three. */
DTI_INLINE bool dti_try_store_back(dti_stream *stream, uint32_t array, uint32_t index, uint32_t id,
                                   dt_real weight) {
  if (id != stream->id_base + stream->id - 1 || stream->top - stream->used < sizeof weight)
    return false;
  dti_header *load =
      stream->page ? (dti_header *)((char *)stream->page + stream->used) - 1 : &stream->unwritten;
  if (load->a != array || load->b != index ||
      load->code % (1U << DTI_OFFSET_SHIFT) != DTI_OP_LOAD || (!stream->page && load->mask != id))
    return false;
  stream->top -= (uint32_t)sizeof weight;
  uintptr_t row = (uintptr_t)stream->page + stream->top;
  load->code = (DTI_OP_LOAD | DTI_STORED_BACK | DTI_ROW_A) + ((uint32_t)row << DTI_OFFSET_SHIFT);
  if (stream->page)
    *(dt_real *)((char *)stream->page + stream->top) = weight;
  return true;
}

/* The same for a claim that may be larger than the next page would be. */
DTI_INLINE dti_space dti_claim_much(dti_stream *stream, dti_group group, uint32_t headers,
                                    uint32_t bytes) {
  stream->least_page = (uint32_t)(sizeof(dti_page) + headers * sizeof(dti_header)) + bytes;
  dti_space space = dti_claim(stream, group, true, headers, bytes);
  stream->least_page = 0;
  return space;
}

/* The threads of a block mostly use the same matrices, and can share one copy of each. */
DTI_INLINE uint32_t dti_place_of_matrix(const void *weights) {
  return (uint32_t)((uintptr_t)weights * 0x9e3779b97f4a7c15ULL >> (64 - DTI_REMEMBERED_BITS));
}

/* A record that may hold the same weights, or NULL. */
DTI_INLINE const dti_product_record *dti_earlier_product(const dti_stream *stream,
                                                         const void *weights) {
  uint32_t place = dti_place_of_matrix(weights);
  return stream->remembered >> place & 1 ? stream->products[place] : NULL;
}

DTI_INLINE void dti_remember_product(dti_stream *stream, const void *weights,
                                     const dti_product_record *record) {
  stream->remembered |= (uint64_t)1 << dti_place_of_matrix(weights);
  stream->products[dti_place_of_matrix(weights)] = record;
}

/* The number of a sum that the thread counts as `count`. A copy of a dt_thread, which C can't
 * refuse, loses what it counted. */
DTI_INLINE uint32_t dti_sum_number(dti_stream *stream, uint32_t count) {
  return ++stream->sums > count ? stream->sums : count;
}

/* A thread's records so far have lower ids, and its later ones don't. It is without the base. */
DTI_INLINE uint32_t dti_next_id(const dti_stream *stream) { return stream->id; }

#endif
