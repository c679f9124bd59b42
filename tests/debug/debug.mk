$(call as_users_build,tests/debug/page.c)

# The checker's huge tests run this small file's kernel thousands of times.
$(call as_users_build,tests/debug/checker_terms.c)
$(foreach p,f32 f64,$(call test_object,native,$(p),tests/debug/checker_terms.c)): \
  TEST_FLAGS := -DDEVTAPE_INLINE $(if $(filter cpu,$(BACKEND)),-O2)
$(foreach p,f32 f64,$(call test_object,native,$(p),tests/debug/checker_terms.c)): HOST_LEVEL := -O2
