# The variant `emulated`: the tests and device/, compiled as C++ for the GPU of machine/.

# Device code reads one word as several types, and relies on barriers to order that.
EMULATOR_FLAGS := -Itests -DTEST_EMULATED=1 -fno-strict-aliasing $(LESS_MATH) \
  -DDTI_PORT_HEADER='"emulator/machine/port.h"' -DDTI_VENDOR_HEADER='"emulator/machine/vendor.h"'

EMULATOR_LIBRARY := $(BUILD)/obj/emulated/libdevtape.a
EMULATOR_OBJECTS := $(patsubst %,$(BUILD)/obj/emulated/%.o,\
                      $(DEVICE_SOURCES) $(wildcard tests/emulator/machine/*.c))

$(filter %.c.o,$(EMULATOR_OBJECTS)): $(BUILD)/obj/emulated/%.o: % $(SETTINGS)
	$(call step,compile,$<) $(COMPILE_C) -D_GNU_SOURCE $(OPENMP) -c $< -o $@

$(filter %.cu.o,$(EMULATOR_OBJECTS)): $(BUILD)/obj/emulated/%.o: % $(SETTINGS)
	$(call step,compile,$< (emulated)) $(COMPILE_CXX) $(CFLAGS) -fno-fast-math $(EMULATOR_FLAGS) \
	  -x c++ -c $< -o $@

$(EMULATOR_LIBRARY): $(EMULATOR_OBJECTS) $(HOST_OBJECTS)
	$(call step,archive,$@) rm -f $@ && $(AR) rcs $@ $^

# The tests of the emulator itself are in no other variant.
TEST_NOT_FOLDERS += emulator
TEST_VARIANTS += $(if $(HAVE_CXX),emulated)

# Switching fibres takes most of the time, so optimising the kernels pays only in a few folders.
EMULATED_LEVEL := -Og
emulated_COMPILE = $(COMPILE_CXX) $(CFLAGS) $(EMULATED_LEVEL) -g1 $(EMULATOR_FLAGS) \
                   -DEMULATOR_KEEPS_CALLS -fno-omit-frame-pointer -x c++
emulated_OBJECTS = $(BUILD)/obj/emulated
emulated_SETTINGS = $(SETTINGS)
emulated_LIBRARY = $(EMULATOR_LIBRARY)
emulated_LIBS = -lstdc++ $(OPENMP) -lm
emulated_FOLDERS = emulator $(filter-out $(TEST_NATIVE_ONLY),$(TEST_FOLDERS))

$(foreach p,f32 f64,$(foreach f,property range,$(call test_objects,emulated,$(p),$(f)))): \
  EMULATED_LEVEL := -O1
