# How recipes run: on all cores, with one short line each, and again when their settings change.

GOALS := $(or $(MAKECMDGOALS),all)

# A -j on the command line overrides this one. Goals that undo, rewrite or time the work of the
# other goals keep their order, and so does an install that must wait for a check to pass.
ordered_goals := $(and $(word 2,$(GOALS)),$(filter clean uninstall format tune bench%,$(GOALS)))
ordered_goals := $(ordered_goals)$(and $(filter install,$(GOALS)),$(filter test% lint%,$(GOALS)))
inherited_jobs := $(filter -j% --jobs%,$(shell printenv MAKEFLAGS))
ifeq ($(MAKELEVEL)$(ordered_goals)$(inherited_jobs),0)
MAKEFLAGS += -j$(shell sh make/cores.sh)
endif

# $(call say,text) prints a line, unless make has -s.
silent := $(findstring s,$(firstword -$(MAKEFLAGS)))
say = $(if $(silent),:,echo '$(1)')

# $(call step,verb,file) COMMAND makes the target's folder, and prints the verb and the file.
# With V=1, make prints the command in their place.
verbose := $(filter-out 0,$(V))
define step
@mkdir -p $(@D)$(if $(verbose),,; $(call say,  $(1) $(2)))
$(if $(verbose),,@)
endef

# $(call join_files,folder,files) prints a source that includes the files, and ends the macros of each
# before the next. Their other names must differ. The compiler needs -I with the folder.
join_files = for file in $(2); do \
  echo "\#include \"$${file\#$(1)/}\""; \
  sed -n 's/^\#define \([A-Za-z0-9_]*\).*/\#undef \1/p' $$file; \
done

# $(call settings_file,path,variable) gives the path of a file that holds the variable's text. The
# file changes only when the text does, so what depends on it is rebuilt just then.
define settings_rule
ifneq ($$(strip $$($(2))),$$(shell cat $(1) 2>/dev/null))
.PHONY: $(1)
endif
$(1):
	@mkdir -p $$(@D)
	@printf '%s\n' '$$(subst ','\'',$$(strip $$($(2))))' > $$@
endef
settings_file = $(eval $(call settings_rule,$(1),$(2)))$(1)
