"""report, info, export --format folded, diff and merge, on real runs."""

import csv
import fcntl
import io
import json
import os
import pty
import re
import resource
import signal
import struct
import termios

import pytest
import synthetic
from harness import PYSHIM, WORKLOADS, function_name, pythons
from synthetic import MS, Synthetic

pytestmark = pytest.mark.reader

VIEWS = ["summary", "hotspots", "top-down", "bottom-up", "lines", "modules", "threads"]
VIEWS += ["processes", "ranks"]
FAST = {"PYSHIM_RATE": 5000, "PYTHONPATH": WORKLOADS}

PHASES = """\
import os, threading
from burn import burn
def first(): burn(0.03)
def second(): burn(0.03)
def third(): burn(0.03)
first()
worker = threading.Thread(target=second, name="worker-1")
worker.start()
worker.join()
if os.fork() == 0:
    third()
    os._exit(0)
print(os.wait()[0])
"""


def view(lab, *arguments):
    return json.loads(lab.pyshim("report", "--json", *arguments).stdout)


@pytest.fixture
def phases(lab, python):
    return lab.preload(python, lab.write("app.py", PHASES), env=FAST)


def burn(lab, python, seconds, **env):
    script = lab.write("burner.py", "import sys, burn\nburn.burn(float(sys.argv[1]))\n")
    return lab.preload(python, script, seconds, env=FAST | env)


@pythons("system", "3.13")
def test_a_flat_script_of_30_ms_in_a_path_with_spaces(lab, python):
    source = "import time\nend = time.process_time() + 0.03\n"
    source += "while time.process_time() < end:\n    total = sum(range(50000))\n"
    lab.preload(python, lab.write("my folder/flat script.py", source))
    first = view(lab)["lines"][0]
    assert (first["file"], first["line"]) == (str(lab.dir / "my folder/flat script.py"), 4)
    assert re.search(r"flat script.py:4 +total = sum\(range", lab.pyshim("report").stdout)


@pythons("system", "3.13")
def test_library_time_goes_to_the_users_line_with_the_native_function(lab, python):
    source = "import gzip, os\ndata = os.urandom(1 << 20).hex().encode()\ngzip.compress(data)\n"
    capture = lab.preload(python, lab.write("app.py", source))
    first = view(lab)["lines"][0]
    assert (first["line"], first["source"]) == (3, "gzip.compress(data)")
    assert first["callee_module"].startswith("libz.so")
    assert view(lab, "--own", "gzip")["lines"][0]["file"].endswith("/gzip.py")
    assert view(lab, "--view", "lines")["rows"][0]["file"].endswith("/gzip.py")

    plumbing = re.compile(r"_PyEval_|[Vv]ectorcall|Py_RunMain|__libc_start|importlib")
    work = capture.stacks.having("app.py", "deflate")
    assert work
    assert not any(plumbing.search(frame) for stack in work for frame in stack)
    assert {function_name(stack[0]) for stack in work} == {"<module>"}
    everything = capture.folded("--all-frames")
    assert everything.weight() == capture.stacks.weight()
    assert everything.having("Py_RunMain", "_PyEval_EvalFrameDefault", "app.py", "deflate")


@pythons("system")
def test_every_view_has_the_same_rows_as_json_and_csv(lab, phases):
    for name in VIEWS:
        data = view(lab, "--view", name)
        assert data["total_ns"] == phases.info["cpu_ns"]
        tables = [rows for key, rows in data.items() if isinstance(rows, list) and key != "notes"]
        rows = list(csv.DictReader(io.StringIO(phases.report("--view", name, "--csv"))))
        assert len(rows) == sum(map(len, tables)) > 0
        assert set(tables[0][0]) <= set(rows[0])
    for name, column in [("hotspots", "self_ns"), ("lines", "self_ns"), ("modules", "self_ns")]:
        assert sum(row[column] for row in view(lab, "-v", name)["rows"]) == phases.info["cpu_ns"]
    assert phases.stacks.weight() == (phases.info["cpu_ns"] + 500) // 1000


@pythons("system")
def test_filters_work_in_views_and_exports(lab, phases):
    def seen(*options):
        stacks = phases.folded(*options)
        assert abs(view(lab, *options)["total_ns"] - stacks.weight() * 1000) <= 500
        return {name for name in ["first", "second", "third"] if stacks.having(f"{name} (")}

    assert seen("--thread", "worker*") == {"second"}
    assert seen("--process", phases.result.stdout.strip()) == {"third"}
    assert seen("--match", "^first$") == {"first"}
    assert seen("--match", r"app\.py:4$") == {"second"}
    assert seen("--exclude", "^(first|third)$") == {"second"}
    assert "first" not in seen("--since", "-20ms")
    assert "third" not in seen("--until", "20ms")
    halves = [view(lab, option, "50ms")["total_ns"] for option in ["--since", "--until"]]
    assert sum(halves) == phases.info["cpu_ns"]
    groups = view(lab, "--view", "hotspots", "--group-by", "thread")["groups"]
    assert sum(group["total_ns"] for group in groups) == phases.info["cpu_ns"]
    assert phases.folded("--group-by", "thread").having("[thread=worker-1", "second")
    assert "no sample passes" in lab.pyshim("report", "--thread", "nobody").stderr


@pythons("system")
def test_the_newest_capture_is_the_default_and_several_add_up(lab, python):
    assert "pyshim record" in lab.pyshim("report", status=1).stderr
    older, newer = burn(lab, python, 0.02), burn(lab, python, 0.01)
    assert older.info["complete"]
    assert newer.info["complete"]
    os.utime(older)  # as when its reader is slow to finish
    assert view(lab)["total_ns"] == newer.info["cpu_ns"]
    both = newer.info["cpu_ns"] + older.info["cpu_ns"]
    assert view(lab, newer, older)["total_ns"] == view(lab, ".", newer)["total_ns"] == both
    assert {"complete", "clock", "samples", "lost", "cpu_ns", "processes"} <= set(newer.info)
    assert "2 captures: complete" in lab.pyshim("info", ".").stdout
    os.utime(newer, (1, 1))
    assert "burner.py 0.02" in lab.pyshim("info").stdout


@pythons("system")
def test_errors_name_their_cause(lab, python):
    capture = burn(lab, python, 0)
    for arguments, status, cause in [
        (["rport"], 2, "no command 'rport'"),
        (["report", "--view", "flame"], 2, "no view 'flame'"),
        (["report", "--metric", "heat"], 2, "no metric 'heat'"),
        (["report", "--match", "("], 2, "not a regular expression"),
        (["report", "--since", "soon"], 2, "not a time"),
        (["report", "--limit", "-1"], 2, "not a whole number"),
        (["report", "--view", "waits", "--metric", "peak"], 2, "cannot show the metric"),
        (["report", "-o", "run.html"], 2, "pyshim export -o run.html"),
        (["source", "absent"], 1, f"'absent' in {capture.path.name}"),
        (["export"], 2, "--format"),
        (["diff", capture], 2, "two captures"),
        (["merge", capture], 2, "-o"),
        (["report", "--since", "2s", "--until", "1s"], 1, "later than"),
        (["report", "--metric", "gil-wait"], 1, "--wall"),
        (["report", "--metric", "peak"], 1, "--memory"),
        (["report", "absent"], 1, "absent: No such file"),
        (["report", "burner.py"], 1, "burner.py"),
        (["export", "-o", "absent/x.folded"], 1, "absent/x.folded: No such file"),
        (["export", "-f", "folded", "-o", "/dev/full"], 1, "No space left"),
    ]:
        result = lab.pyshim(*arguments, status=status)
        assert cause in result.stderr
        assert not result.stdout
    assert "pyshim " in lab.pyshim("--version").stdout


def test_the_name_of_the_output_implies_its_format(lab):
    made = Synthetic()
    made.run(0, 100, "<module>:1")
    capture = made.save(lab)
    for command in ["report", capture], ["diff", capture, capture]:
        for name in "json", "csv":
            lab.pyshim(*command, "-o", f"out.{name}")
            assert (lab.dir / f"out.{name}").read_text() == lab.pyshim(*command, f"--{name}").stdout


def test_a_wall_run_of_two_processes_without_asyncio(lab):
    made = Synthetic()
    made.run(0, 100, "<module>:1", gil=True)
    made.add(synthetic.SLEEP, 110, 10 * MS, made.stack("<module>:2"))
    assert "own GIL" not in made.save(lab).report("--view", "waits")
    made.run(0, 100, "<module>:1", thread=made.thread(pid=200), gil=True)
    capture = made.save(lab)
    assert "Each of 2 processes has its own GIL" in capture.report("--view", "waits")
    assert "takes asyncio" in lab.pyshim("report", "--metric", "await", status=1).stderr


@pythons("system")
def test_an_export_is_private_and_whole_or_absent(lab, phases):
    lab.pyshim("export", "-o", "out.folded")
    output = lab.dir / "out.folded"
    assert output.stat().st_mode & 0o777 == 0o600
    before = {path: path.read_bytes() for path in lab.dir.iterdir()}

    def limit_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    for name in ["out.folded", "new.folded"]:
        assert (
            "too large" in lab.pyshim("export", "-o", name, status=1, preexec_fn=limit_size).stderr
        )
    for command in [["export", "-f", "folded"], ["report"], ["diff", phases, phases]]:
        assert "is a capture" in lab.pyshim(*command, "-o", phases, status=1).stderr
    assert {path: path.read_bytes() for path in lab.dir.iterdir()} == before


@pythons("system")
def test_a_closed_pipe_ends_quietly(lab, phases):
    for action, status in [(signal.SIG_DFL, -signal.SIGPIPE), (signal.SIG_IGN, 0)]:
        reading, writing = os.pipe()
        os.close(reading)
        result = lab.pyshim(
            *["export", phases, "--format", "folded"],
            stdout=writing,
            status=status,
            preexec_fn=lambda action=action: signal.signal(signal.SIGPIPE, action),
        )
        os.close(writing)
        assert not result.stderr


def on_terminal(lab, *arguments, env=None):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 60, 0, 0))
    lab.start(PYSHIM, *arguments, stdout=terminal, stderr=terminal, env=env)
    os.close(terminal)
    text = b""
    with open(screen, "rb", buffering=0) as file, pytest.raises(OSError, match="Input/output"):
        while True:
            text += file.read(4096)
    return text.decode()


@pythons("system")
def test_a_terminal_gets_colour_and_text_that_fits(lab, phases):
    assert "\033" not in phases.report()
    assert "\033[1m" in on_terminal(lab, "report")
    for name in VIEWS:
        text = on_terminal(lab, "report", "--view", name, env={"NO_COLOR": 1})
        text = re.sub(r"\r[^\r\n]*\033\[K", "", text)  # progress, on a slow machine
        assert "\033" not in text
        assert 30 < max(map(len, text.splitlines())) <= 60


@pythons("system")
def test_a_cut_capture_is_reported_and_says_so(lab, python):
    capture = burn(lab, python, 0.05)
    lab.pyshim("info")  # waits for the reader to finish
    capture.path.write_bytes(capture.path.read_bytes()[:-1])
    assert not capture.info["complete"]
    note = capture.info["notes"][-1]
    assert note in capture.report()
    assert note in lab.pyshim("export", "--format", "folded").stderr


@pythons("system")
def test_diff_ranks_the_change_and_fails_only_on_growth(lab, python):
    source = "import time\ndef spin(seconds):\n    end = time.thread_time() + seconds\n"
    source += "    while time.thread_time() < end: sum(range(20000))\nspin({})\n"
    old = lab.preload(python, lab.write("old/app.py", source.format(0.05)), env=FAST)
    new = lab.preload(python, lab.write("new/app.py", "\n\n" + source.format(0.2)), env=FAST)
    first = json.loads(lab.pyshim("diff", old, new, "--json").stdout)["lines"][0]
    assert (first["line"], first["beyond_noise"]) == (6, True)
    assert first["new_ns"] > 2 * first["old_ns"] > 0
    failed = lab.pyshim("diff", old, new, "--fail-above", 20, status=1)
    assert "grew by" in failed.stderr
    assert "app.py:6" in failed.stdout
    lab.pyshim("diff", old, new, "--fail-above", 1000)
    lab.pyshim("diff", new, old, "--fail-above", 0)
    assert "No line or function" in lab.pyshim("diff", old, old, "--fail-above", 0).stdout


@pythons("system")
def test_merged_ranks_show_their_imbalance(lab, python):
    parts = [
        burn(lab, python, seconds, OMPI_COMM_WORLD_RANK=rank)
        for rank, seconds in enumerate([0.02, 0.2, 0.02])
    ]
    assert "one of the captures" in lab.pyshim("merge", ".", "-o", parts[0], status=1).stderr
    merged = lab.capture()
    lab.pyshim("merge", *parts, "-o", merged)
    assert merged.path.stat().st_mode & 0o777 == 0o600
    assert merged.info["complete"]
    for key in ["samples", "cpu_ns", "cpu_used_ns"]:
        assert merged.info[key] == sum(part.info[key] for part in parts)
    ranks = view(lab, merged, "--view", "ranks")
    assert ranks == view(lab, *parts, "--view", "ranks")
    assert ranks["rows"][0]["rank"] == ranks["lines"][0]["rank"] == 1
    assert ranks["lines"][0]["file"].endswith("burn.py")
    assert view(lab, merged, "--process", "rank:2")["total_ns"] == parts[2].info["cpu_ns"]
    assert "repeats samples" in lab.pyshim("report", ".", status=1).stderr
