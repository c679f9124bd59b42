/* The tapes that calls borrow. Between calls a tape has no work under way, so it can serve any
 * stream. A CUDA graph has tapes of its own, for as long as it lives. */
#include "call.h"

#include <pthread.h>
#include <stdlib.h>

#ifdef _OPENMP
#include <omp.h>
#else
static int omp_get_max_threads(void) { return 1; }
#endif

/* A graph's calls take new slots, so that an error of a replay has the right names. All lie in the
 * first chunk, since a capture can't make another. */
#define GRAPH_SLOTS DTI_SLOTS_PER_CHUNK

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static dti_py_tape *idle;
static size_t max_bytes, most_needed;

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }

__attribute__((constructor)) static void survive_forks(void) {
  pthread_atfork(take_lock, drop_lock, drop_lock);
}

typedef bool (*tape_test)(const dti_py_tape *held, const dti_py_tape *wanted);

static dti_py_tape *take(tape_test test, const dti_py_tape *wanted) {
  take_lock();
  dti_py_tape **link = &idle;
  while (*link && !test(*link, wanted))
    link = &(*link)->next;
  dti_py_tape *held = *link;
  if (held)
    *link = held->next;
  drop_lock();
  return held;
}

static bool serves(const dti_py_tape *held, const dti_py_tape *wanted) {
  return held->device == wanted->device && held->abi == wanted->abi &&
         held->deterministic == wanted->deterministic && held->cores == wanted->cores &&
         held->capture == wanted->capture && held->stream == wanted->stream &&
         held->sweeps == wanted->sweeps;
}

static bool is_abandoned(const dti_py_tape *held, const dti_py_tape *unused) {
  (void)unused;
  return __atomic_load_n(&held->abandoned, __ATOMIC_ACQUIRE);
}

static bool is_spare(const dti_py_tape *held, const dti_py_tape *unused) {
  return !held->capture || is_abandoned(held, unused);
}

static void destroy_all(tape_test test) {
  for (dti_py_tape *held; (held = take(test, NULL));) {
    dt_tape_destroy(held->tape);
    free(held);
  }
}

/* The framework needs memory too, so a tape takes at most a quarter of a GPU's. A replay can't
 * grow its tape, so a graph gets twice what ordinary calls have needed. */
static bool open_tape(dti_py_tape *held) {
  dt_options options = {.backend = held->device < 0 ? "cpu" : "cuda",
                        .device = held->device < 0 ? 0 : (int)held->device,
                        .deterministic = (int)held->deterministic};
  if (held->sweeps)
    options.max_bytes = options.initial_bytes =
        2 * __atomic_load_n(&most_needed, __ATOMIC_RELAXED) + DTI_SPARE_BYTES;
  size_t total = 0;
  held->tape = held->device < 0 ? dt_abi_tape_create(held->abi, 0, &options, sizeof options)
                                : dti_py_create_on_gpu(held->abi, &options, &total);
  if (held->tape && total)
    held->default_cap = dti_least(dti_arena_cap(held->tape), total / 4);
  return held->tape != NULL;
}

/* Does all that allocates or waits before the tape moves to the captured stream. */
static bool ready_for_graph(dti_py_tape *held) {
  dt_tape *tape = held->tape;
  dti_plan large = {0};
  return dti_lend_array(tape, 0, "", (dti_array){0}, false) && dti_publish_slot(tape, 1, true) &&
         (!held->sweeps || (dti_plan_shape(tape, "a capture", dt_threads(DTI_MEBIBYTE), &large) &&
                            tape->backend->plan(tape, &large, true))) &&
         tape->backend->wait(tape) && dti_py_join_graph(held);
}

static dti_py_tape *create(const dti_py_tape *wanted) {
  dti_py_tape *held = malloc(sizeof *held);
  if (!held) {
    dti_py_set_text(NULL);
    return NULL;
  }
  *held = *wanted;
  if (open_tape(held) &&
      (held->capture ? ready_for_graph(held) : held->tape->backend->wait(held->tape)))
    return held;
  dti_py_fail(DT_ERROR_BACKEND, dt_error(held->tape));
  dt_tape_destroy(held->tape);
  free(held);
  return NULL;
}

/* Returns NULL on failure, and leaves the reason as the text. */
dti_py_tape *dti_py_borrow(const dti_py_call *call) {
  int64_t mode = call->job->mode;
  uint64_t capture = call->stream ? dti_py_capture_of(call->stream) : 0;
  /* A tape on the CPU keeps the number of threads that it started with. */
  dti_py_tape wanted = {.device = call->device,
                        .deterministic = call->job->deterministic,
                        .abi = call->kernel->kernel->dti_abi,
                        .cores = call->device < 0 ? omp_get_max_threads() : 0,
                        .first_slot = 1,
                        .capture = capture,
                        .stream = capture ? call->stream : NULL,
                        .sweeps = capture && mode != DTI_PY_RUN && mode != DTI_PY_TANGENT};
  if (!capture)
    destroy_all(is_abandoned);
  dti_py_tape *held = take(serves, &wanted);
  if (!held && !(held = create(&wanted)))
    return NULL;
  dt_tape *tape = held->tape;
  tape->options.stream = call->stream;
  size_t cap = __atomic_load_n(&max_bytes, __ATOMIC_RELAXED);
  cap = cap ? cap : held->default_cap;
  if (capture)
    held->first_slot =
        tape->arrays.count + dti_py_slots(call->job) < GRAPH_SLOTS ? tape->arrays.count : 1;
  else if (cap != tape->options.max_bytes)
    dt_tape_set_max_bytes(tape, cap);
  return held;
}

/* The stream may be destroyed before the tape is. */
void dti_py_give_back(dti_py_tape *held) {
  held->tape->options.stream = NULL;
  take_lock();
  held->next = idle;
  idle = held;
  drop_lock();
}

void dti_py_note_need(size_t bytes) {
  take_lock();
  __atomic_store_n(&most_needed, dti_most(most_needed, bytes), __ATOMIC_RELAXED);
  drop_lock();
}

void dti_py_release(void) {
  destroy_all(is_spare);
  __atomic_store_n(&most_needed, 0, __ATOMIC_RELAXED);
}

void dti_py_set_max_bytes(size_t bytes) { __atomic_store_n(&max_bytes, bytes, __ATOMIC_RELAXED); }

void dti_py_count_bytes(size_t *needed, size_t *reserved) {
  take_lock();
  *needed = most_needed;
  *reserved = 0;
  for (const dti_py_tape *held = idle; held; held = held->next)
    *reserved += dt_tape_bytes_reserved(held->tape);
  drop_lock();
}

/* Waits for all replays, and returns an error that one of them had. */
int dti_py_check_graphs(void) {
  int status = DT_OK;
  take_lock();
  for (const dti_py_tape *held = idle; held; held = held->next) {
    if (!held->capture)
      continue;
    dti_py_wait_for_device(held->tape);
    if (dt_tape_sync(held->tape) == DT_OK)
      continue;
    /* A fault in the values comes again in the sweep, and may also fill the tape. */
    if (status != DT_ERROR_KERNEL)
      status = dti_py_fail(held->tape->status, dt_error(held->tape));
    dt_tape_reset(held->tape);
    dti_py_wait_for_device(held->tape);
  }
  drop_lock();
  return status;
}
