/* The stack limit belongs to the device, which the tapes of all host threads share. */
#include "support/test.h"

#include <pthread.h>
#include <unistd.h>

#if TEST_EMULATED

static void *make_tape(void *options) { return dt_tape_create((const dt_options *)options); }

TEST(no_host_thread_lowers_the_stack_that_another_asked_for) {
  dt_options options[2] = {test_options(), test_options()};
  options[0].stack_bytes = 64 << 10;
  options[1].stack_bytes = 32 << 10;
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, make_tape, &options[0]) == 0);
  usleep(5000); /* into the time that the first takes to raise the limit */
  void *tapes[2] = {NULL, make_tape(&options[1])};
  pthread_join(thread, &tapes[0]);
  CHECK_EQUAL(emulator_stack_limit(), options[0].stack_bytes);
  for (int k = 0; k < 2; k++) {
    CHECK(tapes[k]);
    dt_tape_destroy((dt_tape *)tapes[k]);
  }
}

#endif
