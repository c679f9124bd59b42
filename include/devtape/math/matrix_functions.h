/* Functions of a matrix that act on its singular values or eigenvalues: G = U diag(g(values)) V'.
 *
 * In the basis of U and V, the diagonal of dG comes from the Jacobian of g. The rest comes from
 * divided differences of g, which have a limit where values repeat, although U and V have none. */
#ifndef DEVTAPE_MATH_MATRIX_FUNCTIONS_H
#define DEVTAPE_MATH_MATRIX_FUNCTIONS_H

#include "../fold.h"
#include "decompositions.h"

/* The function at the values, and its slopes by them. */
typedef struct DTI_TAG(dti_mapped) {
  dt_real values[3], slopes[3][3];
} dti_mapped;

/* (g_i - sign g_j) / (values_i - sign values_j). That quotient cancels for a narrow gap, so the
 * mean of the slopes at its ends is taken wherever the two agree within the rounding of g. If g
 * jumps where there is no gap, the result is NaN. */
DTI_INLINE dt_real dti_divided_difference(int n, const dti_spectrum *s, const dti_mapped *g, int i,
                                          int j, dt_real sign) {
  const dt_real(*by)[3] = g->slopes;
  dt_real run = s->values[i] / 2 - sign * s->values[j] / 2;
  dt_real rise = g->values[i] / 2 - sign * g->values[j] / 2;
  dt_real mean = (by[i][i] - sign * by[i][j]) / 2 + (by[j][j] - sign * by[j][i]) / 2;
  dt_real rounding = DTI_EPSILON * dti_abs(g->values[i]) + DTI_EPSILON * dti_abs(g->values[j]);
  DTI_UNROLL
  for (int k = 0; k < n; k++)
    rounding += DTI_EPSILON * dti_abs(s->values[k]) * (dti_abs(by[i][k]) + dti_abs(by[j][k]));
  dt_real miss = dti_abs(mean * run - rise);
  if (dti_half_gap(s, i, j, sign) == 0)
    return miss <= 64 * rounding ? mean : (dt_real)DTI_NAN;
  return dti_is_finite(rounding) && miss <= rounding ? mean : dti_over(rise, run);
}

#if DTI_HAS_SECOND_ORDER
/* Whether the values lie far enough apart for second derivatives through U and V. Those cancel with
 * the square of the gap, so this leaves them half of their digits. */
DTI_INLINE bool dti_values_lie_apart(int n, bool symmetric, const dti_spectrum *s) {
  bool apart = true;
  DTI_UNROLL
  for (int pair = 0; pair < 2 * n - 3; pair++) {
    const dt_real a = s->values[pair / 2], b = s->values[pair ? 2 : 1];
    const dt_real gap = dti_abs(symmetric ? a - b : dti_abs(a) - dti_abs(b));
    apart &= gap > DTI_BY_PRECISION(0x1p-7, 0x1p-14) * (dti_abs(a) + dti_abs(b));
  }
  return apart;
}

/* `in` holds the parameters after n places for the values. */
DTI_INLINE dt_mat3 dti_map_curved_spectrum(dt_thread *t, bool symmetric, dti_fold_call call,
                                           const dti_spectrum *s, dt_mat3 p, dt_var *in,
                                           const dti_mapped *g) {
  const int n = call.n_out;
  const dti_curved_spectrum curved =
      dti_curve_spectrum(t, n, symmetric ? DTI_EIGEN : DTI_SINGULAR, s, p);
  dt_mat3 middle = dt_mat3_identity();
  dt_var mapped[3];
  dti_plain_matrix values = DTI_ZEROED;
  DTI_UNROLL
  for (int i = 0; i < n; i++)
    in[i] = curved.middle.at[i][i];
  dti_fold_on_tape(t, call, in, mapped);
  DTI_UNROLL
  for (int i = 0; i < n; i++) {
    middle.at[i][i] = mapped[i];
    middle.at[i][i].dti_tangent += dti_values_lie_apart(n, symmetric, s) ? 0 : (dt_real)DTI_NAN;
    DTI_UNROLL
    for (int j = 0; j < n; j++)
      values.at[i][j] = dti_composed(n, &s->u, g->values, &s->v, i, j);
  }
  return dti_with_values(n, dti_sandwich(t, n, curved.u, middle, curved.v), &values, false);
}
#endif

DTI_INLINE dt_mat3 dti_map_spectrum(dt_thread *t, int n, bool symmetric, dt_fold_fn fn,
                                    const void *data, dt_mat3 m, int count,
                                    const dt_var *parameters) {
  dti_fault_if(t, count < 0, DTI_FAULT_COUNT, (uint64_t)count);
  if (count < 0 || !dti_fold_sizes_hold(t, (int)((uint32_t)n + (uint32_t)count), n, false))
    return dt_mat3_from_rows(dti_no_vector(), dti_no_vector(), dti_no_vector());
  const int inputs = n + count;
  m = symmetric ? dti_symmetric_part(t, n, m) : m;
  dti_spectrum s = symmetric ? dti_eigen_of(n, m) : dti_svd_of(n, m);
  dt_mat3 p = dti_change_basis(t, n, &s, m, false, symmetric);

  dt_var in[DT_FOLD_MAX_INPUTS];
  dt_real x[DT_FOLD_MAX_INPUTS], jacobian[3 * DT_FOLD_MAX_INPUTS];
  DTI_KEEP_APART_IF_UNKNOWN(count, in, x, jacobian);
  dti_mapped g = DTI_ZEROED;
  DTI_UNROLL
  for (int k = 0; k < inputs; k++) {
    in[k] = k < n ? p.at[k][k] : parameters[k - n];
    x[k] = k < n ? s.values[k] : in[k].dti_value;
  }
  dt_jacobian(t, fn, data, inputs, x, n, g.values, jacobian);
#if DTI_HAS_SECOND_ORDER
  if (dti_matrix_needs_bends(t, &m) || dti_needs_bends(t, inputs, in)) {
    const dti_fold_call call = {fn, data, inputs, n, 0, 0, NULL};
    return dti_map_curved_spectrum(t, symmetric, call, &s, p, in, &g);
  }
#endif
  DTI_UNROLL
  for (int k = 0; k < n * n; k++)
    g.slopes[k / n][k % n] = jacobian[k / n * inputs + k % n];

  DTI_UNROLL
  for (int pair = 0; pair < 2 * n - 3; pair++) {
    int i = pair / 2, j = pair ? 2 : 1;
    dt_var above = p.at[i][j], below = p.at[j][i];
    dt_real even = dti_divided_difference(n, &s, &g, i, j, 1);
    dt_real odd = symmetric ? even : dti_divided_difference(n, &s, &g, i, j, -1);
    dt_real same = even / 2 + odd / 2, across = even / 2 - odd / 2;
    p.at[i][j] = dti_binary(t, above, below, 0, same, across);
    p.at[j][i] = symmetric ? p.at[i][j] : dti_binary(t, below, above, 0, same, across);
    /* Where G jumps, the pair's entries on the diagonal have no slopes either. */
    jacobian[i * inputs + i] += dti_is_finite(same) ? 0 : (dt_real)DTI_NAN;
    jacobian[j * inputs + j] += dti_is_finite(same) ? 0 : (dt_real)DTI_NAN;
  }
  DTI_UNROLL
  for (int i = 0; i < n; i++)
    p.at[i][i] = dti_many(t, 0, inputs, in, jacobian + i * inputs);

  m = dti_change_basis(t, n, &s, p, true, symmetric);
  DTI_UNROLL
  for (int k = 0; k < n * n; k++)
    m.at[k / n][k % n] =
        dti_signed(t, m.at[k / n][k % n], dti_composed(n, &s.u, g.values, &s.v, k / n, k % n), 1);
  return m;
}

/* U diag(fn(sigma)) V', with the factors of dt_mat3_svd. fn is as for dt_fold. Its inputs are the
 * three singular values and then the n parameters, and its outputs are the three new values. */
DTI_INLINE dt_mat3 dt_mat3_map_singular_values(dt_thread *t, dt_fold_fn fn, const void *data,
                                               dt_mat3 f, int n, const dt_var *parameters) {
  return dti_map_spectrum(t, 3, false, fn, data, f, n, parameters);
}

DTI_INLINE dt_mat2 dt_mat2_map_singular_values(dt_thread *t, dt_fold_fn fn, const void *data,
                                               dt_mat2 f, int n, const dt_var *parameters) {
  return dti_corner_of(dti_map_spectrum(t, 2, false, fn, data, dti_widened(f), n, parameters));
}

/* The same for the eigenvalues of (m + m') / 2. */
DTI_INLINE dt_mat3 dt_mat3_map_eigenvalues(dt_thread *t, dt_fold_fn fn, const void *data, dt_mat3 m,
                                           int n, const dt_var *parameters) {
  return dti_map_spectrum(t, 3, true, fn, data, m, n, parameters);
}

DTI_INLINE dt_mat2 dt_mat2_map_eigenvalues(dt_thread *t, dt_fold_fn fn, const void *data, dt_mat2 m,
                                           int n, const dt_var *parameters) {
  return dti_corner_of(dti_map_spectrum(t, 2, true, fn, data, dti_widened(m), n, parameters));
}

#endif
