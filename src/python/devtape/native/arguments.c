/* Turning a call's buffers and scalars into the kernel's struct. */
#include "call.h"

/* Joins the batch that is open, if any, and closes it. */
void dti_py_start_buffers(dt_tape *tape, const dti_py_call *call) {
  dti_py_open_batch(tape);
  for (int64_t k = 0; k < call->job->tensors; k++) {
    const dti_py_tensor *tensor = &dti_py_tensors(call)[k];
    size_t bytes = tensor->len * tensor->element_bytes;
    for (const dti_py_plane *p = tensor->planes; bytes && p < tensor->planes + DTI_PY_PLANES; p++) {
      char *work = dti_py_buffer(call, p->work), *source = dti_py_buffer(call, p->source);
      if (work && source)
        tape->backend->copy(tape, work, source, bytes, DTI_WITHIN_BACKEND);
      else if (work)
        tape->backend->zero(tape, work, bytes);
    }
  }
  dti_py_close_batch(tape);
}

static bool fits(const dti_py_field *field, int64_t value) {
  size_t bits = field->kind == DTI_PY_BOOL ? 1 : 8 * field->bytes - (field->kind == DTI_PY_SIGNED);
  if (value < 0 && field->kind != DTI_PY_SIGNED)
    return false;
  return bits >= 63 || (uint64_t)(value < 0 ? ~value : value) >> bits == 0;
}

static bool put_scalar(dt_tape *tape, const dti_py_call *call, const dti_py_field *field,
                       dti_py_word word, char *place) {
  _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an integer is cut to its low bytes");
  if (field->kind != DTI_PY_FLOAT && !fits(field, word.integer))
    return dti_fail(tape, DT_ERROR_ARGUMENT, "%s: the value of '%s' does not fit its field",
                    call->kernel->kernel->dti_name, field->name);
  if (field->kind == DTI_PY_FLOAT && field->bytes == sizeof(float))
    memcpy(place, &(float){(float)word.real}, sizeof(float));
  else
    memcpy(place, &word, field->bytes);
  return true;
}

static bool is_real(const dti_py_field *field) {
  return field->kind == DTI_PY_ARRAY || field->kind == DTI_PY_TENSOR;
}

static bool make_slots(dt_tape *tape, uint32_t end) {
  while (tape->arrays.count < end) {
    uint32_t slot = dti_lend_array(tape, 0, "", (dti_array){0}, false);
    if (!slot || !dti_publish_slot(tape, slot, true))
      return false;
  }
  return true;
}

static bool has_plane(const dti_py_tensor *tensor, int plane) {
  return tensor->planes[plane].source >= 0 || tensor->planes[plane].work >= 0;
}

/* Lends the plane `values`, with the one after it as its gradients. Integers get an empty array,
 * which gives them a name in messages. */
static bool lend_planes(dt_tape *tape, uint32_t slot, const dti_py_call *call,
                        const dti_py_field *field, const dti_py_tensor *tensor, int values) {
  dti_array buffers = {.value = dti_py_cells(call, tensor, values),
                       .grad = dti_py_cells(call, tensor, values + 1),
                       .len = is_real(field) ? tensor->len : 0};
  return dti_lend_array(tape, slot, field->name, buffers, has_plane(tensor, values + 1));
}

/* A GPU's threads don't look at their slots when they only run, which spares a launch for each. The
 * host does not keep a companion's number, or it would free that array with this one. */
static bool lend(dt_tape *tape, uint32_t slot, const dti_py_call *call, const dti_py_field *field,
                 const dti_py_tensor *tensor) {
  const dti_py_job *job = call->job;
  if (!lend_planes(tape, slot, call, field, tensor, DTI_PY_VALUES))
    return false;
  if (dti_py_only_runs(job) && tape->backend->is_gpu)
    return true;
  uint32_t companion = has_plane(tensor, DTI_PY_TANGENTS) ? slot + (uint32_t)job->tensors : 0;
  if (companion && !(lend_planes(tape, companion, call, field, tensor, DTI_PY_TANGENTS) &&
                     dti_publish_slot(tape, companion, true)))
    return false;
  tape->arrays.info[slot].companion = companion;
  bool published = dti_publish_slot(tape, slot, true);
  tape->arrays.info[slot].companion = 0;
  return published;
}

static void put_reals(dt_tape *tape, uint32_t slot, const dti_py_field *field,
                      const dti_py_tensor *tensor, char *place) {
  dt_tensor reals = {.array = dti_typed(dti_handle(tape, slot)), .rank = (int)tensor->rank};
  reals.array.dti_which.input = tensor->role == DTI_PY_INPUT;
  memcpy(reals.shape, tensor->shape, sizeof reals.shape);
  memcpy(place, &reals, field->bytes);
}

static void put_integers(void *cells, uint32_t slot, const dti_py_tensor *tensor, char *place) {
  dt_integers integers = {.len = tensor->len,
                          .rank = (int)tensor->rank,
                          .dti_bytes = (int)tensor->element_bytes,
                          .dti_data = cells,
                          .dti_slot = slot,
                          .dti_signed = tensor->is_signed,
                          .dti_readable = tensor->role != DTI_PY_OUTPUT,
                          .dti_writable = tensor->role != DTI_PY_INPUT};
  memcpy(integers.shape, tensor->shape, sizeof integers.shape);
  memcpy(place, &integers, sizeof integers);
}

static void put_tensor(dt_tape *tape, uint32_t slot, const dti_py_call *call, size_t number,
                       const dti_py_tensor *tensor, char *args) {
  const dti_py_field *field = &call->kernel->fields[number];
  /* An index out of range becomes 0, so even an empty tensor needs an element to read. */
  void *cells = tensor->len ? dti_py_cells(call, tensor, DTI_PY_VALUES) : (char *)tape->state;
  if (is_real(field))
    put_reals(tape, slot, field, tensor, args + field->offset);
  else if (field->kind == DTI_PY_INTEGERS)
    put_integers(cells, slot, tensor, args + field->offset);
  else
    memcpy(args + field->offset, (void *)&cells, sizeof cells);
  if (call->kernel->extents)
    ((dti_py_extent *)(args + call->kernel->extents))[number] = (dti_py_extent){tensor->len, slot};
}

bool dti_py_fill_arguments(dti_py_tape *held, const dti_py_call *call, char *args) {
  const dti_py_word *scalar = dti_py_words(call);
  const dti_py_tensor *tensor = dti_py_tensors(call);
  uint32_t slot = held->first_slot;
  if (!make_slots(held->tape, slot + dti_py_slots(call->job)))
    return false;
  for (size_t k = 0; k < call->kernel->count; k++) {
    const dti_py_field *field = &call->kernel->fields[k];
    if (field->kind < DTI_PY_ARRAY) {
      if (!put_scalar(held->tape, call, field, *scalar++, args + field->offset))
        return false;
      continue;
    }
    if (!lend(held->tape, slot, call, field, tensor))
      return false;
    put_tensor(held->tape, slot++, call, k, tensor++, args);
  }
  return true;
}

/* Waves and the checker go through all arrays of a tape, so none may keep its buffers. */
void dti_py_return_arrays(dti_py_tape *held, const dti_py_call *call) {
  size_t end = dti_least(held->first_slot + dti_py_slots(call->job), held->tape->arrays.count);
  for (uint32_t slot = held->first_slot; slot < end; slot++)
    dti_lend_array(held->tape, slot, "", (dti_array){0}, false);
}
