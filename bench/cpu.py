"""All the CPU time that a sample costs: the program's, the profiler's own and one report's.

The loop does a fixed time of work, which it measures between the gaps, so the difference from a
run without a profiler does not depend on how fast the machine is at that moment.
"""

from collections.abc import Iterator

from harness import PYTHON, QUICK, RATE, table
from profilers import PYSHIM_PRELOAD, SAMPLERS, Profile, bare, installed, number_after, pyshim, spin

SECONDS = 3 if QUICK else 30
ROUNDS = 1 if QUICK else 3
PEER_SECONDS = 1 if QUICK else 5
# Stopped at each sample for most of a period, the program takes many times as long.
PY_SPY_SHARE = 0.2


def cost_us(profile: Profile, baseline: Profile) -> float:
    return (profile.cpu_s - baseline.cpu_s) / profile.samples * 1e6


def floor(seconds: float, threads: int = 1) -> Profile:
    profile = bare(PYTHON, [*spin(seconds, threads=threads), "floor"])
    profile.samples = round(RATE * profile.cpu_s)
    return profile


def rows() -> Iterator[list[str]]:
    # The host's own interrupts vary by a tenth of the floor from run to run, so each of these
    # three is the median of its rounds.
    rounds = [
        (bare(PYTHON, spin(SECONDS)), floor(SECONDS), pyshim(PYTHON, spin(SECONDS)))
        for _ in range(ROUNDS)
    ]
    baseline, least, ours = (
        sorted(profiles, key=lambda profile: profile.cpu_s)[ROUNDS // 2]
        for profiles in zip(*rounds, strict=True)
    )
    least_us = cost_us(least, baseline)

    def row(name: str, seconds: float, profile: Profile, baseline: Profile) -> list[str]:
        apart_s = profile.run.orphans_cpu_s, profile.report.cpu_s if profile.report else 0
        return [
            name,
            f"{seconds:g}",
            f"{profile.samples:,}",
            f"{number_after('pause_us', profile.run.stdout):.1f}",
            f"{cost_us(profile, baseline):.1f}",
            f"{cost_us(profile, baseline) / least_us:.2f}",
            *(f"{cpu_s / profile.samples * 1e6:.1f}" if cpu_s else "" for cpu_s in apart_s),
            f"{profile.bytes / profile.samples:,.1f}",
        ]

    yield row("Empty handler: the floor", SECONDS, least, baseline)
    yield row("pyshim", SECONDS, ours, baseline)
    baselines: dict[tuple[object, float], Profile] = {}
    for peer in installed(PYSHIM_PRELOAD, *SAMPLERS):
        seconds = PEER_SECONDS * (PY_SPY_SHARE if peer.program == "py-spy" else 1)
        if (peer.python, seconds) not in baselines:
            baselines[peer.python, seconds] = bare(peer.python, spin(seconds))
        profile = peer.profile(peer.python, spin(seconds))
        yield row(peer.name, seconds, profile, baselines[peer.python, seconds])

    seconds = 2 * PEER_SECONDS
    baseline = bare(PYTHON, spin(seconds, threads=64))
    yield row("The floor, 64 threads", seconds, floor(seconds, 64), baseline)
    yield row("pyshim, 64 threads", seconds, pyshim(PYTHON, spin(seconds, threads=64)), baseline)


table(
    f"Cost of a sample at {RATE} Hz, 30 Python frames deep; times in us",
    ["Tool", "Seconds", "Samples", "Pause", "All CPU", "x floor", "Reader", "Report", "Bytes"],
    rows(),
)
