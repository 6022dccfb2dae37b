"""pyshim and its peers, each run the same way: on a Python command line, through to a report."""

import json
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import PYSHIM, PYTHON, RATE, SCRATCH, WORKLOADS, Run, Word, build, run, shim_env

OUTPUT = SCRATCH / "profile.out"
# On a deep stack, py-spy at this rate hardly lets the program run.
PATIENCE_S = 15


@dataclass
class Profile:
    run: Run
    report: Run | None = None  # the further command that makes the output readable, if one is due
    samples: int = 0
    lost: int = 0

    def __post_init__(self) -> None:
        self.bytes = OUTPUT.stat().st_size if OUTPUT.exists() else 0
        OUTPUT.unlink(missing_ok=True)

    @property
    def cpu_s(self) -> float:
        return self.run.cpu_s + (self.report.cpu_s if self.report else 0)


def number_after(label: str, text: str) -> float:
    match = re.search(re.escape(label) + r" *([\d.]+)", text)
    if not match:
        raise RuntimeError(f"no '{label}' in:\n{text[-2000:]}")
    return float(match[1])


def bare(python: Path, arguments: Sequence[Word]) -> Profile:
    return Profile(run(python, *arguments))


def pyshim(python: Path, arguments: Sequence[Word], **settings: Word) -> Profile:
    result = run(python, *arguments, env=shim_env(OUTPUT.name, **settings))
    report = run(PYSHIM, "report", OUTPUT)
    info = json.loads(run(PYSHIM, "info", OUTPUT, "--json").stdout)
    return Profile(result, report, info["samples"], info["lost"])


def pyshim_record(python: Path, arguments: Sequence[Word]) -> Profile:
    return Profile(run(PYSHIM, "record", "-o", OUTPUT, "--", python, *arguments))


def perf(python: Path, arguments: Sequence[Word]) -> Profile:
    options = ["-N", "-e", "cpu-clock:u", "-F", str(RATE), "--call-graph", "dwarf"]
    result = run("perf", "record", *options, "-o", OUTPUT, python, "-X", "perf", *arguments)
    report = run("perf", "script", "-i", OUTPUT)
    return Profile(result, report, report.stdout.count("cpu-clock:u:"))


def py_spy(python: Path, arguments: Sequence[Word]) -> Profile:
    options = ["--native", "--rate", str(RATE), "--format", "raw"]
    # It often exits with 1 after writing a good profile, having lost track of its child.
    command = ["timeout", "--signal=INT", str(PATIENCE_S), "py-spy", "record", *options]
    result = run(*command, "-o", OUTPUT, "--", python, *arguments, check=False)
    count = re.search(r"Samples: (\d+)", result.stdout)
    return Profile(result, samples=int(count[1]) if count else 0)


def austin(python: Path, arguments: Sequence[Word]) -> Profile:
    result = run("austin", "-i", 10**6 // RATE, "-o", OUTPUT, python, *arguments, check=False)
    return Profile(result, samples=OUTPUT.read_bytes().count(b"\nP") if OUTPUT.exists() else 0)


def tachyon(python: Path, arguments: Sequence[Word]) -> Profile:
    options = ["-r", str(RATE), "--collapsed", "-o", str(OUTPUT)]
    result = run(python, "-m", "profiling.sampling", "run", *options, *arguments)
    return Profile(result, samples=int(number_after("Captured", result.stdout.replace(",", ""))))


def scalene(python: Path, arguments: Sequence[Word]) -> Profile:
    options = ["--cpu", "--cli", "--json", "--outfile", str(OUTPUT)]
    return Profile(run(python, "-m", "scalene", *options, *arguments))


def memray(python: Path, arguments: Sequence[Word]) -> Profile:
    return Profile(run(python, "-m", "memray", "run", "--native", "-q", "-o", OUTPUT, *arguments))


@dataclass
class Profiler:
    name: str
    profile: Callable[[Path, Sequence[Word]], Profile]
    program: str  # must be on PATH
    own_python: bool = False  # it runs only in the interpreter installed beside `program`

    @property
    def python(self) -> Path:
        return (
            Path(shutil.which(self.program) or "").with_name("python3")
            if self.own_python
            else PYTHON
        )


PYSHIM_PRELOAD = Profiler("pyshim", pyshim, "python3")
PYSHIM_RECORD = Profiler("pyshim record", pyshim_record, "python3")
SAMPLERS = [
    Profiler("perf, DWARF", perf, "perf"),
    Profiler("py-spy --native", py_spy, "py-spy"),
    Profiler("Austin", austin, "austin"),
    Profiler("Tachyon", tachyon, "python3.15", own_python=True),
]
SCALENE = Profiler("Scalene --cpu", scalene, "scalene", own_python=True)
MEMRAY = Profiler("memray --native", memray, "memray", own_python=True)


def installed(*profilers: Profiler) -> list[Profiler]:
    for profiler in profilers:
        if not shutil.which(profiler.program):
            print(f"\nLeaving out {profiler.name}: `make bench-peers` installs it.")
    return [profiler for profiler in profilers if shutil.which(profiler.program)]


def spin(seconds: float, frames: int = 30, threads: int = 1) -> list[Word]:
    """The arguments that run the clock-reading loop. With "floor" added, it runs the floor."""
    return [WORKLOADS / "spin.py", build("spin.c", "spin.so"), seconds, frames, threads, RATE]
