/* The kernel that runs a random program. Lanes at different instructions meet in its cases. */
#ifndef TESTS_PROPERTY_INTERPRETER_H
#define TESTS_PROPERTY_INTERPRETER_H

#include "trial.h"

typedef struct {
  dt_var registers[REGISTERS], kept;
  dt_array shared[VIEWS - GLOBAL_VIEWS];
} machine;

/* How one instruction is run. */
typedef struct {
  bool outlined, wide;
  uint32_t bits;
} manner;

/* The plain numbers of a product. Those of a wide trial are worked out beforehand, so that a fold
 * stays straight code, which nvcc merges and compiles quickly. */
typedef struct {
  bool wide;
  dt_real shift, values[2], slopes[2];
} product_numbers;

DTI_OUTLINE product_numbers numbers_for(manner how, uint32_t power, dt_real a, dt_real b) {
  product_numbers n = {how.wide, how.wide ? 0 : fraction(how.bits), {0}, {0}};
  for (uint32_t k = 0; how.wide && k < 2; k++) {
    n.values[k] = wide_number(mix(how.bits, k), power);
    n.slopes[k] = step_slope(n.values[k], k ? b : a, mix(how.bits, k));
  }
  return n;
}

/* The sine of x, or in a wide trial a step from x. */
DTI_INLINE dt_var factor(dt_thread *t, const product_numbers *n, int k, dt_var x) {
  dt_real sine = DTI_ONCE(t, DTI_MATH(sin), dt_value(x));
  dt_real cosine = DTI_ONCE(t, DTI_MATH(cos), dt_value(x));
  return DTI_CURVED(t, x, n->wide ? n->values[k] : sine, n->wide ? n->slopes[k] : cosine, -sine);
}

DTI_INLINE dt_var mean(dt_thread *t, dt_var a, dt_var b) {
  return dt_scale(t, dt_add(t, a, b), (dt_real)0.5);
}

DTI_INLINE dt_var product(dt_thread *t, const product_numbers *n, dt_var a, dt_var b) {
  return dt_shift(t, dt_mul(t, factor(t, n, 0, a), factor(t, n, 1, b)), n->shift);
}

DTI_OUTLINE dt_var product_call(dt_thread *t, product_numbers n, dt_var a, dt_var b) {
  return product(t, &n, a, b);
}

DTI_OUTLINE dt_var load_call(dt_thread *t, dt_array a, size_t i) { return dt_load(t, a, i); }

DTI_OUTLINE dt_var custom_call(dt_thread *t, dt_real value, int n, const dt_var *inputs,
                               const dt_real *slopes) {
  return linear_custom(t, value, n, inputs, slopes);
}

DTI_INLINE void output(dt_thread *t, bool atomic, dt_array a, size_t i, dt_var v) {
  if (atomic)
    dt_atomic_add(t, a, i, v);
  else
    dt_store(t, a, i, v);
}

DTI_OUTLINE void output_call(dt_thread *t, bool atomic, dt_array a, size_t i, dt_var v) {
  output(t, atomic, a, i, v);
}

DT_FN void inner_fold(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  out[0] = product(t, (const product_numbers *)data, in[0], in[1]);
}

DT_FN void outer_fold(dt_thread *t, const void *data, const dt_var *in, dt_var *out) {
  dt_fold(t, inner_fold, data, 2, in, 1, out);
  out[1] = mean(t, out[0], in[2]);
}

DTI_INLINE dt_var combine(dt_thread *t, manner how, const dt_var *inputs, uint32_t count) {
  dt_real slopes[MAX_OPERANDS], value = how.wide ? wide_number(how.bits, WIDE_POWER) : 0;
  for (uint32_t k = 0; k < count; k++) {
    slopes[k] = custom_slope(how.bits, k, count);
    if (how.wide)
      slopes[k] *= wide_ratio(value, dt_value(inputs[k]));
    else
      value += slopes[k] * dt_value(inputs[k]);
  }
  return how.outlined ? custom_call(t, value, (int)count, inputs, slopes)
                      : linear_custom(t, value, (int)count, inputs, slopes);
}

DTI_INLINE void touch(dt_thread *t, manner how, const interpreter_args *args, machine *m,
                      const instruction *in, reach r) {
  dt_array array = r.view < GLOBAL_VIEWS ? args->views[r.view] : m->shared[r.view - GLOBAL_VIEWS];
  dt_var v = m->registers[in->a], range[MAX_OPERANDS];
  if (in->op == OP_LOAD) {
    m->registers[in->to] = how.outlined ? load_call(t, array, r.index) : dt_load(t, array, r.index);
  } else if (in->op == OP_LOAD_RANGE) {
    dt_load_range(t, array, r.index, (int)r.count, range);
    m->registers[in->to] = combine(t, how, range, r.count);
  } else {
    v = r.atomic ? dt_scale(t, v, r.weight) : v;
    if (how.outlined)
      output_call(t, r.atomic, array, r.index, v);
    else
      output(t, r.atomic, array, r.index, v);
  }
}

DTI_INLINE void compute(dt_thread *t, manner how, machine *m, const instruction *in) {
  dt_var *to = &m->registers[in->to], a = m->registers[in->a], b = m->registers[in->b];
  dt_var operands[MAX_OPERANDS] = {a, b, m->registers[in->c]};
  uint32_t bits = how.bits;
  const product_numbers n =
      numbers_for(how, in->op == OP_KEEP ? KEPT_POWER : FACTOR_POWER, dt_value(a), dt_value(b));
  switch (in->op) {
  case OP_CONSTANT:
    *to = dt_const(some_number(how.wide, bits));
    break;
  case OP_MEAN:
    *to = mean(t, a, b);
    break;
  case OP_PRODUCT:
    *to = how.outlined ? product_call(t, n, a, b) : product(t, &n, a, b);
    break;
  case OP_BLEND:
    *to =
        dt_scale(t, dt_fma(t, factor(t, &n, 0, a), factor(t, &n, 1, b), operands[2]), (dt_real)0.5);
    break;
  case OP_SELECT:
    *to = dt_select(t, bits & 1, a, b);
    break;
  case OP_CUSTOM:
    for (uint32_t k = 0; k < operand_count(in, bits); k++)
      operands[k] = m->registers[(in->a + k * in->b) % REGISTERS];
    *to = combine(t, how, operands, operand_count(in, bits));
    break;
  case OP_FOLD:
    dt_fold(t, outer_fold, &n, 3, operands, 2, operands);
    *to = operands[0];
    m->registers[(in->to + 1) % REGISTERS] = operands[1];
    break;
  default:
    m->kept = dt_add(t, m->kept, how.wide ? dti_unary(t, a, n.values[0], n.slopes[0]) : a);
  }
}

DTI_INLINE void meet(dt_thread *t, const setting *s, const cursor *c, machine *m,
                     const instruction *in, uint32_t bits) {
  dt_var *to = &m->registers[in->to], a = m->registers[in->a];
  if (in->op == OP_WARP_MAX || in->op == OP_BLOCK_MAX) {
    dt_real slope = s->wide ? wide_ratio(1, dt_value(a)) : 1;
    a = linear_custom(t, bid(c, in), 1, &a, &slope);
  }
  switch (in->op) {
  case OP_SHUFFLE:
    *to = dt_shuffle(t, a, (int)shuffle_source(s, c, bits));
    break;
  case OP_WARP_SYNC:
    dt_warp_sync(t);
    break;
  case OP_WARP_SUM:
    *to = dt_scale(t, dt_warp_sum(t, a), 1 / (dt_real)lanes_of_warp(s, c));
    break;
  case OP_WARP_MAX:
    *to = dt_warp_max(t, a);
    break;
  case OP_BLOCK_SYNC:
    dt_sync(t);
    break;
  case OP_BLOCK_SUM:
    *to = dt_scale(t, dt_block_sum(t, a), 1 / (dt_real)s->block_size);
    break;
  default:
    *to = dt_block_max(t, a);
  }
}

/* Runs a loop of dt_iterate, or is NULL. */
typedef void (*loop_runner)(dt_thread *t, const interpreter_args *args, machine *m, cursor c,
                            uint32_t bits);

/* Returns the instruction at which the thread or its step returns. */
DTI_INLINE instruction run_code(dt_thread *t, bool outlined, const interpreter_args *args,
                                machine *m, cursor c, loop_runner run_loop) {
  const setting *s = &args->where;
  for (;;) {
    instruction in = args->code[c.pc];
    uint32_t bits = choice(&c, &in, in.scope);
    manner how = {outlined, s->wide, bits};
    if (in.op <= OP_KEEP) {
      compute(t, how, m, &in);
    } else if (in.op <= OP_ATOMIC) {
      reach r = reach_of(s, &c, &in, bits);
      if (r.count)
        touch(t, how, args, m, &in, r);
    } else if (in.op == OP_IF) {
      dt_var steering = dt_load(t, args->views[CONSTANT_VIEW], steering_index(s, bits));
      bits += (uint32_t)(dt_value(steering) * 16);
    } else if (run_loop && in.op == OP_ITERATE) {
      run_loop(t, args, m, c, bits);
    } else if (in.op >= OP_SHUFFLE) {
      meet(t, s, &c, m, &in, bits);
    }
    if (!advance(s, &c, &in, bits))
      return in;
  }
}

DTI_INLINE void start_machine(dt_thread *t, const interpreter_args *args, machine *m) {
  const view *views = args->where.views;
  m->kept = dt_const(0);
  for (uint32_t k = 0; k < REGISTERS; k++)
    m->registers[k] = dt_const(1);
  for (uint32_t k = GLOBAL_VIEWS; k < VIEWS; k++)
    m->shared[k - GLOBAL_VIEWS] = views[k].len ? dt_shared(t, views[k].len) : args->result;
}

DTI_INLINE void interpret(dt_thread *t, bool outlined, const interpreter_args *args) {
  machine m;
  start_machine(t, args, &m);
  run_code(t, outlined, args, &m, first_cursor(&args->where, (uint32_t)dt_index(t)), NULL);
  give_result(t, args, m.kept);
}

#endif
