/* The factors of decompositions.h with their second derivatives, for DEVTAPE_SECOND_ORDER.
 *
 * In the basis of the plain factors U and V, the matrix is a diagonal P. The true factors are U
 * Q(A) and V Q(B), for skew A and B of value 0 and Q(A) = I + A + A^2 / 2. They make M = Q(A)' P
 * Q(B) diagonal. A step of Newton's method on the tape gains one order, so two steps find A and B.
 */
#ifndef DEVTAPE_MATH_CURVED_SPECTRA_H
#define DEVTAPE_MATH_CURVED_SPECTRA_H

#include "../private/numbers/jacobi.h"
#include "plane.h"

/* For the polar decomposition M is only made symmetric, and B stays 0. */
enum dti_decomposition { DTI_SINGULAR, DTI_EIGEN, DTI_POLAR };

typedef struct DTI_TAG(dti_curved_spectrum) {
  dt_mat3 u, middle, v;
} dti_curved_spectrum;

DTI_INLINE bool dti_matrix_needs_bends(const dt_thread *t, const dt_mat3 *m) {
  const dt_var entries[] = {m->at[0][0], m->at[0][1], m->at[0][2], m->at[1][0], m->at[1][1],
                            m->at[1][2], m->at[2][0], m->at[2][1], m->at[2][2]};
  return dti_needs_bends(t, 9, entries);
}

DTI_INLINE dt_mat3 dti_constant_matrix(int n, const dti_plain_matrix *plain) {
  dt_mat3 m = dt_mat3_identity();
  DTI_UNROLL
  for (int k = 0; k < n * n; k++)
    m.at[k / n][k % n] = dt_const(plain->at[k / n][k % n]);
  return m;
}

/* m with these values. A symmetric result takes the entries above the diagonal. */
DTI_INLINE dt_mat3 dti_with_values(int n, dt_mat3 m, const dti_plain_matrix *values,
                                   bool symmetric) {
  DTI_UNROLL
  for (int k = 0; k < n * n; k++) {
    const int i = k / n, j = k % n;
    m.at[i][j] = symmetric && i > j ? m.at[j][i] : dti_with_value(m.at[i][j], values->at[i][j]);
  }
  return m;
}

/* a b in the first n rows and columns, as a loop that takes little code. */
DTI_INLINE dt_mat3 dti_short_product(dt_thread *t, int n, dt_mat3 a, dt_mat3 b) {
  dt_mat3 product = dt_mat3_identity();
  DTI_KEEP_APART(&a, &b, &product);
  b = dt_mat3_transpose(b);
  DTI_NO_UNROLL
  for (int k = 0; k < n * n; k++)
    product.at[k / n][k % n] = dti_short_dot(t, n, a.at[k / n], b.at[k % n]);
  return product;
}

/* a b c'. */
DTI_INLINE dt_mat3 dti_sandwich(dt_thread *t, int n, dt_mat3 a, dt_mat3 b, dt_mat3 c) {
  return dti_short_product(t, n, dti_short_product(t, n, a, b), dt_mat3_transpose(c));
}

/* Q(A), where turns[i + j - 1] is entry (i, j) of A above the diagonal. */
DTI_INLINE dt_mat3 dti_small_rotation(dt_thread *t, int n, const dt_var *turns) {
  dt_mat3 a = dt_mat3_identity(), half = a;
  DTI_KEEP_APART(&a, &half);
  DTI_NO_UNROLL
  for (int k = 0; k < n * n; k++) {
    const int i = k / n, j = k % n;
    a.at[i][j] = i == j ? dt_const(0) : dti_signed(t, turns[i + j - 1], 0, i < j ? 1 : -1);
    half.at[i][j] = i == j ? dt_const(1) : dt_scale(t, a.at[i][j], (dt_real)0.5);
  }
  a = dti_short_product(t, n, a, half);
  DTI_UNROLL
  for (int i = 0; i < n; i++)
    a.at[i][i].dti_value = 1;
  return a;
}

/* (p + sign q) / (2 half_gap). Without a gap the turn has no derivative, and its tangent says so.
 */
DTI_INLINE dt_var dti_over_gap(dt_thread *t, dt_var p, dt_var q, dt_real sign, dt_real half_gap) {
  const dt_real slope = half_gap == 0 ? 0 : dti_over((dt_real)0.5, half_gap);
  dt_var turn = dti_binary(t, p, q, 0, slope, sign * slope);
  turn.dti_tangent = half_gap == 0 ? (dt_real)DTI_NAN : turn.dti_tangent;
  return turn;
}

/* `p` is the change of the matrix in the basis of s. */
DTI_INLINE dti_curved_spectrum dti_curve_spectrum(dt_thread *t, int n, enum dti_decomposition kind,
                                                  const dti_spectrum *s, dt_mat3 p) {
  const dt_real half = (dt_real)0.5;
  dt_var turns[2][3] = DTI_ZEROED;
  dt_mat3 sides[] = {dt_mat3_identity(), dt_mat3_identity()};
  DTI_UNROLL
  for (int i = 0; i < n; i++)
    p.at[i][i].dti_value = s->values[i];
  dt_mat3 m = p;
  DTI_KEEP_APART(turns, sides, &m);
  DTI_NO_UNROLL
  for (int step = 0; step < 2; step++) {
    DTI_NO_UNROLL
    for (int pair = 0; pair < 2 * n - 3; pair++) {
      const int i = pair / 2, j = pair ? 2 : 1;
      dt_var together = dt_const(0), apart = together;
      if (kind != DTI_POLAR)
        together = dti_over_gap(t, m.at[i][j], m.at[j][i], 1, -dti_half_gap(s, i, j, 1));
      if (kind != DTI_EIGEN)
        apart = dti_over_gap(t, m.at[i][j], m.at[j][i], -1, dti_half_gap(s, i, j, -1));
      turns[0][pair] =
          dti_ternary(t, turns[0][pair], together, apart, 0, 1, half, kind == DTI_POLAR ? 1 : half);
      if (kind == DTI_SINGULAR)
        turns[1][pair] = dti_ternary(t, turns[1][pair], together, apart, 0, 1, half, -half);
    }
    DTI_NO_UNROLL
    for (int side = 0; side < (kind == DTI_SINGULAR ? 2 : 1); side++)
      sides[side] = dti_small_rotation(t, n, turns[side]);
    sides[1] = sides[kind == DTI_EIGEN ? 0 : 1];
    m = dti_short_product(t, n, dt_mat3_transpose(sides[0]), p);
    m = kind == DTI_POLAR ? m : dti_short_product(t, n, m, sides[1]);
  }
  dti_curved_spectrum curved = {dti_short_product(t, n, dti_constant_matrix(n, &s->u), sides[0]), m,
                                dti_constant_matrix(n, &s->v)};
  if (kind != DTI_POLAR)
    curved.v = kind == DTI_EIGEN ? curved.u : dti_short_product(t, n, curved.v, sides[1]);
  return curved;
}

#endif
