/* Products of a matrix in an array and a thread's vector, such as the layers of a small network.
 *
 * The matrix has `rows` rows of `columns` elements, and lies row after row from element `first` on.
 * x and y must not overlap. Threads of a warp that use the same matrix share one record of it. */
#ifndef DEVTAPE_MATH_PRODUCTS_H
#define DEVTAPE_MATH_PRODUCTS_H

#include "sums.h"

/* An output so far: its derivative, its finished runs of terms, and the run at hand. */
typedef struct DTI_TAG(dti_running_output) {
  dt_var total;
  double runs;
  dt_real run;
} dti_running_output;

DTI_INLINE dti_running_output dti_start_output(dt_thread *t, const dti_product *p,
                                               uint32_t output) {
  dt_var bias = dt_const(0);
  if (p->biases.array)
    dti_load_chunk(t, p->biases.array, p->biases.index + output, 1, &bias);
  dti_running_output sum = {bias, (double)bias.dti_value, 0};
  return sum;
}

/* The terms that an output takes at a time. A whole chunk would cost every kernel with a product
 * some registers, and twice the time to compile. */
#define DTI_TERMS_AT_ONCE 4

/* Adds the terms of the inputs from `first` on, each weight with a load of its own. */
DTI_INLINE void dti_add_terms(dt_thread *t, const dti_product *p, uint32_t output, uint32_t first,
                              bool transposed, bool straight, dti_running_output *sum) {
  int n = p->inputs - first < DTI_TERMS_AT_ONCE ? (int)(p->inputs - first) : DTI_TERMS_AT_ONCE;
  size_t index = p->weights.index + (size_t)output * p->output_step + (size_t)first * p->input_step;
  dt_var w[DTI_CHUNK] = DTI_ZEROED, x[DTI_CHUNK] = DTI_ZEROED;
  dt_real w_values[DTI_CHUNK] = DTI_ZEROED, x_values[DTI_CHUNK] = DTI_ZEROED;
  if (!transposed)
    dti_load_chunk(t, p->weights.array, index, n, w);
  DTI_UNROLL
  for (int k = 0; k < DTI_TERMS_AT_ONCE; k++) {
    if (k < n && transposed)
      dti_load_chunk(t, p->weights.array, index + (size_t)k * p->input_step, 1, w + k);
    if (k < n) {
      x[k] = p->x[first + (uint32_t)k];
      sum->run = dti_plus_product(sum->run, w[k].dti_value, x[k].dti_value);
    }
    w_values[k] = w[k].dti_value;
    x_values[k] = x[k].dti_value;
  }
  /* Constants fill up the last terms, so that a count that varies makes no more code. */
  n = straight ? n : DTI_TERMS_AT_ONCE;
  dt_var by_w = DTI_MANY_TIMES(t, sum->run, n, w, x_values, 1, x);
  dt_var by_x = DTI_MANY_TIMES(t, sum->run, n, x, w_values, 1, w);
  double value = sum->runs + (double)sum->run;
  bool ends_run = (first + DTI_TERMS_AT_ONCE) % DTI_RUN_OF_TERMS == 0;
  sum->runs = ends_run ? value : sum->runs;
  sum->run = ends_run ? 0 : sum->run;
  sum->total = dti_ternary(t, sum->total, by_w, by_x, (dt_real)value, 1, 1, 1);
}

/* The product in the primitives of any other operation, which is right in every mode. With constant
 * sizes the first form is straight code. The second is short. */
DTI_INLINE void dti_multiply_unrolled(dt_thread *t, const dti_product *p, bool transposed) {
  DTI_UNROLL
  for (uint32_t output = 0; output < p->outputs; output++) {
    dti_running_output sum = dti_start_output(t, p, output);
    DTI_UNROLL
    for (uint32_t first = 0; first < p->inputs; first += DTI_TERMS_AT_ONCE)
      dti_add_terms(t, p, output, first, transposed, true, &sum);
    p->y[output] = sum.total;
  }
}

DTI_INLINE void dti_multiply_in_loops(dt_thread *t, const dti_product *p, bool transposed) {
  DTI_NO_UNROLL
  for (uint32_t output = 0; output < p->outputs; output++) {
    dti_running_output sum = dti_start_output(t, p, output);
    DTI_NO_UNROLL
    for (uint32_t first = 0; first < p->inputs; first += DTI_TERMS_AT_ONCE)
      dti_add_terms(t, p, output, first, transposed, false, &sum);
    p->y[output] = sum.total;
  }
}

/* More weights than this take too long to compile as straight code, and fit no registers. */
#define DTI_MOST_UNROLLED_WEIGHTS 256U

/* The n elements of a product's weights or biases. */
DTI_INLINE dti_access dti_check_factors(dt_thread *t, const dt_array *a, size_t first, size_t n) {
  dti_access none = {a, first, true};
  if (!a || !n)
    return none;
  dti_fault_if(t, t->dti_fold_depth && a->dti_which.active,
               DTI_FAULT_FOLD_LOAD | a->dti_which.slot << 8, first);
  return dti_check_access(t, a, first, n, true);
}

DTI_INLINE bool dti_overlaps(const dti_product *p) {
  uintptr_t x = (uintptr_t)p->x, y = (uintptr_t)p->y;
  return p->inputs && p->outputs && x < y + p->outputs * sizeof(dt_var) &&
         y < x + p->inputs * sizeof(dt_var);
}

DTI_INLINE void dti_multiply(dt_thread *t, const dt_array *w, size_t first, int rows, int columns,
                             bool transposed, const dt_array *b, size_t first_b, const dt_var *x,
                             dt_var *y) {
  bool negative = rows < 0 || columns < 0;
  dti_fault_if(t, negative, DTI_FAULT_MATRIX_SIZE, dti_pair((uint32_t)rows, (uint32_t)columns));
  uint32_t height = rows < 0 ? 0 : (uint32_t)rows, width = columns < 0 ? 0 : (uint32_t)columns;
  size_t weights = (size_t)height * width;
  dti_product p = {dti_check_factors(t, w, first, weights),
                   dti_check_factors(t, b, first_b, height),
                   transposed ? width : height,
                   transposed ? height : width,
                   transposed ? 1 : width,
                   transposed ? width : 1,
                   x,
                   y};
  /* Arithmetic on the address of a variable keeps it out of the registers. */
#if DTI_HAS_SECOND_ORDER
  if (dti_multiplies_copies(t, &p)) {
    dti_fault_if(t, x == y, DTI_FAULT_PRODUCT_IN_PLACE, 0);
    dti_multiply_copies(&p, x != y && p.weights.inside && p.biases.inside);
    return;
  }
#endif
  bool unrolled = dti_needs_straight_code(t) && weights <= DTI_MOST_UNROLLED_WEIGHTS;
  bool overlaps = unrolled ? weights && x == y : dti_overlaps(&p);
  dti_fault_if(t, overlaps, DTI_FAULT_PRODUCT_IN_PLACE, 0);
  if (unrolled) {
    dti_multiply_unrolled(t, &p, transposed);
  } else if (DTI_RARELY(negative || overlaps || !p.weights.inside || !p.biases.inside)) {
    DTI_NO_UNROLL
    for (uint32_t k = 0; k < p.outputs; k++)
      y[k] = dt_const(DTI_NAN);
  } else if (!dti_whole_product(t, &p)) {
    dti_multiply_in_loops(t, &p, transposed);
  }
}

/* y = W x. x has `columns` variables, and y gets `rows`. */
DTI_NEEDS_ROOM
DTI_INLINE void dt_matvec(dt_thread *t, dt_array w, size_t first, int rows, int columns,
                          const dt_var *x, dt_var *y) {
  dti_multiply(t, &w, first, rows, columns, false, NULL, 0, x, y);
}

/* y = W x + b, where b is the `rows` elements from first_b on. The two arrays may be the same. */
DTI_NEEDS_ROOM
DTI_INLINE void dt_matvec_bias(dt_thread *t, dt_array w, size_t first, int rows, int columns,
                               dt_array b, size_t first_b, const dt_var *x, dt_var *y) {
  dti_multiply(t, &w, first, rows, columns, false, &b, first_b, x, y);
}

/* y = W' x, for the same W. x has `rows` variables, and y gets `columns`. */
DTI_NEEDS_ROOM
DTI_INLINE void dt_matvec_transposed(dt_thread *t, dt_array w, size_t first, int rows, int columns,
                                     const dt_var *x, dt_var *y) {
  dti_multiply(t, &w, first, rows, columns, true, NULL, 0, x, y);
}

#endif
