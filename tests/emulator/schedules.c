/* The emulator itself: it must be as unkind as a GPU may be, and notice what a GPU forbids. */
#include "emulator/machine/emulator.h"
#include "support/test.h"

#define THREADS 64U
#define SEEDS 200U

static uint32_t seen[THREADS];

static uint32_t thread(void) { return emulator_here->thread[0]; }

static const char *run(void (*body)(const void *), uint32_t seed, uint32_t width) {
  emulator_kernel kernel = {{1, 1, 1}, {THREADS, 1, 1}, 256, body, NULL};
  memset(seen, 0, sizeof seen);
  emulator_schedule(seed, width);
  return emulator_launch(&kernel);
}

static __attribute__((noinline)) void note_group(void) { seen[thread()] = emulator_active(); }

static void call_from_two_sites(const void *unused) {
  (void)unused;
  if (thread() % 2) {
    note_group();
  } else {
    emulator_meet(EMULATOR_BARRIER, 0x55555555U, 0, 0);
    note_group();
  }
}

TEST(groups_join_across_call_sites_and_split) {
  uint32_t whole = 0, split = 0;
  for (uint32_t seed = 0; seed < SEEDS; seed++) {
    REQUIRE(!run(call_from_two_sites, seed, 32));
    whole += seen[0] == ~0U;
    split += (seen[1] & 0xaaaaaaaaU) != 0xaaaaaaaaU;
    for (uint32_t a = 0; a < 32; a++)
      for (uint32_t b = 0; b < 32; b++)
        CHECK((seen[a] >> b & 1) == (seen[a] == seen[b]));
  }
  CHECK(whole > SEEDS / 4 && split > SEEDS / 20);
}

static void ask_at_two_sites(const void *unused) {
  (void)unused;
  if (thread() % 2)
    note_group();
  else
    seen[thread()] = emulator_active();
}

TEST(lanes_at_different_instructions_never_join) {
  for (uint32_t seed = 0; seed < SEEDS; seed++) {
    REQUIRE(!run(ask_at_two_sites, seed, 32));
    CHECK(!(seen[0] & 0xaaaaaaaaU) && !(seen[33] & 0x55555555U));
  }
}

/* The tests' builds mark such functions and leave them as calls. */
#if EMULATOR_READS_FRAMES
#define AS_IF_INLINED static __attribute__((noinline, section("emulator_inlined")))

AS_IF_INLINED void note_group_inline(void) { seen[thread()] = emulator_active(); }
AS_IF_INLINED void note_group_two_deep(void) { note_group_inline(); }

static __attribute__((noinline)) void note_group_in_a_call(void) { note_group_two_deep(); }

static void ask_through_marked_functions(const void *unused) {
  (void)unused;
  if (thread() % 4 == 0)
    note_group_two_deep();
  if (thread() % 4 == 1)
    note_group_in_a_call();
  emulator_pause();
  if (thread() % 4 == 2)
    note_group_two_deep();
  if (thread() % 4 == 3)
    note_group_in_a_call();
}

TEST(a_function_that_counts_as_inlined_keeps_its_callers_apart) {
  uint32_t joined = 0;
  for (uint32_t seed = 0; seed < SEEDS; seed++) {
    REQUIRE(!run(ask_through_marked_functions, seed, 32));
    CHECK(!(seen[0] & ~0x11111111U) && !(seen[2] & ~0x44444444U) && !(seen[1] & 0x55555555U));
    joined += seen[1] == 0xaaaaaaaaU;
  }
  CHECK(joined > SEEDS / 10);
}
#endif

static void draw_tickets(const void *unused) {
  static uint32_t tickets;
  (void)unused;
  tickets = 0;
  emulator_block_barrier();
  emulator_pause();
  seen[thread()] = tickets++;
}

TEST(a_seed_fixes_the_order) {
  uint32_t first[THREADS];
  REQUIRE(!run(draw_tickets, 1, 32));
  memcpy(first, seen, sizeof seen);
  REQUIRE(!run(draw_tickets, 2, 32));
  CHECK(memcmp(first, seen, sizeof seen) != 0);
  REQUIRE(!run(draw_tickets, 1, 32));
  CHECK(memcmp(first, seen, sizeof seen) == 0);
}

/* The two warps swap numbers with no barrier, which is right only in lockstep. */
static void swap_halves(const void *unused) {
  (void)unused;
  seen[thread()] = emulator_active() == ~0U ? thread() : THREADS;
  emulator_pause();
  uint32_t other = seen[thread() ^ 32];
  emulator_pause();
  seen[thread()] = (uint32_t)emulator_meet(EMULATOR_SHUFFLE, ~0U, other, 5);
}

TEST(a_wavefront_of_64_is_two_warps_in_lockstep) {
  uint32_t right_at_32 = 0;
  for (uint32_t seed = 0; seed < SEEDS; seed++) {
    REQUIRE(!run(swap_halves, seed, 64));
    for (uint32_t k = 0; k < THREADS; k++)
      CHECK_EQUAL(seen[k], k < 32 ? 37 : 5);
    REQUIRE(!run(swap_halves, seed, 32));
    right_at_32 += seen[0] == 37 && seen[32] == 5;
  }
  CHECK(right_at_32 < SEEDS / 2);
}

static void misbehave(const void *arguments) {
  uint32_t lane = emulator_here->lane;
  switch (*(const int *)arguments) {
  case 0:
    if (lane == 3)
      emulator_block_barrier();
    emulator_meet(EMULATOR_BALLOT, ~0U, 1, 0);
    break;
  case 1:
    emulator_meet(lane ? EMULATOR_ALL : EMULATOR_SAME, ~0U, 1, 0);
    break;
  case 2:
    emulator_meet(EMULATOR_ALL, 1, 1, 0);
    break;
  case 3:
    if (lane)
      emulator_meet(EMULATOR_ALL, ~0U, 1, 0);
    break;
  case 4:
    emulator_meet(EMULATOR_SHUFFLE, 1U << lane, 1, lane ^ 1);
    break;
  default:
    emulator_expect_shared(seen, true);
  }
}

TEST(deadlocks_and_bad_masks_stop_the_launch) {
  const char *texts[] = {"deadlock",      "deadlock",         "leaves out the caller",
                         "that are gone", "outside its mask", "not in shared memory"};
  for (int k = 0; k < (int)COUNT(texts); k++) {
    test_context("%s", texts[k]);
    emulator_kernel kernel = {{2, 1, 1}, {THREADS, 1, 1}, 0, misbehave, &k};
    const char *error = emulator_launch(&kernel);
    CHECK(error && strstr(error, texts[k]));
    CHECK(!run(draw_tickets, 0, 32));
  }
}

static void read_fresh_shared_memory(const void *unused) {
  (void)unused;
  const uint32_t *fixed = (const uint32_t *)emulator_block_local(seen, sizeof seen);
  seen[thread()] = fixed[thread()] & ((const uint32_t *)emulator_here->dynamic_shared)[thread()];
}

TEST(fresh_memory_holds_garbage) {
  REQUIRE(!run(read_fresh_shared_memory, 0, 32));
  for (uint32_t k = 0; k < THREADS; k++)
    CHECK(seen[k] != 0);
  for (size_t n = 1; n <= 10000000; n *= 10) {
    float *cells = (float *)emulator_allocate(n * sizeof(float));
    REQUIRE(cells);
    CHECK(!(fabsf(cells[0]) < 1e30F) && !(fabsf(cells[n - 1]) < 1e30F));
    emulator_release(cells);
  }
}
