/* The entries that DT_KERNEL makes of one body: one for each back end that the compiler has, and on
 * a GPU one for each kind of launch. */
#ifndef DEVTAPE_ENTRIES_H
#define DEVTAPE_ENTRIES_H

#include "modes/dispatch.h"
#include "port/recursion.h"
#include "port/roomy.h"

#if DTI_ON_GPU
#define DTI_CPU_NAME(name) NULL
#define DTI_CPU_ENTRY(name, args_type)
#else
#define DTI_CPU_NAME(name) dti_k_cpu_##name
#define DTI_CPU_THREADS(name, args_type, launch_kind)                                              \
  if (dti_l->kind == (launch_kind))                                                                \
    for (dt_thread dti_t = dti_new_thread(dti_l); dti_next_thread(&dti_t, dti_s);                  \
         dti_report_fault(&dti_t)) {                                                               \
      dti_begin(&dti_t, dti_l, launch_kind);                                                       \
      dti_k_body_##name(&dti_t, (const args_type *)dti_a);                                         \
    }
#define DTI_CPU_ENTRY(name, args_type)                                                             \
  DTI_FLATTENED void dti_k_cpu_##name(const dti_launch *dti_l, struct dti_stream *dti_s,           \
                                      const void *dti_a) {                                         \
    DTI_CPU_THREADS(name, args_type, DTI_LAUNCH_RUN)                                               \
    DTI_CPU_THREADS(name, args_type, DTI_LAUNCH_RECORD)                                            \
    DTI_IF_FORWARD(DTI_CPU_THREADS(name, args_type, DTI_LAUNCH_TANGENTS))                          \
  }
#endif

#if DTI_ON_GPU
/* Under dt_run a thread without work leaves at once, which makes ptxas's code a tenth shorter. It
 * is lean unless it `checks` its handles. */
#define DTI_GPU_THREAD(name, kind, checks)                                                         \
  dt_thread dti_t = dti_kernel_thread(&dti_l, kind);                                               \
  dti_begin(&dti_t, &dti_l, kind);                                                                 \
  dti_t.dti_lean &= !(checks);                                                                     \
  if (dti_number_of(&dti_t) < dti_l.threads)                                                       \
    dti_k_body_##name(&dti_t, &dti_a);                                                             \
  else if ((kind) == DTI_LAUNCH_RUN)                                                               \
    return;                                                                                        \
  dti_end(&dti_t)
#else
#define DTI_GPU_THREAD(name, kind, checks) (void)dti_l, (void)dti_a
#endif

#if DTI_HAS_GPU
#define DTI_GPU_KERNEL(name, args_type, bounds, entry, kind, checks)                               \
  DTI_GLOBAL void bounds entry(DTI_PARAMETER dti_launch dti_l, DTI_PARAMETER args_type dti_a) {    \
    DTI_GPU_THREAD(name, kind, checks);                                                            \
  }

/* DTI_GPU_ENTRIES defines the entries of one mode, and DTI_GPU_CHOICE picks among them. An entry
 * with DTI_ANY_BLOCK keeps to the registers that a block of 1,024 threads has. The other has more,
 * and runs the blocks that it fits, unless the launch is `capped`. For recording, that one may be
 * without code: see port/roomy.h. For dt_run, the capped one also serves to check handles. */
#if DTI_CAPS_REGISTERS
#define DTI_GPU_ENTRIES(name, args_type, mode, kind)                                               \
  DTI_GPU_KERNEL(name, args_type, , dti_k_##mode##_##name, kind, false)                            \
  DTI_GPU_KERNEL(name, args_type, DTI_ANY_BLOCK, dti_k_large_##mode##_##name, kind, true)
#define DTI_RECORDING_ENTRIES(name, args_type)                                                     \
  DTI_AT_END_OF_FILE DTI_INLINE void dti_k_roomy_##name(const dti_launch &dti_l,                   \
                                                        const args_type &dti_a) {                  \
    if (DTI_HAS_ROOMY_CODE) {                                                                      \
      DTI_GPU_THREAD(name, DTI_LAUNCH_RECORD, true);                                               \
    } else                                                                                         \
      DTI_NEVER_LAUNCHED;                                                                          \
  }                                                                                                \
  DTI_GLOBAL void DTI_ROOMY dti_k_record_##name(DTI_PARAMETER dti_launch dti_l,                    \
                                                DTI_PARAMETER args_type dti_a) {                   \
    dti_k_roomy_##name(dti_l, dti_a);                                                              \
  }                                                                                                \
  DTI_GPU_KERNEL(name, args_type, DTI_ANY_BLOCK, dti_k_large_record_##name, DTI_LAUNCH_RECORD, true)
#define DTI_GPU_CHOICE(name, mode, capped)                                                         \
  (!(capped) && dti_cuda_fits((const void *)dti_k_##mode##_##name, dti_l->block_size)              \
       ? dti_k_##mode##_##name                                                                     \
       : dti_k_large_##mode##_##name)
#define DTI_CAP_PAYS(name, mode)                                                                   \
  dti_cuda_cap_pays((const void *)dti_k_##mode##_##name, (const void *)dti_k_large_##mode##_##name)
#else
#define DTI_GPU_ENTRIES(name, args_type, mode, kind)                                               \
  DTI_GPU_KERNEL(name, args_type, , dti_k_##mode##_##name, kind, dti_l.checks_handles)
#define DTI_RECORDING_ENTRIES(name, args_type)                                                     \
  DTI_GPU_ENTRIES(name, args_type, record, DTI_LAUNCH_RECORD)
#define DTI_GPU_CHOICE(name, mode, capped) ((void)(capped), dti_k_##mode##_##name)
#define DTI_CAP_PAYS(name, mode) false
#endif

#define DTI_GPU_NAME(name) DTI_HOST_FUNCTION(dti_k_gpu_##name)
#define DTI_FRAME_NAME(name) DTI_HOST_FUNCTION(dti_k_frame_##name)
#define DTI_GPU_ENTRY(name, args_type)                                                             \
  DTI_GPU_ENTRIES(name, args_type, run, DTI_LAUNCH_RUN)                                            \
  DTI_RECORDING_ENTRIES(name, args_type)                                                           \
  DTI_IF_FORWARD(DTI_GPU_KERNEL(name, args_type, DTI_ANY_BLOCK, dti_k_tangents_##name,             \
                                DTI_LAUNCH_TANGENTS, true))                                        \
  static size_t dti_k_frame_##name(void) {                                                         \
    return dti_frame_before_calls((const void *)dti_k_run_##name);                                 \
  }                                                                                                \
  static const char *dti_k_gpu_##name(const dti_launch *dti_l, unsigned dti_blocks, void *dti_s,   \
                                      const void *dti_a) {                                         \
    void (*dti_entry)(dti_launch, args_type) = NULL;                                               \
    static const bool dti_cap_pays = DTI_CAP_PAYS(name, record);                                   \
    if (dti_l->kind == DTI_LAUNCH_RUN)                                                             \
      dti_entry = DTI_GPU_CHOICE(name, run, dti_l->checks_handles);                                \
    if (dti_l->kind == DTI_LAUNCH_RECORD)                                                          \
      dti_entry = DTI_GPU_CHOICE(name, record, dti_cap_pays);                                      \
    DTI_IF_FORWARD(if (dti_l->kind == DTI_LAUNCH_TANGENTS) dti_entry = dti_k_tangents_##name;)     \
    return DTI_LAUNCH(dti_entry, dti_blocks, dti_l->block_size, dti_l->shared * sizeof(dt_real),   \
                      dti_s, *dti_l, *(const args_type *)dti_a);                                   \
  }
#else
#define DTI_GPU_NAME(name) NULL
#define DTI_FRAME_NAME(name) NULL
#define DTI_GPU_ENTRY(name, args_type)
#endif

#endif
