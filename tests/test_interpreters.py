"""The Python stack is true on every supported interpreter."""

import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
from cpython import ALL, FAST, SCRIPTS, assert_exact, chain_env, outline, spinner
from harness import MINORS, ROOT, SHIM, build, pythons

LAYOUTS = ROOT / "preload" / "python" / "layouts"
# One version for each way of linking frames or of placing them among the native ones.
KINDS = ("3.8", "3.10", "system", "3.12", "3.14t")


def test_the_committed_layout_is_that_of_the_headers(python, tmp_path):
    copy = shutil.copy(LAYOUTS / "layouts.inc", tmp_path)
    subprocess.check_call([sys.executable, LAYOUTS / "generate.py", "--file", copy, python])
    assert (tmp_path / "layouts.inc").read_text() == (LAYOUTS / "layouts.inc").read_text()


@pytest.mark.parametrize(("minor", "cause"), [(99, "layout is unknown"), (13, "is not laid out")])
def test_an_unknown_layout_gives_native_stacks_and_a_message(lab, minor, cause):
    capture = lab.preload(build("cpython/impostor.c", flags=[f"-DMINOR={minor}", "-rdynamic"]))
    assert re.fullmatch(rf"pyshim: Python 3\.{minor}\.0 .*{cause}.*\n", capture.result.stderr)
    assert cause in capture.report()
    assert capture.folded(ALL).weight("main", "_PyEval_EvalFrameDefault") > 50_000


@pythons("3.8", "3.11", "3.14t")
def test_frames_shared_with_the_last_sample_are_current(lab, python):
    script = SCRIPTS / "paths.py"
    left = script.read_text().partition("# left")[0].count("\n") + 1
    capture = lab.preload(python, script, env={"PYSHIM_RATE": 10000})
    leaves = set()
    for stack in capture.stacks.having("leaf_"):
        (leaf,) = [frame for frame in stack if frame.startswith("leaf_")]
        descents = [frame for frame in stack if frame.startswith("descend ")]
        assert len(descents) == 41
        assert sum(frame.endswith(f":{left})") for frame in descents) == int(leaf.split("_")[1])
        leaves.add(leaf)
    assert len(leaves) > 1000


def test_python_and_c_frames_are_in_their_true_order(lab, python):
    capture = lab.preload(python, SCRIPTS / "order.py", env=chain_env(python))
    outlines = outline(capture.folded(ALL), "order.py:", "chain_")
    paths = [
        "Shape.__init__ chain_call Shape.area Shape.area.<locals>.inner chain_spin",
        "generator chain_call released chain_spin_released",
        "key chain_spin",
    ]
    # A generator that passes a throw() on is in no stack before 3.9, and in 3.9 it has no caller.
    caught = "catcher chain_call caught chain_spin"
    if python.version[:2] != (3, 9):
        paths.append(caught if python.version < (3, 9) else f"delegator {caught}")
    chains = [f"{root}main chain_call work {path}" for root in ("<module> ", "") for path in paths]
    if python.version[:2] == (3, 9):
        chains.append(f"chain_call [python stack cut] delegator {caught}")
    assert_exact(outlines, *chains)
    assert capture.info["processes"][0]["python"].startswith("{}.{}.{}".format(*python.version))


def test_no_instruction_of_the_interpreter_gives_a_false_stack(lab, python):
    capture = lab.preload(
        python, SCRIPTS / "stepped.py", env=chain_env(python) | {"PYSHIM_RATE": 1000}
    )
    paths = [
        "plain leaf",
        "chain_call callback leaf",
        "generator leaf",
        "delegator catcher",
        "catcher",
        "key",
        "Shape.__init__",
        "raiser",
    ]
    whole = [("<module>", "chain_step", "stepped", *path.split()) for path in paths]
    true = {stack[:end] for stack in whole for end in range(len(stack) + 1)}
    stacks = capture.folded(ALL).having("chain_step")
    outlines = outline(stacks, "stepped.py:", "chain_call", "chain_step")
    assert outlines.weight() > 0.5 * 1000 * int(capture.result.stdout)
    marked = outlines.weight("[") - outlines.weight("[python stack cut]", "delegator")
    assert marked < 0.02 * outlines.weight(), outlines.having("[")
    assert {stack for stack in outlines if stack not in true and "[" not in "".join(stack)} == set()


def test_lines_agree_with_the_interpreter_at_every_instruction(lab, python):
    sources = [ROOT / "reader/symbols/python_lines.c", ROOT / "reader/base/containers.c"]
    check = build("cpython/check_lines.c", *sources, flags=[f"-I{ROOT}/reader", "-liberty"])
    dump = lab.run(python, SCRIPTS / "dump_lines.py", env=chain_env(python), text=False).stdout
    right, wrong = map(int, lab.run(check, input=dump, text=False).stdout.split())
    assert wrong == 0 and right > 50_000


@pythons("3.9", "3.10", "3.13")
def test_a_line_table_of_any_size_is_read(lab, python):
    blocks = ["x = 1\n" * 20_000 + "chain.spin(0.02)\n"] * 3
    script = lab.write("long.py", "import chain\n" + "".join(blocks))
    stacks = lab.preload(python, script, env=chain_env(python)).stacks.having("chain_spin")
    assert {f for stack in stacks for f in stack if "long.py" in f} == {
        f"<module> ({script}:{line})" for line in (20_002, 40_003, 60_004)
    }


@pytest.mark.reader
@pythons(*KINDS)
def test_code_at_a_reused_address_has_its_own_name_while_the_reader_is_stopped(lab, python):
    capture = lab.capture()
    env = chain_env(python) | {"LD_PRELOAD": SHIM, "PYSHIM_OUTPUT": capture.path}
    program = lab.start(python, SCRIPTS / "renamed.py", 200, 0.001, env=env, stdin=subprocess.PIPE)
    assert program.stdout.readline() == "ready\n"
    (reader,) = lab.readers()
    os.kill(reader, signal.SIGSTOP)
    print(file=program.stdin, flush=True)
    assert program.stdout.readline() == "done\n"
    os.kill(reader, signal.SIGCONT)
    program.communicate()
    spins = outline(capture.stacks.having("<string>:2", "chain_spin"), "<string>:2", "chain_spin")
    assert len(spins) > 30
    for stack, weight in spins.items():
        name, spin = (frame for frame in stack if frame[0] != "[")
        assert spin == ("chain_spin", "chain_spin_released")[int(name[1:]) % 2]
        assert weight < 25_000


@pytest.mark.reader
@pythons(*KINDS)
def test_a_recursion_50000_deep_keeps_both_ends(lab, python):
    capture = lab.preload(python, SCRIPTS / "deep.py", "direct", 50_000, env=chain_env(python))
    stacks = capture.stacks.having("chain_spin")
    assert stacks.share("Thread.run", "top", "direct", "[frames omitted]", "direct", "bottom") == 1
    assert max(map(len, stacks)) < 9000
    for name in ("pprof", "speedscope", "chrome", "html"):
        lab.pyshim("export", capture, "--format", name, "-o", name)


@pythons("3.10", "system", "3.14")
def test_a_deep_recursion_through_c_alternates_at_both_ends(lab, python):
    capture = lab.preload(python, SCRIPTS / "deep.py", "through_c", 3000, env=chain_env(python))
    outlines = outline(capture.stacks.having("chain_spin"), "deep.py:", "chain_")
    stack = [name for name in outlines.most_common(1)[0][0] if name[0] != "["]
    level = ["through_c", "chain_call", "through_c.<locals>.<lambda>"]
    assert stack[:301] == ["top", *level * 100]
    assert stack[-303:] == [*level * 100, "through_c", "bottom", "chain_spin"]


@pythons(*MINORS, "system", "3.14t")
def test_thread_exits_and_shutdown_invent_no_frame(lab, python):
    env = chain_env(python) | {"PYTHONMALLOC": "debug", "PYSHIM_RATE": 10000}
    stacks = lab.preload(python, SCRIPTS / "churn.py", env=env).stacks
    outlines = outline(stacks.having("chain_"), "churn.py:", "chain_")
    assert outlines["worker", "chain_repeat", "tiny"] > 0
    true = "<module> chain_spin_released, daemon chain_spin_released, "
    true += "worker chain_repeat tiny, daemon chain_repeat tiny"
    for stack in outlines:
        assert " ".join(name for name in stack if name[0] != "[") in true


@pytest.mark.reader
@pythons(*MINORS, "3.14t")
def test_threads_carry_their_python_names(lab, python):
    script = """
import chain, threading
def renames():
    chain.spin(0.02)
    threading.current_thread().name = "a name of more than 15 bytes: \u4e16\u754c"
    chain.spin(0.1)
class WithDict(threading.Thread):
    def run(self):
        chain.spin_released(0.03)
named = WithDict(name="na\xefve")
vars(named).update({f"field{number}": number for number in range(100)})
for thread in named, threading.Thread(target=renames):
    thread.start()
    thread.join()
chain.spin(0.03)
"""
    capture = lab.preload(python, lab.write("app.py", script), env=chain_env(python))
    for name, function in [("a name *: 世界", "renames"), ("naïve", "WithDict.run")]:
        assert capture.folded("--thread", name).share(function) > 0.5
    assert capture.folded("--thread", "MainThread").weight("<module>", "chain_spin") > 0


@pythons("system", "3.12", "3.13", "3.15")
def test_a_subinterpreter_run_by_another_thread_is_never_shown_in_its_creator(lab, python):
    script = f"""
import sys, threading, chain
interpreters = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
def guest(interpreter):
    interpreters.run_string(interpreter, {spinner("hot", 0.1)!r})
def creator():
    thread = threading.Thread(target=guest, args=[interpreters.create()], name="guest")
    thread.start()
    while thread.is_alive():
        chain.spin_released(0.005)
creator()
"""
    capture = lab.preload(python, lab.write("app.py", script), env=chain_env(python))
    outlines = outline(capture.stacks, "app.py:", "<string>:", "<script>:", "chain_")
    assert_exact(outlines, "<module> creator chain_spin_released", "guest <module> hot")


@pythons("3.8", "3.10", "3.12")
def test_a_trace_function_keeps_the_order(lab, python):
    script = """
import chain, sys
def tracer(frame, event, argument):
    chain.spin(0.01)
    return tracer
def traced():
    chain.spin_released(0.03)
sys.settrace(tracer)
chain.call(traced)
sys.settrace(None)
"""
    capture = lab.preload(python, lab.write("app.py", script), env=chain_env(python))
    chains = ["traced tracer chain_spin", "traced chain_spin_released"]
    outlines = outline(capture.stacks, "app.py:", "chain_")
    assert_exact(outlines, *(f"<module> chain_call {chain}" for chain in chains))


@pythons("3.13", "3.14", "3.15")
def test_jit_code_is_charged_to_its_function_with_no_line(lab, python):
    script = """
def hot():
    total = 0.0
    for i in range(5_000_000):
        total += i * 0.5
hot()
"""
    if (
        "jit"
        not in lab.run(python, "-m", "sysconfig").stdout.split("CONFIG_ARGS")[1].split("\n")[0]
    ):
        pytest.skip("built without the JIT")
    stacks = lab.preload(python, lab.write("app.py", script), env=FAST | {"PYTHON_JIT": 1}).stacks
    hot = stacks.having("app.py:6)", "hot (")
    assert hot.share(f"hot ({lab.dir}/app.py:0)") > 0.9, hot


@pythons("3.12", "3.14")
def test_perf_trampolines_leave_the_python_stack_whole(lab, python):
    script = lab.write("app.py", spinner("hot"))
    stacks = lab.preload(python, "-X", "perf", script, env=FAST).stacks
    assert stacks.having("hot (").share("app.py:6)", "hot (") == 1
    assert stacks.weight("hot (") > 30_000


@pythons("system")
def test_a_greenlet_shows_its_own_frames(lab, python):
    script = """
import chain, greenlet
def ping():
    for _ in range(100):
        chain.spin(0.001)
        second.switch()
def pong():
    while True:
        chain.call(inner)
def inner():
    chain.spin_released(0.001)
    first.switch()
first, second = greenlet.greenlet(ping), greenlet.greenlet(pong)
first.switch()
"""
    capture = lab.preload(
        python.need("greenlet"), lab.write("app.py", script), env=chain_env(python)
    )
    outlines = outline(capture.stacks, "app.py:", "chain_")
    chains = ["ping chain_spin", "pong chain_call inner chain_spin_released"]
    assert_exact(outlines, *chains)


@pythons("3.8.12", "3.13")
def test_a_virtualenv_behind_a_wrapper_script(lab, python):
    lab.run(python, "-m", "venv", "--without-pip", "env")
    wrapper = lab.write("python", f'#!/bin/sh\nexec "{lab.dir}/env/bin/python" "$@"\n')
    wrapper.chmod(0o755)
    stacks = lab.preload(wrapper, lab.write("app.py", spinner("hot")), env=FAST).stacks
    assert stacks.weight("app.py:6)", "hot (") > 30_000
