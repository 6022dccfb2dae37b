"""A bare LD_PRELOAD: where the capture goes, and what happens when it cannot."""

import os
import shutil
import signal
import stat
import subprocess

import pytest
from harness import BUILD, PYSHIM, SHIM, WORKLOADS, pythons, wait_for

pytestmark = pythons("system")
BURN = {"PYTHONPATH": WORKLOADS}


def preloaded(**settings):
    return {"LD_PRELOAD": SHIM} | BURN | {f"PYSHIM_{k.upper()}": v for k, v in settings.items()}


def assert_one_line_and_unprofiled(result, cause):
    assert result.stdout == "ran\n"
    assert result.stderr.count("\n") == 1
    assert cause in result.stderr
    assert "runs unprofiled" in result.stderr


@pytest.mark.reader
def test_the_default_capture_is_private_and_found_by_report(lab, python):
    result = lab.run(python, "-c", "from burn import burn; burn(0.1)", env=preloaded())
    assert result.stderr == ""
    [path] = lab.dir.iterdir()
    assert path.name == f"{os.path.basename(python)}.{result.pid}.pyshim"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "burn.py" in lab.pyshim("report").stdout
    assert lab.capture(path).info["complete"]


def test_a_default_name_never_replaces_a_file(lab):
    script = 'echo mine > true.$$.pyshim; LD_PRELOAD="$0" exec /bin/true'
    pid = lab.run("sh", "-c", script, SHIM).pid
    assert (lab.dir / f"true.{pid}.pyshim").read_text() == "mine\n"
    assert lab.capture(f"true.{pid}-2.pyshim").info["complete"]


def test_fields_in_the_name(lab):
    env = preloaded(output="a b.%h.%r.%p.%t.100%%") | {"SLURM_PROCID": 7}
    pid = lab.run("true", env=env).pid
    [path] = lab.dir.glob(f"a b.{os.uname().nodename}.7.{pid}.2*T*Z.100%")
    assert lab.capture(path).info["complete"]


def test_a_chosen_name_is_replaced_by_each_run_but_not_during_one(lab, python):
    env = preloaded(output="same")
    for _ in range(20):
        assert lab.run(python, "-Sc", "", env=env).stderr == ""
    code = "from burn import burn; burn(0.05); print(flush=True); input()"
    first = lab.start(python, "-c", code, env=env, stdin=subprocess.PIPE)
    first.stdout.readline()
    assert_one_line_and_unprofiled(lab.run("echo", "ran", env=env), "another run is writing")
    first.communicate("\n")
    assert lab.capture("same").stacks.weight("burn") > 0


def test_a_chosen_name_is_free_though_a_child_of_the_last_run_is_still_ending(lab):
    env = preloaded(output="same")
    lab.run("sh", "-c", "sleep 0.1 >&- 2>&- &", env=env)
    assert lab.run("true", env=env).stderr == ""
    assert [process["command"] for process in lab.capture("same").info["processes"]] == ["true"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"rate": "fast"}, 'PYSHIM_RATE is "fast"'),
        ({"rate": "0"}, "from 1 to 20000"),
        ({"clock": "sun\ndial"}, "auto, perf or timer"),
        ({"quiet": "yes"}, "0 or 1"),
        ({"output": "missing/x"}, "No such file or directory"),
        ({"output": "/x"}, "Permission denied"),
        ({"output": "."}, "not a regular file"),
        ({"output": "/dev/null"}, "not a regular file"),
        ({"output": "x%q"}, "%p, %h"),
        ({"output": "x" * 5000}, "too long"),
    ],
)
def test_a_bad_setting_gets_one_line_for_the_whole_tree(lab, settings, cause):
    result = lab.run("sh", "-c", "/bin/true; /bin/echo ran", env=preloaded(**settings))
    assert_one_line_and_unprofiled(result, cause)
    assert list(lab.dir.iterdir()) == []


def test_the_reader_is_found_in_bin_and_on_path_or_reported_missing(lab):
    shim = lab.write("lib/libpyshim.so", SHIM.read_bytes())
    env = {"LD_PRELOAD": shim, "PATH": "/nowhere", "PYSHIM_OUTPUT": "out"}
    assert_one_line_and_unprofiled(lab.run("/bin/echo", "ran", env=env), "the reader, pyshim,")
    assert lab.run("/bin/true", env=env | {"PATH": f"/nowhere:{PYSHIM.parent}"}).stderr == ""
    reader = lab.write("bin/pyshim", "not a program")
    reader.chmod(0o755)
    assert_one_line_and_unprofiled(lab.run("/bin/echo", "ran", env=env), "Exec format error")
    shutil.copy(PYSHIM, reader)
    assert lab.run("/bin/true", env=env).stderr == ""
    assert lab.capture("out").info["complete"]


def test_a_shim_of_another_build_is_told_so(lab, python):
    header = (BUILD / "generated" / "wire_build.h").read_text()
    build = int(header.split()[-1].rstrip("U")).to_bytes(4, "little")
    assert build in SHIM.read_bytes()
    shim = lab.write("libpyshim.so", SHIM.read_bytes().replace(build, build[::-1]))
    result = lab.run(python, "-c", "print('ran')", env={"LD_PRELOAD": shim, "PATH": PYSHIM.parent})
    assert result.stdout == "ran\n"
    assert result.stderr.count("\n") == 1
    assert "different builds" in result.stderr


@pytest.mark.parametrize("folder", ["plain", "with space"])
def test_relative_paths_survive_a_chdir(lab, python, folder):
    lab.write(f"{folder}/libpyshim.so", SHIM.read_bytes())
    code = (
        "import os, subprocess, sys; os.chdir('/');"
        "subprocess.run([sys.executable, '-c', 'from burn import burn; burn(0.1)'])"
    )
    env = preloaded(output="out") | {"LD_PRELOAD": "./libpyshim.so", "PATH": PYSHIM.parent}
    assert lab.run(python, "-c", code, env=env, cwd=lab.dir / folder).stderr == ""
    assert lab.capture(f"{folder}/out").stacks.weight("burn (") > 50_000


def test_an_exported_preload_does_not_profile_the_report(lab):
    lab.run("true", env=preloaded())
    lab.pyshim("info", env=preloaded())
    assert len(list(lab.dir.iterdir())) == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_the_reader_outlives_a_signal_to_the_group_and_leaves_nothing(lab, python, number):
    code = "from burn import burn; burn(0.1); print(flush=True); burn(100)"
    program = lab.start(python, "-c", code, env=preloaded(output="out"))
    program.stdout.readline()
    os.killpg(program.pid, number)
    program.communicate()
    capture = lab.capture("out")
    wait_for(lambda: not lab.processes())
    assert capture.info["complete"]
    assert capture.stacks.weight("burn (") > 80_000
    assert [path.name for path in lab.dir.iterdir()] == ["out"]
