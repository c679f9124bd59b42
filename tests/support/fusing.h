/* Running one body both as a fused kernel and on the ordinary tape. */
#ifndef TESTS_FUSING_H
#define TESTS_FUSING_H

#include "test.h"

/* For a body that can't dissolve on a GPU, and would only keep its compiler busy. */
#if defined(__CUDACC__) || defined(__HIP__)
#define FUSED_WITHOUT_GPU_COMPILER DT_KERNEL
#else
#define FUSED_WITHOUT_GPU_COMPILER DT_FUSED_KERNEL
#endif

/* Fused kernels use the ordinary tape under HIP. */
#ifdef __HIP__
#define FUSES (!test_on_gpu())
#else
#define FUSES 1
#endif

static inline int dissolved(dt_tape *tape, size_t launch) {
  dt_stats stats;
  dt_get_stats(tape, launch, &stats);
  return stats.dissolved;
}

/* What DT_KERNEL makes of the same body. */
static inline const dt_kernel *ordinary_twin(const dt_kernel *fused) {
  dt_kernel *twin = NEW(dt_kernel, 1);
  *twin = *fused;
  memset(&twin->dti_fused, 0, sizeof twin->dti_fused);
  return twin;
}

#endif
