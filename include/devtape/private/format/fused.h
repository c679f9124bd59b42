/* What the runs of a fused launch share with each other and with the library. docs/design.md tells
 * how they work together. */
#ifndef DEVTAPE_FORMAT_FUSED_H
#define DEVTAPE_FORMAT_FUSED_H

#include "../port/fused.h"
#include "records.h"

/* Launches, and the host's writes between them, in one order. A time is never 0. */
DTI_INLINE uint32_t dti_time_of(uint32_t stamp) { return stamp * 4 + 1; }
DTI_INLINE uint32_t dti_time_after(uint32_t stamp) { return stamp * 4 + 2; }
DTI_INLINE bool dti_not_before(uint32_t time, uint32_t other) {
  return time && (int32_t)(time - other) >= 0;
}

/* Says of a slot that it has this seal, that its root knows of the loads of the launch at
 * this time, and that the array itself holds the values for them. It is never 0. */
DTI_INLINE uint32_t dti_pass_for(uint32_t time, uint32_t seal) { return time + seal * 0x9e3779b4U; }

/* The values of an array from before a write. They start DTI_PAGE_UNIT bytes after this. */
typedef struct dti_version {
  struct dti_version *older;
  uint32_t time;            /* of that write */
  uint32_t claimed, copied; /* pieces, on a GPU */
} dti_version;

/* The low bits of dti_view.spread. */
#define DTI_TO_COPIES 1U /* `target` holds private copies, in double */
#define DTI_WATCHED 2U   /* loads go through dti_watch_load */

/* How the launch that is being swept sees an array. */
typedef struct {
  uint64_t shift;     /* in bytes, from the array's values to those that the launch saw */
  uint64_t target;    /* the address that the gradients of loads are added to */
  uint32_t spread;    /* the bits of a cell's number that choose between private copies */
  dti_version *found; /* where the last search for a version ended */
} dti_view;

/* A slot's part in keeping values. All but `pass`, `safe` and `due` count only in a root. */
typedef struct {
  uint32_t pass; /* that lets a launch load from it without more ado: see dti_pass_for */
  uint32_t safe; /* the time of a launch that may write it without looking at the root */
  uint32_t read; /* the time of the last fused launch that loaded from it */
  uint32_t asked, begun, kept; /* the time of the last version, as the work on it goes on */
  uint32_t due;  /* in slot k: the k-th root whose version the host's last call has yet to fill */
  uint32_t lost; /* the time of the last write whose old values found no room */
  dti_version *newest;
  dti_version *bookmarked; /* the newest one that a rewind leaves */
} dti_keeping;

/* A warp's journal. Its pages hold rows, with one cell for each lane. */
typedef struct dti_journal_page {
  struct dti_journal_page *next, *previous;
  uint32_t first_row;
} dti_journal_page;

typedef struct {
  dti_journal_page *first;
  uint32_t rows; /* that pages have been taken for */
} dti_journal_head;

/* A fused launch has one of these for each block, and after them a dti_journal_head for each warp.
 * A digest is a hash of what threads loaded, in its low half, and of what they wrote. */
typedef struct {
  uint64_t first_digest;
  uint64_t second_digest;
  uint32_t barriers;
  uint32_t met;           /* whether any of its threads had a collective */
  uint32_t loaded, wrote; /* bits of arrays, which threads exchange at collectives */
} dti_block_note;

/* A block whose first run is repeated after the sweep, to see whether it still does the same. */
typedef struct {
  uint32_t block_plus_one, ended;
  uint64_t digest; /* 0 again, once all threads have ended with the same digests */
} dti_recheck;

/* Blocks whose two runs differed, and then as many that are samples. */
#define DTI_DOUBTS 16U
#define DTI_RECHECKS (2 * DTI_DOUBTS)

typedef struct {
  uint32_t halted; /* whether the sweep may not run */
  uint32_t doubts;
  uint32_t due_roots; /* after the host has asked to keep all: see dti_keeping.due */
  dti_recheck rechecks[DTI_RECHECKS];
} dti_fused_sweep;

DTI_INLINE uint64_t dti_notes_bytes(uint64_t blocks, uint32_t block_size) {
  uint64_t warps = (block_size + DTI_WARP - 1) / DTI_WARP;
  uint64_t bytes = blocks * (sizeof(dti_block_note) + warps * sizeof(dti_journal_head));
  return (bytes + DTI_PAGE_UNIT - 1) / DTI_PAGE_UNIT * DTI_PAGE_UNIT;
}

#endif
