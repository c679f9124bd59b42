/* Linear systems of a thread's own small matrices, which have n by n variables, row after row. A
 * result may take the place of an operand of its size. */
#ifndef DEVTAPE_MATH_SOLVES_H
#define DEVTAPE_MATH_SOLVES_H

#include "../private/numbers/elimination.h"
#include "elementary.h"
#include "sums.h"

#define DT_SOLVE_MAX_SIZE 16

/* Whether a system may have this size. If not, that is a fault, and the first results, if there are
 * any, become NaN. */
DTI_INLINE bool dti_system_size_holds(dt_thread *t, int n, dt_var *results) {
  bool holds = n >= 0 && n <= DT_SOLVE_MAX_SIZE;
  dti_fault_if(t, !holds, DTI_FAULT_SYSTEM_SIZE, (uint64_t)n);
  DTI_NO_UNROLL
  for (int k = 0; results && n > DT_SOLVE_MAX_SIZE && k < DT_SOLVE_MAX_SIZE; k++)
    results[k] = dt_const(DTI_NAN);
  return holds;
}

/* b - row . x, over n terms. */
DTI_INLINE dt_var dti_remainder(dt_thread *t, dt_var b, int n, const dt_var *row, const dt_var *x) {
  return n ? dt_sub(t, b, dt_dot(t, n, row, x)) : b;
}

/* The lower triangular l with l l' = a. Only the lower triangle of a is read. */
DTI_INLINE void dt_cholesky(dt_thread *t, int n, const dt_var *a, dt_var *l) {
  if (!dti_system_size_holds(t, n, l))
    return;
  DTI_UNROLL
  for (int i = 0; i < n; i++) {
    DTI_UNROLL
    for (int j = 0; j < i; j++)
      l[i * n + j] =
          dt_div(t, dti_remainder(t, a[i * n + j], j, l + i * n, l + j * n), l[j * n + j]);
    l[i * n + i] = dt_sqrt(t, dti_remainder(t, a[i * n + i], i, l + i * n, l + i * n));
    DTI_UNROLL
    for (int j = i + 1; j < n; j++)
      l[i * n + j] = dt_const(0);
  }
}

/* Solves with a triangle of the matrix whose entry (i, j) is a[i * down + j * across]. */
DTI_INLINE void dti_substitute(dt_thread *t, int n, const dt_var *a, int down, int across,
                               bool upper, const dt_var *b, dt_var *x) {
  if (!dti_system_size_holds(t, n, x))
    return;
  DTI_UNROLL
  for (int known = 0; known < n; known++) {
    int i = upper ? n - 1 - known : known, first = upper ? i + 1 : 0;
    dt_var row[DT_SOLVE_MAX_SIZE] = DTI_ZEROED;
    DTI_KEEP_APART_IF_UNKNOWN(n, row);
    DTI_UNROLL
    for (int k = 0; k < known; k++)
      row[k] = a[i * down + (first + k) * across];
    x[i] = dt_div(t, dti_remainder(t, b[i], known, row, x + first), a[i * (down + across)]);
  }
}

/* The x of l x = b, of u x = b and of l' x = b. Only the named triangle is read. */
DTI_INLINE void dt_solve_lower(dt_thread *t, int n, const dt_var *l, const dt_var *b, dt_var *x) {
  dti_substitute(t, n, l, n, 1, false, b, x);
}

DTI_INLINE void dt_solve_upper(dt_thread *t, int n, const dt_var *u, const dt_var *b, dt_var *x) {
  dti_substitute(t, n, u, n, 1, true, b, x);
}

DTI_INLINE void dt_solve_lower_transposed(dt_thread *t, int n, const dt_var *l, const dt_var *b,
                                          dt_var *x) {
  dti_substitute(t, n, l, 1, n, true, b, x);
}

/* The x of l l' x = b. */
DTI_INLINE void dt_cholesky_solve(dt_thread *t, int n, const dt_var *l, const dt_var *b,
                                  dt_var *x) {
  dt_solve_lower(t, n, l, b, x);
  dt_solve_lower_transposed(t, n, l, x, x);
}

/* Fills `table`, of n by n + 1, with the inverse of a and, as its last column, that times b. */
DTI_INLINE dti_determinant dti_invert(int n, const dt_var *a, const dt_var *b, dt_real *table) {
  dt_real matrix[DT_SOLVE_MAX_SIZE * DT_SOLVE_MAX_SIZE];
  DTI_KEEP_APART_IF_UNKNOWN(n, matrix);
  DTI_UNROLL
  for (int i = 0; i < n; i++) {
    DTI_UNROLL
    for (int j = 0; j < n; j++) {
      matrix[i * n + j] = a[i * n + j].dti_value;
      table[i * (n + 1) + j] = i == j ? 1 : 0;
    }
    table[i * (n + 1) + n] = b ? b[i].dti_value : 0;
  }
  return dti_eliminate(n, matrix, n + 1, table);
}

#if DTI_HAS_SECOND_ORDER
/* Row i of the tangent of dti_invert's table, which is the inverse times those of (0, b) - a table.
 */
DTI_INLINE void dti_bend_table_row(int n, const dt_var *a, const dt_var *b, const dt_real *table,
                                   int i, dt_real *bends) {
  const dt_real *row = table + i * (n + 1);
  DTI_UNROLL
  for (int j = 0; j <= n; j++)
    bends[j] = b && j == n ? dti_along(n, row, b) : 0;
  DTI_UNROLL
  for (int k = 0; k < n; k++) {
    dt_real sum = 0;
    DTI_UNROLL
    for (int l = 0; l < n; l++)
      sum += dti_times(row[l], a[l * n + k].dti_tangent);
    DTI_UNROLL
    for (int j = 0; j <= n; j++)
      bends[j] -= dti_times(sum, table[k * (n + 1) + j]);
  }
}
#endif

/* The x of a x = b. It changes by the inverse times db - da x, so no elimination is taped. */
DTI_INLINE void dt_solve(dt_thread *t, int n, const dt_var *a, const dt_var *b, dt_var *x) {
  if (!dti_system_size_holds(t, n, x))
    return;
  dt_real table[DT_SOLVE_MAX_SIZE * (DT_SOLVE_MAX_SIZE + 1)], solution[DT_SOLVE_MAX_SIZE];
  dt_var changes[DT_SOLVE_MAX_SIZE];
  DTI_KEEP_APART_IF_UNKNOWN(n, table, solution, changes);
  dti_invert(n, a, b, table);
  DTI_UNROLL
  for (int i = 0; i < n; i++)
    solution[i] = table[i * (n + 1) + n];
#if DTI_HAS_SECOND_ORDER
  dt_real bends[DT_SOLVE_MAX_SIZE * (DT_SOLVE_MAX_SIZE + 1)], moves[DT_SOLVE_MAX_SIZE];
  DTI_KEEP_APART_IF_UNKNOWN(n, bends, moves);
  DTI_UNROLL
  for (int i = 0; i < n; i++) {
    dti_bend_table_row(n, a, b, table, i, bends + i * (n + 1));
    moves[i] = bends[i * (n + 1) + n];
  }
#endif
  DTI_UNROLL
  for (int i = 0; i < n; i++)
    changes[i] = dti_signed_sum(t, b[i], DTI_BENT_MANY(t, 0, n, a + i * n, solution, moves), 0, -1);
  DTI_UNROLL
  for (int i = 0; i < n; i++)
    x[i] = DTI_BENT_MANY(t, solution[i], n, changes, table + i * (n + 1), bends + i * (n + 1));
}

/* log|det a|. Unless it is NULL, `sign` gets 1, -1 or 0. */
DTI_INLINE dt_var dt_log_determinant(dt_thread *t, int n, const dt_var *a, dt_real *sign) {
  dt_real table[DT_SOLVE_MAX_SIZE * (DT_SOLVE_MAX_SIZE + 1)];
  dt_real slopes[DT_SOLVE_MAX_SIZE * DT_SOLVE_MAX_SIZE];
  DTI_KEEP_APART_IF_UNKNOWN(n, table, slopes);
  dti_determinant found = {DTI_NAN, DTI_NAN};
  if (dti_system_size_holds(t, n, NULL))
    found = dti_invert(n, a, NULL, table);
  else
    n = 0;
  if (sign)
    *sign = found.sign;
  DTI_UNROLL
  for (int k = 0; k < n * n; k++)
    slopes[k] = table[k % n * (n + 1) + k / n];
#if DTI_HAS_SECOND_ORDER
  dt_real bends[DT_SOLVE_MAX_SIZE * DT_SOLVE_MAX_SIZE], row[DT_SOLVE_MAX_SIZE + 1];
  DTI_KEEP_APART_IF_UNKNOWN(n, bends, row);
  DTI_UNROLL
  for (int i = 0; i < n; i++) {
    dti_bend_table_row(n, a, NULL, table, i, row);
    DTI_UNROLL
    for (int j = 0; j < n; j++)
      bends[j * n + i] = row[j];
  }
#endif
  return DTI_BENT_MANY(t, found.logarithm, n * n, a, slopes, bends);
}

#endif
