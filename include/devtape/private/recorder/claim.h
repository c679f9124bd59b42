/* What writers ask of a stream, and what they get, on every back end. */
#ifndef DEVTAPE_RECORDER_CLAIM_H
#define DEVTAPE_RECORDER_CLAIM_H

#include "../format/launch.h"
#include "../format/product_records.h"

/* A stream as writers pass it on. On a CPU it is a plain pointer. */
struct dti_stream;
typedef DTI_SHARED_HANDLE(struct dti_stream) dti_stream_handle;

/* The elements that a thread's shared arrays have taken so far: of the block's adjoints, and of its
 * values. A wrapped buffer takes only the first. */
typedef struct {
  uint32_t named, used;
  uintptr_t low, high; /* the addresses that the wrapped buffers lie between */
} dti_shared_use;

/* Lanes that write a record together, and the caller's place among them. */
typedef struct {
  uint32_t mask, count, rank;
} dti_group;

DTI_INLINE dti_group dti_group_of(uint32_t mask) {
  dti_group group = {mask, dti_count(mask), dti_rank(mask)};
  return group;
}

/* How a try at writing went. */
typedef struct {
  uint32_t id;   /* of the last record written */
  uint32_t need; /* 0 when done; DTI_AGAIN; DTI_GIVE_WAY; or the bytes that did not fit the page */
} dti_written;

#define DTI_AGAIN 1U
#define DTI_GIVE_WAY 2U

DTI_INLINE dti_written dti_refused(uint32_t need) {
  dti_written written = {0, need};
  return written;
}

/* Room in a stream for a few records in a row. */
typedef struct {
  dti_header *header; /* where the next header goes */
  char *rows;         /* and the next row */
  bool real;          /* false without room, or on a full tape, where ids go on unwritten */
  dti_written outcome;
} dti_space;

/* The room of a claim from `used` bytes into a page, whose rows start at `top`. */
DTI_INLINE dti_space dti_space_in(dti_page *page, uint32_t used, uint32_t top, bool real,
                                  dti_written outcome) {
  dti_space space = {(dti_header *)((uintptr_t)page + used), (char *)((uintptr_t)page + top), real,
                     outcome};
  return space;
}

#endif
