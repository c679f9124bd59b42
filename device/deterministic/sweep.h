/* The kernels of dt_options.deterministic, in the precision of the file that includes this. They
 * are the reverse kernel compiled again, so that the normal one pays nothing for them. */
#ifndef DEVTAPE_DEVICE_DETERMINISTIC_SWEEP_H
#define DEVTAPE_DEVICE_DETERMINISTIC_SWEEP_H

#define DTI_DETERMINISTIC_SWEEP
#include "../sweep/sweep.h"

DTI_GLOBAL void DTI_VENDOR_BOUNDS(DTI_MAX_BLOCK, 1)
    DTI_TAG(dti_reverse_deterministic)(DTI_PARAMETER dti_sweep sweep) {
  SWEEP_BODY(sweep_launch);
}

DTI_GLOBAL void DTI_TAG(dti_gather_accumulators)(DTI_PARAMETER dti_sweep sweep) {
  SWEEP_BODY(gather_accumulators);
}

/* NOLINTNEXTLINE(misc-definitions-in-headers): one file includes this for each precision */
dti_sweep_kernels DTI_TAG(dti_deterministic_kernels)(void) {
  return {DTI_TAG(dti_reverse_deterministic), DTI_TAG(dti_reverse_deterministic),
          DTI_TAG(dti_reverse_deterministic), DTI_TAG(dti_reverse_deterministic),
          DTI_TAG(dti_gather_accumulators)};
}

#endif
