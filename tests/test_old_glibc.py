"""The shim, built against glibc 2.17, in programs that run on that glibc."""

import os
from pathlib import Path

import pytest
from harness import BUILD, PYSHIM, ROOT, build, find_python, make, missing, public


@pytest.fixture
def sysroot():
    path = Path(os.environ.get("PYSHIM_TEST_SYSROOT", ""), "lib64", "libc-2.17.so")
    return path.parents[1] if path.exists() else missing("glibc 2.17 in PYSHIM_TEST_SYSROOT")


def test_the_shim_builds_and_profiles_on_glibc_2_17(lab, sysroot):
    folders = [sysroot / "lib64", sysroot / "usr/lib64"]
    flags = [f"--sysroot={sysroot}", *(f"-{kind}{path}" for path in folders for kind in "BL")]
    old = BUILD / "glibc-2.17"
    make(f"CC=gcc {' '.join(flags)}", os.path.relpath(old / "libpyshim.so", ROOT), build=old)

    # conda-forge built this interpreter for an older glibc still.
    python = find_python("3.9.7")
    host = build(
        lab.write("host.c", HOST),
        flags=[
            *flags,
            f"-Wl,--dynamic-linker={folders[0]}/ld-2.17.so,--disable-new-dtags,-rpath,{folders[0]}",
            *python.embed_flags,
        ],
    )
    script = lab.write("app.py", SCRIPT)
    env = {"LD_PRELOAD": public(old, "libpyshim.so") / "libpyshim.so", "PATH": PYSHIM.parent}
    capture = lab.preload(host, script, env=env | python.embed_env)

    assert (capture.result.stdout, capture.result.stderr) == ("glibc 2.17\n", "")
    assert capture.info["complete"]
    for function in ("in_thread", "in_child", "after_exec"):
        assert capture.stacks.weight(function, "burn (") > 100_000
    assert capture.stacks.weight("__libc_start_main", "after_exec") > 100_000


HOST = """
int Py_BytesMain(int argc, char **argv);
int main(int argc, char **argv) { return Py_BytesMain(argc, argv); }
"""

SCRIPT = """
import os, sys, threading, time

def burn():
    end = time.thread_time() + 0.2
    while time.thread_time() < end:
        sum(range(10000))

def in_thread(): burn()
def in_child(): burn()
def after_exec(): burn()

if sys.argv[1:]:
    after_exec()
    print(os.confstr("CS_GNU_LIBC_VERSION"))
    sys.exit()

thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
if os.fork() == 0:
    in_child()
    os._exit(0)
os.wait()
os.execv(sys.executable, [sys.executable, __file__, "again"])
"""
