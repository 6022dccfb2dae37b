"""Other projects' tests give the same results under the profiler. safety.mk runs this file."""

import os
import warnings
from xml.etree import ElementTree

import pytest
from harness import SHIM, find_python, missing
from safety import heed_ctrl_c

VERSIONS = os.environ.get("SUITE_PYTHONS", "").split()
MODULES = os.environ.get("SUITE_MODULES", "").split()
TIMEOUT_S = 3600

pytestmark = pytest.mark.timeout(4 * TIMEOUT_S)


def modules_of(label):
    if MODULES != ["all"]:
        return MODULES
    tests = find_python(label).prefix.glob("lib/python3*/test/test_*")
    return sorted({path.stem for path in tests})


def failures(lab, command, profiled):
    """The names of the tests that fail. `command` writes results.xml."""
    env = {"LD_PRELOAD": SHIM, "PYSHIM_RATE": 5000, "PYSHIM_OUTPUT": lab.capture().path}
    results = lab.dir / "results.xml"
    results.unlink(missing_ok=True)
    options = {"status": None, "timeout": TIMEOUT_S, "preexec_fn": heed_ctrl_c}
    result = lab.run(*command, env=env if profiled else {}, **options)
    cases = ElementTree.parse(results).iter("testcase") if results.exists() else []
    failed = {
        f"{case.get('classname', '')} {case.get('name')}"
        for case in cases
        if case.find("failure") is not None or case.find("error") is not None
    }
    if result.returncode:
        print(result.stdout[-20000:], result.stderr[-5000:])
    return failed | ({f"exit status {result.returncode}"} if result.returncode else set())


def assert_same_results(lab, *command):
    ours = failures(lab, command, profiled=True)
    assert lab.capture("1.pyshim").info["samples"] > 0
    if ours and (theirs := failures(lab, command, profiled=False)):
        warnings.warn(f"{command[-1]} fails unprofiled too: {sorted(theirs)}", stacklevel=1)
        ours -= theirs
    if ours:
        # Some of these tests race against a timeout, which a busy machine makes them lose.
        assert not ours & failures(lab, command, profiled=True)
        warnings.warn(f"{command[-1]} failed once, when profiled: {sorted(ours)}", stacklevel=1)


@pytest.mark.parametrize(
    ("module", "label"), [(module, label) for label in VERSIONS for module in modules_of(label)]
)
def test_cpython(lab, module, label):
    python = find_python(label)
    if not any(python.prefix.glob("lib/python3*/test/test_signal.py")):
        missing(f"the test package of {python}")
    # Without this resource, test_eintr skips everything from 3.11 on.
    slow = ["-u", "walltime"] if module == "test_eintr" and python.version >= (3, 11, 6) else []
    results = ["--junit-xml", lab.dir / "results.xml"]
    assert_same_results(lab, python, "-m", "test", "-W", *results, *slow, module)


@pytest.mark.parametrize(
    "package", ["core", "fft", "lib", "linalg", "ma", "matrixlib", "polynomial", "random"]
)
def test_numpy(lab, package):
    python = find_python().need("numpy", "hypothesis")
    options = ["-q", "-m", "not slow", "--junit-xml=results.xml"]
    assert_same_results(lab, python, "-m", "pytest", *options, "--pyargs", f"numpy.{package}")
