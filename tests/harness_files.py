"""Where things are, who runs them, and the cache of what is slow to make."""

import fcntl
import hashlib
import os
import pwd
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
IS_ROOT = os.geteuid() == 0
USER = pwd.getpwnam("nobody") if IS_ROOT else None
STRICT = os.environ.get("PYSHIM_TEST_STRICT") == "1"


def missing(what):
    """Skips the test for want of something that can be installed. In CI that is a failure."""
    if STRICT:
        pytest.fail(f"{what} is missing", pytrace=False)
    pytest.skip(f"{what} is missing")


def need(program):
    """The path of a program on PATH."""
    return shutil.which(program) or missing(program)


def cache_folder():
    folder = Path(tempfile.gettempdir(), f"pyshim-test-cache-{os.geteuid()}")
    folder.mkdir(exist_ok=True)
    assert folder.lstat().st_uid == os.geteuid(), f"{folder} belongs to another user"
    return folder


def cached(key, fill):
    """A folder that fill(folder) has filled, once for each key, across workers and runs."""
    name = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    folder = cache_folder() / name
    done = folder.with_suffix(".done")
    with open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (done.exists() and folder.exists()):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            done.touch()
    return folder


def is_public(path):
    path = Path(path).resolve()
    return path.stat().st_mode & stat.S_IROTH and all(
        parent.stat().st_mode & stat.S_IXOTH for parent in path.parents
    )


def public(folder, *names):
    """The folder if the ordinary user can read it, or else a copy of it or of `names` in it."""
    if not IS_ROOT or not folder.exists() or is_public(folder):
        return folder
    files = [folder / name for name in names] or sorted(folder.rglob("*"))
    files = [file for file in files if file.is_file() and "__pycache__" not in file.parts]

    def copy(target):
        for file in files:
            twin = target / file.relative_to(folder)
            twin.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, twin)
            twin.chmod(0o755 if os.access(file, os.X_OK) else 0o644)

    return cached([(file, file.stat().st_mtime_ns) for file in files], copy)


os.umask(0o022)
BUILD = ROOT / os.environ.get("PYSHIM_TEST_BUILD", "build")
SHIM = public(BUILD, "libpyshim.so", "pyshim") / "libpyshim.so"
PYSHIM = SHIM.with_name("pyshim")
WORKLOADS = public(ROOT / "tests" / "workloads")
INCLUDE = public(ROOT / "include")


def build(*sources, flags=(), output=None, compiler=None):
    """Compiles C or C++ files (absolute, or relative to tests/workloads) once. Returns the program,
    or the shared library if `output` ends in .so. `flags` follow the defaults and the sources."""
    paths = [WORKLOADS / source for source in sources]
    output = output or paths[0].stem
    compiler = compiler or ("g++" if any(p.suffix in (".cc", ".cpp") for p in paths) else "gcc")
    command = [need(compiler), "-O2", "-g", "-pthread", f"-I{INCLUDE}"]
    if output.endswith(".so"):
        command += ["-shared", "-fPIC"]
    command += [*map(str, paths), *map(str, flags), "-o", output]
    headers = [*INCLUDE.rglob("*.h"), *(h for path in paths for h in path.parent.glob("*.h*"))]

    def compile_in(folder):
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr

    key = (command, [path.read_bytes() for path in paths + sorted(headers)])
    return cached(key, compile_in) / output


def make(*arguments, folder=ROOT, build=BUILD):
    """Runs make as whoever runs the tests, who alone may be able to read the tree."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    command = ["make", "-sC", folder, f"BUILD={os.path.relpath(build, folder)}", "LDCONFIG=true"]
    subprocess.check_call([*command, *arguments], env=env)
