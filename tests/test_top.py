"""pyshim top, in tmux."""

import re
import shlex
import time

import pytest
import synthetic
from harness import PYSHIM, SHIM, need, pythons, wait_for

pytestmark = [pytest.mark.reader, pythons("system")]

SERVICE = """\
import os, threading, time, zlib
def squeeze():
    data = os.urandom(1 << 15).hex().encode()
    while True:
        zlib.compress(data)
        time.sleep(0.03)
def early():
    marker = "in the source alone"
    sum(range(200000))
def late():
    max(range(200000))
threading.Thread(target=squeeze, name="squeezer", daemon=True).start()
print("ready", flush=True)
while not os.path.exists("end"):
    late() if os.path.exists("late") else early()
    time.sleep(0.03)
"""


class Top:
    def __init__(self, lab, *arguments):
        self.lab = lab
        self.command = [need("tmux"), "-u", "-f", "/dev/null", "-S", lab.dir / "tmux"]
        script = shlex.join(map(str, [PYSHIM, "top", *arguments])) + "; echo left with $?; read _"
        self.tmux("new-session", "-d", "-x", 90, "-y", 30, script)

    def tmux(self, *arguments):
        env = {"SHELL": "/bin/sh", "COLUMNS": 200, "LINES": 60}  # as if exported in a larger window
        return self.lab.run(*self.command, *arguments, env=env).stdout

    def see(self, *patterns, absent=None):
        """Waits for a screen with all of `patterns`, and returns it."""

        def screen():
            time.sleep(0.05)  # each look starts a process
            text = self.tmux("capture-pane", "-p")
            found = all(re.search(pattern, text) for pattern in patterns)
            return found and not (absent and re.search(absent, text)) and text

        return wait_for(screen, f"{patterns} without {absent}")

    def press(self, *keys):
        self.tmux("send-keys", *keys)


def start_service(lab, python, **settings):
    env = {"LD_PRELOAD": SHIM} | {f"PYSHIM_{name}": value for name, value in settings.items()}
    service = lab.start(python, lab.write("app.py", SERVICE), env=env)
    assert service.stdout.readline() == "ready\n"
    return service


def test_keys_sort_filter_pause_and_open_source(lab, python):
    top = Top(lab, start_service(lab, python).pid, "--last", "1m")
    top.see("live:", r"app.py:5 +zlib.compress", r"app.py:9 +sum", "Hottest functions")

    top.press("2", "/", "early", "Enter")
    top.see(r"\[2 hotspots\]", "matching early", r"early +app.py:7", absent="libz")
    top.press("s")
    top.see("by total", r"where\n.* (early|<module>) ")
    top.press("3", "s", "Enter")
    top.see("def early", "in the source alone")
    top.press("Escape")
    top.see("1-7 view")
    top.press("/", "(", "Enter")
    top.see("not a regular expression")

    top.press("p", "4")
    threads = top.see("PAUSED", "squeezer", "MainThread")
    is_second = threads.index("squeezer") > threads.index("MainThread")
    top.press(*["Down"] * is_second, "Enter")
    top.see(r"thread \d+", "zlib.compress", absent=r"sum\(")
    top.press("p", "5")
    top.see("live:", r"command.*\n.*app.py")

    top.tmux("resize-window", "-x", 50, "-y", 12)
    assert len(top.see("…", "1-7 view").splitlines()) == 12
    top.press("q")
    top.see("left with 0")


def test_it_follows_a_rotated_folder_and_forgets(lab, python):
    service = start_service(lab, python, OUTPUT="windows", ROTATE="1s")
    wait_for(lambda: list(lab.dir.glob("windows/*.pyshim")))
    top = Top(lab, "windows", "--last", "2s")
    top.see(r"app.py:9 ")
    lab.write("late", "")
    top.see("live:", r"app.py:11 ", absent=r"app.py:9 ")
    assert len(list(lab.dir.glob("windows/*.pyshim"))) > 1
    lab.write("end", "")
    assert service.wait() == 0
    top.see("ended:", r"app.py:11 ")


def test_wall_time_leaves_out_joins_as_the_report_does(lab, python):
    made = synthetic.Synthetic(source="work()\nworker.join()\n")
    made.run(0, 100, "<module>:1")
    made.add(synthetic.IDLE, 1000, 900 * synthetic.MS, made.stack("<module>:2"))
    top = Top(lab, made.save(lab).path, "--metric", "wall")
    top.see(r"100.0% +app.py:1", "Left out: 900 ms in joins", absent="app.py:2")


def test_errors_name_their_cause(lab, python):
    capture = lab.preload(python, "-c", "pass")
    assert "needs a terminal" in lab.pyshim("top", capture, status=1).stderr
    assert "absent" in lab.pyshim("top", "absent", status=1).stderr
    assert "--last" in lab.pyshim("top", "--help").stdout
    assert "not a time" in lab.pyshim("top", capture, "--last", "0", status=2).stderr
    stranger = lab.start("sleep", "100").pid
    assert str(stranger) in lab.pyshim("top", stranger, status=1).stderr
