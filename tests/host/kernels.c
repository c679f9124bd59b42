#include "kernels.h"

DT_KERNEL(square, xy_args, t, a) {
  dt_store(t, a->y, dt_index(t), dt_square(t, dt_load(t, a->x, dt_index(t))));
}

DT_KERNEL(add_square, xy_args, t, a) {
  dt_atomic_add(t, a->y, dt_index(t), dt_square(t, dt_load(t, a->x, dt_index(t))));
}

DT_FUSED_KERNEL(fused_add_square, xy_args, t, a) {
  dt_atomic_add(t, a->y, dt_index(t), dt_square(t, dt_load(t, a->x, dt_index(t))));
}

DT_KERNEL(churn, xy_args, t, a) {
  size_t i = dt_index(t);
  dt_var x = dt_load(t, a->x, i), w = dt_load(t, a->x, a->x.len - 1), sum = dt_const(0);
  for (size_t k = 0; k < (i < (size_t)a->which ? 1 : a->n); k++)
    sum = dt_add(t, sum, dt_mul(t, x, w));
  dt_store(t, a->y, i, sum);
}

DT_KERNEL(square_behind_pointer, pointer_args, t, a) {
  dt_var result = dt_square(t, dt_load(t, a->arrays->x, dt_index(t)));
  if (a->arrays->which)
    dt_atomic_add(t, a->arrays->y, dt_index(t), result);
  else
    dt_store(t, a->arrays->y, dt_index(t), result);
}
