"""`make install`, `make uninstall` and `make deb`, and the main job from what they leave."""

import os
import re
import shutil
import subprocess

import pytest
from harness import BUILD, PYSHIM, ROOT, find_python, make, missing, need

APP = "total = 0\nfor number in range(2_000_000):\n    total += number * number\n"
HOT_LINE = "total += number * number"


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def commands(lab):
    return re.findall(r"^  ([a-z]+)   ", lab.pyshim("--help").stdout, re.M)


def test_install_and_uninstall_honour_destdir(lab):
    need("help2man")
    stage = lab.dir / "staged here"
    make("install", f"DESTDIR={stage}", "PREFIX=/opt/tools", "PYTHON_FOLDER=/opt/tools/python")
    assert files_in(stage) == {
        f"opt/tools/{name}"
        for name in [
            "bin/pyshim",
            "include/pyshim/pyshim.h",
            "lib/libpyshim.so",
            "lib/pkgconfig/pyshim.pc",
            "python/pyshim.py",
            "share/bash-completion/completions/pyshim",
            "share/man/man1/pyshim.1",
            *(f"share/man/man1/pyshim-{command}.1" for command in commands(lab)),
        ]
    }

    prefix = stage / "opt/tools"
    page = lab.run(need("man"), "--warnings", "-l", prefix / "share/man/man1/pyshim-record.1")
    assert "--rate" in page.stdout and page.stderr == ""
    env = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    version = lab.run("pkg-config", "--modversion", "pyshim", env=env).stdout
    assert lab.pyshim("--version").stdout == f"pyshim {version}"
    lab.write("api.c", "#include <pyshim/pyshim.h>\nint main(void) { pyshim_pause(); }\n")
    lab.run("sh", "-c", 'eval "cc api.c $(pkg-config --cflags --libs pyshim)" && ./a.out', env=env)

    make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt/tools", "PYTHON_FOLDER=/opt/tools/python")
    assert files_in(stage) == set()


def test_a_clone_is_not_needed_once_it_is_installed(lab):
    if not (ROOT / ".git").exists():
        missing("the git repository")
    clone, prefix = lab.base / "clone", lab.dir / ".local"
    subprocess.check_call([need("git"), "clone", "-q", "--depth=1", ROOT.as_uri(), clone])
    make("install", f"PREFIX={prefix}", "CFLAGS=-O0", folder=clone, build=clone / "build")
    shutil.rmtree(clone)

    python, app = find_python(), lab.write("app.py", "import pyshim\n" + APP)
    lab.run(python, app, env={"LD_PRELOAD": prefix / "lib/libpyshim.so"})
    assert HOT_LINE in lab.run(prefix / "bin/pyshim", "report").stdout
    assert HOT_LINE in lab.run(prefix / "bin/pyshim", "record", "--", python, app).stderr


def test_the_debian_package_does_the_main_job(lab):
    need("dpkg-shlibdeps")
    make("deb")
    package = max(BUILD.glob("pyshim_*.deb"), key=os.path.getmtime)
    fields = subprocess.check_output(["dpkg-deb", "--field", package], text=True)
    assert re.search("^Depends: .*libdw", fields, re.M)
    assert re.search("^Recommends: .*libzydis", fields, re.M)

    # In a mount namespace, the package's files lie over /usr for this one shell.
    subprocess.check_call(["dpkg-deb", "--extract", package, lab.base / "root"])
    mount = f"mount -t overlay -o lowerdir={lab.base}/root/usr:/usr overlay /usr"
    inside = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    if lab.run(*inside, mount, status=None).returncode != 0:
        missing("an overlay mount in a user namespace")
    lab.write("app.py", "import pyshim\n" + APP)
    job = "PATH=/usr/bin; LD_PRELOAD=libpyshim.so python3 app.py; pyshim report"
    result = lab.run(*inside, f"{mount}; {job}")
    assert HOT_LINE in result.stdout and result.stderr == ""


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("re", ["record", "report"]),
        ("--ver", ["--version"]),
        ("record --rat", ["--rate"]),
        ("export --fo", ["--format"]),
        ("record -- ls --rat", []),
    ],
)
def test_completion(lab, line, expected):
    script = (ROOT / ".ci/package/completion.bash").read_text()
    script += 'COMP_WORDS=("$0" "$@") COMP_CWORD=$#; _pyshim "$0" "${!#}"; echo "${COMPREPLY[@]}"'
    words = lab.run("bash", "-c", script, PYSHIM, *line.split()).stdout.split()
    assert set(words) >= set(expected) and bool(words) == bool(expected)
