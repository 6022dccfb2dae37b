"""Mixes the hazards at 10 kHz until STRESS_SAMPLES have been taken. safety.mk runs this file."""

import itertools
import os
import random

import pytest
from harness import wait_for
from safety import CASES, HEAVY, MODES, program, run_both_ways

SAMPLES = int(os.environ["STRESS_SAMPLES"])
MIX_MS = min(2000, SAMPLES // 250)


@pytest.mark.timeout(0)
def test_stress(lab):
    chance = random.Random(SAMPLES)
    cases = [case for case in CASES if case not in HEAVY]
    modes = itertools.cycle(MODES)
    samples = 0
    while samples < SAMPLES:
        mode = next(modes)
        # Every hazard of the mix prints how often it went wrong.
        mix = lab.preload(program(), "mixes_the_hazards", MIX_MS, env={"PYSHIM_RATE": 10000} | mode)
        assert set(mix.result.stdout.splitlines()) == {"join(threads[i]) = 0"}
        others = [
            run_both_ways(lab, program(), c, env=mode, status=None) for c in chance.sample(cases, 4)
        ]
        for capture in mix, *others:
            samples += capture.info["samples"]
            capture.path.unlink()
        wait_for(lambda: not lab.processes(), "every process of the round to end")
        print(f"{samples} samples", flush=True)
