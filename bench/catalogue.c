#include "catalogue.h"

#include "harness/measure.h"

#include <stdio.h>

#ifdef _OPENMP
#include <omp.h>
#endif

/* A new workload needs its file under workloads/, and its name in these two lists. */
extern const bench_workload bench_black_scholes, bench_local_vol, bench_adaptive_ode,
    bench_pair_energy, bench_branchy_warp, bench_branchy_thread, bench_wide_state,
    bench_local_vol_rng, bench_splat, bench_splat_large;

const bench_workload *const bench_workloads[] = {
    &bench_black_scholes, &bench_local_vol,      &bench_adaptive_ode, &bench_pair_energy,
    &bench_branchy_warp,  &bench_branchy_thread, &bench_wide_state,   &bench_local_vol_rng,
    &bench_splat,         &bench_splat_large};

/* bench.mk gives them these names. */
extern const bench_workload bench_black_scholes_second_order, bench_local_vol_second_order,
    bench_adaptive_ode_second_order, bench_pair_energy_second_order;

const bench_workload *const bench_second_order_workloads[] = {
    &bench_black_scholes_second_order, &bench_local_vol_second_order,
    &bench_adaptive_ode_second_order, &bench_pair_energy_second_order};

extern const bench_model bench_jsd, bench_potential, bench_bundle, bench_gmm, bench_field,
    bench_field_eikonal;

const bench_model *const bench_models[] = {&bench_jsd, &bench_potential, &bench_bundle,
                                           &bench_gmm, &bench_field,     &bench_field_eikonal};

/* The peers don't have this one. */
extern const bench_model bench_mpm;

enum { WAVE_SCALE = 64 };

typedef struct {
  bench_suite *suite;
  const bench_options *options;
  bench_case unselected;
} selection;

/* Returns the case, for the caller to adjust. */
static bench_case *add_named(selection *s, const char *name, const bench_workload *workload,
                             const char *variant, bench_method method, const dt_kernel *kernel) {
  bool wanted =
      bench_matches(s->options->workloads, name) && bench_matches(s->options->variants, variant);
  bench_case *c = wanted ? bench_add_case(s->suite, name, variant) : NULL;
  if (!c)
    return &s->unselected;
  c->run = bench_measure;
  c->source = workload;
  c->method = method;
  c->kernel = kernel;
  c->scale = 1;
  c->repeats = s->options->repeats;
  c->tuning_file = s->options->tuning;
  return c;
}

static bench_case *add(selection *s, const bench_workload *workload, const char *variant,
                       bench_method method, const dt_kernel *kernel) {
  return add_named(s, workload->name, workload, variant, method, kernel);
}

/* The tape of the large scene would take much of a GPU's memory. */
static bench_method plain_method(const bench_workload *w) {
  return w == &bench_splat_large ? BENCH_WAVES : BENCH_TAPE;
}

static void add_variants(selection *s, const bench_workload *w) {
  add(s, w, "forward", BENCH_FORWARD, NULL);
  if (w->hand_reverse)
    add(s, w, "hand", BENCH_HAND, NULL);
  add(s, w, "run", BENCH_RUN, w->plain);
  add(s, w, "plain", plain_method(w), w->plain);
  if (w->folded)
    add(s, w, "folded", BENCH_TAPE, w->folded);
  if (w->fused) {
    add(s, w, "fused", BENCH_TAPE, w->fused)->fused = true;
    add(s, w, "fused_waves", BENCH_WAVES, w->fused);
  }
}

static void add_model(selection *s, const bench_model *model) {
  if (model->forward_launches)
    add(s, &model->workload, "forward", BENCH_FORWARD, NULL)->forward_launches =
        model->forward_launches;
  add(s, &model->workload, "run", BENCH_RUN, NULL)->launches = model->launches;
  add(s, &model->workload, "plain", BENCH_TAPE, NULL)->launches = model->launches;
  if (model->fused_launches) {
    bench_case *fused = add(s, &model->workload, "fused", BENCH_TAPE, NULL);
    fused->launches = model->fused_launches;
    fused->fused = true;
  }
  if (model == &bench_jsd) /* it has one launch, which can be swept at once */
    add(s, &model->workload, "fused_waves", BENCH_WAVES, NULL)->launches = model->fused_launches;
}

/* The whole tape of the adaptive ODE would take most of a GPU's memory. */
static void add_hessian_products(selection *s, const bench_workload *w) {
  const char *const variants[] = {"hvp_plain", "hvp_folded", "hvp_fused"};
  const dt_kernel *const kernels[] = {w->plain, w->folded, w->fused};
  for (int k = 0; k < 3; k++) {
    bench_case *c = add(s, w, variants[k], BENCH_TAPE, kernels[k]);
    c->second_order = true;
    c->halvings = w == &bench_adaptive_ode_second_order && kernels[k] == w->plain ? 1 : 0;
  }
}

static void add_sizes(selection *s) {
  const bench_workload *paths = &bench_local_vol_rng, *options = &bench_black_scholes;
  add(s, paths, "folded_waves", BENCH_WAVES, paths->folded)->scale = WAVE_SCALE;
  add(s, options, "plain_10x", BENCH_TAPE, options->plain)->scale = 10;
  add(s, &bench_adaptive_ode, "folded_10x", BENCH_TAPE, bench_adaptive_ode.folded)->scale = 10;
  add_named(s, "small_launch", options, "forward", BENCH_FORWARD, NULL)->run =
      bench_measure_latency;
  add_named(s, "small_launch", options, "plain", BENCH_TAPE, options->plain)->run =
      bench_measure_latency;
}

/* Powers of two, and then all that OMP_NUM_THREADS allows. This starts no thread. */
static void add_core_counts(selection *s, const bench_workload *w) {
  int most = 1;
#ifdef _OPENMP
  most = omp_get_max_threads();
#endif
  for (int cores = 1; cores < 2 * most; cores *= 2) {
    char variant[32];
    int used = cores < most ? cores : most;
    snprintf(variant, sizeof variant, "plain_cpu%d", used);
    add(s, w, variant, BENCH_TAPE, w->plain)->cores = used;
  }
}

/* What the tuning is judged by: the main workloads, or those that were asked for. */
static void add_recorded(selection *s) {
  size_t all = sizeof bench_workloads / sizeof(const bench_workload *);
  for (size_t k = 0; k < (s->options->workloads ? all : BENCH_MAIN_COUNT); k++) {
    const bench_workload *w = bench_workloads[k];
    add(s, w, "plain", plain_method(w), w->plain);
    if (w->folded)
      add(s, w, "folded", BENCH_TAPE, w->folded);
  }
}

void bench_select_cases(bench_suite *suite, const bench_options *options) {
  selection s = {.suite = suite, .options = options};
  if (options->tune) {
    add_recorded(&s);
    return;
  }
  for (size_t k = 0; k < sizeof bench_workloads / sizeof(const bench_workload *); k++)
    add_variants(&s, bench_workloads[k]);
  for (int k = 0; k < BENCH_MODEL_COUNT; k++)
    add_model(&s, bench_models[k]);
  add_model(&s, &bench_mpm);
  for (int k = 0; k < BENCH_MAIN_COUNT; k++)
    add(&s, bench_workloads[k], "deterministic", BENCH_TAPE, bench_workloads[k]->plain)
        ->deterministic = true;
  for (int k = 0; k < BENCH_MAIN_COUNT; k++)
    add_hessian_products(&s, bench_second_order_workloads[k]);
  add_sizes(&s);
  for (int k = 0; options->cores && k < BENCH_MAIN_COUNT; k++)
    add_core_counts(&s, bench_workloads[k]);
}
