# These kernels hold every operation, and nvcc would optimise them for many minutes. So they are built
# once, and without optimisation. The folder second_order has the code that users get, in float.
# TEST_PRECISIONS_curvatures=f32 tries these in float.
TEST_PRECISIONS_curvatures ?= f64
TEST_NATIVE_ONLY += curvatures

unoptimised_cuda = -Xptxas -O0 $(if $(QUICK_FLAGS),,$(UNOPTIMISED_GPU))
unoptimised_hip := -O0
unoptimised_cpu := -O0
$(foreach p,f32 f64,$(call test_objects,native,$(p),curvatures)): TEST_FLAGS = $(unoptimised_$(BACKEND))
