"""No fault on either side loses the profile or harms the other side."""

import os
import random
import re
import resource
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from harness import SHIM, WORKLOADS, build, pythons, wait_for

pytestmark = pythons("system")
BURN = {"PYTHONPATH": WORKLOADS}

# A thread's first tick may be this far off, and two more may be in flight when it is killed.
UNSAMPLED_US = 12_000


class Steps:
    """A running program that says how much CPU it has used."""

    def __init__(self, lab, name):
        self.capture = lab.capture(f"{name}.pyshim")
        self.progress = lab.dir / name
        env = {"LD_PRELOAD": SHIM, "PYSHIM_OUTPUT": self.capture.path}
        self.process = lab.start(build("steps.c"), self.progress, env=env)
        self.process.stdout.readline()
        marker = f"collect\0{self.process.pid}\0".encode()
        [self.reader] = wait_for(
            lambda: [pid for pid in lab.readers() if marker in command_line(pid)]
        )

    def used_us(self):
        return int.from_bytes(self.progress.read_bytes(), "little")

    def run_until(self, used_us):
        while self.used_us() < used_us:
            assert self.process.poll() is None
            time.sleep(0.001)

    def kill(self, how=os.kill):
        how(self.process.pid, signal.SIGKILL)
        self.process.communicate()


def command_line(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


@pytest.mark.parametrize("how", [os.kill, os.killpg])
def test_killing_the_program_loses_no_sample(lab, how):
    moments = random.Random(how.__name__)
    seen = used = 0
    for number in range(80):
        steps = Steps(lab, str(number))
        steps.run_until(moments.randrange(50_000))
        steps.kill(how)
        wait_for(lambda: not lab.readers())
        assert steps.capture.info["complete"]
        assert steps.capture.info["lost"] == 0
        if steps.used_us() > 3 * UNSAMPLED_US:
            assert steps.capture.stacks.weight("main (", "step (") > 0
        seen += steps.capture.stacks.weight()
        used += steps.used_us()
    assert seen == pytest.approx(used, rel=0.1)


def test_a_killed_reader_leaves_a_capture_that_opens_and_says_so(lab):
    moments = random.Random(1)
    for number in range(40):
        steps = Steps(lab, str(number))
        steps.run_until(int(moments.expovariate(1 / 150_000)))
        os.kill(steps.reader, signal.SIGKILL)
        used = steps.used_us()
        steps.run_until(used + 2000)
        steps.kill()
        assert not steps.capture.info["complete"]
        if steps.capture.stacks.weight() > 3 * UNSAMPLED_US:
            assert steps.capture.stacks.weight("main (", "step (") > 0


def test_a_killed_reader_loses_at_most_the_last_second(lab):
    steps = Steps(lab, "long")
    steps.run_until(2_500_000)
    used = steps.used_us()
    os.kill(steps.reader, signal.SIGKILL)
    steps.kill()
    assert steps.capture.stacks.weight("step (") > used - 1_000_000
    assert "was killed" in steps.capture.report()


def test_a_stopped_reader_does_not_stall_the_program_and_losses_are_counted(lab, python):
    code = (
        "from burn import burn; print(flush=True); input(); print(burn(1.5), flush=True); input()"
    )
    env = BURN | {"LD_PRELOAD": SHIM, "PYSHIM_OUTPUT": "out", "PYSHIM_RATE": 10000}
    program = lab.start(python, "-c", "import burn; burn.burn(0.2);" + code, env=env, stdin=-1)
    program.stdout.readline()
    [reader] = lab.readers()
    os.kill(reader, signal.SIGSTOP)
    program.communicate("\n\n", timeout=60)
    os.kill(reader, signal.SIGCONT)
    wait_for(lambda: not lab.readers())
    capture = lab.capture("out")
    assert capture.info["lost"] > 1000
    seen_us = capture.stacks.weight() + capture.info["lost"] * 100
    assert seen_us == pytest.approx(capture.info["cpu_used_ns"] / 1000, rel=0.15)


def test_the_program_hears_of_a_dead_reader_at_exit(lab, python):
    env = {"LD_PRELOAD": SHIM}
    code = "import os; print(flush=True); input(); os.system('/bin/echo child')"
    program = lab.start(python, "-c", code, env=env, stdin=subprocess.PIPE)
    program.stdout.readline()
    os.kill(lab.readers()[0], signal.SIGKILL)
    wait_for(lambda: not lab.readers())
    stdout, stderr = program.communicate("\n")
    assert (program.returncode, stdout) == (0, "child\n")
    assert stderr == "pyshim: the reader ended early, so the capture is incomplete\n"


def test_a_reader_that_is_told_to_stop_closes_the_capture(lab):
    steps = Steps(lab, "stopped")
    steps.run_until(100_000)
    os.kill(steps.reader, signal.SIGTERM)
    wait_for(lambda: not lab.readers())
    assert steps.process.poll() is None
    assert steps.capture.stacks.weight("step (") > 80_000
    assert not steps.capture.info["complete"]


@pytest.mark.parametrize("ending", ["os._exit(0)", "os.abort()", "os.kill(os.getpid(), 15)"])
def test_abrupt_endings(lab, python, ending):
    code = f"import os; from burn import burn; burn(0.2); {ending}"
    capture = lab.preload(python, "-c", code, env=BURN, status=None)
    wait_for(lambda: not lab.readers())
    assert capture.stacks.weight("burn (") == pytest.approx(200_000, rel=0.15)
    assert capture.info["complete"]


@pytest.mark.parametrize("room", [0, 57344])
def test_a_full_disk_is_named_and_what_was_written_opens(lab, python, room):
    (lab.dir / "disk").mkdir()
    fill = f"head -c {65536 - room} /dev/zero > disk/ballast"
    run = f'LD_PRELOAD={SHIM} PYSHIM_RATE=10000 PYSHIM_OUTPUT=disk/out "$0" -c "$1"'
    script = f"mount -t tmpfs -o size=64k none disk && {fill} && {run} && cp disk/out out"
    code = "from burn import burn; burn(2.5); print('ran')"
    command = ["unshare", "--mount", "sh", "-c", script + " && chmod a+r out", python, code]
    result = lab.run(*command, env=BURN, root=True)
    assert result.stdout == "ran\n"
    assert result.stderr.count("\n") == 1
    assert "No space left on device" in result.stderr
    assert not lab.capture("out").info["complete"]
    assert (lab.capture("out").stacks.weight("burn (") > 0) == (room > 0)


def test_a_limit_on_file_size_does_not_kill_the_program(lab):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    result = lab.run("echo", "ran", env={"LD_PRELOAD": SHIM}, preexec_fn=limit)
    assert result.stdout == "ran\n"
    assert "File too large" in result.stderr


@pytest.mark.reader
@pytest.mark.parametrize("seed", range(3))
def test_the_reader_survives_a_program_that_scribbles_on_its_ring(lab, python, seed):
    capture = lab.preload(python, WORKLOADS / "scribble.py", seed, env={"PYSHIM_RATE": 5000})
    assert capture.result.stdout == "survived\n"
    wait_for(lambda: not lab.readers())
    assert capture.info["complete"]
    assert "CPU" in capture.report()


def test_another_user_can_neither_feed_nor_read_a_reader(lab, python):
    code = "import os; print(os.environ['PYSHIM_SESSION'], flush=True); input()"
    env = {"LD_PRELOAD": SHIM, "PYSHIM_OUTPUT": "out"}
    owner = lab.start(python, "-c", code, env=env, stdin=subprocess.PIPE, root=True)
    session = owner.stdout.readline().strip()
    address = "pyshim-" + re.match(r"\w+", session)[0].rjust(16, "0")
    listen = (
        f"import socket; s = socket.socket(socket.AF_UNIX, {int(socket.SOCK_SEQPACKET)});"
        f"s.connect('\\0{address}'); print(s.recv(1))"
    )
    os.link(lab.dir / "out", lab.base / "out")  # keeps it root's
    assert lab.run(python, "-c", listen).stdout == "b''\n"
    lab.run(python, "-c", "'stranger'", env=env | {"PYSHIM_SESSION": session})
    assert "Permission denied" in lab.pyshim("report", "out", status=1).stderr
    owner.communicate("\n")
    info = lab.pyshim("info", "out", "--json", root=True).stdout
    assert "PYSHIM_SESSION" in info
    assert "stranger" not in info
