"""Calls spin.c's loop beneath a stack of Python frames, and prints the median pause in us.

Usage: spin.py LIBRARY SECONDS PYTHON_FRAMES THREADS RATE [floor]
"""

import ctypes
import sys
import threading
from typing import Any

# With the interpreter's and ctypes' own, this makes about 45 native frames on CPython 3.13.
NATIVE_FRAMES = 24
DISTINCT_FUNCTIONS = 30
WARM_UP_SHARE = 0.2

library = ctypes.CDLL(sys.argv[1])
seconds = float(sys.argv[2])
frames, threads, rate = map(int, sys.argv[3:6])
gaps_ns: "list[int]" = []


def measure() -> None:
    if "floor" in sys.argv[6:] and library.start_floor(rate):
        raise OSError("perf_event_open is refused, so there is no floor to measure")
    room = int(seconds / threads * 20000)
    found = (ctypes.c_int64 * room)()
    for share in (WARM_UP_SHARE, 1 - WARM_UP_SHARE):
        work_ns = ctypes.c_int64(int(seconds / threads * share * 1e9))
        count = library.spin(NATIVE_FRAMES, work_ns, found, room)
    gaps_ns.extend(found[:count])


functions: "dict[str, Any]" = {"measure": measure}
for number in range(DISTINCT_FUNCTIONS):
    callee = f"f{(number + 1) % DISTINCT_FUNCTIONS}"
    exec(f"def f{number}(left):\n    {callee}(left - 1) if left else measure()", functions)

sys.setrecursionlimit(frames + 100)
others = [threading.Thread(target=functions["f0"], args=[frames - 3]) for _ in range(threads - 1)]
for thread in others:
    thread.start()
functions["f0"](frames - 3)
for thread in others:
    thread.join()

# The samples made the longest gaps; the kernel's own tick made the others.
middle = int(seconds * (1 - WARM_UP_SHARE) * rate / 2)
gaps_ns.sort(reverse=True)
print("pause_us", gaps_ns[middle] / 1000 if middle < len(gaps_ns) else 0)
