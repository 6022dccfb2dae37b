"""Each way of recording one program, and each way of reading what was recorded."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from harness import PYSHIM, PYTHON, QUICK, SCRATCH, WORKLOADS, Word, medians, run, shim_env, table
from profilers import Profile, bare, pyshim, pyshim_record

ROUNDS = 1 if QUICK else 3
PROGRAM: list[Word] = [WORKLOADS / "everyday.py", "pandas_job"]
MODES: dict[str, Callable[[], Profile]] = {
    "LD_PRELOAD": partial(pyshim, PYTHON, PROGRAM),
    "record": partial(pyshim_record, PYTHON, PROGRAM),
    "--clock timer": partial(pyshim, PYTHON, PROGRAM, CLOCK="timer"),
    "--rate 10000": partial(pyshim, PYTHON, PROGRAM, RATE=10000),
    "--wall": partial(pyshim, PYTHON, PROGRAM, WALL=1),
    "--memory": partial(pyshim, PYTHON, PROGRAM, MEMORY=1),
    "--paused": partial(pyshim, PYTHON, PROGRAM, PAUSED=1),
}


def recording() -> Iterator[list[str]]:
    bare(PYTHON, PROGRAM)
    cases: dict[str, Callable[[], Profile]] = {"bare": partial(bare, PYTHON, PROGRAM), **MODES}
    rounds = [{name: case() for name, case in cases.items()} for _ in range(ROUNDS)]
    for name in MODES:
        wall = sorted(one[name].run.wall_s / one["bare"].run.wall_s for one in rounds)
        cpu = sorted(one[name].cpu_s / one["bare"].cpu_s for one in rounds)
        yield [name, f"{wall[ROUNDS // 2]:.2f}", f"{cpu[ROUNDS // 2]:.2f}"]


def listed(command: str, heading: str) -> list[str]:
    """The names under a heading of a command's help."""
    section = run(PYSHIM, command, "--help").stdout.partition(f"\n{heading}:\n")[2]
    return re.findall(r"^  ([a-z-]+) ", section.partition("\n\n")[0], re.M)


def reading(*arguments: str) -> list[str]:
    def wall_ms() -> float:
        return run(PYSHIM, *arguments, SCRATCH / "all.pyshim").wall_s * 1000

    return [" ".join(arguments), f"{medians(ROUNDS, {'': wall_ms})['']:.0f}"]


table("Recording a pandas job", ["How", "Time ratio", "All CPU ratio"], recording())
run(PYTHON, *PROGRAM, env=shim_env("all.pyshim", RATE=10000, WALL=1, MEMORY=1))
table(
    "Reading its capture, taken at 10 kHz with --wall and --memory",
    ["Command", "Time, ms"],
    [
        reading("info"),
        reading("source", "pandas_job"),
        *(reading("report", "--view", view) for view in listed("report", "Views")),
        *(reading("export", "--format", name) for name in listed("export", "Formats")),
    ],
)
