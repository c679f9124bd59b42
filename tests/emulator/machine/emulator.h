/* A GPU made of fibres, for tests. It runs one launch at a time, to its end, on the caller's core.
 *
 * The schedule is random, from a seed, and may do all that CUDA allows: lanes run one at a time in
 * any order, and the lanes that wait at one dti_active leave it in any groups. */
#ifndef TESTS_EMULATOR_H
#define TESTS_EMULATOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EMULATOR_SHARED_BYTES (227 * 1024)
#define EMULATOR_MEMORY_BYTES ((size_t)2 << 30)

/* Sets the schedule of the launches from now on. The width of a wavefront is 32, or 64 for two
 * warps in lockstep: their groups then never split and never overtake each other. The defaults are
 * DEVTAPE_EMULATOR_SEED and DEVTAPE_EMULATOR_WIDTH, or else 0 and 32. A tape must be used at
 * the width at which it was made. */
void emulator_schedule(uint32_t seed, uint32_t width);
uint32_t emulator_width(void);

typedef struct {
  uint32_t grid[3], block[3];
  size_t shared_bytes;
  void (*body)(const void *arguments);
  const void *arguments;
} emulator_kernel;

/* Returns NULL, or why the launch was refused or stopped: a bad mask or a deadlock, for one. */
const char *emulator_launch(const emulator_kernel *kernel);

/* The stack that a thread would have on a GPU. A fibre gets several times that. */
size_t emulator_stack_limit(void);
void emulator_set_stack_limit(size_t bytes);

/* Device memory, full of garbage. */
void *emulator_allocate(size_t bytes);
void emulator_release(void *memory);
/* Lets the GPU use memory of the host, like cudaHostRegister, for as long as the process lives. */
void emulator_register(void *memory, size_t bytes);
bool emulator_holds(const void *address);
size_t emulator_free_bytes(void);

/* Addresses that fault until they are mapped, in whole granules. */
#define EMULATOR_GRANULE ((size_t)2 << 20)
char *emulator_reserve(size_t bytes);
void emulator_free_range(char *start, size_t bytes);
bool emulator_map(char *start, size_t bytes);
void emulator_unmap(char *start, size_t bytes);

/* Acts as a profiler does: memory is mapped only between launches. The GPU's clock then runs fast,
 * and otherwise slow, so that tests neither wait long nor fail on a busy machine. */
void emulator_map_between_launches(bool only_between);
void emulator_wait_until_it_may_map(void);
uint64_t emulator_nanoseconds(void);

/* The rest is for a running thread. */

typedef struct {
  uint32_t lane, thread[3], block[3];
  const emulator_kernel *kernel;
  void *dynamic_shared;
} emulator_place;

extern const emulator_place *emulator_here;

typedef enum {
  EMULATOR_BARRIER,
  EMULATOR_BALLOT, /* the only one whose mask may name lanes that have exited */
  EMULATOR_ALL,
  EMULATOR_SAME,
  EMULATOR_SHUFFLE,
  EMULATOR_OR,
  EMULATOR_SUM_F32, /* the first lane gets a sum, and the others garbage */
  EMULATOR_SUM_F64
} emulator_op;

/* Waits until the lanes of `mask` have all come with that mask and that op. */
uint64_t emulator_meet(emulator_op op, uint32_t mask, uint64_t value, uint32_t source);

/* Some of the lanes that have called this from the same instruction. A function in the section
 * emulator_inlined counts as inlined, so its callers must be the same too. It needs a frame
 * pointer, on a processor whose frames start with the caller's frame and the return address. */
#if defined(__x86_64__) || defined(__aarch64__)
#define EMULATOR_READS_FRAMES 1
#else
#define EMULATOR_READS_FRAMES 0
#endif
uint32_t emulator_active(void);

void emulator_block_barrier(void);

/* Lets other groups, warps and blocks run. */
void emulator_pause(void);

/* Lets the other lanes of the warp go on, those at dti_active too. */
void emulator_relax(void);

/* The block's static shared memory that goes by `name`. */
void *emulator_block_local(const void *name, size_t bytes);

bool emulator_is_shared(const void *address);

/* Stops the launch unless the address is, or is not, in the block's shared memory. */
void emulator_expect_shared(const void *address, bool shared);

#ifdef __cplusplus
}
#endif

#endif
