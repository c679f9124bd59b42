/* The values' part of loads and writes in a fused kernel. Both runs go through it, so that they
 * agree on their digests and on what is in the journal. */
#ifndef DEVTAPE_RECORDER_FUSED_ELEMENTS_H
#define DEVTAPE_RECORDER_FUSED_ELEMENTS_H

#include "../write_flags.h"
#include "journal.h"

#define DTI_SALT_STEP 0x632be59aU

DTI_INLINE uint32_t dti_root_bit(const dt_array *a) { return 1U << a->dti_which.root % 32; }

/* An odd number for an access, from its place in the thread's run and its element. */
DTI_INLINE uint32_t dti_salt_for(dt_thread *t, const dt_array *a, size_t i) {
  t->dti_fused.salt += DTI_SALT_STEP;
  return t->dti_fused.salt + 2 * a->dti_which.slot + (uint32_t)i * 0x9e3779b2U;
}

DTI_INLINE uint32_t dti_word_of(dt_real value) {
  uint64_t bits = dti_bits_of(value);
  return (uint32_t)bits + dti_high(bits) * 0x2c1b3c6dU;
}

/* Whether elements i to i + n - 1 lie in an array of the thread's tape. */
DTI_INLINE bool dti_lies_inside(const dt_thread *t, const dt_array *a, size_t i, int n) {
  const size_t last = i + (size_t)(n - 1);
  return (a->dti_which.tape_id == t->dti_info.tape_id) & (last < a->len) & (n == 1 || !(i >> 63));
}

/* In the place of a shift, for a handle that is not good. */
#define DTI_NO_SHIFT 1U

/* For a first run that has no pass. Tells later writers that the launch has loaded from the array,
 * and returns the shift of its values. An array may be released between the launch and a recheck.
 */
DTI_OUTLINE uint64_t dti_ask_for_pass(dti_slot *entry, uint32_t seal, uint32_t time, bool recheck) {
  if (!entry || (!recheck && entry->seal_for_reads != seal))
    return DTI_NO_SHIFT;
  if (recheck)
    return entry->view.shift;
  dti_store_relaxed(&entry->root->keeping.read, time);
  dti_device_fence();
  dti_store_relaxed(&entry->keeping.pass, dti_pass_for(time, seal));
  return 0;
}

DTI_INLINE void dti_read_cells(dt_thread *t, const dt_array *a, uint64_t shift, size_t i,
                               bool inside, int n, dt_real *values) {
  const dt_real *cells = (const dt_real *)((uintptr_t)a->value + shift) + i;
  DTI_UNROLL
  for (int k = 0; k < n; k++) {
    values[k] = (dt_real)DTI_NAN;
    if (inside) {
      DTI_IN_GLOBAL(cells);
      dti_settle(t, cells + k);
      values[k] = cells[k];
    }
  }
}

/* One test stands for all checks. These two return whether the elements may be touched. */
DTI_INLINE bool dti_read_first(dt_thread *t, const dt_array *a, size_t i, int n, dt_real *values) {
  const dti_identity *which = &a->dti_which;
  const uint32_t time = dti_time_of(t->dti_info.stamp),
                 seal = dti_seal(which->generation, a->value);
  const bool inside = dti_lies_inside(t, a, i, n);
  t->dti_fused.loaded |= dti_root_bit(a);
  const uint32_t *pass =
      (const uint32_t *)((uintptr_t)which->entry + offsetof(dti_slot, keeping.pass));
  if (!DTI_RARELY(
          (dti_read_word_if(pass, dti_lies_inside(t, a, 0, 1)) != dti_pass_for(time, seal)) |
          !inside)) {
    dti_read_cells(t, a, 0, i, true, n, values);
    return true;
  }
  uint64_t shift = dti_ask_for_pass(which->tape_id == t->dti_info.tape_id ? which->entry : NULL,
                                    seal, time, t->dti_info.repeats != 0);
  const bool own = shift != DTI_NO_SHIFT;
#if !DTI_ON_GPU
  if (own)
    dti_mark_loaded(t->dti_stream, which->entry);
#endif
  dti_fault_if(t, !(own & inside), (own ? DTI_FAULT_INDEX : DTI_FAULT_FOREIGN) | which->slot << 8,
               n > 1 && own && i < a->len ? a->len : i);
  dti_read_cells(t, a, shift, i, own & inside, n, values);
  return own & inside;
}

/* The shift does not depend on the index, so that it can be read before a loop. */
DTI_INLINE bool dti_read_second(dt_thread *t, const dt_array *a, size_t i, int n, dt_real *values) {
  const uintptr_t shift = (uintptr_t)a->dti_which.entry + offsetof(dti_slot, view.shift);
  const bool inside = dti_lies_inside(t, a, i, n);
  dti_read_cells(t, a, dti_read_constant_u64((const uint64_t *)shift, dti_lies_inside(t, a, 0, 1)),
                 i, inside, n, values);
  return inside;
}

DTI_OUTLINE bool dti_written_by(const dti_launch_flags *flags, const dti_slot *entry,
                                uint32_t stamp) {
  return flags && (dti_latest(flags->written[0][entry->flag_index]) == stamp ||
                   dti_latest(flags->written[1][entry->flag_index]) == stamp);
}

/* A GPU stalls at the first use of a loaded value. In a first run there is a branch between any two
 * loads, so a digest that was taken at once would keep them from overlapping. */
DTI_INLINE void dti_digest_load(dti_fused_state *f, uint32_t word, uint32_t factor, bool late) {
  dti_late_load load = {word, factor};
  if (DTI_ON_GPU && late && f->run == DTI_FIRST_RUN) {
    const dti_late_load oldest = f->late[2];
    f->late[2] = f->late[1];
    f->late[1] = f->late[0];
    f->late[0] = load;
    load = oldest;
  }
  f->loads_digest += (uint64_t)load.word * load.factor;
}

/* The digest of all loads so far. */
DTI_INLINE uint64_t dti_finish_digest(dti_fused_state *f) {
  DTI_UNROLL
  for (int k = 0; k < DTI_LATE_LOADS; k++)
    dti_digest_load(f, 0, 0, true);
  return f->loads_digest;
}

/* Reads n elements, at most DTI_CHUNK. What the thread may have written itself, or may have got
 * from others at a collective, is not among the kept values. So it goes through the journal. */
DTI_LOCAL_WORK bool dti_read_in_run(dt_thread *t, const dt_array *a, size_t i, int n,
                                    dt_real *values) {
  dti_fused_state *f = &t->dti_fused;
  const bool inside = f->run == DTI_FIRST_RUN ? dti_read_first(t, a, i, n, values)
                                              : dti_read_second(t, a, i, n, values);
  bool own_work = f->wrote & dti_root_bit(a);
  dti_count_use(t);
  /* The second run repeats a fold's function many times, so a fold can't use the journal. */
  if (t->dti_fold_depth) {
    if (f->run == DTI_FIRST_RUN && DTI_RARELY(own_work && inside))
      dti_fault_if(t, dti_written_by(t->dti_info.flags, a->dti_which.entry, t->dti_info.stamp),
                   DTI_FAULT_FOLD_OWN_WORK | a->dti_which.slot << 8, i);
    return inside;
  }
  if (DTI_RARELY(own_work))
    dti_note_or_recall(t, n, values);
  uint32_t salt = dti_salt_for(t, a, i);
  f->loads_digest += (uint64_t)salt * salt;
  DTI_UNROLL
  for (int k = 0; k < n; k++)
    dti_digest_load(f, dti_word_of(values[k]), salt + 2U * (uint32_t)k, n <= DTI_LATE_LOADS);
  return inside;
}

/* Returns whether to carry out a store or an add of the first run. A recheck does not. That is
 * hidden in a mask, since the compiler would otherwise make a second copy of the body for it, which
 * might round differently. */
DTI_LOCAL_WORK bool dti_write_in_run(dt_thread *t, const dt_array *a, size_t i, bool inside,
                                     bool adds, dt_real value) {
  dti_fused_state *f = &t->dti_fused;
  const dti_launch *launch = &t->dti_info;
  dti_slot *entry = a->dti_which.entry;
  uint32_t key = 2 * a->dti_which.slot + adds;
  bool writes = inside & (i < (a->len & ~launch->repeats));
  f->wrote |= dti_root_bit(a);
  f->effects = 1;
  dti_count_use(t);
  f->writes_digest = (f->writes_digest ^ f->writes_digest >> 15) * 0x2c1b3c6dU + dti_word_of(value);
  if (key != f->last_written && writes &&
      DTI_RARELY((dti_load_relaxed(&entry->written[adds]) != launch->stamp) ||
                 (f->loaded & dti_root_bit(a) &&
                  dti_load_relaxed(&entry->keeping.safe) != dti_time_of(launch->stamp))))
    dti_prepare_write(t, entry, adds);
  f->last_written = key;
  return writes;
}

/* The two functions above, as operations call them. Where they are not inlined, they work on a copy
 * of the thread, whose own address must go into no call: see dti_fused_state. */
#if DTI_DISSOLVES
#define dti_fused_read dti_read_in_run
#define dti_first_run_write dti_write_in_run
#else
DTI_INLINE void dti_take_back(dt_thread *t, const dt_thread *copy) {
  const uint32_t run = t->dti_fused.run;
  t->dti_fused = copy->dti_fused;
  t->dti_fused.run = run;
  t->dti_fault = copy->dti_fault;
  t->dti_fault_detail = copy->dti_fault_detail;
}

DTI_INLINE bool dti_fused_read(dt_thread *t, const dt_array *a, size_t i, int n, dt_real *values) {
  dt_thread copy;
  memcpy((void *)&copy, t, sizeof copy);
  bool inside = dti_read_in_run(&copy, a, i, n, values);
  dti_take_back(t, &copy);
  return inside;
}

DTI_INLINE bool dti_first_run_write(dt_thread *t, const dt_array *a, size_t i, bool inside,
                                    bool adds, dt_real value) {
  dt_thread copy;
  memcpy((void *)&copy, t, sizeof copy);
  bool writes = dti_write_in_run(&copy, a, i, inside, adds, value);
  dti_take_back(t, &copy);
  return writes;
}
#endif

/* A thread's digest of its loads, as it goes into that of its block. */
DTI_INLINE uint32_t dti_loads_digest(const dt_thread *t, uint64_t digest) {
  return ((uint32_t)digest + dti_high(digest) * 0x2c1b3c6dU) * (2 * t->dti_thread + 0x9e3779b9U);
}

#endif
