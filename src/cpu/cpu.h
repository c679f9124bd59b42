/* The CPU back end's workers: one for each OpenMP thread. A worker takes whole blocks. */
#ifndef DEVTAPE_SRC_CPU_H
#define DEVTAPE_SRC_CPU_H

#include "../tape.h"
#include "devtape/private/recorder/cpu/adds.h"
#include "stacks.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct dti_fibres dti_fibres;

/* One launch, as its workers see it. */
typedef struct {
  dt_tape *tape;
  const dt_kernel *kernel;
  const dti_plan *plan;
  const dti_launch *launch;
  const void *args;
  dti_page *last_pages;        /* of each block; NULL if they did not fit */
  _Atomic uint64_t next_block; /* may run past the last */
  atomic_bool stopped;         /* whether no more blocks are to be started */
  dti_marks loaded;            /* by a first run */
  /* For pages.c. */
  pthread_mutex_t lock;
  pthread_cond_t changed;
  atomic_size_t asked_bytes; /* a page that needs a call of the user's allocator, or 0 */
  atomic_int takers;
} dti_job;

#define DTI_HELD_WEIGHTS 16384U

typedef struct {
  dti_stream stream; /* first, so that the recorder's pointer leads to the worker */
  int number;
  dti_job *job;
  dti_stack *stack;   /* borrowed for the job */
  uint32_t resumed;   /* the last thread of the block that went on from a barrier, plus 1; or 0 */
  size_t wanted;      /* bytes that it is about to take from the arena */
  uint32_t longest;   /* the most ids of a block in the job */
  dti_fibres *fibres; /* made at the first barrier */
  void *scratch;      /* shared values when recording; adjoints, all zero, between sweeps */
  size_t scratch_bytes;
  double held_weights[DTI_HELD_WEIGHTS]; /* see held_tiles.h */
} dti_worker;

typedef struct {
  int count;
  dti_worker *workers;
  size_t host_memory; /* 0 until it is needed */
  dti_marks loaded;   /* by fused launches since the reset */
} dti_cpu;

/* backend.c */
dti_worker *dti_this_worker(const dt_tape *tape);
int dti_workers_for(const dt_tape *tape, uint64_t blocks);
bool dti_reserve_scratch(dt_tape *tape, size_t bytes);
void dti_flush_deposits(dti_worker *worker, size_t real_bytes);

/* launch.c */
bool dti_cpu_launch(dt_tape *tape, const dt_kernel *kernel, dti_plan *plan, const void *args);
void dti_end_block(dti_worker *worker);
void dti_worker_fault(dti_worker *worker, uint32_t what, uint32_t thread);

/* fused.c */
extern const dti_fused_calls dti_cpu_fused;
void dti_cpu_note_loads(dt_tape *tape, const dti_launch *launch, const dti_marks *loaded);
void dti_cpu_keep_values(dt_tape *tape, dti_slot *root, uint32_t time);

/* forks.c */
bool dti_threads_lost_in_fork(void);

/* pages.c */
void dti_turn_cpu_page(dti_stream *stream);
void *dti_take_cpu_memory(dti_stream *stream, size_t bytes);
void dti_keep_on_cpu(dti_stream *stream, dti_slot *root, uint32_t time);
void dti_start_taking_pages(dti_worker *worker);
void dti_answer_between_blocks(dti_worker *worker);
void dti_stop_taking_pages(dti_worker *worker);

/* fibres.c */
void dti_run_block(dti_worker *worker);
void dti_give_up_block(dti_worker *worker, uint32_t fault);
bool dti_meet_on_fibres(dti_stream *stream, uint32_t thread, dti_offer offer);
void dti_free_fibres(dti_fibres *fibres);

/* sweep_f32.c and sweep_f64.c */
void dti_cpu_sweep_f32(dt_tape *tape, const dti_plan *plan);
void dti_cpu_sweep_f64(dt_tape *tape, const dti_plan *plan);

/* exact_f32.c and exact_f64.c */
void dti_cpu_deterministic_sweep_f32(dt_tape *tape, const dti_plan *plan);
void dti_cpu_deterministic_sweep_f64(dt_tape *tape, const dti_plan *plan);
void dti_cpu_gather_f32(dt_tape *tape, bool to_values);
void dti_cpu_gather_f64(dt_tape *tape, bool to_values);

#endif
