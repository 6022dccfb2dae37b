"""Names and source text reach the capture as Python saw them."""

import ctypes
import inspect
import os
import sysconfig
from pathlib import Path

import pytest
from cpython import FAST, chain_env, spinner
from harness import ROOT, build, pythons

pytestmark = pytest.mark.reader

HOT_LINE = "sum(range(5000))"
METHOD = """{header}
import time
\f
class Caf\xe9:
    @staticmethod
    def work():
        while time.thread_time() < 0.1:
            sum(range(5000))  # {comment}
Caf\xe9.work()
"""


@pythons("3.8", "3.13")
@pytest.mark.parametrize(
    ("header", "comment", "encoding", "line_end"),
    [
        ("#", "\u4e16\u754c", "utf-8", "\n"),
        ("#", "\u4e16\u754c", "utf-8-sig", "\r\n"),
        ("# -*- coding: latin-1 -*-", "\xa7\xff", "latin-1", "\r\n"),
        ("# vim: set fileencoding=cp1252 :", "\u20ac", "cp1252", "\n"),
        ("# coding=euc_jp", "\u4e16\u754c \\n", "euc_jp", "\n"),
        ("#", "old Mac", "utf-8", "\r"),
    ],
)
def test_a_file_as_users_save_it(lab, python, header, comment, encoding, line_end):
    text = METHOD.format(header=header, comment=comment).replace("\n", line_end)
    module = lab.write("d\xe9j\xe0 vu/saved.py", text.encode(encoding))
    capture = lab.preload(python, "-m", "saved", cwd=module.parent, env=FAST)
    module.unlink()
    assert capture.stacks.share(f"Caf\xe9.work ({module}:8)") > 0.3
    assert f"{HOT_LINE}  # {comment}" in capture.report()


@pythons("3.7", "3.10", "system", "3.12", "3.14t")
def test_names_of_every_width_and_a_path_of_any_bytes(lab, python):
    names = ["na\xefve", "\u4e16\u754c", "\U00020000"]
    script = lab.write(os.fsdecode(b"a\xff;b\nc.py"), "".join(spinner(n, 0.02) for n in names))
    stacks = lab.preload(python, script, env=FAST).stacks
    for name in names:
        frames = {f for stack in stacks for f in stack if f.startswith(f"{name} (")}
        assert frames and all(f"{lab.dir}/a\\xff" in frame for frame in frames), stacks


@pythons("3.8")
def test_a_relative_name_survives_chdir_and_fork(lab, python):
    lab.write(
        "app.py",
        "import os; os.chdir('/'); os.fork() and os._exit(os.wait()[1])\n" + spinner("hot"),
    )
    capture = lab.preload(python, "./app.py", env=FAST)
    assert capture.stacks.weight(f"hot ({lab.dir}/app.py:6)") > 0
    assert HOT_LINE in capture.report()


@pythons("3.9", "3.13")
def test_the_text_of_a_file_that_changed_after_loading_is_not_kept(lab, python):
    lab.write("edited.py", spinner("hot").replace("\nhot()", ""))
    script = (
        "import edited\nopen('edited.py', 'w').write('unrelated\\n'.upper() * 9)\nedited.hot()\n"
    )
    capture = lab.preload(python, lab.write("app.py", script), env=FAST)
    assert capture.stacks.weight("edited.py:5") > 0
    assert "UNRELATED" not in capture.report()


@pythons("3.9")
def test_no_source_keeps_names_but_no_text(lab, python):
    script = lab.write("app.py", METHOD.format(header="#", comment="secret"))
    capture = lab.record(python, script, flags=["--no-source"])
    script.unlink()
    assert capture.stacks.weight("Caf\xe9.work") > 0
    assert "secret" not in capture.report()


@pythons("system")
def test_code_that_names_a_pipe_as_its_file_does_not_block_the_reader(lab, python):
    os.mkfifo(lab.dir / "pipe")
    script = f"exec(compile({spinner('hot')!r}, 'pipe', 'exec'))"
    assert lab.preload(python, "-c", script, env=FAST).stacks.weight("hot (pipe:") > 0


@pythons("system")
def test_more_functions_than_slots_keep_their_names(lab, python):
    script = """
import chain
functions = [eval(compile("lambda: chain.spin(0.0001)", f"<{n}>", "eval")) for n in range(6000)]
for function in functions[::2] + functions[:1000:2]:
    function()
for function in functions[1::2]:
    chain.call(function)
"""
    env = chain_env(python) | {"PYSHIM_RATE": 10000}
    stacks = lab.preload(python, lab.write("app.py", script), env=env).stacks
    seen = set()
    for stack in stacks.having("<lambda> (<", "chain_spin"):
        (number,) = (int(f.split("<")[2].split(">")[0]) for f in stack if f.startswith("<lambda>"))
        assert any("chain_call" in frame for frame in stack) == number % 2
        seen.add(number)
    assert len(seen) > 50


def code_objects(code):
    yield code
    for constant in code.co_consts:
        if inspect.iscode(constant):
            yield from code_objects(constant)


def test_qualified_names_from_source_are_the_compilers():
    sources = [ROOT / "reader/symbols/python_scopes.c", ROOT / "reader/base/containers.c"]
    scopes = ctypes.CDLL(
        build(*sources, flags=[f"-I{ROOT}/reader", "-D_GNU_SOURCE", "-liberty"], output="s.so")
    )
    scopes.python_scopes_scan.restype = ctypes.c_void_p
    scopes.python_scopes_qualify.restype = ctypes.c_char_p
    wrong, count = [], 0
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        text = path.read_bytes()
        scanned = ctypes.c_void_p(scopes.python_scopes_scan(text))
        for code in code_objects(compile(text, path, "exec")):
            name = scopes.python_scopes_qualify(scanned, code.co_name.encode(), code.co_firstlineno)
            # A line cannot tell a lambda or comprehension from another that it lies in.
            if code.co_qualname.replace("<locals>", "").count("<") < 2:
                count += 1
                if name.decode() != code.co_qualname:
                    wrong.append((path.name, code.co_qualname, name))
    assert count > 5000 and wrong == []
