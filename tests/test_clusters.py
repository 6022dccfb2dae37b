"""Real Open MPI and Dask jobs, on loopback and shared memory."""

import json
import re

import pytest
from harness import SHIM, WORKLOADS, find_python, need

RANKS = 3
LOCAL_ONLY = {
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


def mpirun(lab, *options, env=None):
    """The seconds that each rank measured."""
    command = [need("mpirun"), "-n", RANKS, "--oversubscribe", *options]
    command += [find_python().need("mpi4py"), WORKLOADS / "mpi_ranks.py"]
    result = lab.run(*command, env=LOCAL_ONLY | {"TMPDIR": lab.dir} | (env or {}))
    assert "pyshim" not in result.stderr
    return json.loads(result.stdout)


def check_ranks(capture, used):
    assert capture.info["complete"] and capture.info["lost"] == 0
    for rank, seconds in enumerate(used):
        stacks = capture.folded("--process", f"rank:{rank}")
        assert stacks.weight("solve (") == pytest.approx(seconds * 1e6, rel=0.05)
    view = json.loads(capture.report("--view", "ranks", "--json"))
    assert sorted(row["rank"] for row in view["rows"]) == list(range(RANKS))
    [line] = [line for line in view["lines"] if "sum(range" in (line["source"] or "")]
    assert line["rank"] == RANKS - 1


def test_each_rank_has_its_own_capture_and_they_merge(lab):
    used = mpirun(lab, "-x", f"LD_PRELOAD={SHIM}")
    files = sorted(lab.dir.glob("*.pyshim"))
    assert [int(re.search(r"\.rank(\d+)\.", file.name)[1]) for file in files] == list(range(RANKS))
    lab.pyshim("merge", *files, "-o", "job.pyshim")
    check_ranks(lab.capture("job.pyshim"), used)


def test_a_profiled_mpirun_follows_its_local_ranks(lab):
    used = mpirun(lab, env={"LD_PRELOAD": SHIM})
    [file] = lab.dir.glob("*.pyshim")
    check_ranks(lab.capture(file), used)


def test_dask_workers_are_followed(lab):
    capture = lab.preload(find_python().need("distributed"), WORKLOADS / "dask_cluster.py")
    used = json.loads(capture.result.stdout)
    assert len(used) == 2
    assert capture.info["complete"] and capture.info["lost"] == 0
    for pid, seconds in used.items():
        stacks = capture.folded("--process", pid, "--thread", "Dask-Default-Threads*")
        assert stacks.weight("crunch (") == pytest.approx(seconds * 1e6, rel=0.05)
