"""`pyshim record` stands in for the command that it runs."""

import os
import pty
import shutil
import signal

import pytest
from harness import PYSHIM, SHIM, WORKLOADS, pythons

pytestmark = pythons("system")


@pytest.mark.reader
def test_stdin_stdout_and_status_pass_through_and_the_summary_goes_to_stderr(lab, python):
    script = lab.write("app.py", "for i in range(3_000_000): i * i\nprint(input())\nexit(42)\n")
    result = lab.record(python, script, input="hello\n", status=42).result
    assert result.stdout == "hello\n"
    assert "app.py:1" in result.stderr
    assert "for i in range(3_000_000): i * i" in result.stderr


def test_quiet_prints_nothing_and_options_after_the_command_are_its_own(lab):
    result = lab.pyshim("record", "--quiet", "echo", "--rate", "-o")
    assert (result.stdout, result.stderr) == ("--rate -o\n", "")
    assert len(list(lab.dir.glob("echo.*.pyshim"))) == 1


def test_it_dies_by_the_commands_signal(lab):
    capture = lab.record("sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    assert capture.info["complete"]


COUNTS_SIGNALS = """
import signal, sys, time
seen = []
signal.signal(int(sys.argv[1]), lambda *_: seen.append(1))
print("ready", flush=True)
while not seen:
    time.sleep(0.01)
time.sleep(0.2)
sys.exit(10 + len(seen))
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_a_signal_to_record_reaches_the_command(lab, python, number):
    record = lab.start(PYSHIM, "record", "--", python, "-c", COUNTS_SIGNALS, int(number))
    record.stdout.readline()
    record.send_signal(number)
    record.communicate()
    assert record.returncode == 11


def test_ctrl_c_reaches_the_command_once(lab, python):
    keyboard, terminal = pty.openpty()
    command = [PYSHIM, "record", "--", python, "-c", COUNTS_SIGNALS, int(signal.SIGINT)]
    record = lab.start("setsid", "--ctty", *command, stdin=terminal, start_new_session=False)
    record.stdout.readline()
    os.write(keyboard, b"\x03")
    _, summary = record.communicate()
    os.close(keyboard)
    os.close(terminal)
    assert record.returncode == 11
    assert "of CPU" in summary


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "name a command"),
        (["--rate", "0", "true"], 2, "--rate must be"),
        (["-o", "missing/x", "touch", "ran"], 1, "cannot write missing/x"),
        (["no-such-program"], 127, "cannot run no-such-program"),
        (["/etc/passwd"], 126, "Permission denied"),
    ],
)
def test_errors_name_their_cause_and_leave_no_file(lab, arguments, status, cause):
    assert cause in lab.pyshim("record", *arguments, status=status).stderr
    assert list(lab.dir.iterdir()) == []


def test_a_command_that_cannot_start_leaves_an_earlier_capture_alone(lab):
    capture = lab.record("true")
    lab.pyshim("record", "-o", capture, "no-such-program", status=127)
    assert capture.info["complete"]


def test_a_program_that_never_loads_the_shim_is_explained(lab):
    result = lab.record("/sbin/ldconfig", "--version").result
    assert "statically linked" in result.stderr


def test_it_works_from_a_folder_with_spaces(lab, python):
    folder = lab.dir / "my tools"
    folder.mkdir()
    shutil.copy(SHIM, folder)
    reader = shutil.copy(PYSHIM, folder)
    command = [python, "-c", "from burn import burn; burn(0.1)"]
    result = lab.run(reader, "record", "--", *command, env={"PYTHONPATH": WORKLOADS})
    assert "burn.py" in result.stderr
