# The interpreter, its compiled twin and the generator use the same names on purpose.
TEST_APART += $(wildcard tests/property/*.c)

$(call as_users_build,tests/property/interpreter.c tests/property/compiled.c)
