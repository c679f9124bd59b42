/* What the library tells kernels about their launch and their arrays, and the state that they share
 * with it. */
#ifndef DEVTAPE_FORMAT_LAUNCH_H
#define DEVTAPE_FORMAT_LAUNCH_H

#include "faults.h"
#include "fused.h"
#include "growth.h"
#include "marks.h"
#include "records.h"
#include "trace.h"

/* Raised with every change to a private struct or to the format. */
#define DTI_LAYOUT_VERSION 6U
#define DTI_ABI (DTI_LAYOUT_VERSION << 8 | (uint32_t)sizeof(dt_real))

/* An array, as the back end sees it. A stamp is the serial number of a launch. */
typedef struct dti_slot {
  DTI_ALIGNED(16) void *grad;
  uint64_t len;
  uint32_t seal;           /* see dti_seal */
  uint32_t seal_for_reads; /* another while a checkpointed loop hides the array from a step */
  struct dti_slot *root;   /* the whole array, of which this may be a slice */
  void *value;
  void *tangents;             /* the values of its companion: see modes/dual.h */
  struct dti_slot *companion; /* NULL if it has none */
  uint32_t companion_number, companion_generation;
  uint32_t flag_index;   /* its place in dti_launch_flags, shared with its slices */
  uint32_t generation;   /* 0 once the array is released */
  uint32_t written[2];   /* the stamps of the last store and of the last atomic add */
  uint32_t loaded;       /* the stamp of a swept launch that loaded from it: see dti_watch_load */
  uint32_t run;          /* the stamp of the last write by a dt_run that was watched */
  uint32_t added_before; /* the stamp of the last atomic add of an earlier recording */
  uint32_t number;       /* of this slot */
  dti_keeping keeping;
  dti_view view;
} dti_slot;

/* What a handle must match: its generation, and where its values lie. The tape names
 * elements by their index, so it would misplace the gradients of a handle that was moved. */
#define dti_seal(generation, value) ((generation) ^ (uint32_t)(uintptr_t)(value))

#define DTI_SEAL_OFFSET 16U /* NVRTC has no offsetof */
#define DTI_SLOTS_PER_CHUNK 1024U
#define DTI_WRITTEN_FLAGS 120U
#define DTI_OVERLAPPING (DTI_WRITTEN_FLAGS - 1) /* the flag index of arrays that overlap others */

/* What one launch did. A flag is up if its word holds the launch's stamp. */
typedef struct {
  uint32_t written[2][DTI_WRITTEN_FLAGS];
  uint32_t barriers, products;
} dti_launch_flags;

#define DTI_FLAGS_BYTES 1024U

/* What launches took from one segment of the arena, whether it was there or not. The spill areas of
 * far adjoints belong to each warp or to each worker of the sweep, whichever is less. */
typedef struct {
  uint64_t pages, spills_by_warp, spills_by_worker;
  /* Of a segment that grows: the last answer from its mailbox, whether a warp is there to ask, and
   * a dti_refusal. */
  uint64_t ready;
  uint32_t visiting, refusal;
} dti_usage;

#define DTI_MAX_SEGMENTS 24U
#define DTI_END_COUNTERS 16U

/* Lets one launch make its atomic adds exactly. */
typedef struct {
  const struct dti_accumulator *accumulators; /* by slot */
  uint64_t stamp;
} dti_exact_launch;

/* Lives in the back end's memory, and is all zero after a reset. */
typedef struct {
  dti_fault fault;
  dti_fault overwrite; /* of a recorded result; it is an error only once the tape is swept */
  dti_marks marks;
  uint32_t added[DTI_WRITTEN_FLAGS]; /* by flag_index: 1 once a recorded launch has added there */
  dti_usage usage[DTI_MAX_SEGMENTS];
  uint64_t ended[DTI_END_COUNTERS][4]; /* in [i][0], stamps of own kernels' warps that ended */
  dti_log log;
  uint32_t shared_adds; /* 1 once a recorded launch has added atomically to dt_shared */
  dti_exact_launch exact;
  dti_fused_sweep fused;
  uint32_t held_back; /* 1 once a sweep has found that it may not run */
  uint32_t reported;  /* 1 once the host has made an error of that, or of the fault */

  /* A graph's reset keeps the rest. */
  dti_fault missed; /* why a recording failed that a replay erased before the host had looked */
  uint32_t graph;   /* the captured recording that ran since the reset, or 0 */

  /* Any reset keeps this. */
  uint32_t replays; /* of graphs so far. They repeat their stamps, so this varies their dithers. */
} dti_state;

#define DTI_REPLAYS_OFFSET (sizeof(dti_state) - sizeof(uint32_t))

enum dti_launch_kind {
  DTI_LAUNCH_RUN,
  DTI_LAUNCH_RECORD,
  DTI_LAUNCH_TANGENTS,
  DTI_LAUNCH_FIRST_RUN,
  DTI_LAUNCH_SECOND_RUN
};

/* Where a launch that records nothing stamps its writes: nowhere, in dti_slot.written or in run. */
enum dti_watch { DTI_WATCH_NOTHING, DTI_WATCH_AS_RECORDED, DTI_WATCH_AS_RUN };

/* All that a kernel is told about its launch. */
typedef struct {
  dti_state *state;
  char *segment;        /* pages are taken from its start */
  uint64_t room;        /* bytes of the segment that pages may take */
  uint64_t ready;       /* how many of those had memory behind them when the launch was made */
  dti_mailbox *mailbox; /* where to ask for more; NULL if the segment does not grow */
  uint32_t segment_number, stamp;
  char *first_pages;       /* or a fused launch's notes; NULL if they did not fit */
  dti_launch_flags *flags; /* NULL if they did not fit */
  uint64_t threads;
  uint64_t repeats; /* all ones where a fused launch runs again, on kept values; else 0 */
  uint32_t sweeps;  /* of a second run: the count that dithers its adds */
  uint32_t kind;
  uint32_t first_page_bytes; /* of each warp: a multiple of DTI_PAGE_UNIT */
  uint32_t first_block;      /* how many blocks earlier waves have run */
  uint32_t wave_stride;      /* from one block of a wave to its next; 0 outside waves */
  uint32_t grid[3], block[3], block_size;
  uint32_t stated;        /* whether the user chose the block size */
  uint32_t shared;        /* elements of dt_shared a block */
  uint32_t long_products; /* whether each weight of a product needs records of its own */
  uint32_t tape_id;
  uint32_t first_stamp;    /* of the recording */
  uint32_t watch;          /* a dti_watch */
  uint32_t checks_handles; /* whether a dt_run on a GPU must look at the slots of its arrays */
  uint32_t near_ids;       /* a stream with no more ids needs no spill area */
  uint32_t workers;        /* warps of the sweep */
  uint32_t tangents; /* whether arrays with gradients have companions; `shared` is then doubled */
} dti_launch;

DTI_INLINE void dti_report_in(const dti_launch *launch, uint32_t what, uint64_t detail,
                              uint64_t thread) {
  dti_report(launch->state ? &launch->state->fault : NULL, what, launch->stamp, detail, thread);
}

/* Lets the host find a load from a sum. A sweep must call this for the arrays that the recording
 * added to, and in waves and checkpointed loops for all. */
DTI_INLINE void dti_watch_load(const dti_launch *launch, dti_slot *entry) {
  if (!DTI_RARELY(dti_load_relaxed(&entry->loaded) != launch->stamp))
    return;
  dti_store_relaxed(&entry->loaded, launch->stamp);
  dti_mark(&launch->state->marks, entry->number);
}

/* Which block of the grid is the k-th that this launch runs. */
DTI_INLINE uint32_t dti_nth_block(const dti_launch *launch, uint32_t k) {
  if (!DTI_RARELY(launch->wave_stride))
    return k;
  uint32_t blocks = launch->grid[0] * launch->grid[1] * launch->grid[2];
  return (uint32_t)((uint64_t)(launch->first_block + k) * launch->wave_stride % blocks);
}

#endif
