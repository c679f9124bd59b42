/* Turns each registered test into Criterion tests, one for each back end.
 *
 * Criterion gives every test a process, and a process takes half a second to start a GPU. So on the
 * GPU, the tests of one file make one Criterion test. */
#include "runner.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_BYTES 256
#define TIMEOUT_SECONDS 900

typedef struct entry {
  struct criterion_test test;
  struct criterion_test_extra_data data;
  char suite[32], name[NAME_BYTES], identifier[32 + NAME_BYTES];
  struct entry *next;
} entry;

static test_case *tests, **tests_end = &tests;
static entry *entries;

void test_register(test_case *test) {
  *tests_end = test;
  tests_end = &test->next;
}

/* Names the Criterion test that runs `test` on one back end. Returns false if none does. */
static bool place(const test_case *test, bool on_gpu, entry *where) {
  if (!(test->flags & (on_gpu ? ON_GPU : ON_CPU)))
    return false;
  if (test->emulated && (!on_gpu || test->flags & (LARGE | FAULTS)))
    return false;
  const char *backend = test->emulated ? "emulated" : on_gpu ? "cuda" : "cpu";
  const char *kind = test->flags & LARGE ? "_huge" : on_gpu && test->flags & FAULTS ? "_fault" : "";
  const char *file = test->file + (strncmp(test->file, "tests/", 6) == 0 ? 6 : 0);
  bool alone = !on_gpu || test->emulated || test->flags & (ALONE | LARGE | FAULTS);
  snprintf(where->suite, sizeof where->suite, "%s%s", backend, kind);
  snprintf(where->name, sizeof where->name, "%s/%.*s%s%s", test->precision, (int)strcspn(file, "."),
           file, alone ? "/" : "", alone ? test->name : "");
  snprintf(where->identifier, sizeof where->identifier, "%s/%s", where->suite, where->name);
  return true;
}

static bool is_set(const char *variable) {
  const char *text = getenv(variable);
  return text && strcmp(text, "1") == 0;
}

static void need_gpu(const test_case *test) {
  const char *why = test_probe_gpu(test);
  if (why && (test->emulated || is_set("DEVTAPE_REQUIRE_GPU")))
    cr_assert_fail("a GPU is required: %s", why);
  if (why)
    cr_skip_test("%s", why);
}

/* The body of every Criterion test. It runs in a worker, which knows only the test's name. */
static void run_tests_of_this_name(void) {
  const struct criterion_test *current = criterion_current_test;
  bool on_gpu = strncmp(current->category, "cpu", 3) != 0;
  unsigned found = 0;
  char skipped[1024] = "";
  for (const test_case *test = tests; test; test = test->next) {
    entry where;
    if (!place(test, on_gpu, &where) || strcmp(where.suite, current->category) != 0 ||
        strcmp(where.name, current->name) != 0)
      continue;
    if (test->flags & LARGE && is_set("DEVTAPE_SKIP_HUGE"))
      cr_skip_test("huge tests run under make test-all");
    if (found++ == 0 && on_gpu)
      need_gpu(test);
    const char *why = test_run(test, on_gpu);
    size_t used = strlen(skipped);
    if (why && strstr(where.name, test->name))
      snprintf(skipped, sizeof skipped, "%s", why);
    else if (why)
      snprintf(skipped + used, sizeof skipped - used, "%s (%s) ", test->name, why);
  }
  cr_assert(found > 0);
  if (*skipped && test_failures() == 0)
    cr_skip_test("%s", skipped);
}

static void work(void) {
  criterion_internal_test_setup();
  criterion_internal_test_main(run_tests_of_this_name);
  criterion_internal_test_teardown();
}

static void add(struct criterion_test_set *set, const test_case *test, bool on_gpu) {
  entry where = {0};
  if (!place(test, on_gpu, &where))
    return;
  for (const entry *other = entries; other; other = other->next)
    if (strcmp(other->identifier, where.identifier) == 0)
      return;
  entry *added = malloc(sizeof *added);
  if (!added)
    abort();
  *added = where;
  added->data.lang_ = CR_LANG_C;
  added->data.kind_ = CR_TEST_NORMAL;
  added->data.identifier_ = added->identifier;
  added->data.file_ = test->file;
  added->data.timeout = TIMEOUT_SECONDS;
  added->test = (struct criterion_test){added->name, added->suite, work, &added->data};
  added->next = entries;
  entries = added;
  criterion_register_test(set, &added->test);
}

/* Criterion starts libgit2 in every process, for the diffs of assertions that no test here uses.
 * libgit2 would read all the machine's certificates, which takes longer than most tests. */
int git_libgit2_init(void) { return 1; }
int git_libgit2_shutdown(void) { return 0; }

int main(int argc, char **argv) {
  struct criterion_test_set *set = criterion_initialize();
  for (const test_case *test = tests; test; test = test->next) {
    add(set, test, false);
    add(set, test, true);
  }
  int failed = criterion_handle_args(argc, argv, true) && !criterion_run_all_tests(set);
  criterion_finalize(set);
  return failed;
}
