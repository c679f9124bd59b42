/* What the files of the gradient checker share. */
#ifndef DEVTAPE_SRC_DEBUG_CHECK_H
#define DEVTAPE_SRC_DEBUG_CHECK_H

#include "../tape.h"
#include "devtape/host_debug.h"

/* An array of the tape, and copies of it on the host in the tape's precision. */
typedef struct {
  uint32_t slot, generation;
  uint32_t grad_slot; /* the array whose gradients are the derivatives by these values */
  size_t len;
  char *values, *grads; /* as the user left them; constants have no `grads` */
  char *kept; /* of a companion whose `values` are a random direction: the user's tangents */
  char *now;  /* the values after the last run */
  char *base, *weights; /* of an output: its values with nothing moved, and its seeds */
  char *gradient;       /* by the tape */
  double size;          /* the root mean square of `values`, or 1 */
} dti_checked;

typedef struct {
  dt_tape *tape;
  dt_step_fn fn;
  const void *data;
  dt_check_options options;
  bool second_order; /* the tangents of the outputs count as outputs too */
  dti_checked *arrays;
  size_t count, runs;
  size_t outputs, bad_outputs; /* elements; those that are not finite have no weight */
  double epsilon;
  double largest_weight; /* with its sign */
  double largest_term;   /* of the weighted sum */
} dti_checker;

/* A direction in which some elements of one array move. */
typedef struct {
  dti_checked *array;
  size_t first, count;
  int number;  /* 0 follows the signs of the gradient, which lifts a long sum above its noise */
  bool coarse; /* small values move as far as the array's typical one */
  bool zeros;  /* only the elements move whose gradient is 0 by the tape */
  bool wide;   /* the steps are wider than dt_check_options.step asks */
  bool strict; /* the tolerance is a few percent of one element's part in the slope */
} dti_heading;

/* In a direction of this many elements, the usual tolerance is already strict. */
#define DTI_STRICT_ELEMENTS 256

/* The change of the weighted sum by a step to one side. */
typedef struct {
  double measured, predicted, squares;
} dti_change;

/* The slopes of the weighted sum along a direction. */
typedef struct {
  dt_verdict verdict;
  double by_tape, by_differences, left, right;
  double weight; /* the largest in that sum, with its sign */
  double grain;  /* the rounding of the weighted outputs that moved */
  bool proven;   /* right by slopes that stand above the noise, and not only for want of a fault */
} dti_finding;

static inline double dti_cell(const dt_tape *tape, const char *cells, size_t i) {
  return tape->real_bytes == sizeof(float) ? ((const float *)cells)[i] : ((const double *)cells)[i];
}

static inline void dti_set_cell(const dt_tape *tape, char *cells, size_t i, double value) {
  if (tape->real_bytes == sizeof(float))
    ((float *)cells)[i] = (float)value;
  else
    ((double *)cells)[i] = value;
}

/* check_runs.c */
double dti_check_random(const dti_checker *c, uint32_t slot, int number, size_t i);
bool dti_check_open(dti_checker *c);
bool dti_check_gradient(dti_checker *c);
void dti_check_weigh(dti_checker *c, bool only_moved);
bool dti_check_sweep(dti_checker *c);
bool dti_check_run(dti_checker *c, const dti_checked *moved);
dti_change dti_check_change(dti_checker *c, const dti_checked *moved, double predicted);
double dti_check_scatter(dti_checker *c);
void dti_check_close(dti_checker *c);

/* check_differences.c */
double dti_check_component(const dti_checker *c, const dti_heading *d, size_t i);
double dti_check_typical_slope(const dti_checker *c, const dti_heading *d);
double dti_check_reach(const dti_checker *c, bool wide);
dti_finding dti_check_direction(dti_checker *c, dti_heading *d);

/* check_zeros.c */
bool dti_check_confirm_zeros(dti_checker *c, dti_checked *array, bool by_element);

#endif
