#include "runner.h"

#include "fused/twins.h"

/* Covers products that leave the range of a float. */
#define UNDERFLOW 1e-30

typedef dt_status (*launcher)(dt_tape *, const dt_kernel *, dt_shape, const void *);

static dt_array array_of(const runner *r, const view *v) {
  dt_array whole = r->arrays[v->array];
  return v->len == whole.len ? whole : dt_array_slice(r->tape, whole, v->first, v->len);
}

static const dt_kernel *fused_kernel(const runner *r, const step *s) {
  const bool second_order = r->kernel == &interpret_second_order;
#if BUILDS_FUSED_INTERPRETER
  if (s->runs_on == INTERPRETED_FUSED)
    return second_order ? &interpret_fused_second_order : &interpret_fused;
#endif
  return second_order ? compiled_second_order(s->body) : compiled_kernel(s->body);
}

static void launch(const runner *r, const step *s, launcher call) {
  const setting *where = &s->where;
  interpreter_args args = DTI_ZEROED;
  args.where = *where;
  args.code = (const instruction *)dt_upload(r->tape, s->code, s->length * sizeof *s->code);
  for (uint32_t k = 0; k < GLOBAL_VIEWS; k++)
    args.views[k] = array_of(r, &where->views[k]);
  args.result = r->arrays[RESULT_ARRAY];
  args.blank = r->blank;
  args.sink = r->sink;
  dt_shape shape = dt_threads(where->threads);
  if (s->stated)
    shape = dt_with_shared(dt_blocks(where->threads / where->block_size, where->block_size),
                           shared_elements(where));
  if (s->runs_on != INTERPRETED) {
    call(r->tape, s->unfused ? ordinary_twin(fused_kernel(r, s)) : fused_kernel(r, s), shape,
         &args);
    return;
  }
  if (r->kernel) {
    call(r->tape, r->kernel, shape, &args);
    return;
  }
#if DTI_HAS_GPU
  if (s->own && call == dt_launch && test_on_gpu()) {
    const char *error = launch_own_interpreter(r->tape, shape, &args);
    if (error)
      FAIL("the own kernel failed: %s", error);
    return;
  }
#endif
  call(r->tape, s->outlined ? &interpret_outlined : &interpret_inlined, shape, &args);
}

/* The threads of the trial's largest compiled launch, or 0. */
static uint32_t compiled_threads(const trial *tr) {
  uint32_t most = 0;
  for (const step *s = tr->steps; s < tr->steps + tr->step_count; s++)
    most = s->where.compiled && s->where.threads > most ? s->where.threads : most;
  return most;
}

static void create_arrays(runner *r) {
  if (compiled_threads(r->tr)) {
    r->blank = dt_array_constants(r->tape, "blank", MAX_OPERANDS, NULL);
    r->sink = dt_array_create(r->tape, "sink", compiled_threads(r->tr), NULL);
  }
  for (uint32_t array = 0; array < ARRAYS; array++) {
    for (uint32_t i = 0; i < r->tr->lens[array]; i++)
      r->host[i] = initial_value(r->tr, array, i);
    r->arrays[array] = (array == CONSTANT_ARRAY ? dt_array_constants : dt_array_create)(
        r->tape, "array", r->tr->lens[array], r->host);
  }
}

static void set_values(const runner *r, const view *to) {
  for (uint32_t i = 0; i < to->len; i++)
    r->host[i] = later_value(r->tr, to, i);
  dt_set_values(r->tape, array_of(r, to), r->host);
}

static void take_steps(const runner *r, launcher call) {
  for (const step *s = r->tr->steps; s < r->tr->steps + r->tr->step_count; s++) {
    if (s->kind == STEP_LAUNCH)
      launch(r, s, call);
    else if (s->kind == STEP_FILL)
      dt_fill(r->tape, array_of(r, &s->where.views[0]), s->value);
    else if (s->kind == STEP_SET)
      set_values(r, &s->where.views[0]);
    else
      dt_copy(r->tape, array_of(r, &s->where.views[0]), array_of(r, &s->where.views[1]));
    /* A copy is recorded, and dt_run may not write over what the recording wrote. */
    if (call == dt_run && s->kind == STEP_COPY)
      dt_tape_reset(r->tape);
  }
}

static void set_direction(const runner *r,
                          dt_status (*set)(dt_tape *tape, dt_array array, const dt_real *host)) {
  for (uint32_t array = 0; array < ARRAYS; array++) {
    for (uint32_t i = 0; i < r->tr->lens[array]; i++)
      r->host[i] = (dt_real)direction_of(r->tr, 0, array, i);
    if (array != CONSTANT_ARRAY)
      set(r->tape, r->arrays[array], r->host);
  }
}

static void run_steps(runner *r, launcher call) {
  create_arrays(r);
  if (r->kernel == &interpret_second_order)
    set_direction(r, dt_set_tangents);
  take_steps(r, call);
}

static void clear_tape(runner *r) {
  dt_tape_set_max_bytes(r->tape, 0);
  dt_tape_reset(r->tape);
  for (uint32_t array = 0; array < ARRAYS; array++)
    dt_array_release(r->tape, r->arrays[array]);
  if (r->sink.len) {
    dt_array_release(r->tape, r->blank);
    dt_array_release(r->tape, r->sink);
  }
  memset(&r->blank, 0, sizeof r->blank);
  memset(&r->sink, 0, sizeof r->sink);
}

static void cap_tape(const runner *r, size_t bytes) {
  dt_tape_set_max_bytes(r->tape, bytes);
  dt_tape_reset(r->tape);
}

static void check_values(const runner *r) {
  for (uint32_t array = 0; array < ARRAYS; array++) {
    dt_get_values(r->tape, r->arrays[array], r->host);
    for (uint32_t i = 0; i < r->tr->lens[array]; i++) {
      const dual *want = &r->want.arrays[array][i].number;
      if (!(fabs(r->host[i] - want->value) <=
            want->error + (r->tr->wide ? LEAST_REAL : UNDERFLOW))) {
        FAIL("element %u of array %u is %.17g, not %.17g within %g", i, array, (double)r->host[i],
             want->value, want->error);
        return;
      }
    }
  }
}

static void set_seeds(const runner *r, uint32_t sweep) {
  for (uint32_t array = 0; array < ARRAYS; array++) {
    if (array == CONSTANT_ARRAY)
      continue;
    for (uint32_t i = 0; i < r->tr->lens[array]; i++)
      r->host[i] = seed_of(r->tr, sweep, array, i);
    dt_set_grads(r->tape, r->arrays[array], r->host);
  }
}

/* The gradient times a direction must equal the seeds times the tangent in that direction. */
static void check_gradients(runner *r, uint32_t sweep) {
  long double got[DIRECTIONS] = {0}, want[DIRECTIONS] = {0};
  double mass[DIRECTIONS] = {0}, slack[DIRECTIONS] = {0};
  REQUIRE_OK(r->tape);
  for (uint32_t array = 0; array < ARRAYS; array++) {
    if (array == CONSTANT_ARRAY)
      continue;
    dt_get_grads(r->tape, r->arrays[array], r->host);
    for (uint32_t i = 0; i < r->tr->lens[array]; i++) {
      const dual *d = &r->want.arrays[array][i].number;
      double seed = seed_of(r->tr, sweep, array, i);
      for (int k = 0; k < DIRECTIONS; k++) {
        got[k] += r->host[i] * direction_of(r->tr, k, array, i);
        want[k] += seed * d->tangent[k];
        mass[k] += fabs(seed) * d->mass[k];
        slack[k] += fabs(seed) * d->slack[k];
      }
    }
  }
  for (int k = 0; k < DIRECTIONS; k++) {
    double bound = slack[k] + expm1((r->want.additions + 2) * UNIT) * (mass[k] + slack[k]);
    if (!(fabsl(got[k] - want[k]) <= bound + UNDERFLOW))
      FAIL("sweep %u, direction %d: the derivative is %.17Lg, not %.17Lg within %g", sweep, k,
           got[k], want[k], bound);
    r->derivative = k ? r->derivative : got[k];
    r->bound = k ? r->bound : bound + UNDERFLOW;
    r->checks += mass[k] > 0;
    r->sharp_checks += mass[k] > 0 && bound < (TEST_IS_FLOAT ? 1e-2 : 1e-10) * mass[k];
  }
}

/* The same for the gradient's tangent. Both the recording and the sweep round sums on its paths,
 * and the tape has three links for each one of a gradient. */
static void check_grad_tangents(runner *r, uint32_t sweep) {
  for (int k = 0; k < DIRECTIONS; k++) {
    long double got = 0, want = 0;
    double mass = 0, slack = 0;
    for (uint32_t array = 0; array < ARRAYS; array++) {
      if (array != CONSTANT_ARRAY)
        dt_get_grad_tangents(r->tape, r->arrays[array], r->host);
      for (uint32_t i = 0; array != CONSTANT_ARRAY && i < r->tr->lens[array]; i++) {
        const dual *d = &r->want.arrays[array][i].number;
        double seed = seed_of(r->tr, sweep, array, i);
        got += r->host[i] * direction_of(r->tr, k, array, i);
        want += seed * d->bend[k];
        mass += fabs(seed) * d->bend_mass[k];
        slack += fabs(seed) * d->bend_slack[k];
      }
    }
    double bound = slack + expm1(3 * (r->want.additions + 2) * UNIT) * (mass + slack);
    if (!(fabsl(got - want) <= bound + UNDERFLOW))
      FAIL("sweep %u, direction %d: the second derivative is %.17Lg, not %.17Lg within %g", sweep,
           k, got, want, bound);
    r->checks += mass > 0;
    r->sharp_checks += mass > 0 && bound < (TEST_IS_FLOAT ? 1e-2 : 1e-10) * mass;
  }
}

static void check_tangents(const runner *r) {
  for (uint32_t array = 0; array < ARRAYS; array++) {
    if (array != CONSTANT_ARRAY)
      dt_get_tangents(r->tape, r->arrays[array], r->host);
    for (uint32_t i = 0; array != CONSTANT_ARRAY && i < r->tr->lens[array]; i++) {
      const element *e = &r->want.arrays[array][i];
      const dual *d = &e->number;
      double growth = expm1((r->want.additions + e->terms + 2) * UNIT);
      double bound = d->slack[0] + growth * (d->mass[0] + d->slack[0]) + UNDERFLOW;
      if (!(fabs(r->host[i] - d->tangent[0]) <= bound)) {
        FAIL("the tangent of element %u of array %u is %.17g, not %.17g within %g", i, array,
             (double)r->host[i], d->tangent[0], bound);
        return;
      }
    }
  }
}

/* The seeds of the last sweep times the tangents must equal its gradient times the direction. Each
 * side is within the bound of the truth. */
static void check_forward_mode(runner *r, uint32_t sweep) {
  long double derivative = 0;
  r->kernel = &interpret_forward;
  dt_tape_set_mode(r->tape, DT_MODE_FORWARD);
  create_arrays(r);
  set_direction(r, dt_set_grads);
  take_steps(r, dt_launch);
  REQUIRE_OK(r->tape);
  check_values(r);
  for (uint32_t array = 0; array < ARRAYS; array++) {
    if (array == CONSTANT_ARRAY)
      continue;
    dt_get_grads(r->tape, r->arrays[array], r->host);
    for (uint32_t i = 0; i < r->tr->lens[array]; i++)
      derivative += (long double)r->host[i] * seed_of(r->tr, sweep, array, i);
  }
  if (!(fabsl(derivative - r->derivative) <= 2 * r->bound))
    FAIL("forward mode gives %.17Lg and reverse mode %.17Lg, not within %g", derivative,
         r->derivative, 2 * r->bound);
  clear_tape(r);
  dt_tape_set_mode(r->tape, DT_MODE_REVERSE);
  r->kernel = NULL;
}

/* The size of a tape depends on how lanes are grouped, so the next try may need more again. */
static void record(runner *r) {
  run_steps(r, dt_launch);
  for (int tries = 0; tries < 4 && dt_tape_sync(r->tape) == DT_ERROR_TAPE_FULL; tries++) {
    check_values(r);
    clear_tape(r);
    run_steps(r, dt_launch);
  }
}

/* A fused kernel that fell back to the ordinary tape would pass all other checks. */
static void check_dissolved(runner *r) {
  size_t number = 0;
  for (const step *s = r->tr->steps; s < r->tr->steps + r->tr->step_count; s++) {
    if (s->kind != STEP_LAUNCH)
      continue;
    bool wanted = FUSES && !s->unfused && !shared_elements(&s->where);
    if (s->runs_on != INTERPRETED && dissolved(r->tape, number) != wanted)
      FAIL("launch %zu (body %u) has %sdissolved", number, s->body, wanted ? "not " : "");
    r->dissolved += s->runs_on != INTERPRETED && wanted;
    r->launches++;
    number++;
  }
}

void check_trial(runner *r) {
  uint32_t bits = mix(r->tr->seed, 2);
  bool taped = bits % 16 != 0;
  r->kernel = bits % 16 == 2 ? &interpret_traced : NULL;
  if (bits % 16 == 1)
    cap_tape(r, 1 + bits / 16 % 100000);
  if (taped)
    record(r);
  else
    run_steps(r, dt_run);
  REQUIRE_OK(r->tape);
  check_values(r);
  if (taped)
    check_dissolved(r);
  for (uint32_t sweep = 0; taped && sweep < 2; sweep++) {
    (r->tr->wide ? set_wide_seeds : set_seeds)(r, sweep);
    dt_backward(r->tape);
    (r->tr->wide ? check_wide_gradients : check_gradients)(r, sweep);
  }
  clear_tape(r);
  if (taped && !r->tr->wide && !compiled_threads(r->tr))
    check_forward_mode(r, 1);
}

void check_trial_to_second_order(runner *r) {
  uint32_t bits = mix(r->tr->seed, 2);
  r->kernel = &interpret_second_order;
  if (bits % 16 == 0) {
    run_steps(r, dt_run);
    REQUIRE_OK(r->tape);
    check_tangents(r);
    clear_tape(r);
  }
  if (bits % 16 == 1)
    cap_tape(r, 1 + bits / 16 % 100000);
  record(r);
  REQUIRE_OK(r->tape);
  check_values(r);
  check_tangents(r);
  check_dissolved(r);
  for (uint32_t sweep = 0; sweep < 2; sweep++) {
    set_seeds(r, sweep);
    dt_backward(r->tape);
    check_gradients(r, sweep);
    check_grad_tangents(r, sweep);
  }
  clear_tape(r);
}

void check_trial_in_waves(runner *r) {
  const step *only = &r->tr->steps[0];
  size_t largest_block = only->stated ? only->where.block_size : 512;
  record(r);
  size_t needed = dt_tape_bytes_needed(r->tape);
  clear_tape(r);
  /* With a margin, since blocks differ and a wave may group its lanes worse. */
  cap_tape(r, ((size_t)1 << 17) + 6 * (needed / only->where.threads + 1) * largest_block);
  create_arrays(r);
  set_seeds(r, 1);
  launch(r, only, dt_launch_and_backward);
  if (dt_tape_sync(r->tape) != DT_ERROR_TAPE_FULL) {
    check_gradients(r, 1);
    check_values(r);
  }
  clear_tape(r);
}
