/* Separate tapes work from separate host threads. */
#include "kernels.h"

#include <pthread.h>

#define WORKERS 4
#define N ((size_t)200)

typedef struct {
  dt_options options;
  char name[32]; /* of a back end that does not exist */
  dt_real x;
  int right_gradients, right_messages;
} job;

static bool gradient_is_right(const job *own) {
  dt_real x[N + 1], dx[N + 1];
  for (size_t i = 0; i <= N; i++)
    x[i] = own->x;
  problem p = pose_on(dt_tape_create(&own->options), N + 1, x, N);
  p.a.n = 20;
  dt_launch(p.tape, &churn, dt_threads(N), &p.a);
  dt_seed(p.tape, p.a.y, 1);
  dt_backward(p.tape);
  bool right = dt_get_grads(p.tape, p.a.x, dx) == DT_OK && dx[0] == 20 * own->x &&
               dx[N] == 20 * (dt_real)N * own->x;
  dt_tape_destroy(p.tape);
  return right;
}

static void *work(void *argument) {
  job *own = (job *)argument;
  dt_options wrong = own->options;
  wrong.backend = own->name;
  for (int turn = 0; turn < 5; turn++) {
    own->right_gradients += gradient_is_right(own);
    own->right_messages += !dt_tape_create(&wrong) && strstr(dt_error(NULL), own->name);
  }
  return NULL;
}

/* Runs a job on each of WORKERS threads, and waits for them. racecheck can deadlock when host
 * threads call CUDA at once, so for it they take turns. */
static job *run_jobs(void *(*body)(void *)) {
  job *jobs = NEW(job, WORKERS);
  pthread_t threads[WORKERS];
  int started = 0, joined = 0;
  for (; started < WORKERS; started++) {
    job *next = &jobs[started];
    next->options = test_options();
    next->x = (dt_real)(started + 2);
    snprintf(next->name, sizeof next->name, "abacus-%d", started);
    if (pthread_create(&threads[started], NULL, body, next) != 0)
      break;
    if (TEST_FOR_RACECHECK)
      pthread_join(threads[joined++], NULL);
  }
  while (joined < started)
    pthread_join(threads[joined++], NULL);
  return jobs;
}

TEST(each_host_thread_has_its_own_tapes_and_messages) {
  const job *jobs = run_jobs(work);
  for (int k = 0; k < WORKERS; k++) {
    CHECK_EQUAL(jobs[k].right_gradients, 5);
    CHECK_EQUAL(jobs[k].right_messages, 5);
  }
}

DT_KERNEL(through_shared, xy_args, t, a) {
  dt_array cells = dt_shared(t, a->n);
  dt_store(t, cells, a->n - 1, dt_square(t, dt_load(t, a->x, 0)));
  dt_atomic_add(t, a->y, 0, dt_load(t, cells, a->n - 1));
}

/* Many, so that the threads' launches overlap. */
#define LAUNCHES (TEST_FOR_RACECHECK ? 2 : 50)

/* 36 to 42 KiB, for which a kernel's limit is raised. */
static void *work_in_shared(void *argument) {
  job *own = (job *)argument;
  problem p = pose_on(dt_tape_create(&own->options), 1, &own->x, 1);
  p.a.n = (32768 + 2048 * (size_t)own->x) / sizeof(dt_real);
  for (int k = 0; k < LAUNCHES; k++)
    dt_launch(p.tape, &through_shared, dt_with_shared(dt_blocks(1, 1), p.a.n), &p.a);
  dt_seed(p.tape, p.a.y, 1);
  dt_backward(p.tape);
  dt_real dx = 0;
  own->right_gradients = dt_get_grads(p.tape, p.a.x, &dx) == DT_OK && dx == 2 * LAUNCHES * own->x;
  dt_tape_destroy(p.tape);
  return NULL;
}

TEST(host_threads_launch_one_kernel_with_different_shared_memory) {
  const job *jobs = run_jobs(work_in_shared);
  for (int k = 0; k < WORKERS; k++)
    CHECK_EQUAL(jobs[k].right_gradients, 1);
}
