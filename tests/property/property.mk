# The interpreter, its compiled twin and the generator use the same names on purpose.
TEST_APART += $(wildcard tests/property/*.c)

# interpreter.c has the code that users get, and the folder debug has it for these modes.
ifeq ($(BACKEND),cpu)
$(foreach p,f32 f64,$(call test_object,native,$(p),\
  $(patsubst %,tests/property/interpreter_%.c,forward traced))): TEST_FLAGS := $(UNFORCED_INLINING)
endif
