# The commands that compile and link, and where their objects go.

version_part = $(shell sed -n 's/^.define DEVTAPE_VERSION_$(1) //p' include/devtape.h)
MAJOR := $(call version_part,MAJOR)
VERSION := $(MAJOR).$(call version_part,MINOR).$(call version_part,PATCH)

CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g
NVCCFLAGS ?= -O3 -lineinfo
WARNINGS := -Wall -Wextra
OPENMP := $(shell echo 'int main(void){}' | $(CC) -fopenmp -x c -o /dev/null - 2>/dev/null && echo -fopenmp)

COMPILE_C = $(CC) -std=c11 $(WARNINGS) -pedantic -Iinclude $(CPPFLAGS) $(CFLAGS) -MMD -MP
COMPILE_CXX = $(CXX) -std=c++17 $(WARNINGS) -Iinclude $(CPPFLAGS) $(CXXFLAGS) -MMD -MP

# In C++17, math.h brings libstdc++'s Bessel functions and their kin. No file here uses them, and
# they take a quarter of the time that nvcc spends on a small one.
LESS_MATH := -D_GLIBCXX_BITS_SPECFUN_H

# COMPILE_KERNELS is for the files of programs, and $(call compile_device,targets) for device/.
ifeq ($(BACKEND),cuda)
CUDA_LIBDIR := $(dir $(firstword $(wildcard $(foreach d,lib64 lib targets/*/lib lib/*-linux-gnu,\
                 $(CUDA_ROOT)/$(d)/libcudart_static.a)) $(CUDA_ROOT)/lib64/.))

# Machine code serves one generation of cards, and PTX its own and all later ones. So the lowest
# target's PTX serves any card between the targets, and the highest's suits future cards best.
gencode = $(foreach a,$(1),-gencode arch=compute_$(a),code=sm_$(a)) \
          $(foreach a,$(sort $(firstword $(1)) $(lastword $(1))),\
            -gencode arch=compute_$(a),code=compute_$(a))

GPU_COMPILE = $(NVCC) -x cu -std=c++17 $(addprefix -Xcompiler ,$(WARNINGS)) -Iinclude $(CPPFLAGS) \
              $(NVCCFLAGS) -MMD -MP

# QUICK=1 is for a machine without a card. It leaves the GPU code of programs unoptimised.
UNOPTIMISED_GPU = $(if $(shell $(NVCC) --help | grep -e --Ofast-compile),\
                    -Ofc=max -Xptxas --suppress-stack-size-warning)
QUICK_FLAGS := $(if $(filter 1,$(QUICK)),$(UNOPTIMISED_GPU) $(LESS_MATH))
COMPILE_KERNELS = $(filter-out $(if $(QUICK_FLAGS),-lineinfo),$(GPU_COMPILE)) $(QUICK_FLAGS) \
                  $(call gencode,$(PROGRAM_ARCHS))
compile_device = $(GPU_COMPILE) $(call gencode,$(1)) -Xcompiler -fPIC,-fvisibility=hidden
GPU_LIBS := -L$(CUDA_LIBDIR) -lcudart_static -lstdc++ -ldl -lrt -lpthread
else ifeq ($(BACKEND),hip)
HIPCC ?= hipcc
HIPCCFLAGS ?= -O3
HIP_LIBDIR := $(dir $(realpath $(shell command -v $(HIPCC))))../lib
GPU_COMPILE = HIP_PLATFORM=amd $(HIPCC) -x hip -std=c++17 $(WARNINGS) -Iinclude $(CPPFLAGS) \
              $(HIPCCFLAGS) -fPIC -MMD -MP
COMPILE_KERNELS = $(GPU_COMPILE) $(if $(filter 1,$(QUICK)),$(LESS_MATH)) \
                  $(addprefix --offload-arch=,$(PROGRAM_ARCHS))
compile_device = $(GPU_COMPILE) $(addprefix --offload-arch=,$(1)) -fvisibility=hidden
GPU_LIBS := -L$(HIP_LIBDIR) -lamdhip64 -lstdc++
else
# Line numbers serve most failures, and full debugging information takes half as long again.
COMPILE_KERNELS = $(COMPILE_C) $(if $(filter file,$(origin CFLAGS)),-g1)
endif

# A program links with $(LINK) -o $@ objects $(LIBRARY) $(LIBS).
LINK = $(CC) $(CFLAGS) $(LDFLAGS)
LIBS := $(GPU_LIBS) $(OPENMP) -lm

# What the host's compilers make goes under $(BUILD)/obj, and depends on $(SETTINGS).
host_settings := $(CC) $(CXX) $(CPPFLAGS) $(CFLAGS) $(CXXFLAGS)
SETTINGS := $(call settings_file,$(BUILD)/obj/settings,host_settings)

# What depends on the back end has a folder for each choice of targets, such as obj/cuda-80-90, so
# that going from one choice to another and back rebuilds nothing.
backend_folder = $(BUILD)/obj/$(BACKEND)$(subst $() ,,$(addprefix -,$(subst :,_,$(1))))
gpu_settings := $(GPU_COMPILE)

# What COMPILE_KERNELS makes goes under $(KERNEL_FOLDER), and depends on $(KERNEL_SETTINGS).
KERNEL_FOLDER := $(call backend_folder,$(PROGRAM_ARCHS))
GPU_SETTINGS := $(call settings_file,$(BUILD)/obj/$(BACKEND)-settings,gpu_settings)
KERNEL_SETTINGS := $(SETTINGS) $(GPU_SETTINGS) \
                   $(call settings_file,$(KERNEL_FOLDER)/settings,COMPILE_KERNELS)
