/* Calls whose sizes the compiler does not know, so that their arrays stay in memory. The caller has
 * an array before each call and one after it. Only the code of dt_run is made, to save time. */
#include <devtape.h>

typedef struct {
  dt_array x;
  int n, m;
} sizes_args;

DT_FN void square(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  const dt_var both[] = {in[0], in[1]};
  out[0] = dt_square(t, both[*(const int *)data]);
}

DT_FN bool positive(void *data, const dt_real *in) { return in[*(int *)data] > 0; }

#define AROUND(name, call)                                                                         \
  __global__ void name(dti_launch launch, sizes_args a) {                                          \
    dt_thread thread = dti_kernel_thread(&launch, DTI_LAUNCH_RUN), *t = &thread;                   \
    dti_begin(t, &launch, DTI_LAUNCH_RUN);                                                         \
    dt_var x[DT_SOLVE_MAX_SIZE];                                                                   \
    dt_real late[DT_SOLVE_MAX_SIZE];                                                               \
    int n = a.n, m = a.m;                                                                          \
    dt_load_range(t, a.x, 0, n, x);                                                                \
    call;                                                                                          \
    while (dt_peek(t, a.x, (size_t)m) > 0)                                                         \
      m++;                                                                                         \
    dt_peek_range(t, a.x, 0, n, late);                                                             \
    dt_store(t, a.x, 0, dt_scale(t, x[m], late[m]));                                               \
  }

AROUND(fold, dt_fold(t, square, &m, n, x, m, x))
AROUND(fold_while, dt_fold_while(t, positive, square, &m, n, x, m, x))
AROUND(solves, dt_solve(t, n, x, x, x); dt_cholesky_solve(t, n, x, x, x))
