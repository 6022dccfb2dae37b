"""A pre-fork web server under load on loopback, sampled at 97 Hz.

Its throughput varies by more than sampling costs, so workloads/site_app.py measures the time that
is taken from it. Without a profiler that is the kernel's own interrupts, which are subtracted.
"""

import re
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from harness import (
    QUICK,
    WORKLOADS,
    Word,
    build,
    cpu_seconds,
    find_reader,
    reap_children,
    resident_bytes,
    shim_env,
    start,
    table,
)

RATE = 97
ROUNDS = 1 if QUICK else 3
WARM_UP_S = 1
LOAD_S = 2 if QUICK else 3
READER_WARM_UP_S = 2 if QUICK else 5
READER_LOAD_S = 3 if QUICK else 20
IDLE_S = 2 if QUICK else 10


@dataclass
class Server:
    address: str
    lost_percent: float = 0

    def load(self, seconds: int, path: str = "/") -> None:
        command = ["wrk", "-t1", "-c4", f"-d{seconds}s", self.address + path]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


@contextmanager
def gunicorn(env: Mapping[str, Word]) -> Iterator[Server]:
    env = {**env, "SPIN_LIBRARY": build("spin.c", "spin.so"), "PYTHONDONTWRITEBYTECODE": 1}
    options = ["--workers=2", "--bind=127.0.0.1:0", f"--pythonpath={WORKLOADS}"]
    with start("gunicorn", *options, "site_app", env=env, stderr=subprocess.PIPE) as process:
        assert process.stderr
        matches = (re.search(r"http://[\d.:]+", line) for line in process.stderr)
        server = Server(next(match[0] for match in matches if match))
        try:
            yield server
        finally:
            process.terminate()
            numbers = [int(word) for word in process.communicate()[0].split()]
    reap_children()
    server.lost_percent = 100 * sum(numbers[1::2]) / max(sum(numbers[::2]), 1)


def lost_percent(env: Mapping[str, Word]) -> float:
    with gunicorn(env) as server:
        server.load(WARM_UP_S)
        server.load(LOAD_S, "/measured")
    return server.lost_percent


def losses() -> Iterator[list[str]]:
    rounds = [
        [lost_percent(env) for env in ({}, {"FLOOR_RATE": RATE}, shim_env(RATE=RATE))]
        for _ in range(ROUNDS)
    ]
    for column, name in [(1, "Empty handler: the floor"), (2, "pyshim")]:
        added = sorted(one[column] - one[0] for one in rounds)
        yield [name, f"{statistics.median(added):.2f}", f"{added[0]:.2f} to {added[-1]:.2f}"]


def reader_costs() -> Iterator[list[str]]:
    with gunicorn(shim_env("windows", RATE=RATE, ROTATE="60s")) as server:
        reader = find_reader()
        for name, seconds, is_loaded in [
            ("Starting, under load", READER_WARM_UP_S, True),
            ("Under load", READER_LOAD_S, True),
            ("Idle", IDLE_S, False),
        ]:
            before_s = cpu_seconds(reader)
            (server.load if is_loaded else time.sleep)(seconds)
            percent = 100 * (cpu_seconds(reader) - before_s) / seconds
            yield [name, str(seconds), f"{percent:.3f}", f"{resident_bytes(reader) / 1e6:.1f}"]


table(f"CPU time that gunicorn loses at {RATE} Hz", ["Tool", "Percent", "Range"], losses())
table("Its reader", ["Server", "Seconds", "Percent of a core", "Resident, MB"], reader_costs())
