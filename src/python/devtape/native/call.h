/* One call from Python or from XLA, and what this folder's files call in each other. The structs
 * are arrays of int64 that _jobs.py writes. */
#ifndef DEVTAPE_PYTHON_CALL_H
#define DEVTAPE_PYTHON_CALL_H

#include "description.h"
#include "devtape/host_debug.h"
#include "tape.h"
#include "tensor_types.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { DTI_PY_RUN, DTI_PY_SWEEP, DTI_PY_TANGENT, DTI_PY_SECOND, DTI_PY_CHECK, DTI_PY_TRACE };
enum { DTI_PY_INPUT, DTI_PY_UPDATED, DTI_PY_OUTPUT, DTI_PY_SCRATCH };
enum { DTI_PY_VALUES, DTI_PY_GRADS, DTI_PY_TANGENTS, DTI_PY_GRAD_TANGENTS, DTI_PY_PLANES };

/* Which part of an output it is an error to leave unwritten. */
enum { DTI_PY_NO_PART, DTI_PY_ANY_PART, DTI_PY_ALL_PAST_THREADS };

/* Both are numbers of the call's buffers, or -1. `work` starts as a copy of `source`, or as zeros.
 * With no `work`, the source is only read, where it lies. */
typedef struct {
  int64_t source, work;
} dti_py_plane;

typedef struct {
  int64_t role, coverage, element_bytes, is_signed, len, rank, shape[DT_MAX_RANK];
  dti_py_plane planes[DTI_PY_PLANES];
} dti_py_tensor;

/* What calls of the same sizes have in common. A dti_py_tensor for each tensor follows it. */
typedef struct {
  int64_t id; /* a hash of the kernel, the sizes and the launch */
  int64_t mode, deterministic, traced_thread;
  int64_t grid[3], block[3], shared, stated;
  int64_t scalars, tensors;
  int64_t
      results_end; /* the buffers are the operands, then the results up to here, then the rest */
} dti_py_job;

/* The scalars follow it, each an int64 or a double, and then the addresses of the buffers. */
typedef struct {
  const dti_py_kernel *kernel;
  const dti_py_job *job;
  int64_t device; /* -1 for the CPU */
  void *stream;
} dti_py_call;

typedef union {
  int64_t integer;
  double real;
  char *buffer;
} dti_py_word;

static inline const dti_py_word *dti_py_words(const dti_py_call *call) {
  return (const dti_py_word *)(call + 1);
}

static inline const dti_py_tensor *dti_py_tensors(const dti_py_call *call) {
  return (const dti_py_tensor *)(call->job + 1);
}

static inline char *dti_py_buffer(const dti_py_call *call, int64_t number) {
  return number < 0 ? NULL : dti_py_words(call)[call->job->scalars + number].buffer;
}

static inline char *dti_py_cells(const dti_py_call *call, const dti_py_tensor *tensor, int plane) {
  const dti_py_plane *p = &tensor->planes[plane];
  return dti_py_buffer(call, p->work < 0 ? p->source : p->work);
}

/* A deterministic run is recorded and swept. Only a recorded launch adds exactly, and only a sweep
 * finds what can't be made deterministic. */
static inline bool dti_py_only_runs(const dti_py_job *job) {
  return job->mode == DTI_PY_RUN && !job->deterministic;
}

/* For second derivatives each tensor has a companion, and those follow the tensors' own slots. */
static inline uint32_t dti_py_slots(const dti_py_job *job) {
  return (uint32_t)job->tensors * (job->mode == DTI_PY_SECOND ? 2 : 1);
}

static inline dt_shape dti_py_shape(const dti_py_job *job) {
  const int64_t *g = job->grid, *b = job->block;
  dt_shape blocks = dt_grid(g[0], g[1], g[2], b[0], b[1], b[2]);
  return job->stated ? dt_with_shared(blocks, job->shared) : dt_threads(g[0]);
}

/* A tape, and what decides which calls it can serve. */
typedef struct dti_py_tape {
  struct dti_py_tape *next;
  dt_tape *tape;
  int64_t device, deterministic;
  uint32_t abi;
  int cores;
  size_t default_cap;
  uint32_t first_slot; /* of the call that it serves */
  bool spent;          /* whether the next call has to reset it */
  /* Of a graph's tape: */
  uint64_t capture;
  void *stream;
  bool sweeps, abandoned;
} dti_py_tape;

/* call.c */
DTI_API int dti_py_run(const dti_py_call *call);

/* text.c */
DTI_API const char *dti_py_text(void);
void dti_py_set_text(char *text);
int dti_py_fail(int status, const char *message);

/* arguments.c */
void dti_py_start_buffers(dt_tape *tape, const dti_py_call *call);
bool dti_py_fill_arguments(dti_py_tape *held, const dti_py_call *call, char *args);
void dti_py_return_arrays(dti_py_tape *held, const dti_py_call *call);

/* coverage.c */
bool dti_py_probe_coverage(dti_py_tape *held, const dti_py_call *call, const void *args);

/* tapes.c */
dti_py_tape *dti_py_borrow(const dti_py_call *call);
void dti_py_give_back(dti_py_tape *held);
void dti_py_note_need(size_t bytes);
DTI_API void dti_py_release(void);
DTI_API void dti_py_set_max_bytes(size_t bytes);
DTI_API void dti_py_count_bytes(size_t *needed, size_t *reserved);
DTI_API int dti_py_check_graphs(void);

/* batch.cu, or no_cuda.c */
void dti_py_open_batch(dt_tape *tape);
void dti_py_close_batch(dt_tape *tape);

/* cuda.cu, or no_cuda.c */
dt_tape *dti_py_create_on_gpu(uint32_t abi, const dt_options *options, size_t *total_bytes);
uint64_t dti_py_capture_of(void *stream);
bool dti_py_join_graph(dti_py_tape *held);
void dti_py_spoil_after_error(dt_tape *tape, const dti_py_call *call);
void dti_py_wait_for_device(dt_tape *tape);
DTI_API bool dti_py_fetch(void *stream, void *to, const void *from, size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
