/* Indices and offsets that don't fit in 32 bits. */
#include "support/huge.h"
#include "support/problem.h"

#include <sys/mman.h>

typedef struct {
  void *start;
  size_t bytes;
} mapping;

static void unmap(void *made) { munmap(((mapping *)made)->start, ((mapping *)made)->bytes); }

/* Without a real GPU the input is address space, which takes memory only where it is written. */
static problem pose_huge(size_t inputs, size_t outputs) {
  size_t bytes = 2 * inputs * sizeof(dt_real);
  if (test_on_gpu() && !TEST_EMULATED) {
    need_memory(bytes);
    return pose(inputs, NULL, outputs);
  }
  mapping *memory = NEW(mapping, 1);
  memory->bytes = bytes;
  memory->start =
      mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory->start == MAP_FAILED)
    test_skip("it needs %zu GiB of address space", bytes / GIB);
  test_defer(unmap, memory);
  /* Reading it all then takes thousands of page faults, not millions. */
  (void)madvise(memory->start, bytes, MADV_HUGEPAGE);
#if TEST_EMULATED
  emulator_register(memory->start, bytes);
#endif
  problem p = pose(0, NULL, outputs);
  dt_real *cells = (dt_real *)memory->start;
  p.a.x = dt_array_wrap(p.tape, "input", inputs, cells, cells + inputs);
  return p;
}

DT_KERNEL(first_and_far, xy_args, t, a) {
  dt_store(t, a->y, 0, dt_add(t, dt_load(t, a->x, 0), dt_square(t, dt_load(t, a->x, a->n))));
}

/* Adds 1 to y for each value of x that is not 0, without a copy on the host. */
DT_KERNEL(count_nonzero, xy_args, t, a) {
  size_t first = dt_block_index(t) * dt_block_size(t) * a->n + dt_thread_index(t);
  for (size_t k = 0, i = first; k < a->n && i < a->x.len; k++, i += dt_block_size(t))
    if (a->x.value[i] != 0)
      dt_atomic_add(t, a->y, 0, dt_const(1));
}

static dt_array element(const problem *p, size_t i) {
  return dt_array_slice(p->tape, p->a.x, i, 1);
}

TEST_WITH(an_index_past_2_to_the_31, ON_BOTH | LARGE) {
  const size_t n = ((size_t)1 << 31) + 8, k = n - 3;
  const dt_real one = 1, three = 3;
  problem p = pose_huge(n, 1);
  p.a.n = k;
  dt_set_values(p.tape, element(&p, 0), &one);
  dt_set_values(p.tape, element(&p, k), &three);
  dt_launch(p.tape, &first_and_far, dt_threads(1), &p.a);
  dt_seed(p.tape, p.a.y, 1);
  dt_backward(p.tape);
  REQUIRE_OK(p.tape);
  CHECK_EQUAL(values_of(p.tape, p.a.y)[0], 10);
  CHECK_EQUAL(grads_of(p.tape, element(&p, 0))[0], 1);
  CHECK_EQUAL(grads_of(p.tape, element(&p, k))[0], 6);

  xy_args count = {dt_array_wrap(p.tape, "gradient", n, p.a.x.grad, NULL),
                   dt_array_create(p.tape, "count", 1, NULL), 4096, 0};
  size_t block = test_on_gpu() ? 256 : 1;
  dt_run(p.tape, &count_nonzero, dt_blocks(n / (block * count.n) + 1, block), &count);
  CHECK_EQUAL(values_of(p.tape, count.y)[0], 2);
}

/* Lanes read a run across 2^32 and scattered elements on both sides. */
DT_KERNEL(across_the_boundary, xy_args, t, a) {
  size_t i = dt_index(t);
  dt_var run = dt_load(t, a->x, a->n + i), range[4];
  dt_var scattered = dt_load(t, a->x, a->n + i * 5 % 64);
  dt_load_range(t, a->x, a->n + 30, 4, range);
  dt_store(t, a->y, i, dt_add(t, dt_mul(t, run, scattered), range[i % 4]));
}

TEST_WITH(indices_on_both_sides_of_2_to_the_32, ON_BOTH | LARGE) {
  const size_t first = ((size_t)1 << 32) - 32;
  problem p = pose_huge(first + 64, 64);
  dt_tape *tape = p.tape;
  xy_args a = {p.a.x, p.a.y, first, 0};
  dt_array window = dt_array_slice(tape, a.x, first, 64);
  const dt_real *x = small_numbers(64);
  dt_set_values(tape, window, x);
  dt_launch(tape, &across_the_boundary, dt_threads(64), &a);
  dt_seed(tape, a.y, 1);
  dt_backward(tape);
  REQUIRE_OK(tape);
  double want[64] = {0};
  const dt_real *y = values_of(tape, a.y), *dx = grads_of(tape, window);
  for (size_t i = 0; i < 64; i++) {
    CHECK_EQUAL(y[i], x[i] * x[i * 5 % 64] + x[30 + i % 4]);
    want[i] += x[i * 5 % 64];
    want[i * 5 % 64] += x[i];
    want[30 + i % 4] += 1;
  }
  for (size_t i = 0; i < 64; i++)
    CHECK_EQUAL(dx[i], want[i]);
  CHECK_EQUAL(sum_of(grads_of(tape, dt_array_slice(tape, a.x, 0, 64)), 64), 0);
}

/* A periodic neighbour: in 32 bits, the last lane's index follows on from the others. */
DT_KERNEL(round_the_end, xy_args, t, a) {
  size_t next = (a->x.len - 31 + dt_index(t)) % a->x.len;
  dt_var twice = dt_scale(t, dt_load(t, a->x, next), 2);
  dt_store(t, a->x, next, twice);
  dt_store(t, a->y, dt_index(t), twice);
}

TEST_WITH(indices_that_wrap_round_at_2_to_the_32, TEST_EMULATED ? ON_BOTH : ON_BOTH | LARGE) {
  const size_t n = (size_t)1 << 32;
  test_schedule(0, 64);
  problem p = pose_huge(n, 32);
  dt_seed(p.tape, element(&p, 0), 5);
  dt_launch(p.tape, &round_the_end, dt_blocks(1, 32), &p.a);
  dt_seed(p.tape, p.a.y, 1);
  dt_backward(p.tape);
  REQUIRE_OK(p.tape);
  CHECK_EQUAL(grads_of(p.tape, element(&p, 0))[0], 2 * (5 + 1));
  CHECK_EQUAL(grads_of(p.tape, element(&p, n - 1))[0], 2);
}

/* Each turn takes (u, v) to (v, -u - v), by a record with weights, and loses no digit. */
DT_KERNEL(long_walk, xy_args, t, a) {
  size_t i = dt_index(t);
  dt_var v[2] = {dt_load(t, a->x, 2 * i), dt_load(t, a->x, 2 * i + 1)};
  for (size_t k = 0; k < a->n; k++) {
    dt_var difference = dt_sub(t, dt_neg(t, v[0]), v[1]);
    v[0] = v[1];
    v[1] = difference;
  }
  dt_store(t, a->y, i, dt_mul(t, v[0], v[1]));
}

TEST_WITH(a_tape_past_4_gib, ON_BOTH | LARGE) {
  need_memory(6 * GIB);
  const size_t threads = 1 << 16;
  const dt_real *x = small_numbers(2 * threads);
  dt_options options = test_options();
  options.initial_bytes = options.max_bytes = 6 * GIB;
  problem p = pose_on(test_tape_with(options), 2 * threads, x, threads);
  p.a.n = 600;
  solve(&p, &long_walk, dt_threads(threads));
  /* Three turns bring (u, v) back to where it was. */
  p.a.n = 3 * (size_t)(200 * 4.8 * (double)GIB / (double)dt_tape_bytes_needed(p.tape));
  start_over(&p);
  solve(&p, &long_walk, dt_threads(threads));
  CHECK(dt_tape_bytes_needed(p.tape) > 4 * GIB);
  for (size_t i = 0; i < 2 * threads; i++)
    CHECK_EQUAL(p.dx[i], x[i ^ 1]);
}
