/* The tape's memory, which is a few segments. How they are sized and filled depends on the back
 * end: see cpu.c and gpu.c. */
#ifndef DEVTAPE_SRC_ARENA_ARENA_H
#define DEVTAPE_SRC_ARENA_ARENA_H

#include "../backend.h"

#ifdef __cplusplus
extern "C" {
#endif

#define DTI_KNOWN_KERNELS 64U
#define DTI_MEBIBYTE ((size_t)1 << 20)

/* A tape may hold this much, and twice what it needs besides. */
#define DTI_SPARE_BYTES (64 * DTI_MEBIBYTE)

/* What a thread is taken to record, as long as nothing is known of it. */
#define DTI_GUESSED_REALS 4096U

/* On a GPU, warps take pages from the start of a segment, and the host fixes each launch's first
 * pages at its end. On a CPU, `fixed` is simply what is in use. */
typedef struct {
  char *memory;
  size_t bytes, fixed;
  size_t promised;    /* on a GPU: a guess at all that its launches will take */
  size_t untouched;   /* on a CPU: the bytes at its end that the system has not had to provide */
  dti_growth *growth; /* NULL if all of it has memory behind it from the start */
} dti_segment;

/* What the arena has learnt of one kernel. */
typedef struct dti_known_kernel {
  const dt_kernel *kernel;
  uint64_t measured, recorded; /* threads that the arena was sized for; and those on the tape */
  size_t wave_thread_bytes;    /* what a thread took in the last waves, or 0 */
  uint64_t failed_wave_blocks; /* the last wave that did not fit, or 0 */
  uint32_t sampled_sweeps;     /* of its fused launches, up to a few */
  bool outgrows_small_pages;
  bool too_large_to_fuse; /* for dt_launch_and_backward, within the cap */
} dti_known_kernel;

typedef struct {
  dti_segment segments[DTI_MAX_SEGMENTS];
  uint32_t count, current;
  size_t fixed;      /* all that the host took, whether it fitted or not */
  size_t most;       /* the largest need of any recording */
  size_t most_taken; /* likewise, of only what kernels and sweeps take for themselves on a GPU */
  size_t peak;       /* the largest need since the reset, with all that was rewound */
  size_t waves;      /* in segments that can't grow: the most that waves asked for */
  size_t cap;        /* as last worked out; 0 before that */
  size_t made_for;   /* max_bytes, when the first segment was made */
  uint32_t small_recordings; /* how many in a row have needed far less than is held */
  bool overflowed, starved;
  bool outgrown;           /* the last recording needed more than the segments can ever hold */
  bool held;               /* a graph relies on the memory as it is */
  const char *cannot_grow; /* why a GPU's segments have a fixed size, once that is known */
  dti_known_kernel known[DTI_KNOWN_KERNELS];
} dti_arena;

static inline size_t dti_least(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t dti_most(size_t a, size_t b) { return a > b ? a : b; }

/* What a growing segment takes when it needs so much. Larger steps are fewer, but a wave that fills
 * three quarters of its memory must not make the arena hold more than all of it. */
static inline size_t dti_with_headroom(size_t bytes) {
  return bytes + dti_least(bytes / 2, 96 * DTI_MEBIBYTE + bytes / 16);
}

/* arena.c */
size_t dti_arena_cap(dt_tape *tape);
size_t dti_arena_extent(const dt_tape *tape);
size_t dti_arena_needed(const dt_tape *tape);
void dti_arena_append(dt_tape *tape, dti_segment segment);
bool dti_arena_add_segment(dt_tape *tape, size_t bytes);
dti_known_kernel *dti_arena_knowledge(dt_tape *tape, const dt_kernel *kernel);
void dti_arena_empty(dt_tape *tape);
bool dti_arena_long_oversized(dt_tape *tape);
bool dti_arena_fit(dt_tape *tape);
bool dti_arena_fail_to_fit(dt_tape *tape, size_t bytes);
void dti_arena_free(dt_tape *tape);

/* cpu.c */
extern const dti_arena_calls dti_cpu_arena;
bool dti_arena_must_allocate(dt_tape *tape, size_t bytes);
void dti_arena_provide(dt_tape *tape, size_t bytes);
void *dti_arena_take(dt_tape *tape, size_t bytes);

/* gpu.c */
extern const dti_arena_calls dti_gpu_arena;
bool dti_lend_gpu_arena(dt_tape *tape, dti_launch *launch, size_t fixed);

/* guessed.c */
void dti_guessed_promise(dt_tape *tape, size_t guess, size_t fixed);
size_t dti_guessed_wave_room(dt_tape *tape, size_t wanted);
bool dti_guessed_fit(dt_tape *tape);

/* growing.c */
void dti_growing_add_segment(dt_tape *tape);
void dti_growing_promise(dt_tape *tape, size_t guess);
bool dti_growing_place(dt_tape *tape, dti_launch *launch, size_t fixed);
bool dti_growing_fit(dt_tape *tape);
void dti_growing_prepare_sweep(dt_tape *tape, const dti_sweep_checks *checks);
void dti_growing_rest(dt_tape *tape);

/* first_pages.c */
uint32_t dti_choose_first_page(const dti_known_kernel *known, uint32_t block_size);
void dti_judge_small_pages(dt_tape *tape);

/* full.c */
dti_sweep_checks dti_make_sweep_checks(const dt_tape *tape);
void dti_fail_full(dt_tape *tape);

/* host_memory.c */
size_t dti_host_memory(const char *root);
size_t dti_available_host_memory(const char *root);

#ifdef __cplusplus
}
#endif

#endif
