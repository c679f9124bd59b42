/* The port for nvcc. A mask names lanes of the caller's warp; all of them make the call. */
#ifndef DEVTAPE_PORT_CUDA_H
#define DEVTAPE_PORT_CUDA_H

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#error "devtape needs a GPU of compute capability 7.0 or more: pass -arch=sm_70 or later"
#endif

#define DTI_HAS_GPU 1

/* NVRTC has the functions of these headers built in, but not the headers. */
#ifdef __CUDACC_RTC__
#define DTI_HAS_HOST 0
#include "nvrtc.h"
#else
#define DTI_HAS_HOST 1
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#endif

#define DTI_INLINE static __host__ __device__ __forceinline__ __attribute__((unused))
#define DTI_OUTLINE static __host__ __device__ __attribute__((noinline, unused))

/* What DT_KERNEL needs to define and launch a kernel. */
#define DTI_GLOBAL static __global__
#define DTI_PARAMETER const __grid_constant__
#define DTI_LAUNCH(entry, blocks, threads, shared_bytes, stream, ...)                              \
  dti_cuda_launch(entry, blocks, threads, shared_bytes, stream, __VA_ARGS__)

/* A cap on registers can't reach functions of other files, and the linker refuses the mismatch. */
#ifdef __CUDACC_RDC__
#define DTI_ANY_BLOCK
#else
#define DTI_ANY_BLOCK __launch_bounds__(1024)
#define DTI_CAPS_REGISTERS 1
#endif

#if DTI_HAS_HOST
static inline bool dti_cuda_fits(const void *entry, unsigned threads) {
  cudaFuncAttributes attributes;
  return threads <= 256 || cudaFuncGetAttributes(&attributes, entry) != cudaSuccess ||
         threads <= (unsigned)attributes.maxThreadsPerBlock;
}

/* Whether a recording kernel is better off with a cap on its registers. Its rarest paths need the
 * most of them. A few spills are on those paths alone, and the cap then lets more warps run at
 * once. But with large arrays on their stacks, more warps only overflow the cache. An entry that
 * was left without code lacks the recorder's shared memory. */
#ifdef DEVTAPE_INLINE
#define DTI_FEW_SPILLS 0U /* with so few calls, spills are on the usual paths */
#else
#define DTI_FEW_SPILLS 96U
#endif
#define DTI_LARGE_STACK 768U
static inline bool dti_cuda_cap_pays(const void *entry, const void *capped) {
  cudaFuncAttributes without, with;
  return cudaFuncGetAttributes(&without, entry) != cudaSuccess ||
         cudaFuncGetAttributes(&with, capped) != cudaSuccess ||
         without.sharedSizeBytes < with.sharedSizeBytes ||
         (with.localSizeBytes <= without.localSizeBytes + DTI_FEW_SPILLS &&
          without.localSizeBytes < DTI_LARGE_STACK);
}

/* A kernel must ask for more than 48 KiB, its own __shared__ variables included. The limit belongs
 * to the kernel, which other host threads may be launching with other sizes. So all set the same
 * one. Returns an error text. */
static inline const char *dti_cuda_allow_shared(const void *entry, size_t bytes) {
  cudaFuncAttributes attributes;
  int device = 0, most = 0;
  if (cudaFuncGetAttributes(&attributes, entry) != cudaSuccess)
    return cudaGetErrorString(cudaGetLastError());
  if (bytes <= (size_t)attributes.maxDynamicSharedSizeBytes)
    return NULL;
  if (cudaGetDevice(&device) != cudaSuccess ||
      cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device) != cudaSuccess)
    return cudaGetErrorString(cudaGetLastError());
  if (attributes.sharedSizeBytes + bytes > (size_t)most)
    return "its own __shared__ variables and the room of dt_with_shared are together more than "
           "the shared memory of a block";
  if (cudaFuncSetAttribute(entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
                           most - (int)attributes.sharedSizeBytes) != cudaSuccess)
    return cudaGetErrorString(cudaGetLastError());
  return NULL;
}

/* Launches with the caller's CUDA runtime, which alone knows the kernel. Returns an error text. */
template <typename Recorder, typename Args>
static const char *dti_cuda_launch(void (*entry)(Recorder, Args), unsigned blocks, unsigned threads,
                                   size_t shared_bytes, void *stream, const Recorder &recorder,
                                   const Args &args) {
  void *parameters[] = {(void *)&recorder, (void *)&args};
  const char *why = shared_bytes ? dti_cuda_allow_shared((const void *)entry, shared_bytes) : NULL;
  if (why)
    return why;
  cudaError_t error = cudaLaunchKernel((const void *)entry, dim3(blocks), dim3(threads), parameters,
                                       shared_bytes, (cudaStream_t)stream);
  return error == cudaSuccess ? NULL : cudaGetErrorString(cudaGetLastError());
}
#endif

#ifndef __CUDA_ARCH__

#define DTI_ON_GPU 0
#define DT_FN static inline __host__ __device__ __attribute__((unused))
#define DTI_UNROLL
#define DTI_NO_UNROLL

/* The CPU's code in such a file is seldom run. Forced inlining, or even the hint of `inline`,
 * would add much to the time that the file takes to compile. A compiler that does not optimise
 * needs that word, though, to leave out the functions that nothing calls. */
#undef DTI_INLINE
#ifdef DEVTAPE_INLINE
#define DTI_INLINE static inline __host__ __device__ __attribute__((always_inline, unused))
#else
#ifdef __OPTIMIZE__
#define DTI_INLINE static __host__ __device__ __attribute__((unused))
#else
#define DTI_INLINE DT_FN
#endif
#define DTI_FLATTENED static
#endif

#include "one_lane.h"

#else

#define DTI_ON_GPU 1
#define DT_FN DTI_INLINE
#define DTI_UNROLL _Pragma("unroll")
#define DTI_NO_UNROLL _Pragma("unroll 1")
#define DTI_NAN __int_as_float(0x7fc00000)

/* One array a block, in shared memory, with no initial value. */
#define DTI_BLOCK_LOCAL(type, name, count) __shared__ type name[count]

/* For a function with such an array, of which a program has one even where files are linked. */
#define DTI_ONE_FOR_ALL_FILES __device__ __forceinline__

/* Declares a struct's last member, and keeps the struct out of __shared__ variables, which can't
 * have an initialiser. Without the pragma, nvcc would only warn. */
#define DTI_NOT_IN_SHARED(member) member = {}
#pragma nv_diag_error static_var_with_dynamic_init

/* Names local variables that stay in memory. nvcc would give two of one type the same place, and
 * then take that for dead whenever the function of either begins or ends: see docs/design.md. It
 * leaves a variable alone if it can't see where the address goes. */
static __device__ __forceinline__ void dti_keep_apart() {}
template <typename... Others>
static __device__ __forceinline__ void dti_keep_apart(const void *variable, Others... others) {
  asm volatile("" : : "l"(variable));
  dti_keep_apart(others...);
}
#define DTI_KEEP_APART(...) dti_keep_apart(__VA_ARGS__)

/* The same for arrays that go into registers if `size` is a constant. The compiler drops this
 * test only for a constant, and no small one passes it. */
#define DTI_KEEP_APART_IF_UNKNOWN(size, ...)                                                       \
  ((uint32_t)(size)*0x9e3779b1U >> 8 == 1 ? dti_keep_apart(__VA_ARGS__) : (void)0)

DTI_INLINE void *dti_dynamic_shared(void) {
  extern __shared__ __align__(16) unsigned char dti_shared_memory[];
  return dti_shared_memory;
}
DTI_INLINE uint32_t dti_dynamic_shared_bytes(void) {
  uint32_t bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  return bytes;
}

DTI_INLINE uint32_t dti_axis(uint3 v, int axis) { return axis == 0 ? v.x : axis == 1 ? v.y : v.z; }
DTI_INLINE uint32_t dti_gpu_thread(int axis) { return dti_axis(threadIdx, axis); }
DTI_INLINE uint32_t dti_gpu_block(int axis) { return dti_axis(blockIdx, axis); }
DTI_INLINE uint32_t dti_gpu_block_dim(int axis) { return dti_axis(blockDim, axis); }
DTI_INLINE uint32_t dti_gpu_grid_dim(int axis) { return dti_axis(gridDim, axis); }

DTI_INLINE uint32_t dti_lane(void) {
  uint32_t lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

/* Some group of lanes that are at this call together, the caller among them. */
DTI_INLINE uint32_t dti_active(void) { return __activemask(); }

/* A pointer into shared memory as an argument of calls, in half the registers of a plain one. It
 * passes through assembly: on some kernels, nvcc 13.0 never ends if it sees where a handle is from.
 * The casts after that tell it which memory the pointer is in. */
#define DTI_SHARED_HANDLE(type) uint32_t
#define dti_behind(type, handle) ((type *)dti_shared_at(handle))

DTI_INLINE uint32_t dti_handle_of(const void *pointer) {
  uint32_t handle;
  asm("{ .reg .u64 a; cvta.to.shared.u64 a, %1; cvt.u32.u64 %0, a; }"
      : "=r"(handle)
      : "l"(pointer));
  return handle;
}

DTI_INLINE void *dti_shared_at(uint32_t handle) {
  void *pointer;
  asm("{ .reg .u64 a; cvt.u64.u32 a, %1; cvta.shared.u64 %0, a; }" : "=l"(pointer) : "r"(handle));
  return __nv_cvta_shared_to_generic_impl(__nv_cvta_generic_to_shared_impl(pointer));
}

/* Tells the compiler that a pointer is into global memory, where it can't see that. */
#define DTI_IN_GLOBAL(pointer) __builtin_assume(__nv_isGlobal_impl(pointer))

/* The same for shared memory. It may stand only once in a function that is never inlined: nvcc 13.0
 * silently drops all code after a second one. */
#define DTI_ONCE_IN_SHARED(pointer) __builtin_assume(__nv_isShared_impl(pointer))

/* A pointer into global memory, from its two halves. */
DTI_INLINE void *dti_address(uint32_t high, uint32_t low) {
  void *address;
  asm("mov.b64 %0, {%1, %2};" : "=l"(address) : "r"(low), "r"(high));
  DTI_IN_GLOBAL(address);
  return address;
}

/* In a large file nvcc stops inlining small functions of its own, such as __popc and __isGlobal.
 * So those on the recorder's paths are spelled in what they stand for. */
DTI_INLINE uint32_t dti_count(uint32_t mask) {
  uint32_t count;
  asm("popc.b32 %0, %1;" : "=r"(count) : "r"(mask));
  return count;
}
DTI_INLINE uint32_t dti_lowest(uint32_t mask) { return dti_count(~mask & (mask - 1)); }

/* How many lanes of the mask come before the caller. */
DTI_INLINE uint32_t dti_rank(uint32_t mask) {
  uint32_t below;
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(below));
  return dti_count(mask & below);
}

/* The lanes of the mask for which `holds` is true. It waits for all that have not exited. */
DTI_INLINE uint32_t dti_ballot(uint32_t mask, bool holds) { return __ballot_sync(mask, holds); }
DTI_INLINE bool dti_all(uint32_t mask, bool holds) { return __all_sync(mask, holds); }
DTI_INLINE bool dti_same(uint32_t mask, uint32_t key) {
  int same;
  __match_all_sync(mask, key, &same);
  return same;
}
DTI_INLINE bool dti_same_pair(uint32_t mask, uint32_t a, uint32_t b) {
  int same;
  __match_all_sync(mask, (unsigned long long)b << 32 | a, &same);
  return same;
}

/* The value that lane `from` passed. */
DTI_INLINE uint32_t dti_from_lane(uint32_t mask, uint32_t value, uint32_t from) {
  return __shfl_sync(mask, value, (int)from);
}
DTI_INLINE float dti_from_lane_f32(uint32_t mask, float value, uint32_t from) {
  return __shfl_sync(mask, value, (int)from);
}
DTI_INLINE double dti_from_lane_f64(uint32_t mask, double value, uint32_t from) {
  return __shfl_sync(mask, value, (int)from);
}

/* Barriers that order memory. Exited threads take no part, and call sites may differ. */
DTI_INLINE void dti_lanes_barrier(uint32_t mask) { __syncwarp(mask); }
DTI_INLINE void dti_warp_barrier(void) { __syncwarp(); } /* of all the lanes that there are */
DTI_INLINE void dti_block_barrier(void) { asm volatile("barrier.sync 0;" ::: "memory"); }
DTI_INLINE void dti_relax(void) { __nanosleep(0); } /* lets the warp's other lanes run */
DTI_INLINE void dti_block_fence(void) { __threadfence_block(); }

/* ptxas puts a yield at the start of the innermost loop around an atomic, or else at the start of
 * its function. DTI_AS_A_LOOP runs a statement once, as a loop whose count ptxas can't see. So its
 * atomics yield only if it is reached.
 *
 * In the last function of a kernel, ptxas 13.0 also sees that such a loop ends by itself, and
 * leaves the yield out. It sorts functions by name, and C names come after those of C++. Where this
 * fails, only speed is lost. */
#define DTI_AS_A_LOOP                                                                              \
  DTI_NO_UNROLL                                                                                    \
  for (uint32_t dti_turns = 1 + (dti_dynamic_shared_bytes() >> 31); dti_turns; dti_turns--)
#define DTI_LAST_FUNCTION extern "C" inline __device__ __attribute__((noinline))

/* Sixteen bytes of shared memory in one piece, in order with what comes before and after. */
template <typename T> DTI_INLINE T dti_shared_read_at(uint32_t handle) {
  uint32_t words[4];
  T value;
  asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(handle)
               : "memory");
  memcpy(&value, words, sizeof words);
  return value;
}
template <typename T> DTI_INLINE void dti_shared_write_at(uint32_t handle, T value) {
  uint32_t words[4];
  memcpy(words, &value, sizeof words);
  asm volatile("st.shared.v4.u32 [%4], {%0, %1, %2, %3};" ::"r"(words[0]), "r"(words[1]),
               "r"(words[2]), "r"(words[3]), "r"(handle)
               : "memory");
}
template <typename T> DTI_INLINE T dti_shared_read(const T *place) {
  return dti_shared_read_at<T>((uint32_t)__nv_cvta_generic_to_shared_impl(place));
}
template <typename T> DTI_INLINE void dti_shared_write(T *place, T value) {
  dti_shared_write_at((uint32_t)__nv_cvta_generic_to_shared_impl(place), value);
}

/* The same into global memory. Left to itself, nvcc may store each word alone. */
template <typename T> DTI_INLINE void dti_global_write(T *place, T value) {
  uint32_t words[4];
  memcpy(words, &value, sizeof words);
  asm volatile("st.global.v4.u32 [%4], {%0, %1, %2, %3};" ::"r"(words[0]), "r"(words[1]),
               "r"(words[2]), "r"(words[3]), "l"(place));
}

/* Writes what this kernel won't read, so that the cache lets go of it first. */
#define dti_write_once(place, value) __stcs(place, value)

/* A word that no kernel writes. */
DTI_INLINE uint32_t dti_read_constant(const uint32_t *word, bool there, uint32_t otherwise) {
  /* The compiler may move this out of any branch, so the condition is part of it. */
  asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.nc.u32 %0, [%1]; }"
      : "+r"(otherwise)
      : "l"(word), "r"((uint32_t)there));
  return otherwise;
}

#include "atomics.h"

#endif
#endif
