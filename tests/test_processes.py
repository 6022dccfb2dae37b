"""A whole process tree goes into one capture."""

import json
import os
import signal
import subprocess

import pytest
from harness import PYSHIM, SHIM, WORKLOADS, build, need, pythons, wait_for
from safety import isolate

pytestmark = pythons("system")
BURN = {"PYTHONPATH": WORKLOADS}
BURN_CODE = "from burn import burn; burn(0.2)"


@pytest.mark.reader
@pytest.mark.threads
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_pools(lab, python, method):
    capture = lab.preload(python, WORKLOADS / "pool.py", method)
    wait_for(lambda: not lab.readers())
    tasks = json.loads(capture.result.stdout)
    processes = {process["pid"]: process for process in capture.info["processes"]}
    for pid in {pid for pid, _ in tasks}:
        seconds = sum(spent for worker, spent in tasks if worker == pid)
        seen = capture.folded("--process", pid).weight("work (", "burn (")
        assert seen / 1e6 == pytest.approx(seconds, rel=0.15)
        assert processes[pid]["parent_pid"] in processes
        assert "python" in processes[pid]["command"]
    assert capture.info["complete"]


def test_scipy_under_a_pool_lands_on_its_line(lab, python):
    python.need("scipy")
    script = WORKLOADS / "convolve_pool.py"
    line = script.read_text().partition("# the timed line")[0].count("\n") + 1
    capture = lab.preload(python, script)
    seen = capture.stacks.weight(f"blur ({script}:{line})", "convolve2d")
    assert seen / 1e6 == pytest.approx(float(capture.result.stdout), rel=0.05)


def test_each_image_of_an_exec_chain_has_its_own_command_and_time(lab, python):
    second = "import burn, time; burn.burn(0.2); print(time.process_time())"
    first = f"{BURN_CODE}; import os, sys; os.execv(sys.executable, ['second', '-c', sys.argv[1]])"
    capture = lab.preload(python, "-c", first, second, env=BURN)
    commands = [process["command"] for process in capture.info["processes"]]
    assert commands[1:] == [f"second -c '{second}'"]
    assert {process["pid"] for process in capture.info["processes"]} == {capture.result.pid}
    assert capture.info["cpu_used_ns"] / 1e9 == pytest.approx(
        float(capture.result.stdout), rel=0.05
    )
    assert capture.stacks.weight("burn (") == pytest.approx(400_000, rel=0.15)


ORPHANS = {
    "daemon": f"if os.fork() or (os.setsid(), os.fork())[1]: os._exit(0)\n{BURN_CODE}",
    "libc": f"import ctypes; ctypes.CDLL(None).daemon(1, 0)\n{BURN_CODE}",
    "subprocess": f"subprocess.Popen([sys.executable, '-c', '{BURN_CODE}']); os._exit(0)",
    "spawn": f"os.posix_spawn(sys.executable, ['p', '-c', '{BURN_CODE}'], os.environ); os._exit(0)",
    "system": f"os.system(sys.executable + ' -c \"{BURN_CODE}\" &'); os._exit(0)",
}


@pytest.mark.parametrize("way", ORPHANS)
def test_a_child_that_outlives_its_parent_is_followed(lab, python, way):
    capture = lab.preload(python, "-c", f"import os, subprocess, sys\n{ORPHANS[way]}", env=BURN)
    wait_for(lambda: not lab.processes())
    assert capture.stacks.weight("burn (") > 150_000
    assert capture.info["complete"]
    assert "killed" not in capture.report()
    assert list(lab.dir.iterdir()) == [capture.path]


def test_a_late_grandchild_is_followed_when_the_first_process_is_a_child_of_init(lab, python):
    """The grandchild has not loaded the shim yet when the others end."""
    lab.write("late.sh", f"sleep 0.3; LD_PRELOAD={SHIM} exec \"$1\" -c '{BURN_CODE}'\n")
    spawn = "import os, sys\nif os.fork(): os.wait(); os._exit(0)\ndel os.environ['LD_PRELOAD']\n"
    spawn += "os.posix_spawn('/bin/sh', ['sh', 'late.sh', sys.executable], os.environ); os._exit(0)"
    init = f'LD_PRELOAD={SHIM} "$0" -c "$1" | cat; flock -s late true'
    lab.run(*isolate(lab), "sh", "-c", init, python, spawn, env=BURN | {"PYSHIM_OUTPUT": "late"})
    assert lab.capture("late").stacks.weight("burn (") > 150_000


def test_a_child_on_another_machine_gets_its_own_capture(lab):
    """As under srun, which copies the environment. A new name alone is not another machine."""
    unshare = [need("unshare"), "--uts"]
    script = ["sh", "-c", "hostname other; /bin/true; :"]
    lab.run(*unshare, *script, env={"LD_PRELOAD": SHIM}, root=True)
    assert not list(lab.dir.glob("true.*"))
    lab.run(*unshare, "--net", *script, env={"LD_PRELOAD": SHIM}, root=True)
    assert len(list(lab.dir.glob("true.*"))) == 1


def test_more_processes_than_the_reader_has_descriptors(lab, python):
    code = "import os, burn\nend, hold = os.pipe()\nfor _ in range(100):\n"
    code += " if not os.fork(): os.close(hold); os.read(end, 1); os._exit(0)\n"
    code += "import zlib; zlib.crc32(bytes(10**8)); burn.burn(0.1)\n"
    code += "os.close(hold)\nfor _ in range(100): os.wait()"
    limited = ["sh", "-c", 'ulimit -n 100; exec "$@"', "sh"]
    lab.run(*limited, PYSHIM, "record", "-q", "-o", "many", python, "-c", code, env=BURN)
    capture = lab.capture("many")
    assert len(capture.info["processes"]) == 101
    assert "i * i" in capture.report()


def test_threads_do_not_run_on_among_destroyed_objects_during_the_wait_at_exit(lab):
    program = build("threads_at_exit.c", flags=["-pthread"])
    process = lab.start(program, env={"LD_PRELOAD": SHIM}, stdin=subprocess.PIPE)
    process.stdout.readline()
    [reader] = wait_for(lab.readers)
    os.kill(reader, signal.SIGSTOP)  # which makes the wait long
    output, _ = process.communicate("\n")
    os.kill(reader, signal.SIGCONT)
    assert (process.returncode, output) == (7, "buffered\n")


def test_a_child_with_its_own_output_gets_its_own_capture(lab, python):
    script = f'PYSHIM_OUTPUT=inner "$0" -c "{BURN_CODE}"; true'
    outer = lab.preload("sh", "-c", script, python, env=BURN)
    assert outer.stacks.weight("burn (") == 0
    assert lab.capture("inner").stacks.weight("burn (") > 150_000


def test_a_process_in_other_namespaces_gets_its_own_files(lab, python):
    """The script exists only on a file system that the reader does not have mounted."""
    (lab.dir / "private").mkdir()
    inside = (
        f"mount -t tmpfs none private && cp {WORKLOADS}/burn.py {os.fspath(python)} private &&"
        f" cd private && ./{os.path.basename(python)} -c 'from burn import burn; burn(0.6)'; true"
    )
    unshare = [need("unshare"), "--pid", "--fork", "--mount-proc"]
    capture = lab.preload(*unshare, "sh", "-c", inside, root=True)
    export = ["export", capture, "--format", "folded", "-o", "-"]
    stacks = lab.pyshim(*export, root=True).stdout
    assert "/private/burn.py" in stacks
    assert "PyEval_EvalCode" in lab.pyshim(*export, "--all-frames", root=True).stdout
    assert "i * i" in lab.pyshim("report", capture, root=True).stdout
    info = json.loads(lab.pyshim("info", capture, "--json", root=True).stdout)
    assert info["clock"] == "perf"
    assert all(process["pid"] >= capture.result.pid for process in info["processes"])


def test_64_busy_processes_lose_nothing(lab, python):
    code = "import os, burn\nfor _ in range(64):\n if not os.fork(): burn.burn(0.06); os._exit(0)\n"
    capture = lab.preload(python, "-c", code + "for _ in range(64): os.wait()", env=BURN)
    assert len(capture.info["processes"]) == 65
    assert capture.info["lost"] == 0
    assert capture.stacks.weight("burn (") == pytest.approx(64 * 60_000, rel=0.1)


MANY_THREADS = """
import re, threading, burn
def resident_kib():
    return int(re.search(r"VmRSS:\\s*(\\d+)", open("/proc/self/status").read())[1])
def live():
    ready.wait()
    go.wait()
    spent.append(burn.burn(0.0003))
ready, go, spent = threading.Barrier(2001), threading.Event(), []
before = resident_kib()
threads = [threading.Thread(target=live) for _ in range(2000)]
[thread.start() for thread in threads]
ready.wait()
print((resident_kib() - before) / 2000)
go.set()
[thread.join() for thread in threads]
"""


def test_2000_threads_lose_nothing_and_cost_little_while_idle(lab, python):
    plain = lab.run(python, "-c", MANY_THREADS, env=BURN)
    capture = lab.preload(python, "-c", MANY_THREADS, env=BURN)
    assert float(capture.result.stdout) - float(plain.stdout) < 64
    assert capture.info["lost"] == 0
    assert capture.stacks.weight("live (", "burn (") > 300_000


def test_a_thread_without_python_has_the_systems_name(lab, python):
    code = "import _thread, ctypes, burn\ndone = _thread.allocate_lock(); done.acquire()\n"
    code += "def run(): ctypes.CDLL(None).prctl(15, b'crunch'); burn.burn(0.1); done.release()\n"
    code += "_thread.start_new_thread(run, ()); done.acquire()"
    capture = lab.preload(python, "-c", code, env=BURN | {"LD_PRELOAD": SHIM})
    assert "crunch" in capture.report("--view", "threads")
