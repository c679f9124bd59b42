/* The chain rule while recording: how slopes become a pending scale or a record.
 *
 * A variable's term is the id of a record, and its derivative by that record's variable. An
 * operation whose operands have at most one id between them only changes the scale. That multiplies
 * slopes forwards, and such a product can leave the range of the type where the sweep's, taken
 * backwards, would not. So there the operand first gets a record of its own, and the scale starts
 * again at 1. `count` is the number of the thread's sums so far: see dti_counted_sum. */
#ifndef DEVTAPE_RECORDER_CHAIN_RULE_H
#define DEVTAPE_RECORDER_CHAIN_RULE_H

#include "write_links.h"

DTI_INLINE dti_term dti_link_terms(dti_stream_handle stream, uint32_t form, dti_term a,
                                   dti_term b) {
  dti_link link = {a.id, b.id, a.scale, b.scale};
  return dti_make_term(1, dti_write_links(stream, form, 1, &link));
}

/* The same in less code, for where it is rare. */
DTI_INLINE uint32_t dti_link_rarely(dti_stream_handle stream, dti_term a, dti_term b) {
  dti_link link = {a.id, b.id, a.scale, b.scale};
  return dti_retry_links(stream, dti_refused(DTI_AGAIN), DTI_FORM_VARIABLES, 1, &link);
}

/* The derivative of an operation on x alone, in any case. */
DTI_INLINE dti_term dti_times_any_slope(dti_stream_handle stream, dti_term x, dt_real slope) {
  if (!dti_leaves_range(x.scale, slope) || DTI_MATH(fabs)(x.scale) == 1)
    return dti_make_term(dti_times(x.scale, slope), x.id);
  return dti_make_term(slope, dti_link_rarely(stream, x, dti_make_term(1, 0)));
}

DTI_OUTLINE dti_term dti_times_extreme_slope(dti_stream_handle stream, dti_term x, dt_real slope) {
  return dti_times_any_slope(stream, x, slope);
}

/* The same with the usual cases first. A zero factor wins over infinity and NaN. */
DTI_INLINE dti_term dti_times_slope(dti_stream_handle stream, dti_term x, dt_real slope) {
  dt_real product = x.scale * slope;
  bool zero = dti_is_zero(x.scale) || dti_is_zero(slope);
  if (DTI_RARELY(!zero & !dti_is_normal(product)))
    return dti_times_extreme_slope(stream, x, slope);
  return dti_make_term(zero ? 0 : product, x.id);
}

DTI_PREDICATE dti_two_ids(dti_term a, dti_term b) {
  return (a.id != 0) & (b.id != 0) & (a.id != b.id);
}

DTI_PREDICATE dti_is_short_sum(uint32_t count) { return !DTI_IS_FLOAT || count <= DTI_LONG_SUM; }

/* Whether the scales of two terms with one id may simply be added. */
DTI_PREDICATE dti_adds_plainly(dt_real a, dt_real b, uint32_t count) {
  return dti_is_zero(a) | dti_is_zero(b) | (dti_is_normal(a + b) & dti_is_short_sum(count));
}

/* The derivative of an operation on a and b, in any case. Two scales of one id stay apart if their
 * sum would overflow or lose digits. On a GPU, calls within calls take registers from the whole
 * kernel, however rare they are, so all of it is inlined here. */
DTI_OUTLINE dti_term dti_join_carefully(dti_stream_handle stream, dti_term a, dt_real slope_a,
                                        dti_term b, dt_real slope_b, uint32_t count) {
  a = dti_times_any_slope(stream, a, slope_a);
  b = dti_times_any_slope(stream, b, slope_b);
  dt_real sum = dti_counted_sum(a.scale, b.scale, count);
  bool leaves_range = !dti_is_normal(sum) && dti_is_normal(a.scale) && dti_is_normal(b.scale) &&
                      a.scale != -b.scale;
  if (dti_two_ids(a, b) || leaves_range)
    return dti_make_term(1, dti_link_rarely(stream, a, b));
  return dti_make_term(sum, a.id | b.id);
}

/* The derivatives of an operation on x, of a + b, and of an operation on a and b, with the usual
 * cases first. They take terms as their two fields, which gcc compiles faster than structs. */
DTI_PER_OPERATION dti_term dti_join_one(dti_stream_handle stream, dt_real scale, uint32_t id,
                                        dt_real slope) {
  return dti_times_slope(stream, dti_make_term(scale, id), slope);
}

DTI_PER_OPERATION dti_term dti_join_sum(dti_stream_handle stream, dt_real scale_a, uint32_t a,
                                        dt_real scale_b, uint32_t b, uint32_t count) {
  dti_term x = {scale_a, a}, y = {scale_b, b};
  count = dti_sum_number(stream, count);
  if (dti_two_ids(x, y))
    return dti_link_terms(stream, DTI_FORM_SUM, x, y);
  if (DTI_RARELY(!dti_adds_plainly(scale_a, scale_b, count)))
    return dti_join_carefully(stream, x, 1, y, 1, count);
  return dti_make_term(scale_a + scale_b, a | b);
}

DTI_INLINE dti_term dti_join_with_slopes(dti_stream_handle stream, dt_real scale_a, uint32_t a,
                                         dt_real slope_a, dt_real scale_b, uint32_t b,
                                         dt_real slope_b, uint32_t count) {
  dti_term x = {scale_a * slope_a, a}, y = {scale_b * slope_b, b};
  count = dti_sum_number(stream, count);
  bool normal_x = dti_is_normal(x.scale), normal_y = dti_is_normal(y.scale);
  /* A constant has the scale 0, so a normal product has an id. */
  if (!(normal_x & normal_y & (a != b))) {
    if (normal_x & normal_y & dti_is_normal(x.scale + y.scale) & dti_is_short_sum(count))
      return dti_make_term(x.scale + y.scale, a);
    bool zero_x = dti_is_zero(scale_a) | dti_is_zero(slope_a),
         zero_y = dti_is_zero(scale_b) | dti_is_zero(slope_b);
    bool usual = (normal_x | zero_x) & (normal_y | zero_y);
    x.scale = zero_x ? 0 : x.scale;
    y.scale = zero_y ? 0 : y.scale;
    if (!(usual & dti_two_ids(x, y))) {
      if (DTI_RARELY(!(usual & dti_adds_plainly(x.scale, y.scale, count))))
        return dti_join_carefully(stream, dti_make_term(scale_a, a), slope_a,
                                  dti_make_term(scale_b, b), slope_b, count);
      return dti_make_term(x.scale + y.scale, a | b);
    }
  }
  return dti_link_terms(stream, DTI_FORM_PRODUCT, x, y);
}

DTI_PER_OPERATION dti_term dti_join_products(dti_stream_handle stream, dt_real scale_a, uint32_t a,
                                             dt_real slope_a, dt_real scale_b, uint32_t b,
                                             dt_real slope_b, uint32_t count) {
  return dti_join_with_slopes(stream, scale_a, a, slope_a, scale_b, b, slope_b, count);
}

DTI_OUTLINE dti_term dti_times_extreme_quotient(dti_stream_handle stream, dti_term x,
                                                dt_real dividend, dt_real divisor) {
  dti_factors slope = dti_quotient_factors(dividend, divisor);
  return dti_times_extreme_slope(stream, dti_times_extreme_slope(stream, x, slope.first),
                                 slope.second);
}

/* The derivative of an operation on x whose slope is dividend / divisor. */
DTI_PER_OPERATION dti_term dti_join_one_over(dti_stream_handle stream, dt_real scale, uint32_t id,
                                             dt_real dividend, dt_real divisor) {
  dt_real slope = dti_over_moderate(dividend, divisor), product = scale * slope;
  bool zero = dti_is_zero(scale);
  if (DTI_RARELY(!zero & !(dti_is_normal(slope) & dti_is_normal(product))))
    return dti_times_extreme_quotient(stream, dti_make_term(scale, id), dividend, divisor);
  return dti_make_term(zero ? 0 : product, id);
}

DTI_OUTLINE dti_term dti_join_extreme_quotient(dti_stream_handle stream, dti_term a, dti_term b,
                                               dt_real quotient, dt_real divisor, uint32_t count) {
  dti_factors by_a = dti_quotient_factors(1, divisor);
  a = dti_times_extreme_slope(stream, a, by_a.first);
  dti_factors by_b = dti_quotient_factors(-quotient, divisor);
  b = dti_times_extreme_slope(stream, b, by_b.first);
  return dti_join_carefully(stream, a, by_a.second, b, by_b.second, count);
}

/* The derivative of a / b, which is `quotient`. */
DTI_PER_OPERATION dti_term dti_join_quotient(dti_stream_handle stream, dt_real scale_a, uint32_t a,
                                             dt_real scale_b, uint32_t b, dt_real quotient,
                                             dt_real divisor, uint32_t count) {
  dt_real slope_a = dti_over_moderate(1, divisor), slope_b = -quotient * slope_a;
  if (DTI_RARELY(!(dti_is_normal(slope_a) & (dti_is_normal(slope_b) | dti_is_tiny(quotient)))))
    return dti_join_extreme_quotient(stream, dti_make_term(scale_a, a), dti_make_term(scale_b, b),
                                     quotient, divisor, dti_sum_number(stream, count));
  return dti_join_with_slopes(stream, scale_a, a, slope_a, scale_b, b, slope_b, count);
}

/* An operand of an operation on many variables. */
typedef struct DTI_TAG(dti_operand_term) {
  dti_term term;
  dt_real slope;
} dti_operand_term;

/* The derivative of an operation on n operands whose slopes are to be multiplied by `factor`, one
 * operand at a time, however large or small they are. They wait in memory, which spares registers.
 */
DTI_INLINE dti_term dti_join_in_turn(dti_stream_handle stream, uint32_t n,
                                     const dti_operand_term *operands, dt_real factor,
                                     uint32_t count) {
  dti_term total = {0, 0};
  count = dti_sum_number(stream, count);
  DTI_NO_UNROLL
  for (uint32_t k = 0; k < n; k++) {
    dti_operand_term x = operands[k];
    if (!x.term.id)
      continue;
    bool apart = dti_leaves_range(x.slope, factor);
    x.term = apart ? dti_times_extreme_slope(stream, x.term, factor) : x.term;
    total = dti_join_carefully(stream, total, 1, x.term, apart ? x.slope : x.slope * factor, count);
  }
  return total;
}

/* The links of an operation on 2 * `pairs` operands, whose slopes are all to be multiplied by
 * `factor`, which is at most 1. Returns whether the weights are in range. */
DTI_INLINE bool dti_weigh_pairs(uint32_t form, uint32_t pairs, const dti_operand_term *x,
                                dt_real factor, dti_link *links) {
  dt_real weights[DTI_CHUNK], sum = -(dt_real)0;
  bool ordinary = true;
  DTI_UNROLL
  for (uint32_t k = 0; k < 2 * pairs; k++) {
    dti_term term = x[k].term;
    dt_real weight = dti_opaque(term.scale * x[k].slope) * factor;
    ordinary &= dti_is_zero(term.scale) | dti_is_zero(x[k].slope) | !dti_is_tiny(weight);
    sum += weight;
    weights[k] = form == DTI_FORM_SUM && !term.id ? 1 : weight;
  }
  DTI_UNROLL
  for (uint32_t k = 0; k < pairs; k++) {
    dti_link link = {x[2 * k].term.id, x[2 * k + 1].term.id, weights[2 * k], weights[2 * k + 1]};
    links[k] = link;
  }
  return ordinary & dti_is_finite(sum);
}

DTI_INLINE bool dti_several_ids(uint32_t pairs, const dti_operand_term *x) {
  uint32_t any = 0, all = ~0U;
  if (dti_two_ids(x[0].term, x[1].term))
    return true;
  DTI_UNROLL
  for (uint32_t k = 0; k < 2 * pairs; k++) {
    any |= x[k].term.id;
    all &= x[k].term.id ? x[k].term.id : ~0U;
  }
  return any && any != all;
}

/* The derivative of such an operation. It takes one claim, unless it has one id or extreme weights.
 */
DTI_INLINE dti_term dti_join_pairs(dti_stream_handle stream, uint32_t form, uint32_t pairs,
                                   const dti_operand_term *x, dt_real factor, uint32_t count) {
  dti_link links[DTI_CHUNK / 2];
  if (!DTI_RARELY(!dti_weigh_pairs(form, pairs, x, factor, links) || !dti_several_ids(pairs, x)))
    return dti_make_term(1, dti_write_links(stream, form, pairs, links));
  dti_operand_term waiting[DTI_CHUNK];
  DTI_UNROLL
  for (uint32_t k = 0; k < 2 * pairs; k++)
    waiting[k] = x[k];
  return dti_join_in_turn(stream, 2 * pairs, waiting, factor, count);
}

/* The usual case of dti_join_pairs for a row of a Jacobian, in little enough code to inline. The
 * operands that have ids are those with a bit in `expected`, which fixes the layout when compiling.
 */
DTI_INLINE dti_written dti_try_row_first(dti_stream_handle stream, uint32_t pairs,
                                         const dti_operand_term *x, uint32_t expected,
                                         dt_real factor) {
  dti_term terms[DTI_CHUNK];
  dti_link links[DTI_CHUNK / 2];
  dt_real sum = -(dt_real)0;
  uint32_t first_id = 0, last_id = 0;
  bool usual = true;
  /* Where a loop over chunks is not unrolled, lanes can come here with different ones. */
  if (!dti_all_lanes_here() || !dti_same(DTI_ALL_LANES, pairs))
    return dti_refused(DTI_AGAIN);
  DTI_UNROLL
  for (uint32_t k = 0; k < 2 * pairs; k++) {
    terms[k] = dti_make_term(0, 0);
    if (!(expected >> k & 1))
      continue;
    last_id = x[k].term.id;
    first_id = expected & ((1U << k) - 1) ? first_id : last_id;
    terms[k] = dti_make_term(dti_opaque(x[k].term.scale * x[k].slope) * factor, last_id);
    usual &= (last_id != 0) & ((x[k].slope == 0) | !dti_is_tiny(terms[k].scale));
    sum += terms[k].scale;
  }
  DTI_UNROLL
  for (uint32_t k = 0; k < pairs; k++) {
    dti_term a = terms[2 * k], b = terms[2 * k + 1];
    links[k] = DTI_LITERAL(dti_link, a.id, b.id, a.scale, b.scale);
  }
  usual &= dti_is_finite(sum) & (first_id != last_id);
  return dti_try_links_in_rows(stream, usual, expected, pairs, links);
}

/* A function for each count, so that the operands come in registers. */
DTI_PER_OPERATION dti_term dti_join_two(dti_stream_handle stream, uint32_t form, dt_real factor,
                                        uint32_t count, dti_operand_term a, dti_operand_term b) {
  const dti_operand_term x[] = {a, b};
  return dti_join_pairs(stream, form, 1, x, factor, count);
}
DTI_PER_OPERATION dti_term dti_join_four(dti_stream_handle stream, uint32_t form, dt_real factor,
                                         uint32_t count, dti_operand_term a, dti_operand_term b,
                                         dti_operand_term c, dti_operand_term d) {
  const dti_operand_term x[] = {a, b, c, d};
  return dti_join_pairs(stream, form, 2, x, factor, count);
}
DTI_PER_OPERATION dti_term dti_join_six(dti_stream_handle stream, uint32_t form, dt_real factor,
                                        uint32_t count, dti_operand_term a, dti_operand_term b,
                                        dti_operand_term c, dti_operand_term d, dti_operand_term e,
                                        dti_operand_term f) {
  const dti_operand_term x[] = {a, b, c, d, e, f};
  return dti_join_pairs(stream, form, 3, x, factor, count);
}
DTI_PER_OPERATION dti_term dti_join_eight(dti_stream_handle stream, uint32_t form, dt_real factor,
                                          uint32_t count, dti_operand_term a, dti_operand_term b,
                                          dti_operand_term c, dti_operand_term d,
                                          dti_operand_term e, dti_operand_term f,
                                          dti_operand_term g, dti_operand_term h) {
  const dti_operand_term x[] = {a, b, c, d, e, f, g, h};
  return dti_join_pairs(stream, form, 4, x, factor, count);
}

/* The derivative of an operation on a, b and c. Two ids between them take one link, not two, so the
 * operands with one id are joined first. */
DTI_OUTLINE dti_term dti_join_three(dti_stream_handle stream, dti_operand_term a,
                                    dti_operand_term b, dti_operand_term c, uint32_t count) {
  bool ab = dti_two_ids(a.term, b.term), ac = dti_two_ids(a.term, c.term);
  if (ab && ac && dti_two_ids(b.term, c.term)) {
    dti_operand_term x[] = {a, b, c, {{0, 0}, 0}};
    return dti_join_pairs(stream, DTI_FORM_SUM, 2, x, 1, count);
  }
  dti_operand_term first = ab && ac ? c : a, second = ab && !ac ? c : b,
                   last = !ab  ? c
                          : ac ? a
                               : b;
  dti_term pair = dti_join_products(stream, first.term.scale, first.term.id, first.slope,
                                    second.term.scale, second.term.id, second.slope, count);
  dti_term third = dti_times_slope(stream, last.term, last.slope);
  return dti_join_sum(stream, pair.scale, pair.id, third.scale, third.id, count);
}

#endif
