/* dt_differentiate and its kin, against the same derivatives written out by hand. */
#include "toolbox/rolled.h"

#include "tangents.h"

enum { THREADS = 37, HIDDEN = 5, WEIGHTS = 4 * HIDDEN };
enum way { WHOLE, ALONG, PEEKED, BY_HAND, STORES, MEETS, NESTS, TOO_MANY, CONE };

typedef struct {
  dt_array x, w, out;
  int way;
  bool fused;
} descent_args;

typedef struct {
  const descent_args *a;
  dt_var scale;
} network;

DT_FN dt_var first_input(dt_thread *t, const void *data, const dt_var *in) {
  return (void)t, (void)data, in[0];
}

/* scale times the sum of c_k tanh(W x + b)_k. */
DT_FN dt_var energy(dt_thread *t, const void *data, const dt_var *in) {
  const network *net = (const network *)data;
  const descent_args *a = net->a;
  dt_var hidden[HIDDEN], sum = dt_const(0);
  if (a->way == STORES)
    dt_store(t, a->out, 0, in[0]);
  if (a->way == MEETS)
    dt_warp_sync(t);
  if (a->way == NESTS)
    dt_differentiate(t, first_input, NULL, 1, in, hidden);
  if (a->way == CONE)
    return dt_sqrt(t, dt_shift(t, in[0], -dt_value(in[0])));
  dt_matvec_bias(t, a->w, 0, HIDDEN, 2, a->w, 2 * HIDDEN, in, hidden);
  DTI_NO_UNROLL
  for (size_t k = 0; k < HIDDEN; k++)
    sum = dt_fma(t, dt_load(t, a->w, 3 * HIDDEN + k), dt_tanh(t, hidden[k]), sum);
  return dt_mul(t, net->scale, sum);
}

DT_FN dt_var energy_by_hand(dt_thread *t, const network *net, const dt_var *x, dt_var *gradient) {
  dt_var sum = gradient[0] = gradient[1] = dt_const(0);
  DTI_NO_UNROLL
  for (size_t k = 0; k < HIDDEN; k++) {
    dt_var w[4];
    DTI_NO_UNROLL
    for (size_t j = 0; j < 4; j++)
      w[j] = dt_load(t, net->a->w, j < 2 ? 2 * k + j : j * HIDDEN + k);
    const dt_var h = dt_tanh(t, dt_add(t, dt_dot(t, 2, w, x), w[2]));
    const dt_var c = dt_mul(t, net->scale, w[3]);
    const dt_var slope = dt_mul(t, c, dt_rsub(t, 1, dt_square(t, h)));
    sum = dt_fma(t, c, h, sum);
    DTI_NO_UNROLL
    for (int j = 0; j < 2; j++)
      gradient[j] = dt_fma(t, slope, w[j], gradient[j]);
  }
  return sum;
}

/* Each thread descends until the energy has fallen by a tenth, and gives that with the length of
 * the last gradient. The first coordinate of odd threads starts as a constant. */
FUSED_WITHOUT_GPU_COMPILER(descend, descent_args, t, a) {
  const network net = {a, dt_exp(t, dt_load(t, a->x, 0))};
  dt_var x[2], g[2] = DTI_ZEROED, value, start = dt_const(0);
  dt_load_range(t, a->x, 2 * dt_index(t), 2, x);
  x[0] = dt_index(t) % 2 ? dt_detach(x[0]) : x[0];
  DTI_NO_UNROLL
  for (int step = 0;; step++) {
    value = a->way == BY_HAND
                ? energy_by_hand(t, &net, x, g)
                : dt_differentiate(t, energy, &net, a->way == TOO_MANY ? -1 : 2, x, g);
    start = step ? start : value;
    if (step == 6 || !(dt_value(value) > dt_value(start) - (dt_real)0.1))
      break;
    DTI_NO_UNROLL
    for (int j = 0; j < 2; j++)
      x[j] = dt_sub(t, x[j], dt_scale(t, g[j], (dt_real)0.25));
  }
  dt_var length = dt_hypot(t, g[0], g[1]);
  dt_real unit[] = {dt_value(g[0]), dt_value(g[1])};
  const dt_real at[] = {dt_value(x[0]), dt_value(x[1])};
  if (a->way == PEEKED)
    dt_peek_gradient(t, energy, &net, 2, at, unit);
  unit[0] /= dt_value(length), unit[1] /= dt_value(length);
  if (a->way == ALONG || a->way == PEEKED)
    value = dt_differentiate_along(t, energy, &net, 2, x, unit, &length);
  dt_store(t, a->out, dt_index(t), dt_add(t, value, length));
}

static int launch_descent(dt_tape *tape, const void *data) {
  const descent_args *a = (const descent_args *)data;
  return dt_launch(tape, a->fused ? &descend : ordinary_twin(&descend), dt_blocks(1, THREADS), a) !=
         DT_OK;
}

static descent_args descent_on(dt_tape *tape, int way, bool fused) {
  const descent_args a = {dt_array_create(tape, "x", 2 * THREADS, numbers(2 * THREADS, 1)),
                          dt_array_create(tape, "w", WEIGHTS, numbers(WEIGHTS, 2)),
                          dt_array_create(tape, "out", THREADS, NULL), way, fused};
  test_context("way %d%s", way, fused ? ", fused" : "");
  return a;
}

TEST(an_inner_descent_of_any_length) {
  dt_tape *tape = test_tape();
  const descent_args want = descent_on(tape, BY_HAND, false);
  dt_gradient(tape, launch_descent, &want, want.out);
  const dt_real *values = values_of(tape, want.out), *by_x = grads_of(tape, want.x),
                *by_w = grads_of(tape, want.w);
  for (int turn = 0; turn < 2 * BY_HAND; turn++) {
    const descent_args a = descent_on(tape, turn / 2, turn % 2);
    dt_gradient(tape, launch_descent, &a, a.out);
    REQUIRE_OK(tape);
    CHECK_ALIKE(THREADS, values_of(tape, a.out), values, TOLERANCE);
    CHECK_ALIKE(a.x.len, grads_of(tape, a.x), by_x, 4 * TOLERANCE);
    CHECK_ALIKE(WEIGHTS, grads_of(tape, a.w), by_w, 4 * TOLERANCE);
    dt_tape_reset(tape);
    dt_fill(tape, a.out, 0);
    dt_run(tape, &descend, dt_blocks(1, THREADS), &a);
    CHECK_ALIKE(THREADS, values_of(tape, a.out), values, TOLERANCE);
  }
}

TEST(mistakes) {
  const char *const texts[] = {"a store", "a barrier", "third derivatives",
                               "0 to 32 inputs, not -1", "no finite second derivative"};
  for (int turn = 2 * STORES; turn / 2 <= CONE; turn++) {
    dt_tape *tape = test_tape();
    const descent_args a = descent_on(tape, turn / 2, turn % 2);
    launch_descent(tape, &a);
    CHECK_ERROR(tape, DT_ERROR_KERNEL, texts[a.way - STORES]);
  }
}

TEST(a_tape_with_tangents_would_need_third_derivatives) {
  dt_tape *tape = test_tape();
  const descent_args a = descent_on(tape, WHOLE, false);
  dt_set_tangents(tape, a.w, numbers(WEIGHTS, 3));
  launch_descent(tape, &a);
  CHECK_ERROR(tape, DT_ERROR_KERNEL, "third derivatives", "dt_clear_tangents");
}
