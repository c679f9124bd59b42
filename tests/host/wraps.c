/* Wrapped buffers that overlap, or are not the back end's. */
#include "kernels.h"

static dt_real *make_pool(dt_tape *tape) {
  return (dt_real *)dt_upload(tape, all_equal_to(3, 32), 32 * sizeof(dt_real));
}

TEST(gradients_may_overlap_only_those_of_the_same_values) {
  /* The first array has the elements 4 to 7 of the pool, and their gradients at 16 to 19. */
  const struct {
    size_t value, grad; /* a grad of 0 makes constants */
    const char *error;
  } cases[] = {{8, 20, NULL},
               {6, 18, NULL},
               {4, 24, NULL},
               {16, 0, NULL},
               {8, 16, "the gradients of 'first' and 'second' overlap"},
               {5, 19, "the gradients of 'first' and 'second' overlap"},
               {24, 7, "the gradients of 'second' overlap the values of 'first'"},
               {16, 24, "the gradients of 'first' overlap the values of 'second'"},
               {13, 0, "the gradients of 'first' overlap the values of 'second'"}};
  for (size_t k = 0; k < COUNT(cases); k++) {
    test_context("case %zu", k);
    dt_tape *tape = test_tape();
    dt_real *pool = make_pool(tape), *grad = cases[k].grad ? pool + cases[k].grad : NULL;
    dt_array first = dt_array_wrap(tape, "first", 4, pool + 4, pool + 16);
    dt_array second = dt_array_wrap(tape, "second", 4, pool + cases[k].value, grad);
    CHECK_EQUAL(second.len, cases[k].error ? 0 : 4);
    CHECK_ERROR(tape, cases[k].error ? DT_ERROR_ARGUMENT : DT_OK, cases[k].error);
    dt_tape_reset(tape);
    dt_array_release(tape, first);
    CHECK(!cases[k].error || dt_array_wrap(tape, "again", 4, pool + cases[k].value, grad).len);
  }
}

TEST(arrays_may_exchange_their_gradient_buffers_but_not_share_one) {
  dt_tape *tape = test_tape();
  dt_real *pool = make_pool(tape);
  xy_args a = {dt_array_wrap(tape, "x", 1, pool, pool + 1),
               dt_array_wrap(tape, "y", 1, pool + 2, pool + 3), 0, 0};
  dt_launch(tape, &square, dt_threads(1), &a);
  dt_array_bind_grads(tape, a.x, pool + 3);
  dt_array_bind_grads(tape, a.y, pool + 1);
  dt_zero_grads(tape);
  dt_seed(tape, a.y, 1);
  CHECK(dt_backward(tape) == DT_OK);
  CHECK_EQUAL(grads_of(tape, a.x)[0], 6);
  dt_array_bind_grads(tape, a.x, pool + 2);
  dt_zero_grads(tape);
  CHECK_ERROR(tape, DT_ERROR_ARGUMENT, "the gradients of 'x' overlap the values of 'y'");
  CHECK_EQUAL(values_of(tape, a.y)[0], 9);
}

TEST(values_under_two_names_may_be_read_but_not_passed_on) {
  for (int way = 0; way < 3; way++) {
    test_context("way %d", way);
    problem p = pose(1, all_equal_to(2, 1), 1);
    dt_real *pool = make_pool(p.tape);
    dt_array one = dt_array_wrap(p.tape, "one", 1, pool, pool + 1);
    dt_array other = dt_array_wrap(p.tape, "other", 1, pool, pool + (way == 2 ? 1 : 2));
    xy_args first = {way ? p.a.x : one, way ? one : p.a.y, 0, 0}, second = {other, p.a.y, 0, 0};
    dt_launch(p.tape, way ? &square : &add_square, dt_threads(1), &first);
    dt_launch(p.tape, &add_square, dt_threads(1), &second);
    dt_zero_grads(p.tape);
    dt_seed(p.tape, p.a.y, 1);
    dt_backward(p.tape);
    CHECK_ERROR(p.tape, way == 1 ? DT_ERROR_ARGUMENT : DT_OK, "add_square", "'other'", "'one'");
    CHECK_EQUAL(grads_of(p.tape, way ? p.a.x : other)[0], way == 0 ? 6 : way == 1 ? 0 : 32);
  }
}

TEST(a_copy_may_overwrite_values_that_were_written_under_another_name) {
  problem p = pose(1, all_equal_to(3, 1), 1);
  dt_real *pool = make_pool(p.tape);
  xy_args first = {p.a.x, dt_array_wrap(p.tape, "one", 1, pool, pool + 1), 0, 0};
  xy_args second = {dt_array_wrap(p.tape, "other", 1, pool, pool + 2), p.a.y, 0, 0};
  dt_zero_grads(p.tape);
  dt_launch(p.tape, &square, dt_threads(1), &first);
  dt_copy(p.tape, second.x, p.a.x);
  dt_launch(p.tape, &square, dt_threads(1), &second);
  dt_seed(p.tape, p.a.y, 1);
  sweep(&p);
  CHECK_EQUAL(p.dx[0], 6);
}

TEST_WITH(host_memory_is_refused_on_a_gpu, ON_GPU) {
#if defined(__HIP__)
  test_skip("HIP can't tell host memory");
#elif defined(__CUDACC__)
  int shares = 0;
  cudaDeviceGetAttribute(&shares, cudaDevAttrPageableMemoryAccessUsesHostPageTables, 0);
  if (shares)
    test_skip("this GPU can use host memory");
#endif
  dt_tape *tape = test_tape();
  dt_real *pool = make_pool(tape), *host = NEW(dt_real, 4);
  dt_array_wrap(tape, "x", 4, host, pool);
  CHECK_ERROR(tape, DT_ERROR_ARGUMENT, "the values of 'x'", "not in the memory of");
  dt_tape_reset(tape);
  dt_array_bind_grads(tape, dt_array_wrap_unbound(tape, "x", 4, pool), host);
  CHECK_ERROR(tape, DT_ERROR_ARGUMENT, "the gradients of 'x'", "not in the memory of");
}
