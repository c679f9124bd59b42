/* Layers of products with tangents, against the same network in single operations. */
#include "toolbox/rolled.h"

#include "tangents.h"

enum { MOST = 68, LAYERS = 3, POINT = 2 };
enum way { ALONG, PEEKED, WITH_TANGENTS };

enum quirk {
  CONSTANT_W = 1 << 0,
  TRANSPOSED = 1 << 1,
  GAPS = 1 << 2,   /* every third thread has no network */
  MIXED = 1 << 3,  /* threads differ in which variable each input is, and some are constants */
  LINEAR = 1 << 4, /* there is no activation before the last layer, and so no scale and no bend */
  SHIFTED = 1 << 5 /* the weights are not aligned */
};

typedef struct {
  int widths[LAYERS + 1];
  unsigned quirks;
} architecture;

typedef struct {
  dt_array x, w, out;
  architecture is;
  int way;
  bool single; /* whether to do without products */
} layer_args;

/* Each matrix has its biases after it, and then room up to a multiple of four. */
DT_FN size_t first_weight(architecture is, int layer) {
  size_t first = is.quirks & SHIFTED ? 1 : 0;
  DTI_NO_UNROLL
  for (int k = 0; k < layer; k++)
    first += (size_t)((is.widths[k] + 1) * is.widths[k + 1] + 3) / 4 * 4;
  return first;
}

DT_FN void multiply(dt_thread *t, const layer_args *a, int layer, const dt_var *x, dt_var *y) {
  const int inputs = a->is.widths[layer], outputs = a->is.widths[layer + 1];
  const size_t first = first_weight(a->is, layer), biases = first + (size_t)(inputs * outputs);
  const bool transposed = a->is.quirks & TRANSPOSED;
  if (!a->single && transposed)
    dt_matvec_transposed(t, a->w, first, inputs, outputs, x, y);
  else if (!a->single)
    dt_matvec_bias(t, a->w, first, outputs, inputs, a->w, biases, x, y);
  DTI_NO_UNROLL
  for (int row = 0; a->single && row < outputs; row++) {
    y[row] = transposed ? dt_const(0) : dt_load(t, a->w, biases + (size_t)row);
    DTI_NO_UNROLL
    for (int k = 0; k < inputs; k++) {
      const int at = transposed ? k * outputs + row : row * inputs + k;
      y[row] = dt_add(t, y[row], dt_mul(t, dt_load(t, a->w, first + (size_t)at), x[k]));
    }
  }
}

DT_FN dt_var network(dt_thread *t, const void *data, const dt_var *point) {
  const layer_args *a = (const layer_args *)data;
  const int shift = a->is.quirks & MIXED ? (int)(dt_index(t) % 3) : 0;
  dt_var x[MOST], y[MOST];
  DTI_NO_UNROLL
  for (int k = 0; k < a->is.widths[0]; k++) {
    x[k] = dt_sin(t, dt_scale(t, point[(k + shift) % POINT], (dt_real)(k + 1) / 8));
    x[k] = shift == 2 && k % 3 == 0 ? dt_const(1) : x[k];
  }
  DTI_NO_UNROLL
  for (int layer = 0; layer < LAYERS; layer++) {
    const bool linear = a->is.quirks & LINEAR && layer < LAYERS - 1;
    multiply(t, a, layer, x, y);
    DTI_NO_UNROLL
    for (int k = 0; k < a->is.widths[layer + 1]; k++)
      x[k] = linear ? y[k] : dt_sin(t, dt_scale(t, y[k], (dt_real)0.25));
  }
  DTI_NO_UNROLL
  for (int k = 1; k < a->is.widths[LAYERS]; k++)
    x[0] = dt_add(t, x[0], x[k]);
  return x[0];
}

DT_KERNEL(through_layers, layer_args, t, a) {
  if (a->is.quirks & GAPS && dt_index(t) % 3 == 1)
    return;
  dt_var point[POINT], slope = dt_const(0), value;
  dt_load_range(t, a->x, POINT * dt_index(t), POINT, point);
  dt_real direction[POINT] = {1, -2};
  const dt_real at[] = {dt_value(point[0]), dt_value(point[1])};
  if (a->way == PEEKED)
    dt_peek_gradient(t, network, a, POINT, at, direction);
  if (a->way == WITH_TANGENTS)
    value = network(t, a, point);
  else
    value = dt_differentiate_along(t, network, a, POINT, point, direction, &slope);
  dt_store(t, a->out, dt_index(t), dt_add(t, value, slope));
}

typedef struct {
  size_t n;
  const dt_real *numbers;
} result;

enum { RESULTS = 6 };

static void find_results(architecture is, int way, bool single, size_t threads, result *results) {
  dt_tape *tape = test_tape();
  const size_t weights = first_weight(is, LAYERS);
  const bool fixed = is.quirks & CONSTANT_W;
  const layer_args a = {dt_array_create(tape, "x", POINT * threads, numbers(POINT * threads, 1)),
                        fixed ? dt_array_constants(tape, "w", weights, numbers(weights, 2))
                              : dt_array_create(tape, "w", weights, numbers(weights, 2)),
                        dt_array_create(tape, "out", threads, NULL),
                        is,
                        way,
                        single};
  if (way == WITH_TANGENTS)
    dt_set_tangents(tape, a.x, numbers(a.x.len, 3));
  if (way == WITH_TANGENTS && !fixed)
    dt_set_tangents(tape, a.w, numbers(weights, 4));
  dt_launch(tape, &through_layers, dt_threads(threads), &a);
  dt_seed(tape, a.out, 1);
  dt_backward(tape);
  REQUIRE_OK(tape);
  *results++ = DTI_LITERAL(result, threads, values_of(tape, a.out));
  *results++ = DTI_LITERAL(result, a.x.len, grads_of(tape, a.x));
  if (!fixed)
    *results++ = DTI_LITERAL(result, weights, grads_of(tape, a.w));
  if (way != WITH_TANGENTS)
    return;
  *results++ = DTI_LITERAL(result, threads, tangents_of(tape, a.out));
  *results++ = DTI_LITERAL(result, a.x.len, grad_tangents_of(tape, a.x));
  if (!fixed)
    *results = DTI_LITERAL(result, weights, grad_tangents_of(tape, a.w));
}

static void check(architecture is, size_t threads) {
  for (int way = ALONG; way <= WITH_TANGENTS; way++) {
    test_context("%d-%d-%d-%d, quirks %u, way %d", is.widths[0], is.widths[1], is.widths[2],
                 is.widths[3], is.quirks, way);
    result got[RESULTS] = DTI_ZEROED, want[RESULTS] = DTI_ZEROED;
    find_results(is, way, false, threads, got);
    find_results(is, way, true, threads, want);
    for (size_t k = 0; k < RESULTS; k++)
      CHECK_ALIKE(got[k].n, got[k].numbers, want[k].numbers, 4 * TOLERANCE);
  }
}

/* The emulator's wavefronts keep a warp together, so that the layers have ids in a row. */
TEST(whole_warps_with_full_rows) {
  test_schedule(0, 64);
  check(DTI_LITERAL(architecture, {16, 32, 8, 1}, 0), 32);
  check(DTI_LITERAL(architecture, {4, 20, 12, 3}, CONSTANT_W | LINEAR), 37);
}

TEST(ragged_and_divergent_warps) {
  check(DTI_LITERAL(architecture, {8, 12, 4, 2}, GAPS), 37);
  check(DTI_LITERAL(architecture, {5, 7, 16, 1}, MIXED | SHIFTED), 37);
  check(DTI_LITERAL(architecture, {3, 8, 5, 2}, MIXED | CONSTANT_W | TRANSPOSED), 35);
}

TEST(layers_of_several_tiles) {
  check(DTI_LITERAL(architecture, {2, 68, 3, 1}, 0), 5);
  check(DTI_LITERAL(architecture, {35, 2, 33, 1}, MIXED | CONSTANT_W), 5);
}

TEST(the_largest_record_fits_a_page) {
  test_schedule(0, 64);
  check(DTI_LITERAL(architecture, {32, 64, 1, 1}, MIXED), 32);
}
