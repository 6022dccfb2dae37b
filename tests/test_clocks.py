"""Sampled time agrees with what the workload measures of itself."""

import contextlib
import json
import os
from pathlib import Path

import pytest
from harness import SHIM, WORKLOADS, build, pythons, wait_for

PHASES = ["arithmetic", "short_reads", "long_reads", "page_faults"]


@pythons("system")
@pytest.mark.parametrize(("clock", "points"), [("auto", 2), ("timer", 3)])
def test_user_and_kernel_phases_get_their_true_shares(lab, python, clock, points):
    capture = lab.preload(python, WORKLOADS / "phases.py", 8, env={"PYSHIM_CLOCK": clock})
    truth = json.loads(capture.result.stdout)
    stacks = capture.stacks
    for phase in PHASES:
        share = truth[phase] / truth["total"]
        assert stacks.share(f"{phase} (") == pytest.approx(share, abs=points / 100)
    assert stacks.weight() / 1e6 == pytest.approx(truth["total"], rel=0.02)
    assert capture.info["cpu_used_ns"] / 1e9 == pytest.approx(truth["total"], rel=0.02)
    assert stacks.having("long_reads").share("[kernel]") > 0.9
    assert stacks.having("arithmetic").share("[kernel]") < 0.1
    assert capture.info["clock"] == {"auto": "perf", "timer": "timer"}[clock]
    assert capture.info["lost"] == 0


@pythons("system")
def test_kernel_time_keeps_its_place_after_the_timer_has_slowed_down(lab, python):
    capture = lab.preload(python, WORKLOADS / "calm.py")
    truth = json.loads(capture.result.stdout)
    total = truth.pop("total")
    assert capture.stacks.weight() / 1e6 == pytest.approx(total, rel=0.02)
    for phase, seconds in truth.items():
        assert capture.stacks.share(f"{phase} (") == pytest.approx(seconds / total, abs=0.02)
        assert capture.stacks.having(phase).share("[kernel]") > 0.5


@pythons("system")
def test_a_restless_thread_does_without_perf_until_it_calms_down(lab, python):
    def has_event():
        (reader,) = wait_for(lab.readers)
        with contextlib.suppress(FileNotFoundError):
            return any("perf" in os.readlink(fd) for fd in Path(f"/proc/{reader}/fd").iterdir())

    env = {"LD_PRELOAD": SHIM, "PYSHIM_OUTPUT": "out"}
    program = lab.start(python, WORKLOADS / "restless.py", env=env)
    for expected, then in (True, "trade"), (False, "compute"), (True, "end"):
        wait_for(lambda expected=expected: has_event() is has_event() is expected)
        lab.write(then, "")
    spent = float(program.communicate()[0])
    assert lab.capture("out").stacks.weight("arithmetic (") / 1e6 == pytest.approx(spent, rel=0.05)


@pythons("system")
@pytest.mark.parametrize("rate", [97, 5000])
def test_the_rate_sets_the_number_of_samples_and_not_their_total(lab, python, rate):
    code = "from burn import burn; print(burn(1.5))"
    capture = lab.preload(python, "-c", code, env={"PYSHIM_RATE": rate, "PYTHONPATH": WORKLOADS})
    seconds = float(capture.result.stdout)
    assert capture.stacks.weight("burn (") / 1e6 == pytest.approx(seconds, rel=0.1)
    assert capture.info["samples"] == pytest.approx(rate * seconds, rel=0.25)


@pytest.mark.parametrize(("kind", "count"), [("threads", 6000), ("processes", 4000)])
def test_lives_shorter_than_a_period_add_up(lab, kind, count):
    capture = lab.preload(build("short_lives.c"), kind, count)
    assert capture.stacks.weight() == pytest.approx(int(capture.result.stdout), rel=0.1)
    assert capture.stacks.share("short_life") > 0.3
    assert capture.info["lost"] == 0
