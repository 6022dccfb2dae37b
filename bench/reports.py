"""What reports and merges cost as captures grow, and a report beside `perf report`."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, PYSHIM, PYTHON, QUICK, RATE, SCRATCH, WORKLOADS, Run, Word, run, table

ROUNDS = 1 if QUICK else 3
VIEWS = ["summary", "hotspots", "top-down", "bottom-up", "lines", "modules", "threads"]
MILLION = 1_000_000


def synthesize(path: Path, samples: int, stacks: int, rank: int = -1) -> Path:
    run(BUILD / "synthesize", path, samples, stacks, rank)
    return path


def typical(*command: Word) -> Run:
    return sorted((run(*command) for _ in range(ROUNDS)), key=lambda one: one.cpu_s)[ROUNDS // 2]


def cells(result: Run) -> list[str]:
    return [f"{result.wall_s:.2f} s", f"{result.cpu_s:.2f} s", f"{result.peak_bytes / 1e6:.0f} MB"]


def growth(large: Path) -> Iterator[list[str]]:
    small = synthesize(SCRATCH / "small.pyshim", MILLION // 10, MILLION // 100)
    longer = synthesize(SCRATCH / "longer.pyshim", MILLION, MILLION // 100)
    base = typical(PYSHIM, "report", small)
    yield ["100,000", "10,000", *cells(base), "1"]
    for stacks, path in [("10,000", longer), ("100,000", large)]:
        result = typical(PYSHIM, "report", path)
        yield ["1,000,000", stacks, *cells(result), f"{result.cpu_s / base.cpu_s:.1f}"]


def beside_perf(large: Path) -> Iterator[list[str]]:
    """Both tools record one program. Leaving out inlined calls favours perf."""
    program: list[Word] = [PYTHON, WORKLOADS / "science.py"]
    run(PYSHIM, "record", "-o", "real.pyshim", "--", *program)
    options = ["-N", "-e", "cpu-clock:u", "-F", str(RATE), "--call-graph", "dwarf"]
    run("perf", "record", *options, "-o", "perf.data", *program)
    samples = run("perf", "script", "-i", "perf.data", "-G", "-F", "tid").stdout.count("\n")
    perf = run("perf", "report", "-i", "perf.data", "--stdio", "--no-inline")
    ours = json.loads(run(PYSHIM, "info", "real.pyshim", "--json").stdout)["samples"]
    for name, count, result in [
        ("perf report, DWARF stacks", samples, perf),
        ("pyshim report, the same program", ours, typical(PYSHIM, "report", "real.pyshim")),
        ("pyshim report, synthetic", MILLION, typical(PYSHIM, "report", large)),
    ]:
        each_s = result.cpu_s / count
        yield [name, f"{count:,}", f"{each_s * 1e6:.2f} us", f"{perf.cpu_s / samples / each_s:.0f}"]


def merges() -> Iterator[list[str]]:
    folder = SCRATCH / "ranks"
    folder.mkdir()
    made = 0
    for ranks in [10, 100] if QUICK else [10, 100, 1000]:
        for rank in range(made, ranks):
            synthesize(folder / f"app.{rank}.pyshim", 2000, 200, rank)
        made = ranks
        size = sum(path.stat().st_size for path in folder.iterdir())
        merge = typical(PYSHIM, "merge", folder, "-o", "job.pyshim")
        report = typical(PYSHIM, "report", "job.pyshim", "--view", "ranks")
        per_mb = f"{merge.cpu_s / size * 1e9:.1f} ms"
        yield [f"{ranks:,}", f"{size / 1e6:.1f} MB", *cells(merge), per_mb, f"{report.cpu_s:.2f} s"]


def main() -> None:
    costs = ["Wall", "CPU", "Peak memory"]
    large = synthesize(SCRATCH / "large.pyshim", MILLION, MILLION // 10)
    rows = ([view, *cells(typical(PYSHIM, "report", large, "--view", view))] for view in VIEWS)
    table("A million samples of 100,000 stacks", ["View", *costs], rows)
    table("Growth of the summary", ["Samples", "Stacks", *costs, "CPU ratio"], growth(large))
    if shutil.which("perf"):
        header = ["Command", "Samples", "CPU a sample", "Times as fast"]
        table("Beside perf", header, beside_perf(large))
    table("Merging", ["Ranks", "Input", *costs, "CPU a MB", "`--view ranks`"], merges())


if __name__ == "__main__":
    main()
