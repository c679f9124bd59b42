/* The kernels of compiled.h with second derivatives. */
#define DEVTAPE_SECOND_ORDER
#define KERNEL_NAME(body) body##_second_order
#include "compiled.h"

const dt_kernel *compiled_second_order(uint32_t body) {
  const dt_kernel *const kernels[BODIES] = {&straight_body_second_order, &looping_body_second_order,
                                            &meeting_body_second_order};
  return kernels[body];
}
