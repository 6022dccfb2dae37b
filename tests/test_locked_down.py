"""On a restricted machine the program runs, and any profile that can be written is true."""

import json

import pytest
from harness import USER, find_python
from safety import GUESTS, PERF_EVENT_OPEN, confine, isolate, preload_after

# What Linux 4.15 lacks: pidfd_send_signal, pidfd_open, clone3, close_range and epoll_pwait2.
NEWER_CALLS = [424, 434, 435, 436, 441]


def run_phases(lab, prefix, *code, **options):
    return preload_after(lab, prefix, find_python(), GUESTS / "phases.py", *code, **options)


def assert_true_shares(capture):
    spent = json.loads(capture.result.stdout)
    seen = {phase: capture.stacks.weight("repeat (", f"{phase} (") / 1e6 for phase in spent}
    assert sum(seen.values()) == pytest.approx(sum(spent.values()), rel=0.1)
    for phase, seconds in spent.items():
        share = seconds / sum(spent.values())
        assert seen[phase] / sum(seen.values()) == pytest.approx(share, abs=0.03), phase
    assert capture.info["complete"]
    assert capture.result.stderr == ""


@pytest.mark.parametrize("answer", ["refuse", "kill"])
def test_seccomp_filter_against_perf(lab, answer):
    capture = run_phases(lab, confine(f"{answer}={PERF_EVENT_OPEN}"))
    assert capture.info["clock"] == "timer"
    assert_true_shares(capture)


def test_kernel_without_newer_calls(lab):
    assert_true_shares(run_phases(lab, confine(*(f"lack={call}" for call in NEWER_CALLS))))


def test_kernel_whose_timers_interrupt_system_calls(lab):
    capture = run_phases(lab, ["setarch", "--uname-2.6"])
    spent = json.loads(capture.result.stdout)
    assert capture.stacks.weight("[kernel]") == 0
    assert capture.stacks.weight("arithmetic (") / 1e6 == pytest.approx(
        spent["arithmetic"], rel=0.2
    )
    assert any("Linux 5.9" in note for note in capture.info["notes"])


def test_no_locked_memory_and_a_tiny_dev_shm(lab):
    prefix = isolate(lab, "ulimit -l 0 && mount -t tmpfs -o size=4k none /dev/shm")
    assert_true_shares(run_phases(lab, prefix))


def test_process_1(lab):
    assert_true_shares(run_phases(lab, isolate(lab), "assert os.getpid() == 1"))


def test_program_that_drops_privileges(lab):
    drop = "os.setgid(65534); os.setuid(65534); os.fork() and sys.exit(os.wait()[1])"
    capture = run_phases(lab, [], drop, root=True)
    assert capture.path.stat().st_uid != USER.pw_uid
    assert_true_shares(capture)


@pytest.mark.parametrize("then", ["pass", "os.fork() and sys.exit(os.wait()[1])"])
def test_a_process_that_cannot_wake_its_reader_loses_nothing(lab, then):
    code = f"import os, sys, time\nos.setuid(65534)\n{then}\nsource = open(os.__file__).read()\n"
    code += "while time.process_time() < 1.5: compile(source, '', 'exec')"
    capture = lab.preload(find_python(), "-c", code, env={"PYSHIM_RATE": 5000}, root=True)
    info = json.loads(lab.pyshim("info", capture.path, "--json", root=True).stdout)
    assert info["lost"] == 0 and info["samples"] > 6000


def test_program_that_forbids_inspection(lab):
    assert_true_shares(run_phases(lab, [], "import ctypes; ctypes.CDLL(None).prctl(4, 0)"))


def test_read_only_folder(lab):
    prefix = isolate(lab, "mkdir -p sealed && mount -t tmpfs -o ro none sealed && cd sealed")
    result = preload_after(
        lab, prefix, "sh", "-c", "/bin/echo ran", env={"PYSHIM_OUTPUT": ""}
    ).result
    assert result.stdout == "ran\n"
    (message,) = result.stderr.splitlines()
    assert "Read-only" in message
    assert "PYSHIM_OUTPUT" in message
    assert_true_shares(run_phases(lab, prefix))


@pytest.mark.parametrize("limit", ["-f 1", "-i 0", "-u 1", "-n 4", "-v 20000"])
def test_tight_limit_spares_the_program(lab, limit):
    prefix = ["bash", "-c", f'ulimit {limit} && exec "$@"', "bash"]
    result = preload_after(lab, prefix, "/bin/echo", "ran").result
    assert result.stdout == "ran\n"
    assert len(result.stderr.splitlines()) <= 1
