/* Fused kernels from bodies.h, each with the name that the including file's KERNEL_NAME gives it. A
 * tape dissolves only if its count of operations is known. So an access that a trial forbids is not
 * left out, but goes to an array that counts for nothing. */
#ifndef TESTS_PROPERTY_COMPILED_H
#define TESTS_PROPERTY_COMPILED_H

#include "draws.h"
#include "trial.h"

typedef struct {
  const interpreter_args *args;
  cursor at;
} place;

/* The plain numbers of one instruction. */
typedef struct {
  cursor next;
  reach where;
  uint32_t bits, steps, source;
  dt_real bid, share;
  bool goes_on;
} numbers;

DTI_OUTLINE numbers numbers_at(place p) {
  const setting *s = &p.args->where;
  const instruction *in = &p.args->code[p.at.pc];
  numbers n = DTI_ZEROED;
  n.bits = choice(&p.at, in, in->scope);
  if (in->op >= OP_LOAD && in->op <= OP_ATOMIC)
    n.where = reach_of(s, &p.at, in, n.bits);
  if (in->op >= OP_ITERATE) {
    n.steps = steps_of_loop(in, n.bits);
    n.source = shuffle_source(s, &p.at, n.bits);
    n.bid = bid(&p.at, in);
    n.share = 1 / (dt_real)(in->op == OP_ITERATE    ? in->count
                            : in->op == OP_WARP_SUM ? lanes_of_warp(s, &p.at)
                                                    : s->block_size);
  }
  n.next = p.at;
  n.goes_on = advance(s, &n.next, in, n.bits);
  return n;
}

typedef struct {
  place now;
  numbers n;
  dt_var r[BUSY_REGISTERS], kept;
} machine;

DTI_INLINE machine *fetch(machine *m) {
  m->n = numbers_at(m->now);
  m->now.at = m->n.next;
  return m;
}

DTI_INLINE machine machine_with(place p, int n, const dt_var *in) {
  const numbers none = DTI_ZEROED;
  machine m = {p, none, {in[0], in[1 % n], in[2 % n], in[3 % n]}, dt_const(0)};
  return m;
}

DTI_INLINE place place_of_step(const void *data, size_t k) {
  place p = *(const place *)data;
  p.at = cursor_of_step(p.at, &p.args->code[p.at.pc], (uint32_t)k);
  return p;
}

DTI_INLINE dt_var combine(dt_thread *t, uint32_t bits, dt_var a, dt_var b, dt_var c) {
  const dt_var inputs[FIXED_OPERANDS] = {a, b, c};
  const dt_real slopes[FIXED_OPERANDS] = {custom_slope(bits, 0, FIXED_OPERANDS),
                                          custom_slope(bits, 1, FIXED_OPERANDS),
                                          custom_slope(bits, 2, FIXED_OPERANDS)};
  dt_real value = slopes[0] * dt_value(a) + slopes[1] * dt_value(b) + slopes[2] * dt_value(c);
  return linear_custom(t, value, FIXED_OPERANDS, inputs, slopes);
}

DTI_INLINE void load(dt_thread *t, machine *m, size_t to, int count) {
  const reach r = m->n.where;
  const interpreter_args *args = m->now.args;
  dt_var v[FIXED_OPERANDS];
  dt_load_range(t, *(r.count ? &args->views[r.view] : &args->blank), r.count ? r.index : 0, count,
                v);
  m->r[to] = dt_select(t, r.count != 0, count == 1 ? v[0] : combine(t, m->n.bits, v[0], v[1], v[2]),
                       m->r[to]);
}

DTI_INLINE void output(dt_thread *t, machine *m, size_t from, bool atomic) {
  const reach r = m->n.where;
  const bool meant = r.count && r.atomic == atomic;
  const dt_array *array = meant ? &m->now.args->views[r.view] : &m->now.args->sink;
  if (atomic)
    dt_atomic_add(t, *array, meant ? r.index : dt_index(t), dt_scale(t, m->r[from], r.weight));
  else
    dt_store(t, *array, meant ? r.index : dt_index(t), m->r[from]);
}

DTI_INLINE dt_var mean(dt_thread *t, dt_var a, dt_var b) {
  return dt_scale(t, dt_add(t, a, b), (dt_real)0.5);
}

DTI_INLINE dt_var product(dt_thread *t, uint32_t bits, dt_var a, dt_var b) {
  return dt_shift(t, dt_mul(t, dt_sin(t, a), dt_sin(t, b)), fraction(bits));
}

DTI_INLINE dt_var blend(dt_thread *t, dt_var a, dt_var b, dt_var c) {
  return dt_scale(t, dt_fma(t, dt_sin(t, a), dt_sin(t, b), c), (dt_real)0.5);
}

DTI_INLINE void folded(dt_thread *t, const void *bits, const dt_var *in, dt_var *out) {
  out[0] = product(t, *(const uint32_t *)bits, in[0], in[1]);
  out[1] = mean(t, out[0], in[2]);
}

DTI_INLINE void fold(dt_thread *t, machine *m, size_t to, dt_var a, dt_var b, dt_var c) {
  const uint32_t bits = m->n.bits;
  dt_var v[] = {a, b, c};
  dt_fold(t, folded, &bits, 3, v, 2, v);
  m->r[to] = v[0];
  m->r[busy((uint32_t)to + 1)] = v[1];
}

DTI_INLINE dt_var as_bid(dt_thread *t, const machine *m, dt_var a) {
  const dt_real slope = 1;
  return linear_custom(t, m->n.bid, 1, &a, &slope);
}

DTI_INLINE void end_loop(dt_thread *t, machine *m, uint32_t to, uint32_t states, const dt_var *v) {
  m->r[to] = v[0];
  if (states == 2)
    m->r[busy(to + 1)] = v[1];
  m->r[busy(to + states)] = dt_scale(t, v[states + 1], m->n.share);
  m->kept = dt_add(t, m->kept, v[states]);
}

DTI_INLINE dt_outcome yield(const machine *m, int states, dt_var a, dt_var b, dt_var c,
                            dt_var *out) {
  out[0] = a;
  out[1] = b;
  out[states] = m->kept;
  out[states + 1] = c;
  return DT_TAKEN;
}

/* Where nothing dissolves, one copy of a body serves all modes, and is quicker to compile. */
#if DTI_DISSOLVES
#define INSTRUCTIONS DTI_INLINE
#else
#define INSTRUCTIONS DTI_OUTLINE
#endif

#define RA m.r[A(__LINE__)]
#define RB m.r[B(__LINE__)]
#define RC m.r[C(__LINE__)]
#define ASSIGN(value) (fetch(&m), m.r[TO(__LINE__)] = (value))

/* DT_FUSED_KERNEL pastes its name, so the name is expanded on the way there. */
#define NAMED_KERNEL(name) DT_FUSED_KERNEL(name, interpreter_args, t, a)

#define BODY(name)                                                                                 \
  INSTRUCTIONS void run_##name(dt_thread *t, machine m);                                           \
  NAMED_KERNEL(KERNEL_NAME(name)) {                                                                \
    const place start = {a, first_cursor(&a->where, (uint32_t)dt_index(t))};                       \
    const dt_var one = dt_const(1);                                                                \
    run_##name(t, machine_with(start, 1, &one));                                                   \
  }                                                                                                \
  INSTRUCTIONS void run_##name(dt_thread *t, machine m)

#define STEP(name, count)                                                                          \
  enum { name##_states = (count) };                                                                \
  INSTRUCTIONS dt_outcome run_##name(dt_thread *t, machine m, int states, dt_var *out);            \
  DT_FN dt_outcome name(dt_thread *t, const void *data, size_t k, const dt_var *in, dt_var *out) { \
    return run_##name(t, machine_with(place_of_step(data, k), (count) + 2, in), count, out);       \
  }                                                                                                \
  INSTRUCTIONS dt_outcome run_##name(dt_thread *t, machine m, int states, dt_var *out)

#define LOAD(into) load(t, fetch(&m), into, 1)
#define LOAD_RANGE() load(t, fetch(&m), TO(__LINE__), FIXED_OPERANDS)
#define ADD() output(t, fetch(&m), A(__LINE__), true)
#define STORE() (ADD(), output(t, &m, A(__LINE__), false))
#define FOLD() (fetch(&m), fold(t, &m, TO(__LINE__), RA, RB, RC))
#define KEEP(from) (fetch(&m), m.kept = dt_add(t, m.kept, m.r[from]))
#define YIELD() return yield(&m, states, RA, RB, RC, out)
#define RETURN() give_result(t, m.now.args, m.kept)

#define COMPUTE()                                                                                  \
  ASSIGN(DRAWN_OP(__LINE__) == OP_MEAN      ? mean(t, RA, RB)                                      \
         : DRAWN_OP(__LINE__) == OP_PRODUCT ? product(t, m.n.bits, RA, RB)                         \
         : DRAWN_OP(__LINE__) == OP_BLEND   ? blend(t, RA, RB, RC)                                 \
         : DRAWN_OP(__LINE__) == OP_SELECT                                                         \
             ? dt_select(t, m.n.bits & 1, RA, RB)                                                  \
             : combine(t, m.n.bits, RA, m.r[busy(A(__LINE__) + B(__LINE__))],                      \
                       m.r[busy(A(__LINE__) + 2 * B(__LINE__))]))

#define MEET(op) ASSIGN(MEET_##op)
#define MEET_OP_SHUFFLE dt_shuffle(t, RA, (int)m.n.source)
#define MEET_OP_WARP_SUM dt_scale(t, dt_warp_sum(t, RA), m.n.share)
#define MEET_OP_WARP_MAX dt_warp_max(t, as_bid(t, &m, RA))
#define MEET_OP_BLOCK_SUM dt_scale(t, dt_block_sum(t, RA), m.n.share)

#define MAY_LEAVE(outcome)                                                                         \
  if (!fetch(&m)->n.goes_on)                                                                       \
  return outcome
#define MAY_SKIP(agreed) MAY_LEAVE(DT_SKIPPED)
#define MAY_STOP(agreed) MAY_LEAVE(DT_STOPPED)
#define MAY_RETURN() MAY_LEAVE()

#define ITERATE(step, meets)                                                                       \
  do {                                                                                             \
    const place loop = m.now;                                                                      \
    dt_var v[] = {RA, m.r[busy(A(__LINE__) + 1)], m.r[busy(A(__LINE__) + 2)],                      \
                  m.r[busy(A(__LINE__) + 3)]};                                                     \
    dt_iterate(t, step, &loop, sizeof loop, fetch(&m)->n.steps, step##_states, step##_states + 2,  \
               v, step##_states + 2, v);                                                           \
    end_loop(t, &m, TO(__LINE__), step##_states, v);                                               \
  } while (0)

#include "bodies.h"

#endif
