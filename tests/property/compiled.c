/* The kernels of compiled.h. */
#define KERNEL_NAME(body) body
#include "compiled.h"

const dt_kernel *compiled_kernel(uint32_t body) {
  const dt_kernel *const kernels[BODIES] = {&straight_body, &looping_body, &meeting_body};
  return kernels[body];
}
