"""Whole programs that pyshim was not tuned to, under each profiler."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from harness import PYTHON, QUICK, SCRATCH, WORKLOADS, Word, build, run, table
from profilers import (
    MEMRAY,
    PATIENCE_S,
    PYSHIM_PRELOAD,
    SAMPLERS,
    SCALENE,
    Profile,
    Profiler,
    bare,
    installed,
    pyshim,
)

ROUNDS = 1 if QUICK else 3
HOST_COPIES = 40
PROGRAMS = [
    *("pytest_run", "pandas_job", "large_import", "web_server"),
    *("cpp_host", "deep_stacks", "many_threads", "short_processes"),
]


def build_host() -> Path:
    config = PYTHON.resolve().with_name("python3-config")
    part = build("host.cpp", "host.o", "-c", *run(config, "--includes").stdout.split())
    prefix = run(config, "--prefix").stdout.strip()
    libraries = run(config, "--embed", "--ldflags").stdout.split()
    run("c++", *[part] * HOST_COPIES, *libraries, f"-Wl,-rpath,{prefix}/lib", "-o", "host")
    return SCRATCH / "host"


def command(program: str, profiler: Profiler) -> tuple[Path, list[Word]]:
    hosted = program == "cpp_host" and not profiler.own_python
    return HOST if hosted else profiler.python, [WORKLOADS / "everyday.py", program]


def ratios(profiles: list[Profile], baselines: list[Profile]) -> tuple[float, float]:
    pairs = list(zip(profiles, baselines, strict=True))
    return (
        statistics.median(one.run.wall_s / other.run.wall_s for one, other in pairs),
        statistics.median(one.cpu_s / other.cpu_s for one, other in pairs),
    )


def own_row(program: str) -> list[str]:
    python, arguments = command(program, PYSHIM_PRELOAD)
    bare(python, arguments)
    pairs = [(pyshim(python, arguments), bare(python, arguments)) for _ in range(ROUNDS)]
    wall, cpu = ratios([pair[0] for pair in pairs], [pair[1] for pair in pairs])
    last, baseline = pairs[-1]
    assert last.report
    return [
        *(program, f"{baseline.run.wall_s:.2f}", f"{wall:.2f}", f"{cpu:.2f}"),
        *(f"{last.run.orphans_cpu_s * 1000:.0f}", f"{last.report.wall_s * 1000:.0f}"),
        *(f"{last.samples:,}", str(last.lost), f"{last.bytes / 1024:.0f}"),
    ]


def peer_cells(program: str, peers: list[Profiler]) -> Iterator[str]:
    baselines: dict[Path, Profile] = {}
    for peer in peers:
        python, arguments = command(program, peer)
        try:
            if python not in baselines:
                baselines[python] = bare(python, arguments)
        except RuntimeError:
            yield "n/a"
            continue
        try:
            profile = peer.profile(python, arguments)
        except RuntimeError:
            yield "failed"
            continue
        wall, cpu = ratios([profile], [baselines[python]])
        yield f"over {wall:.0f}" if profile.run.wall_s > PATIENCE_S else f"{wall:.2f} / {cpu:.2f}"


HOST = build_host()
table(
    f"Programs under pyshim (the C++ host has {HOST.stat().st_size >> 20} MiB)",
    [
        *("Program", "Bare, s", "Time ratio", "All CPU ratio", "Reader's CPU, ms", "Report, ms"),
        *("Samples", "Lost", "Capture, KiB"),
    ],
    map(own_row, PROGRAMS),
)
if not QUICK:
    PEERS = installed(*SAMPLERS, SCALENE, MEMRAY)
    table(
        "The same under the peers: time ratio / all CPU ratio (n/a: its interpreter cannot run it)",
        ["Program", *(peer.name for peer in PEERS)],
        ([program, *peer_cells(program, PEERS)] for program in PROGRAMS),
    )
