/* Which lane runs next. */
#include "state.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

machine emulator;
const emulator_place *emulator_here;

static bool in_lockstep(void) { return emulator.width == 64; }

/* Whole warps take other paths through the recorder than ragged groups, so half the time is calm.
 */
temper emulator_some_temper(void) {
  static const temper tempers[] = {{0, 0, 16}, {0, 0, 16},    {0, 0, 128},   {0, 0, 128},
                                   {8, 0, 16}, {0, 128, 128}, {64, 128, 32}, {32, 240, 128}};
  return tempers[in_lockstep() ? 0 : random_below(sizeof tempers / sizeof *tempers)];
}

static lane *some_lane(const wave *w, uint64_t mask) {
  uint64_t upper = mask & ~(uint64_t)0 << random_below(emulator.width);
  return &w->lanes[__builtin_ctzll(upper ? upper : mask)];
}

/* Lets a group leave dti_active. */
static void form_group(wave *w) {
  lane *first = some_lane(w, w->at_active), *l;
  uint64_t group = 0;
  FOR_EACH_LANE(l, w, w->at_active) { group |= l->site == first->site ? bit_of(l) : 0; }
  if (chance(w->temper.split))
    group &= random_bits() | bit_of(first);
  FOR_EACH_LANE(l, w, group) { l->group = group; }
  w->at_active &= ~group;
  w->ready |= group;
  w->focus = group;
  if (chance(8))
    w->temper = emulator_some_temper();
}

static lane *next_lane(wave *w) {
  if (!w->ready && w->paused) {
    w->ready = w->focus = w->paused;
    w->paused = 0;
  } else if (!(w->ready & w->focus)) {
    if (w->at_active && (!w->ready || chance(w->temper.haste)))
      form_group(w);
    else
      w->focus = some_lane(w, w->ready)->group;
  }
  return some_lane(w, w->ready & w->focus);
}

static bool can_run(const wave *w) { return w->ready | w->paused | w->at_active; }

static wave *some_wave(void) {
  uint32_t start = random_below(emulator.wave_count);
  for (uint32_t k = 0; k < emulator.wave_count; k++)
    if (can_run(&emulator.waves[(start + k) % emulator.wave_count]))
      return &emulator.waves[(start + k) % emulator.wave_count];
  return NULL;
}

static void note_deadlock(void) {
  for (const wave *w = emulator.waves; w < emulator.waves + emulator.wave_count; w++) {
    if (!w->at_meeting)
      continue;
    const lane *l = &w->lanes[__builtin_ctzll(w->at_meeting)];
    snprintf(emulator.error, sizeof emulator.error,
             "deadlock: thread %u of block %u waits in op %d for lanes %" PRIx64 "; lanes %" PRIx64
             " are in warp ops and %" PRIx64 " at the block's barrier",
             l->place.thread[0], l->place.block[0], (int)l->op, l->mask, w->at_meeting,
             w->at_barrier);
  }
}

/* Runs other lanes until the caller is chosen. With none left to run, the host goes on. */
void emulator_yield(dti_context *from) {
  wave *w = emulator.self ? emulator.self->wave : NULL;
  if (!w || !can_run(w) || chance(emulator.wander))
    w = some_wave();
  if (!w) {
    note_deadlock();
    dti_switch_context(from, &emulator.host);
    return;
  }
  lane *next = emulator.self = next_lane(w);
  w->ready &= ~bit_of(next);
  emulator_here = &next->place;
  dti_switch_context(from, &next->context);
}

void emulator_stop(const char *format, ...) {
  char text[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  snprintf(emulator.error, sizeof emulator.error, "thread %u of block %u: %s",
           emulator_here->thread[0], emulator_here->block[0], text);
  dti_switch_context(&emulator.self->context, &emulator.host);
}

/* The linker defines these if the program has such a section. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
__attribute__((weak)) extern const char __start_emulator_inlined[], __stop_emulator_inlined[];

typedef struct frame {
  const struct frame *caller;
  uintptr_t return_address;
} frame;

static bool counts_as_inlined(uintptr_t address) {
  return address >= (uintptr_t)__start_emulator_inlined &&
         address < (uintptr_t)__stop_emulator_inlined;
}

__attribute__((noinline)) uint32_t emulator_active(void) {
  lane *self = emulator.self;
  const frame *call = __builtin_frame_address(0);
  uintptr_t address = (uintptr_t)__builtin_return_address(0);
  self->site = address;
  while (counts_as_inlined(address)) {
    call = call->caller;
    address = call->return_address;
    self->site = self->site * 0x9e3779b97f4a7c15U + address;
  }
  self->wave->at_active |= bit_of(self);
  emulator_yield(&self->context);
  return (uint32_t)(self->group >> (self->number & 32));
}

void emulator_pause(void) {
  lane *self = emulator.self;
  wave *w = self->wave;
  if (in_lockstep()) {
    w->paused |= bit_of(self);
  } else if (chance(w->temper.pause)) {
    w->ready |= bit_of(self);
    w->focus = 0;
  } else {
    return;
  }
  emulator_yield(&self->context);
}

void emulator_relax(void) {
  lane *self = emulator.self;
  wave *w = self->wave;
  w->paused |= bit_of(self);
  if (w->at_active)
    form_group(w);
  emulator_yield(&self->context);
}

void emulator_open_barrier(block *b) {
  if (b->arrived != b->live)
    return;
  b->arrived = 0;
  for (wave *w = b->waves; w < b->waves + emulator.waves_a_block; w++) {
    lane *l;
    FOR_EACH_LANE(l, w, w->live) { l->group = w->live; }
    w->ready = w->live;
    w->at_barrier = 0;
  }
}

void emulator_block_barrier(void) {
  lane *self = emulator.self;
  self->wave->at_barrier |= bit_of(self);
  self->wave->block->arrived++;
  emulator_open_barrier(self->wave->block);
  emulator_yield(&self->context);
}
