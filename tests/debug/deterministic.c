/* dt_options.deterministic: right gradients, with the same bits under every schedule. */
#include "support/test.h"

/* The tests link with OpenMP where the library has it, but are not compiled with it. */
#ifdef __cplusplus
extern "C" {
#endif
__attribute__((weak)) void omp_set_num_threads(int count);
__attribute__((weak)) int omp_get_max_threads(void);
#ifdef __cplusplus
}
#endif

enum { BLOCK = 96, WEIGHTS = 3, TABLE = 20000, KEPT = 24 };

typedef struct {
  dt_array x, w, table, y, loss;
} mix_args;

DT_FN uint32_t scramble(size_t n) {
  uint32_t bits = (uint32_t)n * 0x9e3779b9U;
  return (bits ^ bits >> 15) * 0x85ebca6bU >> 8;
}

/* Lanes part ways and loop for different times, so that how far back `kept` lies varies. */
DT_KERNEL(mix_divergent, mix_args, t, a) {
  size_t i = dt_index(t);
  dt_var x = dt_load(t, a->x, i), v = x, kept[KEPT];
  for (int k = 0; k < KEPT; k++)
    v = kept[k] = dt_sin(t, dt_add(t, v, x));
  for (uint32_t k = 0; k < 10 + scramble(i) % 20; k++) {
    uint32_t choice = scramble(i * 64 + k);
    dt_var twice[2] = {kept[KEPT - 1], kept[KEPT - 1]};
    dt_var inputs[3] = {twice[0], twice[1], v};
    dt_real partials[3] = {choice % 5 ? 1 : (dt_real)0.3, (dt_real)0.7, (dt_real)0.5};
    if (choice % 3 == 0)
      v = dt_sin(t, dt_mul(t, v, dt_load(t, a->w, choice % WEIGHTS)));
    else if (choice % 3 == 1)
      v = dt_cos(t, dt_add(t, v, kept[choice / 3 % KEPT]));
    else
      v = dt_custom(t, dt_value(v), 3, inputs, partials);
  }
  dt_store(t, a->y, i, dt_mul(t, v, dt_load(t, a->w, 1)));
}

/* Half of the loads crowd on a few elements of the table. */
DT_KERNEL(mix_scatter, mix_args, t, a) {
  size_t i = dt_index(t);
  dt_var sum = dt_load(t, a->y, i);
  for (size_t k = 0; k < 4; k++) {
    dt_var entry = dt_load(t, a->table, scramble(i * 4 + k) % (k % 2 ? TABLE : 7));
    sum = dt_add(t, sum, dt_mul(t, dt_sin(t, entry), dt_load(t, a->x, i)));
    dt_store(t, a->y, i, sum);
    sum = dt_mul(t, dt_cos(t, dt_load(t, a->y, i)), dt_load(t, a->w, 2));
  }
  dt_store(t, a->y, i, sum);
}

DT_KERNEL(mix_together, mix_args, t, a) {
  size_t i = dt_index(t), own = dt_thread_index(t);
  dt_array tile = dt_shared(t, BLOCK + 1);
  dt_var v = dt_add(t, dt_load(t, a->y, i), dt_load(t, tile, own));
  dt_store(t, tile, own, dt_sin(t, v));
  dt_sync(t);
  v = dt_add(t, v, dt_mul(t, dt_load(t, tile, scramble(i) % 5), dt_load(t, tile, 70)));
  v = dt_mul(t, v, dt_load(t, tile, BLOCK - 1 - own));
  v = dt_mul(t, v, dt_cos(t, dt_load(t, tile, BLOCK)));
  v = dt_add(t, v, dt_sin(t, dt_shuffle(t, v, (int)(scramble(i) % 3))));
  v = dt_add(t, v, dt_scale(t, dt_warp_sum(t, dt_sin(t, v)), (dt_real)0.01));
  v = dt_add(t, v, dt_scale(t, dt_block_sum(t, dt_cos(t, v)), (dt_real)0.01));
  dt_store(t, a->y, i, v);
  dt_sync(t);
  v = dt_mul(t, v, dt_load(t, a->y, i - own + scramble(i) % 4));
  dt_atomic_add(t, a->loss, 0, dt_mul(t, v, dt_load(t, a->w, 0)));
}

static dt_options repeatable(int deterministic) {
  dt_options options = test_options();
  options.deterministic = deterministic;
  return options;
}

static dt_array wavy_array(dt_tape *tape, const char *name, size_t n) {
  dt_real *values = NEW(dt_real, n);
  for (size_t i = 0; i < n; i++)
    values[i] = (dt_real)(0.6 + 0.3 * sin((double)i * 1.7));
  return dt_array_create(tape, name, n, values);
}

static size_t mix_threads(void) {
  return (size_t)BLOCK * (!test_on_gpu() ? 16 : TEST_EMULATED ? 5 : 2048);
}
static size_t mix_gradients(void) { return mix_threads() + WEIGHTS + TABLE; }

/* Writes the gradients of x, w and the table, one after the other. */
static void run_mix(int deterministic, dt_real *grads) {
  dt_options options = repeatable(deterministic);
  options.initial_bytes = mix_threads() * 8192;
  dt_tape *tape = dt_tape_create(&options);
  REQUIRE(tape);
  size_t n = mix_threads();
  dt_array table = wavy_array(tape, "table", TABLE + 5);
  mix_args a = {wavy_array(tape, "x", n), wavy_array(tape, "w", WEIGHTS),
                dt_array_slice(tape, table, 5, TABLE), dt_array_create(tape, "y", n, NULL),
                dt_array_create(tape, "loss", 1, NULL)};
  dt_launch(tape, &mix_divergent, dt_threads(n), &a);
  dt_launch(tape, &mix_scatter, dt_threads(n), &a);
  dt_launch(tape, &mix_together, dt_with_shared(dt_blocks(n / BLOCK, BLOCK), BLOCK + 1), &a);
  dt_seed(tape, a.loss, 1);
  dt_backward(tape);
  dt_get_grads(tape, a.x, grads);
  dt_get_grads(tape, a.w, grads + n);
  dt_get_grads(tape, a.table, grads + n + WEIGHTS);
  if (dt_tape_sync(tape) != DT_OK)
    FAIL("the tape has an error: %s", dt_error(tape));
  dt_tape_destroy(tape);
}

static uint64_t hash_of(const dt_real *grads) {
  uint64_t hash = 0xcbf29ce484222325U;
  for (size_t k = 0; k < mix_gradients() * sizeof *grads; k++)
    hash = (hash ^ ((const unsigned char *)grads)[k]) * 0x100000001b3U;
  return hash;
}

/* Terms cancel, so the error is measured against the whole array. */
static void check_close(const dt_real *got, const dt_real *want, size_t n) {
  double error = 0, size = 0;
  for (size_t i = 0; i < n; i++) {
    error += fabs((double)got[i] - want[i]);
    size += fabs((double)want[i]);
  }
  CHECK(size > 0);
  CHECK_NEAR(size + error, size, 10 * TOLERANCE);
}

TEST(deterministic_gradients_are_those_of_the_normal_sweep) {
  size_t n = mix_threads();
  dt_real *got = NEW(dt_real, mix_gradients()), *want = NEW(dt_real, mix_gradients());
  run_mix(1, got);
  run_mix(0, want);
  check_close(got, want, n);
  check_close(got + n, want + n, WEIGHTS);
  check_close(got + n + WEIGHTS, want + n + WEIGHTS, TABLE);
}

TEST(every_run_gives_one_hash) {
  dt_real *grads = NEW(dt_real, mix_gradients());
  int cores = omp_get_max_threads ? omp_get_max_threads() : 1;
  uint64_t first = 0;
  for (int run = 0; run < (TEST_EMULATED || TEST_FOR_RACECHECK ? 8 : 100); run++) {
    test_context("run %d", run);
    test_schedule((uint64_t)run, run % 4 == 3 ? 64 : 32);
    if (omp_set_num_threads && !test_on_gpu())
      omp_set_num_threads(1 + run % 5);
    run_mix(1, grads);
    first = run ? first : hash_of(grads);
    CHECK(hash_of(grads) == first);
  }
  test_schedule(0, 32);
  if (omp_set_num_threads)
    omp_set_num_threads(cores);
}

/* Each gradient is a long sum that nothing else adds to, so a change in its order shows. Half of
 * the threads have a weight of 1, which a group of them alone writes no row for. */
DT_KERNEL(long_sums, mix_args, t, a) {
  size_t i = dt_index(t);
  dt_var first = dt_load(t, a->x, 2 * i), v = dt_load(t, a->w, 0);
  for (int k = 0; k < 14; k++)
    v = dt_add(t, v, dt_load(t, a->w, 0));
  dt_var later = dt_load(t, a->x, 2 * i + 1);
  for (uint32_t k = 0; k < 40; k++) {
    dt_real weight = (dt_real)scramble(i * 64 + k) / 10000000;
    dt_var inputs[4] = {first, first, later, v};
    dt_real partials[4] = {i % 2 ? 1 : -weight, weight / 3, weight, 1};
    if (scramble(i / 2 + k) % 4)
      v = dt_custom(t, 0, 4, inputs, partials);
  }
  dt_store(t, a->y, i, v);
}

TEST(a_lane_rounds_alike_whoever_shares_its_records) {
  enum { THREADS = 66 };
  const dt_real *first = NULL;
  for (unsigned run = 0; run < 10; run++) {
    test_context("run %u", run);
    test_schedule(run, run ? 32 : 64);
    dt_options options = repeatable(1);
    options.initial_bytes = 1 << 22;
    dt_tape *tape = test_tape_with(options);
    mix_args a = DTI_ZEROED;
    a.x = wavy_array(tape, "x", (size_t)2 * THREADS);
    a.w = wavy_array(tape, "w", 1);
    a.y = dt_array_create(tape, "y", THREADS, NULL);
    dt_launch(tape, &long_sums, dt_blocks(run % 2 ? THREADS : 2, run % 2 ? 1 : THREADS / 2), &a);
    dt_seed(tape, a.y, (dt_real)0.7);
    dt_backward(tape);
    REQUIRE_OK(tape);
    const dt_real *grads = grads_of(tape, a.x);
    first = run ? first : grads;
    for (size_t i = 0; i < a.x.len; i++)
      CHECK(grads[i] == first[i] && grads[i] != 0);
  }
  test_schedule(0, 32);
}

typedef struct {
  dt_array w, terms, sum;
  size_t spread; /* 0: all lanes load one element */
} terms_args;

DT_KERNEL(weigh_terms, terms_args, t, a) {
  dt_var w = dt_load(t, a->w, dt_index(t) % 2 * a->spread);
  dt_real term = dt_value(dt_load(t, a->terms, dt_index(t) / (a->spread + 1)));
  dt_atomic_add(t, a->sum, 0, dt_custom(t, 0, 1, &w, &term));
}

/* Checks the sum of three terms, by both ways of adding, twice over on one tape. */
static void check_sum(dt_real first, dt_real second, dt_real third, dt_real want) {
  dt_tape *tape = test_tape_with(repeatable(1));
  dt_real terms[] = {first, second, third};
  for (size_t spread = 0; spread < 2; spread++) {
    test_context("%g + %g + %g, spread %zu", (double)first, (double)second, (double)third, spread);
    terms_args a = {dt_array_create(tape, "w", 2, NULL), dt_array_create(tape, "terms", 3, terms),
                    dt_array_create(tape, "sum", 1, NULL), spread};
    dt_launch(tape, &weigh_terms, dt_threads(3 * (spread + 1)), &a);
    dt_seed(tape, a.sum, 1);
    dt_backward(tape);
    REQUIRE_OK(tape);
    CHECK_EQUAL(grads_of(tape, a.w)[0], want);
    CHECK_EQUAL(grads_of(tape, a.w)[1], spread ? want : 0);
    dt_tape_reset(tape);
  }
}

TEST(sums_are_exact_over_the_whole_range) {
  dt_real most = (dt_real)(TEST_IS_FLOAT ? 0x1.fffffep127 : 0x1.fffffffffffffp1023);
  dt_real least = (dt_real)(TEST_IS_FLOAT ? 0x1p-149 : 0x1p-1074), inf = (dt_real)INFINITY;
  check_sum(most, least, -most, least);
  check_sum(most, most, -most, most);
  check_sum((dt_real)1e20, (dt_real)-0.1, (dt_real)-1e20, (dt_real)-0.1);
  check_sum(most, most, 1, inf);
  check_sum(1, inf, inf, inf);
  check_sum(most, most, -inf, -inf);
  check_sum(inf, 1, -inf, (dt_real)NAN);
  check_sum(1, (dt_real)NAN, 2, (dt_real)NAN);
}

enum { WIDE = 10000, LANES = 64 };

/* Three stretches of x take one term each; three that cancel but for a tiny one; and an infinite
 * one. The fourth is overwritten, and its store must find the one term that came after. */
DT_KERNEL(neighbours, mix_args, t, a) {
  size_t i = dt_index(t);
  const dt_real weights[] = {(dt_real)0x1p60, (dt_real)0x1p-60, (dt_real)-0x1p60};
  dt_var sum = dt_scale(t, dt_load(t, a->x, i), (dt_real)-0.1);
  for (size_t k = 0; k < 3; k++)
    sum = dt_add(t, sum, dt_scale(t, dt_load(t, a->x, LANES + i), weights[(i + k) % 3]));
  sum = dt_add(t, sum, dt_sqrt(t, dt_load(t, a->x, (size_t)2 * LANES + i)));
  size_t updated = (size_t)3 * LANES + i;
  dt_store(t, a->x, updated, dt_scale(t, dt_load(t, a->x, updated), 3));
  dt_store(t, a->y, i, dt_add(t, sum, dt_scale(t, dt_load(t, a->x, updated), 5)));
}

TEST(sums_of_few_terms_in_a_large_array_are_exact) {
  const dt_real slopes[] = {(dt_real)-0.1, (dt_real)0x1p-60, (dt_real)INFINITY, 15, 0};
  dt_tape *tape = test_tape_with(repeatable(1));
  mix_args a = DTI_ZEROED;
  a.x = dt_array_create(tape, "x", WIDE, NULL);
  a.y = dt_array_create(tape, "y", LANES, NULL);
  dt_launch(tape, &neighbours, dt_threads(LANES), &a);
  for (int again = 0; again < 2; again++) {
    dt_seed(tape, a.x, 0);
    dt_seed(tape, a.y, 1);
    dt_backward(tape);
    const dt_real *dx = grads_of(tape, a.x);
    for (size_t i = 0; i < COUNT(slopes) * LANES; i++)
      CHECK(dx[i] == slopes[i / LANES]);
  }
}
