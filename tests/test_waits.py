"""--wall: each thread's states and who is to blame, against what the workloads time themselves."""

import json
from collections import defaultdict

import pytest
from harness import WORKLOADS, build, find_python, pythons

WAITS = WORKLOADS / "waits"
STOLEN_US = 20_000  # by a hypervisor, which the kernel counts as neither running nor ready
STATES = ("running", "ready", "gil", "lock", "io", "sleep", "idle")


def view(capture, name="waits", *options):
    return json.loads(capture.report("--view", name, "--json", *options))


def states_of(sheet):
    """Microseconds in each state, and of life, by the thread's name."""
    return {
        row["name"]: {key: (row[f"{key}_ns"] or 0) / 1e3 for key in (*STATES, "life")}
        for row in sheet["threads"]
    }


def assert_whole(sheet):
    """The main thread also carries the CPU time of the process's start, from before its life."""
    for row in sheet["threads"]:
        if row["tid"] != row["pid"] and row["life_ns"] > 300e6:
            spent = sum(row[f"{state}_ns"] or 0 for state in STATES)
            assert spent == pytest.approx(row["life_ns"], rel=0.01), row


def blamed(capture, thread, state):
    """The row of blame that has most of that thread's waits, and its share of those with one."""
    rows = [r for r in view(capture, "waits", "--thread", thread)["blame"] if r["state"] == state]
    causes = defaultdict(int)
    for row in rows:
        causes[row["cause_line"]] += row["total_ns"]
    return rows[0], causes[rows[0]["cause_line"]] / sum(causes.values())


def line_with(path, text):
    return next(n for n, line in enumerate(path.read_text().splitlines(), 1) if text in line)


def native_times(capture):
    return {name: int(us) for name, us in map(str.split, capture.result.stdout.splitlines())}


def test_states_and_blame_of_python_threads(lab, python):
    capture = lab.record(python, WAITS / "states.py", flags=["--wall"])
    truth = json.loads(capture.result.stdout)
    sheet = view(capture)
    states = states_of(sheet)
    assert_whole(sheet)
    for name, waited in truth["waited"].items():
        state = {"sleeper": "sleep", "reader": "io"}.get(name, "lock")
        # The workload's clock cannot tell its wait from getting the GIL and a core back.
        around = states[name]["gil"] + states[name]["ready"]
        assert 0.95 * waited - around < states[name][state] < 1.05 * waited, name
        assert states[name]["life"] > 0.99 * waited
        if state == "lock":
            row, _ = blamed(capture, name, "lock")
            assert (row["function"], row["cause_thread"]) == (name, "MainThread")
            assert row["cause_source"].endswith(f"# ends {name}")
            assert row["total_ns"] / 1e3 > 0.95 * states[name]["lock"]
    assert capture.folded("--metric", "lock-wait").weight("getter (", "queue.py") > 500_000
    assert capture.folded("--metric", "wall").weight("reader (", "read") > 500_000


def test_gil_waits_name_the_holder(lab, python):
    if python.free_threaded:
        pytest.skip("it has no GIL")
    capture = lab.record(python, WAITS / "rivals.py", flags=["--wall"])
    sheet = view(capture)
    states = states_of(sheet)
    assert_whole(sheet)
    for name, truth in json.loads(capture.result.stdout).items():
        off = sum(states[name][state] for state in STATES[1:])
        assert off > 0.95 * truth["off"]
        # What the kernel does not count as ready, the thread was blocked.
        blocked = states[name]["gil"] + states[name]["sleep"]
        assert blocked > 0.95 * (truth["off"] - truth["ready"]) - STOLEN_US
    for name, holder in ("summer", "multiplier"), ("multiplier", "summer"), ("victim", "hog"):
        assert states[name]["gil"] > 300_000
        row, share = blamed(capture, name, "gil")
        assert row["cause_thread"] == holder
        assert row["cause_source"].endswith(f"# holds for {name}") and share > 0.6
    assert states["victim"]["gil"] > 0.95 * 400_000
    assert max(step["gil_held"] for step in sheet["steps"]) > 0.9
    assert states["MainThread"]["idle"] > 0.5 * states["MainThread"]["life"]
    assert not any("join" in row["source"] for row in sheet["waits"] if row["state"] == "lock")


@pytest.mark.reader
def test_native_waits(lab):
    source = WAITS / "host.cpp"
    capture = lab.record(build(source, flags=["-std=c++17"]), "hold", flags=["--wall"])
    sheet = view(capture)
    states, truth = states_of(sheet), native_times(capture)
    assert_whole(sheet)
    wall = capture.folded("--metric", "wall")
    for name in ("mutex", "shared", "condition", "stream", "futex"):
        waited = states[name]["io" if name == "stream" else "lock"]
        assert waited == pytest.approx(truth[name], rel=0.05), name
        assert wall.weight(f"on_{name}") > 0.95 * waited
    for name in ("mutex", "shared", "condition"):
        row, _ = blamed(capture, name, "lock")
        assert row["cause_line"] == line_with(source, f"// ends {name}")
    assert blamed(capture, "mutex", "lock")[0]["line"] == line_with(source, "// waits for the")


def test_threads_on_one_core_are_ready(lab):
    host = build(WAITS / "host.cpp", flags=["-std=c++17"])
    capture = lab.record(host, "share", flags=["--wall"])
    sheet = view(capture)
    states, truth = states_of(sheet), native_times(capture)
    assert_whole(sheet)
    for name in ("first", "second", "third"):
        assert states[name]["ready"] == pytest.approx(truth[name], rel=0.05)
        assert states[name]["running"] == pytest.approx(250_000, rel=0.05)
    assert capture.folded("--metric", "wall", "--thread", "first").share("spin") > 0.95


def test_short_waits_share_stacks_fairly(lab):
    host = build(WAITS / "host.cpp", flags=["-std=c++17"])
    capture = lab.record(host, "nap", flags=["--wall"])
    truth, wall = native_times(capture), capture.folded("--metric", "wall", "--full-names")
    assert_whole(view(capture))
    short, long = wall.weight("nap<0>"), wall.weight("nap<1>")
    assert short + long == pytest.approx(truth["short"] + truth["long"], rel=0.05)
    share = truth["short"] / (truth["short"] + truth["long"])
    assert short / (short + long) == pytest.approx(share, abs=0.05)
    assert capture.info["lost"] == 0


def test_brief_threads_are_right_in_sum(lab):
    host = build(WAITS / "host.cpp", flags=["-std=c++17"])
    capture = lab.record(host, "brief", flags=["--wall"])
    truth, wall = native_times(capture), capture.folded("--metric", "wall")
    threads = view(capture)["threads"]
    asleep, ready = (
        sum(row[key] or 0 for row in threads) / 1e3 for key in ("sleep_ns", "ready_ns")
    )
    assert 0.95 * truth["long"] - ready < asleep < 1.05 * truth["long"]
    assert wall.weight("nap") > 0.9 * asleep


@pytest.mark.parametrize("flags", [[], ["--wall"]])
def test_cancellation_and_longjmp_pass_through_the_hooks(lab, flags):
    capture = lab.record(build(WAITS / "host.cpp", flags=["-std=c++17"]), "leave", flags=flags)
    assert native_times(capture) == {"unwound": 1, "errno_kept": 1, "short": 0, "long": 0}
    if flags:
        assert_whole(view(capture))
        assert capture.folded("--metric", "wall").weight("usleep") > 190_000


@pytest.mark.parametrize("end", ["exit", "kill"])
@pythons("3.7", "system", "3.12", "3.14t")
def test_waits_that_never_end_are_counted(lab, python, end):
    status = 0 if end == "exit" else -9
    capture = lab.preload(python, WAITS / "stuck.py", end, env={"PYSHIM_WALL": 1}, status=status)
    least = float(capture.result.stdout.split()[1])
    sheet = view(capture)
    assert_whole(sheet)
    for name in ("left", "right"):
        row = next(row for row in sheet["waits"] if row["source"].endswith(f"{name} is stuck"))
        assert row["state"] == "lock"
        assert 0.95 * least < row["total_ns"] / 1e3 <= states_of(sheet)[name]["life"]
    assert capture.folded("--metric", "lock-wait").weight("left (", "sem_") > 0.95 * least


@pythons("3.8", "3.14")
def test_idle_pools_and_joins_do_not_crowd_out_the_answer(lab, python):
    script = lab.write("app.py", POOL)
    capture = lab.record(python, script, flags=["--wall"])
    sheet = view(capture)
    assert sheet["waits"][0]["source"] == "time.sleep(0.6)"
    assert sum(states["idle"] > 500_000 for states in states_of(sheet).values()) == 8
    summary = view(capture, "summary", "--metric", "wall")
    assert summary["lines"][0]["source"] == "time.sleep(0.6)"
    assert any(note.startswith("Left out") for note in summary["notes"])


POOL = """
import threading, time
from concurrent.futures import ThreadPoolExecutor

def slow():
    time.sleep(0.6)

everyone = threading.Barrier(8)
with ThreadPoolExecutor(7) as pool:
    for _ in range(7):
        pool.submit(everyone.wait)
    everyone.wait()
    thread = threading.Thread(target=slow)
    thread.start()
    thread.join()
"""


BOUND = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
int main(void) { Dl_info info; dladdr(pthread_mutex_lock, &info); puts(info.dli_fname); }
"""


@pytest.mark.parametrize(("wall", "library"), [(0, "libc.so"), (1, "libpyshim.so")])
def test_only_with_the_option_do_calls_pass_through_the_shim(lab, wall, library):
    program = build(lab.write("bound.c", BOUND), flags=["-fPIE", "-pie", "-Wl,-z,now"])
    assert library in lab.preload(program, env={"PYSHIM_WALL": wall}).result.stdout


def test_no_sleeping_thread_is_woken(lab):
    capture = lab.record(find_python("system"), lab.write("app.py", UNDISTURBED), flags=["--wall"])
    assert capture.result.stdout == "0 1\n"
    assert capture.folded("--metric", "wall").weight("app.py:", "usleep") > 1_400_000


UNDISTURBED = """
import ctypes, resource
usleep = ctypes.CDLL(None).usleep
usleep(1)
before = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
result = usleep(1500000)
print(result, resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - before)
"""


def test_a_pause_is_no_part_of_any_state(lab):
    source = lab.write("paused.c", PAUSED)
    capture = lab.record(build(source, flags=["-ldl"]), flags=["--wall", "--paused"])
    wall = capture.folded("--metric", "wall")
    assert sum(wall.values()) == pytest.approx(int(capture.result.stdout), rel=0.05)
    assert wall.share("recorded") > 0.9


PAUSED = """
#include <pyshim/pyshim.h>
#include <stdio.h>
#include <unistd.h>
#include "pyshim/time.h"

__attribute__((noipa)) int recorded(void) { return usleep(400000) + 1; }

int main(void)
{
    usleep(300000);
    uint64_t start_ns = time_now_ns(CLOCK_MONOTONIC);
    pyshim_resume();
    recorded();
    pyshim_pause();
    printf("%d", (int)((time_now_ns(CLOCK_MONOTONIC) - start_ns) / 1000));
    return usleep(300000);
}
"""


def test_each_window_has_its_part_of_a_long_wait(lab):
    script = lab.write("app.py", "import threading\nthreading.Event().wait(3)\n")
    lab.pyshim("record", "--wall", "--rotate", "1s", "-o", "run", "--", find_python("3.12"), script)
    parts = [
        lab.capture(path).folded("--metric", "wall").weight("Event.wait")
        for path in (lab.dir / "run").glob("*.pyshim")
    ]
    assert sum(part > 0 for part in parts) >= 2
    assert sum(parts) == pytest.approx(3_000_000, rel=0.05)


@pythons("system", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15")
def test_asyncio(lab, python):
    capture = lab.record(python, WAITS / "loop.py", flags=["--wall"])
    truth = json.loads(capture.result.stdout)
    sheet = view(capture, "asyncio")
    blocking, burning = sheet["blocking"][0], sheet["cpu"][0]
    assert blocking["source"].endswith("# blocks the loop")
    assert blocking["total_ns"] / 1e3 == pytest.approx(truth.pop("blocked"), rel=0.05)
    assert blocking["task"] == "blocker"
    assert (burning["task"], burning["chain"]) == ("größer", "burner > burn")
    burnt = {row["task"]: row for row in sheet["cpu"] if "sum(range" in row["source"]}
    assert burnt.keys() == {"größer", "smaller", "Task-*"}
    assert 30 < burnt["Task-*"]["tasks"] <= 50
    for task, cpu_us in ("größer", 400_000), ("smaller", 120_000):
        stacks = capture.folded("--label", f"task={task}")
        assert stacks.weight("burn (") == pytest.approx(cpu_us, rel=0.25)
    awaits = {(row["task"], row["chain"]): row["total_ns"] / 1e3 for row in sheet["awaits"]}
    for task, waited in truth.items():
        assert awaits[task, "outer > inner > sleep"] == pytest.approx(waited, rel=0.05)
    assert any(chain == "iterates > numbers > sleep" for _, chain in awaits)
    short = capture.folded("--metric", "await", "--label", "task=short")
    assert short.share("outer (", "inner (", "sleep (") == 1


@pytest.mark.parametrize("flags", [[], ["--wall"]])
def test_openmp_threads_work_for_their_line(lab, flags):
    library = build(WAITS / "team.c", output="team.so", flags=["-fopenmp"])
    env = {"OMP_WAIT_POLICY": "passive"}
    capture = lab.record(
        find_python("3.12"), lab.write("app.py", TEAMS), library, flags=flags, env=env
    )
    rows = {row["source"]: row for row in view(capture, "summary")["pools"]}
    for source, cpu_ns in ("burn(200, 200)", 400e6), ("burn(30, 500)", 530e6):
        assert rows[source]["cpu_ns"] == pytest.approx(cpu_ns, rel=0.1)
        assert rows[source]["threads"] == 2
        assert rows[source]["wall_ns"] > 0.45 * cpu_ns
    # While two lines are in the library, its threads could be working for either.
    inferred = capture.stacks.having("[pool thread, inferred]")
    rivals = capture.stacks.weight("team_burn") - capture.stacks.weight("alone (")
    assert inferred.weight("left (") + inferred.weight("right (") < 0.15 * rivals


TEAMS = """
import ctypes, sys, threading
burn = ctypes.CDLL(sys.argv[1]).team_burn

def alone():
    burn(200, 200)
    burn(30, 500)
    sum(range(10**6))

def left():
    burn(300, 300)

def right():
    burn(300, 300)

alone()
threads = [threading.Thread(target=left), threading.Thread(target=right)]
for thread in threads:
    thread.start()
"""


@pytest.mark.reader
def test_blas_threads_work_for_their_line(lab):
    python = find_python("system")
    python.need("numpy")
    script = lab.write("app.py", DOT)
    capture = lab.record(python, script, env={"OPENBLAS_NUM_THREADS": 2})
    row = view(capture, "summary")["pools"][0]
    assert (row["source"], row["threads"]) == ("np.dot(a, a)", 2)
    assert row["cpu_ns"] / 1e9 == pytest.approx(float(capture.result.stdout), rel=0.1)
    assert " CPU on 2 threads" in capture.report()


DOT = """
import time, numpy as np
a = np.ones((1200, 1200))
start = time.process_time()
while time.process_time() < start + 1:
    np.dot(a, a)
print(time.process_time() - start)
"""
