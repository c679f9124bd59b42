/* The part of a thread's state that only the runs of a fused kernel use. */
#ifndef DEVTAPE_RECORDER_FUSED_STATE_H
#define DEVTAPE_RECORDER_FUSED_STATE_H

#include "../../../types.h"

/* A place in the thread's journal: row `at` of a page. */
typedef struct DTI_TAG(dti_journal) {
  dt_real *cells; /* the thread's own in the page's first row; NULL if there is no such page */
  uint32_t first_row, rows, at;
} dti_journal;

/* Reverses an entry of a local tape that is more than a link. It gets the entry's adjoint, and
 * returns what the entry's operands are to get. */
typedef dt_real (*dti_reversal)(dt_thread *t, uint64_t *stash, const void *place, size_t index,
                                uint32_t size, dt_real adjoint);

#if DTI_DISSOLVES
/* Each field is a variable of its own, so that nvcc can turn one into registers after the other. */
typedef struct DTI_TAG(dti_local_tape) {
  dti_reversal *reversal;
  const void **place;
  size_t *index;
  uint32_t *a, *b;
  dt_real *weight_a, *weight_b, *adjoint;
  uint64_t *stash;
  uint32_t count, stashed;
} dti_local_tape;
#else
typedef struct DTI_TAG(dti_local_entry) {
  dti_reversal reversal;
  const void *place;
  size_t index;
  uint32_t a, b;
  dt_real weight_a, weight_b;
  double adjoint; /* an ordinary loop can make it a long sum */
} dti_local_entry;

typedef struct DTI_TAG(dti_local_tape) {
  dti_local_entry *entries;
  uint64_t *stash;
  uint32_t count, stashed;
  uint32_t room, stash_room;
  bool failed; /* to grow */
} dti_local_tape;
#endif

/* A load that is not yet in the digest. */
typedef struct {
  uint32_t word, factor;
} dti_late_load;

#define DTI_LATE_LOADS 3

enum dti_fused_run { DTI_NO_RUN, DTI_FIRST_RUN, DTI_SECOND_RUN };

typedef struct DTI_TAG(dti_fused_state) {
  uint32_t run; /* a dti_fused_run, which stays while a fold changes the mode */
  dti_journal journal;
  uint64_t loads_digest;
  uint32_t writes_digest;
  uint32_t salt;               /* odd, and different at each access */
  uint32_t loaded, wrote;      /* a bit for each root, modulo 32 */
  uint32_t meetings, barriers; /* all collectives so far, and those of the block */
  uint32_t effects;            /* whether the running step has written or met */

  /* Of the first run. */
  uint32_t tag;      /* the id of all variables of the running step, or of the body */
  uint32_t lanes;    /* those of the warp that were at its last collective; 0 before the first */
  const void *frame; /* the top of the stack frame of its entry, on a CPU */
  dti_late_load late[DTI_LATE_LOADS];
  uint32_t uses;         /* on a CPU: see dti_count_use */
  uint32_t last_written; /* a slot that is known to be ready for it, times 2, plus 1 for adds */

  /* Of the second run. A tape that does not dissolve lies outside the thread, since calls get its
   * address. Once one has an address within the thread, even in a case of another mode, the
   * compiler no longer knows the mode of any operation. */
#if DTI_DISSOLVES
  dti_local_tape tape[1];
#else
  dti_local_tape *tape;
#endif
  dt_real terms[DTI_CHUNK]; /* the gradients of a range of loads, until all are known */
  uint32_t loops;           /* that are being reversed */
  uint32_t dither;
} dti_fused_state;

#endif
