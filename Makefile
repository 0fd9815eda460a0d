# `make help` lists the targets. Everything is written under $(BUILD).
# This file builds the programs. Each file that it includes opens with its job.

VERSION := 0.1.0

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
PYTHON ?= python3
JOBS ?= $(shell nproc)
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
quoted = '$(subst ','\'',$(1))'

include contrib/make/libraries.mk contrib/make/sources.mk

.PHONY: all help libraries clean
.SECONDEXPANSION:
.DELETE_ON_ERROR:

all: $(PROGRAMS) ## build the programs into build/bin
	$(if $(WITH_LIBDW),,@echo "make: left out php-stackwalk --native, which needs the headers of libdw." >&2)
	@$(foreach package,$(MISSING),echo "make: left out $(call program_names,$(NEED_$(package))):" \
		"$(or $(CURE_$(package)),the headers of $(package) are needed)." >&2;)

help: ## list the targets
	@sed -n 's/^\([a-z_.]*\):.*## /\1\t/p' Makefile $(filter %.mk,$(MAKEFILE_LIST)) | expand -t 24

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes \
	-Wold-style-definition -Wwrite-strings -Wformat=2 -Wundef -Wvla
OUR_CPPFLAGS := -I. -I$(BUILD) -D_GNU_SOURCE -DPIPESPY_VERSION='"$(VERSION)"' \
	$(shell $(PKG_CONFIG) --silence-errors --cflags $(PACKAGES) $(FOUND))
COMPILE_FLAGS = -std=gnu11 -pthread $(WARNINGS) $(OUR_CPPFLAGS) $(CPPFLAGS) $(CFLAGS)
# --as-needed keeps each program to the libraries that it uses.
LIBS := -Wl,--as-needed $(shell $(PKG_CONFIG) --silence-errors --libs $(PACKAGES) $(FOUND)) -lm
LINK = $(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) $(LDLIBS)

libraries:
	@$(PKG_CONFIG) --exists $(PACKAGES) || { \
		echo "make: needs pkg-config and the headers of $(PACKAGES)." \
		     "On Debian, contrib/bootstrap build installs them." >&2; exit 1; }

$(call objects,$(SOURCES)): $(BUILD)/obj/%.o: %.c Makefile | libraries
	@mkdir -p $(@D)
	$(CC) $(COMPILE_FLAGS) -MMD -MP -c -o $@ $<

$(LIBRARY): $(call objects,$(LIB_SOURCES))
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/bin/%: $$(call objects,$$(call sources,cmd/$$*.c cmd/$$*/*.c)) $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK)

include contrib/make/generated.mk contrib/make/static.mk contrib/packaging/rules.mk
include tests/rules.mk tests/lint.mk tests/fuzz/rules.mk

compile_commands.json: Makefile $(SOURCES) ## describe the build to editors (needs bear)
	bear --output $@ -- $(MAKE) -B test-programs

clean: ## remove the build folder
	rm -rf $(BUILD)

-include $(patsubst %.o,%.d,$(call objects,$(SOURCES)))
