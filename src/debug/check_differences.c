/* Finite differences along one direction, and what they say about the tape's slope.
 *
 * No one step suits all functions, so there is a ladder of them. The tape is right if any step
 * agrees with it. It is wrong only if neighbouring steps agree far better with each other than with
 * it, and the slopes to the left and to the right don't account for the gap. */
#include "check.h"

#define RUNGS 7
#define FIRST_RUNG 2  /* takes dt_check_options.step */
#define WIDER_RUNGS 2 /* by default the widest step then stays below the value itself */
#define RATIO 3.7     /* not whole, so that steps don't round alike */

/* Slopes by one step. */
typedef struct {
  double by_tape, central, left, right;
  double noise; /* what the rounding of the outputs alone makes of `central` */
  double step;
  double grain; /* of the weighted outputs that it moved */
} rung;

/* How far element i moves in a step of 1. */
double dti_check_component(const dti_checker *c, const dti_heading *d, size_t i) {
  double size = fabs(dti_cell(c->tape, d->array->values, i));
  if (!isfinite(size) ||
      (d->zeros && d->count > 1 && dti_cell(c->tape, d->array->gradient, i) != 0))
    return 0;
  if (size == 0 || d->coarse)
    size = fmax(size, d->coarse ? fmax(d->array->size, 1) : d->array->size);
  /* A sum that starts at 0 has to move by enough to show in its end value. */
  if (d->coarse && d->array->weights && dti_cell(c->tape, d->array->weights, i) != 0)
    size = fmax(size, fabs(dti_cell(c->tape, d->array->base, i)));
  double random = dti_check_random(c, d->array->slot, d->number, i);
  if (d->number == 0)
    random = dti_cell(c->tape, d->array->gradient, i) < 0 ? -fabs(random) : fabs(random);
  return d->count == 1 ? size : size * random;
}

/* The prediction is for the step as it was rounded. */
static dti_change take_step(dti_checker *c, const dti_heading *d, double step) {
  const dt_tape *tape = c->tape;
  dti_checked *moved = d->array;
  double predicted = 0;
  memcpy(moved->now, moved->values, moved->len * tape->real_bytes);
  for (size_t i = d->first; i < d->first + d->count; i++) {
    double value = dti_cell(tape, moved->values, i), component = dti_check_component(c, d, i);
    if (component == 0)
      continue;
    dti_set_cell(tape, moved->now, i, value + step * component);
    predicted += dti_cell(tape, moved->gradient, i) * (dti_cell(tape, moved->now, i) - value);
  }
  return dti_check_change(c, moved, predicted);
}

static rung measure(dti_checker *c, const dti_heading *d, int k) {
  double step = c->options.step * pow(RATIO, FIRST_RUNG - k + (d->wide ? WIDER_RUNGS : 0));
  dti_change up = take_step(c, d, step), down = take_step(c, d, -step);
  /* Where the tape's slope is 0, outputs that did not move put no rounding into it. */
  double unmoved = d->zeros && d->count > 1 ? 0 : c->largest_term;
  return (rung){(up.predicted - down.predicted) / (2 * step),
                (up.measured - down.measured) / (2 * step),
                -down.measured / step,
                up.measured / step,
                c->epsilon * fmax(sqrt(up.squares + down.squares), unmoved) / (2 * step),
                step,
                c->epsilon * sqrt(up.squares + down.squares)};
}

static double miss(const rung *r) { return r->central - r->by_tape; }
static double gap(const rung *r) { return fabs(r->right - r->left); }
static double size_of(const rung *r) { return fmax(fabs(r->central), fabs(r->by_tape)); }

/* With random signs, the slope grows as the root of the number of elements. */
static double tolerance_of(const dti_checker *c, const dti_heading *d) {
  return c->options.tolerance *
         (d->strict ? fmin(1, sqrt(DTI_STRICT_ELEMENTS / (double)d->count)) : 1);
}

static dti_finding finding(const dti_checker *c, dt_verdict verdict, const rung *r) {
  bool proven = size_of(r) > r->noise && fabs(miss(r)) <= c->options.tolerance * size_of(r);
  return (dti_finding){verdict,  r->by_tape,        r->central, r->left,
                       r->right, c->largest_weight, r->grain,   proven};
}

/* How much the rung k and the next smaller step disagree. */
static double doubt_at(const rung *rungs, int k) {
  const rung *large = &rungs[k], *small = &rungs[k + 1];
  return small->noise + fabs(isfinite(large->by_tape) ? miss(large) - miss(small)
                                                      : large->central - small->central);
}

/* Steps far wider than a feature agree with each other too. Smaller ones then tell another story,
 * by more than their greater noise allows. */
static bool is_contradicted(const rung *rungs, int k) {
  for (int j = k + 2; j < RUNGS; j++)
    if (fabs(miss(&rungs[j]) - miss(&rungs[k + 1])) >
        fabs(miss(&rungs[k + 1])) / 2 + 4 * doubt_at(rungs, k) * pow(RATIO, j - k - 1))
      return true;
  return false;
}

/* Steps that move the outputs by a last place or two can agree by chance. Two larger ones that both
 * come much nearer to the tape show that up. */
static bool is_outvoted(const rung *rungs, int k) {
  double half = fabs(miss(&rungs[k + 1])) / 2;
  for (int j = 0; j + 1 < k; j++)
    if (fabs(miss(&rungs[j])) < half && fabs(miss(&rungs[j + 1])) < half)
      return true;
  return false;
}

/* A function that cancels inside rounds more coarsely than its outputs let on. If some step that
 * should have changed them did not, the least change that was seen is the grain. */
static void add_grain(rung *rungs) {
  double grain = INFINITY;
  bool stuck = false;
  for (const rung *r = rungs; r < rungs + RUNGS; r++) {
    stuck |= r->by_tape != 0 && r->left == 0 && r->right == 0;
    grain = r->left != 0 ? fmin(grain, fabs(r->left) * r->step) : grain;
    grain = r->right != 0 ? fmin(grain, fabs(r->right) * r->step) : grain;
  }
  for (rung *r = rungs; stuck && isfinite(grain) && r < rungs + RUNGS; r++)
    r->noise = fmax(r->noise, grain / (2 * r->step));
}

/* Among gradients of 0, a step that moved no output has no noise, and would outweigh all others.
 * But its change may have been rounded away in the outputs that wider steps move. */
static void doubt_flat_rungs(rung *rungs) {
  for (int k = 1; k < RUNGS; k++)
    if (rungs[k].grain == 0)
      rungs[k].noise = fmax(rungs[k].noise, rungs[k - 1].noise * RATIO);
}

/* The gap between the two sides shrinks with the step on a smooth function. It stays at a kink, and
 * grows at a jump, as it does in noise: but there it differs from rung to rung. */
static bool is_kink(const rung *rungs, int k) {
  const rung *large = &rungs[k], *small = &rungs[k + 1];
  double growth = gap(small) / gap(large);
  return gap(small) > 32 * small->noise && gap(small) >= 1.5 * fabs(miss(small)) &&
         (fabs(growth - 1) < 0.5 || fabs(growth / RATIO - 1) < 0.1);
}

/* The slope that a direction of this many elements would have, were it like the rest. */
double dti_check_typical_slope(const dti_checker *c, const dti_heading *d) {
  double squares = 0;
  for (size_t i = 0; i < d->array->len; i++) {
    double term = dti_cell(c->tape, d->array->gradient, i) * dti_check_component(c, d, i);
    squares += isfinite(term) ? term * term : 0;
  }
  return sqrt(squares / (double)d->array->len * (double)d->count);
}

/* The smaller of the two widest steps, since it takes two to show a fault. */
double dti_check_reach(const dti_checker *c, bool wide) {
  return c->options.step * pow(RATIO, FIRST_RUNG + (wide ? WIDER_RUNGS : 0) - 1);
}

static dti_finding judge(dti_checker *c, const dti_heading *d, const rung *rungs) {
  int best = -1;
  for (int k = 0; k + 1 < RUNGS; k++)
    if (isfinite(doubt_at(rungs, k)) && !is_contradicted(rungs, k) &&
        (best < 0 || doubt_at(rungs, k) < doubt_at(rungs, best)))
      best = k;
  /* Every step left the function's domain, so the point is on its edge. */
  if (best < 0)
    return finding(c, DT_CHECK_KINK, &rungs[FIRST_RUNG]);
  const rung *r = &rungs[best + 1];
  double doubt = doubt_at(rungs, best), tolerance = tolerance_of(c, d);
  if (!isfinite(r->by_tape))
    return finding(c, doubt <= fabs(r->central) / 10 + r->noise ? DT_CHECK_WRONG : DT_CHECK_KINK,
                   r);
  /* Where runs differ, the first can lie apart from all others, like the tip of a kink. */
  if (is_kink(rungs, best))
    return finding(
        c, gap(r) * r->step > 4 * dti_check_scatter(c) ? DT_CHECK_KINK : DT_CHECK_UNCLEAR, r);
  /* A strict direction only starts a search for an element, so a suspicion will do. */
  double caution = d->strict && d->count > 1 ? 2 : 8;
  if (fabs(miss(r)) > caution * doubt + tolerance * size_of(r))
    return finding(c, is_outvoted(rungs, best) ? DT_CHECK_UNCLEAR : DT_CHECK_WRONG, r);
  bool sharp = doubt <= fmax(size_of(r), dti_check_typical_slope(c, d)) / 50 ||
               (r->by_tape == 0 && doubt <= tolerance);
  return finding(c, sharp ? DT_CHECK_RIGHT : DT_CHECK_UNCLEAR, r);
}

static dti_finding climb(dti_checker *c, const dti_heading *d) {
  rung rungs[RUNGS];
  for (int turn = 0; turn < RUNGS; turn++) {
    int k = (FIRST_RUNG + turn) % RUNGS;
    rungs[k] = measure(c, d, k);
    /* A step too small to change anything proves nothing. Nor does a later one in a strict
     * direction, where its own error can cancel the fault. */
    bool telling = turn == 0 || (!d->strict && size_of(&rungs[k]) > rungs[k].noise);
    if (c->tape->status != DT_OK ||
        (telling && isfinite(miss(&rungs[k])) &&
         fabs(miss(&rungs[k])) <= tolerance_of(c, d) * size_of(&rungs[k])))
      return finding(c, DT_CHECK_RIGHT, &rungs[k]);
  }
  add_grain(rungs);
  if (d->zeros && d->count > 1)
    doubt_flat_rungs(rungs);
  return judge(c, d, rungs);
}

static double length_of(const dti_checker *c, dti_heading d, bool coarse) {
  double length = 0;
  d.coarse = coarse;
  for (size_t i = d.first; i < d.first + d.count; i++)
    length += fabs(dti_check_component(c, &d, i));
  return length;
}

/* Whether the fault that coarse steps show would have stood out in the fine ones. It may then lie
 * beyond a narrow flat, such as that of a threshold. */
static bool would_have_shown(const dti_checker *c, const dti_heading *d,
                             const dti_finding *coarse) {
  double fine_step = c->options.step * length_of(c, *d, false) / length_of(c, *d, true);
  return fabs(coarse->by_differences - coarse->by_tape) * fine_step > 16 * coarse->grain;
}

/* Steps relative to a value near 0 can drown in rounding, or be lost in it altogether. Those get a
 * second, coarse try. Such steps are too wide to cast doubt on what the fine ones found right. */
static dti_finding climb_both_ladders(dti_checker *c, dti_heading *d) {
  d->coarse = false;
  dti_finding fine = climb(c, d);
  bool lost = fine.verdict == DT_CHECK_WRONG && fine.by_differences == 0;
  bool unproven = fine.verdict == DT_CHECK_RIGHT && !fine.proven;
  if (fine.verdict != DT_CHECK_UNCLEAR && !lost && !unproven)
    return fine;
  d->coarse = true;
  dti_finding coarse = climb(c, d);
  d->coarse = unproven ? coarse.verdict == DT_CHECK_WRONG || coarse.proven
                       : coarse.verdict != DT_CHECK_KINK && coarse.verdict != fine.verdict;
  bool flat = unproven && fine.by_differences == 0;
  if (flat && coarse.verdict == DT_CHECK_WRONG && would_have_shown(c, d, &coarse))
    coarse.verdict = DT_CHECK_UNCLEAR;
  return d->coarse ? coarse : fine;
}

/* The rounding of a large output hides a fault in a small one, since the tape may have a slope for
 * both. So this looks again, at the sum of only those outputs that the direction moves. */
static dti_finding look_closer(dti_checker *c, dti_heading *d, dti_finding found) {
  double largest_term = c->largest_term;
  dti_heading near = *d;
  take_step(c, d, c->options.step * pow(RATIO, FIRST_RUNG));
  dti_check_weigh(c, true);
  bool worth_it = c->largest_term > 0 && c->largest_term < largest_term / 4;
  if (worth_it && dti_check_run(c, NULL) && dti_check_sweep(c)) {
    dti_finding closer = climb_both_ladders(c, &near);
    if (closer.verdict == DT_CHECK_WRONG) {
      found = closer;
      *d = near;
    }
  }
  dti_check_weigh(c, false);
  if (worth_it && c->tape->status == DT_OK && dti_check_run(c, NULL))
    dti_check_sweep(c);
  return found;
}

dti_finding dti_check_direction(dti_checker *c, dti_heading *d) {
  dti_finding found = climb_both_ladders(c, d);
  bool unproven = found.verdict == DT_CHECK_RIGHT && !found.proven;
  return unproven && d->count == 1 && c->tape->status == DT_OK ? look_closer(c, d, found) : found;
}
