# The linters, the sanitized builds, and the place where .ci/install-tools keeps what it installs.

CI_HOME = /opt/pyshim-ci
NODE_MODULES = $(CI_HOME)/node/node_modules
export PYSHIM_TEST_PYTHONS ?= $(CI_HOME)/3*/bin/python3
export PYSHIM_TEST_SYSROOT ?= $(CI_HOME)/sysroot/x86_64-conda-linux-gnu/sysroot
export PYSHIM_TEST_NODE_MODULES ?= $(NODE_MODULES)
LINT_PATH = PATH="$$PATH:$(CI_HOME)/tools/bin:$(NODE_MODULES)/.bin"

# `make lint FILES='a.c b.py'` checks just those.
FILES ?= $(wildcard $(shell git ls-files --cached --others --exclude-standard 2>/dev/null))
# Workloads misbehave on purpose, and the layout probe needs each CPython's private headers.
UNTIDY = tests/workloads/% bench/workloads/% preload/python/layouts/%
TIDY_SOURCES = $(filter-out $(UNTIDY),$(filter %.c,$(FILES)))
SHELL_SCRIPTS = $(shell grep -lE '^\#!/bin/(ba)?sh|^\# shellcheck' $(FILES) </dev/null)

# $(call lint,COMMAND,FILES) does nothing when there are no files.
lint = $(if $(2),@$(LINT_PATH) $(1) $(2))

.PHONY: tools lint lint-c lint-python lint-shell lint-viewer asan tsan
tools:
	@.ci/install-packages build demo test deb fuzz lint
	@.ci/install-tools $(CI_HOME) ci

lint: lint-c lint-python lint-shell lint-viewer

lint-c:
	$(call lint,clang-format --dry-run --Werror,$(filter %.c %.h %.cc %.cpp %.hpp,$(FILES)))

lint-python:
	$(call lint,ruff check --quiet,$(filter %.py,$(FILES)))
	$(call lint,ruff format --quiet --diff,$(filter %.py,$(FILES)))
	$(call lint,mypy --no-error-summary,$(filter-out tests/%,$(filter %.py,$(FILES))))

lint-shell:
	$(call lint,shellcheck,$(SHELL_SCRIPTS))

VIEWER_SCRIPTS = $(if $(filter reader/viewer/%.js,$(FILES)),$(wildcard reader/viewer/*.js))
lint-viewer:
	$(call lint,NODE_PATH=$(NODE_MODULES) eslint --config .ci/eslint.config.cjs,$(VIEWER_SCRIPTS))
	$(call lint,tsc --allowJs --checkJs --noEmit --strict --target es2022,$(VIEWER_SCRIPTS))

# Listing the files costs a few milliseconds, which only `make lint` should pay.
ifneq ($(filter lint%,$(MAKECMDGOALS)),)
FILES := $(FILES)
lint-c: $(TIDY_SOURCES:%.c=$(BUILD)/tidy/%.ok)

.SECONDEXPANSION:
$(BUILD)/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(FILES)) | $$(GENERATED)
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(READER_FLAGS) -isystem $(PYTHON_INCLUDE) -fno-caret-diagnostics
	@touch $@
endif

# $(call sanitized,FLAGS) starts make for a build under these sanitizers.
sanitized = $(PARALLEL_MAKE) -s BUILD=$(BUILD)/$@ CFLAGS='-O1 -g' \
	SANITIZE='$(1) -fno-sanitize-recover=all -fno-omit-frame-pointer'
ASAN = -fsanitize=address,undefined -static-libasan -static-libubsan
TSAN = -fsanitize=thread -static-libtsan
THREADED_UNITS = $(shell grep -l pthread_create tests/unit/test_*.c)

# stb_ds's hash shifts bytes into the sign bit of an int, which gcc and clang both define.
$(BUILD)/reader/reader/base/containers.o: READER_FLAGS += $(if $(SANITIZE),-fno-sanitize=shift-base)

asan:
	@+$(call sanitized,$(ASAN)) all unit
	@+$(call sanitized,$(ASAN)) pytest T='-n auto -m reader tests'

tsan:
	@+$(call sanitized,$(TSAN)) all unit UNIT_SOURCES='$(THREADED_UNITS)'
	@+$(call sanitized,$(TSAN)) pytest T='-n auto -m threads tests'
