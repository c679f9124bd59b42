/* What make builds on machines with and without a card. The compilers and nvidia-smi are stand-ins.
 */
#include "shell.h"

#define MAKE                                                                                       \
  "env -i PATH=\"$SCRATCH/bin:$PATH\" CXX=c++ make --no-print-directory BUILD=\"$SCRATCH/build\" "

/* `cards` is what nvidia-smi prints, or NULL where it fails. */
static void set_up_machine(const char *cards) {
  need_tool("TEST_CC", "a C compiler");
  make_scratch();
  REQUIRE(setenv("CARDS", cards ? cards : "NVIDIA-SMI has failed", 1) == 0);
  REQUIRE(setenv("STATUS", cards ? "0" : "9", 1) == 0);
  shell("mkdir \"$SCRATCH/bin\"; for name in cc c++ nvcc; do"
        "  cp tests/toolchain/inputs/compiler.sh \"$SCRATCH/bin/$name\"; done; cd \"$SCRATCH/bin\";"
        "printf '#!/bin/sh\\necho \"%s\"; exit %s' \"$CARDS\" $STATUS >nvidia-smi; chmod +x *");
}

/* Runs make, and returns what it printed. The log then holds this run's commands alone. */
static const char *make(const char *arguments) {
  char command[512];
  snprintf(command, sizeof command, ": >\"$SCRATCH/log\"; " MAKE "%s", arguments);
  test_context("make %s", arguments);
  return shell(command);
}

static long commands_with(const char *pattern) {
  REQUIRE(setenv("PATTERN", pattern, 1) == 0);
  return strtol(shell("grep -c -e \"$PATTERN\" \"$SCRATCH/log\" || true"), NULL, 10);
}

/* Checks the machine code and the PTX that the last make asked for in one file. */
static void check_targets(const char *source, const char *want) {
  REQUIRE(setenv("SOURCE", source, 1) == 0);
  const char *got = shell("grep -e \"-c $SOURCE\" \"$SCRATCH/log\" | grep -o 'code=[^ ]*' |"
                          "cut -d= -f2 | sort -V | xargs printf '%s '");
  if (strcmp(got, want) != 0)
    FAIL("%s is built for '%s', not '%s'", source, got, want);
}

#define SWEEP "device/sweep/sweep_f32.cu"

TEST_WITH(without_a_card_only_the_installed_library_takes_nvcc, ON_CPU) {
  set_up_machine(NULL);
  CHECK(strstr(make("run"), "the CPU back end alone (no GPU was found)"));
  CHECK(commands_with("^cc .*-c examples/calibrate.c") == 1 && commands_with("^nvcc") == 0);
  make("test-build CRITERION=system");
  CHECK(commands_with("-c .*joined/host.c") > 0 && commands_with("^nvcc") == 0);
  make("install prefix=\"$SCRATCH/prefix\"");
  check_targets(SWEEP, "compute_75 compute_120 sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_120 ");
  CHECK_EQUAL(commands_with("-c src/"), 0);
  CHECK(strstr(shell("ar t \"$SCRATCH/prefix/lib/libdevtape.a\""), "sweep_f32.cu.o"));
  make("run");
  CHECK_EQUAL(commands_with("."), 0);
}

TEST_WITH(programs_are_built_for_the_card_and_the_library_for_all, ON_CPU) {
  set_up_machine("11.0");
  make("run");
  check_targets(SWEEP, "compute_110 sm_110 ");
  check_targets("examples/calibrate.c", "compute_110 sm_110 ");
  make("");
  check_targets(SWEEP,
                "compute_75 compute_120 sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_110 sm_120 ");
  CHECK_EQUAL(commands_with("-c src/"), 0);
  make("install prefix=\"$SCRATCH/prefix\"");
  CHECK_EQUAL(commands_with("."), 0);
  make("run");
  CHECK_EQUAL(commands_with("."), 0);
}

TEST_WITH(a_card_gets_tests_that_are_optimised_and_compiled_apart, ON_CPU) {
  set_up_machine("9.0");
  make("test-build CRITERION=system FOLDERS=range");
  CHECK(commands_with("^nvcc .*-c tests/range/sums.c") == 1 && commands_with("-Ofc") == 0);
  make("test-build CRITERION=system FOLDERS=range QUICK=1");
  CHECK_EQUAL(commands_with("-c tests/range/sums.c"), 0);
  CHECK_EQUAL(commands_with("^nvcc .*-Ofc=max .*-c .*joined/range.c"), 1);
  CHECK_EQUAL(commands_with("-ffast-math .*-c tests/range/fast_math_kernels.c"), 1);
  CHECK_EQUAL(commands_with("-c tests/range/forward.c"), 1);
  CHECK_EQUAL(commands_with("-c device/"), 0);
}

TEST_WITH(each_card_gets_the_nearest_target_that_nvcc_has, ON_CPU) {
  set_up_machine("13.1\n8.6\n8.6\n7.0");
  make("run");
  check_targets(SWEEP, "compute_86 compute_120 sm_86 sm_120 ");
}

TEST_WITH(a_card_too_old_for_nvcc_leaves_the_cpu, ON_CPU) {
  set_up_machine("7.0");
  CHECK(strstr(make("run"), "no GPU was found that this nvcc compiles for"));
  CHECK_EQUAL(commands_with("^nvcc"), 0);
}

TEST_WITH(other_targets_relink_a_program_and_keep_the_old_objects, ON_CPU) {
  set_up_machine(NULL);
  make("run");
  make("run ARCHS=90");
  check_targets("examples/calibrate.c", "compute_90 sm_90 ");
  make("run");
  CHECK_EQUAL(commands_with(" -c "), 0);
  CHECK_EQUAL(commands_with("examples/calibrate .*obj/cpu/"), 1);
}

TEST_WITH(a_library_never_loses_its_gpu_back_end_unasked, ON_CPU) {
  set_up_machine(NULL);
  make("");
  CHECK(strstr(make("install NVCC= prefix=\"$SCRATCH/prefix\" || echo refused"), "refused"));
  shell("test ! -e \"$SCRATCH/prefix\"");
  CHECK(strstr(make("NVCC= BACKEND=cpu"), "the CPU back end alone"));
  CHECK(!strstr(shell("ar t \"$SCRATCH/build/lib/libdevtape.a\""), ".cu.o"));
}

TEST_WITH(new_flags_rebuild_the_library_but_never_with_fast_math, ON_CPU) {
  set_up_machine(NULL);
  make("BACKEND=cpu");
  long files = commands_with("-c src/");
  make("BACKEND=cpu CFLAGS='-O2 -ffast-math'");
  CHECK(files > 0);
  CHECK_EQUAL(commands_with("-ffast-math .*-fno-fast-math .*-c src/"), files);
  CHECK(commands_with("-shared") == 1 && commands_with("fast-math.*-shared") == 0);
}

TEST_WITH(commands_are_shown_on_request, ON_CPU) {
  set_up_machine(NULL);
  const char *lines = make("run");
  CHECK(strstr(lines, "  compile src/tape.c\n") && !strstr(lines, "-Iinclude"));
  CHECK(strstr(make("run V=1 CFLAGS=-O1"), " -c src/tape.c "));
  CHECK(!*make("run -s CFLAGS=-O0"));
}

#define SHOW_JOBS "--eval 'jobs: ; @echo \" $$MAKEFLAGS \"' jobs"

TEST_WITH(all_cores_work_unless_the_caller_says_otherwise, ON_CPU) {
  set_up_machine(NULL);
  shell("cd \"$SCRATCH/bin\"; printf '#!/bin/sh\\necho 2' >nproc; chmod +x nproc");
  const char *cores = shell("printf ' -j%s ' \"$(PATH=\"$SCRATCH/bin:$PATH\" make/cores.sh)\"");
  CHECK(strstr(make(SHOW_JOBS), cores));
  CHECK(strstr(make("-j7 " SHOW_JOBS), " -j7 "));
  CHECK(!strstr(make("clean " SHOW_JOBS), " -j"));
  CHECK(!strstr(make("-o test -o install test install " SHOW_JOBS), " -j"));
}
