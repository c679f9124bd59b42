/* Random trials against the oracle. DEVTAPE_PROPERTY_COUNT is the number of ordinary ones over all
 * tests, and also that of wide ones, of compiled ones, and of those with second derivatives.
 * DEVTAPE_PROPERTY_SEED is the first seed of each test. */
#include "fused/twins.h"
#include "runner.h"

#include <unistd.h>

#define DEFAULT_COUNT (TEST_EMULATED ? 300 : 500)

/* Trials share a tape, so that each finds what the one before it left behind. */
#define TRIALS_A_TAPE 32U

static uint32_t number_from(const char *name, uint32_t otherwise) {
  const char *text = getenv(name);
  return text && *text ? (uint32_t)strtoul(text, NULL, 10) : otherwise;
}

static dt_tape *tuned_tape(uint32_t seed, bool compiled) {
  char path[] = "/tmp/devtape-tuning-XXXXXX";
  int file = mkstemp(path);
  REQUIRE(file >= 0);
  uint32_t bits = mix(seed, 1);
  dprintf(file, "devtape-tuning 1\nblock %u\nwindow %u\ncopies %u\nprefetch %u\n",
          least(64U << bits % 4, compiled ? MOST_COMPILED_BLOCK : ~0U), 8U << bits / 4 % 4,
          1U << bits / 32 % 9, bits / 16 % 2);
  close(file);
  dt_options options = test_options();
  options.tuning_file = bits >> 30 ? path : NULL;
  dt_tape *tape = dt_tape_create(&options);
  unlink(path);
  if (!tape) {
    FAIL("no tape: %s", dt_error(NULL));
    test_stop();
  }
  return tape;
}

static void close_runner(void *memory) {
  dt_tape_destroy(((runner *)memory)->tape);
  free_oracle(&((runner *)memory)->want);
}

/* A bound that outgrows what it bounds would let anything pass, and so would wide trials whose
 * gradients were all of a moderate size. */
static void check_shares(const runner *r, uint32_t count) {
  if (r->checks < count || r->sharp_checks < r->checks * 0.8)
    FAIL("only %u of %u bounds were sharp", r->sharp_checks, r->checks);
  if (r->tr->wide && least(r->tiny_checks, r->huge_checks) < r->checks * 0.02)
    FAIL("of %u gradients, only %u sharp ones were tiny and %u huge", r->checks, r->tiny_checks,
         r->huge_checks);
}

static void check_trials(flavour kind, uint32_t percent, void (*check)(runner *r)) {
  uint32_t count = (number_from("DEVTAPE_PROPERTY_COUNT", DEFAULT_COUNT) * percent + 99) / 100;
  uint32_t first = number_from("DEVTAPE_PROPERTY_SEED", 0);
  trial *tr = NEW(trial, 1);
  runner *r = NEW(runner, 1);
  r->tr = tr;
  r->host = NEW(dt_real, kind.most_threads + 400);
  test_defer(close_runner, r);
  /* A short run still sees several tunings. */
  uint32_t stride = count < 4 * TRIALS_A_TAPE ? TRIALS_A_TAPE / 4 : 1;
  for (uint32_t seed = first; seed != first + count * stride; seed += stride) {
    test_context("DEVTAPE_PROPERTY_SEED=%u", seed);
    /* Where wavefronts are 64 wide, a sweep takes blocks of at most 512 threads. */
    bool wide = kind.most_threads <= 256;
    test_schedule(seed, wide && seed / TRIALS_A_TAPE % 4 == 1 ? 64 : 32);
    if (!r->tape || seed % TRIALS_A_TAPE < stride) {
      dt_tape_destroy(r->tape);
      r->tape = NULL;
      r->tape = tuned_tape(seed / TRIALS_A_TAPE + kind.work, kind.runs_on == COMPILED);
    }
    generate(tr, &kind, seed);
    r->want = consult_oracle(tr);
    if (r->want.wild)
      r->checks += 2 * DIRECTIONS;
    else
      check(r);
    free_oracle(&r->want);
  }
  /* A few wide trials differ too much from each other to say anything of their shares. */
  if (count >= (kind.wide ? 100 : 10))
    check_shares(r, count);
  if (FUSES && kind.runs_on != INTERPRETED && !kind.waves && count >= 100)
    CHECK(r->dissolved > r->launches / 2);
}

static void run_trials(flavour kind, uint32_t percent) {
  check_trials(kind, percent, kind.waves ? check_trial_in_waves : check_trial);
}

TEST(threads_that_branch_loop_and_return) {
  flavour kind = {1, 256, 6000, 2, false, false, false, INTERPRETED};
  run_trials(kind, 28);
}

TEST(tapes_of_many_pages) {
  flavour kind = {1, 70, 40000, 1, true, false, false, INTERPRETED};
  run_trials(kind, 8);
}

TEST(blocks_that_share_memory_and_meet) {
  flavour kind = {1, 256, 10000, 2, true, false, false, INTERPRETED};
  run_trials(kind, 34);
}

TEST(large_blocks) {
  flavour kind = {512, 2500, 50000, 1, true, false, false, INTERPRETED};
  run_trials(kind, 7);
}

TEST(chains_of_launches_fills_and_copies) {
  flavour kind = {1, 150, 3000, MAX_STEPS, true, false, false, INTERPRETED};
  run_trials(kind, 17);
}

TEST(hot_arrays_in_large_launches) {
  flavour kind = {8192, 12000, 160000, 2, true, false, false, INTERPRETED};
  run_trials(kind, 3);
}

TEST(launches_swept_in_waves) {
  flavour kind = {1000, 4000, 50000, 1, true, true, false, INTERPRETED};
  run_trials(kind, 3);
}

TEST(values_that_span_the_range) {
  flavour kind = {1, 70, 1500, 3, true, false, true, INTERPRETED};
  run_trials(kind, 100);
}

TEST_WITH(second_derivatives_of_threads_that_branch, ON_BOTH | ALONE) {
  flavour kind = {1, 100, 2500, 2, false, false, false, INTERPRETED};
  check_trials(kind, 30, check_trial_to_second_order);
}

TEST_WITH(second_derivatives_of_blocks_that_meet, ON_BOTH | ALONE) {
  flavour kind = {1, 150, 3000, MAX_STEPS, true, false, false, INTERPRETED};
  check_trials(kind, 68, check_trial_to_second_order);
}

TEST_WITH(second_derivatives_of_large_blocks, ON_BOTH | ALONE) {
  flavour kind = {512, 2500, 50000, 1, true, false, false, INTERPRETED};
  check_trials(kind, 2, check_trial_to_second_order);
}

#if BUILDS_FUSED_INTERPRETER
TEST(fused_kernels_that_iterate) {
  flavour kind = {1, 150, 12000, 2, true, false, false, INTERPRETED_FUSED};
  run_trials(kind, 25);
}

TEST(chains_of_fused_kernels_whose_inputs_are_overwritten) {
  flavour kind = {1, 150, 3000, MAX_STEPS, true, false, false, INTERPRETED_FUSED};
  run_trials(kind, 25);
}

TEST(fused_kernels_on_values_that_span_the_range) {
  flavour kind = {1, 70, 1500, 3, true, false, true, INTERPRETED_FUSED};
  run_trials(kind, 25);
}

TEST(second_derivatives_of_fused_kernels) {
  flavour kind = {1, 100, 3000, 3, true, false, false, INTERPRETED_FUSED};
  check_trials(kind, 25, check_trial_to_second_order);
}
#endif

TEST_WITH(second_derivatives_of_compiled_kernels, ON_BOTH | ALONE) {
  flavour kind = {1, 100, 0, 3, true, false, false, COMPILED};
  check_trials(kind, 25, check_trial_to_second_order);
}

TEST_WITH(compiled_kernels_that_dissolve, ON_BOTH | ALONE) {
  flavour kind = {1, 100, 0, 4, true, false, false, COMPILED};
  run_trials(kind, 97);
}

TEST_WITH(compiled_kernels_in_large_launches, ON_BOTH | ALONE) {
  flavour kind = {1000, 9000, 1, 2, true, false, false, COMPILED};
  run_trials(kind, 1);
}

TEST_WITH(compiled_kernels_that_are_swept_at_once, ON_BOTH | ALONE) {
  flavour kind = {1, 600, 2, 1, true, true, false, COMPILED};
  run_trials(kind, 2);
}
