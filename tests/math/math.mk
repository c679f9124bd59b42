# These files give one harness different sizes.
TEST_APART += tests/math/compound.c tests/math/scalar.c

$(call as_users_build,tests/math/inlined.c)
