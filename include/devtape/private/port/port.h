/* Compilers and platforms. The other headers use only what the port headers define.
 *
 * DTI_ON_GPU    1 while device code is compiled: lanes come in warps
 * DTI_HAS_GPU   1 in both passes over a file that can launch GPU kernels
 * DTI_HAS_HOST  0 where there is no host code at all */
#ifndef DEVTAPE_PORT_PORT_H
#define DEVTAPE_PORT_PORT_H

#if defined(DTI_PORT_HEADER)
#include DTI_PORT_HEADER
#elif defined(__HIP__)
#include "hip.h"
#elif defined(__CUDACC__)
#include "cuda.h"
#else
#include "cpu.h"
#endif

#ifndef __CUDA_ARCH__
#define dti_global_write(place, value) (void)(*(place) = (value))
#define dti_write_once(place, value) (void)(*(place) = (value))
#define DTI_ONCE_IN_SHARED(pointer) (void)0
#define DTI_AS_A_LOOP
#define DTI_LAST_FUNCTION DTI_INLINE
#endif

#ifndef DTI_SHARED_HANDLE
#define DTI_SHARED_HANDLE(type) type *
#define dti_handle_of(pointer) (pointer)
#define dti_behind(type, handle) ((type *)(handle))
#endif

/* Whether DTI_ANY_BLOCK makes any difference to a kernel. */
#ifndef DTI_CAPS_REGISTERS
#define DTI_CAPS_REGISTERS 0
#endif

/* For a loop whose count is not known when compiling; and for a short one that a CPU's compiler
 * must unroll too. */
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define DTI_UNROLL_BY_2 _Pragma("unroll 2")
#define DTI_UNROLL_ANYWHERE DTI_UNROLL
#elif defined(__CUDACC__)
#define DTI_UNROLL_BY_2
#define DTI_UNROLL_ANYWHERE
#else
#define DTI_UNROLL_BY_2
#define DTI_UNROLL_ANYWHERE _Pragma("GCC unroll 4")
#endif

#ifndef DTI_NOT_IN_SHARED
#define DTI_NOT_IN_SHARED(member) member
#endif

#ifndef DTI_KEEP_APART
#define DTI_KEEP_APART(...) (void)0
#define DTI_KEEP_APART_IF_UNKNOWN(size, ...) (void)0
#endif

#ifndef DTI_HOST_FUNCTION
#define DTI_HOST_FUNCTION(function) function
#endif

/* What this file means by the default stream. The number is cudaStreamPerThread and
 * hipStreamPerThread, which a file in plain C may have no header for. */
#if defined(CUDA_API_PER_THREAD_DEFAULT_STREAM) || defined(HIP_API_PER_THREAD_DEFAULT_STREAM)
#define DTI_DEFAULT_STREAM ((void *)2)
#else
#define DTI_DEFAULT_STREAM NULL
#endif

#ifdef __cplusplus
#define DTI_EXTERN extern "C"
#define DTI_DEFINE extern "C"
#define DTI_ALIGNED(bytes) alignas(bytes)
#define DTI_LITERAL(type, ...) (type{__VA_ARGS__})
#define DTI_ZEROED                                                                                 \
  {}
#else
#define DTI_EXTERN extern
#define DTI_DEFINE
#define DTI_ALIGNED(bytes) _Alignas(bytes)
#define DTI_LITERAL(type, ...) ((type){__VA_ARGS__})
#define DTI_ZEROED                                                                                 \
  { 0 }
#endif

#define DTI_API DTI_EXTERN __attribute__((visibility("default")))
#define DTI_UNUSED __attribute__((unused))
#define DTI_RARELY(condition) __builtin_expect(!!(condition), 0)

/* For the work that recording does at each operation. As a call it takes a fraction of the time to
 * compile. */
#ifdef DEVTAPE_INLINE
#define DTI_PER_OPERATION DTI_INLINE
#else
#define DTI_PER_OPERATION DTI_OUTLINE
#endif

/* The same for a load, which only a GPU gains from inlining. */
#if DTI_ON_GPU
#define DTI_PER_LOAD DTI_INLINE
#else
#define DTI_PER_LOAD DTI_PER_OPERATION
#endif

/* Inlines the user's helpers too, as a GPU's compiler does unasked. A helper that is left out of
 * line tests the thread's mode at every operation. */
#ifndef DTI_FLATTENED
#define DTI_FLATTENED static __attribute__((flatten))
#endif

/* Names that differ by precision, so that one program can hold files of both kinds. */
#ifdef DEVTAPE_DOUBLE
typedef double dt_real;
#define DTI_TAG(name) name##_f64
#define DTI_MATH(name) name
#else
typedef float dt_real;
#define DTI_TAG(name) name##_f32
#define DTI_MATH(name) name##f
#endif

#define DTI_IS_FLOAT (sizeof(dt_real) == sizeof(float))

/* A result as it was rounded. -ffast-math would otherwise merge it with what is computed from it,
 * and so cancel the steps that measure a rounding error. nvcc never does that to device code. */
#if defined(__CUDA_ARCH__)
#define dti_opaque(x) (x)
#else
#if defined(__HIP_DEVICE_COMPILE__)
#define DTI_REAL_REGISTER "+v"
#elif defined(__x86_64__)
#define DTI_REAL_REGISTER "+x"
#else
#define DTI_REAL_REGISTER "+r"
#endif
#define dti_opaque(x)                                                                              \
  __extension__({                                                                                  \
    __typeof__(-(x)) dti_rounded = (x);                                                            \
    __asm__("" : DTI_REAL_REGISTER(dti_rounded));                                                  \
    dti_rounded;                                                                                   \
  })
#endif

#endif
