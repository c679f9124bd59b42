/* The derivatives of your own function, inside a kernel. They are variables, so the tape
 * differentiates them again. All of this needs DEVTAPE_SECOND_ORDER: see docs/second_order.md. */
#ifndef DEVTAPE_DIFFERENTIATE_H
#define DEVTAPE_DIFFERENTIATE_H

#include "custom.h"

#define DT_DIFFERENTIATE_MAX_INPUTS 32

/* A function of the variables `in`. It may load from any array, and use the variables that `data`
 * points to. It must not store, add, or meet other threads. */
typedef dt_var (*dt_scalar_fn)(dt_thread *t, const void *data, const dt_var *in);

/* Whether the thread can differentiate a function of n inputs. If not, that is a fault. */
DTI_INLINE bool dti_may_differentiate(dt_thread *t, int n) {
  const bool fits = n >= 0 && n <= DT_DIFFERENTIATE_MAX_INPUTS;
  bool can = false, third = false;
#if DTI_HAS_SECOND_ORDER
  can = dti_is_dual(t) && !t->dti_fold_depth;
  third = can && dti_has_tangents(t);
#endif
  dti_fault_if(t, !fits, DTI_FAULT_INNER_SIZE, (uint64_t)n);
  dti_fault_if(t, !can, DTI_FAULT_INNER_MODE, 0);
  dti_fault_if(t, third, DTI_FAULT_THIRD_ORDER, 0);
  return fits && can && !third;
}

/* Returns fn(in), and sets *slope to its derivative along `direction`: the dot product of its
 * gradient with those n numbers. It calls fn once. */
DTI_INLINE dt_var dt_differentiate_along(dt_thread *t, dt_scalar_fn fn, const void *data, int n,
                                         const dt_var *in, const dt_real *direction,
                                         dt_var *slope) {
  if (!dti_may_differentiate(t, n))
    return *slope = dt_const(DTI_NAN);
#if DTI_HAS_SECOND_ORDER
  dt_var x[DT_DIFFERENTIATE_MAX_INPUTS];
  DTI_KEEP_APART_IF_UNKNOWN(n, x);
  DTI_UNROLL
  for (int j = 0; j < n; j++) {
    x[j] = dti_var(in[j].dti_value, dti_term_of(in[j]));
    x[j].dti_tangent = direction[j];
  }
  t->dti_differentiates = 1;
  const dt_var y = fn(t, data, x);
  t->dti_differentiates = 0;
  dti_check_tangent(t, y);
  *slope = dti_tangent_as_var(t, y);
  return dti_var(y.dti_value, dti_term_of(y));
#else
  return (void)fn, (void)data, (void)in, (void)direction, *slope;
#endif
}

/* Returns fn(in), and sets gradient[j] to its derivative by in[j]. It calls fn once for each of the
 * n inputs. `gradient` may be `in`. */
DTI_INLINE dt_var dt_differentiate(dt_thread *t, dt_scalar_fn fn, const void *data, int n,
                                   const dt_var *in, dt_var *gradient) {
  const int count = n < DT_DIFFERENTIATE_MAX_INPUTS ? n : DT_DIFFERENTIATE_MAX_INPUTS;
  dt_var x[DT_DIFFERENTIATE_MAX_INPUTS], value = dt_const(DTI_NAN);
  DTI_KEEP_APART_IF_UNKNOWN(n, x);
  DTI_UNROLL
  for (int j = 0; j < count; j++)
    x[j] = in[j];
  DTI_NO_UNROLL
  for (int pass = 0; pass == 0 || pass < count; pass++) {
    dt_real direction[DT_DIFFERENTIATE_MAX_INPUTS];
    DTI_KEEP_APART_IF_UNKNOWN(n, direction);
    dt_var slope;
    DTI_UNROLL
    for (int j = 0; j < count; j++)
      direction[j] = j == pass ? 1 : 0;
    value = dt_differentiate_along(t, fn, data, n, x, direction, &slope);
    DTI_UNROLL
    for (int j = 0; j < count; j++)
      if (j == pass)
        gradient[j] = slope;
  }
  return value;
}

/* The same in plain numbers, which have no derivatives and take no tape. */
DTI_INLINE dt_real dt_peek_gradient(dt_thread *t, dt_scalar_fn fn, const void *data, int n,
                                    const dt_real *in, dt_real *gradient) {
  const int count = n < DT_DIFFERENTIATE_MAX_INPUTS ? n : DT_DIFFERENTIATE_MAX_INPUTS;
  dt_var x[DT_DIFFERENTIATE_MAX_INPUTS], value;
  DTI_KEEP_APART_IF_UNKNOWN(n, x);
  DTI_UNROLL
  for (int j = 0; j < count; j++)
    x[j] = dt_const(in[j]);
#if DTI_HAS_SECOND_ORDER
  dti_fault_if(t, t->dti_differentiates, DTI_FAULT_THIRD_ORDER, 0);
  dti_fault_if(t, !dti_is_dual(t), DTI_FAULT_INNER_MODE, 0);
  const dti_paused_tape before = dti_pause_tape(t);
#endif
  value = dt_differentiate(t, fn, data, n, x, x);
  DTI_IF_SECOND_ORDER(dti_resume_tape(t, before));
  DTI_UNROLL
  for (int j = 0; j < count; j++)
    gradient[j] = x[j].dti_value;
  return value.dti_value;
}

#endif
