# These kernels hold every operation in every mode, and ptxas would optimise them for minutes.
# inlined.c has the code that users get.
ifeq ($(BACKEND),cuda)
$(foreach p,f32 f64,$(call test_object,native,$(p),tests/toolbox/kernel.c tests/toolbox/grids.c)): \
  TEST_FLAGS := -Xptxas -O0
endif

ifeq ($(BACKEND),cpu)
$(foreach p,f32 f64,$(call test_object,native,$(p),tests/toolbox/traced.c)): \
  TEST_FLAGS := $(UNFORCED_INLINING)
endif
