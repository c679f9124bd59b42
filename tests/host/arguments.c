/* Slips in the arguments of a launch. */
#include "kernels.h"

#define N ((size_t)10)

TEST(a_struct_of_another_size_is_refused) {
  problem p = pose(N, small_numbers(N), N);
  const struct { dt_array x, y; } shorter = {p.a.x, p.a.y};
  const struct {
    dt_array first;
    xy_args rest;
  } longer = {p.a.y, p.a};
  const xy_args *pointer = &p.a;
  for (int way = 0; way < 4; way++) {
    if (way == 0)
      dt_launch(p.tape, &square, dt_threads(N), &shorter);
    else if (way == 1)
      dt_run(p.tape, &square, dt_threads(N), &longer);
    else if (way == 2)
      dt_launch_and_backward(p.tape, &square, dt_threads(N), &shorter);
    else
      dt_launch(p.tape, &square, dt_threads(N), &pointer); /* NOLINT: the slip under test */
    CHECK_ERROR(p.tape, DT_ERROR_ARGUMENT, "square takes a struct of");
    dt_tape_reset(p.tape);
  }
  CHECK_EQUAL(sum_of(values_of(p.tape, p.a.y), N), 0);
}

TEST(the_checker_refuses_a_struct_of_another_size) {
  problem p = pose(N, small_numbers(N), N);
  const struct { dt_array x, y; } shorter = {p.a.x, p.a.y};
  const xy_args *next = &p.a;
  dt_check_result result;
  CHECK(dt_check_kernel(p.tape, &square, dt_threads(N), next++, NULL, &result) == DT_OK);
  CHECK(next == &p.a + 1 && result.verdict == DT_CHECK_RIGHT);
  CHECK(dt_check_kernel(p.tape, &square, dt_threads(N), &shorter, NULL, &result) ==
        DT_ERROR_ARGUMENT);
  CHECK_ERROR(p.tape, DT_ERROR_ARGUMENT, "dt_check_kernel", "square takes a struct of");
  CHECK(result.verdict == DT_CHECK_UNCLEAR && result.runs == 0);
  CHECK(strstr(result.text, "square takes a struct of") != NULL);
}

TEST(the_arguments_of_a_launch_are_evaluated_once) {
  problem p = pose(N, all_equal_to(3, N), N);
  const xy_args *next = &p.a;
  CHECK(dt_launch(p.tape, &square, dt_threads(N), next++) == DT_OK);
  CHECK(next == &p.a + 1);
#ifndef __cplusplus
  CHECK(dt_launch(p.tape, &add_square, dt_threads(N), &(xy_args){p.a.x, p.a.y, 0, 0}) == DT_OK);
  CHECK_EQUAL(values_of(p.tape, p.a.y)[0], 18);
#endif
}

TEST(a_handle_that_was_changed_is_refused_where_it_is_used) {
  for (int way = 0; way < 4; way++) {
    problem p = pose(N, small_numbers(N), N);
    xy_args a = p.a;
    if (way == 0)
      a.x.value++, a.x.len--;
    else if (way == 1)
      a.x.value = p.a.y.value, a.y.value = p.a.x.value;
    else if (way == 2)
      a.x.len++;
    else
      a.y.value++, a.y.len--;
    dt_seed(p.tape, p.a.y, 1);
    if (way == 3)
      dt_launch_and_backward(p.tape, &square, dt_threads(2), &a);
    else
      dt_launch(p.tape, &square, dt_threads(2), &a);
    dt_backward(p.tape);
    CHECK_ERROR(p.tape, DT_ERROR_KERNEL, way % 2 ? "'output'" : "'input'", "changed");
    CHECK_EQUAL(sum_of(grads_of(p.tape, p.a.x), N), 0);
  }
}

TEST(a_moved_handle_behind_a_pointer_is_refused) {
  problem p = pose(N, small_numbers(N), N);
  p.a.x.value++, p.a.x.len--;
  pointer_args hidden = behind_pointer(p.tape, p.a);
  dt_launch(p.tape, &square_behind_pointer, dt_threads(2), &hidden);
  CHECK_ERROR(p.tape, DT_ERROR_KERNEL, "`value` of its handle was changed");
}

DT_KERNEL(square_in_place, xy_args, t, a) {
  dt_store(t, a->y, 0, dt_square(t, dt_load(t, a->y, 0)));
}

TEST(a_shorter_handle_and_an_unused_one_do_no_harm) {
  problem p = pose(N, NULL, N);
  dt_set_values(p.tape, p.a.y, all_equal_to(3, N));
  xy_args a = p.a;
  a.x.value++;
  a.y.len = 1;
  dt_launch(p.tape, &square_in_place, dt_threads(1), &a);
  dt_seed(p.tape, p.a.y, 1);
  sweep(&p);
  CHECK_EQUAL(grads_of(p.tape, p.a.y)[0], 6);
}
