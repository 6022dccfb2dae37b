"""The capture file, through the commands: old files open, and damaged ones say so."""

import pytest
from harness import ROOT, find_python

pytestmark = pytest.mark.reader

# Written by the first release. It must open as it is for ever: never make it again.
VERSION_1 = (ROOT / "tests" / "captures" / "version-1.pyshim").read_bytes()
SAMPLES = 784

VARIED = """
import collections, decimal, difflib, hashlib, json, pickle, re, time, zlib

while time.process_time() < 3:
    rows = json.loads(json.dumps([{"id": i, "tag": f"t-{i % 97}"} for i in range(3000)], indent=1))
    tags = sorted(re.sub(r"-(\\d+)", r"/\\1", row["tag"]) for row in rows)
    hashlib.sha256(zlib.compress(pickle.dumps(rows))).digest()
    collections.Counter(tags).most_common()
    sum(decimal.Decimal(row["id"]).sqrt() for row in rows)
    list(difflib.ndiff(tags[:600:9], tags[5:600:8]))
"""


def test_version_1_opens_whole(lab):
    capture = lab.capture(lab.write("old.pyshim", VERSION_1))
    assert capture.info["complete"] and capture.info["samples"] == SAMPLES
    assert capture.stacks.share("app.py:17", "fractal_row", "escape_time") > 0.5
    assert "row = fractal.row(" in capture.report()


def test_damage_is_named_and_the_rest_is_read(lab):
    late = len(VERSION_1) - 60
    changed = VERSION_1[:late] + bytes([VERSION_1[late] ^ 1]) + VERSION_1[late + 1 :]
    for data, note in (VERSION_1[:late], "is cut short"), (changed, "is damaged"):
        capture = lab.capture(lab.write("bad.pyshim", data))
        assert not capture.info["complete"] and capture.info["samples"] > SAMPLES / 2
        assert note in capture.report()


def test_other_files_are_refused(lab):
    result = lab.pyshim("report", lab.write("app.py", "print(1)\n"), status=1)
    assert "is not a pyshim capture" in result.stderr


def test_a_varied_run_takes_at_most_32_bytes_a_sample(lab):
    capture = lab.preload(find_python("system"), lab.write("varied.py", VARIED))
    assert capture.path.stat().st_size <= 32 * capture.info["samples"]
