/* The gradients of arrays in the CPU's deterministic sweep. One worker takes a block's records in a
 * fixed order, so its adjoints, and those of dt_shared, are the same on every run as they are. */
#ifndef DEVTAPE_SRC_CPU_DETERMINISTIC_H
#define DEVTAPE_SRC_CPU_DETERMINISTIC_H

#include "devtape/private/format/exact_sums.h"

/* Fewer elements are gathered sooner than workers start. */
#define ELEMENTS_FOR_WORKERS 4096U

static void join_deterministic_sweep(dti_sweeper *s, const dt_tape *tape, const dti_plan *plan,
                                     const dti_worker *worker) {
  s->exact.accumulators = tape->sums.accumulators.by_slot;
  s->exact.worker = (uint32_t)(worker - ((const dti_cpu *)tape->context)->workers);
  s->exact.workers = (uint32_t)dti_workers_for(tape, plan->blocks);
}

DTI_INLINE const dti_accumulator *accumulator_of(const dti_sweeper *s, const dti_record *r) {
  return &s->exact.accumulators[r->a % DTI_MAX_SLOTS];
}

DTI_INLINE uint64_t *cell_of(const dti_accumulator *accumulator, const dti_record *r) {
  return accumulator->cells + accumulator->first + dti_first_index(r->code, r->a, r->b);
}

DTI_INLINE void dti_add_to_gradient(dti_sweeper *s, const dti_record *r) {
  if (in_shared(r)) {
    *shared_adjoint(s, r) += s->g;
    return;
  }
  const dti_accumulator *accumulator = accumulator_of(s, r);
  dti_check_ordered(s->launch, &s->exact.accumulators[accumulator->root]);
  if (s->g == 0)
    return;
  uint32_t copies = dti_may_use_copies(s->launch, accumulator) ? accumulator->copies : 1;
  dti_touch_range(accumulator);
  dti_add_digits(accumulator,
                 cell_of(accumulator, r) +
                     (s->exact.worker & (copies - 1)) * accumulator->copy_words,
                 dti_split(s->g), copies < s->exact.workers);
  if (DTI_RARELY(dti_turn_to_check_bins(s->exact.adds++)))
    dti_check_bins(accumulator, cell_of(accumulator, r), s->launch->state, s->launch->stamp);
}

DTI_INLINE dt_real dti_read_gradient(dti_sweeper *s, const dti_record *r, bool clear) {
  if (in_shared(r))
    return read_shared_adjoint(s, r, clear);
  dt_real *cell = gradient_of(s, r);
  double gradient = *cell;
  if (clear)
    *cell = 0;
  const dti_accumulator *accumulator = accumulator_of(s, r);
  uint64_t bins = dti_read_latest(&accumulator->touched->bins);
  gradient += dti_exact_total(accumulator, cell_of(accumulator, r), bins, 1, clear);
  return (dt_real)gradient;
}

/* NOLINTNEXTLINE(misc-definitions-in-headers): one file includes this for each precision */
void DTI_TAG(dti_cpu_gather)(dt_tape *tape, bool to_values) {
  const dti_accumulators *accumulators = &tape->sums.accumulators;
  for (uint32_t *count = accumulators->list; *count; --*count) {
    const dti_accumulator *root = &accumulators->by_slot[accumulators->list[*count]];
    const dti_touched touched = *root->touched;
    *root->touched = (dti_touched){0};
    if (!touched.bins)
      continue;
    dt_real *target = to_values ? root->values : tape->arrays.info[root->root].grad;
    uint64_t first = ~touched.first_inverted;
#pragma omp parallel for num_threads(                                                              \
    dti_workers_for(tape, (touched.end - first) / ELEMENTS_FOR_WORKERS + 1))
    for (uint64_t i = first; i < touched.end; i++)
      dti_gather_element(root, target, i, touched.bins, to_values ? 0 : tape->sweeps);
  }
}

#endif
