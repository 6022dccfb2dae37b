"""pprof, speedscope and Chrome traces, as their real readers see them."""

import base64
import json
import os
import re
from pathlib import Path

import pytest
import synthetic
from browser import Browser
from harness import find_python, missing, need
from synthetic import MS, Synthetic

pytestmark = pytest.mark.reader

SPINS = """
def spin():
    for _ in [None] * 10**5: pass
for _ in range(400): spin()
"""
ODD_NAME = 'caf\udce9 "x";\n'


def program():
    made = Synthetic()
    made.run(0, 100, "<module>:1", "load:5", "read", "[kernel]", request="first")
    made.run(100, 300, "<module>:1", "load:6")
    made.run(300, 340, "<module>:2", f"{ODD_NAME}:9")
    made.run(900, 1500, "<module>:3", "dot", "blas::gemm")
    made.add(synthetic.MARK, 800, 0, mark="loaded")
    made.add(synthetic.HELD, 800, 3000, made.stack("<module>:1", "load:5"))
    return made


@pytest.fixture
def recorded(lab):
    """A real capture, with the total and the top function that `report` gives it."""
    capture = lab.preload(find_python("system"), "-c", SPINS)
    report = json.loads(capture.report("--view", "hotspots", "--json"))
    return capture, report["total_ns"], report["rows"][0]


def pprof(lab, capture, *options, flags=("-top", "-unit=ns", "-nodefraction=0")):
    lab.pyshim("export", capture, "-o", "out.pb.gz", *options)
    result = lab.run(need("go"), "tool", "pprof", *flags, "out.pb.gz")
    return result.stdout


def self_costs(top):
    rows = re.findall(r"^ *(\d+)(?:ns|B)? +\S+% +\S+% +\S+ +\S+% +(.*)$", top, re.MULTILINE)
    return [(name, int(value)) for value, name in rows]


def test_pprof_agrees_with_report(lab, recorded):
    capture, total_ns, hottest = recorded
    top = pprof(lab, capture)
    assert f" of {total_ns}ns total" in top
    costs = self_costs(top)
    assert costs[0][1] == dict(costs)[hottest["function"]] == hottest["self_ns"]


def test_pprof_keeps_lines_labels_and_other_metrics(lab):
    capture = program().save(lab)
    costs = dict(self_costs(pprof(lab, capture, flags=["-top", "-unit=ns", "-lines"])))
    assert costs["load /home/user/app.py:6"] == 200 * MS
    assert "first" in pprof(lab, capture, flags=["-tags"])
    held = pprof(lab, capture, "--metric", "leaked", flags=["-top", "-unit=B"])
    assert "Type: inuse_space" in held and self_costs(held)[0] == ("load", 3000)


@pytest.fixture(scope="module")
def speedscope():
    """Gives the rows of speedscope's table of functions for a file, by self time."""
    page = Path(os.environ.get("PYSHIM_TEST_NODE_MODULES", "")) / "speedscope/dist/release"
    if not page.is_dir():
        missing("speedscope, from npm")
    browser = Browser()

    def read(path):
        # This is how speedscope's own command hands it a file.
        script = path.with_suffix(".js")
        encoded = base64.b64encode(path.read_bytes()).decode()
        script.write_text(f"speedscope.loadFileFromBase64('{path.name}', '{encoded}')")
        browser.visit(f"{(page / 'index.html').as_uri()}#localProfilePath={script}&view=sandwich")
        browser.find("td")
        return [[cell.split(" (")[0] for cell in row] for row in browser.rows("table")]

    yield read
    browser.driver.quit()


def nanoseconds(text):
    number, unit = re.fullmatch(r"([\d.]+)(\D+)", text).groups()
    return float(number) * {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}[unit]


def test_speedscope_agrees_with_report_on_both_formats(lab, recorded, speedscope):
    capture, total_ns, hottest = recorded
    for name in "out.speedscope.json", "out.trace.json":
        lab.pyshim("export", program().save(lab), "-o", name)
        assert [row[:3] for row in speedscope(lab.dir / name)[:2]] == [
            ["600.00ms", "600.00ms", "blas::gemm"],
            ["300.00ms", "200.00ms", "load"],
        ]
        lab.pyshim("export", capture, "-o", name)
        selves = {function: nanoseconds(text) for _, text, function in speedscope(lab.dir / name)}
        # It prints two decimals, and two functions may tie.
        expected = pytest.approx(hottest["self_ns"], rel=0.006)
        assert selves[hottest["function"]] == expected and max(selves.values()) == expected
    profiles = json.loads((lab.dir / "out.speedscope.json").read_text())["profiles"]
    assert sum(sum(profile["weights"]) for profile in profiles) == total_ns


def test_speedscope_nests_neighbours_of_one_name(lab, speedscope):
    made = Synthetic()
    made.run(0, 10, "main:1", "outer:2", "inner:3")
    made.run(10, 50, "main:1", "inner:3")
    made.run(50, 70, "main:1", "last:4")
    lab.pyshim("export", made.save(lab), "-o", "out.trace.json")
    assert speedscope(lab.dir / "out.trace.json")[:2] == [
        ["50.00ms", "50.00ms", "inner"],
        ["20.00ms", "20.00ms", "last"],
    ]


def export_json(lab, capture, format_name, *options):
    return json.loads(lab.pyshim("export", capture, "--format", format_name, *options).stdout)


def test_chrome_slices_nest_and_keep_their_times(lab):
    made = program()
    made.run(0, 50, "other", thread=made.thread("worker", pid=200))
    events = export_json(lab, made.save(lab), "chrome")["traceEvents"]
    slices = [(e["pid"], e["name"], e["ts"], e["dur"]) for e in events if e["ph"] == "X"]
    assert [(pid, name, ts / 1000, dur / 1000) for pid, name, ts, dur in slices] == [
        (100, "<module>", 0, 340),
        (100, "load", 0, 300),
        (100, "read", 0, 100),
        (100, "[kernel] from read", 0, 100),
        (100, 'caf\\xe9 "x";\n', 300, 40),
        (100, "<module>", 900, 600),
        (100, "dot", 900, 600),
        (100, "blas::gemm", 900, 600),
        (200, "other", 0, 50),
    ]
    assert [(e["name"], e["ts"]) for e in events if e["ph"] == "i"] == [("loaded", 800_000)]


def test_chrome_gives_bytes_as_instants_and_counters(lab):
    events = export_json(lab, program().save(lab), "chrome", "--metric", "peak")["traceEvents"]
    stack = ["load (/home/user/app.py:5)", "<module> (/home/user/app.py:1)"]
    assert [e["args"] for e in events if e.get("cat") == "peak"] == [
        {"bytes": 3000, "stack": stack}
    ]
    assert [e["args"]["bytes"] for e in events if e["name"] == "heap"] == [3000, 0]


def test_deep_filtered_and_empty_profiles(lab):
    made = Synthetic()
    made.run(0, 10, *("f:1", "g:2") * 25000, "bottom")
    made.run(10, 20, "shallow")
    capture = made.save(lab)
    assert f" of {20 * MS}ns total" in pprof(lab, capture)
    assert len(export_json(lab, capture, "chrome")["traceEvents"]) > 50000
    assert len(export_json(lab, capture, "speedscope")["profiles"][0]["samples"][0]) == 50001
    for pattern, weights in ("shallow", [10 * MS]), ("nothing", []):
        filtered = export_json(lab, capture, "speedscope", "--match", pattern)
        assert filtered["profiles"][0]["weights"] == weights
        lab.pyshim("export", capture, "--match", pattern, "-o", "page.html")
