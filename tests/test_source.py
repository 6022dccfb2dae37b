"""`pyshim source`: costs on the right lines of the right text, or a word on what is missing."""

import csv
import io
import json
import os
import subprocess

import pytest
from harness import WORKLOADS, build, find_python, need
from synthetic import Synthetic

pytestmark = pytest.mark.reader

APP = """\
import ctypes, os, sys, time

library = ctypes.CDLL(sys.argv[1])
os.chdir("/")

class Job:
    def run(self):
        end = time.thread_time() + 0.3
        while time.thread_time() < end:
            sum(i * i for i in range(20000))  # arithmetic
            library.calls_local(3000000)  # native, \u00e9
            os.urandom(400000)  # kernel
            helper(3)

        return None

def helper(depth):
    return helper(depth - 1) if depth else [0 for _ in range(20000)]

def run():
    sum(range(1000000))

Job().run()
run()
"""


def record_app(lab, text=APP, flags=()):
    library = build("native/awkward.c", output="libawkward.so")
    lab.write("my dir/app.py", text)
    flags = ["--rate", "5000", *flags]
    return lab.record(find_python("system"), "my dir/app.py", library, flags=flags)


def source(lab, *arguments, status=0):
    return lab.pyshim("source", *arguments, status=status)


def rows_of(lab, *arguments, table="rows", status=0):
    return json.loads(source(lab, *arguments, "--json", status=status).stdout)[table]


def row_with(rows, text):
    (row,) = [row for row in rows if text in (row["source"] or "")]
    return row


def record_shapes(lab, *flags, edit=lambda text: text):
    text = edit((WORKLOADS / "native/shapes.cpp").read_bytes())
    path = lab.write("src/shapes.cpp", text)
    command = [need("g++"), "-O2", *flags, "-pthread", "src/shapes.cpp", "-o", "shapes"]
    subprocess.run(command, cwd=lab.dir, check=True)
    return path, lab.record("./shapes", flags=["--rate", "5000"])


def test_python_function(lab):
    capture = record_app(lab)
    rows = rows_of(lab, "Job.run", capture)
    assert [row["source"] for row in rows] == APP.splitlines()[6:15]
    for text, domain in ("# native", "native_ns"), ("# kernel", "kernel_ns"):
        row = row_with(rows, text)
        assert row[domain] > 0.7 * row["self_ns"]
    assert row_with(rows, "# native")["callee"] == "local_function"
    assert row_with(rows, "helper(3)")["callee"] == "helper"
    for row in rows:
        parts = [row[key] or 0 for key in ("interpreter_ns", "native_ns", "kernel_ns")]
        assert sum(parts) == (row["self_ns"] or 0)
        folded_us = capture.stacks.weight(f"app.py:{row['line']})")
        assert (row["total_ns"] or 0) / 1000 == pytest.approx(folded_us, rel=0.01, abs=50)

    # A line counts a sample once, though it recurses and holds a comprehension.
    whole = rows_of(lab, "app.py", capture)
    assert len(whole) == len(APP.splitlines())
    assert row_with(whole, "depth - 1")["total_ns"] <= row_with(whole, "helper(3)")["total_ns"]

    table = list(csv.DictReader(io.StringIO(source(lab, "app.py:11", capture, "--csv").stdout)))
    assert [row["source"] for row in table] == [row["source"] for row in rows]
    text = source(lab, "app.py", capture, "-C", "0").stdout
    assert "calls_local(3000000)" in text
    assert "class Job" not in text or row_with(whole, "class Job")["total_ns"]
    assert "return None" not in text
    assert "native functions" in source(lab, "Job.run", capture, "--asm", status=1).stderr
    assert "app.py:Job.run" in source(lab, "job", capture, status=1).stderr
    assert "app.py:helper" in source(lab, "zzz", capture, status=1).stderr
    assert rows_of(lab, "run", capture)[0]["source"] == "def run():"
    assert "no line data" in source(lab, "_PyEval_EvalFrameDefault", capture, status=1).stderr


def test_python_text_is_that_of_the_run(lab):
    saved = ("# coding: latin-1\n" + APP).replace("\n", "\r\n").encode("latin-1")
    kept = record_app(lab, saved)
    left_out = record_app(lab, saved, flags=["--no-source"])
    for capture in kept, left_out:
        assert row_with(rows_of(lab, "Job.run", capture), "# native")["source"].endswith("\u00e9")

    lab.write("my dir/app.py", "edited = True\n" * 30)
    assert row_with(rows_of(lab, "Job.run", kept), "# native")["self_ns"]
    result = source(lab, "Job.run", left_out, status=1)
    assert "has changed since the run" in result.stderr
    assert "edited" not in result.stdout
    lab.write("old/my dir/app.py", saved)
    assert row_with(rows_of(lab, "Job.run", left_out, "--source-search-dir", "old"), "# native")


def test_cpp_function_and_its_assembly(lab):
    _, capture = record_shapes(
        lab, "-g", edit=lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")
    )
    listed = source(lab, "relax", capture, status=1).stderr.splitlines()[1:]
    spellings = sorted(line.split("  ")[-1] for line in listed)
    assert [spelling.partition(":")[2] for spelling in spellings] == [
        "shapes::Grid::relax",
        "shapes::relax",
    ]

    rows = rows_of(lab, spellings[0], capture)
    assert "relax(int rounds)" in rows[0]["source"]
    assert rows[-1]["source"] == "    }"
    call = row_with(rows, "// the call")
    assert call["callee"] == "shapes::Grid<...>::mix"
    assert call["total_ns"] > 50e6
    assert row_with(rows_of(lab, "shapes::relax", capture), "// the read")["total_ns"] > 30e6
    assert rows_of(lab, "src/shapes.cpp", capture)[0]["source"].startswith("// A program")

    instructions = rows_of(lab, "Grid<double>::relax", capture, "--asm", table="instructions")
    assert sum(i["total_ns"] or 0 for i in instructions) == sum(r["total_ns"] or 0 for r in rows)
    (division,) = [i for i in instructions if i["instruction"].startswith("divsd")]
    assert (division["line"], division["inlined"]) == (call["line"], "shapes::Grid<...>::mix")
    inlined = rows_of(lab, "mix", capture, "--asm", table="instructions")
    assert division["offset"] in [i["offset"] for i in inlined]
    assert len(inlined) < len(instructions)
    assert "<read>" in source(lab, "shapes::relax", capture, "--asm").stdout


def test_costs_are_never_drawn_on_changed_native_files(lab):
    path, capture = record_shapes(lab, "-g")
    text = path.read_text()
    times = path.stat()
    path.write_text("// a new first line\n" + text)
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    result = source(lab, "Grid::relax", capture, status=1)
    assert "has changed since the run" in result.stderr
    assert "rounds" not in result.stdout

    path.unlink()
    assert "--source-search-dir" in source(lab, "Grid::relax", capture, status=1).stderr
    lab.write("moved/shapes.cpp", text)
    assert "// the call" in source(lab, "Grid::relax", capture, "--source-search-dir=moved").stdout

    # Edited after the build, and before the run.
    path.write_text("// a new first line\n" + text)
    os.utime(path, (times.st_mtime + 1000,) * 2)
    assert "is newer than" in source(lab, "mix", lab.record("./shapes"), status=1).stderr

    (lab.dir / "shapes").rename(lab.dir / "moved/shapes")
    lab.write("shapes", build("native/shapes.cpp", flags=["-O1"]).read_bytes())
    assert "has changed since the run" in source(lab, "mix", capture, "--asm", status=1).stderr
    assert "divsd" in source(lab, "mix", capture, "--asm", "--debug-search-dir=moved").stdout


def test_assembly_needs_no_debug_data_and_knows_avx512(lab):
    lab.write(
        "wide.c",
        "int main(int argc, char **argv) {\n"
        '    if (argc > 9) __asm__("vfmadd231pd %zmm1, %zmm2, %zmm3{%k1}");\n'
        "    for (volatile int i = 0; i < 50000000; i++) {}\n}\n",
    )
    subprocess.run([need("gcc"), "wide.c", "-o", "wide"], cwd=lab.dir, check=True)
    capture = lab.record("./wide")
    assert "build it with -g" in source(lab, "main", capture, status=1).stderr
    assert "vfmadd231pd zmm3 {k1}, zmm2, zmm1" in source(lab, "main", capture, "--asm").stdout


def test_a_callee_is_worded_as_in_the_report(lab):
    made = Synthetic(source="import big\n")
    made.run(0, 30, "<module>:1", "[import]")
    assert "> 100% importing\n" in source(lab, "app.py", made.save(lab)).stdout


def test_waits_get_columns_and_can_be_the_metric(lab):
    lab.write(
        "app.py",
        "import time\ndef work():\n    sum(range(3000000))\n    time.sleep(0.3)\nwork()\n",
    )
    capture = lab.record(find_python("system"), "app.py", flags=["--wall"])
    sleep = row_with(rows_of(lab, "work", capture), "sleep")
    assert sleep["wall_ns"] > 250e6 > (sleep["total_ns"] or 0)
    by_wall = rows_of(lab, "work", capture, "--metric", "wall")
    assert row_with(by_wall, "sleep")["total_ns"] == sleep["wall_ns"]
    assert row_with(by_wall, "sum")["cpu_ns"] > 0
    assert "wall" in source(lab, "work", capture).stdout.splitlines()[2].split()


def test_memory_gets_columns_and_can_be_the_metric(lab):
    lab.write("app.py", "def work():\n    global kept\n    kept = bytearray(64 << 20)\nwork()\n")
    capture = lab.record(find_python("system"), "app.py", flags=["--memory"])
    assert row_with(rows_of(lab, "work", capture), "bytearray")["peak_bytes"] >= 64 << 20
    rows = rows_of(lab, "work", capture, "--metric", "allocated")
    assert row_with(rows, "bytearray")["total_bytes"] == pytest.approx(64 << 20, rel=0.05)
