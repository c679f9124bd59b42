/* The kernels of checker_terms.h. */
#include "checker_terms.h"

/* The element `n` is the faulty one. */
DT_FN dt_var term(dt_thread *t, const xy_args *a, size_t i) {
  dt_var x = dt_load(t, a->x, i);
  dt_real v = dt_value(x), cube = v * v * v, slope = 3 * v * v;
  bool faulty = i == a->n;
  switch (a->which) {
  case STEEP:
    return dt_exp(t, dt_scale(t, dt_square(t, dt_shift(t, x, (dt_real)-1.001)), -250000));
  case CANCELLING:
    return dt_shift(t, dt_shift(t, dt_sin(t, x), 1000), -1000);
  case FLAT:
    return dt_powi(t, x, 3);
  case BAD_PARTIAL:
  case NAN_PARTIAL:
    slope *= !faulty ? 1 : a->which == NAN_PARTIAL ? (dt_real)NAN : (dt_real)1.02;
    return dt_custom(t, cube, 1, &x, &slope);
  case CUT:
    return faulty ? dt_scale(t, x, dt_value(x)) : dt_square(t, x);
  case CLAMPED:
    return dt_clamp(t, x, dt_const(-5), dt_const(2));
  case JUMP:
    return dt_add(t, x, dt_floor(t, x));
  case ROOT:
    return dt_sqrt(t, x);
  case RECTIFIED:
  case RECTIFIED_AND_BAD:
    return dt_fmax(t, faulty && a->which != RECTIFIED ? dt_detach(x) : x, dt_const(0));
  case LOGARITHM:
    return dt_log(t, x);
  case CUT_BIAS:
    return dt_square(t, dt_shift(t, faulty ? dt_detach(x) : x, 3));
  case THRESHOLD:
    return dt_sub(t, x, dt_clamp(t, x, dt_const(-0x1p-30), dt_const(0x1p-30)));
  case LOST:
    return dt_square(t, dt_fmax(t, faulty ? dt_detach(x) : x, dt_const(0)));
  case BAD_TAIL:
    slope = dt_value(dt_exp(t, x)) * (faulty ? (dt_real)1.1 : 1);
    return dt_custom(t, dt_value(dt_exp(t, x)), 1, &x, &slope);
  default:
    return dt_mul(t, dt_sin(t, x), x);
  }
}

/* With one output, all terms are summed into it. */
DT_KERNEL(terms, xy_args, t, a) {
  dt_atomic_add(t, a->y, dt_index(t) % a->y.len, term(t, a, dt_index(t)));
}

DT_KERNEL(terms_in_bounds, xy_args, t, a) {
  bool in_bounds = dt_peek(t, a->x, dt_index(t)) >= 3 * UNDERFLOWING;
  dt_atomic_add(t, a->y, in_bounds ? 0 : a->y.len, term(t, a, dt_index(t)));
}

DT_KERNEL(terms_in_order, order_args, t, a) {
  const xy_args *terms = &a->terms;
  for (size_t k = 0; k < terms->x.len; k++)
    dt_atomic_add(t, terms->y, 0, term(t, terms, (a->first + k) % terms->x.len));
}
