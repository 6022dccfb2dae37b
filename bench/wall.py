"""What --wall costs on top of CPU mode, what its hooks cost when it is off, and the peers."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from harness import PYTHON, QUICK, WORKLOADS, Run, build, run, shim_env, table
from profilers import SAMPLERS, bare, installed, number_after

WAITING = WORKLOADS / "waiting.py"
ROUNDS = 7 if QUICK else 21
SCALE = 500 if QUICK else 1500
PEER_SCALE = SCALE if QUICK else 8000  # long enough for start-up and naming to fade
IDLE_SECONDS = 4 if QUICK else 20
PROGRAMS = {
    "server": "Threaded HTTP server",
    "locks": "Four threads, one lock",
    "calls": "Lock, read and write that never wait",
}
PEERS = installed(*(peer for peer in SAMPLERS if peer.program in ("py-spy", "python3.15")))


def profiled(program: str, size: int, wall: int) -> Run:
    return run(PYTHON, WAITING, program, size, env=shim_env(WALL=wall))


def steady_s(result: Run) -> float:
    return number_after("cpu_s", result.stdout)


def added(part: float, whole: float) -> str:
    return f"{100 * (part / whole - 1):+.1f}%"


def overhead_rows() -> Iterator[list[str]]:
    """Runs are compared in pairs, so that a change in the machine's speed falls on both."""
    for program, title in PROGRAMS.items():
        pairs = [[profiled(program, SCALE, wall) for wall in (0, 1)] for _ in range(ROUNDS)]
        own = median(steady_s(on) / steady_s(off) for off, on in pairs)
        whole = median(on.cpu_s / off.cpu_s for off, on in pairs)
        yield [title, added(own, 1), added(whole, 1)]


def hook_rows() -> Iterator[list[str]]:
    program = build("hooked.c", "hooked", "-ldl", "-Wl,-z,now")
    off, on = (run(program, env=shim_env(WALL=wall, RATE=1)).stdout for wall in (0, 1))
    for off_line, on_line in zip(off.splitlines(), on.splitlines(), strict=True):
        first, second, libc_ns, off_ns = off_line.split()
        on_libc_ns, on_ns = map(float, on_line.split()[2:])
        yield [
            f"{first} + {second}",
            libc_ns,
            added(float(off_ns), float(libc_ns)),
            f"{on_ns - on_libc_ns:+.1f} ns",
        ]


def idle_share(measure: Callable[[int], float]) -> str:
    """Of a core, from the difference between a long run and a short one."""
    return f"{100 * (measure(1 + IDLE_SECONDS) - measure(1)) / IDLE_SECONDS:.2f}%"


def peer_row(name: str, python: Path, measure: Callable[[str, int], Run]) -> list[str]:
    cells = [name]
    for program in ("server", "locks"):
        results = [
            (measure(program, PEER_SCALE), bare(python, [WAITING, program, PEER_SCALE]).run)
            for _ in range(3)
        ]
        ours, theirs = (min(pair[i].cpu_s for pair in results) for i in (0, 1))
        cells.append(added(ours, theirs))
    return [*cells, idle_share(lambda seconds: measure("idle", seconds).cpu_s)]


def peer_rows() -> Iterator[list[str]]:
    yield peer_row("pyshim --wall", PYTHON, functools.partial(profiled, wall=1))
    for peer in PEERS:
        yield peer_row(
            peer.name.split()[0],
            peer.python,
            functools.partial(peer_run, peer.program, peer.python),
        )


def peer_run(program: str, python: Path, *arguments: str | int) -> Run:
    """Each peer is asked for all threads, running or not, at its own default rate."""
    if program == "py-spy":
        options = ["--idle", "--threads", "--format", "raw", "-o", "peer.out", "--"]
        return run("py-spy", "record", *options, python, WAITING, *arguments, check=False)
    options = ["--all-threads", "--mode", "wall", "--collapsed", "-o", "peer.out"]
    return run(python, "-m", "profiling.sampling", "run", *options, WAITING, *arguments)


table(
    "CPU time that --wall adds to CPU mode",
    ["Program", "Its own", "With the reader"],
    overhead_rows(),
)
table("A pair of calls from C", ["Calls", "libc, ns", "--wall off", "--wall on"], hook_rows())
table(
    "All CPU time added to an unprofiled run, and the share of a core that 500 idle threads cost",
    ["Tool", "Server", "Locks", "Idle"],
    peer_rows(),
)
