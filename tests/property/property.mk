# The interpreter, its compiled twin and the generator use the same names on purpose.
TEST_APART += $(wildcard tests/property/*.c)
