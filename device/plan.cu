/* Sizing the reverse kernel for a launch, and launching it. Its blocks mirror the recorded ones, so
 * that barriers can; as many as fit the GPU at once take the recorded blocks in turn. */
#include "devtape/private/numbers/rounding.h"
#include "gpu.h"

/* Ids below this, which are the parameters as a rule, keep their rows for the whole sweep. */
#define PINNED 12U

/* Room for the static shared memory of the recorder or of the sweep. */
#define STATIC_SHARED_BYTES 4096

/* Below this many threads, too few add to one element to pay for copies. */
#define THREADS_FOR_COPIES 8192U
#define GATHER_BLOCKS_AN_AREA 8U
#define GATHER_BLOCKS_A_MULTIPROCESSOR 8U
#define GATHER_WARPS 8U

/* From this many threads on, a sweep takes far longer than launching an idle kernel. */
#define THREADS_FOR_BOTH_KERNELS 65536U

#define PLACES_TOLD_APART 16U

static dti_sweep_kernels kernels_of(const dt_tape *tape) {
  if (tape->options.deterministic)
    return tape->real_bytes == sizeof(float) ? dti_deterministic_kernels_f32()
                                             : dti_deterministic_kernels_f64();
  return tape->real_bytes == sizeof(float) ? dti_sweep_kernels_f32() : dti_sweep_kernels_f64();
}

static uint32_t warps_of(const dti_plan *plan) {
  return (plan->launch.block_size + DTI_WARP - 1) / DTI_WARP;
}

static uint32_t threads_for(const dt_tape *tape, uint32_t warps) {
  return warps * (uint32_t)((const dti_gpu *)tape->context)->wavefront;
}

static dti_sweep_kernel sweep_kernel(const dt_tape *tape, const dti_plan *plan) {
  return plan->launch.block_size <= DTI_NARROW_BLOCK ? kernels_of(tape).sweep
                                                     : kernels_of(tape).sweep_wide;
}

static uint32_t shared_bytes(const dt_tape *tape, const dti_plan *plan) {
  return warps_of(plan) * dti_warp_shared_bytes(plan->window, plan->pinned, tape->real_bytes) +
         plan->launch.shared * tape->real_bytes;
}

bool dti_gpu_prepare_sweeps(dt_tape *tape) {
  dti_gpu *gpu = (dti_gpu *)tape->context;
  gpu->shared_bytes -= STATIC_SHARED_BYTES;
  gpu->wavefront = DTI_WARP;
#ifdef GPU_WAVEFRONT
  if (!dti_gpu_check(
          tape, "opening the device",
          GPU(DeviceGetAttribute)(&gpu->wavefront, GPU_WAVEFRONT_ATTRIBUTE, tape->options.device)))
    return false;
#endif
  const dti_sweep_kernel kernels[] = {kernels_of(tape).sweep, kernels_of(tape).sweep_wide,
                                      kernels_of(tape).sweep_products,
                                      kernels_of(tape).sweep_roomy};
  for (dti_sweep_kernel kernel : kernels)
    if (!dti_gpu_check(tape, "loading the reverse kernel (is the library built for this GPU?)",
                       GPU(FuncSetAttribute)((const void *)kernel,
                                             GPU(FuncAttributeMaxDynamicSharedMemorySize),
                                             gpu->shared_bytes)))
      return false;
  return true;
}

/* Large blocks, doubles and dt_shared leave less room, and get fewer rows. */
static bool size_window(dt_tape *tape, dti_plan *plan) {
  uint32_t room = (uint32_t)((const dti_gpu *)tape->context)->shared_bytes;
  plan->window = tape->tuning.window;
  plan->pinned = PINNED;
  while (plan->window > 1 && shared_bytes(tape, plan) > room) {
    plan->window /= 2;
    plan->pinned = plan->window < PINNED ? plan->window : PINNED;
  }
  uint32_t bytes = shared_bytes(tape, plan);
  return bytes <= room ||
         dti_fail(tape, DT_ERROR_LIMIT,
                  "%u elements of shared memory are past the limit of %u for a block of %u threads "
                  "on %s",
                  plan->launch.shared, plan->launch.shared - (bytes - room) / tape->real_bytes,
                  plan->launch.block_size, tape->backend_name);
}

static bool count_resident(dt_tape *tape, const dti_plan *plan) {
  dti_gpu *gpu = (dti_gpu *)tape->context;
  uint32_t threads = threads_for(tape, warps_of(plan)), bytes = shared_bytes(tape, plan);
  if (gpu->asked_threads == threads && gpu->asked_bytes == bytes)
    return true;
  dti_on_device on(tape);
  if (!dti_gpu_check(tape, "sizing the reverse kernel",
                     GPU(OccupancyMaxActiveBlocksPerMultiprocessor)(
                         &gpu->resident, sweep_kernel(tape, plan), (int)threads, bytes)))
    return false;
  gpu->resident = gpu->resident > 0 ? gpu->resident : 1;
  gpu->asked_threads = threads;
  gpu->asked_bytes = bytes;
  return true;
}

static bool wants_copies(const dt_tape *tape, const dti_plan *plan) {
  return !tape->options.deterministic && plan->launch.threads >= THREADS_FOR_COPIES;
}

/* Nothing can be allocated during a capture; the sweep is right without copies, only slower. */
static bool make_copies(dt_tape *tape) {
  dti_gpu *gpu = (dti_gpu *)tape->context;
  if (gpu->copies || tape->backend->capturing(tape))
    return true;
  gpu->copies = (dti_copies *)dti_allocate(tape, "the sweep's private copies", sizeof(dti_copies));
  return gpu->copies && tape->backend->zero(tape, gpu->copies, sizeof(dti_copies));
}

bool dti_gpu_plan(dt_tape *tape, dti_plan *plan, bool record) {
  const dti_gpu *gpu = (const dti_gpu *)tape->context;
  if (!size_window(tape, plan))
    return false;
  if (!record)
    return true;
  if (threads_for(tape, warps_of(plan)) > DTI_MAX_BLOCK)
    return dti_fail(tape, DT_ERROR_LIMIT,
                    "a recorded block of %u threads is past the limit of %u on %s",
                    plan->launch.block_size, DTI_MAX_BLOCK / threads_for(tape, 1) * DTI_WARP,
                    tape->backend_name);
  if (!count_resident(tape, plan) || (wants_copies(tape, plan) && !make_copies(tape)))
    return false;
  uint64_t resident = (uint64_t)gpu->resident * (uint64_t)gpu->multiprocessors;
  plan->sweep_blocks = (uint32_t)(plan->blocks < resident ? plan->blocks : resident);
  plan->launch.workers = plan->sweep_blocks * warps_of(plan);
  /* The sweep of a product's record sums over its lanes, so how lanes were grouped would show. */
  plan->launch.long_products = tape->options.deterministic != 0;
  plan->launch.near_ids = plan->pinned + plan->window;
  return true;
}

/* Empties the list of touched roots. It runs as one block. */
DTI_GLOBAL void forget_touched(DTI_PARAMETER dti_accumulators accumulators) {
#if DTI_ON_GPU
  const uint32_t count = accumulators.list[0];
  for (uint32_t k = dti_gpu_thread(0); k < count; k += dti_gpu_block_dim(0))
    accumulators.touched[accumulators.list[1 + k]] = {};
  dti_block_barrier();
  if (dti_gpu_thread(0) == 0)
    accumulators.list[0] = 0;
#else
  (void)accumulators;
#endif
}

static bool gather_accumulators(dt_tape *tape, const dti_sweep *sweep) {
  unsigned blocks =
      (unsigned)((const dti_gpu *)tape->context)->multiprocessors * GATHER_BLOCKS_A_MULTIPROCESSOR;
  return dti_gpu_launch(tape, "gathering exact sums", kernels_of(tape).gather_copies, blocks,
                        threads_for(tape, GATHER_WARPS), 0, *sweep) &&
         dti_gpu_launch(tape, "gathering exact sums", forget_touched, 1, threads_for(tape, 1), 0,
                        sweep->accumulators);
}

bool dti_gpu_gather_values(dt_tape *tape) {
  dti_on_device on(tape);
  dti_sweep sweep = {};
  sweep.accumulators = tape->sums.accumulators;
  sweep.to_values = true;
  return gather_accumulators(tape, &sweep);
}

/* A record adds at most one term to an element of the thread's own. So the sum there is short as
 * long as the records of a stream, times the sweeps that add to it, are few. */
static uint32_t plain_ids(const dt_tape *tape) { return 2 * DTI_LONG_SUM / tape->sweeps; }

/* Users' own kernels have no name, and are told apart by their place in the recording. */
static uint32_t barrier_check(dt_tape *tape, const dti_plan *plan) {
  const dti_launch *launch = &plan->launch;
  if (!launch->shared)
    return DTI_CHECK_NOT;
  if (tape->backend->capturing(tape))
    return DTI_CHECK_BY_REPLAY;
  uint32_t key = plan->known && plan->known->kernel && plan->known->kernel->dti_name
                     ? (uint32_t)(uintptr_t)plan->known->kernel
                     : (uint32_t)dti_least(launch->stamp - launch->first_stamp, PLACES_TOLD_APART);
  key = dti_scramble(dti_scramble(key) + launch->shared * DTI_MAX_BLOCK + launch->block_size) +
        tape->failures;
  dti_sweep_count *count = &((dti_gpu *)tape->context)->counts[key % DTI_COUNTED_KERNELS];
  if (count->key != key)
    *count = {key, 0};
  return count->sweeps++ % DTI_SWEEPS_A_BARRIER_CHECK ? DTI_CHECK_NOT : DTI_CHECK_NOW;
}

dti_sweep dti_gpu_describe_sweep(dt_tape *tape, const dti_plan *plan,
                                 const dti_sweep_checks *checks) {
  dti_copies *copies = wants_copies(tape, plan) ? ((const dti_gpu *)tape->context)->copies : NULL;
  return {plan->launch,
          *checks,
          tape->arrays.table,
          copies,
          plan->blocks,
          plan->window,
          plan->pinned,
          tape->tuning.copies,
          tape->tuning.prefetch,
          tape->in_waves || tape->loop,
          tape->sums.accumulators,
          tape->sweeps,
          plain_ids(tape),
          false,
          barrier_check(tape, plan),
          false};
}

bool dti_gpu_gather_copies(dt_tape *tape, const dti_sweep *sweep) {
  return dti_gpu_launch(tape, "summing private copies", kernels_of(tape).gather_copies,
                        DTI_COPY_AREAS * GATHER_BLOCKS_AN_AREA, threads_for(tape, GATHER_WARPS), 0,
                        *sweep);
}

static bool launch_reverse(dt_tape *tape, const dti_plan *plan, dti_sweep_kernel kernel,
                           const dti_sweep *sweep) {
  return dti_gpu_launch(tape, "launching the reverse kernel", kernel, plan->sweep_blocks,
                        threads_for(tape, warps_of(plan)), shared_bytes(tape, plan), *sweep);
}

/* With tangents, products are most of a tape, and registers then gain more than warps do. */
static dti_sweep_kernel products_kernel(const dt_tape *tape, const dti_plan *plan, bool large) {
  const dt_kernel *recorded = plan->known ? plan->known->kernel : NULL;
  bool tangents = recorded && recorded->dti_switches & DTI_SWITCH_SECOND_ORDER;
  return large && tangents && plan->launch.block_size <= DTI_NARROW_BLOCK
             ? kernels_of(tape).sweep_roomy
             : kernels_of(tape).sweep_products;
}

/* Only the GPU knows whether a launch recorded a product. A large launch gets both kernels, and the
 * one that is not needed returns at once. A small one gets that for products, which sweeps any
 * tape.
 */
bool dti_gpu_sweep(dt_tape *tape, const dti_plan *plan, const dti_sweep_checks *checks) {
  dti_on_device on(tape);
  dti_sweep sweep = dti_gpu_describe_sweep(tape, plan, checks);
  sweep.both_kernels = !plan->launch.long_products &&
                       plan->blocks * plan->launch.block_size >= THREADS_FOR_BOTH_KERNELS;
  return (!sweep.both_kernels || launch_reverse(tape, plan, sweep_kernel(tape, plan), &sweep)) &&
         launch_reverse(tape, plan, products_kernel(tape, plan, sweep.both_kernels), &sweep) &&
         (!tape->options.deterministic || gather_accumulators(tape, &sweep)) &&
         (!sweep.copies || dti_gpu_gather_copies(tape, &sweep));
}
