# `make bench` runs every bench/NAME.py. B='pause cpu' picks some, and QUICK=1 shortens them.
# The peers are looked for on PATH; `make bench-peers` installs them from conda-forge.

B ?= $(filter-out harness profilers,$(basename $(notdir $(sort $(wildcard bench/*.py)))))
BENCH_PYTHONS ?= $(wildcard ~/.pyenv/versions/3.*/bin/python3 $(subst :, ,$(PYSHIM_TEST_PYTHONS)))
PEER_PATH = $(CI_HOME)/austin/bin:$(CI_HOME)/scalene/bin:$(CI_HOME)/3.15/bin

.PHONY: bench bench-peers
bench: all
	@export PATH="$(CI_HOME)/peers/bin:$$PATH:$(PEER_PATH)" \
		BENCH_BUILD='$(abspath $(BUILD))' BENCH_PYTHONS='$(BENCH_PYTHONS)' BENCH_QUICK='$(QUICK)'; \
	status=0; for name in $(B); do $(PYTHON) -B bench/$$name.py || status=1; done; exit $$status

bench-peers:
	@.ci/install-packages demo bench
	@.ci/install-tools $(CI_HOME) peers
