/* The error of a tape: the first one sticks until a call has returned it. */
#include "../tape.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char create_message[DTI_MESSAGE_BYTES];

bool dti_fail(dt_tape *tape, dt_status status, const char *format, ...) {
  if (tape->graphs.open && tape->backend->capturing(tape))
    tape->graphs.all[tape->graphs.open - 1].broken = "a call failed in its capture";
  /* The error of a replay gives way, or the next replay would take this one with it. */
  if (tape->status != DT_OK && !tape->graphs.replay_failed)
    return false;
  tape->graphs.replay_failed = false;
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(tape->message, sizeof tape->message, format, arguments);
  va_end(arguments);
  tape->status = status;
  tape->heard = false;
  return false;
}

dt_status dt_abi_fail(dt_tape *tape, dt_status status, const char *message) {
  DTI_HOLD(tape);
  if (tape)
    dti_fail(tape, status, "%s", message);
  return dti_status(tape);
}

void dti_fail_create(const char *message) {
  (void)snprintf(create_message, sizeof create_message, "%s", message);
}

const char *dt_error(const dt_tape *tape) {
  dti_status((dt_tape *)tape);
  return tape ? tape->message : *create_message ? create_message : "the tape is NULL";
}

/* The status for a public call to return. The caller then knows of it, so a reset may forget it. */
dt_status dti_status(dt_tape *tape) {
  if (!tape)
    return DT_ERROR_ARGUMENT;
  if (tape->status != DT_OK)
    tape->heard = true;
  return tape->status;
}

static const char *precision(uint32_t bytes) { return bytes == sizeof(float) ? "float" : "double"; }

bool dti_check_abi(dt_tape *tape, const char *call, const char *what, uint32_t abi) {
  if (abi >> 8 != DTI_LAYOUT_VERSION)
    return dti_fail(tape, DT_ERROR_ARGUMENT,
                    "%s: the header and the library don't match: %s was compiled with version %u "
                    "of the layout, and the library with %u; compile it again",
                    call, what, abi >> 8, DTI_LAYOUT_VERSION);
  if ((abi & 0xff) != tape->real_bytes)
    return dti_fail(tape, DT_ERROR_ARGUMENT,
                    "%s: the precisions differ: %s is %s and the tape is %s (see DEVTAPE_DOUBLE)",
                    call, what, precision(abi & 0xff), precision(tape->real_bytes));
  return true;
}
