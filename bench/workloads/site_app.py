"""A WSGI application that renders JSON, then runs spin.c's loop for a moment. Samples fall evenly
over CPU time, so the share that the loop loses to them is the share that the server loses."""

import atexit
import ctypes
import json
import os
from typing import Any, Callable

PROBE_NS = 200_000
# A longer gap is the hypervisor's.
LONGEST_GAP_NS = 200_000

library = ctypes.CDLL(os.environ["SPIN_LIBRARY"])
gaps_ns = (ctypes.c_int64 * 100)()
totals = {"requests": 0, "lost_ns": 0}
if "FLOOR_RATE" in os.environ:
    library.start_floor(int(os.environ["FLOOR_RATE"]))


def application(environ: "dict[str, Any]", start_response: Callable[..., object]) -> "list[bytes]":
    items = [{"id": number, "name": f"item {number}"} for number in range(100)]
    body = json.dumps(sorted(items, key=lambda item: str(item["name"]))).encode()
    count = library.spin(0, ctypes.c_int64(PROBE_NS), gaps_ns, len(gaps_ns))
    if environ["PATH_INFO"] == "/measured":
        totals["requests"] += 1
        totals["lost_ns"] += sum(gap for gap in gaps_ns[:count] if gap < LONGEST_GAP_NS)
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]


# One write, since the workers share their output.
@atexit.register
def print_totals() -> None:
    os.write(1, b"%d %d\n" % (totals["requests"] * PROBE_NS, totals["lost_ns"]))
