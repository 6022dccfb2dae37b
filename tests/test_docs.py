"""The commands that README.md and docs/ show. README.md here states the convention."""

import re
import shlex
import shutil

import pytest
from harness import INCLUDE, PYSHIM, ROOT, SHIM, build, find_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(), re.M | re.S)


def pages_with(language):
    pages = [page for page in PAGES if page.exists() and blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("sh")
def test_the_commands_run(lab, page):
    python = find_python()
    example = ROOT / "docs/example"
    source = lab.write("fractal.c", (example / "fractal.c").read_text())
    shutil.copy(build(source, flags=python.cflags, output="fractal.so"), lab.dir)
    lab.write("app.py", re.sub(r"SIZE = \d+", "SIZE = 300", (example / "app.py").read_text()))
    (lab.dir / "build").symlink_to(SHIM.parent)
    env = {
        "PATH": f"{PYSHIM.parent}:{python.path.parent}:/usr/bin:/bin",
        "LD_LIBRARY_PATH": SHIM.parent,
        "PYTHONPATH": INCLUDE / "python",
        "CPATH": INCLUDE,
    }
    result = lab.run("bash", "-ex", "-c", "".join(blocks(page, "sh")), env=env)
    assert "cannot be preloaded" not in result.stderr


@pages_with("console")
def test_the_other_commands_have_such_options(lab, page):
    lines = re.findall(r"^ *\$ (.*)", "".join(blocks(page, "console")).replace("\\\n", ""), re.M)
    assert lines, "a console block shows commands after `$ `"
    for call in re.findall(r"(?:^|[ /])pyshim ([a-z][^|;&#\n]*)", "\n".join(lines), re.M):
        command, *words = shlex.split(call.partition(" -- ")[0])
        usage = lab.pyshim(command, "--help").stdout
        for option in (word.partition("=")[0] for word in words if re.match("--?[a-z]", word)):
            assert re.search(rf" {option}\b", usage), f"pyshim {command} has no {option}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    links = re.findall(r"\]\(([^):#]+)[#)]", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_help_of_each_command_has_an_example(lab):
    commands = re.findall(r"^  ([a-z]+)   ", lab.pyshim("--help").stdout, re.M)
    assert "record" in commands
    for command in commands:
        assert re.search(rf"Example.*pyshim {command}", lab.pyshim(command, "--help").stdout, re.S)
