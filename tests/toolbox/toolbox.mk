# These kernels hold every operation in every mode, and ptxas would optimise them for minutes.
# inlined.c has the code that users get.
ifeq ($(BACKEND),cuda)
$(foreach p,f32 f64,$(call test_object,native,$(p),tests/toolbox/kernel.c tests/toolbox/grids.c)): \
  TEST_FLAGS := -Xptxas -O0
endif

$(call as_users_build,tests/toolbox/inlined.c)
