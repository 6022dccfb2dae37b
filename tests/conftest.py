"""The fixtures of every test. See README.md here."""

import pytest
from harness import VERSIONS, Lab, find_python
from harness_pythons import look_up

collect_ignore = ["workloads"]


@pytest.fixture
def lab():
    lab = Lab()
    yield lab
    lab.close()


@pytest.fixture
def python(request):
    return find_python(request.param)


def pytest_generate_tests(metafunc):
    if "python" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("pythons")
        metafunc.parametrize("python", marker.args if marker else VERSIONS, indirect=True)


def pytest_terminal_summary(terminalreporter):
    absent = [label for label in VERSIONS if not look_up(label)]
    if absent:
        terminalreporter.write_line(
            f"CPython versions not found, so not tested: {', '.join(absent)}. "
            "Name their executables in PYSHIM_TEST_PYTHONS."
        )
