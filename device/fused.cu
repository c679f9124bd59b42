/* Fused launches on a GPU: keeping values for the host, and the kernels of the sweep. */
#include "../src/fused/stages.h"
#include "gpu.h"

#if DTI_ON_GPU
#include "sweep/copy_areas.h"
#endif

#define BLOCK 256U
#define BLOCKS_A_MULTIPROCESSOR 4U

static unsigned blocks_for(const dt_tape *tape, uint64_t items) {
  uint64_t most = (uint64_t)((const dti_gpu *)tape->context)->multiprocessors;
  return (unsigned)dti_least(items / BLOCK + 1, most * BLOCKS_A_MULTIPROCESSOR);
}

#define EACH_ITEM(item, count)                                                                     \
  for (uint64_t item = (uint64_t)dti_gpu_block(0) * BLOCK + dti_gpu_thread(0); (item) < (count);   \
       (item) += (uint64_t)dti_gpu_grid_dim(0) * BLOCK)

typedef struct {
  dti_slot *const *table;
  uint32_t count;
} slots;

typedef struct {
  dti_keep_job job;
  dti_launch launch; /* only says where memory comes from */
  slots all;
  uint32_t real_bytes;
} keep_request;

#if DTI_ON_GPU
/* A copy that is optional takes only memory that is there, or that the host can still add. */
DTI_INLINE void *take_memory(const keep_request *request, uint64_t bytes) {
  const dti_launch *launch = &request->launch;
  dti_usage *usage = &launch->state->usage[launch->segment_number];
  bool grows = launch->mailbox && !launch->state->graph;
  uint64_t end = dti_read_latest(&usage->pages) + dti_spilled_bytes(*usage) + bytes;
  if (request->job.optional && end > (grows ? launch->room / 2 : launch->ready))
    return NULL;
  end = dti_fetch_add_u64(&usage->pages, bytes) + bytes;
  dti_source source = dti_source_of(launch->mailbox, launch->room, launch->ready);
  uint32_t units = (uint32_t)(end / DTI_PAGE_UNIT);
  bool there =
      end <= launch->ready || (launch->mailbox && end <= launch->room &&
                               dti_await_memory(usage, &source, units, 0, !grows) >= units);
  return there ? launch->segment + end - bytes : NULL;
}
#endif

#if DTI_ON_GPU
/* Returns whether there is a new version to fill. */
DTI_INLINE bool begin_version(const keep_request *request, dti_slot *root) {
  const dti_keep_job *job = &request->job;
  void *memory = NULL;
  if (dti_host_keeps(root)) {
    memory = take_memory(request, dti_version_bytes(root, request->real_bytes));
    dti_begin_version(root, job->time, memory);
    if (memory)
      root->keeping.kept = job->time;
    else
      root->keeping.lost = job->time;
  }
  if (job->bookmark)
    root->keeping.bookmarked = root->keeping.newest;
  return memory != NULL;
}

/* Place k in the list of roots that are due. It holds a slot, or 0. */
DTI_INLINE uint32_t *due_place(const keep_request *request, uint32_t k) {
  return &dti_slot_in(request->all.table, k)->keeping.due;
}
#endif

DTI_GLOBAL void begin_versions(DTI_PARAMETER keep_request request) {
#if DTI_ON_GPU
  const dti_keep_job *job = &request.job;
  EACH_ITEM(k, job->all ? request.all.count : job->count) {
    const uint32_t slot = job->all ? (uint32_t)k : job->roots[k];
    dti_slot *root = dti_slot_in(request.all.table, slot);
    bool named_before = false;
    for (uint32_t earlier = 0; !job->all && earlier < k; earlier++)
      named_before |= job->roots[earlier] == slot;
    const bool due = !named_before && root->root == root && begin_version(&request, root);
    if (!job->all)
      *due_place(&request, (uint32_t)k) = due ? slot : 0;
    else if (due)
      *due_place(&request, dti_fetch_add_u32(&request.launch.state->fused.due_roots, 1)) = slot;
  }
#else
  (void)request;
#endif
}

DTI_GLOBAL void fill_versions(DTI_PARAMETER keep_request request) {
#if DTI_ON_GPU
  const uint32_t count =
      request.job.all ? request.launch.state->fused.due_roots : request.job.count;
  for (uint32_t k = 0; k < count; k++) {
    const uint32_t slot = *due_place(&request, k);
    if (!slot)
      continue;
    const dti_slot *root = dti_slot_in(request.all.table, slot);
    const uint64_t words = root->len * (request.real_bytes / 4), span = DTI_WORDS_IN_FLIGHT * BLOCK;
    for (uint64_t first = dti_gpu_block(0) * span; first < words;
         first += dti_gpu_grid_dim(0) * span)
      dti_copy_words((uint32_t *)dti_kept_values(root->keeping.newest) + first,
                     (const uint32_t *)root->value + first, dti_gpu_thread(0), BLOCK,
                     (uint32_t)(words - first < span ? words - first : span));
  }
#else
  (void)request;
#endif
}

static void gpu_keep(dt_tape *tape, const dti_keep_job *job) {
  dti_on_device on(tape);
  keep_request request = {*job, {}, {tape->arrays.table, tape->arrays.count}, tape->real_bytes};
  size_t words = job->all ? SIZE_MAX / 2 : 0;
  for (uint32_t k = 0; k < job->count; k++)
    words = dti_most(words, tape->arrays.info[job->roots[k]].len * tape->real_bytes / 4);
  request.launch.state = tape->state;
  dti_lend_gpu_arena(tape, &request.launch, 0);
  if (job->all)
    tape->backend->zero(tape, &tape->state->fused.due_roots, sizeof(uint32_t));
  if (dti_gpu_launch(tape, "keeping values", begin_versions,
                     blocks_for(tape, job->all ? tape->arrays.count : job->count), BLOCK, 0,
                     request))
    dti_gpu_launch(tape, "keeping values", fill_versions, blocks_for(tape, words / 8), BLOCK, 0,
                   request);
}

typedef struct {
  slots all;
  bool since_bookmark;
} forget_request;

DTI_GLOBAL void forget_versions(DTI_PARAMETER forget_request request) {
#if DTI_ON_GPU
  EACH_ITEM(slot, request.all.count)
  dti_forget_versions(dti_slot_in(request.all.table, (uint32_t)slot), request.since_bookmark);
#else
  (void)request;
#endif
}

static void gpu_forget(dt_tape *tape, bool since_bookmark) {
  dti_on_device on(tape);
  forget_request request = {{tape->arrays.table, tape->arrays.count}, since_bookmark};
  dti_gpu_launch(tape, "forgetting kept values", forget_versions,
                 blocks_for(tape, request.all.count), BLOCK, 0, request);
}

typedef struct {
  dti_sweep sweep;
  uint32_t slot_count, samples;
  uint32_t small_count, small[DTI_COPY_AREAS]; /* the slots that may get private copies */
} preparation;

#if DTI_ON_GPU
DTI_INLINE void aim_view(const preparation *p, dti_slot *entry) {
  const dti_sweep *sweep = &p->sweep;
  const double *copies = NULL;
  for (uint32_t k = 0; k < p->small_count; k++)
    if (p->small[k] == entry->number &&
        dti_not_before(entry->root->keeping.read, dti_time_of(sweep->launch.stamp)) &&
        may_defer(sweep, entry))
      copies = find_copy(sweep, entry->number, (uint32_t)entry->len, 0);
  entry->view.spread =
      sweep->watch | sweep->launch.state->added[entry->flag_index] ? DTI_WATCHED : 0;
  if (!copies)
    return;
  uint32_t len = (uint32_t)entry->len;
  entry->view.target = (uintptr_t)copies;
  entry->view.spread |= (copy_count(sweep, len) - 1) << copy_shift(len) | DTI_TO_COPIES;
}
#endif

DTI_GLOBAL void prepare_second_run(DTI_PARAMETER preparation p) {
#if DTI_ON_GPU
  const dti_launch *launch = &p.sweep.launch;
  bool halted = !dti_may_sweep(&p.sweep.checks);
  EACH_ITEM(k, DTI_RECHECKS) {
    launch->state->fused.halted = halted;
    launch->state->fused.doubts = 0;
    dti_start_recheck(launch, p.sweep.blocks, halted ? 0 : p.samples, (uint32_t)k);
  }
  EACH_ITEM(slot, halted ? 0 : p.slot_count) {
    dti_slot *entry = dti_slot_in(p.sweep.slots, (uint32_t)slot);
    if (!entry->root)
      continue;
    dti_turn_view(launch, entry);
    aim_view(&p, entry);
  }
#else
  (void)p;
#endif
}

DTI_GLOBAL void compare_runs(DTI_PARAMETER dti_plan plan) {
#if DTI_ON_GPU
  EACH_ITEM(block, plan.launch.state->fused.halted ? 0 : plan.blocks)
  dti_compare_runs(&plan.launch, block);
#else
  (void)plan;
#endif
}

static void list_small_arrays(const dt_tape *tape, const dti_second_run *run, preparation *p) {
  size_t at = 0;
  for (uint32_t slot; p->sweep.copies &&
                      (slot = dti_next_slot(tape, run->args, run->kernel->dti_args_bytes, &at));)
    for (; slot && p->small_count < DTI_COPY_AREAS; slot = tape->arrays.info[slot].companion) {
      const dti_array_info *info = &tape->arrays.info[slot];
      if (info->grad && dti_pays_to_copy(info->len, run->plan.launch.threads))
        p->small[p->small_count++] = slot;
    }
}

static void gpu_sweep(dt_tape *tape, dti_second_run *run) {
  dti_on_device on(tape);
  preparation p = {dti_gpu_describe_sweep(tape, &run->plan, run->checks),
                   tape->arrays.count,
                   run->samples,
                   0,
                   {}};
  list_small_arrays(tape, run, &p);
  dti_plan recheck = run->plan;
  recheck.launch.kind = DTI_LAUNCH_FIRST_RUN;
  recheck.blocks = DTI_RECHECKS;
  if (dti_gpu_launch(tape, "preparing a fused sweep", prepare_second_run,
                     blocks_for(tape, p.slot_count), BLOCK, 0, p) &&
      tape->backend->launch(tape, run->kernel, &run->plan, run->args) &&
      dti_gpu_launch(tape, "comparing the runs of a fused kernel", compare_runs,
                     blocks_for(tape, run->plan.blocks), BLOCK, 0, run->plan) &&
      tape->backend->launch(tape, run->kernel, &recheck, run->args) && p.small_count)
    dti_gpu_gather_copies(tape, &p.sweep);
}

const dti_fused_calls *dti_gpu_fused(void) {
  static const dti_fused_calls calls = {gpu_keep, gpu_forget, gpu_sweep};
  return &calls;
}
