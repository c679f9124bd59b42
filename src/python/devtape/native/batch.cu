/* A call starts with many clears and copies, and a launch takes longer than most of those. While a
 * batch is open, the tape's back end only lists them. One kernel then does them all.
 *
 * That also lets a graph set its slots at each replay, which the library itself refuses. */
#include "../device/gpu.h"
#include "call.h"

#define BLOCK 256U
#define BLOCKS_A_MULTIPROCESSOR 8U
#define MOST_CHORES 24U
#define MOST_PARCELS 8U

typedef struct {
  char *to;
  const char *from; /* NULL for zeros, or for a parcel */
  size_t bytes;
  uint32_t parcel_plus_one;
} chore;

typedef struct {
  uint32_t count, parcel_count;
  chore chores[MOST_CHORES];
  dti_slot parcels[MOST_PARCELS]; /* bytes from the host, which travel as the kernel's parameter */
} batch;

static thread_local batch pending;

template <typename Unit>
static __device__ void move_units(char *to, const char *from, size_t first, size_t end) {
  const size_t threads = (size_t)gridDim.x * BLOCK;
  for (size_t i = first + blockIdx.x * BLOCK + threadIdx.x; i < end; i += threads)
    ((Unit *)to)[i] = from ? ((const Unit *)from)[i] : Unit{};
}

static __global__ void do_chores(const __grid_constant__ batch job) {
  for (const chore *c = job.chores; c < job.chores + job.count; c++) {
    const char *from =
        c->parcel_plus_one ? (const char *)&job.parcels[c->parcel_plus_one - 1] : c->from;
    const size_t wide = c->bytes / sizeof(uint4);
    move_units<uint4>(c->to, from, 0, wide);
    move_units<char>(c->to, from, wide * sizeof(uint4), c->bytes);
  }
}

static bool launch(dt_tape *tape, const batch *job) {
  const chore *first = job->chores;
  if (job->count == 1 && !first->from && !first->parcel_plus_one)
    return dti_gpu_backend()->zero(tape, first->to, first->bytes);
  size_t longest = 0, multiprocessors = ((const dti_gpu *)tape->context)->multiprocessors;
  for (const chore *c = first; c < first + job->count; c++)
    longest = dti_most(longest, c->bytes);
  size_t blocks =
      dti_least(longest / sizeof(uint4) / BLOCK + 1, multiprocessors * BLOCKS_A_MULTIPROCESSOR);
  dti_on_device on(tape);
  return dti_gpu_launch(tape, "starting a call", do_chores, (unsigned)blocks, BLOCK, 0, *job);
}

static bool launch_pending(dt_tape *tape) {
  bool launched = !pending.count || launch(tape, &pending);
  pending.count = pending.parcel_count = 0;
  return launched;
}

/* The chores of one launch are done in no order, so one that overlaps another starts the next. */
static bool list(dt_tape *tape, chore added, const void *parcel) {
  bool must_launch =
      pending.count == MOST_CHORES || (parcel && pending.parcel_count == MOST_PARCELS);
  for (const chore *c = pending.chores; c < pending.chores + pending.count; c++)
    must_launch |= dti_overlap(c->to, c->bytes, added.to, added.bytes);
  if (must_launch && !launch_pending(tape))
    return false;
  if (parcel) {
    memcpy(&pending.parcels[pending.parcel_count], parcel, added.bytes);
    added.parcel_plus_one = ++pending.parcel_count;
  }
  pending.chores[pending.count++] = added;
  return true;
}

static bool is_aligned(const void *memory) { return (uintptr_t)memory % sizeof(uint4) == 0; }

static bool list_zero(dt_tape *tape, void *memory, size_t bytes) {
  if (is_aligned(memory))
    return list(tape, {(char *)memory, NULL, bytes, 0}, NULL);
  return launch_pending(tape) && dti_gpu_backend()->zero(tape, memory, bytes);
}

static bool list_copy(dt_tape *tape, void *to, const void *from, size_t bytes,
                      dti_direction direction) {
  if (is_aligned(to) && direction == DTI_TO_BACKEND && bytes <= sizeof(dti_slot))
    return list(tape, {(char *)to, NULL, bytes, 0}, from);
  if (is_aligned(to) && direction == DTI_WITHIN_BACKEND && is_aligned(from))
    return list(tape, {(char *)to, (const char *)from, bytes, 0}, NULL);
  return launch_pending(tape) && dti_gpu_copy(tape, to, from, bytes, direction);
}

static dti_backend listing_backend() {
  dti_backend backend = *dti_gpu_backend();
  backend.zero = list_zero;
  backend.copy = list_copy;
  return backend;
}

/* Until the batch is closed, no kernel may use what is cleared or copied. */
void dti_py_open_batch(dt_tape *tape) {
  static const dti_backend backend = listing_backend();
  if (tape->backend->is_gpu)
    tape->backend = &backend;
}

void dti_py_close_batch(dt_tape *tape) {
  if (!tape->backend->is_gpu)
    return;
  launch_pending(tape);
  tape->backend = dti_gpu_backend();
}
