/* nvcc must merge the passes of a fold and keep its arrays in registers. Where it stops doing so,
 * gradients stay right and recording gets several times slower. */
#include "shell.h"

typedef struct {
  double code_bytes, registers, stack_bytes, local_accesses, exponentials;
} entry_cost;

static double number_from(const char *command) {
  char *end;
  const char *output = shell(command);
  double number = strtod(output, &end);
  REQUIRE(end != output);
  return number;
}

/* The functions that an entry calls follow its own code, and all kernels have the same ones. */
static entry_cost cost_of(const char *entry) {
  REQUIRE(setenv("ENTRY", entry, 1) == 0);
  entry_cost cost;
  cost.code_bytes =
      number_from("readelf -sW \"$SCRATCH/cubin\" | grep \"FUNC.*$ENTRY\" | sort -k2 |"
                  "awk '{ end = NR == 1 ? $3 : NR == 2 ? \"0x\" $2 : end } END { print end }'");
  cost.registers =
      number_from("sed -n \"/entry function.*$ENTRY/,/Used/s/.*Used //p\" \"$SCRATCH/log\"");
  cost.stack_bytes = number_from("sed -n \"/properties for .*$ENTRY/{n;p}\" \"$SCRATCH/log\"");
  cost.exponentials =
      number_from("sed -n \"/[.]entry .*$ENTRY/,/^}/p\" \"$SCRATCH/ptx\" | grep -c ex2.approx");
  cost.local_accesses = number_from(
      "sed -n \"/[.]entry .*$ENTRY/,/^}/p\" \"$SCRATCH/ptx\" | grep '[.]local' | wc -l");
  return cost;
}

static double shared_bytes_of(const char *entry) {
  REQUIRE(setenv("ENTRY", entry, 1) == 0);
  return number_from("sed -n \"/entry function.*$ENTRY/,/Used/{/Used/p}\" \"$SCRATCH/log\" |"
                     "awk '{ print match($0, /[0-9]+ bytes smem/) ? substr($0, RSTART) : 0 }'");
}

TEST_WITH(a_fold_compiles_to_one_pass_in_registers, ON_CPU) {
  need_tool("TEST_NVCC", "BACKEND=cuda");
  make_scratch();
  shell("$TEST_NVCC -x cu -O3 -arch=sm_90 -Iinclude -ptx tests/toolchain/inputs/folded_steps.c "
        "-o \"$SCRATCH/ptx\"; cd \"$SCRATCH\"; cp ptx fold.ptx;"
        "$TEST_NVCC -arch=sm_90 -cubin -Xptxas -v fold.ptx -o cubin 2>log");
  entry_cost run = cost_of("dti_k_run_"), record = cost_of("dti_k_record_");
  entry_cost capped = cost_of("dti_k_large_record_");
  test_context("bytes %g and %g, registers %g and %g, exponentials %g and %g", run.code_bytes,
               record.code_bytes, run.registers, record.registers, run.exponentials,
               record.exponentials);
  CHECK_EQUAL(run.stack_bytes, 0);
  CHECK_EQUAL(record.local_accesses, 0);
  CHECK(run.registers <= 32);
  CHECK_EQUAL(shared_bytes_of("dti_k_record_"), shared_bytes_of("dti_k_large_record_"));
  /* With so few spills, launches take the capped entry. Its registers must let three blocks of 256
   * threads share a multiprocessor. */
  CHECK(capped.stack_bytes <= record.stack_bytes + 96);
  CHECK(capped.registers <= 80);
  /* One copy for the five merged passes, and one in the careful loop. Unmerged, there are six. */
  CHECK(record.exponentials <= 2 * run.exponentials);
  CHECK(record.code_bytes <= 35 << 10);
}

/* The host tells an entry without code by its lack of shared memory, in a debugging build too. */
TEST_WITH(a_file_without_folds_has_one_recording_entry, ON_CPU) {
  need_tool("TEST_NVCC", "BACKEND=cuda");
  make_scratch();
  for (int debugging = 0; debugging < 2; debugging++) {
    REQUIRE(setenv("FLAGS", debugging ? "-G" : "-O3", 1) == 0);
    shell("$TEST_NVCC -x cu $FLAGS -arch=sm_90 -Iinclude -cubin -Xptxas -v "
          "tests/integration/consumer/cube.c -o \"$SCRATCH/cubin\" 2>\"$SCRATCH/log\"");
    CHECK_EQUAL(shared_bytes_of("dti_k_record_"), 0);
    /* A debugging build keeps the witness of port/recursion.h too. */
    CHECK_EQUAL(shared_bytes_of("dti_k_large_record_"), 4096 + debugging * DTI_WITNESS_BYTES);
  }
}

/* See DTI_KEEP_APART. With nothing to give one place, it makes no difference whether nvcc tries. */
TEST_WITH(nvcc_gives_no_two_arrays_of_unknown_size_one_place, ON_CPU) {
  need_tool("TEST_NVCC", "BACKEND=cuda");
  make_scratch();
  shell("compile=\"$TEST_NVCC -x cu -arch=sm_90 -Iinclude -ptx "
        "tests/toolchain/inputs/unknown_sizes.c\";"
        "$compile -o \"$SCRATCH/usual\";"
        "$compile -o \"$SCRATCH/apart\" -Xcicc --Xopt,-disable-reuse-local-memory");
  CHECK_EQUAL(number_from("grep -c '[.]local .*depot' \"$SCRATCH/usual\""), 3);
  CHECK_EQUAL(number_from("diff \"$SCRATCH/usual\" \"$SCRATCH/apart\" | wc -l"), 0);
}
