/* Running the function of a gradient check, and putting all arrays back afterwards.
 *
 * The copies are on the host, where they are compared. So only arrays that changed are written,
 * and constants may lie in memory that can't be. */
#include "check.h"

#include <stdlib.h>

#define CALL "dt_check"
#define SCATTER_RUNS 4

static dti_array_info *info_of(const dti_checker *c, const dti_checked *array) {
  return &c->tape->arrays.info[array->slot];
}

static char *grads_of(const dti_checker *c, const dti_checked *array) {
  return c->tape->arrays.info[array->grad_slot].grad;
}

static size_t bytes_of(const dti_checker *c, const dti_checked *array) {
  return array->len * c->tape->real_bytes;
}

static bool fetch(const dti_checker *c, const dti_checked *array, char *host, const char *cells) {
  return c->tape->backend->copy(c->tape, host, cells, bytes_of(c, array), DTI_TO_HOST);
}

static bool put(const dti_checker *c, const dti_checked *array, char *cells, const char *host) {
  return c->tape->backend->copy(c->tape, cells, host, bytes_of(c, array), DTI_TO_BACKEND);
}

static bool make_copy(const dti_checker *c, const dti_checked *array, char **host,
                      const char *cells) {
  *host = dti_host_resize(c->tape, CALL, NULL, bytes_of(c, array));
  return *host && fetch(c, array, *host, cells);
}

/* Between 1/2 and 1 in size, with either sign. */
double dti_check_random(const dti_checker *c, uint32_t slot, int number, size_t i) {
  const uint64_t words[] = {c->options.seed, (uint64_t)slot << 32 | (uint32_t)number, i};
  uint64_t bits = 0;
  for (size_t k = 0; k < sizeof words / sizeof *words; k++) {
    bits = (bits + words[k] + 1) * 0x9e3779b97f4a7c15ULL;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
    bits ^= bits >> 31;
  }
  return (bits & 1 ? 0.5 : -0.5) * (1 + (double)(bits >> 11) * 0x1p-53);
}

/* The root mean square of the finite cells, or 1 if that is 0. */
static double typical_size(const dti_checker *c, const dti_checked *array, const char *cells) {
  double largest = 0, squares = 0;
  for (size_t i = 0; i < array->len; i++)
    if (isfinite(dti_cell(c->tape, cells, i)))
      largest = fmax(largest, fabs(dti_cell(c->tape, cells, i)));
  for (size_t i = 0; largest > 0 && i < array->len; i++)
    if (isfinite(dti_cell(c->tape, cells, i)))
      squares += pow(dti_cell(c->tape, cells, i) / largest, 2);
  return largest > 0 ? largest * sqrt(squares / (double)array->len) : 1;
}

static bool stands_alone(const dti_checker *c, const dti_checked *array) {
  const dti_array_info *info = info_of(c, array);
  for (const dti_checked *other = c->arrays; other < array; other++) {
    const dti_array_info *second = info_of(c, other);
    if (info->grad && second->grad &&
        (dti_overlap(info->value, bytes_of(c, array), second->value, bytes_of(c, other)) ||
         dti_overlap(info->grad, bytes_of(c, array), second->grad, bytes_of(c, other))))
      return dti_fail(c->tape, DT_ERROR_ARGUMENT,
                      CALL ": '%s' and '%s' overlap; wrap the buffer once, and slice it",
                      second->name, info->name);
  }
  return true;
}

/* With tangents, the derivatives by an array's values are its companion's gradients, and the other
 * way round. The companion gets a random direction of the array's own size. */
static void cross_with_companion(dti_checker *c, dti_checked *array, dti_checked *companion) {
  char *grads = array->grads;
  array->grads = companion->grads;
  companion->grads = grads;
  array->grad_slot = companion->slot;
  companion->grad_slot = array->slot;
  if (!make_copy(c, companion, &companion->kept, info_of(c, companion)->value))
    return;
  for (size_t i = 0; i < array->len; i++)
    dti_set_cell(c->tape, companion->values, i,
                 array->size * dti_check_random(c, companion->slot, 0, i));
}

/* Saves all arrays. */
bool dti_check_open(dti_checker *c) {
  dt_tape *tape = c->tape;
  c->arrays = dti_host_resize(tape, CALL, NULL, (tape->arrays.count + 1) * sizeof *c->arrays);
  for (uint32_t slot = 1; tape->status == DT_OK && slot < tape->arrays.count; slot++) {
    const dti_array_info *info = &tape->arrays.info[slot];
    if (!dti_is_root(tape, slot) || !info->generation || !info->len)
      continue;
    dti_checked *array = &c->arrays[c->count++];
    *array = (dti_checked){
        .slot = slot, .grad_slot = slot, .generation = info->generation, .len = info->len};
    if (stands_alone(c, array) && make_copy(c, array, &array->values, info->value) &&
        make_copy(c, array, &array->now, info->value) && info->grad &&
        make_copy(c, array, &array->grads, info->grad))
      array->size = typical_size(c, array, array->values);
  }
  for (dti_checked *array = c->arrays; c->second_order && array < c->arrays + c->count; array++)
    for (dti_checked *other = c->arrays; other < c->arrays + c->count; other++)
      if (tape->status == DT_OK && other->slot == info_of(c, array)->companion)
        cross_with_companion(c, array, other);
  return tape->status == DT_OK;
}

static bool restore_values(const dti_checker *c, dti_checked *array) {
  return memcmp(array->now, array->values, bytes_of(c, array)) == 0 ||
         put(c, array, info_of(c, array)->value, array->values);
}

static void run_once(dti_checker *c, const dti_checked *moved, const char *moved_values) {
  dt_tape *tape = c->tape;
  for (dti_checked *array = c->arrays; array < c->arrays + c->count; array++)
    if (array != moved)
      restore_values(c, array);
  if (moved)
    put(c, moved, info_of(c, moved)->value, moved_values);
  c->runs++;
  dt_tape *lent = dti_let_go(tape);
  int result = c->fn(tape, c->data);
  dti_hold(lent);
  dti_poll(tape);
  if (result)
    dti_fail(tape, DT_ERROR_CALLBACK, CALL ": the function returned %d", result);
  for (dti_checked *array = c->arrays; array < c->arrays + c->count; array++) {
    if (info_of(c, array)->generation != array->generation) {
      tape->status = tape->status == DT_ERROR_TAPE_FULL ? DT_OK : tape->status;
      dti_fail(tape, DT_ERROR_ARGUMENT, CALL ": the function released an array it did not make");
    } else if (array != moved || tape->status != DT_ERROR_TAPE_FULL) {
      fetch(c, array, array->now, info_of(c, array)->value);
    }
  }
}

/* Records the function, from the saved values but for `moved`, which starts from its `now`. */
bool dti_check_run(dti_checker *c, const dti_checked *moved) {
  /* Each launch that did not fit may hide the need of the next. */
  for (int attempt = 0; attempt < 3; attempt++) {
    if (dt_tape_reset(c->tape) == DT_OK)
      run_once(c, moved, moved ? moved->now : NULL);
    if (dti_status(c->tape) != DT_ERROR_TAPE_FULL)
      break;
  }
  return c->tape->status == DT_OK;
}

/* Runs the function from the `now` of one array. Outputs are subtracted one by one, so that those
 * that did not change add no noise. */
dti_change dti_check_change(dti_checker *c, const dti_checked *moved, double predicted) {
  const dt_tape *tape = c->tape;
  dti_change sum = {0, predicted, 0};
  if (tape->status != DT_OK || !dti_check_run(c, moved))
    return sum;
  for (const dti_checked *array = c->arrays; array < c->arrays + c->count; array++) {
    for (size_t i = 0; array->weights && i < array->len; i++) {
      double weight = dti_cell(tape, array->weights, i), base = dti_cell(tape, array->base, i);
      double now = dti_cell(tape, array->now, i);
      if (weight != 0 && now != base) {
        sum.measured += weight * (now - base);
        sum.squares += pow(weight * base, 2);
      }
    }
  }
  return sum;
}

/* How far the weighted sum strays with nothing moved, as it does if threads add to it. */
double dti_check_scatter(dti_checker *c) {
  double most = 0;
  for (int run = 0; run < SCATTER_RUNS; run++)
    most = fmax(most, fabs(dti_check_change(c, NULL, 0).measured));
  return most;
}

/* A host step writes unseen, and shows only in the values. */
static bool was_written(const dti_checker *c, const dti_checked *array) {
  const dt_tape *tape = c->tape;
  for (uint32_t slot = array->slot; slot; slot = tape->arrays.info[slot].next_slice)
    if (dti_recording_wrote(tape, slot))
      return true;
  return memcmp(array->now, array->values, bytes_of(c, array)) != 0;
}

/* Weights are inverse to the array's size, so that a large output does not drown a small one. */
static void weigh(dti_checker *c, dti_checked *array, bool only_moved) {
  double size = fmin(fmax(typical_size(c, array, array->base), 1e-18), 1e18);
  for (size_t i = 0; i < array->len; i++) {
    double value = dti_cell(c->tape, array->base, i);
    bool counts = isfinite(value) && (!only_moved || dti_cell(c->tape, array->now, i) != value);
    dti_set_cell(c->tape, array->weights, i,
                 counts ? dti_check_random(c, array->slot, -1, i) / size : 0);
    double weight = dti_cell(c->tape, array->weights, i);
    c->largest_weight = fabs(weight) > fabs(c->largest_weight) ? weight : c->largest_weight;
    c->largest_term = fmax(c->largest_term, fabs(weight * value));
  }
}

/* Gives weights to all outputs, or only to those that the last run moved. */
void dti_check_weigh(dti_checker *c, bool only_moved) {
  c->largest_weight = c->largest_term = 0;
  for (dti_checked *array = c->arrays; array < c->arrays + c->count; array++)
    if (array->weights)
      weigh(c, array, only_moved);
}

/* Takes the tape's gradient of the weighted sum, after a run with nothing moved. */
bool dti_check_sweep(dti_checker *c) {
  dt_zero_grads(c->tape);
  for (dti_checked *array = c->arrays; array < c->arrays + c->count; array++)
    if (array->weights)
      put(c, array, grads_of(c, array), array->weights);
  dt_backward(c->tape);
  for (dti_checked *array = c->arrays; array < c->arrays + c->count; array++)
    if (array->gradient)
      fetch(c, array, array->gradient, grads_of(c, array));
  return dti_poll(c->tape) == DT_OK;
}

static void add_output(dti_checker *c, dti_checked *array) {
  const char *values = info_of(c, array)->value;
  if (!make_copy(c, array, &array->base, values) || !make_copy(c, array, &array->weights, values))
    return;
  for (size_t i = 0; i < array->len; i++)
    c->bad_outputs += !isfinite(dti_cell(c->tape, array->base, i));
  c->outputs += array->len;
}

/* Finds the outputs, and the tape's gradient of their weighted sum. */
bool dti_check_gradient(dti_checker *c) {
  dt_tape *tape = c->tape;
  if (!dti_check_run(c, NULL))
    return false;
  dti_read_stamps(tape);
  for (dti_checked *array = c->arrays; array < c->arrays + c->count; array++) {
    if (array->grads && was_written(c, array))
      add_output(c, array);
    if (array->grads)
      array->gradient = dti_host_resize(tape, CALL, NULL, bytes_of(c, array));
  }
  if (tape->status != DT_OK)
    return false;
  dti_check_weigh(c, false);
  return dti_check_sweep(c);
}

/* Puts all arrays back, after an error too. */
void dti_check_close(dti_checker *c) {
  if (c->tape->status == DT_OK)
    dt_tape_reset(c->tape);
  c->tape->history.swept_from = 0;
  for (dti_checked *array = c->arrays; array && array < c->arrays + c->count; array++) {
    const dti_array_info *info = info_of(c, array);
    if (array->kept)
      memcpy(array->values, array->kept, bytes_of(c, array));
    if (c->runs && info->generation == array->generation) {
      if (fetch(c, array, array->now, info->value))
        restore_values(c, array);
      if (array->grads && grads_of(c, array))
        put(c, array, grads_of(c, array), array->grads);
    }
    char *copies[] = {array->values,  array->grads,    array->now, array->base,
                      array->weights, array->gradient, array->kept};
    for (size_t k = 0; k < sizeof copies / sizeof *copies; k++)
      free(copies[k]);
  }
  free(c->arrays);
}
