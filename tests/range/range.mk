# nvcc hands the flag to the host's compiler, and has one of its own for the device.
FAST_MATH_cuda := -Xcompiler -ffast-math --use_fast_math
$(foreach p,f32 f64,$(call test_object,native,$(p),tests/range/fast_math_kernels.c)): \
  TEST_FLAGS := $(or $(FAST_MATH_$(BACKEND)),-ffast-math)
$(foreach p,f32 f64,$(call test_object,emulated,$(p),tests/range/fast_math_kernels.c)): \
  TEST_FLAGS := -ffast-math

$(call as_users_build,tests/range/fast_math_kernels.c tests/range/forward.c)
