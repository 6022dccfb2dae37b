"""Pausing, resuming, marks and labels: from `pyshim ctl`, from C and from Python."""

import subprocess

import pytest
from harness import INCLUDE, SHIM, WORKLOADS, build, pythons, wait_for

PATHS = {"PYTHONPATH": f"{WORKLOADS}:{INCLUDE / 'python'}"}

# Each line of input names a function to burn CPU in.
SERVICE = """
import sys
from burn import burn
def first(): burn(0.3)
def second(): burn(0.3)
def third(): burn(0.3)
print(flush=True)
for line in sys.stdin:
    globals()[line.strip()]()
    print(flush=True)
"""


class Service:
    def __init__(self, lab, python, **settings):
        self.lab, self.capture = lab, lab.capture()
        env = {f"PYSHIM_{name.upper()}": value for name, value in settings.items()}
        env |= PATHS | {"LD_PRELOAD": SHIM, "PYSHIM_OUTPUT": self.capture.path}
        self.process = lab.start(python, "-c", SERVICE, env=env, stdin=subprocess.PIPE)
        self.process.stdout.readline()

    def call(self, name):
        print(name, file=self.process.stdin, flush=True)
        self.process.stdout.readline()

    def ctl(self, *words, **options):
        return self.lab.pyshim("ctl", self.process.pid, *words, **options)

    def end(self):
        _, stderr = self.process.communicate()
        assert (self.process.returncode, stderr) == (0, "")
        return self.capture


def assert_seen(capture, *names):
    for name in ["first", "second", "third"]:
        expected = pytest.approx(300_000, abs=45_000) if name in names else 0
        assert capture.stacks.weight(f"{name} (") == expected


@pythons("system")
@pytest.mark.reader
@pytest.mark.threads
def test_a_paused_service_is_profiled_on_demand(lab, python):
    service = Service(lab, python, paused=1)
    service.call("first")
    assert "paused" in service.ctl("status").stdout
    service.ctl("resume")
    service.ctl("mark", "cache <warm>")
    service.call("second")
    status = service.ctl("status").stdout
    assert "recording" in status
    assert str(service.capture.path) in status
    service.ctl("pause")
    service.call("third")
    capture = service.end()
    assert_seen(capture, "second")
    assert capture.info["cpu_used_ns"] == pytest.approx(3e8, rel=0.15)
    assert "cache <warm>" in str(capture.info["marks"])


@pythons("system")
def test_without_perf_a_thread_resumes_within_a_tenth_of_a_second(lab, python):
    service = Service(lab, python, paused=1, clock="timer")
    service.call("first")
    service.ctl("resume")
    service.call("second")
    service.call("third")
    stacks = service.end().stacks
    assert stacks.weight("first (") == 0
    assert stacks.weight("second (") > 170_000
    assert stacks.weight("third (") > 250_000


@pythons("system")
def test_a_paused_program_takes_no_signals(lab, python):
    """With the signal blocked behind the shim's back, one that is sent stays pending."""
    code = """
import ctypes, re, signal
from burn import burn
def is_pending():
    status = open("/proc/self/status").read()
    return int(re.search(r"SigPnd:\\s*(\\w+)", status)[1], 16) >> signal.SIGURG - 1 & 1
burn(0.5)
ctypes.CDLL(None).syscall(14, 0, ctypes.byref(ctypes.c_uint64(1 << signal.SIGURG - 1)), None, 8)
burn(0.3)
print(is_pending())
"""
    for paused, pending in [(1, "0\n"), (0, "1\n")]:
        capture = lab.preload(python, "-c", code, env=PATHS | {"PYSHIM_PAUSED": paused})
        assert capture.result.stdout == pending


@pythons("system")
def test_stop_finishes_the_capture_and_the_program_runs_on(lab, python):
    service = Service(lab, python)
    service.call("first")
    service.ctl("stop")
    wait_for(lambda: not lab.readers())
    assert service.capture.info["complete"]
    service.call("second")
    assert "no longer recorded" in service.ctl("status", status=1).stderr
    assert_seen(service.end(), "first")


@pythons("system")
def test_delay_and_duration(lab, python):
    code = "import pyshim\ndef wait(state):\n while pyshim.is_recording() != state: pass\n"
    code += "def early(): wait(True)\ndef middle(): wait(False)\nearly(); middle()"
    capture = lab.record(python, "-c", code, flags=["--delay=0.5", "--duration=600ms"], env=PATHS)
    assert capture.info["complete"]
    assert capture.stacks.share("middle (") > 0.95
    assert capture.stacks.weight() < 700_000


@pythons("system")
def test_ctl_explains_a_wrong_process_and_serves_the_owner_only(lab, python):
    plain = lab.start("sleep", "100")
    assert "is not profiled" in lab.pyshim("ctl", plain.pid, "pause", status=1).stderr
    assert "no process" in lab.pyshim("ctl", 2**31 - 1, "pause", status=1).stderr
    assert "is not pause" in lab.pyshim("ctl", plain.pid, "dance", status=2).stderr
    env = {"LD_PRELOAD": SHIM, "PYSHIM_OUTPUT": "out"}
    roots = lab.start(python, "-c", "print(flush=True); input()", env=env, stdin=-1, root=True)
    roots.stdout.readline()
    assert "only its owner" in lab.pyshim("ctl", roots.pid, "stop", status=1).stderr
    assert "recording" in lab.pyshim("ctl", roots.pid, "status", root=True).stdout


@pytest.mark.parametrize(
    "flags", [["-std=c89", "-no-pie", "-fno-pic"], ["-xc++"]], ids=["c", "c++"]
)
def test_the_header(lab, flags):
    source = lab.write("host.cc" if "-xc++" in flags else "host.c", "#include <steered.c>\n")
    strict = ["-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", f"-I{WORKLOADS}"]
    host = build(source, flags=[*strict, *(flag for flag in flags if flag != "-xc++")])
    assert lab.run(host).stdout == "007\n"
    capture = lab.preload(host)
    assert capture.result.stdout == "107\n"
    assert capture.stacks.weight("hidden") == 0
    for name in ["before", "search", "other_thread"]:
        assert capture.stacks.weight(name) == pytest.approx(200_000, rel=0.2)
    labelled = capture.folded("--label", "kind=search")
    assert labelled.weight("search") == pytest.approx(capture.stacks.weight("search"), abs=20)
    assert labelled.share("search") > 0.95
    assert "warm" in str(capture.info["marks"])


LABELS = """
import pyshim
from burn import burn
def inner(): burn(0.1)
def outer(): burn(0.1)
def hidden(): burn(0.05)
hidden()
with pyshim.recording():
    with pyshim.label(kind="r\\u00e9port", frame=1):
        with pyshim.label(frame=2):
            inner()
        with pyshim.paused():
            hidden()
        outer()
    print(pyshim.mark("done"), pyshim.set_label("long", "x" * 2000), pyshim.is_recording())
hidden()
"""


@pythons("3.7", "system", "3.14t")
def test_the_python_module(lab, python):
    assert lab.run(python, "-c", LABELS, env=PATHS).stdout == "True True False\n"
    capture = lab.record(python, "-c", LABELS, flags=["--paused"], env=PATHS)
    assert capture.result.stdout == "True False True\n"
    assert capture.stacks.weight("hidden (") == 0
    assert capture.folded("--label", "frame=2").share("inner (") > 0.9
    assert capture.folded("--label", "frame=1").share("outer (") > 0.9
    assert capture.folded("--label", "kind=réport").weight() == pytest.approx(200_000, rel=0.2)
    assert "réport" in capture.report("--view", "hotspots", "--group-by", "kind")
