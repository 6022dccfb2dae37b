"""pyshim dump, on processes that are deadlocked, busy, or not profiled at all."""

import json
import subprocess

import pytest
from harness import SHIM, WORKLOADS, build, find_python, pythons, wait_for

STUCK = WORKLOADS / "waits" / "stuck.py"


def start(lab, *command, **settings):
    env = {"LD_PRELOAD": SHIM} | {f"PYSHIM_{name}": value for name, value in settings.items()}
    process = lab.start(*command, env=env, stdin=subprocess.PIPE)
    assert process.stdout.readline()
    return process


def dump_when(lab, process, states, root=False):
    """The threads by name, once they are in these states."""

    def settled():
        dump = json.loads(lab.pyshim("dump", process.pid, "--json", root=root).stdout)
        threads = {thread["name"]: thread for thread in dump["threads"]}
        return {name: thread["state"] for name, thread in threads.items()} == states and threads

    return wait_for(settled)


def top_line(thread):
    return next(frame["source"] for frame in thread["frames"] if frame["python"])


def labels(thread):
    return " < ".join(frame["label"] for frame in thread["frames"])


@pytest.mark.parametrize("wall", [0, 1])
def test_a_deadlock(lab, python, wall):
    process = start(lab, python, STUCK, "gil", WALL=wall)
    threads = dump_when(lab, process, {"MainThread": "io", "left": "lock", "right": "lock"})
    for name, thread in threads.items():
        assert top_line(thread).endswith(f"# {name.replace('MainThread', 'main')} is stuck")
        assert thread["holds_gil"] == (name == "MainThread" and not python.free_threaded)
        assert "cut]" not in labels(thread)
    assert "getchar" in labels(threads["MainThread"]) and "sem_" in labels(threads["left"])
    assert (threads["left"]["waited_ns"] is not None) == bool(wall)
    text = lab.pyshim("dump", process.pid).stdout
    assert '"left": waiting for a lock' in text and "second.acquire()" in text
    assert process.communicate("\n") == ("", "") and process.returncode == 0


@pytest.mark.reader
@pytest.mark.parametrize("paused", [0, 1])
def test_a_running_thread_and_one_that_wants_the_gil(lab, paused):
    process = start(lab, find_python("3.12"), lab.write("app.py", BUSY), PAUSED=paused)
    threads = dump_when(lab, process, {"MainThread": "running", "Thread-1 (late)": "gil"})
    assert top_line(threads["MainThread"]) == "sum(range(10**15))"
    assert threads["MainThread"]["holds_gil"]
    assert ("[native stack cut]" if paused else "builtin_sum") in labels(threads["MainThread"])
    process.kill()


BUSY = """
import threading, time
def late():
    while True:
        time.sleep(0.001)
threading.Thread(target=late).start()
print("ready", flush=True)
sum(range(10**15))
"""


@pytest.mark.parametrize("wall", [0, 1])
@pythons("3.13")
def test_a_process_that_may_not_be_traced(lab, python, wall):
    """Like Yama, this refuses the reader the registers of a blocked thread."""
    process = start(lab, python, lab.write("app.py", UNTRACEABLE), WALL=wall)
    thread = dump_when(lab, process, {"MainThread": "io"}, root=True)["MainThread"]
    assert top_line(thread) == "os.read(0, 1)"
    assert ("[native stack cut]" in labels(thread)) == (not wall)
    process.communicate("\n")


UNTRACEABLE = """
import ctypes, os
PR_SET_DUMPABLE = 4
ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
print("ready", flush=True)
os.read(0, 1)
"""


def test_frames_that_need_a_frame_pointer(lab):
    """The kernel does not tell a blocked thread's, so it is found from the prologue."""
    process = start(lab, build(lab.write("plain.c", PLAIN), flags=["-O0"]))
    thread = dump_when(lab, process, {"plain": "io"})["plain"]
    assert [frame["function"] for frame in thread["frames"]][-3:] == ["inner", "outer", "main"]
    process.communicate("\n")


PLAIN = """
#include <unistd.h>
int inner(void) { char bytes[300]; return write(1, "\\n", 1) + read(0, bytes, 1); }
int outer(int number) { return inner() + number; }
int main(void) { return !outer(1); }
"""


def test_any_other_process_gets_a_message(lab):
    process = lab.start("cat", stdin=subprocess.PIPE)
    assert "is not profiled: start it with" in lab.pyshim("dump", process.pid, status=1).stderr
    process.communicate("")
    assert "there is no process" in lab.pyshim("dump", process.pid, status=1).stderr
    assert "not a process id" in lab.pyshim("dump", "app.py", status=2).stderr
