/* Fused launches on the tape. */
#ifndef DEVTAPE_SRC_FUSED_FUSED_H
#define DEVTAPE_SRC_FUSED_FUSED_H

#include "../backend.h"
#include "../ranges.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  size_t launches;  /* on the tape */
  size_t unrewound; /* their count when dt_launch_and_backward last left its memory behind, or 0 */
  bool unswept;     /* whether one was made since the last dt_backward */
  bool marked;      /* whether slots may hold the marks of one */
  uint32_t sharing; /* roots that were wrapped over the values of another */
  uint32_t lost;    /* a wrapped array that was released after the sweep, or 0 */
  dti_ranges uploads; /* that the user has released, and a second run may still read */
} dti_fused_launches;

struct dti_step;

/* launches.c */
bool dti_fuses(dt_tape *tape, const dt_kernel *kernel, const void *args, const dti_plan *plan);
size_t dti_fused_guess(const dt_tape *tape, const dt_kernel *kernel, const void *args,
                       uint64_t threads);
bool dti_add_fused(dt_tape *tape, const char *call, const dt_kernel *kernel, const void *args);
bool dti_may_sweep_fused(dt_tape *tape);
void dti_sweep_fused(dt_tape *tape, const struct dti_step *step, const dti_sweep_checks *checks);
void dti_drop_fused(dt_tape *tape);

/* keeping.c */
void dti_keep_array(dt_tape *tape, uint32_t slot);
void dti_keep_arguments(dt_tape *tape, const void *args, size_t bytes);
void dti_keep_all(dt_tape *tape, bool bookmark);
void dti_keep_under_new_array(dt_tape *tape, uint32_t root);
void dti_keep_released(dt_tape *tape, uint32_t root);
void dti_forget_kept(dt_tape *tape, bool since_bookmark);

#ifdef __cplusplus
}
#endif

#endif
