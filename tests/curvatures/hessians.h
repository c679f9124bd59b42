/* Compares the Hessians of an operation with central differences of reference slopes.
 *
 * The including file defines KERNEL, INPUTS, OUTPUTS, `operation`, `wide`, and `apply_operation`.
 */
#ifndef TESTS_CURVATURES_HESSIANS_H
#define TESTS_CURVATURES_HESSIANS_H

#include "support/fusing.h"

/* A kernel is folded, fused, both or neither. */
enum { FORMS = 4, MOST_DIRECTIONS = (INPUTS + FORMS - 1) / FORMS };
enum { MOST_THREADS = MOST_DIRECTIONS * OUTPUTS };

typedef struct {
  dt_array in, out;
  operation what;
  int outputs, threads;
  bool folded, fused;
} hessian_args;

DTI_OUTLINE void own_output(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  const hessian_args *a = (const hessian_args *)data;
  dt_var all[OUTPUTS] = DTI_ZEROED;
  apply_operation(t, &a->what, in, all);
  *out = all[dt_index(t) % (size_t)a->outputs];
}

/* DT_KERNEL pastes its name, so the name is expanded on the way there. */
#define NAMED_KERNEL(name) FUSED_WITHOUT_GPU_COMPILER(name, hessian_args, t, a)

/* A thread gives one output from inputs of its own, so one sweep serves all outputs. */
NAMED_KERNEL(KERNEL) {
  dt_var in[INPUTS], out;
  DTI_NO_UNROLL
  for (int j = 0; j < INPUTS; j++)
    in[j] = dt_load(t, a->in, dt_index(t) * INPUTS + (size_t)j);
  if (a->folded)
    dt_fold(t, own_output, a, INPUTS, in, 1, &out);
  else
    own_output(t, a, in, &out);
  dt_store(t, a->out, dt_index(t), out);
}

typedef struct {
  dt_real values[OUTPUTS], tangents[OUTPUTS];
  dt_real slopes[OUTPUTS][INPUTS], bends[OUTPUTS][INPUTS];
} derivatives;

typedef struct {
  dt_tape *tape;
  hessian_args args;
} bench;

static inline bench open_bench(void) {
  bench b = DTI_ZEROED;
  dt_options options = test_options();
  /* Without optimisation, each call in a folded decomposition has a frame of 5 to 10 KB. */
  if (test_on_gpu())
    options.stack_bytes = (size_t)80 * 1024;
  b.tape = test_tape_with(options);
  b.args.in = dt_array_create(b.tape, "in", (size_t)MOST_THREADS * INPUTS, NULL);
  b.args.out = dt_array_create(b.tape, "out", MOST_THREADS, NULL);
  return b;
}

static inline int launch_outputs(dt_tape *tape, const void *data) {
  const hessian_args *a = (const hessian_args *)data;
  const dt_kernel *kernel = a->fused ? &KERNEL : ordinary_twin(&KERNEL);
  return dt_launch(tape, kernel, dt_threads((size_t)a->threads), a) != DT_OK;
}

/* Sets d[j] for the inputs j from `first` on, FORMS apart, that `units` lets move. A GPU is slow at
 * one thread of these kernels, so they share a launch. With no such input, it sets d[0] to what a
 * recording without tangents gives. */
static inline void differentiate_along(const bench *b, const wide *x, const wide *units, int first,
                                       derivatives *d) {
  static dt_real in[MOST_THREADS][INPUTS], moves[MOST_THREADS][INPUTS];
  static dt_real slopes[MOST_THREADS][INPUTS], bends[MOST_THREADS][INPUTS];
  dt_real values[MOST_THREADS], tangents[MOST_THREADS];
  int directions[MOST_DIRECTIONS] = {0}, count = 0;
  for (int j = first; j < INPUTS; j += FORMS)
    if (units[j] != 0)
      directions[count++] = j;
  hessian_args args = b->args;
  args.threads = (count ? count : 1) * args.outputs;
  for (int k = 0; k < args.threads * INPUTS; k++) {
    in[k / INPUTS][k % INPUTS] = (dt_real)x[k % INPUTS];
    moves[k / INPUTS][k % INPUTS] = k % INPUTS == directions[k / INPUTS / args.outputs] ? 1 : 0;
  }
  dt_clear_tangents(b->tape);
  dt_set_values(b->tape, args.in, (dt_real *)in);
  if (count)
    dt_set_tangents(b->tape, args.in, (dt_real *)moves);
  dt_gradient(b->tape, launch_outputs, &args, args.out);
  dt_get_values(b->tape, args.out, values);
  dt_get_tangents(b->tape, args.out, tangents);
  dt_get_grads(b->tape, args.in, (dt_real *)slopes);
  dt_get_grad_tangents(b->tape, args.in, (dt_real *)bends);
  for (int thread = 0; thread < args.threads; thread++) {
    derivatives *own = d + directions[thread / args.outputs];
    const int i = thread % args.outputs;
    own->values[i] = values[thread], own->tangents[i] = tangents[thread];
    memcpy(own->slopes[i], slopes[thread], sizeof *slopes);
    memcpy(own->bends[i], bends[thread], sizeof *bends);
  }
}

/* Along input `direction`; or with no tangents at all, if that is negative. */
static inline derivatives differentiate(const bench *b, const wide *x, int direction) {
  static derivatives d[INPUTS];
  const int first = direction < 0 ? 0 : direction;
  wide units[INPUTS] = {0};
  units[first] = direction >= 0;
  differentiate_along(b, x, units, first, d);
  return d[first];
}

typedef struct {
  void (*slopes_at)(const bench *b, const wide *x, wide (*slopes)[INPUTS]);
  wide step;      /* as a part of a unit */
  wide tolerance; /* as a part of an output's largest curvature */
  wide noise;     /* of the differences, as a part of an output's largest slope */
} method;

static inline void add_differences(const bench *b, method by, const wide *x, int j, wide step,
                                   wide (*want)[INPUTS]) {
  const int offsets[] = {-2, -1, 1, 2}, weights[] = {1, -8, 8, -1};
  for (int point = 0; point < 4; point++) {
    wide moved[INPUTS], slopes[OUTPUTS][INPUTS] = {{0}};
    memcpy(moved, x, sizeof moved);
    moved[j] += offsets[point] * step;
    by.slopes_at(b, moved, slopes);
    for (int k = 0; k < b->args.outputs * INPUTS; k++)
      want[k / INPUTS][k % INPUTS] += weights[point] * slopes[k / INPUTS][k % INPUTS] / (12 * step);
  }
}

/* The function is smooth over units[j] in input j. An input with a unit of 0 does not move. Values,
 * slopes and tangents must agree with the recording that has no tangents. The directions take turns
 * at being folded, fused, both and neither, and which ones changes from call to call. */
static inline void check_hessians(const bench *b, method by, const wide *x, const wide *units) {
  static wide want[INPUTS][OUTPUTS][INPUTS];
  static derivatives got[INPUTS];
  static int turn;
  turn++;
  const derivatives plain = differentiate(b, x, -1);
  memset(want, 0, sizeof want);
  bool done[FORMS] = {false};
  for (int j = 0; j < INPUTS; j++) {
    if (units[j] == 0)
      continue;
    bench way = *b;
    way.args.folded = (j + turn) % 2;
    way.args.fused = (j + turn) / 2 % 2;
    if (!done[j % FORMS])
      differentiate_along(&way, x, units, j, got);
    done[j % FORMS] = true;
    add_differences(b, by, x, j, by.step * units[j], want[j]);
  }
  REQUIRE_OK(b->tape);
  for (int i = 0; i < b->args.outputs; i++) {
    wide curvature = 0, slope = 0;
    for (int j = 0; j < INPUTS; j++) {
      slope = fmaxl(slope, fabsl(plain.slopes[i][j] * units[j]));
      for (int k = 0; k < INPUTS; k++)
        curvature = fmaxl(curvature, fabsl(want[j][i][k] * units[j] * units[k]));
    }
    const wide allowed = by.tolerance * curvature + by.noise * slope;
    for (int n = 0; n < INPUTS * INPUTS; n++) {
      const int j = n / INPUTS, k = n % INPUTS;
      const wide area = units[j] * units[k];
      if (area == 0)
        continue;
      const dt_real bend = got[j].bends[i][k];
      if (!(fabsl(bend - want[j][i][k]) * area <= allowed &&
            fabsl(bend - got[k].bends[i][j]) * area <= allowed &&
            fabsl(got[j].slopes[i][k] - plain.slopes[i][k]) * units[k] <= 64 * TOLERANCE * slope &&
            fabsl(got[j].tangents[i] - plain.slopes[i][j]) * units[j] <= 64 * TOLERANCE * slope &&
            test_near(got[j].values[i], plain.values[i], TOLERANCE))) {
        FAIL("output %d by inputs %d and %d at %Lg, %Lg, %Lg: the curvature is %.17g and %.17g, "
             "not %.17Lg; slope %g for %g, tangent %g for %g, value %.17g for %.17g",
             i, j, k, x[0], x[1], x[2], bend, got[k].bends[i][j], want[j][i][k],
             got[j].slopes[i][k], plain.slopes[i][k], got[j].tangents[i], plain.slopes[i][j],
             got[j].values[i], plain.values[i]);
        return;
      }
    }
  }
}

/* The operation must be refused along input `direction`. */
static inline void check_no_curvature(const bench *b, const wide *x, int direction) {
  bench way = *b;
  for (int turn = 0; turn < FORMS; turn++) {
    way.args.folded = turn % 2;
    way.args.fused = turn / 2;
    differentiate(&way, x, direction);
    CHECK_ERROR(b->tape, DT_ERROR_KERNEL, "no finite second derivative");
    dt_tape_reset(b->tape);
  }
}

/* Numbers from -1 to 1, with few digits. */
static inline wide short_number(uint32_t *state) {
  *state = *state * 1664525U + 1013904223U;
  return (wide)(*state >> 20) / 2048 - 1;
}

#endif
