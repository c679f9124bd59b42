/* The interpreter with dt_iterate, for fused kernels. */
#ifndef TESTS_PROPERTY_INTERPRETER_LOOPS_H
#define TESTS_PROPERTY_INTERPRETER_LOOPS_H

#include "interpreter.h"

typedef struct {
  const interpreter_args *args;
  cursor at;
  dt_array shared[VIEWS - GLOBAL_VIEWS];
} loop_data;

static instruction run_with_loops(dt_thread *t, const interpreter_args *args, machine *m, cursor c);

static dt_outcome interpret_step(dt_thread *t, const void *data, size_t k, const dt_var *in,
                                 dt_var *out) {
  const loop_data *d = (const loop_data *)data;
  const instruction *loop = &d->args->code[d->at.pc];
  machine m;
  m.kept = dt_const(0);
  for (uint32_t r = 0; r < REGISTERS; r++)
    m.registers[r] = in[r % (loop->states + 2U)];
  memcpy(m.shared, d->shared, sizeof m.shared);
  instruction last = run_with_loops(t, d->args, &m, cursor_of_step(d->at, loop, (uint32_t)k));
  if (last.op != OP_YIELD)
    return last.op == OP_SKIP ? DT_SKIPPED : DT_STOPPED;
  for (uint32_t j = 0; j < loop->states; j++)
    out[j] = m.registers[j ? last.b : last.a];
  out[loop->states] = m.kept;
  out[loop->states + 1] = m.registers[last.c];
  return DT_TAKEN;
}

static void interpret_loop(dt_thread *t, const interpreter_args *args, machine *m, cursor c,
                           uint32_t bits) {
  const instruction *loop = &args->code[c.pc];
  const loop_data d = {args, c, {m->shared[0], m->shared[1]}};
  const size_t steps = steps_of_loop(loop, bits);
  dt_var v[MAX_STATES + 2];
  for (uint32_t j = 0; j < MAX_STATES + 2; j++)
    v[j] = m->registers[busy(loop->a + j)];
  if (loop->states)
    dt_iterate(t, interpret_step, &d, sizeof d, steps, MAX_STATES, MAX_STATES + 2, v,
               MAX_STATES + 2, v);
  else
    dt_iterate(t, interpret_step, &d, sizeof d, steps, 0, 2, v, 2, v);
  for (uint32_t j = 0; j < loop->states; j++)
    m->registers[busy(loop->to + j)] = v[j];
  m->registers[busy(loop->to + loop->states)] =
      dt_scale(t, v[loop->states + 1], 1 / (dt_real)loop->count);
  m->kept = dt_add(t, m->kept, v[loop->states]);
}

__attribute__((noinline)) static instruction
run_with_loops(dt_thread *t, const interpreter_args *args, machine *m, cursor c) {
  return run_code(t, true, args, m, c, interpret_loop);
}

static void interpret_with_loops(dt_thread *t, const interpreter_args *a) {
  machine m;
  start_machine(t, a, &m);
  run_with_loops(t, a, &m, first_cursor(&a->where, (uint32_t)dt_index(t)));
  give_result(t, a, m.kept);
}

#endif
