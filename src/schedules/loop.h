/* A checkpointed loop while it runs, and what its files call in each other. */
#ifndef DEVTAPE_SRC_SCHEDULES_LOOP_H
#define DEVTAPE_SRC_SCHEDULES_LOOP_H

#include "../tape.h"

#include <pthread.h>

#define DTI_READ_EARLY "a step may read what an earlier one left in"
#define DTI_SUM_IS_READ "steps both add to and read"
#define DTI_LOOP_CALL "dt_checkpointed_backward"

typedef struct {
  char *memory;
  size_t bytes, capacity;
} dti_bytes;

typedef struct {
  size_t start, end;
} dti_span;

/* The calls that each step made when it first ran. */
typedef struct {
  dti_bytes calls;
  dti_bytes spans;    /* a dti_span of `calls` for each step */
  dti_bytes repeated; /* what the current call is to use */
  dti_span unread;    /* of the current step */
  bool repeating;
} dti_step_log;

/* An upload that kernels of the loop may write. */
typedef struct {
  dti_range upload;
  char *original;  /* followed by a word for the result of comparisons */
  char *snapshots; /* NULL while it has not changed */
} dti_loop_upload;

typedef struct dti_running_loop {
  dt_loop options;
  uint32_t *state;      /* slots */
  uint32_t serial;      /* older than all that is made in the loop */
  uint32_t step_serial; /* older than all that this run of the step makes */

  /* The step's local variables lie on this thread's stack, below this address. */
  pthread_t thread;
  uintptr_t stack_top;

  /* The first stamps of the loop, of the current step, and that the rules have not looked at. */
  uint32_t first, step_first, unchecked;
  size_t step;
  bool in_step, in_finish;
  bool unrecorded;                 /* the step only moves the state on */
  bool dry;                        /* the step's calls do nothing */
  bool mid_call;                   /* a dry call has shown the first of its two parts */
  bool own_kernel, any_own_kernel; /* in the current step; and in any */

  dti_step_log log;
  uint64_t roles, last_roles; /* hashes of the state's arrays, in the order of a step's calls */
  size_t data_bytes;          /* how much of options.data the steps passed as arguments */
  dti_bytes uploads;          /* of dti_loop_upload */
  dti_ranges known_uploads;
  dti_ranges step_uploads; /* addresses that steps passed of their own uploads, released or not */
  dti_slot_list scratch;   /* roots outside the state that the steps clear */
  dti_slot_list sums;      /* the other arrays outside it that they add to */
  uint32_t hidden_since;   /* the first stamp of a step from which those are hidden, or 0 */
} dti_running_loop;

/* loop_rules.c */
bool dti_in_state(const dt_tape *tape, uint32_t slot);
bool dti_check_steps(dt_tape *tape);
bool dti_check_finish(dt_tape *tape);
bool dti_check_scratch(dt_tape *tape, uint32_t step_end);

/* hidden_arrays.c */
void dti_hide_arrays(dt_tape *tape, bool hide);
void dti_publish_names(dt_tape *tape, uint32_t slot);

/* step_log.c */
bool dti_make_room(dt_tape *tape, dti_bytes *bytes, size_t more);
void dti_open_step(dt_tape *tape, size_t k);
void dti_close_step(dt_tape *tape);
void dti_free_step_log(dti_step_log *log);

/* step_pointers.c */
bool dti_renew_pointers(dt_tape *tape, const char *call, char *first, const char *now,
                        size_t bytes);
uint64_t dti_identify_uploads(dt_tape *tape, const char *args, size_t bytes);

/* loop_uploads.c */
void dti_follow_uploads(dt_tape *tape, const void *args, size_t bytes);
void dti_follow_all_uploads(dt_tape *tape);
void dti_compare_uploads(dt_tape *tape);
void dti_save_uploads(dt_tape *tape, size_t snapshot, bool first_pass);
void dti_restore_uploads(dt_tape *tape, size_t snapshot);
void dti_free_loop_uploads(dt_tape *tape, dti_running_loop *loop);

#endif
