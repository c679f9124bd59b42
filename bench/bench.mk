# make bench, make tune and their parts. bench/README.md has the options.

PYTHON ?= python3
BENCH_DIR := $(BUILD)/bench
BENCH := $(BENCH_DIR)/bench
BENCH_KERNEL_SOURCES := $(wildcard bench/workloads/*.c bench/models/*.c) \
                        bench/harness/device.c bench/harness/problem.c
BENCH_HOST_SOURCES := $(filter-out $(BENCH_KERNEL_SOURCES),\
                        $(wildcard bench/*.c bench/harness/*.c bench/report/*.c))
BENCH_KERNEL_OBJECTS := $(BENCH_KERNEL_SOURCES:%=$(KERNEL_FOLDER)/%.o)
BENCH_HOST_OBJECTS := $(BENCH_HOST_SOURCES:%=$(BUILD)/obj/%.o)
BENCH_DEFINES := -D_POSIX_C_SOURCE=200809L
BENCH_OPENMP := $(if $(filter cuda,$(BACKEND)),-Xcompiler )$(or $(OPENMP),-Wno-unknown-pragmas)

# What ptxas says of registers and stacks goes into a file beside each object, for a test to read.
keep_usage = $(if $(filter cuda,$(BACKEND)),-Xptxas -v 2>$@.usage; status=$$?; \
               grep -v '^ptxas info\|bytes stack frame' $@.usage >&2; exit $$status)

$(BENCH_KERNEL_OBJECTS): $(KERNEL_FOLDER)/%.o: % $(KERNEL_SETTINGS)
	$(call step,compile,$<) $(COMPILE_KERNELS) $(BENCH_DEFINES) $(BENCH_OPENMP) -c $< -o $@ \
	  $(keep_usage)

$(BENCH_HOST_OBJECTS): $(BUILD)/obj/%.o: % $(SETTINGS)
	$(call step,compile,$<) $(COMPILE_C) $(BENCH_DEFINES) $(OPENMP) -c $< -o $@

# The main workloads are built a second time, for Hessian-vector products. What they define gets
# another name there.
BENCH_SECOND_ORDER_OBJECTS := $(patsubst %,$(KERNEL_FOLDER)/bench/second_order/%.o,\
                                black_scholes local_vol adaptive_ode pair_energy)
second_order_names = $(foreach s,bench_$(1) $(1)_plain $(1)_folded $(1)_fused,-D$(s)=$(s)_second_order)

$(BENCH_SECOND_ORDER_OBJECTS): $(KERNEL_FOLDER)/bench/second_order/%.o: bench/workloads/%.c \
                                 $(KERNEL_SETTINGS)
	$(call step,compile,$< (second order)) $(COMPILE_KERNELS) $(BENCH_DEFINES) $(BENCH_OPENMP) \
	  -DDEVTAPE_SECOND_ORDER $(call second_order_names,$*) -c $< -o $@

# A quick benchmark is never timed, but a test reads what ptxas makes of its fused kernels.
BENCH_FUSED_SOURCES := $(patsubst %,bench/models/%.c,jsd mpm potential) \
  $(patsubst %,bench/workloads/%.c,adaptive_ode black_scholes local_vol pair_energy splat)
ifneq ($(QUICK_FLAGS),)
$(BENCH_KERNEL_OBJECTS) $(BENCH_SECOND_ORDER_OBJECTS): private NVCCFLAGS := $(NVCCFLAGS:-O3=-O0)
$(BENCH_FUSED_SOURCES:%=$(KERNEL_FOLDER)/%.o): private QUICK_FLAGS :=
endif

$(BENCH): $(BENCH_HOST_OBJECTS) $(BENCH_KERNEL_OBJECTS) $(BENCH_SECOND_ORDER_OBJECTS) $(LIBRARY)
	$(call step,link,$@) $(LINK) -o $@ $^ $(LIBS)

$(BENCH_DIR)/adolc: bench/peers/adolc.cpp
	$(call step,compile,$<) $(CXX) -std=c++17 $(WARNINGS) $(CPPFLAGS) $(CXXFLAGS) $< -o $@ \
	  $(LDFLAGS) -ladolc

$(BENCH_DIR)/warp/kernels.json: $(wildcard bench/peers/warp_*.py) $(linked_SETTINGS)
	$(PYTHON) -m bench.peers.warp_compile --out $(@D) --arch $(lastword $(PROGRAM_ARCHS)) \
	  --nvrtc $(firstword $(wildcard $(CUDA_LIBDIR)libnvrtc.so*) libnvrtc.so)

# These are looked for only when a recipe asks, so that other targets don't pay for it.
python_has = $(shell $(PYTHON) -c 'import importlib.util as u; \
               print(*filter(u.find_spec, "$(1)".split()))' 2>/dev/null)
HAVE_ADOLC = $(shell $(CXX) $(CPPFLAGS) -E -x c++ -include adolc/adolc.h /dev/null \
               >/dev/null 2>&1 && echo yes)

.PHONY: bench bench-build bench-native bench-peers bench-package bench-warp bench-adolc bench-cpu bench-compile tune
bench-build: $(BENCH)

# One after the other, whatever -j says: they must not disturb each other's times.
bench: $(BENCH)
	@$(MAKE) --no-print-directory bench-peers
	@$(MAKE) --no-print-directory bench-adolc
	@cat $(BENCH_DIR)/peers.tsv $(BENCH_DIR)/adolc.tsv > $(BENCH_DIR)/others.tsv
	$(BENCH) --out $(BENCH_DIR) --peers $(BENCH_DIR)/others.tsv $(if $(HAVE_ADOLC),--cores) \
	  $(BENCH_FLAGS)
	@$(MAKE) --no-print-directory bench-package

bench-package:
	$(if $(filter 2,$(words $(call python_has,torch cloudpickle))),\
	  PYTHONPATH=src/python $(PYTHON) -m bench.package --out $(BENCH_DIR)/package.json,\
	  @echo 'Skipped the Python package: it needs torch and cloudpickle')

bench-native: $(BENCH)
	$(BENCH) --out $(BENCH_DIR) $(BENCH_FLAGS)

bench-warp: $(BENCH_DIR)/warp/kernels.json

# The inputs take gigabytes on a GPU, so they are written only for a peer, and go afterwards.
bench-peers: $(BENCH)
	@$(if $(and $(filter cuda,$(BACKEND)),$(call python_has,warp)),\
	  $(MAKE) --no-print-directory bench-warp || echo "Warp's kernels did not compile")
	$(if $(call python_has,torch jax warp)$(wildcard $(BENCH_DIR)/warp/kernels.json),\
	  $(BENCH) --export $(BENCH_DIR)/inputs)
	$(if $(call python_has,json),\
	  $(PYTHON) -m bench.peers --data $(BENCH_DIR)/inputs --cubins $(BENCH_DIR)/warp \
	    --out $(BENCH_DIR)/peers.tsv $(PEER_FLAGS),\
	  @echo 'Skipped torch, jax and warp: $(PYTHON) is not installed'; : > $(BENCH_DIR)/peers.tsv)
	@rm -rf $(BENCH_DIR)/inputs

bench-adolc: $(BENCH)
	@{ $(if $(HAVE_ADOLC),\
	  $(MAKE) --no-print-directory $(BENCH_DIR)/adolc >&2 && \
	  DEVTAPE_BACKEND=cpu $(BENCH) --export $(BENCH_DIR)/cpu-inputs && \
	  $(BENCH_DIR)/adolc $(BENCH_DIR)/cpu-inputs || echo 'adolc failed' >&2,\
	  echo 'Skipped adolc: libadolc-dev is not installed' >&2); } > $(BENCH_DIR)/adolc.tsv

bench-cpu: bench-adolc
	DEVTAPE_BACKEND=cpu $(BENCH) --out $(BENCH_DIR)/cpu --peers $(BENCH_DIR)/adolc.tsv --cores \
	  --variant 'plain_cpu*' $(BENCH_FLAGS)

bench-compile:
	@bench/compile/measure.sh $(BENCH_DIR)/compile $(COMPILE_KERNELS) $(BENCH_OPENMP)

tune: $(BENCH)
	$(BENCH) --tune $(BUILD)/devtape.tuning $(BENCH_FLAGS)
