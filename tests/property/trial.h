/* A trial: arrays, and a few steps that work on them, all made from one seed. */
#ifndef TESTS_PROPERTY_TRIAL_H
#define TESTS_PROPERTY_TRIAL_H

#include "wide.h"

/* Each of the first five arrays stands behind two views of a launch. */
enum { HOT_ARRAY, CONSTANT_ARRAY = CONSTANT_VIEW / 2, RESULT_ARRAY, ARRAYS };

#define MAX_STEPS 6U

typedef enum { STEP_LAUNCH, STEP_FILL, STEP_COPY, STEP_SET } step_kind;

/* The kernels that can run a launch. Only the interpreter for fused kernels knows dt_iterate. */
typedef enum { INTERPRETED, INTERPRETED_FUSED, COMPILED } engine;

/* A host step writes view 0 of its setting, and a copy reads view 1. */
typedef struct {
  step_kind kind;
  engine runs_on;
  uint32_t body; /* of a compiled launch */
  bool stated, outlined, own;
  bool unfused; /* whether a fused kernel is launched as a DT_KERNEL of the same body */
  dt_real value;
  setting where;
  uint32_t length;
  instruction code[MAX_INSTRUCTIONS];
} step;

typedef struct {
  uint32_t seed, lens[ARRAYS], step_count;
  bool wide;
  step steps[MAX_STEPS];
} trial;

typedef struct {
  uint32_t least_threads, most_threads;
  uint32_t work; /* instructions that the threads of a launch run between them, at most */
  uint32_t most_steps;
  bool blocks;    /* whether block sizes are stated, and there are collectives */
  bool waves;     /* whether no launch may load from an array that it adds to */
  bool wide;      /* whether the values span the range: see wide.h */
  engine runs_on; /* of most launches */
} flavour;

void generate(trial *out, const flavour *kind, uint32_t seed);

static inline dt_real initial_value(const trial *tr, uint32_t array, uint32_t i) {
  if (array == CONSTANT_ARRAY)
    return (dt_real)(mix(tr->seed, i) % 16) / 16;
  return some_number(tr->wide, mix(tr->seed + array, i));
}

/* What dt_set_values writes. */
static inline dt_real later_value(const trial *tr, const view *to, uint32_t i) {
  return initial_value(tr, to->array, to->salt + i);
}

static inline uint32_t shared_elements(const setting *s) {
  return s->views[GLOBAL_VIEWS].len + s->views[GLOBAL_VIEWS + 1].len;
}

typedef struct {
  setting where;
  const instruction *code;
  dt_array views[GLOBAL_VIEWS], result;
  dt_array blank, sink; /* where a compiled kernel goes in place of a forbidden access */
} interpreter_args;

DTI_INLINE void give_result(dt_thread *t, const interpreter_args *args, dt_var kept) {
  dt_atomic_add(t, args->result, (uint32_t)dt_index(t) % (uint32_t)args->result.len, kept);
}

DT_KERNEL_DECLARE(interpret_inlined, interpreter_args);
DT_KERNEL_DECLARE(interpret_outlined, interpreter_args);
DT_KERNEL_DECLARE(interpret_forward, interpreter_args);
DT_KERNEL_DECLARE(interpret_traced, interpreter_args);
DT_KERNEL_DECLARE(interpret_second_order, interpreter_args);

/* A GPU's compiler would take minutes over a fused interpreter, and not dissolve its tape. */
#if defined(__CUDACC__) || defined(__HIP__)
#define BUILDS_FUSED_INTERPRETER 0
#else
#define BUILDS_FUSED_INTERPRETER 1
DT_KERNEL_DECLARE(interpret_fused, interpreter_args);
DT_KERNEL_DECLARE(interpret_fused_second_order, interpreter_args);
#endif

/* The custom operations of the trials have no curvature, which a file with tangents must say. */
DT_FN dt_var linear_custom(dt_thread *t, dt_real value, int n, const dt_var *inputs,
                           const dt_real *slopes) {
  const dt_real curvatures[MAX_OPERANDS * MAX_OPERANDS] = {0};
  return dt_custom_second_order(t, value, n, inputs, slopes, curvatures);
}

/* A GPU has registers for any kernel in blocks of this size. */
#define MOST_COMPILED_BLOCK 256U

enum { STRAIGHT_BODY, LOOPING_BODY, MEETING_BODY, BODIES };

const dt_kernel *compiled_kernel(uint32_t body);
const dt_kernel *compiled_second_order(uint32_t body);

#if DTI_HAS_GPU
/* The same as a __global__ kernel of a user's own. Returns NULL, or why the launch failed. */
const char *launch_own_interpreter(dt_tape *tape, dt_shape shape, const interpreter_args *args);
#endif

#endif
