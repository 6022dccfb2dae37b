"""--memory against workloads that know their own size."""

import json
import os
import re
import signal
import subprocess

import pytest
from harness import SHIM, WORKLOADS, build, find_python, missing, need, pythons, wait_for
from pytest import approx

MIB = 1 << 20
ON = {"PYSHIM_MEMORY": 1}
BLOCKS = WORKLOADS / "memory_blocks.cpp"
LINES = WORKLOADS / "memory_lines.py"


def view(capture, *options):
    return json.loads(
        capture.report("--view", "memory", "--format", "json", "--limit", 0, *options)
    )


def named_lines(capture, script, table="rows", options=()):
    """The view's rows for the lines of `script` that end in a name, and zeros for the others."""
    rows = {
        row["line"]: row for row in view(capture, *options)[table] if row["file"] == str(script)
    }
    zeros = dict.fromkeys(("peak_bytes", "resident_bytes", "leaked_bytes", "allocated_bytes"), 0)
    return {
        match[1]: rows.get(number, zeros)
        for number, line in enumerate(script.read_text().split("\n"), 1)
        if (match := re.search(r"\S  # (\w+)$", line))
    }


def column(lines, key, names=None):
    return {name: lines[name][f"{key}_bytes"] for name in names or lines}


def library(name):
    path = subprocess.check_output([need("gcc"), f"-print-file-name={name}"], text=True).strip()
    return path if os.path.isabs(path) else missing(name)


def check_lines(lab, python, *options, env=ON):
    capture = lab.preload(python, *options, LINES, build(BLOCKS, output="blocks.so"), env=env)
    truth = json.loads(capture.result.stdout)
    lines = named_lines(capture, LINES)
    assert capture.result.stderr == ""
    assert capture.info["lost"] == 0
    assert column(lines, "peak", truth) == approx(truth, rel=0.1)
    assert column(lines, "leaked", truth) == approx(truth, rel=0.1)
    assert lines["temporary"]["allocated_bytes"] == approx(200_000 * (2 * 73 + 733 + 24), rel=0.1)
    # A sample may fall on one of the few objects that are in fact alive.
    for freed in ("temporary", "freed_elsewhere"):
        assert lines[freed]["peak_bytes"] < 0.01 * sum(truth.values())
    return capture, sum(truth.values())


def test_each_line_has_its_size_and_nothing_counts_twice(lab, python):
    capture, total = check_lines(lab, python)
    peak = capture.folded("--metric", "peak")
    assert peak.weight() - peak.weight("<module> (", "[import]") == approx(total, rel=0.1)
    assert peak.weight("memory_lines.py", "hold_vectors (") == approx(10_000_000, rel=0.1)
    assert capture.stacks.weight("memory_lines.py") > 0


@pytest.mark.parametrize(
    ("label", "allocator"),
    [("3.7", "debug"), ("3.9", "malloc"), ("3.12", "debug"), ("3.14t", "debug")],
)
def test_other_allocators_of_the_interpreter(lab, label, allocator):
    script = lab.write("app.py", "a = [b'%99d' % i for i in range(200_000)]  # kept\n")
    capture = lab.preload(find_python(label), script, env=ON | {"PYTHONMALLOC": allocator})
    expected = approx(200_000 * (132 + 8), rel=0.15 if label.endswith("t") else 0.1)
    assert named_lines(capture, script)["kept"]["leaked_bytes"] == expected
    assert capture.folded("--metric", "peak").weight() < 1.5 * 200_000 * 140


TRACEMALLOC = """\
import sys, tracemalloc
before = [b'%99d' % i for i in range(100_000)]  # before
tracemalloc.start()
start = tracemalloc.get_traced_memory()[0]
during = [b'%99d' % i for i in range(100_000)]  # during
print(tracemalloc.get_traced_memory()[0] - start, sum(map(sys.getsizeof, [during, *during])))
tracemalloc.stop()
after = [b'%99d' % i for i in range(100_000)]  # after
"""


@pythons("3.7", "3.11", "3.13", "3.14t")
@pytest.mark.parametrize("from_the_start", [None, 1])
def test_beside_tracemalloc(lab, python, from_the_start):
    script = lab.write("app.py", TRACEMALLOC)
    capture = lab.preload(python, script, env=ON | {"PYTHONTRACEMALLOC": from_the_start})
    traced, truth = map(int, capture.result.stdout.split())
    assert traced == approx(truth, rel=0.01)
    leaked = column(named_lines(capture, script), "leaked")
    assert leaked == approx(dict.fromkeys(leaked, truth), rel=0.1)


def test_beside_jemalloc_in_python(lab):
    preload = f"{library('libjemalloc.so.2')}:{SHIM}"
    check_lines(lab, find_python("system"), env=ON | {"LD_PRELOAD": preload})


def check_blocks(capture, *unseen):
    assert (capture.result.stdout, capture.result.stderr) == ("done\n", "")
    names = set(re.findall(r"hold_\w+", BLOCKS.read_text())) - {"hold_vectors", *unseen}
    peak = capture.folded("--metric", "peak")
    held = {name: peak.weight(f"{name} (") for name in names}
    assert held == approx(dict.fromkeys(names, 8 * MIB), rel=0.05)
    assert held["hold_large"] == held["hold_mmap"] == held["hold_trimmed_mmap"] == 8 * MIB
    assert peak.weight() == approx(len(names) * 8 * MIB, rel=0.02)
    assert capture.folded("--metric", "leaked").weight("free_") < MIB / 10
    churn = capture.folded("--metric", "allocated").weight("free_at_once")
    assert churn == approx(200 * 10**6, rel=0.02)


@pytest.mark.reader
@pytest.mark.parametrize(
    "flags", ["", "-fno-pie -no-pie", "-fno-plt -Wl,-z,now,-z,noseparate-code"]
)
def test_every_native_allocator(lab, flags):
    check_blocks(lab.record(build(BLOCKS, flags=flags.split()), flags=["--memory", "-q"]))


@pytest.mark.parametrize("order", ["{shim}:{other}", "{other}:{shim}"])
@pytest.mark.parametrize("other", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_beside_another_malloc(lab, other, order):
    env = ON | {"LD_PRELOAD": order.format(shim=SHIM, other=library(other))}
    quiet = {"TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD": 2**63 - 1}
    check_blocks(lab.preload(build(BLOCKS), env=env | quiet))


def test_beside_a_sanitizer(lab):
    env = {
        "LD_PRELOAD": f"{library('libasan.so')}:{SHIM}",
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:log_path=asan",
    }
    # Its strdup allocates without calling malloc.
    check_blocks(lab.preload(build(BLOCKS), "no bad_alloc", env=ON | env), "hold_strdup")


WHOSE_MALLOC = """\
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int main(void) { Dl_info at; dladdr(malloc, &at); puts(at.dli_fname); }
"""


def test_without_the_option_no_call_passes_through_the_shim(lab):
    program = build(lab.write("whose.c", WHOSE_MALLOC))
    capture = lab.preload(program)
    assert "libc.so" in capture.result.stdout
    assert "--memory" in lab.pyshim("report", capture, "--view", "memory", status=1).stderr
    assert "libpyshim.so" in lab.preload(program, env=ON).result.stdout


NUMPY = """\
import numpy as np
def main():
    for _ in range(20):
        np.ones(2_000_000).sum()  # temporary
    zeros = np.zeros(50_000_000)  # zeros
    read = np.zeros(10_000_000)  # only_read
    read.sum()
    half = np.empty(8_000_000)  # half
    half[:4_000_000] = 1
    small = [np.ones(5000) for _ in range(1000)]  # small
    ones = np.ones(12_000_000)  # ones
main()
"""


@pytest.mark.reader
def test_untouched_arrays_are_not_taken_for_the_culprit(lab):
    script = lab.write("app.py", NUMPY)
    env = {"NUMPY_MADVISE_HUGEPAGE": 0, "OPENBLAS_NUM_THREADS": 1}
    capture = lab.preload(find_python("system"), script, env=ON | env)
    lines = named_lines(capture, script)
    peak = {"zeros": 400e6, "only_read": 80e6, "half": 64e6, "small": 40e6, "ones": 96e6}
    assert column(lines, "peak") == approx(peak | {"temporary": 0}, rel=0.02, abs=MIB / 10)
    resident = peak | {"temporary": 0, "zeros": 0, "only_read": 0, "half": 32e6}
    assert column(lines, "resident") == approx(resident, rel=0.1, abs=3 * MIB)
    assert lines["temporary"]["allocated_bytes"] == approx(20 * 16e6, rel=0.01)
    assert sum(column(lines, "leaked").values()) < MIB

    tables = view(capture)
    assert "np.ones(12_000_000)" in tables["rows"][0]["source"]
    assert [row["line"] for row in tables["untouched"]] == [5, 6]
    reached = re.search(r"resident size .* (\d+) MiB", capture.report("--view", "memory"))
    assert 168e6 < int(reached[1]) * MIB < 250e6


LEAK = """\
import time
table = [b"%99d" % i for i in range(50_000)]  # table
leak, cache = [], [None] * 50
unit = b"x"
start = time.monotonic()
step = 0
while time.monotonic() < start + 1.5 or step < 3000:
    step += 1
    work = [unit * 1000 for _ in range(100)]  # temporary
    cache[step % 50] = unit * 100_000  # cache
    leak.append(unit * 3000)  # leak
    time.sleep(0.0003)
print(step)
"""


@pytest.mark.reader
def test_a_slow_leak_is_measured_and_pointed_out(lab):
    script = lab.write("app.py", LEAK)
    capture = lab.preload(find_python("3.13"), script, env=ON)
    leaked = column(named_lines(capture, script), "leaked")
    assert leaked["leak"] == approx(int(capture.result.stdout) * 3041, rel=0.1)
    assert [row["line"] for row in view(capture)["growing"]] == [11]
    assert re.search(r"keep growing\n.*\n.*app.py:11", capture.report("--view", "memory"))


SPIKE = """\
unit = b"x"
for step in range(60_000):
    unit * (1 << 20 if step % 10 == 0 else 5000)  # churn
    if step == 30_000:
        bytes(200 << 20)  # spike
text = ""
def append(text):
    for _ in range(2_000_000):
        text += "x"  # text
    return text
text = append(text)
"""


def test_churn_keeps_the_capture_small_and_the_peak_true(lab):
    script = lab.write("app.py", SPIKE)
    capture = lab.preload(find_python("3.13"), script, env=ON | {"PYSHIM_RATE": 10})
    lines = named_lines(capture, script)
    assert lines["spike"]["peak_bytes"] == approx(200 * MIB, abs=100)
    assert lines["churn"]["peak_bytes"] == 0
    assert lines["churn"]["allocated_bytes"] == approx(6000 * MIB + 54_000 * 5033, rel=0.01)
    assert lines["text"]["leaked_bytes"] == approx(2e6, rel=0.1)
    assert lines["text"]["allocated_bytes"] < 1000 * 2e6
    assert capture.info["lost"] == 0
    assert capture.path.stat().st_size < 100_000


FORK = """\
import os
parent = [b"%99d" % i for i in range(100_000)]  # parent
ready, done = os.pipe(), os.pipe()
if os.fork() == 0:
    parent.clear()
    child = [b"%199d" % i for i in range(100_000)]  # child
    os.write(ready[1], b".")
    os.read(done[0], 1)
    os._exit(0)
os.read(ready[0], 1)
later = b"x" * (5 << 20)  # later
os.write(done[1], b".")
print(os.wait()[0])
"""


@pytest.mark.reader
def test_a_forked_child_counts_only_its_own(lab):
    script = lab.write("app.py", FORK)
    capture = lab.preload(find_python("3.12"), script, env=ON)
    truth = {"parent": 14e6, "child": 24e6, "later": 5 * MIB}
    assert column(named_lines(capture, script), "peak") == approx(truth, rel=0.1)
    child = named_lines(capture, script, options=["--process", capture.result.stdout.strip()])
    assert column(child, "peak") == approx({"parent": 0, "child": 24e6, "later": 0}, rel=0.1)


FORKS = """\
import os, threading
stop = False
def churn():
    while not stop:
        [bytearray(size) for size in (100, 5000, 100_000, 2 << 20)]
threads = [threading.Thread(target=churn) for _ in range(3)]
for thread in threads:
    thread.start()
for _ in range(20):
    if os.fork() == 0:
        [bytearray(size) for size in (100, 5000, 100_000, 2 << 20) * 5]
        os._exit(0)
    assert os.wait()[1] == 0
stop = True
"""


def test_forks_while_other_threads_allocate(lab):
    capture = lab.preload(find_python("3.14t"), "-Wignore", lab.write("app.py", FORKS), env=ON)
    assert capture.info["complete"]
    assert capture.folded("--metric", "allocated").weight("app.py:11") > 20 * 10 * MIB


KILLED = """\
import os, signal
modest = [b"%99d" % i for i in range(50_000)]  # modest
hog = [b"%999d" % i for i in range(100_000)]  # hog
last = b"x" * (30 << 20)  # last
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.reader
def test_a_killed_process_shows_who_held_its_memory(lab):
    script = lab.write("app.py", KILLED)
    capture = lab.preload(find_python("3.13"), script, env=ON, status=-signal.SIGKILL)
    wait_for(lambda: not lab.readers())
    lines = named_lines(capture, script)
    truth = approx({"modest": 7e6, "hog": 104e6, "last": 30 * MIB}, rel=0.1)
    assert column(lines, "peak") == truth
    assert column(lines, "leaked") == truth


STALLED = """\
import sys
kept = [b"x" * (1 << 20) for _ in range(20)]  # kept
freed = [b"%999d" % i for i in range(50_000)]  # freed
print(flush=True)
sys.stdin.readline()
for _ in range(5000):
    bytes(40 << 20)
del freed
print(flush=True)
sys.stdin.readline()
"""


def test_a_stopped_reader_stalls_nobody_and_misses_no_free(lab):
    script, capture = lab.write("app.py", STALLED), lab.capture()
    env = ON | {"LD_PRELOAD": SHIM, "PYSHIM_OUTPUT": capture.path}
    program = lab.start(find_python("3.13"), script, env=env, stdin=subprocess.PIPE)
    program.stdout.readline()
    (reader,) = lab.readers()
    os.kill(reader, signal.SIGSTOP)
    print(file=program.stdin, flush=True)
    program.stdout.readline()
    os.kill(reader, signal.SIGCONT)
    program.communicate("\n")
    assert capture.info["lost"] > 0
    leaked = column(named_lines(capture, script), "leaked")
    assert leaked == approx({"kept": 20 * MIB, "freed": 0}, rel=0.01)


@pythons("3.8", "3.11", "3.12", "3.13")
def test_a_host_that_loads_python_late_and_restarts_it(lab, python):
    scripts = [
        f"def {name}(): return [b'%99d' % i for i in range({count})]\nkept = {name}()"
        for name, count in (("earlier", 200_000), ("later", 100_000))
    ]
    host = build("memory_host.c", flags=["-ldl"])
    capture = lab.preload(host, python.libpython, *scripts, env=ON | python.embed_env)
    peak, leaked = (capture.folded("--metric", metric) for metric in ("peak", "leaked"))
    assert (peak.weight("earlier"), peak.weight("later")) == approx((28e6, 0), rel=0.1)
    assert (leaked.weight("earlier"), leaked.weight("later")) == approx((0, 14e6), rel=0.1, abs=1e5)


ROTATED = """\
import os, time
def next_window():
    count = len(os.listdir("windows"))
    while len(os.listdir("windows")) < count + 2:
        sum(range(10000))
        time.sleep(0.005)
kept = [b"%99d" % i for i in range(100_000)]  # kept
freed = b"x" * (30 << 20)  # freed
next_window()
del freed
late = b"x" * (5 << 20)  # late
next_window()
"""


@pytest.mark.reader
def test_windows_stand_alone_and_add_up(lab):
    script = lab.write("app.py", ROTATED)
    flags = ["--memory", "--rotate", "1s", "-o", "windows"]
    lab.pyshim("record", *flags, "--", find_python("3.13"), script)
    windows = sorted((lab.dir / "windows").glob("*.pyshim"))
    lab.pyshim("merge", windows[-1], windows[0], "-o", "ends.pyshim")
    at_end = approx({"kept": 14e6, "freed": 0, "late": 5 * MIB}, rel=0.1)
    for path in ("windows", windows[-1], "ends.pyshim"):
        assert column(named_lines(lab.capture(path), script), "leaked") == at_end
    at_peak = approx({"kept": 14e6, "freed": 30 * MIB, "late": 0}, rel=0.1)
    for path in ("windows", windows[0], "ends.pyshim"):
        assert column(named_lines(lab.capture(path), script), "peak") == at_peak
    assert lab.capture(windows[-1]).folded("--metric", "leaked").weight("app.py:7", "Bytes") > 1e7


RESIDENT = """\
import sys, threading
count = int(sys.argv[1])
barrier = threading.Barrier(count)
def work():
    kept = [(str(i), i) for i in range(1_200_000 // count)]
    barrier.wait()
    if barrier.wait() == 0:
        print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
    barrier.wait()
for _ in range(count):
    threading.Thread(target=work).start()
"""


@pytest.mark.parametrize("threads", [1, 40])
def test_the_resident_size_hardly_grows(lab, threads):
    command = find_python("3.13"), lab.write("app.py", RESIDENT), threads
    bare_kib = int(lab.run(*command).stdout)
    assert int(lab.preload(*command, env=ON).result.stdout) - bare_kib < 8 * 1024


@pytest.mark.reader
def test_the_metrics_reach_source_diff_and_exports(lab):
    script = lab.write("app.py", "import sys\nkept = b'x' * (int(sys.argv[1]) << 20)\n")
    old, new = (lab.preload(find_python("3.13"), script, size, env=ON) for size in (10, 50))
    assert re.search(r"50.0 MiB.*kept = ", lab.pyshim("source", "app.py", new).stdout)
    assert re.search(r"Memory: .*\n.*\n *50.0 MiB .*app.py:2", new.report())
    for metric in ("peak", "allocated", "leaked"):
        assert "+40.0 MiB" in lab.pyshim("diff", old, new, "--metric", metric).stdout
        assert "50.0 MiB" in new.report("--view", "top-down", "--metric", metric)
        for form in ("pprof", "speedscope", "chrome", "html"):
            lab.pyshim("export", new, "--format", form, "--metric", metric, "-o", form)
        events = json.loads((lab.dir / "chrome").read_text())["traceEvents"]
        largest = max(one["args"]["bytes"] for one in events if one["ph"] == "i")
        assert largest == approx(50 * MIB, abs=100)
        (profile,) = json.loads((lab.dir / "speedscope").read_text())["profiles"]
        assert (profile["unit"], max(profile["weights"])) == ("bytes", approx(50 * MIB, abs=100))
