/* What fused kernels need of a platform.
 *
 * DTI_HAS_FUSED  0 where a DT_FUSED_KERNEL always uses the ordinary tape
 * DTI_DISSOLVES  1 where a thread's local tape has a fixed room, which the compiler must turn into
 *                registers. Elsewhere that tape lies on the heap, and grows. */
#ifndef DEVTAPE_PORT_FUSED_H
#define DEVTAPE_PORT_FUSED_H

#include "file_uses.h"
#include "switches.h"

#if defined(__HIP__) || !DTI_HAS_HOST
#define DTI_HAS_FUSED 0
#define DTI_IF_FUSED(...)
#else
#define DTI_HAS_FUSED 1
#define DTI_IF_FUSED(...) __VA_ARGS__
#endif

#if defined(__CUDA_ARCH__) && DTI_HAS_FUSED
#define DTI_DISSOLVES 1
#else
#define DTI_DISSOLVES 0
#endif

/* Whether a function of this file can meet the modes of fused kernels. They would triple the time
 * that nvcc takes over any other kernel. Without -rdc, a GPU makes no calls between files. */
#if DTI_DISSOLVES && !defined(__CUDACC_RDC__)
struct dti_fused_kernels {};
#define DTI_MAY_BE_FUSED DTI_FILE_USES(dti_fused_kernels)
#define DTI_FILE_HAS_FUSED_KERNEL                                                                  \
  static_assert(sizeof(dti_use<dti_fused_kernels>) && dti_file_uses<dti_fused_kernels>::value, "");
#else
#define DTI_MAY_BE_FUSED DTI_HAS_FUSED
#define DTI_FILE_HAS_FUSED_KERNEL
#endif

/* Where nothing dissolves, the work of an operation is one call. That keeps compile times short.
 * Such a function must not take the thread: see dti_fused_state. */
#if DTI_DISSOLVES
#define DTI_LOCAL_WORK DTI_INLINE
#else
#define DTI_LOCAL_WORK DTI_OUTLINE
#endif

#if DTI_HAS_FUSED
#include <stdlib.h>
#endif

/* A cap on the registers of both runs. The rare calls would take twice as many as the usual paths,
 * and leave too few warps to hide the waits for memory. What is spilled stays in the cache. */
#if !DTI_CAPS_REGISTERS
#define DTI_FUSED_BOUNDS
#elif defined(DEVTAPE_DOUBLE)
#define DTI_FUSED_BOUNDS __launch_bounds__(512, 1)
#else
#define DTI_FUSED_BOUNDS __launch_bounds__(1024, 1)
#endif

/* The entries of a local tape that dissolves. nvcc splits no variable of more than 8 KiB. */
#define DTI_LOCAL_ROOM 1024U

/* Each array of a local tape has this size or more. A smaller stack holds only spills. */
#define DTI_LEAST_LOCAL_ARRAY 4096U

/* The recorder's own shared memory. */
#define DTI_STREAMS_BYTES 4096U

/* Whether the two runs of a fused kernel can serve blocks of so many threads. The second run leaves
 * out barriers, so it would not see what the first one had in shared memory. */
#if defined(__CUDACC__) && DTI_HAS_FUSED
static inline bool dti_runs_fused(const void *first, const void *second, unsigned threads) {
  cudaFuncAttributes a, b;
  return cudaFuncGetAttributes(&a, first) == cudaSuccess &&
         cudaFuncGetAttributes(&b, second) == cudaSuccess &&
         b.localSizeBytes < DTI_LEAST_LOCAL_ARRAY && a.sharedSizeBytes <= DTI_STREAMS_BYTES &&
         threads <= (unsigned)a.maxThreadsPerBlock && threads <= (unsigned)b.maxThreadsPerBlock;
}
#elif DTI_HAS_FUSED
static inline bool dti_runs_fused(const void *first, const void *second, unsigned threads) {
  return (void)first, (void)second, (void)threads, true;
}
#endif

#if defined(__CUDA_ARCH__)

/* Like dti_read_constant. Without `there` it is 0. */
DTI_INLINE uint64_t dti_read_constant_u64(const uint64_t *word, bool there) {
  uint64_t value = 0;
  asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.nc.u64 %0, [%1]; }"
      : "+l"(value)
      : "l"(word), "r"((uint32_t)there));
  return value;
}

/* Like dti_load_relaxed. Without `there` it is 0. */
DTI_INLINE uint32_t dti_read_word_if(const uint32_t *word, bool there) {
  uint32_t value = 0;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.u32 %0, [%1]; }"
               : "+r"(value)
               : "l"(word), "r"((uint32_t)there));
  return value;
}

/* An add, if it is wanted, whose old value nobody waits for. */
DTI_INLINE void dti_post_add_f32(float *cell, float term, bool wanted) {
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %2, 0; @p red.global.add.f32 [%0], %1; }" ::"l"(cell),
      "f"(term), "r"((uint32_t)wanted)
      : "memory");
}
DTI_INLINE void dti_post_add_f64(double *cell, double term, bool wanted) {
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %2, 0; @p red.global.add.f64 [%0], %1; }" ::"l"(cell),
      "d"(term), "r"((uint32_t)wanted)
      : "memory");
}

/* A read that sees the adds of other threads. */
DTI_INLINE float dti_read_past_cache(const float *cell) {
  float value;
  asm volatile("ld.global.cg.f32 %0, [%1];" : "=f"(value) : "l"(cell) : "memory");
  return value;
}
DTI_INLINE double dti_read_past_cache(const double *cell) {
  double value;
  asm volatile("ld.global.cg.f64 %0, [%1];" : "=d"(value) : "l"(cell) : "memory");
  return value;
}

/* Starts to bring an address into the cache. It need not be valid. */
DTI_INLINE void dti_fetch_ahead(uintptr_t address) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

/* The bits of the nearest int. Out of range, any number will do. */
DTI_INLINE uint32_t dti_nearest_whole(float x) { return (uint32_t)__float2int_rn(x); }

/* The same number. The compiler no longer rearranges how it was made, so it can see it cancel. */
DTI_INLINE uint32_t dti_as_one_word(uint32_t word) {
  asm("" : "+r"(word));
  return word;
}

/* Whether a pointer is to a variable of the running body. `frame` is its entry's DTI_FRAME. */
#define DTI_FRAME NULL
DTI_INLINE bool dti_is_own_variable(const void *, const void *pointer) {
  return __nv_isLocal_impl(pointer);
}

/* Keeps the compiler from turning the rare branch that this stands in into selections. */
#define DTI_STAYS_A_BRANCH asm volatile("")

DTI_INLINE void dti_pause(void) { __nanosleep(200); }
DTI_INLINE uint32_t dti_highest_bit(uint32_t word) {
  uint32_t bit;
  asm("bfind.u32 %0, %1;" : "=r"(bit) : "r"(word));
  return bit;
}

#else

DTI_INLINE uint64_t dti_read_constant_u64(const uint64_t *word, bool there) {
  return there ? *word : 0;
}
DTI_INLINE uint32_t dti_read_word_if(const uint32_t *word, bool there) {
  return there ? dti_load_relaxed(word) : 0;
}
DTI_INLINE void dti_post_add_f32(float *cell, float term, bool wanted) {
  if (wanted)
    dti_fetch_add_f32(cell, term);
}
DTI_INLINE void dti_post_add_f64(double *cell, double term, bool wanted) {
  if (wanted)
    dti_fetch_add_f64(cell, term);
}
DTI_INLINE dt_real dti_read_past_cache(const dt_real *cell) { return *cell; }
DTI_INLINE uint32_t dti_nearest_whole(float x) {
  return fabsf(x) < 0x1p30F ? (uint32_t)(int32_t)rintf(x) : 0;
}
DTI_INLINE void dti_fetch_ahead(uintptr_t address) { (void)address; }
DTI_INLINE uint32_t dti_as_one_word(uint32_t word) { return word; }
#define DTI_STAYS_A_BRANCH (void)0

#define DTI_FRAME __builtin_frame_address(0)
DTI_INLINE bool dti_is_own_variable(const void *frame, const void *pointer) {
  return (uintptr_t)pointer >= (uintptr_t)DTI_FRAME && (uintptr_t)pointer < (uintptr_t)frame;
}
DTI_INLINE uint32_t dti_highest_bit(uint32_t word) { return 31 - (uint32_t)__builtin_clz(word); }

#if DTI_ON_GPU
DTI_INLINE void dti_pause(void) { dti_relax(); }
#else
DTI_INLINE void dti_pause(void) {}
#endif

#endif

#if DTI_ON_GPU
enum dti_word_operation { DTI_WORDS_ADD, DTI_WORDS_MAX, DTI_WORDS_OR, DTI_WORDS_XOR };

/* The words of the lanes of `mask`, combined, in all of them. */
DTI_INLINE uint32_t dti_combine_words(uint32_t mask, uint32_t word, uint32_t operation) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  return operation == DTI_WORDS_ADD   ? __reduce_add_sync(mask, word)
         : operation == DTI_WORDS_MAX ? __reduce_max_sync(mask, word)
         : operation == DTI_WORDS_OR  ? __reduce_or_sync(mask, word)
                                      : __reduce_xor_sync(mask, word);
#else
  /* A whole warp takes five exchanges. Any other group asks each of its lanes in turn. */
  bool whole = mask == ~0U;
  uint32_t total = whole ? word : 0;
  DTI_NO_UNROLL
  for (uint32_t left = whole ? 31 : mask; left; left &= left - 1) {
    uint32_t other = dti_from_lane(mask, whole ? total : word,
                                   whole ? dti_lane() ^ 1U << dti_lowest(left) : dti_lowest(left));
    total = operation == DTI_WORDS_ADD   ? total + other
            : operation == DTI_WORDS_MAX ? (total > other ? total : other)
            : operation == DTI_WORDS_OR  ? total | other
                                         : total ^ other;
  }
  return total;
#endif
}
#endif

#endif
