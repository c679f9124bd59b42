/* The port for the emulator, in C++. include/devtape/private/port/cuda.h says what each name means.
 */
#ifndef TESTS_EMULATOR_PORT_H
#define TESTS_EMULATOR_PORT_H

#include "capture.h"
#include "emulator.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#define DTI_ON_GPU 1
#define DTI_HAS_GPU 1
#define DTI_HAS_HOST 1

/* What is inlined decides which lanes can meet at a dti_active, as it does on a GPU. But inlining
 * it all takes long to compile, so the tests only mark those functions: see emulator_active. */
#if defined(EMULATOR_KEEPS_CALLS) && EMULATOR_READS_FRAMES
#define DTI_INLINE static inline __attribute__((section("emulator_inlined"), unused))
#define DTI_FLATTENED static
#else
#define DTI_INLINE static inline __attribute__((always_inline, unused))
#endif
#define DTI_OUTLINE static __attribute__((noinline, unused))
#define DT_FN static inline __attribute__((unused))
#define DTI_UNROLL
#define DTI_NO_UNROLL
#define DTI_NAN NAN

#define DTI_GLOBAL static
#define DTI_PARAMETER const
#define DTI_ANY_BLOCK
#define DTI_LAUNCH(entry, blocks, threads, shared_bytes, stream, ...)                              \
  emulate_on(stream, {{blocks, 1, 1}, {threads, 1, 1}, shared_bytes, NULL, NULL}, entry,           \
             __VA_ARGS__)

/* Stands for entry<<<grid, block, shared_bytes, stream>>>(arguments...). */
template <typename Entry, typename... Arguments>
static const char *emulate_on(void *stream, emulator_kernel kernel, Entry entry,
                              const Arguments &...arguments) {
  auto call = [=] { entry(arguments...); };
  kernel.body = [](const void *closure) { (*(const decltype(call) *)closure)(); };
  return emulated::enqueue(stream, [=]() mutable {
    kernel.arguments = &call;
    return emulator_launch(&kernel);
  });
}

template <typename Entry, typename... Arguments>
static const char *emulate(emulator_kernel kernel, Entry entry, const Arguments &...arguments) {
  return emulate_on(NULL, kernel, entry, arguments...);
}

#define DTI_ONE_FOR_ALL_FILES inline
#define DTI_BLOCK_LOCAL(type, name, count)                                                         \
  static char name##_name;                                                                         \
  type *name = (type *)emulator_block_local(&name##_name, sizeof(type) * (count))

DTI_INLINE void *dti_dynamic_shared(void) { return emulator_here->dynamic_shared; }
DTI_INLINE uint32_t dti_dynamic_shared_bytes(void) {
  return (uint32_t)emulator_here->kernel->shared_bytes;
}

DTI_INLINE uint32_t dti_gpu_thread(int axis) { return emulator_here->thread[axis]; }
DTI_INLINE uint32_t dti_gpu_block(int axis) { return emulator_here->block[axis]; }
DTI_INLINE uint32_t dti_gpu_block_dim(int axis) { return emulator_here->kernel->block[axis]; }
DTI_INLINE uint32_t dti_gpu_grid_dim(int axis) { return emulator_here->kernel->grid[axis]; }

DTI_INLINE uint32_t dti_lane(void) { return emulator_here->lane; }
DTI_INLINE uint32_t dti_active(void) { return emulator_active(); }
DTI_INLINE uint32_t dti_count(uint32_t mask) { return (uint32_t)__builtin_popcount(mask); }
DTI_INLINE uint32_t dti_lowest(uint32_t mask) { return (uint32_t)__builtin_ffs((int)mask) - 1; }
DTI_INLINE uint32_t dti_rank(uint32_t mask) { return dti_count(mask & ((1U << dti_lane()) - 1)); }

template <typename T>
DTI_INLINE T emulate_meeting(emulator_op op, uint32_t mask, T value, uint32_t source = 0) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  bits = emulator_meet(op, mask, bits, source);
  memcpy(&value, &bits, sizeof value);
  return value;
}

DTI_INLINE uint32_t dti_ballot(uint32_t mask, bool holds) {
  return (uint32_t)emulator_meet(EMULATOR_BALLOT, mask, holds, 0);
}
DTI_INLINE void *dti_address(uint32_t high, uint32_t low) {
  return (void *)((uint64_t)high << 32 | low); /* NOLINT(performance-no-int-to-ptr) */
}
DTI_INLINE bool dti_all(uint32_t mask, bool holds) {
  return emulator_meet(EMULATOR_ALL, mask, holds, 0);
}
DTI_INLINE bool dti_same_pair(uint32_t mask, uint32_t a, uint32_t b) {
  return emulator_meet(EMULATOR_SAME, mask, (uint64_t)a << 32 | b, 0);
}
DTI_INLINE bool dti_same(uint32_t mask, uint32_t key) { return dti_same_pair(mask, 0, key); }

DTI_INLINE uint32_t dti_from_lane(uint32_t mask, uint32_t value, uint32_t from) {
  return emulate_meeting(EMULATOR_SHUFFLE, mask, value, from);
}
DTI_INLINE float dti_from_lane_f32(uint32_t mask, float value, uint32_t from) {
  return emulate_meeting(EMULATOR_SHUFFLE, mask, value, from);
}
DTI_INLINE double dti_from_lane_f64(uint32_t mask, double value, uint32_t from) {
  return emulate_meeting(EMULATOR_SHUFFLE, mask, value, from);
}

DTI_INLINE void dti_lanes_barrier(uint32_t mask) { emulator_meet(EMULATOR_BARRIER, mask, 0, 0); }
DTI_INLINE void dti_warp_barrier(void) {
  const uint32_t *size = emulator_here->kernel->block, *thread = emulator_here->thread;
  uint32_t index = (thread[2] * size[1] + thread[1]) * size[0] + thread[0];
  uint32_t lanes = size[0] * size[1] * size[2] - index / 32 * 32;
  dti_lanes_barrier(lanes >= 32 ? ~0U : (1U << lanes) - 1);
}
DTI_INLINE void dti_block_barrier(void) { emulator_block_barrier(); }
DTI_INLINE void dti_relax(void) { emulator_relax(); }
DTI_INLINE void dti_block_fence(void) { emulator_pause(); }
DTI_INLINE void dti_system_fence(void) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
DTI_INLINE uint64_t dti_nanoseconds(void) { return emulator_nanoseconds(); }
DTI_INLINE void dti_nap(void) {
  (void)usleep(20);
  emulator_width() == 32 ? emulator_relax() : emulator_pause();
}

#define DTI_SHARED_HANDLE(type) type *
#define dti_handle_of(pointer) (pointer)
#define dti_behind(type, handle) (emulator_expect_shared(handle, true), (type *)(handle))
#define DTI_IN_GLOBAL(pointer) emulator_expect_shared(pointer, false)

/* Fibres take turns, so each of these is atomic. Others may run before it. */
template <typename T> static inline T emulate_read(const T *cell) {
  emulator_pause();
  return *cell;
}
template <typename T> static inline T emulate_add(T *cell, T term) {
  T old = emulate_read(cell);
  *cell = old + term;
  return old;
}
template <typename T> static inline T emulate_swap(T *cell, T expected, T desired) {
  T seen = emulate_read(cell);
  *cell = seen == expected ? desired : seen;
  emulator_pause();
  return seen;
}
template <typename T> static inline void emulate_raise(T *cell, T n) {
  if (emulate_read(cell) < n)
    *cell = n;
}

template <typename T> DTI_INLINE T dti_shared_read(const T *place) {
  T value;
  emulator_pause();
  memcpy(&value, place, sizeof value);
  return value;
}
template <typename T> DTI_INLINE void dti_shared_write(T *place, T value) {
  emulator_pause();
  memcpy(place, &value, sizeof value);
  emulator_pause();
}

DTI_INLINE uint32_t dti_read_constant(const uint32_t *word, bool there, uint32_t otherwise) {
  return there ? *word : otherwise;
}
DTI_INLINE uint32_t dti_load_relaxed(const uint32_t *word) { return *word; }
DTI_INLINE void dti_store_relaxed(uint32_t *word, uint32_t value) {
  emulator_pause();
  *word = value;
}

DTI_INLINE bool dti_swap_if_zero(uint32_t *word, uint32_t value) {
  return emulate_swap(word, 0U, value) == 0;
}
DTI_INLINE uint32_t dti_read_bits_f32(const float *cell) {
  return dti_shared_read((const uint32_t *)cell);
}
DTI_INLINE uint32_t dti_swap_bits_f32(float *cell, uint32_t expected, uint32_t bits) {
  uint32_t seen = dti_read_bits_f32(cell);
  memcpy(cell, seen == expected ? &bits : &seen, sizeof bits);
  return seen;
}
DTI_INLINE uint64_t dti_read_bits_f64(const double *cell) {
  return dti_shared_read((const uint64_t *)cell);
}
DTI_INLINE uint64_t dti_swap_bits_f64(double *cell, uint64_t expected, uint64_t bits) {
  uint64_t seen = dti_read_bits_f64(cell);
  memcpy(cell, seen == expected ? &bits : &seen, sizeof bits);
  return seen;
}

DTI_INLINE bool dti_swap_u32(uint32_t *word, uint32_t expected, uint32_t value) {
  return emulate_swap(word, expected, value) == expected;
}
DTI_INLINE void dti_xor_u64(uint64_t *word, uint64_t bits) {
  emulator_pause();
  *word ^= bits;
}
DTI_INLINE void dti_device_fence(void) { emulator_pause(); }
DTI_INLINE uint32_t dti_fetch_add_u32(uint32_t *word, uint32_t n) { return emulate_add(word, n); }
DTI_INLINE uint64_t dti_fetch_add_u64(uint64_t *word, uint64_t n) { return emulate_add(word, n); }
DTI_INLINE void dti_raise_u64(uint64_t *word, uint64_t n) { emulate_raise(word, n); }
DTI_INLINE uint64_t dti_read_cached(const uint64_t *word) { return *word; }
DTI_INLINE uint64_t dti_read_latest(const uint64_t *word) { return emulate_read(word); }
DTI_INLINE void dti_or_u32(uint32_t *word, uint32_t bits) {
  emulator_pause();
  *word |= bits;
}
DTI_INLINE void dti_or_u64(uint64_t *word, uint64_t bits) {
  for (uint64_t old = *word; bits & ~old;)
    old = emulate_swap(word, old, old | bits);
}
DTI_INLINE float dti_read_latest_f32(const float *cell) { return emulate_read(cell); }
DTI_INLINE float dti_exchange_f32(float *cell, float value) {
  float old = emulate_read(cell);
  *cell = value;
  return old;
}

/* As on a GPU, this add flushes subnormals in global memory, and not in shared memory. */
static inline float emulate_flush(float x) { return fpclassify(x) == FP_SUBNORMAL ? 0 : x; }
DTI_INLINE float dti_fetch_add_f32(float *cell, float value) {
  float old = emulate_add(cell, value);
  if (!emulator_is_shared(cell))
    *cell = emulate_flush(emulate_flush(old) + emulate_flush(value));
  return old;
}
DTI_INLINE double dti_fetch_add_f64(double *cell, double value) { return emulate_add(cell, value); }

#endif
