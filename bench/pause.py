"""How long a sample stops the program, beside an empty handler on the same clock."""

import re
from collections import Counter
from pathlib import Path

from harness import PYTHON, QUICK, SCRATCH, Word, interpreters, medians, run, shim_env, table
from profilers import number_after, spin

ROUNDS = 1 if QUICK else 3
SECONDS = 0.3


def pause_us(python: Path, arguments: list[Word], env: dict[str, Word] | None = None) -> float:
    return number_after("pause_us", run(python, *arguments, env=env).stdout)


def row(label: str, python: Path, frames: int, threads: int = 1) -> list[str]:
    arguments = spin(max(SECONDS, threads * 0.05), frames, threads)
    floor, shim = medians(
        ROUNDS,
        {
            "floor": lambda: pause_us(python, [*arguments, "floor"]),
            "shim": lambda: pause_us(python, arguments, shim_env()),
        },
    ).values()
    return [
        label,
        f"{frames:,}",
        str(threads),
        f"{floor:.1f}",
        f"{shim:.1f}",
        f"{shim - floor:+.1f}",
    ]


def system_calls() -> list[object]:
    """Counts what lies between a perf clock's signal and its return, late in a run."""
    log = SCRATCH / "strace.log"
    # Each stop for strace is a context switch, and so many would turn the perf clock off.
    variables = [f"-E{name}={value}" for name, value in shim_env(CLOCK="perf").items()]
    run("strace", "-o", log, *variables, PYTHON, *spin(1))
    samples = re.findall(r"si_code=(?:POLL_IN|0x1)\b.*\n((?:.*\n)*?)rt_sigreturn", log.read_text())
    warm = samples[len(samples) // 2 :]
    calls = Counter(re.findall(r"^\w+", "".join(warm), re.M))
    return [len(warm), ", ".join(f"{count} {name}" for name, count in calls.items()) or "none"]


cases = [("default", PYTHON, 30, 1), ("default", PYTHON, 1000, 1), ("default", PYTHON, 30, 64)]
for version, path in interpreters().items():
    cases += [(version, path, frames, 1) for frames in ([30] if QUICK else [30, 1000])]
table(
    "Median pause of a sample, in us",
    ["Interpreter", "Python frames", "Threads", "Floor", "pyshim", "Above the floor"],
    (row(*case) for case in cases),
)
table("System calls in warm user-time samples", ["Samples", "Calls in all"], [system_calls()])
