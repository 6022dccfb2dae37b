"""Prints the microseconds that each call of the Python module takes."""

import json
import timeit

import pyshim

CALLS = 2000


def label() -> None:
    with pyshim.label(kind="search"):
        pass


def paused() -> None:
    with pyshim.paused():
        pass


def mark() -> None:
    pyshim.mark("request")


times = {
    call.__name__: min(timeit.repeat(call, number=CALLS)) / CALLS * 1e6
    for call in (pyshim.is_recording, label, mark, paused)
}
print(json.dumps(times))
