"""What --memory costs when it is on, beside memray and Scalene, and when it is off."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from harness import PYTHON, QUICK, WORKLOADS, Word, build, medians, run, shim_env, table
from profilers import MEMRAY, OUTPUT, Profile, Profiler, bare, installed, number_after, pyshim

ROUNDS = 1 if QUICK else 5
TIMES = 1 if QUICK else 4  # long enough for start-up to fade
JOBS = ["syntax_trees", "word_index", "records", "documents"]
LOOPS = ["small_objects", "temporaries", "trees", "buffers", "growing_heap"]


def scalene(python: Path, arguments: Sequence[Word]) -> Profile:
    written = OUTPUT.with_suffix(".json")
    options = ["--cpu", "--memory", "--cli", "--json", "--outfile", str(written)]
    result = run(python, "-m", "scalene", *options, *arguments)
    written.rename(OUTPUT)
    return Profile(result)


def fastest(profiles: list[Profile], cost: Callable[[Profile], float]) -> float:
    return min(map(cost, profiles))


def resident_mib(profile: Profile) -> float:
    return number_after("VmHWM:", profile.run.stdout) / 1024


def own_row(program: str) -> list[str]:
    arguments: list[Word] = [WORKLOADS / "allocate.py", program, TIMES]
    empty_hook = build("empty_hook.c", "empty_hook.so")
    alone = bare(PYTHON, arguments)
    rounds = [
        (
            pyshim(PYTHON, arguments),
            pyshim(PYTHON, [*arguments, empty_hook]),
            pyshim(PYTHON, arguments, MEMORY=1),
        )
        for _ in range(ROUNDS)
    ]
    cpu, floor, memory = map(list, zip(*rounds, strict=True))

    def added(profiles: list[Profile], cost: Callable[[Profile], float]) -> str:
        return f"{fastest(profiles, cost) / fastest(cpu, cost) - 1:+.1%}"

    return [
        *(program, f"{alone.run.wall_s:.2f}"),
        *(added(profiles, lambda one: one.run.wall_s) for profiles in (floor, memory)),
        added(memory, lambda one: one.run.cpu_s),
        f"{resident_mib(alone):.0f}",
        f"{max(map(resident_mib, memory)) - resident_mib(alone):+.1f}",
        *(f"{memory[-1].bytes / 1024:.0f}", str(sum(one.lost for one in memory))),
    ]


def peer_cells(program: str, peers: list[Profiler]) -> Iterator[str]:
    arguments: list[Word] = [WORKLOADS / "allocate.py", program, 1]
    for peer in peers:
        alone, profile = bare(peer.python, arguments), peer.profile(peer.python, arguments)
        yield f"{profile.run.wall_s / alone.run.wall_s - 1:+.0%}"
        yield f"{profile.bytes / 1024:,.0f}"


def loop_rows() -> Iterator[list[str]]:
    loop = build("malloc_loop.c", "malloc_loop")
    times = medians(
        ROUNDS,
        {
            "Bare": lambda: float(run(loop).stdout),
            "pyshim": lambda: float(run(loop, env=shim_env()).stdout),
            "pyshim --memory": lambda: float(run(loop, env=shim_env(MEMORY=1)).stdout),
        },
    )
    for name, time_ns in times.items():
        yield [name, f"{time_ns:.2f}", f"{time_ns / times['Bare'] - 1:+.1%}"]


def memray_all(python: Path, arguments: Sequence[Word]) -> Profile:
    options = ["--native", "--trace-python-allocators", "-q", "-o", str(OUTPUT)]
    return Profile(run(python, "-m", "memray", "run", *options, *arguments))


table(
    f"What --memory adds to CPU mode, the fastest of {ROUNDS} runs each",
    [
        *("Program", "Bare, s", "An empty hook", "Time", "CPU, with the reader's"),
        *("Bare resident, MiB", "Added to bare", "Capture, KiB", "Lost"),
    ],
    map(own_row, JOBS + LOOPS),
)
table("A tight loop of malloc(64) and free", ["Run", "A pair, ns", "Added"], loop_rows())
PEERS = installed(
    MEMRAY,
    Profiler("memray --native with small objects", memray_all, "memray", own_python=True),
    Profiler("Scalene", scalene, "scalene", own_python=True),
)
table(
    "What the peers add to a bare run. Without its further option, memray sees no small objects",
    ["Program", *(title for peer in PEERS for title in (peer.name, "Output, KiB"))],
    ([program, *peer_cells(program, PEERS)] for program in JOBS[: 1 if QUICK else None]),
)
