/* The interpreter as a fused kernel. It has forward mode too. */
#define DEVTAPE_FORWARD
#include "trial.h"

#if BUILDS_FUSED_INTERPRETER
#include "interpreter_loops.h"

DT_FUSED_KERNEL(interpret_fused, interpreter_args, t, a) { interpret_with_loops(t, a); }
#endif
