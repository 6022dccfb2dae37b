# The linters, and the place where .ci/run keeps what it installs from conda-forge and npm.

CI_HOME = /opt/pyshim-ci
export PYSHIM_TEST_PYTHONS ?= $(CI_HOME)/3*/bin/python3
LINT_PATH = PATH="$$PATH:$(CI_HOME)/tools/bin:$(CI_HOME)/node/node_modules/.bin"

# `make lint FILES='a.c b.py'` checks just those.
FILES ?= $(wildcard $(shell git ls-files --cached --others --exclude-standard))
TIDY_STAMPS = $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter-out tests/workloads/%,$(filter %.c,$(FILES))))
TYPED_PYTHON = $(filter-out tests/%,$(filter %.py,$(FILES)))

.PHONY: lint lint-format lint-tidy lint-python
lint: lint-format lint-python lint-tidy

lint-format:
	@clang-format --dry-run --Werror $(filter %.c %.h %.cc %.cpp,$(FILES)) </dev/null

lint-python:
ifneq ($(filter %.py,$(FILES)),)
	@$(LINT_PATH) ruff check --quiet $(filter %.py,$(FILES))
	@$(LINT_PATH) ruff format --quiet --diff $(filter %.py,$(FILES))
endif
ifneq ($(TYPED_PYTHON),)
	@$(LINT_PATH) mypy --no-error-summary $(TYPED_PYTHON)
endif

lint-tidy: $(TIDY_STAMPS)

.SECONDEXPANSION:
$(BUILD)/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(FILES)) | $$(GENERATED)
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(READER_FLAGS) -fno-caret-diagnostics
	@touch $@
