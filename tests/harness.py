"""Runs programs under the profiler and reads their captures back. See README.md here."""

import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest
from harness_files import (
    BUILD,
    INCLUDE,
    IS_ROOT,
    PYSHIM,
    ROOT,
    SHIM,
    USER,
    WORKLOADS,
    build,
    cached,
    make,
    missing,
    need,
    public,
)
from harness_pythons import MINORS, VERSIONS, find_python

# fmt: off
__all__ = [
    "BUILD", "INCLUDE", "IS_ROOT", "MINORS", "PYSHIM", "ROOT", "SHIM", "VERSIONS", "WORKLOADS",
    "Capture", "Lab", "Stacks", "build", "cached", "find_python", "function_name", "make",
    "missing", "need", "public", "pythons", "wait_for",
]
# fmt: on

WATCHDOG_S = 120


def pythons(*labels):
    """Decorates a test to give its `python` fixture these versions only."""
    return pytest.mark.pythons(*labels)


def wait_for(condition, what="the condition", timeout=WATCHDOG_S):
    """Returns the first true result of condition()."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.01)
    return result


def function_name(frame):
    """`f` from `f (app.py:3)`. Markers and `module+0x10` stay as they are."""
    return frame.rpartition(" (")[0] or frame


class Stacks(Counter):
    """Folded output: each tuple of frames, root first, with its microseconds or bytes."""

    @classmethod
    def parse(cls, text):
        stacks = cls()
        for line in text.split("\n")[:-1]:
            frames, _, weight = line.rpartition(" ")
            stacks[tuple(frames.split(";"))] += int(weight)
        return stacks

    def having(self, *parts):
        """The stacks in which successive frames, not always adjacent, contain each text."""

        def matches(stack):
            frames = iter(stack)
            return all(any(part in frame for frame in frames) for part in parts)

        return Stacks({stack: weight for stack, weight in self.items() if matches(stack)})

    def weight(self, *parts):
        return sum(self.having(*parts).values())

    def share(self, *parts):
        return self.weight(*parts) / self.weight()

    def __repr__(self):
        return "\n".join(f"{';'.join(stack)} {weight}" for stack, weight in self.most_common(12))


class Capture:
    """A capture file, and as `result` the run that made it."""

    def __init__(self, lab, path, result=None):
        self.lab, self.path, self.result = lab, path, result

    def __fspath__(self):
        return str(self.path)

    @functools.cached_property
    def info(self):
        return json.loads(self.lab.pyshim("info", self.path, "--json").stdout)

    @functools.cached_property
    def stacks(self):
        return self.folded()

    def folded(self, *options):
        result = self.lab.pyshim("export", self.path, "--format", "folded", "-o", "-", *options)
        return Stacks.parse(result.stdout)

    def report(self, *options):
        return self.lab.pyshim("report", self.path, *options).stdout


class Lab:
    """One test's folder, and the processes that the test starts in it."""

    def __init__(self):
        self.base = Path(tempfile.mkdtemp(prefix="pyshim-test-"))
        self.base.chmod(0o755)
        self.dir = self.base / "work"
        self.logs = self.base / "logs"
        self.dir.mkdir()
        self.logs.mkdir()
        self.started = []
        self.captures = 0
        log = f"log_path={self.logs}/sanitizer"
        self.env = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.dir),
            "LANG": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "1",
            "ASAN_OPTIONS": log,
            "UBSAN_OPTIONS": f"{log}:print_stacktrace=1",
            "TSAN_OPTIONS": log,
            "TEST_FOLDER": str(self.base),
        } | {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}

    def write(self, name, content):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def give_to_user(self):
        """What the test has made as root becomes the ordinary user's."""
        for path in [self.logs, self.dir, *self.dir.rglob("*")]:
            with contextlib.suppress(FileNotFoundError):
                status = path.lstat()
                if status.st_uid == 0 and (status.st_nlink == 1 or path.is_dir()):
                    os.lchown(path, USER.pw_uid, USER.pw_gid)

    def start(self, *command, env=None, root=False, **options):
        """A Popen in a session of its own, with text pipes. `env` adds variables; None removes."""
        variables = {k: str(v) for k, v in (self.env | (env or {})).items() if v is not None}
        defaults = {"cwd": self.dir, "stdin": subprocess.DEVNULL, "start_new_session": True}
        defaults |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if options.pop("text", True):
            defaults |= {"encoding": "utf-8", "errors": "surrogateescape"}
        if root and not IS_ROOT:
            pytest.skip("only root can run this")
        if IS_ROOT and not root:
            self.give_to_user()
            defaults |= {"user": USER.pw_uid, "group": USER.pw_gid, "extra_groups": []}
        words = [
            os.fspath(word) if isinstance(word, os.PathLike) else str(word) for word in command
        ]
        self.started.append(subprocess.Popen(words, env=variables, **defaults | options))
        return self.started[-1]

    def run(self, *command, status=0, input=None, timeout=WATCHDOG_S, **options):
        """A CompletedProcess, with its `pid`. Asserts the exit status unless that is None."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        process = self.start(*command, **options)
        stdout, stderr = process.communicate(input, timeout)
        result = subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
        result.pid = process.pid
        assert status in (None, result.returncode), f"{process.args}: {stderr}\n{stdout!s:.2000}"
        return result

    def pyshim(self, *arguments, **options):
        return self.run(PYSHIM, *arguments, **options)

    def capture(self, path=None, result=None):
        """The capture at `path`, or one under a new name that is yet to be written."""
        self.captures += 1
        return Capture(self, self.dir / (path or f"{self.captures}.pyshim"), result)

    def preload(self, *command, env=None, **options):
        """Runs the command with a bare LD_PRELOAD."""
        capture = self.capture()
        env = {"LD_PRELOAD": SHIM, "PYSHIM_OUTPUT": capture.path} | (env or {})
        capture.result = self.run(*command, env=env, **options)
        return capture

    def record(self, *command, flags=(), **options):
        """Runs the command under `pyshim record FLAGS`."""
        capture = self.capture()
        capture.result = self.pyshim("record", "-o", capture, *flags, "--", *command, **options)
        return capture

    def processes(self):
        """The command line of each live process that descends from this test, by pid."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if f"TEST_FOLDER={self.base}\0".encode() in (folder / "environ").read_bytes():
                    found[int(folder.name)] = os.fsdecode((folder / "cmdline").read_bytes())
        return {pid: line.split("\0")[:-1] for pid, line in found.items()}

    def readers(self):
        return [pid for pid, words in self.processes().items() if words[1:2] == ["collect"]]

    def close(self):
        """Ends what the test left running. Fails if a reader stays or a sanitizer has spoken."""
        for process in self.started:
            process.kill()
            process.wait()
        try:
            self.kill(set(self.processes()) - set(self.readers()))
            wait_for(lambda: not self.readers(), "the reader to end", timeout=20)
        finally:
            self.kill(self.processes())
            reports = "".join(log.read_text(errors="replace") for log in self.logs.iterdir())
            shutil.rmtree(self.base, ignore_errors=True)
        assert not reports, reports

    @staticmethod
    def kill(pids):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
