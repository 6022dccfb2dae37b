"""A rotated capture: a folder of windows that stays within its bounds."""

import json
import shutil
import subprocess

import pytest
from harness import SHIM, WORKLOADS, pythons, wait_for

pytestmark = pythons("system")
BURN = {"PYTHONPATH": WORKLOADS}

# New names without end make large windows.
CHURN = """
import itertools, os, select, sys
from burn import burn
for n in itertools.count():
    name = "f" + os.urandom(100).hex()
    exec(f"def {name}(): burn(0.001)\\n{name}()")
    if select.select([sys.stdin], [], [], 0)[0]:
        break
"""


def sizes(folder):
    found = {}
    for path in folder.glob("*.pyshim"):
        try:
            found[path.name] = path.stat().st_size
        except FileNotFoundError:
            return sizes(folder)
    return found


@pytest.mark.reader
@pytest.mark.threads
def test_windows_stand_alone_and_add_up_to_the_run(lab, python):
    code = "from burn import burn; print(burn(3))"
    capture = lab.record(python, "-c", code, flags=["--rotate", "500ms"], env=BURN)
    windows = [lab.capture(path) for path in sorted(capture.path.iterdir())]
    assert len(windows) >= 2
    assert all(window.info["complete"] for window in windows)
    assert all(window.stacks.share("burn (") > 0.8 for window in windows[:-1])
    assert all("python" in window.info["processes"][0]["command"] for window in windows)
    assert sum(window.info["samples"] for window in windows) == capture.info["samples"]
    assert len(capture.info["processes"]) == 1
    seconds = float(capture.result.stdout)
    assert capture.stacks.weight("burn (") / 1e6 == pytest.approx(seconds, rel=0.02)
    assert capture.info["cpu_ns"] == pytest.approx(capture.info["cpu_used_ns"], rel=0.02)
    early, late = capture.folded("--until", "1s"), capture.folded("--since", "1s")
    assert early.weight() + late.weight() == pytest.approx(capture.stacks.weight(), abs=3000)
    assert capture.path.stat().st_mode & 0o077 == 0


def test_keep_drops_the_oldest_windows_and_nothing_else(lab, python):
    folder = lab.dir / "windows"
    env = BURN | {"LD_PRELOAD": SHIM, "PYSHIM_OUTPUT": folder, "PYSHIM_KEEP": "1M"}
    lab.run("true", env=env)
    [earlier] = folder.iterdir()
    others = [
        folder / "notes.txt",
        folder / "0-copy.pyshim",
        folder / f"1{earlier.name[1:-8]}z.pyshim",
    ]
    for other in others:
        shutil.copy(lab.record("true").path, other)

    service = lab.start(python, "-c", CHURN, env=env, stdin=subprocess.PIPE)
    seen, totals = set(), []

    def three_are_gone():
        now = sizes(folder)
        seen.update(now)
        totals.append(sum(now.values()))
        return len(seen - set(now)) >= 3

    wait_for(three_are_gone)
    live = json.loads(lab.pyshim("info", folder, "--json").stdout)
    service.communicate("\n")
    assert live["samples"] > 0
    assert not live["complete"]
    assert max(totals) <= 1 << 20
    assert not earlier.exists()
    assert all(other.exists() for other in others)
    ours = sorted(seen - {other.name for other in others})
    kept = [name for name in ours if (folder / name).exists()]
    assert kept == ours[-len(kept) :]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--keep", "10"], "--keep must be"), (["--rotate", "soon"], "--rotate must be")],
)
def test_bad_amounts(lab, flags, cause):
    assert cause in lab.pyshim("record", *flags, "true", status=2).stderr


def test_a_file_is_not_replaced_by_the_folder(lab):
    lab.write("out", "mine")
    result = lab.pyshim("record", "--rotate", "1m", "-o", "out", "true", status=1)
    assert "Not a directory" in result.stderr
    assert (lab.dir / "out").read_text() == "mine"
