"""Finds the machine's CPython interpreters."""

import functools
import glob
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness_files import IS_ROOT, cached, is_public, missing, need

MINORS = [f"3.{minor}" for minor in range(7, 16)]
VERSIONS = ["system", *MINORS, "3.13t", "3.14t", "3.8.12", "3.9.7"]

PROBE = """
import json, sys, sysconfig
print(json.dumps({
    "version": sys.version_info[:3],
    "prefix": sys.base_prefix,
    "include": sysconfig.get_path("include"),
    "config": {name: sysconfig.get_config_var(name) for name in
               ("LIBDIR", "LDVERSION", "EXT_SUFFIX", "Py_GIL_DISABLED")},
}))
"""


class Python:
    """An interpreter. It stands for its executable in a command."""

    def __init__(self, path):
        def probe(folder):
            (folder / "facts").write_bytes(subprocess.check_output([path, "-I", "-c", PROBE]))

        folder = cached((PROBE, path, os.stat(path).st_mtime_ns), probe)
        facts = json.loads((folder / "facts").read_text())
        self.path = Path(path)
        self.version = tuple(facts["version"])
        self.prefix = Path(facts["prefix"])
        self.include = Path(facts["include"])
        config = facts["config"]
        self.free_threaded = bool(config["Py_GIL_DISABLED"])
        self.extension_suffix = config["EXT_SUFFIX"]
        self.libpython = Path(config["LIBDIR"], f"libpython{config['LDVERSION']}.so")
        self.cflags = [f"-I{self.include}"]

    def __fspath__(self):
        return str(self.path)

    __str__ = __repr__ = __fspath__

    @property
    def embed_flags(self):
        """For build(): what a program that embeds this interpreter needs."""
        if not self.libpython.exists():
            pytest.skip(f"{self.path} comes without a shared library")
        return [*self.cflags, str(self.libpython), f"-Wl,-rpath,{self.libpython.parent}"]

    @property
    def embed_env(self):
        """The environment in which such a program finds the standard library."""
        return {"PYTHONHOME": str(self.prefix)}

    def need(self, *modules):
        for module in modules:
            probe = f"import importlib.util as u; raise SystemExit(not u.find_spec({module!r}))"
            if subprocess.call([self.path, "-c", probe]) != 0:
                missing(f"{module} for {self.path}")
        return self

    def answers_to(self, label):
        numbers = tuple(map(int, label.rstrip("t").split(".")))
        return self.version[: len(numbers)] == numbers and self.free_threaded == ("t" in label)


def candidates():
    pyenv = os.environ.get("PYENV_ROOT", os.path.expanduser("~/.pyenv"))
    patterns = os.environ.get("PYSHIM_TEST_PYTHONS", "").split(":")
    patterns.append(f"{pyenv}/versions/3.*/bin/python3")
    patterns += [f"{folder}/python3.*" for folder in os.get_exec_path() if "shims" not in folder]
    paths = (os.path.realpath(path) for pattern in patterns for path in sorted(glob.glob(pattern)))
    return dict.fromkeys(path for path in paths if re.search(r"/python[\d.]*t?$", path))


@functools.cache
def installed():
    return [Python(path) for path in candidates()]


def look_up(label):
    if label == "system":
        return Python(sys.executable)
    matches = [python for python in installed() if python.answers_to(label)]
    return max(matches, key=lambda python: python.version, default=None)


def link_or_copy(source, target):
    if os.stat(source).st_dev == os.stat(os.path.dirname(target)).st_dev:
        os.link(source, target)
    else:
        shutil.copy2(source, target)


def public_copy(python):
    """A working copy, less its packages, of an interpreter in a folder that only root can enter."""
    executable = python.path.relative_to(python.prefix)

    def copy(folder):
        for part in ("lib", "include"):
            shutil.copytree(
                python.prefix / part,
                folder / part,
                symlinks=True,
                ignore=shutil.ignore_patterns("site-packages"),
                copy_function=link_or_copy,
            )
        (folder / executable).parent.mkdir()
        shutil.copy(python.path, folder / executable)
        subprocess.check_call(
            [need("patchelf"), "--set-rpath", "$ORIGIN/../lib", folder / executable]
        )

    folder = cached((python.path, python.path.stat().st_mtime_ns), copy)
    twin = Python(folder / executable)
    twin.libpython = folder / python.libpython.relative_to(python.prefix)
    return twin


@functools.cache
def find_python(label="system"):
    """The interpreter for a label such as 3.12, 3.14t or 3.9.7. `system` is the one that runs
    pytest, which on Debian is stripped and has numpy and scipy."""
    python = look_up(label) or missing(f"CPython {label}")
    return public_copy(python) if IS_ROOT and not is_public(python.path) else python
