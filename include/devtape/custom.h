/* Constants, the numbers in variables, and operations of your own. */
#ifndef DEVTAPE_CUSTOM_H
#define DEVTAPE_CUSTOM_H

#include "private/rules.h"

/* A number without a derivative. */
DTI_INLINE dt_var dt_const(dt_real value) { return dti_constant(value); }

/* The number in a variable. */
DTI_INLINE dt_real dt_value(dt_var v) { return v.dti_value; }

/* Your own operation: its value, and its partial derivative by each of its n inputs. */
DTI_INLINE dt_var dt_custom(dt_thread *t, dt_real value, int n, const dt_var *inputs,
                            const dt_real *partials) {
  dti_fault_if(t, n < 0, DTI_FAULT_COUNT, (uint64_t)n);
  dt_var result = dti_many(t, value, n < 0 ? 0 : n, inputs, partials);
#if DTI_HAS_SECOND_ORDER
  const bool varies = dti_in_fused_run(t) ? result.dti_scale != 0 : result.dti_id != 0;
  dti_fault_if(t, dti_has_tangents(t) && varies, DTI_FAULT_CUSTOM, 0);
#endif
  return result;
}

/* The same with second derivatives: curvatures[j * n + k] is that by inputs j and k. They count
 * only with DEVTAPE_SECOND_ORDER, where dt_custom is an error once there are tangents. */
DTI_INLINE dt_var dt_custom_second_order(dt_thread *t, dt_real value, int n, const dt_var *inputs,
                                         const dt_real *partials, const dt_real *curvatures) {
#if DTI_HAS_SECOND_ORDER
  dt_var total = dti_constant(value);
  dti_fault_if(t, n < 0, DTI_FAULT_COUNT, (uint64_t)n);
  DTI_UNROLL
  for (int first = 0; first < n; first += DTI_CHUNK) {
    const int size = n - first < DTI_CHUNK ? n - first : DTI_CHUNK;
    dt_real bends[DTI_CHUNK] = {0};
    DTI_UNROLL
    for (int j = 0; j < size; j++)
      bends[j] = dti_along(n, curvatures + (size_t)(first + j) * (size_t)n, inputs);
    dt_var part = DTI_BENT_MANY(t, value, size, inputs + first, partials + first, bends);
    total = first ? dti_signed_sum(t, total, part, value, 1) : part;
  }
  return total;
#else
  return (void)curvatures, dt_custom(t, value, n, inputs, partials);
#endif
}

#endif
