/* Fused launches that fill journals and update in place: in checkpointed loops, swept at once, in a
 * training loop, and in graphs. */
#include "cuda_streams/runtime.h"
#include "twins.h"

#define N 70

DT_KERNEL_DECLARE(nested, xy_args);
DT_KERNEL_DECLARE(advance, xy_args);
DT_KERNEL_DECLARE(cubes, xy_args);

typedef struct {
  const dt_kernel *looping, *straight;
  xy_args a;
  dt_array start;
} model;

static model model_on(dt_tape *tape, bool fused) {
  model m = {fused ? &nested : ordinary_twin(&nested),
             fused ? &advance : ordinary_twin(&advance),
             {dt_array_create(tape, "x", N, NULL), dt_array_create(tape, "y", N, NULL), 0, 1},
             dt_array_create(tape, "start", N, mixed_numbers(N, 1))};
  return m;
}

static void begin(dt_tape *tape, const model *m) {
  dt_copy(tape, m->a.x, m->start);
  dt_fill(tape, m->a.y, 0);
}

static int step_model(dt_tape *tape, size_t k, void *data) {
  const model *m = (const model *)data;
  return dt_launch(tape, k % 2 ? m->looping : m->straight, dt_threads(N), &m->a);
}

static int take_all_steps(dt_tape *tape, const void *data) {
  begin(tape, (const model *)data);
  for (size_t k = 0; k < 4; k++)
    step_model(tape, k, (void *)data);
  return 0;
}

static int finish_model(dt_tape *tape, void *data) {
  return dt_seed(tape, ((model *)data)->a.y, 1);
}

/* The gradient by `start` at those values, from the ordinary tape. */
static void check_gradient(dt_tape *tape, const model *m, const dt_real *start) {
  dt_tape *other = test_tape();
  model twin = model_on(other, false);
  dt_set_values(other, twin.start, start);
  dt_gradient(other, take_all_steps, &twin, twin.a.y);
  REQUIRE_OK(other);
  REQUIRE_OK(tape);
  check_alike("gradient", grads_of(tape, m->start), grads_of(other, twin.start), N, false);
  check_alike("output", values_of(tape, m->a.y), values_of(other, twin.a.y), N, false);
}

static int step_model_later(dt_tape *tape, size_t k, void *data) {
  return step_model(tape, k + 1, data);
}

TEST(a_checkpointed_loop_with_any_number_of_snapshots) {
  for (size_t snapshots = 1; snapshots < 4; snapshots++) {
    dt_tape *tape = test_tape();
    model m = model_on(tape, true);
    const dt_array state[] = {m.a.x, m.a.y};
    dt_loop loop;
    memset(&loop, 0, sizeof loop);
    loop.steps = 3, loop.snapshots = snapshots, loop.state = state, loop.state_count = 2;
    loop.step = step_model_later, loop.finish = finish_model, loop.data = &m;
    begin(tape, &m);
    step_model(tape, 0, &m);
    dt_checkpointed_backward(tape, &loop);
    dt_backward(tape);
    check_gradient(tape, &m, mixed_numbers(N, 1));
  }
}

TEST(the_last_launch_is_swept_at_once) {
  dt_tape *tape = test_tape();
  model m = model_on(tape, true);
  begin(tape, &m);
  for (size_t k = 0; k < 3; k++)
    step_model(tape, k, &m);
  finish_model(tape, &m);
  dt_launch_and_backward(tape, m.looping, dt_threads(N), &m.a);
  dt_backward(tape);
  check_gradient(tape, &m, mixed_numbers(N, 1));
}

TEST(each_gradient_of_a_training_loop_is_at_the_new_values) {
  dt_tape *tape = test_tape();
  model m = model_on(tape, true);
  dt_optimizer optimizer = dt_adam(tape, m.start, 0.05);
  for (int k = 0; k < 3; k++) {
    const dt_real *start = values_of(tape, m.start);
    dt_gradient(tape, take_all_steps, &m, m.a.y);
    dt_optimizer_step(tape, &optimizer);
    check_gradient(tape, &m, start);
  }
}

/* Each sweep adds 0.75 to gradients of 2^23 and more, whose last place in float is 1. */
TEST(gradients_that_many_sweeps_add_to_do_not_drift) {
  const size_t n = 128;
  const int sweeps = 800;
  const dt_real start = 0x1p23F;
  problem p = pose(n, all_equal_to(0.5, n), n);
  dt_seed(p.tape, p.a.x, start);
  for (int k = 0; k < sweeps; k++) {
    dt_tape_reset(p.tape);
    dt_launch(p.tape, &cubes, dt_threads(n), &p.a);
    dt_seed(p.tape, p.a.y, 1);
    dt_backward(p.tape);
  }
  REQUIRE_OK(p.tape);
  CHECK_NEAR(sum_of(grads_of(p.tape, p.a.x), n) / (double)n - start, 0.75 * sweeps, 0.1);
}

#if DTI_HAS_GPU

static dt_tape *warm_tape(model *m) {
  dt_options options = test_options();
  options.stream = new_stream();
  dt_tape *tape = test_tape_with(options);
  *m = model_on(tape, true);
  dt_gradient(tape, take_all_steps, m, m->a.y);
  REQUIRE_OK(tape);
  return tape;
}

TEST_WITH(a_graph_with_an_optimizer_is_replayed_at_new_values, ON_GPU) {
  model m;
  dt_tape *tape = warm_tape(&m);
  dt_optimizer optimizer = dt_adam(tape, m.start, 0.05);
  begin_capture(tape);
  dt_gradient(tape, take_all_steps, &m, m.a.y);
  dt_optimizer_step(tape, &optimizer);
  graph step = end_capture(tape);
  for (size_t k = 0; k < 5; k++) {
    if (k % 2)
      dt_set_values(tape, m.start, mixed_numbers(N, k + 1));
    /* A recording without the graph leaves its own marks and versions. */
    if (k == 3)
      dt_gradient(tape, take_all_steps, &m, m.a.y);
    const dt_real *start = values_of(tape, m.start);
    replay(tape, step);
    check_gradient(tape, &m, start);
  }
}

TEST_WITH(an_input_may_change_between_a_replay_and_its_sweep, ON_GPU) {
  model m;
  dt_tape *tape = warm_tape(&m);
  xy_args from_start = {m.start, m.a.y, 0, 0};
  begin_capture(tape);
  dt_tape_reset(tape);
  dt_zero_grads(tape);
  dt_launch(tape, &advance, dt_threads(N), &from_start);
  dt_seed(tape, m.a.y, 1);
  graph forwards = end_capture(tape);
  for (size_t k = 1; k < 4; k++) {
    replay(tape, forwards);
    dt_set_values(tape, m.start, mixed_numbers(N, k + 1));
    dt_backward(tape);
    REQUIRE_OK(tape);
    const dt_real *start = mixed_numbers(N, k), *slopes = grads_of(tape, m.start);
    for (size_t i = 0; i < N; i++)
      CHECK_NEAR(slopes[i], cos(start[i]), TOLERANCE);
  }
}

#endif
