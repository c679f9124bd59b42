/* HIP's runtime. vendor_cuda.h says what each name means. */
#ifndef DEVTAPE_DEVICE_VENDOR_HIP_H
#define DEVTAPE_DEVICE_VENDOR_HIP_H

#include <hip/hip_runtime.h>

#define DTI_VENDOR_KIND "hip"

#define GPU(name) hip##name
#define GPU_MULTIPROCESSORS hipDeviceAttributeMultiprocessorCount
#define GPU_INTEGRATED hipDeviceAttributeIntegrated
#define GPU_SHARED_BYTES_A_BLOCK hipDeviceAttributeMaxSharedMemoryPerBlock
#define GPU_LEGACY_STREAM ((hipStream_t)0)
#define GPU_PER_THREAD_STREAM hipStreamPerThread
typedef hipDeviceProp_t gpu_properties;

/* The sweep's blocks may be twice as large as the recorded ones: see wavefronts.h. */
#define DTI_VENDOR_BOUNDS(threads, blocks) __launch_bounds__((threads) < 512 ? 2 * (threads) : 1024)
#define GPU_WAVEFRONT_ATTRIBUTE hipDeviceAttributeWarpSize
#define GPU_WAVEFRONT ((uint32_t)warpSize)

template <typename Args>
static hipError_t hipLaunchKernel(void (*kernel)(Args), dim3 grid, dim3 block, void **parameters,
                                  size_t shared_bytes, hipStream_t stream) {
  return hipLaunchKernel((const void *)kernel, grid, block, parameters, shared_bytes, stream);
}

/* Early versions fix the stack when they compile, so stack_bytes is an error there. */
#if HIP_VERSION_MAJOR == 5 && HIP_VERSION_MINOR < 3
#define hipLimitStackSize 0
#define hipDeviceGetLimit(bytes, limit) hipErrorUnsupportedLimit
#define hipDeviceSetLimit(limit, bytes) hipErrorUnsupportedLimit
#endif

/* Versions of HIP differ in what they say of such memory, so all copies take the way that waits. */
static inline bool gpu_is_ordinary(const void *) { return false; }

/* HIP's runtime gives either error where it finds no card or no kernel driver. */
static inline bool gpu_is_absent(hipError_t error) {
  return error == hipErrorNoDevice || error == hipErrorInvalidDevice;
}

/* Making a device current allocates nothing here, so a context is just a device's number. */
typedef void *gpu_context;

static inline hipError_t gpu_context_of_device(int number, gpu_context *context) {
  *context = (gpu_context)(intptr_t)number;
  return number < 0 ? hipErrorInvalidHandle : hipSuccess;
}
static inline hipError_t gpu_context_of_stream(hipStream_t stream, gpu_context *context) {
  return gpu_context_of_device(hipGetStreamDeviceId(stream), context);
}
static inline hipError_t gpu_start_current_context(gpu_context *context) {
  int number = 0;
  hipError_t error = hipGetDevice(&number);
  return error == hipSuccess ? gpu_context_of_device(number, context) : error;
}
static inline gpu_context gpu_current_context(void) {
  gpu_context context = NULL;
  (void)gpu_start_current_context(&context);
  return context;
}
static inline void gpu_set_context(gpu_context context) {
  (void)hipSetDevice((int)(intptr_t)context);
}

/* Versions of HIP differ in what they say of memory from malloc, and some of its GPUs can use it.
 */
static inline bool gpu_can_use(int, const void *) { return true; }

#if DTI_ON_GPU

DTI_INLINE uint32_t gpu_warp_or(uint32_t n) {
  for (uint32_t distance = 1; distance < DTI_WARP; distance *= 2)
    n |= dti_from_lane(DTI_ALL_LANES, n, dti_lane() ^ distance);
  return n;
}

DTI_INLINE uint32_t gpu_highest(uint32_t bits) { return 31 - (uint32_t)__clz((int)bits); }

template <typename T> DTI_INLINE T gpu_load_once(const T *cell) {
  return __builtin_nontemporal_load(cell);
}
template <typename T> DTI_INLINE T gpu_load_struct_once(const T *cell) { return *cell; }
template <typename T> DTI_INLINE T gpu_load_fresh(const T *cell) {
  T value;
  __atomic_load((T *)cell, &value, __ATOMIC_RELAXED);
  return value;
}

DTI_INLINE void gpu_prefetch(const void *) {}
DTI_INLINE void gpu_prefetch_spans(const void *, uint32_t, uint32_t) {}

DTI_INLINE uint64_t gpu_compare_and_swap(uint64_t *word, uint64_t expected, uint64_t desired) {
  return atomicCAS((unsigned long long *)word, expected, desired);
}
DTI_INLINE void gpu_raise(uint32_t *word, uint32_t n) { atomicMax(word, n); }

#define GPU_ADDS_PAIRS false
DTI_INLINE void gpu_fetch_add_pair(float *cells, float first, float second, float *old) {
  old[0] = dti_fetch_add_f32(cells, first);
  old[1] = dti_fetch_add_f32(cells + 1, second);
}

#endif
#endif
