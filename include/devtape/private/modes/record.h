/* The mode of dt_launch: derivatives go to the tape, as recorder/chain_rule.h describes. Each
 * operation makes at most one call as a rule, and the call holds all of the branches. */
#ifndef DEVTAPE_MODES_RECORD_H
#define DEVTAPE_MODES_RECORD_H

#include "../recorder/write_accesses.h"
#include "../recorder/write_flags.h"
#include "mode.h"

#if DTI_HAS_DETERMINISTIC
#include "../recorder/exact_adds.h"
#endif

DTI_INLINE void dti_record_begin(dt_thread *t) {
  t->dti_mode = DTI_MODE_RECORD;
  dti_open_stream(t, true);
}

DTI_INLINE dti_term dti_record_unary(dt_thread *t, dti_term x, dt_real slope) {
  return dti_join_one(t->dti_stream, x.scale, x.id, slope);
}

DTI_INLINE dti_term dti_record_binary(dt_thread *t, dti_term a, dt_real slope_a, dti_term b,
                                      dt_real slope_b) {
  return dti_join_products(t->dti_stream, a.scale, a.id, slope_a, b.scale, b.id, slope_b,
                           ++t->dti_sums);
}

DTI_INLINE dti_term dti_record_unary_over(dt_thread *t, dti_term x, dt_real dividend,
                                          dt_real divisor) {
  return dti_join_one_over(t->dti_stream, x.scale, x.id, dividend, divisor);
}

DTI_INLINE dti_term dti_record_quotient(dt_thread *t, dti_term a, dti_term b, dt_real quotient,
                                        dt_real divisor) {
  return dti_join_quotient(t->dti_stream, a.scale, a.id, b.scale, b.id, quotient, divisor,
                           ++t->dti_sums);
}

DTI_INLINE dti_term dti_record_sum(dt_thread *t, dti_term a, dti_term b) {
  return dti_join_sum(t->dti_stream, a.scale, a.id, b.scale, b.id, ++t->dti_sums);
}

/* The derivative of an operation on the first n of DTI_CHUNK operands. */
DTI_INLINE dti_term dti_record_chunk(dt_thread *t, uint32_t form, dt_real factor, int n,
                                     const dti_operand_term *x) {
  dti_stream_handle stream = t->dti_stream;
  uint32_t count = t->dti_sums;
  if (n <= 2)
    return dti_join_two(stream, form, factor, count, x[0], x[1]);
  if (n <= 4)
    return dti_join_four(stream, form, factor, count, x[0], x[1], x[2], x[3]);
  if (n <= 6)
    return dti_join_six(stream, form, factor, count, x[0], x[1], x[2], x[3], x[4], x[5]);
  return dti_join_eight(stream, form, factor, count, x[0], x[1], x[2], x[3], x[4], x[5], x[6],
                        x[7]);
}

/* Fills x with the inputs of a combination from `first` on, and with constants after the last. gcc
 * can see the size of the inputs without seeing their count, and would then warn. */
#if !DTI_ON_GPU
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Warray-bounds"
#endif
DTI_INLINE void dti_take_operands(dti_combination c, int first, int places, dti_operand_term *x) {
  DTI_UNROLL
  for (int k = 0; k < places; k++) {
    x[k].term = first + k < c.n ? dti_term_of(c.inputs[first + k]) : dti_make_term(0, 0);
    x[k].slope = first + k < c.n ? dti_slope_in(c, first + k) : 0;
  }
}
#if !DTI_ON_GPU
#pragma GCC diagnostic pop
#endif

DTI_INLINE dt_var dti_record_combine(dt_thread *t, dti_combination c) {
  dti_term total = {0, 0};
  DTI_UNROLL
  for (int first = 0; first < c.n; first += DTI_CHUNK) {
    dti_operand_term x[DTI_CHUNK];
    dti_take_operands(c, first, DTI_CHUNK, x);
    t->dti_sums++;
    dti_term part =
        dti_record_chunk(t, c.slopes ? DTI_FORM_VARIABLES : DTI_FORM_SUM, c.factor, c.n - first, x);
    total = first ? dti_record_sum(t, total, part) : part;
  }
  return dti_var(c.value, total);
}

/* One chunk of a Jacobian's row, which a GPU tries inline. */
DTI_INLINE dti_term dti_record_row_chunk(dt_thread *t, dt_real factor, int n,
                                         const dti_operand_term *x, uint32_t expected) {
  n = n < DTI_CHUNK ? n : DTI_CHUNK;
  t->dti_sums++;
  if (DTI_ON_GPU) {
    dti_written written = dti_try_row_first(t->dti_stream, (uint32_t)(n + 1) / 2, x,
                                            expected & ((1U << n) - 1), factor);
    if (!DTI_RARELY(written.need))
      return dti_make_term(1, written.id);
  }
  return dti_record_chunk(t, DTI_FORM_VARIABLES, factor, n, x);
}

/* A row of a fold's Jacobian, whose factor is a power of two. Each chunk after the first has the
 * one before it as an operand. */
DTI_INLINE dt_var dti_record_row(dt_thread *t, dti_combination c, uint32_t reached) {
  dti_operand_term x[DTI_CHUNK];
  dti_take_operands(c, 0, DTI_CHUNK, x);
  dti_term total = dti_record_row_chunk(t, c.factor, c.n, x, reached);
  DTI_UNROLL
  for (int first = DTI_CHUNK; first < c.n; first += DTI_CHUNK - 1) {
    x[0] = DTI_LITERAL(dti_operand_term, total, 1 / c.factor);
    dti_take_operands(c, first, DTI_CHUNK - 1, x + 1);
    uint32_t earlier = (reached & ((1U << first) - 1)) != 0;
    total = dti_record_row_chunk(t, c.factor, c.n - first + 1, x, reached >> first << 1 | earlier);
  }
  return dti_var(c.value, total);
}

DTI_INLINE dt_var dti_record_ternary(dt_thread *t, dti_combination c) {
  dti_operand_term x = {dti_term_of(c.inputs[0]), c.slopes[0]},
                   y = {dti_term_of(c.inputs[1]), c.slopes[1]},
                   z = {dti_term_of(c.inputs[2]), c.slopes[2]};
  return dti_var(c.value, dti_join_three(t->dti_stream, x, y, z, ++t->dti_sums));
}

/* A chosen constant takes the other's id with its scale of 0, since ids that are equal across a
 * warp make a shorter tape. */
DTI_INLINE dt_var dti_record_select(bool condition, dt_var a, dt_var b) {
  uint32_t id = a.dti_id && b.dti_id ? condition ? a.dti_id : b.dti_id : a.dti_id | b.dti_id;
  return dti_var(condition ? a.dti_value : b.dti_value,
                 dti_make_term(condition ? a.dti_scale : b.dti_scale, id));
}

/* The header's field a for `count` elements. */
DTI_INLINE uint32_t dti_array_word(dti_access at, uint32_t count) {
  return at.array->dti_which.slot | dti_high(at.index) << DTI_SLOT_BITS |
         (count - 1) << DTI_COUNT_SHIFT;
}

DTI_INLINE uint32_t dti_index_word(dti_access at) {
  return (uint32_t)at.index + at.array->dti_which.first;
}

DTI_INLINE void dti_record_load(dt_thread *t, dti_access at, int n, dt_var *out) {
  uint32_t last = 0;
  if (at.inside & (at.array->dti_which.active != 0))
    last = dti_write_loads(t->dti_stream, dti_array_word(at, (uint32_t)n), (uint32_t)n,
                           dti_index_word(at));
  DTI_UNROLL
  for (int k = 0; k < n; k++)
    out[k] = dti_var(out[k].dti_value,
                     dti_make_term(last ? 1 : 0, last ? last - (uint32_t)(n - 1 - k) : 0));
}

/* The store of a constant is taped too, since it ends the life of the element's gradient. */
DTI_INLINE void dti_record_output(dt_thread *t, dti_access at, bool adds, dt_var v) {
  const dti_identity *identity = &at.array->dti_which;
  dti_check_target(t, at, v);
  if (!at.inside)
    return;
  /* The flag of an add tells the host of a sum that depends on the order of threads. */
  bool unordered = adds;
#if DTI_HAS_DETERMINISTIC
  unordered &= !dti_accumulator_of(t, at.array);
#endif
  dti_flag_written(t, identity->entry, unordered);
  if (identity->active && (!adds || v.dti_id))
    dti_write_output(t->dti_stream, dti_array_word(at, 1) | (adds ? DTI_ADDS : 0),
                     dti_index_word(at), dti_term_of(v));
}

/* `total`, with the derivative of the n elements times their weights added to its own. */
DTI_INLINE dt_var dti_record_products(dt_thread *t, dt_var total, dti_access at,
                                      const dt_real *weights, size_t n) {
  dti_term sum = dti_term_of(total);
  DTI_NO_UNROLL
  for (size_t k = 0; at.array->dti_which.active && k < n; k += DTI_MOST_PRODUCTS) {
    uint32_t count = n - k < DTI_MOST_PRODUCTS ? (uint32_t)(n - k) : DTI_MOST_PRODUCTS;
    uint32_t id = dti_write_products(t->dti_stream, dti_array_word(at, count), count,
                                     dti_index_word(at), weights + k);
    sum = dti_record_sum(t, sum, dti_make_term(1, id));
    at.index += count;
  }
  return dti_var(total.dti_value, sum);
}

#endif
