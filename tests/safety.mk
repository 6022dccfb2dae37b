# The long proofs that a profiled program behaves as before. docs/safety.md describes them.

export STRESS_SAMPLES ?= 10000000
export SUITE_PYTHONS ?= 3.9 3.12
export SUITE_MODULES ?= test_signal test_subprocess test_threading test_faulthandler test_eintr \
	test_os test_posix test_ctypes test_exceptions
# These tests mostly sleep.
SUITE_JOBS ?= 6

.PHONY: stress cpython-suite numpy-suite
stress:
	@+$(MAKE) -s pytest T='-s tests/stress.py'

cpython-suite:
	@+$(MAKE) -s pytest T='-n $(SUITE_JOBS) tests/suites.py::test_cpython'

numpy-suite:
	@.ci/install-packages test suite
	@+$(MAKE) -s pytest T='-n auto tests/suites.py::test_numpy'
