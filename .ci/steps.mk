# The steps of .ci/run that go side by side. They share one pool of jobs with the builds inside
# them, and each prints its output when it ends.

SHELL := bash
timed = echo; echo '== $@'; TIMEFORMAT='== $@ took %0R s, and %0U + %0S s of processor time'; time

# Steps start in this order. Those with long stretches on one core come first, and the many small
# jobs of lint fill the end.
STEPS := matrix pytorch sanitized readme compilers consumers hip ranks inlined lint
.PHONY: all $(STEPS)
all: $(STEPS)

pytorch compilers consumers hip ranks:
	+@$(timed) .ci/$@

# These tests run make with stand-ins for the compilers, alike in every build. readme has them.
NOT_OF_MAKE := !(*/toolchain/make/*)

matrix:
	+@$(timed) $(MAKE) BUILD=build/cuda BACKEND=cuda QUICK=1 VARIANTS=native FILTER='$(NOT_OF_MAKE)' \
	  test-all examples bench-build

# The emulator's half of the matrix needs no nvcc, and shares its library with make test.
readme:
	+@$(timed) { $(MAKE) run && $(MAKE) test && $(MAKE) BACKEND=cpu VARIANTS=emulated test-all; }

# The switch is for programs alone, so they link the libraries that readme builds.
inlined: readme
	+@$(timed) $(MAKE) BUILD=build/inlined BACKEND=cpu FOLDERS=kernels PRECISIONS=f32 test-all \
	  CPPFLAGS=-DDEVTAPE_INLINE CFLAGS=-O2 CXXFLAGS=-O1 TEST_SHORTCUTS= \
	  native_LIBRARY=build/obj/lib/libdevtape.a emulated_LIBRARY=build/obj/emulated/libdevtape.a

# The tests' own files take longer to build than to run, unlike the library and the examples.
sanitized:
	+@$(timed) $(MAKE) BUILD=build/sanitized BACKEND=cpu VARIANTS=native FILTER='cpu/$(NOT_OF_MAKE)' test-all \
	  CFLAGS='-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all' TEST_CFLAGS=-Og

lint:
	+@$(timed) $(MAKE) BUILD=build/lint lint
