# The static and the shared library, in two places. $(BUILD)/lib is what gets installed. The programs
# of this repository link $(BUILD)/obj/lib, which may serve this machine alone: see backend.mk.

# CMake and the Python package read the same list.
LIBRARY_SOURCES := $(wildcard $(shell cat src/sources.txt))
DEVICE_SOURCES := $(filter %.cu,$(LIBRARY_SOURCES))
HOST_OBJECTS := $(patsubst %,$(BUILD)/obj/%.o,$(filter-out %.cu src/no_gpu.c,$(LIBRARY_SOURCES)))
SONAME := libdevtape.so.$(MAJOR)
SHARED_NAME := libdevtape.so.$(VERSION)

# The library's sums correct their own rounding errors, which fast mathematics would optimise away.
$(BUILD)/obj/src/%.c.o: src/%.c $(SETTINGS)
	$(call step,compile,$<) $(COMPILE_C) -fno-fast-math -D_GNU_SOURCE $(OPENMP) -fPIC \
	  -fvisibility=hidden -c $< -o $@

# This file switches stacks, so it must not tell the loader that it works with shadow stacks.
$(BUILD)/obj/src/cpu/context.c.o: private COMPILE_C += -fcf-protection=none

# With these flags, a shared library would make every program that loads it flush subnormal numbers.
LINK_SHARED = $(filter-out -Ofast -ffast-math -funsafe-math-optimizations,$(LINK)) -shared

# nvcc spends a second on CUDA's own headers for each file and each target. So the small files at the
# top of device/ are compiled as one.
SMALL_SOURCES := $(filter $(wildcard device/*.cu),$(DEVICE_SOURCES))
JOINED_SOURCE := $(BUILD)/obj/joined.cu
$(JOINED_SOURCE): $(SMALL_SOURCES) $(call settings_file,$(BUILD)/obj/joined-settings,SMALL_SOURCES)
	@$(call join_files,.,$(SMALL_SOURCES)) > $@

# Takes the GPU targets. The files of device/ take longest, so they start first.
device_units := $(filter-out $(SMALL_SOURCES),$(DEVICE_SOURCES)) device/joined.cu
library_objects = $(if $(1),$(device_units:%=$(call backend_folder,$(1))/%.o),\
                    $(BUILD)/obj/src/no_gpu.c.o) $(HOST_OBJECTS)

# Takes the GPU targets.
define device_rules
$(call backend_folder,$(1))/device/%.cu.o: device/%.cu $(GPU_SETTINGS)
	$$(call step,compile,$$< for $(1)) $$(call compile_device,$(1)) -c $$< -o $$@

$(call backend_folder,$(1))/device/joined.cu.o: $(JOINED_SOURCE) $(GPU_SETTINGS)
	$$(call step,compile,device/*.cu for $(1)) $$(call compile_device,$(1)) -I. -c $$< -o $$@
endef

$(eval $(call device_rules,$(LIBRARY_ARCHS)))
ifneq ($(LINKED_ARCHS),$(LIBRARY_ARCHS))
$(eval $(call device_rules,$(LINKED_ARCHS)))
endif

# Takes a name for its variables, a folder, the GPU targets, and any further setting.
define library_rules
$(1)_OBJECTS := $(call library_objects,$(3))
$(1)_settings := $$($(1)_OBJECTS) $$(LINK) $$(LIBS) $(4)
$(1)_SETTINGS := $$(call settings_file,$(BUILD)/obj/$(1)-settings,$(1)_settings)

$(2)/libdevtape.a: $$($(1)_OBJECTS) $$($(1)_SETTINGS)
	$$(call step,archive,$$@) rm -f $$@ && $$(AR) rcs $$@ $$($(1)_OBJECTS)

$(2)/$(SHARED_NAME): $$($(1)_OBJECTS) $$($(1)_SETTINGS) src/exports.map
	$$(call step,link,$$@) $$(LINK_SHARED) -Wl,-soname,$(SONAME),--version-script=src/exports.map \
	  -o $$@ $$($(1)_OBJECTS) $$(LIBS)
	@ln -sf $$(@F) $$(@D)/$(SONAME)
	@ln -sf $(SONAME) $$(@D)/libdevtape.so
endef

LINKED_FOLDER := $(BUILD)/obj/lib
LIBRARY := $(LINKED_FOLDER)/libdevtape.a
$(eval $(call library_rules,installed,$(BUILD)/lib,$(LIBRARY_ARCHS)))

# A program has one path whatever its targets are. When they change, a new library relinks it.
$(eval $(call library_rules,linked,$(LINKED_FOLDER),$(LINKED_ARCHS),$(KERNEL_FOLDER)))

# sudo changes the PATH, so `sudo make install` may miss the nvcc that `make` found.
ifneq ($(and $(WHY_CPU),$(filter all library install test-all,$(GOALS))),)
ifneq ($(findstring /device/,$(shell cat $(installed_SETTINGS) 2>/dev/null)),)
$(error $(BUILD)/lib has a GPU back end, and would lose it because $(WHY_CPU). Name the compiler \
  with NVCC=PATH, or the back end with BACKEND=cpu or hip)
endif
endif

.PHONY: library
library: $(BUILD)/lib/libdevtape.a $(BUILD)/lib/$(SHARED_NAME)
	@$(call say_backend,$(BUILD)/lib,$(LIBRARY_ARCHS))
