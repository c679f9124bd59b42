/* Misuse of barriers, collectives and shared memory is an error, and never a hang. */
#include "support/problem.h"

enum call {
  SHARED_CALL,
  SYNC_CALL,
  BLOCK_SUM_CALL,
  BLOCK_MAX_CALL,
  WARP_SYNC_CALL,
  WARP_SUM_CALL,
  WARP_MAX_CALL,
  SHUFFLE_CALL
};

/* Thread 4 of each block leaves. `n` is the source lane, or the index into 8 shared elements. */
DT_KERNEL(one_call, xy_args, t, a) {
  if (dt_thread_index(t) == 4)
    return;
  dt_var v = dt_load(t, a->x, 0);
  if (a->which == SHARED_CALL)
    v = dt_add(t, v, dt_load(t, dt_shared(t, 8), a->n));
  else if (a->which == SYNC_CALL)
    dt_sync(t);
  else if (a->which == WARP_SYNC_CALL)
    dt_warp_sync(t);
  else if (a->which == SHUFFLE_CALL)
    v = dt_shuffle(t, v, (int)a->n);
  else if (a->which <= BLOCK_MAX_CALL)
    v = a->which == BLOCK_SUM_CALL ? dt_block_sum(t, v) : dt_block_max(t, v);
  else
    v = a->which == WARP_SUM_CALL ? dt_warp_sum(t, v) : dt_warp_max(t, v);
  dt_atomic_add(t, a->y, 0, v);
}

static void check_refused(int call, size_t n, dt_shape shape, dt_status status, const char *cause) {
  test_context("call %d with %zu", call, n);
  const dt_real x = 1;
  problem p = pose(1, &x, 1);
  p.a.which = call;
  p.a.n = n;
  dt_seed(p.tape, p.a.y, 1);
  dt_launch(p.tape, &one_call, shape, &p.a);
  dt_backward(p.tape);
  CHECK_ERROR(p.tape, status, cause);
  CHECK_EQUAL(grads_of(p.tape, p.a.x)[0], 0);
}

TEST(collectives_need_a_stated_block_size) {
  for (int call = SYNC_CALL; call <= SHUFFLE_CALL; call++)
    check_refused(call, 0, dt_threads(40), DT_ERROR_KERNEL, "dt_threads");
  check_refused(SHARED_CALL, 0, dt_threads(40), DT_ERROR_KERNEL, "dt_threads");
}

TEST(a_shuffle_from_a_lane_that_is_not_there) {
  const size_t lanes[] = {4, 8, 32, (size_t)-1};
  for (size_t k = 0; k < COUNT(lanes); k++)
    check_refused(SHUFFLE_CALL, lanes[k], dt_blocks(1, 40), DT_ERROR_KERNEL, "dt_shuffle");
}

TEST(shared_memory_beyond_the_room) {
  check_refused(SHARED_CALL, 0, dt_blocks(1, 40), DT_ERROR_KERNEL, "dt_with_shared");
  check_refused(SHARED_CALL, 0, dt_with_shared(dt_blocks(1, 40), 7), DT_ERROR_KERNEL,
                "dt_with_shared");
  check_refused(SHARED_CALL, 8, dt_with_shared(dt_blocks(1, 40), 9), DT_ERROR_KERNEL, "shared");
  check_refused(SHARED_CALL, 0, dt_with_shared(dt_blocks(1, 40), SIZE_MAX / 2), DT_ERROR_LIMIT,
                "shared");
}

DT_KERNEL(different_calls, xy_args, t, a) {
  dt_var v = dt_load(t, a->x, 0);
  dt_atomic_add(t, a->y, 0, dt_index(t) % 2 ? dt_block_sum(t, v) : dt_block_max(t, v));
}

DT_KERNEL(different_scopes, xy_args, t, a) {
  if (dt_index(t) % 2)
    dt_sync(t);
  else
    dt_warp_sync(t);
}

/* On a GPU these are undefined, as they are in any CUDA kernel. */
TEST_WITH(threads_that_wait_in_different_collectives, ON_CPU) {
  const dt_kernel *kernels[] = {&different_calls, &different_scopes};
  for (size_t k = 0; k < COUNT(kernels); k++) {
    problem p = pose(1, NULL, 1);
    dt_launch(p.tape, kernels[k], dt_blocks(2, 40), &p.a);
    CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "collective");
  }
}

/* Wraps two elements of y from element 2 on, and two from element `n` on. */
DT_KERNEL(two_wraps, xy_args, t, a) {
  dt_array first = dt_shared_wrap(t, a->y.value + 2, 2);
  dt_shared(t, 1);
  dt_array second = dt_shared_wrap(t, a->y.value + a->n, 2);
  dt_store(t, first, 0, dt_load(t, a->x, 0));
  dt_store(t, second, 1, dt_square(t, dt_load(t, first, 0)));
  dt_store(t, a->y, 6, dt_load(t, second, 1));
}

TEST(wrapped_buffers_may_touch_but_not_overlap) {
  for (size_t start = 0; start <= 4; start++) {
    test_context("the second starts at %zu", start);
    problem p = pose(1, all_equal_to(3, 1), 7);
    p.a.n = start;
    dt_launch(p.tape, &two_wraps, dt_with_shared(dt_blocks(1, 1), 5), &p.a);
    dt_seed(p.tape, p.a.y, 1);
    dt_backward(p.tape);
    CHECK_ERROR(p.tape, start % 4 ? DT_ERROR_KERNEL : DT_OK, "dt_shared_wrap overlap");
    CHECK_EQUAL(grads_of(p.tape, p.a.x)[0], start % 4 ? 0 : 6);
  }
}
