/* The accumulators of all arrays, as a deterministic sweep uses them. */
#ifndef DEVTAPE_SRC_DETERMINISTIC_ACCUMULATORS_H
#define DEVTAPE_SRC_DETERMINISTIC_ACCUMULATORS_H

#include "../backend.h"
#include "devtape/private/format/accumulators.h"

/* In the back end's memory. */
typedef struct {
  dti_accumulator *by_slot;
  dti_touched *touched; /* by slot too; only roots use theirs */
  uint32_t *list;       /* see dti_accumulator */
} dti_accumulators;

typedef struct {
  char *memory;
  size_t bytes;
} dti_allocation;

/* The memory of deterministic sweeps. */
typedef struct {
  dti_allocation cells, tables;
  dti_accumulators accumulators;
  dti_accumulator *table; /* the host's copy of `by_slot` */
  uint32_t capacity;      /* of both, in slots */
  size_t words;           /* the cells that have been given out */
  uint64_t shared_len;    /* the elements of dt_shared that the last sweep needed */
  dti_marks changed;      /* the slots whose entries may be out of date */
  dti_marks added;        /* the roots whose `added` may be set */
  bool current;           /* no slot has changed */
} dti_accumulator_memory;

/* A record that reads a gradient looks at the first copy alone, so the others serve only launches
 * that have no such record. */
DTI_INLINE bool dti_may_use_copies(const dti_launch *launch, const dti_accumulator *accumulator) {
  return accumulator->copies > 1 &&
         launch->flags->written[0][accumulator->flag_index] != launch->stamp &&
         launch->flags->written[1][accumulator->flag_index] != launch->stamp;
}

/* The last bits of a sum of dt_atomic_add depend on the order of its terms. */
DTI_INLINE void dti_check_ordered(const dti_launch *launch, const dti_accumulator *root) {
  if (DTI_RARELY(root->added && (int32_t)(launch->stamp - root->added) >= 0))
    dti_report_in(launch, DTI_FAULT_UNORDERED | root->root << 8, 0, 0);
}

#ifdef __cplusplus
extern "C" {
#endif

/* accumulators.c and refusals.c */
bool dti_prepare_accumulators(dt_tape *tape);
bool dti_open_exact_adds(dt_tape *tape, const dti_launch *launch);
void dti_outdate_accumulator(dt_tape *tape, uint32_t slot);
void dti_note_added(dt_tape *tape, uint32_t root, uint32_t stamp);
void dti_free_accumulators(dt_tape *tape);
bool dti_may_be_unordered(dt_tape *tape, const char *what);
bool dti_check_overlaps(dt_tape *tape);
bool dti_check_deterministic(dt_tape *tape);

#ifdef __cplusplus
}
#endif

#endif
