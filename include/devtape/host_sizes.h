/* Launches take their arguments as a `const void *`, so the compiler accepts the struct of any
 * kernel. These macros pass its size along, for the library to compare with the kernel's own. Each
 * argument is evaluated once, and the functions can still be used through pointers. */
#ifndef DEVTAPE_HOST_SIZES_H
#define DEVTAPE_HOST_SIZES_H

#include "host_debug.h"

/* The size of what a pointer points to, or 1 for a pointer to void. */
#ifdef __cplusplus
extern "C++" {
template <typename T> char (&dti_pointee(const T *))[sizeof(T)];
char &dti_pointee(const void *);
}
#define DTI_POINTEE_BYTES(pointer) sizeof(dti_pointee(pointer))
#else
#define DTI_POINTEE_BYTES(pointer)                                                                 \
  sizeof *_Generic(pointer, void * : "", const void * : "", default : pointer)
#endif

typedef dt_status (*dti_launch_fn)(dt_tape *, const dt_kernel *, dt_shape, const void *);

static inline dt_status dti_launch_sized(dti_launch_fn launch, const char *call, size_t bytes,
                                         dt_tape *tape, const dt_kernel *kernel, dt_shape shape,
                                         const void *args) {
  dt_status status = dt_abi_check_size(tape, call, kernel, bytes);
  return status != DT_OK ? status : launch(tape, kernel, shape, args);
}

#define DTI_LAUNCH_SIZED(launch, tape, kernel, shape, args)                                        \
  dti_launch_sized(launch, #launch, DTI_POINTEE_BYTES(args), tape, kernel, shape, args)

/* `args` comes as `...`, since the commas of a compound literal would split it. */
#define dt_launch(tape, kernel, shape, ...)                                                        \
  DTI_LAUNCH_SIZED(dt_launch, tape, kernel, shape, (__VA_ARGS__))
#define dt_run(tape, kernel, shape, ...)                                                           \
  DTI_LAUNCH_SIZED(dt_run, tape, kernel, shape, (__VA_ARGS__))
#define dt_launch_and_backward(tape, kernel, shape, ...)                                           \
  DTI_LAUNCH_SIZED(dt_launch_and_backward, tape, kernel, shape, (__VA_ARGS__))

/* After a refusal the check runs nothing, and puts the error into its result. */
static inline dt_status dti_check_sized(size_t bytes, dt_tape *tape, const dt_kernel *kernel,
                                        dt_shape shape, const void *args,
                                        const dt_check_options *options, dt_check_result *result) {
  (void)dt_abi_check_size(tape, "dt_check_kernel", kernel, bytes);
  return dt_check_kernel(tape, kernel, shape, args, options, result);
}

/* Here `args` is not last, so a compound literal for it needs parentheses. */
#define dt_check_kernel(tape, kernel, shape, args, ...)                                            \
  dti_check_sized(DTI_POINTEE_BYTES(args), tape, kernel, shape, args, __VA_ARGS__)

#endif
