/* Stands in for batch.cu and cuda.cu where there is no nvcc. No tape is then on a GPU. */
#include "call.h"

void dti_py_open_batch(dt_tape *tape) { (void)tape; }
void dti_py_close_batch(dt_tape *tape) { (void)tape; }

dt_tape *dti_py_create_on_gpu(uint32_t abi, const dt_options *options, size_t *total_bytes) {
  *total_bytes = 0;
  return dt_abi_tape_create(abi, 1, options, sizeof *options);
}

uint64_t dti_py_capture_of(void *stream) { return (void)stream, 0; }
bool dti_py_join_graph(dti_py_tape *held) { return (void)held, false; }
void dti_py_spoil_after_error(dt_tape *tape, const dti_py_call *call) { (void)tape, (void)call; }
void dti_py_wait_for_device(dt_tape *tape) { (void)tape; }

bool dti_py_fetch(void *stream, void *to, const void *from, size_t bytes) {
  return (void)stream, (void)to, (void)from, (void)bytes, false;
}
