/* Running a launch on the CPU. */
#include "cpu.h"

#include "devtape/private/recorder/cpu/thread.h"

void dti_worker_fault(dti_worker *worker, uint32_t what, uint32_t thread) {
  const dti_launch *launch = worker->job->launch;
  dti_report_in(launch, what, 0, worker->stream.block * launch->block_size + thread);
}

/* The stream of the block that this host thread is running. */
static _Thread_local dti_stream *running;

void dt_abi_fault_here(uint32_t what, uint64_t detail) {
  if (running && !running->fault.what)
    running->fault = (dti_fault){what, 0, detail, DTI_SOME_THREAD};
}

/* Reports the first fault that the block's threads have noted. */
void dti_end_block(dti_worker *worker) {
  const dti_launch *launch = worker->job->launch;
  dti_fault fault = worker->stream.fault;
  if (fault.thread != DTI_SOME_THREAD)
    fault.thread += worker->stream.block * launch->block_size;
  /* Where a fused launch runs again, other faults than these show in its digests. */
  if (fault.what && (!launch->repeats || fault.what >= DTI_FAULT_UNORDERED ||
                     fault.what == DTI_FAULT_FOLD_IMPURE))
    dti_report_in(launch, fault.what, fault.detail, fault.thread);
  worker->stream.fault.what = DTI_FAULT_NONE;
  running = NULL;
}

static dti_page run_block(dti_worker *worker, size_t block) {
  const dti_launch *launch = worker->job->launch;
  dti_stream *stream = &worker->stream;
  uint64_t left = launch->threads - block * launch->block_size;
  stream->block = block;
  stream->next_thread = 0;
  stream->threads = left < launch->block_size ? (uint32_t)left : launch->block_size;
  stream->page = NULL;
  stream->first = stream->id = 1;
  stream->used = stream->top = 0;
  stream->id_base = dti_id_base(launch->stamp, 0);
  stream->listed = stream->open_uses = 0;
  stream->remembered = 0;
  running = stream;
  dti_run_block(worker);
  if (stream->open_uses && launch->kind == DTI_LAUNCH_FIRST_RUN)
    dt_abi_fault_here(DTI_FAULT_COPIED_THREAD, 0);
  dti_end_block(worker);
  if (launch->shared) {
    dti_flush_deposits(worker, worker->job->tape->real_bytes);
    memset(worker->scratch, 0, (size_t)launch->shared * worker->job->tape->real_bytes);
  }
  return (dti_page){stream->page, stream->first, stream->id, 0, 0};
}

static dti_recheck *recheck_of(const dti_launch *launch, uint64_t k) {
  bool rechecks = launch->kind == DTI_LAUNCH_FIRST_RUN && launch->repeats;
  return rechecks ? &launch->state->fused.rechecks[k] : NULL;
}

/* Blocks are taken in their order, so those that ran before a stop have no gaps between them. */
static void run_blocks(void *argument) {
  dti_worker *worker = argument;
  dti_job *job = worker->job;
  uint64_t blocks = job->plan->blocks, at_once = job->plan->stop_bytes ? 1 : blocks / 1024 + 1;
  while (!job->stopped) {
    uint64_t first = atomic_fetch_add(&job->next_block, at_once);
    if (first >= blocks)
      return;
    for (uint64_t k = first; k < first + at_once && k < blocks; k++) {
      dti_recheck *recheck = worker->stream.recheck = recheck_of(job->launch, k);
      if (recheck && !recheck->block_plus_one)
        continue;
      dti_page last = run_block(worker, recheck ? recheck->block_plus_one - 1
                                                : dti_nth_block(job->launch, (uint32_t)k));
      worker->longest = last.end > worker->longest ? last.end : worker->longest;
      if (job->last_pages)
        job->last_pages[k] = last;
      dti_answer_between_blocks(worker);
    }
  }
}

/* Returns the most ids that one of the worker's blocks took. */
static uint32_t work(dti_worker *worker, dti_job *job) {
  dt_tape *tape = job->tape;
  worker->job = job;
  worker->longest = 0;
  worker->stream.shared = worker->scratch;
  worker->stream.turn_page = dti_turn_cpu_page;
  worker->stream.take_memory = dti_take_cpu_memory;
  worker->stream.keep_values = dti_keep_on_cpu;
  worker->stream.loaded = &job->loaded;
  worker->stream.meet = dti_meet_on_fibres;
  worker->stack = dti_borrow_stack(worker->number, ((dti_cpu *)tape->context)->count,
                                   tape->options.stack_bytes);
  dti_start_taking_pages(worker);
  dti_outcome outcome = DTI_OUT_OF_MEMORY;
  if (worker->stack) {
    dti_run_guarded(worker->stack, run_blocks, worker);
    outcome = worker->stack->outcome;
    dti_return_stack(worker->number, worker->stack);
  }
  /* Each of a million threads would take long to overflow in the same way. */
  if (outcome != DTI_RETURNED) {
    job->stopped = true;
    dti_give_up_block(worker, outcome == DTI_OVERFLOWED ? DTI_FAULT_STACK : DTI_FAULT_MEMORY);
  }
  dti_stop_taking_pages(worker);
  dti_flush_deposits(worker, tape->real_bytes);
  worker->job = NULL;
  worker->stack = NULL;
  return worker->longest;
}

static void *take_zeroed(dt_tape *tape, size_t bytes) {
  void *memory = dti_arena_take(tape, bytes);
  return memory ? memset(memory, 0, bytes) : NULL;
}

/* The last page of each block goes into a list, which the launch keeps as its first pages. */
bool dti_cpu_launch(dt_tape *tape, const dt_kernel *kernel, dti_plan *plan, const void *args) {
  dti_launch *launch = &plan->launch;
  bool record = launch->kind == DTI_LAUNCH_RECORD;
  bool first_run = launch->kind == DTI_LAUNCH_FIRST_RUN && !launch->repeats;
  dti_job job = {.tape = tape,
                 .kernel = kernel,
                 .plan = plan,
                 .launch = launch,
                 .args = args,
                 .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                 .changed = PTHREAD_COND_INITIALIZER};
  if (record) {
    launch->flags = take_zeroed(tape, DTI_FLAGS_BYTES);
    job.last_pages = dti_arena_take(tape, plan->blocks * sizeof *job.last_pages);
    launch->first_pages = (char *)job.last_pages;
  } else if (first_run) {
    launch->flags = take_zeroed(tape, DTI_FLAGS_BYTES + sizeof job.loaded);
    launch->first_pages = take_zeroed(tape, dti_notes_bytes(plan->blocks, launch->block_size));
  }
  uint32_t longest = 0;
#pragma omp parallel num_threads(dti_workers_for(tape, plan->blocks)) reduction(max : longest)
  longest = work(dti_this_worker(tape), &job);
  pthread_cond_destroy(&job.changed);
  pthread_mutex_destroy(&job.lock);
  if (first_run)
    dti_cpu_note_loads(tape, launch, &job.loaded);
  if (plan->stop_bytes)
    plan->blocks = dti_least(plan->blocks, job.next_block);
  return !record || tape->arena.overflowed ||
         dti_reserve_scratch(tape, ((size_t)longest + launch->shared) * sizeof(double));
}
