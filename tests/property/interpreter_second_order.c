/* The interpreter with second derivatives. */
#define DEVTAPE_SECOND_ORDER
#include "toolbox/rolled.h"

#include "interpreter.h"

DT_KERNEL(interpret_second_order, interpreter_args, t, a) { interpret(t, true, a); }

#if BUILDS_FUSED_INTERPRETER
#include "interpreter_loops.h"

DT_FUSED_KERNEL(interpret_fused_second_order, interpreter_args, t, a) {
  interpret_with_loops(t, a);
}
#endif
