/* The small jobs around the two runs of a fused launch, for all back ends. Each is that of one slot
 * or of one block. */
#ifndef DEVTAPE_SRC_FUSED_STAGES_H
#define DEVTAPE_SRC_FUSED_STAGES_H

#include "../backend.h"
#include "devtape/private/format/versions.h"
#include "devtape/private/numbers/rounding.h"

/* Whether the host keeps this slot's values. Once an array is released, its memory may be gone. */
DTI_INLINE bool dti_host_keeps(const dti_slot *root) {
  return root->generation && dti_needs_keeping(root);
}

/* Follows no link: on a full tape, versions may have been overwritten. */
DTI_INLINE void dti_forget_versions(dti_slot *entry, bool since_bookmark) {
  dti_version *left = since_bookmark ? entry->keeping.bookmarked : NULL;
  uint32_t lost = since_bookmark ? entry->keeping.lost : 0;
  entry->keeping = DTI_LITERAL(dti_keeping, 0, 0, 0, 0, 0, 0, 0, lost, left, left);
  entry->view.found = NULL;
  entry->view.shift = 0;
}

/* Points the view at the values that the launch saw: the oldest version that is not older
 * than the launch, or else the array itself. A sweep goes back in time, and so does the search. */
DTI_INLINE void dti_turn_view(const dti_launch *launch, dti_slot *entry) {
  const dti_slot *root = entry->root;
  const uint32_t time = dti_time_of(launch->stamp);
  if (dti_not_before(root->keeping.lost, time))
    dti_report_in(launch, DTI_FAULT_NOT_KEPT | root->number << 8, 0, DTI_SOME_THREAD);
  dti_version *version = entry->view.found;
  if (!version || !dti_not_before(version->time, time))
    version = root->keeping.newest;
  if (version && !dti_not_before(version->time, time))
    version = NULL;
  while (version && version->older && dti_not_before(version->older->time, time))
    version = version->older;
  entry->view.found = version;
  entry->view.shift = version ? (uintptr_t)dti_kept_values(version) - (uintptr_t)root->value : 0;
  entry->keeping.pass = version ? 0 : dti_pass_for(time, entry->seal);
  entry->view.target = (uintptr_t)entry->grad;
}

DTI_INLINE void dti_set_recheck(const dti_launch *launch, uint32_t k, uint64_t block) {
  const dti_block_note *note = (const dti_block_note *)launch->first_pages + block;
  launch->state->fused.rechecks[k] =
      DTI_LITERAL(dti_recheck, (uint32_t)block + 1, 0, note->first_digest);
}

/* Empties recheck k, or makes it one of `samples` that are spread over the launch's blocks. */
DTI_INLINE void dti_start_recheck(const dti_launch *launch, uint64_t blocks, uint32_t samples,
                                  uint32_t k) {
  launch->state->fused.rechecks[k].block_plus_one = 0;
  if (k < DTI_DOUBTS || k - DTI_DOUBTS >= samples)
    return;
  uint64_t stride = blocks / samples;
  dti_set_recheck(launch, k, (k - DTI_DOUBTS) * stride + dti_scramble(launch->stamp) % stride);
}

/* The two runs are compiled apart, and may round differently. So other loads in the second one are
 * only a doubt, which a recheck settles. */
DTI_INLINE void dti_compare_runs(const dti_launch *launch, uint64_t block) {
  dti_block_note *note = (dti_block_note *)launch->first_pages + block;
  bool same = note->second_digest == (uint32_t)note->first_digest;
  note->second_digest = 0;
  if (same)
    return;
  uint32_t k = dti_fetch_add_u32(&launch->state->fused.doubts, 1);
  if (k < DTI_DOUBTS)
    dti_set_recheck(launch, k, block);
}

#endif
