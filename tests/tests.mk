# make test, make test-all and make test-build. tests/README.md lists the variables.
#
# Each folder of tests/ makes one program for each variant and precision:
# $(BUILD)/tests/<variant>/<folder>-<precision>.

# Criterion is the machine's, or else the distribution's, unpacked under the build folder.
CRITERION_DIR := $(BUILD)/criterion
CRITERION ?= $(shell echo 'int main(void){}' | $(CC) $(CPPFLAGS) -include criterion/criterion.h \
               -x c -o /dev/null - $(LDFLAGS) -lcriterion 2>/dev/null && echo system)
ifneq ($(CRITERION),system)
CRITERION_FETCHED := $(CRITERION_DIR)/fetched
CRITERION_FLAGS := -isystem $(CRITERION_DIR)/include
# An old-style run path also serves the libraries that Criterion itself loads.
CRITERION_LIBS := -L$(CRITERION_DIR)/lib -Wl,-rpath-link,$(CRITERION_DIR)/lib \
                  -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../../criterion/lib'
$(CRITERION_FETCHED):
	@tests/support/fetch-criterion.sh $(CRITERION_DIR)
endif

TEST_SUPPORT := $(patsubst %,$(BUILD)/obj/%.o,$(wildcard tests/support/*.c))
$(TEST_SUPPORT): $(BUILD)/obj/%.o: % $(SETTINGS) $(CRITERION_FETCHED)
	$(call step,compile,$<) $(COMPILE_C) -D_GNU_SOURCE $(CRITERION_FLAGS) -c $< -o $@

TEST_NOT_FOLDERS := support
TEST_FOLDERS = $(filter-out $(TEST_NOT_FOLDERS),\
                 $(sort $(patsubst tests/%/,%,$(dir $(wildcard tests/*/*.c)))))

# Leaving inlining to the compiler builds a large kernel four times as fast. The examples, and the
# files that a folder's rules give to as_users_build, have the code that users get.
unforced_inlining := -Dalways_inline=unused -Dflatten=unused
shortcuts_cpu := $(unforced_inlining) $(if $(filter file,$(origin CFLAGS)),-O1)
shortcuts_hip := $(if $(filter 1,$(QUICK)),$(unforced_inlining) -fno-inline-functions --hipcc-func-supp)
TEST_SHORTCUTS ?= $(shortcuts_$(BACKEND))
as_users_build = $(foreach p,f32 f64,\
                   $(eval $(call test_object,native,$(p),$(1)): private TEST_SHORTCUTS :=))

native_flags = $(TEST_SHORTCUTS) $(if $(filter cpu,$(BACKEND)),$(TEST_CFLAGS))
NATIVE_SETTINGS := $(call settings_file,$(KERNEL_FOLDER)/tests/settings,native_flags)

# nvcc's -O is for the CPU's code alone, which at -O3 takes most of the time of a test's build.
HOST_LEVEL := -O1
quick_host = $(if $(filter cuda-file,$(BACKEND)-$(origin NVCCFLAGS)),$(1:-O3=$(HOST_LEVEL)),$(1))

# A variant is one way to build the same files.
TEST_VARIANTS := native
native_COMPILE = $(call quick_host,$(COMPILE_KERNELS)) $(native_flags)
native_OBJECTS = $(KERNEL_FOLDER)
native_SETTINGS = $(KERNEL_SETTINGS) $(NATIVE_SETTINGS)
native_LIBRARY = $(LIBRARY)
native_LIBS = $(LIBS)
native_FOLDERS = $(TEST_FOLDERS)

TEST_DEFINES := -D_GNU_SOURCE=1 -Itests
TEST_DEFINES_f64 := -DDEVTAPE_DOUBLE

# Most of a small file's compile time goes to the headers, so a folder's files are compiled as one.
# On a GPU the code of a kernel depends on what else its file holds, so there that takes QUICK=1.
joins = $(filter-out native-cuda native-hip,$(1)-$(BACKEND))$(filter 1,$(QUICK))
TEST_APART := $(shell grep -l '^.define DEVTAPE_' tests/*/*.c)
joined_files = $(filter-out $(TEST_APART),$(wildcard tests/$(1)/*.c))
joined_source = $(BUILD)/obj/tests/joined/$(1).c

# These take a variant, a precision and source files. A file whose object a folder's rules name is
# compiled apart, since they may give it flags.
object_of = $(patsubst tests/%,$($(1)_OBJECTS)/tests/$(2)/%.o,$(3))
test_object = $(eval TEST_APART += $(3))$(object_of)

# These take a variant, a precision and a folder. test_objects are all that the folder can have.
test_program = $(BUILD)/tests/$(1)/$(3)-$(2)
joined_object = $(call object_of,$(1),$(2),tests/$(3)/joined)
test_objects = $(joined_object) $(call object_of,$(1),$(2),$(wildcard tests/$(3)/*.c))
linked_objects = $(filter-out $(if $(and $(call joins,$(1)),$(word 2,$(call joined_files,$(3)))),\
                   $(call object_of,$(1),$(2),$(call joined_files,$(3))),$(joined_object)),$(test_objects))

test_folders_of = $(filter-out $(if $(filter native,$(1)),,$(TEST_NATIVE_ONLY)),$($(1)_FOLDERS))

# The emulator's file comes first, since the others name its objects.
include tests/emulator/emulator.mk
include $(filter-out tests/emulator/emulator.mk,$(wildcard tests/*/*.mk))

# rolled.h leaves every local array in memory, where nvcc must not give two of them one place.
ifeq ($(BACKEND),cuda)
$(foreach p,f32 f64,$(call test_object,native,$(p),$(shell grep -l 'rolled.h"' tests/*/*.c))): \
  TEST_FLAGS += -Xcicc --Xopt,-disable-reuse-local-memory
endif

# The huge tests of this folder take longer to run than to build.
$(foreach p,f32 f64,$(call joined_object,native,$(p),cases)): HOST_LEVEL := -O2

# devtape.h comes first, so that no file can set a switch for the others.
define test_join_rule
joined_$(1) := $(call joined_files,$(1))
$(call joined_source,$(1)): $$(joined_$(1)) \
                            $$(call settings_file,$(call joined_source,$(1))-settings,joined_$(1))
	@{ echo '#include <devtape.h>'; $$(call join_files,tests,$$(joined_$(1))); } > $$@
endef

compile_test = $($(1)_COMPILE) $(TEST_DEFINES) $(TEST_DEFINES_$(2)) $(TEST_FLAGS) -c $< -o $@

define test_compile_rule
$(call object_of,$(1),$(2),tests/%): tests/% $($(1)_SETTINGS)
	$$(call step,compile,$$< ($(1) $(2))) $$(call compile_test,$(1),$(2))

$(call joined_object,$(1),$(2),%): $(call joined_source,%) $($(1)_SETTINGS)
	$$(call step,compile,tests/$$*/*.c ($(1) $(2))) $$(call compile_test,$(1),$(2))
endef

define test_link_rule
$(call test_program,$(1),$(2),$(3)): $(call linked_objects,$(1),$(2),$(3)) $(TEST_SUPPORT) $($(1)_LIBRARY)
	$$(call step,link,$$@) $$(LINK) -o $$@ $$(filter %.o,$$^) $$(filter %.a,$$^) $$(TEST_LDFLAGS) \
	  $$($(1)_LIBS) $$(CRITERION_LIBS) -lcriterion -pthread
endef

ALL_FOLDERS := $(sort $(foreach v,$(TEST_VARIANTS),$(call test_folders_of,$(v))))
$(foreach f,$(ALL_FOLDERS),$(eval $(call test_join_rule,$(f))))
$(foreach v,$(TEST_VARIANTS),$(foreach p,f32 f64,\
  $(eval $(call test_compile_rule,$(v),$(p)))\
  $(foreach f,$(call test_folders_of,$(v)),$(eval $(call test_link_rule,$(v),$(p),$(f))))))

# The variants and the precisions that a folder has, among those that the caller allows.
variants_of = $(foreach v,$(filter $(or $(VARIANTS),%),$(TEST_VARIANTS)),\
                $(if $(filter $(1),$(call test_folders_of,$(v))),$(v)))
precisions_of = $(filter $(or $(PRECISIONS),%),$(or $(TEST_PRECISIONS_$(1)),f32 f64))

# make test takes the first variant and precision of each folder, unless the caller names some.
# Its FILTER can name them too, as in 'emulated/*' or '*/f64/*'.
first_unless = $(if $(1),$(2),$(firstword $(2)))
named_variants := $(VARIANTS)$(findstring emulated,$(FILTER))
named_precisions := $(PRECISIONS)$(findstring f64,$(FILTER))
chosen_folders := $(filter $(or $(FOLDERS),%),$(ALL_FOLDERS))
test_programs = $(foreach f,$(chosen_folders),\
  $(foreach v,$(call first_unless,$(1)$(named_variants),$(call variants_of,$(f))),\
    $(foreach p,$(call first_unless,$(1)$(named_precisions),$(call precisions_of,$(f))),\
      $(call test_program,$(v),$(p),$(f)))))

# Folders that no program here stands for are named among the skipped.
LEFT_OUT := $(if $(FOLDERS)$(FILTER)$(VARIANTS),,$(filter-out support $(chosen_folders),\
              $(patsubst tests/%/.,%,$(wildcard tests/*/.))))
run_tests = $(TEST_ENVIRONMENT) LEFT_OUT='$(LEFT_OUT)' tests/run.sh

.PHONY: test test-build test-all test-all-build
test-build: $(call test_programs)
test-all-build: $(call test_programs,all)

# Huge tests run only where a FILTER selects them.
test: test-build
	@$(call say_backend,Testing,$(PROGRAM_ARCHS))
	@DEVTAPE_SKIP_HUGE=$(if $(FILTER),0,1) DEVTAPE_PROPERTY_COUNT=$(or $(DEVTAPE_PROPERTY_COUNT),100) \
	  $(run_tests) $(call test_programs)

test-all: test-all-build
	@$(call say_backend,Testing,$(PROGRAM_ARCHS))
	@$(run_tests) $(call test_programs,all)
