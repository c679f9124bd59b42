/* The root x of equations f(x, p) = 0. Newton's method finds it in plain numbers. Its slopes come
 * from the implicit function theorem, so they don't depend on the steps that led there. */
#ifndef DEVTAPE_MATH_ROOTS_H
#define DEVTAPE_MATH_ROOTS_H

#include "../fold.h"
#include "solves.h"

#define DTI_MOST_ROOT_TRIALS 200

/* The best point so far, and Newton's step from it. A trial takes `part` of that step. */
typedef struct DTI_TAG(dti_root_search) {
  dt_real *x, *f, *step;
  dt_real *weights; /* bring the equations to one size */
  dt_real part;
} dti_root_search;

/* A point that was tried: the unknowns and the parameters, f there, and its Jacobian by both. */
typedef struct DTI_TAG(dti_root_trial) {
  int n, inputs;
  dt_real *x, *f, *jacobian;
} dti_root_trial;

/* Whether f is no more than moving the first `count` inputs by a few roundings would explain. */
DTI_INLINE bool dti_is_rounding(dti_root_trial at, int count, dt_real roundings) {
  bool all = true;
  DTI_UNROLL
  for (int i = 0; i < at.n; i++) {
    dt_real bound = 0;
    DTI_UNROLL
    for (int j = 0; j < count; j++)
      bound += dti_abs(dti_times(at.jacobian[i * at.inputs + j], DTI_EPSILON * at.x[j]));
    all &= at.f[i] == 0 || (dti_is_finite(bound) && dti_abs(at.f[i]) <= roundings * bound);
  }
  return all;
}

/* The largest weighted entry of f. A NaN counts as infinite. */
DTI_INLINE dt_real dti_residual(int n, const dt_real *f, const dt_real *weights) {
  dt_real largest = 0;
  DTI_UNROLL
  for (int i = 0; i < n; i++)
    largest =
        DTI_MATH(fmax)(largest, dti_is_finite(f[i]) ? dti_abs(f[i] * weights[i]) : DTI_INFINITY);
  return largest;
}

/* Whether a whole step that gained nothing has met the rounding errors of f itself. The slopes
 * along the step are then the same at both ends, and the step or f is tiny. */
DTI_INLINE bool dti_has_met_noise(const dti_root_search *s, dti_root_trial at) {
  dt_real bend[DT_SOLVE_MAX_SIZE];
  DTI_KEEP_APART_IF_UNKNOWN(at.n + at.inputs, bend);
  bool tiny = true;
  DTI_UNROLL
  for (int i = 0; i < at.n; i++) {
    bend[i] = s->f[i];
    DTI_UNROLL
    for (int j = 0; j < at.n; j++)
      bend[i] += at.jacobian[i * at.inputs + j] * s->step[j];
    tiny &=
        dti_abs(s->step[i]) <= DTI_MATH(sqrt)(DTI_EPSILON) * dti_abs(s->x[i]) + 64 * DTI_EPSILON;
  }
  dt_real before = dti_residual(at.n, s->f, s->weights);
  return dti_residual(at.n, bend, s->weights) <= before / 16 &&
         dti_is_finite(dti_residual(at.n, at.f, s->weights)) &&
         (tiny || dti_is_rounding(at, at.inputs, 8));
}

/* Multiplies `columns` by the inverse of the Jacobian by the unknowns. */
DTI_INLINE void dti_over_jacobian(dti_root_trial at, int m, dt_real *columns) {
  dt_real matrix[DT_SOLVE_MAX_SIZE * DT_SOLVE_MAX_SIZE];
  DTI_KEEP_APART_IF_UNKNOWN(at.n + at.inputs, matrix);
  DTI_UNROLL
  for (int k = 0; k < at.n * at.n; k++)
    matrix[k] = at.jacobian[k / at.n * at.inputs + k % at.n];
  dti_eliminate(at.n, matrix, m, columns);
}

/* Makes a trial the best point. Returns whether there is a step from it. */
DTI_INLINE bool dti_accept_trial(dti_root_search *s, dti_root_trial at) {
  bool finite = true;
  DTI_UNROLL
  for (int i = 0; i < at.n; i++) {
    s->x[i] = at.x[i];
    s->f[i] = at.f[i];
    s->step[i] = -at.f[i];
    s->weights[i] = 1 / dti_largest_of(at.n, at.jacobian + i * at.inputs);
  }
  s->part = 1;
  dti_over_jacobian(at, 1, s->step);
  DTI_UNROLL
  for (int i = 0; i < at.n; i++)
    finite &= dti_is_finite(s->step[i]);
  return finite;
}

/* Moves the trial to a root, and returns whether it found one. A step that gains too little is
 * halved. */
DTI_INLINE bool dti_find_root(dt_thread *t, dt_fold_fn fn, const void *data, dti_root_trial at) {
  dt_real x[DT_SOLVE_MAX_SIZE] = {0}, f[DT_SOLVE_MAX_SIZE] = {0}, step[DT_SOLVE_MAX_SIZE] = {0};
  dt_real weights[DT_SOLVE_MAX_SIZE] = {0};
  DTI_KEEP_APART_IF_UNKNOWN(at.n + at.inputs, x, f, step, weights);
  dti_root_search s = {x, f, step, weights, 1};
  DTI_NO_UNROLL
  for (int trial = 0; trial < DTI_MOST_ROOT_TRIALS; trial++) {
    dt_jacobian(t, fn, data, at.inputs, at.x, at.n, at.f, at.jacobian);
    if (dti_is_rounding(at, at.n, (dt_real)0.5))
      return true;
    dt_real enough = (1 - s.part / 4) * dti_residual(at.n, f, weights);
    if (trial == 0 || dti_residual(at.n, at.f, weights) < enough) {
      if (!dti_accept_trial(&s, at))
        return false;
    } else if (s.part == 1 && dti_has_met_noise(&s, at)) {
      return true;
    } else {
      s.part /= 2;
    }
    DTI_UNROLL
    for (int i = 0; i < at.n; i++)
      at.x[i] = x[i] + s.part * step[i];
  }
  return false;
}

#if DTI_HAS_SECOND_ORDER
/* Gives a root with the right slopes its second derivatives: one step of Newton's method on the
 * tape, with a constant Jacobian, gains an order. */
DTI_INLINE void dti_bend_root(dt_thread *t, dt_fold_fn fn, const void *data, dti_root_trial at,
                              const dt_var *parameters, dt_var *root) {
  const dti_fold_call call = {fn, data, at.inputs, at.n, 0, 0, NULL};
  dt_var in[DT_FOLD_MAX_INPUTS], f[DT_SOLVE_MAX_SIZE];
  dt_real inverse[DT_SOLVE_MAX_SIZE * DT_SOLVE_MAX_SIZE];
  DTI_KEEP_APART_IF_UNKNOWN(at.n + at.inputs, in, f, inverse);
  DTI_UNROLL
  for (int j = 0; j < at.inputs; j++)
    in[j] = j < at.n ? root[j] : parameters[j - at.n];
  dti_fold_on_tape(t, call, in, f);
  DTI_UNROLL
  for (int k = 0; k < at.n * at.n; k++)
    inverse[k] = k / at.n == k % at.n ? 1 : 0;
  dti_over_jacobian(at, at.n, inverse);
  DTI_UNROLL
  for (int i = 0; i < at.n; i++)
    root[i] =
        dti_signed_sum(t, in[i], dti_many(t, 0, at.n, f, inverse + i * at.n), in[i].dti_value, -1);
}
#endif

/* Solves n equations for n unknowns, from a guess. fn is as for dt_fold. Its inputs are the
 * unknowns and then the m parameters, and its outputs are 0 at the root. If no root is found, the
 * values and the slopes are NaN. `root` may be `parameters`. */
DTI_INLINE void dt_root(dt_thread *t, dt_fold_fn fn, const void *data, int n, const dt_real *guess,
                        int m, const dt_var *parameters, dt_var *root) {
  if (!dti_system_size_holds(t, n, root))
    return;
  dti_fault_if(t, m < 0, DTI_FAULT_COUNT, (uint64_t)m);
  if (m < 0 || !dti_fold_sizes_hold(t, (int)((uint32_t)n + (uint32_t)m), n, false)) {
    dti_spoil_outputs(n, root);
    return;
  }
  dt_real x[DT_FOLD_MAX_INPUTS], f[DT_SOLVE_MAX_SIZE];
  dt_real jacobian[DT_SOLVE_MAX_SIZE * DT_FOLD_MAX_INPUTS];
  dt_real slopes[DT_FOLD_MAX_INPUTS * DT_FOLD_MAX_INPUTS / 4];
  dt_var inputs[DT_FOLD_MAX_INPUTS];
  DTI_KEEP_APART_IF_UNKNOWN(n + m, x, f, jacobian, slopes, inputs);
  dti_root_trial at = {n, n + m, x, f, jacobian};
  DTI_UNROLL
  for (int j = 0; j < m; j++)
    inputs[j] = parameters[j];
  DTI_UNROLL
  for (int j = 0; j < n + m; j++)
    x[j] = j < n ? guess[j] : inputs[j - n].dti_value;
  bool found = dti_find_root(t, fn, data, at);
  DTI_UNROLL
  for (int k = 0; k < n * m; k++)
    slopes[k] = found ? -jacobian[k / m * (n + m) + n + k % m] : (dt_real)DTI_NAN;
  dti_over_jacobian(at, m, slopes);
  DTI_UNROLL
  for (int i = 0; i < n; i++)
    root[i] = dti_many(t, found ? x[i] : (dt_real)DTI_NAN, m, inputs, slopes + i * m);
  DTI_IF_SECOND_ORDER(if (found && dti_needs_bends(t, m, inputs))
                          dti_bend_root(t, fn, data, at, inputs, root));
}

#endif
