/* What the GPU back end's files share. */
#ifndef DEVTAPE_DEVICE_GPU_H
#define DEVTAPE_DEVICE_GPU_H

#include "../src/tape.h"
#include "vendor.h"

/* Private copies of the gradients of small arrays that many threads load. An array takes an area
 * for one launch, and splits it into as many copies as fit. The cells are zero between launches. */
#define DTI_COPY_AREAS 32U
#define DTI_AREA_SHIFT 16U
#define DTI_AREA_CELLS (1U << DTI_AREA_SHIFT)

typedef struct {
  uint64_t holders[DTI_COPY_AREAS]; /* the launch's stamp << 32 | the array's slot */
  double cells[DTI_COPY_AREAS][DTI_AREA_CELLS];
} dti_copies;

DTI_INLINE bool dti_pays_to_copy(uint64_t len, uint64_t threads) {
  return len <= DTI_AREA_CELLS && len * 8 <= threads;
}

/* The search for a __syncthreads among dt_ barriers reads a block's tape a second time. So it is
 * made in a kernel's first sweep, and then once in this many. The number is prime, so that graphs
 * that take turns all get theirs. */
#define DTI_SWEEPS_A_BARRIER_CHECK 127U
#define DTI_COUNTED_KERNELS 512U

enum { DTI_CHECK_NOT, DTI_CHECK_NOW, DTI_CHECK_BY_REPLAY };

typedef struct {
  uint32_t key, sweeps;
} dti_sweep_count;

typedef struct {
  dti_launch launch;
  dti_sweep_checks checks;
  dti_slot *const *slots;
  dti_copies *copies; /* NULL for a small launch */
  uint64_t blocks;
  uint32_t window, pinned; /* rows of adjoints in shared memory: the latest ids, and the first */
  uint32_t most_copies, prefetch, watch;
  dti_accumulators accumulators; /* of a deterministic sweep */
  uint32_t dither, plain_ids;    /* a stream with no more ids may add to its own elements plainly */
  uint32_t to_values;            /* whether their sums go to the values */
  uint32_t barrier_check;        /* a DTI_CHECK_ value */
  uint32_t both_kernels;         /* whether that for products is launched beside the other */
} dti_sweep;

typedef void (*dti_sweep_kernel)(dti_sweep);

/* The kernels of one precision. */
typedef struct {
  dti_sweep_kernel sweep, sweep_wide, sweep_products, sweep_roomy, gather_copies;
} dti_sweep_kernels;

dti_sweep_kernels dti_sweep_kernels_f32(void);
dti_sweep_kernels dti_sweep_kernels_f64(void);
dti_sweep_kernels dti_deterministic_kernels_f32(void);
dti_sweep_kernels dti_deterministic_kernels_f64(void);

/* Blocks up to this size take dti_sweep_kernels.sweep, which may use more registers. */
#define DTI_NARROW_BLOCK 256U

#define DTI_DECODED_BYTES 16U

#define DTI_PENDING_SUMS 8U
#define DTI_PENDING_BYTES 16U

/* The sweep's shared memory: for each warp its decoded headers, its pending sums and its rows, then
 * the adjoints of dt_shared. */
DTI_INLINE uint32_t dti_warp_shared_bytes(uint32_t window, uint32_t pinned, uint32_t real_bytes) {
  return DTI_WARP * DTI_DECODED_BYTES + DTI_PENDING_SUMS * DTI_PENDING_BYTES +
         DTI_WARP * (window + pinned) * real_bytes;
}

#define DTI_SEEN_KERNELS 64U

typedef struct {
  gpu_context context;
  uint32_t host_thread; /* the last that used the tape, if its stream is the per-thread one */
  int multiprocessors, shared_bytes;
  int wavefront; /* the threads that a warp of the sweep takes: see wavefronts.h */
  dti_copies *copies;
  /* The last answer to how many blocks of the sweep fit a multiprocessor. */
  uint32_t asked_threads, asked_bytes;
  int resident;
  const dt_kernel *seen[DTI_SEEN_KERNELS];     /* some whose stack has been provided for */
  dti_sweep_count counts[DTI_COUNTED_KERNELS]; /* of kernels with shared arrays */
} dti_gpu;

/* devices.cu */
bool dti_gpu_find_device(dt_tape *tape);
bool dti_gpu_choose_device(dt_tape *tape);
void *dti_gpu_enter(const dt_tape *tape);
void dti_gpu_leave(void *before);
bool dti_gpu_check_current(dt_tape *tape, const char *call);
GPU(Stream_t) dti_gpu_stream_of(const dt_tape *tape);
bool dti_gpu_capturing(dt_tape *tape);

/* Makes the tape's device the current one while it lives.
 *
 * It also lets the thread allocate, free and wait while some stream is being captured. CUDA forbids
 * that by default, in case a replay would need the call again. None does: the tape keeps its
 * memory, and refuses to wait for its own stream in a capture. */
class dti_on_device {
public:
  explicit dti_on_device(const dt_tape *tape) : before(dti_gpu_enter(tape)) { exchange_mode(); }
  ~dti_on_device() {
    exchange_mode();
    dti_gpu_leave(before);
  }
  dti_on_device(const dti_on_device &) = delete;
  dti_on_device &operator=(const dti_on_device &) = delete;

private:
  void exchange_mode() { (void)GPU(ThreadExchangeStreamCaptureMode)(&mode); }

  void *before;
  GPU(StreamCaptureMode) mode = GPU(StreamCaptureModeRelaxed);
};

/* backend.cu */
bool dti_gpu_check(dt_tape *tape, const char *doing, GPU(Error_t) error);

template <typename Args>
static bool dti_gpu_launch(dt_tape *tape, const char *doing, void (*kernel)(Args), unsigned blocks,
                           unsigned threads, size_t shared_bytes, const Args &args) {
  void *parameters[] = {(void *)&args};
  return dti_gpu_check(tape, doing,
                       GPU(LaunchKernel)(kernel, dim3(blocks), dim3(threads), parameters,
                                         shared_bytes, dti_gpu_stream_of(tape)));
}

/* copies.cu */
bool dti_gpu_copy(dt_tape *tape, void *to, const void *from, size_t bytes, dti_direction direction);
GPU(Error_t) dti_gpu_drain_legacy_stream(void);

/* elementwise.cu */
bool dti_gpu_fill(dt_tape *tape, void *cells, size_t n, double value,
                  const dti_sweep_checks *checks);
bool dti_gpu_add(dt_tape *tape, void *to, const void *from, size_t n,
                 const dti_sweep_checks *checks);

/* updates.cu */
bool dti_gpu_update(dt_tape *tape, const struct dti_update *job);

/* fused.cu */
const dti_fused_calls *dti_gpu_fused(void);

/* growth.cu */
const dti_growth_calls *dti_gpu_growth(void);

/* inspections.cu */
bool dti_gpu_inspect(dt_tape *tape, const struct dti_inspections *job);
bool dti_gpu_compare(dt_tape *tape, const void *a, const void *b, size_t bytes, uint32_t *differ);

/* graph_replay.cu */
bool dti_gpu_start_replay(dt_tape *tape, uint32_t graph);

/* stacks.cu */
bool dti_gpu_make_stack_room(dt_tape *tape);
void dti_gpu_allow_recursion(dt_tape *tape, const dt_kernel *kernel);

/* plan.cu */
bool dti_gpu_prepare_sweeps(dt_tape *tape);
bool dti_gpu_plan(dt_tape *tape, dti_plan *plan, bool record);
bool dti_gpu_gather_values(dt_tape *tape);
dti_sweep dti_gpu_describe_sweep(dt_tape *tape, const dti_plan *plan,
                                 const dti_sweep_checks *checks);
bool dti_gpu_gather_copies(dt_tape *tape, const dti_sweep *sweep);
bool dti_gpu_sweep(dt_tape *tape, const dti_plan *plan, const dti_sweep_checks *checks);

#endif
