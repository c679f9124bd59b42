# The interpreter, its compiled twin and the generator use the same names on purpose.
TEST_APART += $(wildcard tests/property/*.c)

# These hold every operation in a further mode, and are slow to compile with all of it inlined.
# interpreter.c has the code that users get, and the folders debug and second_order have it for these.
with_calls_cpu := $(UNFORCED_INLINING)
with_calls_hip := $(if $(filter 1,$(QUICK)),$(UNFORCED_INLINING) -fno-inline-functions --hipcc-func-supp)
$(foreach p,f32 f64,$(call test_object,native,$(p),\
  $(patsubst %,tests/property/interpreter_%.c,forward second_order traced))): \
  TEST_FLAGS := $(with_calls_$(BACKEND))
