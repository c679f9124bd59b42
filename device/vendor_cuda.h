/* CUDA's runtime, and the memory instructions that the sweep wants. */
#ifndef DEVTAPE_DEVICE_VENDOR_CUDA_H
#define DEVTAPE_DEVICE_VENDOR_CUDA_H

#include <cuda_runtime.h>
#include <type_traits>

#include "vendor_cuda_contexts.h"
#include "vendor_cuda_ranges.h"

#define DTI_VENDOR_KIND "cuda"

/* GPU(Malloc) is cudaMalloc, and so on. */
#define GPU(name) cuda##name
#define GPU_MULTIPROCESSORS cudaDevAttrMultiProcessorCount
#define GPU_INTEGRATED cudaDevAttrIntegrated
#define GPU_SHARED_BYTES_A_BLOCK cudaDevAttrMaxSharedMemoryPerBlockOptin
#define DTI_VENDOR_BOUNDS(threads, blocks) __launch_bounds__(threads, blocks)
#define GPU_LEGACY_STREAM cudaStreamLegacy
#define GPU_PER_THREAD_STREAM cudaStreamPerThread
typedef cudaDeviceProp gpu_properties;

/* The runtime's own overload can't take a pointer to a function in early versions of CUDA 12. */
#if CUDART_VERSION < 13000
template <typename Args>
static cudaError_t cudaLaunchKernel(void (*kernel)(Args), dim3 grid, dim3 block, void **parameters,
                                    size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel((const void *)kernel, grid, block, parameters, shared_bytes, stream);
}
#endif

/* Whether this is memory of the host that CUDA knows nothing of, so that no GPU work writes it. */
static inline bool gpu_is_ordinary(const void *host) {
  cudaPointerAttributes attributes;
  return cudaPointerGetAttributes(&attributes, host) == cudaSuccess &&
         attributes.type == cudaMemoryTypeUnregistered;
}

/* Whether a failure to count the devices means that there are none. A missing driver and one that
 * is too old give the same error, but only the missing one has the version 0. */
static inline bool gpu_is_absent(cudaError_t error) {
  int version = 0;
  return error == cudaErrorNoDevice || error == cudaErrorStubLibrary ||
         cudaDriverGetVersion(&version) == cudaErrorStubLibrary || version == 0;
}

/* Memory from malloc serves only a GPU that shares the host's page tables. */
static inline bool gpu_can_use(int device, const void *address) {
  cudaPointerAttributes attributes;
  int shares = 0;
  if (cudaPointerGetAttributes(&attributes, address) == cudaSuccess &&
      (attributes.type != cudaMemoryTypeUnregistered ||
       cudaDeviceGetAttribute(&shares, cudaDevAttrPageableMemoryAccessUsesHostPageTables, device) ==
           cudaSuccess))
    return attributes.type != cudaMemoryTypeUnregistered || shares;
  (void)cudaGetLastError();
  return true;
}

/* NVTX is header-only, and an optional part of the toolkit. */
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define DTI_VENDOR_RANGES
static inline void gpu_push_range(const char *text) { (void)nvtxRangePushA(text); }
static inline void gpu_pop_range(void) { (void)nvtxRangePop(); }
#endif

#if DTI_ON_GPU

/* The bits of a whole warp, in all its lanes. */
#if __CUDA_ARCH__ >= 800
DTI_INLINE uint32_t gpu_warp_or(uint32_t n) { return __reduce_or_sync(DTI_ALL_LANES, n); }
#else
DTI_INLINE uint32_t gpu_warp_or(uint32_t n) {
  for (int distance = 1; distance < 32; distance *= 2)
    n |= __shfl_xor_sync(DTI_ALL_LANES, n, distance);
  return n;
}
#endif

DTI_INLINE uint32_t gpu_highest(uint32_t bits) { return 31 - (uint32_t)__clz((int)bits); }

/* A load of what is read once; and one that sees the atomics of other threads. */
template <typename T> DTI_INLINE T gpu_load_once(const T *cell) { return __ldcs(cell); }
template <typename T> DTI_INLINE T gpu_load_fresh(const T *cell) { return __ldcg(cell); }
template <typename T> DTI_INLINE T gpu_load_struct_once(const T *cell) {
  using word = std::conditional_t<alignof(T) == 16, uint4, uint2>;
  word words[sizeof(T) / sizeof(word)];
  DTI_UNROLL
  for (size_t k = 0; k < sizeof(T) / sizeof(word); k++)
    words[k] = __ldcs((const word *)cell + k);
  T value;
  memcpy(&value, words, sizeof value);
  return value;
}

DTI_INLINE void gpu_prefetch(const void *address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/* Each lane of a whole warp names some bytes from `base` on, or none. The spans lie side by side,
 * in memory whose ends are aligned to 16 bytes. */
DTI_INLINE void gpu_prefetch_spans(const void *base, uint32_t offset, uint32_t bytes) {
#if __CUDA_ARCH__ >= 900
  uint32_t first = __reduce_min_sync(DTI_ALL_LANES, bytes ? offset : ~0U) & ~15U;
  uint32_t end = (__reduce_max_sync(DTI_ALL_LANES, bytes ? offset + bytes : 0) + 15) & ~15U;
  if (end && dti_lane() == 0)
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"((const char *)base + first),
                 "r"(end - first));
#else
  DTI_NO_UNROLL
  for (uint32_t line = offset & ~127U; bytes && line < offset + bytes; line += 128)
    gpu_prefetch((const char *)base + line);
#endif
}

DTI_INLINE uint64_t gpu_compare_and_swap(uint64_t *word, uint64_t expected, uint64_t desired) {
  return atomicCAS((unsigned long long *)word, expected, desired);
}
DTI_INLINE void gpu_raise(uint32_t *word, uint32_t n) { atomicMax(word, n); }

/* Adds to two floats in global memory that are aligned as one, and gives their old values. */
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
#define GPU_ADDS_PAIRS true /* whether that costs no more than one add */
DTI_INLINE void gpu_fetch_add_pair(float *cells, float first, float second, float *old) {
  asm volatile("atom.global.add.v2.f32 {%0, %1}, [%2], {%3, %4};"
               : "=f"(old[0]), "=f"(old[1])
               : "l"(cells), "f"(first), "f"(second)
               : "memory");
}
#else
#define GPU_ADDS_PAIRS false
DTI_INLINE void gpu_fetch_add_pair(float *cells, float first, float second, float *old) {
  old[0] = atomicAdd(cells, first);
  old[1] = atomicAdd(cells + 1, second);
}
#endif

#endif
#endif
