"""Builds the cases in workloads/safety, and compares their runs with and without the profiler."""

import difflib
import functools
import re
import signal

import pytest
from harness import SHIM, WORKLOADS, build, need

PERF_EVENT_OPEN = 298
GUESTS = WORKLOADS / "safety" / "guests"
SOURCES = sorted((WORKLOADS / "safety").glob("*.c"))
CASES = [name for path in SOURCES for name in re.findall(r"^CASE\((\w+)", path.read_text(), re.M)]

# Each of these adds hooks, which walk stacks outside the handler.
MODES = [{}, {"PYSHIM_WALL": 1}, {"PYSHIM_MEMORY": 1}]

# The cases that are too slow to run twice, with the values that they print.
HEAVY = {
    "creates_and_joins_100000_threads": ["1"],
    "execs_itself_2000_times": ["2", "20000"],
    "forks_while_threads_start_and_load": ["0"],
    "keeps_2000_threads_with_256_descriptors": ["1", "253"],
}


def plugin():
    return build("safety/plugin.cpp", output="plugin.so")


@functools.cache
def program():
    # Bound at load, since lazy binding needs more stack than some cases leave.
    link = f"-Wl,-z,now,--enable-new-dtags,-rpath,{plugin().parent}"
    flags = ["-D_GNU_SOURCE", link, "-lstdc++", "-ldl"]
    return build(*SOURCES, "safety/plugin.cpp", flags=flags, output="cases", compiler="gcc")


def heed_ctrl_c():
    """For preexec_fn. A shell's background jobs ignore SIGINT, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def burned_us(result):
    return 1000 * sum(map(int, re.findall(r"^burned (\d+)$", result.stderr, re.M)))


def run_both_ways(lab, *command, env=None, rate=10000, **options):
    """The capture of a command whose output and status are those of an unprofiled run."""
    plain = lab.run(*command, env=env, **{"status": 0} | options)
    options["status"] = plain.returncode
    capture = lab.preload(*command, env={"PYSHIM_RATE": rate} | (env or {}), **options)
    difference = difflib.unified_diff(*(r.stdout.splitlines() for r in (plain, capture.result)))
    assert capture.result.stdout == plain.stdout, "\n".join(difference)
    assert "pyshim:" not in capture.result.stderr
    return capture


def confine(*rules):
    """The start of a command that runs the rest under these rules of confine.c."""
    return [build("safety/guests/confine.c"), *rules]


def isolate(lab, setup=":"):
    """The start of a command that runs the rest as process 1, with mounts of its own, after the
    shell command `setup`."""
    command = [need("unshare"), "--map-root-user", "--pid", "--kill-child", "--mount-proc"]
    if lab.run(*command, "true", status=None).returncode:
        pytest.skip("this machine allows no user namespaces")
    return [*command, "sh", "-c", f'{setup} && exec "$@"', "sh"]


def preload_after(lab, prefix, *command, env=None, **options):
    """Like lab.preload, but the commands in `prefix` are not profiled."""
    capture = lab.capture()
    env = {"LD_PRELOAD": SHIM, "PYSHIM_OUTPUT": capture.path} | (env or {})
    variables = [f"{name}={value}" for name, value in env.items()]
    capture.result = lab.run(*prefix, "env", *variables, *command, **options)
    return capture
