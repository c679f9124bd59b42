/* Fused launches on the CPU: keeping values, and the sweep. Both look only at the groups of slots
 * that such launches have loaded from. */
#include "../fused/stages.h"
#include "cpu.h"

static dti_slot *entry_of(const dt_tape *tape, uint32_t slot) {
  return tape->arrays.info[slot].in_use ? dti_slot_entry(tape, slot) : NULL;
}

static dti_marks *all_loads(const dt_tape *tape) { return &((dti_cpu *)tape->context)->loaded; }

/* They follow the launch's flags. */
static dti_marks *loads_of(const dti_launch *launch) {
  return (dti_marks *)((char *)launch->flags + DTI_FLAGS_BYTES);
}

/* Follows a first run. */
void dti_cpu_note_loads(dt_tape *tape, const dti_launch *launch, const dti_marks *loaded) {
  dti_marks *all = all_loads(tape);
  for (size_t k = 0; k < DTI_MAX_SLOTS / DTI_SLOTS_A_ROW; k++)
    all->rows[k] |= loaded->rows[k];
  for (size_t k = 0; k < DTI_GROUPS_A_ROW; k++)
    all->columns[k] |= loaded->columns[k];
  if (launch->flags)
    *loads_of(launch) = *loaded;
}

void dti_cpu_keep_values(dt_tape *tape, dti_slot *root, uint32_t time) {
  dti_version *version = dti_arena_take(tape, dti_version_bytes(root, tape->real_bytes));
  dti_begin_version(root, time, version);
  if (version)
    memcpy(dti_kept_values(version), root->value, root->len * tape->real_bytes);
  dti_device_fence();
  dti_store_relaxed(&root->keeping.kept, time);
}

static bool has_room(dt_tape *tape, size_t bytes) {
  bool overflowed = tape->arena.overflowed;
  dti_arena_provide(tape, bytes);
  bool has = !tape->arena.overflowed && tape->arena.fixed + bytes <= dti_arena_cap(tape);
  tape->arena.overflowed = overflowed;
  return has;
}

static void keep_root(dt_tape *tape, const dti_keep_job *job, dti_slot *root) {
  if (!root || root->root != root)
    return;
  if (dti_host_keeps(root)) {
    if (!job->optional || has_room(tape, dti_version_bytes(root, tape->real_bytes)))
      dti_cpu_keep_values(tape, root, job->time);
    else
      root->keeping.lost = job->time;
  }
  if (job->bookmark)
    root->keeping.bookmarked = root->keeping.newest;
}

static void cpu_keep(dt_tape *tape, const dti_keep_job *job) {
  for (uint32_t k = 0; k < job->count; k++)
    keep_root(tape, job, entry_of(tape, job->roots[k]));
  for (uint32_t slot = 0; job->all && (slot = dti_next_marked(tape, all_loads(tape), slot));)
    keep_root(tape, job, entry_of(tape, slot));
  if (tape->arena.overflowed)
    dti_poll(tape);
}

static void cpu_forget(dt_tape *tape, bool since_bookmark) {
  for (uint32_t slot = 0; (slot = dti_next_marked(tape, all_loads(tape), slot));)
    dti_forget_versions(dti_slot_entry(tape, slot), since_bookmark);
  if (!since_bookmark)
    memset(all_loads(tape), 0, sizeof(dti_marks));
}

static void cpu_sweep(dt_tape *tape, dti_second_run *run) {
  dti_launch *launch = &run->plan.launch;
  for (uint32_t slot = 0; (slot = dti_next_marked(tape, loads_of(launch), slot));)
    if (entry_of(tape, slot))
      dti_turn_view(launch, entry_of(tape, slot));
  tape->state->fused.doubts = 0;
  for (uint32_t k = 0; k < DTI_RECHECKS; k++)
    dti_start_recheck(launch, run->plan.blocks, run->samples, k);
  dti_cpu_launch(tape, run->kernel, &run->plan, run->args);
  for (uint64_t block = 0; block < run->plan.blocks; block++)
    dti_compare_runs(launch, block);
  launch->kind = DTI_LAUNCH_FIRST_RUN;
  run->plan.blocks = DTI_RECHECKS;
  if (run->samples || tape->state->fused.doubts)
    dti_cpu_launch(tape, run->kernel, &run->plan, run->args);
  if (tape->state->fault.what)
    dti_poll(tape);
}

const dti_fused_calls dti_cpu_fused = {cpu_keep, cpu_forget, cpu_sweep};
