# `make install`, `make uninstall` and `make deb`. docs/install.md describes them.

PREFIX ?= /usr/local
VERSION = $(shell sed -n 's/.*PYSHIM_VERSION "\(.*\)"/\1/p' reader/base/version.h)

# Where PYTHON looks under PREFIX, or else where it would install there.
PYTHON_FOLDER ?= $(or $(shell $(PYTHON) .ci/package/python_folder.py '$(PREFIX)'),$(PREFIX)/share/pyshim)
# The loader finds a library in /usr/local/lib only through its cache.
LDCONFIG ?= $(if $(DESTDIR)$(filter-out 0,$(shell id -u)),true,/sbin/ldconfig)
TO = $(DESTDIR)$(PREFIX)

.PHONY: install uninstall deb
install: all $(BUILD)/man/pyshim.1
	install -D -m 755 -t '$(TO)/bin' $(BUILD)/pyshim
	install -D -m 644 -t '$(TO)/lib' $(BUILD)/libpyshim.so
	install -D -m 644 -t '$(TO)/include/pyshim' include/pyshim/pyshim.h
	install -D -m 644 -t '$(DESTDIR)$(PYTHON_FOLDER)' include/python/pyshim.py
	install -D -m 644 -t '$(TO)/share/man/man1' $(BUILD)/man/*.1
	install -D -m 644 .ci/package/completion.bash '$(TO)/share/bash-completion/completions/pyshim'
	sed 's/@VERSION@/$(VERSION)/' .ci/package/pyshim.pc | \
		install -D -m 644 /dev/stdin '$(TO)/lib/pkgconfig/pyshim.pc'
	$(LDCONFIG)

uninstall:
	rm -f '$(TO)/bin/pyshim' '$(TO)/lib/libpyshim.so' '$(TO)/lib/pkgconfig/pyshim.pc' \
		'$(TO)/share/man/man1/'pyshim.1 '$(TO)/share/man/man1/'pyshim-*.1 \
		'$(TO)/share/bash-completion/completions/pyshim' \
		'$(DESTDIR)$(PYTHON_FOLDER)/'pyshim.py '$(DESTDIR)$(PYTHON_FOLDER)/'__pycache__/pyshim.*.pyc
	rm -rf '$(TO)/include/pyshim'
	$(LDCONFIG)

$(BUILD)/man/pyshim.1: $(BUILD)/pyshim .ci/package/make-manual
	.ci/package/make-manual $< $(@D)

deb:
	@.ci/install-packages build demo deb
	rm -rf $(BUILD)/deb
	+$(PARALLEL_MAKE) -s install PREFIX=/usr DESTDIR=$(BUILD)/deb/debian/pyshim
	.ci/package/make-deb $(BUILD)/deb $(VERSION) $(abspath $(BUILD))
