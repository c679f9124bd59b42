# These files give one harness different sizes.
TEST_APART += tests/math/compound.c tests/math/scalar.c
