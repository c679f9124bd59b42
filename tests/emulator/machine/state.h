/* What the emulator's files share. Masks here have a bit for each lane of a wavefront. */
#ifndef TESTS_EMULATOR_STATE_H
#define TESTS_EMULATOR_STATE_H

#include "../../../src/cpu/context.h"
#include "emulator.h"

#define MAX_THREADS 2048U
#define MAX_BLOCKS 3U
#define MAX_WAVES (MAX_THREADS / 32 + MAX_BLOCKS)
#define MAX_LOCALS 8U

typedef struct {
  emulator_place place;
  struct wave *wave;
  uint32_t number; /* in the wavefront */
  uint64_t group;  /* the lanes that it last set out with */
  uint64_t site;   /* a hash of the calls that led to its dti_active */
  emulator_op op;
  uint32_t source;
  uint64_t mask, value;
  dti_context context;
} lane;

/* Chances in 256. */
typedef struct {
  uint32_t split; /* that a group leaves dti_active without some of its lanes */
  uint32_t haste; /* that it leaves while other lanes could still come */
  uint32_t pause; /* that a pause stalls the group */
} temper;

/* A live lane runs, or is in one of the five states. */
typedef struct wave {
  uint64_t live, ready, paused, at_active, at_meeting, at_barrier;
  uint64_t focus; /* the group that runs while it can */
  temper temper;
  lane *lanes;
  struct block *block;
} wave;

typedef struct {
  const void *name;
  char *memory;
  size_t bytes;
} shared_region;

typedef struct block {
  wave *waves;
  uint32_t live, arrived;
  shared_region regions[1 + MAX_LOCALS]; /* the dynamic one first */
} block;

typedef struct {
  uint64_t random;
  uint32_t width;
  uint32_t wander; /* the chance in 256 that another wavefront takes over */
  uint32_t waves_a_block, wave_count;
  lane *self;
  dti_context host;
  wave waves[MAX_WAVES];
  char error[512];
} machine;

extern machine emulator;

#define FOR_EACH_LANE(l, w, mask)                                                                  \
  for (uint64_t rest = (mask); rest && ((l) = &(w)->lanes[__builtin_ctzll(rest)]); rest &= rest - 1)

static inline uint64_t bit_of(const lane *l) { return (uint64_t)1 << l->number; }

static inline uint32_t random_bits(void) {
  emulator.random = emulator.random * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(emulator.random >> 32);
}

static inline uint32_t random_below(uint32_t n) {
  return (uint32_t)((uint64_t)random_bits() * n >> 32);
}

static inline bool chance(uint32_t in_256) { return in_256 && random_bits() >> 24 < in_256; }

/* schedule.c */
temper emulator_some_temper(void);
void emulator_yield(dti_context *from);
void emulator_open_barrier(block *b);
__attribute__((format(printf, 1, 2))) void emulator_stop(const char *format, ...);

/* meetings.c */
void emulator_try_meeting(const lane *caller);

/* memory.c */
void emulator_scribble(void *memory, size_t bytes);

#endif
