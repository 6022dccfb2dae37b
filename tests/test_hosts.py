"""Programs that embed Python, each compiled for real."""

import re
import sysconfig
from pathlib import Path

import pytest
from cpython import FAST, SCRIPTS, assert_exact, outline, spinner
from harness import build, find_python, missing, pythons

EMBEDDED = ("3.7", "3.9.7", "3.10", "system", "3.12", "3.13", "3.14t", "3.15")
HOST_FRAMES = (".py:", "run_script", "prepare", "enter_from_thread", "in_subinterpreter")


def host_of(python, *objects, flags=()):
    # Not position-independent, so that the program holds copies of the library's variables.
    flags = ["-fno-pie", "-no-pie", *objects, *flags, *python.embed_flags]
    return build("cpython/host.cpp", flags=flags)


def run_host(lab, python, *arguments):
    capture = lab.preload(host_of(python), *arguments, env=python.embed_env | FAST)
    return outline(capture.stacks, *HOST_FRAMES)


@pytest.mark.parametrize("form", ["executable", "extension"])
@pytest.mark.parametrize("binding", ["boost", "pybind11"])
def test_a_bound_class_that_calls_back(lab, binding, form):
    python = find_python()
    options = ["-c", "-Og", "-g1", "-fPIC", *python.cflags]
    engine = build(f"cpython/engine_{binding}.cpp", flags=options, output="engine.o")
    libraries = ["-lboost_python{}{}".format(*python.version)] if binding == "boost" else []
    if form == "executable":
        host, env = host_of(python, engine, flags=libraries), {}
    else:
        module = build(engine, flags=libraries, output="engine.so", compiler="g++")
        host, env = host_of(python), {"PYTHONPATH": module.parent}
    capture = lab.preload(host, "main", SCRIPTS / "engine_script.py", env=env | FAST)
    stacks = capture.stacks.having("run_script")
    outlines = outline(stacks, "main (", "run_script", "engine_script.py:", "Engine::")
    plain = {tuple(re.sub(r"\(.*", "", name) for name in s): w for s, w in outlines.items()}
    order = "main run_script <module> standalone Engine::run callback Engine::crunch"
    assert plain.get(tuple(order.split()), 0) >= 0.999 * stacks.weight("Engine::crunch") > 0, plain


@pythons(*EMBEDDED)
def test_a_host_that_computes_first_and_starts_python_twice(lab, python):
    scripts = [lab.write(f"{name}.py", spinner(name)) for name in ("first", "again")]
    outlines = run_host(lab, python, "main", *scripts)
    chains = ["prepare", "run_script <module> first", "run_script <module> again"]
    assert_exact(outlines, *chains)
    assert all(outlines[tuple(chain.split())] > 30_000 for chain in chains)


@pythons(*EMBEDDED)
def test_a_native_thread_that_enters_python(lab, python):
    outlines = run_host(lab, python, "thread", lab.write("app.py", spinner("hot")))
    chains = ["prepare", "enter_from_thread prepare", "enter_from_thread run_script <module> hot"]
    assert_exact(outlines, *chains)


@pythons(*EMBEDDED)
def test_a_subinterpreter_is_beneath_the_frames_that_started_it(lab, python):
    lab.write("inner.py", spinner("hot"))
    outer = lab.write("outer.py", "def outer():\n    in_subinterpreter('inner.py')\nouter()\n")
    outlines = run_host(lab, python, "main", outer)
    chain = "run_script <module> outer in_subinterpreter run_script <module> hot"
    assert_exact(outlines, chain)


def test_a_host_that_links_python_statically_and_exports_nothing(lab):
    python = find_python()
    archive = Path(sysconfig.get_config_var("LIBPL"), sysconfig.get_config_var("LIBRARY"))
    if not archive.exists():
        missing(archive)
    libraries = sysconfig.get_config_var("MODLIBS").split()
    flags = ["-no-pie", *python.cflags, archive, "-lm", *(f for f in libraries if f[:2] == "-l")]
    host = build("cpython/host.cpp", flags=flags)
    capture = lab.preload(host, "main", lab.write("app.py", spinner("hot")), env=FAST)
    assert_exact(outline(capture.stacks, *HOST_FRAMES), "run_script <module> hot")


def load_late(lab, *interpreters):
    arguments = []
    for number, python in enumerate(interpreters):
        assert python.embed_flags
        script = lab.write(f"app{number}.py", spinner(f"hot{number}"))
        arguments += [python.libpython, python.prefix, script]
    capture = lab.preload(build("cpython/late_host.c"), *arguments, env=FAST)
    return outline(capture.stacks, "main (", "prepare", ".py:")


@pythons(*EMBEDDED)
def test_libpython_loaded_late_and_locally(lab, python):
    outlines = load_late(lab, python)
    assert_exact(outlines, "main prepare", "main <module> hot0")
    assert outlines.weight("hot0") > 30_000


def test_one_libpython_after_another(lab):
    outlines = load_late(lab, *map(find_python, ["3.12", "3.12", "3.9", "3.13"]))
    chains = [f"main <module> hot{number}" for number in range(4)]
    assert_exact(outlines, *chains)


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_an_unknown_libpython_loaded_late_is_explained(lab, hash_style):
    flags = ["-DMINOR=99", f"-Wl,-z,nodelete,--hash-style={hash_style}"]
    library = build("cpython/impostor.c", flags=flags, output="libpython.so")
    capture = lab.preload(build("cpython/late_host.c"), library, "", library)
    assert "Python 3.99.0 is a version whose layout is unknown" in capture.result.stderr
    assert "layout is unknown" in capture.report()
