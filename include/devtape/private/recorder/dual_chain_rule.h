/* The chain rule for variables with tangents. It writes only links, so the sweep is the usual one.
 *
 * A variable's value and its tangent each have a derivative on the tape. With R for a record:
 *
 *   the value's     scale R[id]
 *   the tangent's   scale R[tangent_id] + bend R[id]
 *
 * A bend is the tangent of a slope or of a scale. So it still takes two different ids to write
 * anything, and then three links stand where chain_rule.h has one.
 *
 * Where a bend is not finite, the tangent becomes NaN. That follows the variable to wherever it is
 * used, and is lost where it is multiplied by 0 or not chosen. */
#ifndef DEVTAPE_RECORDER_DUAL_CHAIN_RULE_H
#define DEVTAPE_RECORDER_DUAL_CHAIN_RULE_H

#include "chain_rule.h"

/* All of a variable but its value. Without an id, only the tangent can differ from 0. */
typedef struct DTI_TAG(dti_dual) {
  dt_real tangent, scale, bend;
  uint32_t id, tangent_id;
} dti_dual;

#define dti_dual_of(v)                                                                             \
  DTI_LITERAL(dti_dual, (v).dti_tangent, (v).dti_scale, (v).dti_bend, (v).dti_id,                  \
              (v).dti_tangent_id)

DTI_INLINE dt_var dti_dual_var(dt_real value, dti_dual d) {
  dt_var v = {value, d.scale, d.id, d.tangent_id, d.tangent, d.bend};
  return v;
}

/* The derivative of the tangent as one term. */
DTI_OUTLINE dti_term dti_term_of_tangent(dti_stream_handle stream, dti_dual x) {
  if (!x.tangent_id)
    return dti_make_term(x.bend, dti_is_zero(x.bend) ? 0 : x.id);
  if (dti_all(dti_active(), dti_is_zero(x.bend)))
    return dti_make_term(x.scale, x.tangent_id);
  return dti_link_terms(stream, DTI_FORM_PRODUCT, dti_make_term(x.scale, x.tangent_id),
                        dti_make_term(x.bend, x.id));
}

/* A variable from the terms of its value and its tangent, whose scales may differ. */
DTI_OUTLINE dti_dual dti_dual_from_terms(dti_stream_handle stream, dt_real tangent,
                                         dti_term of_value, dti_term of_tangent) {
  const dti_term none = {0, 0};
  dti_dual x = {tangent, of_value.scale, 0, of_value.id, of_tangent.id};
  if (!of_tangent.id || of_tangent.scale == of_value.scale)
    return x;
  x.id = of_value.scale == 1 ? x.id : dti_link_rarely(stream, of_value, none);
  x.tangent_id = of_tangent.scale == 1 ? x.tangent_id : dti_link_rarely(stream, of_tangent, none);
  x.scale = 1;
  return x;
}

/* The same where the tangent's term is a sum: by the operands' tangents, and by their values. If
 * neither took a record, the variable needs none. */
DTI_OUTLINE dti_dual dti_dual_from_three_terms(dti_stream_handle stream, dt_real tangent,
                                               dti_term of_value, dti_term by_tangents,
                                               dti_term by_values) {
  if (by_values.id == of_value.id && (!by_tangents.id || by_tangents.scale == of_value.scale))
    return DTI_LITERAL(dti_dual, tangent, of_value.scale, by_values.scale, of_value.id,
                       by_tangents.id);
  return dti_dual_from_terms(
      stream, tangent, of_value,
      dti_join_sum(stream, by_tangents.scale, by_tangents.id, by_values.scale, by_values.id, 0));
}

/* x times a slope with its bend, in any case. A zero factor wins. */
DTI_OUTLINE dti_dual dti_dual_times_extreme(dti_stream_handle stream, dti_dual x, dt_real slope,
                                            dt_real bend) {
  if (DTI_MATH(fabs)(x.scale) != 1 &&
      (dti_leaves_range(x.scale, slope) || dti_leaves_range(x.scale, bend))) {
    const dti_term own = {x.scale, x.id}, bent = {x.bend, x.id};
    if (x.tangent_id || !dti_is_zero(x.bend))
      x.tangent_id = dti_link_rarely(stream, dti_make_term(x.scale, x.tangent_id), bent);
    x.id = dti_link_rarely(stream, own, dti_make_term(1, 0));
    x.scale = 1;
    x.bend = 0;
  }
  x.bend = dti_times(x.bend, slope) + dti_times(x.scale, bend);
  x.scale = dti_times(x.scale, slope);
  x.tangent = dti_is_finite(x.bend) ? dti_times(x.tangent, slope) : (dt_real)DTI_NAN;
  return x;
}

DTI_INLINE dti_dual dti_dual_times_plainly(dti_dual x, dt_real slope, dt_real bend) {
  return DTI_LITERAL(dti_dual, x.tangent * slope, x.scale * slope, x.bend * slope + x.scale * bend,
                     x.id, x.tangent_id);
}

DTI_INLINE dti_dual dti_dual_times(dti_stream_handle stream, dti_dual x, dt_real slope,
                                   dt_real bend) {
  const dti_dual y = dti_dual_times_plainly(x, slope, bend);
  bool usual = (dti_is_normal(y.scale) | dti_is_zero(x.scale) | dti_is_zero(slope)) &
               dti_is_finite(y.tangent + y.scale + y.bend);
  return DTI_RARELY(!usual) ? dti_dual_times_extreme(stream, x, slope, bend) : y;
}

/* Whether the scales of a and b can be added, so that their sum needs no record. */
DTI_INLINE bool dti_duals_merge(dti_dual a, dti_dual b) {
  return !a.id || !b.id ||
         (a.id == b.id && a.tangent_id == b.tangent_id &&
          (dti_is_normal(a.scale + b.scale) || a.scale == -b.scale || !dti_is_normal(a.scale) ||
           !dti_is_normal(b.scale)));
}

DTI_INLINE dti_dual dti_merged_duals(dti_dual a, dti_dual b, uint32_t count) {
  dti_dual sum = {dti_counted_sum(a.tangent, b.tangent, count),
                  dti_counted_sum(a.scale, b.scale, count), dti_counted_sum(a.bend, b.bend, count),
                  a.id | b.id, a.tangent_id | b.tangent_id};
  return sum;
}

DTI_OUTLINE uint32_t dti_write_one_link(dti_stream_handle stream, dti_link link) {
  return dti_write_links(stream, DTI_FORM_PRODUCT, 1, &link);
}

/* The records of a + b, which are those of the tangent and then that of the value. `code` has the
 * rows of the scales, and `bends` those of the bends, which need no link if there are none. */
DTI_INLINE void dti_put_dual_links(dti_space space, dti_group group, uint32_t code, uint32_t bends,
                                   dti_link bent, dti_dual a, dti_dual b) {
  if (bends)
    dti_put_link(&space, group, bends | DTI_CARRY, bent);
  dti_put_link(&space, group, code,
               DTI_LITERAL(dti_link, a.tangent_id, b.tangent_id, a.scale, b.scale));
  dti_put_link(&space, group, code, DTI_LITERAL(dti_link, a.id, b.id, a.scale, b.scale));
}

/* One try at those records. Scales of 1 need no rows, and nor do bends of 0. */
DTI_INLINE dti_written dti_try_dual_links(dti_stream_handle stream, dti_try who, dti_dual a,
                                          dti_dual b) {
  const dti_group group = who.group;
  const bool by_lane = !who.first && !who.agree;
  const bool bent_a = !dti_all(group.mask, dti_is_zero(a.bend));
  const bool bent_b = !dti_all(group.mask, dti_is_zero(b.bend)), bent = bent_a | bent_b;
  const uint32_t scales = dti_weight_row(group, DTI_FORM_SUM, DTI_ROW_A, a.id, a.scale) |
                          dti_weight_row(group, DTI_FORM_SUM, DTI_ROW_B, b.id, b.scale);
  const uint32_t code = by_lane ? DTI_ROW_LINKS : scales;
  const uint32_t bends =
      by_lane && bent ? DTI_ROW_LINKS : (bent_a ? DTI_ROW_A : 0U) | (bent_b ? DTI_ROW_B : 0U);
  dti_space space = dti_claim_for(stream, who, bent ? 3 : 2,
                                  dti_row_bytes(group, bends) + 2 * dti_row_bytes(group, code));
  const dti_link link = {bent_a ? a.id : 0, bent_b ? b.id : 0, a.bend, b.bend};
  const uint32_t both = DTI_ROW_A | DTI_ROW_B;
  /* With all rows, as after a product, a GPU's code for constant places is a third as long. */
  if (space.real && DTI_ON_GPU && who.first && (code & bends) == both)
    dti_put_dual_links(space, group, both, both, link, a, b);
  else if (space.real)
    dti_put_dual_links(space, group, code, bends, link, a, b);
  return space.outcome;
}

DTI_INLINE bool dti_duals_agree(uint32_t mask, dti_dual a, dti_dual b) {
  bool same = dti_same_pair(mask, a.id, b.id);
  same &= dti_same_pair(mask, a.tangent_id, b.tangent_id);
  return same;
}

DTI_OUTLINE dti_written dti_try_dual_links_as_group(dti_stream_handle stream, dti_dual a,
                                                    dti_dual b) {
  const dti_group group = dti_group_of(dti_active());
  return dti_try_dual_links(stream, dti_later_try(group, dti_duals_agree(group.mask, a, b)), a, b);
}

/* Records a + b. */
DTI_INLINE dti_dual dti_link_duals(dti_stream_handle stream, dti_dual a, dti_dual b) {
  dti_dual sum = {a.tangent + b.tangent, 1, 0, 0, 0};
  if (!(a.tangent_id | b.tangent_id) && dti_is_zero(a.bend) && dti_is_zero(b.bend)) {
    sum.id = dti_write_one_link(stream, DTI_LITERAL(dti_link, a.id, b.id, a.scale, b.scale));
    return sum;
  }
  dti_written written = dti_refused(DTI_AGAIN);
  if (dti_all_lanes_here())
    written = dti_try_dual_links(stream, dti_first_try(dti_duals_agree(DTI_ALL_LANES, a, b)), a, b);
  DTI_UNTIL_WRITTEN(stream, written, dti_try_dual_links_as_group(stream, a, b));
  sum.id = written.id;
  sum.tangent_id = written.id - 1;
  return sum;
}

/* An operation on x, and one on a and b, from their slopes and the bends of those. */
DTI_PER_OPERATION dti_dual dti_join_dual(dti_stream_handle stream, dti_dual x, dt_real slope,
                                         dt_real bend) {
  return dti_dual_times(stream, x, slope, bend);
}

DTI_INLINE dti_dual dti_add_duals(dti_stream_handle stream, dti_dual a, dti_dual b,
                                  uint32_t count) {
  count = dti_sum_number(stream, count);
  return dti_duals_merge(a, b) ? dti_merged_duals(a, b, count) : dti_link_duals(stream, a, b);
}

DTI_OUTLINE dti_dual dti_join_dual_sum(dti_stream_handle stream, dti_dual a, dti_dual b,
                                       uint32_t count) {
  return dti_add_duals(stream, a, b, count);
}

/* A whole warp's try at the records of a product, which have all their rows. It takes half the
 * instructions of the way for any case. */
DTI_INLINE dti_written dti_try_full_links(dti_stream_handle stream, dti_dual a, dti_dual b) {
  const uint32_t both = DTI_ROW_A | DTI_ROW_B;
  if (!DTI_ON_GPU || !dti_all_lanes_here())
    return dti_refused(DTI_AGAIN);
  const dti_group group = dti_all_lanes();
  /* A constant has the scale 0, so a normal scale has an id. */
  const bool usual = dti_is_normal(a.scale) & dti_is_normal(b.scale) & (a.id != b.id) &
                     !dti_is_zero(a.bend) & !dti_is_zero(b.bend) &
                     dti_is_finite(a.tangent + b.tangent + a.bend + b.bend);
  if (!dti_all(group.mask, usual))
    return dti_refused(DTI_AGAIN);
  const bool agree = dti_duals_agree(group.mask, a, b);
  const dti_space space = dti_claim_as_warp(stream, agree, 3, 3 * dti_row_bytes(group, both));
  if (space.real)
    dti_put_dual_links(space, group, both, both, DTI_LITERAL(dti_link, a.id, b.id, a.bend, b.bend),
                       a, b);
  return space.outcome;
}

DTI_OUTLINE dti_dual dti_join_duals(dti_stream_handle stream, dti_dual a, dt_real slope_a,
                                    dt_real bend_a, dti_dual b, dt_real slope_b, dt_real bend_b,
                                    uint32_t count) {
  const dti_dual x = dti_dual_times_plainly(a, slope_a, bend_a);
  const dti_dual y = dti_dual_times_plainly(b, slope_b, bend_b);
  const dti_written written = dti_try_full_links(stream, x, y);
  if (!written.need)
    return DTI_LITERAL(dti_dual, x.tangent + y.tangent, 1, 0, written.id, written.id - 1);
  a = dti_dual_times(stream, a, slope_a, bend_a);
  b = dti_dual_times(stream, b, slope_b, bend_b);
  return dti_add_duals(stream, a, b, count);
}

/* An operation on x whose slope is dividend / divisor. */
DTI_OUTLINE dti_dual dti_dual_times_quotient(dti_stream_handle stream, dti_dual x, dt_real dividend,
                                             dt_real divisor, dt_real bend) {
  dt_real quotient = dti_over(dividend, divisor);
  if (!DTI_RARELY(dti_quotient_is_lost(quotient, dividend, divisor)))
    return dti_dual_times(stream, x, quotient, bend);
  dti_factors slope = dti_split_quotient(dividend, divisor);
  return dti_dual_times_extreme(stream, dti_dual_times_extreme(stream, x, slope.first, 0),
                                slope.second, bend / slope.first);
}

/* The operands of a record that is still to be written. */
typedef struct DTI_TAG(dti_gathered) {
  dti_term terms[DTI_CHUNK];
  uint32_t count;
} dti_gathered;

/* Writes the record, which becomes the only operand of the next. Returns its id. */
DTI_OUTLINE uint32_t dti_write_gathered(dti_stream_handle stream, dti_gathered *g) {
  dti_link links[DTI_CHUNK / 2];
  const uint32_t n = g->count;
  DTI_UNROLL
  for (uint32_t k = 0; k < DTI_CHUNK; k += 2) {
    dti_term a = k < n ? g->terms[k] : dti_make_term(0, 0);
    dti_term b = k + 1 < n ? g->terms[k + 1] : dti_make_term(0, 0);
    links[k / 2] = DTI_LITERAL(dti_link, a.id, b.id, a.scale, b.scale);
  }
  uint32_t id = n <= 2   ? dti_write_links(stream, DTI_FORM_PRODUCT, 1, links)
                : n <= 4 ? dti_write_links(stream, DTI_FORM_PRODUCT, 2, links)
                : n <= 6 ? dti_write_links(stream, DTI_FORM_PRODUCT, 3, links)
                         : dti_write_links(stream, DTI_FORM_PRODUCT, 4, links);
  g->terms[0] = dti_make_term(1, id);
  g->count = 1;
  return id;
}

DTI_INLINE void dti_gather(dti_stream_handle stream, dti_gathered *g, dt_real weight, uint32_t id) {
  if (g->count == DTI_CHUNK)
    dti_write_gathered(stream, g);
  g->terms[g->count++] = dti_make_term(weight, id);
}

/* An operation on n variables. Without slopes they are 1, and without bends those are 0. Both are
 * to be multiplied by `factor`, which is at most 1. Operands in a row with the same ids become one.
 */
DTI_OUTLINE dti_dual dti_join_many_duals(dti_stream_handle stream, int n, const dt_var *inputs,
                                         const dt_real *slopes, const dt_real *bends,
                                         dt_real factor, uint32_t count) {
  dti_gathered of_value, of_tangent;
  dti_dual held = {0, 0, 0, 0, 0};
  of_value.count = of_tangent.count = 0;
  count = dti_sum_number(stream, count);
  DTI_NO_UNROLL
  for (int k = 0; k <= n; k++) {
    dti_dual x = {0, 0, 0, 0, 0};
    if (k < n) {
      const dt_real slope = slopes ? slopes[k] : 1;
      const bool apart = factor != 1 && dti_leaves_range(slope, factor);
      x = dti_dual_of(inputs[k]);
      if (DTI_RARELY(apart))
        x = dti_dual_times_extreme(stream, x, factor, 0);
      x = dti_dual_times(stream, x, apart ? slope : slope * factor,
                         !bends  ? 0
                         : apart ? bends[k]
                                 : bends[k] * factor);
    }
    if (k < n ? !dti_duals_merge(held, x) : of_value.count != 0) {
      dti_gather(stream, &of_value, held.scale, held.id);
      if (held.tangent_id)
        dti_gather(stream, &of_tangent, held.scale, held.tangent_id);
      if (!dti_all(dti_active(), dti_is_zero(held.bend)))
        dti_gather(stream, &of_tangent, held.bend, held.id);
      held = DTI_LITERAL(dti_dual, held.tangent, 0, 0, 0, 0);
    }
    held = dti_merged_duals(held, x, count);
  }
  if (!of_value.count)
    return held;
  held.tangent_id = of_tangent.count ? dti_write_gathered(stream, &of_tangent) : 0;
  held.id = dti_write_gathered(stream, &of_value);
  held.scale = 1;
  return held;
}

#endif
