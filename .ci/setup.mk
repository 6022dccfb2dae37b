# The two commands for a fresh machine. Each installs what it lacks, then starts make again, which
# now finds the libraries.

PYTHON ?= /usr/bin/python3
PYTHON_INCLUDE = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')
PARALLEL_MAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: demo test
demo:
	@.ci/install-packages build demo
	@echo "Building into $(BUILD)/"
	@+$(PARALLEL_MAKE) -s all $(BUILD)/demo/app.py $(BUILD)/demo/fractal.so
	cd $(BUILD)/demo && LD_PRELOAD=../libpyshim.so $(PYTHON) app.py
	cd $(BUILD)/demo && ../pyshim report

test:
	@.ci/install-packages build demo test deb
	@+$(PARALLEL_MAKE) -s all unit
	@+$(MAKE) --no-print-directory pytest

$(BUILD)/demo/app.py: docs/example/app.py
	install -D -m 644 $< $@

$(BUILD)/demo/fractal.so: docs/example/fractal.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(WARNINGS) -I$(PYTHON_INCLUDE) -shared -fPIC -o $@ $<
