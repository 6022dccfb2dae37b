"""What profiling adds to the start and the end of a run."""

import statistics
from collections.abc import Iterator
from functools import partial

from harness import (
    PYSHIM,
    PYTHON,
    QUICK,
    SCRATCH,
    WORKLOADS,
    Word,
    medians,
    run,
    shim_env,
    table,
)
from profilers import PYSHIM_PRELOAD, PYSHIM_RECORD, SAMPLERS, Profiler, installed

ROUNDS = 5 if QUICK else 31
PROCESSES = 200 if QUICK else 1000


def empty_program(profiler: Profiler) -> list[str]:
    # Tachyon takes only a file.
    (SCRATCH / "empty.py").touch()
    arguments = ["empty.py"] if profiler.own_python else ["-c", "pass"]
    without, with_it = medians(
        ROUNDS if profiler is PYSHIM_PRELOAD else ROUNDS // 4,
        {
            "without": lambda: run(profiler.python, *arguments).wall_s * 1000,
            "with": lambda: profiler.profile(profiler.python, arguments).run.wall_s * 1000,
        },
    ).values()
    return [profiler.name, f"{without:.1f}", f"{with_it:.1f}", f"{with_it / without:.2f}"]


def short_processes(name: str, step: str) -> list[str]:
    def each_ms(profiled: bool) -> float:
        one, many = (
            run("sh", "-c", f"{step}; " * count + ":", env=shim_env() if profiled else None).wall_s
            for count in (1, PROCESSES + 1)
        )
        return (many - one) / PROCESSES * 1000

    cases = {profiled: partial(each_ms, profiled) for profiled in (False, True)}
    without, with_it = medians(1 if QUICK else 3, cases).values()
    return [name, f"{without:.2f}", f"{with_it:.2f}", f"{with_it - without:+.2f}"]


def time_to_report() -> Iterator[list[str]]:
    """From the program's last statement, so that a wait at its exit counts too."""
    script = '"$@" && date +%s.%N && "$0" report > /dev/null && date +%s.%N'
    program: list[Word] = [PYTHON, WORKLOADS / "science.py", "--time"]
    variables = [f"{name}={value}" for name, value in shim_env().items()]
    spans = []
    for _ in range(1 if QUICK else 5):
        shim_env()
        output = run("sh", "-c", script, PYSHIM, "env", *variables, *program).stdout
        ended, exited, reported = map(float, output.split()[-3:])
        spans.append(((exited - ended) * 1000, (reported - exited) * 1000))
    yield [f"{statistics.median(span):.0f}" for span in zip(*spans, strict=True)]


table(
    "An empty program, in ms",
    ["Tool", "Without", "With", "Ratio"],
    map(empty_program, installed(PYSHIM_PRELOAD, PYSHIM_RECORD, *SAMPLERS)),
)
table(
    "Each further short process of a shell script, in ms",
    ["Process", "Without", "With pyshim", "Added"],
    (short_processes(*case) for case in [("fork and exec", "/bin/true"), ("fork", "(:)")]),
)
table(
    "Time to the report of a numpy and scipy program, in ms",
    ["From its last statement to its exit", "From its exit to the report's end"],
    time_to_report(),
)
