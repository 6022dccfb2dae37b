"""`pyshim doctor`."""

import pytest
from harness import PYSHIM, build, find_python, pythons
from safety import PERF_EVENT_OPEN, confine


@pythons("system", "3.7", "3.14t")
def test_supported_interpreter(lab, python):
    result = lab.pyshim("doctor", python, env={"TMPDIR": lab.dir})
    assert f"CPython {'.'.join(map(str, python.version))}" in result.stdout
    assert "problem" not in result.stdout
    assert result.stderr == ""
    assert list(lab.dir.iterdir()) == []


def test_names_the_clock_that_a_recording_uses(lab):
    capture = lab.record(find_python(), "-c", "sum(range(3 * 10**7))")
    assert f"The clock will be `{capture.info['clock']}`" in lab.pyshim("doctor").stdout


@pytest.mark.parametrize("answer", ["refuse", "kill"])
def test_seccomp_filter(lab, answer):
    command = *confine(f"{answer}={PERF_EVENT_OPEN}"), PYSHIM, "doctor"
    report = lab.run(*command).stdout
    assert "The clock will be `timer`" in report
    assert "seccomp" in report
    assert "Unset it" in lab.run(*command, env={"PYSHIM_CLOCK": "perf"}, status=1).stdout


@pytest.mark.parametrize(
    ("env", "advice"),
    [({"PYSHIM_OUTPUT": "missing/a.pyshim"}, "-o"), ({"PYSHIM_RATE": "fast"}, "PYSHIM_RATE")],
)
def test_bad_setting(lab, env, advice):
    report = lab.pyshim("doctor", env=env, status=1).stdout
    (problem,) = [line for line in report.splitlines() if line.startswith("problem")]
    assert advice in problem


@pytest.mark.parametrize(
    ("flags", "advice"), [([], "native stacks only"), (["-static"], "linked dynamically")]
)
def test_program_that_is_not_cpython(lab, flags, advice):
    source = lab.write("other.c", "int main(void) { for (volatile int i = 0; i < 1e8; i++); }")
    assert advice in lab.pyshim("doctor", build(source, flags=flags), status=1).stdout


def test_says_why_an_interpreter_is_not_supported(lab):
    impostor = build("cpython/impostor.c", flags=["-DMINOR=99", "-rdynamic"])
    assert "layout is unknown" in lab.pyshim("doctor", impostor, status=1).stdout


def test_missing_interpreter(lab):
    assert "cannot run no-such-python" in lab.pyshim("doctor", "no-such-python", status=1).stdout
    assert "Too many" in lab.pyshim("doctor", "a", "b", status=2).stderr
