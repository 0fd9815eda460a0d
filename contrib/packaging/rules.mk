# Installing and packaging. The Makefile includes this.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
BASH_COMPLETIONS ?= $(DATADIR)/bash-completion/completions
ZSH_COMPLETIONS ?= $(DATADIR)/zsh/site-functions

.PHONY: install uninstall dist deb

COMMANDS := $(notdir $(PROGRAMS))
COMPLETIONS := $(addprefix $(BUILD)/completions/pipespy.,bash zsh)
all: $(COMPLETIONS)
$(COMPLETIONS): $(BUILD)/%: contrib/% $(PROGRAMS)
	@mkdir -p $(@D)
	sed 's/@PROGRAMS@/$(COMMANDS)/' $< >$@

# A path under DESTDIR, as one word. Not every shell expands the tilde of PREFIX=~/.local.
at_home = $(if $(filter ~ ~/%,$(firstword $(1))),"$$HOME"$(subst '~,',$(call quoted,$(1))),$(call quoted,$(1)))
staged = $(call at_home,$(DESTDIR))$(call at_home,$(1))

# What the manual tells users to copy.
EXTRAS := $(wildcard contrib/fleet/* contrib/sidecar/*)
extra_path = $(call staged,$(DATADIR)/pipespy/$(1:contrib/%=%))
extra_mode = $(if $(filter $(1),$(SCRIPTS)),755,644)
manual_path = $(call staged,$(MANDIR)/man$(subst .,,$(suffix $(1)))/$(notdir $(1)))

install: all ## copy the programs, the manual and the completions under DESTDIR and PREFIX
	install -D -m 755 -t $(call staged,$(BINDIR)) $(PROGRAMS)
	$(foreach page,$(MANUAL),install -D -m 644 $(page) $(call manual_path,$(page)) &&) true
	$(foreach file,$(EXTRAS),install -D -m $(call extra_mode,$(file)) $(file) $(call extra_path,$(file)) &&) true
	install -D -m 644 $(filter %.zsh,$(COMPLETIONS)) $(call staged,$(ZSH_COMPLETIONS)/_pipespy)
	install -D -m 644 $(filter %.bash,$(COMPLETIONS)) $(call staged,$(BASH_COMPLETIONS)/pipespy)
	$(foreach name,$(COMMANDS),ln -sf pipespy $(call staged,$(BASH_COMPLETIONS)/$(name)) &&) true

# A library that the install was built with may have gone since, so this names every program.
EVERY_COMMAND := $(call program_names,$(wildcard cmd/*))

uninstall: ## remove what install copied
	rm -f $(foreach name,$(EVERY_COMMAND),$(call staged,$(BINDIR)/$(name)))
	rm -f $(foreach page,$(MANUAL),$(call manual_path,$(page)))
	rm -f $(foreach file,$(EXTRAS),$(call extra_path,$(file)))
	rm -f $(call staged,$(ZSH_COMPLETIONS)/_pipespy)
	rm -f $(foreach name,pipespy $(EVERY_COMMAND),$(call staged,$(BASH_COMPLETIONS)/$(name)))
	for folder in $(foreach name,fleet sidecar,$(call extra_path,$(name))) $(call extra_path,); do \
		[ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder"; done

TARBALL := $(BUILD)/pipespy-$(VERSION).tar.gz

dist: ## write the source, with the heap page's libraries, to build/pipespy-VERSION.tar.gz
	@mkdir -p $(BUILD)
	contrib/packaging/tarball $(TARBALL)

deb: dist ## build Debian packages from that, into build/deb
	contrib/packaging/deb $(TARBALL) $(BUILD)/deb
