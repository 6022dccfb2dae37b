#!/usr/bin/env python3
"""Adds the layouts of the given interpreters to layouts.inc, from their installed headers."""

import argparse
import os
import re
import subprocess
import tempfile
import textwrap
from pathlib import Path

HERE = Path(__file__).parent
HEADING = "/* Written by generate.py, one entry for each version and flavour. */\n"
FIRST_FREE_THREADED_MINOR = 13


def probe(include: str, flags: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "probe")
        compiler = os.environ.get("CC", "cc")
        options = ["-O1", "-DNDEBUG", f"-I{include}", *flags]
        subprocess.run([compiler, *options, HERE / "probe.c", "-o", program], check=True)
        fields = subprocess.check_output([program], text=True).splitlines()
    words = " ".join(field.replace(" ", "\0") for field in fields)
    return textwrap.fill(f"{{{words}}},", 90, subsequent_indent=" ").replace("\0", " ")


def flavour_of(entry: str) -> tuple[int, ...]:
    """The minor version, and whether it is free-threaded."""
    return tuple(int(number) for number in re.findall(r"= (\d+)", entry)[:2])


def entries_of(python: str) -> list[str]:
    script = "import sysconfig; print(sysconfig.get_path('include'))"
    include = subprocess.check_output([python, "-I", "-c", script], text=True).strip()
    entry = probe(include, [])
    minor, free_threaded = flavour_of(entry)
    if free_threaded or minor < FIRST_FREE_THREADED_MINOR:
        return [entry]
    return [entry, probe(include, ["-DPy_GIL_DISABLED"])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", nargs="+")
    parser.add_argument("--file", type=Path, default=HERE / "layouts.inc")
    arguments = parser.parse_args()
    entries = arguments.file.read_text().strip().split("\n\n")[1:]
    for python in arguments.python:
        entries += entries_of(python)
    newest = {flavour_of(entry): entry for entry in entries}
    arguments.file.write_text("\n".join([HEADING, *(newest[key] + "\n" for key in sorted(newest))]))


if __name__ == "__main__":
    main()
