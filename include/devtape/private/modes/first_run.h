/* The mode of a fused kernel under dt_launch: values, and what the second run will need.
 *
 * A term only serves the checks. Its scale is not 0 if the variable has a derivative. Its id is the
 * tag of the step that made it, and operations join the tags of their operands. No tag contains
 * another, so a variable from elsewhere shows in all that is computed from it. In a right kernel
 * the compiler sees that the tags are equal, and drops them. */
#ifndef DEVTAPE_MODES_FIRST_RUN_H
#define DEVTAPE_MODES_FIRST_RUN_H

#include "../recorder/fused/backend.h"
#include "mode.h"

/* 15 bits of the salt, and above them their complement. */
DTI_INLINE uint32_t dti_tag_from(uint32_t salt) {
  return dti_as_one_word((0x7fffU << 15) - (salt >> 17) * 0x7fffU);
}

DTI_INLINE dt_real dti_either_scale(dt_real a, dt_real b) {
  dti_real_bits bits = dti_bits_of(a) | dti_bits_of(b);
  memcpy(&a, &bits, sizeof a);
  return a;
}

DTI_INLINE void dti_first_run_begin(dt_thread *t, const void *frame) {
  dti_fused_state fresh = DTI_ZEROED;
  t->dti_fused = fresh;
  t->dti_mode = DTI_MODE_FIRST_RUN;
  t->dti_fused.run = DTI_FIRST_RUN;
  t->dti_fused.salt = 1;
  t->dti_fused.frame = frame;
  t->dti_fused.tag =
      dti_tag_from(((uint32_t)dti_number_of(t) + t->dti_info.stamp * 977) * 0x9e3779b9U);
  dti_open_source(t);
}

/* A macro, like dti_make_term. */
#define dti_first_run_result(t, value, a, b)                                                       \
  DTI_VAR(value, dti_either_scale((a).dti_scale, (b).dti_scale),                                   \
          (a).dti_id | (b).dti_id | (t)->dti_fused.tag)

DTI_INLINE dt_var dti_first_run_combine(dt_thread *t, dti_combination c) {
  dt_var result = dti_constant(c.value);
  DTI_UNROLL
  for (int k = 0; k < c.n; k++)
    result = dti_first_run_result(t, c.value, result, c.inputs[k]);
  return result;
}

DTI_INLINE void dti_check_tag(dt_thread *t, dt_var v) {
  dti_fault_if(t, (v.dti_id & ~t->dti_fused.tag) != 0, DTI_FAULT_LEAK, 0);
}

DTI_INLINE void dti_first_run_load(dt_thread *t, dti_access at, int n, dt_var *out) {
  DTI_UNROLL
  for (int k = 0; k < n; k++)
    out[k] = dti_var(out[k].dti_value,
                     dti_make_term(at.array->dti_which.active ? 1 : 0, t->dti_fused.tag));
}

DTI_INLINE bool dti_first_run_output(dt_thread *t, dti_access at, bool adds, dt_var v) {
  dti_check_tag(t, v);
  if (DTI_RARELY(!at.array->dti_which.active))
    dti_check_target(t, at, dti_var(0, dti_make_term(0, v.dti_scale != 0)));
  return dti_first_run_write(t, at.array, at.index, at.inside, adds, v.dti_value);
}

DTI_INLINE void dti_offer_bits(uint32_t *word, uint32_t bits) {
  if (bits & ~dti_load_relaxed(word))
    dti_or_u32(word, bits);
}

/* After a collective a thread may see what the others wrote, and may overwrite what they loaded.
 * That goes for threads that have returned too. */
DTI_INLINE void dti_offer_accesses(const dt_thread *t) {
  dti_block_note *note = dti_note_of(t);
  if (note) {
    dti_offer_bits(&note->loaded, t->dti_fused.loaded);
    dti_offer_bits(&note->wrote, t->dti_fused.wrote);
  }
}

DTI_INLINE dt_var dti_first_run_collective(dt_thread *t, dti_meeting call, dt_var v) {
  dti_fused_state *f = &t->dti_fused;
  dti_block_note *note = dti_note_of(t);
  dti_check_tag(t, v);
  dti_offer_accesses(t);
  dti_meeting_result met = dti_meet_first(t, call, v.dti_value, v.dti_scale != 0);
  f->effects = 1;
  f->meetings++;
  f->barriers += call.block;
  f->last_written = 0;
  if (note) {
    f->loaded |= dti_latest(note->loaded);
    f->wrote |= dti_latest(note->wrote);
    if (f->meetings == 1)
      dti_store_relaxed(&note->met, 1);
    if (call.block && (!DTI_ON_GPU || dti_rank(met.lanes) == 0))
      dti_store_relaxed(&note->barriers, f->barriers);
  }
  dt_real wrote = dti_as_cell(f->wrote);
  dti_note_or_recall(t, 1, &wrote);
  f->wrote = dti_as_word(wrote);
  if (DTI_ON_GPU) {
    dti_note_word(t, met.lanes);
    dti_note_word(t, f->lanes);
    f->lanes = met.lanes;
  }
  if (call.kind != DTI_SYNC)
    dti_note(t, (dt_real)met.value);
  if (call.kind == DTI_MAX)
    dti_note(t, (dt_real)dti_slope_of_reduction(DTI_MAX, v.dti_value == met.value, met.ties));
  return dti_var((dt_real)met.value, dti_make_term(met.active, f->tag));
}

DTI_OUTLINE void dti_end_recheck(dti_state *state, uint32_t stamp, dti_recheck *recheck,
                                 uint64_t digest, uint32_t threads, uint32_t all) {
  dti_xor_u64(&recheck->digest, digest);
  dti_device_fence();
  if (dti_fetch_add_u32(&recheck->ended, threads) + threads != all)
    return;
  dti_device_fence();
  if (dti_read_latest(&recheck->digest))
    dti_report(&state->fault, DTI_FAULT_CHANGED, stamp, recheck->block_plus_one - 1,
               DTI_SOME_THREAD);
}

/* `recheck` is NULL unless the run is repeated. A fault then shows in the digest. */
DTI_INLINE void dti_first_run_end(dt_thread *t, dti_recheck *recheck) {
  const dti_launch *launch = &t->dti_info;
  if (launch->stated)
    dti_offer_accesses(t);
  if (DTI_ON_GPU && t->dti_fused.meetings)
    dti_note_word(t, t->dti_fused.lanes);
  uint32_t loads = dti_loads_digest(t, dti_finish_digest(&t->dti_fused));
  uint32_t writes = t->dti_fused.writes_digest * (2 * t->dti_thread + 0x9e3779b9U);
  uint32_t threads = dti_join_digests(&loads, &writes);
  uint64_t left = launch->threads - (uint64_t)t->dti_block * launch->block_size;
  if (threads && recheck)
    dti_end_recheck(launch->state, launch->stamp, recheck, dti_pair(writes, loads), threads,
                    left < launch->block_size ? (uint32_t)left : launch->block_size);
  else if (threads && launch->first_pages)
    dti_xor_u64(&dti_note_of(t)->first_digest, dti_pair(writes, loads));
  dti_settle_uses(t);
  if (!recheck)
    dti_report_fault(t);
}

#endif
