/* The tape, and what the library's files call in each other. */
#ifndef DEVTAPE_SRC_TAPE_H
#define DEVTAPE_SRC_TAPE_H

#include "arena/arena.h"
#include "backend.h"
#include "debug/tracer.h"
#include "deterministic/accumulators.h"
#include "fused/fused.h"
#include "ranges.h"

#ifdef __cplusplus
extern "C" {
#endif

#define DTI_MAX_STEPS (1U << 24)
#define DTI_MAX_BLOCKS 0x7fffffffU
#define DTI_MESSAGE_BYTES 512
#define DTI_ROOT_TAG 0x80000000U
#define DTI_RECENT_NAMES 64U

enum { DTI_UNSEEN_SET = 1, DTI_UNSEEN_RUN = 2 };

/* An array or a slice. Lists of them are linked by slot, and end with 0. */
typedef struct {
  char *name; /* a slice has none of its own */
  char *value, *grad;
  size_t len, first;   /* `first` counts from the start of the root */
  uint32_t generation; /* 0 once released */
  uint32_t root, flag_index;
  uint32_t next_slice, previous_slice, next_spare;
  uint64_t holders; /* of a slice: the calls that returned it, less its releases */
  /* Stamps: of the last dt_fill or dt_copy into it, and of the last copy that brought gradients. */
  uint32_t filled, copied_into;
  /* For checkpointing: stamps of the last dt_set_values, of the last dt_copy out of it, of when a
   * step was found to add to it, and of a step's first clearing of the whole root. */
  uint32_t set, copied, summed, cleared;
  /* The serial numbers of loops: one whose step may have read the root before clearing it, and one
   * in which it is scratch. */
  uint32_t read_early, scratch_in;
  uint32_t last_use;     /* of a root: the stamp of the last step that was given it or a slice */
  uint64_t seeded_in;    /* of a root: 1 more than the history's period at its last seed, or 0 */
  uint32_t unseen;       /* DTI_UNSEEN_ bits, while it is in the list of that name */
  uint32_t written_in;   /* a recording that wrote it before its first_stamp */
  uint32_t older_graphs; /* how many were captured before it got its gradient buffer */
  uint32_t companion;    /* the slot of its tangents, or 0 */
  char *direction;       /* of a companion's root: what dt_set_tangents set, or NULL */
  dti_slot seen;         /* its entry, as of the last dti_read_stamps */
  bool in_use, owned, active, is_companion;
  bool holds_data;      /* of a root: whether the host has ever put values other than 0 into it */
  bool has_view;        /* whether another root has shared its values */
  bool has_twin;        /* whether both had gradients */
  bool shares_values;   /* whether it was wrapped over the values of another root */
  bool unheld, rebound; /* whether it is in the list of that name */
} dti_array_info;

typedef struct {
  uint32_t *slots;
  size_t count, capacity;
} dti_slot_list;

/* The checks that look for arrays with new stamps. Each looks back to a time of its own: to the
 * last check of dt_run, to the start of waves or a loop, and to the reset. */
typedef enum {
  DTI_FOR_RUNS,
  DTI_FOR_SCHEDULES,
  DTI_FOR_SWEEPS,
  DTI_STAMP_READERS
} dti_stamp_reader;

typedef struct {
  dti_array_info *info;
  size_t capacity;
  uint32_t count;
  uint32_t spare, released;      /* slots to use again, and roots to free at the next reset */
  uint32_t unbound;              /* roots that wait for dt_array_bind_grads */
  uint32_t unheld, unheld_count; /* slices to free at the next reset */
  dti_slot_list unseen;          /* written behind the tape's back, and not yet checked */
  dti_slot_list rebound;         /* roots whose new gradient buffers have not been checked */
  dti_ranges
      values; /* of roots, with the tag DTI_ROOT_TAG | slot; and of slices, with their root's */
  dti_ranges grads; /* of roots, with their slot as the tag */
  uint32_t changed; /* an array that was launched since the reset with a changed handle, or 0 */
  bool any_failed;  /* whether a call has returned a failed array */
  bool any_overlap; /* whether two arrays have ever shared gradients */
  uint32_t
      hidden_run; /* the stamp of the first dt_run that may have written beyond `unseen`, or 0 */
  dti_marks touched[DTI_STAMP_READERS];
  dti_slot *chunks[DTI_MAX_SLOTS / DTI_SLOTS_PER_CHUNK];
  dti_slot **table; /* the back end's copy of `chunks` */
} dti_arrays;

typedef enum { DTI_STEP_LAUNCH, DTI_STEP_FILL, DTI_STEP_COPY, DTI_STEP_HOST } dti_step_kind;

typedef struct dti_step {
  dti_step_kind kind;
  const char *name;
  dti_plan plan;
  uint32_t to, from; /* slots */
  dt_step_fn backward;
  const dt_kernel *fused; /* of a fused launch, whose data is its arguments; or NULL */
  void *data;
  bool has_tangents;
} dti_step;

typedef struct {
  uint32_t block, window, copies, prefetch;
} dti_tuning;

/* A captured recording. */
typedef struct {
  dti_sweep_checks checks;
  size_t fixed;
  const char *broken; /* why its replays are wrong, or NULL */
} dti_graph;

/* They are numbered from 1. */
typedef struct {
  dti_graph *all;
  uint32_t count;
  uint32_t open;      /* the one whose launches are on the tape, or 0 */
  bool replay_failed; /* the tape's error is that of a replay, and goes with the next */
} dti_graphs;

/* What was done to the recording, as far as that tells whether it may be swept again. */
typedef struct {
  uint32_t first_stamp;
  uint32_t swept_from; /* that of an earlier recording whose sweep may have left gradients, or 0 */
  uint32_t last_own_kernel; /* the stamp of the last launch of dt_record */
  uint64_t period;     /* counts the sweeps and the calls of dt_zero_grads in the tape's life */
  uint64_t cleared_in; /* the period that the last dt_zero_grads began */
  const char *last_launch, *last_swept; /* the names of kernels */
  const char *repeated;                 /* a launch after a sweep that needed a reset first */
  bool any_results;                     /* a launch or a copy, which pass gradients on */
  bool any_own_kernel, any_waves;
  bool new_input;  /* since a sweep */
  bool grads_left; /* by a sweep, with no dt_zero_grads since */
} dti_history;

struct dt_tape {
  const dti_backend *backend;
  void *context; /* the back end's own */
  dt_options options;
  dti_tuning tuning;
  uint32_t real_bytes, tape_id;
  char backend_name[128];

  const char *holder; /* the host thread that is in a call, or NULL */
  dt_status status;
  bool heard;        /* whether a call has returned this error */
  uint32_t failures; /* errors that resets have forgotten */
  char message[DTI_MESSAGE_BYTES];
  dti_state *state;    /* in the back end's memory */
  dti_state seen;      /* as last read */
  uint32_t seen_stamp; /* the last stamp given out by then */
  uint64_t ended;

  dti_arrays arrays;
  dti_ranges uploads;
  dti_arena arena;
  dti_graphs graphs;
  dti_fused_launches fused;

  dti_step *steps;
  size_t step_count, step_capacity;
  uint32_t sweeps; /* of launches and copies, whose terms the gradients may hold: see backward.c */
  uint32_t recording; /* a serial number, new at each reset */
  /* The last one given out, and the first since the reset, waves or a checkpointed loop. */
  uint32_t stamp, first_stamp;
  const char *recent_names[DTI_RECENT_NAMES];
  bool in_host_step;
  bool in_waves;
  bool has_tangents;             /* all arrays with gradients then have companions */
  struct dti_running_loop *loop; /* within dt_checkpointed_backward */
  dti_history history;
  dt_mode mode;
  dti_tracer tracer;
  dti_accumulator_memory sums;
};

/* These go around a function of the user's, whose allocations and launches belong on the tape's
 * GPU. */
static inline void *dti_enter_device(const dt_tape *tape) {
  return tape->backend->device ? tape->backend->device->enter(tape) : NULL;
}

static inline void dti_leave_device(const dt_tape *tape, void *before) {
  if (tape->backend->device)
    tape->backend->device->leave(before);
}

/* host_threads.c */
dt_tape *dti_hold(dt_tape *tape);
dt_tape *dti_let_go(dt_tape *tape);
static inline void dti_end_hold(dt_tape *const *held) { dti_let_go(*held); }

/* Starts a public call, and keeps other host threads off the tape until that returns. */
#define DTI_HOLD(tape)                                                                             \
  dt_tape *const held __attribute__((cleanup(dti_end_hold), unused)) = dti_hold(tape)

/* tape.c */
dt_status dti_forget_recording(dt_tape *tape, bool capturing);

/* errors/status.c */
bool dti_fail(dt_tape *tape, dt_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void dti_fail_create(const char *message);
dt_status dti_status(dt_tape *tape);
bool dti_check_abi(dt_tape *tape, const char *call, const char *what, uint32_t abi);

/* errors/faults.c */
void dti_refuse_overwrite(dt_tape *tape);

/* errors/state.c */
bool dti_read_state(dt_tape *tape);
void dti_judge_state(dt_tape *tape);
dt_status dti_poll(dt_tape *tape);

/* memory.c */
void *dti_try_allocate(dt_tape *tape, size_t bytes);
void *dti_allocate(dt_tape *tape, const char *call, size_t bytes);
void dti_release(dt_tape *tape, void *memory, size_t bytes);
void *dti_host_resize(dt_tape *tape, const char *call, void *memory, size_t bytes);
void *dti_host_make_room(dt_tape *tape, const char *call, void *items, size_t item_bytes,
                         size_t count, size_t *capacity);

/* uploads.c */
void dti_free_uploads(dt_tape *tape, dti_ranges *uploads);

/* slots.c */
uint32_t dti_new_serial(void);
uint32_t dti_new_slot(dt_tape *tape, const char *call);
dti_slot *dti_slot_entry(const dt_tape *tape, uint32_t slot);
bool dti_publish_slot(dt_tape *tape, uint32_t slot, bool fresh);
void dti_recycle_slot(dt_tape *tape, uint32_t slot);
bool dti_list_slot(dt_tape *tape, const char *call, dti_slot_list *list, uint32_t slot);
void dti_free_slots(dt_tape *tape);
bool dti_since(uint32_t stamp, uint32_t first);

/* stamps.c */
typedef void (*dti_survey_fn)(dt_tape *tape, uint32_t slot, const dti_slot *entry, void *context);
uint32_t dti_next_marked(const dt_tape *tape, const dti_marks *marks, uint32_t slot);
uint32_t dti_next_touched(const dt_tape *tape, dti_stamp_reader reader, uint32_t slot);
void dti_note_touched(dt_tape *tape, uint32_t slot);
void dti_forget_touched_slots(dt_tape *tape, dti_stamp_reader reader);
void dti_read_stamps(dt_tape *tape);
void dti_survey_touched(dt_tape *tape, dti_stamp_reader reader, dti_survey_fn ask, void *context);
bool dti_recording_wrote(const dt_tape *tape, uint32_t slot);
bool dti_remember_writes(dt_tape *tape);

/* arrays.c */
dti_array_info *dti_find_array(dt_tape *tape, const char *call, dti_array array);
dti_array dti_handle(dt_tape *tape, uint32_t slot);
const char *dti_array_name(const dt_tape *tape, uint32_t slot);
bool dti_overlap(const char *a, size_t a_bytes, const char *b, size_t b_bytes);
bool dti_values_overlap(const dt_tape *tape, uint32_t slot, uint32_t other);
bool dti_is_root(const dt_tape *tape, uint32_t slot);
uint32_t dti_create_root(dt_tape *tape, const char *call, const char *name, size_t n, uint32_t kind,
                         const void *value, void *grad);
uint32_t dti_lend_array(dt_tape *tape, uint32_t slot, const char *name, dti_array buffers,
                        bool active);
void dti_free_released(dt_tape *tape);
void dti_free_arrays(dt_tape *tape);

/* slices.c */
uint32_t dti_slice_of(dt_tape *tape, uint32_t root, size_t first, size_t n);
void dti_move_slice_grads(dt_tape *tape, uint32_t root);
void dti_release_slice(dt_tape *tape, uint32_t slot);
void dti_free_slice(dt_tape *tape, uint32_t slot);
void dti_free_unheld_slices(dt_tape *tape);

/* transfer.c */
void dti_note_set_values(dt_tape *tape, const char *call, uint32_t slot);

/* companions.c */
dti_array dti_companion(dt_tape *tape, uint32_t slot);
bool dti_add_companion(dt_tape *tape, const char *call, uint32_t slot);
bool dti_start_tangents(dt_tape *tape, const char *call);
bool dti_check_order(dt_tape *tape, const char *call, const char *name, uint32_t switches);
bool dti_check_steps_order(dt_tape *tape, size_t first);

/* tangent_transfer.c */
void dti_restore_direction(dt_tape *tape, uint32_t slot);
void dti_clear_grad_tangents(dt_tape *tape, uint32_t slot);

/* overlaps.c */
bool dti_same_gradients(const dti_array_info *a, const dti_array_info *b);
bool dti_check_buffers_apart(dt_tape *tape, const char *call, uint32_t root);
bool dti_check_bound_buffers(dt_tape *tape, const char *call);
void dti_find_twins(dt_tape *tape, uint32_t root);
void dti_flag_overlaps(dt_tape *tape, uint32_t root);

/* unseen_writes.c */
void dti_add_inspection(dt_tape *tape, struct dti_inspections *job,
                        const struct dti_inspection *inspection);
void dti_end_inspections(dt_tape *tape, struct dti_inspections *job);
uint32_t dti_known_write(const dt_tape *tape, const dti_array_info *info, uint32_t stamp);
void dti_note_unseen(dt_tape *tape, const char *call, uint32_t slot, uint32_t how);
void dti_forget_unseen(dt_tape *tape);
void dti_check_unseen(dt_tape *tape);
void dti_check_twins(dt_tape *tape, uint32_t slot);

/* repeated_sweeps.c */
void dti_note_use(dt_tape *tape, uint32_t slot);
void dti_note_data(dt_tape *tape, uint32_t slot, const void *host);
void dti_note_launch(dt_tape *tape, const dt_kernel *kernel, const char *name);
void dti_note_new_values(dt_tape *tape, uint32_t slot);
void dti_note_seed(dt_tape *tape, uint32_t slot);
void dti_note_seeds_under(dt_tape *tape, uint32_t slot);
void dti_note_cleared_grads(dt_tape *tape);
void dti_start_history(dt_tape *tape);
bool dti_may_sweep_again(dt_tape *tape);

/* leftovers.c */
void dti_check_leftovers(dt_tape *tape);
void dti_check_sums_after_reset(dt_tape *tape);

/* arguments.c */
uint64_t dti_checksum(const dti_identity *identity);
bool dti_may_be_address(const void *word);
bool dti_may_hide_arrays(const dt_tape *tape, const void *args, size_t bytes);
bool dti_is_array_at(const void *args, size_t bytes, size_t at);
uint32_t dti_next_slot(const dt_tape *tape, const void *args, size_t bytes, size_t *at);
bool dti_check_arrays_made(dt_tape *tape, const char *call, const dt_kernel *kernel,
                           const void *args);
bool dti_screen_arguments(dt_tape *tape, const void *args, size_t bytes, bool record, char **copy);

/* steps.c */
uint32_t dti_new_stamp(dt_tape *tape, const char *name);
bool dti_may_record(dt_tape *tape, const char *call);
dti_step *dti_new_step(dt_tape *tape, const char *call, dti_step_kind kind);
void dti_drop_steps(dt_tape *tape, size_t keep);

/* host_steps.c */
void dti_call_host_step(dt_tape *tape, dt_step_fn fn, const void *data, const char *half);

/* backward.c */
bool dti_grads_bound(dt_tape *tape, const char *call);
void dti_sweep_steps(dt_tape *tape, size_t first);

/* graphs.c */
void dti_close_graph(dt_tape *tape);
void dti_open_graph(dt_tape *tape);
const dti_graph *dti_older_graph(const dt_tape *tape);
bool dti_graph_allows_recording(dt_tape *tape, const char *call);
bool dti_graph_allows_sweep(dt_tape *tape);

/* launch.c */
bool dti_check_kernel(dt_tape *tape, const char *call, const dt_kernel *kernel, const void *args);
bool dti_plan_shape(dt_tape *tape, const char *call, dt_shape shape, dti_plan *plan);
bool dti_record_plan(dt_tape *tape, const char *call, const dt_kernel *kernel, dti_plan plan,
                     const void *args);
bool dti_run_plan(dt_tape *tape, const dt_kernel *kernel, dti_plan *plan, const void *args);

/* tangents.c */
bool dti_in_reverse_mode(dt_tape *tape, const char *call);
void dti_launch_tangents(dt_tape *tape, const dt_kernel *kernel, dti_plan plan, const void *args);
void dti_record_tangents(dt_tape *tape, uint32_t switches, dti_plan plan, dti_launch *launch);
void dti_overwrite_tangents(dt_tape *tape, const char *call, uint32_t to, uint32_t from);

/* device/ranges.cu */
void dti_open_range(const char *doing, const char *name);
void dti_close_range(void);

/* schedules/loop_rules.c */
bool dti_outside_loop(dt_tape *tape, const char *call);
bool dti_may_seed(dt_tape *tape, const char *call);
bool dti_loop_skips_records(const dt_tape *tape);
bool dti_loop_watches_writes(const dt_tape *tape);
bool dti_hides_arrays(const dt_tape *tape);
bool dti_is_hidden(const dt_tape *tape, uint32_t slot);
const char *dti_why_hidden(const dt_tape *tape, uint32_t slot);
void dti_note_overwrite(dt_tape *tape, uint32_t slot);
void dti_note_read(dt_tape *tape, uint32_t slot, bool recorded);

/* schedules/step_log.c */
bool dti_repeat_value(dt_tape *tape, const char *call, void *data, size_t bytes);
bool dti_repeat_struct(dt_tape *tape, const char *call, uintptr_t subject, const void **data,
                       size_t bytes);
bool dti_repeat_contents(dt_tape *tape, const char *call, const void **data, size_t bytes);
void dti_note_own_kernel(dt_tape *tape);

/* tuning.c */
bool dti_read_tuning(dt_tape *tape, const char *path);

#ifdef __cplusplus
}
#endif

#endif
