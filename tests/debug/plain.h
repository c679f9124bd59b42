/* Kernels and functions of a file that is compiled without switches. */
#ifndef TESTS_DEBUG_PLAIN_H
#define TESTS_DEBUG_PLAIN_H

#include "printed.h"

/* y[i] = x[i]^2. */
DT_KERNEL_DECLARE(plain_square, xy_args);

/* The body that `busy` has in each file. It takes most kinds of record, in blocks of any size. */
DT_FN void busy_fold(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  out[0] = dt_scale(t, dt_mul(t, dt_sin(t, in[0]), in[1]), *(const dt_real *)data);
  out[1] = dt_hypot(t, in[0], in[1]);
}

DT_FN bool busy_halves(void *data, const dt_real *in) {
  (void)in;
  return (*(dt_real *)data /= 2) >= (dt_real)0.5;
}

DTI_INLINE void be_busy(dt_thread *t, const xy_args *a) {
  size_t i = dt_index(t), lane = dt_thread_index(t), size = dt_block_size(t);
  const dt_real half = (dt_real)0.5, slopes[] = {2, -3};
  dt_array cells = dt_shared(t, size + 1);
  dt_var v[2] = {dt_load(t, a->x, i), dt_load(t, a->y, i)};
  dt_store(t, cells, lane, v[0]);
  dt_atomic_add(t, cells, size, dt_scale(t, v[0], 1 / (dt_real)size));
  dt_sync(t);
  v[1] = dt_fma(t, dt_load(t, cells, (lane + 1) % size), dt_load(t, cells, size), v[1]);
  dt_fold(t, busy_fold, &half, 2, v, 2, v);
  dt_real factor = (dt_real)(lane % 3);
  dt_fold_while(t, busy_halves, busy_fold, &factor, 2, v, 2, v);
  dt_var mixed = dt_custom(t, 2 * dt_value(v[0]) - 3 * dt_value(v[1]), 2, v, slopes);
  if (lane % 3 == 0)
    mixed = dt_mul(t, mixed, dt_cos(t, v[0]));
  dt_var x = dt_load(t, a->x, i);
  dt_var peaks = dt_add(t, dt_warp_max(t, x), dt_block_max(t, x));
  dt_var sums = dt_add(t, dt_warp_sum(t, v[0]), dt_block_sum(t, x));
  dt_var first = dt_shuffle(t, mixed, (int)(lane % 32 / 2));
  dt_vec3 parts = dt_vec3_make(peaks, dt_scale(t, sums, 1 / (dt_real)size), first);
  dt_store(t, a->y, i, dt_vec3_dot(t, parts, dt_vec3_make(dt_const(1), x, dt_const(half))));
}

DT_KERNEL_DECLARE(plain_busy, xy_args);

static inline dt_shape busy_shape(size_t blocks, size_t threads) {
  return dt_with_shared(dt_blocks(blocks, threads), threads + 1);
}

/* Calls across files, which only the CPU can make without separate compilation. */
#if !DTI_HAS_GPU
#define CALLS_ACROSS_FILES
DTI_EXTERN dt_var plain_double(dt_thread *t, dt_var x);
DTI_EXTERN dt_var plain_load(dt_thread *t, dt_array a);
DTI_EXTERN dt_var plain_block_sum(dt_thread *t, dt_var x);
DTI_EXTERN dt_var traced_product(dt_thread *t, dt_var a, dt_var b);
DT_KERNEL_DECLARE(plain_caller, xy_args);
#endif

#endif
