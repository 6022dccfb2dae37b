"""What the tests of interpreters, sources and hosts share."""

import re

from harness import WORKLOADS, Stacks, build, function_name

SCRIPTS = WORKLOADS / "cpython"
FAST = {"PYSHIM_RATE": 5000}
ALL = "--all-frames"


def chain_env(python):
    """Lets `python` import the extension module `chain`, and samples quickly."""
    module = build("cpython/chain.c", flags=python.cflags, output="chain.so")
    return {"PYTHONPATH": module.parent} | FAST


def spinner(name, seconds=0.05):
    """The text of a script that spins, with no extension module, on lines 4 and 5 of `name`."""
    return (
        f"import time\ndef {name}():\n    end = time.thread_time() + {seconds}\n"
        f"    while time.thread_time() < end:\n        sum(range(5000))\n{name}()\n"
    )


def outline(stacks, *parts):
    """The stacks as the names of their markers, and of the frames that contain one of `parts`."""
    outlines = Stacks()
    for stack, weight in stacks.items():
        kept = (frame for frame in stack if frame[0] == "[" or any(p in frame for p in parts))
        outlines[tuple(function_name(frame) for frame in kept if frame != "[kernel]")] += weight
    return outlines


def assert_exact(outlines, *chains):
    """Each chain, which is names joined by spaces, occurs. Together they have 99.9% of the time
    under their last frames."""
    expected = {tuple(re.findall(r"\[.*?\]|\S+", chain)) for chain in chains}
    assert expected <= outlines.keys(), outlines
    leaves = {chain[-1] for chain in expected}
    others = Stacks({s: w for s, w in outlines.items() if leaves & set(s) and s not in expected})
    assert others.weight() <= 0.001 * sum(outlines[chain] for chain in expected), others
