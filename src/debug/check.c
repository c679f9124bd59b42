/* The gradient checker: choosing directions, narrowing a fault down to an element, the report. */
#include "check.h"
#include "output.h"

#include <float.h>

#define CALL "dt_check"

/* A fault can hide behind a kink in the same direction, so such a range is split this often. */
#define SPLITS_AT_KINKS 48
#define SPLITS_AMONG_ZEROS 16

/* An element may happen to move little in one direction. */
#define STRICT_DIRECTIONS 2

typedef struct {
  dti_heading direction;
  dti_finding finding;
} probe;

typedef struct {
  dti_checker checker;
  probe worst;
  int splits;
  size_t kinks; /* how many directions have met one */
} search;

static double discrepancy(const probe *p) {
  double difference = fabs(p->finding.by_tape - p->finding.by_differences);
  return isnan(difference) ? INFINITY : difference;
}

static bool is_worse(const probe *a, const probe *b) {
  if (a->finding.verdict != b->finding.verdict)
    return a->finding.verdict > b->finding.verdict;
  if (a->finding.verdict != DT_CHECK_RIGHT &&
      (a->direction.count == 1) != (b->direction.count == 1))
    return a->direction.count == 1;
  return discrepancy(a) > discrepancy(b);
}

static bool is_wrong_element(const probe *p) {
  return p->finding.verdict == DT_CHECK_WRONG && p->direction.count == 1;
}

static bool moves_any(const search *s, const dti_heading *d) {
  for (size_t i = d->first; d->zeros && i < d->first + d->count; i++)
    if (dti_cell(s->checker.tape, d->array->gradient, i) == 0)
      return true;
  return !d->zeros;
}

static probe try_range(search *s, dti_heading direction, size_t first, size_t count) {
  probe p = {.direction = direction};
  p.direction.first = first;
  p.direction.count = count;
  if (!moves_any(s, &p.direction))
    return p;
  p.finding = dti_check_direction(&s->checker, &p.direction);
  s->kinks += p.finding.verdict == DT_CHECK_KINK;
  return p;
}

/* The worst that halving the range finds. Kinks under weights of both signs look like a fault, so
 * a wrong whole stands only where the halves show neither. */
static probe narrow(search *s, probe whole) { /* NOLINT(misc-no-recursion): as deep as log2(len) */
  const dti_heading *d = &whole.direction;
  dt_verdict verdict = whole.finding.verdict;
  if (d->count == 1 || verdict == DT_CHECK_RIGHT || s->checker.tape->status != DT_OK ||
      (verdict != DT_CHECK_WRONG && s->splits-- <= 0))
    return whole;
  size_t half = d->count / 2, kinks = s->kinks;
  probe low = try_range(s, *d, d->first, half);
  probe high = try_range(s, *d, d->first + half, d->count - half);
  bool high_first = low.finding.verdict == high.finding.verdict
                        ? discrepancy(&high) > discrepancy(&low)
                        : is_worse(&high, &low);
  probe worst = narrow(s, high_first ? high : low);
  if (worst.finding.verdict != DT_CHECK_WRONG) {
    probe other = narrow(s, high_first ? low : high);
    worst = is_worse(&other, &worst) ? other : worst;
  }
  bool explained = worst.finding.verdict == DT_CHECK_WRONG || s->kinks != kinks;
  return verdict == DT_CHECK_WRONG && !explained ? whole : worst;
}

/* One element that has lost its whole gradient drowns in a direction that moves thousands. So those
 * with a gradient of 0 move by themselves, at first by wide steps, which show in a long sum. Such
 * steps also cross thresholds that are rightly out of reach, so only a fault in one element counts.
 */
static void check_zeros(search *s, dti_checked *array) {
  for (int wide = 1; wide >= 0 && s->checker.tape->status == DT_OK; wide--) {
    s->splits = SPLITS_AMONG_ZEROS;
    probe whole =
        try_range(s, (dti_heading){.array = array, .zeros = true, .wide = wide}, 0, array->len);
    if (whole.finding.verdict == DT_CHECK_RIGHT)
      break;
    probe p = narrow(s, whole);
    if (is_wrong_element(&p)) {
      s->worst = is_worse(&p, &s->worst) ? p : s->worst;
      return;
    }
  }
}

/* A lost gradient that the outputs' rounding would hide must not pass for right. */
static void doubt_zeros(search *s, dti_checked *array, bool by_element) {
  probe all = {.direction = {.array = array, .count = array->len, .zeros = true},
               .finding.verdict = DT_CHECK_UNCLEAR};
  if (s->worst.finding.verdict < DT_CHECK_UNCLEAR && moves_any(s, &all.direction) &&
      !dti_check_confirm_zeros(&s->checker, array, by_element))
    s->worst = all;
}

/* In a noisy sum, a wrong range may have no half that is clearly wrong. The fault is still likelier
 * in the half that is further off, so this follows those halves to an element, and tests that. */
static void follow_discrepancy(search *s, probe p) {
  while (p.direction.count > 1 && s->checker.tape->status == DT_OK) {
    const dti_heading d = p.direction;
    size_t half = d.count / 2;
    probe low = try_range(s, d, d.first, half);
    probe high = try_range(s, d, d.first + half, d.count - half);
    p = discrepancy(&high) > discrepancy(&low) ? high : low;
  }
  if (is_wrong_element(&p))
    s->worst = p;
}

/* One element that has lost a part of its gradient stays within the tolerance of a long direction.
 * Small errors in all elements add up to as much, so only a fault in one element counts. */
static void check_strictly(search *s, dti_checked *array) {
  for (int number = 1; number <= STRICT_DIRECTIONS && !is_wrong_element(&s->worst); number++) {
    dti_heading direction = {.array = array, .number = number, .strict = true};
    probe whole = try_range(s, direction, 0, array->len);
    if (whole.finding.verdict == DT_CHECK_WRONG)
      follow_discrepancy(s, whole);
  }
}

static void check_array(search *s, dti_checked *array) {
  const dt_check_options *options = &s->checker.options;
  bool by_element = array->len <= options->by_element;
  size_t probes = by_element ? array->len : (size_t)options->directions;
  for (size_t k = 0; k < probes && s->checker.tape->status == DT_OK; k++) {
    s->splits = SPLITS_AT_KINKS;
    dti_heading direction = {.array = array, .number = by_element ? 1 : (int)k};
    probe p = by_element ? try_range(s, direction, k, 1)
                         : narrow(s, try_range(s, direction, 0, array->len));
    if (!s->worst.direction.array || is_worse(&p, &s->worst))
      s->worst = p;
  }
  if (!by_element && !is_wrong_element(&s->worst))
    check_zeros(s, array);
  if (s->checker.tape->status == DT_OK)
    doubt_zeros(s, array, by_element);
  if (!by_element && array->len > DTI_STRICT_ELEMENTS &&
      s->worst.finding.verdict < DT_CHECK_UNCLEAR)
    check_strictly(s, array);
  if (s->worst.finding.verdict == DT_CHECK_WRONG && s->worst.direction.array == array)
    follow_discrepancy(s, s->worst);
}

#define SAY(...) (void)snprintf(result->text, sizeof result->text, __VA_ARGS__)

static void report(const search *s, dt_check_result *result) {
  const dti_checker *c = &s->checker;
  const dti_heading *d = &s->worst.direction;
  const dti_finding *f = &s->worst.finding;
  double unit = f->weight * (d->count == 1 ? dti_check_component(c, d, d->first) : 1);
  unit = unit != 0 ? unit : 1;
  char place[128];
  result->verdict = f->verdict;
  result->index = d->first;
  result->count = d->count;
  /* Adding 0 turns a negative zero into a plain one. */
  result->by_tape = f->by_tape / unit + 0.0;
  result->by_differences = f->by_differences / unit + 0.0;
  (void)snprintf(result->array, sizeof result->array, "%s",
                 dti_array_name(c->tape, d->array->slot));
  (void)snprintf(place, sizeof place, d->count == 1 ? "%s[%zu]" : "%s[%zu to %zu]", result->array,
                 d->first, d->first + d->count - 1);
  if (f->verdict == DT_CHECK_WRONG) {
    SAY("wrong %sat %s: the tape gives %.4g, and finite differences give %.4g",
        c->second_order ? "in a second derivative " : "", place, result->by_tape,
        result->by_differences);
  } else if (c->bad_outputs) {
    result->verdict = DT_CHECK_UNCLEAR;
    SAY("unclear: %zu of %zu outputs are not finite; launch the kernel in a trace build, and call "
        "dt_find_nan",
        c->bad_outputs, c->outputs);
  } else if (f->verdict == DT_CHECK_UNCLEAR && d->zeros) {
    SAY("unclear at %s: some elements have a gradient of 0, and one element moves the outputs too "
        "little to confirm that; try fewer threads, or values of like size%s",
        place, c->tape->real_bytes == sizeof(float) ? ", or DEVTAPE_DOUBLE" : "");
  } else if (f->verdict == DT_CHECK_UNCLEAR) {
    SAY("unclear at %s: the tape gives %.4g, and finite differences give about %.2g but don't "
        "settle; try fewer threads%s",
        place, result->by_tape, result->by_differences,
        c->tape->real_bytes == sizeof(float) ? ", or DEVTAPE_DOUBLE" : "");
  } else if (f->verdict == DT_CHECK_KINK) {
    SAY("a kink at %s: the slope is %.3g to the left and %.3g to the right, and the tape gives "
        "%.3g",
        place, f->left / unit + 0.0, f->right / unit + 0.0, result->by_tape);
  } else {
    SAY("right: the tape agrees with finite differences%s",
        c->second_order ? ", in its second derivatives too" : "");
  }
}

static bool take_options(dti_checker *c, const dt_check_options *options, size_t bytes) {
  dt_check_options *own = &c->options;
  bool is_float = c->tape->real_bytes == sizeof(float);
  if (options)
    memcpy(own, options, bytes < sizeof *own ? bytes : sizeof *own);
  if (own->directions < 0 || !(own->step >= 0 && isfinite(own->step)) ||
      !(own->tolerance >= 0 && own->tolerance < 1))
    return dti_fail(c->tape, DT_ERROR_ARGUMENT,
                    CALL
                    ": directions and step must be 0 or more, and tolerance from 0 to below 1");
  c->epsilon = is_float ? FLT_EPSILON : DBL_EPSILON;
  own->by_element = own->by_element ? own->by_element : 64;
  own->directions = own->directions ? own->directions : 3;
  own->step = own->step > 0 ? own->step : cbrt(c->epsilon);
  own->tolerance = own->tolerance > 0 ? own->tolerance : is_float ? 1e-3 : 1e-6;
  return true;
}

static bool may_check(dt_tape *tape, dt_step_fn fn) {
  if (!dti_may_record(tape, CALL) || !dti_in_reverse_mode(tape, CALL) ||
      !dti_grads_bound(tape, CALL) || dti_poll(tape) != DT_OK)
    return false;
  if (!fn)
    return dti_fail(tape, DT_ERROR_ARGUMENT, CALL ": the function is NULL");
  return !tape->step_count ||
         dti_fail(tape, DT_ERROR_ARGUMENT,
                  CALL ": launches are still on the tape; call dt_tape_reset first");
}

static void check_arrays(search *s, dt_check_result *result) {
  dti_checker *c = &s->checker;
  const char *name = c->options.array;
  if (!c->outputs) {
    dti_fail(c->tape, DT_ERROR_ARGUMENT, CALL ": no array with gradients was written");
    return;
  }
  for (dti_checked *array = c->arrays; array < c->arrays + c->count; array++)
    if (array->grads && !c->tape->arrays.info[array->slot].is_companion &&
        (!name || strcmp(name, dti_array_name(c->tape, array->slot)) == 0))
      check_array(s, array);
  if (!s->worst.direction.array)
    dti_fail(c->tape, DT_ERROR_ARGUMENT, CALL ": no array with gradients is named '%s'", name);
  else if (c->tape->status == DT_OK)
    report(s, result);
}

/* Returns how often the function ran. */
static size_t check_once(dti_checker checker, dt_check_result *found) {
  search s = {.checker = checker};
  if (dti_check_open(&s.checker) && dti_check_gradient(&s.checker))
    check_arrays(&s, found);
  dti_check_close(&s.checker);
  return s.checker.runs;
}

/* The gradient comes first, without tangents. The worse verdict stands. */
static void check_both_orders(dti_checker checker, dt_check_result *found) {
  dt_tape *tape = checker.tape;
  const bool had_tangents = tape->has_tangents;
  tape->has_tangents = false;
  size_t runs = check_once(checker, found);
  checker.second_order = had_tangents || checker.options.second_order;
  if (checker.second_order && dti_start_tangents(tape, CALL)) {
    dt_check_result second = {0};
    if (tape->status == DT_OK && found->verdict != DT_CHECK_WRONG)
      runs += check_once(checker, &second);
    *found = second.verdict >= found->verdict ? second : *found;
    tape->has_tangents = had_tangents;
  }
  found->runs = runs;
}

dt_status dt_abi_check(dt_tape *tape, dt_step_fn fn, const void *data,
                       const dt_check_options *options, size_t options_bytes,
                       dt_check_result *result, size_t result_bytes) {
  DTI_HOLD(tape);
  dti_checker checker = {.tape = tape, .fn = fn, .data = data};
  dt_check_result found = {0};
  if (tape && !result)
    dti_fail(tape, DT_ERROR_ARGUMENT, CALL ": the result is NULL");
  if (tape && may_check(tape, fn) && take_options(&checker, options, options_bytes))
    check_both_orders(checker, &found);
  if (dti_status(tape) != DT_OK) {
    found.verdict = DT_CHECK_UNCLEAR;
    (void)snprintf(found.text, sizeof found.text, "%.319s", dt_error(tape));
  }
  dti_hand_over(result, result_bytes, &found, sizeof found);
  return dti_status(tape);
}

typedef struct {
  const dt_kernel *kernel;
  dt_shape shape;
  const void *args;
} one_launch;

static int launch_one(dt_tape *tape, const void *data) {
  const one_launch *launch = data;
  dt_launch(tape, launch->kernel, launch->shape, launch->args);
  return 0;
}

dt_status dt_abi_check_kernel(dt_tape *tape, const dt_kernel *kernel, dt_shape shape,
                              const void *args, const dt_check_options *options,
                              size_t options_bytes, dt_check_result *result, size_t result_bytes) {
  DTI_HOLD(tape);
  const one_launch launch = {kernel, shape, args};
  if (tape)
    dti_check_kernel(tape, "dt_check_kernel", kernel, args);
  return dt_abi_check(tape, launch_one, &launch, options, options_bytes, result, result_bytes);
}
