# The folders curvatures and property have double. TEST_PRECISIONS_second_order=f64 tries it here.
TEST_PRECISIONS_second_order ?= f32

# tangents.h sets a switch.
TEST_APART += $(wildcard tests/second_order/*.c)

$(call as_users_build,tests/second_order/host.c tests/second_order/others.c)
