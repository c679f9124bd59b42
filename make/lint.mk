# make lint, and make format to apply the formatters. Each part of lint is a target too.

CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy
RUFF ?= ruff
MYPY ?= mypy

CODE_FOLDERS := $(wildcard include src device python examples tests bench)
code_files = $(sort $(shell find $(CODE_FOLDERS) -type f \( $(foreach e,$(1),-name '*.$(e)' -o) -false \)))
C_FAMILY_FILES = $(call code_files,c h cpp hpp cu cuh)
PYTHON_FILES = $(call code_files,py)

# Headers are checked through the files that include them. clang 14 can't parse the headers of the
# CUDA toolkit, so device code is checked as the C++ that the emulator makes of it.
TIDY_FLAGS = -Iinclude -Itests -D_GNU_SOURCE=1 $(WARNINGS) -Wno-unknown-pragmas $(CRITERION_FLAGS)
TIDY_DEVICE := $(addprefix tidy/,$(wildcard device/*.cu device/*/*.cu tests/emulator/*.c) \
  tests/toolchain/inputs/unknown_sizes.c)
# The handler for XLA needs a header of jaxlib's.
TIDY_C := $(filter-out $(TIDY_DEVICE) %/native/xla.c,$(addprefix tidy/,$(call code_files,c)))
TIDY_CXX := $(addprefix tidy/,$(call code_files,cpp))

.PHONY: lint lint-format lint-layers lint-tidy lint-python format $(TIDY_C) $(TIDY_CXX) $(TIDY_DEVICE)
lint: lint-format lint-layers lint-python lint-tidy

lint-format:
	@$(CLANG_FORMAT) --dry-run --Werror $(C_FAMILY_FILES)

TRACE_SITES := include/devtape/private/trace_sites.h

lint-layers:
	@make/layers.sh
	@make/trace_sites.sh | diff $(TRACE_SITES) - || { echo 'Run make format'; false; }

lint-python:
	@$(RUFF) check --quiet $(PYTHON_FILES)
	@$(RUFF) format --quiet --check $(PYTHON_FILES)
	@$(MYPY) --no-error-summary --cache-dir $(BUILD)/mypy $(filter-out tests/%,$(PYTHON_FILES))

lint-tidy: $(TIDY_C) $(TIDY_CXX) $(TIDY_DEVICE)

# Following every path through each inlined kernel takes minutes, so programs get a shallow search.
$(filter-out tidy/src/% tidy/device/%,$(TIDY_C) $(TIDY_CXX) $(TIDY_DEVICE)): \
  TIDY_FLAGS += -Xclang -analyzer-config -Xclang mode=shallow

tidy/tests/toolchain/inputs/unknown_sizes.c: TIDY_FLAGS += -D__global__=
tidy/src/python/%: TIDY_FLAGS += -Isrc
tidy/tests/python/% tidy/examples/soft_dtw/%: TIDY_FLAGS += -include src/python/devtape/native/tensors.h

tidy = @$(CLANG_TIDY) --quiet $* -- -fno-caret-diagnostics $(1) $(TIDY_FLAGS)

$(TIDY_C): tidy/%:
	$(call tidy,-std=c11)

$(TIDY_CXX): tidy/%:
	$(if $(and $(findstring adolc,$*),$(if $(HAVE_ADOLC),,missing)),\
	  @echo 'Skipped $*: libadolc-dev is not installed',$(call tidy,-std=c++17))

$(TIDY_DEVICE): tidy/%:
	$(call tidy,-x c++ -std=c++17 $(EMULATOR_FLAGS))

format:
	make/trace_sites.sh > $(TRACE_SITES)
	$(CLANG_FORMAT) -i $(C_FAMILY_FILES)
	$(RUFF) format $(PYTHON_FILES)
