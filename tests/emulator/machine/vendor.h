/* The emulator as a vendor: as much of a runtime as device/ uses. device/vendor_cuda.h says what
 * each name means. Work is done by the time its call returns, unless a test asks otherwise. */
#ifndef TESTS_EMULATOR_VENDOR_H
#define TESTS_EMULATOR_VENDOR_H

#include "port.h"

#include <stdio.h>
#include <unistd.h>

/* The tests ask for the GPU by this name. */
#define DTI_VENDOR_KIND "cuda"

#define GPU(name) emulated::name
#define GPU_MULTIPROCESSORS 2
#define GPU_INTEGRATED 0
#define GPU_SHARED_BYTES_A_BLOCK EMULATOR_SHARED_BYTES
#define GPU_WAVEFRONT emulator_width()
#define GPU_WAVEFRONT_ATTRIBUTE ((int)emulator_width())
#define GPU_LEGACY_STREAM emulated::legacy_stream
#define GPU_PER_THREAD_STREAM emulated::per_thread_stream
#define DTI_VENDOR_BOUNDS(threads, blocks)

typedef struct {
  char name[256];
} gpu_properties;

struct dim3 {
  explicit dim3(unsigned size) : x(size) {}
  unsigned x;
};

namespace emulated {

/* An error is its text, and an attribute is its value. */
typedef const char *Error_t;
typedef void *Stream_t;
inline constexpr Error_t Success = nullptr;
inline const Error_t ErrorIllegalAddress = "an illegal memory access";
inline const Error_t ErrorMemoryAllocation = "out of memory";
enum StreamCaptureStatus { StreamCaptureStatusNone, StreamCaptureStatusActive };
enum StreamCaptureMode { StreamCaptureModeGlobal, StreamCaptureModeRelaxed };
inline thread_local StreamCaptureMode capture_mode;
inline const Error_t ErrorCapturing = "operation not permitted when stream is capturing";
enum { LimitStackSize, MemcpyDefault, FuncAttributeMaxDynamicSharedMemorySize };

template <typename T> Error_t answer(T *to, T value) {
  *to = value;
  return Success;
}

inline Error_t GetLastError() { return Success; }
inline const char *GetErrorString(Error_t error) { return error; }
inline Error_t GetDeviceCount(int *count) { return driver_error ? driver_error : answer(count, 2); }
inline Error_t GetDevice(int *number) { return answer(number, current_number()); }
inline Error_t DeviceGetAttribute(int *value, int which, int) { return answer(value, which); }
inline Error_t GetDeviceProperties(gpu_properties *properties, int) {
  return answer(properties, {"emulator"});
}

inline Error_t DeviceGetLimit(size_t *bytes, int) { return answer(bytes, emulator_stack_limit()); }
inline Error_t DeviceSetLimit(int, size_t bytes) {
  if (bytes > (size_t)512 * 1024)
    return "invalid argument";
  usleep(20000); /* a GPU is slow at this too, which lets other host threads in */
  emulator_set_stack_limit(bytes);
  return Success;
}

/* For the calls that a capture forbids, in all host threads but those that relax its mode. */
inline bool forbidden() {
  use_device();
  if (capture_mode == StreamCaptureModeRelaxed)
    return false;
  if (capture_elsewhere)
    capture_spoilt = true;
  return captured || capture_elsewhere;
}

inline Error_t Malloc(void **memory, size_t bytes) {
  if (forbidden())
    return ErrorCapturing;
  *memory = emulator_allocate(bytes);
  return *memory ? Success : ErrorMemoryAllocation;
}
inline Error_t Free(void *memory) {
  finish_stream(legacy_stream);
  emulator_release(memory);
  return forbidden() || captured ? ErrorCapturing : Success;
}
inline Error_t MemGetInfo(size_t *free_bytes, size_t *total) {
  *total = EMULATOR_MEMORY_BYTES;
  return answer(free_bytes, emulator_free_bytes());
}
inline Error_t MemcpyAsync(void *to, const void *from, size_t bytes, int, Stream_t stream) {
  return enqueue(stream, [=] { return memcpy(to, from, bytes), Success; });
}
inline Error_t MemsetAsync(void *memory, int value, size_t bytes, Stream_t stream) {
  return enqueue(stream, [=] { return memset(memory, value, bytes), Success; });
}

inline Error_t StreamSynchronize(Stream_t stream) {
  return forbidden() || captured ? ErrorCapturing : finish_stream(stream);
}
inline Error_t StreamIsCapturing(Stream_t, StreamCaptureStatus *status) {
  return answer(status, captured ? StreamCaptureStatusActive : StreamCaptureStatusNone);
}
inline Error_t ThreadExchangeStreamCaptureMode(StreamCaptureMode *mode) {
  std::swap(*mode, capture_mode);
  return Success;
}

inline Error_t FuncSetAttribute(const void *, int, int bytes) {
  return bytes <= EMULATOR_SHARED_BYTES ? Success : "invalid argument";
}
template <typename Kernel>
Error_t OccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, Kernel, int threads, size_t) {
  return answer(blocks, threads <= 128 ? 2 : 1);
}
template <typename Args>
Error_t LaunchKernel(void (*kernel)(Args), dim3 grid, dim3 block, void **parameters,
                     size_t shared_bytes, Stream_t stream) {
  return DTI_LAUNCH(kernel, grid.x, block.x, shared_bytes, stream, *(const Args *)parameters[0]);
}

} /* namespace emulated */

static inline bool gpu_is_ordinary(const void *) { return true; }
static inline bool gpu_is_absent(const char *error) { return error == emulated::no_driver; }

typedef emulated::device *gpu_context;

static inline gpu_context gpu_current_context(void) { return emulated::current_device; }
static inline void gpu_set_context(gpu_context context) { emulated::current_device = context; }
static inline const char *gpu_context_of_device(int number, gpu_context *context) {
  return emulated::answer(context, emulated::start_device(number));
}
static inline const char *gpu_context_of_stream(void *stream, gpu_context *context) {
  return gpu_context_of_device(*(const int *)stream, context);
}
static inline const char *gpu_start_current_context(gpu_context *context) {
  emulated::set_device(emulated::current_number());
  return emulated::answer(context, emulated::current_device);
}

static inline bool gpu_can_use(int, const void *address) { return emulator_holds(address); }

#define GPU_HAS_VIRTUAL_MEMORY

typedef struct {
  char *start;
  size_t bytes, granule;
} gpu_range;

static inline const char *gpu_reserve_range(gpu_range *range, int, size_t bytes) {
  range->granule = EMULATOR_GRANULE;
  range->bytes = (bytes + EMULATOR_GRANULE - 1) / EMULATOR_GRANULE * EMULATOR_GRANULE;
  range->start = emulator_reserve(range->bytes);
  return range->start ? NULL : "the emulator has no addresses";
}
static inline void gpu_free_range(const gpu_range *range) {
  emulator_free_range(range->start, range->bytes);
}
static inline bool gpu_map(const gpu_range *range, size_t start, size_t bytes) {
  return emulator_map(range->start + start, bytes);
}
static inline void gpu_unmap(const gpu_range *range, size_t start, size_t bytes) {
  emulator_unmap(range->start + start, bytes);
}
static inline void *gpu_share(void *memory, size_t) { return memory; }
static inline void gpu_stop_sharing(void *) {}

template <typename Real> DTI_INLINE Real gpu_warp_total(Real value) {
  return emulate_meeting(sizeof value == sizeof(float) ? EMULATOR_SUM_F32 : EMULATOR_SUM_F64,
                         DTI_ALL_LANES, value);
}
DTI_INLINE int gpu_warp_total(int n) {
  double total = gpu_warp_total((double)n);
  return dti_lane() == 0 ? (int)total : n;
}
DTI_INLINE uint32_t gpu_warp_or(uint32_t n) {
  return emulate_meeting(EMULATOR_OR, DTI_ALL_LANES, n);
}

DTI_INLINE uint32_t gpu_highest(uint32_t bits) {
  return bits ? 31 - (uint32_t)__builtin_clz(bits) : ~0U;
}

template <typename T> DTI_INLINE T gpu_load_once(const T *cell) {
  T value;
  memcpy(&value, cell, sizeof value);
  return value;
}
template <typename T> DTI_INLINE T gpu_load_struct_once(const T *cell) {
  if ((uintptr_t)cell % alignof(T))
    abort();
  return gpu_load_once(cell);
}
template <typename T> DTI_INLINE T gpu_load_fresh(const T *cell) { return emulate_read(cell); }

DTI_INLINE void gpu_prefetch(const void *) {}
DTI_INLINE void gpu_prefetch_spans(const void *, uint32_t, uint32_t) {}

DTI_INLINE uint64_t gpu_compare_and_swap(uint64_t *word, uint64_t expected, uint64_t desired) {
  return emulate_swap(word, expected, desired);
}
DTI_INLINE void gpu_raise(uint32_t *word, uint32_t n) { emulate_raise(word, n); }

#define GPU_ADDS_PAIRS true
DTI_INLINE void gpu_fetch_add_pair(float *cells, float first, float second, float *old) {
  old[0] = dti_fetch_add_f32(cells, first);
  old[1] = dti_fetch_add_f32(cells + 1, second);
}

#endif
