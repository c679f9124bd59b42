/* The quick passes of a fold whose inputs have tangents. As in fold.h, a scale is the derivative by
 * one input, and the arithmetic is plain. The bend is the tangent of that derivative. */
#ifndef DEVTAPE_MODES_DUAL_PASS_H
#define DEVTAPE_MODES_DUAL_PASS_H

#include "../recorder/dual_chain_rule.h"
#include "fold.h"

/* x times a slope that has no bend. */
DTI_INLINE dti_dual dti_pass_scaled(dti_dual x, dt_real slope) {
  dti_dual y = {x.tangent * slope, dti_fold_unary(dti_make_term(x.scale, x.id), slope).scale,
                x.id ? x.bend * slope : -(dt_real)0, x.id, 0};
  return y;
}

DTI_INLINE dti_dual dti_pass_times(dti_dual x, dt_real slope, dt_real bend) {
  dti_dual y = dti_pass_scaled(x, slope);
  y.bend = x.id ? y.bend + dti_opaque(x.scale) * bend : y.bend;
  return y;
}

DTI_INLINE dti_dual dti_pass_sum(dt_thread *t, dti_dual a, dti_dual b) {
  t->dti_sums++;
  dti_dual sum = {a.tangent + b.tangent, dti_fold_add(t, a.scale, b.scale),
                  dti_fold_add(t, a.bend, b.bend), a.id | b.id, 0};
  return sum;
}

#endif
