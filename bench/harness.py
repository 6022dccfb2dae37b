"""What the benchmarks share. Each is a script that measures with run() and prints with table()."""

import contextlib
import ctypes
import functools
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

Word = str | Path | float
Key = TypeVar("Key")

WORKLOADS = Path(__file__).resolve().parent / "workloads"
BUILD = Path(os.environ.get("BENCH_BUILD", "build")).resolve()
SHIM = BUILD / "libpyshim.so"
PYSHIM = BUILD / "pyshim"
PYTHON = Path(shutil.which("python3") or "python3")
QUICK = bool(os.environ.get("BENCH_QUICK"))
RATE = 997

_scratch = tempfile.TemporaryDirectory(prefix="pyshim-bench-")
SCRATCH = Path(_scratch.name)

# Orphans, such as the reader, become this process's children, so that their CPU time is counted.
PR_SET_CHILD_SUBREAPER = 36
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


@dataclass
class Run:
    """What a command cost. Its orphans are waited for, but not in `wall_s`."""

    wall_s: float
    own_cpu_s: float
    orphans_cpu_s: float
    peak_bytes: int
    stdout: str
    stderr: str

    @property
    def cpu_s(self) -> float:
        return self.own_cpu_s + self.orphans_cpu_s


def start(
    *command: Word,
    env: Mapping[str, Word] | None = None,
    stdin: int = subprocess.DEVNULL,
    stdout: int | IO[bytes] = subprocess.PIPE,
    stderr: int | IO[bytes] | None = None,
) -> subprocess.Popen[str]:
    """Starts a command in SCRATCH, with `env` added to the environment."""
    return subprocess.Popen(
        [str(word) for word in command],
        cwd=SCRATCH,
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        text=True,
    )


def run(*command: Word, env: Mapping[str, Word] | None = None, check: bool = True) -> Run:
    """Runs a command in SCRATCH and waits for every child of this process."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        begun = time.perf_counter()
        process = start(*command, env=env, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - begun
        process.returncode = os.waitstatus_to_exitcode(status)
        orphans_cpu_s = reap_children()
        out.seek(0)
        err.seek(0)
        stdout, stderr = (file.read().decode(errors="replace") for file in (out, err))
    if check and process.returncode != 0:
        raise RuntimeError(f"{process.args!r} exited with {process.returncode}:\n{stderr[-2000:]}")
    cpu_s = usage.ru_utime + usage.ru_stime
    return Run(wall_s, cpu_s, orphans_cpu_s, usage.ru_maxrss * 1024, stdout, stderr)


def reap_children() -> float:
    cpu_s = 0.0
    try:
        while True:
            usage = os.wait4(-1, 0)[2]
            cpu_s += usage.ru_utime + usage.ru_stime
    except ChildProcessError:
        return cpu_s


def find_reader() -> int:
    """The process id of the reader that a running command has started."""
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if re.match(rf"\d+ \(pyshim\) . {os.getpid()} ", (folder / "stat").read_text()):
                return int(folder.name)
    raise RuntimeError("no reader is running")


def cpu_seconds(pid: int) -> float:
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    return time.clock_gettime(clock.value)


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def shim_env(name: str = "bench.pyshim", **settings: Word) -> dict[str, Word]:
    """The variables for a bare preload that writes SCRATCH/name: shim_env(WALL=1)."""
    (SCRATCH / name).unlink(missing_ok=True)
    variables: dict[str, Word] = {f"PYSHIM_{key}": value for key, value in settings.items()}
    return variables | {"LD_PRELOAD": SHIM, "PYSHIM_OUTPUT": SCRATCH / name}


@functools.cache
def build(source: str, output: str, *flags: str) -> Path:
    """Compiles a file of bench/workloads into SCRATCH; a shared library if `output` ends in .so."""
    compiler = "c++" if source.endswith(".cpp") else "cc"
    shared = ["-shared", "-fPIC"] if output.endswith(".so") else []
    run(compiler, "-O2", "-g", "-pthread", *shared, WORKLOADS / source, *flags, "-o", output)
    return SCRATCH / output


def interpreters() -> dict[str, Path]:
    """Every supported interpreter that `make bench` found, by version, oldest first."""
    probe = "import sys; print(*sys.version_info[:3], sys.abiflags.strip('m'))"
    found = []
    for path in os.environ.get("BENCH_PYTHONS", "").split() or [str(PYTHON)]:
        *numbers, flags = run(path, "-c", probe).stdout.rstrip("\n").split(" ")
        found.append(([int(number) for number in numbers], ".".join(numbers) + flags, Path(path)))
    return {label: path for numbers, label, path in sorted(found) if numbers >= [3, 7]}


def medians(rounds: int, cases: Mapping[Key, Callable[[], float]]) -> dict[Key, float]:
    """Takes the cases in turn, so that a change in the machine's speed falls on all alike."""
    results = [[measure() for measure in cases.values()] for _ in range(rounds)]
    return dict(zip(cases, map(statistics.median, zip(*results, strict=True)), strict=True))


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, a row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
