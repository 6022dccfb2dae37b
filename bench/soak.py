"""As many samples as a week at 97 Hz brings, through the real shim and recorder, with rotation."""

import contextlib
import json
import os
import time
from collections.abc import Iterator

from harness import (
    BUILD,
    PYSHIM,
    PYTHON,
    QUICK,
    SCRATCH,
    WORKLOADS,
    Word,
    build,
    find_reader,
    reap_children,
    resident_bytes,
    run,
    shim_env,
    start,
    table,
)

SAMPLES = 3_000_000 if QUICK else 60_000_000
KEEP_MIB = 8
FOLDER = SCRATCH / "windows"


def disk_bytes() -> int:
    total = 0
    for path in FOLDER.iterdir():
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def rows() -> Iterator[list[str]]:
    includes = [f"-I{WORKLOADS.parents[1]}/include", f"-I{BUILD}/generated"]
    library = build("soak.c", "soak.so", *includes)
    env = shim_env(FOLDER.name, RATE=97, ROTATE="1s", KEEP=f"{KEEP_MIB}M")
    command: list[Word] = [PYTHON, "-Wignore", WORKLOADS / "churn.py", SAMPLES]
    # From 3.12 on, CPython itself keeps every name that it has compiled.
    unprofiled = map(int, run(*command).stdout.split())
    begun = time.monotonic()
    with start(*command, library, env=env) as program:
        assert program.stdout
        for tenth in range(1, 11):
            readings = []
            for _ in range(10 - (tenth == 10)):
                added = int(program.stdout.readline()) - next(unprofiled)
                reader = find_reader()
                descriptors = len(os.listdir(f"/proc/{reader}/fd"))
                readings.append((resident_bytes(reader), added, disk_bytes(), descriptors))
            *sizes, descriptors = map(max, zip(*readings, strict=True))
            yield [
                f"{SAMPLES * tenth // 10:,}",
                f"{time.monotonic() - begun:.0f}",
                *(f"{size / 2**20:.1f}" for size in sizes),
                str(descriptors),
            ]
        program.communicate()
    reap_children()


table(
    f"Soak with --rotate 1s --keep {KEEP_MIB}M: the highest reading in each tenth",
    ["Samples", "Seconds", "Reader, MiB", "Shim, MiB", "Disk, MiB", "Reader's descriptors"],
    rows(),
)
info = json.loads(run(PYSHIM, "info", FOLDER, "--json").stdout)
print(f"\nThe windows that are left hold {info['samples']:,} samples, and lost {info['lost']:,}.")
