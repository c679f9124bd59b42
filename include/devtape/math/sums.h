/* Sums of many terms. Each takes its terms a chunk at a time, for one claim of tape a chunk. The
 * sums of the chunks are added in double, so that a long sum does not drift. */
#ifndef DEVTAPE_MATH_SUMS_H
#define DEVTAPE_MATH_SUMS_H

#include "../access.h"
#include "arithmetic.h"

/* The size of the next chunk, where `left` terms remain. */
DTI_INLINE int dti_chunk_size(size_t left) { return left < DTI_CHUNK ? (int)left : DTI_CHUNK; }

/* A sum of chunks so far. */
typedef struct DTI_TAG(dti_running_total) {
  dt_var total;
  double value;
} dti_running_total;

DTI_INLINE void dti_add_chunk(dt_thread *t, dti_running_total *sum, bool first, dt_var chunk) {
  sum->value = first ? (double)chunk.dti_value : sum->value + (double)chunk.dti_value;
  sum->total = first ? chunk : dti_signed_sum(t, sum->total, chunk, (dt_real)sum->value, 1);
}

/* The sum of weights[k] x[k] over one chunk. Without weights, they are 1. */
DTI_INLINE dt_real dti_weighted_value(int n, const dt_var *x, const dt_real *weights) {
  dt_real sum = -(dt_real)0;
  DTI_UNROLL
  for (int k = 0; k < DTI_CHUNK; k++)
    if (k < n)
      sum += weights ? weights[k] * x[k].dti_value : x[k].dti_value;
  return sum;
}

DTI_INLINE dt_var dti_weighted_chunk(dt_thread *t, int n, const dt_var *x, const dt_real *weights) {
  return dti_many(t, dti_weighted_value(n, x, weights), n, x, weights);
}

/* Adds a . b over one chunk. Each side has its own record, so one of constants takes none. */
DTI_INLINE void dti_add_dot_chunk(dt_thread *t, dti_running_total *sum, int n, const dt_var *a,
                                  const dt_var *b) {
  dt_real a_values[DTI_CHUNK], b_values[DTI_CHUNK];
  DTI_UNROLL
  for (int k = 0; k < DTI_CHUNK; k++) {
    a_values[k] = k < n ? a[k].dti_value : 0;
    b_values[k] = k < n ? b[k].dti_value : 0;
  }
  dt_var by_a = DTI_MANY_TIMES(t, dti_weighted_value(n, a, b_values), n, a, b_values, 1, b);
  dt_var by_b = DTI_MANY_TIMES(t, by_a.dti_value, n, b, a_values, 1, a);
  sum->value += (double)by_a.dti_value;
  sum->total = dti_ternary(t, sum->total, by_a, by_b, (dt_real)sum->value, 1, 1, 1);
}

/* a . b as one record, for n from 1 to DTI_CHUNK / 2. */
DTI_INLINE dt_var dti_short_dot(dt_thread *t, int n, const dt_var *a, const dt_var *b) {
  dt_var inputs[DTI_CHUNK];
  dt_real partials[DTI_CHUNK], sum = -(dt_real)0;
  DTI_KEEP_APART_IF_UNKNOWN(n, inputs, partials);
  DTI_IF_SECOND_ORDER(dt_real bends[DTI_CHUNK]);
  DTI_UNROLL
  for (int k = 0; k < DTI_CHUNK; k += 2) {
    inputs[k] = k / 2 < n ? a[k / 2] : dt_const(0);
    inputs[k + 1] = k / 2 < n ? b[k / 2] : dt_const(0);
    partials[k] = inputs[k + 1].dti_value;
    partials[k + 1] = inputs[k].dti_value;
    DTI_IF_SECOND_ORDER(bends[k] = inputs[k + 1].dti_tangent, bends[k + 1] = inputs[k].dti_tangent);
    if (k / 2 < n)
      sum += partials[k] * partials[k + 1];
  }
  return DTI_BENT_MANY(t, sum, 2 * n, inputs, partials, bends);
}

DTI_INLINE dt_var dti_sum_of_chunks(dt_thread *t, int n, const dt_var *x, const dt_real *weights) {
  dti_running_total sum = {dt_const(0), 0};
  dti_fault_if(t, n < 0, DTI_FAULT_COUNT, (uint64_t)n);
  DTI_UNROLL
  for (int k = 0; k < n; k += DTI_CHUNK)
    dti_add_chunk(t, &sum, k == 0,
                  dti_weighted_chunk(t, dti_chunk_size((size_t)(n - k)), x + k,
                                     weights ? weights + k : NULL));
  return sum.total;
}

/* x[0] + ... + x[n - 1]. */
DTI_INLINE dt_var dt_sum(dt_thread *t, int n, const dt_var *x) {
  return dti_sum_of_chunks(t, n, x, NULL);
}

/* The sum of weights[k] x[k], for plain numbers as weights. */
DTI_INLINE dt_var dt_weighted_sum(dt_thread *t, int n, const dt_var *x, const dt_real *weights) {
  return dti_sum_of_chunks(t, n, x, weights);
}

/* The sum of a[k] b[k]. */
DTI_INLINE dt_var dt_dot(dt_thread *t, int n, const dt_var *a, const dt_var *b) {
  if (n > 0 && n <= DTI_CHUNK / 2)
    return dti_short_dot(t, n, a, b);
  dti_running_total sum = {dt_const(0), 0};
  dti_fault_if(t, n < 0, DTI_FAULT_COUNT, (uint64_t)n);
  DTI_UNROLL
  for (int k = 0; k < n; k += DTI_CHUNK)
    dti_add_dot_chunk(t, &sum, dti_chunk_size((size_t)(n - k)), a + k, b + k);
  return sum.total;
}

DTI_INLINE dt_var dti_squares_chunk(dt_thread *t, int n, const dt_var *x) {
  dt_real slopes[DTI_CHUNK], sum = 0;
  DTI_UNROLL
  for (int k = 0; k < DTI_CHUNK; k++) {
    dt_real value = k < n ? x[k].dti_value : 0;
    slopes[k] = 2 * value;
    sum += value * value;
  }
  return DTI_MANY_TIMES(t, sum, n, x, slopes, 2, x);
}

/* The sum of x[k]^2, for half the tape of dt_dot. */
DTI_INLINE dt_var dt_sum_of_squares(dt_thread *t, int n, const dt_var *x) {
  dti_running_total sum = {dt_const(0), 0};
  dti_fault_if(t, n < 0, DTI_FAULT_COUNT, (uint64_t)n);
  DTI_UNROLL
  for (int k = 0; k < n; k += DTI_CHUNK)
    dti_add_chunk(t, &sum, k == 0, dti_squares_chunk(t, dti_chunk_size((size_t)(n - k)), x + k));
  return sum.total;
}

/* The sum of exp(x[k]) as exp(top) (1 + others). The largest term, the leader's, is left out of the
 * sum, so that the others count however small they are. */
typedef struct DTI_TAG(dti_exponentials) {
  dt_real top, others;
  int leader;
} dti_exponentials;

DTI_INLINE dti_exponentials dti_exponentials_of(dt_thread *t, int n, const dt_var *x) {
  dti_exponentials e = {-DTI_INFINITY, 0, 0};
  dt_real chunk = 0;
  double chunks = 0;
  dti_fault_if(t, n < 0, DTI_FAULT_COUNT, (uint64_t)n);
  DTI_UNROLL
  for (int k = 0; k < n; k++) {
    e.leader = x[k].dti_value > e.top ? k : e.leader;
    e.top = x[k].dti_value > e.top ? x[k].dti_value : e.top;
  }
  DTI_UNROLL
  for (int k = 0; k < n; k++) {
    bool flushes = k % (4 * DTI_CHUNK) == 4 * DTI_CHUNK - 1;
    chunk += dti_exp_below(x[k].dti_value, e.top) - (k == e.leader ? 1 : 0);
    chunks = flushes ? chunks + (double)chunk : chunks;
    chunk = flushes ? 0 : chunk;
  }
  e.others = (dt_real)chunks + chunk;
  return e;
}

/* A variable whose slopes are the probabilities exp(x[k]) / sum, less 1 for k = `label`. */
DTI_INLINE dt_var dti_by_probabilities(dt_thread *t, int n, const dt_var *x, dti_exponentials e,
                                       dt_real value, int label) {
  dt_real share = dti_over_moderate(1, 1 + e.others);
  dt_var total = dt_const(value);
#if DTI_HAS_SECOND_ORDER
  /* Tangents count from the leader's, so that nothing cancels where its probability is near 1. */
  dt_real bends[DTI_CHUNK], lead = 0, mean = 0;
  DTI_UNROLL
  for (int k = 0; k < n; k++)
    lead = k == e.leader ? x[k].dti_tangent : lead;
  DTI_UNROLL
  for (int k = 0; k < n; k++)
    mean += dti_times(share * dti_exp_below(x[k].dti_value, e.top), x[k].dti_tangent - lead);
#endif
  DTI_UNROLL
  for (int k = 0; k < n; k += DTI_CHUNK) {
    int size = dti_chunk_size((size_t)(n - k));
    dt_real partials[DTI_CHUNK];
    DTI_UNROLL
    for (int j = 0; j < DTI_CHUNK; j++) {
      partials[j] = j < size ? share * dti_exp_below(x[k + j].dti_value, e.top) : 0;
      DTI_IF_SECOND_ORDER(
          bends[j] = j < size ? dti_times(partials[j], x[k + j].dti_tangent - lead - mean) : 0);
      if (label >= 0 && k + j == label)
        partials[j] = label == e.leader ? -share * e.others : partials[j] - 1;
    }
    dt_var part = DTI_BENT_MANY(t, value, size, x + k, partials, bends);
    total = k ? dti_signed_sum(t, total, part, value, 1) : part;
  }
  return total;
}

/* log(exp(x[0]) + ... + exp(x[n - 1])). */
DTI_INLINE dt_var dt_logsumexp(dt_thread *t, int n, const dt_var *x) {
  dti_exponentials e = dti_exponentials_of(t, n, x);
  return dti_by_probabilities(t, n, x, e, e.top + DTI_MATH(log1p)(e.others), -1);
}

/* The sum of elements first to first + n - 1 of a. Out of range it is NaN, and an error. */
DTI_INLINE dt_var dt_sum_range(dt_thread *t, dt_array a, size_t first, size_t n) {
  if (n && !dti_check_access(t, &a, first, n, true).inside)
    return dt_const(DTI_NAN);
  dti_running_total sum = {dt_const(0), 0};
  for (size_t k = 0; k < n; k += DTI_CHUNK) {
    int size = dti_chunk_size(n - k);
    dt_var x[DTI_CHUNK] = DTI_ZEROED;
    dti_load_chunk(t, &a, first + k, size, x);
    dti_add_chunk(t, &sum, false, dti_weighted_chunk(t, size, x, NULL));
  }
  return sum.total;
}

/* dt_dot_range where the values are in memory as they stand. No element becomes a variable, which
 * saves most of the registers and instructions. */
DTI_INLINE dt_var dti_dot_in_memory(dt_thread *t, dti_access a, dti_access b, size_t n) {
  const dt_real *x = a.array->value + a.index, *y = b.array->value + b.index;
  double total = 0;
  DTI_NO_UNROLL
  for (size_t k = 0; k < n; k += DTI_CHUNK) {
    int size = dti_chunk_size(n - k);
    dt_real sum = -(dt_real)0;
    DTI_UNROLL
    for (int j = 0; j < DTI_CHUNK; j++)
      if (j < size)
        sum += x[k + (size_t)j] * y[k + (size_t)j];
    total += (double)sum;
  }
  return dti_add_products(t, dti_add_products(t, dt_const((dt_real)total), a, y, n), b, x, n);
}

/* The dot product of n elements of a, from first_a on, with n of b, from first_b on. */
DTI_INLINE dt_var dt_dot_range(dt_thread *t, dt_array a, size_t first_a, dt_array b, size_t first_b,
                               size_t n) {
  if (!n)
    return dt_const(0);
  dti_access in_a = dti_check_access(t, &a, first_a, n, true);
  dti_access in_b = dti_check_access(t, &b, first_b, n, true);
  if (!in_a.inside || !in_b.inside)
    return dt_const(DTI_NAN);
  if (dti_takes_products(t))
    return dti_dot_in_memory(t, in_a, in_b, n);
  dti_running_total sum = {dt_const(0), 0};
  for (size_t k = 0; k < n; k += DTI_CHUNK) {
    int size = dti_chunk_size(n - k);
    dt_var x[DTI_CHUNK] = DTI_ZEROED, y[DTI_CHUNK] = DTI_ZEROED;
    dti_load_chunk(t, &a, first_a + k, size, x);
    dti_load_chunk(t, &b, first_b + k, size, y);
    dti_add_dot_chunk(t, &sum, size, x, y);
  }
  return sum.total;
}

#endif
