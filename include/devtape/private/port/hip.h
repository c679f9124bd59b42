/* The port for hipcc on AMD. cuda.h says what each name means.
 *
 * A wavefront of 64 holds two warps, and a mask names lanes of the caller's half. Lanes run in
 * lockstep, so those of a mask are all at the call already, and none can wait for another. */
#ifndef DEVTAPE_PORT_HIP_H
#define DEVTAPE_PORT_HIP_H

#include <hip/hip_runtime.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define DTI_HAS_GPU 1
#define DTI_HAS_HOST 1

#define DTI_OUTLINE static __host__ __device__ __attribute__((noinline, unused))
#define DT_FN static inline __host__ __device__ __attribute__((unused))

/* The CPU's code in such a file is seldom run, and forced inlining makes it slow to compile. */
#if defined(__HIP_DEVICE_COMPILE__) || defined(DEVTAPE_INLINE)
#define DTI_INLINE static inline __host__ __device__ __attribute__((always_inline, unused))
#else
#define DTI_INLINE DT_FN
#define DTI_FLATTENED static
#endif

/* Without bounds, a kernel is compiled for blocks of 1,024 threads. */
#define DTI_GLOBAL static __global__
#define DTI_PARAMETER const
#define DTI_ANY_BLOCK
#define DTI_LAUNCH(entry, blocks, threads, shared_bytes, stream, ...)                              \
  dti_hip_launch(entry, blocks, threads, shared_bytes, stream, __VA_ARGS__)

template <typename Recorder, typename Args>
static const char *dti_hip_launch(void (*entry)(Recorder, Args), unsigned blocks, unsigned threads,
                                  size_t shared_bytes, void *stream, const Recorder &recorder,
                                  const Args &args) {
  /* The hardware counts the threads of an axis in 32 bits. */
  if ((uint64_t)blocks * threads > UINT32_MAX)
    return "HIP allows fewer than 2^32 threads a launch";
  void *parameters[] = {(void *)&recorder, (void *)&args};
  hipError_t error = hipLaunchKernel((const void *)entry, dim3(blocks), dim3(threads), parameters,
                                     shared_bytes, (hipStream_t)stream);
  if (error == hipSuccess)
    return NULL;
  (void)hipGetLastError();
  return hipGetErrorString(error);
}

#define DTI_UNROLL
#define DTI_NO_UNROLL _Pragma("nounroll")

#ifndef __HIP_DEVICE_COMPILE__

#define DTI_ON_GPU 0
#include "one_lane.h"

#else

#define DTI_ON_GPU 1
#define DTI_NAN __builtin_nanf("")
#define DTI_IN_GLOBAL(pointer) (void)0
#define DTI_BLOCK_LOCAL(type, name, count) __shared__ type name[count]
#define DTI_ONE_FOR_ALL_FILES inline __device__ __attribute__((always_inline))
#define DTI_NOT_IN_SHARED(member) member = {}

/* clang puts a copy of every constant on the device, where the host's functions have no address. */
#define DTI_HOST_FUNCTION(function) (false ? (function) : nullptr)

DTI_INLINE void *dti_dynamic_shared(void) {
  extern __shared__ __attribute__((aligned(16))) unsigned char dti_shared_memory[];
  return dti_shared_memory;
}

/* The eighth word of HSA's dispatch packet is the size of all the block's shared memory. */
DTI_INLINE uint32_t dti_dynamic_shared_bytes(void) {
  return ((const uint32_t *)__builtin_amdgcn_dispatch_ptr())[7] -
         __builtin_amdgcn_groupstaticsize();
}

#define DTI_AXIS(v, axis)                                                                          \
  ((axis) == 0 ? (uint32_t)v.x : (axis) == 1 ? (uint32_t)v.y : (uint32_t)v.z)
DTI_INLINE uint32_t dti_gpu_thread(int axis) { return DTI_AXIS(threadIdx, axis); }
DTI_INLINE uint32_t dti_gpu_block(int axis) { return DTI_AXIS(blockIdx, axis); }
DTI_INLINE uint32_t dti_gpu_block_dim(int axis) { return DTI_AXIS(blockDim, axis); }
DTI_INLINE uint32_t dti_gpu_grid_dim(int axis) { return DTI_AXIS(gridDim, axis); }

DTI_INLINE uint32_t dti_lane(void) { return __lane_id() % 32; }

/* The caller's half of a mask of the wavefront. */
DTI_INLINE uint32_t dti_half(uint64_t lanes) { return (uint32_t)(lanes >> (__lane_id() & 32)); }

DTI_INLINE uint32_t dti_active(void) { return dti_half(__ballot(1)); }
DTI_INLINE void *dti_address(uint32_t high, uint32_t low) {
  return (void *)((uint64_t)high << 32 | low);
}
DTI_INLINE uint32_t dti_count(uint32_t mask) { return (uint32_t)__builtin_popcount(mask); }
DTI_INLINE uint32_t dti_lowest(uint32_t mask) { return (uint32_t)__builtin_ffs((int)mask) - 1; }
DTI_INLINE uint32_t dti_rank(uint32_t mask) { return dti_count(mask & ((1U << dti_lane()) - 1)); }

DTI_INLINE uint32_t dti_from_lane(uint32_t mask, uint32_t value, uint32_t from) {
  return (void)mask, __shfl(value, (int)from, 32);
}
DTI_INLINE float dti_from_lane_f32(uint32_t mask, float value, uint32_t from) {
  return (void)mask, __shfl(value, (int)from, 32);
}
DTI_INLINE double dti_from_lane_f64(uint32_t mask, double value, uint32_t from) {
  return (void)mask, __shfl(value, (int)from, 32);
}

/* The asm keeps the comparison out of the vote: clang 15 crashes on a vote on isnan. */
DTI_INLINE uint32_t dti_ballot(uint32_t mask, bool holds) {
  int vote = holds;
  __asm__("" : "+v"(vote));
  return dti_half(__ballot(vote)) & mask;
}
DTI_INLINE bool dti_all(uint32_t mask, bool holds) { return !dti_ballot(mask, !holds); }
DTI_INLINE bool dti_same(uint32_t mask, uint32_t key) {
  return dti_all(mask, key == dti_from_lane(mask, key, dti_lowest(mask)));
}
DTI_INLINE bool dti_same_pair(uint32_t mask, uint32_t a, uint32_t b) {
  uint32_t first_a = dti_from_lane(mask, a, dti_lowest(mask));
  uint32_t first_b = dti_from_lane(mask, b, dti_lowest(mask));
  return dti_all(mask, a == first_a && b == first_b);
}

DTI_INLINE void dti_lanes_barrier(uint32_t mask) {
  (void)mask;
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
DTI_INLINE void dti_warp_barrier(void) { dti_lanes_barrier(0xffffffffU); }
DTI_INLINE void dti_block_barrier(void) { __syncthreads(); }
DTI_INLINE void dti_relax(void) {}
DTI_INLINE void dti_block_fence(void) { __threadfence_block(); }

template <typename T> DTI_INLINE T dti_shared_read(const T *place) { return *place; }
template <typename T> DTI_INLINE void dti_shared_write(T *place, T value) { *place = value; }

DTI_INLINE uint32_t dti_read_constant(const uint32_t *word, bool there, uint32_t otherwise) {
  return there ? *word : otherwise;
}

#include "atomics.h"

#endif
#endif
