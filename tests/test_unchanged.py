"""The program behaves as it does unprofiled, and sampling goes on whatever it does."""

import os
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import SHIM, build, cached, find_python, need, pythons
from safety import (
    CASES,
    GUESTS,
    HEAVY,
    MODES,
    burned_us,
    confine,
    heed_ctrl_c,
    isolate,
    plugin,
    preload_after,
    program,
    run_both_ways,
)

WORK = "def work():\n    return sum(i * i for i in range(10**6))\n"


@pytest.mark.parametrize("case", [case for case in CASES if case not in HEAVY])
def test_program(lab, case):
    crashes = case.startswith("crash_")
    capture = run_both_ways(lab, program(), case, status=None if crashes else 0)
    assert (capture.result.returncode < 0) == crashes
    assert capture.stacks.weight("burn") >= 0.7 * burned_us(capture.result)


@pytest.mark.parametrize(
    "case", ["does_not_see_the_faults_of_a_stack_walk", "sent_faults_wait_while_blocked"]
)
@pytest.mark.parametrize("mode", MODES[1:], ids=["wall", "memory"])
def test_stack_walks_from_hooks(lab, case, mode):
    assert run_both_ways(lab, program(), case, env=mode).stacks.weight("burn") > 0


@pytest.mark.parametrize("case", HEAVY)
def test_storm(lab, case):
    rate = 997 if "threads_with" in case else 10000
    capture = lab.preload(program(), case, env={"PYSHIM_RATE": rate})
    assert [line.split()[-1] for line in capture.result.stdout.splitlines()] == HEAVY[case]
    assert capture.stacks.weight("burn") >= 0.7 * burned_us(capture.result)
    assert capture.info["lost"] == 0


def test_names_the_frames_of_a_plugin_found_by_runpath(lab):
    capture = lab.preload(program(), "loads_a_plugin_through_its_runpath")
    assert capture.stacks.share("plugin_call", "burn") > 0.7


@pytest.mark.parametrize("case", ["crash_by_null_pointer", "crash_by_wild_pointer"])
def test_core_shows_the_programs_own_fault(lab, case):
    if Path("/proc/sys/kernel/core_pattern").read_text().strip() != "core":
        pytest.skip("this machine keeps cores elsewhere")

    def allow_cores():
        resource.setrlimit(resource.RLIMIT_CORE, (1 << 28, 1 << 28))

    seen = []
    for run in lab.run, lab.preload:
        run(program(), case, status=-signal.SIGSEGV, preexec_fn=allow_cores)
        (core,) = lab.dir.glob("core*")
        questions = ["-ex", "p/d $_siginfo.si_code", "-ex", "info symbol $pc"]
        gdb = lab.run(need("gdb"), "-batch", "-readnever", *questions, program(), core)
        seen.append(gdb.stdout.splitlines()[-2:])
        assert core.stat().st_size < 16 << 20
        core.unlink()
    assert seen[0] == seen[1]


@pytest.mark.parametrize("role", ["subreaper", "init"])
def test_an_adopter_of_orphans_sees_no_child_of_ours(lab, role):
    prefix = isolate(lab) if role == "init" else confine(role)
    command = program(), "sees_no_child_of_ours"
    capture = preload_after(lab, prefix, *command)
    assert capture.result.stdout == lab.run(*prefix, *command).stdout
    assert capture.stacks.weight("burn") > 0


def test_a_pipe_ends_with_the_program_while_the_reader_lives(lab):
    script = 'echo "[$(LD_PRELOAD=$0 sh -c "sleep 600 >&- 2>&- & echo done")]"'
    assert lab.run("sh", "-c", script, SHIM).stdout == "[done]\n"
    assert lab.readers()


def test_ctrl_c_reaches_the_program_and_spares_the_reader(lab):
    code = WORK + "work()\nprint(flush=True)\nwhile True: work()"
    capture = lab.capture()
    env = {"LD_PRELOAD": SHIM, "PYSHIM_OUTPUT": capture.path, "PYSHIM_RATE": 10000}
    process = lab.start(find_python(), "-c", code, env=env, preexec_fn=heed_ctrl_c)
    process.stdout.readline()
    os.killpg(process.pid, signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate()[1]
    assert capture.info["complete"]
    assert capture.stacks.weight("work") > 0


@pythons("system", "3.8", "3.14t")
def test_faulthandler_reports_a_real_crash_only(lab, python):
    script = lab.write("app.py", WORK + "import ctypes\nprint(work())\nctypes.string_at(0)\n")
    command = python, "-u", "-X", "faulthandler", script
    capture = run_both_ways(lab, *command, status=-signal.SIGSEGV)
    assert capture.result.stderr.count("Fatal Python error: Segmentation fault") == 1
    assert 'app.py", line 5 in <module>' in capture.result.stderr
    assert capture.stacks.weight("work") > 0


def test_pytest_runs(lab):
    lab.write("test_app.py", WORK + "def test_work():\n    assert work()\n")
    env = {"PYSHIM_RATE": 10000, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
    capture = lab.preload(find_python(), "-m", "pytest", "-q", env=env)
    assert re.search(r"^1 passed in", capture.result.stdout, re.M)
    assert capture.stacks.weight("test_work", "work") > 0


def test_an_extension_unwinds_through_its_destructors(lab):
    code = f"""import ctypes
plugin = ctypes.CDLL({str(plugin())!r})
print({{plugin.plugin_throw() for _ in range(5000)}})
print({{plugin.plugin_exit_thread() for _ in range(100)}})"""
    assert run_both_ways(lab, find_python(), "-c", code).result.stdout == "{10}\n{10}\n"


def compiled(source, *command):
    def fill(folder):
        shutil.copy(source, folder)
        env = os.environ | {"GOCACHE": str(folder / "cache")}
        subprocess.check_call([need(command[0]), *command[1:], source.name], cwd=folder, env=env)

    return cached((command, source.read_bytes()), fill)


def test_a_go_library_works(lab):
    folder = compiled(GUESTS / "library.go", "go", "build", "-buildmode=c-shared", "-o", "go.so")
    code = f"""{WORK}
import ctypes
go = ctypes.CDLL({str(folder / "go.so")!r})
print(go.StopTheWorld(20), sum(go.RecoverFromNil() for _ in range(1000)), work())"""
    capture = run_both_ways(lab, find_python(), "-c", code)
    assert capture.result.stdout.startswith("20 1000 ")
    assert capture.stacks.weight("spinWithoutCalls") > 0
    assert capture.stacks.weight("work") > 0


@pytest.mark.skipif(not shutil.which("javac"), reason="no JDK")
def test_a_jvm_works(lab):
    folder = compiled(GUESTS / "Faults.java", "javac")
    capture = run_both_ways(lab, need("java"), "-Xcheck:jni", "-cp", folder, "Faults")
    assert capture.result.stdout == "50 2000\n"
    assert capture.info["samples"] > 100


def test_64_busy_processes_lose_no_sample(lab):
    script = 'for i in $(seq 64); do "$0" crash_by_abort & done; wait'
    capture = lab.preload("sh", "-c", script, program())
    assert capture.info["lost"] == 0
    assert capture.stacks.weight("burn") == pytest.approx(64 * 60000, rel=0.1)


def test_a_program_built_with_address_sanitizer_works(lab):
    source = lab.write(
        "overrun.c",
        """#include <stdlib.h>
        int main(void) {
            for (volatile int i = 0; i < 1e8; i++);
            volatile char *volatile block = malloc(1);
            return block[1];
        }""",
    )
    checked = build(source, flags=["-fsanitize=address"])
    capture = run_both_ways(lab, checked, env={"ASAN_OPTIONS": None}, status=1)
    assert "heap-buffer-overflow" in capture.result.stderr
    assert capture.stacks.weight("main") > 0


def test_counts_the_samples_that_a_deep_stack_makes_it_skip(lab):
    capture = run_both_ways(lab, program(), "has_a_stack_longer_than_a_period")
    assert capture.info["skipped"] > 0


def test_a_forked_child_has_a_ring_of_its_own(lab):
    info = lab.preload(program(), "forks_with_gigabytes_mapped").info
    assert [[thread["tid"] for thread in each["threads"]] for each in info["processes"]] == [
        [each["pid"]] for each in info["processes"]
    ]
    assert (len(info["processes"]), info["damaged"]) == (4, 0)
