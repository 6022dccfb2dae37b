"""What it costs to watch a run as it goes, and to steer it from code."""

import json
import os
import pty
import re
import subprocess
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from harness import (
    PYSHIM,
    PYTHON,
    QUICK,
    SCRATCH,
    WORKLOADS,
    cpu_seconds,
    reap_children,
    resident_bytes,
    run,
    shim_env,
    start,
    table,
)

SECONDS = 3 if QUICK else 10
CAPTURE = SCRATCH / "live.pyshim"


@contextmanager
def running(process: subprocess.Popen[str]) -> Iterator[subprocess.Popen[str]]:
    with process:
        try:
            yield process
        finally:
            process.terminate()


def discard(fd: int) -> None:
    with suppress(OSError):
        while os.read(fd, 65536):
            pass


def costs(name: str, pid: int, before_s: float, share: str = "") -> list[str]:
    cpu_s = cpu_seconds(pid) - before_s
    text = f"{cpu_s * 1000:.0f} ms {share}" if share else f"{cpu_s / SECONDS:.1%} of a core"
    return [name, text, f"{resident_bytes(pid) / 1e6:.0f}"]


def top() -> list[str]:
    ours, terminal = pty.openpty()
    threading.Thread(target=discard, args=[ours], daemon=True).start()
    env = {"TERM": "xterm"}
    with running(start(PYSHIM, "top", CAPTURE, env=env, stdin=terminal, stdout=terminal)) as viewer:
        time.sleep(1)
        before_s = cpu_seconds(viewer.pid)
        time.sleep(SECONDS)
        return costs("top", viewer.pid, before_s)


def serve() -> Iterator[list[str]]:
    command = PYSHIM, "serve", "--listen=0", CAPTURE
    with running(start(*command, stderr=subprocess.STDOUT)) as server:
        assert server.stdout
        matches = (re.search(r"http://127[\d.:]+", line) for line in server.stdout)
        address = next(match[0] for match in matches if match)
        client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for path in f"profile?seconds={SECONDS}", "heap":
            before_s = cpu_seconds(server.pid)
            client.open(f"{address}/debug/pprof/{path}").read()
            yield costs(f"serve: {path}", server.pid, before_s, "a request")


def watching() -> Iterator[list[str]]:
    program = PYTHON, WORKLOADS / "allocate.py", "syntax_trees", 1000
    with running(start(*program, env=shim_env(CAPTURE.name, MEMORY=1))):
        time.sleep(SECONDS)
        yield top()
        yield from serve()
    reap_children()


def steering() -> Iterator[list[str]]:
    module = {"PYTHONPATH": WORKLOADS.parents[1] / "include" / "python"}
    without, with_it = (
        json.loads(run(PYTHON, "-B", WORKLOADS / "steer.py", env=module | env).stdout)
        for env in ({}, shim_env())
    )
    for call in without:
        yield [call, f"{without[call]:.2f}", f"{with_it[call]:.2f}"]


table("Watching a busy run with --memory", ["Command", "CPU", "Resident, MB"], watching())
table("The Python module's calls, in us", ["Call", "Without the shim", "With it"], steering())
