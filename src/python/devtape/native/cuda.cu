/* What the package needs of CUDA itself, most of it for the capture of graphs. */
#include "../device/gpu.h"
#include "call.h"

#define BLOCK 256U

/* To the library, device 0 means the current one. */
dt_tape *dti_py_create_on_gpu(uint32_t abi, const dt_options *options, size_t *total_bytes) {
  int before = 0;
  bool moved = !options->device && cudaGetDevice(&before) == cudaSuccess && before &&
               cudaSetDevice(0) == cudaSuccess;
  dt_tape *tape = dt_abi_tape_create(abi, 1, options, sizeof *options);
  if (moved)
    cudaSetDevice(before);
  if (tape) {
    dti_on_device on(tape);
    size_t free_bytes = 0;
    dti_gpu_check(tape, "asking for the memory", cudaMemGetInfo(&free_bytes, total_bytes));
  }
  return tape;
}

/* A number for the capture that the stream is in, or 0. */
uint64_t dti_py_capture_of(void *stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  unsigned long long id = 0;
  if (cudaStreamGetCaptureInfo((cudaStream_t)stream, &status, &id) != cudaSuccess)
    (void)cudaGetLastError();
  return status == cudaStreamCaptureStatusNone ? 0 : id + 1;
}

/* CUDA calls this once the graph and its replays are gone, and allows no call of CUDA here. */
static void abandon(void *held) {
  __atomic_store_n(&((dti_py_tape *)held)->abandoned, true, __ATOMIC_RELEASE);
}

/* Ties the tape's life to that of the graph that its stream is captured into. */
bool dti_py_join_graph(dti_py_tape *held) {
  dt_tape *tape = held->tape;
  dti_on_device on(tape);
  cudaStreamCaptureStatus status;
  cudaGraph_t graph;
  cudaUserObject_t tie;
  const char *doing = "joining a graph";
  return dti_gpu_check(
             tape, doing,
             cudaStreamGetCaptureInfo((cudaStream_t)held->stream, &status, NULL, &graph)) &&
         dti_gpu_check(
             tape, doing,
             cudaUserObjectCreate(&tie, held, abandon, 1, cudaUserObjectNoDestructorSync)) &&
         dti_gpu_check(tape, doing,
                       cudaGraphRetainUserObject(graph, tie, 1, cudaGraphUserObjectMove));
}

typedef struct {
  const dti_state *state;
  uint32_t *words;
  size_t count;
} spoiling;

/* All bits set are a NaN in both precisions, and -1 as an integer. */
static __global__ void spoil(const __grid_constant__ spoiling job) {
  if (!job.state->fault.what && !job.state->held_back)
    return;
  for (size_t i = (size_t)blockIdx.x * BLOCK + threadIdx.x; i < job.count; i += gridDim.x * BLOCK)
    job.words[i] = ~0U;
}

/* A replay can't raise an error, so one that fails must not leave numbers that look right. */
void dti_py_spoil_after_error(dt_tape *tape, const dti_py_call *call) {
  dti_on_device on(tape);
  for (int64_t k = 0; k < call->job->tensors; k++) {
    const dti_py_tensor *tensor = &dti_py_tensors(call)[k];
    for (int plane = 0; plane < DTI_PY_PLANES; plane++) {
      spoiling job = {tape->state, (uint32_t *)dti_py_buffer(call, tensor->planes[plane].work),
                      tensor->len * tensor->element_bytes / sizeof(uint32_t)};
      if (job.words && tensor->planes[plane].work < call->job->results_end)
        dti_gpu_launch(tape, "ending a captured call", spoil,
                       (unsigned)dti_least(job.count / BLOCK + 1, 64), BLOCK, 0, job);
    }
  }
}

void dti_py_wait_for_device(dt_tape *tape) {
  dti_on_device on(tape);
  dti_gpu_check(tape, "running kernels", cudaDeviceSynchronize());
}

bool dti_py_fetch(void *stream, void *to, const void *from, size_t bytes) {
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, (cudaStream_t)stream) ==
             cudaSuccess &&
         cudaStreamSynchronize((cudaStream_t)stream) == cudaSuccess;
}
