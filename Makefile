# `make help` lists the targets. Everything is written under $(BUILD).

VERSION := 0.1.0

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
PYTHON ?= python3
JOBS ?= $(shell nproc)
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
quoted = '$(subst ','\'',$(1))'

PACKAGES := libelf zlib libpcre2-8 libxxhash
# `make WITH_LIBDW=` leaves out php-stackwalk --native. No program links libdw: that option loads it.
ifeq ($(origin WITH_LIBDW),undefined)
WITH_LIBDW := $(shell $(PKG_CONFIG) --exists libdw && echo yes)
endif
# The other optional libraries, and the sources that are left out without each.
# `make WITHOUT='jansson libbpf'` leaves them out even so.
OPTIONAL := jansson libbpf ncursesw libmicrohttpd
NEED_jansson := tests/fuzz/sidecar.c tests/fuzz/query.c tests/fuzz/explore.c \
	cmd/heap-sidecar/% cmd/rbt-explore/% cmd/heap-explore/% cmd/heap-serve/% cmd/heap-mcp/% \
	libcommon/screen/% libcommon/heap/query/% libcommon/bus/%
NEED_libbpf := cmd/php-probe/%
NEED_ncursesw := cmd/rbt-explore/% cmd/heap-explore/% libcommon/screen/%
NEED_libmicrohttpd := cmd/heap-serve/%
# The heap page's layout libraries are one script, which contrib/web-libraries fetches.
ifeq ($(origin WEB_LIBRARIES),undefined)
WEB_LIBRARIES := $(shell contrib/web-libraries --path)
endif
# The build keeps a copy, since `sudo make install` has another HOME, and so another cache.
WEB_COPY := $(BUILD)/web/$(notdir $(lastword none $(WEB_LIBRARIES)))
HAS_WEB := $(or $(wildcard $(WEB_COPY)),$(shell test -f $(call quoted,$(WEB_LIBRARIES)) && echo yes))
NEED_web := tests/fuzz/explore.c cmd/heap-viz/% cmd/heap-serve/% libcommon/web/%
CURE_web := run contrib/web-libraries first
# What php-probe runs in the kernel is compiled by clang, whatever CC is.
BPF_CC ?= clang
HAS_BPF_CC := $(shell $(BPF_CC) -target bpf -fsyntax-only -x c /dev/null 2>/dev/null && echo yes)
CURE_libbpf := the headers of libbpf, and clang, are needed
FOUND := $(foreach package,$(filter-out $(WITHOUT) $(if $(HAS_BPF_CC),,libbpf),$(OPTIONAL)), \
	$(shell $(PKG_CONFIG) --exists $(package) && echo $(package)))
MISSING := $(filter-out $(FOUND),$(OPTIONAL)) $(if $(HAS_WEB),,web)
sources = $(filter-out %.bpf.c $(foreach package,$(MISSING),$(NEED_$(package))),$(wildcard $(1)))
# The programs, or the libraries, that such a list of sources stands for.
program_names = $(sort $(foreach file,$(filter cmd/%,$(1)),$(basename $(word 2,$(subst /, ,$(file))))))
needed_by = $(foreach package,$(FOUND),$(if $(filter $(1),$(call program_names,$(NEED_$(package)))),$(package)))

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes \
	-Wold-style-definition -Wwrite-strings -Wformat=2 -Wundef -Wvla
OUR_CPPFLAGS := -I. -I$(BUILD) -D_GNU_SOURCE -DPIPESPY_VERSION='"$(VERSION)"' \
	$(shell $(PKG_CONFIG) --silence-errors --cflags $(PACKAGES) $(FOUND))
COMPILE_FLAGS = -std=gnu11 -pthread $(WARNINGS) $(OUR_CPPFLAGS) $(CPPFLAGS) $(CFLAGS)
# --as-needed keeps each program to the libraries that it uses.
LIBS := -Wl,--as-needed $(shell $(PKG_CONFIG) --silence-errors --libs $(PACKAGES) $(FOUND)) -lm
LINK = $(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) $(LDLIBS)

LIB_SOURCES := $(call sources,libcommon/*/*.c libcommon/*/*/*.c formats/*.c formats/*/*.c)
CMD_SOURCES := $(call sources,cmd/*.c cmd/*/*.c)
TEST_SOURCES := $(call sources,tests/*/*.c)
FUZZ_SUPPORT := $(wildcard tests/fuzz/support/*.c)
STATIC_SOURCES := $(wildcard contrib/static/*.c)
SOURCES := $(LIB_SOURCES) $(CMD_SOURCES) $(TEST_SOURCES) $(FUZZ_SUPPORT) $(STATIC_SOURCES)
BPF_SOURCES := $(if $(filter libbpf,$(FOUND)),$(wildcard cmd/*/*.bpf.c))
BPF_EMBEDDED := $(patsubst %.c,$(BUILD)/%.inc,$(BPF_SOURCES))
HEADERS := $(wildcard libcommon/*/*.h libcommon/*/*/*.h formats/*.h formats/*/*.h \
	cmd/*/*.h tests/*/*.h tests/fuzz/support/*.h)
# These are compiled by their users, against the headers of one PHP or another.
NEED_PHP_HEADERS := contrib/layout/probe.c tests/helpers/extension/coroutines.c
LAYOUTS := $(sort $(wildcard libcommon/zend/layout/tables/*.inc))
SCRIPTS := $(filter-out %.service,$(wildcard contrib/fleet/pipespy-*)) \
	.ci/run contrib/bootstrap contrib/php-targets contrib/test-consumers contrib/web-libraries \
	contrib/layout/generate contrib/packaging/tarball contrib/packaging/deb contrib/completions/pipespy.bash
SHIPPED_JS := $(wildcard formats/*/*.js cmd/*/*.js)
EMBEDDED := $(patsubst %,$(BUILD)/%.inc,$(SHIPPED_JS) $(wildcard formats/*/*.css cmd/*/*.css))
# The heap page's scripts share one scope, and only main.js does anything as it loads.
PAGE := libcommon/web/heap_page/browser
PAGE_JS := $(filter-out %/main.js,$(sort $(wildcard $(PAGE)/*.js))) $(PAGE)/main.js
PAGE_EMBEDDED := $(if $(filter web,$(MISSING)),, \
	$(addprefix $(BUILD)/$(PAGE)/,page.html.inc page.css.inc joined.js.inc hashes.h))
MANUAL := $(wildcard man/*.[1-9])

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
LIBRARY := $(BUILD)/libpipespy.a
PROGRAMS := $(addprefix $(BUILD)/bin/,$(call program_names,$(CMD_SOURCES)))
# Debian's libmicrohttpd cannot be linked statically, since what its TLS needs cannot.
STATIC_PROGRAMS := $(patsubst $(BUILD)/%,$(BUILD)/static/%,$(filter-out %/heap-serve,$(PROGRAMS)))
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(TEST_SOURCES))

.PHONY: all help test test-programs check lint lint-js tidy format bench soak clean libraries
.PHONY: static aarch64 test-all
.SECONDEXPANSION:
.DELETE_ON_ERROR:

all: $(PROGRAMS) ## build the programs into build/bin
	$(if $(WITH_LIBDW),,@echo "make: left out php-stackwalk --native, which needs the headers of libdw." >&2)
	@$(foreach package,$(MISSING),echo "make: left out $(call program_names,$(NEED_$(package))):" \
		"$(or $(CURE_$(package)),the headers of $(package) are needed)." >&2;)

help: ## list the targets
	@sed -n 's/^\([a-z_.]*\):.*## /\1\t/p' Makefile $(filter %.mk,$(MAKEFILE_LIST)) | expand -t 24

libraries:
	@$(PKG_CONFIG) --exists $(PACKAGES) || { \
		echo "make: needs pkg-config and the headers of $(PACKAGES)." \
		     "On Debian, contrib/bootstrap build installs them." >&2; exit 1; }

$(call objects,$(SOURCES)): $(BUILD)/obj/%.o: %.c Makefile | libraries
	@mkdir -p $(@D)
	$(CC) $(COMPILE_FLAGS) -MMD -MP -c -o $@ $<

# A new PHP version is one more file in the layouts folder.
$(BUILD)/layouts.inc: $(LAYOUTS) libcommon/zend/layout/tables
	@mkdir -p $(@D)
	printf '#include "%s"\n' $(LAYOUTS) >$@
$(BUILD)/obj/libcommon/zend/layout/layout.o: $(BUILD)/layouts.inc

# Rewritten only when the choice changes.
$(BUILD)/optional.h: FORCE
	@mkdir -p $(@D)
	@line='#define HAVE_LIBDW $(if $(WITH_LIBDW),1,0)'; grep -qsxF "$$line" $@ || echo "$$line" >$@
$(call objects,$(SOURCES)): | $(BUILD)/optional.h
FORCE:

# A script or style that a program writes out is included as the bytes of an array.
EMBED = od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@
$(EMBEDDED): $(BUILD)/%.inc: %
	@mkdir -p $(@D)
	$(EMBED)
$(call objects,$(SOURCES)): | $(EMBEDDED)

$(BUILD)/$(PAGE)/page.%.inc: $(PAGE)/page.%
	@mkdir -p $(@D)
	$(EMBED)
$(WEB_COPY):
	@mkdir -p $(@D)
	cp $(call quoted,$(WEB_LIBRARIES)) $@
# A browser hashes a script after it has dropped the carriage returns.
$(BUILD)/$(PAGE)/joined.js: $(WEB_COPY) $(PAGE_JS) $(PAGE)
	@mkdir -p $(@D)
	cat $< $(PAGE_JS) | tr -d '\r' >$@
$(BUILD)/$(PAGE)/joined.js.inc: $(BUILD)/$(PAGE)/joined.js
	$(EMBED)
# The page's Content-Security-Policy allows that script and that style alone.
define_hash = hash=$$(sha256sum <$(2) | cut -c 1-64 | tr a-f A-F | basenc --base16 -d | base64) && \
	test -n "$$hash" && echo "\#define $(1) \"sha256-$$hash\""
$(BUILD)/$(PAGE)/hashes.h: $(BUILD)/$(PAGE)/joined.js $(PAGE)/page.css
	{ $(call define_hash,PAGE_SCRIPT_HASH,$<) && $(call define_hash,PAGE_STYLE_HASH,$(word 2,$^)); } >$@
$(BUILD)/obj/libcommon/web/heap_page/page.o $(BUILD)/tidy/libcommon/web/heap_page/page.ok: $(PAGE_EMBEDDED)

# A program for the kernel is embedded too. Its maps are described by its debugging information.
BPF_FLAGS = -target bpf -std=gnu11 -O2 -g -Wall -Wextra $(filter -Werror,$(CFLAGS)) -I. \
	-fno-stack-protector -fdebug-prefix-map=$(call quoted,$(CURDIR))=. \
	-DTARGET_$(firstword $(subst -, ,$(shell $(CC) -dumpmachine))) \
	-idirafter /usr/include/$(shell cc -print-multiarch 2>/dev/null) \
	$(shell $(PKG_CONFIG) --cflags libbpf)
$(BPF_EMBEDDED:.inc=.o): $(BUILD)/%.o: %.c $$(wildcard $$(*D)/*.h) Makefile
	@mkdir -p $(@D)
	$(BPF_CC) $(BPF_FLAGS) -c -o $@ $<
$(BPF_EMBEDDED): %.inc: %.o
	$(EMBED)
$(call objects,$(filter cmd/php-probe/%,$(SOURCES))): | $(BPF_EMBEDDED)

$(LIBRARY): $(call objects,$(LIB_SOURCES))
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/bin/%: $$(call objects,$$(call sources,cmd/$$*.c cmd/$$*/*.c)) $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK)

static: $(STATIC_PROGRAMS) ## link programs that need no libraries into build/static/bin

# The library, with the module that would load libdw built to link it instead.
$(BUILD)/static/cfi.o: libcommon/native/cfi.c $(call objects,libcommon/native/cfi.c)
	@mkdir -p $(@D)
	$(CC) $(COMPILE_FLAGS) -DLIBDW_IS_LINKED -c -o $@ $<

$(BUILD)/static/libpipespy.a: $(LIBRARY) $(BUILD)/static/cfi.o
	cp $< $@
	$(AR) rs $@ $(BUILD)/static/cfi.o

# pkg-config would add decompressors for libdw, which the part that we use does not need.
$(BUILD)/static/bin/%: LIBS = $(if $(WITH_LIBDW),-ldw) \
	$(shell $(PKG_CONFIG) --static --libs $(call needed_by,$(@F)) $(PACKAGES)) -lm
$(BUILD)/static/bin/%: $$(call objects,$$(call sources,cmd/$$*.c cmd/$$*/*.c) $(STATIC_SOURCES)) \
		$(BUILD)/static/libpipespy.a
	@mkdir -p $(@D)
	$(LINK) -static-pie

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK)

# Hosts of PHP are targets, not under test: a sanitizer's shadow memory would only bloat their dumps.
$(BUILD)/tests/helpers/%-host: tests/helpers/%-host.c Makefile
	@mkdir -p $(@D)
	$(CC) $(filter-out -fsanitize=%,$(COMPILE_FLAGS)) $(LDFLAGS) -rdynamic -o $@ $< -ldl

# Not every system has static libraries, and sanitizers do not work in static programs.
HAS_STATIC_LIBRARIES = $(wildcard $(shell $(CC) -print-file-name=libelf.a))
test-programs: all $(TEST_PROGRAMS) \
	$(if $(findstring -fsanitize,$(CFLAGS)),,$(if $(HAS_STATIC_LIBRARIES),static))

test: test-programs ## run the tests; ONLY=WORD picks some by name
	$(PYTHON) -B tests/run.py --build $(BUILD) $(ONLY)

STRICT := -O2 -g -Werror
SANITIZE := -O1 -g -Werror -fno-omit-frame-pointer -fsanitize=address,undefined \
	-fno-sanitize-recover=all

ARM64_ROOT = $(shell contrib/php-targets --path)/8.2-arm64/root
ARM64_LIBDIR = $(ARM64_ROOT)/usr/lib/aarch64-linux-gnu

aarch64: ## cross-build into build/aarch64, static programs too
	@command -v aarch64-linux-gnu-gcc >/dev/null && test -d '$(ARM64_ROOT)' || { \
		echo "make: needs gcc-aarch64-linux-gnu, and the libraries that" \
		     "contrib/php-targets 8.2-arm64 unpacks." >&2; exit 1; }
	@PKG_CONFIG_SYSROOT_DIR='$(ARM64_ROOT)' \
	PKG_CONFIG_LIBDIR='$(ARM64_LIBDIR)/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig' \
	$(MAKE) -s $(PARALLEL) BUILD=$(BUILD)/aarch64 CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)' \
		AR=aarch64-linux-gnu-ar CFLAGS='$(STRICT)' static test-programs

test-all: test-programs aarch64 ## add the tests of packaging, and some on an emulated aarch64 machine
	$(PYTHON) -B tests/run.py --build $(BUILD) --packaging --aarch64 $(BUILD)/aarch64 $(ONLY)

check: lint ## all that CI runs: lint, then the tests with -Werror and again under sanitizers
	$(MAKE) -s $(PARALLEL) BUILD=$(BUILD)/strict CFLAGS='$(STRICT)' test-programs
	$(MAKE) -s $(PARALLEL) BUILD=$(BUILD)/sanitize CFLAGS='$(SANITIZE)' test-programs
	$(PYTHON) -B tests/run.py --build $(BUILD)/strict --build $(BUILD)/sanitize

lint: lint-js ## check the C, shell, Python, PHP, JavaScript and manual pages
	@clang-format --dry-run --Werror $(SOURCES) $(BPF_SOURCES) $(HEADERS) $(NEED_PHP_HEADERS)
	shellcheck $(SCRIPTS)
	@mandoc -Tlint -Wwarning $(MANUAL)
	flake8 tests
	phpcs -q
	$(MAKE) -s $(PARALLEL) tidy

NODE_MODULES = $(shell contrib/test-consumers --path)/node_modules
TYPE_CHECK = '$(NODE_MODULES)/.bin/tsc' --allowJs --checkJs --noEmit --strict --skipLibCheck \
	--target es2022

lint-js:
	@test -d '$(NODE_MODULES)/eslint' || { \
		echo "make: needs ESLint and TypeScript; contrib/test-consumers installs them." >&2; exit 1; }
	NODE_PATH='$(NODE_MODULES)' '$(NODE_MODULES)/.bin/eslint' --config .eslint.js --max-warnings 0 \
		.eslint.js $(wildcard tests/*.js) $(SHIPPED_JS) $(PAGE_JS)
	$(foreach script,$(SHIPPED_JS),$(TYPE_CHECK) $(script) &&) true
	$(TYPE_CHECK) $(wildcard $(PAGE)/*.d.ts) $(PAGE_JS)

# With its default, five times this, the analyzer alone takes half of CI's time.
ANALYZER_BUDGET := -Xclang -analyzer-config -Xclang max-nodes=45000

tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(SOURCES) $(BPF_SOURCES))

$(BUILD)/tidy/%.bpf.ok: COMPILE_FLAGS = $(BPF_FLAGS)
$(BUILD)/tidy/%.ok: %.c $(HEADERS) .clang-tidy $(BUILD)/layouts.inc $(BUILD)/optional.h $(EMBEDDED) \
		$(BPF_EMBEDDED)
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(COMPILE_FLAGS) $(ANALYZER_BUDGET) 2>$@.log || \
		{ cat $@.log >&2; exit 1; }
	@touch $@

format: ## rewrite the C in the project's style
	@clang-format -i $(SOURCES) $(BPF_SOURCES) $(HEADERS) $(NEED_PHP_HEADERS)

bench: test-programs ## measure speed and accuracy; PHPSPY=PATH adds the peer, ONLY=WORD picks
	$(PYTHON) -B tests/bench/run.py --build $(BUILD) $(ONLY)

SOAK_SECONDS ?= 600
soak: all ## profile and dump MediaWiki under load for SOAK_SECONDS, and then time it at 99 Hz
	$(PYTHON) -B tests/bench/soak.py --build $(BUILD) --seconds $(SOAK_SECONDS)

include contrib/packaging/rules.mk tests/fuzz/rules.mk

compile_commands.json: Makefile $(SOURCES) ## describe the build to editors (needs bear)
	bear --output $@ -- $(MAKE) -B test-programs

clean: ## remove the build folder
	rm -rf $(BUILD)

-include $(patsubst %.o,%.d,$(call objects,$(SOURCES)))
